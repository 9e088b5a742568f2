"""The documents of a study, and the draws of its labelled sets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from topicsim.data import Counts, Ints, doc_lengths
from topicsim.streams import stream
from verify.corpora import Corpus, tokenise


@dataclass(frozen=True, eq=False)
class LabelledDocuments:
    """Documents with their classes, −1 where there is none. Count files have no `texts`."""

    counts: Counts
    labels: Ints
    texts: Sequence[str] | None

    @classmethod
    def of(cls, corpus: Corpus, name: str, flag: str) -> "LabelledDocuments":
        if corpus.labels is None:
            raise ValueError(f"{name} has no labels: name their column with --label, or give {flag}")
        return cls(corpus.counts, corpus.labels, corpus.texts)

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Ints) -> "LabelledDocuments":
        return LabelledDocuments(self.counts[rows], self.labels[rows], self.texts and [self.texts[row] for row in rows])

    def bags(self) -> list[bytes]:
        """A key for each document, which is equal for documents with the same counts."""
        docs = self.counts.sorted_indices()
        entries = np.column_stack([docs.indices, docs.data]).astype(np.int64)
        return [bag.tobytes() for bag in np.split(entries, docs.indptr[1:-1])]


@dataclass(frozen=True, eq=False)
class Split:
    """A study's training and test documents, over the vocabulary of the training documents.

    `n_copies` counts the documents of a test file that have the same words as a training document.
    """

    train: LabelledDocuments
    test: LabelledDocuments
    vocabulary: tuple[str, ...]
    classes: tuple[str, ...]
    n_copies: int = 0

    @classmethod
    def of(cls, corpus: Corpus, other: Corpus | float, min_count: int, seed: int) -> "Split":
        """`other` is a test corpus that was read like `corpus`, or else the share of `corpus` to hold out.

        It keeps the words that the training part has `min_count` times, and the test documents that have a label.
        """
        train = LabelledDocuments.of(corpus, "TRAIN", "--label-file")
        if isinstance(other, Corpus):
            test = LabelledDocuments.of(other, "TEST", "--test-label-file")
        else:
            train, test = hold_out(train, other, seed)
        if len(set(train.labels) - {-1}) < 2:
            raise ValueError("the training documents have fewer than two classes, so there is nothing to tell apart")
        kept = np.flatnonzero(train.counts.sum(axis=0) >= min_count)
        if len(kept) < 2:
            raise ValueError(f"fewer than two words occur {min_count} times in training: lower --min-count")
        seen = set(train.bags()) - {b""}
        n_copies = sum(bag in seen for bag in test.bags())
        train, test = (replace(part, counts=part.counts[:, kept]) for part in (train, test))
        words = tuple(corpus.vocabulary[column] for column in kept)
        return cls(train, test.take(np.flatnonzero(test.labels >= 0)), words, corpus.classes, n_copies)

    def sentences(self, rng: np.random.Generator) -> list[list[str]]:
        """The training tokens in their order, or shuffled where a file of counts has lost it."""
        known = {word: word for word in self.vocabulary}  # one string for all of a word's tokens
        if self.train.texts is not None:
            return [[known[word] for word in tokenise(text) if word in known] for text in self.train.texts]
        docs = self.train.counts
        tokens = np.split(np.repeat(docs.indices, docs.data), np.cumsum(doc_lengths(docs))[:-1])
        return [[self.vocabulary[word] for word in rng.permutation(words)] for words in tokens]


def hold_out(whole: LabelledDocuments, share: float, seed: int) -> tuple[LabelledDocuments, LabelledDocuments]:
    """A training part, and a test part with this share of each class. Copies of a document stay on one side."""
    first: dict[bytes, int] = {}
    original = np.array([first.setdefault(bag, row) for row, bag in enumerate(whole.bags())])
    candidates = np.where(original == np.arange(len(whole)), whole.labels, -1)
    order = stratified_order(candidates, stream(seed, "hold out"))
    # From the end, so that every class keeps a training document.
    n_test = min(round(share * len(order)), len(order) - len(set(candidates) - {-1}))
    if n_test < 1:
        raise ValueError(f"--hold-out {share:g} of {len(order)} different labelled documents leaves none to test on")
    in_test = np.isin(original, order[-n_test:])
    return whole.take(np.flatnonzero(~in_test)), whole.take(np.flatnonzero(in_test))


def stratified_order(labels: Ints, rng: np.random.Generator) -> Ints:
    """The labelled rows, shuffled. One of each class comes first, and every prefix keeps the classes' proportions."""
    position = np.full(len(labels), np.inf)
    for label in np.unique(labels[labels >= 0]):
        rows = rng.permutation(np.flatnonzero(labels == label))
        position[rows] = (np.arange(len(rows)) + rng.random()) / len(rows)
        position[rows[0]] = -1
    return np.argsort(position, kind="stable")[: (labels >= 0).sum()]
