"""A critic against g*, on a sample in which each view x meets many views z."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import logsumexp

from topicsim import normalised
from topicsim.critics import Clipped, is_bounded
from topicsim.data import AnyCritic, Counts, Floats, check_scores, chunks, has_odds, odds_of, score_pairs, to_odds
from topicsim.estimate import Estimate, Tails, approximate, between, unbounded
from topicsim.logspace import log
from topicsim.odds import bregman
from topicsim.weighting import Labelled, Proposal, require_room, weighted_mean

# A block has this many views x. In each half, each of them has as many views z of its own, and shares as many more.
_SIDE = 16
_FEWEST_BLOCKS = 32
_BLOCKS_AT_ONCE = 64
# The steps that scoring may take, for each of the problem's `n_samples`.
_STEPS_PER_SAMPLE = 2e5


class NestedSample:
    """Arrays of shape (views x, 2 halves, views z), such that Σ mass·h estimates E_Z[h(x, Z)] without bias.

    An x's own z are drawn given x, and find the pairs where g* is large. The shared ones are drawn apart from it, and
    find those where only ĝ is. The halves are independent given x, so their product estimates a square.
    """

    def __init__(self, problem: Labelled, proposal: Proposal, rng: np.random.Generator) -> None:
        affordable = _STEPS_PER_SAMPLE / (4 * _SIDE * proposal.steps_per_pair)
        n_blocks = max(_FEWEST_BLOCKS, int(problem.n_samples * min(1 / 4, affordable)) // _SIDE)
        n_rows, self.proposal, self.label_range = n_blocks * _SIDE, proposal, problem.label_range()
        require_room(problem.model, (0, problem.lengths[1]), 2 * _SIDE * n_rows, "8 × n_samples", more_entries=16)
        rows, shared = proposal.draw(n_rows, rng, views="x"), proposal.draw(2 * n_rows, rng, views="z")
        self.x, self.weights, self.f_x = rows.x, rows.weights, problem.f_x(rows.x)
        own = proposal.draw_given(self.x[np.repeat(np.arange(n_rows), 2 * _SIDE)], rng)
        self._z: Counts = sparse.vstack([own, shared.z], format="csr")
        of_blocks = own.shape[0] + np.arange(2 * n_rows).reshape(n_blocks, 2, _SIDE)
        self._columns = np.dstack([np.arange(own.shape[0]).reshape(n_rows, 2, _SIDE), of_blocks.repeat(_SIDE, axis=0)])
        self.f_z: Floats = problem.f_z(self._z)[self._columns]
        self.log_odds = self.scores(problem.model, score_pairs)
        self.odds = to_odds(self.log_odds)
        # The two kinds of z share out each pair in proportion to how likely they are to draw it.
        self.mass: Floats = np.append(np.ones(own.shape[0]), shared.weights)[self._columns] / (_SIDE * (1 + self.odds))

    def scores(self, critic: AnyCritic, score: Callable[[AnyCritic, Counts, Counts], Floats]) -> Floats:
        """`score` is `score_pairs` for log odds, or `odds_of`."""
        result = np.empty(self._columns.shape)
        paired = None if has_odds(critic) else getattr(critic, "paired_log_odds", None)
        for rows in chunks(len(result), _SIDE * (_BLOCKS_AT_ONCE if paired else 1)):
            columns = self._columns[rows]
            if paired:
                x = self.x[np.repeat(np.arange(rows.start, rows.stop), columns[0].size)]
                found = check_scores(paired(x, self._z[columns.ravel()]), (columns.size,)).reshape(columns.shape)
                result[rows] = found if score is score_pairs else to_odds(found)
            else:
                used, places = np.unique(columns, return_inverse=True)
                block = score(critic, self.x[rows], self._z[used])
                result[rows] = block[np.arange(_SIDE)[:, None, None], places.reshape(columns.shape)]
        return result

    def of_views(self, function: Callable[[Counts], Floats]) -> tuple[Floats, Floats]:
        """A function of one document, at the views x and at the views z."""
        return function(self.x)[:, None, None], function(self._z)[self._columns]

    def over_z(self, values: Floats) -> Floats:
        """Each half's estimate of the mean over P_Z, shape (2, views x)."""
        return np.asarray((self.mass * values).sum(axis=2).T)


class Comparison:
    """`scores` gives the critic's values on the sample, as `NestedSample.scores` does.

    If |log ĝ − log g*| never exceeds `strength`, the intervals allow for the worst that undrawn views could add. Of
    a critic with a known bound they assume that it is no worse there than on the worst view drawn. Of any other
    critic they have no upper limit.
    """

    def __init__(self, sample: NestedSample, scores: Callable[..., Floats], strength: float | None = None) -> None:
        self._sample, self._scores, self._assumed = sample, scores, strength is None
        self._strength, (low, high) = strength or 0.0, sample.label_range
        self._span, self._size, self._change = high - low, max(-low, high), math.expm1(self._strength)
        self._strength_in_z = self._strength
        self._odds_are_bounded = self._losses_are_bounded = True

    @classmethod
    def of(cls, critic: AnyCritic, sample: NestedSample) -> Self:
        compared = cls(sample, lambda score: sample.scores(critic, score))
        compared._odds_are_bounded = is_bounded(critic, sample.proposal)
        # A loss grows without limit as ĝ → 0, which clipping does nothing about.
        compared._losses_are_bounded = compared._odds_are_bounded and not isinstance(critic, Clipped)
        return compared

    @classmethod
    def perturbed(cls, sample: NestedSample, u: Floats, strength: float) -> Self:
        """g*·exp(strength·u), for values u in [−1, 1] of a function of the two views."""
        logs = sample.log_odds + strength * u
        compared = cls(sample, lambda score: logs if score is score_pairs else to_odds(logs), strength)
        compared._strength_in_z *= u.shape[2] > 1
        return compared

    def surrogate_error(self) -> Estimate:
        return self._of_odds(self._mean(self._shifts.prod(axis=0), (self._change * self._size) ** 2))

    def added_risk(self) -> Estimate:
        """risk(μ̂) − risk(μ) = E[(μ̂ − μ)² + 2(μ̂ − μ)(μ − f_X)]."""
        sample, shift = self._sample, self._change * self._size
        biases = sample.over_z(sample.odds * (sample.f_z - sample.f_x[:, None, None]))
        terms = self._shifts.prod(axis=0) + (self._shifts * biases[::-1]).sum(axis=0)
        floor = min(-2 * shift * self._span, -np.finfo(np.float64).tiny)
        return self._of_odds(self._mean(terms, shift * (shift + 2 * self._span), floor=floor))

    def landmark_variance(self) -> Estimate:
        sample, predictions = self._sample, self._odds * self._sample.f_z
        terms = sample.over_z(predictions**2).mean(axis=0) - sample.over_z(predictions).prod(axis=0)
        return self._of_odds(self._heavy_mean(terms, ((1 + self._change) * self._size) ** 2, signed=True))

    def odds_error(self) -> Estimate:
        sample = self._sample
        found = self._heavy_mean(sample.over_z((self._odds - sample.odds) ** 2).mean(axis=0), self._change**2)
        # A bounded critic is far off wherever g* is huge.
        true_odds_are_bounded = math.isfinite(sample.proposal.largest_weighted_odds)
        return self._of_odds(found) if true_odds_are_bounded else unbounded(found)

    def excess_cross_entropy(self) -> Estimate:
        terms = self._sample.over_z(bregman(self._sample.log_odds, self._log_odds)).mean(axis=0) / 2
        return self._of_losses(self._mean(terms, (self._change - self._strength) / 2))

    def normalised_divergence(self) -> Estimate:
        """KL = E[log(g*/g̃)], which is the least over c(x) of E[g*·log(c·g*/ĝ) − g* + ĝ/c].

        With c fitted to the same views z that is too low on average, and with the other half's c it is too high.
        """
        sample, largest = self._sample, math.expm1(2 * self._strength_in_z) - 2 * self._strength_in_z
        true, learned = sample.log_odds, self._log_odds
        mass, flat_true, flat_learned = (array.reshape(len(array), -1) for array in (sample.mass, true, learned))
        fitted = sample.over_z(sample.odds).mean(axis=0) * normalised.divergence(mass, flat_true, flat_learned)
        with np.errstate(invalid="ignore", over="ignore", divide="ignore"):
            log_c = logsumexp(log(sample.mass) + learned, axis=2) - log(sample.over_z(sample.odds).T)
            scaled = learned - np.where(np.isfinite(log_c), log_c, 0.0)[:, ::-1, None]
            gap = scaled - true
            near = sample.odds * (np.expm1(np.minimum(gap, 1.0)) - gap)
            far = np.exp(scaled) - np.where(sample.odds > 0, sample.odds * (1 + gap), 0.0)
        held_out = sample.over_z(np.where(gap < 1, near, far)).mean(axis=0)
        return self._of_losses(between(self._mean(fitted, largest), self._mean(held_out, largest)))

    def normalised_error(self) -> Estimate:
        """E[(μ̃ − μ)²]. Each half normalises itself. A jackknife takes out most of that bias, but not all."""
        arrays = self._sample.mass, self._sample.log_odds, self._log_odds, self._sample.f_z
        whole, even, odd = (
            normalised.shift_of_mu(*(array[:, :, part] for array in arrays))
            for part in (slice(None), slice(0, None, 2), slice(1, None, 2))
        )
        shifts = 2 * whole - (even + odd) / 2
        return approximate(self._mean(shifts.prod(axis=1), (self._span * math.tanh(self._strength_in_z / 2)) ** 2))

    @cached_property
    def _log_odds(self) -> Floats:
        return self._scores(score_pairs)

    @cached_property
    def _odds(self) -> Floats:
        return self._scores(odds_of)

    @cached_property
    def _shifts(self) -> Floats:
        """μ̂ − μ, by each half."""
        return self._sample.over_z((self._odds - self._sample.odds) * self._sample.f_z)

    def _of_odds(self, found: Estimate) -> Estimate:
        return found if self._odds_are_bounded else unbounded(found)

    def _of_losses(self, found: Estimate) -> Estimate:
        return found if self._losses_are_bounded else unbounded(found)

    def _mean(self, terms: Floats, largest: float, floor: float = 0.0) -> Estimate:
        weights, most = self._sample.weights, self._sample.proposal.largest_weight
        return weighted_mean(terms, weights, largest * most, floor=floor * most, assumed=self._assumed, block=_SIDE)

    def _heavy_mean(self, terms: Floats, largest: float, signed: bool = False) -> Estimate:
        """For terms of at most `largest` times the mean of g* given x."""
        proposal = self._sample.proposal
        ceiling = 0.0 if self._assumed or not largest else largest * proposal.largest_weighted_odds
        floor = -largest * proposal.largest_weight if signed else 0.0
        weights = self._sample.weights
        return weighted_mean(terms, weights, ceiling, floor=floor, assumed=self._assumed, heavy=True, block=_SIDE)


def risk_of_critic(true_risk: Estimate, added_risk: Estimate, surrogate_error: Estimate) -> Estimate:
    """risk(μ̂). Its root is at least that of E[(μ̂ − μ)²] less that of risk(μ), which assumes nothing of the critic."""
    total = true_risk + added_risk
    if not 0 <= true_risk.value < surrogate_error.value < math.inf:
        return total
    # (√a − √b)² ≥ (1 − t)·a − (1/t − 1)·b for every t, with equality at this one.
    t = max(math.sqrt(true_risk.value / surrogate_error.value), 0.01)
    at_least = (1 - t) * surrogate_error - (1 / t - 1) * true_risk
    return total.with_tails(replace(total.tails or Tails(), at_least=at_least))
