"""Risks over random draws of landmarks, where the views are too many for a table."""

from collections.abc import Sequence

import numpy as np

from topicsim import Critic, Estimate, Problem
from topicsim.data import Floats, odds_of
from verify.measures.draws import Pool

_POOL_SHAPE = (128, 512)


def sampled_spreads(
    problem: Problem, critic: Critic | None, sizes: Sequence[int], n_pools: int, rng: np.random.Generator
) -> list[Estimate]:
    """`TableDraws.spread` without a table: landmarks are drawn from fresh pools of sampled documents."""
    n_x, n_z = _POOL_SHAPE
    spreads = np.empty((n_pools, len(sizes)))
    for row in spreads:
        x, z = problem.model.sample(n_x, problem.lengths, rng).x, problem.model.sample(n_z, problem.lengths, rng).z
        terms = odds_of(problem.model if critic is None else critic, x, z) * problem.f_z(z)
        pool = Pool(terms, np.full(n_x, 1 / n_x), np.full(n_z, 1 / n_z))
        row[:] = [pool.spread(size, rng) for size in sizes]
    # Draws from a pool of n vary (n − 1)/n as much as draws from the population.
    return [Estimate.mean_of(column * n_z / (n_z - 1)) for column in spreads.T]


def sampled_best_risks(
    problem: Problem, critic: Critic | None, n_landmarks: int, n_draws: int, rng: np.random.Generator
) -> Floats:
    """Held-out risks of fitted readouts, each from a sample of its own; on average above the best."""
    risks = np.empty(n_draws)
    for draw in range(n_draws):
        landmarks = problem.model.sample(n_landmarks, problem.lengths, rng).z
        risks[draw] = (
            problem.resampled(max(2048, 8 * n_landmarks) / problem.n_samples, rng)
            .best_linear_risk(landmarks, critic)
            .value
        )
    return risks
