import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegressionCV

from verify.corpora import read_corpus
from verify.text.study import LabelledDocuments, Split, hold_out, stratified_order, summary
from verify.text.study_methods import MethodInputs, probe_classes


def blobs(n_classes):
    rng = np.random.default_rng(0)
    labels = np.arange(2300) % n_classes
    return 0.4 * rng.normal(size=(n_classes, 30))[labels] + rng.normal(size=(2300, 30)), labels


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_probe_does_as_well_as_scikit_learns_search_at_any_scale(n_classes):
    x, y = blobs(n_classes)
    reference = LogisticRegressionCV(cv=3).fit(x[:300], y[:300]).score(x[300:], y[300:])
    predicted = probe_classes(x[:300], y[:300], x[300:])
    assert np.mean(predicted == y[300:]) > reference - 0.01
    for same in (1e-4 * x + 7, sparse.csr_array(1e4 * x)):
        assert np.mean(probe_classes(same[:300], y[:300], same[300:]) == predicted) > 0.99
    assert probe_classes(x[:300], y[:300], x[300:305]).tolist() == predicted[:5].tolist()


@pytest.mark.filterwarnings("error::FutureWarning")
@pytest.mark.parametrize("labels", [[0, 1], [0, 1, 2], [0, 0, 0, 0, 5]])
def test_the_probe_takes_classes_of_one_document_and_constant_features(labels):
    labels, x = np.array(labels), np.eye(6)[labels]
    assert probe_classes(x, labels, x)[0] == 0
    for blank in (0 * x, sparse.csr_array(0 * x)):
        assert len(set(probe_classes(blank, labels, blank))) == 1


def test_a_labelled_set_has_every_class_in_proportion():
    labels = np.repeat([0, -1, 1, 2], [600, 50, 300, 2])
    order = stratified_order(labels, np.random.default_rng(0))
    assert sorted(order) == np.flatnonzero(labels >= 0).tolist()
    assert set(labels[order[:3]]) == {0, 1, 2}
    assert np.bincount(labels[order[:91]]) == pytest.approx([60, 30, 1], abs=1)


def test_no_copy_of_a_held_out_document_is_trained_on():
    whole = LabelledDocuments(sparse.csr_array(np.tile(np.eye(40, dtype=int), (2, 1))), np.arange(80) % 2, None)
    train, test = hold_out(whole, 0.25, seed=0)
    assert (len(train), np.bincount(test.labels).tolist()) == (60, [10, 10])
    assert not set(train.bags()) & set(test.bags())


def test_the_vocabulary_comes_from_the_training_documents_alone(tmp_path):
    (tmp_path / "all.csv").write_text("label,text\n" + "".join(f"{n % 2},all of w{n} w{n}\n" for n in range(20)))
    split = Split.of(read_corpus(tmp_path / "all.csv"), 0.25, min_count=2, seed=0)
    assert len(split.vocabulary) == 2 + 15
    assert split.test.counts.sum(axis=1).tolist() == [2] * 5
    in_order, shuffled = (
        MethodInputs(split.train.counts, texts, split.vocabulary, None, 0, None, None).sentences()
        for texts in (split.train.texts, None)
    )
    assert list(map(sorted, shuffled)) == list(map(sorted, in_order))


def test_the_interval_is_students():
    found = summary(pd.DataFrame({"accuracy": [0.7, 0.8, 0.9]}))
    assert (found["low"], found["high"]) == pytest.approx(0.8 + np.array([-1, 1]) * 4.302653 * 0.1 / 3**0.5, abs=1e-6)
