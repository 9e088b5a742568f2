"""Bounds with little slack, which a sample decides from the difference of their sides."""

from dataclasses import replace
from functools import cache

import pytest

import verify
from topicsim import Label, Problem, SingleTopic, dirichlet_topics, separated_topics, with_redundancy
from verify.claims.central import error_transform, redundancy
from verify.core.decision import WITHIN_ERROR
from verify.core.intervals import Budget
from verify.core.measurement import Measurement
from verify.core.statement import as_numbers

PAIRED = [each for each in (*redundancy.CLAIM.bounds, *error_transform.CLAIM.bounds) if each.gap]


def sampled(problem, **settings):
    return Problem(problem.model, problem.lengths, problem.label, max_cells=0, **settings)


def hellinger_limit(table, critic, f_z_range):
    true, learned = (
        law / law.sum(axis=1, keepdims=True) for law in (table.odds(c) * table.p_z for c in (None, critic))
    )
    v, h2 = true @ table.f_z**2 - (true @ table.f_z) ** 2, ((true**0.5 - learned**0.5) ** 2).sum(axis=1)
    return table.p_x @ (2 * (v * h2) ** 0.5 + f_z_range * h2) ** 2


@cache
def exact_and_sampled(family):
    problem = with_redundancy(0.1, family, lengths=(2, 2))
    critic = type(problem.model)(separated_topics(3, 6, 0.6), *([0.3] * (family == "lda")))
    exact, q = Measurement(problem, critic), Measurement(sampled(problem, n_samples=20_000), critic)
    # A sample takes G and R from formulas, which are larger than a table's.
    formulas = {"odds_bound": q.odds_bound, "f_z_range": q.f_z_range}
    formulas["hellinger_limit"] = hellinger_limit(problem.table(), critic, q.f_z_range)
    return exact.given(**formulas), q


@pytest.mark.parametrize("statement", PAIRED, ids=lambda each: each.name)
def test_a_sampled_gap_is_the_tables_left_less_its_right(statement, family):
    exact, q = exact_and_sampled(family)
    left, right = statement.scaled(as_numbers(exact))
    q = replace(q, budget=Budget())  # so that no interval is widened by those of other tests
    gap = type(statement)("gap", "", lambda q: (statement.gap(q), 0.0)).spans(q)[0]
    assert gap.low <= left - right <= gap.high < 0


def test_the_sum_bound_is_decided_where_its_two_sides_overlap():
    problem = Problem(SingleTopic(dirichlet_topics(22, 4400, 0.08, seed=71)), (4, 5), Label([-1, 1] * 11))
    result = verify.check("redundancy", problem, n_landmarks=256, rate=False)
    (part,) = (part for part in result.parts if part.name == "risk(μ) ≤ ε_X + ε_Z")
    assert result.verdict == part.verdict == "holds"


def test_a_side_bound_that_is_an_equality_stands_aside_and_can_still_be_violated():
    problem, settings = with_redundancy(0.02), {"n_landmarks": 1, "n_draws": 4096, "rate": False}
    result = verify.check("redundancy", problem, **settings)
    (part,) = (part for part in result.parts if "ν²" in part.name)
    assert WITHIN_ERROR in part.note
    assert part.verdict == "inconclusive" != result.verdict
    assert verify.check("redundancy", problem, twin="0.8-saturating", **settings).verdict == "violated"


@pytest.mark.parametrize(("constant", "verdict"), [(4, "holds"), (0.5, "violated")])
def test_a_users_inequality_has_the_best_linear_risk_without_a_table(constant, verdict, family):
    claim = verify.inequality("mine")(lambda q: (q.best_linear_risk, constant * q.eps))
    assert verify.check(claim, sampled(with_redundancy(0.05, family))).verdict == verdict


def test_critics_for_which_the_headline_is_nearly_an_equality_are_reported_beside_the_others():
    model = SingleTopic(separated_topics(4, 8, 0.8))
    problem = Problem(model, (1, 12), Label([-1, 1, -1, 1]), max_cells=0, n_samples=2000)
    result = verify.check("error-transform", problem, n_draws=2)
    decided, beside = (part for part in result.parts if part.name == error_transform.HEADLINE.wording)
    assert (result.verdict, decided.verdict, beside.verdict) == ("holds", "holds", "inconclusive")
    assert WITHIN_ERROR in beside.note
