"""What the topic models have in common: their base class, and generators of their topics."""

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from topicsim import data
from topicsim.data import Counts, CountsLike, Floats, Ints, Seed, check_counts, check_integer, check_pairs
from topicsim.limits import require_memory, within_memory
from topicsim.models import dirichlet
from topicsim.models.documents import Corpus, Length, chance_of_a_word, check_lengths, draw_view, require_few_words
from topicsim.parameters import Assignable, check_number, check_topics, generator
from topicsim.roundoff import ROUNDOFF

# The bound on g* is raised by this share, because g* can attain it and both are computed with round-off.
BOUND_ROUNDOFF = 50 * ROUNDOFF
_MOST_TOPIC_ENTRIES = 2**26


class TopicModel(Assignable, ABC):
    """The base class of the models. A document draws topic proportions θ, then words independently from θᵀ·topics.

    P(x) is the probability of a word *sequence* given its length, with no multinomial coefficient. Documents are
    (n_docs, vocab_size) count matrices, sparse or dense. One of probability 0 has no posterior and no odds, and asking
    for them raises a `ValueError`.

    A parameter such as `topics` or `alpha` can be assigned to, which checks it; its array cannot be edited in place.

    Parameters
    ----------
    topics : array-like of shape (K, V)
        Each row is a distribution over the words.

    Attributes
    ----------
    n_topics, vocab_size : int
        K and V.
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
        """Draw documents, each as two views that share one θ.

        Parameters
        ----------
        n_docs : int
            The number of documents.
        lengths : pair of int or Poisson
            The number of words in each view. Over all the documents, a view may have at most 10¹¹ words.
        seed : int or numpy.random.Generator, optional
            The source of randomness.

        Returns
        -------
        Corpus
            The views `x` and `z`, and `theta`.
        """
        n_docs, lengths, rng = check_integer(n_docs, "n_docs"), check_lengths(lengths), generator(seed)
        for length in lengths:
            require_few_words(n_docs, length)
        with within_memory(f"n_docs={n_docs} with lengths={lengths}", n_docs * (16 * self.n_topics + 32)):
            theta = self._draw_theta(n_docs, rng) if n_docs else np.zeros((0, self.n_topics))
            x, z = (draw_view(theta, self.topics, length, rng) for length in lengths)
        return Corpus(x, z, theta)

    def sample_posterior(self, x: CountsLike, seed: Seed = None) -> Floats:
        """Draw θ from its exact posterior, once for each document.

        Parameters
        ----------
        x : count matrix of shape (N, V)
            The documents.
        seed : int or numpy.random.Generator, optional
            The source of randomness.

        Returns
        -------
        ndarray of shape (N, K)
            The draws.
        """
        return self._draw_posterior(self._check(x, "x"), generator(seed))

    def odds_bound(self, lengths: tuple[Length, Length]) -> float:
        """An upper limit on g* for views of these lengths, from the prior alone.

        It is 1 over the least positive weight of a topic or a point. For LDA it is the largest g* of topics that
        share no word, which grows without limit with the lengths, so a Poisson length gives infinity.

        Parameters
        ----------
        lengths : pair of int or Poisson
            The number of words in each view.

        Returns
        -------
        float
            The limit, or infinity if float64 holds none.
        """
        lengths = check_lengths(lengths)
        return (self._odds_bound(lengths) if all(map(chance_of_a_word, lengths)) else 1.0) * (1 + BOUND_ROUNDOFF)

    def paired_log_odds(self, x: CountsLike, z: CountsLike) -> Floats:
        """The true log odds of each row of `x` with its own row of `z`.

        Parameters
        ----------
        x, z : count matrices of shape (N, V)
            The two views of each pair.

        Returns
        -------
        ndarray of shape (N,)
            log g* = log P(x z) − log P(x) − log P(z).
        """
        x, z = check_pairs(x, z, self.vocab_size)
        log_x, log_z = require_possible(self.log_prob(x), "x"), require_possible(self.log_prob(z), "z")
        return self.log_prob(x + z) - log_x - log_z

    def likelihood(self, z: CountsLike, order: int | None = None) -> Floats:
        """The likelihood vector λ(z). It underflows on long views, where `log_likelihood` does not.

        Parameters
        ----------
        z : count matrix of shape (N, V)
            The documents, each of at most `order` words.
        order : int
            The degree of the monomials. `SingleTopic` needs none.

        Returns
        -------
        ndarray of shape (N, D)
            The coefficients in P(z | θ) = Σ_a λ(z)_a θ^a, for each row a of `exponents(order)`. A shorter document's
            polynomial is multiplied by Σθ = 1 for each word that it lacks.
        """
        return np.exp(self.log_likelihood(z, order))

    @abstractmethod
    def log_prob(self, x: CountsLike) -> Floats:
        """The log probability of each document's word sequence.

        Parameters
        ----------
        x : count matrix of shape (N, V)
            The documents.

        Returns
        -------
        ndarray of shape (N,)
            log P(x), which is −inf for a document that the model cannot produce.
        """

    @abstractmethod
    def posterior_mean(self, x: CountsLike) -> Floats:
        """The posterior mean of the topic proportions.

        Parameters
        ----------
        x : count matrix of shape (N, V)
            The documents.

        Returns
        -------
        ndarray of shape (N, K)
            E[θ | x].
        """

    @abstractmethod
    def posterior(self, x: CountsLike, order: int | None = None) -> Floats:
        """The posterior vector π(x).

        Parameters
        ----------
        x : count matrix of shape (N, V)
            The documents.
        order : int
            The degree of the monomials. `SingleTopic` needs none.

        Returns
        -------
        ndarray of shape (N, D)
            E[θ^a | x] for each row a of `exponents(order)`.
        """

    @abstractmethod
    def log_likelihood(self, z: CountsLike, order: int | None = None) -> Floats:
        """The logarithm of `likelihood`, which does not underflow.

        Parameters
        ----------
        z : count matrix of shape (N, V)
            The documents, each of at most `order` words.
        order : int
            The degree of the monomials. `SingleTopic` needs none.

        Returns
        -------
        ndarray of shape (N, D)
            log λ(z).
        """

    @abstractmethod
    def exponents(self, order: int | None = None) -> Ints:
        """The monomial θ^a that each column of π and λ stands for.

        Parameters
        ----------
        order : int
            The degree of the monomials. `SingleTopic` needs none.

        Returns
        -------
        ndarray of shape (D, K)
            The exponents a, one in each row.
        """

    @abstractmethod
    def log_odds(self, x: CountsLike, z: CountsLike) -> Floats:
        """The true log odds of every row of `x` against every row of `z`.

        Parameters
        ----------
        x, z : count matrices of shapes (N, V) and (M, V)
            Views, one in each row.

        Returns
        -------
        ndarray of shape (N, M)
            log g*(x, z) = log P(x z) − log P(x) − log P(z).
        """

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
        data.check_same_order(x, z)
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


def dirichlet_topics(n_topics: int, vocab_size: int, concentration: float = 1.0, seed: Seed = None) -> Floats:
    """Topics that are independent draws from a symmetric Dirichlet distribution.

    Parameters
    ----------
    n_topics, vocab_size : int
        K and V. Their product is at most 2²⁶.
    concentration : float, default 1
        The Dirichlet parameter of each word. A small one gives sparse topics.
    seed : int or numpy.random.Generator, optional
        The source of randomness.

    Returns
    -------
    ndarray of shape (K, V)
        The topics. Each row sums to 1.

    Examples
    --------
    >>> dirichlet_topics(3, 100, concentration=0.1, seed=0).shape
    (3, 100)
    """
    n_topics, vocab_size = _check_sizes(n_topics, vocab_size, own_words=False)
    if check_number(concentration, "concentration") <= 0:
        raise ValueError(f"concentration must be positive, not {concentration}; block_topics are disjoint")
    return dirichlet.draw(np.full(vocab_size, float(concentration)), n_topics, generator(seed))


def block_topics(n_topics: int, vocab_size: int) -> Floats:
    """Topics that are each uniform on a run of words of their own. The first runs take any spare words.

    Parameters
    ----------
    n_topics, vocab_size : int
        K and V, with V ≥ K and K·V ≤ 2²⁶.

    Returns
    -------
    ndarray of shape (K, V)
        The topics. Each row sums to 1.

    Examples
    --------
    >>> block_topics(2, 3).tolist()
    [[0.5, 0.5, 0.0], [0.0, 0.0, 1.0]]
    """
    n_topics, vocab_size = _check_sizes(n_topics, vocab_size, own_words=True)
    topics = np.zeros((n_topics, vocab_size))
    for topic, block in zip(topics, np.array_split(np.arange(vocab_size), n_topics), strict=True):
        topic[block] = 1 / len(block)
    return topics


def anchor_topics(
    n_topics: int,
    vocab_size: int,
    anchor_probability: float = 0.1,
    concentration: float = 1.0,
    seed: Seed = None,
) -> Floats:
    """Topics in which word k, the anchor, occurs in topic k alone. The other words are as in `dirichlet_topics`.

    Parameters
    ----------
    n_topics, vocab_size : int
        K and V, with V > K and K·V ≤ 2²⁶.
    anchor_probability : float, default 0.1
        The probability of each anchor in its topic.
    concentration : float, default 1
        The Dirichlet parameter of each other word.
    seed : int or numpy.random.Generator, optional
        The source of randomness.

    Returns
    -------
    ndarray of shape (K, V)
        The topics. Each row sums to 1.
    """
    n_topics, vocab_size = _check_sizes(n_topics, vocab_size, own_words=True)
    if check_number(anchor_probability, "anchor_probability", 0, 1) == 0:
        raise ValueError("anchor_probability must be positive: an anchor has to occur")
    if vocab_size == n_topics:
        raise ValueError(f"vocab_size must exceed n_topics={n_topics}, to leave a word that is no anchor")
    shared = dirichlet_topics(n_topics, vocab_size - n_topics, concentration, seed)
    return np.hstack([anchor_probability * np.eye(n_topics), (1 - anchor_probability) * shared])


def separated_topics(n_topics: int, vocab_size: int, separation: float) -> Floats:
    """The topics (1 − separation)·uniform + separation·`block_topics`.

    Parameters
    ----------
    n_topics, vocab_size : int
        K and V, with V ≥ K and K·V ≤ 2²⁶.
    separation : float
        From 0, where the topics are identical, to 1, where they share no word.

    Returns
    -------
    ndarray of shape (K, V)
        The topics. Each row sums to 1.

    Examples
    --------
    >>> separated_topics(2, 2, 0.5).tolist()
    [[0.75, 0.25], [0.25, 0.75]]
    """
    blocks = block_topics(n_topics, vocab_size)
    separation = check_number(separation, "separation", 0, 1)
    return np.asarray((1 - separation) / blocks.shape[1] + separation * blocks)


def _check_sizes(n_topics: int, vocab_size: int, own_words: bool) -> tuple[int, int]:
    n_topics, vocab_size = check_integer(n_topics, "n_topics", 1), check_integer(vocab_size, "vocab_size", 1)
    if own_words and vocab_size < n_topics:
        raise ValueError(f"vocab_size={vocab_size} is too small to give each of {n_topics} topics its own word")
    if n_topics * vocab_size > _MOST_TOPIC_ENTRIES:
        raise ValueError(
            f"n_topics={n_topics} with vocab_size={vocab_size}: too large, since topics may have at most "
            f"{_MOST_TOPIC_ENTRIES:,} entries"
        )
    return n_topics, vocab_size
