"""How close the best linear risk comes to its bound, over ε and M."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from verify.output.style import EPS, LANDMARKS, Ax, panels, shared_legend
from verify.problems.toys import FAMILY_NAMES
from verify.sweeps.sweep import sweep
from verify.sweeps.table import pool


def measure_map() -> pd.DataFrame:
    return sweep([1e-4, 1e-3, 0.01, 0.03, 0.1, 0.2, 0.45], [1, 2, 4, 8, 16, 64, 256], n_draws=2048, progress=False)


def draw_map(table: pd.DataFrame, ax: Ax = None) -> Figure:
    cells = pool([table])
    cells["ratio"], cells["margin"] = cells["left"] / cells["right"], 1.96 * cells["stderr"] / cells["right"]
    with panels(1, 2, height=3.7, sharey=True, ax=ax) as (figure, grid):
        for axes, (family, name) in zip(grid[0], FAMILY_NAMES.items(), strict=True):
            own = cells[cells["family"] == family].set_index(["eps", "n_landmarks"])
            ratios, vacuous = own["ratio"].unstack(), own["vacuous"].unstack().to_numpy()
            image = axes.imshow(ratios, origin="lower", aspect="auto", cmap="cividis", vmin=0, vmax=1)
            for (row, column), ratio in np.ndenumerate(ratios.to_numpy()):
                text = f"{ratio:.2f}" if ratio >= 0.005 else "<.01"
                axes.text(
                    column,
                    row,
                    text,
                    ha="center",
                    va="center",
                    fontsize="x-small",
                    color="white" if ratio < 0.55 else "black",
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
        key = Patch(fill=False, hatch="////", edgecolor="#555555")
        note = f"Every 95% interval is within ±{np.ceil(cells['margin'].max() * 1000) / 1000:g}"
        shared_legend(figure, 1, note, ax, **{"vacuous: the bound is at least Var $f$": key})
    return figure
