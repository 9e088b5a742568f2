"""The embedding's risk against ε and against M, on any topic model."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import expit

from topicsim import Problem
from topicsim.estimate import has_heavy_tail
from topicsim.problems.dial import blended
from verify.core.assumptions import require_signal
from verify.figures import embeddings
from verify.figures.embeddings import BOUND, RAW, RISK, Transform, bars, controls, shade_vacuous
from verify.output import style
from verify.output.style import Ax, panels, shared_legend

_SIZES = (2, 4, 8, 12, 16, 20, 24, 32, 64, 128, 256)
_KEPT = (1.0, 0.99, 0.97, 0.93, 0.85, 0.7, 0.5)  # of each topic, when it is blended toward their mean
_BLENDED_SIZES = (16, 32, 64, 128)
_TRANSFORMS: Mapping[str, Transform] = {**RAW, "bounded": expit, "log": lambda log_odds: log_odds}
_LOOKS: dict[str, dict[str, Any]] = {
    "raw": {"color": style.BLUE, "marker": "o", "label": "best linear readout of $g^*$"},
    "bounded": {"color": style.ORANGE, "marker": "s", "label": "of $g^*/(1 + g^*)$"},
    "log": {"color": style.GREEN, "marker": "^", "label": r"of $\log g^*$"},
}
_LOWEST = 1e-8  # round-off and an ε of 0 would stretch a log axis for nothing
_NOTE = "Means over draws of landmarks, with 95% intervals"


def measure_eps(problem: Problem, n_draws: int = 16) -> pd.DataFrame:
    size = embeddings.affordable_sizes(problem, _BLENDED_SIZES, n_draws * len(_KEPT))[-1]
    tables = [_measure(_blended(problem, kept), RAW, [size], n_draws).assign(kept=kept) for kept in _KEPT]
    return pd.concat(tables).assign(against="eps", title=embeddings.title_of(problem))


def measure_landmarks(problem: Problem, n_draws: int = 64) -> pd.DataFrame:
    table = _measure(problem, RAW, embeddings.affordable_sizes(problem, _SIZES, n_draws), n_draws)
    return table.assign(kept=1.0, against="landmarks", title=embeddings.title_of(problem))


def measure_both(problem: Problem) -> pd.DataFrame:
    return pd.concat([measure_eps(problem), measure_landmarks(problem)])


def measure_features(problem: Problem, n_draws: int = 12) -> pd.DataFrame:
    sizes = embeddings.affordable_sizes(problem, [2**power for power in range(2, 10)], n_draws)
    return _measure(problem, _TRANSFORMS, sizes, n_draws).assign(title=embeddings.title_of(problem))


def _blended(problem: Problem, kept: float) -> Problem:
    result = copy.copy(problem)
    result.model = blended(problem.model, kept)
    return result


def _measure(problem: Problem, transforms: Mapping[str, Transform], sizes: Sequence[int], n_draws: int) -> pd.DataFrame:
    require_signal(problem := embeddings.refined(problem))
    unit, variance = embeddings.unit_of(problem), problem.landmark_variance()
    shared = {
        "eps": problem.eps(),
        "eps_x": problem.eps_x(),
        "surrogate_risk": problem.surrogate_risk(),
        "landmark_variance": variance,
        "bag_of_words": problem.bag_of_words_risk(),
    }
    risks = embeddings.best_linear_risks(problem, transforms, sizes, n_draws)
    return pd.DataFrame(
        {"n_landmarks": size, "n_draws": n_draws, "heavy_tail": has_heavy_tail(variance)}
        | embeddings.ranged(shared | row, unit)
        for size, row in zip(sizes, risks, strict=True)
    )


def draw_risk(table: pd.DataFrame, ax: Ax = None) -> Figure:
    """A panel against ε, one against M, or both, as the table has them."""
    groups = list(table.groupby("against"))
    with panels(1, len(groups), height=4.0, sharey=True, ax=ax) as (figure, grid):
        for axes, (against, rows) in zip(grid[0], groups, strict=True):
            if against == "eps" and (rows["eps"] > _LOWEST).any():
                rows = rows[rows["eps"] > _LOWEST]
            x = rows["eps" if against == "eps" else "n_landmarks"]
            _theory(axes, x, rows, rows["n_landmarks"])
            axes.plot(x, 2 * rows["eps"], "--", color=style.GREY, linewidth=0.8, label=f"2{style.EPS}")
            if against == "eps":
                limit = {"color": style.GREEN, "marker": "^", "mfc": "none", "linestyle": "none"}
                bars(axes, x, rows, "surrogate_risk", label=r"plug-in limit $\mu$", **limit)
                bars(axes, x, rows, "raw", "eps", linestyle="none", **_LOOKS["raw"])
                label = f"redundancy {style.EPS} / Var $f$, at $M$ = {rows['n_landmarks'].iloc[0]}"
                axes.set(xscale="log", xlabel=label)
                embeddings.plain_ticks(axes.xaxis, x)
            else:
                bars(axes, x, rows, "raw", **_LOOKS["raw"])
                _landmark_axis(axes)
            controls(axes, x, rows)
            shade_vacuous(axes, _bottom(table), max(4, 2 * table["untrained"].max()))
        grid[0, 0].set_ylabel(RISK)
        embeddings.plain_ticks(grid[0, 0].yaxis, grid[0, 0].get_ylim())
        embeddings.entitle(figure, grid[0, 0], table["title"].iloc[0], ax)
        shared_legend(figure, 2 * len(groups), _NOTE, ax=ax)
    return figure


def draw_features(table: pd.DataFrame, ax: Ax = None) -> Figure:
    first, sizes = table.iloc[0], table["n_landmarks"]
    variance = first["landmark_variance_low" if first["heavy_tail"] else "landmark_variance"]
    informative = variance / (1 - 4 * first["eps"]) if first["eps"] < 1 / 4 else 0
    wide = np.geomspace(sizes.min(), max(sizes.max(), 8 * informative), 200)
    with panels(1, 1, height=4.6, ax=ax) as (figure, ((axes,),)):
        _theory(axes, wide, table.iloc[[0] * len(wide)], wide)
        for name in (name for name in _LOOKS if name in table):
            bars(axes, sizes, table, name, None, **_LOOKS[name] | ({"ms": 9, "mfc": "none"} if name == "raw" else {}))
        controls(axes, sizes, table)
        if informative > sizes.min():
            axes.axvline(informative, color=style.RED, linestyle=":", linewidth=0.8)
            text = f"the bound is vacuous \nbelow $M$ = {float(f'{informative:.2g}'):,.0f} "
            axes.text(informative, 0.13, text, color=style.RED, ha="right", transform=axes.get_xaxis_transform())
        shade_vacuous(axes, _bottom(table), max(50, 2 * table["untrained"].max()))
        _landmark_axis(axes)
        axes.set(title=first["title"], ylabel=RISK)
        shared_legend(figure, 2, _NOTE, ax=ax)
    return figure


def _theory(axes: Axes, x: Any, rows: pd.DataFrame, sizes: Any) -> None:
    """Where σ² has a heavy tail, only its lower limit can be trusted."""
    heavy = rows["heavy_tail"].any()
    bound = 4 * rows["eps"] + rows["landmark_variance_low" if heavy else "landmark_variance"] / sizes
    axes.plot(x, bound, color=style.RED, label=f"the bound {BOUND}{', at least' * bool(heavy)}")
    axes.plot(x, rows["eps"], color=style.GREY, linewidth=0.8, label=style.EPS)


def _bottom(table: pd.DataFrame) -> float:
    return float(max(table["eps_x"].min() / 1.6, _LOWEST))


def _landmark_axis(axes: Axes) -> None:
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.set_xlabel(style.LANDMARKS)
