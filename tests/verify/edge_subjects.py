"""Problems and tables at the edges of what a user may bring."""

import numpy as np

from topicsim import LDA, Label, Poisson, Problem, SingleTopic, Table, TopicModel, anchor_topics, dirichlet_topics

ANCHORED = anchor_topics(3, 5, 0.5, seed=1)
RANDOM = dirichlet_topics(3, 5, 0.5, seed=1)
LINEAR = Label([-1.0, 0.0, 1.0])


class Wrapped(TopicModel):
    """A model that is neither LDA nor SingleTopic, though it answers as one."""

    def __init__(self, inner):
        super().__init__(inner.topics)
        self.inner = inner


for _name in TopicModel.__abstractmethods__:
    setattr(Wrapped, _name, lambda self, *arguments, _name=_name: getattr(self.inner, _name)(*arguments))
Wrapped.__abstractmethods__ = frozenset()


def _both(name, topics, lengths, label=LINEAR, weights=None, **settings):
    weights = np.full(len(topics), 1 / len(topics)) if weights is None else weights
    return {
        f"single {name}": Problem(SingleTopic(topics, weights), lengths, label, **settings),
        f"lda {name}": Problem(LDA(topics, weights), lengths, label, **settings),
    }


ODD_SUBJECTS = {
    **_both("poisson", ANCHORED, (Poisson(3), Poisson(1.5))),
    **_both("poisson 0", ANCHORED, (Poisson(0), Poisson(0))),
    **_both("empty x", ANCHORED, (0, 2)),
    **_both("empty z", ANCHORED, (2, 0)),
    **_both("both empty", ANCHORED, (0, 0)),
    **_both("no table", ANCHORED, (3, 2), max_cells=0),
    **_both("one topic", np.array([[0.5, 0.5]]), (2, 2), Label([1.0])),
    **_both("one word", np.ones((3, 1)), (2, 2)),
    **_both("identical topics", np.full((3, 4), 0.25), (2, 1)),
    **_both("zero label", ANCHORED, (2, 2), Label(np.zeros(3))),
    **_both("huge label", np.eye(3), (1, 1), Label([1e9, 1e9 + 1, 1e9], np.eye(3), [5.0, -7, 0], 2.0, -3.0)),
    **_both("rare topic", ANCHORED, (2, 2), weights=[0.5, 0.5 - 1e-12, 1e-12]),
    **_both("long views", np.array([[0.9, 0.1], [0.0, 1.0]]), (40, 30), Label([0.0, 1.0])),
    **_both("many topics", anchor_topics(20, 22, 0.5, seed=0), (30, 30), Label(np.arange(20.0))),
    "single zero prior": Problem(SingleTopic(ANCHORED, [0.5, 0.5, 0.0]), (2, 2), LINEAR),
    "lda tiny alpha": Problem(LDA(RANDOM, 1e-12), (3, 2), LINEAR),
    "lda tiny alpha, disjoint": Problem(LDA(np.eye(3), 1e-12), (2, 2), LINEAR),
    "lda tinier alpha, disjoint": Problem(LDA(np.eye(3), 1e-100), (1, 1), LINEAR),
    "lda huge alpha": Problem(LDA(np.eye(3), 1e9), (1, 1), LINEAR),
    "lda many topics, few words": Problem(LDA(dirichlet_topics(20, 2, seed=0), 0.1), (30, 30), Label(np.ones(20))),
    "wrapped single": Problem(Wrapped(SingleTopic(ANCHORED)), (2, 2), LINEAR),
    "wrapped lda": Problem(Wrapped(LDA(ANCHORED, 0.4)), (2, 2), LINEAR),
    "table": Table([[0.5, 0.0, 0.1], [0.0, 0.0, 0.0], [0.2, 0.0, 0.2]], [[3, 1e6, -2], [0, 0, 0], [1, 0, 5]]),
    "table of one cell": Table([[1.0]], [[2.0]]),
}
