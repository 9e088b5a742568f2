"""The risks of a landmark embedding over random draws of the landmarks, found by really drawing them."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from topicsim.data import Floats, Ints, NegativeOdds, chunks
from topicsim.estimate import Estimate
from topicsim.population import readout
from topicsim.population.readout import Precision
from topicsim.roundoff import ROUNDOFF, of_a_square

FEATURES = ("odds", "log")
# Costly draws stop once the mean risk has this standard error, as a share of E[f²].
USUAL_STDERR = 0.0025
USUAL_DRAWS = 256
# The plug-in readout's excess is measured on this many batches of this many draws.
BATCHES = _DRAWS_PER_BATCH = 128
# A column that is drawn this often on average is missing from under 1e-17 of the draws.
_ALL_BUT_CERTAIN = 40
_CELLS_AT_ONCE, _CELLS_IN_CACHE, _MOST_KNOWN_FITS = 2**18, 2**15, 2**15


@dataclass(frozen=True)
class DrawnRisks:
    """The best linear risk on each draw of landmarks, and its `mean`. It never exceeds `ceiling`.

    On a table each draw's risk is exact, but for its `roundoff`, and the `plug_in` readout's risk is known too. On a
    sample each is that of a held-out fit, and so on average too high. The draws then fall into `n_groups` runs that
    share a sample of views, and `unexplained` is the mean excess over ε_X as a share of E[f_X²].
    """

    mean: Estimate
    best: Floats
    roundoff: Floats
    ceiling: float
    plug_in: Floats | None = None
    n_groups: int | None = None
    unexplained: Estimate | None = None

    def mean_of(self, values: Floats) -> Estimate:
        """The mean of anything that has a value for each of these draws."""
        return grouped_mean(values, self.n_groups) if self.n_groups else Estimate.mean_of(values)


class PlugInExcess(NamedTuple):
    """E[plug-in risk] − risk(μ) for several M, and the σ² that M times each should equal.

    If `pooled`, both belong to the law that some sampled views make up, and not to the population.
    """

    excesses: list[Estimate]
    variance: Estimate
    pooled: bool = False


class LandmarkDraws(ABC):
    """One critic's embedding, with landmarks drawn from P_Z. For one `rng`, every critic meets the same landmarks.

    An undecided check may multiply the draws by each of the `efforts`. Unless the features are `is_bounded`, a sampled
    risk has no upper limit.
    """

    efforts: tuple[int, ...] = 1, 4, 16, 64
    is_bounded = True

    @abstractmethod
    def landmarks(self, n_landmarks: int, n_draws: int, rng: np.random.Generator) -> Iterator[Any]:
        """The draws that `risks` makes from this generator: a table's column numbers, or else documents."""

    @abstractmethod
    def risks(self, n_landmarks: int, n_draws: int, rng: np.random.Generator) -> DrawnRisks:
        """The best linear risk on each of so many draws."""

    def affordable_risks(
        self, n_landmarks: int, n_draws: int, effort: int, stderr: float, rng: np.random.Generator
    ) -> DrawnRisks:
        """`risks` of `effort` times as many draws. If they are costly, of as many as time allows or `stderr` needs."""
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


def finite_logs(log_odds: Floats) -> Floats:
    if np.isneginf(log_odds).any():
        raise NegativeOdds('features="log" needs positive odds, and these are 0 for some view and landmark')
    return log_odds


class TableDraws(LandmarkDraws):
    """A readout's risk is `floor` plus its mean squared distance from `target`. `f_z` gives the plug-in weights.

    `merged` is what `Population.merged` gives for the `table`.
    """

    def __init__(
        self, table: Any, odds: Floats, precision: Precision, target: Floats, floor: float, f_z: Floats, merged: Any
    ) -> None:
        p_x, p_z = self._p_x, self._p_z = table.p_x, table.p_z
        self.features, self._precision, self._merged = odds, precision, merged
        self._target, self._floor, self._f_z = target, floor, f_z
        self._sizes = np.sqrt(p_x @ odds**2) + precision.in_logs
        digest = hashlib.sha256()
        for array in (p_x, target, odds, [floor, *precision]):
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
        if (certain := self._p_z * n_landmarks > _ALL_BUT_CERTAIN).any():
            ceiling = min(ceiling, sum(self.best_with(certain)))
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
        n_batches, bias = BATCHES * effort * (3 if sure else 1), self._limit_risk - risk.value
        spreads = (Estimate.mean_of(self._pool.spreads(size, n_batches, rng)) for size in sizes)
        return [PlugInExcess([spread + bias for spread in spreads], variance)]

    def best_with(self, present: NDArray[np.bool_]) -> tuple[float, float]:
        """The best linear risk with these columns as landmarks, and its round-off."""
        best, size = self._fits_of(present[None])[0].tolist()
        return best, of_a_square(best, self._precision.relative * size + self._label_shift)

    def _counts(self, n_landmarks: int, n_draws: int, rng: np.random.Generator) -> Iterator[Floats]:
        """How often each column is drawn, for a block of draws at a time.

        The landmarks of g* are drawn first. Each is then one of the views that it stands for, by their chances.
        """
        from topicsim.kernels.multinomial import Multinomial  # numba is slow to import

        (least, columns), (of_words,) = self._merged, rng.spawn(1)
        law, is_shared = Multinomial(least.p_z, n_landmarks), np.bincount(columns) > 1
        for some in chunks(n_draws, _CELLS_AT_ONCE // max(least.joint.shape)):
            drawn = law.counts(some.stop - some.start, rng)
            for rows in chunks(len(drawn), _CELLS_AT_ONCE // max(self.features.shape)):
                counts = drawn[rows].take(columns, axis=1)
                for column in np.flatnonzero(is_shared & drawn[rows].any(axis=0)):
                    chances, totals = self._p_z[columns == column], drawn[rows, column].astype(np.int64)
                    counts[:, columns == column] = of_words.multinomial(totals, chances / chances.sum())
                yield counts

    def _risks_of(self, counts: Floats, n_landmarks: int) -> Floats:
        weights = counts * self._f_z / n_landmarks
        best, best_size = self._fits_of(counts > 0).T
        plug_in = self._floor + (weights @ self.features.T - self._target) ** 2 @ self._p_x
        # A readout's round-off is the features' precision times the size of its terms, which may cancel.
        shift = self._precision.relative * np.maximum(best_size, np.abs(weights) @ self._sizes)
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
            for some in chunks(len(alike), max(1, _CELLS_AT_ONCE // (len(self.features) * number + 1))):
                fits[alike[some]] = self._fit(np.nonzero(present[first[alike[some]]])[1].reshape(-1, number))
        if len(self._fits) < _MOST_KNOWN_FITS:
            self._fits.update(zip(distinct[new].tolist(), map(tuple, fits[new].tolist()), strict=True))
        return fits[places]

    def _fit(self, columns: Ints) -> Floats:
        """`Table.linear_fit` for each row of column numbers, at once."""
        root = np.sqrt(self._p_x)
        features, target = root * self.features.T[columns], root * self._target
        weights = readout.solve_each(features, target, self._precision)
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


def grouped_mean(values: Floats, n_groups: int) -> Estimate:
    """The mean of values whose runs, as `np.array_split` cuts them, are independent of each other."""
    mean = float(values.mean())
    sums = np.array([group.sum() for group in np.array_split(values - mean, n_groups)])
    return Estimate(mean, Estimate.mean_of(sums * n_groups / len(values)).stderr, n_groups)
