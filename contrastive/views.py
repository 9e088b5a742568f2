"""Splitting documents into two views, and the pairs of views that a critic trains on.

g* is a ratio at given lengths of the views. If a long x tended to come with a long z, as two halves of a document do,
a critic would learn g* times the odds ratio of the lengths. So training pairs are thinned to independent lengths.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse, stats

from topicsim.data import Counts, Floats, Ints, doc_lengths
from topicsim.kernels.compiling import kernel

_VIEW_WORDS = 32
_N_STRATA = 4
_LONGEST_CUT = 200  # words in a view
_TEST_BINS, _TEST_LEVEL = 16, 1e-3  # of the test for dependent lengths
_N_CANDIDATES = 6  # random documents tried for a pair of lengths, after the two that the lengths came from
_MAX_REUSES = 4  # how often, on average, a longest document may stand in for those that are too short


def split(docs: Counts, x_lengths: Ints, rng: np.random.Generator) -> tuple[Counts, Counts]:
    """Deal each document's words at random: `x_lengths` of them to x, and the rest to z."""
    lengths = doc_lengths(docs)
    owners = np.repeat(np.arange(len(lengths)), lengths)
    # Sorting these keys shuffles each document's tokens. The noise is under ½, so that rounding never moves a token
    # into the next document. A stable sort is the quickest on keys that are nearly in order.
    order = np.argsort(owners + rng.random(len(owners)) / 2, kind="stable")
    entries = np.repeat(np.arange(docs.nnz), docs.data)[order]
    in_x = np.arange(len(owners)) < np.repeat(np.cumsum(lengths) - lengths + x_lengths, lengths)
    x_counts = np.bincount(entries, in_x, docs.nnz).astype(np.int64)
    return _with_counts(docs, x_counts), _with_counts(docs, docs.data - x_counts)


def _with_counts(docs: Counts, counts: Ints) -> Counts:
    view = sparse.csr_array((counts, docs.indices, docs.indptr), shape=docs.shape, copy=True)
    view.eliminate_zeros()
    view.sum_duplicates()
    return view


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


@dataclass(frozen=True)
class ViewPairs:
    """Training documents, and the rule by which each epoch deals them into two views.

    `x` is each document's first view, or None if the documents are to be halved. With `resplit` only its length is
    kept, and the words are dealt afresh. `needs_thinning` says that the lengths of the two views depend on each other.
    """

    docs: Counts
    x: Counts | None
    resplit: bool
    needs_thinning: bool

    @classmethod
    def of_documents(cls, docs: Counts) -> "ViewPairs":
        return cls(docs, None, resplit=True, needs_thinning=len(np.unique(doc_lengths(docs))) > 1)

    @classmethod
    def of_views(cls, x: Counts, z: Counts, resplit: bool) -> "ViewPairs":
        return cls(x + z, x, resplit, needs_thinning=x.shape[0] > 0 and _are_dependent(doc_lengths(x), doc_lengths(z)))

    def __len__(self) -> int:
        return int(self.docs.shape[0])

    @property
    def n_strata(self) -> int:
        """Row i is in stratum i mod `n_strata`, and a false pair joins two rows of one stratum. Halves need one."""
        return min(_N_STRATA, len(self) // 2) if self.needs_thinning and self.x is not None else 1

    def take(self, rows: Ints) -> "ViewPairs":
        return replace(self, docs=self.docs[rows], x=None if self.x is None else self.x[rows])

    def deal(self, rng: np.random.Generator) -> tuple[Counts, Counts]:
        """Both views, in a new order of documents."""
        shuffled = self.take(rng.permutation(len(self)))
        docs, x, lengths = shuffled.docs, shuffled.x, doc_lengths(shuffled.docs)
        # An odd word always goes to x. If it went to either view, a short x would tell of a long z.
        x_lengths = (lengths + 1) // 2 if x is None else doc_lengths(x)
        if not self.needs_thinning:
            return split(docs, x_lengths, rng) if x is None or self.resplit else (x, docs - x)
        rows, x_lengths, z_lengths = _independent_lengths(
            x_lengths, lengths - x_lengths, self.resplit, self.n_strata, rng
        )
        if x is None or self.resplit:
            x, rest = split(docs[rows], x_lengths, rng)
        else:
            x, rest = split(x[rows], x_lengths, rng)[0], (docs - x)[rows]
        return x, split(rest, z_lengths, rng)[0]

    def reference(self, rng: np.random.Generator) -> Counts:
        """Views z for normalising an InfoNCE critic. They are the last stratum's, which meet an x of every length."""
        step = self.n_strata
        return sparse.vstack([self.deal(rng)[1][step - 1 :: step] for _ in range(step)], format="csr")


class Cutter:
    """Cuts views of any lengths afresh from the documents. That is right only where the words are exchangeable.

    `lengths` has a row for each pair of lengths that the documents' own views have. It leaves out empty views, and the
    longest tenth, which too few documents could supply.
    """

    def __init__(self, pairs: ViewPairs, rng: np.random.Generator) -> None:
        docs = pairs.docs[np.argsort(doc_lengths(pairs.docs), kind="stable")]
        self._words, self._totals = np.repeat(docs.indices.astype(np.int64), docs.data), doc_lengths(docs)
        self._starts = np.cumsum(self._totals) - self._totals
        lengths = np.column_stack([doc_lengths(view) for view in pairs.deal(rng)]).clip(max=_LONGEST_CUT)
        lengths = lengths[lengths.min(axis=1) > 0]
        totals = lengths.sum(axis=1)
        self.lengths = lengths[totals <= np.quantile(totals, 0.9)] if len(lengths) else lengths

    def cut(self, n_docs: int, x_length: int, z_length: int, rng: np.random.Generator) -> list[Ints]:
        """The words of x and of z. Each row comes from a random document that has enough words for both."""
        rows = rng.integers(np.searchsorted(self._totals, x_length + z_length), len(self._totals), n_docs)
        uniforms = rng.random((n_docs, x_length + z_length))
        return np.hsplit(_draw_words(self._words, self._starts[rows], self._totals[rows], uniforms), [x_length])


@kernel
def _draw_words(words: Ints, starts: Ints, lengths: Ints, uniforms: Floats) -> Ints:
    """The first steps of a Fisher-Yates shuffle of each document, in place."""
    drawn = np.empty(uniforms.shape, np.int64)
    for row, start in enumerate(starts):
        for step in range(uniforms.shape[1]):
            here, there = start + step, start + step + int(uniforms[row, step] * (lengths[row] - step))
            words[here], words[there] = words[there], words[here]
            drawn[row, step] = words[here]
    return drawn


def _are_dependent(x_lengths: Ints, z_lengths: Ints) -> bool:
    """Pearson's χ² test of the binned lengths.

    A dependence too weak for it to detect adds about 1/n_docs to the odds error, no more than a critic's own noise.
    """
    ranks = (stats.rankdata(lengths, "dense") - 1 for lengths in (x_lengths, z_lengths))
    table = stats.contingency.crosstab(*(rank * _TEST_BINS // (rank.max() + 1) for rank in ranks)).count
    return bool(stats.chi2_contingency(table).pvalue < _TEST_LEVEL)


def _independent_lengths(
    x_lengths: Ints, z_lengths: Ints, resplit: bool, n_strata: int, rng: np.random.Generator
) -> Ints:
    """For each new pair, the row of its document and the lengths of its x and its z: shape (3, n_docs).

    Pair i is in stratum i mod `n_strata`, and lengths are independent within a stratum. Where a long x comes with a
    short z, no document has both long. So the first stratum keeps the longest z, and the last the longest x.
    """
    x_ranks, z_ranks = (np.log(stats.rankdata(lengths, "max")) for lengths in (x_lengths, z_lengths))
    plan = np.empty((3, len(x_lengths)), dtype=np.int64)
    for stratum in range(n_strata):
        lean, places = (stratum + 0.5) / n_strata, np.s_[:, stratum::n_strata]
        longest_first = np.argsort(-lean * x_ranks - (1 - lean) * z_ranks, kind="stable")
        plan[places] = _capped_plan(x_lengths, z_lengths, resplit, longest_first, rng)[places]
    return plan


def _capped_plan(
    x_lengths: Ints, z_lengths: Ints, resplit: bool, longest_first: Ints, rng: np.random.Generator
) -> Ints:
    """Joins each x's length with that of a random z, and finds a document that has enough words for both.

    If too few documents are long enough, all lengths are capped at those of one document, the longest that leaves
    enough others. Halves never need a cap. Only with `resplit` may a word of one view go to the other.
    """

    def supplies(rows: Ints, for_x: Ints, for_z: Ints) -> np.ndarray:
        spare_x, spare_z = x_lengths[rows] - for_x, z_lengths[rows] - for_z
        return np.asarray(spare_x + spare_z >= 0 if resplit else (spare_x >= 0) & (spare_z >= 0))

    own, partners = np.arange(len(x_lengths)), rng.permutation(len(x_lengths))
    candidates = [partners, *rng.integers(len(own), size=(_N_CANDIDATES, len(own)))]
    capping = longest_first[2 ** np.arange(len(own).bit_length()) - 1]
    for x_cap, z_cap in [*zip(x_lengths[capping], z_lengths[capping], strict=True), (x_lengths.min(), z_lengths.min())]:
        rows, wanted = own, (np.minimum(x_lengths, x_cap), np.minimum(z_lengths[partners], z_cap))
        for others in candidates:
            rows = np.where(supplies(rows, *wanted), rows, others)
        too_short, long_enough = ~supplies(rows, *wanted), np.flatnonzero(supplies(own, x_cap, z_cap))
        if too_short.sum() <= _MAX_REUSES * len(long_enough):
            break
    rows[too_short] = rng.choice(long_enough, too_short.sum())
    return np.stack([rows, *wanted])
