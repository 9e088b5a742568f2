"""A mixture critic for a view z of one word, ĝ(x, z) = Σ_r a_r(x)·b_r(z), which topic recovery uses."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from scipy.optimize import minimize_scalar

from contrastive.mixture.start import extreme_rows, spectral_coordinates
from contrastive.views import split
from topicsim.data import Counts, CountsLike, Floats, Ints, check_counts, check_integer, doc_lengths
from topicsim.kernels.compiling import kernel
from topicsim.streams import stream

Singles: TypeAlias = NDArray[np.float32]

_INFERENCE_STEPS = 15
_N_NEGATIVES = 2
_MAX_HELD_OUT, _MAX_FOR_THE_START = 2000, 30_000
_MIN_DOCUMENTS, _MIN_WORDS = 100, 3
_HIDDEN_SHARE = 0.2
_LOG_SMOOTHINGS = (-7.0, 1.0)
# Added above and below in the update b = pull/push, so that factors stay positive, and an unseen word has odds of 1.
_PSEUDO_COUNT = 1e-3
_NO_PULL = np.zeros((0, 0), np.float32)
_START_POWER_STEPS = 3
_MIN_FACTOR = 0.01  # training multiplies the factors, so one that started at 0 would stay there
_LANES = 32  # documents are padded to a multiple of this, so that the loops over their words fill whole SIMD vectors

_kernel = partial(kernel, fastmath=True)


class Tokens(NamedTuple):
    """Document d is `words[offsets[d]:offsets[d + 1]]`."""

    words: NDArray[np.int32]
    offsets: Ints


def tokens_of(docs: Counts) -> Tokens:
    return Tokens(np.repeat(docs.indices.astype(np.int32), docs.data), np.append(0, np.cumsum(doc_lengths(docs))))


@dataclass(frozen=True, eq=False)
class WordCritic:
    """`factors[z]` is b(z). No network computes a(x): it is the mixture of those factors that explains x.

    That takes steps of collapsed variational inference (CVB0), in which `smoothing` stands for a Dirichlet's α.
    """

    factors: Singles
    smoothing: float

    @property
    def rank(self) -> int:
        return int(self.factors.shape[1])

    def log_odds(self, x: CountsLike, z: CountsLike) -> Floats:
        """log ĝ for all pairs, shape (N, M). Each row of z is one word."""
        x, z = check_counts(x, "x", len(self.factors)), check_counts(z, "z", len(self.factors))
        lengths = doc_lengths(z)
        if len(wrong := np.flatnonzero(lengths != 1)):
            raise ValueError(f"z: row {wrong[0]} has {lengths[wrong[0]]} words, and this critic scores exactly one")
        odds: Floats = self._weights(tokens_of(x)).astype(np.float64) @ self.factors[z.indices].T
        return np.log(odds)

    def _weights(self, x: Tokens, pull: Singles = _NO_PULL) -> Singles:
        return mixing_weights(x, self.factors, self.smoothing, _INFERENCE_STEPS, pull)


def train(docs: CountsLike, n_epochs: int = 3, seed: int | np.random.Generator = 0) -> Iterator[WordCritic]:
    """Yields the critic at its start, and after each epoch on the balanced logistic loss."""
    docs, n_epochs = check_counts(docs, "docs"), check_integer(n_epochs, "n_epochs")
    rng = seed if isinstance(seed, np.random.Generator) else stream(seed, "word critic")
    # A random order, since a document's negatives come from those before it.
    rows = rng.permutation(np.flatnonzero(doc_lengths(docs) >= 2))
    if len(rows) < _MIN_DOCUMENTS or docs.shape[1] < _MIN_WORDS:
        raise ValueError(
            f"docs needs {_MIN_DOCUMENTS} documents of two words or more and a vocabulary of {_MIN_WORDS}, "
            f"and has {len(rows)} and {docs.shape[1]}"
        )
    held_out, training = np.split(rows, [min(_MAX_HELD_OUT, len(rows) // 10)])
    shown = (doc_lengths(docs[held_out]) * (1 - _HIDDEN_SHARE)).astype(np.int64)
    x, z = map(tokens_of, split(docs[held_out], shown, rng))
    critic = _fit_smoothing(_first_factors(docs[training[:_MAX_FOR_THE_START]], rng), x, z)
    yield critic
    tokens = tokens_of(docs[training])
    for epoch in range(n_epochs):
        critic = _fit_smoothing(_next_factors(critic, tokens, epoch), x, z)
        yield critic


def _next_factors(critic: WordCritic, docs: Tokens, epoch: int) -> Singles:
    """With a(x) held fixed, the loss's gradient in b is push − pull/b. The update b = pull/push stops where it is 0.

    Every word is a positive for the rest of its document, and a negative for other documents.
    """
    pull, push = np.zeros_like(critic.factors), np.zeros_like(critic.factors)
    weights = critic._weights(docs, pull)
    for shift in range(1, _N_NEGATIVES + 1):
        add_push(np.roll(weights, epoch * _N_NEGATIVES + shift, axis=0), docs, critic.factors, push)
    return np.asarray((pull + _PSEUDO_COUNT) / (push / _N_NEGATIVES + _PSEUDO_COUNT), dtype=np.float32)


def _fit_smoothing(factors: Singles, x: Tokens, z: Tokens) -> WordCritic:
    """The critic with these factors, and the smoothing that gives the least loss on the held-out views."""

    def loss(log_smoothing: float) -> float:
        weights = WordCritic(factors, math.exp(log_smoothing))._weights(x)
        positives, negatives = (paired_odds(np.roll(weights, shift, axis=0), z, factors) for shift in (0, 1))
        return float(np.mean(np.log1p(1 / positives) + np.log1p(negatives), dtype=np.float64) / 2)

    best = minimize_scalar(loss, bounds=_LOG_SMOOTHINGS, method="bounded", options={"xatol": 0.2})
    return WordCritic(factors, math.exp(best.x))


def _first_factors(docs: Counts, rng: np.random.Generator) -> Singles:
    """(vocab_size, rank): the odds of each word at each corner of the cloud of documents."""
    lengths, totals = doc_lengths(docs), docs.sum(axis=0)
    # A short document can look extreme by chance, so its coordinates are shrunk towards 0.
    coordinates = spectral_coordinates(docs, rng, _START_POWER_STEPS) / np.maximum(lengths, lengths.mean())[:, None]
    shares = coordinates @ linalg.pinv(coordinates[extreme_rows(coordinates)])
    rates = (docs.T @ shares) @ linalg.pinv(shares.T @ (shares * lengths[:, None]))
    frequencies = totals / totals.sum()
    factors = np.maximum(rates / np.where(totals > 0, frequencies, 1)[:, None], _MIN_FACTOR)
    factors /= frequencies @ factors
    factors[totals == 0] = 1
    return np.ascontiguousarray(factors, dtype=np.float32)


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
