import numpy as np
import pytest
import torch
from scipy.special import logsumexp

import topicsim
from contrastive import OddsEstimator
from contrastive.losses import spectral
from tests.contrastive.modules import AllPairs, RowByRow

pytestmark = pytest.mark.usefixtures("brief_start")

MODEL = topicsim.SingleTopic(topicsim.separated_topics(3, 6, 0.7), [0.6, 0.3, 0.1])
TABLE = topicsim.Problem(MODEL, (3, 2), topicsim.Label([0, 0, 0])).table()
X, Z = TABLE.x_views, TABLE.z_views
CORPUS = MODEL.sample(200, (3, 2), seed=0)
ARCHITECTURES = {
    "mixture": {},
    "towers": {"architecture": "towers"},
    "pair": {"architecture": "pair", "hidden": (32, 32), "dropout": 0.0},
    "all-pairs": {"architecture": AllPairs()},
    "row-by-row": {"architecture": RowByRow()},
}


def quick(loss, name="mixture", corpus=CORPUS, **settings):
    settings = {"max_epochs": 2, "random_state": 0, "batch_size": 64} | ARCHITECTURES[name] | settings
    return OddsEstimator(loss=loss, **settings).fit(corpus.x, corpus.z)


@pytest.mark.slow
@pytest.mark.parametrize("name", ARCHITECTURES)
@pytest.mark.parametrize("loss", ["spectral", "infonce"])
def test_each_loss_learns_most_of_the_odds_with_every_architecture(loss, name):
    settings = {"max_epochs": 10, "batch_size": 128, "learning_rate": 0.01, "start_from_counts": False}
    critic = quick(loss, name, MODEL.sample(3000, (3, 2), seed=1), **settings)
    assert TABLE.odds_error(critic).value < 0.2 * TABLE.odds_error(np.zeros_like(TABLE.joint)).value


def test_the_excess_spectral_loss_is_the_odds_error():
    # Eight equally likely true pairs of bits, and four independent ones.
    rows, columns = [0, 0, 0, 0, 1, 1, 1, 1], [0, 0, 0, 1, 0, 1, 1, 1]
    true, other = torch.tensor([[1.5, 0.5], [0.5, 1.5]]), torch.tensor([[2.0, -3.0], [0.25, 1.0]])
    least, larger = (spectral(odds[rows, columns], odds) for odds in (true, other))
    assert float(larger - least) == pytest.approx(float((other - true).square().mean()))


@pytest.mark.parametrize("name", ["mixture", "towers", "all-pairs"])
@pytest.mark.parametrize("loss", ["logistic", "spectral", "infonce"])
def test_score_is_minus_the_chosen_loss(loss, name):
    critic = quick(loss, name)
    odds = critic.odds(CORPUS.x, CORPUS.z)
    true, independent = np.diag(odds), odds[~np.eye(200, dtype=bool)]
    wanted = {
        "logistic": lambda: (np.log1p(1 / true).mean() + np.log1p(independent).mean()) / 2,
        "spectral": lambda: (independent**2).mean() - 2 * true.mean(),
        "infonce": lambda: -np.log(true / odds.mean(axis=1)).mean(),
    }[loss]()
    assert critic.score(CORPUS.x, CORPUS.z) == pytest.approx(-wanted, abs=1e-6)


@pytest.mark.parametrize(("loss", "wanted"), [("logistic", np.log(2)), ("spectral", -1), ("infonce", 0)])
def test_the_held_out_loss_is_the_chosen_one(loss, wanted):
    # A mixture of rank 1 is the constant 1.
    for epoch in quick(loss, rank=1).history_:
        assert [epoch["train_loss"], epoch["validation_loss"]] == pytest.approx([wanted] * 2, abs=1e-6)


@pytest.mark.parametrize("name", ["towers", "pair", "all-pairs", "row-by-row"])
def test_negative_odds_are_given_signed_and_have_no_logarithm(name):
    critic, long = quick("spectral", name, max_epochs=0), np.vstack([X.toarray(), 50 * np.eye(6)])
    odds = critic.odds(long, long)
    row, column = np.unravel_index(odds.argmin(), odds.shape)
    assert odds[row, column] < 0
    for ask in (critic.log_odds, critic.paired_log_odds, critic.unnormalised_log_odds):
        with pytest.raises(ValueError, match=r"negative odds.*use odds\(x, z\)"):
            ask(long[[row]], long[[column]])


@pytest.mark.parametrize("loss", ["logistic", "spectral"])
@pytest.mark.parametrize("name", ["mixture", "towers"])
def test_odds_and_log_odds_agree_and_need_no_normalising(loss, name):
    critic, x, z = quick(loss, name, max_epochs=5), X[[10]], Z[[5]]
    assert critic.log_odds(x, z) == critic.unnormalised_log_odds(x, z)
    assert critic.odds(x, z)[0] == pytest.approx(np.exp(critic.log_odds(x, z)[0]))
    assert critic.odds(x, z)[0] == pytest.approx(np.exp(critic.paired_log_odds(x, z)))


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_infonce_is_divided_by_its_mean_over_the_stored_views(name, monkeypatch):
    monkeypatch.setattr("contrastive.estimator._CHUNK", 16)
    critic = quick("infonce", name, n_reference=40, checkpoint_every=1, learning_rate=0.05)
    reference = critic._scorer.reference.toarray()
    assert len(reference) == 40
    assert set(map(tuple, reference)) <= set(map(tuple, CORPUS.z.toarray()))
    tolerance = 1e-12 if isinstance(critic.architecture, str) else 1e-5
    for fitted in (critic, critic.checkpoint(1)):
        shift = logsumexp(fitted.unnormalised_log_odds(X, reference), axis=1, b=1 / 40, keepdims=True)
        assert np.ptp(shift) > 0.01
        wanted = fitted.unnormalised_log_odds(X, Z) - shift
        np.testing.assert_allclose(fitted.log_odds(X, Z), wanted, rtol=0, atol=tolerance)
        np.testing.assert_allclose(fitted.paired_log_odds(X[:21], Z), np.diag(wanted), rtol=0, atol=tolerance)
        np.testing.assert_allclose(fitted.odds(X[[3]], Z[[7]]), np.exp(wanted[3, 7]), rtol=tolerance)


def test_whole_documents_give_halves_as_the_reference():
    halved = OddsEstimator(loss="infonce", max_epochs=0).fit(CORPUS.x + CORPUS.z)
    assert set(halved._scorer.reference.sum(axis=1)) == {2}  # the odd word goes to x


def test_the_normalised_mixture_is_linear_in_its_direct_embedding():
    critic = quick("infonce", rank=3, learning_rate=0.05)
    embedding, odds = critic.transform(X), critic.odds(X, Z)
    np.testing.assert_allclose(embedding @ np.linalg.lstsq(embedding, odds)[0], odds, rtol=0, atol=1e-10)
    np.testing.assert_allclose(embedding.sum(axis=1), 1)


@pytest.mark.parametrize("loss", ["logistic", "spectral", "infonce"])
def test_a_critic_declares_the_precision_of_its_arithmetic(loss):
    assert quick(loss, "all-pairs").odds_precision == np.finfo(np.float32).eps
    assert quick(loss, "towers").odds_precision == np.finfo(np.float64).eps
    assert not hasattr(OddsEstimator(loss=loss), "odds_precision")
