"""Risks over random draws of landmarks, found by really drawing them."""

import hashlib
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from topicsim import Critic, Estimate, Table
from topicsim.data import Floats, Ints
from topicsim.readout import precision_of
from topicsim.roundoff import ROUNDOFF, of_a_square
from verify.problems import Subject, table_for

_DRAWS_PER_BATCH = 128
_MOST_CELLS = 2**18
_MOST_FITS = 2**15

_Fits = dict[bytes, tuple[float, float]]
_LATEST_FITS: WeakKeyDictionary[Table, tuple[bytes, _Fits]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Risks:
    """For each draw: the two readouts' exact risks, and how far round-off can have moved them."""

    best: Floats
    plug_in: Floats
    roundoff: Floats


class TableDraws:
    """Landmarks drawn from P_Z over a table. `f_z` gives the plug-in weights."""

    def __init__(self, table: Table, odds: Floats, f_z: Floats) -> None:
        self.table, self._odds, self._f_z = table, odds, f_z
        self._precision = precision_of(self._odds)
        self._sizes = np.sqrt(table.p_x @ self._odds**2)
        self._fits = _known_fits(table, odds)
        self.second_moment = table.risk(np.zeros(len(table.p_x)))
        self.limit_risk = table.risk(self._odds @ (table.p_z * f_z))

    @classmethod
    def of(cls, subject: Subject, critic: Critic | None = None) -> "TableDraws":
        table = table_for(subject, critic)
        return cls(table, table.odds(critic), subject.landmark_labels(merge=critic is None))

    @classmethod
    def aimed_at(cls, target: Floats, table: Table, odds: Floats) -> "TableDraws":
        """The risks are then E[(w·φ − target)²]."""
        aimed = Table(table.joint, np.broadcast_to(target[:, None], table.joint.shape))
        return cls(aimed, odds, aimed.f_z)

    def risks(self, n_landmarks: int, n_draws: int, rng: np.random.Generator) -> Risks:
        step = max(1, _MOST_CELLS // max(self._odds.shape))
        blocks = [
            self._risks_of(rng.multinomial(n_landmarks, self.table.p_z, min(step, n_draws - start)), n_landmarks)
            for start in range(0, n_draws, step)
        ]
        return Risks(*np.hstack(blocks))

    def best_with(self, present: NDArray[np.bool_]) -> tuple[float, float]:
        """The best linear risk with these columns as landmarks, and its round-off."""
        best, size = self._fits_of(present[None])[0]
        return best, of_a_square(best, self._precision * size) + ROUNDOFF * self.second_moment

    def spread(self, n_landmarks: int, n_batches: int, rng: np.random.Generator) -> Estimate:
        """E[(w·φ − E w·φ)²] for the plug-in readout."""
        pool = Pool(self._odds * self._f_z, self.table.p_x, self.table.p_z)
        return Estimate.mean_of(np.array([pool.spread(n_landmarks, rng) for _ in range(n_batches)]))

    def _risks_of(self, counts: Ints, n_landmarks: int) -> Floats:
        table, weights = self.table, counts * self._f_z / n_landmarks
        best, best_size = np.array(self._fits_of(counts > 0)).T
        plug_in = table.risk(table.f_x) + (weights @ self._odds.T - table.f_x) ** 2 @ table.p_x
        # A readout's round-off is the features' precision times the size of its terms, which may cancel.
        shift = self._precision * np.maximum(best_size, np.abs(weights) @ self._sizes)
        return np.array([best, plug_in, of_a_square(best, shift) + ROUNDOFF * self.second_moment])

    def _fits_of(self, present: NDArray[np.bool_]) -> list[tuple[float, float]]:
        """The best readout's risk and size for each row. They depend only on which landmarks occur."""
        packed = np.packbits(present, axis=1)
        fits = []
        for draw, key in enumerate(packed.view(f"V{packed.shape[1]}").ravel().tolist()):
            if (found := self._fits.get(key)) is None:
                fit = self.table.linear_fit(self._odds[:, present[draw]], precision=self._precision)
                found = fit.risk, float(np.abs(fit.weights) @ self._sizes[present[draw]])
                if len(self._fits) < _MOST_FITS:
                    self._fits[key] = found
            fits.append(found)
        return fits


def _known_fits(table: Table, odds: Floats) -> _Fits:
    """Checks on one table share their fits, for as long as its numbers and the odds stay the same."""
    digest = hashlib.sha256()
    for array in (table.joint, table.f, odds):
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
        # rng.choice would check and sum the law again for every batch.
        self._cdf, self._tilted_cdf = (np.cumsum(law) / np.cumsum(law)[-1] for law in (p_z, p_z * self._tilt))
        self._uniform, self._rows = not np.ptp(p_z), np.arange(_DRAWS_PER_BATCH)

    def spread(self, n_landmarks: int, rng: np.random.Generator) -> float:
        """The mean squared deviation over a batch of draws, by importance sampling.

        Under LDA with a small α, much of it comes from landmarks too rare to be drawn, and a plain
        average would refute a true statement. So one landmark of each draw is tilted towards large
        terms, and the draw is weighted back: the estimate stays unbiased, and is bounded.
        """
        counts = self._counts(n_landmarks - 1, rng)
        counts[self._rows, self._tilted_cdf.searchsorted(rng.random(_DRAWS_PER_BATCH), "right")] += 1
        shares = counts / n_landmarks
        deviations = shares @ self._deviations
        return float(np.vecdot(deviations, deviations) @ (1 / (shares @ self._tilt))) / _DRAWS_PER_BATCH

    def _counts(self, n_landmarks: int, rng: np.random.Generator) -> Ints:
        """A multinomial draw costs as much as there are columns, so few landmarks are drawn one by one."""
        size = len(self._p_z)
        if n_landmarks > size:
            return rng.multinomial(n_landmarks, self._p_z, _DRAWS_PER_BATCH)
        shape = (_DRAWS_PER_BATCH, n_landmarks)
        drawn = rng.choice(size, shape) if self._uniform else self._cdf.searchsorted(rng.random(shape), "right")
        cells = (drawn + size * self._rows[:, None]).ravel()
        return np.bincount(cells, minlength=_DRAWS_PER_BATCH * size).reshape(-1, size)
