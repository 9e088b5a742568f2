"""From what a reader found to a corpus: its vocabulary, its classes, and what deserves a note."""

import numpy as np

from topicsim.data import Counts, doc_lengths
from verify.corpora.corpus import Contents, Corpus
from verify.corpora.count_files import are_numbered
from verify.corpora.counting import common_words, count_words, recount
from verify.corpora.labels import encode
from verify.corpora.notes import amount, places
from verify.corpora.tokens import UNSPACED


def assemble(
    contents: Contents, format: str, like: Corpus | None, min_count: int, max_words: int | None, notes: list[str]
) -> Corpus:
    counts, words = (contents.counts, contents.words) if contents.texts is None else count_words(contents.texts)
    assert counts is not None
    if 20 * len(UNSPACED.findall(" ".join(words))) > len(words):
        notes.append("some text has no spaces between its words: split it into words first")
    if like is not None:
        counts, words = in_vocabulary(counts, words, like.vocabulary, notes), like.vocabulary
    elif len(kept := common_words(counts, words, min_count, max_words)) < len(words) and (min_count > 1 or max_words):
        notes.append(f"kept the commonest {len(kept):,} of {amount(len(words), 'word')}")
        counts, words = recount(counts, words, kept), kept
    lengths, sources = doc_lengths(counts), contents.sources
    for length, what in enumerate(("no word", "only one word")):
        if short := [sources[row] for row in np.flatnonzero(lengths == length).tolist()]:
            where = places(short, "number" if format in ("uci", "matrix-market") else "line")
            notes.append(f"{amount(len(short), 'document')} with {what} of the vocabulary, kept ({where})")
    labels, classes = None, tuple[str, ...]()
    if contents.labels is not None:
        labels, classes = encode(contents.labels, sources, like.classes if like else (), notes)
    return Corpus(
        counts, words, labels, classes, contents.texts, sources, format, (*notes,), _file_words=contents.words
    )


def in_vocabulary(counts: Counts, words: tuple[str, ...], vocabulary: tuple[str, ...], notes: list[str]) -> Counts:
    if words and are_numbered(words) != are_numbered(vocabulary):
        raise ValueError("only one of this and the training corpus names its words: give both a --vocabulary-file")
    known = recount(counts, words, vocabulary)
    if unknown := int(counts.sum() - known.sum()):
        notes.append(f"left out {amount(unknown, 'token')} ({unknown / counts.sum():.1%}) not in the vocabulary")
    return known
