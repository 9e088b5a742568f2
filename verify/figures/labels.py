"""Risk against the number of labels."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from topicsim import Estimate
from topicsim.display import flat
from verify.diagnostics import readouts
from verify.diagnostics.bounded import BAG_OF_WORDS
from verify.diagnostics.ridge import Trials
from verify.figures.families import by_family, tabled_problem, trained_critic
from verify.output.style import BLUE, GREY, ORANGE, PURPLE, Ax, panels, points, shared_legend
from verify.problems.critics import RandomMixture
from verify.problems.toys import FAMILY_NAMES

_LOOKS: dict[str, dict[str, Any]] = {
    "g*": {"color": BLUE, "marker": "o", "label": "$g^*$"},
    "trained": {
        "color": ORANGE,
        "marker": "s",
        "markersize": 6,
        "mfc": "none",
        "linestyle": "--",
        "label": "trained critic",
    },
    "untrained": {"color": "black", "marker": "*", "markersize": 6, "label": "untrained critic"},
    BAG_OF_WORDS: {"color": PURPLE, "marker": "D", "label": BAG_OF_WORDS},
}
_SIZES = (4, 8, 16, 32, 64, 128, 256, 512, 1024)
_N_LANDMARKS, _NOISE, _N_DRAWS = 64, 0.5, 64


def measure_labels() -> pd.DataFrame:
    rows = []
    for family in FAMILY_NAMES:
        problem = tabled_problem(family)
        critics = {"g*": None, "trained": trained_critic(problem), "untrained": RandomMixture(0)}
        risks = readouts.measure(Trials(problem, critics, _N_LANDMARKS), _SIZES, _NOISE, None, _N_DRAWS, seed=0)
        eps_x = problem.eps_x()
        best = {name: eps_x + Estimate.mean_of(values) for name, values in risks.best.items()}
        best[BAG_OF_WORDS] = problem.bag_of_words_risk()
        for (name, size), fit in risks.fitted.items():
            row = {
                "family": family,
                "vocab_size": problem.model.vocab_size,
                "features": name,
                "n_labels": size,
                "n_landmarks": _N_LANDMARKS,
                "noise": _NOISE,
                "ridge": fit.penalty,
                "risk": eps_x + Estimate.mean_of(fit.excess),
                "best_linear_risk": best[name],
                "eps_x": eps_x.value,
            }
            rows.append(flat(row))
    return pd.DataFrame(rows)


def draw_labels(table: pd.DataFrame, ax: Ax = None) -> Figure:
    with panels(1, 2, height=3.7, sharey=True, ax=ax) as (figure, grid):
        for axes, name, own in by_family(grid[0], table):
            for features, look in _LOOKS.items():
                rows = own[own["features"] == features]
                points(axes, rows["n_labels"], rows, "risk", **look)
            axes.axhline(own["eps_x"].iloc[0], color=GREY, linewidth=0.8, label=r"$\varepsilon_X$, the least possible")
            title = f"{name}, $V$ = {own['vocab_size'].iloc[0]}, quadratic label"
            axes.set(title=title, xlabel="labels $n$", yscale="log")
            axes.set_xscale("log", base=2)
            axes.set_xticks(own["n_labels"].unique()[::2], own["n_labels"].unique()[::2])
            axes.set_yticks([0.05, 0.1, 0.2, 0.5, 1], ["0.05", "0.1", "0.2", "0.5", "1"])
        grid[0, 0].set_ylabel("risk (Var $f$ = 1)")
        first = table.iloc[0]
        note = f"Ridge regression with a tuned penalty; $M$ = {first['n_landmarks']}, label noise {first['noise']:g}"
        shared_legend(figure, 5, f"{note}; 95% intervals", ax=ax)
    return figure
