"""The four figures of a study, each from its table."""

from collections.abc import Callable
from itertools import cycle
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from verify.output.style import BLUE, GREEN, GREY, LANDMARKS, ORANGE, PURPLE, RED, Ax, panels, shared_legend

_COLOURS, _MARKERS = (BLUE, ORANGE, GREEN, RED, PURPLE, GREY), "os^Dv<>Px"
# Each method's name in the legend, its colour and its dashes.
_METHOD_LOOKS = {
    "landmark": ("landmarks, M = 1,000", BLUE, "-"),
    "landmark-100": ("landmarks, M = 100", BLUE, ":"),
    "direct": ("direct", GREEN, "-"),
    "pair": ("pair critic, M = 100", PURPLE, "-"),
    "word2vec": ("word2vec", ORANGE, "--"),
    "lda": ("LDA", RED, "--"),
    "svd": ("bag of words + SVD", "black", "--"),
    "tfidf": ("TF-IDF", GREY, "--"),
    "bow": ("bag of words", GREY, ":"),
}
_CLOSE_UP = 0.04  # methods whose accuracy is always this near the best get a panel of their own
_MOST_CLASSES_IN_LEGEND = 20


def draw_labels(table: pd.DataFrame, ax: Ax = None) -> Figure:
    best = table.groupby("n_labels")["accuracy"].transform("max")
    leaders = (best - table["accuracy"]).groupby(table["method"].to_numpy()).max().loc[lambda gap: gap < _CLOSE_UP]
    close_up = 1 < len(leaders) < table["method"].nunique() and not isinstance(ax, Axes)
    with panels(1, 1 + close_up, 4.0, ax=ax) as (figure, grid):
        for axes, names in zip(grid[0], (set(table["method"]), set(leaders.index)), strict=False):
            for (method, (name, colour, dashes)), marker in zip(_METHOD_LOOKS.items(), _MARKERS, strict=True):
                if method in names:
                    rows = table[table["method"] == method]
                    _curve(axes, rows, "n_labels", label=name, color=colour, linestyle=dashes, marker=marker)
            _log_ticks(axes, table["n_labels"], "labelled documents")
        if close_up:
            grid[0, 0].set_title("all methods")
            grid[0, 1].set_title("the leaders")
        shared_legend(figure, 3, _note(table), ax=ax)
    return figure


def draw_landmarks(table: pd.DataFrame, ax: Ax = None) -> Figure:
    with panels(1, 1, 3.4, ax=ax) as (figure, grid):
        for (size, rows), colour, marker in zip(table.groupby("n_labels"), _COLOURS, _MARKERS, strict=False):
            _curve(grid[0, 0], rows, "n_landmarks", label=f"{size:,} labels", color=colour, marker=marker)
        _log_ticks(grid[0, 0], table["n_landmarks"], LANDMARKS)
        shared_legend(figure, 2, _note(table), ax=ax)
    return figure


def draw_loss(table: pd.DataFrame, ax: Ax = None) -> Figure:
    with panels(1, 2, 3.4, ax=ax) as (figure, grid):
        for axes, shown, title in zip(
            grid[0], (table, table[table["epoch"] > 0]), ("from the untrained critic", "trained critics"), strict=True
        ):
            for (width, rows), colour, marker in zip(shown.groupby("width"), _COLOURS, _MARKERS, strict=False):
                _curve(axes, rows, "loss", label=f"width {width}", color=colour, marker=marker)
            axes.set(xlabel="contrastive loss on test documents", title=title)
        shared_legend(figure, 3, f"checkpoints; M = 100, {table['n_labels'].iloc[0]:,} labels; {_note(table)}", ax=ax)
    return figure


def draw_map(table: pd.DataFrame, ax: Ax = None) -> Figure:
    with panels(1, 1, 4.6, ax=ax) as (figure, grid):
        classes = table.groupby("label", dropna=False)
        for (label, rows), colour, marker in zip(classes, cycle(_COLOURS), cycle(_MARKERS)):
            name = f"class {label}".replace("$", r"\$")[:30]
            grid[0, 0].scatter(rows["x"], rows["y"], s=6, color=colour, marker=marker, alpha=0.7, label=name, lw=0.3)
        grid[0, 0].set(xlabel="t-SNE 1", ylabel="t-SNE 2", xticks=[], yticks=[])
        if len(classes) <= _MOST_CLASSES_IN_LEGEND:
            shared_legend(figure, 4 if table["label"].astype(str).str.len().max() < 9 else 2, _note(table), ax=ax)
    return figure


def _curve(axes: Axes, rows: pd.DataFrame, x: str, **look: Any) -> None:
    axes.errorbar(rows[x], rows["accuracy"], (rows["high"] - rows["low"]).fillna(0) / 2, capsize=1.5, **look)
    axes.set_ylabel("test accuracy")


def _log_ticks(axes: Axes, values: "pd.Series[int]", name: str) -> None:
    axes.set(xscale="log", xlabel=name)
    axes.set_xticks(sorted(set(values)), [f"{value:,}" for value in sorted(set(values))])
    axes.minorticks_off()


def _note(table: pd.DataFrame) -> str:
    return f"{table['n_train'].iloc[0]:,} training and {table['n_test'].iloc[0]:,} test documents"


DRAWINGS: dict[str, Callable[[pd.DataFrame], Figure]] = {
    "study_labels": draw_labels,
    "study_landmarks": draw_landmarks,
    "study_loss": draw_loss,
    "study_map": draw_map,
}
