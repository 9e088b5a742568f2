"""The spectral loss over a table, and its least value at a given rank by alternating least squares."""

import math

import numpy as np

from topicsim import Table
from topicsim.data import Floats

_MOST_SWEEPS = 1024
# How many times more of its square a random start may put on a dropped direction than on a kept one.
_BAD_START = 1e14


class SpectralLoss:
    """A critic g is held as √(P(x)P(z))·g(x, z), which stays moderate however rare the views are."""

    def __init__(self, table: Table) -> None:
        self.scale: Floats = np.outer(np.sqrt(table.p_x), np.sqrt(table.p_z))
        self._joint: Floats = table.joint / np.where(self.scale > 0, self.scale, 1.0)

    def __call__(self, scaled: Floats) -> float:
        """E_⊗[g²] − 2·E[g(X, Z)]."""
        return float((scaled**2).sum() - 2 * (self._joint * scaled).sum())

    def minimise(self, rank: int, n_sweeps: int, rng: np.random.Generator) -> Floats:
        """Fit g = η(x)·ψ(z). Once one factor is whitened, the best other one is its mean given the view."""
        psi = rng.standard_normal((self._joint.shape[1], rank))
        for _ in range(n_sweeps):
            eta = np.linalg.qr(self._joint @ np.linalg.qr(psi).Q).Q
            psi = self._joint.T @ eta
        return np.asarray(eta @ psi.T)


def sweeps_for(squares: Floats, rank: int, wanted: float) -> tuple[int, float]:
    """How many sweeps bring the loss within `wanted` of its least value, and what they may still leave.

    With squared singular values s, a sweep shrinks the share of a dropped direction j against a kept one i
    by (s_j/s_i)², and confusing the two costs s_i − s_j. So near ties converge slowly, but cost little.
    """
    kept, dropped = squares[:rank, None], squares[rank:]
    ratios = dropped / np.where(kept > 0, kept, math.inf)
    n_sweeps = 2
    while True:
        leftover = float(((kept - dropped) * np.minimum(1, _BAD_START * ratios ** (2 * n_sweeps - 1))).sum())
        if leftover <= wanted or n_sweeps >= _MOST_SWEEPS:
            return n_sweeps, leftover
        n_sweeps *= 2
