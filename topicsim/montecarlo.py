"""The quantities of a Table, estimated from weighted samples where the table is too large."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from topicsim import readout
from topicsim.comparison import Comparison, NestedSample, risk_of_critic
from topicsim.data import AnyCritic, Counts, Floats, chunks, to_odds
from topicsim.estimate import Estimate, between, capped, unbounded
from topicsim.odds import softplus
from topicsim.population import Route
from topicsim.streams import stream
from topicsim.weighting import Labelled, Proposal, Weighted, require_room, weighted_mean

FEWEST_SAMPLES = 128
_AT_ONCE = 2**21


class Features(NamedTuple):
    """`of` gives `width` values for each document. They are `bounded` if some known number limits them all."""

    of: Callable[[Counts], Floats]
    width: int
    precision: float
    bounded: bool

    def readout(self, weights: Floats) -> Callable[[Counts], Floats]:
        step = _AT_ONCE // max(self.width, 1)
        return lambda x: np.concatenate([self.of(x[rows]) @ weights for rows in chunks(x.shape[0], step)])


class MonteCarlo(Route):
    """Means over one weighted sample of true pairs. What involves a critic comes from a `NestedSample`.

    Nothing is drawn until it is needed. `known` holds label quantities that a larger sample has already measured.
    """

    def __init__(self, problem: Labelled) -> None:
        require_room(problem.model, problem.lengths, problem.n_samples, "n_samples")
        self._problem, self.proposal = problem, Proposal(problem.model, problem.lengths)
        self._low, high = problem.label_range()
        self._span, self._size = high - self._low, max(-self._low, high)
        self.known: dict[str, Estimate] = {}

    def label_mean(self) -> Estimate:
        return self.known.get("label_mean") or self._mean(self._f - self._low, self._span) + self._low

    def label_variance(self) -> Estimate:
        return self._mean_square("label_variance", lambda: self._f - np.average(self._f, weights=self.pairs.weights))

    def eps_x(self) -> Estimate:
        return self._mean_square("eps_x", lambda: self._f_x - self._f)

    def eps_z(self) -> Estimate:
        return self._mean_square("eps_z", lambda: self._f_z - self._f)

    def f_z_moment(self) -> Estimate:
        return self._mean(self._f_z**2, self._size**2)

    def risk(self, predictor: Callable[[Counts], Floats], bounded: bool) -> Estimate:
        found = self._mean((predictor(self.pairs.x) - self._f) ** 2, self._span**2, assumed=True)
        return found if bounded else unbounded(found)

    def risk_of_zero(self) -> Estimate:
        """E[f²]. No best readout has a larger risk, since w = 0 is a readout."""
        return self._mean(self._f**2, self._size**2)

    def linear_risk(self, features: Features, ridge: float) -> Estimate:
        """The held-out risk of a readout fitted to another sample, which is on average above the best.

        With no ridge, the risk on the sample that it was fitted to is on average under the best, and gives the
        interval's lower end.
        """
        fitting, target = self._fitting
        blocks = (features.of(fitting.x[rows]) for rows in readout.row_blocks(len(target), features.width))
        mass = fitting.weights / fitting.weights.sum()
        weights, residuals = readout.fit_closely(blocks, target, features.precision, mass, ridge)
        held_out = capped(self.risk(features.readout(weights), features.bounded), self.risk_of_zero())
        if ridge:
            return held_out
        return between(self.eps_x() + weighted_mean(residuals**2, fitting.weights, 0.0), held_out)

    def surrogate_risk(self, critic: AnyCritic | None = None) -> Estimate:
        """μ − f_X is the mean of f_Z − f_X given x, so its square is the mean product over two such views."""
        if critic is not None:
            compared = self.compared(critic)
            return risk_of_critic(self.surrogate_risk(), compared.added_risk(), compared.surrogate_error())
        terms = (self._f_x - self._f) ** 2 + (self._f_z - self._f_x) * (self._second_f_z - self._f_x)
        return self._mean(terms, self._span**2)

    def landmark_variance(self, critic: AnyCritic | None = None) -> Estimate:
        """σ² = E[f_Z²·g*] − E[μ²] over true pairs."""
        if critic is not None:
            return self.compared(critic).landmark_variance()
        terms = self._f_z * (self._f_z * to_odds(self._log_odds) - self._second_f_z)
        ceiling = (self.proposal.largest_weighted_odds + self.proposal.largest_weight) * self._size**2
        floor = -self.proposal.largest_weight * self._size**2
        return weighted_mean(terms, self.pairs.weights, ceiling if self._size else 0.0, floor=floor, heavy=True)

    def cross_entropy(self, critic: AnyCritic | None = None) -> Estimate:
        if critic is not None:
            return self.cross_entropy() + self.excess_cross_entropy(critic)
        terms = (softplus(-self._log_odds) + softplus(self._log_odds) * np.exp(-self._log_odds)) / 2
        # A term is large only where g* is small, and true pairs are rare there in proportion.
        return self._mean(terms, (math.log1p(len(terms)) + 1) / 2)

    def surrogate_error(self, critic: AnyCritic | None) -> Estimate:
        return Estimate(0) if critic is None else self.compared(critic).surrogate_error()

    def excess_cross_entropy(self, critic: AnyCritic | None) -> Estimate:
        return Estimate(0) if critic is None else self.compared(critic).excess_cross_entropy()

    def odds_error(self, critic: AnyCritic | None) -> Estimate:
        return Estimate(0) if critic is None else self.compared(critic).odds_error()

    def compared(self, critic: AnyCritic) -> Comparison:
        """The critic is scored afresh each time, since it may have been trained further."""
        return Comparison.of(critic, self.nested)

    @cached_property
    def nested(self) -> NestedSample:
        return NestedSample(self._problem, self.proposal, self._rng("nested"))

    @cached_property
    def pairs(self) -> Weighted:
        return self.proposal.draw(self._problem.n_samples, self._rng("pairs"))

    @cached_property
    def _fitting(self) -> tuple[Weighted, Floats]:
        drawn = self.proposal.draw(self._problem.n_samples, self._rng("fitting"), views="x")
        return drawn, self._problem.f_x(drawn.x)

    @cached_property
    def _f(self) -> Floats:
        return self._problem.f(self.pairs.x, self.pairs.z)

    @cached_property
    def _f_x(self) -> Floats:
        return self._problem.f_x(self.pairs.x)

    @cached_property
    def _f_z(self) -> Floats:
        return self._problem.f_z(self.pairs.z)

    @cached_property
    def _second_f_z(self) -> Floats:
        return self._problem.f_z(self.proposal.draw_given(self.pairs.x, self._rng("second views")))

    @cached_property
    def _log_odds(self) -> Floats:
        return self._problem.model.paired_log_odds(self.pairs.x, self.pairs.z)

    def _mean_square(self, name: str, differences: Callable[[], Floats]) -> Estimate:
        if name not in self.known:
            self.known[name] = self._mean(differences() ** 2, self._span**2)
        return self.known[name]

    def _mean(self, terms: Floats, largest: float, assumed: bool = False) -> Estimate:
        return weighted_mean(terms, self.pairs.weights, largest * self.proposal.largest_weight, assumed=assumed)

    def _rng(self, purpose: str) -> np.random.Generator:
        return stream(self._problem.seed, "sample", purpose)
