"""Arithmetic on logarithms that keeps true zeros as −inf and loses nothing to underflow."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from topicsim.data import Floats, chunks
from topicsim.threads import in_pieces

# Factors under e^-350 are dropped, so that no product is subnormal. That cannot move a sum over e^-290.
_LOG_NEGLIGIBLE = -350.0
_TRUSTED = np.exp(-290.0)
_CACHE_ENTRIES = 2**16
_LOG_COST = 2.0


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


def log_in_place(values: Floats) -> Floats:
    """The logarithm of a large matrix, on every core."""

    def work(rows: slice) -> None:
        with np.errstate(divide="ignore"):
            np.log(values[rows], out=values[rows])

    in_pieces(work, len(values), _LOG_COST * values.shape[1])
    return values


def log_inner(left: Floats, right: Floats) -> Floats:
    """log(exp(left) @ exp(right).T): one matrix product, with entries that underflow redone in logs."""
    (left_scaled, left_shift), (right_scaled, right_shift) = _scaled(left), _scaled(right)
    result = left_scaled @ right_scaled.T
    columns = cache(lambda: np.array(right.T, order="C"))

    def finish(piece: slice) -> None:
        # In blocks that stay in the cache from one pass to the next.
        for part in chunks(piece.stop - piece.start, _CACHE_ENTRIES // max(len(right), 1)):
            rows = slice(piece.start + part.start, piece.start + part.stop)
            block, doubtful = result[rows], None
            if block.min(initial=1) < _TRUSTED:
                doubtful = block < _TRUSTED
                np.maximum(block, _TRUSTED, out=block)
            np.log(block, out=block)
            block += left_shift[rows]
            block += right_shift.T
            if doubtful is not None:
                from topicsim.kernels.inner import redo

                redo(np.array(left[rows], order="C"), columns(), doubtful, block)

    in_pieces(finish, len(left), _LOG_COST * len(right))
    return result


def _scaled(values: Floats) -> tuple[Floats, Floats]:
    shift = values.max(axis=1, keepdims=True)
    shift[np.isneginf(shift)] = 0.0
    shifted = values - shift
    return np.where(shifted > _LOG_NEGLIGIBLE, np.exp(np.maximum(shifted, _LOG_NEGLIGIBLE)), 0.0), shift
