"""The rows and columns of totals or means that a spreadsheet puts around a matrix of topics."""

import logging
import re
from collections.abc import Sequence

import numpy as np

from topicsim.data import Floats
from verify.corpora.notes import listed, quoted
from verify.corpora.totals import ADVICE, names_a_total

# How many rows stand before and after the body. A table may have both totals and means.
_MARGINS = ((0, 2), (2, 0), (1, 1), (0, 1), (1, 0))
_SIGNIFICANT = 0.01  # how far two numbers of three significant digits can be apart


def without_totals(values: Floats, topics: Sequence[str] = (), words: Sequence[str] = (), means: bool = True) -> Floats:
    """Leave out what both its name and its numbers show to be totals or means. Refuse what only one of them does."""
    if values.ndim != 2 or not values.size or not np.isfinite(values).all():  # `check_topics` names these faults
        return values
    topics, words = topics or [""] * len(values), words or [""] * values.shape[1]
    rows = _body(values, topics, "row", means)
    if named := [name for name in topics[rows] if names_a_total(name)]:
        raise ValueError(
            f"the row {quoted(named[0])} is named like totals or means, but is not the sum or the mean of the others: "
            "remove it, or if it is a topic, rename it"
        )
    values = values[rows]
    # Probabilities that sum to 1 have no column to spare.
    error = np.abs(values.sum(axis=1) - 1).max()
    if all(error <= np.abs(np.delete(values, end, axis=1).sum(axis=1) - 1).max() for end in (0, -1)) and error < 0.05:
        return values
    # Among words, "all" or "mean" is no evidence.
    words = ["" if word.islower() and word not in ("total", "sum") else word for word in words]
    columns = _body(values.T, words, "column", means and len(values) > 1)  # one number is often near a mean
    values, words = values[:, columns], words[columns]
    for end in (0, -1):
        if names_a_total(words[end]) and (2 * values[:, end] >= values.sum(axis=1)).all() and (values >= 0).all():
            raise ValueError(f"the column {quoted(words[end])} outweighs the others, so it could be totals: {ADVICE}")
    return values


def decimals(values: Floats, least: int = 0) -> int:
    return next((n for n in range(least, 12) if np.array_equal(values.round(n), values)), 12)


def _body(values: Floats, names: Sequence[str], what: str, means: bool) -> slice:
    for before, after in _MARGINS:
        body = slice(before, max(len(values) - after, 0))
        if not len(values[body]):
            continue
        margin = [*range(before), *range(body.stop, len(values))]
        named = {row: names_a_total(names[row]) for row in margin}
        # A topic can be the mean of others, and "topic 3" after "topic 2" is meant as one.
        series = {re.sub(r"\d+", "0", name) for name in names[body] if name}
        may_be_mean = {row: means and re.sub(r"\d+", "0", names[row]) not in series for row in margin}
        if not all(_summarises(values[row], values[body], named[row], may_be_mean[row]) for row in margin):
            continue
        if unnamed := [row for row in margin if not named[row]]:
            raise ValueError(
                f"{what} {unnamed[0] + 1} of {len(values)} is the sum or the mean of the others, "
                f"so it could be their totals: {ADVICE}"
            )
        skipped = listed([f"the {what} {quoted(names[row])}" for row in margin])
        logging.getLogger(__name__).warning(f"note: skipped {skipped} as the totals or means of the others")
        return body
    return slice(None)


def _summarises(row: Floats, others: Floats, named: bool, may_be_mean: bool) -> bool:
    """Without a name, the match must be too close for chance: like topics are all near their mean."""
    if not named and len(others) < 2:
        return False
    total, mean = others.sum(axis=0), others.mean(axis=0)
    if (named or np.abs(row - total).sum() < np.abs(total).sum() / 20) and _agrees(row, total, others, len(others)):
        return True
    if named or not may_be_mean:
        return named and _agrees(row, mean, others, 1)
    gap, spread = np.abs(row - mean).sum(), np.abs(others - mean).mean(axis=0).sum()
    small_counts = decimals(row) == 0 and gap > np.abs(mean).sum() / 20
    return bool(gap < spread / 4) and not small_counts and _agrees(row, mean, others, 1)


def _agrees(row: Floats, wanted: Floats, others: Floats, n_rounded: int) -> bool:
    rounding = (10.0 ** -decimals(row) + n_rounded * 10.0 ** -decimals(others)) / 2
    return bool((np.abs(row - wanted) < np.maximum(0.999 * rounding, _SIGNIFICANT * np.abs(wanted))).all())
