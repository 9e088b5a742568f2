"""Named problems, so that results can be compared between people and over time.

A name never changes its meaning. So every number is written out here, and none is found by the dial.
"""

from collections.abc import Callable, Mapping
from difflib import get_close_matches
from types import MappingProxyType

import numpy as np

from topicsim.data import Floats
from topicsim.lda.model import LDA
from topicsim.models.base import separated_topics
from topicsim.models.finite_priors import SingleTopic
from topicsim.population.label import Label
from topicsim.population.problem import Problem


class Task(Problem):
    """A Problem from `task`, which also has its `name`."""

    name: str

    def __repr__(self) -> str:
        return f"{self.name}: {super().__repr__()}"


def _sparse_topics(n_topics: int, vocab_size: int) -> Floats:
    # Unlike a Generator, RandomState promises the same draws in every version of NumPy.
    return np.random.RandomState(0).dirichlet(np.full(vocab_size, 0.1), n_topics)


def _linear(n_topics: int, scale: float) -> Label:
    return Label(scale * np.linspace(-1, 1, n_topics))


def _purity(n_topics: int, scale: float) -> Label:
    """Σθ² less its mean, which is (α + 1)/(Kα + 1) at α = 0.1."""
    return Label(np.full(n_topics, -scale * 1.1 / (n_topics * 0.1 + 1)), scale * np.eye(n_topics))


# Each label has mean 0, and its scale brings Var f within 2% of 1.
_BUILDERS: dict[str, Callable[[], Task]] = {
    "single-toy": lambda: Task(SingleTopic(separated_topics(3, 6, 0.8)), (4, 4), _linear(3, 1.227)),
    "lda-toy": lambda: Task(LDA(separated_topics(3, 6, 0.8), 0.3), (4, 4), _linear(3, 1.87)),
    "single-5": lambda: Task(SingleTopic(_sparse_topics(5, 500)), (2, 2), _linear(5, 1.42)),
    "lda-5": lambda: Task(LDA(_sparse_topics(5, 500), 0.1), (10, 10), _linear(5, 1.77)),
    "lda-5-purity": lambda: Task(LDA(_sparse_topics(5, 500), 0.1), (10, 10), _purity(5, 5.3)),
    "single-20": lambda: Task(SingleTopic(_sparse_topics(20, 5000)), (4, 4), Label([1, -1] * 10)),
    "lda-20": lambda: Task(LDA(separated_topics(20, 5000, 0.8), 0.1), (50, 50), _linear(20, 2.9)),
    "lda-20-purity": lambda: Task(LDA(separated_topics(20, 5000, 0.8), 0.1), (50, 50), _purity(20, 6.9)),
}
_DESCRIPTIONS = {
    "single-toy": "single-topic, K = 3, V = 6, separation 0.8, 4 words a view, a linear label",
    "lda-toy": "LDA, K = 3, V = 6, separation 0.8, α = 0.3, 4 words a view, a linear label",
    "single-5": "single-topic, K = 5, V = 500, Dirichlet(0.1) topics, 2 words a view, a linear label",
    "lda-5": "LDA, K = 5, V = 500, Dirichlet(0.1) topics, α = 0.1, 10 words a view, a linear label",
    "lda-5-purity": "lda-5 with the label Σθ², which a bag of words cannot express",
    "single-20": "single-topic, K = 20, V = 5,000, Dirichlet(0.1) topics, 4 words a view, a label of ±1",
    "lda-20": "LDA, K = 20, V = 5,000, separation 0.8, α = 0.1, 50 words a view, a linear label",
    "lda-20-purity": "lda-20 with the label Σθ², which a bag of words cannot express",
}
TASKS: Mapping[str, str] = MappingProxyType(_DESCRIPTIONS)


def task(name: str) -> Task:
    """A named problem, whose meaning never changes.

    Parameters
    ----------
    name : str
        A key of `TASKS`, which maps each name to a description. Case and surrounding spaces are ignored.

    Returns
    -------
    Problem
        A fresh copy, which also has its `name`.

    Examples
    --------
    >>> task("single-20")  # doctest: +ELLIPSIS
    single-20: Problem(SingleTopic(K=20, V=5000), lengths=(4, 4), ...
    """
    key = name.strip().lower() if isinstance(name, str) else repr(name)
    if key not in TASKS:
        close = "".join(f"did you mean {found!r}? " for found in get_close_matches(key, TASKS, n=1))
        raise ValueError(f"there is no task {name!r}: {close}The tasks are {', '.join(TASKS)}")
    problem = _BUILDERS[key]()
    problem.name = key
    return problem
