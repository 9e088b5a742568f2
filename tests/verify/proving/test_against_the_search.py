"""The prover against two routes that share nothing with it: `tighten`, and `check` on its tables.

TOPIC_VERIFY_RANDOM_BOUNDS=300 runs the long form.
"""

import math
import os
from fractions import Fraction

import numpy as np
import pytest

import verify

WORDS = ("", "x", "z", "xz", "zx", "xzx", "zxz")


def random_sides(rng):
    def square():
        words = rng.choice(WORDS, rng.integers(2, 4), replace=False).tolist()
        weights = rng.choice([-2, -1, 1, 2, 3], len(words)).tolist()
        if rng.random() < 0.85:  # or else ε could seldom bound it
            weights[-1] = -sum(weights[:-1])

        def applied(q, word):
            return getattr(q, f"given_{word[0]}")(applied(q, word[1:])) if word else q.f

        return lambda q: q.mean_square(sum(c * applied(q, word) for c, word in zip(weights, words, strict=True)) / 2)

    def side(choices, most):
        terms = [(int(rng.integers(1, 5)), choices[at]) for at in rng.choice(len(choices), rng.integers(1, most + 1))]
        return lambda q: sum(weight * term(q) for weight, term in terms) / 4

    def eps(q):
        return q.eps

    def lemma_1(q):
        return (q.eps_x**0.5 + q.eps_z**0.5) ** 2

    left = side([square(), square(), square(), square(), eps], 2)
    right = side([eps, eps, lemma_1, lambda q: q.label_variance, lambda q: q.eps_x + 2 * q.eps_z, square()], 2)
    return lambda q: (left(q), right(q))


@pytest.mark.parametrize("seed", range(int(os.environ.get("TOPIC_VERIFY_RANDOM_BOUNDS", 8))))
def test_a_random_inequality(seed):
    sides = random_sides(np.random.default_rng(seed))
    claim = verify.inequality("")(sides)
    proof = verify.prove(claim)
    low, high = proof.sharpest_interval
    assert proof.status == ("proved" if high <= 1 else "refuted")
    if high < math.inf:
        assert high - low <= 1e-6 * high
    if 0 < high < math.inf:
        assert verify.prove(claim, constant=high).status == "proved"
        # If a bound of this class is false, a table of at most 4 × 4 shows it.
        assert not verify.tighten(claim, constant=float(high), family="table", starts=2, size=4).refuted
    if low > 0:
        factor = float(min(low, 100) * Fraction("0.999"))
        smaller = verify.inequality("")(lambda q: (sides(q)[0], factor * sides(q)[1]))
        assert verify.check(smaller, verify.prove(smaller).counterexample).verdict == "violated"
