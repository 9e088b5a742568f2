"""How many digits of a critic's scores, or of any features, are signal.

It comes from their type, or from an attribute `odds_precision`: the machine epsilon of the arithmetic behind scores
that were cast to a wider type. The values cannot tell, since an exact 0.25 looks like a rounded one.
"""

from typing import Any

import numpy as np

from topicsim.data import Counts, check_critic, has_odds
from topicsim.parameters import check_number
from topicsim.roundoff import MACHINE_EPSILON, ROUNDOFF

# By name, since torch and JAX have types of their own, and NumPy has no bfloat16.
_EPSILONS = {"bfloat16": 2.0**-7, "float16": 2.0**-10, "float32": 2.0**-23}
# A float32 score has been through a few roundings. In a 16-bit one the last rounding outweighs the others.
_ROUNDINGS_OF_32_BITS, _ROUNDINGS_OF_16_BITS = 16, 2


def epsilon_of(values: Any, source: object = None) -> float:
    """The machine epsilon of an array's type or, if it is larger, the one that their `source` declares."""
    types = getattr(values, "dtypes", None)  # a DataFrame has one for each column
    if not hasattr(types, "index"):
        types = [values.dtype if hasattr(values, "dtype") else np.asarray(values).dtype]
    of_types = (_EPSILONS.get(str(each).lower().rpartition(".")[2], MACHINE_EPSILON) for each in types)  # type: ignore[union-attr]
    return max(check_number(getattr(source, "odds_precision", 0.0), "odds_precision", 0, 1), *of_types, MACHINE_EPSILON)


def epsilon_of_critic(critic: Any, x: Counts, z: Counts) -> float:
    """The critic scores a few of these views, to show its type."""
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
