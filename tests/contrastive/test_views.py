"""Splitting documents. Whatever the views' lengths, the critic's target is g*."""

from collections import Counter
from itertools import permutations

import numpy as np
import pytest
import torch
from scipy import sparse

import topicsim
from contrastive import OddsEstimator
from contrastive.networks import Towers
from contrastive.views import Cutter, ViewPairs, split, split_words
from topicsim.data import doc_lengths

MODEL = topicsim.SingleTopic(topicsim.separated_topics(3, 6, 0.5))
TOGETHER, OPPOSED = [(2, 2), (5, 5)], [(2, 5), (5, 2)]


def views(lengths, n_docs=3000):
    parts = [MODEL.sample(n_docs // len(lengths), pair, seed=seed) for seed, pair in enumerate(lengths)]
    return [sparse.vstack([getattr(part, view) for part in parts], format="csr") for view in "xz"]


def share_of_gap(critic, lengths):
    table = topicsim.Problem(MODEL, lengths).table()
    return table.excess_cross_entropy(critic).value / (np.log(2) - table.bayes_cross_entropy().value)


def test_a_split_keeps_every_word_and_is_uniform():
    docs, rng = topicsim.counts([[0, 1, 1, 2, 3], [], [2]] * 2000, 4), np.random.default_rng(0)
    lengths = (doc_lengths(docs) + rng.integers(0, 2, 6000)) // 2
    x, z = split(docs, lengths, rng)
    assert ((x + z) != docs).nnz == 0
    assert (x.sum(axis=1) == lengths).all()
    assert set(doc_lengths(x)[::3]) == {2, 3}
    np.testing.assert_allclose(x[::3].mean(axis=0), [0.5, 1, 0.5, 0.5], atol=0.06)


def test_a_cut_is_a_uniform_draw_from_one_document_that_has_enough_words():
    docs, rng = topicsim.counts([[0, 1, 2, 3], [4, 5], [6, 7, 8]], 9), np.random.default_rng(0)
    words = np.hstack(Cutter(ViewPairs.of_documents(docs), rng).cut(24_000, 2, 1, rng))
    found = Counter(map(tuple, words.tolist()))
    expected = dict.fromkeys(permutations(range(4), 3), 500) | dict.fromkeys(permutations(range(6, 9)), 2000)
    assert found.keys() == expected.keys()
    assert all(abs(found[cut] - mean) < 5 * np.sqrt(mean) for cut, mean in expected.items())


def test_views_share_no_word_and_long_documents_are_thinned():
    rng = np.random.default_rng(0)
    docs = topicsim.SingleTopic(topicsim.dirichlet_topics(3, 200, 0.1, seed=0)).sample(400, (20, 1), seed=0).x
    x, z = split_words(docs, rng)
    assert (x + z != docs).nnz == x.multiply(z).nnz == 0
    x, z = split_words(sparse.csr_array(np.ones((100, 500), dtype=int)), rng)
    assert x.multiply(z).nnz == 0
    assert (x.nnz, z.nnz) == pytest.approx((3200, 3200), rel=0.08)


@pytest.mark.parametrize(
    ("lengths", "given", "settings"),
    [
        (TOGETHER, False, {}),
        (TOGETHER, False, {"architecture": "towers", "loss": "infonce"}),
        (TOGETHER, True, {"loss": "spectral", "resplit": True}),
        (OPPOSED, True, {"architecture": "towers", "loss": "infonce"}),
        (OPPOSED, True, {"architecture": "pair", "hidden": (32,), "dropout": 0.0, "resplit": True}),
    ],
)
def test_a_critic_learns_most_of_the_odds_at_every_length(lengths, given, settings):
    x, z = views(lengths)
    critic = OddsEstimator(rank=8, max_epochs=10, learning_rate=0.01, random_state=0, **settings)
    critic.fit(*((x, z) if given else (x + z,)))
    assert max(share_of_gap(critic, pair) for pair in lengths) < 0.2


@pytest.mark.parametrize(
    "lengths", [TOGETHER, OPPOSED, [(1, 2)], [(m, 5 - m) for m in range(6)], [(0, 0), (1, 0), (9, 8)]]
)
@pytest.mark.parametrize("kind", ["documents", "resplit", "given"])
def test_true_and_false_pairs_have_the_same_lengths(lengths, kind):
    x, z = views(lengths, 12_000)
    pairs = ViewPairs.of_documents(x + z) if kind == "documents" else ViewPairs.of_views(x, z, kind == "resplit")
    m, n = map(doc_lengths, pairs.deal(np.random.default_rng(0)))
    true, false = (Counter(zip(m, np.roll(n, shift), strict=True)) for shift in (0, pairs.n_strata))
    for cell in true | false:
        assert abs(true[cell] - false[cell]) <= 5 * np.sqrt(true[cell] + false[cell])


@pytest.mark.parametrize("resplit", [False, True])
def test_a_thinned_pair_comes_from_one_document(resplit):
    # Document i has the word i in x, and the word 200 + i in z.
    m = np.arange(200) % 7 + 1
    x, z = (
        sparse.csr_array(lengths[:, None] * np.eye(200, 400, k, dtype=int)) for lengths, k in ((m, 0), (8 - m, 200))
    )
    dealt_x, dealt_z = (view.toarray() for view in ViewPairs.of_views(x, z, resplit).deal(np.random.default_rng(0)))
    owners = dealt_x.argmax(axis=1) % 200
    assert (dealt_x + dealt_z <= (x + z).toarray()[owners]).all()
    assert dealt_x[:, 200:].any() == resplit


def test_views_of_independent_lengths_stay_as_given():
    x, z = views([(topicsim.Poisson(4), topicsim.Poisson(9))])
    dealt = sparse.hstack(ViewPairs.of_views(x, z, resplit=False).deal(np.random.default_rng(0)))
    assert sorted(dealt.toarray().tolist()) == sorted(sparse.hstack([x, z]).toarray().tolist())


@pytest.mark.parametrize("size", [8, 11, 21])
def test_a_false_pair_joins_two_rows_of_one_stratum(size):
    rows, ones, towers = torch.arange(size).float(), torch.ones(size), Towers(1, [2], 0.0, tied=False)
    x, z = torch.stack([rows, ones], dim=1), torch.stack([ones, -rows], dim=1)  # the score of (i, j) is i − j
    for contrast in (towers.contrast, towers._contrast_by_shift):
        true, false = contrast(x, z, 4)
        assert (true == 0).all()
        assert ((false != 0) & (false % 4 == 0)).all()


@pytest.mark.parametrize("n_docs", [4, 9, 90])
def test_few_documents_and_small_batches_still_train(n_docs):
    x, z = views(OPPOSED * 45, 90)
    for data in ((x[:n_docs], z[:n_docs]), (x[:n_docs],)):
        critic = OddsEstimator("pair", hidden=(4,), loss="infonce", batch_size=2, max_epochs=1, random_state=0)
        assert np.isfinite(critic.fit(*data).score(*data))
