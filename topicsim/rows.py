"""A count matrix in the one form that the kernels are compiled for."""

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


def by_length(lengths: Ints, rows: Ints) -> list[tuple[int, Ints]]:
    """These rows in groups of one length, each with that length."""
    ordered = rows[np.argsort(lengths[rows], kind="stable")]
    groups = np.split(ordered, np.flatnonzero(np.diff(lengths[ordered])) + 1)
    return [(int(lengths[group[0]]), group) for group in groups if len(group)]
