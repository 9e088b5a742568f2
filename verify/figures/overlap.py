"""Risk against the number of words that the views share."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from topicsim import Estimate, Table, with_redundancy
from topicsim.display import flat
from topicsim.population.landmarks import TableDraws
from topicsim.problems.shared_words import shared_words
from topicsim.streams import stream
from verify.figures.families import by_family
from verify.output.style import BLUE, EPS, GREEN, GREY, ORANGE, PURPLE, RED, Ax, panels, points, shared_legend
from verify.problems.toys import FAMILY_NAMES

_LENGTH, _N_LANDMARKS, _N_DRAWS = 6, 64, 1024


def measure_shared_words() -> pd.DataFrame:
    rows = []
    for family in FAMILY_NAMES:
        problem = with_redundancy(0.2, family, vocab_size=3, lengths=(_LENGTH, _LENGTH), label="quadratic")
        for n_shared in range(_LENGTH + 1):
            raw = shared_words(problem, n_shared)
            # Fewer distinct tokens say less about Y, so f is scaled back to variance 1.
            table = Table(raw.joint, raw.f / np.sqrt(raw.label_variance().value), raw.x_views, raw.z_views)
            draws = TableDraws(table, table.odds(), table.f_z)
            risks = draws.risks(_N_LANDMARKS, _N_DRAWS, stream(0, family, n_shared))
            row = {
                "family": family,
                "length": _LENGTH,
                "n_shared": n_shared,
                "n_landmarks": _N_LANDMARKS,
                "eps": max(table.eps_x().value, table.eps_z().value),
                "surrogate_risk": table.surrogate_risk().value,
                "landmark_variance": table.landmark_variance().value,
                "bag_of_words_risk": table.linear_fit(table.x_views).risk,
                "best_linear_risk": Estimate.mean_of(risks.best),
                "plug_in_risk": Estimate.mean_of(risks.plug_in),
            }
            rows.append(flat(row))
    return pd.DataFrame(rows)


def draw_shared_words(table: pd.DataFrame, ax: Ax = None) -> Figure:
    size, length = table["n_landmarks"].iloc[0], table["length"].iloc[0]
    with panels(1, 2, height=4.2, sharey=True, ax=ax) as (figure, grid):
        for axes, name, rows in by_family(grid[0], table):
            shared, eps = rows["n_shared"], rows["eps"]
            for factor, dashes in ((1, "-"), (2, "--"), (4, ":")):
                axes.plot(shared, factor * eps, dashes, color=GREY, label=f"{factor}{EPS}" if factor > 1 else EPS)
            bound = 2 * eps + rows["landmark_variance"] / size
            axes.plot(shared, bound, color=RED, label=r"$2\varepsilon + \sigma^2/M$")
            axes.plot(shared, rows["surrogate_risk"], "^", color=GREEN, ms=6, mfc="none", label=r"risk($\mu$), exact")
            axes.plot(shared, rows["bag_of_words_risk"], "x", color=PURPLE, label="bag of words, exact")
            for column, look in (
                ("best_linear_risk", {"color": BLUE, "marker": "o", "markersize": 3, "label": "best linear"}),
                ("plug_in_risk", {"color": ORANGE, "marker": "s", "label": "plug-in"}),
            ):
                points(axes, shared, rows, column, linestyle="none", **look)
            axes.set(title=f"{name}, quadratic label", xlabel=f"shared words, of {length} in each view")
        grid[0, 0].set_ylabel("risk (Var $f$ = 1)")
        shared_legend(figure, 4, f"Means over draws of $M$ = {size} landmarks, with 95% intervals", ax=ax)
    return figure
