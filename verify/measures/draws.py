"""Risks over random draws of landmarks, found by really drawing them."""

import hashlib
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from topicsim import Critic, Estimate, Table
from topicsim.data import Floats, Ints, chunks
from topicsim.roundoff import ROUNDOFF, of_a_square
from verify.measures.multinomial import Multinomial
from verify.problems import Subject, table_for

_DRAWS_PER_BATCH = 128
_MOST_CELLS, _CACHED_CELLS = 2**18, 2**15
_MOST_FITS = 2**15

_Fits = dict[bytes | int, tuple[float, ...]]
_LATEST_FITS: WeakKeyDictionary[Table, tuple[bytes, _Fits]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Risks:
    """For each draw: the two readouts' exact risks, and how far round-off can have moved them."""

    best: Floats
    plug_in: Floats
    roundoff: Floats


class TableDraws:
    """Landmarks drawn from P_Z over a table. `f_z` gives the plug-in weights, and `precision` is that of the odds."""

    def __init__(self, table: Table, odds: Floats, f_z: Floats, precision: float = ROUNDOFF) -> None:
        self.table, self._odds, self._f_z, self._precision = table, odds, f_z, precision
        self._sizes = np.sqrt(table.p_x @ self._odds**2)
        self._fits = _known_fits(table, odds, precision)
        self._floor = table.risk(table.f_x)
        self.second_moment = table.risk(np.zeros(len(table.p_x)))
        self._label_shift = ROUNDOFF * self.second_moment**0.5
        self.limit_risk = table.risk(self._odds @ (table.p_z * f_z))

    @classmethod
    def of(cls, subject: Subject, critic: Critic | None = None) -> "TableDraws":
        table = table_for(subject, critic)
        return cls(table, table.odds(critic), subject.landmark_labels(merge=critic is None), table.precision(critic))

    @classmethod
    def aimed_at(cls, target: Floats, table: Table, odds: Floats, precision: float) -> "TableDraws":
        """The risks are then E[(w·φ − target)²]."""
        aimed = Table(table.joint, np.broadcast_to(target[:, None], table.joint.shape))
        return cls(aimed, odds, aimed.f_z, precision)

    def risks(self, n_landmarks: int, n_draws: int, rng: np.random.Generator) -> Risks:
        step, landmarks = max(1, _MOST_CELLS // max(self._odds.shape)), Multinomial(self.table.p_z, n_landmarks)
        blocks = [
            self._risks_of(landmarks.counts(min(step, n_draws - start), rng), n_landmarks)
            for start in range(0, n_draws, step)
        ]
        return Risks(*np.hstack(blocks))

    def best_with(self, present: NDArray[np.bool_]) -> tuple[float, float]:
        """The best linear risk with these columns as landmarks, and its round-off."""
        best, size = self._fits_of(present[None])[0].tolist()
        return best, of_a_square(best, self._precision * size + self._label_shift)

    def spread(self, n_landmarks: int, n_batches: int, rng: np.random.Generator) -> Estimate:
        """E[(w·φ − E w·φ)²] for the plug-in readout."""
        pool = Pool(self._odds * self._f_z, self.table.p_x, self.table.p_z)
        return Estimate.mean_of(pool.spreads(n_landmarks, n_batches, rng))

    def _risks_of(self, counts: Floats, n_landmarks: int) -> Floats:
        table, weights = self.table, counts * self._f_z / n_landmarks
        best, best_size = self._fits_of(counts > 0).T
        plug_in = self._floor + (weights @ self._odds.T - table.f_x) ** 2 @ table.p_x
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
            for some in chunks(len(alike), max(1, _MOST_CELLS // (len(self._odds) * number + 1))):
                fits[alike[some]] = self._fit(np.nonzero(present[first[alike[some]]])[1].reshape(-1, number))
        if len(self._fits) < _MOST_FITS:
            self._fits.update(zip(distinct[new].tolist(), map(tuple, fits[new].tolist()), strict=True))
        return fits[places]

    def _fit(self, columns: Ints) -> Floats:
        """`Table.linear_fit` for each row of column numbers, at once: on a small table a call costs more than its SVD.

        A set's numbers must not depend on the others beside it, so every product is a stack of small ones.
        """
        root = np.sqrt(self.table.p_x)
        features, target = root * self._odds.T[columns], root * self.table.f_x
        scale = np.abs(features).max(axis=2)
        scale[scale == 0] = 1.0
        left, singular, right = np.linalg.svd((features / scale[:, :, None]).mT, full_matrices=False)
        kept = singular > self._precision * np.linalg.norm(singular, axis=1, keepdims=True)
        projected = np.divide((target[None] @ left)[:, 0], singular, out=np.zeros_like(singular), where=kept)
        weights = (projected[:, None] @ right)[:, 0] / scale
        excess = (((weights[:, None] @ features)[:, 0] - target) ** 2).sum(axis=1)
        return np.column_stack([self._floor + excess, (np.abs(weights) * self._sizes[columns]).sum(axis=1)])


def _known_fits(table: Table, odds: Floats, precision: float) -> _Fits:
    """Checks on one table share their fits, for as long as its numbers and the odds stay the same."""
    digest = hashlib.sha256()
    for array in (table.joint, table.f, odds, precision):
        digest.update(np.ascontiguousarray(array).data)
    known = _LATEST_FITS.get(table)
    if known is None or known[0] != digest.digest():
        known = _LATEST_FITS[table] = digest.digest(), {}
    return known[1]


class Pool:
    """terms[x, z] = f_Z(z)·g(x, z): what the landmark z alone predicts at x."""

    def __init__(self, terms: Floats, p_x: Floats, p_z: Floats) -> None:
        self._deviations = (np.sqrt(p_x)[:, None] * (terms - (terms @ p_z)[:, None])).T
        squares = (self._deviations**2).sum(axis=1)
        self._p_z = p_z
        self._tilt = 0.5 + 0.5 * squares / (p_z @ squares) if p_z @ squares > 0 else np.ones(len(p_z))

    def spreads(self, n_landmarks: int, n_batches: int, rng: np.random.Generator) -> Floats:
        """The mean squared deviation over each batch of draws, by importance sampling.

        Under LDA with a small α, much of it comes from landmarks too rare to be drawn, and a plain
        average would refute a true statement. So one landmark of each draw is tilted towards large
        terms, and the draw is weighted back: the estimate stays unbiased, and is bounded.
        """
        landmarks = Multinomial(self._p_z, n_landmarks - 1, last=self._p_z * self._tilt)
        sums, ones = np.empty(n_batches), np.ones(self._deviations.shape[1])
        for some in chunks(n_batches, max(1, _CACHED_CELLS // (_DRAWS_PER_BATCH * max(self._deviations.shape)))):
            counts = landmarks.counts(len(sums[some]) * _DRAWS_PER_BATCH, rng)
            deviations = counts @ self._deviations
            squares = np.square(deviations, out=deviations) @ ones
            sums[some] = (squares / (counts @ self._tilt)).reshape(-1, _DRAWS_PER_BATCH).sum(axis=1)
        return sums / (_DRAWS_PER_BATCH * float(n_landmarks))
