"""The plot of a sweep's table."""

import textwrap

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from verify.output.style import GREY, Ax, panels, plain_ticks, shared_legend
from verify.sweeps.table import PLOTTED, RISKS, plotted_groups, pool, setting_name

_MARKERS = "os^Dv<>PX"
_MOST_PANELS = 12
# Beside a risk stand the least risk of any features, and that of the control.
_REFERENCES = {"eps_x": ("ε_X, the least possible", ":"), "bag_of_words_risk": ("bag of words", "-.")}


def plot_sweep(table: pd.DataFrame, ax: Ax = None, *, y: str | None = None) -> Figure:
    """Plot a sweep: the best linear risk beside its bound, the two sides of another claim, or any column.

    They are means over the seeds, drawn against M with a line for each ε. With only one M they are drawn against ε.
    Each combination of the other axes has a panel, up to 12. A risk is drawn beside ε_X and the risk of a bag of words,
    and against ε also beside 2ε and 4ε.

    Parameters
    ----------
    table : pandas.DataFrame
        What `sweep` returned, or its results.csv as pandas reads it, or some rows of either.
    ax : matplotlib.axes.Axes or list of them, optional
        Where to draw, with one for each panel. By default a new figure is made.
    y : str, optional
        The column to draw, such as "plug_in_excess", which then stands beside its true value σ²/M.

    Returns
    -------
    matplotlib.figure.Figure
        The figure that was drawn into. Its `savefig` writes it to a file.

    Examples
    --------
    >>> import verify
    >>> table = verify.sweep(0.1, [4, 16], family="single", n_draws=64, jobs=1, progress=False)
    >>> [axes.get_title() for axes in verify.plot_sweep(table).axes]
    ['Single-topic: K = 3, V = 6, 4 + 4 words,\\nlinear label']
    """
    if (points := pool([table], y)).empty:
        raise ValueError(f"table has no finished cell with {'two sides' if y is None else f'a {y}'} to plot")
    return draw_points(points, ax)


def draw_points(points: pd.DataFrame, ax: Ax = None) -> Figure:
    groups = list(plotted_groups(points))
    drawn, targets = groups[:_MOST_PANELS], sorted(points["eps"].unique())
    n_rows, n_columns = ((len(drawn) + 1) // 2, min(2, len(drawn))) if ax is None else (1, len(drawn))
    height, sharey = 1.2 + 2.9 * n_rows + len(targets) / 16, all(map(_is_risk, points["statement"].unique()))
    with panels(n_rows, n_columns, height, sharey=sharey, ax=ax) as (figure, grid):
        keys: dict[str, str] = {}
        for axes, (problem, others, group) in zip(grid.flat, drawn, strict=False):
            keys |= _draw_panel(axes, group, targets)
            first = group.iloc[0]
            unusual = ["landmark_length", *(["features"] if first["features"] == "log" else [])]
            lines = problem, setting_name(first, list(dict.fromkeys([*others, *unusual])))
            axes.set_title("\n".join(textwrap.fill(line, 46) for line in lines if line), parse_math=False)
        for axes in grid.flat[: len(drawn)]:
            plain_ticks(axes.yaxis)
        for axes in grid.flat[len(drawn) :]:
            axes.remove()
        bars = ["95% interval" if own else "span of the seeds' intervals" for own in points["independent"].unique()]
        notes = ["Bars: " + ", or where cells share a sample the ".join(sorted(bars))]
        notes += [f"The first {len(drawn)} of {len(groups)} panels"] * (len(groups) > len(drawn))
        lines_of = {label: Line2D([], [], ls=dashes, color=GREY, lw=0.8) for label, dashes in keys.items()}
        shared_legend(figure, 1 + n_columns, "\n".join(notes), ax, **lines_of)
    return figure


def _is_risk(statement: str) -> bool:
    return statement in RISKS or (statement.endswith("_risk") and statement != "excess_risk")


def _draw_panel(axes: Axes, group: pd.DataFrame, targets: list[float]) -> dict[str, str]:
    """Returns the dashes of the lines that stand beside the points, by their names in the legend."""
    colours = matplotlib.colormaps[matplotlib.rcParams["image.cmap"]](np.linspace(0, 0.85, len(targets)))
    sizes, statement = group["n_landmarks"].nunique(), group["statement"].iloc[0]
    x = "n_landmarks" if sizes > 1 or (sizes == 1 and group["eps"].nunique() == 1) else "eps"
    right = "σ²/M" if statement == "plug_in_excess" else "the right side"
    right = f"the bound {statement.partition(' ≤ ')[2]}" if statement in PLOTTED.values() else right
    beside = {"right": (right, "--")} | (_REFERENCES if _is_risk(statement) else {})
    beside = {column: key for column, key in beside.items() if group[column].notna().any()}
    group = group.sort_values(x)
    for eps, rows in group.groupby("eps"):
        index = targets.index(eps)
        colour, marker = colours[index], _MARKERS[index % len(_MARKERS)]
        axes.plot(rows[x], rows["left"], color=colour, marker=marker, label=f"ε = {eps:.3g}")
        bounded = rows[np.isfinite(rows["low"]) & np.isfinite(rows["high"])]
        axes.vlines(bounded[x], bounded["low"], bounded["high"], color=colour, linewidth=0.8)
        for column, (_, dashes) in beside.items() if x != "eps" else ():
            axes.plot(rows[x], rows[column], dashes + "_" * (len(rows) == 1), color=colour, linewidth=0.8)
    if x == "eps":
        for column, (_, dashes) in (beside | {"left": ("", "-")}).items():
            axes.plot(group[x], group[column], dashes + "_" * (len(group) == 1), color=GREY, linewidth=0.8, zorder=0)
        for factor in (2, 4) if _is_risk(statement) else ():
            axes.plot(group[x], factor * group[x], color=GREY, linewidth=0.4, zorder=0)
            axes.annotate(f" {factor}ε", (group[x].max(), factor * group[x].max()), color=GREY, va="center")
    both = group[["left", "right"]]
    positive = not (both <= 0).any(axis=None) and np.isfinite(both).any(axis=None)
    axes.set(xlabel="ε" if x == "eps" else "landmarks M", yscale="log" if positive else "linear")
    axes.set_xscale("log", base=10 if x == "eps" else 2)
    # No mathtext anywhere: parsing it and embedding its fonts would take a tenth of a short sweep.
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:g}")
    if x == "eps":
        plain_ticks(axes.xaxis)
    label = statement.partition(" ≤ ")[0] if statement in PLOTTED.values() else statement
    label = "plug-in risk, less its limit as M grows" if statement == "plug_in_excess" else label
    axes.set_ylabel(textwrap.fill(label, 40, max_lines=3), parse_math=False)
    return dict(beside.values())
