import numpy as np
import pytest

import verify
from tests.doubles import Constant
from tests.verify.claims.edge_subjects import ODD, violated, with_shrunk_odds
from topicsim import LDA, Label, Problem, Table, block_topics
from verify.problems.toys import disjoint, uneven


def least_excesses(subject, ranks):
    return [row["least_excess"] for row in verify.check("spectral", subject, ranks=ranks).details["by_rank"]]


def test_disjoint_topics_lose_one_for_each_missing_rank():
    assert least_excesses(disjoint(), (1, 2, 3)) == pytest.approx([2, 1, 0], abs=1e-12)


def test_one_word_views_under_lda():
    """The K − 1 singular values after the first are 1/(Kα + 1)."""
    problem = Problem(LDA(block_topics(4, 4), 0.5), (1, 1), Label(np.zeros(4)))
    assert least_excesses(problem, (1, 2, 4)) == pytest.approx([3 / 9, 2 / 9, 0], abs=1e-12)


@pytest.mark.parametrize("gap", [1e-2, 1e-4, 1e-7, 1e-10])
def test_a_near_tie_converges_slowly_and_is_no_violation(gap):
    bits = [np.array([[1 + rho, 1 - rho], [1 - rho, 1 + rho]]) / 4 for rho in (0.5, 0.5 + gap)]
    result = verify.check("spectral", Table(np.kron(*bits), np.zeros((4, 4))), ranks=2)
    assert result.verdict == "holds"
    assert result.details["by_rank"][0]["tolerance"] < 1.1 * gap + 1e-11


def test_the_constant_critic_is_the_optimum_of_rank_one(family):
    details = verify.check("spectral", uneven(family), Constant(), ranks=1).details
    assert details["critic_excess"] == pytest.approx(details["by_rank"][0]["least_excess"], rel=1e-10)


@pytest.mark.parametrize(("rank", "verdict"), [(1, "violated"), (2, "holds"), (3, "violated")])
def test_the_optimum_is_negative_only_between_the_constant_and_the_truth(rank, verdict):
    assert verify.check("spectral", uneven("single"), ranks=rank, demonstrate="negative").verdict == verdict


def test_a_tie_has_no_one_optimum_to_call_negative():
    assert verify.check("spectral", disjoint(), ranks=2, demonstrate="negative").parts[-1].verdict == "not-applicable"


@pytest.mark.parametrize(("twin", "start"), [("true-pairs", "L(g)"), ("unsquared", "r=2")])
def test_each_twin_breaks_its_own_part(family, twin, start):
    (name,) = violated(verify.check("spectral", uneven(family), twin=twin, ranks=2))
    assert name.startswith(start)


def test_a_fault_that_keeps_the_marginals_is_caught(family):
    assert verify.check("spectral", with_shrunk_odds(family)).verdict == "violated"


@pytest.mark.parametrize("name", ODD)
def test_odd_subjects(name):
    no_table = name in ("poisson", "poisson and empty", "no table", "out of reach")
    assert verify.check("spectral", ODD[name]()).verdict == ("not-applicable" if no_table else "holds")


@pytest.mark.parametrize("settings", [{"ranks": 0}, {"ranks": ()}, {"ranks": (1, 2.5)}, {"demonstrate": "positive"}])
def test_bad_settings(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        verify.check("spectral", disjoint(), **settings)
