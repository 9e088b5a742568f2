"""Direct embeddings: the error of sampled hidden values, and what an error in the odds costs the readout."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from topicsim.display import flat
from topicsim.streams import stream
from verify.checking import check
from verify.claims.alt2021.hidden_values import HiddenValues
from verify.output.style import BLUE, GREEN, GREY, ORANGE, Ax, panels, points
from verify.problems.toys import FAMILY_NAMES, separated


def measure_direct() -> pd.DataFrame:
    rows = []
    for family in FAMILY_NAMES:
        problem = separated(family, (2, 2))
        hidden = HiddenValues(problem)
        for m in (1, 2, 4, 8, 16, 32, 64):
            drawn = hidden.drawn_error(m, 2048, stream(0, "hidden", family, m))
            row: dict[str, Any] = {"family": family, "series": "sampled hidden", "n_hidden": m, "drawn": drawn}
            row |= {"mean": hidden.error_of_one / m, "bound": hidden.variance / m, "constant": hidden.odds_moment - 1}
            rows.append(flat(row))
        details = check("direct", problem, strengths=np.geomspace(1e-3, 1, 10).tolist()).details
        rows += [{"family": family, "constant": details["surrogate_variance"]} | row for row in details["critics"]]
    return pd.DataFrame(rows)


def draw_direct(table: pd.DataFrame, ax: Ax = None) -> Figure:
    with panels(2, 2, height=6.0, sharey="row", ax=ax) as (figure, grid):
        for (top, bottom), (family, name) in zip(grid.T, FAMILY_NAMES.items(), strict=True):
            hidden, noisy, along = (
                table[(table["family"] == family) & (table["series"] == series)]
                for series in ("sampled hidden", "noisy factors", "error along f_Z")
            )
            sizes = hidden["n_hidden"]
            top.loglog(sizes, hidden["bound"], "--", color="black", label="bound Var$[r]/m$")
            top.loglog(sizes, hidden["mean"], color=BLUE, linewidth=0.8, label=r"$(E[r^2] - E_\otimes[g^{*2}])/m$")
            points(top, sizes, hidden, "drawn", fmt="o", color=BLUE, label="drawn, 95% interval")
            top.axhline(hidden["constant"].iloc[0], color=GREY, linestyle=":", label=r"error of $\hat g = 1$")
            top.set(title=f"{name}: sampled hidden values", xlabel="hidden values $m$")

            errors = noisy["odds_error"]
            bottom.loglog(
                errors, noisy["excess_bound"], "-.", color=ORANGE, label=r"$E[f^2](1+G)^4\Delta$, noisy factors"
            )
            both = pd.concat([noisy, along]).sort_values("odds_error")
            label = r"$E[f^2]\,E_\otimes[(\hat g - g^*)^2]$"
            bottom.loglog(both["odds_error"], both["odds_error_bound"], "--", color="black", label=label)
            bottom.loglog(errors, noisy["error"], "s", color=ORANGE, label="noisy factors")
            bottom.loglog(along["odds_error"], along["error"], "^", color=GREEN, label="error along $f_Z$")
            bottom.axhline(noisy["constant"].iloc[0], color=GREY, linestyle=":", label=r"Var $\mu$")
            bottom.set(title=f"{name}: the direct readout", xlabel=r"$E_\otimes[(\hat g - g^*)^2]$")
        grid[0, 0].set_ylabel(r"$E\,E_\otimes[(\eta\cdot\psi - g^*)^2]$")
        grid[1, 0].set_ylabel(r"$E[(w\cdot\eta - \mu)^2]$")
        grid[0, 0].legend(loc="lower left")
        grid[1, 0].legend(loc="upper left", fontsize="small")
    return figure
