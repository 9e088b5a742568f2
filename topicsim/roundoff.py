"""How far float64 can be trusted. Every tolerance starts from one of these."""

from typing import Any

import numpy as np

from topicsim.data import Floats

MACHINE_EPSILON = float(np.finfo(np.float64).eps)
# A table's sums, and odds, are good to this, relative to the size of their terms.
ROUNDOFF = 1e-12
# Under this, a product of float64 numbers has lost digits to underflow.
SMALLEST_RELATIVE = 1e-280


def of_probabilities(*log_probs: Floats) -> float:
    """The relative error of a product or ratio of such probabilities: exp makes the round-off in log P relative."""
    largest = (float(np.abs(logs[np.isfinite(logs)]).max(initial=0)) for logs in log_probs)
    return sum(MACHINE_EPSILON * max(100, 4 * size) for size in largest)


def of_a_square(square: Any, shift: Any) -> Any:
    """How far a mean square can move, if its root is off by `shift`."""
    return shift * (2 * np.sqrt(square) + shift)
