"""CSV and TSV."""

import re

from verify.corpora.columns import Choice, Column, asked_names, choose, spread
from verify.corpora.contents import Contents
from verify.corpora.headers import find_start
from verify.corpora.notes import amount, places, quoted, skipped
from verify.corpora.rows import NO_SEPARATOR, SEPARATORS, Row, check_separator, find_separator, split_rows


def read_table(
    lines: list[str],
    usual: str,
    separator: str | None,
    header: bool | None,
    text: Choice,
    label: Choice,
    notes: list[str],
) -> Contents:
    hint = re.fullmatch(r'"?sep=(.)"?', lines[0], re.IGNORECASE)  # Excel's
    if hint:
        lines = ["", *lines[1:]]
    separator = check_separator(separator) if separator else hint[1] if hint else find_separator(lines, usual)
    rows, blank = [], []
    for row in split_rows(lines, separator, notes):
        # In a table of one column, "" is how an empty document is written.
        if row.filled or lines[row.line - 1] == '""':
            rows.append(row)
        elif not (hint and row.line == 1):
            blank.append(row.line)
    if not rows:
        raise ValueError("has no documents")
    start, has_header = find_start(rows, header, asked_names(text) + asked_names(label))
    titles, first, rows = rows[:start], rows[start], rows[start + has_header :]
    name = {NO_SEPARATOR: "none", **{value: key for key, value in SEPARATORS.items()}}.get(separator, repr(separator))
    notes.append(f"separator: {name}; " + (f"header on line {first.line}" if has_header else "no header"))
    notes += [f"skipped line {row.line} as a title: {quoted(lines[row.line - 1])}" for row in titles]
    notes += skipped(blank, "blank row")
    if has_header:
        rows = _without_repeats(rows, first, notes)
    _check_widths(rows, first, name)
    names = [cell.strip() if has_header else None for cell in first.cells]
    return _contents(rows, names, text, label, notes)


def _contents(rows: list[Row], names: list[str | None], text: Choice, label: Choice, notes: list[str]) -> Contents:
    if not rows:
        raise ValueError("has a header and no documents")
    sample = [rows[index].cells for index in spread(len(rows))]
    columns = [Column(index + 1, name, [cells[index] for cells in sample]) for index, name in enumerate(names)]
    texts, labels = choose(columns, text, label, notes)
    return Contents(
        sources=[row.line for row in rows],
        texts=[" ".join(filter(None, (row.cells[column.number - 1] for column in texts))) for row in rows],
        labels=None if labels is None else [row.cells[labels.number - 1] for row in rows],
    )


def _without_repeats(rows: list[Row], header: Row, notes: list[str]) -> list[Row]:
    """Files joined with cat repeat their header."""

    def spelling(row: Row) -> list[str]:
        return [cell[:200].strip(' \ufeff"').lower() for cell in row.cells]

    names = spelling(header)
    repeats = {row.line for row in rows if spelling(row) == names} if len(names) > 1 else set()
    notes += skipped(sorted(repeats), "repeated header")
    return [row for row in rows if row.line not in repeats]


def _check_widths(rows: list[Row], first: Row, separator: str) -> None:
    """A row may differ from the first only by empty cells at its end."""
    width = len(first.cells)
    for row in rows:
        if len(row.cells) == width:
            continue
        if any(cell.strip() for cell in row.cells[width:] + first.cells[len(row.cells) :]):
            advice = f"quote text that has a {separator} in it" if len(row.cells) > width else "mend or remove it"
            raise ValueError(
                f"{places([row.line])} has {amount(len(row.cells), 'field')}, and line {first.line} has {width}: "
                f"{advice}, or give --separator, or --format lines"
            )
        row.cells.extend([""] * (width - len(row.cells)))
