"""E[f²] − E[ν²·M/(M − 1 + c)] from a sample: a limit on the best linear risk that stays useful where σ² is huge.

Each of many views z meets views x drawn given it. Over those, ν(z) is the mean of f_X and c(z) that of g*.
"""

import numpy as np

from topicsim.data import Floats, chunks, to_odds
from topicsim.estimate import Estimate, between, capped
from topicsim.population.importance import weighted_mean
from topicsim.population.sample import MonteCarlo

_STEPS_PER_SAMPLE, _FEWEST_VIEWS, _AT_ONCE = 1e5, 64, 512
# The views x in each half. Spikes have odds with a heavy tail, and need more.
_HALF, _SPIKY_HALF = 4, 24


def saturated_risk(sample: MonteCarlo, n_landmarks: int) -> Estimate:
    """The term subtracted is the largest gain 2uν − u²(M − 1 + c)/M of any weight u(z).

    With u fitted to the same views x that is too high on average, and with the other half's u it is too low.
    """
    (weights, nu, c), proposal = sample.keep("saturation", lambda: _halves(sample)), sample.proposal
    size = max(map(abs, sample.problem.label_range())) ** 2
    # The true c is at least 1, so no weight need exceed the label.
    cost = (n_landmarks - 1 + c) / n_landmarks
    u = nu / np.maximum(cost, 1)
    fitted = weighted_mean(nu.mean(axis=0) ** 2 / cost.mean(axis=0), weights, size * proposal.largest_weight)
    floor = -size * (3 * proposal.largest_weight + proposal.largest_weighted_odds / n_landmarks)
    held_out = weighted_mean((2 * u * nu[::-1] - u**2 * cost[::-1]).mean(axis=0), weights, 0.0, floor=floor)
    zero = sample.risk_of_zero(closely=proposal.is_spiky)
    return capped(between(zero - fitted, zero - held_out), zero)


def _halves(sample: MonteCarlo) -> tuple[Floats, Floats, Floats]:
    """The weights of the views z, and then ν and c by each half, of shape (2, views z)."""
    problem, proposal, rng = sample.problem, sample.proposal, sample.stream("saturation")
    half = _SPIKY_HALF if proposal.is_spiky else _HALF
    n_views = int(problem.n_samples * min(0.2, _STEPS_PER_SAMPLE / (2 * half * proposal.steps_per_pair)))
    views, found = proposal.draw(max(n_views, _FEWEST_VIEWS), rng, "z"), []
    for some in chunks(len(views.weights), _AT_ONCE):
        z = views.z[np.arange(some.start, some.stop).repeat(2 * half)]
        x = proposal.draw_given(z, rng, "x")
        found.append([problem.f_x(x), to_odds(problem.model.paired_log_odds(x, z))])
    nu, c = np.hstack(found).reshape(2, -1, 2, half).mean(axis=3).mT
    return views.weights, nu, c
