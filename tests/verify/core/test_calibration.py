"""How often the verdicts are wrong, and what they say when they cannot tell."""

import re
from collections import Counter

import numpy as np
import pytest

import verify
from topicsim import Estimate, with_redundancy
from verify.core import decision
from verify.core.intervals import FALSE_ALARM, Budget
from verify.suite import CASES, SCALE_CASES, run_case

SEEDS = range(200)


@pytest.mark.parametrize(("twin", "least", "most"), [(None, 0, 2), ("1.1-variance", 190, 200)])
def test_a_true_equality_survives_and_one_off_by_a_tenth_is_caught(twin, least, most):
    problem = with_redundancy(0.1, lengths=(2, 2))
    results = [verify.check("redundancy", problem, seed=s, twin=twin, n_landmarks=16, n_draws=32) for s in SEEDS]
    verdicts = Counter(part.verdict for result in results for part in result.parts if "risk(μ) =" in part.name)
    assert verdicts.total() == len(SEEDS)
    assert least <= verdicts["violated"] <= most
    assert not verdicts["inconclusive"]


def test_any_number_of_intervals_stays_within_the_budget():
    budget = Budget(0.01)
    levels = [budget.next_level() for _ in range(100_000)]
    assert levels[0] == pytest.approx(1e-4)
    assert 0.0099 < sum(levels) <= 0.01


def test_a_run_and_a_sweep_each_share_one_budget():
    assert run_case(CASES[0]).false_alarm * len(CASES + SCALE_CASES) == pytest.approx(FALSE_ALARM)
    assert verify.sweep([0.1, 0.2], [4, 8], jobs=1, progress=False)["false_alarm"].sum() <= FALSE_ALARM


def test_a_smaller_share_widens_the_intervals():
    wide, narrow = (verify.check("landmarks", with_redundancy(0.1), delta=0.5, false_alarm=p) for p in (1e-6, 1e-2))
    assert wide.parts[0].interval[1] > 1.5 * narrow.parts[0].interval[1]


def test_the_advised_effort_settles_an_inconclusive_check():
    claim = verify.inequality("E[best linear risk] ≤ 1.001ε")(lambda q: (q.best_linear_risk, 1.001 * q.eps))
    problem = with_redundancy(0.2, "single")
    (part,) = verify.check(claim, problem).parts
    assert (part.verdict, part.more_samples > 0) == ("inconclusive", True)
    assert f"about {part.more_samples:,} more samples" in str(part)
    assert verify.check(claim, problem, effort=int(re.search(r"effort=(\d+)", part.note)[1])).verdict == "holds"


@pytest.mark.parametrize("value", [0.96, 1.0, 1.02, 1.2])
def test_the_advised_sample_settles_an_equality_wherever_it_lands(value):
    first = decision.equality("", Estimate(1.01, 0.03, 1000), Estimate(1), Budget())
    total = 1000 + first.more_samples
    assert (
        decision.equality("", Estimate(value, 0.03 * (1000 / total) ** 0.5, total), Estimate(1), Budget()).verdict
        != first.verdict
    )


def test_distribution_free_intervals_cover_rare_events_and_quantiles():
    rng, misses = np.random.default_rng(0), Counter()
    for _ in range(300):
        rare, uniform = (rng.random(200) < 0.005).astype(float), rng.random(200)
        budget = Budget(0.99)  # about 1% for each
        low, high = budget.quantile(uniform, 0.1)
        misses["quantile"] += not low <= 0.9 <= high
        misses["mean"] += abs(rare.mean() - 0.005) > budget.bernstein_width(rare, 1)
        assert high - low < 0.25
    assert max(misses.values()) <= 9
