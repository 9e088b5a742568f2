"""Problems and tables at the edges of what a user may bring, and models with planted faults."""

import numpy as np

from topicsim import LDA, Label, Poisson, Problem, SingleTopic, Table, TopicModel, block_topics, dirichlet_topics
from verify.problems.toys import uneven

TOPICS = dirichlet_topics(3, 5, 0.3, seed=1)


class Foreign(TopicModel):
    """Neither an LDA nor a SingleTopic, though it defers to one."""

    def __init__(self, inner):
        super().__init__(inner.topics)
        for name in TopicModel.__abstractmethods__:
            setattr(self, name, getattr(inner, name))


Foreign.__abstractmethods__ = frozenset()


def _problem(model, lengths=(3, 2), label=None, **settings):
    return Problem(model, lengths, Label(np.arange(model.n_topics)) if label is None else label, **settings)


ODD = {
    "poisson": lambda: _problem(SingleTopic(TOPICS), (Poisson(4), Poisson(1))),
    "empty x": lambda: _problem(SingleTopic(TOPICS), (0, 3)),
    "empty z": lambda: _problem(LDA(TOPICS, 0.3), (3, 0)),
    "both empty": lambda: _problem(SingleTopic(TOPICS), (0, 0)),
    "poisson and empty": lambda: _problem(SingleTopic(TOPICS), (Poisson(3), Poisson(0))),
    "no table": lambda: _problem(SingleTopic(TOPICS), max_cells=0),
    "one topic": lambda: _problem(SingleTopic(TOPICS[:1])),
    "one word": lambda: _problem(LDA([[1.0]], 1.0)),
    "equal topics": lambda: _problem(SingleTopic([TOPICS[0]] * 2)),
    "zero prior": lambda: _problem(SingleTopic(block_topics(3, 6), [0.6, 0, 0.4])),
    "rare topic": lambda: _problem(SingleTopic(block_topics(2, 4), [1 - 1e-8, 1e-8])),
    "tiny alpha": lambda: _problem(LDA(block_topics(3, 6), 1e-9)),
    "huge alpha": lambda: _problem(LDA(TOPICS, 1e6)),
    "long views": lambda: _problem(SingleTopic([[0.99, 0.01], [0.98, 0.02]]), (300, 300)),
    "out of reach": lambda: _problem(LDA(dirichlet_topics(20, 50, 0.1, seed=0), 0.1), (30, 30)),
    "large label": lambda: _problem(LDA(TOPICS, 0.3), label=Label([1e8, 1e8 + 1, 1e8 - 1])),
    "zero label": lambda: _problem(SingleTopic(TOPICS), label=Label([0, 0, 0])),
    "foreign single": lambda: _problem(Foreign(SingleTopic(TOPICS))),
    "cancelling label": lambda: _problem(SingleTopic([TOPICS[0]] * 3), label=Label([-1, 0, 1])),
    "foreign": lambda: _problem(Foreign(LDA(TOPICS, 0.3))),
    "table": lambda: Table([[0.3, 0.1, 0], [0, 0, 0], [0.1, 0.5, 0]], [[1, 2, 3], [4, 5, 6], [-1, 0, 1]]),
    "one cell": lambda: Table([[1.0]], [[2.0]]),
    "equal views": lambda: Table(np.eye(4) / 4, np.diag([1.0, 2, 3, 4])),
}


def with_shrunk_odds(family):
    """`log_odds` is 0.1% of the way to independence. Both marginals stay right, so its table is a valid one."""
    problem = uneven(family)
    right = problem.model.log_odds
    problem.model.log_odds = lambda x, z: np.log(0.999 * np.exp(right(x, z)) + 0.001)
    return problem


def with_fault(problem, method, factor=1 + 1e-7):
    def wrong(self, *arguments):
        return getattr(type(problem.model), method)(self, *arguments) * factor

    model = problem.model
    faulty = type("Faulty", (type(model),), {method: wrong})
    weights = model.alpha if isinstance(model, LDA) else model.prior
    return Problem(faulty(model.topics, weights), problem.lengths, problem.label)


def violated(result):
    return [part.name for part in result.parts if part.verdict == "violated"]
