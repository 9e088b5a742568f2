"""Named problems, so that results can be compared between people and over time.

A name never changes its meaning. So every number is written out here, and none is found by the dial.
"""

from collections.abc import Callable, Mapping
from difflib import get_close_matches
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from topicsim.data import Floats
from topicsim.lda.model import LDA
from topicsim.models.base import TopicModel, separated_topics
from topicsim.models.finite_priors import SingleTopic
from topicsim.population.label import Label
from topicsim.population.problem import Problem

_ALPHA = 0.1


class Task(Problem):
    """A Problem from `task`, which also has its `name`."""

    name: str

    def __repr__(self) -> str:
        return f"{self.name}: {super().__repr__()}"


class _Recipe(NamedTuple):
    description: str
    model: Callable[[], TopicModel]
    length: int
    label: Callable[[int], Label]


def _sparse_topics(n_topics: int, vocab_size: int) -> Floats:
    # Unlike a Generator, RandomState promises the same draws in every version of NumPy.
    return np.random.RandomState(0).dirichlet(np.full(vocab_size, 0.1), n_topics)


def _linear(scale: float) -> Callable[[int], Label]:
    return lambda n_topics: Label(scale * np.linspace(-1, 1, n_topics))


def _signs(n_topics: int) -> Label:
    return Label((-1.0) ** np.arange(n_topics))


def _purity(scale: float) -> Callable[[int], Label]:
    """Σθ² less its mean, which is (α + 1)/(Kα + 1)."""
    return lambda n_topics: Label(
        np.full(n_topics, -scale * (_ALPHA + 1) / (n_topics * _ALPHA + 1)), scale * np.eye(n_topics)
    )


def _lda_5() -> LDA:
    return LDA(_sparse_topics(5, 500), _ALPHA)


def _lda_20() -> LDA:
    return LDA(separated_topics(20, 5000, 0.8), _ALPHA)


# Each label has mean 0, and its scale brings Var f within 2% of 1.
_RECIPES = {
    "single-toy": _Recipe(
        "single-topic, K = 3, V = 6, separation 0.8, 4 words a view, a linear label",
        lambda: SingleTopic(separated_topics(3, 6, 0.8)),
        4,
        _linear(1.227),
    ),
    "lda-toy": _Recipe(
        "LDA, K = 3, V = 6, separation 0.8, α = 0.3, 4 words a view, a linear label",
        lambda: LDA(separated_topics(3, 6, 0.8), 0.3),
        4,
        _linear(1.87),
    ),
    "single-5": _Recipe(
        "single-topic, K = 5, V = 500, Dirichlet(0.1) topics, 2 words a view, a linear label",
        lambda: SingleTopic(_sparse_topics(5, 500)),
        2,
        _linear(1.42),
    ),
    "lda-5": _Recipe(
        "LDA, K = 5, V = 500, Dirichlet(0.1) topics, α = 0.1, 10 words a view, a linear label",
        _lda_5,
        10,
        _linear(1.77),
    ),
    "lda-5-purity": _Recipe("lda-5 with the label Σθ², which a bag of words cannot express", _lda_5, 10, _purity(5.3)),
    "single-20": _Recipe(
        "single-topic, K = 20, V = 5,000, Dirichlet(0.1) topics, 4 words a view, a label of ±1",
        lambda: SingleTopic(_sparse_topics(20, 5000)),
        4,
        _signs,
    ),
    "lda-20": _Recipe(
        "LDA, K = 20, V = 5,000, separation 0.8, α = 0.1, 50 words a view, a linear label", _lda_20, 50, _linear(2.9)
    ),
    "lda-20-purity": _Recipe(
        "lda-20 with the label Σθ², which a bag of words cannot express", _lda_20, 50, _purity(6.9)
    ),
}
TASKS: Mapping[str, str] = MappingProxyType({name: recipe.description for name, recipe in _RECIPES.items()})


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
    if key not in _RECIPES:
        close = "".join(f"did you mean {found!r}? " for found in get_close_matches(key, TASKS, n=1))
        raise ValueError(f"there is no task {name!r}: {close}The tasks are {', '.join(TASKS)}")
    recipe = _RECIPES[key]
    model = recipe.model()
    problem = Task(model, (recipe.length, recipe.length), recipe.label(model.n_topics))
    problem.name = key
    return problem
