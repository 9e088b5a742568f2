"""The prover against two routes that share nothing with it: `tighten`, and `check` on its tables.

TOPIC_VERIFY_RANDOM_BOUNDS=300 runs the long form.
"""

import math
import os
from fractions import Fraction

import numpy as np
import pytest

import verify
from tests.verify.proving.test_lemmas import random_inputs
from verify.core.quantities import table_inputs

WORDS = ("", "x", "z", "xz", "zx", "xzx", "zxz")
SEEDS = range(int(os.environ.get("TOPIC_VERIFY_RANDOM_BOUNDS", 4)))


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


@pytest.mark.parametrize("seed", SEEDS)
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


def random_sides_with_landmarks(rng):
    """Random weights on terms of which some multiple is usually a bound, and at times a term too few."""

    def noise(q):
        return q.landmark_variance / q.n_landmarks

    def cost(q):
        return q.f_z_moment * odds_limit(q)

    def odds_limit(q):
        return q.odds_bound ** (1 + extra_power) * (1 + q.odds_bound) * q.excess_cross_entropy

    extra_power, share = int(rng.integers(2)), int(rng.integers(1, 4)) / 4
    errors = [lambda q: q.surrogate_error, lambda q: q.f_z_moment * q.odds_error, cost]
    error = errors[rng.integers(3)]
    left, needed = [
        (lambda q: q.best_linear_risk, [noise]),
        (lambda q: q.plug_in_risk + q.eps, [lambda q: q.landmark_variance]),
        (lambda q: q.best_linear_quantile, [lambda q: q.eps_lm, lambda q: (q.eps_z * q.eps_lm) ** 0.5]),
        (lambda q: q.learned.best_linear_risk, [error, lambda q: noise(q.learned)]),
        (lambda q: q.learned.best_linear_quantile, [error, lambda q: q.learned.eps_lm]),
        (lambda q: q.risk(share * q.learned.mu + (1 - share) * q.f_x), [error, lambda q: (q.eps * error(q)) ** 0.5]),
        (lambda q: q.mean_square(q.given_z(q.learned.mu) - q.f_z), [error]),
    ][rng.integers(7)]
    redundancy = [lambda q: q.eps, lambda q: q.eps_x + 2 * q.eps_z, lambda q: q.label_variance][rng.integers(3)]
    terms = [
        (int(rng.integers(1, 9)), term) for term in (redundancy, *needed) if term is redundancy or rng.random() < 0.9
    ]
    return lambda q: (left(q), sum(weight * term(q) for weight, term in terms) / 2)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_inequality_with_landmarks_or_a_critic(seed):
    rng = np.random.default_rng(seed)
    claim = verify.inequality("")(random_sides_with_landmarks(rng))
    proof, (bound,) = verify.prove(claim), claim.bounds
    if proof.status == "refuted":
        left, right = bound.evaluate(table_inputs(proof.counterexample, **proof.settings))
        assert left > right
    if proof.sharpest_interval is None:
        assert proof.status != "proved"
        return
    low, high = proof.sharpest_interval
    assert low <= high
    assert proof.status == "proved" if high <= 1 else proof.status == "refuted" or low <= 1
    assert verify.prove(claim, constant=high).status == "proved"
    assert not verify.tighten(claim, constant=float(high), family="table", starts=1, size=2).refuted
    for _ in range(20):
        left, right = bound.evaluate(random_inputs(rng))
        assert left <= high * right * (1 + 1e-9)
