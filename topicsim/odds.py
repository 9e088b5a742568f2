"""Pointwise functions of log odds."""

import numpy as np
from scipy.special import expit

from topicsim.data import Floats, to_odds

__all__ = ["bregman", "softplus", "to_odds"]

_SERIES_RADIUS = 1e-3


def softplus(values: Floats) -> Floats:
    return np.logaddexp(0.0, values)


def bregman(log_true: Floats, log_learned: Floats) -> Floats:
    """B(g*, ĝ) for g log g − (1+g) log(1+g). Half its mean over independent views is Δ.

    It is (1 + g*) times the KL divergence between the coins with odds g* and ĝ. No branch subtracts
    nearly equal numbers, so a Δ of 1e-20 keeps its digits.
    """
    result = np.where(np.isneginf(log_true), softplus(log_learned), np.inf)
    finite = np.isfinite(log_true) & np.isfinite(log_learned)
    true = log_true[finite]
    # The divergence is unchanged when heads and tails swap, so let heads be the rarer side.
    gap = (log_learned[finite] - true) * np.where(true > 0, -1.0, 1.0)
    heads = expit(-np.abs(true))
    spread, skew = heads * (1 - heads), 1 - 2 * heads
    series = spread * gap**2 * (1 / 2 + gap * (skew / 6 + gap * (1 - 6 * spread) / 24))
    near = np.log1p(heads * np.expm1(np.minimum(gap, 1.0)))
    far = softplus(gap - np.abs(true)) - softplus(-np.abs(true))
    divergence = np.where(np.abs(gap) < _SERIES_RADIUS, series, np.where(gap < 1, near, far) - heads * gap)
    result[finite] = (1 + to_odds(true)) * divergence
    return result
