"""What the figures on any topic model share: best linear risks, their controls, and values with intervals."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from topicsim import LDA, Estimate, OutOfReach, Problem
from topicsim.data import Counts, Floats, to_odds
from topicsim.estimate import between
from topicsim.population.landmarks import as_best_linear_risk, fitted_and_held_out
from topicsim.roundoff import ROUNDOFF
from topicsim.streams import stream
from verify.core.assumptions import Subject, steps_per_lda_odds
from verify.output import style
from verify.problems.critics import UNTRAINED, RandomMixture

Transform: TypeAlias = Callable[[Floats], Floats]

RAW: Mapping[str, Transform] = {"raw": to_odds}
RISK = "risk / Var $f$"
BOUND = r"$4\varepsilon + \sigma^2/M$"
_VIEWS_PER_LANDMARK, _FEWEST_VIEWS = 8, 2048
_MOST_SAMPLES = 200_000
# A step is about a nanosecond.
_SAMPLING_STEPS, _SCORING_STEPS = 3e8, 2e11


def refined(problem: Problem) -> Problem:
    """A copy with a larger sample, where that is cheap."""
    result, affordable = copy.copy(problem), int(_SAMPLING_STEPS / problem.monte_carlo().proposal.steps_per_pair)
    result.n_samples = max(problem.n_samples, min(_MOST_SAMPLES, affordable))
    return result


def unit_of(problem: Subject) -> float:
    """Var f, by which the figures divide every risk."""
    if not (variance := problem.label_variance().value) > (ROUNDOFF * problem.label_bound()) ** 2:
        raise ValueError("the views say nothing about the label (Var f = 0), so there is no risk to plot")
    return variance


def affordable_sizes(problem: Problem, sizes: Sequence[int], n_draws: int) -> list[int]:
    """Those numbers of landmarks for which `n_draws` draws take no more than a few minutes."""
    if not isinstance(model := problem.model, LDA):
        return list(sizes)
    per_pair = steps_per_lda_odds(model, problem.lengths)
    if not (kept := [size for size in sizes if 2 * _n_views(size) * size * n_draws * per_pair <= _SCORING_STEPS]):
        raise OutOfReach("the odds of this model take too long for a figure: use shorter views or fewer topics")
    return kept


def best_linear_risks(
    problem: Problem, transforms: Mapping[str, Transform], sizes: Sequence[int], n_draws: int
) -> list[dict[str, Estimate]]:
    """For each M, the mean over draws of landmarks, with each transform of log g* and with an untrained critic.

    All meet the same landmarks. A readout is fitted to one sample of views and scored on another, which overstates
    the best risk on average; its risk on the first understates it, and gives the interval's lower end.
    A transform that is infinite somewhere is left out.
    """
    proposal, n_views = problem.monte_carlo().proposal, _n_views(max(sizes))
    found: dict[str, list[list[tuple[float, float]]]] = {name: [] for name in (*transforms, UNTRAINED)}
    for draw in range(n_draws):
        rng = stream(0, "figure", draw)
        landmarks: Counts = problem.model.sample(max(sizes), (0, problem.lengths[1]), rng).z
        views = proposal.draw(2 * n_views, rng, views="x")
        scores, target = problem.model.log_odds(views.x, landmarks), problem.f_x(views.x)
        mass = views.weights / n_views
        every = {name: transform(scores) for name, transform in transforms.items()}
        every[UNTRAINED] = to_odds(RandomMixture(draw).log_odds(views.x, landmarks))
        for name, features in every.items():
            if np.isfinite(features).all():
                found[name].append([fitted_and_held_out(features[:, :size], target, mass, ROUNDOFF) for size in sizes])
    whole = {name: np.array(draws) for name, draws in found.items() if len(draws) == n_draws}

    def risk(excesses: Floats) -> Estimate:
        return as_best_linear_risk(problem.eps_x() + between(*map(Estimate.mean_of, excesses.T)), problem, None)

    return [{name: risk(values[:, place]) for name, values in whole.items()} for place in range(len(sizes))]


def _n_views(n_landmarks: int) -> int:
    return max(_FEWEST_VIEWS, _VIEWS_PER_LANDMARK * n_landmarks)


def ranged(measured: Mapping[str, Estimate], unit: float = 1.0) -> dict[str, float]:
    """Each value in this unit, with the ends of its 95% interval as `name_low` and `name_high`."""
    return {
        name + end: value / unit
        for name, estimate in measured.items()
        for end, value in zip(("", "_low", "_high"), (estimate.value, *estimate.interval()), strict=True)
    }


def title_of(problem: Problem) -> str:
    model, (first, second) = problem.model, problem.lengths
    name = style.literal(getattr(problem, "name", type(model).__name__))
    words = f"{first} word{'s' * (first != 1)} a view" if first == second else f"views of {first} and {second} words"
    return f"{name}: $K$ = {model.n_topics}, $V$ = {model.vocab_size:,}, {words}"


def bars(axes: Axes, x: Any, rows: pd.DataFrame, column: str, x_column: str | None = None, **look: Any) -> None:
    """A column of `ranged`. With `x_column`, the horizontal intervals too."""

    def reach(name: str) -> Any:
        ends = rows[name] - rows[f"{name}_low"], rows[f"{name}_high"] - rows[name]
        return np.nan_to_num(np.clip(ends, 0, None), posinf=math.e**100)

    axes.errorbar(x, rows[column], reach(column), x_column and reach(x_column), elinewidth=0.8, **look)


def controls(axes: Axes, x: Any, rows: pd.DataFrame) -> None:
    bars(axes, x, rows, "bag_of_words", color=style.PURPLE, linestyle="-.", label="bag of words")
    bars(axes, x, rows, UNTRAINED, color=style.ink(), linestyle="none", marker="*", ms=6, label="untrained critic")


def shade_vacuous(axes: Axes, bottom: float, top: float) -> None:
    """A log scale of risk, shaded above that of a constant."""
    axes.axhspan(1, top, color=style.GREY, alpha=0.12, linewidth=0, label="no better than a constant")
    axes.set(yscale="log", ylim=(bottom, top))


def plain_ticks(axis: Axis, values: Any) -> None:
    """Labels such as 0.02 and 0.05, on a log axis whose `values` span few decades."""
    if np.max(values) < 1000 * np.min(values):
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter(NullFormatter())


def entitle(figure: Figure, first: Axes, title: str, ax: style.Ax) -> None:
    """Over the whole of our own figure, or else over the first of the user's axes."""
    (figure.suptitle if ax is None else first.set_title)(title, fontsize="medium")
