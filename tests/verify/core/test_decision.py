import json
import math

import numpy as np
import pytest
from scipy import stats

from topicsim import Estimate
from verify import Part, Result, Verdict
from verify.core import decision
from verify.core.claim import CheckRequest
from verify.core.intervals import Budget


def sampled(value, stderr):
    return Estimate(value, stderr, n_samples=10_000)


@pytest.mark.parametrize(
    ("left", "verdict"),
    [
        (sampled(1.01, 0.005), "holds"),
        (sampled(1.03, 0.005), "violated"),
        (sampled(1.0, 0.02), "inconclusive"),
        (sampled(1.0, 0.0), "inconclusive"),
        (sampled(0.0, 0.0), "inconclusive"),
    ],
)
def test_sampled_equalities(left, verdict):
    assert decision.equality("", left, Estimate(1), Budget()).verdict == verdict


@pytest.mark.parametrize(
    ("left", "right", "settings", "verdict"),
    [
        (Estimate(1 + 1e-13), 1, {}, "holds"),
        (Estimate(1 + 1e-11), 1, {}, "violated"),
        (Estimate(1), 1, {"strict": True}, "violated"),
        (Estimate(0.9), 1, {"strict": True}, "holds"),
        (Estimate(0.5), 1, {"vacuous_from": 1}, "vacuous"),
        (Estimate(2), 1, {"vacuous_from": 1}, "violated"),
        (Estimate(math.inf), math.inf, {}, "vacuous"),
        (Estimate(math.inf), 1, {}, "violated"),
        (sampled(0.9, 0.01), 1, {}, "holds"),
        (sampled(0.99, 0.01), 1, {}, "inconclusive"),
        (sampled(1.1, 0.01), 1, {}, "violated"),
        (sampled(0, 0), 1, {}, "inconclusive"),
    ],
)
def test_bounds(left, right, settings, verdict):
    assert decision.bound("", left, Estimate(right), 1e-12, budget=Budget(), **settings).verdict == verdict


@pytest.mark.parametrize(
    ("failures", "trials", "verdict"), [(1, 20, "inconclusive"), (5, 1000, "holds"), (100, 1000, "violated")]
)
def test_one_draw_over_the_bound_refutes_nothing(failures, trials, verdict):
    assert decision.share("", failures, trials, 0.05, vacuous=False, note="", budget=Budget()).verdict == verdict


@pytest.mark.parametrize(("slope", "verdict"), [(-1, "holds"), (-0.9, "violated")])
def test_rates(slope, verdict):
    sizes = np.array([4, 16, 64.0])
    assert (
        decision.sampled_rate("", sizes, [sampled(3 / m, 0.03 / m) for m in sizes], slope, Budget()).verdict == verdict
    )
    assert decision.limiting_rate("", sizes, 3 / sizes * (1 + 1e-4 * sizes), slope).verdict == verdict


@pytest.mark.parametrize(
    "judge",
    [
        lambda: decision.identity("", math.nan, 1, 1),
        lambda: decision.identity("", 1, 1, math.nan),
        lambda: decision.bound("", Estimate(1), Estimate(2), math.nan),
        lambda: decision.bound_on_each("", np.array([0, math.nan]), np.ones(2), np.zeros(2)),
        lambda: decision.equality("", Estimate.mean_of(np.array([1, math.nan])), Estimate(1), Budget()),
        lambda: decision.limiting_rate("", np.array([1, 2, 3]), np.array([1, math.nan, 3]), 1),
    ],
)
def test_nan_never_becomes_a_verdict(judge):
    with pytest.raises(ValueError, match="NaN"):
        judge()


def test_intervals_match_their_closed_forms():
    assert Budget().proportion(7, 50) == pytest.approx(tuple(stats.binomtest(7, 50).proportion_ci(0.9999)))
    assert Budget().bounded_mean(np.zeros(100), 2.0) == pytest.approx((0, 2 * (1 - 5e-5**0.01)))
    assert Budget().bounded_mean(np.full(100, 2.0), 2.0) == pytest.approx((2 * 5e-5**0.01, 2))


def test_sampling_stops_once_decided_or_at_the_cap():
    def attempt(effort):
        return [Part(str(effort), "bound", Verdict.HOLDS if effort >= 4 else Verdict.INCONCLUSIVE)]

    request = CheckRequest(None, None, 0, Budget(), {})
    assert request.until_decided((1, 4, 16), attempt)[0].name == "4"
    assert request.until_decided((1, 2), attempt)[0].verdict == "inconclusive"


@pytest.mark.parametrize(
    ("headlines", "others", "verdict"),
    [
        (["holds"], ["inconclusive", "violated"], "violated"),
        (["holds"], ["inconclusive"], "inconclusive"),
        (["holds", "vacuous"], ["not-applicable"], "holds"),
        (["vacuous"], ["holds"], "vacuous"),
        (["not-applicable"], ["holds"], "not-applicable"),
    ],
)
def test_a_claims_verdict_from_its_parts(headlines, others, verdict):
    parts = [Part("", "bound", Verdict(v), headline=v in headlines) for v in headlines + others]
    assert Result("", "", tuple(parts)).verdict == verdict


def test_infinite_values_are_strict_json():
    result = Result(
        "", "", (decision.bound("", sampled(0, 0), Estimate(math.inf), 0, budget=Budget()),), {"d": Estimate(math.inf)}
    )
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["parts"][0]["interval"] == ["-inf", "inf"]
