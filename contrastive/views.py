"""Splitting documents into two views."""

import numpy as np
from scipy import sparse

from topicsim.data import Counts, Ints, doc_lengths

_VIEW_WORDS = 32


def split(docs: Counts, x_lengths: Ints, rng: np.random.Generator) -> tuple[Counts, Counts]:
    """Deal each document's words at random: `x_lengths` of them to x, and the rest to z."""
    lengths = doc_lengths(docs)
    owners = np.repeat(np.arange(len(lengths)), lengths)
    # Half the gap between two documents, so that rounding never moves a word to the next one.
    order = np.argsort(owners + rng.random(len(owners)) / 2, kind="stable")  # the quickest, as they are nearly in order
    entries = np.repeat(np.arange(docs.nnz), docs.data)[order]
    in_x = np.arange(len(owners)) < np.repeat(np.cumsum(lengths) - lengths + x_lengths, lengths)
    x_counts = np.bincount(entries, in_x, docs.nnz).astype(np.int64)
    return _with_counts(docs, x_counts), _with_counts(docs, docs.data - x_counts)


def _with_counts(docs: Counts, counts: Ints) -> Counts:
    view = sparse.csr_array((counts, docs.indices, docs.indptr), shape=docs.shape, copy=True)
    view.eliminate_zeros()
    view.sum_duplicates()
    return view


def halves(docs: Counts, rng: np.random.Generator) -> Ints:
    """Half of each document's length; an odd word goes to either view."""
    return np.asarray((doc_lengths(docs) + rng.integers(0, 2, docs.shape[0])) // 2)


def split_words(docs: Counts, rng: np.random.Generator) -> tuple[Counts, Counts]:
    """Give each different word, with all its repeats, to one view or the other.

    A long document is thinned, so that a view has 32 different words on average.
    """
    sizes = np.diff(docs.indptr)
    share = np.repeat(np.minimum(0.5, _VIEW_WORDS / np.maximum(sizes, 1)).astype(np.float32), sizes)
    draws = rng.random(docs.nnz, dtype=np.float32)

    def view(chosen: np.ndarray) -> Counts:
        entries = np.flatnonzero(chosen)
        offsets = np.searchsorted(entries, docs.indptr)
        return sparse.csr_array((docs.data[entries], docs.indices[entries], offsets), shape=docs.shape)

    return view(draws < share), view(draws >= 1 - share)
