"""What claims are checked on, and the assumptions that they share."""

from typing import TypeAlias, TypeVar

import numpy as np

from topicsim import Critic, Estimate, Problem, Table, TopicModel
from topicsim.data import Floats

Subject: TypeAlias = Problem | Table

M = TypeVar("M", bound=TopicModel)


class Inapplicable(ValueError):
    """An assumption of the claim fails. The message says which, and the verdict is `not-applicable`."""


def describe(subject: Subject) -> str:
    return repr(subject) if isinstance(subject, Problem) else "Table({} × {})".format(*subject.joint.shape)


def topic_problem(subject: Subject) -> Problem:
    if not isinstance(subject, Problem):
        raise Inapplicable("it is about topic models, and a table has no topics")
    return subject


def model_of(subject: Subject, family: type[M]) -> M:
    model = topic_problem(subject).model
    if not isinstance(model, family):
        raise Inapplicable(f"it is about {family.__name__} models, not {type(model).__name__}")
    return model


def has_table(subject: Subject, merge: bool = False) -> bool:
    return isinstance(subject, Table) or subject.has_table(merge)


def table_of(subject: Subject, merge: bool = False) -> Table:
    """Every pair of views. `merge` counts interchangeable words as one, and serves g* only."""
    if not has_table(subject, merge):
        raise Inapplicable("it needs a table, and the views are too many to enumerate")
    return subject if isinstance(subject, Table) else subject.table(merge)


def table_for(subject: Subject, critic: Critic | None) -> Table:
    return table_of(subject, merge=critic is None)


def landmark_labels(subject: Subject, table: Table) -> Floats:
    """f_Z for each column: from the model itself where there is one, and so not by the table's route."""
    return table.f_z if isinstance(subject, Table) else subject.f_z(table.z_views)


def label_bound(subject: Subject) -> float:
    """A number that |Y| never exceeds. A table's Y is its f."""
    if isinstance(subject, Table):
        return float(np.abs(subject.f[subject.joint > 0]).max())
    label = subject.label
    shared = label.topic if label.quadratic is None else label.topic + label.quadratic
    word = 0.0 if label.word is None else float(np.abs(label.word).max())
    return float(np.abs(shared).max()) + (abs(label.x_weight) + abs(label.z_weight)) * word


def require_signal(subject: Subject) -> None:
    """The label's terms can cancel in f, and leave only their round-off to be judged."""
    if subject.label_variance().value + subject.label_mean().value ** 2 < 1e-12 * label_bound(subject) ** 2:
        raise Inapplicable("f is 0, or too small beside the label's terms for float64: there is nothing to predict")


def eps_of(subject: Subject) -> Estimate:
    return max(subject.eps_x(), subject.eps_z(), key=float)


def bag_of_words_risk(subject: Subject) -> Estimate:
    if isinstance(subject, Table):
        return Estimate(subject.linear_fit(subject.x_views).risk)
    return subject.bag_of_words_risk()
