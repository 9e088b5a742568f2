"""A critic normalised row by row, g̃ = ĝ/E_Z[ĝ], on a table or a sample.

Each argument has a row for each view X. `mass` is what each view Z weighs in a mean over P_Z, and `true` and
`learned` are log odds.
"""

import numpy as np
from scipy.special import logsumexp

from topicsim.data import Floats
from topicsim.logspace import log


def shift_of_mu(mass: Floats, true: Floats, learned: Floats, f_z: Floats) -> Floats:
    """μ̃ − μ for each row; 0 where ĝ is 0 throughout, and cannot be normalised."""
    first, second = (np.exp(_log_law(mass, scores)) for scores in (true, learned))
    mu = (first * f_z).sum(axis=-1, keepdims=True)
    return np.asarray(((second - first) * (f_z - mu)).sum(axis=-1))


def divergence(mass: Floats, true: Floats, learned: Floats) -> Floats:
    """E[log(g*/g̃) | X] for each row."""
    first, second = _log_law(mass, true), _log_law(mass, learned)
    with np.errstate(invalid="ignore"):
        terms = np.where(np.isneginf(second), np.inf, np.exp(first) * (first - second))
    return np.asarray(np.where(np.isneginf(first), 0.0, terms).sum(axis=-1).clip(min=0.0))


def _log_law(mass: Floats, scores: Floats) -> Floats:
    logs = log(mass) + scores
    with np.errstate(divide="ignore"):
        total = logsumexp(logs, axis=-1, keepdims=True)
    return np.asarray(logs - np.where(np.isneginf(total), 0.0, total))
