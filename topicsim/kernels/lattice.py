"""Dynamic programmes over the counts of topics: the product ∏(θ·β_w), and LDA's largest odds.

The product is multiplied out in place, with its monomials in the order of `compositions`. There, raising θ_0 keeps a
monomial's position and raising any other θ_k moves it on, so a step can overwrite the terms from the last to the first.
"""

import math

import numpy as np

from topicsim.data import CsrArrays, Floats, Ints
from topicsim.kernels.compiling import kernel
from topicsim.kernels.vectors import LANES, filled, load, multiply_add, store


@kernel
def in_lanes(
    docs: CsrArrays, rows: Ints, words: Floats, sizes: Ints, lower: Ints, weights: Floats, out: Floats
) -> None:
    """LANES documents at once. `out` gets their coefficients, times `weights` unless that is empty."""
    degree, size, n_topics = len(sizes) - 1, sizes[-1], words.shape[1]
    # The extra row stays 0, and stands for a monomial that does not exist.
    terms, factors = _aligned(size + 1), _aligned(degree * n_topics)
    sums, zero = _aligned(weights.shape[1]), filled(0.0)
    for first in range(0, len(rows), LANES):
        count = min(LANES, len(rows) - first)
        factors[:] = 1.0
        for lane in range(count):
            place = 0
            for entry in range(docs.offsets[rows[first + lane]], docs.offsets[rows[first + lane] + 1]):
                for _ in range(docs.counts[entry]):
                    for k in range(n_topics):
                        factors[place + k, lane] = words[docs.words[entry], k]
                    place += n_topics
        terms[0] = 1.0
        for step in range(degree):
            place, own = step * n_topics, load(factors, step * n_topics)
            for term in range(sizes[step + 1] - 1, -1, -1):
                total = multiply_add(own, load(terms, term), zero) if term < sizes[step] else zero
                for k in range(1, n_topics):
                    total = multiply_add(load(factors, place + k), load(terms, lower[term, k]), total)
                store(terms, term, total)
        for column in range(weights.shape[1]):
            total = zero
            for term in range(size):
                total = multiply_add(filled(weights[term, column]), load(terms, term), total)
            store(sums, column, total)
        found = sums if weights.shape[1] else terms
        for lane in range(count):
            for column in range(out.shape[1]):
                out[first + lane, column] = found[column, lane]


@kernel
def one_by_one(
    docs: CsrArrays, rows: Ints, words: Floats, sizes: Ints, lower: Ints, in_logs: bool, out: Floats
) -> None:
    """For a lattice too large for lanes, or too wide for float64: then `words` and `out` are logarithms."""
    degree, size, n_topics = len(sizes) - 1, sizes[-1], words.shape[1]
    zero, one = (-math.inf, 0.0) if in_logs else (0.0, 1.0)
    terms, factors, parts = np.empty(size + 1), np.empty((degree, n_topics)), np.empty(n_topics)
    for index, row in enumerate(rows):
        factors[:], terms[:], place = one, zero, 0
        for entry in range(docs.offsets[row], docs.offsets[row + 1]):
            for _ in range(docs.counts[entry]):
                for k in range(n_topics):
                    factors[place, k] = words[docs.words[entry], k]
                place += 1
        terms[0] = one
        for step in range(degree):
            for term in range(sizes[step + 1] - 1, -1, -1):
                if in_logs:
                    for k in range(n_topics):
                        parts[k] = factors[step, k] + terms[lower[term, k]]
                    terms[term] = _log_sum(parts)
                else:
                    total = 0.0
                    for k in range(n_topics):
                        total += factors[step, k] * terms[lower[term, k]]
                    terms[term] = total
        for term in range(size):
            out[index, term] = terms[term]


@kernel
def _log_sum(values: Floats) -> float:
    top = 0
    for k in range(1, len(values)):
        top = k if values[k] > values[top] else top
    total = 1.0
    for k in range(len(values)):
        if k != top and values[k] > values[top] - 40:
            total += math.exp(values[k] - values[top])
    return float(values[top] + math.log(total))


@kernel
def _aligned(n_rows: int) -> Floats:
    """Zeros, in rows that do not straddle cache lines."""
    buffer = np.zeros(n_rows * LANES + 8)
    start = -(np.int64(buffer.ctypes.data) // 8) % 8
    return buffer[start : start + n_rows * LANES].reshape(n_rows, LANES)


@kernel
def best_splits(first: Floats, second: Floats) -> Floats:
    """The max-plus convolution: entry [i, j] is the largest first[i − a, j − b] + second[a, b]."""
    n_rows, n_columns = first.shape
    best = np.full(first.shape, -math.inf)
    for i in range(n_rows):
        for a in range(i + 1):
            for b in range(n_columns):
                gain, source, target = second[a, b], first[i - a], best[i, b:]
                for j in range(n_columns - b):
                    target[j] = max(target[j], source[j] + gain)
    return best
