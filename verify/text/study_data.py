"""The documents of a study, and the draws of its labelled sets."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from topicsim.data import Counts, Ints
from topicsim.streams import stream
from verify.corpora import Corpus, tokenise


@dataclass(frozen=True, eq=False)
class LabelledDocuments:
    """Documents with their classes, −1 where there is none. Count files have no `texts`."""

    counts: Counts
    labels: Ints
    texts: Sequence[str] | None

    @classmethod
    def of(cls, corpus: Corpus, name: object) -> "LabelledDocuments":
        if corpus.labels is None:
            raise ValueError(f"{name} has no labels: name their column with --label, or give --label-file")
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
    """A study's training and test documents, over the vocabulary of the training documents."""

    train: LabelledDocuments
    test: LabelledDocuments
    vocabulary: tuple[str, ...]
    classes: tuple[str, ...]

    @classmethod
    def of(cls, train: LabelledDocuments, test: LabelledDocuments, corpus: Corpus, min_count: int) -> "Split":
        """Keeps the words that the training part has `min_count` times, and the test documents that have a label."""
        if len(set(train.labels) - {-1}) < 2:
            raise ValueError("the training documents have fewer than two classes, so there is nothing to tell apart")
        if (test.labels < 0).all():
            raise ValueError("no test document has a label")
        kept = np.flatnonzero(train.counts.sum(axis=0) >= min_count)
        if len(kept) < 2:
            raise ValueError(f"fewer than two words occur {min_count} times in training: lower --min-count")
        train, test = (LabelledDocuments(part.counts[:, kept], part.labels, part.texts) for part in (train, test))
        words = tuple(corpus.vocabulary[column] for column in kept)
        return cls(train, test.take(np.flatnonzero(test.labels >= 0)), words, corpus.classes)

    def sentences(self, rng: np.random.Generator) -> list[list[str]]:
        """The training tokens in their order, or shuffled where a file of counts has lost it."""
        known = {word: word for word in self.vocabulary}  # one string for all of a word's tokens
        if self.train.texts is not None:
            return [[known[word] for word in tokenise(text) if word in known] for text in self.train.texts]
        docs = self.train.counts
        rows = zip(np.split(docs.indices, docs.indptr[1:-1]), np.split(docs.data, docs.indptr[1:-1]), strict=True)
        return [[self.vocabulary[word] for word in rng.permutation(np.repeat(*row))] for row in rows]

    def documents(self, train_rows: Ints) -> Counts:
        """These training documents, and then every test document."""
        return sparse.vstack([self.train.counts[train_rows], self.test.counts], format="csr")

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256(repr((self.vocabulary, self.classes)).encode())
        for part in (self.train, self.test):
            for array in (part.counts.indptr, part.counts.indices, part.counts.data, part.labels):
                digest.update(array.astype(np.int64).tobytes())
        for text in self.train.texts or ():
            digest.update(text.encode(errors="replace") + b"\0")
        return digest.hexdigest()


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
