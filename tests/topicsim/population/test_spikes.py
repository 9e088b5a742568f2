"""Long landmarks under LDA, against the exact Gram matrix of disjoint topics."""

import numpy as np
import pytest
from scipy.special import factorial, poch

from topicsim import LDA, Label, Problem, separated_topics
from topicsim.population import spikes
from topicsim.population.importance import are_spikes

K, ALPHA, LENGTH = 12, 0.1, 30
WEIGHTS = np.linspace(-4, 4, K)
TOTAL = K * ALPHA
SECOND_MOMENT = WEIGHTS @ WEIGHTS * ALPHA / (TOTAL * (TOTAL + 1)) * 2 * LENGTH / (TOTAL + 2 * LENGTH)


def disjoint(**settings):
    return Problem(LDA(np.eye(K), ALPHA), (LENGTH, LENGTH), Label(WEIGHTS), n_samples=2000, **settings)


def exact_risk(landmarks):
    """E[f²] − bᵀG⁻¹b. An entry of G is one coefficient of a product of K power series."""
    n = np.arange(LENGTH + 1)
    rising = poch(ALPHA + landmarks[:, :, None], n) / np.sqrt(poch(ALPHA, n) * factorial(n))
    series = np.zeros((len(landmarks), len(landmarks), LENGTH + 1))
    series[..., 0] = 1
    for k in range(K):
        factor = rising[:, None, k] * rising[None, :, k]
        series = np.stack([(series[..., : i + 1] * factor[..., i::-1]).sum(axis=2) for i in n], axis=2)
    gram = series[..., -1] * factorial(LENGTH) * poch(TOTAL, LENGTH) / poch(TOTAL + LENGTH, LENGTH) ** 2
    b = LENGTH / (TOTAL + LENGTH) * (landmarks @ WEIGHTS) / (TOTAL + LENGTH)
    sizes = np.sqrt(np.diag(gram))
    return SECOND_MOMENT - b @ (np.linalg.lstsq(gram / np.outer(sizes, sizes), b / sizes)[0] / sizes)


def test_the_intervals_of_single_draws_cover_the_exact_risk():
    covered, widths, gains = 0, [], []
    for seed in range(20):
        problem = disjoint(seed=seed)
        landmarks = problem.landmarks(48, seed=seed)
        assert spikes.are_in(problem.monte_carlo(), landmarks)
        truth, (low, high) = exact_risk(landmarks.toarray()), problem.best_linear_risk(landmarks).interval()
        covered += low <= truth <= high
        widths.append(high - low)
        gains.append(SECOND_MOMENT - truth)
    assert covered >= 17  # 95% intervals cover fewer in 1.6% of such runs
    assert np.median(widths) < np.median(gains)  # so the risk of w = 0 would not pass for the answer


@pytest.fixture(scope="module")
def exact_mean():
    risks = [exact_risk(disjoint().landmarks(16, seed=seed).toarray()) for seed in range(150)]
    return np.mean(risks), np.std(risks) / np.sqrt(len(risks))


def test_the_mean_over_draws_is_that_of_the_exact_risks(exact_mean):
    mean, stderr = exact_mean
    found = disjoint().compare().draws().risks(16, 64, np.random.default_rng(0)).mean
    low, high = found.interval(0.999)
    assert low - 3 * stderr <= mean <= high + 3 * stderr < SECOND_MOMENT


def test_the_saturating_bound_lies_just_above_the_truth(exact_mean):
    mean, stderr = exact_mean
    found = disjoint().saturated_risk(16)
    assert mean - 3 * stderr <= found.interval(0.999)[1]
    assert found.value - mean < (SECOND_MOMENT - mean) / 2


def test_odds_with_a_modest_mean_and_high_peaks_count_as_spikes():
    """A plain sample would put the risk of 256 such landmarks far too high."""
    model = LDA(separated_topics(20, 400, 0.3), 0.1)
    corpus = model.sample(512, (50, 50), seed=0)
    assert model.paired_log_odds(corpus.x, corpus.z).mean() < 3
    assert are_spikes(model, corpus.x, corpus.z)
