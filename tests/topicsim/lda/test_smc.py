import numpy as np
import pytest
from scipy.special import gammaln

from topicsim import LDA, SequentialMonteCarlo, SingleTopic, UnevenRunsWarning, counts, dirichlet_topics
from topicsim.data import check_critic

SMALL = LDA([[0.7, 0.2, 0.1, 0], [0.1, 0.3, 0.6, 0]], [0.25, 0.75])


def coverage(estimates, truth):
    low, high = estimates.interval()
    return ((low <= truth) & (truth <= high)).mean()


@pytest.fixture
def shared_runs(monkeypatch):
    """With one seed, every method starts with the same runs on x. This does them once, and changes no digit."""
    compute, done = SequentialMonteCarlo._runs, {}

    def runs(estimator, docs, rng):
        key = estimator, docs.toarray().tobytes(), str(rng.bit_generator.state)
        if key not in done:
            done[key] = compute(estimator, docs, rng), rng.bit_generator.state
        result, rng.bit_generator.state = done[key]
        return result.copy()

    monkeypatch.setattr(SequentialMonteCarlo, "_runs", runs)


@pytest.mark.usefixtures("shared_runs")
@pytest.mark.parametrize(
    ("n_topics", "length", "alpha", "n_runs"), [(20, 5, 0.1, 8), (4, 15, 0.03, 32), (3, 12, 1.0, 8)]
)
def test_the_intervals_cover_the_exact_values_and_are_not_too_wide(n_topics, length, alpha, n_runs):
    """The least α has the default number of runs, since with few the floor on a mean's error sets the width."""
    model = LDA(dirichlet_topics(n_topics, 100, 0.3, seed=0), alpha)
    corpus = model.sample(400, (length, length), seed=1)
    estimator = SequentialMonteCarlo(model, n_particles=32, n_runs=n_runs, seed=2)
    x, z = corpus.x, corpus.z
    assert 0.9 <= coverage(estimator.estimate_log_prob(x), model.log_prob(x)) <= 0.99
    assert 0.9 <= coverage(estimator.estimate_posterior_mean(x), model.posterior_mean(x)) <= 0.99
    assert 0.9 <= coverage(estimator.estimate_paired_log_odds(x, z), model.paired_log_odds(x, z)) <= 0.99


def test_all_pairs_have_their_own_values():
    corpus = SMALL.sample(4, (6, 5), seed=0)
    found = SequentialMonteCarlo(SMALL, seed=0).estimate_log_odds(corpus.x, corpus.z[:3])
    assert (np.abs(found.value - SMALL.log_odds(corpus.x, corpus.z[:3])) < 5 * found.stderr).all()
    assert found.stderr.max() < 0.05


def test_runs_that_all_agree_are_not_taken_for_exact():
    model = LDA(dirichlet_topics(5, 50, 0.1, seed=0), 1e-6)
    x = model.sample(20, (12, 0), seed=1).x
    found = SequentialMonteCarlo(model, n_particles=64, seed=0).estimate_posterior_mean(x)
    assert coverage(found, model.posterior_mean(x)) >= 0.9


def test_it_reaches_what_no_exact_route_does():
    """With disjoint topics the words give their topics away, and the truth has a closed form."""
    model, x = LDA(np.eye(20), 0.3, route="subsets"), np.full((1, 20), 5)
    found = SequentialMonteCarlo(model, n_particles=4, seed=0).estimate_log_prob(x)
    assert model.cost(x)[0] > model.max_cost
    assert found.value[0] == pytest.approx(20 * (gammaln(5.3) - gammaln(0.3)) + gammaln(6) - gammaln(106))


def test_the_result_depends_on_the_seed_and_not_on_the_threads(monkeypatch):
    def values(seed, threads):
        monkeypatch.setenv("NUMBA_NUM_THREADS", threads)
        return (
            SequentialMonteCarlo(SMALL, n_particles=64, seed=seed).estimate_log_prob([[9, 3, 9, 0]] * 3).value.tolist()
        )

    assert values(0, "1") == values(0, "3") != values(1, "1")
    assert len(set(values(0, "1"))) == 3


def test_empty_and_impossible_documents():
    estimator, docs = SequentialMonteCarlo(SMALL, seed=0), counts([[], [0], [3, 1]], 4)
    assert estimator.estimate_log_prob(docs).value == pytest.approx([0, np.log(0.25), -np.inf])
    assert estimator.estimate_posterior_mean(docs[:1]).value[0] == pytest.approx([0.25, 0.75])
    assert estimator.estimate_log_odds(docs[:0], docs[:2]).value.shape == (0, 2)
    with pytest.raises(ValueError, match="row 2 has probability 0"):
        estimator.estimate_posterior_mean(docs)


def test_too_few_particles_give_a_warning():
    model = LDA(dirichlet_topics(20, 200, 0.3, seed=0), 0.01)
    with pytest.warns(UnevenRunsWarning, match="raise n_particles"):
        SequentialMonteCarlo(model, n_particles=2, seed=0).estimate_log_prob(np.ones((1, 200)))


@pytest.mark.usefixtures("shared_runs")
@pytest.mark.parametrize("alpha", [1e-8, 1e-4])
def test_runs_that_may_have_missed_much_of_p_give_it_no_upper_limit(alpha):
    topics = dirichlet_topics(10, 200, 0.1, 0)
    model, docs = LDA(topics, alpha), LDA(topics, 5.0).sample(40, (14, 1), seed=0)
    estimator = SequentialMonteCarlo(model, seed=0)
    with pytest.warns(UnevenRunsWarning):
        found = [
            (estimator.estimate_log_prob(docs.x), model.log_prob(docs.x)),
            (estimator.estimate_posterior_mean(docs.x), model.posterior_mean(docs.x)),
            (estimator.estimate_paired_log_odds(docs.x, docs.z), model.paired_log_odds(docs.x, docs.z)),
        ]
    assert min(coverage(*each) for each in found) >= 0.85
    low, high = found[0][0].interval()
    assert np.isfinite(low).all()
    assert np.isinf(high).any()
    assert "uneven" in str(found[0][0])


def test_an_estimator_is_no_critic_and_takes_only_lda():
    with pytest.raises(ValueError, match="has neither"):
        check_critic(SequentialMonteCarlo(SMALL))
    with pytest.raises(ValueError, match="needs no estimate"):
        SequentialMonteCarlo(SingleTopic(SMALL.topics))
