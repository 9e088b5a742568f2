import dataclasses
import math
import pickle

import numpy as np
import pytest

from topicsim import Estimate
from topicsim.estimate import between, pooled
from topicsim.population.importance import weighted_mean

RISK = Estimate(0.12345, 0.002, n_samples=1000)


def test_it_formats_as_a_number_with_its_error():
    assert (f"{RISK:.3f}", f"{Estimate(2 / 3):.1%}", f"{RISK}") == ("0.123 ± 0.002", "66.7%", str(RISK))
    assert round(RISK, 2) == 0.12


def test_it_compares_by_value():
    assert 0.1 < RISK <= Estimate(0.2) < np.float64(0.3)
    assert Estimate(0.5) == 0.5 != RISK
    assert sorted([Estimate(3), RISK, 1]) == [RISK, 1, 3]
    with pytest.raises(TypeError, match="str"):
        _ = RISK < "1"


def test_a_ratio_adds_the_relative_errors():
    ratio = RISK / Estimate(0.5, 0.01, n_samples=500)
    assert (ratio.value, ratio.n_samples) == (pytest.approx(0.2469), 500)
    assert ratio.stderr / ratio.value == pytest.approx(0.002 / 0.12345 + 0.01 / 0.5)
    assert (1 / Estimate(4)).exact
    assert (1 - RISK / 2).value == pytest.approx(1 - 0.12345 / 2)


def test_a_sample_of_zeros_leaves_room_for_what_it_missed():
    found = weighted_mean(np.zeros(1000), np.ones(1000), ceiling=2.0)
    # An event of this chance is missed by 1,000 draws once in 40 times.
    assert found.interval() == pytest.approx((0, 2 * math.log(40) / 1000))
    assert (-3 * found).interval() == pytest.approx((-6 * math.log(40) / 1000, 0))
    assert pooled([found] * 4).interval() == pytest.approx((0, 2 * math.log(40) / 4000))
    assert str(found).startswith("< 0.007")
    assert pickle.loads(pickle.dumps(found)) == found


def test_a_sampled_estimate_is_still_its_three_numbers():
    found = weighted_mean(np.arange(4.0), np.ones(4), ceiling=3.0)
    assert Estimate(*dataclasses.astuple(found)) == found
    assert list(dataclasses.asdict(found)) == ["value", "stderr", "n_samples"]
    assert pickle.loads(pickle.dumps(found)).interval() == dataclasses.replace(found).interval() == found.interval()


def test_squares_near_the_end_of_float64_have_a_standard_error():
    assert Estimate.mean_of(np.array([1e200, 3e200])).stderr == pytest.approx(1e200)


def test_a_heavy_tail_has_a_lower_limit_alone():
    terms = np.random.default_rng(0).pareto(1.1, 5000)
    found = weighted_mean(terms, np.ones(5000), ceiling=math.inf, heavy=True)
    low, high = found.interval()
    assert (1 < low < 10, high) == (True, math.inf)
    assert "heavy tail" in str(found)


def test_a_bracket_takes_each_end_from_the_estimate_that_is_safe_there():
    lower, upper = Estimate(1, 0.1, 100), Estimate(2, 0.2, 100)
    assert between(lower, upper).interval() == (lower.interval()[0], upper.interval()[1])
