"""The second moments that set the number of landmarks in the topic and Gaussian examples."""

import math

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from verify.claims.alt2021 import topic_example
from verify.output.style import BLUE, GREEN, GREY, ORANGE, RED, Ax, panels
from verify.problems.gaussian import GaussianTable
from verify.problems.toys import disjoint_words

_REGIMES = {"1": (0, BLUE, "o"), "1/K": (1, ORANGE, "s"), "1/K^2": (2, GREEN, "^")}


def measure_examples() -> pd.DataFrame:
    rows: list[tuple[str, float, float, float]] = []
    for regime, (power, _, _) in _REGIMES.items():
        for size in (2, 4, 8, 16, 32, 64):
            alpha = float(size) ** -power
            measured = topic_example.measure(disjoint_words(size, alpha))[1]
            rows.append((f"alpha={regime}", size, measured, 1 + (size - 1) / (size * alpha + 1) ** 2))
    for s in np.geomspace(0.02, 5, 17).tolist():
        table = GaussianTable(s)
        rows.append(("odds", s, float(table.p_x @ table.odds() ** 2 @ table.p_z), (1 + s) ** 2 / (1 + 2 * s)))
    for s in (0.02, 0.04, 0.07, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.48, 0.495, 0.499):
        rows.append(("r", s, GaussianTable(s).r_second_moment()[0], (1 + s) ** 2 / math.sqrt(1 - 4 * s**2)))
    return pd.DataFrame(rows, columns=["series", "at", "measured", "formula"])


def draw_examples(table: pd.DataFrame, ax: Ax = None) -> Figure:
    with panels(1, 2, height=3.3, ax=ax) as (figure, grid):
        topics, gaussian = grid[0]
        looks = [(topics, f"alpha={name}", rf"$\alpha = {name}$", *look[1:]) for name, look in _REGIMES.items()]
        looks += [
            (gaussian, "r", r"$E[r^2]$: sampled hidden values", RED, "D"),
            (gaussian, "odds", r"$E_\otimes[g^{*2}]$: landmarks", BLUE, "o"),
        ]
        for axes, series, label, colour, marker in looks:
            rows = table[table["series"] == series]
            axes.loglog(rows["at"], rows["formula"], color=colour, linewidth=0.8)
            axes.loglog(rows["at"], rows["measured"], marker, color=colour, label=label)
        sizes = table.loc[table["series"] == "alpha=1", "at"].to_numpy()
        topics.loglog(sizes, sizes**2, ":", color=GREY, label="$K^2$, the published order")
        topics.loglog(sizes, sizes, "--", color=GREY, label="$K$")
        topics.set_xticks(sizes, [f"{size:g}" for size in sizes])
        topics.set_xticks([], minor=True)
        topics.set(title="Disjoint topics, worst label", xlabel="topics $K$")
        topics.set_ylabel(r"Var$[f_Z\,g^*] = n\,\varepsilon_{lm}/2$")
        topics.legend(loc="upper left")
        gaussian.axvline(0.5, color=GREY, linestyle=":")
        gaussian.text(0.56, 12, "$E[r^2] = \\infty$\nfor $s \\geq 1/2$", color=GREY, fontsize="small")
        gaussian.set(title="Gaussian views", xlabel="variance $s$ of $H$", ylabel="second moment", ylim=(0.9, 150))
        gaussian.legend(loc="upper left", frameon=True, framealpha=1, edgecolor="none")
        if ax is None:
            figure.supxlabel(
                "Markers: sums over a table, or quadrature. Solid lines: the closed forms.", fontsize="small"
            )
    return figure
