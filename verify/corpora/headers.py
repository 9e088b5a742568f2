"""Where a table starts, and whether it has a header."""

from collections import Counter
from statistics import median

from verify.corpora.columns import is_known_name, is_number, name_key, spread, word_count
from verify.corpora.labels import class_key
from verify.corpora.rows import Row

_MOST_TITLES = 20
_NAME_WORDS = 4


def find_start(rows: list[Row], header: bool | None, asked: list[str]) -> tuple[int, bool]:
    """The index of the first row after any titles, and whether that row is a header.

    `asked` are the columns that the user named: a row that has them is the header.
    """
    sample = [rows[index] for index in spread(len(rows))]
    widths = Counter(len(row.cells) for row in sample)
    width = max(widths, key=lambda width: (widths[width], width))
    wanted = {name_key(name) for name in asked if not is_number(name)} - {"none"}
    full = max(2, median(row.filled for row in sample))
    for index, row in enumerate(rows[:_MOST_TITLES]):
        below = [other for other in sample if other.line > row.line and other.cells != row.cells]
        is_full = row.filled >= full and len(row.cells) >= width
        if header is not False and (row.filled > 1 or width == 1 or is_full) and _is_named(row, below, wanted):
            return index, True
        if is_full:
            if header is None and _stands_out(row, below):
                return index, True
            break
    start = next((i for i, row in enumerate(rows[:_MOST_TITLES]) if row.filled > 1 or len(row.cells) >= width), 0)
    if header and width > 1:
        start = next((i for i, row in enumerate(rows[:_MOST_TITLES]) if row.filled > 1), start)
    below = [row for row in sample if row.line > rows[start].line]
    return start, _stands_out(rows[start], below) if header is None else header


def _is_named(row: Row, below: list[Row], wanted: set[str]) -> bool:
    if wanted & set(map(name_key, row.cells)):
        return True
    return any(map(is_known_name, row.cells)) and _could_be_names(row, below)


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
    if any(cell and all(map(is_number, values)) for cell, values in columns):
        return True
    if not any(median(map(word_count, values)) >= max(4, 2 * word_count(cell)) for cell, values in columns):
        return False
    if any(len(set(values)) < len(values) and median(map(word_count, values)) < 3 for _, values in columns):
        return True
    raise ValueError(f"line {row.line} could be a header or a short document: give --header or --no-header")


def _column(rows: list[Row], index: int) -> list[str]:
    return [row.cells[index][:200] for row in rows if index < len(row.cells) and row.cells[index].strip()]
