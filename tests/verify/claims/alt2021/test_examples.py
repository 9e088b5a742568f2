"""topic-example and gaussian-example."""

import math

import numpy as np
import pytest

import verify
from tests.verify.claims.edge_subjects import violated
from topicsim import LDA, Label, Problem
from verify.claims.alt2021 import examples
from verify.problems.gaussian import GaussianTable
from verify.problems.toys import disjoint_words


def test_two_topics_by_hand():
    # With α = 1, g* is 4/3 for one word twice and 2/3 otherwise.
    assert examples.measure(disjoint_words(2, 1.0)) == pytest.approx((10 / 9, 10 / 9))


def test_a_label_is_scaled_down_but_never_up():
    variances = [examples.measure(Problem(LDA(np.eye(2), 1), (1, 1), Label([-t, t])))[1] for t in (0.5, 1, 40)]
    assert variances == pytest.approx([10 / 324, 10 / 81, 10 / 81])


def test_the_dense_ceiling_is_attained():
    # K = 2 + 1/α.
    result = verify.check("topic-example", disjoint_words(2, 1.0), n_topics=(2, 4, 8), alpha=0.5)
    [part] = [part for part in result.parts if "whatever K" in part.name]
    assert part.left == pytest.approx(part.right)
    assert (result.verdict, part.note[:5]) == ("holds", "K = 4")


def test_a_model_with_the_wrong_alpha_is_caught():
    class Faulty(LDA):
        def log_odds(self, x, z):
            return LDA(self.topics, 1.001 * self.alpha).log_odds(x, z)

    problem = Problem(Faulty(np.eye(3), 0.5), (1, 1), Label([0, 0, 1]))
    assert verify.check("topic-example", problem, n_topics=2).parts[0].verdict == "violated"


@pytest.mark.parametrize(
    ("alpha", "lengths", "reason"), [([1, 2], (1, 1), "symmetric"), (1, (2, 1), "each view must be one word")]
)
def test_the_topic_example_names_the_failed_assumption(alpha, lengths, reason):
    [part] = verify.check("topic-example", Problem(LDA(np.eye(2), alpha), lengths, Label([0, 1]))).parts
    assert part.verdict == "not-applicable"
    assert reason in part.note


@pytest.mark.parametrize("variance", [1e-12, 1e-3, 0.25, 0.5 - 1e-7, 0.5 - 1e-16, 0.5, 0.5 + 1e-9, 1, 5])
@pytest.mark.parametrize(("step", "reach"), [(0.2, 4), (0.7, 7), (1.5, 7), (1.5, 4)])
def test_the_quadrature_stays_within_its_derived_error(variance, step, reach):
    assert verify.check("gaussian-example", GaussianTable(variance, step, reach)).verdict == "holds"


def test_a_coarse_rule_really_errs():
    part = verify.check("gaussian-example", GaussianTable(0.3, step=1.5)).parts[2]
    assert 0.1 < abs(part.left - part.right) / (part.interval[1] - part.left) < 1


def test_the_gaussian_table_has_the_models_covariance():
    table = GaussianTable(2.0)
    nodes = (np.arange(len(table.p_x)) - len(table.p_x) // 2) * table.step * math.sqrt(0.5)
    assert (table.p_x @ nodes**2, nodes @ table.joint @ nodes) == pytest.approx((3, 2))


def test_a_table_of_another_variance_is_caught():
    table = GaussianTable(1.0)
    table.variance = 1.000001
    assert verify.check("gaussian-example", table).verdict == "violated"


def test_the_truncated_moment_settles_below_one_half():
    table = GaussianTable(0.3)
    assert math.exp(table.log_truncated_moment(16)[0]) == pytest.approx(1.3**2 / 0.8)


@pytest.mark.parametrize(
    ("claim", "subject", "twin", "broken"),
    [
        ("topic-example", disjoint_words(3, 1.0), "k-for-k-1", "1 + K/"),
        ("topic-example", disjoint_words(3, 1.0), "bounded-when-sparse", "whatever K"),
        ("gaussian-example", GaussianTable(0.1), "linear", "1 + s"),
        ("gaussian-example", GaussianTable(0.1), "no-root", "E[r²] ="),
        ("gaussian-example", GaussianTable(0.6), "always-finite", "converges"),
    ],
)
def test_a_twin_breaks_only_its_own_part(claim, subject, twin, broken):
    settings = {"n_topics": (2, 8)} if claim == "topic-example" else {}
    [name] = violated(verify.check(claim, subject, twin=twin, **settings))
    assert broken in name


@pytest.mark.parametrize("settings", [{"variance": 0}, {"variance": 6}, {"variance": 1, "step": 3}])
def test_a_bad_gaussian_table_is_refused(settings):
    with pytest.raises(ValueError, match=list(settings)[-1]):
        GaussianTable(**settings)
