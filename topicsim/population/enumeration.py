"""List every bag of words of a given length, and build a topic model's table from them."""

from collections.abc import Callable
from itertools import combinations_with_replacement

import numpy as np
from scipy import sparse
from scipy.special import gammaln

from topicsim.combinatorics import compositions, n_compositions
from topicsim.data import Counts, Floats, Ints
from topicsim.limits import require_memory
from topicsim.population.label import BoundLabel
from topicsim.population.table import Table

_MAX_BAG_ENTRIES, _MOST_LISTED_WORDS = 5 * 10**7, 300_000


class InconsistentModel(ValueError):
    """A model whose own probabilities do not add up."""

    TOLERANCE = 1e-9

    def __init__(self, total: float) -> None:
        super().__init__(total)
        self.total = total

    def __str__(self) -> str:
        return f"model: log_prob and log_odds give a joint law that sums to {self.total:.10g}, not 1"


class Enumeration:
    """The table of a model and a label at fixed view lengths.

    With `merge`, words that neither the topics nor the label tell apart count as one, and the first
    of them stands for the rest. That loses nothing for g*, and makes the table far smaller. It does
    not serve other critics, which may tell those words apart.
    """

    def __init__(self, label: BoundLabel, lengths: tuple[int, int], merge: bool) -> None:
        self._label, self._lengths = label, lengths
        model = label.model
        identity = label.word if merge else np.arange(model.vocab_size)
        # As strings of bytes, which sort far faster than columns. Adding 0 turns −0 into 0.
        columns = np.ascontiguousarray(np.vstack([model.topics, identity]).T + 0.0)
        _, first, classes, sizes = np.unique(columns.view(f"V{columns[0].nbytes}").ravel(), True, True, True)
        order = np.argsort(first)
        self._words: Ints = first[order]
        self._class_sizes: Ints = sizes[order]
        self._stand_ins: Ints = first[classes]

    @property
    def shape(self) -> tuple[int, int]:
        rows, columns = (n_compositions(length, len(self._words)) for length in self._lengths)
        return rows, columns

    def fits(self, max_cells: int) -> bool:
        rows, columns = self.shape
        return rows * columns <= max_cells and max(rows, columns) * len(self._words) <= _MAX_BAG_ENTRIES

    def table(self) -> Table:
        (x, log_x), (z, log_z) = (self.bags(length) for length in self._lengths)
        require_memory(f"max_cells: a table of {len(log_x):,} × {len(log_z):,} views", 40 * len(log_x) * len(log_z))
        log_odds = self._label.model.log_odds(x, z)
        joint = np.exp(log_x[:, None] + log_z + log_odds)
        if not abs(joint.sum() - 1) <= InconsistentModel.TOLERANCE:
            raise InconsistentModel(float(joint.sum()))
        return Table(joint, self._label.given_all_pairs(x, z, log_odds), x, z)

    def stand_ins(self, docs: Counts) -> Counts:
        """The documents, with each word replaced by the one that stands for it."""
        return sparse.csr_array((docs.data, self._stand_ins[docs.indices], docs.indptr), docs.shape, copy=True)

    def bags(self, length: int) -> tuple[Counts, Floats]:
        """The possible views of this length, and the log of each one's total probability."""
        model, n_classes = self._label.model, len(self._words)
        if 0 < length < n_classes:  # the same rows, without their many zeros
            words = np.array(list(combinations_with_replacement(range(n_classes), length)))
            rows = np.arange(len(words)).repeat(length)
            bags = sparse.csr_array((np.ones(words.size, np.int64), (rows, words.ravel())))
        else:
            bags = sparse.csr_array(compositions(length, n_classes))
        docs = sparse.csr_array((bags.data, self._words[bags.indices], bags.indptr), (bags.shape[0], model.vocab_size))
        repeats = sparse.csr_array((gammaln(bags.data + 1), bags.indices, bags.indptr), bags.shape).sum(axis=1)
        log_mass = model.log_prob(docs) + gammaln(length + 1) - repeats + bags @ np.log(self._class_sizes)
        possible = np.flatnonzero(~np.isneginf(log_mass))
        return docs[possible], log_mass[possible]


def row_finder(views: Counts) -> Callable[[Counts], Ints]:
    """A function that gives the row of each of some documents among these views."""

    def keys(docs: Counts) -> list[tuple[int, ...]]:
        lists = docs.tolil()
        return [(*words, *counts) for words, counts in zip(lists.rows, lists.data, strict=True)]

    rows = {key: row for row, key in enumerate(keys(views))}
    return lambda docs: np.array([rows[key] for key in keys(docs)], dtype=np.int64)


def few_views(label: BoundLabel, length: int) -> tuple[Counts, Floats] | None:
    """`Enumeration.bags`, with interchangeable words as one; or None if they are too many to sum over in a second."""
    enumeration = Enumeration(label, (length, 0), merge=True)
    return enumeration.bags(length) if enumeration.shape[0] * length <= _MOST_LISTED_WORDS else None
