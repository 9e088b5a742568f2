"""A mixture critic for a view z of one word: ĝ(x, z) = Σ_r a_r(x)·b_r(z)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar

from contrastive.views import split
from contrastive.word_model import kernels as kernels
from contrastive.word_model.kernels import Singles, Tokens, tokens_of
from contrastive.word_model.start import first_factors
from topicsim.data import CountsLike, Floats, check_counts, check_integer, doc_lengths
from topicsim.streams import stream

_N_STEPS = 15
_N_NEGATIVES = 2
_MOST_HELD_OUT, _MOST_FOR_THE_START = 2000, 30_000
_FEWEST_DOCUMENTS, _FEWEST_WORDS = 100, 3
_HIDDEN_SHARE = 0.2
_LOG_SMOOTHINGS = (-7.0, 1.0)
# Added to both sides of the update: factors stay positive, and a word that was never seen has odds of 1.
_LEAST_FORCE = 1e-3
_NO_PULL = np.zeros((0, 0), np.float32)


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
        return kernels.mixing_weights(x, self.factors, self.smoothing, _N_STEPS, pull)


def train(docs: CountsLike, n_epochs: int = 3, seed: int | np.random.Generator = 0) -> Iterator[WordCritic]:
    """Yields the critic at its start, and after each epoch on the balanced logistic loss."""
    docs, n_epochs = check_counts(docs, "docs"), check_integer(n_epochs, "n_epochs")
    rng = seed if isinstance(seed, np.random.Generator) else stream(seed, "word critic")
    # A random order, since a document's negatives come from those before it.
    rows = rng.permutation(np.flatnonzero(doc_lengths(docs) >= 2))
    if len(rows) < _FEWEST_DOCUMENTS or docs.shape[1] < _FEWEST_WORDS:
        raise ValueError(
            f"docs needs {_FEWEST_DOCUMENTS} documents of two words or more and a vocabulary of {_FEWEST_WORDS}, "
            f"and has {len(rows)} and {docs.shape[1]}"
        )
    held_out, training = np.split(rows, [min(_MOST_HELD_OUT, len(rows) // 10)])
    shown = (doc_lengths(docs[held_out]) * (1 - _HIDDEN_SHARE)).astype(np.int64)
    x, z = map(tokens_of, split(docs[held_out], shown, rng))
    critic = _smoothed(first_factors(docs[training[:_MOST_FOR_THE_START]], rng), x, z)
    yield critic
    tokens = tokens_of(docs[training])
    for epoch in range(n_epochs):
        critic = _smoothed(_next_factors(critic, tokens, epoch), x, z)
        yield critic


def _next_factors(critic: WordCritic, docs: Tokens, epoch: int) -> Singles:
    """With a(x) held fixed, the loss's gradient in b is push − pull/b. The update b = pull/push stops where it is 0.

    Every word is a positive for the rest of its document, and a negative for other documents.
    """
    pull, push = np.zeros_like(critic.factors), np.zeros_like(critic.factors)
    weights = critic._weights(docs, pull)
    for shift in range(1, _N_NEGATIVES + 1):
        kernels.add_push(np.roll(weights, epoch * _N_NEGATIVES + shift, axis=0), docs, critic.factors, push)
    return np.asarray((pull + _LEAST_FORCE) / (push / _N_NEGATIVES + _LEAST_FORCE), dtype=np.float32)


def _smoothed(factors: Singles, x: Tokens, z: Tokens) -> WordCritic:
    """The critic with these factors whose loss is least on the held-out views."""

    def loss(log_smoothing: float) -> float:
        weights = WordCritic(factors, math.exp(log_smoothing))._weights(x)
        positives, negatives = (kernels.paired_odds(np.roll(weights, shift, axis=0), z, factors) for shift in (0, 1))
        return float(np.mean(np.log1p(1 / positives) + np.log1p(negatives), dtype=np.float64) / 2)

    best = minimize_scalar(loss, bounds=_LOG_SMOOTHINGS, method="bounded", options={"xatol": 0.2})
    return WordCritic(factors, math.exp(best.x))
