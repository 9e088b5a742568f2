"""What is written is read back, and anything else is read or refused in one line."""

import csv
import json
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from tests.verify.corpora.samples import FORMS, bags, class_names, lines, table
from verify.corpora import read_corpus, tokenise

CHARACTERS = st.characters(exclude_categories=["Cs"], exclude_characters="\0\r\ufeff") | st.sampled_from(
    ' ,;"\t\n\\|&<'
)
TEXT = st.text(CHARACTERS, max_size=30).map(lambda text: f"w{text}w")
ROWS = st.lists(st.tuples(st.sampled_from(["x", "y", "7"]), TEXT), min_size=1, max_size=8)
MATRICES = arrays(np.int64, array_shapes(min_dims=2, max_dims=2, max_side=5), elements=st.integers(0, 3)).filter(np.any)


def read(files, **options):
    with tempfile.TemporaryDirectory() as folder:
        for name, contents in files.items():
            Path(folder, name).write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return read_corpus(Path(folder, next(iter(files))), **options)


@given(st.text())
def test_tokens_are_their_own_tokens(text):
    words = tokenise(text)
    assert tokenise(" ".join(words)) == words


@given(st.text(st.characters(max_codepoint=127)))
def test_the_quick_path_for_ascii_agrees_with_the_general_one(text):
    assert tokenise(f"{text} é") == [*tokenise(text), "é"]


@settings(max_examples=150)
@given(ROWS, st.sampled_from(",;\t|"), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), st.booleans())
def test_a_table_is_read_back(rows, separator, quoting, wide):
    written = table([("label", "text"), *rows], delimiter=separator, quoting=quoting)
    corpus = read({"c.csv": written.encode("utf-16" if wide else "utf-8")})
    assert list(zip(class_names(corpus), corpus.texts, strict=True)) == rows
    assert bags(corpus) == [Counter(tokenise(text)) for _, text in rows]


@given(ROWS, st.booleans())
def test_json_lines_are_read_back(rows, escaped):
    corpus = read({"c.jsonl": lines(json.dumps({"text": t, "label": c}, ensure_ascii=escaped) for c, t in rows)})
    assert list(zip(class_names(corpus), corpus.texts, strict=True)) == rows


@given(MATRICES, st.randoms())
def test_counts_are_read_back(matrix, random):
    cells = np.argwhere(matrix).tolist()
    random.shuffle(cells)
    entries = [f"{row + 1} {column + 1} {matrix[row, column]}" for row, column in cells]
    size = [*map(str, matrix.shape), str(len(cells))]
    pairs = [[f"{column}:{matrix[row, column]}" for at, column in cells if at == row] for row in range(len(matrix))]
    words = {"vocab.txt": lines(f"w{n}" for n in range(matrix.shape[1]))}
    for corpus in (
        read({"c.dat": lines(" ".join([str(len(row)), *row]) for row in pairs), **words}),
        read({"c.txt": lines([*size, *entries]), **words}),
        read(
            {"c": lines(["%%MatrixMarket matrix coordinate real general", " ".join(size), *entries])}, rows="documents"
        ),
    ):
        assert corpus.counts.toarray().tolist() == matrix.tolist()


DAMAGE = st.sampled_from([*(bytes([b]) for b in b'",;\t\n\r :-.0[{\xff'), b"9" * 30, b"1e400", b"null"]) | st.binary(
    max_size=3
)


@settings(max_examples=400)
@given(st.sampled_from(list(FORMS)), st.lists(st.tuples(st.floats(0, 1), st.integers(0, 400), DAMAGE), max_size=4))
def test_a_damaged_file_is_read_or_refused_in_one_line(form, edits):
    name, contents = next(iter(FORMS[form].items()))
    contents = contents.encode()
    for share, cut, insert in edits:
        at = int(share * len(contents))
        contents = contents[:at] + insert + contents[at + cut :]
    try:
        corpus = read({**FORMS[form], name: contents})
    except ValueError as error:
        message = str(error)
    else:
        assert corpus.counts.shape == (len(corpus.sources), len(corpus.vocabulary))
        assert corpus.labels is None or len(corpus.labels) == len(corpus.sources)
        return
    assert f"{name}: " in message
    assert "\n" not in message
