"""A corpus as the reader of its format hands it over, and as the user gets it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from topicsim.data import Counts, Ints


@dataclass
class Contents:
    """Either texts, or counts with their words. Labels are still as the file spells them."""

    sources: Sequence[int | str]
    texts: list[str] | None = None
    labels: list[str] | None = None
    counts: Counts | None = None
    words: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Corpus:
    """Documents in the order of their file.

    Attributes:
        counts: sparse, (documents, words).
        vocabulary: the word of each column. Count files without a vocabulary have "#0", "#1", ….
        labels: each document's index into `classes`, −1 where it has none; None if the corpus has no labels.
        classes: their names, in order of first appearance, so that renaming them changes no index.
        texts: None for the count formats.
        sources: the line on which each document starts, its file in a folder, or its number in a matrix.
        format: as `read_corpus` names it.
        notes: every choice made in reading, and everything skipped or merged.
    """

    counts: Counts
    vocabulary: tuple[str, ...]
    labels: Ints | None
    classes: tuple[str, ...]
    texts: list[str] | None
    sources: Sequence[int | str]
    format: str
    notes: tuple[str, ...]
    # What the ids of a count file stood for before rare words were left out: its test file has the same ids.
    _file_words: tuple[str, ...] = field(default=(), kw_only=True)

    def __repr__(self) -> str:
        documents, words = self.counts.shape
        return f"<Corpus: {documents:,} documents, {words:,} words, {len(self.classes)} classes>"
