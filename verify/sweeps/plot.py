"""The plot of a sweep's table."""

import textwrap

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from verify.output.style import Ax, panels, shared_legend
from verify.problems.toys import FAMILY_NAMES
from verify.sweeps.cells import setting_name
from verify.sweeps.table import PLOTTED, pool, subject_axis, varied_axes

_MARKERS = "os^Dv<>PX"
_MOST_PANELS = 12


def plot_sweep(table: pd.DataFrame, ax: Ax = None) -> Figure:
    """Plot a sweep: the best linear risk beside its bound, or the two sides of another claim.

    They are means over the seeds, drawn against M with a line for each ε. With only one M they are drawn against ε.
    Each combination of the other axes has a panel, up to 12.

    Parameters
    ----------
    table : pandas.DataFrame
        What `sweep` returned, or its results.csv as pandas reads it, or some rows of either.
    ax : matplotlib.axes.Axes or list of them, optional
        Where to draw, with one for each panel. By default a new figure is made.

    Returns
    -------
    matplotlib.figure.Figure
        The figure that was drawn into. Its `savefig` writes it to a file.

    Examples
    --------
    >>> import verify
    >>> table = verify.sweep(0.1, [4, 16], family="single", n_draws=64, jobs=1, progress=False)
    >>> [axes.get_title() for axes in verify.plot_sweep(table).axes]
    ['Single-topic']
    """
    if (points := pool([table])).empty:
        raise ValueError("table has no finished cell with two sides to plot")
    return draw_points(points, ax)


def draw_points(points: pd.DataFrame, ax: Ax = None) -> Figure:
    subject = subject_axis(points)
    others = [axis for axis in varied_axes(points) if axis not in (subject, "eps", "n_landmarks")]
    groups = [group for _, group in points.groupby(["statement", *others, subject], dropna=False, sort=False)]
    drawn, targets = groups[:_MOST_PANELS], sorted(points["eps"].unique())
    n_rows, n_columns = ((len(drawn) + 1) // 2, min(2, len(drawn))) if ax is None else (1, len(drawn))
    headline = points["statement"].isin(PLOTTED.values())
    height = 0.8 + 2.8 * n_rows + len(targets) / 16
    with panels(n_rows, n_columns, height, sharey=bool(headline.all()), ax=ax) as (figure, grid):
        for axes, group in zip(grid.flat, drawn, strict=False):
            _draw_panel(axes, group, targets)
            first = group.iloc[0]
            title = FAMILY_NAMES[first["family"]] if subject == "family" else textwrap.fill(first[subject], 48)
            lines = [title, *textwrap.wrap(setting_name(first, others), 48)]
            axes.set_title("\n".join(lines), parse_math=False)
        for axes in grid.flat[len(drawn) :]:
            axes.remove()
        plotted = points["statement"][headline].unique()
        notes = [f"Solid: mean best linear risk. Dashed: {text.partition(' ≤ ')[2]}" for text in plotted]
        notes += ["Solid: the deciding part's left side. Dashed: its right side"] * bool((~headline).any())
        bars = [
            "95% interval" if known else "span of the seeds' intervals" for known in points["stderr"].notna().unique()
        ]
        notes.append(
            "Bars: " + (bars[0] if len(bars) == 1 else "95% interval with g* and a table, else the seeds' span")
        )
        notes += [f"The first {len(drawn)} of {len(groups)} panels"] * (len(groups) > len(drawn))
        shared_legend(figure, 2 + n_columns, "\n".join(notes), ax=ax)
    return figure


def _draw_panel(axes: Axes, group: pd.DataFrame, targets: list[float]) -> None:
    colours = matplotlib.colormaps[matplotlib.rcParams["image.cmap"]](np.linspace(0, 0.85, len(targets)))
    sizes = group["n_landmarks"].nunique()
    x = "n_landmarks" if sizes > 1 or (sizes == 1 and group["eps"].nunique() == 1) else "eps"
    for eps, rows in group.sort_values(x).groupby("eps"):
        index = targets.index(eps)
        colour, marker = colours[index], _MARKERS[index % len(_MARKERS)]
        axes.plot(rows[x], rows["right"], "--_", color=colour, linewidth=0.8)
        axes.plot(rows[x], rows["left"], color=colour, marker=marker, label=f"ε = {eps:.3g}")
        bounded = rows[np.isfinite(rows["low"]) & np.isfinite(rows["high"])]
        axes.vlines(bounded[x], bounded["low"], bounded["high"], color=colour, linewidth=0.8)
    if x == "eps":
        rows = group.sort_values(x)
        axes.plot(rows[x], rows["left"], "-", rows[x], rows["right"], "--", color="grey", linewidth=0.8, zorder=0)
    both = group[["left", "right"]]
    positive = (both > 0).all(axis=None) and np.isfinite(both).any(axis=None)
    axes.set(xlabel="ε" if x == "eps" else "landmarks M", yscale="log" if positive else "linear")
    axes.set_xscale("log", base=10 if x == "eps" else 2)
    # No mathtext anywhere: parsing it and embedding its fonts would take a tenth of a short sweep.
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:g}")
    if (statement := group["statement"].iloc[0]) in PLOTTED.values():
        axes.set_ylabel("risk" if group["problem"].notna().any() else "risk (Var f = 1)")
    else:
        axes.set_ylabel(textwrap.fill(statement, 40, max_lines=3), parse_math=False, fontsize="small")
