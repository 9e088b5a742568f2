"""A count matrix in the one form that the kernels are compiled for."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from topicsim.data import Counts, Ints


class Rows(NamedTuple):
    """Document i has `counts[j]` of `words[j]`, for j from `offsets[i]` up to `offsets[i + 1]`."""

    offsets: Ints
    words: Ints
    counts: Ints


def rows_of(docs: Counts) -> Rows:
    return Rows(*(np.require(array, np.int64, ["C", "W"]) for array in (docs.indptr, docs.indices, docs.data)))


def distinct_rows(docs: Counts) -> tuple[Ints, Ints]:
    """The row at which each distinct document first occurs, and how often it occurs."""
    offsets, words, counts = rows_of(docs)
    entries, first = np.column_stack([words, counts]), dict[bytes, int]()
    rows = [first.setdefault(entries[start:stop].tobytes(), row) for row, (start, stop) in enumerate(pairwise(offsets))]
    return np.unique(rows, return_counts=True)


def by_length(lengths: Ints, rows: Ints) -> list[tuple[int, Ints]]:
    """These rows in groups of one length, each with that length."""
    ordered = rows[np.argsort(lengths[rows], kind="stable")]
    groups = np.split(ordered, np.flatnonzero(np.diff(lengths[ordered])) + 1)
    return [(int(lengths[group[0]]), group) for group in groups if len(group)]
