"""LDA-C, UCI and Matrix Market."""

import numpy as np
import pytest
from scipy import io, sparse

from tests.verify.corpora.samples import bags, class_names, lines, noted
from verify.corpora import read_corpus

BANNER = "%%MatrixMarket matrix coordinate integer general\n"


@pytest.mark.parametrize("store", [np.array, sparse.coo_array])
@pytest.mark.parametrize("matrix", [[[1, 0, 2], [0, 3, 0]], [[1, 2, 0], [2, 0, 5], [0, 5, 3]], [[1.0, 2.0]]])
def test_what_scipy_writes(matrix, store, tmp_path):
    io.mmwrite(tmp_path / "c.mtx", store(matrix))
    assert read_corpus(tmp_path / "c.mtx", rows="documents").counts.toarray().tolist() == matrix
    assert read_corpus(tmp_path / "c.mtx", rows="words").counts.toarray().T.tolist() == matrix


def test_orientation_is_never_guessed(read, write):
    with pytest.raises(ValueError, match="give --rows documents or --rows words"):
        read("c.mtx", f"{BANNER}2 3 1\n1 2 4\n")
    write("c.terms", "a\nb\n")
    assert bags(read("c.mtx", f"{BANNER}2 3 1\n1 2 4\n")) == [{}, {"a": 4}, {}]
    with pytest.raises(ValueError, match="either way round"):
        read("c.mtx", f"{BANNER}2 2 1\n1 2 4\n")


def test_the_names_of_uci_files_and_the_classes_of_the_bbc_corpus(read, write):
    write("vocab.kos.txt", "a\nb\n")
    labels = write("k", "%%Clustering hard\n%Clusters 2 tech,sport\n%Objects\n0 1\n1 0\n2 1\n")
    corpus = read("docword.kos.txt", "3\n2\n2\n1 1 2\n2 2 1\n", label_file=labels)
    assert bags(corpus) == [{"a": 2}, {"b": 1}, {}]
    assert class_names(corpus) == ["sport", "tech", "sport"]


def test_empty_documents_and_repeated_words(read):
    corpus = read("c.dat", "2 1:1 1:2\n0\n1 0:2\n")
    assert bags(corpus) == [{"#1": 3}, {}, {"#0": 2}]
    assert noted(corpus, "added up 1 repeated count")


def test_a_test_file_has_the_ids_of_its_training_file(read, write):
    write("train.vocab", "rare\nb\nc\n")
    train = read("train.dat", "3 0:1 1:2 2:2\n", min_count=2)
    assert bags(read("test.dat", "2 0:1 1:5\n", like=train)) == [{"b": 5}]
    assert bags(read("test.txt", "c rare c\n", like=train)) == [{"c": 2}]
    write("other.vocab", "c\nb\n")
    assert bags(read("other.dat", "1 0:3\n", like=train)) == [{"c": 3}]
    with pytest.raises(ValueError, match="--vocabulary-file"):
        read("test.dat", "1 0:3\n", like=read("words.txt", "0 1 words\n"))


@pytest.mark.parametrize(
    ("name", "contents", "cause"),
    [
        ("c.dat", "1 0:1\n3 0:1 1:1\n", "line 2 declares 3 different words and has 2"),
        ("c.dat", "1 0:1\n1 0:1.5\n", "line 2 has the count 1.5"),
        ("c.dat", "1 0:1\n1 -1:1\n", "line 2 has the word id -1"),
        ("c.dat", "1 0:x\n1 0:1\n", "line 1 is not LDA-C"),
        ("c.dat", "1 0:1\n2 0:1 7\n", "line 2 is not LDA-C"),
        ("c.txt", "2\n2\n3\n1 1 1\n2 2 1\n", "declares 3 entries and has 2: it may be cut short"),
        ("c.txt", "2\n2\n1\n1 1 1\n2 2 1\n", "line 5 is one too many"),
        ("c.txt", "2\n2\n1\n0 1 1\n", "line 4 has the row 0"),
        ("c.mtx", f"{BANNER}2 3 1\n1 2 1.7\n", "line 3 has the count 1.7"),
        ("c.mtx", f"{BANNER}2 3 1\n1 2 -1\n", "line 3 has the count -1"),
        ("c.mtx", f"{BANNER}2 3 1\n1 2 nan\n", "line 3 has the count nan"),
        ("c.mtx", f"{BANNER}2 3 1\n1 4 1\n", "line 3 has the column 4"),
        ("c.mtx", f"{BANNER}2 3 1\n1 2\n", "line 3 should be 3 numbers"),
        ("c.mtx", BANNER.replace("integer", "complex"), "counts need a general matrix"),
        ("c.mtx", "2 3 1\n", "has no %%MatrixMarket line"),
    ],
)
def test_damaged_counts(name, contents, cause, read):
    with pytest.raises(ValueError, match=cause):
        read(name, contents)


@pytest.mark.parametrize(
    ("name", "contents", "cause"),
    [
        ("c.vocab", "a\n", "needs 2 words, and c.vocab has 1"),
        ("c.vocab", "a\na\n", "the word 'a' on line 1 and on line 2"),
        ("c.vocab", "a\n\nb\nc\n", "line 2 of c.vocab is blank"),
        ("c.labels", "x\ny\nz\n", "has 2 documents, and c.labels has 3 labels"),
    ],
)
def test_companions_that_do_not_fit(name, contents, cause, read, write):
    write(name, contents)
    with pytest.raises(ValueError, match=cause):
        read("c.dat", "1 0:1\n1 1:1\n")
    assert read("c.dat", "1 0:1\n1 1:1\n", vocabulary_file="none", label="none").vocabulary == ("#0", "#1")


WORDS = ("harbour", "violin", "glacier")
COUNTS = {
    "c.dat": "2 0:3 1:1\n2 1:1 2:4\n",
    "c.txt": "2\n3\n4\n1 1 3\n1 2 1\n2 2 1\n2 3 4\n",
    "c.mtx": f"{BANNER}2 3 4\n1 1 3\n1 2 1\n2 2 1\n2 3 4\n",
}


@pytest.mark.parametrize("name", COUNTS)
@pytest.mark.parametrize(
    "heading", ["0", '"x"', "V1", "Word", "terms", ",0", "id,word", "feature_names", "3", "My list\n", "sep=,"]
)
def test_a_heading_never_shifts_the_words(name, heading, read, write):
    write("vocab.txt", lines([heading, *WORDS]))
    with pytest.raises(ValueError, match=r"vocab.txt starts with .* looks like a heading"):
        read(name, COUNTS[name])


@pytest.mark.parametrize("words", [("word", "x", "0"), ("0", "1", "2"), ("topic 2", "topic 0", "topic 1")])
def test_words_that_look_like_a_heading_or_like_ids_but_fit(words, read, write):
    write("vocab.txt", lines(words))
    assert read("c.dat", COUNTS["c.dat"]).vocabulary == words


@pytest.mark.parametrize("name", COUNTS)
@pytest.mark.parametrize(
    "vocabulary",
    [
        "2\n2\tglacier\t1\n0\tharbour\t1\n1\tviolin\t2\n",  # gensim
        "3\nglacier 2\nharbour 0\nviolin 1\n",  # GibbsLDA++
        '"harbour"\n"violin"\n"glacier"\n',  # R
        "1,violin\n0,harbour\n2,glacier\n",
    ],
)
def test_vocabularies_as_other_tools_write_them(name, vocabulary, read, write):
    write("vocab.txt", vocabulary)
    assert bags(read(name, COUNTS[name])) == [{"harbour": 3, "violin": 1}, {"violin": 1, "glacier": 4}]


@pytest.mark.parametrize("name", ["c.dat", "c.txt"])
def test_a_vocabulary_may_end_in_unused_words(name, read, write):
    write("vocab.txt", lines([*WORDS, "zebra"]))
    corpus = read(name, COUNTS[name])
    assert (corpus.vocabulary, corpus.counts.toarray().tolist()) == ((*WORDS, "zebra"), [[3, 1, 0, 0], [0, 1, 4, 0]])
    assert noted(corpus, "with 1 unused word at its end")


def test_doubles_and_sizes_written_as_floats(read):
    corpus = read("c.mtx", BANNER.replace("integer", "double") + "2.0 1e+01 1\n1 2 4e0\n", rows="documents")
    assert (corpus.counts.shape, bags(corpus)) == ((2, 10), [{"#1": 4}, {}])
