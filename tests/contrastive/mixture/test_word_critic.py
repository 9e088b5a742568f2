import numpy as np
import pytest

import topicsim
from contrastive.mixture.word_critic import WordCritic, add_push, mixing_weights, paired_odds, tokens_of, train

FACTORS = np.random.default_rng(0).gamma(0.5, 2, (7, 3)).astype(np.float32)
CRITIC = WordCritic(FACTORS, 0.1)


def plain_shares(words, n_steps):
    """Each word's shares of the factors, and the weights that the rest of the document gave it."""
    shares = np.zeros((len(words), 3))
    for _ in range(n_steps):
        of_the_rest = (0.1 + shares.sum(axis=0) - shares) / (len(words) - 1 + 0.3)
        shares = of_the_rest * FACTORS[words]
        shares /= shares.sum(axis=1, keepdims=True)
    return shares, of_the_rest


def excess_loss(truth, odds):
    """Δ, from independent pairs."""
    return np.mean(truth * (np.log1p(1 / odds) - np.log1p(1 / truth)) + np.log1p(odds) - np.log1p(truth)) / 2


def test_the_kernels_match_plain_arithmetic_at_every_padding():
    rng = np.random.default_rng(1)
    docs = [rng.integers(7, size=n) for n in (70, 0, 1, 31, 32, 33, 2)]
    tokens = tokens_of(topicsim.counts(docs, 7))
    pull, push, plain_pull, plain_push = np.zeros((4, 7, 3), np.float32)
    weights = mixing_weights(tokens, FACTORS, 0.1, 6, pull)
    add_push(weights, tokens, FACTORS, push)
    for words, found in zip(docs, weights, strict=True):
        shares, of_the_rest = plain_shares(words, 6)
        np.testing.assert_allclose(found, (0.1 + shares.sum(axis=0)) / (len(words) + 0.3), rtol=1e-4)
        odds = (of_the_rest * FACTORS[words]).sum(axis=1, keepdims=True)
        np.add.at(plain_pull, words, of_the_rest * FACTORS[words] / (odds * (1 + odds)))
        np.add.at(plain_push, words, found / (1 + FACTORS[words] @ found)[:, None])
    np.testing.assert_allclose([pull, push], [plain_pull, plain_push], rtol=1e-4)
    paired = np.concatenate([FACTORS[np.sort(words)] @ found for words, found in zip(docs, weights, strict=True)])
    np.testing.assert_allclose(paired_odds(weights, tokens, FACTORS), paired, rtol=1e-5)


def test_a_document_scores_the_same_alone_and_in_a_batch():
    x = topicsim.counts([[0, 1, 2] * 20, [3, 4], []], 7)
    alone = [CRITIC.log_odds(x[[row]], np.eye(7))[0] for row in range(3)]
    np.testing.assert_allclose(CRITIC.log_odds(x, np.eye(7)), alone, atol=1e-6)
    assert CRITIC.log_odds(x[:0], np.eye(7)).shape == (0, 7)


@pytest.mark.slow
@pytest.mark.parametrize("n_topics", [2, 4])
def test_training_finds_the_rank_and_approaches_the_true_odds(n_topics):
    model = topicsim.LDA(topicsim.dirichlet_topics(n_topics, 60, 0.2, seed=0), [0.1] * n_topics)
    start, *_, critic = train(model.sample(10_000, (30, 0), seed=1).x, seed=2)
    test = model.sample(200, (29, 1), seed=3)
    truth = np.exp(model.log_odds(test.x, test.z))
    before, after = (excess_loss(truth, np.exp(each.log_odds(test.x, test.z))) for each in (start, critic))
    assert critic.rank == n_topics
    assert after < before
    assert after < 0.05 * excess_loss(truth, 1)


@pytest.mark.slow
def test_an_unseen_word_has_odds_of_one_and_short_documents_are_left_out():
    model = topicsim.SingleTopic([[0.5, 0.5, 0, 0, 0], [0, 0, 0.5, 0.5, 0]])
    docs = model.sample(1000, (topicsim.Poisson(4), 0), seed=0).x
    first, again = ([*train(docs, seed=1)][-1] for _ in range(2))
    np.testing.assert_allclose(first.log_odds(np.eye(5), np.eye(5))[:, 4], 0, atol=1e-6)
    np.testing.assert_array_equal(first.factors, again.factors)


def test_bad_input_is_refused():
    with pytest.raises(ValueError, match="z: row 1 has 2 words"):
        CRITIC.log_odds(np.eye(7), topicsim.counts([[0], [1, 1]], 7))
    with pytest.raises(ValueError, match="vocabulary has 7"):
        CRITIC.log_odds(np.eye(6), np.eye(7))
    with pytest.raises(ValueError, match="100 documents of two words or more"):
        next(train(np.eye(200)))


def test_a_seed_does_not_give_the_stream_that_drew_the_documents():
    docs = topicsim.SingleTopic(topicsim.separated_topics(3, 12, 0.8)).sample(200, (8, 0), seed=0).x
    ours, again, users = (next(train(docs, seed=seed)).factors for seed in (0, 0, np.random.default_rng(0)))
    assert np.array_equal(ours, again)
    assert not np.array_equal(ours, users)
