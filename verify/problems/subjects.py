"""What claims are checked on, and the assumptions that they share."""

from typing import TypeAlias, TypeVar

from topicsim import Critic, Estimate, Problem, Table, TopicModel
from topicsim.population import Population
from topicsim.roundoff import ROUNDOFF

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


def table_of(subject: Subject, merge: bool = False) -> Table:
    """Every pair of views. `merge` counts interchangeable words as one, and serves g* only."""
    if not subject.has_table(merge):
        raise Inapplicable("it needs a table, and the views are too many to enumerate")
    table: Table = subject.table(merge)
    return table


def table_for(subject: Subject, critic: Critic | None) -> Table:
    return table_of(subject, merge=critic is None)


def bag_of_words_control(subject: Subject) -> dict[str, Estimate]:
    """For a result's details. Views that are no documents have no words."""
    return {"bag_of_words_risk": subject.bag_of_words_risk()} if subject.has_documents else {}


def require_signal(subject: Subject) -> None:
    """The label's terms can cancel in f, and leave only their round-off to be judged."""
    if subject.label_variance().value + subject.label_mean().value ** 2 < ROUNDOFF * subject.label_bound() ** 2:
        raise Inapplicable("f is 0, or too small beside the label's terms for float64: there is nothing to predict")
