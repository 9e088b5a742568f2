"""Pictures of a sweep's table."""

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from verify.plots.style import EPS, LANDMARKS, panels, points, shared_legend
from verify.problems import FAMILY_NAMES
from verify.sweeps import sweep

_MARKERS = "os^Dv<>PX"


def plot_sweep(table: pd.DataFrame) -> Figure:
    """Best linear risk against M, beside its bound, for each ε and family; or the two sides of another claim."""
    headline = "claim" not in table.columns or (table["claim"] == "redundancy").all()
    cells = _pooled(table) if headline else _pooled_sides(table)
    targets = sorted(cells["eps"].unique())
    colours = matplotlib.colormaps["viridis"](np.linspace(0, 0.85, len(targets)))
    families = list(cells["family"].unique())
    with panels(1, len(families), height=3.6 + len(targets) / 16, sharey=True) as (figure, grid):
        for axes, family in zip(grid[0], families, strict=True):
            for index, eps in enumerate(targets):
                rows = cells[(cells["family"] == family) & (cells["eps"] == eps)]
                colour, marker = colours[index], _MARKERS[index % len(_MARKERS)]
                axes.plot(rows["n_landmarks"], rows["bound"], "--_", color=colour, linewidth=0.8)
                look = {"color": colour, "marker": marker, "label": f"{EPS} = {eps:g}"}
                if headline:
                    points(axes, rows["n_landmarks"], rows["risk"], rows["stderr"], **look)
                else:
                    axes.plot(rows["n_landmarks"], rows["risk"], **look)
                    axes.vlines(rows["n_landmarks"], rows["low"], rows["high"], color=colour, linewidth=0.8)
            positive = headline or (cells[["risk", "bound"]] > 0).all(axis=None)
            axes.set(title=FAMILY_NAMES[family], xlabel=LANDMARKS, yscale="log" if positive else "linear")
            axes.set_xscale("log", base=2)
        grid[0, 0].set_ylabel("risk (Var $f$ = 1)" if headline else table["claim"].iloc[0], parse_math=bool(headline))
        note = r"Solid: mean best linear risk, 95% interval. Dashed: $4\varepsilon + \sigma^2/M$"
        other = "Solid: the deciding part's left side, with its interval. Dashed: its right side"
        shared_legend(figure, 2 + len(families), note if headline else other)
    return figure


def measure_map() -> pd.DataFrame:
    return sweep([1e-4, 1e-3, 0.01, 0.03, 0.1, 0.2, 0.45], [1, 2, 4, 8, 16, 64, 256], n_draws=2048, progress=False)


def draw_map(table: pd.DataFrame) -> Figure:
    cells = _pooled(table)
    cells["ratio"], cells["margin"] = cells["risk"] / cells["bound"], 1.96 * cells["stderr"] / cells["bound"]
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


def _pooled_sides(table: pd.DataFrame) -> pd.DataFrame:
    """The mean over seeds, and the span of their intervals."""
    cells = table.groupby(["family", "eps", "n_landmarks"], as_index=False).agg(
        risk=("left", "mean"), low=("left_low", "min"), high=("left_high", "max"), bound=("right", "mean")
    )
    return cells.sort_values(["family", "eps", "n_landmarks"], ascending=[False, True, True])


def _pooled(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each family, ε and M: the mean over seeds, which are independent."""
    needed = ["family", "eps", "n_landmarks", "verdict", "best_linear_risk", "best_linear_risk_stderr", "bound"]
    if missing := [name for name in needed if name not in table.columns]:
        raise ValueError(f"table is not a sweep's: it lacks the columns {', '.join(missing)}")
    finished = table[table["verdict"].notna()]
    if finished.empty:
        raise ValueError("table has no finished cell to plot")
    cells = finished.groupby(needed[:3], as_index=False).agg(
        risk=("best_linear_risk", "mean"),
        stderr=("best_linear_risk_stderr", lambda errors: np.linalg.norm(errors) / len(errors)),
        bound=("bound", "mean"),
        vacuous=("verdict", lambda verdicts: (verdicts == "vacuous").all()),
    )
    return cells.sort_values(["family", "eps", "n_landmarks"], ascending=[False, True, True])
