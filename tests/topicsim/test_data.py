from collections import Counter
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.frozen import FrozenEstimator

import topicsim
from topicsim.data import check_counts, check_integer, check_pairs, odds_of, score_pairs


@pytest.mark.parametrize("container", [np.array, sparse.csr_array, sparse.coo_matrix])
@pytest.mark.parametrize(
    ("value", "cause"), [(-1, "negative"), (0.5, "fractional"), (np.nan, "NaN"), (np.inf, "infinite")]
)
def test_bad_counts_name_the_row_and_the_cause(container, value, cause):
    with pytest.raises(ValueError, match=f"z: row 2, word 1 .*{cause}"):
        check_counts(container(np.array([[1, 0], [0, 0], [2, value]])), "z")


@pytest.mark.parametrize(
    ("docs", "message"),
    [
        ([[1, 0]], "2 columns.*3 words"),
        ([1, 0, 2], "shape"),
        ([[1], [1, 2]], "topicsim.counts"),
        ([[1j, 0, 0]], "real"),
    ],
)
def test_wrong_shapes_and_types(docs, message):
    with pytest.raises(ValueError, match=message):
        check_counts(docs, vocab_size=3)


@pytest.mark.parametrize(
    "document",
    [[3], [-1], [0.5], ["a"], 1, [[0]], [[0, 1]], [0, (1, 2)], {"a": 1}, {3: 1}, {0: -1}, [(0, 0.5)], {0: np.nan}],
)
def test_counts_refuses_what_is_not_a_word_id(document):
    with pytest.raises(ValueError, match="row 1"):
        topicsim.counts([[0], document], vocab_size=3)


def test_empty_documents_keep_their_rows():
    assert topicsim.counts([[], [1], []], 2).toarray().tolist() == [[0, 0], [0, 1], [0, 0]]
    assert topicsim.counts([], 2).shape == (0, 2)


def test_stored_zeros_are_no_words_and_the_input_is_untouched():
    docs = sparse.csr_array(([0.0, 1.0], [2, 0], [0, 2]), shape=(1, 3))
    assert topicsim.SingleTopic([[0.5, 0.5, 0]]).log_prob(docs) == pytest.approx([np.log(0.5)])
    assert docs.indices.tolist() == [2, 0]


def test_a_row_of_a_sparse_array_is_one_document():
    assert check_counts(topicsim.counts([[0], [1, 1]], 2)[1]).toarray().tolist() == [[0, 2]]


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_matrix])
@pytest.mark.parametrize("wrong", [3, -1])
def test_ids_outside_a_hand_made_matrix_are_refused(kind, wrong):
    with pytest.raises(ValueError, match=f"id {wrong}; ids run from 0 to 2"):
        check_counts(kind(([1], [wrong], [0, 1, 1, 1]), shape=(3, 3)))


@pytest.mark.parametrize(
    "document",
    [
        Counter([0, 2, 0, 0]),
        {2: 1, 1: 0, 0: 3},
        [(0, 3), (2, 1)],
        [(0, 1.0), (2, 1.0), (0, 2.0)],
        pd.Series([0, 2, 0, 0]),
    ],
)
def test_a_bag_of_words_keeps_its_counts(document):
    found = topicsim.counts([document], vocab_size=3)
    assert (found.toarray().tolist(), found.nnz, found.dtype) == ([[3, 0, 1]], 2, np.int64)


def test_value_counts_are_not_taken_for_ids():
    with pytest.raises(ValueError, match=r"dict\(row\)"):
        topicsim.counts([pd.Series([0, 2, 0]).value_counts()], vocab_size=3)


def test_two_views_with_their_columns_in_different_orders():
    frame = pd.DataFrame([[1, 0]], columns=["a", "b"])
    assert check_pairs(frame, frame.add_prefix("z_"))[1].toarray().tolist() == [[1, 0]]
    with pytest.raises(ValueError, match="different orders"):
        check_pairs(frame, frame[["b", "a"]])
    with pytest.raises(ValueError, match="different orders"):
        odds_of(topicsim.SingleTopic([[0.5, 0.5]]), frame, frame[["b", "a"]])


@pytest.mark.parametrize("method", ["log_odds", "paired_log_odds"])
def test_no_model_gives_odds_for_columns_in_different_orders(method):
    frame, topics = pd.DataFrame([[1, 0]], columns=["a", "b"]), [[0.9, 0.1], [0.2, 0.8]]
    models = topicsim.LDA(topics, 1), topicsim.SingleTopic(topics), topicsim.PointPrior(topics, np.eye(2))
    estimate = getattr(topicsim.SequentialMonteCarlo(models[0]), f"estimate_{method}")
    for score in (*(getattr(model, method) for model in models), estimate):
        with pytest.raises(ValueError, match="different orders"):
            score(frame, frame[["b", "a"]])


def test_whole_numbers_that_arrive_as_floats():
    found = [check_integer(value, "n") for value in (*np.geomspace(4, 4096, 6), np.float32(3), 0.0)]
    assert (found, set(map(type, found))) == ([4, 16, 64, 256, 1024, 4096, 3, 0], {int})
    for wrong in (4.5, 4.000001, 1e-20, -1.0, np.nan, np.inf, float(3534099738594190586), True, "4"):
        with pytest.raises(ValueError, match="n must be a whole number"):
            check_integer(wrong, "n")


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda: topicsim.Poisson(10**400), "mean"),
        (lambda: topicsim.SingleTopic([[10**400]]), "topics"),
        (lambda: check_counts([[10**400]], "docs"), "docs"),
        (lambda: topicsim.counts([[1]], 10**30), "vocab_size"),
    ],
)
def test_an_integer_past_float64_is_refused_by_name(call, name):
    with pytest.raises(ValueError, match=name):
        call()


@pytest.mark.parametrize(
    ("log_odds", "odds"), [(1.0, None), (-800.0, 0.0), (800.0, np.inf)], ids=["no odds", "underflow", "overflow"]
)
def test_a_wrapped_critic_keeps_its_log_odds(log_odds, odds):
    critic = SimpleNamespace(log_odds=lambda x, z: np.full((1, 1), log_odds))
    if odds is not None:
        critic.odds = lambda x, z: np.full((1, 1), odds)
    view = sparse.csr_array([[1, 0]])
    assert score_pairs(FrozenEstimator(critic), view, view).item() == log_odds
