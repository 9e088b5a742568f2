import math

import numpy as np
import pytest

import verify
from tests.verify.claims.edge_subjects import ODD, violated, with_shrunk_odds
from topicsim import Label, Poisson, Problem, SingleTopic
from verify.problems.toys import disjoint, uneven


def test_features_of_the_topic_alone_meet_the_bound():
    problem = disjoint()
    result = verify.check("latent-class", problem, features=lambda x: problem.model.posterior_mean(x) / 2)
    assert result.details["tau"] == pytest.approx(0.38)
    for part, loss in zip(result.parts, (0.75, math.log2(1 + math.exp(-0.25))), strict=False):
        assert (part.left, part.right) == pytest.approx((loss, loss), rel=1e-12)


def test_the_hinge_loss_of_the_posterior_meets_the_bound():
    part = next(p for p in verify.check("latent-class", uneven("single")).parts if p.name.startswith("h = π, hinge"))
    assert part.left == pytest.approx(part.right, rel=1e-12)


def test_sampling_agrees_with_the_table():
    problem = uneven("single")
    sampled = Problem(problem.model, problem.lengths, problem.label, max_cells=0)
    rows = (verify.check("latent-class", p, features=lambda x: x / 2).details["losses"] for p in (problem, sampled))
    for exact, estimate in zip(*rows, strict=True):
        for side in ("classifier", "triplet"):
            assert exact[side].exact
            assert not estimate[side].exact
            assert estimate[side].value == pytest.approx(exact[side].value, abs=5 * estimate[side].stderr)


def test_useless_features_make_the_bound_vacuous():
    assert verify.check("latent-class", disjoint(), features=lambda x: np.ones((x.shape[0], 2))).verdict == "vacuous"


def test_each_twin_breaks_its_own_parts():
    for twin, mark in (("natural-log", "logistic"), ("no-rescaling", "class-mean loss")):
        names = violated(verify.check("latent-class", uneven("single"), twin=twin))
        assert {mark in name for name in names} == {True}


def test_a_fault_that_keeps_the_marginals_is_caught():
    assert verify.check("latent-class", with_shrunk_odds("single")).verdict == "violated"


@pytest.mark.parametrize("name", ODD)
def test_odd_subjects(name):
    assert verify.check("latent-class", ODD[name]()).verdict in ("holds", "vacuous", "not-applicable")


@pytest.mark.parametrize("features", ["posterior", lambda x: np.ones((1, 2)), lambda x: np.full(x.shape, np.nan)])
def test_bad_features(features):
    with pytest.raises(ValueError, match="features"):
        verify.check("latent-class", disjoint(), features=features)


def test_a_topic_too_rare_for_the_triplets_refutes_nothing():
    model = SingleTopic([[0, 0, 0.66, 0.34], [0, 0.99999, 0, 1e-5], [0, 1, 0, 0]], [1e-6, 0.27, 0.73 - 1e-6])
    problem = Problem(model, (Poisson(0.05), 2), Label([0, 0, 1]))
    assert not violated(verify.check("latent-class", problem))
