"""What claims are checked on, and the assumptions that they share."""

from typing import Any, TypeAlias, TypeVar

import numpy as np

from topicsim import LDA, Estimate, Poisson, Problem, Table, TopicModel
from topicsim.combinatorics import n_compositions
from topicsim.lda.model import time_of_pairs
from topicsim.models import lattice
from topicsim.population.base import Population
from topicsim.population.unbiased import NoUnbiasedWeights, degree, with_unbiased_weights
from topicsim.roundoff import ROUNDOFF
from topicsim.streams import stream

Subject: TypeAlias = Population

M = TypeVar("M", bound=TopicModel)


class Inapplicable(ValueError):
    """An assumption of the claim fails. The message says which, and the verdict is `not-applicable`."""


def check_subject(problem: object) -> None:
    if not isinstance(problem, Population):
        raise ValueError(f"problem must be a topicsim.Problem or Table, not {type(problem).__name__}")


def topic_problem(subject: Subject) -> Problem:
    if not isinstance(subject, Problem):
        raise Inapplicable("it is about topic models, and a table has no topics")
    return subject


def model_of(subject: Subject, family: type[M]) -> M:
    model = topic_problem(subject).model
    if not isinstance(model, family):
        raise Inapplicable(f"it is about {family.__name__} models, not {type(model).__name__}")
    return model


def with_short_landmarks(subject: Subject, length: int | None, size: float = 1) -> Problem:
    """The problem of the landmarks Z′ and their unbiased weights. By default their length is the label's degree."""
    problem = topic_problem(subject)
    try:
        return with_unbiased_weights(problem, degree(problem) if length is None else length, size)
    except NoUnbiasedWeights as reason:
        raise Inapplicable(str(reason)) from None


def table_for(subject: Subject, critic: Any = None) -> Table:
    """The table on which this critic's quantities are exact. That of g* may count interchangeable words as one."""
    table: Table | None = subject.table_for(critic)
    if table is None:
        raise Inapplicable("it needs a table, and the views are too many to enumerate")
    return table


def full_table(subject: Subject) -> Table:
    """Every pair of views, with no two words counted as one: the table on which even the model is just a critic."""
    return table_for(subject, subject.model if isinstance(subject, Problem) else None)


def bag_of_words_control(subject: Subject) -> dict[str, Estimate]:
    """For a result's details. Views that are no documents have no words."""
    return {"bag_of_words_risk": subject.bag_of_words_risk()} if subject.has_documents else {}


def require_signal(subject: Subject) -> None:
    """The label's terms can cancel in f, and leave only their round-off to be judged."""
    if subject.label_variance().value + subject.label_mean().value ** 2 < ROUNDOFF * subject.label_bound() ** 2:
        raise Inapplicable("f is 0, or too small beside the label's terms for float64: there is nothing to predict")


# A model's `max_cost` limits the work on one document. A whole check may take this many times as much, which is about
# ten minutes by default.
_MOST_COST = 60
_BLOCK = 128
_QUICK_COST = 3e9
MOST_ENTRIES = 10**7


def require_time(subject: Subject, n_joined: int, n_blocks: int = 0) -> None:
    """Refuse if so many joined documents, and the odds of so many blocks of 128 × 128 views, would take too long."""
    if not (isinstance(subject, Problem) and isinstance(model := subject.model, LDA)):
        return
    corpus = model.sample(_BLOCK, subject.lengths, stream(0, "cost"))
    each, block = time_of_pairs(model, corpus.x, corpus.z)
    cost = n_joined * each + n_blocks * block
    if cost > _MOST_COST * model.max_cost:
        raise Inapplicable(
            f"it is out of reach: its samples would cost about {cost:.1e} steps, over {_MOST_COST} times max_cost. "
            "Use shorter views or fewer topics, or raise LDA's max_cost; topicsim.bracket_redundancy still brackets ε"
        )


def on_corners(model: TopicModel) -> bool:
    """Whether π has the same K columns at every order, as it does when θ is a corner."""
    return not isinstance(model, LDA) and int(model.exponents(2)[0].sum()) == 1


def dimension(model: TopicModel, order: int) -> int:
    return model.n_topics if on_corners(model) else n_compositions(order, model.n_topics)


def affordable(model: TopicModel, n_words: int, n_docs: int = 1) -> bool:
    """Whether the exact posteriors of so many documents of this length take seconds."""
    size = model.n_topics
    return on_corners(model) or (
        dimension(model, n_words) * size <= MOST_ENTRIES
        and lattice.cost(n_words, size, False).time * n_docs <= _QUICK_COST
    )


def require_affordable(model: TopicModel, n_words: int, n_docs: int = 1) -> None:
    if not affordable(model, n_words, n_docs):
        raise Inapplicable(f"it needs exact posteriors, too costly with {model.n_topics} topics and {n_words} words")


def affordable_table(subject: Subject, critic: Any = None) -> Table:
    """`table_for`, but refused if the posteriors of its joined views are too costly, however small the table is."""
    if isinstance(subject, Problem) and subject.has_table(merge=critic is None):
        require_affordable(subject.model, sum(usual_lengths(subject)))
    return table_for(subject, critic)


def usual_lengths(problem: Problem) -> tuple[int, int]:
    """The lengths of the views; for a Poisson length, its mean rounded up."""
    first, second = (int(np.ceil(n.mean)) if isinstance(n, Poisson) else n for n in problem.lengths)
    return first, second
