"""A file of counts, put together with its vocabulary."""

from collections.abc import Sequence
from pathlib import Path

from scipy import sparse

from topicsim.data import Counts, doc_lengths
from verify.corpora import companions, limits, matrices
from verify.corpora.corpus import Contents
from verify.corpora.totals import refuse_totals


def read_counts(
    lines: list[str],
    format: str,
    rows: str | None,
    vocabulary: Path | None,
    training_words: tuple[str, ...],
    n_labels: int | None,
    encoding: str | None,
    notes: list[str],
) -> Contents:
    """Without a `vocabulary`, the ids stand for the `training_words` if there are any."""
    entries = companions.read_words(vocabulary, encoding, notes) if vocabulary else list(training_words)
    sources: Sequence[int] = ()
    if format == "lda-c":
        counts, sources = matrices.read_lda_c(lines, notes)
    elif format == "uci":
        counts = matrices.read_uci(lines, notes)
    else:
        counts, n_words = matrices.read_matrix_market(lines, notes), sum(map(bool, entries)) or None
        if vocabulary and n_words and n_words not in counts.shape:
            companions.refuse_heading(entries, vocabulary)
        counts = _documents_as_rows(counts, rows, n_words, n_labels, notes)
    n_documents, size = counts.shape
    limits.check(size, limits.VOCABULARY, f"words declared ({size:,})")
    limits.check(doc_lengths(counts).max(initial=0), limits.DOCUMENT_WORDS, "words in one document")
    refuse_totals(counts)
    if vocabulary:
        words = companions.fit_words(entries, size, format == "matrix-market", vocabulary, notes)
    elif training_words and not are_numbered(training_words):
        if size > len(training_words):
            raise ValueError(f"has {size:,} words, and the training file {len(entries):,}: give a --vocabulary-file")
        words = training_words
        notes.append("vocabulary: that of the training file")
    else:
        words = tuple(f"#{number}" for number in range(size))
        notes.append("no vocabulary, so the words are #0, #1, …; --vocabulary-file names one")
    counts.resize(n_documents, len(words))
    return Contents(sources or range(1, n_documents + 1), counts=counts, words=words)


def are_numbered(words: Sequence[str]) -> bool:
    """Whether these stand in for a missing vocabulary. No token looks like them."""
    return all(word.startswith("#") and word[1:].isdigit() for word in words)


def _documents_as_rows(
    matrix: Counts, rows: str | None, n_words: int | None, n_labels: int | None, notes: list[str]
) -> Counts:
    height, width = matrix.shape
    if rows is None:
        upright, turned = n_words == width or n_labels == height, n_words == height or n_labels == width
        if upright == turned:
            vocabulary = "" if n_words is None else f" with a vocabulary of {n_words:,} words"
            raise ValueError(
                f"a {height:,} × {width:,} matrix{vocabulary} could be either way round: "
                "give --rows documents or --rows words"
            )
        rows = "documents" if upright else "words"
    notes.append(f"the rows of the matrix are {rows}")
    return matrix if rows == "documents" else sparse.csr_array(matrix.T)
