import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import topicsim
from contrastive import ContrastiveEmbedding, LandmarkEmbedding, OddsEstimator
from tests.contrastive.modules import RowByRow
from verify import TextEmbedding

MODEL = topicsim.SingleTopic([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]])
CORPUS = MODEL.sample(200, lengths=(4, 4), seed=0)
WORDS = ["harbour", "violin", "glacier"]
X, Z = (pd.DataFrame(view.toarray(), columns=WORDS) for view in (CORPUS.x, CORPUS.z))
TEXTS = ["harbour violin harbour", "glacier violin glacier"] * 5


def critic(**settings):
    return OddsEstimator(**{"rank": 2, "max_epochs": 1, "start_from_counts": False, "random_state": 0} | settings)


def embedding(**settings):
    return ContrastiveEmbedding(**{"n_landmarks": 4, "width": 4, "epochs": 1, "random_state": 0} | settings)


def text(**settings):
    return TextEmbedding(**{"n_landmarks": 4, "min_count": 1, "epochs": 1, "random_state": 0} | settings)


def landmarks():
    return LandmarkEmbedding(MODEL, Z[:4])


@pytest.mark.parametrize(("make", "docs"), [(critic, X), (embedding, X), (landmarks, X), (text, TEXTS)])
def test_features_have_names_and_documents_may_be_given_by_name(make, docs):
    estimator = make()
    features = estimator.fit_transform(x=docs)
    for same in (estimator.transform(x=docs), estimator.transform(X=docs), estimator.transform(docs)):
        np.testing.assert_array_equal(same, features)
    frame = clone(estimator.set_output(transform="pandas")).fit_transform(docs)
    assert list(frame.columns) == list(estimator.get_feature_names_out())
    np.testing.assert_array_equal(frame, features)


@pytest.mark.parametrize(("make", "docs"), [(critic, X), (embedding, X), (text, TEXTS)])
@pytest.mark.parametrize("source", [np.random.RandomState, np.random.default_rng])
def test_a_seed_may_be_drawn_from_a_generator(make, docs, source, tmp_path):
    first, again, other = (make(random_state=source(seed)).fit(docs) for seed in (0, 0, 1))
    np.testing.assert_array_equal(first.transform(docs), again.transform(docs))
    assert (first.transform(docs) != other.transform(docs)).any()
    first.save(tmp_path / "saved")
    np.testing.assert_array_equal(type(first).load(tmp_path / "saved").transform(docs), first.transform(docs))


@pytest.mark.parametrize("make", [critic, embedding, landmarks])
def test_columns_in_another_order_are_refused(make, tmp_path):
    fitted = make().fit(X)
    copies = [fitted, pickle.loads(pickle.dumps(fitted))]
    if hasattr(fitted, "save"):
        fitted.save(tmp_path / "saved")
        copies.append(type(fitted).load(tmp_path / "saved"))
    for estimator in copies:
        with pytest.raises(ValueError, match=r"names .* in another order: column 0 is 'glacier', not 'harbour'"):
            estimator.transform(X[WORDS[::-1]])
        with pytest.raises(ValueError, match="other column names"):
            estimator.transform(X.set_axis(["anchor", *WORDS[:2]], axis=1))
        with pytest.warns(UserWarning, match="shares no column names"):
            estimator.transform(X.add_prefix("z_"))
        for unnamed in (CORPUS.x, pd.DataFrame(X.to_numpy())):
            np.testing.assert_array_equal(estimator.transform(unnamed), fitted.transform(X))


@pytest.mark.parametrize("method", ["odds", "log_odds", "unnormalised_log_odds", "paired_log_odds", "score"])
def test_every_method_of_a_critic_looks_at_the_columns(method):
    scores, x, z = getattr(critic().fit(X, Z), method), X[WORDS[::-1]], Z[WORDS[::-1]]
    for views in ((x, Z), (X, z), (x, z), (CORPUS.x, z)):
        with pytest.raises(ValueError, match="another order"):
            scores(*views)


def test_landmarks_and_documents_follow_the_critics_columns():
    fitted = critic().fit(X, Z)
    for documents, views in ((X[WORDS[::-1]], CORPUS.z[:4]), (CORPUS.x, Z[WORDS[::-1]][:4])):
        with pytest.raises(ValueError, match="critic's training data in another order"):
            LandmarkEmbedding(fitted, views).transform(documents)


def test_numbered_columns_are_word_ids_and_a_new_fit_forgets_the_names():
    fitted = critic().fit(X).fit(CORPUS.x)
    fitted.transform(X[WORDS[::-1]])
    with pytest.raises(ValueError, match="another order"):
        fitted.transform(pd.DataFrame(X.to_numpy())[[2, 1, 0]])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("labels", [CORPUS.theta[:, 0], pd.Series(CORPUS.theta[:, 0]), list(CORPUS.theta[:, 0])])
def test_a_pipelines_labels_are_not_a_second_view(labels):
    pipeline = make_pipeline(critic(), Ridge()).fit(X, labels)
    np.testing.assert_array_equal(pipeline[0].transform(X), critic().fit(X).transform(X))


def test_a_table_of_the_documents_shape_is_the_second_view():
    paired = critic().fit(X, Z).transform(X)
    for found in (critic().fit_transform(X, Z), critic().fit_transform(X, CORPUS.theta, z=Z)):
        np.testing.assert_array_equal(found, paired)


@pytest.mark.parametrize(
    "z", [CORPUS.theta, CORPUS.theta[:, :1], Z[WORDS[:2]], sparse.csr_array(CORPUS.theta), Z.assign(oak=0)]
)
def test_a_second_view_or_labels_of_another_width_are_refused(z):
    for ask in (critic().fit, critic().fit_transform, critic().fit(X).score, make_pipeline(critic(), Ridge()).fit):
        with pytest.raises(ValueError, match=f"z has {z.shape[1]} columns and x has 3"):
            ask(X, z)


@pytest.mark.parametrize(
    ("x_words", "z_words"), [(WORDS, [*WORDS[1:], "oak"]), (WORDS, ["ash", "elm", "oak"]), ([0, 1, 2], [1, 2, 3])]
)
def test_views_with_different_vocabularies_are_refused(x_words, z_words):
    unnamed = critic().fit(CORPUS.x)
    for ask in (critic().fit, critic().fit_transform, unnamed.score, unnamed.odds, unnamed.paired_log_odds):
        with pytest.raises(ValueError, match="different vocabularies: column 0"):
            ask(X.set_axis(x_words, axis=1), Z.set_axis(z_words, axis=1))


def test_a_view_without_names_is_taken_in_order():
    for z in (CORPUS.z, pd.DataFrame(Z.to_numpy())):
        assert critic().fit(X, z).history_ == critic().fit(X, Z).history_


@pytest.mark.parametrize("labels", [None, CORPUS.theta[:, 0], CORPUS.theta])
def test_the_second_view_can_be_given_to_any_step_of_a_pipeline(labels):
    for pipeline in (make_pipeline(critic()), make_pipeline(critic(), "passthrough")):
        assert pipeline.fit(X, labels, oddsestimator__z=Z)[0].history_ == critic().fit(X, Z).history_


@pytest.mark.parametrize("architecture", ["mixture", "towers", "pair", RowByRow()], ids=lambda a: str(a)[:8])
def test_a_critic_and_its_embedding_show_in_a_notebook(architecture):
    fitted = critic(architecture=architecture).fit(X, Z)
    for estimator in (critic(), fitted, *(LandmarkEmbedding(c, Z[:4]) for c in (critic(), fitted, object()))):
        assert "fit" in dir(estimator)
        assert type(estimator).__name__ in estimator._repr_html_()


def test_a_critic_with_no_embedding_has_no_feature_names():
    with pytest.raises(ValueError, match="use LandmarkEmbedding"):
        critic(architecture="pair").fit(X).get_feature_names_out()


@pytest.mark.parametrize("make", [critic, embedding, text])
def test_a_missing_device_is_refused_before_the_documents_are_read(make):
    for method in ("fit", "fit_transform"):
        with pytest.raises(ValueError, match="'cuda:99' is not available"):
            getattr(make(device="cuda:99"), method)(None)
    with pytest.raises(ValueError, match=r"^device='cuda:99' is not available"):
        type(make()).load("no such file", device="cuda:99")


def test_sizes_may_arrive_as_floats():
    assert critic(rank=2.0, hidden=(4.0,), max_epochs=0).fit_transform(X).shape == (200, 2)


@pytest.mark.parametrize("labels", [[None, "a"], pd.array([1, None], "Int64"), pd.date_range("2020", periods=2)])
def test_labels_that_are_missing_or_dates_are_ignored_too(labels):
    assert critic().fit(X, pd.Series([*labels] * 100)).history_ == critic().fit(X).history_


def test_the_words_are_remembered_if_only_z_names_them():
    with pytest.raises(ValueError, match="in another order"):
        critic().fit(CORPUS.x, Z).odds(CORPUS.x, Z[WORDS[::-1]])


@pytest.mark.parametrize("estimator", [critic(rank=10**10), critic(hidden=(10**5, 10**5)), embedding(width=10**10)])
def test_a_huge_network_is_refused_with_the_limit(estimator):
    with pytest.raises(ValueError, match="the limit is"):
        estimator.fit(X)


def test_scores_that_do_not_fit_in_memory_are_refused(monkeypatch):
    def empty(shape, *args, real=np.empty, **kwargs):
        if isinstance(shape, tuple) and shape == (200, 4):
            raise MemoryError
        return real(shape, *args, **kwargs)

    fitted = critic().fit(X)
    methods = [landmarks().transform, embedding().fit(X).transform, lambda x: fitted.odds(x, Z[:4])]
    monkeypatch.setattr(np, "empty", empty)
    for method in methods:
        with pytest.raises(ValueError, match="200 × 4 scores do not fit in memory"):
            method(X)
