"""An assignment to a model or a label leaves none of the old values behind."""

import copy
import pickle

import numpy as np
import pytest

from topicsim import LDA, Label, PointPrior, SingleTopic, dirichlet_topics, separated_topics

OLD, NEW, DOCS = separated_topics(3, 4, 0.5), dirichlet_topics(3, 4, seed=0), [[2, 0, 1, 3], [0, 1, 1, 0]]
POINTS = {"points": np.eye(3)[:2], "weights": [0.5, 0.5]}
CHANGES = [
    (LDA, {"alpha": 0.3}, "alpha", [0.1, 1, 2]),
    (LDA, {"alpha": 0.3}, "topics", NEW),
    (SingleTopic, {}, "prior", [0.1, 0.2, 0.7]),
    (SingleTopic, {}, "topics", NEW),
    (PointPrior, POINTS, "topics", NEW),
    (PointPrior, POINTS, "points", np.eye(3)[1:]),
    (PointPrior, POINTS, "weights", [0.1, 0.9]),
]


def values(model):
    found = model.log_odds(DOCS, DOCS), model.posterior_mean(DOCS), model.log_likelihood(DOCS, 6)
    return np.concatenate([part.ravel() for part in (*found, model.sample(5, (3, 3), seed=0).x.toarray())])


@pytest.mark.parametrize(("family", "settings", "name", "value"), CHANGES)
def test_an_assigned_model_is_the_one_built_afresh(family, settings, name, value):
    model = family(OLD, **settings)
    before, twin = values(model), copy.copy(model)
    setattr(model, name, value)
    assert (values(model) == values(family(**{"topics": OLD, **settings, name: value}))).all()
    assert (values(twin) == before).all()
    assert (twin.revision, model.revision) == (0, 1)


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [("alpha", -1, ValueError), ("topics", NEW, ValueError), ("topics", np.eye(4), AttributeError)],
)
def test_a_refused_assignment_changes_nothing(name, value, error):
    model = LDA(OLD, 0.3, route="home")
    before = values(model)
    with pytest.raises(error, match=name):
        setattr(model, name, value)
    assert model.revision == 0
    assert (values(model) == before).all()


def test_a_label_checks_and_counts_its_assignments():
    label = Label([0, 1])
    label.quadratic, label.x_weight = [[1, 0], [0, 1]], 2
    assert (label.revision, label.quadratic.shape) == (2, (2, 2))
    with pytest.raises(ValueError, match="topic"):
        label.topic = [0, np.nan]


@pytest.mark.parametrize("copied", [copy.copy, copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_an_edit_in_place_is_refused_in_copies_too(copied):
    with pytest.raises(ValueError, match="read-only"):
        copied(LDA(OLD, 0.3)).alpha[0] = 5
