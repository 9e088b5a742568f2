"""The recursion over a document's sub-bags of words m. With q(m) = P(m)·E[θ | m], and w any word of m,

    P(m) = β_w·q(m − w),        q(m) = (α·P(m) + Σ_v m_v·β_v∘q(m − v)) / (α₀ + |m|).

The second equation says that E[θ | m] is α plus each word's posterior over topics, normalised.
"""

import math

import numpy as np

from topicsim.data import CsrArrays, Floats, Ints
from topicsim.kernels.assignments import pick
from topicsim.kernels.compiling import kernel

_POWERS_OF_TWO = np.ldexp(1.0, np.arange(-1074, 1024))
_LOG_2 = math.log(2)
# Far out of any reach. A length stops here, since one that wrapped round would be given too little memory.
_LONGEST = 2**61


@kernel
def shapes(docs: CsrArrays) -> tuple[Ints, Floats, Floats]:
    """For each document: its length, its number of sub-bags, and how many of those are held at once."""
    n_docs = len(docs.offsets) - 1
    lengths, n_bags, n_held = np.zeros(n_docs, np.int64), np.ones(n_docs), np.ones(n_docs)
    for row in range(n_docs):
        length, product, most = 0, 1.0, 0
        for entry in range(docs.offsets[row], docs.offsets[row + 1]):
            count = docs.counts[entry]
            length, product, most = min(length + count, _LONGEST), product * (count + 1), max(most, count)
        lengths[row], n_bags[row], n_held[row] = length, product, product / (most + 1)
    return lengths, n_bags, n_held


@kernel
def evaluate(docs: CsrArrays, rows: Ints, words: Floats, alpha: Floats, out: Floats) -> None:
    """Those rows of `out` get log P, and then the posterior mean if there are columns for it."""
    for row in rows:
        counts, factors = _words_of(docs, row, words)
        _one_document(counts, factors, alpha, out[row])


@kernel
def draw(
    docs: CsrArrays, rows: Ints, words: Floats, alpha: Floats, uniforms: Floats, starts: Ints, out: Floats
) -> None:
    """Add to those rows of `out`, after the first column, a draw of how many words came from each topic.

    A word's topic has the odds β_kw·E[θ_k | the other words]. Once it is drawn, the word counts as part of α.
    """
    found = np.empty(1 + len(alpha))
    for row in rows:
        (counts, factors), token = _words_of(docs, row, words), starts[row]
        for word in range(len(counts)):
            while counts[word]:
                counts[word] -= 1
                _one_document(counts[word:], factors[word:], alpha + out[row, 1:], found)
                chances = factors[word] * found[1:]
                out[row, 1 + pick(chances, 0, len(chances), uniforms[token] * chances.sum())] += 1
                token += 1


@kernel
def _words_of(docs: CsrArrays, row: int, words: Floats) -> tuple[Ints, Floats]:
    """The count of each distinct word, and its probabilities. The commonest comes last."""
    start, stop = docs.offsets[row], docs.offsets[row + 1]
    counts, factors = np.empty(stop - start, np.int64), np.empty((stop - start, words.shape[1]))
    most = start
    for entry in range(start, stop):
        most = entry if docs.counts[entry] > docs.counts[most] else most
    for place in range(stop - start):
        entry = start + (most + 1 - start + place) % (stop - start)
        counts[place] = docs.counts[entry]
        for k in range(words.shape[1]):
            factors[place, k] = words[docs.words[entry], k]
    return counts, factors


@kernel
def _one_document(counts: Ints, factors: Floats, alpha: Floats, out: Floats) -> None:
    """Counts through the bags m, with word 0 the fastest digit, and finds q[m] = P(m)·E[θ | m] from q[m − w].

    A bag takes the place of the one with one less of the last word, which nothing needs again.
    Each is stored times a power of two of its own, so no length of document can underflow.
    """
    n_words, n_topics, total = len(counts), len(alpha), alpha.sum()
    strides, n_held, n_bags = np.zeros(n_words, np.int64), 1, 1
    for word in range(n_words):
        n_held, n_bags = n_bags, n_bags * (counts[word] + 1)
        strides[word] = n_held if word < n_words - 1 else 0
    q, exponents = np.empty((n_held, n_topics)), np.zeros(n_held, np.int64)
    bag, new = np.zeros(n_words, np.int64), np.empty(n_topics)
    for k in range(n_topics):
        q[0, k] = alpha[k] / total
    place, length, mantissa = 0, 0, 1.0
    for _ in range(n_bags - 1):
        first = 0
        while bag[first] == counts[first]:
            length, bag[first], first = length - counts[first], 0, first + 1
        bag[first] += 1
        length, place = length + 1, place + 1 if place + 1 < n_held else 0
        before, chance = place - strides[first], 0.0
        for k in range(n_topics):
            chance += factors[first, k] * q[before, k]
        mantissa, shift = math.frexp(chance)
        exponent, share = exponents[before] + shift, 1 / (total + length)
        for k in range(n_topics):
            new[k] = alpha[k] * mantissa
        for word in range(first, n_words):
            if bag[word]:
                before = place - strides[word]
                weight = bag[word] * _POWERS_OF_TWO[min(max(exponents[before] - exponent + 1074, 0), 2097)]
                for k in range(n_topics):
                    new[k] += weight * factors[word, k] * q[before, k]
        for k in range(n_topics):
            q[place, k] = new[k] * share
        exponents[place] = exponent
    out[0] = math.log(2 * mantissa) + (exponents[place] - 1) * _LOG_2
    for k in range(len(out) - 1):
        out[1 + k] = q[place, k] / mantissa
