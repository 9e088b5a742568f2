"""The risks of a landmark embedding over random draws of the landmarks, found by really drawing them."""

import hashlib
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from topicsim.data import Counts, Floats, Ints, chunks, odds_of
from topicsim.estimate import Estimate, Tail, Tails, between, capped, unbounded
from topicsim.models.finite_priors import SingleTopic
from topicsim.population import readout
from topicsim.population.critics import is_bounded
from topicsim.population.importance import Labelled, Proposal
from topicsim.roundoff import ROUNDOFF, of_a_square

USUAL_DRAWS = 256
# The plug-in readout's excess is measured on this many batches of this many draws.
_BATCHES = _DRAWS_PER_BATCH = 128
_CELLS_AT_ONCE, _CELLS_IN_CACHE, _MOST_KNOWN_FITS = 2**18, 2**15, 2**15

# Without a table: the most landmarks that are fitted, and the steps (of about a nanosecond) that a measurement takes.
MOST_FITTED_LANDMARKS, _STEPS = 1024, 2e9
_GROUPS, _FEWEST_GROUPS = 16, 2
_REDUCED_ROWS, _FEWEST_ROWS, _ROWS_PER_LANDMARK = 2048, 1024, 4
_LANDMARKS_AT_ONCE, _FEATURES_AT_ONCE = 2**12, 2**22
_POOL_SHAPE, _POOLS_AT_ONCE = (128, 512), 32
_ALL_BUT_NEVER = 1e-6

# For some columns of an embedding: the best readout's excess over ε_X where it was fitted, and on held-out views.
_Fit = Callable[[slice], tuple[float, float]]


@dataclass(frozen=True)
class DrawnRisks:
    """The best linear risk on each draw of landmarks, and its `mean`. It never exceeds `ceiling`.

    On a table each draw's risk is exact, but for its `roundoff`, and the `plug_in` readout's risk is known too. On a
    sample each is that of a held-out fit, and so on average too high. The draws then fall into `n_groups` runs that
    share a sample of views.
    """

    mean: Estimate
    best: Floats
    roundoff: Floats
    ceiling: float
    plug_in: Floats | None = None
    n_groups: int | None = None

    def mean_of(self, values: Floats) -> Estimate:
        """The mean of anything that has a value for each of these draws."""
        return _grouped_mean(values, self.n_groups) if self.n_groups else Estimate.mean_of(values)


class PlugInExcess(NamedTuple):
    """E[plug-in risk] − risk(μ) for several M, and the σ² that M times each should equal.

    If `pooled`, both belong to the law that some sampled views make up, and not to the population.
    """

    excesses: list[Estimate]
    variance: Estimate
    pooled: bool = False


class LandmarkDraws(ABC):
    """One critic's embedding, with landmarks drawn from P_Z. For one `rng`, every critic meets the same landmarks."""

    @abstractmethod
    def landmarks(self, n_landmarks: int, n_draws: int, rng: np.random.Generator) -> Iterator[Any]:
        """The draws that `risks` makes from this generator: a table's column numbers, or else documents."""

    @abstractmethod
    def risks(self, n_landmarks: int, n_draws: int, rng: np.random.Generator) -> DrawnRisks:
        """The best linear risk on each of so many draws."""

    def affordable_risks(self, n_landmarks: int, n_draws: int, effort: int, rng: np.random.Generator) -> DrawnRisks:
        """`risks` of `effort` times as many draws, or of as many as a few seconds times that effort allow."""
        return self.risks(n_landmarks, n_draws * effort, rng)

    @abstractmethod
    def plug_in_excesses(
        self,
        sizes: Sequence[int],
        risk: Estimate,
        variance: Estimate,
        effort: int,
        sure: bool,
        rng: np.random.Generator,
    ) -> list[PlugInExcess]:
        """The ways to measure it, the best first. `risk` and `variance` are the population's risk(μ) and σ².

        Only the spread about the mean readout is sampled. The cross term has the mean 0, but its noise would hide
        σ²/M at a large M. `sure` says that the intervals will be wider than usual, as those of a sweep's cell are.
        """


class TableDraws(LandmarkDraws):
    """A readout's risk is `floor` plus its mean squared distance from `target`. `f_z` gives the plug-in weights."""

    def __init__(
        self, p_x: Floats, p_z: Floats, odds: Floats, precision: float, target: Floats, floor: float, f_z: Floats
    ) -> None:
        self._p_x, self._p_z, self._odds, self._precision = p_x, p_z, odds, precision
        self._target, self._floor, self._f_z = target, floor, f_z
        self._sizes = np.sqrt(p_x @ odds**2)
        digest = hashlib.sha256()
        for array in (p_x, target, odds, [floor, precision]):
            digest.update(np.ascontiguousarray(array).data)
        self._fits = _known_fits(digest.digest())
        self.second_moment = floor + float(p_x @ target**2)
        self._label_shift = ROUNDOFF * self.second_moment**0.5
        self._pool = Pool(odds * f_z, p_x, p_z)
        self._limit_risk = floor + float(p_x @ (odds @ (p_z * f_z) - target) ** 2)

    def landmarks(self, n_landmarks: int, n_draws: int, rng: np.random.Generator) -> Iterator[Ints]:
        for block in self._counts(n_landmarks, n_draws, rng):
            yield from (np.repeat(np.arange(len(counts)), counts) for counts in block.astype(np.int64))

    def risks(self, n_landmarks: int, n_draws: int, rng: np.random.Generator) -> DrawnRisks:
        blocks = [self._risks_of(counts, n_landmarks) for counts in self._counts(n_landmarks, n_draws, rng)]
        best, plug_in, roundoff = np.hstack(blocks)
        # If every landmark predicts alike, no draw does worse than the plug-in readout. None does worse than w = 0.
        ceiling = self._limit_risk if self._pool.variance <= self._label_shift**2 else self.second_moment
        return DrawnRisks(Estimate.mean_of(best), best, roundoff, ceiling, plug_in)

    def plug_in_excesses(
        self,
        sizes: Sequence[int],
        risk: Estimate,
        variance: Estimate,
        effort: int,
        sure: bool,
        rng: np.random.Generator,
    ) -> list[PlugInExcess]:
        n_batches, bias = _BATCHES * effort * (3 if sure else 1), self._limit_risk - risk.value
        spreads = (Estimate.mean_of(self._pool.spreads(size, n_batches, rng)) for size in sizes)
        return [PlugInExcess([spread + bias for spread in spreads], variance)]

    def best_with(self, present: NDArray[np.bool_]) -> tuple[float, float]:
        """The best linear risk with these columns as landmarks, and its round-off."""
        best, size = self._fits_of(present[None])[0].tolist()
        return best, of_a_square(best, self._precision * size + self._label_shift)

    def _counts(self, n_landmarks: int, n_draws: int, rng: np.random.Generator) -> Iterator[Floats]:
        """How often each column is drawn, for a block of draws at a time."""
        from topicsim.kernels.multinomial import Multinomial  # numba is slow to import

        law = Multinomial(self._p_z, n_landmarks)
        for some in chunks(n_draws, _CELLS_AT_ONCE // max(self._odds.shape)):
            yield law.counts(some.stop - some.start, rng)

    def _risks_of(self, counts: Floats, n_landmarks: int) -> Floats:
        weights = counts * self._f_z / n_landmarks
        best, best_size = self._fits_of(counts > 0).T
        plug_in = self._floor + (weights @ self._odds.T - self._target) ** 2 @ self._p_x
        # A readout's round-off is the features' precision times the size of its terms, which may cancel.
        shift = self._precision * np.maximum(best_size, np.abs(weights) @ self._sizes)
        return np.array([best, plug_in, of_a_square(best, shift + self._label_shift)])

    def _fits_of(self, present: NDArray[np.bool_]) -> Floats:
        """The best readout's risk and size for each row. They depend only on which landmarks occur."""
        packed = np.packbits(present, axis=1)
        # Whole numbers sort much faster than strings of bytes.
        width = max(8, packed.shape[1])
        keys = np.zeros((len(packed), width), np.uint8)
        keys[:, : packed.shape[1]] = packed
        distinct, first, places = np.unique(keys.view("u8" if width == 8 else f"V{width}").ravel(), True, True)
        known = [self._fits.get(key, (-1.0, 0.0)) for key in distinct.tolist()]
        fits = np.array(known)
        new = np.flatnonzero(fits[:, 0] < 0)
        n_present = present[first[new]].sum(axis=1)
        for number in set(n_present.tolist()):
            alike = new[n_present == number]
            for some in chunks(len(alike), max(1, _CELLS_AT_ONCE // (len(self._odds) * number + 1))):
                fits[alike[some]] = self._fit(np.nonzero(present[first[alike[some]]])[1].reshape(-1, number))
        if len(self._fits) < _MOST_KNOWN_FITS:
            self._fits.update(zip(distinct[new].tolist(), map(tuple, fits[new].tolist()), strict=True))
        return fits[places]

    def _fit(self, columns: Ints) -> Floats:
        """`Table.linear_fit` for each row of column numbers, at once: on a small table a call costs more than its SVD.

        A set's numbers must not depend on the others beside it, so every product is a stack of small ones.
        """
        root = np.sqrt(self._p_x)
        features, target = root * self._odds.T[columns], root * self._target
        scale = np.abs(features).max(axis=2)
        scale[scale == 0] = 1.0
        left, singular, right = np.linalg.svd((features / scale[:, :, None]).mT, full_matrices=False)
        kept = singular > self._precision * np.linalg.norm(singular, axis=1, keepdims=True)
        projected = np.divide((target[None] @ left)[:, 0], singular, out=np.zeros_like(singular), where=kept)
        weights = (projected[:, None] @ right)[:, 0] / scale
        excess = (((weights[:, None] @ features)[:, 0] - target) ** 2).sum(axis=1)
        return np.column_stack([self._floor + excess, (np.abs(weights) * self._sizes[columns]).sum(axis=1)])


@lru_cache(maxsize=4)
def _known_fits(digest: bytes) -> dict[bytes | int, tuple[float, ...]]:
    """Checks on the same numbers share their fits, as the cells of a sweep do."""
    return {}


class Pool:
    """terms[x, z] = f_Z(z)·g(x, z): what the landmark z alone predicts at x."""

    def __init__(self, terms: Floats, p_x: Floats, p_z: Floats) -> None:
        self._deviations = (np.sqrt(p_x)[:, None] * (terms - (terms @ p_z)[:, None])).T
        squares = (self._deviations**2).sum(axis=1)
        self._p_z, self.variance = p_z, float(p_z @ squares)
        self._tilt = 0.5 + 0.5 * squares / self.variance if self.variance > 0 else np.ones(len(p_z))

    def spreads(self, n_landmarks: int, n_batches: int, rng: np.random.Generator) -> Floats:
        """The mean squared deviation over each batch of draws, by importance sampling.

        Under LDA with a small α, much of it comes from landmarks too rare to be drawn, and a plain
        average would refute a true statement. So one landmark of each draw is tilted towards large
        terms, and the draw is weighted back: the estimate stays unbiased, and is bounded.
        """
        from topicsim.kernels.multinomial import Multinomial

        landmarks = Multinomial(self._p_z, n_landmarks - 1, last=self._p_z * self._tilt)
        sums, ones = np.empty(n_batches), np.ones(self._deviations.shape[1])
        for some in chunks(n_batches, max(1, _CELLS_IN_CACHE // (_DRAWS_PER_BATCH * max(self._deviations.shape)))):
            counts = landmarks.counts(len(sums[some]) * _DRAWS_PER_BATCH, rng)
            deviations = counts @ self._deviations
            squares = np.square(deviations, out=deviations) @ ones
            sums[some] = (squares / (counts @ self._tilt)).reshape(-1, _DRAWS_PER_BATCH).sum(axis=1)
        return sums / (_DRAWS_PER_BATCH * float(n_landmarks))


class SampledDraws(LandmarkDraws):
    """A readout is fitted to one weighted sample of views x, and scored on another.

    Its risk on the first is on average under the best linear risk, and on the second over it. The interval spans both.
    `floor` is ε_X, and `zero` is the risk of w = 0.
    """

    def __init__(
        self, problem: Labelled, proposal: Proposal, critic: Any, precision: float, floor: Estimate, zero: Estimate
    ) -> None:
        self._problem, self._proposal, self._precision, self._floor, self._zero = (
            problem,
            proposal,
            precision,
            floor,
            zero,
        )
        self._critic, self._is_bounded = problem.model if critic is None else critic, is_bounded(critic, problem)
        self._reduces = critic is None and isinstance(problem.model, SingleTopic)

    def landmarks(self, n_landmarks: int, n_draws: int, rng: np.random.Generator) -> Iterator[Counts]:
        problem, at_once = self._problem, max(1, _LANDMARKS_AT_ONCE // n_landmarks)
        for some in chunks(n_draws, at_once):
            drawn = problem.model.sample(at_once * n_landmarks, (0, problem.lengths[1]), rng).z
            yield from (drawn[rows] for rows in chunks((some.stop - some.start) * n_landmarks, n_landmarks))

    def risks(self, n_landmarks: int, n_draws: int, rng: np.random.Generator) -> DrawnRisks:
        (of_views,), draws = rng.spawn(1), self.landmarks(n_landmarks, n_draws, rng)
        n_groups, n_rows, step = min(n_draws, _GROUPS), self._n_rows(n_landmarks), n_landmarks // 4
        fits, worst_quarter = [], 0.0 if step else math.inf
        for group in np.array_split(np.arange(n_draws), n_groups):
            fit_to = (self._reduced_fit if self._reduces else self._full_fit)(n_rows, of_views)
            for some in chunks(len(group), _FEATURES_AT_ONCE // (n_landmarks * (8 if self._reduces else n_rows))):
                landmarks = sparse.vstack(list(islice(draws, some.stop - some.start)), format="csr")
                fit = fit_to(landmarks)
                for columns in chunks(landmarks.shape[0], n_landmarks):
                    fits.append(fit(columns))
                    for start in range(columns.start, columns.start + 4 * step, step or 1):
                        worst_quarter = max(worst_quarter, fit(slice(start, start + step))[1])
        fitted, held_out = np.array(fits).T
        ceiling = self._zero.interval(1 - _ALL_BUT_NEVER)[1]
        # A draw is no worse than the best of its four quarters, so it exceeds the worst quarter seen only if all four
        # do. Of 4·n_draws quarters none did, which limits the chance for one; the quarters are independent.
        unseen = (-math.log(_ALL_BUT_NEVER) / (4 * n_draws)) ** 4
        above = Tail(min(ceiling / n_draws, worst_quarter / n_draws + ceiling * unseen), assumed=not self._reduces)
        lower, upper = (
            self._floor + found.with_tails(Tails(Tail(found.value / n_draws), tail, floor=0.0))
            for found, tail in ((_grouped_mean(fitted, n_groups), Tail()), (_grouped_mean(held_out, n_groups), above))
        )
        lower = lower.with_tails(replace(lower.tails or Tails(), at_least=self._floor))
        mean = between(lower, capped(upper if self._is_bounded else unbounded(upper), self._zero))
        return DrawnRisks(mean, self._floor.value + held_out, np.zeros(n_draws), ceiling, n_groups=n_groups)

    def affordable_risks(self, n_landmarks: int, n_draws: int, effort: int, rng: np.random.Generator) -> DrawnRisks:
        size = min(n_landmarks, MOST_FITTED_LANDMARKS)
        if self._reduces:
            per_draw = size * (self._proposal.steps_per_pair + self._problem.model.n_topics**2)
        else:
            per_draw = 1e6 + self._n_rows(size) * size * (2 * self._proposal.steps_per_odds + size)
        affordable = int(_STEPS * effort * max(1, n_draws / USUAL_DRAWS) / per_draw)
        risks = self.risks(size, max(_FEWEST_GROUPS, min(n_draws * effort, affordable)), rng)
        # More landmarks can only lower the risk, so fewer give an upper limit.
        return risks if size == n_landmarks else replace(risks, mean=between(self._floor, risks.mean))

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
        n_x, n_z = _POOL_SHAPE
        affordable = int(_STEPS * effort / (2 * n_x * n_z * self._proposal.steps_per_odds))
        n_pools = max(_FEWEST_GROUPS, min(_BATCHES * effort, affordable))
        spreads, variances = (
            np.empty((len(sizes), n_pools, math.ceil(2 * _BATCHES * effort / n_pools))),
            np.empty(n_pools),
        )
        for number, (x, x_weights, z, z_weights, f_z) in enumerate(self._pools(n_pools, rng)):
            # With this factor, a variance over the pool is unbiased for the population's.
            mass = x_weights / n_x * z_weights.sum() ** 2 / (n_z * (n_z - 1))
            pool = Pool(odds_of(self._critic, x, z) * f_z, mass, z_weights / z_weights.sum())
            spreads[:, number], variances[number] = (
                [pool.spreads(m, spreads.shape[2], rng) for m in sizes],
                pool.variance,
            )
        tails, own, varied = variance.tails or Tails(), variances.mean(), variances > ROUNDOFF**2 * self._zero.value
        # The pools can miss the same rare views as the sample behind σ², and miss more of them if they are few.
        above = tails.above._replace(reach=tails.above.reach * max(1, _BATCHES / n_pools))
        of_population, of_pools = [], []
        for size, drawn in zip(sizes, spreads, strict=True):
            missed = Tails(Tail(), above, 0.0, tails.at_least)
            of_population.append(Estimate.mean_of(drawn.mean(axis=1) * size).with_tails(missed) / size)
            # Each pool counts alike, or the one with the rarest views would drown the others.
            scaled = drawn[varied] / variances[varied, None] * own if varied.any() else drawn
            of_pools.append(Estimate.mean_of(scaled.ravel()))
        return [PlugInExcess(of_population, variance), PlugInExcess(of_pools, Estimate(own), pooled=True)]

    def _pools(self, n_pools: int, rng: np.random.Generator) -> Iterator[tuple[Counts, Floats, Counts, Floats, Floats]]:
        n_x, n_z = _POOL_SHAPE
        for some in chunks(n_pools, _POOLS_AT_ONCE):
            count = some.stop - some.start
            rows, columns = self._proposal.draw(count * n_x, rng, "x"), self._proposal.draw(count * n_z, rng, "z")
            f_z = self._problem.f_z(columns.z)
            for i, j in zip(chunks(count * n_x, n_x), chunks(count * n_z, n_z), strict=True):
                yield rows.x[i], rows.weights[i], columns.z[j], columns.weights[j], f_z[j]

    def _n_rows(self, n_landmarks: int) -> int:
        return _REDUCED_ROWS if self._reduces else max(_FEWEST_ROWS, _ROWS_PER_LANDMARK * n_landmarks)

    def _full_fit(self, n_rows: int, rng: np.random.Generator) -> Callable[[Counts], _Fit]:
        views = self._proposal.draw(2 * n_rows, rng, "x")
        (aim, held_aim), (mass, held_mass) = (
            np.split(self._problem.f_x(views.x), 2),
            np.split(views.weights / n_rows, 2),
        )

        def fit_to(landmarks: Counts) -> _Fit:
            seen, held = np.split(odds_of(self._critic, views.x, landmarks), 2)

            def fit(columns: slice) -> tuple[float, float]:
                weights, residuals = readout.fit_ridge_loo([seen[:, columns]], aim, self._precision, mass)
                # Odds with a heavy tail can make a fit far worse than w = 0, which the best readout never is.
                errors = held[:, columns] @ weights - held_aim, held_aim
                return float(mass @ residuals**2), min(float(held_mass @ each**2) for each in errors)

            return fit

        return fit_to

    def _reduced_fit(self, n_rows: int, rng: np.random.Generator) -> Callable[[Counts], _Fit]:
        """With one topic a document φ* = Lπ, so the moments of (π, f_X), K + 1 numbers square, stand for the sample."""
        model = self._problem.model

        def moments() -> Floats:
            views = self._proposal.draw(n_rows, rng, "x")
            values = np.column_stack([model.posterior(views.x), self._problem.f_x(views.x)])
            return np.asarray(np.linalg.qr(np.sqrt(views.weights / n_rows)[:, None] * values, mode="r"))

        seen, held = moments(), moments()

        def fit_to(landmarks: Counts) -> _Fit:
            lifts = np.exp(model.log_likelihood(landmarks) - model.log_prob(landmarks)[:, None]).T

            def fit(columns: slice) -> tuple[float, float]:
                weights, _ = readout.solve(
                    seen[:, :-1] @ lifts[:, columns], seen[:, -1], np.ones(len(seen)), 0.0, ROUNDOFF
                )
                error = np.append(lifts[:, columns] @ weights, -1.0)
                return float(np.sum((seen @ error) ** 2)), float(np.sum((held @ error) ** 2))

            return fit

        return fit_to


def _grouped_mean(values: Floats, n_groups: int) -> Estimate:
    """The mean of values whose runs, as `np.array_split` cuts them, are independent of each other."""
    mean = float(values.mean())
    sums = np.array([group.sum() for group in np.array_split(values - mean, n_groups)])
    return Estimate(mean, Estimate.mean_of(sums * n_groups / len(values)).stderr, n_groups)
