"""One look for every figure."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from verify.output.files import replacing

# Okabe and Ito's colour-blind-safe palette. Every series has a marker or a dash of its own too.
BLUE, ORANGE, GREEN, RED, PURPLE, GREY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#666666"
EPS = r"$\varepsilon$"
LANDMARKS = "landmarks $M$"

_Z_95 = 1.96
_SETTINGS: Any = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "lines.markersize": 4,
    "lines.linewidth": 1.2,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "pdf.fonttype": 42,
}


@contextmanager
def panels(rows: int, columns: int, height: float, **sharing: Any) -> Iterator[tuple[Figure, Any]]:
    """A figure as wide as a page of text, and its 2-D array of axes."""
    with matplotlib.rc_context(_SETTINGS):
        figure = Figure(figsize=(7.2 if columns > 1 else 4.8, height), layout="constrained")
        yield figure, figure.subplots(rows, columns, squeeze=False, **sharing)


def points(axes: Axes, x: Any, rows: pd.DataFrame, column: str, unit: Any = 1, **look: Any) -> None:
    """A sampled column with its 95% intervals."""
    axes.errorbar(x, rows[column] / unit, _Z_95 * rows[f"{column}_stderr"] / unit, capsize=1.5, elinewidth=0.8, **look)


def resolved(table: pd.DataFrame, column: str) -> pd.DataFrame:
    """The rows that a log axis can show: those above round-off, whose 95% interval excludes 0."""
    return table[table[column] > np.maximum(_Z_95 * table[f"{column}_stderr"], 1e-11)]


def shared_legend(figure: Figure, columns: int, note: str | None = None) -> None:
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
    figure.legend(
        entries.values(), entries.keys(), loc="outside lower center", ncols=columns, title=note, title_fontsize=8
    )


def save(figure: Figure, stem: Path) -> None:
    with matplotlib.rc_context(_SETTINGS):
        # With no date in it, a figure redrawn from the same data is the same file.
        for kind, metadata in (("png", {}), ("pdf", {"CreationDate": None})):
            with replacing(stem.with_suffix(f".{kind}")) as partial:
                figure.savefig(partial, format=kind, dpi=200, metadata=metadata)
