"""The home route's kernels: the sum over how many of a document's words came from their home topics.

`topicsim.lda.routes.HomeRoute` has the formula. Its polynomials have one variable and no negative coefficient, and are
worked on LANES coefficients at a time. Each lies in a row of one flat array, `work`, with LANES zeros on each side,
and is referred to by the place of its constant term.

Each topic has three rows: one for its *terms*, u_k[i] = q_k[i]·(α_k)_i/sⁱ; one for the product of the terms of the
topics before it; and one for the backward pass over the topics after it.

`in_logs` is None for plain numbers and True for their logarithms. The types differ, so each gets its own machine code.
"""

import math
from typing import NamedTuple

import numpy as np

from topicsim.data import CsrArrays, Floats, Ints
from topicsim.kernels import DRAW, MEANS, QUADRATIC
from topicsim.kernels.assignments import pick
from topicsim.kernels.compiling import inlined, kernel
from topicsim.kernels.vectors import (
    LANES,
    LOG_NEGLIGIBLE,
    add,
    add_exp,
    filled,
    larger,
    load_at,
    multiply_add,
    store_at,
    summed,
)


class HomeTables(NamedTuple):
    """What documents of one length share in one task. The last three are in rows of `width`; s and t cancel."""

    task: int
    given: Floats  # the quadratic form, or for a draw K + 1 uniform numbers in each document's row
    n_topics: int
    width: int
    floor: float  # a plain sum under this may have lost digits to underflow
    homes: Ints
    rates: Floats  # c_w and then d_w, for each word
    rising: Floats  # (α_k)_i/sⁱ
    raising: Floats  # (α_k + i)/t
    weights: Floats  # s^d/(α₀)_d; and then s^d·t^m/(α₀)_(d+m), for moments of degree m


@kernel
def evaluate(docs: CsrArrays, rows: Ints, tables: HomeTables, in_logs: bool | None, out: Floats) -> None:
    """Those rows of `out` get log P, or NaN if plain numbers lack the range for it, and then the task's result."""
    n_topics, width = tables.n_topics, tables.width
    work = np.full((3 * n_topics + 4) * width + LANES, 0.0 if in_logs is None else -math.inf)
    n_terms, sizes = np.empty(n_topics, np.int64), np.ones(n_topics + 1, np.int64)
    for row in rows:
        _likelihoods(docs, row, tables, work, n_terms, in_logs)
        log_scale, least = _forward(tables, work, n_terms, sizes, in_logs)
        total = _dot(tables.weights, 0, work, _place(2 * n_topics, width), sizes[n_topics], in_logs)
        if in_logs is None and not total * least > tables.floor:
            out[row, 0] = math.nan
            continue
        out[row, 0] = log_scale + (math.log(total) if in_logs is None else total)
        if tables.task == DRAW:
            _draw(tables, work, n_terms, sizes, tables.given[row], in_logs, out[row, 1:])
        elif tables.task in (MEANS, QUADRATIC):
            _moments(tables, work, n_terms, sizes, total, in_logs, out[row, 1:])


@kernel
def likelihoods(docs: CsrArrays, tables: HomeTables, starts: Ints, coefficients: Floats) -> None:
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
def joined(x: CsrArrays, rows: Ints, starts: Ints, coefficients: Floats, tables: HomeTables, out: Floats) -> None:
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
                _multiply(coefficients, start, n_taps, work, _place(k, width), n_own[k], at, None)
                n_terms[k] = n_own[k] + n_taps - 1
                _scale(tables.rising, k * width, work, at, n_terms[k], at, None)
                longest = k if n_terms[k] > n_terms[longest] else longest
            # A product takes a step for each coefficient of its first factor, so the longest is never that one.
            product, size = _place(n_topics + longest, width), n_terms[longest]
            for k in range(n_topics):
                if k != longest:
                    _multiply(work, _place(n_topics + k, width), n_terms[k], work, product, size, product, None)
                    size += n_terms[k] - 1
            out[index, column] = _dot(tables.weights, 0, work, product, size, None)


@inlined
def _place(row: int, width: int) -> int:
    return row * width + LANES


@inlined
def _likelihoods(
    docs: CsrArrays, row: int, tables: HomeTables, work: Floats, n_terms: Ints, in_logs: bool | None
) -> None:
    """Row k gets q_k = ∏(c_w + d_w·θ_k), over the words whose home is k."""
    for k in range(tables.n_topics):
        n_terms[k] = 1
        _set_to_one(work, _place(k, tables.width), in_logs)
    for entry in range(docs.offsets[row], docs.offsets[row + 1]):
        word = docs.words[entry]
        k = tables.homes[word]
        at = _place(k, tables.width)
        for _ in range(docs.counts[entry]):
            _multiply(tables.rates, 2 * word, 2, work, at, n_terms[k], at, in_logs)
            n_terms[k] += 1


@inlined
def _forward(tables: HomeTables, work: Floats, n_terms: Ints, sizes: Ints, in_logs: bool | None) -> tuple[float, float]:
    """The forward pass, which finds each topic's terms and their running product.

    Plain terms are divided by their sum. The result is the log of the product of those sums, and the least of them.
    """
    n_topics, width = tables.n_topics, tables.width
    log_scale, pending, least = 0.0, 1.0, 1.0
    _set_to_one(work, _place(n_topics, width), in_logs)
    for k in range(n_topics):
        at, before = _place(k, width), _place(n_topics + k, width)
        if in_logs is None:
            total = _dot(tables.rising, k * width, work, at, n_terms[k], None)
            _scale(tables.rising, k * width, work, at, n_terms[k], at, None)
            for start in range(at, at + n_terms[k], LANES):
                # A sum too small to invert fails the caller's test of `least`.
                store_at(work, start, multiply_add(load_at(work, start), filled(1 / max(total, 1e-300)), filled(0.0)))
            least = min(least, total)
            if min(pending, total) < 1e-100:
                log_scale, pending = log_scale + math.log(pending), 1.0
            pending *= total
        else:
            _scale(tables.rising, k * width, work, at, n_terms[k], at, in_logs)
        _multiply(work, at, n_terms[k], work, before, sizes[k], before + width, in_logs)
        sizes[k + 1] = sizes[k] + n_terms[k] - 1
    return log_scale + math.log(pending), least


@inlined
def _moments(
    tables: HomeTables, work: Floats, n_terms: Ints, sizes: Ints, total: float, in_logs: bool | None, out: Floats
) -> None:
    """The backward pass, from the last topic to the first. A factor θ_k multiplies term i of topic k by α_k + i."""
    n_topics, width, task, form = tables.n_topics, tables.width, tables.task, tables.given
    after = _place(3 * n_topics + 1, width)
    raised, chain = after + width, after + 2 * width
    for start in range(0, sizes[n_topics], LANES):
        store_at(work, after + start, load_at(tables.weights, width + start))
    found = 0.0
    for k in range(n_topics - 1, -1, -1):
        at, before, ahead = _place(k, width), _place(n_topics + k, width), _place(2 * n_topics + 1 + k, width)
        _scale(tables.raising, k * width, work, at, n_terms[k], raised, in_logs)
        _correlate(work, raised, n_terms[k], after, sizes[k], ahead, in_logs)
        if task == MEANS:
            out[k] = _share(_dot(work, ahead, work, before, sizes[k], in_logs), total, in_logs)
            found += out[k]
        else:
            _multiply(work, raised, n_terms[k], work, before, sizes[k], chain, in_logs)
            for other in range(k + 1, n_topics):
                moment = _dot(work, _place(2 * n_topics + 1 + other, width), work, chain, sizes[other], in_logs)
                found += (form[k, other] + form[other, k]) * _share(moment, total, in_logs)
                _multiply(work, _place(other, width), n_terms[other], work, chain, sizes[other], chain, in_logs)
            _scale(tables.raising, k * width + 1, work, raised, n_terms[k], raised, in_logs)
            _correlate(work, raised, n_terms[k], after, sizes[k], chain, in_logs)
            found += form[k, k] * _share(_dot(work, chain, work, before, sizes[k], in_logs), total, in_logs)
        _correlate(work, at, n_terms[k], after, sizes[k], after, in_logs)
    if task == MEANS:
        for k in range(n_topics):
            out[k] /= found
    else:
        out[0] = found


@inlined
def _draw(
    tables: HomeTables, work: Floats, n_terms: Ints, sizes: Ints, uniforms: Floats, in_logs: bool | None, out: Floats
) -> None:
    """Draw the number of words that came from their home topics, and then share it out from the last topic down."""
    n_topics, width = tables.n_topics, tables.width
    chances = _place(3 * n_topics + 1, width)
    _scale(tables.weights, 0, work, _place(2 * n_topics, width), sizes[n_topics], chances, in_logs)
    left = _pick(work, chances, sizes[n_topics], uniforms[n_topics], in_logs)
    for k in range(n_topics - 1, -1, -1):
        low, high = max(0, left - sizes[k] + 1), min(n_terms[k], left + 1)
        for i in range(low, high):
            own, others = work[_place(k, width) + i], work[_place(n_topics + k, width) + left - i]
            work[chances + i - low] = own * others if in_logs is None else own + others
        count = low + _pick(work, chances, high - low, uniforms[k], in_logs)
        out[k], left = count, left - count


@inlined
def _pick(work: Floats, at: int, size: int, uniform: float, in_logs: bool | None) -> int:
    """Draw one of these `size` entries in proportion to its value, which is overwritten."""
    top, total = -math.inf, 0.0
    for i in range(size):
        top = max(top, work[at + i])
    for i in range(size):
        work[at + i] = _share(work[at + i], top, in_logs)
        total += work[at + i]
    return pick(work, at, size, uniform * total)


@inlined
def _share(part: float, whole: float, in_logs: bool | None) -> float:
    return part / whole if in_logs is None else math.exp(part - whole)


@inlined
def _set_to_one(work: Floats, at: int, in_logs: bool | None) -> None:
    store_at(work, at + 1, filled(0.0 if in_logs is None else -math.inf))
    work[at] = 1.0 if in_logs is None else 0.0


@inlined
def _multiply(
    taps: Floats, first: int, n_taps: int, work: Floats, at: int, size: int, to: int, in_logs: bool | None
) -> None:
    """The product of `n_taps` coefficients of `taps`, which need no zeros around them, and the polynomial `at`.

    It is written from the top down, so `to` may be `at`.
    """
    last = (size + n_taps - 2) // LANES * LANES
    store_at(work, to + last + LANES, filled(0.0 if in_logs is None else -math.inf))
    for start in range(last, -1, -LANES):
        low, high = max(0, start - size + 1), min(n_taps, start + LANES)
        _combine(taps, first + low, high - low, work, at + start - low, -1, to + start, in_logs)


@inlined
def _correlate(work: Floats, first: int, n_taps: int, at: int, size: int, to: int, in_logs: bool | None) -> None:
    """to[d] = Σ_i first[i]·at[d + i] for d under `size`; what follows them means nothing. `to` may be `at`."""
    for start in range(0, size, LANES):
        _combine(work, first, n_taps, work, at + start, 1, to + start, in_logs)


@inlined
def _scale(factors: Floats, first: int, work: Floats, at: int, size: int, to: int, in_logs: bool | None) -> None:
    """to[i] = first[i]·at[i]."""
    for start in range(0, size, LANES):
        left, right = load_at(factors, first + start), load_at(work, at + start)
        store_at(work, to + start, multiply_add(left, right, filled(0.0)) if in_logs is None else add(left, right))


@inlined
def _dot(factors: Floats, first: int, work: Floats, at: int, size: int, in_logs: bool | None) -> float:
    """Σ_i first[i]·at[i]."""
    if in_logs is None:
        sums = filled(0.0)
        for start in range(0, size, LANES):
            sums = multiply_add(load_at(factors, first + start), load_at(work, at + start), sums)
        return float(summed(sums))
    top, total = -math.inf, 0.0
    for i in range(size):
        top = max(top, factors[first + i] + work[at + i])
    for i in range(size):
        gap = factors[first + i] + work[at + i] - top
        if gap > LOG_NEGLIGIBLE:
            total += math.exp(gap)
    return top + math.log(total)


@inlined
def _combine(
    taps: Floats, first: int, n_taps: int, work: Floats, at: int, step: int, to: int, in_logs: bool | None
) -> None:
    """LANES sums at once: to[lane] = Σ_i first[i]·at[lane + step·i]."""
    total = filled(0.0)
    if in_logs is None:
        for i in range(n_taps):
            total = multiply_add(filled(taps[first + i]), load_at(work, at + step * i), total)
        store_at(work, to, total)
    else:
        top = filled(-math.inf)
        for i in range(n_taps):
            top = larger(add(filled(taps[first + i]), load_at(work, at + step * i)), top)
        for i in range(n_taps):
            total = add_exp(total, add(filled(taps[first + i]), load_at(work, at + step * i)), top)
        store_at(work, to, total)
        for lane in range(LANES):
            work[to + lane] = math.log(work[to + lane])
        store_at(work, to, add(load_at(work, to), top))
