"""The named problems that the suites and the figures share."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from topicsim import (
    LDA,
    Label,
    PointPrior,
    Poisson,
    Problem,
    SingleTopic,
    Table,
    TopicModel,
    anchor_topics,
    block_topics,
    dirichlet_topics,
    separated_topics,
    shared_words,
    with_redundancy,
)
from topicsim.models.documents import Length

FAMILY_NAMES = {"single": "Single-topic", "lda": "LDA"}
_UNEVEN_TOPICS = (
    (0.70, 0.15, 0.05, 0.05, 0.05),
    (0.05, 0.10, 0.65, 0.15, 0.05),
    (0.02, 0.08, 0.10, 0.20, 0.60),
)


def random_topics(family: str, lengths: tuple[Length, Length] = (4, 3), vocab_size: int = 20) -> Problem:
    """Three Dirichlet topics and an uneven prior, so that no symmetry can hide a fault."""
    return _linear(family, dirichlet_topics(3, vocab_size, 0.3, seed=0), lengths)


def anchored(family: str) -> Problem:
    """Topics with true zeros, and views of random length."""
    return _linear(family, anchor_topics(3, 12, 0.2, seed=0), (Poisson(5), Poisson(2)))


def needs_embedding(family: str) -> Problem:
    """A quadratic label that is uncorrelated with every word count."""
    if family == "lda":
        return with_redundancy(0.1, "lda", dial="length", label="purity")
    # The middle topic is the mean of the outer two, and Y = (t·θ)² asks whether a document is from it.
    position = np.array([-1.0, 0.0, 1.0])
    model = SingleTopic(np.column_stack([1 - 0.9 * position, 1 + 0.9 * position]) / 2)

    def scaled(factor: float) -> Problem:
        return Problem(model, (16, 16), Label(np.full(3, -factor * 2 / 3), factor * np.outer(position, position)))

    return scaled(scaled(1).label_variance().value ** -0.5)


def private(family: str) -> Problem:
    """A label with a term that x alone sees, and that φ* cannot express."""
    return with_redundancy((0.05, 0.15), family)


def moderate(family: str) -> Problem:
    """A problem small enough that any critic is judged exactly, and whose odds are low enough for useful bounds."""
    return with_redundancy(0.05 if family == "single" else 0.15, family)


def learnable(family: str) -> Problem:
    """A problem on which seconds of training lower Δ a thousandfold. Under LDA that needs two topics."""
    return moderate(family) if family == "single" else with_redundancy(0.1, family, n_topics=2)


def correlated() -> Problem:
    """A prior on 200 points, drawn from a logistic normal in which the first two topics go together."""
    logits = np.random.default_rng(0).standard_normal((200, 3)) @ [[3, 2, 0], [0, 2, 0], [0, 0, 3]]
    return Problem(PointPrior(separated_topics(3, 6, 0.9), softmax(logits, axis=1)), (4, 4), Label([-1.0, 0.0, 1.0]))


def overlapping(family: str) -> Table:
    """Views of three words, one of which is the same token in both."""
    return shared_words(with_redundancy(0.15, family, lengths=(3, 3)), 1)


def copied(law: Sequence[float], labels: Sequence[float]) -> Table:
    """X = Z with this law, and a label for each value."""
    return Table(np.diag(law), np.diag(labels))


def with_anchors(family: str, lengths: tuple[Length, Length], chance: float = 0.25, vocab_size: int = 6) -> Problem:
    """Each topic has one word of its own, of this probability, and Dirichlet weights on the rest."""
    return _linear(family, anchor_topics(3, vocab_size, chance, seed=0), lengths)


def separated(family: str, lengths: tuple[Length, Length], separation: float = 0.9) -> Problem:
    """Topics far enough apart for a well-conditioned L, though no word is an anchor."""
    return _linear(family, separated_topics(3, 6, separation), lengths)


def disjoint_words(n_topics: int, alpha: float) -> Problem:
    """One word a topic and one a view. Y = ±1 is a function of z, the label with the largest Var[f_Z·g*]."""
    label = Label(np.zeros(n_topics), word=(-1.0) ** np.arange(n_topics), z_weight=1.0)
    return Problem(LDA(np.eye(n_topics), alpha), (1, 1), label)


def uneven(family: str) -> Problem:
    """A small table with no symmetry, so that no two singular values tie."""
    return _linear(family, _UNEVEN_TOPICS, (4, 3))


def disjoint() -> Problem:
    """A single-topic model whose topics share no word, so that any one word reveals the topic."""
    return _linear("single", block_topics(3, 6), (2, 2))


def faint_marker(family: str, marker: float = 0.06) -> Problem:
    """Y marks the middle topic, which is the mean of the outer two but for a word of probability `marker`.

    Either view shows the topic by its mix of the common words. A linear predictor can only count the marker.
    """
    topics = [[0.98, 0.02, 0.0], [(1 - marker) / 2, (1 - marker) / 2, marker], [0.02, 0.98, 0.0]]
    model = _model(family, topics, [1 / 3] * 3 if family == "single" else [0.005] * 3)
    return Problem(model, (16, 16), Label(np.array([-1.0, 2.0, -1.0]) / math.sqrt(2)))


def many_words(alpha: float = 0.0, separation: float = 0.6) -> Problem:
    """Each view reveals the topic, but a few labelled documents do not cover the words. α = 0 is single-topic."""
    topics = separated_topics(3, 60, separation)
    return Problem(LDA(topics, alpha) if alpha else SingleTopic(topics), (8, 8), Label([-1.0, 0.0, 1.0]))


def _model(family: str, topics: ArrayLike, weights: ArrayLike = (0.5, 0.3, 0.2)) -> TopicModel:
    return LDA(topics, weights) if family == "lda" else SingleTopic(topics, weights)


def _linear(family: str, topics: ArrayLike, lengths: tuple[Length, Length]) -> Problem:
    return Problem(_model(family, topics), lengths, Label([-1.0, 0.0, 1.0]))


def blurred_at_scale(family: str) -> Problem:
    """20 topics of 5,000 words that differ so little that ε is near ½ of Var f."""
    topics = separated_topics(20, 5000, 0.05)
    model = SingleTopic(topics) if family == "single" else LDA(topics, 0.1)
    return Problem(model, (4, 4) if family == "single" else (50, 50), Label((-1.0) ** np.arange(20)))
