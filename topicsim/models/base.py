"""What the topic models have in common."""

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from topicsim.data import Counts, CountsLike, Floats, Ints, Seed, check_counts, check_integer, check_pairs
from topicsim.limits import require_memory, within_memory
from topicsim.models.documents import Corpus, Length, chance_of_a_word, check_lengths, draw_view, require_few_words
from topicsim.parameters import Assignable, check_topics, generator
from topicsim.roundoff import ROUNDOFF

# g* can attain the formula for its bound, and each has round-off, which grows with the size of log P.
BOUND_ROUNDOFF = 50 * ROUNDOFF


class TopicModel(Assignable, ABC):
    """A document draws topic proportions θ, then words independently from θᵀ·topics.

    P(x) is the probability of a word *sequence* given its length, with no multinomial coefficient.
    Documents are (n_docs, vocab_size) count matrices, sparse or dense.

    A parameter such as `topics` or `alpha` can be assigned to, which checks it; its array cannot be edited in place.
    """

    topics: Floats
    _PARAMETERS: ClassVar[tuple[str, ...]] = ("topics",)

    def __init__(self, topics: ArrayLike) -> None:
        self._set(topics=topics)

    def _check_parameter(self, name: str, value: Any) -> Any:
        topics = check_topics(value)
        # Every other parameter has an entry for each topic.
        if len(self._PARAMETERS) > 1 and "topics" in vars(self) and len(topics) != self.n_topics:
            raise AttributeError(f"topics cannot go from {self.n_topics} rows to {len(topics)}: build a new model")
        return topics

    @property
    def n_topics(self) -> int:
        return int(self.topics.shape[0])

    @property
    def vocab_size(self) -> int:
        return int(self.topics.shape[1])

    def sample(self, n_docs: int, lengths: tuple[Length, Length], seed: Seed = None) -> Corpus:
        """Draw documents, each as two views that share one θ."""
        n_docs, lengths, rng = check_integer(n_docs, "n_docs"), check_lengths(lengths), generator(seed)
        for length in lengths:
            require_few_words(n_docs, length)
        with within_memory(f"n_docs={n_docs} with lengths={lengths}", n_docs * (16 * self.n_topics + 32)):
            theta = self._draw_theta(n_docs, rng) if n_docs else np.zeros((0, self.n_topics))
            x, z = (draw_view(theta, self.topics, length, rng) for length in lengths)
        return Corpus(x, z, theta)

    def sample_posterior(self, x: CountsLike, seed: Seed = None) -> Floats:
        """One exact draw of θ given each document, shape (N, K)."""
        return self._draw_posterior(self._check(x, "x"), generator(seed))

    def odds_bound(self, lengths: tuple[Length, Length]) -> float:
        """An upper limit on g* for views of these lengths, from the prior alone; infinity if float64 holds none.

        It is 1 over the least positive weight of a topic or a point. For LDA it is the largest g* of topics that
        share no word, which grows without limit with the lengths, so a Poisson length gives infinity.
        """
        lengths = check_lengths(lengths)
        return self._odds_bound(lengths) * (1 + BOUND_ROUNDOFF) if all(map(chance_of_a_word, lengths)) else 1.0

    def paired_log_odds(self, x: CountsLike, z: CountsLike) -> Floats:
        """log g* row by row, as log P(x z) − log P(x) − log P(z), shape (N,)."""
        x, z = check_pairs(x, z, self.vocab_size)
        log_x, log_z = require_possible(self.log_prob(x), "x"), require_possible(self.log_prob(z), "z")
        return self.log_prob(x + z) - log_x - log_z

    def likelihood(self, z: CountsLike, order: int | None = None) -> Floats:
        """λ(z), shape (N, D). It underflows on long views, where `log_likelihood` does not."""
        return np.exp(self.log_likelihood(z, order))

    @abstractmethod
    def log_prob(self, x: CountsLike) -> Floats:
        """log P(x), shape (N,); −inf for a document that the model cannot produce."""

    @abstractmethod
    def posterior_mean(self, x: CountsLike) -> Floats:
        """E[θ | x], shape (N, K)."""

    @abstractmethod
    def posterior(self, x: CountsLike, order: int | None = None) -> Floats:
        """π(x), shape (N, D): E[θ^a | x] for each row a of `exponents(order)`."""

    @abstractmethod
    def log_likelihood(self, z: CountsLike, order: int | None = None) -> Floats:
        """log λ(z), shape (N, D), where P(z | θ) = Σ_a λ(z)_a θ^a."""

    @abstractmethod
    def exponents(self, order: int | None = None) -> Ints:
        """The monomial θ^a that each column of π and λ stands for, shape (D, K)."""

    @abstractmethod
    def log_odds(self, x: CountsLike, z: CountsLike) -> Floats:
        """log g*(x, z) = log P(x z)/(P(x)P(z)) for all pairs, shape (N, M)."""

    @abstractmethod
    def _draw_theta(self, n_docs: int, rng: np.random.Generator) -> Floats: ...

    @abstractmethod
    def _quadratic_mean(self, x: Counts, form: Floats, name: str) -> Floats:
        """E[θᵀ·form·θ | x], shape (N,), for a form with no negative entry."""

    @abstractmethod
    def _log_weighted_odds(self, x: Counts, z: Counts, form: Floats) -> Floats:
        """log of g*(x, z)·E[θᵀ·form·θ | x, z] for all pairs, for a form with no negative entry."""

    def _draw_posterior(self, x: Counts, rng: np.random.Generator) -> Floats:
        raise NotImplementedError(f"{type(self).__name__} cannot draw θ from its posterior")

    def _odds_bound(self, lengths: tuple[Length, Length]) -> float:
        return math.inf

    def _check_all_pairs(self, x: CountsLike, z: CountsLike) -> tuple[Counts, Counts]:
        x, z = self._check(x, "x"), self._check(z, "z")
        require_memory(f"all pairs of {x.shape[0]} rows of x and {z.shape[0]} of z", 8 * x.shape[0] * z.shape[0])
        return x, z

    def _check(self, docs: CountsLike, name: str) -> Counts:
        return check_counts(docs, name, self.vocab_size)


def require_possible(log_prob: Floats, name: str, rows: Ints | None = None) -> Floats:
    """Refuse documents of probability 0; `rows` are their numbers in the caller's matrix."""
    impossible = np.flatnonzero(np.isneginf(log_prob))
    if len(impossible):
        row = impossible[0] if rows is None else rows[impossible[0]]
        raise ValueError(
            f"{name}: row {row} has probability 0 under the model, so its posterior and odds are undefined"
        )
    return log_prob


def require_room_for_moments(n_docs: int, n_moments: int, order: int | None) -> None:
    require_memory(f"{n_docs} documents with the {n_moments} monomials of order={order}", 8 * n_docs * n_moments)
