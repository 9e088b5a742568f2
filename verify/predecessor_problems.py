"""The problems and critics that the claims about earlier methods share with their figures."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from topicsim import LDA, Label, Problem, SingleTopic, TopicModel, block_topics, separated_topics
from topicsim.data import CountsLike, Floats, check_counts

_UNEVEN_WEIGHTS = (0.5, 0.3, 0.2)
_UNEVEN_TOPICS = (
    (0.70, 0.15, 0.05, 0.05, 0.05),
    (0.05, 0.10, 0.65, 0.15, 0.05),
    (0.02, 0.08, 0.10, 0.20, 0.60),
)


def uneven(family: str) -> Problem:
    """A small table with no symmetry, so that no two singular values tie."""
    return Problem(_model(family, _UNEVEN_TOPICS, _UNEVEN_WEIGHTS), (4, 3), Label([-1.0, 0.0, 1.0]))


def disjoint() -> Problem:
    """One word gives the topic away."""
    return Problem(SingleTopic(block_topics(3, 6), _UNEVEN_WEIGHTS), (2, 2), Label([-1.0, 0.0, 1.0]))


def faint_marker(family: str, marker: float = 0.06) -> Problem:
    """Y marks the middle topic, which is the mean of the outer two but for a word of probability `marker`.

    Either view shows the topic by its mix of the common words. A linear predictor can only count the marker.
    """
    topics = [[0.98, 0.02, 0.0], [(1 - marker) / 2, (1 - marker) / 2, marker], [0.02, 0.98, 0.0]]
    model = _model(family, topics, [1 / 3] * 3 if family == "single" else [0.005] * 3)
    return Problem(model, (16, 16), Label(np.array([-1.0, 2.0, -1.0]) / math.sqrt(2)))


def many_words(alpha: float = 0.0, separation: float = 0.6) -> Problem:
    """Views that tell the topic, in a vocabulary that a few labelled documents do not cover. α = 0 is single-topic."""
    topics = separated_topics(3, 60, separation)
    return Problem(LDA(topics, alpha) if alpha else SingleTopic(topics), (8, 8), Label([-1.0, 0.0, 1.0]))


@dataclass(frozen=True)
class Shifted:
    """log g*(x, z) + shift(x)."""

    model: TopicModel
    shift: Callable[[Floats], Floats]

    def log_odds(self, x: CountsLike, z: CountsLike) -> Floats:
        return self.model.log_odds(x, z) + self.shift(check_counts(x).toarray())[:, None]


def unbalanced_optimum(problem: Problem) -> Shifted:
    """The minimiser of the logistic loss with 5 independent pairs for every 4 true ones: 0.8·g*."""
    return Shifted(problem.model, lambda x: np.full(len(x), math.log(4 / 5)))


def infonce_optimum(problem: Problem) -> Shifted:
    """One of the minimisers of InfoNCE, which cannot see a term in x alone."""
    return Shifted(problem.model, lambda x: 0.1 * (x[:, 0] - x[:, -1]))


def _model(family: str, topics: ArrayLike, weights: ArrayLike) -> TopicModel:
    return LDA(topics, weights) if family == "lda" else SingleTopic(topics, weights)
