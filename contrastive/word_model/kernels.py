"""The word critic's inner loops, on documents laid out as tokens."""

from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from topicsim.data import Counts, Ints, doc_lengths
from topicsim.kernels.compiling import kernel

Singles: TypeAlias = NDArray[np.float32]

_kernel = partial(kernel, fastmath=True)
# Documents are padded to a multiple of this, so that the loops over their words are whole vectors.
_LANES = 32


class Tokens(NamedTuple):
    """Document d is `words[offsets[d]:offsets[d + 1]]`."""

    words: NDArray[np.int32]
    offsets: Ints


def tokens_of(docs: Counts) -> Tokens:
    return Tokens(np.repeat(docs.indices.astype(np.int32), docs.data), np.append(0, np.cumsum(doc_lengths(docs))))


@_kernel
def mixing_weights(docs: Tokens, factors: Singles, smoothing: float, n_steps: int, pull: Singles) -> Singles:
    """a(x) for each document. A step shares each word among the factors, by what the other words' shares suggest.

    Unless `pull` is empty, each word z with the rest x of its document adds a_r(x)·b_r(z)/(ĝ(1 + ĝ)) to pull[z, r].
    """
    words, offsets = docs
    n_docs, rank = len(offsets) - 1, factors.shape[1]
    room = _LANES
    for doc in range(n_docs):
        room = max(room, offsets[doc + 1] - offsets[doc] + _LANES)
    weights, used = np.empty((n_docs, rank), np.float32), np.empty(rank, np.float32)
    own, shares = np.ones((rank, room), np.float32), np.zeros((rank, room), np.float32)
    totals, scales = np.empty(room, np.float32), np.empty(room, np.float32)
    prior, zero, one = np.float32(smoothing), np.float32(0), np.float32(1)
    for doc in range(n_docs):
        first, length = offsets[doc], offsets[doc + 1] - offsets[doc]
        padded = (length + _LANES - 1) // _LANES * _LANES
        for i in range(length):
            word = words[first + i]
            for r in range(rank):
                own[r, i] = factors[word, r]
        used[:] = 0
        scales[:padded] = 0
        for _ in range(n_steps):
            totals[:padded] = 0
            for r in range(rank):
                of_all = used[r]
                for i in range(padded):
                    share = own[r, i] * (prior + max(of_all - shares[r, i] * scales[i], zero))
                    shares[r, i] = share
                    totals[i] += share
            for i in range(padded):
                scales[i] = one / totals[i]
            scales[length:padded] = 0
            for r in range(rank):
                of_all = zero
                for i in range(padded):
                    of_all += shares[r, i] * scales[i]
                used[r] = of_all
        for r in range(rank):
            weights[doc, r] = (used[r] + prior) / (length + rank * prior)
        for i in range(length if len(pull) else 0):
            word, odds = words[first + i], totals[i] / np.float32(length - 1 + rank * smoothing)
            scale = scales[i] / (one + odds)
            for r in range(rank):
                pull[word, r] += shares[r, i] * scale
    return weights


@_kernel
def add_push(weights: Singles, docs: Tokens, factors: Singles, push: Singles) -> None:
    """Each word z of a document, with the same row a of `weights`, adds a_r/(1 + ĝ) to push[z, r]."""
    words, offsets = docs
    for doc in range(len(weights)):
        for token in range(offsets[doc], offsets[doc + 1]):
            word, total = words[token], np.float32(1)
            for r in range(factors.shape[1]):
                total += weights[doc, r] * factors[word, r]
            scale = np.float32(1) / total
            for r in range(factors.shape[1]):
                push[word, r] += weights[doc, r] * scale


@_kernel
def paired_odds(weights: Singles, docs: Tokens, factors: Singles) -> Singles:
    """ĝ of each word of a document, against the same row of `weights`."""
    words, offsets = docs
    odds = np.empty(len(words), np.float32)
    for doc in range(len(weights)):
        for token in range(offsets[doc], offsets[doc + 1]):
            word, total = words[token], np.float32(0)
            for r in range(factors.shape[1]):
                total += weights[doc, r] * factors[word, r]
            odds[token] = total
    return odds
