"""Weighted least squares that does not fit round-off."""

from typing import Any, NamedTuple

import numpy as np

from topicsim.data import Floats
from topicsim.display import Displayed
from topicsim.roundoff import ROUNDOFF

# For bfloat16, float16 and float32, by the bits in the significand: a few of that type's roundings.
_PRECISIONS = {8: 2.0**-6, 11: 2.0**-8, 24: 2.0**-19}
_MANY = 8


class _Fit(NamedTuple):
    risk: float
    weights: Floats
    rank: int


class LinearFit(Displayed, _Fit):
    """The best readout w·features, with no intercept: (`risk`, `weights`, `rank`).

    `rank` counts the directions above round-off.
    """

    def __str__(self) -> str:
        return f"{self._summary()}\nweights: {self.weights}"

    def _summary(self) -> str:
        return f"risk {self.risk:.6g}, from {len(self.weights)} features of rank {self.rank}."

    def _rows(self) -> list[dict[str, Any]]:
        return [{"feature": feature, "weight": weight} for feature, weight in enumerate(self.weights)]


def precision_of(features: Floats) -> float:
    """The relative precision of features, read from their values so that a cast to float64 hides nothing.

    They have a type's precision if their logarithms all lie on its grid. If they lie on a grid
    themselves they may be simple fractions, so that counts as float32, and whole numbers as exact,
    unless they fill a shorter significand as only rounded numbers do. Signs make no difference.
    """
    values = np.abs(features[features != 0])
    if (values == np.round(values)).all():
        return ROUNDOFF
    logs = np.log(values)
    for bits, precision in _PRECISIONS.items():
        # Near 0 a grid is so fine that every number seems to lie on it.
        if np.abs(logs).max() * 2.0**-bits > ROUNDOFF and _on_grid(logs, 1e-15, bits):
            return precision
    if not _on_grid(values, 0.0, 24):
        return ROUNDOFF
    return next((_PRECISIONS[bits] for bits in (8, 11) if _fills(values, bits)), _PRECISIONS[24])


def solve(features: Floats, target: Floats, mass: Floats, ridge: float, precision: float) -> tuple[Floats, int]:
    """Minimise Σ mass·(features·w − target)² + ridge·‖w‖², and return w with the rank used.

    Errors of relative size `precision` move singular values by at most precision·‖matrix‖_F.
    Directions under that are noise, and fitting them would beat the truth.
    """
    root = np.sqrt(mass)
    matrix = root[:, None] * features
    # Equal column sizes make the rank independent of each landmark's scale.
    scale = np.abs(matrix).max(axis=0, initial=0.0)
    scale[scale == 0] = 1.0
    left, singular, right = np.linalg.svd(matrix / scale, full_matrices=False)
    rank = int((singular > precision * np.linalg.norm(singular)).sum())
    projected = left[:, :rank].T @ (root * target)
    if ridge == 0:
        return right[:rank].T @ (projected / singular[:rank]) / scale, rank
    left, singular, right = np.linalg.svd(singular[:rank, None] * right[:rank] * scale, full_matrices=False)
    return right.T @ (singular / (singular**2 + ridge) * (left.T @ projected)), rank


def fit_closely(features: Floats, target: Floats, precision: float, mass: Floats) -> tuple[Floats, Floats]:
    """Weights near the best, from a large sample of noiseless targets; and the residuals of plain least squares.

    Plain least squares can be far off on a view unlike any in the sample. So each row is left out in
    turn, to choose a penalty, which may be too small to matter. Directions under round-off are dropped.
    """
    root = np.sqrt(mass)
    matrix, aim = root[:, None] * features, root * target
    scale = np.abs(matrix).max(axis=0, initial=0.0)
    scale[scale == 0] = 1.0
    left, singular, right = np.linalg.svd(matrix / scale, full_matrices=False)
    size = float(np.linalg.norm(singular))
    rank = int((singular > precision * size).sum())
    left, singular, right = left[:, :rank], singular[:rank, None], right[:rank]
    kept, projected = singular**2 / (singular**2 + size**2 * np.logspace(-24, 0, 25)), left.T @ aim
    fitted = kept * projected[:, None]
    left_out = (aim[:, None] - left @ fitted) / np.maximum(1 - left**2 @ kept, 1e-12)
    weights = right.T @ (fitted / singular)[:, np.argmin((left_out**2).sum(axis=0))] / scale
    return weights, np.divide(aim - left @ projected, root, out=np.zeros(len(aim)), where=root > 0)


def _fills(values: Floats, bits: int) -> bool:
    """Whether values need just `bits` bits at several scales. Fractions k/2ⁿ need their most at the largest alone."""
    if not _on_grid(values, 0.0, bits):
        return False
    mantissa, exponent = np.frexp(np.unique(values))
    _, counts = np.unique(exponent[np.round(mantissa * 2.0**bits) % 2 == 1], return_counts=True)
    return bool((counts >= _MANY).sum() >= 2)


def _on_grid(values: Floats, slack: float, bits: int) -> bool:
    mantissa, exponent = np.frexp(values)
    rounded = np.ldexp(np.round(mantissa * 2.0**bits), exponent - bits)
    return bool((np.abs(values - rounded) <= slack + 1e-13 * np.abs(values)).all())
