import pickle

import numpy as np
import pytest
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from torch import nn

import topicsim
from contrastive import OddsEstimator
from contrastive.losses import balanced_logistic
from tests.contrastive.modules import AllPairs, RowByRow

MODEL = topicsim.SingleTopic(topicsim.separated_topics(3, 6, 0.7))
CORPUS = MODEL.sample(600, (3, 3), seed=0)
ARCHITECTURES = {
    "mixture": {"hidden": (8,), "dropout": 0.5},
    "counts": {"architecture": "counts", "resplit": True},
    "towers": {"architecture": "towers", "dropout": 0.5},
    "pair": {"architecture": "pair", "hidden": (16, 16)},
    "all-pairs": {"architecture": AllPairs()},
    "row-by-row": {"architecture": RowByRow()},
}
OTHER_LOSSES = {
    "spectral mixture": {"loss": "spectral", "start_from_counts": False},
    "infonce mixture": {"loss": "infonce", "start_from_counts": False},
    "infonce towers": {"loss": "infonce", "architecture": "towers", "n_reference": 100},
    "infonce row-by-row": {"loss": "infonce", "architecture": RowByRow(), "n_reference": 100},
}


def quick(**settings):
    return OddsEstimator(**{"max_epochs": 3, "random_state": 0, "batch_size": 64, "resplit": False} | settings)


@pytest.fixture(scope="module", params=[*ARCHITECTURES, *OTHER_LOSSES])
def critic(request):
    return quick(checkpoint_every=1, **(ARCHITECTURES | OTHER_LOSSES)[request.param]).fit(CORPUS.x, CORPUS.z)


@pytest.mark.slow
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_every_architecture_learns_most_of_the_odds(name):
    corpus, problem = MODEL.sample(4000, (3, 3), seed=1), topicsim.Problem(MODEL, (3, 3), topicsim.Label([0, 0, 0]))
    architecture = ARCHITECTURES[name].get("architecture", "mixture")
    critic = quick(architecture=architecture, max_epochs=12, hidden=(64, 64, 64) if name == "pair" else None)
    critic.fit(corpus.x, corpus.z)
    assert problem.excess_cross_entropy(critic).value < 0.2 * (np.log(2) - problem.bayes_cross_entropy().value)


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ["pair", RowByRow()], ids=["pair", "own module"])
def test_batch_norm_cannot_beat_the_bayes_loss(architecture):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 2, 20_000)
    z = np.where(rng.random(20_000) < 0.75, x, 1 - x)
    critic = quick(architecture=architecture, max_epochs=6, batch_size=256, dropout=0.0, hidden=(32, 32))
    critic.fit(np.eye(2)[x], np.eye(2)[z])
    # The loss of a pair has a standard deviation of 0.25, so that of an epoch's mean is under 0.002.
    assert min(epoch["train_loss"] for epoch in critic.history_) > 0.6593 - 4 * 0.002
    bits = topicsim.Table([[0.375, 0.125], [0.125, 0.375]], np.zeros((2, 2)))
    assert bits.excess_cross_entropy(critic).value < 0.002


def test_a_document_scores_the_same_alone_twice_and_in_a_batch(critic):
    scores = critic.log_odds(CORPUS.x[:65], CORPUS.z[:65])
    np.testing.assert_array_equal(critic.log_odds(CORPUS.x[:65], CORPUS.z[:65]), scores)
    np.testing.assert_allclose(critic.log_odds(CORPUS.x[7:8], CORPUS.z[:65])[0], scores[7], rtol=0, atol=1e-5)
    np.testing.assert_allclose(critic.paired_log_odds(CORPUS.x[:65], CORPUS.z[:65]), np.diag(scores), rtol=0, atol=1e-5)


def test_empty_and_very_long_documents(critic):
    assert critic.log_odds(CORPUS.x[:0], CORPUS.z[:3]).shape == (0, 3)
    assert critic.log_odds(CORPUS.x[:3], CORPUS.z[:0]).shape == (3, 0)
    extremes = np.vstack([np.zeros(6), 10**5 * np.eye(6)])
    assert np.isfinite(critic.log_odds(extremes, extremes)).all()


def test_the_seed_fixes_the_result_and_leaves_global_state_alone(critic):
    torch.manual_seed(123)
    before = torch.get_rng_state()
    again, other = (clone(critic).set_params(random_state=seed).fit(CORPUS.x, CORPUS.z) for seed in (0, 1))
    assert torch.equal(torch.get_rng_state(), before)
    np.testing.assert_array_equal(
        again.log_odds(CORPUS.x[:9], CORPUS.z[:9]), critic.log_odds(CORPUS.x[:9], CORPUS.z[:9])
    )
    assert again.history_ == critic.history_ != other.history_


def test_checkpoints_are_the_run_cut_short(critic):
    assert critic.checkpoint_epochs_ == [0, 1, 2, 3]
    untrained = clone(critic).set_params(max_epochs=0).fit(CORPUS.x, CORPUS.z)
    x = CORPUS.x[:9]
    np.testing.assert_array_equal(critic.checkpoint(0).log_odds(x, x), untrained.log_odds(x, x))
    np.testing.assert_array_equal(critic.checkpoint(critic.best_epoch_).log_odds(x, x), critic.log_odds(x, x))
    assert (critic.checkpoint(1).log_odds(x, x) != critic.checkpoint(2).log_odds(x, x)).any()
    with pytest.raises(ValueError, match="not kept"):
        critic.checkpoint(9)


def test_it_survives_the_pickling_that_parallel_searches_do(critic):
    assert pickle.loads(pickle.dumps(critic)).score(CORPUS.x, CORPUS.z) == critic.score(CORPUS.x, CORPUS.z)


def test_training_stops_on_held_out_loss():
    critic = quick(architecture="towers", max_epochs=500, patience=3, learning_rate=0.05)
    critic.fit(CORPUS.x[:100], CORPUS.z[:100])
    losses = [epoch["validation_loss"] for epoch in critic.history_]
    assert critic.best_epoch_ == np.argmin(losses) == len(losses) - 4


@pytest.mark.parametrize("n_docs", [4, 5, 65, 67, 72])
@pytest.mark.parametrize("batch_size", [2, 64])
def test_no_batch_is_left_with_one_example(n_docs, batch_size):
    critic = quick(architecture="pair", hidden=(8,), batch_size=batch_size, max_epochs=1)
    assert len(critic.fit(CORPUS.x[:n_docs], CORPUS.z[:n_docs]).history_) == 2


def test_the_pair_critic_is_the_one_from_the_talk():
    layers = list(quick(architecture="pair", max_epochs=0).fit(CORPUS.x, CORPUS.z).module_.modules())
    assert [layer.num_features for layer in layers if isinstance(layer, nn.BatchNorm1d)] == [300] * 3
    assert [sum(isinstance(layer, kind) for layer in layers) for kind in (nn.ReLU, nn.Dropout)] == [3, 3]


def test_the_users_module_is_not_changed():
    module = AllPairs()
    before = module.left.weight.clone()
    assert not torch.equal(quick(architecture=module).fit(CORPUS.x, CORPUS.z).module_.left.weight, before)
    assert torch.equal(module.left.weight, before)


def test_views_stay_as_given_unless_resplit():
    # x is word 0 or 1 and z is word 2 or 3 to match, so the roles of the views differ.
    bit = np.arange(400) % 2
    x, z = np.eye(4)[bit], np.eye(4)[bit + 2]
    critics = (quick(architecture="mixture", start_from_counts=False, max_epochs=20, resplit=r) for r in (False, True))
    given, dealt = (critic.fit(x, z).log_odds(np.eye(4), np.eye(4)) for critic in critics)
    assert np.exp(given[0, 2]) == pytest.approx(2, abs=0.2)
    assert not np.allclose(given, given.T, atol=0.1)
    np.testing.assert_allclose(dealt, dealt.T, atol=1e-12)


def test_a_wrong_side_logit_of_100_costs_100():
    positives, negatives = (torch.tensor([value], requires_grad=True) for value in (-100.0, 100.0))
    loss = balanced_logistic(positives, negatives)
    loss.backward()
    assert (loss.item(), positives.grad.item(), negatives.grad.item()) == (100.0, -0.5, 0.5)


def test_it_works_in_a_pipeline_and_a_grid_search():
    docs, labels = CORPUS.x + CORPUS.z, CORPUS.theta.argmax(axis=1)
    pipeline = make_pipeline(quick(architecture="mixture", max_epochs=1), LogisticRegression())
    search = GridSearchCV(pipeline, {"oddsestimator__rank": [1, 4]}, cv=2).fit(docs, labels)
    assert search.best_params_ == {"oddsestimator__rank": 4}
    assert search.best_score_ > 0.9
    with pytest.raises(ValueError, match="use LandmarkEmbedding"):
        quick(architecture="pair", max_epochs=0).fit_transform(docs)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"architecture": "tower"}, "auto, mixture, counts, towers, pair"),
        ({"architecture": nn.Linear(6, 1)}, r"forward\(x, z\)"),
        ({"architecture": nn.Bilinear(6, 6, 2)}, "returned the shape"),
        ({"loss": "hinge"}, "logistic, spectral, infonce"),
        ({"n_reference": 0}, "n_reference"),
        ({"rank": 0}, "rank"),
        ({"hidden": 5}, "hidden"),
        ({"architecture": "counts", "hidden": (5,)}, "no hidden layers"),
        ({"dropout": 1}, "dropout"),
        ({"learning_rate": 0}, "learning_rate"),
        ({"learning_rate": 1e30, "architecture": "towers"}, "not finite"),
        ({"batch_size": 1}, "batch_size"),
        ({"architecture": "counts", "resplit": True, "batch_size": 10**15}, "batch_size=1000000000000000: too large"),
        ({"validation_fraction": 0.9999}, "too few"),
        ({"device": "cuda:99"}, "not available"),
        ({"device": "gpu"}, "device must be"),
        ({"random_state": -1}, "random_state"),
        ({"resplit": "no"}, "resplit"),
    ],
)
def test_bad_settings_name_their_cause(settings, message):
    with pytest.raises(ValueError, match=message):
        quick(**settings).fit(CORPUS.x, CORPUS.z)


def test_bad_documents_name_their_cause(critic):
    with pytest.raises(NotFittedError):
        quick().log_odds(CORPUS.x, CORPUS.z)
    with pytest.raises(ValueError, match="row by row"):
        quick().fit(CORPUS.x, CORPUS.z[:5])
    with pytest.raises(ValueError, match="negative"):
        quick().fit(-CORPUS.x)
    with pytest.raises(ValueError, match="z has 5 columns"):
        critic.log_odds(CORPUS.x, CORPUS.z[:, :5])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_cuda_scores_as_the_cpu_does(tmp_path):
    critic = quick(device="cuda").fit(CORPUS.x, CORPUS.z)
    critic.save(tmp_path / "critic")
    on_cpu = OddsEstimator.load(tmp_path / "critic").log_odds(CORPUS.x, CORPUS.z)
    np.testing.assert_allclose(critic.log_odds(CORPUS.x, CORPUS.z), on_cpu, atol=1e-9)
