"""How many digits can be trusted: of float64 arithmetic, and of a critic's scores. Every tolerance starts here.

The precision of scores, or of any features, comes from their type. It can also come from an attribute `odds_precision`:
the machine epsilon of the arithmetic behind scores that were cast to a wider type. The values themselves cannot tell,
since an exact 0.25 looks like a rounded one.
"""

from typing import Any

import numpy as np

from topicsim.data import Counts, Floats, check_critic, has_odds
from topicsim.parameters import check_number

MACHINE_EPSILON = float(np.finfo(np.float64).eps)
# A table's sums, and odds, are good to this, relative to the size of their terms.
ROUNDOFF = 1e-12
# Under this, a product of float64 numbers has lost digits to underflow.
SMALLEST_RELATIVE = 1e-280
# By name, since torch and JAX have types of their own, and NumPy has no bfloat16.
_EPSILONS = {"bfloat16": 2.0**-7, "float16": 2.0**-10, "float32": 2.0**-23}
# A float32 score has been through a few roundings. In a 16-bit one the last rounding outweighs the others.
_ROUNDINGS_OF_32_BITS, _ROUNDINGS_OF_16_BITS = 16, 2


def of_probabilities(*log_probs: Floats) -> float:
    """The relative error of a product or ratio of such probabilities: exp makes the round-off in log P relative."""
    largest = (float(np.abs(logs[np.isfinite(logs)]).max(initial=0)) for logs in log_probs)
    return sum(MACHINE_EPSILON * max(100, 4 * size) for size in largest)


def of_a_square(square: Any, shift: Any) -> Any:
    """How far a mean square can move, if its root is off by `shift`."""
    return shift * (2 * np.sqrt(square) + shift)


def epsilon_of(values: Any, source: object = None) -> float:
    """The machine epsilon of an array's type or, if it is larger, the one that their `source` declares."""
    types = getattr(values, "dtypes", None)  # a DataFrame has one for each column
    if not hasattr(types, "index"):
        types = [values.dtype if hasattr(values, "dtype") else np.asarray(values).dtype]
    of_types = (_EPSILONS.get(str(each).lower().rpartition(".")[2], MACHINE_EPSILON) for each in types)  # type: ignore[union-attr]
    return max(check_number(getattr(source, "odds_precision", 0.0), "odds_precision", 0, 1), *of_types, MACHINE_EPSILON)


def epsilon_of_critic(critic: Any, x: Counts, z: Counts) -> float:
    """The machine epsilon of a critic's scores. It scores a few of these views, to show their type."""
    return epsilon_of((critic.odds if has_odds(check_critic(critic)) else critic.log_odds)(x[:2], z[:2]), critic)


def precision_of(values: Any, source: object = None) -> float:
    """The relative error that a fit allows for in these features."""
    return _with_roundings(epsilon_of(values, source))


def precision_of_critic(critic: Any, x: Counts, z: Counts) -> float:
    """The relative error that a fit allows for in the critic's odds. None means g*."""
    return ROUNDOFF if critic is None else _with_roundings(epsilon_of_critic(critic, x, z))


def _with_roundings(epsilon: float) -> float:
    roundings = _ROUNDINGS_OF_16_BITS if epsilon >= _EPSILONS["float16"] / 2 else _ROUNDINGS_OF_32_BITS
    return max(ROUNDOFF, roundings * epsilon)
