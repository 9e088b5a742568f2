"""The rows of totals or means that a spreadsheet puts above or below a table of documents or of counts."""

import re
from collections import Counter
from collections.abc import Callable
from decimal import Decimal

import numpy as np

from topicsim.data import Counts
from verify.corpora.columns import is_number, word_count
from verify.corpora.corpus import Contents
from verify.corpora.labels import class_key
from verify.corpora.notes import skipped

_NAME = re.compile(
    r"(grand |sub ?|col |column |row )?(total|sum|mean|average|avg|median|all|overall)s?|(\w+ ){1,3}total"
    r"|gesamt(ergebnis)?|summe|mittelwert|total général|somme|moyenne|suma|promedio|totale|totaal"
)
_LONGEST_NAME = 3  # words
_FEWEST_ADDED = 3  # two whole numbers often add up to a third by chance
ADVICE = "remove it, or if it is real, move it to the middle of the table"


def names_a_total(cell: str) -> bool:
    return len(cell) < 50 and _NAME.fullmatch(" ".join(re.findall(r"[^\W_]+", cell.casefold()))) is not None


def without_totals(contents: Contents, cells: Callable[[int], list[str]], notes: list[str]) -> Contents:
    """`cells` gives every cell of a document's row. A row that may be either a document or a total is refused."""
    texts, size = contents.texts or [], len(contents.sources)
    labels = contents.labels or [""] * size
    ends = {row for row in (0, 1, size - 2, size - 1) if 0 <= row < size}
    short = {row for row in ends if word_count(texts[row]) <= _LONGEST_NAME}
    unsure = {row for row in short if any(map(names_a_total, cells(row))) or not word_count(texts[row])}
    unsure |= {row for row, text in enumerate(texts) if not text.strip()}
    sure = [row for row in range(size) if row not in unsure]
    classes = Counter[str]()
    for spelling, uses in Counter(labels[row] for row in sure).items():
        classes[class_key(spelling)] += uses
    totals = set()
    for row in sorted(ends | unsure) if sure else ():
        words = [cell for cell in cells(row) if word_count(cell) and class_key(cell)]
        named, length, label = any(map(names_a_total, words)), word_count(texts[row]), class_key(labels[row])
        in_a_class = bool(label) and classes[label] > (row not in unsure)  # "average" can be one
        if not named and (in_a_class or length > _LONGEST_NAME):
            continue
        # In a likely document, a number that is near the mean is too common to be a sign.
        means = not in_a_class and (not length or (named and length <= _LONGEST_NAME))
        adds_up = row in ends and _adds_up(cells(row), [cells(other) for other in sure if other != row], means)
        if not in_a_class and len(words) == named and (adds_up or (named and not length)):
            totals.add(row)
        elif adds_up or (named and means and row in ends and len(cells(row)) > 1):
            raise ValueError(f"line {contents.sources[row]} could be a document or a row of totals or means: {ADVICE}")
    notes += skipped([int(contents.sources[row]) for row in sorted(totals)], "totals row")
    kept = [row for row in range(size) if row not in totals]
    return Contents(
        sources=[contents.sources[row] for row in kept],
        texts=[texts[row] for row in kept],
        labels=contents.labels and [labels[row] for row in kept],
    )


def _adds_up(row: list[str], others: list[list[str]], means: bool) -> bool:
    """Whether a number in the row is the sum or the mean of its column, up to rounding."""
    for index, cell in enumerate(row):
        column = [other[index] for other in others if _is_amount(other[index])] if _is_amount(cell) else []
        for found, *values in _readings([cell, *column]) if len(column) >= _FEWEST_ADDED else ():
            total, rounding = sum(values, Decimal()), sum(map(_rounding, values), Decimal())
            # Whole numbers are taken for counts, which are exact.
            slack = _rounding(found) + (rounding if any(value % 1 for value in values) else 0)
            if sum(map(bool, values)) >= _FEWEST_ADDED and abs(found - total) <= min(slack, abs(total) / 20):
                return True
            if (means or found % 1) and len(set(values)) > 1 and abs(found - total / len(values)) <= _rounding(found):
                return True
    return False


def _is_amount(cell: str) -> bool:
    return len(cell) < 25 and is_number(re.sub(r"[\s$€£%,]", "", cell))


def _readings(cells: list[str]) -> list[list[Decimal]]:
    """With commas as marks of thousands, and as decimal commas."""
    bare = [re.sub(r"[\s$€£%]", "", cell) for cell in cells]
    spellings = ([cell.replace(",", mark) for cell in bare] for mark in ("", "."))
    return [list(map(Decimal, spelling)) for spelling in spellings if all(map(is_number, spelling))]


def _rounding(value: Decimal) -> Decimal:
    return Decimal("0.5").scaleb(int(value.as_tuple().exponent))


def refuse_totals(counts: Counts) -> None:
    """Documents and words have no names here, so a total cannot be told from a real one."""
    for what, matrix in (("document", counts), ("word", counts.T.tocsr())):
        totals, sizes = matrix.sum(axis=0), np.diff(matrix.indptr)
        if np.count_nonzero(sizes) <= _FEWEST_ADDED or np.count_nonzero(totals) < _FEWEST_ADDED:
            continue
        for place, row in (("first", 0), ("last", len(sizes) - 1)):
            if np.array_equal(2 * matrix[[row]].toarray()[0], totals):
                raise ValueError(f"the {place} {what} is the sum of the others, so it could be their totals: {ADVICE}")
