"""moments, anchors, conditioning and posterior-error."""

import math

import numpy as np
import pytest

import verify
from tests.doubles import Altered
from tests.verify.claims.edge_subjects import violated, with_fault
from topicsim import LDA, Label, Problem, SingleTopic
from verify.claims import monomials
from verify.problems import toys
from verify.problems.toys import separated, with_anchors


def test_raising_multiplies_by_the_sum_of_theta():
    model, theta = LDA(np.eye(3), 1), np.array([[0.2, 0.3, 0.5], [0.0, 1.0, 0.0]])
    low, high = (monomials.powers(theta, model.exponents(order)) for order in (2, 5))
    assert low == pytest.approx((theta[:, None] ** model.exponents(2)).prod(axis=2), abs=1e-15)
    assert high @ monomials.raising(model, 2, 5).T == pytest.approx(low, abs=1e-14)


def test_prior_products_of_a_uniform_coin():
    # ∫ t^a (1 − t)^b dt = a! b!/(a + b + 1)!
    expected = np.array([[1 / 4, 1 / 12, 1 / 12], [1 / 12, 1 / 12, 1 / 4]])
    assert monomials.prior_products(LDA(np.eye(2), 1), 1, 2) == pytest.approx(expected)


@pytest.mark.parametrize(
    "method", ["log_prob", "posterior", "posterior_mean", "likelihood", "log_likelihood", "log_odds"]
)
def test_moments_catches_a_fault(family, method):
    problem = with_fault(toys.random_topics(family, (3, 3)), method)
    assert verify.check("moments", problem).verdict == "violated"


@pytest.mark.parametrize(("lengths", "linear"), [((1, 2), True), ((2, 2), True), ((3, 2), False), ((1, 0), False)])
def test_the_next_order_is_linear_just_when_x_is_no_longer(lengths, linear):
    problem = toys.random_topics("lda", lengths)
    assert verify.check("moments", problem, demonstrate=True).verdict == "holds"
    denied = violated(verify.check("moments", problem, twin="next-order"))
    assert [name[:13] for name in denied] == ([] if linear else ["order m_z + 1"])


def test_a_gap_that_is_demanded_can_fail():
    one_topic = Problem(LDA([[0.5, 0.5]], 1), (3, 1), Label([1]))
    assert verify.check("moments", one_topic).verdict == "holds"
    assert verify.check("moments", one_topic, demonstrate=True).verdict == "violated"


@pytest.mark.parametrize("method", ["log_prob", "posterior", "log_odds"])
def test_anchors_catches_a_fault(method):
    assert verify.check("anchors", with_fault(with_anchors("lda", (3, 2)), method)).verdict == "violated"


def test_anchors_are_found_wherever_they_stand():
    model = LDA([[0.5, 0, 0.1, 0.4], [0.3, 0.7, 0, 0]], [0.2, 3])
    result = verify.check("anchors", Problem(model, (4, 1), Label([0, 1])), order=3)
    assert (result.verdict, result.details) == ("holds", {"anchors": [3, 1], "order": 3})


def test_the_product_of_means_is_right_at_order_one_only():
    result = verify.check("anchors", with_anchors("lda", (3, 2)), twin="product-of-means")
    assert [part.verdict for part in result.parts] == ["holds", "holds", "violated", "violated"]


@pytest.mark.parametrize("max_cells", [10**7, 0])
def test_conditioning_against_a_closed_form(max_cells):
    prior, seen = np.array([0.7, 0.3]), 1 - 0.75**4
    model = SingleTopic([[0.25, 0, 0.75], [0, 0.25, 0.75]], prior)
    least = np.linalg.eigvalsh(seen * np.diag(1 / prior) + 1 - seen)[0]
    result = verify.check("conditioning", Problem(model, (1, 4), Label([0, 1]), max_cells=max_cells))
    main = result.parts[0]
    assert result.verdict == "holds"
    if max_cells:
        assert (main.right, result.parts[1].right) == pytest.approx((least, 1))
    else:
        assert not main.exact
        assert main.interval[0] < 1 - 1 / math.e - least < main.interval[1]


def test_sampling_refutes_conditioning_on_short_views():
    problem = with_anchors("single", (1, 2), 0.01, 4)
    sampled = Problem(problem.model, problem.lengths, problem.label, max_cells=0)
    assert verify.check("conditioning", sampled, twin="any-length").verdict == "violated"


@pytest.mark.parametrize("claim", ["conditioning", "posterior-error"])
def test_a_fault_in_the_likelihood_is_caught(claim):
    problem = with_fault(with_anchors("single", (2, 4)), "likelihood", 1.001)
    settings = {"strength": 0} if claim == "posterior-error" else {}
    assert verify.check(claim, problem, **settings).verdict == "violated"


def test_the_posterior_error_bound_for_disjoint_topics():
    # E[ψψᵀ] = 2I, ‖ψ‖² = 4, G = 2 and ‖v‖² = 2.
    problem, size = Problem(SingleTopic(np.eye(2)), (1, 1), Label([-1, 1])), 10**6
    result = verify.check("posterior-error", problem, strength=0, n_landmarks=size, delta=0.1)
    s_squared = 2 * (1 - math.sqrt(4 * math.log(2 / 0.05) / size))
    assert result.details["s"] ** 2 == pytest.approx(s_squared)
    assert result.details["bound"] == pytest.approx(2 * 81 / s_squared * math.sqrt(2 * math.log(20) / size))
    assert result.verdict == "holds"


def test_posterior_error_takes_a_critic(family):
    problem = separated(family, (2, 1))
    near, far = (Altered(problem.model, lambda scores, t=t: scores * (1 + t)) for t in (1e-3, 1))
    assert [verify.check("posterior-error", problem, critic).verdict for critic in (near, far)] == ["holds", "vacuous"]


@pytest.mark.parametrize(
    ("claim", "problem", "twin", "settings", "broken"),
    [
        ("moments", toys.random_topics("lda"), "squared-mean", {}, "E[θ_k | x]²"),
        ("conditioning", with_anchors("single", (1, 4)), "certain-anchor", {}, "E[ψψᵀ] ⪰ diag"),
        ("conditioning", with_anchors("single", (1, 2), 0.01, 4), "any-length", {}, "1 − 1/e"),
        *(
            ("posterior-error", separated("lda", (8, 1)), twin, {"n_landmarks": 10**15, "strength": 0.3}, "min_w")
            for twin in ("no-excess", "no-constant")
        ),
    ],
)
def test_a_twin_breaks_only_its_own_part(claim, problem, twin, settings, broken):
    [name] = violated(verify.check(claim, problem, twin=twin, **settings))
    assert broken in name
    assert not violated(verify.check(claim, problem, **settings))


@pytest.mark.parametrize("offset", [20, 30, 40, 50])
def test_a_wild_critic_does_not_break_a_link_that_is_an_equality(offset):
    problem = Problem(SingleTopic([[0.2, 0.3, 0.5]]), (2, 2), Label([1.0]))
    critic = Altered(problem.model, lambda scores: scores + offset)
    assert not violated(verify.check("posterior-error", problem, critic, n_draws=64))
