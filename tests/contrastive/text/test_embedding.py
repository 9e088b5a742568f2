import copy
import io
import json
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import sparse
from scipy.optimize import nnls
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import topicsim
from contrastive import ContrastiveEmbedding, LandmarkEmbedding
from contrastive.losses import balanced_logistic
from contrastive.networks import Bags, Pair
from contrastive.text.critics import AdagradWords, PairCritic, PairTrainer, RMSPropWords, logistic_slopes

FORMATS = Path(__file__).parents[2] / "formats"
CPU = torch.device("cpu")
TOPICS = np.random.default_rng(0).dirichlet(np.full(200, 0.1), 3)
CORPUS = topicsim.SingleTopic(TOPICS).sample(400, lengths=(20, 1), seed=0)
DOCS, CLASSES = CORPUS.x, CORPUS.theta.argmax(axis=1)


def small(**settings):
    return ContrastiveEmbedding(**{"n_landmarks": 20, "width": 16, "epochs": 10, "random_state": 0} | settings)


@pytest.fixture(scope="module")
def fitted():
    return small().fit(DOCS)


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr("contrastive.text.critics._PAIR_BATCH", 100)


def sparse_batches(n_steps):
    rng = np.random.default_rng(0)
    for _ in range(n_steps):
        yield sparse.csr_array(rng.poisson(0.2, (3, 12))), torch.as_tensor(rng.normal(size=(3, 4)))


def test_lazy_rmsprop_takes_the_steps_of_torch():
    weights = torch.ones(12, 4, dtype=torch.float64, requires_grad=True)
    layer, optimiser = RMSPropWords(weights.detach().clone()), torch.optim.RMSprop([weights], lr=0.01)
    for batch, target in sparse_batches(40):
        optimiser.zero_grad()
        (torch.as_tensor(batch.toarray()).double() @ weights - target).square().sum().backward()
        optimiser.step()
        (layer.forward(batch) - target).square().sum().backward()
        layer.step(0.01)
    np.testing.assert_allclose(layer.vectors(), weights.detach(), atol=1e-6)


def test_lazy_decay_is_decay_of_every_word():
    weights, squares = np.ones((12, 4)), np.zeros((12, 1))
    layer = AdagradWords(torch.tensor(weights))
    for batch, target in sparse_batches(40):  # long enough for the scale to be folded in
        gradient = 2 * batch.T @ (batch @ weights - target.numpy())
        squares += np.square(gradient).mean(axis=1, keepdims=True)
        weights = 0.7 * (weights - 0.1 * gradient / (np.sqrt(squares) + 1e-12))
        (layer.forward(batch) - target).square().sum().backward()
        layer.step(0.1)
        layer.shrink(0.7)
    np.testing.assert_allclose(layer.vectors(), weights, rtol=1e-9)


def test_the_slopes_are_those_of_the_balanced_loss():
    scores = torch.tensor(np.random.default_rng(0).normal(size=(2, 5, 5)), requires_grad=True)
    same = torch.eye(5, dtype=torch.bool)
    balanced_logistic(scores[:, same], scores[:, ~same]).backward()
    np.testing.assert_allclose(logistic_slopes(scores.detach()), 2 * 10 * scores.grad)


def test_the_folded_pair_critic_scores_as_the_network_does():
    torch.manual_seed(0)
    network = Pair(200, (8, 8, 8), 0.3)
    x, z = Bags.of(DOCS[:30], CPU), Bags.of(DOCS[30:60], CPU)
    optimiser = torch.optim.RMSprop(network.parameters())
    for _ in range(5):  # so that no batch norm is still the identity
        balanced_logistic(*network.contrast(network.encode_x(x), network.encode_z(z))).backward()
        optimiser.step()
    vectors = torch.cat([network.first_x.weight, network.first_z.weight]).detach()
    critic = PairCritic(vectors, network.first_x.bias + network.first_z.bias, copy.deepcopy(network.rest))
    expected = network.eval().all_pairs(network.encode_x(x), network.encode_z(z)).detach()
    np.testing.assert_allclose(critic.log_odds(DOCS[:30], DOCS[30:60]), expected, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_both_critics_learn_which_documents_share_a_topic(device, small_batches):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    torch.manual_seed(0)
    trainer = PairTrainer(DOCS[:300], 20, np.random.default_rng(0), torch.device(device))
    list(trainer.run())
    same = CLASSES[300:350, None] == CLASSES[350:]
    for critic in (trainer.critic(), small(device=device).fit(DOCS[:300]).critic_):
        assert np.mean((critic.log_odds(DOCS[300:350], DOCS[350:]) > 0) == same) > 0.95


def test_the_pair_critic_does_not_learn_the_lengths(small_batches):
    """All words are alike, so g* = 1. Telling lengths apart would give log 2 to equal ones, and −∞ to the others."""
    rng = np.random.default_rng(0)
    docs = sparse.csr_array(rng.multinomial(np.resize([4, 40], 1000), np.full(5, 0.2)))
    torch.manual_seed(0)
    list((trainer := PairTrainer(docs, 4, rng, CPU)).run())
    short, long = (rng.multinomial(length, np.full(5, 0.2), 30) for length in (2, 20))
    means = [trainer.critic().log_odds(x, z).mean() for x in (short, long) for z in (short, long)]
    np.testing.assert_allclose(means, 0, atol=np.log(2) / 2)


def test_the_features_are_the_critics_odds_at_length_one(fitted):
    odds = LandmarkEmbedding(fitted.critic_, fitted.landmarks_).transform(DOCS)
    np.testing.assert_allclose(fitted.transform(DOCS), odds / np.linalg.norm(odds, axis=1)[:, None], rtol=1e-5)
    np.testing.assert_allclose(fitted.transform(DOCS[[7]]), fitted.transform(DOCS)[[7]], atol=1e-6)


def test_a_seed_fixes_the_result_and_labels_play_no_part(fitted):
    np.testing.assert_array_equal(clone(fitted).fit(DOCS, CLASSES).transform(DOCS), fitted.transform(DOCS))
    assert not np.allclose(small(random_state=1).fit(DOCS).transform(DOCS), fitted.transform(DOCS))


@pytest.mark.slow
def test_the_defaults_work_in_a_pipeline_on_two_dozen_documents():
    pipeline = make_pipeline(ContrastiveEmbedding(random_state=0), LogisticRegression(C=100))
    assert pipeline.fit(DOCS[:24], CLASSES[:24]).score(DOCS[24:], CLASSES[24:]) > 0.9
    assert len(pipeline[0].get_feature_names_out()) == 1000


def test_documents_with_no_known_word_keep_their_rows(fitted):
    docs = np.zeros((2, 200), dtype=int)
    docs[1, np.flatnonzero(DOCS.sum(axis=0) == 0)[0]] = 3
    np.testing.assert_allclose(fitted.transform(docs), 20**-0.5, rtol=1e-6)
    assert fitted.transform(docs[:0]).shape == (0, 20)


@pytest.mark.parametrize(
    ("settings", "docs", "cause"),
    [
        ({"n_landmarks": 0}, DOCS, "n_landmarks"),
        ({"n_landmarks": 10**12}, DOCS, "too many landmarks: the limit is 100,000"),
        ({"width": 1.5}, DOCS, "width"),
        ({"epochs": -1}, DOCS, "epochs"),
        ({"device": "cuda:99"}, DOCS, "not available"),
        ({}, [[3, 0], [0, 1], [1, 1]], "at least 2 documents"),
    ],
)
def test_bad_input_names_its_cause(settings, docs, cause):
    with pytest.raises(ValueError, match=cause):
        small(**settings).fit(docs)


def test_saving_to_a_path_or_an_open_file(fitted, tmp_path):
    buffer = io.BytesIO()
    fitted.save(buffer)
    fitted.save(tmp_path / "model")
    for source in (io.BytesIO(buffer.getvalue()), tmp_path / "model"):
        loaded = ContrastiveEmbedding.load(source)
        assert loaded.get_params() == fitted.get_params()
        np.testing.assert_array_equal(loaded.transform(DOCS), fitted.transform(DOCS))
    with pytest.raises(ValueError, match="not a whole embedding file"):
        ContrastiveEmbedding.load(io.BytesIO(buffer.getvalue()[:-99]))
    with pytest.raises(ValueError, match="not an embedding file"):
        ContrastiveEmbedding.load(FORMATS / "critic-1" / "mixture.npz")


def records(n_docs):
    """Each has a word of its own, twice, and four of 30 common ones."""
    rng = np.random.default_rng(0)
    common = rng.permuted(np.tile(np.arange(30) < 4, (n_docs, 1)), axis=1)
    return sparse.csr_array(np.hstack([common, 2 * np.eye(n_docs, dtype=int)]))


def n_read_back(embedding, docs, **allowed):
    """How many documents come out of the saved file when its landmarks' encodings are inverted."""
    embedding.save(file := io.BytesIO(), **allowed)
    loaded = ContrastiveEmbedding.load(io.BytesIO(file.getvalue()))
    vectors, codes = loaded.critic_.vectors.numpy(), loaded.critic_.encode(loaded.landmarks_).numpy()
    found = {tuple(np.flatnonzero(nnls(vectors.T, code)[0] > 1e-4)) for code in codes}
    return sum(tuple(np.flatnonzero(doc)) in found for doc in docs.toarray())


@pytest.mark.parametrize("docs", [records(500), records(40)[:, :30]], ids=["private words", "small"])
def test_inverting_a_saved_file_gives_no_document(docs):
    embedding = small(n_landmarks=10, width=600, epochs=1).fit(docs)  # wider than the vocabulary, so inversion is exact
    assert n_read_back(embedding, docs) == 0
    assert (embedding.landmarks_.sum(axis=1) == 1).all()
    assert (docs > 0).sum(axis=0)[embedding.landmarks_.indices].min() >= 5

    embedding.landmarks_ = docs[:10]
    with pytest.raises(ValueError, match="allow_documents=True"):
        n_read_back(embedding, docs)
    assert n_read_back(embedding, docs, allow_documents=True) >= 10


def test_documents_are_saved_only_when_allowed(tmp_path):
    tiny = small(n_landmarks=40, width=128, epochs=2).fit(records(40))
    assert n_read_back(tiny, records(40), allow_documents=True) == 40
    for embedding in (tiny, ContrastiveEmbedding.load(FORMATS / "embedding-1" / "embedding.npz")):
        with pytest.raises(ValueError, match="allow_documents=True"):
            embedding.save(tmp_path / "saved")
        with pytest.raises(ValueError, match="allow_documents must be True or False"):
            embedding.save(tmp_path / "saved", allow_documents="no")
    assert not list(tmp_path.iterdir())


def test_more_landmarks_extend_fewer(fitted):
    assert (small(n_landmarks=500).fit(DOCS).landmarks_[:20] != fitted.landmarks_).nnz == 0


def test_landmarks_follow_the_documents_and_not_the_vocabulary():
    """Half of the documents have 20 words to themselves, and the others 180."""
    topics = np.array([[1 / 20] * 20 + [0] * 180, [0] * 20 + [1 / 180] * 180])
    docs = topicsim.SingleTopic(topics).sample(400, lengths=(10, 1), seed=0).x
    words = small().fit(docs).landmarks_.indices
    assert len(set(words)) == 20
    assert 7 <= (words < 20).sum() <= 13


@contextmanager
def changed(setter, value, usual):
    setter(value)
    try:
        yield
    finally:
        setter(usual)


def torch_state():
    modes = torch.is_grad_enabled(), torch.is_inference_mode_enabled(), torch.is_autocast_enabled("cpu")
    return *modes, torch.get_default_dtype(), torch.empty(0).device, torch.get_rng_state().tolist()


def results_of_both_critics():
    small(epochs=1).fit(DOCS).save(file := io.BytesIO())
    loaded = ContrastiveEmbedding.load(io.BytesIO(file.getvalue()))
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        trainer = PairTrainer(DOCS[:20], 2, np.random.default_rng(0), CPU)
        list(trainer.run())
    return loaded.transform(DOCS), *(c.log_odds(DOCS[:5], DOCS[:5]) for c in (loaded.critic_, trainer.critic()))


@pytest.fixture(scope="module")
def plain_results():
    return results_of_both_critics()


@pytest.mark.parametrize(
    "state",
    [
        torch.no_grad,
        torch.inference_mode,
        partial(torch.autocast, "cpu", dtype=torch.bfloat16),
        partial(torch.device, "meta"),
        partial(changed, torch.set_default_dtype, torch.float64, torch.float32),
    ],
    ids=["no gradients", "inference", "autocast", "default device", "float64"],
)
def test_the_callers_torch_state_changes_nothing_and_is_left_alone(state, plain_results):
    with state():
        before = torch_state()
        found = results_of_both_critics()
        assert torch_state() == before
    np.testing.assert_equal(found, plain_results)


def test_format_1_still_loads():
    sample = json.loads((FORMATS / "embedding-1" / "features.json").read_text())
    loaded = ContrastiveEmbedding.load(FORMATS / "embedding-1" / "embedding.npz")
    np.testing.assert_allclose(loaded.transform(sample["counts"]), sample["features"], atol=1e-6)
