"""Markov chains on the topics of documents' words, and the mean of a quadratic form in θ along them."""

from dataclasses import dataclass

import numpy as np

from topicsim.data import Counts, Floats

# Under a smaller α a chain seldom tries a new topic. So one that starts from nothing comes down from this α.
_EXPLORING_ALPHA = 0.2


@dataclass(frozen=True)
class Words:
    """LANES documents, side by side. Shorter ones are filled up with words of no probability and no topic."""

    factors: Floats  # [place, k, document], in proportion to the word's probability in topic k
    topics: Floats  # [place, document], where K stands for none

    @classmethod
    def drawn(cls, docs: Counts, rows: slice, words: Floats, theta: Floats, rng: np.random.Generator) -> "Words":
        """Those rows, with a topic for each word given its document's θ. `words` has each word's factors."""
        from topicsim.kernels.vectors import LANES

        offsets, proportions = docs.indptr[rows.start : rows.stop + 1], np.zeros((theta.shape[1], LANES))
        entries, proportions[:, : len(offsets) - 1] = slice(offsets[0], offsets[-1]), theta[rows].T
        lengths = np.diff(np.append(0, np.cumsum(docs.data[entries]))[offsets - offsets[0]])
        factors = np.zeros((lengths.max(), *proportions.shape))
        lanes, places = np.nonzero(np.arange(len(factors)) < lengths[:, None])
        factors[places, :, lanes] = words[np.repeat(docs.indices[entries], docs.data[entries])]
        cumulative = np.cumsum(factors * proportions, axis=1)
        points = cumulative[:, -1:] * rng.random((len(factors), 1, LANES))
        return cls(factors, (cumulative <= points).sum(axis=1, dtype=np.float64))

    def __add__(self, other: "Words") -> "Words":
        return Words(np.concatenate([self.factors, other.factors]), np.concatenate([self.topics, other.topics]))


class Chains:
    """Each method gives a mean of θᵀ·form·θ for each document."""

    def __init__(self, alpha: Floats, form: Floats, n_sweeps: int) -> None:
        cooling = np.maximum(1 - np.arange(n_sweeps) / (n_sweeps / 3), 0)
        self.alpha, self.form, self._steady = alpha, form, np.tile(alpha, (n_sweeps, 1))
        self._cooled = alpha * np.maximum(_EXPLORING_ALPHA / alpha, 1) ** cooling[:, None]

    def given_topics(self, words: Words) -> Floats:
        counts = (words.topics[:, None] == np.arange(len(self.alpha))[:, None]).sum(axis=0)
        return self._given_counts(counts[None])

    def from_nothing(self, words: Words, rng: np.random.Generator) -> Floats:
        """Along a chain that never sees the words' topics."""
        return self._along(words.factors, np.full_like(words.topics, len(self.alpha)), self._cooled, rng)

    def from_topics(self, words: Words, rng: np.random.Generator) -> Floats:
        """Along one that starts at them, and so is stationary if they are a draw from the posterior."""
        return self._along(words.factors, words.topics.copy(), self._steady, rng)

    def _along(self, factors: Floats, topics: Floats, priors: Floats, rng: np.random.Generator) -> Floats:
        """Over the second half of the sweeps."""
        from topicsim.kernels.gibbs import sweep

        counts = np.empty(((len(priors) + 1) // 2, *factors.shape[1:]))
        sweep(factors.reshape(-1, factors.shape[2]), topics, priors, rng, counts)
        return self._given_counts(counts)

    def _given_counts(self, counts: Floats) -> Floats:
        """The mean over the first axis of [sweep, k, document]. Given its topics' counts, θ is Dirichlet."""
        seen = counts + self.alpha[:, None]
        total = seen.sum(axis=1, keepdims=True)
        values = seen / total * (self.form @ seen + np.diag(self.form)[:, None]) / (total + 1)
        return np.asarray(values.sum(axis=(0, 1)) / len(counts))
