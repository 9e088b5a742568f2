"""Downstream error against excess cross-entropy."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from scipy.optimize import brentq

from topicsim import Problem, Table
from topicsim.display import flat
from verify.checking import check
from verify.claims.central.error_transform import Chain
from verify.figures.families import by_family
from verify.output import style
from verify.output.style import Ax, panels, points, resolved, shared_legend
from verify.problems import critics
from verify.problems.critics import ERROR_KINDS, TRAININGS, UNTRAINED, Scored
from verify.problems.toys import FAMILY_NAMES, learnable, moderate

_LOOKS: dict[str, dict[str, Any]] = {
    "u(x)": {"color": style.BLUE, "marker": "o", "label": r"$\hat g = g^* e^{t\,u(x)}$"},
    "u(x,z)": {"color": style.ORANGE, "marker": "s", "label": r"$\hat g = g^* e^{t\,u(x,z)}$"},
    "u(z)": {"color": style.GREEN, "marker": "^", "label": r"$\hat g = g^* e^{t\,u(z)}$"},
    "checkpoints": {"color": style.BLUE, "marker": "o", "label": "checkpoints of one run"},
    "sample-sizes": {"color": style.ORANGE, "marker": "s", "label": "growing training sets"},
    UNTRAINED: {"color": "black", "marker": "*", "markersize": 9, "label": "untrained control"},
}
_DELTA = r"excess cross-entropy $\Delta$"
_COST = r"best linear risk, $\hat g$ minus $g^*$"
_FIXED_DELTA = 7e-4
_N_LANDMARKS = 64


def _measure(family: str, problem: Problem, **settings: Any) -> list[dict[str, Any]]:
    details = check("error-transform", problem, n_landmarks=_N_LANDMARKS, n_draws=256, **settings).details
    shared = {name: details[name].value for name in ("eps_x", "label_variance", "bag_of_words_risk")}
    return [
        flat({"family": family, "n_topics": problem.model.n_topics, "n_landmarks": _N_LANDMARKS} | row | shared)
        for row in details["critics"]
    ]


def measure_perturbed() -> pd.DataFrame:
    return pd.DataFrame(row for family in FAMILY_NAMES for row in _measure(family, moderate(family)))


def measure_trained() -> pd.DataFrame:
    rows = [
        row
        for family in FAMILY_NAMES
        for training in TRAININGS
        for row in _measure(family, learnable(family), training=training, n_docs=400_000)
    ]
    return pd.DataFrame(rows).drop_duplicates(["family", "series", "step"])


def draw(table: pd.DataFrame, ax: Ax = None) -> Figure:
    with panels(3, 2, height=8.2, sharex=True, sharey="row", ax=ax) as (figure, grid):
        for (top, middle, bottom), (family, name) in zip(grid.T, FAMILY_NAMES.items(), strict=True):
            own = table[table["family"] == family].sort_values("excess_cross_entropy")
            delta = own["excess_cross_entropy"]
            for series, rows in own.groupby("series"):
                look, x = _LOOKS[series] | {"linestyle": "none"}, rows["excess_cross_entropy"]
                top.plot(x, rows["surrogate_error"], **look)
                middle.plot(x, rows["plug_in_risk"], **look)
                points(middle, x, rows, "best_linear_risk", mfc="none", **look | {"label": None})
                _costs(bottom, rows, "excess_cross_entropy", look)
            # Each critic has its own G, and so its own bound.
            top.plot(delta, own["surrogate_error_bound"], "_", color=style.RED, markersize=7, label="explicit bound")
            ends = delta.iloc[[0, -1]]
            guide = (own["surrogate_error"] / delta).median()
            top.plot(ends, guide * ends, ":", color=style.GREY, label="slope 1", zorder=0)
            middle.plot(delta, own["bound"], "_", color=style.RED, markersize=7)
            middle.axhline(
                own["label_variance"].iloc[0],
                color=style.GREY,
                linestyle="--",
                linewidth=0.8,
                label="Var $f$: vacuous above",
            )
            middle.axhline(
                own["bag_of_words_risk"].iloc[0],
                color=style.PURPLE,
                linestyle="-.",
                linewidth=0.8,
                label="bag of words",
            )
            top.set(
                title=rf"{name}, $K$ = {own['n_topics'].iloc[0]}, $\varepsilon$ = {own['eps_x'].iloc[0]:.2g}",
                xscale="log",
                yscale="log",
            )
            middle.set(yscale="log", ylim=(0.8 * table["eps_x"].min(), 3))
            bottom.set(xlabel=_DELTA, yscale="log")
        grid[0, 0].set_ylabel(r"plug-in error $E[(\hat\mu - \mu)^2]$")
        grid[1, 0].set_ylabel("risk: plug-in (filled), best (open)")
        grid[2, 0].set_ylabel(_COST)
        size = table["n_landmarks"].iloc[0]
        shared_legend(
            figure,
            4,
            f"$M$ = {size}; 95% intervals. Bottom: a mark on the axis is a cost whose interval is not above 0",
            ax=ax,
        )
    return figure


def measure_kinds(sizes: tuple[int, ...] = (16, 32, 64, 128, 256), n_draws: int = 256) -> pd.DataFrame:
    rows = []
    for family in FAMILY_NAMES:
        problem = moderate(family)
        table = problem.table()
        series = [_at_fixed_delta(table, kind) for kind in ERROR_KINDS]
        for size in sizes:
            chain = Chain(problem, False, size, n_draws, seed=0)
            rows += [flat({"family": family, "n_landmarks": size} | chain.follow(critic)[0]) for critic in series]
    return pd.DataFrame(rows)


def draw_kinds(table: pd.DataFrame, ax: Ax = None) -> Figure:
    with panels(1, 2, height=3.5, sharey=True, ax=ax) as (figure, grid):
        for axes, name, own in by_family(grid[0], table):
            for series, rows in own.groupby("series"):
                _costs(axes, rows, "n_landmarks", _LOOKS[series])
            axes.set(
                title=rf"{name}, $\Delta$ = {own['excess_cross_entropy'].mean():.1g}",
                xlabel=style.LANDMARKS,
                yscale="log",
            )
            axes.set_xscale("log", base=2)
        grid[0, 0].set_ylabel(_COST)
        shared_legend(
            figure, 3, "95% intervals. An open mark on the axis is a cost whose interval is not above 0", ax=ax
        )
    return figure


def _costs(axes: Any, rows: pd.DataFrame, x: str, look: Mapping[str, Any]) -> None:
    shown = resolved(rows, "best_linear_cost")
    points(axes, shown[x], shown, "best_linear_cost", **look)
    rest = rows.drop(shown.index)[x]
    on_axis = {**look, "label": None, "linestyle": "none", "mfc": "none", "clip_on": False}
    if len(rest):
        axes.plot(rest, [0] * len(rest), transform=axes.get_xaxis_transform(), **on_axis)


def _at_fixed_delta(table: Table, kind: str) -> Scored:
    def critic(strength: float) -> Scored:
        return critics.perturbed(table, kind, strength, seed=0)

    return critic(
        brentq(lambda t: math.log(table.excess_cross_entropy(critic(t).scores).value / _FIXED_DELTA), 1e-3, 3)
    )
