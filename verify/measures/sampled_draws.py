"""Risks over random draws of landmarks, where the views are too many for a table."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from topicsim import Critic, Estimate, Problem, SingleTopic, readout
from topicsim.critics import is_bounded
from topicsim.data import Counts, Floats, chunks, odds_of
from topicsim.estimate import Tail, Tails, between, capped, unbounded
from topicsim.problem import sample_of
from topicsim.roundoff import ROUNDOFF
from topicsim.streams import stream
from verify.measures.draws import Pool
from verify.problems.affording import steps_per_odds

# More landmarks can only lower the best linear risk, so this many give an upper limit for any larger number.
MOST_LANDMARKS = 1024
_STEPS = 2e9
_GROUPS, _FEWEST_GROUPS = 16, 2
_REDUCED_ROWS, _FEWEST_ROWS, _ROWS_PER_LANDMARK = 2048, 512, 4
_MOST_CELLS = 2**22
_SURELY = 1 - 1e-6
_POOL_SHAPE, _POOLS_AT_ONCE = (128, 512), 32

_Fit = Callable[[slice], tuple[float, float]]


@dataclass(frozen=True)
class Excesses:
    """What the best readout adds to ε_X. Each row is a group of draws that share one sample of views x.

    On the views that it was `fitted` to that is too low on average, and on `held_out` views too high.
    `of_quarters` is the largest held-out excess with only a quarter of a draw's landmarks.
    """

    fitted: Floats
    held_out: Floats
    of_quarters: float
    assumed: bool

    def mean(self, ceiling: float) -> Estimate:
        """`ceiling` is the risk of w = 0. A draw can be that bad only if all four of its quarters are."""
        n_draws = self.held_out.size
        worse_than_any_seen = math.log(1e6) / (4 * n_draws)
        reach = min(ceiling / n_draws, self.of_quarters / n_draws + ceiling * worse_than_any_seen**4)
        lower, upper = (
            Estimate(found.value, found.stderr, found.n_samples, Tails(Tail(found.value / n_draws), above, floor=0.0))
            for values, above in ((self.fitted, Tail()), (self.held_out, Tail(reach, self.assumed)))
            for found in [Estimate.mean_of(values.mean(axis=1))]
        )
        return between(lower, upper)


@dataclass(frozen=True)
class Spreads:
    """`drawn[size, pool, batch]` is the plug-in readout's mean square about its mean, with landmarks from a pool.

    `variances` is each pool's own σ², by a sum over it. Both are unbiased for the population's.
    """

    drawn: Floats
    variances: Floats


def fitted_and_held_out(features: Floats, target: Floats, mass: Floats, precision: float) -> tuple[float, float]:
    """E[(w·φ − f_X)²] on the first half of the rows, to which w is fitted, and on the second, where w = 0 competes."""
    seen, held = slice(len(target) // 2), slice(len(target) // 2, None)
    weights, residuals = readout.fit_closely([features[seen]], target[seen], precision, mass[seen])
    errors = features[held] @ weights - target[held]
    return float(mass[seen] @ residuals**2), min(float(mass[held] @ values**2) for values in (errors, target[held]))


def as_best_linear_risk(held_out: Estimate, problem: Problem, critic: Any) -> Estimate:
    """w = 0 is a readout too. Its risk is the only upper limit that a sample gives for a critic with no known bound."""
    tails = held_out.tails or Tails()
    if not is_bounded(critic, problem):
        held_out = unbounded(held_out)
    upper = capped(held_out, sample_of(problem).risk_of_zero())
    return between(tails.at_least or held_out, upper)


def populations(problem: Problem, seed: int) -> Callable[[int], Problem]:
    """The problem at each effort: with its own sample at 1, and otherwise a larger one that is drawn once."""
    return cache(
        lambda effort: problem if effort == 1 else problem.resampled(effort, stream(seed, "population", effort))
    )


class SampledDraws:
    """As many draws as a few seconds allow. Views x come from the problem's weighted proposal."""

    def __init__(self, problem: Problem, critic: Critic | None) -> None:
        self._problem, self._proposal = problem, sample_of(problem).proposal
        self._critic = problem.model if critic is None else critic
        self._reduces = critic is None and isinstance(problem.model, SingleTopic)
        self._per_odds, self._precision = steps_per_odds(problem), problem.precision(critic)

    def best_linear_risk(self, excesses: Excesses, eps_x: Estimate) -> Estimate:
        """The mean over the draws."""
        zero = sample_of(self._problem).risk_of_zero()
        return as_best_linear_risk(eps_x + excesses.mean(zero.interval(_SURELY)[1]), self._problem, self._critic)

    def excesses(self, n_landmarks: int, n_draws: int, effort: int, rng: np.random.Generator) -> Excesses:
        size = min(n_landmarks, MOST_LANDMARKS)
        n_rows = _REDUCED_ROWS if self._reduces else max(_FEWEST_ROWS, _ROWS_PER_LANDMARK * size)
        if self._reduces:
            per_draw = size * (self._proposal.steps_per_pair + self._problem.model.n_topics**2)
        else:
            per_draw = 1e6 + n_rows * size * (2 * self._per_odds + size)
        n_draws = min(n_draws * effort, int(_STEPS * effort / per_draw))
        each = max(1, min(n_draws // _GROUPS, _MOST_CELLS // (size * (8 if self._reduces else n_rows))))
        fits, quarters = np.empty((max(_FEWEST_GROUPS, n_draws // each), each, 2)), [math.inf] * (size < 4)
        for group in fits:
            landmarks = self._problem.model.sample(each * size, (0, self._problem.lengths[1]), rng).z
            fit = (self._reduced_fit if self._reduces else self._full_fit)(landmarks, n_rows, rng)
            for draw in range(each):
                start, step = draw * size, size // 4
                group[draw] = fit(slice(start, start + size))
                quarters += [fit(slice(start + i * step, start + (i + 1) * step))[1] for i in range(4 * bool(step))]
        return Excesses(fits[..., 0] * (size == n_landmarks), fits[..., 1], max(quarters), not self._reduces)

    def spreads(self, sizes: Sequence[int], n_batches: int, effort: int, rng: np.random.Generator) -> Spreads:
        n_x, n_z = _POOL_SHAPE
        n_pools = max(_FEWEST_GROUPS, min(n_batches * effort, int(_STEPS * effort / (2 * n_x * n_z * self._per_odds))))
        drawn, variances = (
            np.empty((len(sizes), n_pools, math.ceil(2 * n_batches * effort / n_pools))),
            np.empty(n_pools),
        )
        for number, (x, x_weights, z, z_weights, f_z) in enumerate(self._pools(n_pools, rng)):
            terms, p_z = odds_of(self._critic, x, z) * f_z, z_weights / z_weights.sum()
            # With this factor, a variance over the pool is unbiased for the population's.
            mass = x_weights / n_x * z_weights.sum() ** 2 / (n_z * (n_z - 1))
            pool = Pool(terms, mass, p_z)
            drawn[:, number] = [pool.spreads(size, drawn.shape[2], rng) for size in sizes]
            variances[number] = mass @ (terms - (terms @ p_z)[:, None]) ** 2 @ p_z
        return Spreads(drawn, variances)

    def _pools(self, n_pools: int, rng: np.random.Generator) -> Iterator[tuple[Counts, Floats, Counts, Floats, Floats]]:
        n_x, n_z = _POOL_SHAPE
        for some in chunks(n_pools, _POOLS_AT_ONCE):
            count = some.stop - some.start
            rows, columns = self._proposal.draw(count * n_x, rng, "x"), self._proposal.draw(count * n_z, rng, "z")
            f_z = self._problem.f_z(columns.z)
            for i, j in zip(chunks(count * n_x, n_x), chunks(count * n_z, n_z), strict=True):
                yield rows.x[i], rows.weights[i], columns.z[j], columns.weights[j], f_z[j]

    def _full_fit(self, landmarks: Counts, n_rows: int, rng: np.random.Generator) -> _Fit:
        views = self._proposal.draw(2 * n_rows, rng, "x")
        features, target = odds_of(self._critic, views.x, landmarks), self._problem.f_x(views.x)
        mass = views.weights / n_rows
        return lambda columns: fitted_and_held_out(features[:, columns], target, mass, self._precision)

    def _reduced_fit(self, landmarks: Counts, n_rows: int, rng: np.random.Generator) -> _Fit:
        """With one topic a document φ* = Lπ, so the moments of (π, f_X), K + 1 numbers square, stand for the sample."""
        model = self._problem.model
        lifts = np.exp(model.log_likelihood(landmarks) - model.log_prob(landmarks)[:, None]).T

        def moments() -> Floats:
            views = self._proposal.draw(n_rows, rng, "x")
            values = np.column_stack([model.posterior(views.x), self._problem.f_x(views.x)])
            return np.asarray(np.linalg.qr(np.sqrt(views.weights / n_rows)[:, None] * values, mode="r"))

        seen, held = moments(), moments()

        def fit(columns: slice) -> tuple[float, float]:
            features = seen[:, :-1] @ lifts[:, columns]
            weights, _ = readout.solve(features, seen[:, -1], np.ones(len(seen)), 0.0, ROUNDOFF)
            error = np.append(lifts[:, columns] @ weights, -1.0)
            return float(np.sum((seen @ error) ** 2)), float(np.sum((held @ error) ** 2))

        return fit
