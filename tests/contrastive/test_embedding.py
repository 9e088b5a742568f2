from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.base import clone

import topicsim
from contrastive import LandmarkEmbedding, OddsEstimator
from tests.doubles import Altered, Constant
from tests.topicsim.signed import Signed

MODEL = topicsim.LDA(topicsim.dirichlet_topics(2, 4, seed=0), 0.5)
CORPUS = MODEL.sample(10, (3, 2), seed=0)


def test_chunks_give_the_odds_of_the_whole():
    shapes = []
    critic = Altered(MODEL, lambda scores: shapes.append(scores.shape) or scores)
    embedding = LandmarkEmbedding(critic, CORPUS.z[:3], chunk_size=4)
    np.testing.assert_allclose(embedding.transform(CORPUS.x), np.exp(MODEL.log_odds(CORPUS.x, CORPUS.z[:3])))
    assert shapes == [(4, 3), (4, 3), (2, 3)]
    np.testing.assert_array_equal(np.vstack(list(embedding.transform_chunks(CORPUS.x))), embedding.transform(CORPUS.x))
    assert embedding.transform(CORPUS.x[:0]).shape == (0, 3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("logit", "dtype"), [(-100.0, np.float32), (100.0, np.float32), (709.7, np.float64)])
def test_odds_that_float64_holds_are_returned(logit, dtype):
    features = LandmarkEmbedding(Constant(logit, dtype), CORPUS.z).transform(CORPUS.x)
    np.testing.assert_allclose(np.log(features), logit)


def test_odds_that_overflow_are_refused_by_place():
    critic = SimpleNamespace(log_odds=lambda x, z: 709.8 * (x @ z.T).toarray())
    embedding, x = LandmarkEmbedding(critic, [[0, 0], [0, 1]], chunk_size=2), [[1, 0]] * 3 + [[0, 1]]
    for ask in (embedding.transform, lambda x: list(embedding.transform_chunks(x))):
        with pytest.raises(ValueError, match="row 3 of x against landmark 1 overflow float64"):
            ask(x)


@pytest.mark.parametrize(
    ("critic", "wanted"),
    [
        (MODEL, 2.0**-52),
        (Constant(0.25), 2.0**-52),
        (Constant(0.25, np.float32), 2.0**-23),
        (SimpleNamespace(log_odds=MODEL.log_odds, odds_precision=1e-3), 1e-3),
    ],
)
def test_the_critics_precision_is_passed_on(critic, wanted):
    assert LandmarkEmbedding(critic, CORPUS.z).odds_precision == wanted


def test_a_signed_critic_gives_signed_features():
    features = LandmarkEmbedding(Signed(MODEL, lambda odds: odds - 1), CORPUS.z, chunk_size=4).transform(CORPUS.x)
    np.testing.assert_allclose(features, np.exp(MODEL.log_odds(CORPUS.x, CORPUS.z)) - 1)
    assert features.min() < 0


def test_an_estimator_whose_odds_overflow_is_refused_too():
    critic, long = OddsEstimator("towers", max_epochs=0, random_state=0).fit(CORPUS.x, CORPUS.z), 10**5 * np.eye(4)
    assert np.isposinf(critic.odds(long, long)).any()
    with pytest.raises(ValueError, match="overflow float64"):
        LandmarkEmbedding(critic, long).transform(long)


def test_a_clone_keeps_the_fitted_critic():
    embedding = LandmarkEmbedding(OddsEstimator(max_epochs=1).fit(CORPUS.x, CORPUS.z), CORPUS.z)
    np.testing.assert_array_equal(clone(embedding).fit_transform(CORPUS.x), embedding.transform(CORPUS.x))


@pytest.mark.parametrize(
    ("embedding", "message"),
    [
        (LandmarkEmbedding(object(), CORPUS.z), "log_odds"),
        (LandmarkEmbedding(Constant(np.nan), CORPUS.z), "NaN"),
        (LandmarkEmbedding(Signed(MODEL, lambda odds: odds * np.inf), CORPUS.z), "infinite"),
        (LandmarkEmbedding(MODEL, CORPUS.z[:0]), "at least one landmark"),
        (LandmarkEmbedding(MODEL, CORPUS.z[:, :3]), "4 columns"),
        (LandmarkEmbedding(MODEL, CORPUS.z, chunk_size=0), "chunk_size"),
    ],
)
def test_bad_input_names_its_cause(embedding, message):
    with pytest.raises(ValueError, match=message):
        embedding.transform(CORPUS.x)


def test_an_error_in_a_later_chunk_says_where_its_rows_start():
    embedding = LandmarkEmbedding(topicsim.SingleTopic([[1, 0]]), [[1, 0]], chunk_size=2)
    with pytest.raises(ValueError, match="counting from row 2 of x: x: row 1 has probability 0"):
        embedding.transform([[1, 0]] * 3 + [[0, 1]])


def test_log_features_are_the_log_odds():
    model = topicsim.LDA(topicsim.block_topics(2, 2), 1.0)
    x, landmarks = [[1, 0], [600, 0]], [[1, 0], [0, 1]]
    found = LandmarkEmbedding(model, landmarks, features="log").transform(x)
    np.testing.assert_allclose(found, np.log([[4 / 3, 2 / 3], [2 * 601 / 602, 2 / 602]]))
    with pytest.raises(ValueError, match="row 0 of x against landmark 1 have no finite logarithm"):
        LandmarkEmbedding(topicsim.SingleTopic(np.eye(2)), landmarks, features="log").transform(x)
    with pytest.raises(ValueError, match="features must be one of odds, log"):
        LandmarkEmbedding(model, landmarks, features="logs").transform(x)
