"""What two losses give: the spectral loss at each rank, and the logistic loss's normalisation and level set."""

from dataclasses import asdict

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from verify.checking import check
from verify.claims.related.normalisation import Levels, constant_disagreement, perturbed_critics, trained_on_more
from verify.output.style import BLUE, GREY, ORANGE, Ax, panels, shared_legend
from verify.problems.critics import UNTRAINED
from verify.problems.toys import FAMILY_NAMES, uneven

_LOOKS = {"single": (BLUE, "o"), "lda": (ORANGE, "s")}


def measure_spectral() -> pd.DataFrame:
    return pd.DataFrame(
        {"family": family} | row
        for family in FAMILY_NAMES
        for row in check("spectral", uneven(family), ranks=range(1, 11)).details["by_rank"]
    )


def draw_spectral(table: pd.DataFrame, ax: Ax = None) -> Figure:
    with panels(1, 2, height=3.2, sharex=True, ax=ax) as (figure, grid):
        left, right = grid[0]
        for family, (colour, marker) in _LOOKS.items():
            rows, name = table[table["family"] == family], FAMILY_NAMES[family]
            above = rows[rows["dropped"] > rows["tolerance"]]
            left.semilogy(above["rank"], above["dropped"], color=colour, label=rf"{name}: $\sum_{{i>r}} \sigma_i^2$")
            left.semilogy(above["rank"], above["least_excess"], marker, color=colour, label=f"{name}: fitted")
            right.plot(rows["rank"], rows["negative_share"], marker=marker, linestyle=":", color=colour)
        left.set(title="Least excess loss, until it is 0", xlabel="rank $r$", ylabel=r"$L(g) - L(g^*)$")
        right.set(title="Where the optimum is negative", xlabel="rank $r$", ylabel="share of independent pairs")
        shared_legend(figure, 4, ax=ax)
    return figure


def measure_normalisation() -> pd.DataFrame:
    rows = []
    for family in FAMILY_NAMES:
        problem = uneven(family)
        table = problem.table()
        for critic in (*perturbed_critics(table, 0), *trained_on_more(problem, [64, 512, 4096, 32768], 0)):
            constant = {"family": family, "constant_disagreement": constant_disagreement(table)}
            rows.append(constant | asdict(Levels.of(table, critic)))
    return pd.DataFrame(rows)


def draw_normalisation(table: pd.DataFrame, ax: Ax = None) -> Figure:
    excess = table["excess_cross_entropy"]
    sides = (
        ("normalisation_error", 2 * np.sqrt(table["curvature"] * excess), r"$2\sqrt{C\Delta}$"),
        ("disagreement", np.sqrt(8 * excess), r"$\sqrt{8\Delta}$"),
    )
    with panels(1, 2, height=3.7, ax=ax) as (figure, grid):
        for axes, (column, bound, symbol) in zip(grid[0], sides, strict=True):
            for family, (colour, marker) in _LOOKS.items():
                shown, name = (table["family"] == family) & (table[column] > 0), FAMILY_NAMES[family]
                trained, untrained = (shown & (table["series"] == series) for series in ("sample-sizes", UNTRAINED))
                for rows, look, kind in (
                    (trained, {"marker": marker}, "trained on 64 to 32,768 documents"),
                    (untrained, {"marker": "x", "markersize": 6}, "untrained"),
                    (shown & ~trained & ~untrained, {"marker": marker, "mfc": "none", "alpha": 0.6}, "perturbed $g^*$"),
                ):
                    axes.loglog(bound[rows], table[column][rows], ls="", color=colour, label=f"{name}: {kind}", **look)
            ends = [bound[table[column] > 0].min(), bound.max()]
            axes.loglog(ends, ends, color=GREY, linewidth=0.8)
            axes.set(xlabel=f"the bound, {symbol}")
        grid[0, 0].set(title="Normalisation", ylabel=r"rms of $\mathrm{E}_Z\,\hat g(x, Z) - 1$")
        grid[0, 1].set(title=r"The level set $\{\hat g > 1\}$", ylabel=r"disagreement, weighted by $|g^* - 1|$")
        shared_legend(figure, 2, "Points under the line obey the bound. A disagreement of 0 is not drawn.", ax=ax)
    return figure
