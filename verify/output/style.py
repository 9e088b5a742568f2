"""One look for every figure, which gives way to the user's own matplotlib settings."""

import io
import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from matplotlib import colors, rc_context, rcParams, rcParamsDefault
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter
from numpy.typing import NDArray

from topicsim import Estimate
from verify.output.files import replacing

# Okabe and Ito's colour-blind-safe palette. Every series has a marker or a dash of its own too.
BLUE, ORANGE, GREEN, RED, PURPLE, GREY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#666666"
EPS = r"$\varepsilon$"
LANDMARKS = "landmarks $M$"
DELTA = r"excess cross-entropy $\Delta$"
# The axes to draw into, one for each panel, row by row. None makes a new figure.
Ax: TypeAlias = Axes | Sequence[Axes] | NDArray[Any] | None

_Z_95, _ARROW_POINTS = 1.96, 18
_SETTINGS: dict[str, Any] = {
    "font.size": 9,
    "axes.titlesize": "medium",
    "legend.fontsize": "small",
    "legend.frameon": False,
    "lines.markersize": 4,
    "lines.linewidth": 1.2,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "pdf.fonttype": 42,
}


class _ShownFigure(Figure):
    """A notebook shows a plain Figure only once pyplot has started its backend."""

    def _repr_png_(self) -> bytes:
        self.savefig(picture := io.BytesIO(), format="png")
        return picture.getvalue()


def _unless_set(settings: dict[Any, Any]) -> Any:
    """Those of our settings that the user has left at matplotlib's default."""
    return {name: value for name, value in settings.items() if rcParams[name] == rcParamsDefault[name]}


def literal(text: str) -> str:
    """Matplotlib reads dollar signs as mathematics, and hides a label that starts with an underscore."""
    return " " * text.startswith("_") + text.replace("$", r"\$")


def ink() -> str:
    """Black, or whatever shows on the user's background."""
    return str(colors.to_hex(rcParams["text.color"]))


@contextmanager
def panels(rows: int, columns: int, height: float, ax: Ax = None, **sharing: Any) -> Iterator[tuple[Figure, Any]]:
    """A figure as wide as a page of text and its 2-D array of axes, or else the user's `ax` and their figure."""
    if ax is not None:
        grid = _given_axes(ax, rows * columns).reshape(rows, columns)
        _share(grid, sharing)
        yield grid[0, 0].figure.figure, grid  # the whole figure, if these are in a subfigure
        return
    size = {"figure.figsize": (7.2 if columns > 1 else 4.8, height)}
    with rc_context(_unless_set(_SETTINGS | size)):
        figure = _ShownFigure(layout="constrained")
        yield figure, figure.subplots(rows, columns, squeeze=False, **sharing)


def _given_axes(ax: Ax, n_panels: int) -> NDArray[Any]:
    given = np.ravel(np.array(ax, dtype=object))
    if not all(isinstance(axes, Axes) for axes in given):
        raise ValueError(f"ax must be a matplotlib Axes, or a list of them, not {type(ax).__name__}")
    if len(given) != n_panels:
        raise ValueError(f"ax: this plot has {n_panels} panel{'s' * (n_panels > 1)}, and {len(given)} axes were given")
    return given


def _share(grid: NDArray[Any], sharing: dict[str, Any]) -> None:
    for name in ("x", "y"):
        how = sharing.get(f"share{name}")
        for first, *others in grid if how == "row" else [grid.ravel()] * bool(how):
            for axes in others:
                if len(getattr(axes, f"get_shared_{name}_axes")().get_siblings(axes)) == 1:
                    getattr(axes, f"share{name}")(first)


def points(axes: Axes, x: Any, rows: pd.DataFrame, column: str, **look: Any) -> None:
    """Plot a sampled column, with bars of 1.96 times the standard errors in its `_stderr` column."""
    axes.errorbar(x, rows[column], _Z_95 * rows[f"{column}_stderr"], capsize=1.5, elinewidth=0.8, **look)


def with_limits(measured: Mapping[str, Estimate], unit: float = 1.0) -> dict[str, float]:
    """Each value in this unit, with the limits of its 95% interval as `name_low` and `name_high`."""
    return {
        name + end: value / unit
        for name, estimate in measured.items()
        for end, value in zip(("", "_low", "_high"), (estimate.value, *estimate.interval()), strict=True)
    }


def bars(axes: Axes, x: str, y: str, rows: pd.DataFrame, **look: Any) -> None:
    """Plot the column `y` against `x`, with the intervals that `with_limits` stored for it.

    Where an interval has no upper limit, a short arrow takes the place of that half of its bar.
    """
    reach = np.clip([rows[y] - rows[f"{y}_low"], rows[f"{y}_high"] - rows[y]], 0, None)
    arrow = {"arrowstyle": "<-", "color": look["color"], "lw": 0.8, "shrinkA": 0}
    for point in rows[[x, y]].to_numpy()[np.isinf(reach[1])]:
        axes.annotate("", tuple(point), (0, _ARROW_POINTS), textcoords="offset points", arrowprops=arrow)
        axes.plot([], [], marker=r"$\uparrow$", ms=8, ls="none", color=GREY, label="no upper limit")
    axes.errorbar(rows[x], rows[y], np.nan_to_num(reach, posinf=0.0), elinewidth=0.8, **look)


def plain_ticks(axis: Axis) -> None:
    """Use labels such as 0.02 and 0.05 on a log axis that spans under three decades. There are always at least two."""
    low, high = axis.get_view_interval()
    if axis.get_scale() == "log" and high < 1000 * low:
        axis.set_view_interval(min(low, high / 1.1), max(high, low * 1.1))  # the limits may differ only by round-off
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)) if high > 5 * low else MaxNLocator(5, steps=(1, 2, 5)))
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter(NullFormatter())


def ticks_at(axes: Axes, sizes: Any) -> None:
    """Mark the x axis at some of these rising values, and nowhere else."""
    some = sizes[:: math.ceil(len(sizes) / 6)]
    axes.set_xticks(some, [f"{size:g}" for size in some])
    axes.set_xticks([], minor=True)


def resolved(table: pd.DataFrame, column: str) -> pd.DataFrame:
    """The rows that a log axis can show: those above round-off, whose 95% interval excludes 0."""
    return table[table[column] > np.maximum(_Z_95 * table[f"{column}_stderr"], 1e-11)]


def shared_legend(
    figure: Figure, columns: int, note: str | None = None, ax: Ax = None, only: Any = (), **more: Any
) -> None:
    """One legend under our figure, or inside the last of the user's `ax`.

    It is for all the panels, or `only` for some. `more` has further entries by their label.
    """
    drawn = list(only) or (figure.axes if ax is None else np.ravel(np.array(ax, dtype=object)).tolist())
    entries: dict[str, Any] = {}
    for axes in drawn:
        handles, labels = axes.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
    entries |= more
    if ax is None:
        place: Any = {"loc": "outside lower center", "ncols": columns, "title_fontsize": "small"}
        figure.legend(entries.values(), entries.keys(), title=note, **place)
    else:
        title = note and "\n".join(textwrap.fill(line, 45) for line in note.splitlines())
        drawn[-1].legend(entries.values(), entries.keys(), title=title, fontsize="small", title_fontsize="x-small")


def save(figure: Figure, stem: Path) -> None:
    with rc_context(_unless_set(_SETTINGS | {"savefig.dpi": 200})):
        # With no date in it, a figure redrawn from the same data is the same file.
        for kind, metadata in (("png", {}), ("pdf", {"CreationDate": None})):
            with replacing(stem.with_suffix(f".{kind}")) as partial:
                figure.savefig(partial, format=kind, metadata=metadata)
