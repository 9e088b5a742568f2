import json
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import nnls

import topicsim
from contrastive import LandmarkEmbedding, OddsEstimator
from tests.contrastive.modules import RowByRow

pytestmark = pytest.mark.usefixtures("brief_start")

SAMPLES = Path(__file__).parents[1] / "formats" / "critic-1"
CORPUS = topicsim.LDA(topicsim.block_topics(3, 6), 0.3).sample(100, (3, 3), seed=0)


@pytest.fixture(scope="module")
def critic():
    return OddsEstimator("mixture", max_epochs=1, random_state=0).fit(CORPUS.x, CORPUS.z)


@pytest.fixture
def saved(critic, tmp_path):
    critic.save(tmp_path / "critic")
    return tmp_path / "critic"


def rewrite(path, change):
    with np.load(path) as archive:
        arrays = dict(archive)
    header = json.loads(arrays["header"].tobytes())
    change(header, arrays)
    with path.open("wb") as file:
        np.savez(file, **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})


@pytest.mark.parametrize("architecture", ["auto", "counts", "towers", "pair", RowByRow()], ids=lambda a: str(a)[:8])
@pytest.mark.parametrize("loss", ["logistic", "spectral", "infonce"])
def test_a_round_trip_keeps_everything(architecture, loss, tmp_path):
    settings = {"hidden": (8,), "dropout": 0.5, "max_epochs": np.int64(2), "checkpoint_every": 1, "resplit": True}
    settings |= {"hidden": None, "dropout": None} if architecture == "counts" else {}
    critic = OddsEstimator(architecture, loss=loss, random_state=0, **settings).fit(CORPUS.x, CORPUS.z)
    critic.save(tmp_path / "critic.bin", allow_documents=loss == "infonce" and architecture != "auto")
    loaded = OddsEstimator.load(tmp_path / "critic.bin", module=None if isinstance(architecture, str) else architecture)
    assert (loaded.get_params(), loaded.history_) == (critic.get_params(), critic.history_)
    for ours, theirs in ((critic, loaded), (critic.checkpoint(1), loaded.checkpoint(1))):
        np.testing.assert_array_equal(*(LandmarkEmbedding(c, CORPUS.z[:5]).transform(CORPUS.x) for c in (ours, theirs)))
    assert [path.name for path in tmp_path.iterdir()] == ["critic.bin"]


@pytest.mark.parametrize("name", ["mixture", "towers", "pair", "own"])
def test_format_1_still_opens(name):
    critic = OddsEstimator.load(SAMPLES / f"{name}.npz", module=RowByRow() if name == "own" else None)
    expected = json.loads((SAMPLES / "log_odds.json").read_text())
    found = critic.log_odds(expected["x"], expected["x"])
    np.testing.assert_allclose(found, expected[name], rtol=0, atol=1e-6 if name == "own" else 1e-12)
    assert (critic.checkpoint_epochs_, len(critic.history_)) == ([0, 2], 3)
    assert (critic.loss, critic.start_from_counts, critic.start_) == ("logistic", False, None)


@pytest.mark.parametrize("loss", ["spectral", "infonce"])
def test_format_1_still_opens_with_the_other_losses(loss):
    critic, expected = OddsEstimator.load(SAMPLES / f"{loss}.npz"), json.loads((SAMPLES / "odds.json").read_text())
    np.testing.assert_allclose(critic.odds(expected["x"], expected["x"]), expected[loss], rtol=0, atol=1e-12)
    assert (critic.loss, critic.checkpoint_epochs_) == (loss, [0, 2])


@pytest.mark.parametrize(("version", "loss"), [(2, "logistic"), (2, "infonce"), (3, "infonce")])
def test_later_formats_open_with_their_start_and_column_names(version, loss):
    folder = SAMPLES.with_name(f"critic-{version}")
    critic, expected = OddsEstimator.load(folder / f"{loss}.npz"), json.loads((folder / "log_odds.json").read_text())
    for name, found in (("final", critic), ("start", critic.start_), ("untrained", critic.checkpoint(0))):
        np.testing.assert_allclose(found.log_odds(expected["x"], expected["x"]), expected[loss][name], atol=1e-12)
    assert (critic.loss, critic.start_from_counts, "".join(critic.feature_names_in_)) == (loss, True, "abcdef")


def test_format_4_opens_with_the_form_that_was_chosen():
    folder = SAMPLES.with_name("critic-4")
    critic, expected = OddsEstimator.load(folder / "counts.npz"), json.loads((folder / "log_odds.json").read_text())
    np.testing.assert_allclose(critic.log_odds(expected["x"], expected["x"]), expected["counts"], atol=1e-12)
    assert (critic.architecture, critic.rank, critic.architecture_, critic.rank_) == ("auto", 4, "counts", 4)


def read_back(path, candidates):
    """The candidate views whose counts or codes make up, by non-negative least squares, most of a row of the file."""
    critic = OddsEstimator.load(path)
    with np.load(path) as file:
        rows = [np.exp(file[name][0]) for name in file if name.endswith("pooled_reference")]
        if "reference/counts" in file:
            parts = tuple(file[f"reference/{name}"] for name in ("counts", "words", "offsets"))
            rows += list(sparse.csr_array(parts, shape=(len(parts[2]) - 1, candidates.shape[1])).toarray())
    assert rows
    codes = critic.transform_z(candidates) * np.exp(critic._scorer.pooled_state()["pooled_reference"].numpy())
    found = set()
    for row in rows:
        basis = candidates.toarray() if len(row) == candidates.shape[1] else codes
        shares = nnls(basis.T, row)[0]
        found |= set(np.flatnonzero(shares > 0.5 * shares.sum()))
    return found


def test_no_training_view_is_read_back_from_an_infonce_file(tmp_path):
    corpus = topicsim.SingleTopic(topicsim.dirichlet_topics(3, 500, 1.0, 0)).sample(40, (10, 10), seed=0)
    critic = OddsEstimator(rank=64, loss="infonce", max_epochs=2, random_state=0).fit(corpus.x, corpus.z)
    critic.save(tmp_path / "critic", allow_documents=True)  # for the weights of so few documents, and not for views
    assert read_back(tmp_path / "critic", corpus.z) == set()
    # The control: where views are allowed, the same inversion finds them all.
    critic.set_params(n_reference=20).fit(corpus.x, corpus.z).save(tmp_path / "critic", allow_documents=True)
    assert len(read_back(tmp_path / "critic", corpus.z)) == 20


@pytest.mark.parametrize(
    "settings",
    [{"architecture": "towers"}, {"architecture": "pair"}, {"architecture": RowByRow()}, {"n_reference": 31}],
)
def test_views_are_saved_only_where_they_are_allowed(settings, tmp_path):
    critic = OddsEstimator(loss="infonce", max_epochs=0, **settings).fit(CORPUS.x, CORPUS.z)
    with pytest.raises(ValueError, match="allow_documents=True"):
        critic.save(tmp_path / "critic")
    assert not list(tmp_path.iterdir())


def test_a_loaded_mixture_is_saved_again_without_views_and_with_the_same_odds(tmp_path):
    critic = OddsEstimator.load(SAMPLES.with_name("critic-3") / "infonce.npz")
    for pick in (lambda c: c, lambda c: c.start_, lambda c: c.checkpoint(0)):
        critic.save(tmp_path / "whole")
        pick(critic).save(tmp_path / "part")
        for loaded in (pick(OddsEstimator.load(tmp_path / "whole")), OddsEstimator.load(tmp_path / "part")):
            np.testing.assert_array_equal(loaded.odds(CORPUS.x, CORPUS.z), pick(critic).odds(CORPUS.x, CORPUS.z))
            assert loaded._scorer.reference is None


@pytest.mark.parametrize("name", ["weights", "start", "0"])
def test_a_mixture_never_loads_without_its_pooled_reference(name, tmp_path):
    (tmp_path / "critic").write_bytes((SAMPLES.with_name("critic-3") / "infonce.npz").read_bytes())
    rewrite(tmp_path / "critic", lambda header, arrays: arrays.pop(f"{name}/pooled_reference"))
    with pytest.raises(ValueError, match="pooled_reference"):
        OddsEstimator.load(tmp_path / "critic")


def test_the_file_names_the_loss_that_was_trained(tmp_path):
    critic = OddsEstimator("towers", loss="spectral", max_epochs=1, random_state=0).fit(CORPUS.x, CORPUS.z)
    before = critic.odds(CORPUS.x, CORPUS.z)
    critic.set_params(loss="logistic").save(tmp_path / "critic")
    np.testing.assert_array_equal(OddsEstimator.load(tmp_path / "critic").odds(CORPUS.x, CORPUS.z), before)


@pytest.mark.parametrize(
    "change",
    [
        lambda header, arrays: [arrays.pop(f"reference/{name}") for name in ("counts", "words", "offsets")],
        lambda header, arrays: arrays.update({"reference/words": arrays["reference/words"] + 6}),
        lambda header, arrays: arrays.update({"reference/counts": -arrays["reference/counts"]}),
        lambda header, arrays: arrays.update({"reference/offsets": arrays["reference/offsets"][:1]}),
        lambda header, arrays: header["settings"].update(loss="logistic"),
        lambda header, arrays: header["settings"].update(loss="hinge"),
    ],
)
def test_an_infonce_critic_never_loads_unnormalised(change, tmp_path):
    (tmp_path / "critic").write_bytes((SAMPLES / "infonce.npz").read_bytes())
    rewrite(tmp_path / "critic", change)
    with pytest.raises(ValueError, match="cannot be loaded"):
        OddsEstimator.load(tmp_path / "critic")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header, arrays: header.update(format_version=5), "version 5.*upgrade"),
        (lambda header, arrays: header.update(format="other"), "not a critic file"),
        (lambda header, arrays: header.pop("layout"), "cannot be loaded"),
        (lambda header, arrays: arrays.pop("weights/weight_logits"), "cannot be loaded"),
        (lambda header, arrays: arrays.update({"weights/x": np.array([print], dtype=object)}), "does not hold numbers"),
        (lambda header, arrays: header["settings"].update(architecture=None), "pass module="),
    ],
)
def test_a_wrong_file_is_refused_by_name(saved, change, message):
    rewrite(saved, change)
    with pytest.raises(ValueError, match=f"(?s){saved.name}.*{message}"):
        OddsEstimator.load(saved)


@pytest.mark.parametrize(
    "damage", [lambda b: b[: len(b) // 2], lambda b: b"", lambda b: b"text", lambda b: b[:300] + b"?" + b[301:]]
)
def test_a_damaged_file_is_refused(saved, damage):
    saved.write_bytes(damage(saved.read_bytes()))
    with pytest.raises(ValueError, match="not a whole critic file"):
        OddsEstimator.load(saved)


def test_a_failed_save_leaves_the_earlier_file(saved, monkeypatch):
    before, critic = saved.read_bytes(), OddsEstimator.load(saved)

    def fill_the_disk(file, **arrays):
        file.write(b"half")
        raise OSError("No space left on device")

    monkeypatch.setattr(np, "savez", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        critic.save(saved)
    assert [path.read_bytes() for path in saved.parent.iterdir()] == [before]


def test_a_header_that_declares_a_huge_network_is_refused(saved):
    rewrite(saved, lambda header, arrays: header["layout"].update(vocab_size=10**7))
    with pytest.raises(ValueError, match=r"needs \d\d0,000,0\d\d weights, and it holds"):
        OddsEstimator.load(saved)


def test_a_compressed_file_is_refused_before_it_is_unpacked(saved):
    with np.load(saved) as archive:
        arrays = dict(archive)
    with saved.open("wb") as file:
        np.savez_compressed(file, **arrays)
    with pytest.raises(ValueError, match="compressed parts"):
        OddsEstimator.load(saved)


@pytest.mark.parametrize(("n_docs", "is_read_back"), [(20, True), (300, False)])
def test_a_critic_that_knows_a_document_by_heart_is_saved_only_where_that_is_allowed(n_docs, is_read_back, tmp_path):
    corpus = topicsim.SingleTopic(topicsim.dirichlet_topics(3, 300, 1.0, 0)).sample(n_docs, (8, 8), seed=0)
    critic = OddsEstimator("mixture", 16, random_state=0).fit(corpus.x, corpus.z)
    critic.save(tmp_path / "critic", allow_documents=is_read_back)
    table = np.load(tmp_path / "critic")["weights/encoders.0.0.weight"]
    likeliest = np.argsort(table.mean(axis=1) - table.T)[:, :16]
    most_shared = ((corpus.x + corpus.z).toarray()[:, likeliest] > 0).sum(axis=2).max()
    assert (most_shared >= 12) == is_read_back
    if is_read_back:
        with pytest.raises(ValueError, match="allow_documents=True"):
            critic.save(tmp_path / "critic")
