"""The quantities of a Table, estimated from samples where the table is too large."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Protocol, TypeAlias

import numpy as np

from topicsim import readout
from topicsim.data import AnyCritic, Counts, Floats, check_scores, odds_of, score_pairs
from topicsim.estimate import Estimate
from topicsim.model import TopicModel
from topicsim.odds import bregman, softplus
from topicsim.population import Route
from topicsim.sampling import Length

_Scorer: TypeAlias = Callable[[AnyCritic, Counts, Counts], Floats]

_BLOCK_SIZE = 128
_FEWEST_BLOCKS = 32
FEWEST_SAMPLES = 4 * _FEWEST_BLOCKS


class Labelled(Protocol):
    """What a sample needs of a Problem."""

    model: TopicModel
    lengths: tuple[Length, Length]
    n_samples: int
    seed: int

    def f(self, x: Counts, z: Counts) -> Floats: ...
    def f_x(self, x: Counts) -> Floats: ...
    def f_z(self, z: Counts) -> Floats: ...


class MonteCarlo(Route):
    """Means over one sample of documents, and over a second, independent one where P_X ⊗ P_Z is needed.

    Means over independent views use all pairs within blocks of documents. Blocks share nothing, so
    the standard error comes from their spread.
    """

    def __init__(self, problem: Labelled) -> None:
        self._problem = problem
        streams = np.random.SeedSequence(problem.seed).spawn(2)
        self._main, self._other = (problem.model.sample(problem.n_samples, problem.lengths, s) for s in streams)
        n_blocks = max(_FEWEST_BLOCKS, problem.n_samples // _BLOCK_SIZE)
        self._blocks = [slice(b[0], b[-1] + 1) for b in np.array_split(np.arange(problem.n_samples), n_blocks)]

    def label_mean(self) -> Estimate:
        return Estimate.mean_of(self._f)

    def label_variance(self) -> Estimate:
        return Estimate.mean_of((self._f - self._f.mean()) ** 2 * len(self._f) / (len(self._f) - 1))

    def eps_x(self) -> Estimate:
        return Estimate.mean_of((self._f_x - self._f) ** 2)

    def eps_z(self) -> Estimate:
        return Estimate.mean_of((self._problem.f_z(self._main.z) - self._f) ** 2)

    def f_z_moment(self) -> Estimate:
        return Estimate.mean_of(self._other_f_z**2)

    def risk(self, predictor: Callable[[Counts], Floats]) -> Estimate:
        return Estimate.mean_of((predictor(self._main.x) - self._f) ** 2)

    def linear_risk(self, features: Callable[[Counts], Floats], ridge: float, precision: float | None) -> Estimate:
        """The held-out risk of a readout fitted to the second sample: on average a little above the best."""
        matrix = features(self._other.x)
        precision = readout.precision_of(matrix) if precision is None else precision
        mass = np.full(len(matrix), 1 / len(matrix))
        weights, _ = readout.solve(matrix, self._problem.f_x(self._other.x), mass, ridge, precision)
        return self.risk(lambda x: features(x) @ weights)

    def surrogate_risk(self, critic: AnyCritic | None = None) -> Estimate:
        # μ̂ − f_X = E[ĝ·f_Z − g*·f_X], since g* has mean 1. Those terms shrink with ε, and so does the noise.
        return self._block_mean(
            _squared_mean(learned * self._other_f_z[b] - true * self._f_x[b, None]) + (self._f_x[b] - self._f[b]) ** 2
            for b, true, learned in self._with_truth(odds_of, critic)
        )

    def surrogate_error(self, critic: AnyCritic | None) -> Estimate:
        return self._block_mean(
            _squared_mean((learned - true) * self._other_f_z[b])
            for b, true, learned in self._with_truth(odds_of, critic)
        )

    def landmark_variance(self, critic: AnyCritic | None = None) -> Estimate:
        return self._block_mean(
            np.var(odds * self._other_f_z[b], axis=1, ddof=1) for b, odds in self._each(odds_of, critic)
        )

    def cross_entropy(self, critic: AnyCritic | None = None) -> Estimate:
        return self._block_mean(
            (softplus(-self._paired_scores(critic, b)) + softplus(scores).mean(axis=1)) / 2
            for b, scores in self._each(score_pairs, critic)
        )

    def excess_cross_entropy(self, critic: AnyCritic | None) -> Estimate:
        return self._block_mean(
            bregman(true, learned) / 2 for _, true, learned in self._with_truth(score_pairs, critic)
        )

    def odds_error(self, critic: AnyCritic | None) -> Estimate:
        return self._block_mean((learned - true) ** 2 for _, true, learned in self._with_truth(odds_of, critic))

    @cached_property
    def _f(self) -> Floats:
        return self._problem.f(self._main.x, self._main.z)

    @cached_property
    def _f_x(self) -> Floats:
        return self._problem.f_x(self._main.x)

    @cached_property
    def _other_f_z(self) -> Floats:
        return self._problem.f_z(self._other.z)

    def _each(self, score: _Scorer, critic: AnyCritic | None) -> Iterator[tuple[slice, Floats]]:
        scorer = self._problem.model if critic is None else critic
        return ((b, score(scorer, self._main.x[b], self._other.z[b])) for b in self._blocks)

    def _with_truth(self, score: _Scorer, critic: AnyCritic | None) -> Iterator[tuple[slice, Floats, Floats]]:
        for b, true in self._each(score, None):
            yield b, true, true if critic is None else score(critic, self._main.x[b], self._other.z[b])

    def _paired_scores(self, critic: AnyCritic | None, block: slice) -> Floats:
        scorer = self._problem.model if critic is None else critic
        x, z = self._main.x[block], self._main.z[block]
        if hasattr(scorer, "paired_log_odds"):
            return check_scores(scorer.paired_log_odds(x, z), (x.shape[0],))
        return np.diag(score_pairs(scorer, x, z))

    @staticmethod
    def _block_mean(blocks: Iterator[Floats]) -> Estimate:
        return Estimate.mean_of(np.array([values.mean() for values in blocks]))


def _squared_mean(samples: Floats) -> Floats:
    """An unbiased estimate of each row's squared expectation, from products of distinct samples.

    Squaring the row's mean would add variance/n: a bias of the very form that the theory is about.
    """
    return np.asarray(samples.mean(axis=1) ** 2 - samples.var(axis=1, ddof=1) / samples.shape[1])
