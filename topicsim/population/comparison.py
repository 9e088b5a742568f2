"""A critic beside g*, on a sample in which each view x meets many views z."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from scipy.special import logsumexp

from topicsim.data import Floats, has_odds, odds_of, score_pairs, to_odds
from topicsim.estimate import Estimate, Tails, approximate, between, has_heavy_tail, unbounded
from topicsim.lda.model import LDA
from topicsim.logspace import bregman, log
from topicsim.models.base import BOUND_ROUNDOFF
from topicsim.population.base import Comparison
from topicsim.population.critics import (
    Clipped,
    NormalisedTerms,
    Perturbed,
    is_bounded,
    normalised_divergence,
    normalised_shift,
    normalised_terms,
    own_bound,
)
from topicsim.population.importance import Labelled, weighted_mean
from topicsim.population.sample import SIDE, MonteCarlo, NestedSample
from topicsim.population.sampled_landmarks import SampledDraws, sampled_draws
from topicsim.population.self_odds import self_odds_moment
from topicsim.streams import stream

_TINY = float(np.finfo(np.float64).tiny)


class Sampled(Labelled, Protocol):
    """What a comparison needs of a Problem. The quantities of g* may be exact where those of a critic are not."""

    def monte_carlo(self) -> MonteCarlo: ...
    def has_table(self, merge: bool) -> bool: ...
    def precision(self, critic: Any) -> float: ...
    def label_mean(self) -> Estimate: ...
    def label_variance(self) -> Estimate: ...
    def surrogate_risk(self) -> Estimate: ...
    def bayes_cross_entropy(self) -> Estimate: ...
    def odds_bound(self) -> float: ...


class SampledComparison(Comparison):
    """How far the intervals can be trusted depends on what is known of the critic on views that were not drawn.

    For a perturbation of g* they allow for the worst that those could add. For a critic with a known bound they assume
    that it is no worse there than on the worst view drawn. For any other critic they have no upper limit.
    """

    def __init__(self, problem: Sampled, critic: Any) -> None:
        self._problem, self._critic, self._is_perturbed = problem, critic, isinstance(critic, Perturbed)
        # |log ĝ − log g*| never exceeds the strength. Normalising removes a part that depends on x alone.
        self._strength = critic.strength if self._is_perturbed else 0.0
        self._strength_in_z = self._strength if self._is_perturbed and "z" in critic.kind else 0.0
        low, high = problem.label_range()
        self._span, self._size, self._change = high - low, max(-low, high), math.expm1(self._strength)

    def surrogate_risk(self, true_risk: Estimate | None = None) -> Estimate:
        """risk(μ), from this sample or a larger one, plus `added_risk`."""
        true_risk, error = true_risk or self._problem.surrogate_risk(), self.surrogate_error()
        total = _never_negative(true_risk + self.added_risk())
        if not 0 <= true_risk.value < error.value < math.inf:
            return total
        # A lower limit that assumes nothing of the critic: risk(μ̂) ≥ (√error − √risk(μ))², and
        # (√a − √b)² ≥ (1 − t)·a − (1/t − 1)·b for every t, with equality at this one.
        t = max(math.sqrt(true_risk.value / error.value), 0.01)
        return total.with_tails(replace(total.tails or Tails(), at_least=(1 - t) * error - (1 / t - 1) * true_risk))

    def added_risk(self) -> Estimate:
        """risk(μ̂) − risk(μ)."""
        return self._of_odds(self._added(self._shifts, self._change * self._size))

    def _added(self, shifts: Floats, largest: float, assumed: bool = False) -> Estimate:
        """E[s² + 2s·(μ − f_X)], what a shift s of μ adds to its risk."""
        sample, floor = self._nested, min(-2 * largest * self._span, -_TINY)
        biases = sample.over_z(sample.odds * (sample.f_z - sample.f_x[:, None, None]))
        terms = shifts.prod(axis=0) + (shifts * biases[::-1]).sum(axis=0)
        return self._mean(terms, largest * (largest + 2 * self._span), floor, assumed)

    def surrogate_error(self) -> Estimate:
        return self._of_odds(self._mean(self._shifts.prod(axis=0), (self._change * self._size) ** 2))

    def landmark_variance(self) -> Estimate:
        sample, predictions = self._nested, self._odds * self._nested.f_z
        terms = sample.over_z(predictions**2).mean(axis=0) - sample.over_z(predictions).prod(axis=0)
        found = self._heavy_mean(terms, ((1 + self._change) * self._size) ** 2, signed=True)
        return _never_negative(self._of_odds(found))

    def cross_entropy(self) -> Estimate:
        return self._problem.bayes_cross_entropy() + self.excess_cross_entropy()

    def excess_cross_entropy(self) -> Estimate:
        terms = self._nested.over_z(self._losses).mean(axis=0) / 2
        return self._of_losses(self._mean(terms, (self._change - self._strength) / 2))

    def odds_error(self) -> Estimate:
        sample = self._nested
        found = self._heavy_mean(sample.over_z((self._odds - sample.odds) ** 2).mean(axis=0), self._change**2)
        # Even a bounded critic has an unbounded error where g* is unbounded.
        return self._of_odds(found) if math.isfinite(sample.proposal.largest_weighted_odds) else unbounded(found)

    def normalisation_error(self) -> Estimate:
        # g* has the mean 1, and subtracting it in the place of 1 removes most of a good critic's noise.
        gaps = self._nested.over_z(self._odds - self._nested.odds)
        return self._of_odds(self._mean(gaps.prod(axis=0), self._change**2))

    def normalised_divergence(self) -> Estimate:
        """KL = E[log(g*/g̃)], which is the least over c(x) of E[g*·log(c·g*/ĝ) − g* + ĝ/c].

        With c fitted to the same views z that is too low on average, and with the other half's c it is too high.
        """
        sample, largest = self._nested, math.expm1(2 * self._strength_in_z) - 2 * self._strength_in_z
        true, learned = sample.log_odds, self._log_odds
        mass, flat_true, flat_learned = (array.reshape(len(array), -1) for array in (sample.mass, true, learned))
        fitted = sample.over_z(sample.odds).mean(axis=0) * normalised_divergence(mass, flat_true, flat_learned)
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
        return approximate(self._mean(self._normalised_shifts.prod(axis=0), 0.0, assumed=True))

    def normalised_risk(self, true_risk: Estimate) -> Estimate:
        return _never_negative(true_risk + self.normalised_added_risk())

    def normalised_added_risk(self) -> Estimate:
        """risk(μ̃) − risk(μ)."""
        return approximate(self._added(self._normalised_shifts, 0.0, assumed=True))

    def normalised_mean(self, name: str) -> Estimate:
        """Each x's views z stand for their law, which leaves a small bias."""
        terms, weights = getattr(self._normalised_terms, name), self._nested.weights
        return self._of_losses(approximate(weighted_mean(terms, weights, 0.0, assumed=True, heavy=True, block=SIDE)))

    def ratio_spread(self) -> float:
        return math.sinh(self._strength_in_z) ** 2 if self._is_perturbed else math.inf

    def odds_slack(self) -> Estimate:
        """4G(1+G)Δ − E[(ĝ − g*)²], with both terms from the same pairs."""
        sample, factor = self._nested, 2 * self.odds_bound() * (1 + self.odds_bound())
        terms = sample.over_z(factor * self._losses - (self._odds - sample.odds) ** 2).mean(axis=0)
        floor = -(self._change**2) * sample.proposal.largest_weighted_odds / sample.proposal.largest_weight
        return unbounded(self._mean(terms, 0.0, floor=min(floor, -_TINY)))

    def odds_moment(self) -> float:
        sample = self._nested
        return float(np.average(sample.over_z(sample.odds**2).mean(axis=0), weights=sample.weights))

    def odds_bound(self) -> float:
        problem = self._problem
        # The views that a merged table leaves out have the same odds as its own, but for round-off.
        truth = problem.odds_bound() * (1 + BOUND_ROUNDOFF * problem.has_table(merge=True))
        if self._is_perturbed:
            return truth * math.exp(self._strength)
        return max(truth, own_bound(self._critic, problem.lengths)) if self._is_bounded else math.inf

    def odds_weight(self, next_level: Callable[[], float]) -> float:
        """(1+G)(1+N)·max Y², where N bounds E_Z[ĝ] at every x."""
        critic, most = self._critic, self.odds_bound()
        normaliser = math.exp(self._strength) if self._is_perturbed else most
        if getattr(critic, "architecture_", None) == "mixture" and hasattr(critic, "transform_z"):
            normaliser = min(most, self._largest_mean_factor(next_level()))
        return (1 + most) * (1 + normaliser) * self._size**2

    def f_z_range(self) -> float:
        return self._span

    def draws(self, features: str = "odds", whole: Any = None) -> SampledDraws:
        problem = self._problem
        return sampled_draws(
            problem.monte_carlo(), self._critic, features, problem.precision(self._critic), whole or problem
        )

    def _largest_mean_factor(self, miss: float) -> float:
        """A mixture is ĝ = a(x)·ψ(z) with a on the simplex, so E_Z[ĝ] is at most the largest E_Z[ψ_r]."""
        sample = self._problem.monte_carlo()
        drawn = sample.proposal.draw(self._problem.n_samples, sample.stream("normaliser"), "z")
        factors = np.asarray(self._critic.transform_z(drawn.z), np.float64).T
        ceilings = sample.proposal.largest_weight / np.asarray(self._critic.weights_, np.float64)
        means = (weighted_mean(psi, drawn.weights, top) for psi, top in zip(factors, ceilings, strict=True))
        return max(mean.interval(1 - miss / len(factors))[1] for mean in means)

    @cached_property
    def _nested(self) -> NestedSample:
        return self._problem.monte_carlo().nested

    @cached_property
    def _log_odds(self) -> Floats:
        if self._is_perturbed:
            return self._nested.log_odds + self._strength * self._perturbation()
        if has_odds(self._critic) and "_odds" in vars(self) and self._odds.min() >= np.finfo(np.float64).tiny:
            return np.log(self._odds)
        return self._nested.scores(self._critic, score_pairs)

    @cached_property
    def _odds(self) -> Floats:
        return self._nested.scores(self._critic, odds_of) if has_odds(self._critic) else to_odds(self._log_odds)

    def _perturbation(self) -> Floats:
        """Half of u follows the label's conditional mean, so that it moves μ, and half is noise in the words."""
        problem, sample, kind = self._problem, self._nested, self._critic.kind
        rng, mean = stream(self._critic.seed, "perturbation", kind), problem.label_mean().value
        word_scores, phase = rng.standard_normal(problem.model.vocab_size), rng.uniform(0, 2 * math.pi)
        signals = sample.f_x[:, None, None] - mean, sample.f_z - mean
        noises = sample.of_views(lambda views: views @ word_scores)
        signal, noise = (sum(pair[view] for view in (0, 1) if "xz"[view] in kind) for pair in (signals, noises))
        spread = math.sqrt(problem.label_variance().value) or 1.0
        return np.asarray((np.sin(signal / spread + phase) + np.sin(noise)) / 2)

    @cached_property
    def _shifts(self) -> Floats:
        """μ̂ − μ, by each half."""
        return self._nested.over_z((self._odds - self._nested.odds) * self._nested.f_z)

    @cached_property
    def _losses(self) -> Floats:
        return bregman(self._nested.log_odds, self._log_odds)

    @cached_property
    def _normalised_shifts(self) -> Floats:
        """μ̃ − μ, by each half."""
        arrays = self._nested.mass, self._nested.log_odds, self._log_odds, self._nested.f_z
        whole, even, odd = (
            normalised_shift(*(array[:, :, part] for array in arrays))
            for part in (slice(None), slice(0, None, 2), slice(1, None, 2))
        )
        return (2 * whole - (even + odd) / 2).T

    @cached_property
    def _normalised_terms(self) -> NormalisedTerms:
        sample = self._nested
        arrays = sample.mass / 2, sample.log_odds, self._log_odds, sample.f_z
        mass, true, learned, f_z = (array.reshape(len(array), -1) for array in arrays)
        return normalised_terms(mass, true, learned, f_z, self._span)

    @cached_property
    def _is_bounded(self) -> bool:
        """A bound that the sample's own scores break counts as none."""
        critic, problem = self._critic, self._problem
        if self._is_perturbed or not is_bounded(critic, problem):
            return self._is_perturbed
        in_logs = "_log_odds" in vars(self) or not has_odds(critic)
        largest = math.exp(min(self._log_odds.max(), 700)) if in_logs else np.abs(self._odds).max()
        return bool(largest <= own_bound(critic, problem.lengths) * (1 + 1e-6 + problem.precision(critic)))

    def _of_odds(self, found: Estimate) -> Estimate:
        return found if self._is_bounded else unbounded(found)

    def _of_losses(self, found: Estimate) -> Estimate:
        """A loss grows without limit as ĝ → 0, which clipping does nothing about."""
        return unbounded(found) if isinstance(self._critic, Clipped) else self._of_odds(found)

    def _mean(self, terms: Floats, largest: float, floor: float = 0.0, assumed: bool = False) -> Estimate:
        weights, most = self._nested.weights, self._nested.proposal.largest_weight
        assumed = assumed or not self._is_perturbed
        return weighted_mean(terms, weights, largest * most, floor=floor * most, assumed=assumed, block=SIDE)

    def _heavy_mean(self, terms: Floats, largest: float, signed: bool = False) -> Estimate:
        """For terms of at most `largest` times the mean of g* given x."""
        weights, proposal, assumed = self._nested.weights, self._nested.proposal, not self._is_perturbed
        ceiling = 0.0 if assumed or not largest else largest * proposal.largest_weighted_odds
        floor = -largest * proposal.largest_weight if signed else 0.0
        return weighted_mean(terms, weights, ceiling, floor=floor, assumed=assumed, heavy=True, block=SIDE)


class SampledTruth(SampledComparison):
    """g* itself. It has no error, and its other quantities need only a sample of true pairs."""

    def surrogate_risk(self, true_risk: Estimate | None = None) -> Estimate:
        return self._problem.monte_carlo().surrogate_risk()

    def landmark_variance(self) -> Estimate:
        sample = self._problem.monte_carlo()
        found = sample.landmark_variance()
        if not (isinstance(self._problem.model, LDA) and has_heavy_tail(found)):
            return found
        limit = sample.keep("self-odds", lambda: self_odds_moment(sample.problem))
        return found.with_tails(replace(found.tails or Tails(), at_most=limit))

    def cross_entropy(self) -> Estimate:
        return self._problem.monte_carlo().bayes_cross_entropy()

    def odds_bound(self) -> float:
        return self._problem.model.odds_bound(self._problem.lengths)

    def odds_error(self) -> Estimate:
        return Estimate(0)

    def normalised_mean(self, name: str) -> Estimate:
        return self.landmark_variance() if name == "variance" else Estimate(0)

    def ratio_spread(self) -> float:
        return 0.0

    excess_cross_entropy = surrogate_error = normalisation_error = normalised_error = normalised_divergence = odds_error
    added_risk = normalised_added_risk = odds_slack = odds_error


def _never_negative(found: Estimate) -> Estimate:
    """For a mean square whose sampled terms can have either sign."""
    return found.with_tails(replace(found.tails or Tails(), floor=0.0))
