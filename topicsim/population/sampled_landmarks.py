"""The risks of a landmark embedding over random draws of the landmarks, where the views x have to be sampled too.

A readout is fitted to some views and scored on others. The three classes differ in where those views come from.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from topicsim.combinatorics import n_compositions
from topicsim.data import Counts, Floats, chunks
from topicsim.estimate import Estimate, Tail, Tails, between
from topicsim.models.base import TopicModel
from topicsim.models.documents import mean_length
from topicsim.models.finite_priors import SingleTopic
from topicsim.population import readout, spikes
from topicsim.population.critics import scorer
from topicsim.population.excess import Excesses
from topicsim.population.landmarks import BATCHES, USUAL_DRAWS, DrawnRisks, LandmarkDraws, PlugInExcess, Pool
from topicsim.population.sample import MonteCarlo
from topicsim.roundoff import ROUNDOFF

# The most landmarks that are fitted, and the steps (of about a nanosecond) that a measurement takes.
MOST_FITTED_LANDMARKS, _STEPS, _STEPS_FOR_SPIKES = 1024, 2e9, 1e11
_STEPS_PER_SCORE = 100.0
_GROUPS, _FEWEST_GROUPS = 16, 2
_FEWEST_ROWS, _ROWS_PER_LANDMARK = 1024, 4
_WORDS_AT_ONCE, _FEATURES_AT_ONCE = 2**16, 2**22
_POOL_SHAPE, _POOLS_AT_ONCE = (128, 512), 32
_ALL_BUT_NEVER = 1e-6
_MOST_MOMENTS, _FOLDS, _ROWS_PER_SAMPLE = 256, 32, 1.6
_SPIKY_ROWS_PER_LANDMARK, _FEWEST_SPIKY_ROWS = 16, 256
# What a few landmarks add is skewed, so a standard error is trusted only after this many draws and landmarks.
_FEWEST_SPIKY_DRAWS, _FEWEST_SPIKES = 12, 512


def sampled_draws(sample: MonteCarlo, critic: Any, features: str, precision: float, whole: Any) -> "SampledDraws":
    """The landmarks are the views z of the sample's problem. The label and its ε_X are those of `whole`."""
    kind: type[SampledDraws] = SampledDraws
    if features == "odds" and critic is None and _n_moments(sample) <= _MOST_MOMENTS:
        kind = PosteriorMoments
    elif features == "odds" and sample.proposal.is_spiky:
        kind = OwnViews
    return kind(sample, critic, features, precision, whole)


class SampledDraws(LandmarkDraws):
    """For any critic. Each group of draws shares two samples of views, one to fit to and one to score on."""

    efforts: tuple[int, ...] = 1, 4, 16
    _n_groups, _steps = _GROUPS, _STEPS

    def __init__(self, sample: MonteCarlo, critic: Any, features: str, precision: float, whole: Any) -> None:
        self._sample, self._problem, self._proposal = sample, sample.problem, sample.proposal
        self._critic, self._precision, self._whole = critic, readout.Precision(precision, features == "log"), whole
        self.score, self.is_bounded = scorer(sample.problem, critic, features)

    @cached_property
    def _zero(self) -> Estimate:
        zero: Estimate = self._whole.monte_carlo().risk_of_zero(closely=isinstance(self, OwnViews))
        return zero

    def landmarks(self, n_landmarks: int, n_draws: int, rng: np.random.Generator) -> Iterator[Counts]:
        take = self._source(n_landmarks, rng)
        return (take(1) for _ in range(n_draws))

    def _source(self, n_landmarks: int, rng: np.random.Generator) -> Callable[[int], Counts]:
        """Gives so many more draws, one under the other. They do not depend on how many are taken at a time."""
        model, lengths = self._problem.model, (0, self._problem.lengths[1])
        at_once, left = math.ceil(_WORDS_AT_ONCE / (4 + mean_length(lengths[1]))), model.sample(0, lengths, rng).z

        def take(n_draws: int) -> Counts:
            nonlocal left
            if (missing := n_draws * n_landmarks - left.shape[0]) > 0:
                more = (model.sample(at_once, lengths, rng).z for _ in chunks(missing, at_once))
                left = sparse.vstack([left, *more], format="csr")
            taken, left = left[: n_draws * n_landmarks], left[n_draws * n_landmarks :]
            return taken

        return take

    def risks(
        self, n_landmarks: int, n_draws: int, rng: np.random.Generator, stderr: float = 0.0, effort: int = 1
    ) -> DrawnRisks:
        """Only draws that are costly stop early, once they reach the `stderr`."""
        (of_views,), take = rng.spawn(1), self._source(n_landmarks, rng)
        groups = np.array_split(np.arange(n_draws), min(n_draws, self._n_groups))
        found = (self._fits(take, len(draws), n_landmarks, group, of_views) for group, draws in enumerate(groups))
        fits = np.vstack([rows for of_group in found for rows in of_group])
        # A draw is no worse than the best of its four quarters, so it exceeds the worst quarter seen only if all four
        # do. Of 4·n_draws quarters none did, which limits the chance for one; the quarters are independent.
        worst, unseen = fits[:, 3].max() / (fits[:, 0].mean() or 1), (-math.log(_ALL_BUT_NEVER) / (4 * n_draws)) ** 4
        above = Tail(min(1 / n_draws, worst / n_draws + unseen), assumed=not isinstance(self, PosteriorMoments))
        return self._drawn(fits[:, :3], len(groups), above)

    def affordable_risks(
        self, n_landmarks: int, n_draws: int, effort: int, stderr: float, rng: np.random.Generator
    ) -> DrawnRisks:
        size = min(n_landmarks, MOST_FITTED_LANDMARKS)
        affordable = int(self._steps * effort * max(1, n_draws / USUAL_DRAWS) / self._steps_per_draw(size))
        risks = self.risks(size, max(_FEWEST_GROUPS, min(n_draws * effort, affordable)), rng, stderr, effort)
        if size == n_landmarks:
            return risks
        # More landmarks can only lower the risk, so fewer give an upper limit.
        assert risks.unexplained is not None
        mean, share = between(self._whole.eps_x(), risks.mean), between(Estimate(0), risks.unexplained)
        return replace(risks, mean=mean, unexplained=share)

    def _drawn(self, rows: Floats, n_groups: int, above: Tail | None) -> DrawnRisks:
        found = Excesses(rows, n_groups, self._whole.eps_x(), self._zero, above, self.is_bounded)
        ceiling, no_roundoff = self._zero.interval(1 - _ALL_BUT_NEVER)[1], np.zeros(len(rows))
        return DrawnRisks(found.risk(), found.held_out(), no_roundoff, ceiling, None, n_groups, found.unexplained())

    def plug_in_excesses(
        self,
        sizes: Sequence[int],
        risk: Estimate,
        variance: Estimate,
        effort: int,
        sure: bool,
        rng: np.random.Generator,
    ) -> list[PlugInExcess]:
        """Landmarks come from pools of sampled views. Where σ² is too ill known, each pool is compared with its own."""
        n_pools = self._n_pools(effort)
        n_batches, variances = math.ceil((4 if sure else 2) * BATCHES * effort / n_pools), np.empty(n_pools)
        spreads = np.empty((len(sizes), n_pools, n_batches))
        for i, pool in enumerate(self._pools(n_pools, rng)):
            spreads[:, i], variances[i] = [pool.spreads(size, n_batches, rng) for size in sizes], pool.variance
        tails, own, varied = variance.tails or Tails(), variances.mean(), variances > ROUNDOFF**2 * self._zero.value
        # The pools can miss the same rare views as the sample behind σ², and miss more of them if they are few.
        above = tails.above._replace(reach=tails.above.reach * max(1, BATCHES / n_pools))
        of_population, of_pools = [], []
        for size, drawn in zip(sizes, spreads, strict=True):
            missed = Tails(Tail(), above, 0.0, tails.at_least)
            of_population.append(Estimate.mean_of(drawn.mean(axis=1) * size).with_tails(missed) / size)
            # Each pool counts alike, or the one with the rarest views would drown the others.
            scaled = drawn[varied] / variances[varied, None] * own if varied.any() else drawn
            of_pools.append(Estimate.mean_of(scaled.ravel()))
        return [PlugInExcess(of_population, variance), PlugInExcess(of_pools, Estimate(own), pooled=True)]

    def _pools(self, n_pools: int, rng: np.random.Generator) -> Iterator[Pool]:
        n_x, n_z = _POOL_SHAPE
        for some in chunks(n_pools, _POOLS_AT_ONCE):
            count = some.stop - some.start
            rows, columns = self._proposal.draw(count * n_x, rng, "x"), self._proposal.draw(count * n_z, rng, "z")
            f_z = self._problem.f_z(columns.z)
            for i, j in zip(chunks(count * n_x, n_x), chunks(count * n_z, n_z), strict=True):
                yield _pool(self.score(rows.x[i], columns.z[j]) * f_z[j], rows.weights[i] / n_x, columns.weights[j])

    def _n_pools(self, effort: int) -> int:
        affordable = _STEPS * effort / (2 * math.prod(_POOL_SHAPE) * self._proposal.steps_per_odds)
        return max(_FEWEST_GROUPS, min(BATCHES * effort, int(affordable)))

    def _steps_per_draw(self, n_landmarks: int) -> float:
        by_model = self._critic is None or isinstance(self._critic, TopicModel) or isinstance(self, OwnViews)
        per_odds = self._proposal.steps_per_odds if by_model else _STEPS_PER_SCORE
        return 1e6 + self._n_rows(n_landmarks) * n_landmarks * (2 * per_odds + n_landmarks)

    def _n_rows(self, n_landmarks: int) -> int:
        return max(_FEWEST_ROWS, _ROWS_PER_LANDMARK * n_landmarks)

    def _fits(
        self, take: Callable[[int], Counts], n_draws: int, n_landmarks: int, group: int, rng: np.random.Generator
    ) -> Iterator[Floats]:
        """For each draw of one group: a row of `Excesses`, and the largest held-out error of a quarter of the draw."""
        n_rows = self._n_rows(n_landmarks)
        views = self._proposal.draw(2 * n_rows, rng, "x")
        (aim, held_aim), (mass, held_mass) = np.split(self._whole.f_x(views.x), 2), np.split(views.weights / n_rows, 2)
        total, held_total = float(mass @ aim**2), float(held_mass @ held_aim**2)

        def fit(seen: Floats, held: Floats) -> tuple[float, float]:
            weights, residuals, _ = readout.fit_ridge_loo([seen], aim, self._precision, mass)
            # Odds with a heavy tail can make a fit far worse than w = 0, which the best readout never is.
            error = min(float(held_mass @ (held @ weights - held_aim) ** 2), held_total)
            return float(mass @ residuals**2) * held_total / (total or 1), error

        for some in chunks(n_draws, _FEATURES_AT_ONCE // (n_landmarks * n_rows)):
            features = self.score(views.x, take(count := some.stop - some.start))
            for seen, held in (np.split(each, 2) for each in np.split(features, count, axis=1)):
                quarters = (fit(seen[:, part], held[:, part])[1] for part in _quarters(n_landmarks))
                yield np.array([held_total, *fit(seen, held), max(quarters, default=math.inf)])


class PosteriorMoments(SampledDraws):
    """For g*, where π is short. As φ* = Lπ, a small triangular matrix of the moments of (π, f_X) stands for many views.

    Each group of draws is scored on one fold of the views, and fitted to the others.
    """

    _n_groups = _FOLDS

    def _fits(
        self, take: Callable[[int], Counts], n_draws: int, n_landmarks: int, group: int, rng: np.random.Generator
    ) -> Iterator[Floats]:
        seen, held = self._folds[group]
        total, held_total = (float(each[:, -1] @ each[:, -1]) for each in (seen, held))

        def solved(lifts: Floats) -> Floats:
            weights = readout.solve_each(lifts @ seen[:, :-1].T, seen[:, -1], self._precision)
            errors = np.column_stack([(weights[:, None] @ lifts)[:, 0], -np.ones(len(lifts))])
            return np.array([((errors @ each.T) ** 2).sum(axis=1) for each in (seen, held)])

        def fit(lifts: Floats) -> Floats:
            """All draws that span the moments have one fit, and it is quicker to see that than to solve."""
            errors, rest = np.repeat(of_all, len(lifts), axis=1), ~_clearly_span(lifts)
            errors[:, rest] = solved(lifts[rest])
            return errors * [[held_total / (total or 1)], [1]]

        of_all = solved(np.eye(seen.shape[1] - 1)[None])
        for some in chunks(n_draws, _FEATURES_AT_ONCE // (n_landmarks * seen.shape[1])):
            lifts = self._lifts(take(count := some.stop - some.start)).reshape(count, n_landmarks, -1)
            # A quarter that cannot span the moments does too badly to limit anything.
            parts = _quarters(n_landmarks) if n_landmarks >= 2 * lifts.shape[2] else []
            worst = np.max([fit(lifts[:, part])[1] for part in parts] or np.full((1, count), np.inf), axis=0)
            yield np.column_stack([np.full(count, held_total), *fit(lifts), worst])

    def _pools(self, n_pools: int, rng: np.random.Generator) -> Iterator[Pool]:
        n_z, parts = _POOL_SHAPE[1], np.array_split(self._rows[:, :-1], n_pools)
        for some in chunks(n_pools, _POOLS_AT_ONCE):
            columns = self._proposal.draw(len(parts[some]) * n_z, rng, "z")
            terms = self._lifts(columns.z).T * self._problem.f_z(columns.z)
            for rows, j in zip(parts[some], chunks(terms.shape[1], n_z), strict=True):
                moments = readout.triangle_of(rows)
                yield _pool(moments @ terms[:, j], np.full(len(moments), 1 / len(rows)), columns.weights[j])

    def _n_pools(self, effort: int) -> int:
        return min(BATCHES * effort, len(self._rows))

    def _steps_per_draw(self, n_landmarks: int) -> float:
        size = _n_moments(self._sample)
        return n_landmarks * (1e3 + size * min(size, n_landmarks))

    def _lifts(self, landmarks: Counts) -> Floats:
        """The rows λ(l)/P(l) of L."""
        logs = self._problem.model.log_likelihood(landmarks, _order(self._sample))
        likelihoods = np.exp(logs - logs.max(axis=1, keepdims=True))
        return np.asarray(likelihoods / (likelihoods @ self._prior_moments)[:, None])

    @cached_property
    def _prior_moments(self) -> Floats:
        model = self._problem.model
        return np.asarray(model.posterior(np.zeros((1, model.vocab_size), np.int64), _order(self._sample))[0])

    @cached_property
    def _rows(self) -> Floats:
        """(π, f_X) for each of many views, times the root of its weight. Every number of landmarks shares them."""

        def draw() -> Floats:
            n_rows = int(_ROWS_PER_SAMPLE * self._problem.n_samples)
            views = self._proposal.draw(n_rows, self._sample.stream("moments"), "x")
            moments = self._problem.model.posterior(views.x, _order(self._sample))
            return np.asarray(np.sqrt(views.weights)[:, None] * np.column_stack([moments, self._whole.f_x(views.x)]))

        return self._sample.keep(("moments", self._whole.lengths), draw)

    @cached_property
    def _folds(self) -> list[tuple[Floats, Floats]]:
        held = [readout.triangle_of(fold) for fold in np.array_split(self._rows, _FOLDS)]
        return [(readout.triangle_of(np.vstack(held[:i] + held[i + 1 :])), each) for i, each in enumerate(held)]


class OwnViews(SampledDraws):
    """For odds that are spikes. Each draw has views of its own, which are drawn given its landmarks."""

    # A draw takes seconds, so their number is raised only once.
    efforts, _steps = (1, 4), _STEPS_FOR_SPIKES

    def risks(
        self, n_landmarks: int, n_draws: int, rng: np.random.Generator, stderr: float = 0.0, effort: int = 1
    ) -> DrawnRisks:
        (of_views,), rows = rng.spawn(1), list[Floats]()
        for landmarks in self.landmarks(n_landmarks, n_draws, rng):
            features = None if self._critic is None else partial(self.score, z=landmarks)
            given = features, self._whole.f_x, self._precision, self._n_rows(n_landmarks), of_views
            total, fitted, left_out = spikes.fit(self._sample, landmarks, *given).mean(axis=0)
            rows.append(np.array([total, fitted, min(left_out, total)]))
            if len(rows) >= effort * max(_FEWEST_SPIKY_DRAWS, _FEWEST_SPIKES / n_landmarks):
                risks = self._drawn(np.array(rows), len(rows), None)
                if risks.unexplained is not None and risks.unexplained.stderr < stderr / effort**0.5:
                    break
        return self._drawn(np.array(rows), len(rows), None)

    def _n_rows(self, n_landmarks: int) -> int:
        return max(_FEWEST_SPIKY_ROWS, _SPIKY_ROWS_PER_LANDMARK * n_landmarks)


def _pool(terms: Floats, mass: Floats, z_weights: Floats) -> Pool:
    # With this factor, a variance over the pool is unbiased for the population's.
    factor = z_weights.sum() ** 2 / (len(z_weights) * (len(z_weights) - 1))
    return Pool(terms, mass * factor, z_weights / z_weights.sum())


def _clearly_span(lifts: Floats) -> NDArray[np.bool_]:
    if lifts.shape[1] < lifts.shape[2]:
        return np.zeros(len(lifts), bool)
    return np.asarray(np.linalg.cond(lifts.mT @ lifts, "fro") * ROUNDOFF < 1)


def _quarters(n_landmarks: int) -> list[slice]:
    return list(chunks(n_landmarks // 4 * 4, n_landmarks // 4))


def _order(sample: MonteCarlo) -> int | None:
    length = sample.problem.lengths[1]
    return length if isinstance(length, int) else None


def _n_moments(sample: MonteCarlo) -> float:
    """The length of π, at the order of the landmarks. With one topic a document it never counts as too long."""
    model, order = sample.problem.model, _order(sample)
    if isinstance(model, SingleTopic):
        return min(model.n_topics, _MOST_MOMENTS)
    return math.inf if order is None else n_compositions(order, model.n_topics)
