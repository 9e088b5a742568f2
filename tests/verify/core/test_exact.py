import math
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from verify.core.exact import Exact, Undecided, exactly, larger, rounded_down

positive = st.floats(1e-30, 1e30)


def contains(found, wanted):
    return all(
        sign * (mpmath.mpf(end.numerator) / end.denominator - wanted) >= -abs(wanted) * mpmath.mpf(10) ** -110
        for sign, end in ((-1, found.low), (1, found.high))
    )


@given(positive, positive)
def test_intervals_enclose_the_value_tightly(a, b):
    def formula(x, y, root, log, exp):
        return (root(x) + log(1 + y)) ** 2 / (x + y) + exp(-1 / (1 + x)) * x**-1.5 + (1 + y) ** 0.25

    found = formula(Exact.of(a), Exact.of(b), np.sqrt, np.log, np.exp)
    with mpmath.workdps(120):
        assert contains(found, formula(mpmath.mpf(repr(a)), mpmath.mpf(repr(b)), mpmath.sqrt, mpmath.log, mpmath.exp))
    assert found.high - found.low < found.low / 10**25


def test_what_float64_gets_wrong():
    assert (Exact.of(1e16) + 1) - 1e16 == 1
    assert Exact.of(0.09) ** 0.5 == 0.3
    assert (exactly([0.1, 0.2]) @ np.array([1, 1])).low == Fraction(3, 10)


def test_intervals_that_span_zero():
    span = Exact(Fraction(-1), Fraction(2))
    ends = [(value.low, value.high) for value in (span**2, span * span, abs(span), -span, span**3, larger(span, 1))]
    assert ends == [(0, 4), (-2, 4), (0, 2), (-2, 1), (-1, 8), (1, 2)]


@pytest.mark.parametrize(
    "question", [lambda root: root * root < 2, lambda root: root == root + 0, lambda root: 1 / (root - root)]
)
def test_an_uncertain_answer_is_never_given(question):
    with pytest.raises(Undecided):
        question(Exact.of(2).sqrt())


def test_it_cannot_slip_back_into_floats():
    with pytest.raises(TypeError, match=r"np\.sqrt"):
        math.sqrt(Exact.of(2))


@given(st.fractions(-10, 10))
def test_rounding_down(value):
    assert rounded_down(value) <= value < math.nextafter(rounded_down(value), math.inf)


def test_a_huge_exponent_is_undecided_at_once():
    wide = Exact(Fraction(1), Fraction(10**300))
    for question in (wide.exp, lambda: 2**wide, lambda: Exact.of(1.5) ** 10**12):
        with pytest.raises(Undecided):
            question()
    assert 0 == (-wide).exp().low < 0.36 < (-wide).exp().high < 0.37


def test_exact_results_stay_rational_and_the_others_are_enclosed():
    assert (Exact.of(1).log().rational, Exact.of(0).exp().rational) == (True, True)
    for value in (Fraction(2), Fraction(1, 3), 1 + Fraction(1, 10**70), Fraction(7, 10**400)):
        root = Exact(value).sqrt()
        assert root.low**2 < value < root.high**2
