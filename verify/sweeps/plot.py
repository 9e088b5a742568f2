"""The plot of a sweep's table."""

import textwrap

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from verify.output.style import GREY, Ax, panels, plain_ticks, shared_legend, ticks_at
from verify.sweeps.table import PLOTTED, RISKS, plotted_groups, pool, short_names

_MARKERS = "os^Dv<>PX"
_MOST_PANELS = 12
# Beside a risk stand the least risk of any features, and that of the control.
_REFERENCES = {"eps_x": ("ε_X, the least possible", ":"), "bag_of_words_risk": ("bag of words", "-.")}
# What the two sides are called on the axis and in the legend.
_NAMES = {each: (each.partition(" ≤ ")[0], f"the bound {each.partition(' ≤ ')[2]}") for each in PLOTTED.values()}
_NAMES["plug_in_excess"] = "plug-in risk, less its limit as M grows", "σ²/M"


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
    # A risk of 0 may come as 1e-32, for which a log axis would flatten everything else.
    values = points[["left", "right", "low", "high", *_REFERENCES]].astype(float)
    roundoff = 1e-20 * min(1, values.abs().max(axis=None))
    points = points.assign(**values.mask(values.abs() < roundoff, 0))
    groups = list(plotted_groups(points))
    drawn, targets = groups[:_MOST_PANELS], short_names(points["eps"])
    n_rows, n_columns = ((len(drawn) + 1) // 2, min(2, len(drawn))) if ax is None else (1, len(drawn))
    height, sharey = 1.2 + 2.9 * n_rows + len(targets) / 16, all(map(_is_risk, points["statement"].unique()))
    with panels(n_rows, n_columns, height, sharey=sharey, ax=ax) as (figure, grid):
        keys: dict[str, Line2D] = {}
        for axes, (problem, setting, group) in zip(grid.flat, drawn, strict=False):
            keys |= _draw_panel(axes, group, targets)
            axes.set_title("\n".join(textwrap.fill(line, 46) for line in (problem, setting) if line), parse_math=False)
            sides = (points if sharey else group)[["left", "right"]]
            axes.set_yscale("linear" if (sides <= 0).any(axis=None) or not np.isfinite(sides).any(axis=None) else "log")
        for axes in grid.flat[: len(drawn)]:
            # No mathtext: parsing it and embedding its fonts would take a tenth of a short sweep.
            for axis in (axes.xaxis, axes.yaxis):
                axis.set_major_formatter("{x:g}")
            plain_ticks(axes.yaxis)
        for axes in grid.flat[len(drawn) :]:
            axes.remove()
        kinds = points.loc[points["low"] < points["high"], "independent"].unique()
        bars = sorted("95% interval" if own else "span of the seeds' intervals" for own in kinds)
        notes = ["Bars: " + ", or where cells share a sample the ".join(bars)] * bool(bars)
        notes += [f"The first {len(drawn)} of {len(groups)} panels"] * (len(groups) > len(drawn))
        shared_legend(figure, 1 + n_columns, "\n".join(notes), ax, **keys)
    return figure


def _is_risk(statement: str) -> bool:
    return statement in RISKS or (statement.endswith("_risk") and statement != "excess_risk")


def _draw_panel(axes: Axes, group: pd.DataFrame, targets: dict[float, str]) -> dict[str, Line2D]:
    """Returns the legend's entries for the lines that stand beside the points."""
    colour_map = matplotlib.colormaps[matplotlib.rcParams["image.cmap"]]
    colours = dict(zip(targets, colour_map(np.linspace(0, 0.85, len(targets))), strict=True))
    sizes, statement = group["n_landmarks"].nunique(), group["statement"].iloc[0]
    x = "n_landmarks" if sizes > 1 or (sizes == 1 and group["eps"].nunique() == 1) else "eps"
    label, right = _NAMES.get(statement, (statement, "the right side"))
    beside = {"right": (right, "--")} | (_REFERENCES if _is_risk(statement) else {})
    beside = {column: key for column, key in beside.items() if group[column].notna().any()}
    group = group.sort_values(x)
    for eps, rows in group.groupby("eps"):
        marker = _MARKERS[list(targets).index(eps) % len(_MARKERS)]
        axes.plot(rows[x], rows["left"], color=colours[eps], marker=marker, label=f"ε = {targets[eps]}", zorder=3)
        bounded = rows[np.isfinite(rows["low"]) & np.isfinite(rows["high"])]
        axes.vlines(bounded[x], bounded["low"], bounded["high"], color=colours[eps], linewidth=0.8)
    for eps, rows in [(np.nan, group)] if x == "eps" else group.groupby("eps"):
        # Beside a single point a line is a short level stretch, so that its dashes show.
        places = rows[x] if len(rows) > 1 else rows[x].iloc[0] * np.array([0.8, 1.25])
        for column, (_, dashes) in beside.items():
            axes.plot(places, np.resize(rows[column], len(places)), dashes, color=colours.get(eps, GREY), linewidth=0.8)
    axes.set(xlabel="ε" if x == "eps" else "landmarks M", xscale="log" if group[x].min() > 0 else "linear")
    if x == "eps":
        axes.plot(group[x], group["left"], color=GREY, linewidth=0.8)
        for factor in (2, 4) if _is_risk(statement) else ():
            axes.plot(group[x], factor * group[x], color=GREY, linewidth=0.4)
            axes.annotate(f" {factor}ε", (group[x].max(), factor * group[x].max()), color=GREY, va="center")
        plain_ticks(axes.xaxis)
    else:
        ticks_at(axes, group[x].unique())
    axes.set_ylabel(textwrap.fill(label, 40, max_lines=3), parse_math=False)
    return {name: Line2D([], [], ls=dashes, color=GREY, lw=0.8) for name, dashes in beside.values()}
