"""The best linear risk of features that are spikes, by importance sampling.

Against a long landmark, g* is huge on the few views x that resemble it, and nearly 0 on the rest. A plain sample hardly
meets those views. So most views are drawn given one of the landmarks, and each is weighted back by its odds.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from topicsim.data import AnyCritic, Counts, Floats, odds_of
from topicsim.estimate import Estimate
from topicsim.population import readout
from topicsim.population.excess import Excesses
from topicsim.population.importance import PROBES, are_spikes
from topicsim.population.sample import Features, MonteCarlo

# This share of the views is drawn with no landmark, which limits the weights.
_PLAIN_SHARE = 1 / 8
_ROWS_PER_LANDMARK, _GROUPS = 32, 64


def are_in(sample: MonteCarlo, landmarks: Counts) -> bool:
    """Whether the odds against these landmarks are spikes."""
    some = landmarks[np.arange(PROBES) * landmarks.shape[0] // PROBES]
    return are_spikes(sample.problem.model, sample.proposal.draw_given(some, sample.stream("probes"), "x"), some)


def fit(
    sample: MonteCarlo,
    landmarks: Counts,
    features: Callable[[Counts], Floats] | None,
    f_x: Callable[[Counts], Floats],
    precision: readout.Precision,
    n_rows: int,
    rng: np.random.Generator,
) -> Floats:
    """A row of `Excesses` for each of `n_rows` independent views. With no `features` they are those of g*."""
    problem, n_landmarks = sample.problem, landmarks.shape[0]
    # A landmark adds most to the fit if it tells much of the label, and so it gets more of the views.
    sizes = np.abs(problem.f_z(landmarks))
    shares = (1 - _PLAIN_SHARE) * (0.5 / n_landmarks + 0.5 * (sizes / sizes.sum() if sizes.any() else 1 / n_landmarks))
    sources = sparse.vstack([landmarks, sparse.csr_array((1, landmarks.shape[1]), dtype=np.int64)], format="csr")
    chosen = rng.choice(n_landmarks + 1, n_rows, p=np.append(shares, _PLAIN_SHARE))
    x = sample.proposal.draw_given(sources[chosen], rng, "x")
    odds, target = odds_of(problem.model, x, landmarks), f_x(x)
    weights = 1 / (_PLAIN_SHARE + odds @ shares)
    parts = readout.row_blocks(n_rows, n_landmarks)
    blocks = (odds[rows] if features is None else features(x[rows]) for rows in parts)
    _, residuals, left_out = readout.fit_ridge_loo(blocks, target, precision, weights / n_rows)
    return np.asarray(weights[:, None] * np.column_stack([target, residuals, left_out]) ** 2)


def best_linear_risk(
    sample: MonteCarlo, landmarks: Counts, critic: AnyCritic | None, embedding: Features, floor: Estimate
) -> Estimate:
    """For one set of landmarks. `floor` is ε_X."""
    n_rows = max(sample.problem.n_samples, _ROWS_PER_LANDMARK * embedding.width)
    n_rows = max(min(n_rows, readout.MOST_FEATURES // embedding.width), 8 * embedding.width)
    readout.require_room_for_fit(n_rows, embedding.width, "the number of landmarks")
    features = None if critic is None else embedding.of
    rows = fit(sample, landmarks, features, sample.problem.f_x, embedding.precision, n_rows, sample.stream("spikes"))
    return Excesses(rows, _GROUPS, floor, sample.risk_of_zero(closely=True), None, embedding.bounded).risk()
