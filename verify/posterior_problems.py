"""Problems for the claims about posteriors, anchor words and direct embeddings."""

import numpy as np

from topicsim import LDA, Label, Problem, SingleTopic, TopicModel, anchor_topics, separated_topics
from topicsim.data import Floats
from topicsim.sampling import Length


def with_anchors(family: str, lengths: tuple[Length, Length], chance: float = 0.25, vocab_size: int = 6) -> Problem:
    """Each topic has one word of its own, of this probability, and Dirichlet weights on the rest."""
    return _uneven(family, anchor_topics(3, vocab_size, chance, seed=0), lengths)


def separated(family: str, lengths: tuple[Length, Length], separation: float = 0.9) -> Problem:
    """Topics far enough apart for a well-conditioned L, though no word is an anchor."""
    return _uneven(family, separated_topics(3, 6, separation), lengths)


def disjoint_words(n_topics: int, alpha: float) -> Problem:
    """One word a topic and one a view. Y = ±1 is a function of z, the label with the largest Var[f_Z·g*]."""
    label = Label(np.zeros(n_topics), word=(-1.0) ** np.arange(n_topics), z_weight=1.0)
    return Problem(LDA(np.eye(n_topics), alpha), (1, 1), label)


def _uneven(family: str, topics: Floats, lengths: tuple[Length, Length]) -> Problem:
    weights = [0.5, 0.3, 0.2]
    model: TopicModel = LDA(topics, weights) if family == "lda" else SingleTopic(topics, weights)
    return Problem(model, lengths, Label([-1.0, 0.0, 1.0]))
