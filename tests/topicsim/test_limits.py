"""Sizes that no machine could hold are refused by name, and whole floats are taken for integers."""

import numpy as np
import pytest
from scipy import sparse

import topicsim
from topicsim import LDA, Label, PointPrior, Poisson, SequentialMonteCarlo, SingleTopic

TOPICS, DOC, LABEL = [[0.7, 0.2, 0.1], [0.1, 0.3, 0.6], [0.2, 0.6, 0.2]], [[1, 0, 2]], Label([0, 1, 2])
MODEL, POINTS = LDA(TOPICS, 0.3), PointPrior(TOPICS, np.eye(3))
SETTINGS = [
    ("vocab_size", lambda n: topicsim.dirichlet_topics(2, n, seed=0)),
    ("n_topics", lambda n: topicsim.block_topics(n, n)),
    ("vocab_size", lambda n: topicsim.anchor_topics(2, n, seed=0)),
    ("vocab_size", lambda n: topicsim.separated_topics(2, n, 0.5)),
    ("n_docs", lambda n: MODEL.sample(n, (0, 0), seed=0).theta),
    ("lengths", lambda n: MODEL.sample(2, (1, n), seed=0).z.toarray()),
    ("lengths", lambda n: MODEL.sample(2, (Poisson(min(n, 1e300)), 1), seed=0).x.toarray()),
    ("lengths", lambda n: MODEL.odds_bound((n, 1))),
    ("order", lambda n: MODEL.likelihood(DOC, n)),
    ("order", lambda n: POINTS.posterior(DOC, n)),
    ("n_particles", lambda n: SequentialMonteCarlo(MODEL, n_particles=n, seed=0).estimate_log_prob(DOC).value),
    ("n_runs", lambda n: SequentialMonteCarlo(MODEL, n_runs=n, seed=0).estimate_log_prob(DOC).value),
    ("n_sweeps", lambda n: topicsim.bracket_redundancy(MODEL, (1, 1), LABEL, n_docs=100, n_sweeps=n)),
    ("lengths", lambda n: topicsim.bracket_redundancy(MODEL, (n, 1), LABEL, n_docs=100, n_sweeps=1)),
    ("n_shared", lambda n: topicsim.shared_words(topicsim.Problem(MODEL, (4, 4), LABEL), n).joint),
]


@pytest.mark.parametrize("size", [10**14, 10**400], ids=["huge", "past float64"])
@pytest.mark.parametrize(("name", "call"), SETTINGS)
def test_a_setting_too_large_is_named(name, call, size):
    with pytest.raises(ValueError, match=name):
        call(size)


@pytest.mark.parametrize(("name", "call"), SETTINGS)
def test_a_whole_float_is_its_integer(name, call):
    assert np.array_equal(call(4.0), call(4))


@pytest.mark.parametrize("model", [MODEL, POINTS, SingleTopic(TOPICS)], ids=repr)
def test_too_many_pairs_are_refused(model):
    docs = sparse.csr_array((3_000_000, 3), dtype=np.int64)
    with pytest.raises(ValueError, match="all pairs of 3000000 rows of x and 3000000 of z: too large"):
        model.log_odds(docs, docs)


@pytest.mark.parametrize(
    "call",
    [
        lambda: topicsim.with_redundancy(0.1, "lda", n_topics=10**4, vocab_size=10**4),
        lambda: topicsim.with_redundancy(0.1, "single", n_topics=1000, vocab_size=10**6),
        lambda: topicsim.Problem(SingleTopic(np.ones((5000, 1))), (1, 1)),
        lambda: (task := topicsim.task("single-20")).best_linear_risk(task.sample(10**4, seed=0).z),
        lambda: topicsim.task("single-20").linear_risk(lambda x: np.ones((x.shape[0], 10**4))),
    ],
)
def test_too_many_topics_or_landmarks_are_refused_with_the_limit(call):
    with pytest.raises(ValueError, match=r"too large.*(at most|the limit is) \d"):
        call()


def test_memory_that_runs_out_names_the_sizes(monkeypatch):
    def fail(*_):
        raise MemoryError

    monkeypatch.setattr("topicsim.models.base.draw_view", fail)
    with pytest.raises(ValueError, match=r"n_docs=7 with lengths=\(2, 3\): too large"):
        MODEL.sample(7, (2, 3))
