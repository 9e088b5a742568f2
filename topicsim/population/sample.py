"""The samples that stand in for a table that is too large, and the quantities of g* and of the label on them."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from scipy import sparse

from topicsim.data import AnyCritic, Counts, Floats, check_scores, chunks, has_odds, score_pairs, to_odds
from topicsim.estimate import Estimate, between, capped, unbounded
from topicsim.lda.model import LDA
from topicsim.logspace import softplus
from topicsim.models import dirichlet
from topicsim.population import readout
from topicsim.population.importance import Labelled, Proposal, Weighted, require_room, weighted_mean
from topicsim.population.label import BoundLabel
from topicsim.streams import stream

FEWEST_SAMPLES = 128
_AT_ONCE = 2**21
# A block has this many views x. In each half, each of them has as many views z of its own, and shares as many more.
SIDE = 16
_FEWEST_BLOCKS = 32
_BLOCKS_AT_ONCE = 64
# The steps that scoring may take, for each of the problem's `n_samples`.
_STEPS_PER_SAMPLE = 2e5
T = TypeVar("T")


class Features(NamedTuple):
    """`of` gives `width` values for each document. They are `bounded` if some known number limits them all."""

    of: Callable[[Counts], Floats]
    width: int
    precision: readout.Precision
    bounded: bool

    def readout(self, weights: Floats) -> Callable[[Counts], Floats]:
        step = _AT_ONCE // max(self.width, 1)
        return lambda x: np.concatenate([self.of(x[rows]) @ weights for rows in chunks(x.shape[0], step)])


class NestedSample:
    """Arrays of shape (views x, 2 halves, views z), such that Σ mass·h estimates E_Z[h(x, Z)] without bias.

    An x's own z are drawn given x, and find the pairs where g* is large. The shared ones are drawn apart from it, and
    find those where only ĝ is. The halves are independent given x, so their product estimates a square.
    """

    def __init__(self, problem: Labelled, proposal: Proposal, rng: np.random.Generator) -> None:
        affordable = _STEPS_PER_SAMPLE / (4 * SIDE * proposal.steps_per_pair)
        n_blocks = max(_FEWEST_BLOCKS, int(problem.n_samples * min(1 / 4, affordable)) // SIDE)
        n_rows, self.proposal = n_blocks * SIDE, proposal
        require_room(problem.model, (0, problem.lengths[1]), 2 * SIDE * n_rows, "8 × n_samples", more_entries=16)
        rows, shared = proposal.draw(n_rows, rng, views="x"), proposal.draw(2 * n_rows, rng, views="z")
        self.x, self.weights, self.f_x = rows.x, rows.weights, problem.f_x(rows.x)
        own = proposal.draw_given(self.x[np.repeat(np.arange(n_rows), 2 * SIDE)], rng)
        self._z: Counts = sparse.vstack([own, shared.z], format="csr")
        of_blocks = own.shape[0] + np.arange(2 * n_rows).reshape(n_blocks, 2, SIDE)
        self._columns = np.dstack([np.arange(own.shape[0]).reshape(n_rows, 2, SIDE), of_blocks.repeat(SIDE, axis=0)])
        self.f_z: Floats = problem.f_z(self._z)[self._columns]
        self.log_odds = self.scores(problem.model, score_pairs)
        self.odds = to_odds(self.log_odds)
        # The two kinds of z share out each pair in proportion to how likely they are to draw it.
        self.mass: Floats = np.append(np.ones(own.shape[0]), shared.weights)[self._columns] / (SIDE * (1 + self.odds))

    def scores(self, critic: AnyCritic, score: Callable[[AnyCritic, Counts, Counts], Floats]) -> Floats:
        """`score` is `score_pairs` for log odds, or `odds_of`."""
        result = np.empty(self._columns.shape)
        paired = None if has_odds(critic) else getattr(critic, "paired_log_odds", None)
        for rows in chunks(len(result), SIDE * (_BLOCKS_AT_ONCE if paired else 1)):
            columns = self._columns[rows]
            if paired:
                x = self.x[np.repeat(np.arange(rows.start, rows.stop), columns[0].size)]
                found = check_scores(paired(x, self._z[columns.ravel()]), (columns.size,)).reshape(columns.shape)
                result[rows] = found if score is score_pairs else to_odds(found)
            else:
                used, places = np.unique(columns, return_inverse=True)
                block = score(critic, self.x[rows], self._z[used])
                result[rows] = block[np.arange(SIDE)[:, None, None], places.reshape(columns.shape)]
        return result

    def of_views(self, function: Callable[[Counts], Floats]) -> tuple[Floats, Floats]:
        """A function of one document, at the views x and at the views z."""
        return function(self.x)[:, None, None], function(self._z)[self._columns]

    def over_z(self, values: Floats) -> Floats:
        """Each half's estimate of the mean over P_Z, shape (2, views x)."""
        return np.asarray((self.mass * values).sum(axis=2).T)


class MonteCarlo:
    """Means over one weighted sample of true pairs. What involves a critic comes from a `NestedSample`.

    Nothing is drawn until it is needed. `known` holds label quantities that a larger sample has already measured.
    """

    def __init__(self, problem: Labelled) -> None:
        require_room(problem.model, problem.lengths, problem.n_samples, "n_samples")
        self.problem, self.proposal = problem, Proposal(problem.model, problem.lengths)
        self._low, high = problem.label_range()
        self._span, self._size = high - self._low, max(-self._low, high)
        self.known: dict[str, Estimate] = {}
        self._kept: dict[object, Any] = {}

    def label_mean(self) -> Estimate:
        return self.known.get("label_mean") or self._mean(self._f - self._low, self._span) + self._low

    def label_variance(self) -> Estimate:
        return self._mean_square("label_variance", lambda: self._f - np.average(self._f, weights=self.pairs.weights))

    def eps_x(self) -> Estimate:
        return self._mean_square("eps_x", lambda: self._f_x - self._f)

    def eps_z(self) -> Estimate:
        return self._mean_square("eps_z", lambda: self._f_z - self._f)

    def f_x_moment(self) -> Estimate:
        return self._mean(self._f_x**2, self._size**2)

    def f_z_moment(self) -> Estimate:
        return self._mean(self._f_z**2, self._size**2)

    def risk(self, predictor: Callable[[Counts], Floats], bounded: bool) -> Estimate:
        found = self._mean((predictor(self.pairs.x) - self._f) ** 2, self._span**2, assumed=True)
        return found if bounded else unbounded(found)

    def risk_of_zero(self, closely: bool = False) -> Estimate:
        """E[f²]. No best readout has a larger risk, since w = 0 is a readout."""
        return (self._close_risk_of_zero if closely else None) or self._mean(self._f**2, self._size**2)

    @cached_property
    def _close_risk_of_zero(self) -> Estimate | None:
        """Under LDA E[Y²] has a formula, and what is left to sample, E[(Y − f)²], is small."""
        problem, label, rng = self.problem, self.problem._label, self.stream("labels")
        if not (isinstance(problem.model, LDA) and label.is_shared and type(label) is BoundLabel):
            return None
        corpora = (problem.model.sample(problem.n_samples, problem.lengths, rng) for _ in range(3))
        misses = np.concatenate(
            [label.value(each.theta, each.x, each.z) - problem.f(each.x, each.z) for each in corpora]
        )
        return dirichlet.mean_square(problem.model.alpha, label.form) - weighted_mean(
            misses**2, np.ones(len(misses)), self._span**2
        )

    def linear_risk(self, features: Features, ridge: float) -> Estimate:
        """The held-out risk of a readout fitted to another sample, which is on average above the best.

        With no ridge, the risk on the sample that it was fitted to is on average under the best, and gives the
        interval's lower end.
        """
        fitting, target = self._fitting
        blocks = (features.of(fitting.x[rows]) for rows in readout.row_blocks(len(target), features.width))
        mass = fitting.weights / fitting.weights.sum()
        weights, residuals, _ = readout.fit_ridge_loo(blocks, target, features.precision, mass, ridge)
        held_out = capped(self.risk(features.readout(weights), features.bounded), self.risk_of_zero())
        if ridge:
            return held_out
        return between(self.eps_x() + weighted_mean(residuals**2, fitting.weights, 0.0), held_out)

    def surrogate_risk(self) -> Estimate:
        return self._mean(self._surrogate_errors, self._span**2)

    def sum_slack(self) -> Estimate:
        terms = (self._f_x - self._f) ** 2 + (self._f_z - self._f) ** 2 - self._surrogate_errors
        most = self._span**2 * self.proposal.largest_weight
        return weighted_mean(terms, self.pairs.weights, most, floor=-most)

    @cached_property
    def _surrogate_errors(self) -> Floats:
        """μ − f_X is the mean of f_Z − f_X given x, so its square is the mean product over two such views."""
        return (self._f_x - self._f) ** 2 + (self._f_z - self._f_x) * (self._second_f_z - self._f_x)

    def landmark_variance(self) -> Estimate:
        """σ² = E[f_Z²·g*] − E[μ²] over true pairs."""
        terms = self._f_z * (self._f_z * to_odds(self._log_odds) - self._second_f_z)
        ceiling = (self.proposal.largest_weighted_odds + self.proposal.largest_weight) * self._size**2
        floor = -self.proposal.largest_weight * self._size**2
        return weighted_mean(terms, self.pairs.weights, ceiling if self._size else 0.0, floor=floor, heavy=True)

    def bayes_cross_entropy(self) -> Estimate:
        terms = (softplus(-self._log_odds) + softplus(self._log_odds) * np.exp(-self._log_odds)) / 2
        # A term is large only where g* is small, and true pairs are rare there in proportion.
        return self._mean(terms, (math.log1p(len(terms)) + 1) / 2)

    def keep(self, key: object, compute: Callable[[], T]) -> T:
        """Whatever else is computed from this sample, once."""
        if key not in self._kept:
            self._kept[key] = compute()
        return cast(T, self._kept[key])

    @cached_property
    def nested(self) -> NestedSample:
        return NestedSample(self.problem, self.proposal, self.stream("nested"))

    @cached_property
    def pairs(self) -> Weighted:
        return self.proposal.draw(self.problem.n_samples, self.stream("pairs"))

    @cached_property
    def _fitting(self) -> tuple[Weighted, Floats]:
        drawn = self.proposal.draw(self.problem.n_samples, self.stream("fitting"), views="x")
        return drawn, self.problem.f_x(drawn.x)

    @cached_property
    def _f(self) -> Floats:
        return self.problem.f(self.pairs.x, self.pairs.z)

    @cached_property
    def _f_x(self) -> Floats:
        return self.problem.f_x(self.pairs.x)

    @cached_property
    def _f_z(self) -> Floats:
        return self.problem.f_z(self.pairs.z)

    @cached_property
    def _second_f_z(self) -> Floats:
        return self.problem.f_z(self.proposal.draw_given(self.pairs.x, self.stream("second views")))

    @cached_property
    def _log_odds(self) -> Floats:
        return self.problem.model.paired_log_odds(self.pairs.x, self.pairs.z)

    def _mean_square(self, name: str, differences: Callable[[], Floats]) -> Estimate:
        if name not in self.known:
            self.known[name] = self._mean(differences() ** 2, self._span**2)
        return self.known[name]

    def _mean(self, terms: Floats, largest: float, assumed: bool = False) -> Estimate:
        return weighted_mean(terms, self.pairs.weights, largest * self.proposal.largest_weight, assumed=assumed)

    def stream(self, purpose: str) -> np.random.Generator:
        return stream(self.problem.seed, "sample", purpose)
