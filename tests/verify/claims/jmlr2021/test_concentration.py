import math

import numpy as np
import pytest
from scipy.stats import binom

import verify
from topicsim import Label, Problem, SingleTopic
from verify.claims.jmlr2021.anchors import rare_topic
from verify.search.witness import Confirmed


def test_the_printed_display_fails_as_often_as_the_binomial_law_says():
    size, w = 10**6, 0.001
    allowed = math.sqrt(16 * math.log(40) / size) / w * w**2 * size  # in counts of the rare word
    chance = 1 - (binom.cdf(1000 + allowed, size, w) - binom.cdf(1000 - allowed, size, w))
    assert chance == pytest.approx(0.81, abs=0.005)
    (part,) = verify.check("concentration-printed", rare_topic(), effort=64).parts
    assert (part.verdict, part.left) == ("violated", pytest.approx(chance, abs=0.02))


def test_the_printed_display_holds_where_no_topic_is_rare():
    even = Problem(SingleTopic(np.eye(2)), (1, 1), Label([1, 0]))
    assert verify.check("concentration-printed", even).verdict == "holds"


def test_the_least_eigenvalue_is_claimed_only_from_enough_landmarks():
    enough = math.ceil(8 * math.log(40) / (1 - 1 / math.e) * 1e6)
    found = [verify.check("concentration", rare_topic(), n_landmarks=m).parts[1].verdict for m in (enough - 1, enough)]
    assert found == ["not-applicable", "holds"]


def test_the_search_sums_the_same_deviation():
    # With M = 2, the rare word is missed with probability 0.81, and S is then off by 0.1/0.1² in its first entry.
    model = {"family": "single", "topics": np.eye(2), "prior": [0.1, 0.9], "lengths": [1, 1]}
    document = model | {"label": {"topic": [0, 0]}, "witness": {"n_landmarks": 2, "delta": 0.5}}
    sides = Confirmed.on(verify.CLAIMS["concentration-printed"].bounds[0], document, None)
    assert (sides.left.middle, sides.right.middle) == (10, pytest.approx(10 * math.sqrt(8 * math.log(4))))
