"""Brute-force values in 50-digit arithmetic. Nothing here comes from the packages."""

from collections import defaultdict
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
    emissions = defaultdict(mpmath.mpf)  # assignments with the same counts of topics share one moment
    for assignment in product(range(len(topics)), repeat=len(words)):
        powers = tuple(assignment.count(k) + (exponent[k] if exponent else 0) for k in range(len(topics)))
        emissions[powers] += mpmath.fprod(topics[k][w] for k, w in zip(assignment, words, strict=True))
    return mpmath.fsum(
        emission * mpmath.fprod(map(_rising, alpha, powers)) / _rising(mpmath.fsum(alpha), sum(powers))
        for powers, emission in emissions.items()
    )


def _rising(start, n_factors):
    return mpmath.fprod(mpmath.mpf(start) + step for step in range(n_factors))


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
