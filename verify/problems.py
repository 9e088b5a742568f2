"""The named problems that the suites and the figures share."""

from collections.abc import Sequence

import numpy as np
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
    dirichlet_topics,
    separated_topics,
    shared_words,
    with_redundancy,
)
from topicsim.data import Floats
from topicsim.sampling import Length

FAMILY_NAMES = {"single": "Single-topic", "lda": "LDA"}


def random_topics(family: str, lengths: tuple[Length, Length] = (4, 3), vocab_size: int = 20) -> Problem:
    """Three Dirichlet topics and an uneven prior, so that no symmetry can hide a fault."""
    return _with_linear_label(family, dirichlet_topics(3, vocab_size, 0.3, seed=0), lengths)


def anchored(family: str) -> Problem:
    """Topics with true zeros, and views of random length."""
    return _with_linear_label(family, anchor_topics(3, 12, 0.2, seed=0), (Poisson(5), Poisson(2)))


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
    """Small enough that any critic is judged exactly, with odds moderate enough for the bounds to bite."""
    return with_redundancy(0.05 if family == "single" else 0.15, family)


def learnable(family: str) -> Problem:
    """One on which seconds of training take Δ through three decades. Under LDA that needs two topics."""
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


def _with_linear_label(family: str, topics: Floats, lengths: tuple[Length, Length]) -> Problem:
    weights = [0.5, 0.3, 0.2]
    model: TopicModel = LDA(topics, weights) if family == "lda" else SingleTopic(topics, weights)
    return Problem(model, lengths, Label([-1.0, 0.0, 1.0]))
