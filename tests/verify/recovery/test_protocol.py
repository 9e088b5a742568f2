import numpy as np
import pytest

import topicsim
from verify.recovery import protocol, reference
from verify.recovery.protocol import Run, Sizes

TOPICS = topicsim.dirichlet_topics(3, 12, 0.3, seed=0)


@pytest.mark.slow
def test_a_small_version_of_the_hardest_cell_comes_close_to_the_reference():
    row = protocol.measure(Run(0.2, 0.1, 0, Sizes(vocab_size=1000, n_train=24_000, n_test=2000)))
    assert row["rank"] == 20
    assert row["accuracy"] >= max(0.85, row["reference_accuracy"] - 0.02)
    assert row["reference_l2"] < row["l2"] < min(row["reference_l2"] + 0.02, row["start_l2"])


@pytest.mark.parametrize(
    "model", [topicsim.LDA(TOPICS, [0.1, 0.3, 0.9]), topicsim.SingleTopic(TOPICS, [0.2, 0.3, 0.5])]
)
def test_with_the_true_odds_the_protocol_gives_the_posterior_mean(model):
    corpus = model.sample(40, (6, 1), seed=1)
    recovered = protocol.recover(model, corpus.x, corpus.z, model)
    np.testing.assert_allclose(recovered, model.posterior_mean(corpus.x), atol=1e-10)


def test_the_true_topics_in_the_readout_recover_nothing_without_a_critic():
    class Blind:
        def log_odds(self, x, z):
            return np.zeros((x.shape[0], z.shape[0]))

    model = topicsim.LDA(TOPICS, 0.1)
    corpus = model.sample(40, (50, 1), seed=1)
    np.testing.assert_allclose(protocol.recover(Blind(), corpus.x, corpus.z, model), 1 / 3)


@pytest.mark.parametrize("topics", [TOPICS, topicsim.block_topics(3, 12)])
def test_the_gibbs_reference_approaches_the_exact_posterior_mean(topics):
    model = topicsim.LDA(topics, [0.1, 0.3, 0.9])
    x = model.sample(30, (topicsim.Poisson(5), 0), seed=2).x
    estimate = reference.posterior_mean(model, x, np.random.default_rng(3), n_sweeps=50_000)
    np.testing.assert_allclose(estimate, model.posterior_mean(x), atol=0.01)


def test_no_point_of_the_simplex_is_nearer_than_the_projection():
    points = np.random.default_rng(0).normal(size=(200, 5))
    projected = protocol.onto_simplex(points)
    assert projected.min() == 0
    np.testing.assert_allclose(projected.sum(axis=1), 1)
    # The angle to every corner is obtuse.
    assert np.einsum("nk,nck->nc", points - projected, np.eye(5) - projected[:, None]).max() < 1e-12


def test_the_l2_error_is_a_mean_of_distances():
    found = protocol.scores(np.array([[1.0, 0], [0, 1]]), np.array([[1.0, 0], [1, 0]]))
    assert found == pytest.approx({"accuracy": 0.5, "l2": np.sqrt(2) / 2})


def test_each_purpose_of_each_run_has_a_stream_of_its_own(monkeypatch):
    def recorded(*purpose):
        starts.append(stream(*purpose).random())
        return stream(*purpose)

    starts, stream = [], protocol.stream
    monkeypatch.setattr(protocol, "stream", recorded)
    for alpha, seed in ((0.1, 0), (0.1, 1), (0.05, 0)):
        protocol.measure(Run(0.2, alpha, seed, Sizes(3, 60, 40, 2000, 20, 50)))
    users = [np.random.default_rng(seed) for seed in (0, 1)]
    users += [child for rng in users for child in rng.spawn(8)]
    assert len(set(starts) - {rng.random() for rng in users}) == len(starts) == 3 * 7
