"""Where a table starts, and whether it has a header."""

from collections import Counter
from itertools import accumulate, pairwise
from statistics import median

from verify.corpora.columns import SURE_BODIES, is_known_name, is_number, name_key, spread, word_count
from verify.corpora.labels import class_key
from verify.corpora.rows import Row

_MOST_TITLES = 20
_MOST_FULL_TITLES = 3
_NAME_WORDS = 4


def find_start(rows: list[Row], header: bool | None, asked: list[str]) -> tuple[int, bool]:
    """The index of the first row after any titles, and whether that row is a header.

    `asked` are the columns that the user named: a row that has them is the header.
    """
    sample = [rows[index] for index in spread(len(rows))]
    widths = Counter(len(row.cells) for row in sample)
    width = max(widths, key=lambda width: (widths[width], width))
    filled = median(row.filled for row in sample)
    wanted = {name_key(name) for name in asked if not is_number(name)} - {"none"}
    top = rows[:_MOST_TITLES]

    def below(row: Row) -> list[Row]:
        return [other for other in sample if other.line > row.line and other.cells != row.cells]

    def is_title(index: int) -> bool:
        row = top[index]
        if row.filled != 1 or not row.cells[0].strip() or len(row.cells) < width:
            return row.filled == 1 and len(row.cells) < width
        # A spreadsheet pads a title with empty cells, like a document that has no label.
        first = _column(below(row), 0)
        among_classes = len(set(first)) <= len(first) / 2 and row.cells[0] not in first
        gaps = [after.line > before.line + 1 for before, after in pairwise(top[index:])]
        return filled > 1 and (bool(header) or among_classes or (any(gaps[:2]) and not any(gaps[2:])))

    if header is not False:
        # A title may have a comma in it, or be "Date,2024-05-01": the most familiar row is the header.
        full = list(accumulate(row.filled >= filled and len(row.cells) >= width for row in top))
        scores = [
            _familiarity(row, below(row), wanted)
            if above <= _MOST_FULL_TITLES and (row.filled > 1 or filled <= 1 or not row.cells[0].strip())
            else 0
            for row, above in zip(top, [0, *full], strict=False)
        ]
        best = scores.index(max(scores))
        if scores[best] > (1 if best and full[best - 1] else 0):
            return best, True
    start = next((index for index in range(len(top)) if not is_title(index)), 0)
    return start, _stands_out(rows[start], below(rows[start])) if header is None else header


def _familiarity(row: Row, below: list[Row], wanted: set[str]) -> int:
    known = sum(map(is_known_name, row.cells))
    asked = len(wanted & set(map(name_key, row.cells)))
    known += any(name_key(cell) in SURE_BODIES for cell in row.cells)
    return 2 * asked + (known if known and _could_be_names(row, below) else 0)


def _could_be_names(row: Row, below: list[Row]) -> bool:
    """Names are short, are not numbers, and do not come again in their columns as a class does."""
    names = [name_key(cell) for cell in row.cells]
    others = [other for other in below if [name_key(cell[:99]) for cell in other.cells] != names]
    return not any(
        is_number(cell) or word_count(cell) > _NAME_WORDS or class_key(cell) in map(class_key, _column(others, index))
        for index, cell in enumerate(row.cells)
        if cell.strip() and class_key(cell)
    )


def _stands_out(row: Row, below: list[Row]) -> bool:
    """Whether a row with no familiar name is a header all the same."""
    cells = [cell.strip() for cell in row.cells]
    numbered = cells[1:] if cells[0] == "" else cells
    if below and numbered == [str(number) for number in range(len(numbered))]:  # pandas, for unnamed columns
        return True
    if not below or not _could_be_names(row, below):
        return False
    columns = [(cell, values) for index, cell in enumerate(cells) if (values := _column(below, index))]
    if any(class_key(cell) and all(map(is_number, values)) for cell, values in columns):
        return True
    if not any(median(map(word_count, values)) >= max(4, 2 * word_count(cell)) for cell, values in columns):
        return False
    classes = any(len(set(values)) < len(values) and median(map(word_count, values)) < 3 for _, values in columns)
    if classes and max(map(word_count, cells)) < 3:
        return True
    raise ValueError(f"line {row.line} could be a header or a short document: give --header or --no-header")


def _column(rows: list[Row], index: int) -> list[str]:
    return [row.cells[index][:200] for row in rows if index < len(row.cells) and row.cells[index].strip()]
