"""Pictures of a sweep's table."""

import textwrap

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from verify.plots.style import EPS, LANDMARKS, panels, shared_legend
from verify.problems import FAMILY_NAMES
from verify.sweeping.api import sweep
from verify.sweeping.columns import setting_name
from verify.sweeping.pooling import HEADLINE, pool, varied_axes

_MARKERS = "os^Dv<>PX"
_MOST_PANELS = 12


def plot_sweep(table: pd.DataFrame) -> Figure:
    """Best linear risk beside its bound, or the two sides of another claim, against M for each ε.

    With one M they are drawn against ε. Each combination of the other axes has a panel, up to 12.
    """
    if (points := pool([table])).empty:
        raise ValueError("table has no finished cell with two sides to plot")
    return draw_points(points)


def draw_points(points: pd.DataFrame) -> Figure:
    others = [axis for axis in varied_axes(points) if axis not in ("family", "eps", "n_landmarks")]
    groups = [group for _, group in points.groupby(["statement", *others, "family"], dropna=False, sort=False)]
    drawn, targets = groups[:_MOST_PANELS], sorted(points["eps"].unique())
    n_rows, n_columns = (len(drawn) + 1) // 2, min(2, len(drawn))
    headline = points["statement"] == HEADLINE
    height = 0.8 + 2.8 * n_rows + len(targets) / 16
    with panels(n_rows, n_columns, height, sharey=bool(headline.all())) as (figure, grid):
        for axes, group in zip(grid.flat, drawn, strict=False):
            _draw_panel(axes, group, targets)
            first = group.iloc[0]
            lines = [FAMILY_NAMES[first["family"]], *textwrap.wrap(setting_name(first, others), 48)]
            axes.set_title("\n".join(lines), parse_math=False)
        for axes in grid.flat[len(drawn) :]:
            axes.remove()
        notes = [r"Solid: mean best linear risk. Dashed: $4\varepsilon + \sigma^2/M$"] * bool(headline.any())
        notes += ["Solid: the deciding part's left side. Dashed: its right side"] * bool((~headline).any())
        bars = [
            "95% interval" if known else "span of the seeds' intervals" for known in points["stderr"].notna().unique()
        ]
        notes.append(
            "Bars: " + (bars[0] if len(bars) == 1 else "95% interval for the risk with g*, else the seeds' span")
        )
        notes += [f"The first {len(drawn)} of {len(groups)} panels"] * (len(groups) > len(drawn))
        shared_legend(figure, 2 + n_columns, "\n".join(notes))
    return figure


def _draw_panel(axes: Axes, group: pd.DataFrame, targets: list[float]) -> None:
    colours = matplotlib.colormaps["viridis"](np.linspace(0, 0.85, len(targets)))
    sizes = group["n_landmarks"].nunique()
    x = "n_landmarks" if sizes > 1 or (sizes == 1 and len(targets) == 1) else "eps"
    for eps, rows in group.sort_values(x).groupby("eps"):
        index = targets.index(eps)
        colour, marker = colours[index], _MARKERS[index % len(_MARKERS)]
        axes.plot(rows[x], rows["right"], "--_", color=colour, linewidth=0.8)
        axes.plot(rows[x], rows["left"], color=colour, marker=marker, label=f"{EPS} = {eps:g}")
        bounded = rows[np.isfinite(rows["low"]) & np.isfinite(rows["high"])]
        axes.vlines(bounded[x], bounded["low"], bounded["high"], color=colour, linewidth=0.8)
    if x == "eps":
        rows = group.sort_values(x)
        axes.plot(rows[x], rows["left"], "-", rows[x], rows["right"], "--", color="grey", linewidth=0.8, zorder=0)
    both = group[["left", "right"]]
    positive = (both > 0).all(axis=None) and np.isfinite(both).any(axis=None)
    axes.set(xlabel=EPS if x == "eps" else LANDMARKS, yscale="log" if positive else "linear")
    axes.set_xscale("log", base=10 if x == "eps" else 2)
    if (statement := group["statement"].iloc[0]) == HEADLINE:
        axes.set_ylabel("risk (Var $f$ = 1)")
    else:
        axes.set_ylabel(textwrap.fill(statement, 40, max_lines=3), parse_math=False, fontsize=8)


def measure_map() -> pd.DataFrame:
    return sweep([1e-4, 1e-3, 0.01, 0.03, 0.1, 0.2, 0.45], [1, 2, 4, 8, 16, 64, 256], n_draws=2048, progress=False)


def draw_map(table: pd.DataFrame) -> Figure:
    cells = pool([table])
    cells["ratio"], cells["margin"] = cells["left"] / cells["right"], 1.96 * cells["stderr"] / cells["right"]
    with panels(1, 2, height=3.7, sharey=True) as (figure, grid):
        for axes, (family, name) in zip(grid[0], FAMILY_NAMES.items(), strict=True):
            own = cells[cells["family"] == family].set_index(["eps", "n_landmarks"])
            ratios, vacuous = own["ratio"].unstack(), own["vacuous"].unstack().to_numpy()
            image = axes.imshow(ratios, origin="lower", aspect="auto", cmap="cividis", vmin=0, vmax=1)
            for (row, column), ratio in np.ndenumerate(ratios.to_numpy()):
                text = f"{ratio:.2f}" if ratio >= 0.005 else "<.01"
                axes.text(
                    column, row, text, ha="center", va="center", fontsize=7, color="white" if ratio < 0.55 else "black"
                )
                if vacuous[row, column]:
                    corner = (column - 0.5, row - 0.5)
                    axes.add_patch(
                        Rectangle(corner, 1, 1, fill=False, hatch="////", edgecolor="#00000055", linewidth=0)
                    )
            axes.set_xticks(range(ratios.shape[1]), ratios.columns)
            axes.set_yticks(range(ratios.shape[0]), [f"{eps:g}" for eps in ratios.index])
            axes.set(title=name, xlabel=LANDMARKS)
        grid[0, 0].set_ylabel(f"redundancy {EPS}")
        figure.colorbar(image, ax=grid[0], label=r"mean best linear risk / $(4\varepsilon + \sigma^2/M)$")
        key = Patch(fill=False, hatch="////", edgecolor="#555555", label="vacuous: the bound is at least Var $f$")
        note = f"Every 95% interval is within ±{np.ceil(cells['margin'].max() * 1000) / 1000:g}"
        figure.legend(handles=[key], loc="outside lower center", title=note, title_fontsize=8)
    return figure
