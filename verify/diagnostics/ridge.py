"""Ridge regression at many penalties at once, and the bound on its risk.

The readout minimises mean[(w·φ − y)²] + penalty·‖w‖², with no intercept.
"""

import numpy as np

from topicsim.data import Floats
from topicsim.roundoff import ROUNDOFF


def grid(mean_square: float, precision: float) -> Floats:
    """The penalties to try on features with this E‖φ‖². The least is too large to fit float32 round-off, if any."""
    least = -18 if precision <= ROUNDOFF else -10
    return np.logspace(least, 2, 3 * (2 - least) + 1) * (mean_square or 1.0)


def fit(features: Floats, y: Floats, penalties: Floats) -> Floats:
    """The weights, a column for each penalty."""
    left, singular, right = np.linalg.svd(features, full_matrices=False)
    gains = singular[:, None] / (singular[:, None] ** 2 + len(y) * penalties)
    return np.asarray(right.T @ (gains * (left.T @ y)[:, None]))


def fit_closely(features: Floats, target: Floats, precision: float) -> Floats:
    """Weights near the best, from a large sample of noiseless targets.

    Plain least squares can be far off on a view unlike any in the sample. So each row is left out in
    turn, to choose a penalty, which may be too small to matter. Directions under round-off are dropped.
    """
    scale = np.abs(features).max(axis=0)
    scale[scale == 0] = 1.0
    left, singular, right = np.linalg.svd(features / scale, full_matrices=False)
    size = float(np.linalg.norm(singular))
    rank = int((singular > precision * size).sum())
    left, singular, right = left[:, :rank], singular[:rank, None], right[:rank]
    kept = singular**2 / (singular**2 + size**2 * np.logspace(-24, 0, 25))
    fitted = kept * (left.T @ target)[:, None]
    left_out = (target[:, None] - left @ fitted) / np.maximum(1 - left**2 @ kept, 1e-12)
    return np.asarray(right.T @ (fitted / singular)[:, np.argmin((left_out**2).sum(axis=0))] / scale)


def least_objective(features: Floats, target: Floats, mass: Floats, penalties: Floats) -> Floats:
    """min over w of E[(w·φ − target)²] + penalty·‖w‖², for each penalty."""
    weights = fit(np.sqrt(len(mass) * mass)[:, None] * features, np.sqrt(len(mass) * mass) * target, penalties)
    return np.asarray(mass @ (features @ weights - target[:, None]) ** 2 + penalties * (weights**2).sum(axis=0))


def inflation(features: Floats, n_labels: int, penalties: Floats) -> Floats:
    """(1 + B²/(n·penalty))², where B is the largest ‖φ‖ over every view that can occur.

    The mean squared error on a new label is at most this times the population's least objective.
    """
    return np.asarray((1 + (features**2).sum(axis=1).max() / (n_labels * penalties)) ** 2)
