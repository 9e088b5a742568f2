"""Brute-force values in 50-digit arithmetic. Nothing here comes from the packages."""

from itertools import product

import mpmath

mpmath.mp.dps = 50


def single_moment(topics, prior, words, exponent=None):
    """E[θ^exponent · P(words | θ)] for the single-topic model."""
    used = [k for k, power in enumerate(exponent or []) if power]
    return mpmath.fsum(
        mpmath.mpf(weight) * mpmath.fprod(mpmath.mpf(topic[w]) for w in words)
        for k, (weight, topic) in enumerate(zip(prior, topics, strict=True))
        if used in ([], [k])
    )


def lda_moment(topics, alpha, words, exponent=None):
    """The same for LDA, as a sum over every assignment of topics to words."""
    total = mpmath.mpf(0)
    for assignment in product(range(len(topics)), repeat=len(words)):
        powers = [assignment.count(k) + (exponent[k] if exponent else 0) for k in range(len(topics))]
        moment = mpmath.fprod(mpmath.rf(a, n) for a, n in zip(alpha, powers, strict=True))
        emission = mpmath.fprod(mpmath.mpf(topics[k][w]) for k, w in zip(assignment, words, strict=True))
        total += emission * moment / mpmath.rf(mpmath.fsum(alpha), sum(powers))
    return total


def point_moment(topics, points, weights, words, exponent=None):
    """The same for a prior on weighted points."""
    return mpmath.fsum(
        mpmath.mpf(weight)
        * mpmath.fprod(mpmath.fdot(point, [topic[w] for topic in topics]) for w in words)
        * mpmath.fprod(mpmath.mpf(point[k]) ** power for k, power in enumerate(exponent or []) if power)
        for point, weight in zip(points, weights, strict=True)
    )


def bregman(log_true, log_learned):
    with mpmath.workdps(200):
        g, h = mpmath.exp(log_true), mpmath.exp(log_learned)
        return float(g * mpmath.log(g / h) - (1 + g) * mpmath.log((1 + g) / (1 + h)))
