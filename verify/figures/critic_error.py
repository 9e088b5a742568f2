"""Downstream error against Δ under each of its bounds, on any model and for any critics."""

import itertools
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from topicsim import Critic, Estimate, Problem
from topicsim.data import check_critic
from verify.checking import check
from verify.core.assumptions import Subject, usual_lengths
from verify.figures import embeddings
from verify.figures.embeddings import RISK, bars, shade_vacuous
from verify.output import style
from verify.output.style import Ax, panels, shared_legend
from verify.problems.critics import UNTRAINED, RandomMixture

_N_LANDMARKS = 128
_MOST_DOCS, _MOST_WORDS = 200_000, 4_000_000
_DELTA = "excess_cross_entropy"
_MEASURED = ("surrogate_error", "normalised_error", "best_linear_risk", "plug_in_risk")
_SERIES = {
    "sample-sizes": "ever more documents, started from the counts",
    "checkpoints": "epochs of the loss alone, from random weights",
    **{kind: rf"$\hat g = g^* e^{{t\,{kind}}}$" for kind in ("u(x)", "u(x,z)", "u(z)")},
}
_COLOURS, _MARKERS = (style.BLUE, style.GREEN, style.ORANGE, style.PURPLE), "os^Dv<>"
_BOUNDS = {
    "printed_bound": (r"printed: $16(1+G)^4\Delta\,\max Y^2$", "+"),
    "surrogate_error_bound": (r"$4G(1+G)\,E[f_Z^2]\,\Delta$", "x"),
    "linear_bound": (r"$4C\Delta$", "1"),
    "normalised_bound": (r"$\frac{1}{2}R^2\,$KL, for the open marks", "_"),
}
_HIGHEST = 1e10


def plot_error_transform(
    problem: Subject,
    critics: Critic | Iterable[Critic] | Mapping[str, Critic | Iterable[Critic]],
    *,
    n_landmarks: int = _N_LANDMARKS,
    n_draws: int = 32,
    seed: int = 0,
    ax: Ax = None,
) -> Figure:
    """Plot your critics' errors against their excess cross-entropy Δ, beside the bounds and the controls.

    `critics` is a list, or a dict from a name in the legend to a critic or a list of them. Each is measured by
    `check("error-transform", problem, critic)`. Without a table, one with no known bound is clipped at G.
    `ax` is two axes: for the error in μ under its bounds, and for the best linear risk with `n_landmarks`.
    """
    given = critics if isinstance(critics, Mapping) else {"critics": critics}
    named = [
        (str(name), check_critic(critic))
        for name, series in given.items()
        for critic in (series if isinstance(series, Iterable) and not hasattr(series, "log_odds") else [series])
    ]
    if not named:
        raise ValueError("critics is empty: give at least one")
    if isinstance(problem, Problem) and UNTRAINED not in given:
        named.append((UNTRAINED, RandomMixture(seed)))
    settings = {"n_landmarks": n_landmarks, "n_draws": n_draws, "seed": seed}
    table = pd.concat([_measure(problem, critic=critic, **settings).assign(series=name) for name, critic in named])
    if hidden := sorted(set(table["series"][~_has_place(table)])):
        warnings.warn(f"a Δ of 0 or infinity has no place on a log axis: left out of {hidden}", stacklevel=2)
    return draw_errors(table.assign(label=table["series"].map(style.literal)), ax)


def measure_trained(problem: Problem) -> pd.DataFrame:
    n_docs = min(_MOST_DOCS, _MOST_WORDS // max(1, sum(usual_lengths(problem))))
    table = pd.concat(
        _measure(problem, training=training, n_docs=size)
        for training, size in (("sample-sizes", n_docs), ("checkpoints", n_docs // 10))
    )
    labels = _SERIES | {"sample-sizes": "ever more documents"} if problem.has_table() else _SERIES
    return table.drop_duplicates(["series", "step"]).assign(label=lambda rows: rows["series"].map(labels))


def measure_perturbed(problem: Problem) -> pd.DataFrame:
    table = pd.concat([_measure(problem), _measure(problem, critic=RandomMixture(0)).assign(series=UNTRAINED)])
    return table.assign(label=table["series"].map(_SERIES))


def _measure(problem: Subject, n_landmarks: int = _N_LANDMARKS, **settings: Any) -> pd.DataFrame:
    """Errors, risks and bounds are in units of Var f."""
    result = check("error-transform", problem, n_landmarks=n_landmarks, **settings)
    if "critics" not in (details := result.details):
        raise ValueError(f"the error transform does not apply: {result.deciding_part.note}")
    unit, rows = embeddings.unit_of(problem), []
    columns = {"eps_x": "eps_x", "bag_of_words_risk": "bag_of_words", "best_linear_risk": "with_truth"}
    shared = {column: details[name] for name, column in columns.items() if name in details}
    for row in details["critics"]:
        measured = {name: Estimate(0) + row[name] for name in (_DELTA, *_MEASURED) if name in row}
        delta = measured.pop(_DELTA)
        with np.errstate(over="ignore", invalid="ignore"):
            printed = 16 * np.float64(1 + row["odds_bound"]) ** 4 * delta.value * problem.label_bound() ** 2
        rows.append(
            {name: row[name] for name in ("series", "step", "odds_bound")}
            | embeddings.ranged({_DELTA: delta})
            | embeddings.ranged(measured | shared, unit)
            | {name: row.get(name, printed) / unit for name in _BOUNDS}
        )
    title = embeddings.title_of(problem) if isinstance(problem, Problem) else "a table"
    return pd.DataFrame(rows).assign(n_landmarks=n_landmarks, title=title)


def _has_place(table: pd.DataFrame) -> Any:
    return np.isfinite(table[_DELTA]) & (table[_DELTA] > 1e-20)


def draw_errors(table: pd.DataFrame, ax: Ax = None) -> Figure:
    first, table = table.iloc[0], table[_has_place(table)].sort_values(_DELTA)
    risk = "best_linear_risk" if table["best_linear_risk"].notna().all() else "plug_in_risk"
    looks = zip(itertools.cycle(_COLOURS), itertools.cycle(_MARKERS))
    with panels(1, 2, height=4.9, sharex=True, ax=ax) as (figure, ((left, right),)):
        for series, rows in table.groupby("series", sort=False):
            colour, marker = (style.ink(), "*") if series == UNTRAINED else next(looks)
            look: dict[str, Any] = {
                "color": colour,
                "marker": marker,
                "linestyle": "none",
                "ms": 8 if series == UNTRAINED else 4,
            }
            label = "untrained critic" if series == UNTRAINED else rows["label"].iloc[0]
            bars(left, rows[_DELTA], rows, "surrogate_error", _DELTA, label=label, **look)
            bars(left, rows[_DELTA], rows, "normalised_error", None, **look | {"mfc": "none", "ms": 8, "mew": 0.6})
            bars(right, rows[_DELTA], rows, risk, _DELTA, **look)
        _bounds(left, table)
        _references(right, table, risk)
        left.set(ylabel=r"$E[(\hat\mu - \mu)^2]$ / Var $f$; open: with $\hat g$ normalised")
        readout = "best linear" if risk == "best_linear_risk" else "plug-in"
        right.set(ylabel=f"{readout} {RISK}, at $M$ = {first['n_landmarks']}")
        for axes in (left, right):
            axes.set(xscale="log", xlabel=r"excess cross-entropy $\Delta$")
            axes.xaxis.set_minor_formatter(NullFormatter())
        embeddings.plain_ticks(right.yaxis, right.get_ylim())
        embeddings.entitle(figure, left, first["title"], ax)
        shared_legend(figure, 3, "95% intervals. Each critic has its own $G$, and so its own bounds (red)", ax=ax)
    return figure


def _bounds(axes: Axes, table: pd.DataFrame) -> None:
    values = table[list(_BOUNDS)].to_numpy()
    top = 10 * values[values < _HIGHEST].max(initial=1)
    for column, (label, marker) in _BOUNDS.items():
        if len(rows := table[table[column] < top]):
            axes.plot(rows[_DELTA], rows[column], marker, color=style.RED, markersize=6, label=label)
    errors = table[["surrogate_error", "normalised_error"]].to_numpy()
    shade_vacuous(axes, errors[errors > 1e-20].min(initial=1) / 4, top)


def _references(axes: Axes, table: pd.DataFrame, risk: str) -> None:
    lines = {
        "bag_of_words": (style.PURPLE, "-.", "bag of words"),
        "with_truth": (style.GREY, "--", "best linear readout of $g^*$"),
        "eps_x": (style.GREY, "-", r"$\varepsilon_X$, the least possible"),
    }
    for column, (colour, dashes, label) in lines.items():
        if column in table:
            axes.axhline(table[column].dropna().iloc[0], color=colour, linestyle=dashes, linewidth=0.8, label=label)
    axes.axhspan(table["eps_x_low"].min(), table["eps_x_high"].max(), color=style.BLUE, alpha=0.08, linewidth=0)
    shade_vacuous(axes, max(table["eps_x"].min() / 1.6, 1e-8), max(2, 2 * table[risk].max()))
