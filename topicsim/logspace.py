"""Arithmetic on logarithms that keeps true zeros as −inf and loses nothing to underflow."""

import numpy as np
from numpy.typing import ArrayLike

from topicsim.data import Floats, chunks

# Factors under e^-350 are dropped, so that no product is subnormal. That cannot move a sum over e^-290.
_LOG_NEGLIGIBLE = -350.0
_TRUSTED = np.exp(-290.0)


def log(values: ArrayLike) -> Floats:
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(values), dtype=np.float64)


def log_sum(values: Floats) -> Floats:
    """log Σ exp over the last axis."""
    if values.size == 0:
        return np.full(values.shape[:-1], -np.inf)
    # SciPy's logsumexp takes several times as long, and this is the inner loop of every sampled check.
    largest = values.max(axis=-1)
    shift = np.where(np.isfinite(largest), largest, 0.0)
    return np.asarray(log(np.exp(values - shift[..., None]).sum(axis=-1)) + shift)


def log_inner(left: Floats, right: Floats) -> Floats:
    """log(exp(left) @ exp(right).T): one matrix product, with entries that underflow redone in logs."""
    (left_scaled, left_shift), (right_scaled, right_shift) = _scaled(left), _scaled(right)
    product = left_scaled @ right_scaled.T
    result = log(product) + left_shift + right_shift.T
    doubtful = product < _TRUSTED
    if doubtful.any():
        overlap = np.isfinite(left).astype(np.float32) @ np.isfinite(right).astype(np.float32).T
        rows, columns = np.nonzero(doubtful & (overlap > 0))
        for part in chunks(len(rows), 2**20 // left.shape[1]):
            result[rows[part], columns[part]] = log_sum(left[rows[part]] + right[columns[part]])
    return result


def _scaled(values: Floats) -> tuple[Floats, Floats]:
    shift = values.max(axis=1, keepdims=True)
    shift[np.isneginf(shift)] = 0.0
    shifted = values - shift
    return np.where(shifted > _LOG_NEGLIGIBLE, np.exp(np.maximum(shifted, _LOG_NEGLIGIBLE)), 0.0), shift
