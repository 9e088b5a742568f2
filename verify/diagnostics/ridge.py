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


def least_objective(features: Floats, target: Floats, mass: Floats, penalties: Floats) -> Floats:
    """min over w of E[(w·φ − target)²] + penalty·‖w‖², for each penalty."""
    weights = fit(np.sqrt(len(mass) * mass)[:, None] * features, np.sqrt(len(mass) * mass) * target, penalties)
    return np.asarray(mass @ (features @ weights - target[:, None]) ** 2 + penalties * (weights**2).sum(axis=0))


def inflation(features: Floats, n_labels: int, penalties: Floats) -> Floats:
    """(1 + B²/(n·penalty))², where B is the largest ‖φ‖ over every view that can occur.

    The mean squared error on a new label is at most this times the population's least objective.
    """
    return np.asarray((1 + (features**2).sum(axis=1).max() / (n_labels * penalties)) ** 2)
