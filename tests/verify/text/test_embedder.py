"""The transformer on raw text, its file, and the embed command."""

import io
import json
import pickle
import zipfile
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from tests.verify.corpora.samples import FORMS, lines, table
from verify import TextEmbedding
from verify.corpora import read_corpus

SAMPLE = Path(__file__).parents[2] / "formats" / "embedder-1"
QUICK = "--n-landmarks 8 --epochs 2"


def articles(count, seed):
    """Two classes, each with 40 words of its own, among 10 that they share."""
    rng = np.random.default_rng(seed)
    labels = ["café", "спорт"] * (count // 2)
    words = [
        [*(f"{c}{n}" for n in rng.integers(40, size=6)), *(f"the{n}" for n in rng.integers(10, size=4))] for c in labels
    ]
    return [" ".join(document) for document in words], labels


TEXTS, LABELS = articles(200, seed=0)
PATIENTS = [f"patient name{i} name{i} has illness{i % 7} and takes drug{i % 5}" for i in range(40)]


@pytest.fixture(scope="module")
def fitted():
    return TextEmbedding(8, epochs=2, random_state=0).fit(TEXTS)


@pytest.mark.slow
def test_a_grid_search_over_a_pipeline_classifies_new_text():
    pipeline = make_pipeline(TextEmbedding(epochs=30, random_state=0), LogisticRegression())
    search = GridSearchCV(pipeline, {"textembedding__n_landmarks": [1, 16]}, cv=2).fit(pd.Series(TEXTS), LABELS)
    assert search.best_params_ == {"textembedding__n_landmarks": 16}
    assert search.score(*articles(200, seed=1)) > 0.95


def test_saving_and_pickling_change_nothing(fitted, tmp_path):
    fitted.save(tmp_path / "news")
    loaded = TextEmbedding.load(tmp_path / "news")
    assert loaded.get_params() == fitted.get_params()
    for copy in (loaded, pickle.loads(pickle.dumps(fitted))):
        assert np.array_equal(copy.transform(TEXTS), fitted.transform(TEXTS))


def test_every_kind_of_column_of_texts(fitted, write):
    expected = fitted.transform(TEXTS)
    corpus = read_corpus(write("c.txt", lines(TEXTS)))
    for texts in (iter(TEXTS), np.array(TEXTS), pd.DataFrame({"text": TEXTS}), corpus):
        assert np.array_equal(fitted.transform(texts), expected)
    assert np.array_equal(TextEmbedding(8, epochs=2, random_state=0).fit_transform(iter(TEXTS)), expected)
    assert fitted.transform([]).shape == (0, 8)
    assert fitted.transform([TEXTS[5].upper()]) == pytest.approx(expected[5:6], abs=1e-5)
    assert len(fitted.get_feature_names_out()) == 8


def test_global_pandas_output_keeps_each_text_with_its_row(fitted):
    frame = pd.DataFrame({"text": TEXTS, "n": range(200)}).sample(frac=1, random_state=0)
    columns = ColumnTransformer([("e", fitted, "text"), ("n", "passthrough", ["n"])])
    expected = columns.fit_transform(frame), fitted.transform(frame["text"])
    with sklearn.config_context(transform_output="pandas"):
        frames = columns.fit_transform(frame), fitted.transform(frame[["text"]])
    for found, right in zip(frames, expected, strict=True):
        assert np.array_equal(found.loc[frame.index], right)


def test_documents_are_saved_only_when_allowed(tmp_path):
    for embedder in (TextEmbedding(epochs=1).fit(PATIENTS), TextEmbedding.load(SAMPLE / "small.embedder")):
        with pytest.raises(ValueError, match="allow_documents=True"):
            embedder.save(tmp_path / "refused")
        embedder.save(tmp_path / "allowed", allow_documents=True)
        assert (
            TextEmbedding.load(tmp_path / "allowed").embedding_.landmarks_ != embedder.embedding_.landmarks_
        ).nnz == 0
    assert not (tmp_path / "refused").exists()


def test_documents_without_known_words_keep_their_rows(fitted):
    with pytest.warns(UserWarning, match=r"2 documents with no word of the vocabulary \(rows 0, 2\)"):
        vectors = fitted.transform(["", TEXTS[0], "xylophone", "the1"])
    assert np.isfinite(vectors).all()
    assert vectors[[1, 3]] == pytest.approx(fitted.transform([TEXTS[0], "the1"]), abs=1e-5)


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        ("one string", "must be a list of texts"),
        (["a b", float("nan")], "row 1 is float"),
        (pd.DataFrame({"a": ["x"], "b": ["y"]}), "one column of texts"),
        ([], "has no words"),
        (["a a", "b b"], "two different words"),
    ],
)
def test_what_is_not_a_corpus(texts, cause):
    with pytest.raises(ValueError, match=cause):
        TextEmbedding().fit(texts)


def test_it_must_be_fitted_first():
    with pytest.raises(NotFittedError):
        TextEmbedding().transform(TEXTS)


def test_a_file_of_version_one_gives_the_same_vectors():
    stored = json.loads((SAMPLE / "vectors.json").read_text("utf-8"))
    vectors = TextEmbedding.load(SAMPLE / "small.embedder").transform(list(stored))
    assert vectors == pytest.approx(np.array(list(stored.values())), abs=1e-5)


def rezipped(contents, changes, compression=zipfile.ZIP_STORED):
    out = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(contents)) as old, zipfile.ZipFile(out, "w", compression) as new:
        for name in old.namelist():
            new.writestr(name, changes[name](old.read(name)) if name in changes else old.read(name))
    return out.getvalue()


def with_array(name, shape, descr="<f4", size=0):
    array = io.BytesIO()
    np.lib.format.write_array_header_1_0(array, {"descr": descr, "fortran_order": False, "shape": shape})
    return {"embedding.npz": lambda inner: rezipped(inner, {name: lambda _: array.getvalue() + bytes(size)})}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"header.json": lambda old: old.replace(b'version": 1', b'version": 2')}, "version 2.*upgrade"),
        ({"header.json": lambda _: b"[" * 10**6}, "not a whole file saved by embed"),
        ({"vocabulary.json": lambda _: b'["a", "b"]'}, "has 2 words, and a critic for"),
        ({"vocabulary.json": lambda _: b'["a", "a"]'}, "not a list of different words"),
        ({"embedding.npz": lambda old: rezipped(old, {}, zipfile.ZIP_DEFLATED)}, "compressed parts"),
        (with_array("landmarks/counts.npy", (10**12,)), "which it does not hold"),
        (with_array("landmarks/counts.npy", (1,), "|O", 8), "does not hold numbers"),
        (with_array("landmarks/offsets.npy", (10**6,), "|i1", 10**6), "too many landmarks"),
        (with_array("landmarks/counts.npy", (0, 10**12)), "cannot be loaded"),
        (with_array("weights/vectors.npy", (100, 4097), size=400 * 4097), "too many columns"),
    ],
)
def test_files_that_are_refused(changes, cause, write):
    with pytest.raises(ValueError, match=f"changed.embedder: .*{cause}"):
        TextEmbedding.load(write("changed.embedder", rezipped((SAMPLE / "small.embedder").read_bytes(), changes)))


@pytest.fixture(scope="module")
def unharmed():
    return TextEmbedding.load(SAMPLE / "small.embedder").transform(TEXTS)


@given(st.floats(0, 1, exclude_max=True), st.integers(1, 255), st.booleans(), st.booleans())
def test_a_damaged_file_is_refused_or_is_unharmed(tmp_path_factory, unharmed, share, flip, near_the_end, cut):
    contents = bytearray((SAMPLE / "small.embedder").read_bytes())
    at = len(contents) - 1 - int(share * (200 if near_the_end else len(contents)))  # the zip's index is at the end
    contents[at] ^= flip
    path = tmp_path_factory.mktemp("damaged") / "file"
    path.write_bytes(contents[:at] if cut else contents)
    try:
        loaded = TextEmbedding.load(path)
    except ValueError:
        return
    assert np.array_equal(loaded.transform(TEXTS), unharmed)


def test_embed_trains_saves_and_embeds_new_text(command, write, fitted, tmp_path):
    write("train.csv", table([("label", "text"), *zip(LABELS, TEXTS, strict=True)]))
    status, out, err = command(f"embed train.csv --out out/train.npy {QUICK}")
    assert status == 0
    assert "text: 'text'" in err
    assert "200 documents × 8 landmarks" in out
    trained = np.load(tmp_path / "out/train.npy")
    assert np.array_equal(trained, fitted.transform(TEXTS))

    write("new.tsv", f"text\tlabel\n{TEXTS[3]}\ta\n\nxylophone\tb\n{TEXTS[0]}\t\n")
    status, _, err = command("embed new.tsv --load out/train.embedder --out new.npy --index new.csv")
    assert status == 0
    assert "1 document with no word of the vocabulary, kept (line 4)" in err
    assert np.load(tmp_path / "new.npy")[[0, 2]] == pytest.approx(trained[[3, 0]], abs=1e-5)
    assert (tmp_path / "new.csv").read_text() == "row,source,label\n0,2,a\n1,4,b\n2,5,\n"


@pytest.mark.parametrize(("flags", "expected"), [("", 0), ("--save v.embedder", 2)])
def test_a_tiny_corpus_gets_its_vectors_and_an_embedder_only_if_allowed(flags, expected, command, write, tmp_path):
    write("c.txt", lines(PATIENTS))
    line = f"embed c.txt --out v.npy --index i.csv {QUICK} {flags}"
    status, _, err = command(line)
    assert status == expected
    assert "v.embedder was not written: " in err
    assert "--allow-documents" in err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["c.txt", "i.csv", "v.npy"]
    vectors = np.load(tmp_path / "v.npy")

    assert command(line, "--allow-documents")[0] == 0
    assert np.array_equal(TextEmbedding.load(tmp_path / "v.embedder").transform(PATIENTS), vectors)
    assert "is from an earlier run" in command(line, "--seed", "1")[2]


def test_the_index_holds_no_formula(command, write, tmp_path):
    labels = ["=1+1", "@home", "-1", "+2+A1", "'tis", "a=b"]
    write("new.csv", table([("label", "text"), *((label, TEXTS[0]) for label in labels)]))
    (tmp_path / "folder" / "=A1").mkdir(parents=True)
    write("folder/=A1/a.txt", TEXTS[0])
    found = []
    for corpus in ("new.csv", "folder"):
        assert command(f"embed {corpus} --out v.npy --index i.csv --load", SAMPLE / "small.embedder")[0] == 0
        found += (tmp_path / "i.csv").read_text("utf-8").splitlines()[1:]
    assert found == ["0,2,'=1+1", "1,3,'@home", "2,4,-1", "3,5,'+2+A1", "4,6,''tis", "5,7,a=b", "0,'=A1/a.txt,'=A1"]


def test_counts_and_their_text_give_one_embedding(command, write, tmp_path):
    for form in ("words × documents", "csv"):
        path, *_ = [write(name, text) for name, text in FORMS[form].items()]
        assert command(f"embed {path.name} --out {path.name}.npy --min-count 1 {QUICK}")[0] == 0
    assert np.array_equal(np.load(tmp_path / "c.mtx.npy"), np.load(tmp_path / "c.csv.npy"))


def test_vectors_written_in_pieces_are_the_same(command, write, tmp_path, monkeypatch):
    monkeypatch.setattr(import_module("verify.cli.embed"), "_NUMBERS_AT_ONCE", 300)  # verify.cli.embed is the command
    assert command("embed --out v.npy --load", SAMPLE / "small.embedder", write("c.txt", lines(TEXTS)))[0] == 0
    whole = TextEmbedding.load(SAMPLE / "small.embedder").transform(TEXTS)
    assert np.load(tmp_path / "v.npy") == pytest.approx(whole, abs=1e-5)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("c.txt --out c.txt", "--out must end in .npy"),
        ("c.txt --out c.txt/v.npy", "cannot write into the folder"),
        ("c.txt --out folder.npy", "is a folder"),
        ("c.txt --out v.npy --save c.txt", "--save and CORPUS are both c.txt"),
        ("c.txt --out v.npy --index v.npy", "--out and --index are both"),
        ("folder.npy --out folder.npy/v.npy", "would later be read as a document"),
        ("c.txt --out v.npy --n-landmarks 0", "'--n-landmarks': Input should be greater than or equal to 1"),
        ("c.txt --out v.npy --n-landmarks 1000000", "'--n-landmarks': Input should be less than or equal to 100000"),
        ("missing.txt --out v.npy --device cuda:99", "cuda"),
        ("c.txt --out v.npy --load c.txt", "c.txt: is not a whole file saved by embed"),
        ("c.txt --out v.npy --load nothing", "nothing: cannot be read"),
        ("c.txt --out v.npy --load x --seed 1", "--seed is for training"),
        ("c.txt --out v.npy --load x --save y", "not both"),
    ],
)
def test_mistakes_are_reported_before_training(line, cause, command, write, tmp_path, monkeypatch):
    monkeypatch.setattr(TextEmbedding, "fit", lambda *_: pytest.fail("it trained"))
    write("c.txt", lines(TEXTS))
    (tmp_path / "folder.npy").mkdir()
    status, out, err = command(f"embed {line}")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["c.txt", "folder.npy"]


def test_a_failed_write_leaves_the_earlier_vectors(command, write, tmp_path, monkeypatch):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    earlier = write("v.npy", "earlier")
    monkeypatch.setattr("contrastive.ContrastiveEmbedding.transform", full_disk)
    status, _, err = command("embed --out v.npy --load", SAMPLE / "small.embedder", write("c.txt", lines(TEXTS)))
    assert (status, earlier.read_text()) == (2, "earlier")
    assert "cannot write v.npy: No space left" in err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["c.txt", "v.npy"]
