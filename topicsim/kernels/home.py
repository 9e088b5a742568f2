"""The sum over how many of a document's words came from their home topics. `topicsim.lda.home_topics` has the formula.

The work is in rows of one flat array. For each topic there is a row for its *terms*, u_k[i] = q_k[i]·(α_k)_i/sⁱ; one
for the *product* of the terms of the topics before it; and one for what the topics after it make of that product.
"""

import math
from typing import NamedTuple

import numpy as np

from topicsim.data import Floats, Ints, Rows
from topicsim.kernels.compiling import inlined, kernel
from topicsim.kernels.polynomials import correlate, dot, multiply, scale, set_to_one
from topicsim.kernels.vectors import LANES, filled, load_at, multiply_add, store_at

# The tasks. The first three are also the degree of the moments that they need.
LOG_PROB, MEANS, QUADRATIC, DRAW = range(4)


class Tables(NamedTuple):
    """What documents of one length share. The last three are in rows of `width`; s and t are units that cancel."""

    n_topics: int
    width: int
    floor: float  # a plain sum under this may have lost digits to underflow
    homes: Ints
    rates: Floats  # c_w and then d_w, for each word
    rising: Floats  # (α_k)_i/sⁱ
    raising: Floats  # (α_k + i)/t
    weights: Floats  # s^d/(α₀)_d; and then s^d·t^m/(α₀)_(d+m), for moments of degree m


@kernel
def evaluate(
    docs: Rows, rows: Ints, tables: Tables, task: int, given: Floats, in_logs: bool | None, out: Floats
) -> None:
    """Each row of `out` gets log P, or NaN if plain numbers lack the range for it, and then the task's result.

    `given` is the quadratic form, or for a draw K + 1 uniform numbers a document.
    """
    n_topics, width = tables.n_topics, tables.width
    work = np.full((3 * n_topics + 4) * width + LANES, 0.0 if in_logs is None else -math.inf)
    n_terms, sizes = np.empty(n_topics, np.int64), np.ones(n_topics + 1, np.int64)
    for index, row in enumerate(rows):
        _likelihoods(docs, row, tables, work, n_terms, in_logs)
        log_scale, least = _forward(tables, work, n_terms, sizes, in_logs)
        total = dot(tables.weights, 0, work, _place(2 * n_topics, width), sizes[n_topics], in_logs)
        if in_logs is None and not total * least > tables.floor:
            out[index, 0] = math.nan
            continue
        out[index, 0] = log_scale + (math.log(total) if in_logs is None else total)
        if task == DRAW:
            _draw(tables, work, n_terms, sizes, given, index, in_logs, out)
        elif task in (MEANS, QUADRATIC):
            _moments(tables, work, n_terms, sizes, task, given, total, index, in_logs, out)


@kernel
def likelihoods(docs: Rows, tables: Tables, starts: Ints, coefficients: Floats) -> None:
    """The polynomials q_k of all documents, end to end: that of topic k in row r begins at `starts[r·K + k]`."""
    n_topics, width = tables.n_topics, tables.width
    work, n_terms = np.zeros(n_topics * width + LANES), np.empty(n_topics, np.int64)
    for row in range(len(docs.offsets) - 1):
        _likelihoods(docs, row, tables, work, n_terms, None)
        for k in range(n_topics):
            start = starts[row * n_topics + k]
            for i in range(n_terms[k]):
                coefficients[start + i] = work[_place(k, width) + i]
            starts[row * n_topics + k + 1] = start + n_terms[k]


@kernel
def joined(x: Rows, rows: Ints, starts: Ints, coefficients: Floats, tables: Tables, out: Floats) -> None:
    """P of each of these rows of x joined to each document whose `likelihoods` are given."""
    n_topics, width = tables.n_topics, tables.width
    work = np.zeros((2 * n_topics + 1) * width + LANES)
    n_own, n_terms = np.empty(n_topics, np.int64), np.empty(n_topics, np.int64)
    for index, row in enumerate(rows):
        _likelihoods(x, row, tables, work, n_own, None)
        for column in range(out.shape[1]):
            longest = 0
            for k in range(n_topics):
                start, at = starts[column * n_topics + k], _place(n_topics + k, width)
                n_taps = starts[column * n_topics + k + 1] - start
                multiply(coefficients, start, n_taps, work, _place(k, width), n_own[k], at, None)
                n_terms[k] = n_own[k] + n_taps - 1
                scale(tables.rising, k * width, work, at, n_terms[k], at, None)
                longest = k if n_terms[k] > n_terms[longest] else longest
            # A product takes a step for each coefficient of its first factor, so the longest is never that one.
            product, size = _place(n_topics + longest, width), n_terms[longest]
            for k in range(n_topics):
                if k != longest:
                    multiply(work, _place(n_topics + k, width), n_terms[k], work, product, size, product, None)
                    size += n_terms[k] - 1
            out[index, column] = dot(tables.weights, 0, work, product, size, None)


@inlined
def _place(row: int, width: int) -> int:
    return row * width + LANES


@inlined
def _likelihoods(docs: Rows, row: int, tables: Tables, work: Floats, n_terms: Ints, in_logs: bool | None) -> None:
    """Row k gets q_k = ∏(c_w + d_w·θ_k), over the words whose home is k."""
    for k in range(tables.n_topics):
        n_terms[k] = 1
        set_to_one(work, _place(k, tables.width), in_logs)
    for entry in range(docs.offsets[row], docs.offsets[row + 1]):
        word = docs.words[entry]
        k = tables.homes[word]
        at = _place(k, tables.width)
        for _ in range(docs.counts[entry]):
            multiply(tables.rates, 2 * word, 2, work, at, n_terms[k], at, in_logs)
            n_terms[k] += 1


@inlined
def _forward(tables: Tables, work: Floats, n_terms: Ints, sizes: Ints, in_logs: bool | None) -> tuple[float, float]:
    """The terms and their products. Plain terms are divided by their sum: this gives the log of the product of
    those sums, and the least of them."""
    n_topics, width = tables.n_topics, tables.width
    log_scale, pending, least = 0.0, 1.0, 1.0
    set_to_one(work, _place(n_topics, width), in_logs)
    for k in range(n_topics):
        at, before = _place(k, width), _place(n_topics + k, width)
        if in_logs is None:
            total = dot(tables.rising, k * width, work, at, n_terms[k], None)
            scale(tables.rising, k * width, work, at, n_terms[k], at, None)
            for start in range(at, at + n_terms[k], LANES):
                # A sum too small to invert fails the caller's test of `least`.
                store_at(work, start, multiply_add(load_at(work, start), filled(1 / max(total, 1e-300)), filled(0.0)))
            least = min(least, total)
            if min(pending, total) < 1e-100:
                log_scale, pending = log_scale + math.log(pending), 1.0
            pending *= total
        else:
            scale(tables.rising, k * width, work, at, n_terms[k], at, in_logs)
        multiply(work, at, n_terms[k], work, before, sizes[k], before + width, in_logs)
        sizes[k + 1] = sizes[k] + n_terms[k] - 1
    return log_scale + math.log(pending), least


@inlined
def _moments(
    tables: Tables,
    work: Floats,
    n_terms: Ints,
    sizes: Ints,
    task: int,
    form: Floats,
    total: float,
    index: int,
    in_logs: bool | None,
    out: Floats,
) -> None:
    """One pass from the last topic to the first. A factor θ_k multiplies term i of topic k by α_k + i."""
    n_topics, width = tables.n_topics, tables.width
    after = _place(3 * n_topics + 1, width)
    raised, chain = after + width, after + 2 * width
    for start in range(0, sizes[n_topics], LANES):
        store_at(work, after + start, load_at(tables.weights, width + start))
    found = 0.0
    for k in range(n_topics - 1, -1, -1):
        at, before, ahead = _place(k, width), _place(n_topics + k, width), _place(2 * n_topics + 1 + k, width)
        scale(tables.raising, k * width, work, at, n_terms[k], raised, in_logs)
        correlate(work, raised, n_terms[k], after, sizes[k], ahead, in_logs)
        if task == MEANS:
            out[index, 1 + k] = _share(dot(work, ahead, work, before, sizes[k], in_logs), total, in_logs)
            found += out[index, 1 + k]
        else:
            multiply(work, raised, n_terms[k], work, before, sizes[k], chain, in_logs)
            for other in range(k + 1, n_topics):
                moment = dot(work, _place(2 * n_topics + 1 + other, width), work, chain, sizes[other], in_logs)
                found += (form[k, other] + form[other, k]) * _share(moment, total, in_logs)
                multiply(work, _place(other, width), n_terms[other], work, chain, sizes[other], chain, in_logs)
            scale(tables.raising, k * width + 1, work, raised, n_terms[k], raised, in_logs)
            correlate(work, raised, n_terms[k], after, sizes[k], chain, in_logs)
            found += form[k, k] * _share(dot(work, chain, work, before, sizes[k], in_logs), total, in_logs)
        correlate(work, at, n_terms[k], after, sizes[k], after, in_logs)
    if task == MEANS:
        for k in range(n_topics):
            out[index, 1 + k] /= found
    else:
        out[index, 1] = found


@inlined
def _draw(
    tables: Tables,
    work: Floats,
    n_terms: Ints,
    sizes: Ints,
    uniforms: Floats,
    index: int,
    in_logs: bool | None,
    out: Floats,
) -> None:
    """How many words came from their homes in all, and then from each topic, given what is left for the others."""
    n_topics, width = tables.n_topics, tables.width
    chances = _place(3 * n_topics + 1, width)
    scale(tables.weights, 0, work, _place(2 * n_topics, width), sizes[n_topics], chances, in_logs)
    left = _pick(work, chances, sizes[n_topics], uniforms[index, n_topics], in_logs)
    for k in range(n_topics - 1, -1, -1):
        low, high = max(0, left - sizes[k] + 1), min(n_terms[k], left + 1)
        for i in range(low, high):
            own, others = work[_place(k, width) + i], work[_place(n_topics + k, width) + left - i]
            work[chances + i - low] = own * others if in_logs is None else own + others
        count = low + _pick(work, chances, high - low, uniforms[index, k], in_logs)
        out[index, 1 + k], left = count, left - count


@inlined
def _pick(work: Floats, at: int, size: int, uniform: float, in_logs: bool | None) -> int:
    top, total, last = -math.inf, 0.0, 0
    for i in range(size):
        top = max(top, work[at + i])
    for i in range(size):
        work[at + i] = _share(work[at + i], top, in_logs)
        total += work[at + i]
    point = uniform * total
    for i in range(size):
        if work[at + i] > 0:
            last, point = i, point - work[at + i]
            if point < 0:
                break
    return last


@inlined
def _share(part: float, whole: float, in_logs: bool | None) -> float:
    return part / whole if in_logs is None else math.exp(part - whole)
