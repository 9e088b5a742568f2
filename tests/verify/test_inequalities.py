import contextlib
import json
import math
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import verify
from tests.doubles import Altered
from topicsim import LDA, Label, Problem, SingleTopic, Table, block_topics, dirichlet_topics, with_redundancy

INDEPENDENT = Table(np.full((2, 2), 0.25), [[-2, 0], [0, 2]])
NO_TABLE = Problem(
    LDA(dirichlet_topics(3, 8, 0.3, seed=0), 0.3), (2, 2), Label([-1, 0, 1]), max_cells=0, n_samples=4096
)
SOURCE = """
import verify

@verify.inequality("risk(μ) ≤ 1.9ε")
def mine(q):
    return q.surrogate_risk, 1.9 * q.eps
"""


def verdict(sides, problem, *arguments, **settings):
    return verify.check(verify.inequality("mine")(sides), problem, *arguments, **settings).verdict


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
@pytest.mark.parametrize(("factor", "wanted"), [(2, "holds"), (2 - 1e-9, "violated")])
def test_a_tight_bound_at_any_scale(scale, factor, wanted):
    table = Table(INDEPENDENT.joint, INDEPENDENT.f * scale)
    assert verdict(lambda q: (q.surrogate_risk, factor * q.eps), table) == wanted
    assert verdict(lambda q: (q.surrogate_risk / q.eps, factor), table) == wanted


def test_round_off_about_zero_is_no_violation():
    exact = Problem(SingleTopic(block_topics(3, 7), [0.7, 0.2, 0.1]), (3, 2), Label([0.1, 0.7, -1 / 3]))
    assert verdict(lambda q: (q.surrogate_risk, 0), exact) == "holds"
    assert verdict(lambda q: (q.eps_x + abs(q.information_x), 0), exact) == "holds"


@pytest.mark.parametrize("seed", range(8))
def test_a_difference_that_is_0_is_no_violation(seed):
    rng = np.random.default_rng(seed)
    table = Table(rng.dirichlet(np.ones(6)).reshape(2, 3), rng.normal(size=(2, 3)))
    assert verdict(lambda q: (abs(np.sqrt(2) ** 2 * q.eps - 2 * q.eps), 0), table) == "holds"
    assert verdict(lambda q: (abs(q.surrogate_risk - q.eps_x - q.p_x @ (q.mu - q.f_x) ** 2), 0), table) == "holds"
    assert verdict(lambda q: (1 + np.sqrt(q.eps - q.eps_x), 0), table) == "violated"


def test_a_jump_is_not_excused_as_round_off():
    assert verdict(lambda q: (int(q.eps_x >= q.eps_z), 0.5), INDEPENDENT) == "inconclusive"
    assert verdict(lambda q: (int(q.eps_x >= q.eps_z), -2), INDEPENDENT) == "violated"


def test_arrays_are_over_every_view_though_words_are_interchangeable():
    problem = with_redundancy(0.1, "single")
    claim = verify.inequality("")(lambda q: (len(q.p_z), 1 / q.learned.joint.max()))
    (part,) = verify.check(claim, problem).parts
    assert (part.left, part.right) == pytest.approx((126, 1 / problem.table().joint.max()))
    only_merged = Problem(problem.model, problem.lengths, problem.label, max_cells=1000)
    assert verify.check(claim, only_merged).verdict == "not-applicable"
    assert verdict(lambda q: (q.odds_bound, 10), only_merged) == "holds"


def test_a_coarse_critic_leaves_the_risk_of_the_truth_alone():
    problem = Problem(SingleTopic([[0.52, 0.48], [0.48, 0.52]]), (1, 1), Label([-1, 1]))
    critic = Altered(problem.model, lambda scores: scores.astype(np.float16))
    assert verdict(lambda q: (q.best_linear_risk, 1.01 * q.eps_x), problem, critic) == "holds"


def test_a_comparison_of_overlapping_intervals_says_so():
    claim = verify.inequality("")(lambda q: (max(q.best_linear_risk, q.best_linear_risk), 10))
    (part,) = verify.check(claim, with_redundancy(0.2), n_landmarks=1).parts
    assert (part.verdict, "overlap" in part.note) == ("inconclusive", True)


def test_a_risk_bound_can_be_vacuous():
    claim = verify.inequality("", bounds_risk=True)(lambda q: (q.surrogate_risk, 4 * q.eps))
    assert [verify.check(claim, with_redundancy(eps)).verdict for eps in (0.2, 0.3)] == ["holds", "vacuous"]


def test_a_critic_enters_through_learned(family):
    problem = with_redundancy(0.1, family, lengths=(2, 2))
    critic = Altered(problem.model, lambda scores: scores / 2)
    claim = verify.inequality("")(lambda q: (q.learned.surrogate_risk, q.excess_cross_entropy))
    (part,) = verify.check(claim, problem, critic).parts
    wanted = problem.surrogate_risk(critic).value, problem.excess_cross_entropy(critic).value
    assert (part.left, part.right) == pytest.approx(wanted)


@pytest.mark.parametrize("quantity", ["best_linear_risk", "best_linear_quantile"])
@pytest.mark.parametrize(("factor", "wanted"), [(0.5, "violated"), (2, "holds")])
def test_risks_over_many_possible_landmarks_are_sampled(quantity, factor, wanted):
    claim = verify.inequality("")(lambda q: (getattr(q, quantity), factor * q.eps_x))
    (part,) = verify.check(claim, with_redundancy(0.2), n_landmarks=64).parts
    assert (part.verdict, part.exact) == (wanted, False)


@pytest.mark.parametrize(("factor", "wanted"), [(0.8, "violated"), (1, "inconclusive"), (1.25, "holds")])
def test_without_a_table_each_quantity_is_an_interval(factor, wanted):
    exact = Problem(NO_TABLE.model, NO_TABLE.lengths, NO_TABLE.label)
    ratio = math.sqrt(exact.surrogate_risk().value / exact.eps().value)
    assert verdict(lambda q: (np.sqrt(q.surrogate_risk), factor * ratio * q.eps**0.5), NO_TABLE) == wanted


def test_a_quantity_that_needs_a_table_says_so():
    result = verify.check(verify.inequality("")(lambda q: (q.odds_bound, 10)), NO_TABLE)
    assert (result.verdict, result.parts[0].note[:24]) == ("not-applicable", "G must bound g* and ĝ ev")


@pytest.mark.parametrize(
    ("sides", "message"),
    [
        (lambda q: q.eps_x <= q.eps, "two numbers"),
        (lambda q: (q.f_x, 1), "two numbers"),
        (lambda q: (q.epsilon, 1), "epsilon"),
        (lambda q: (np.sqrt(-q.eps), 1), "NaN"),
    ],
)
def test_a_faulty_inequality_gets_a_clear_error(sides, message):
    with pytest.raises(ValueError, match=message):
        verdict(sides, INDEPENDENT)


def test_a_search_refuses_arithmetic_that_it_cannot_confirm():
    with pytest.raises(ValueError, match=r"use np\.sqrt"):
        verify.tighten(verify.inequality("")(lambda q: (math.sqrt(q.eps), 1)), starts=1)


def test_a_pytest_case_passes_only_on_its_expected_verdict():
    false = verify.inequality("risk(μ) ≤ 1.9ε")(lambda q: (q.surrogate_risk, 1.9 * q.eps))
    with pytest.raises(pytest.fail.Exception, match=r"2 ≤ 1\.9"):
        verify.as_test(false, [INDEPENDENT])(INDEPENDENT)
    verify.as_test(false, [INDEPENDENT], expected="violated", why="independent views")(INDEPENDENT)
    for settings, message in (({"expected": "violated"}, "why"), ({"expected": "inconclusive", "why": "x"}, "never")):
        with pytest.raises(ValueError, match=message):
            verify.as_test(false, [INDEPENDENT], **settings)


def test_a_sweep_in_worker_processes(tmp_path):
    claim = verify.inequality("", name="mine")(lambda q: (q.plug_in_risk, 2 * q.eps + 1 / q.n_landmarks))
    table = verify.sweep(0.01, [1, 4096], family="single", claim=claim, jobs=2, out=tmp_path, progress=False)
    assert table[["claim", "verdict"]].to_numpy().tolist() == [["mine", "violated"], ["mine", "holds"]]
    assert table["left"].tolist() == pytest.approx(table.eval("surrogate_risk + landmark_variance / n_landmarks"))
    assert (tmp_path / "sweep.png").exists()


def test_the_commands_take_a_claim_from_a_module(command, tmp_path, monkeypatch, thumbnails):
    (tmp_path / "own_claims.py").write_text(SOURCE, encoding="utf-8")
    monkeypatch.setattr(sys, "path", list(sys.path))
    assert command("tighten own_claims:mine --starts 2 --size 2 --out w.json")[0] == 1
    status, out, _ = command("run own_claims:mine --model w.json --json")
    assert (status, [part["verdict"] for part in json.loads(out)[0]["parts"]]) == (1, ["violated"] * 2)
    assert command("sweep --claim own_claims:mine --eps 0.1 --n-landmarks 4 --jobs 1 --out s")[0] == 0
    for line, message in (
        ("run --model w.json", "name your claim"),
        ("run own_claims:mine", "--model"),
        ("run own_claims:other", "no claim 'other'"),
        ("run own_claims.py:mine", "not a file"),
        ("run absent:mine", "cannot be imported"),
    ):
        status, _, err = command(line)
        assert (status, message in err) == (2, True), line


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("limit", [4.0, 0.5])
@pytest.mark.parametrize(
    "ratio",
    [
        lambda q: q.surrogate_risk / q.eps,
        lambda q: q.eps_x / q.eps_z,
        lambda q: q.risk(q.mu) / q.mean_square(q.f - q.f_z),
    ],
)
def test_a_ratio_of_two_round_offs_refutes_nothing(ratio, limit, seed):
    rng = np.random.default_rng(seed)
    copies = Table(np.diag(rng.dirichlet(np.ones(3))), np.diag(rng.normal(size=3)))  # ε = risk(μ) = 0
    with contextlib.suppress(ValueError):  # for a ratio that is exactly 0/0
        assert verdict(lambda q: (ratio(q), limit), copies) != "violated"


def test_a_real_quantity_over_0_does_refute():
    only_x = Table(np.full((2, 2), 0.25), [[1, 1], [-1, -1]])
    assert verdict(lambda q: (q.eps_z / q.eps_x, 4), only_x) == "violated"


def test_the_largest_odds_count_negative_ones():
    problem = with_redundancy(0.1, "single")
    lowered = SimpleNamespace(odds=lambda x, z: np.exp(problem.model.log_odds(x, z)) - 50)
    (part,) = verify.check(verify.inequality("")(lambda q: (q.odds_bound, 10)), problem, lowered).parts
    assert (part.verdict, part.left) == ("violated", pytest.approx(problem.odds_bound(lowered)))


@pytest.mark.parametrize("n_landmarks", [10**3, 10**11, 10**13, 10**15, 10**18])
@pytest.mark.parametrize("moved", [0, 0.5])
def test_a_false_bound_never_holds_by_cancellation(n_landmarks, moved):
    def sides(q):  # σ² ≤ σ²/2
        left = q.n_landmarks * (q.plug_in_risk - q.surrogate_risk)
        return left - moved * q.landmark_variance, (0.5 - moved) * q.landmark_variance

    found = verdict(sides, with_redundancy(0.1, "single"), n_landmarks=n_landmarks)
    assert found in (("violated",) if n_landmarks < 10**9 else ("violated", "inconclusive"))


def test_sides_that_are_equal_but_for_round_off_print_as_equal():
    (part,) = verify.check(verify.inequality("")(lambda q: (0.1 * q.eps + 0.2 * q.eps, 0.3)), INDEPENDENT).parts
    assert (part.verdict, part.left, part.slack) == ("holds", part.right, 0)


@pytest.mark.parametrize(("factor", "wanted"), [(2, "holds"), (1.5, "violated")])
def test_a_constant_added_to_the_label_changes_no_verdict(factor, wanted):
    assert (
        verdict(lambda q: (q.surrogate_risk, factor * q.eps + 1e-3), Table(INDEPENDENT.joint, INDEPENDENT.f + 5e5))
        == wanted
    )


@pytest.mark.parametrize("problem", [INDEPENDENT, NO_TABLE])
@pytest.mark.parametrize("sides", [lambda q: (q.eps, np.inf), lambda q: (np.inf, q.eps), lambda q: (-np.inf, q.eps)])
def test_an_infinite_side_is_named(sides, problem):
    assert "inf" in verify.check(verify.inequality("")(sides), problem).parts[0].note


def test_a_side_that_overflows_is_named():
    with pytest.raises(ValueError, match="overflows"):
        verdict(lambda q: (q.eps, 10**400), INDEPENDENT)


@pytest.mark.parametrize(("most", "wanted"), [(0.5, "not-applicable"), (1, "violated"), (2, "violated")])
def test_a_statement_applies_only_where_its_assumption_holds(most, wanted):
    claim = verify.inequality("", assumes=lambda q: (q.odds_bound, most))(lambda q: (q.surrogate_risk, q.eps))
    assert verify.check(claim, INDEPENDENT).verdict == wanted


def test_an_assumption_that_a_sample_cannot_settle_leaves_the_claim_open():
    claim = verify.inequality("", assumes=lambda q: (q.eps_x, q.eps_z))(lambda q: (1, 0))
    assert verify.check(claim, NO_TABLE).verdict == "inconclusive"
