"""Views whose lengths say nothing about each other.

g* is a ratio at given lengths. If a long x came with a long z, a critic would learn g* times the odds of the lengths.
"""

import numpy as np
from scipy import stats

from topicsim.data import Ints

_BINS, _LEVEL = 16, 1e-3
_TRIES = 6  # random documents that are asked for a pair of lengths, after the two that the lengths came from
_MOST_REUSES = 4  # of the documents that are long enough for every pair, on average


def are_dependent(x_lengths: Ints, z_lengths: Ints) -> bool:
    """Pearson's test. What it misses is of the order of 1/n_docs in the odds error, as a critic's own noise is."""
    ranks = (stats.rankdata(lengths, "dense") - 1 for lengths in (x_lengths, z_lengths))
    table = stats.contingency.crosstab(*(rank * _BINS // (rank.max() + 1) for rank in ranks)).count
    return bool(stats.chi2_contingency(table).pvalue < _LEVEL)


def independent_lengths(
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
    """Each x's length with that of a random z, and a document that has the words for both.

    Lengths are capped at those of one document, as long a one as leaves enough documents to supply them. For halves
    that is the longest, so nothing is capped. Only `resplit` lets a word of one view go to the other.
    """

    def supplies(rows: Ints, for_x: Ints, for_z: Ints) -> np.ndarray:
        spare_x, spare_z = x_lengths[rows] - for_x, z_lengths[rows] - for_z
        return np.asarray(spare_x + spare_z >= 0 if resplit else (spare_x >= 0) & (spare_z >= 0))

    own, partners = np.arange(len(x_lengths)), rng.permutation(len(x_lengths))
    candidates = [partners, *rng.integers(len(own), size=(_TRIES, len(own)))]
    capping = longest_first[2 ** np.arange(len(own).bit_length()) - 1]
    for x_cap, z_cap in [*zip(x_lengths[capping], z_lengths[capping], strict=True), (x_lengths.min(), z_lengths.min())]:
        rows, wanted = own, (np.minimum(x_lengths, x_cap), np.minimum(z_lengths[partners], z_cap))
        for others in candidates:
            rows = np.where(supplies(rows, *wanted), rows, others)
        too_short, long_enough = ~supplies(rows, *wanted), np.flatnonzero(supplies(own, x_cap, z_cap))
        if too_short.sum() <= _MOST_REUSES * len(long_enough):
            break
    rows[too_short] = rng.choice(long_enough, too_short.sum())
    return np.stack([rows, *wanted])
