"""Arithmetic on logarithms and log odds that keeps true zeros as −inf and loses nothing to underflow."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from topicsim.data import Floats, Ints, chunks
from topicsim.data import to_odds as to_odds
from topicsim.limits import in_pieces

# Factors under e^-670 are dropped, which cannot move a sum over e^-610.
_LOG_DROPPED = -670.0
_TRUSTED = np.exp(-610.0)
# Subnormal numbers are slow, so where products can be that small, one side is first multiplied by this.
_LIFT = 2.0**940
# A row whose largest logarithm is within this of 0 needs no shift.
_MODERATE = 10.0
_CACHE_ENTRIES = 2**15
_LOG_COST = 2.0  # nanoseconds for one logarithm
# Where two log odds are closer than this, their divergence comes from its Taylor series.
_SERIES_RADIUS = 1e-3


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


def draw_columns(log_weights: Floats, rng: np.random.Generator) -> Ints:
    """One column for each row, in proportion to its weight."""
    cumulative = np.cumsum(np.exp(log_weights - log_weights.max(axis=1, keepdims=True)), axis=1)
    points = (1 - rng.random((len(cumulative), 1))) * cumulative[:, -1:]  # above 0, so a weight of 0 is never drawn
    return np.asarray((cumulative < points).sum(axis=1), dtype=np.int64)


def log_in_place(values: Floats) -> Floats:
    """The logarithm of a large matrix, on every core."""

    def work(rows: slice) -> None:
        with np.errstate(divide="ignore"):
            np.log(values[rows], out=values[rows])

    in_pieces(work, len(values), _LOG_COST * values.shape[1])
    return values


def log_inner(left: Floats, right: Floats) -> Floats:
    """log(exp(left) @ exp(right).T): one matrix product, with the rows that underflow redone in logs."""
    (left_scaled, left_shift, left_least), (right_scaled, right_shift, right_least) = _scaled(left), _scaled(right)
    shifted = left_shift.any() or right_shift.any()
    if left_least + right_least > np.log(_TRUSTED):  # then no term underflows, and a 0 is a true one
        result = log_in_place(left_scaled @ right_scaled.T)
        return np.add(np.add(result, left_shift, out=result), right_shift.T, out=result) if shifted else result
    from topicsim.kernels.vectors import shifted_sums, tiled

    result = left_scaled @ (right_scaled * _LIFT).T
    # Rows with the same largest entry go together, and then most terms are negligible for a whole tile.
    order = np.argsort(right.argmax(axis=1), kind="stable")
    tiles, places = tiled(right[order]), np.argsort(order)

    def in_logs(rows: Floats, out: Floats | None = None) -> Floats:
        """A log-sum-exp, which is slower than the product but cannot underflow."""
        sums, shifts = np.empty((2, len(rows) * len(tiles) // rows.shape[1], tiles.shape[1]))
        shifted_sums(np.array(rows, order="C"), tiles, sums, shifts)
        np.add(np.log(sums, out=sums), shifts, out=sums)
        return np.take(sums.reshape(len(rows), -1), places, axis=1, out=out, mode="clip")

    def finish(piece: slice) -> None:
        # In blocks that stay in the cache from one pass to the next.
        for part in chunks(piece.stop - piece.start, _CACHE_ENTRIES // max(len(right), 1)):
            rows = slice(piece.start + part.start, piece.start + part.stop)
            block = result[rows]
            doubtful = np.flatnonzero(block.min(axis=1, initial=np.inf) < _TRUSTED * _LIFT)
            if 2 * len(doubtful) > len(block):
                in_logs(left[rows], out=block)
                continue
            block[doubtful] = 1.0
            block *= 1 / _LIFT
            np.log(block, out=block)
            if shifted:
                block += left_shift[rows]
                block += right_shift.T
            if len(doubtful):
                block[doubtful] = in_logs(left[rows][doubtful])

    in_pieces(finish, len(left), _LOG_COST * len(right))
    return result


def _scaled(values: Floats) -> tuple[Floats, Floats, float]:
    """exp(values − shift); each row's shift, which is 0 if its largest value is moderate; and the least finite log."""
    shift = values.max(axis=1, keepdims=True)
    shift[np.isneginf(shift) | (np.abs(shift) < _MODERATE)] = 0.0
    scaled = values - shift
    dropped, least = scaled <= _LOG_DROPPED, float(scaled.min(initial=0, where=scaled > -np.inf))
    np.exp(np.maximum(scaled, _LOG_DROPPED, out=scaled), out=scaled)
    return np.multiply(scaled, ~dropped, out=scaled), shift, least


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
