import numpy as np
import pytest

import topicsim
import verify
from tests.doubles import Altered
from verify.problems import toys


def test_full_rank_recovers_the_posterior(family):
    result = verify.check("factorisation", toys.random_topics(family))
    main, _, recovery = result.parts
    singular = result.details["singular_values"]
    assert result.details["rank"] == result.details["dimension"] == {"single": 3, "lda": 10}[family]
    assert main.left == pytest.approx(main.right, rel=1e-10)
    assert recovery.left <= 100 * singular[0] / singular[-1] * np.finfo(float).eps


def test_a_deficient_rank_is_reported():
    twins = topicsim.SingleTopic([[0.7, 0.3], [0.7, 0.3], [0.1, 0.9]])
    result = verify.check("factorisation", topicsim.Problem(twins, (3, 3), topicsim.Label([0, 0, 0])))
    assert (result.verdict, result.parts[-1].verdict) == ("holds", "not-applicable")
    assert "rank 2 of 3, σ_min" in result.parts[-1].note
    assert result.details["sigma_min"] < 1e-13


@pytest.mark.parametrize("method", ["log_prob", "posterior", "log_likelihood", "log_odds"])
def test_an_error_of_1e_minus_8_in_any_method_is_caught(family, method):
    problem = toys.random_topics(family)
    right = getattr(problem.model, method)
    setattr(problem.model, method, lambda *arguments: right(*arguments) * (1 + 1e-8))
    assert verify.check("factorisation", problem).verdict == "violated"


def test_a_critic_is_judged_at_its_own_precision(family):
    problem = toys.random_topics(family)
    rounded, wrong = Altered(problem.model, np.float32), Altered(problem.model, lambda scores: scores + 1e-3)
    assert verify.check("factorisation", problem, rounded).verdict == "holds"
    # The theorem stands, and the critic fails.
    assert [part.verdict for part in verify.check("factorisation", problem, wrong).parts] == [
        "holds",
        "violated",
        "holds",
    ]


@pytest.mark.parametrize("lengths", [(0, 3), (3, 0), (60, 60)])
def test_extreme_lengths(family, lengths):
    assert (
        verify.check("factorisation", toys.random_topics(family, lengths), n_docs=2, n_landmarks=4).verdict == "holds"
    )


def test_where_pi_is_too_long_the_landmarks_are_short_unless_their_length_is_given():
    problem = topicsim.task("lda-20")
    result = verify.check("factorisation", problem, n_docs=5)
    assert (result.verdict, result.details["dimension"]) == ("holds", 210)
    assert "landmarks of 2 words" in result.deciding_part.note
    assert verify.check("factorisation", problem, n_docs=5, twin="wrong-prior").verdict == "violated"
    assert verify.check("factorisation", problem, n_docs=5, landmark_length=50).verdict == "not-applicable"
