"""CSV and TSV."""

import re
from itertools import islice, pairwise

from verify.corpora import limits
from verify.corpora.columns import Choice, Column, asked_names, choose, is_known_name, is_number, spread
from verify.corpora.corpus import Contents
from verify.corpora.headers import find_start
from verify.corpora.labels import class_key
from verify.corpora.notes import amount, places, quoted, skipped
from verify.corpora.rows import SEPARATORS, Row, find_separator, split_rows
from verify.corpora.totals import names_a_total, without_totals

_NO_SEPARATOR = "\0"  # for a single column, whose commas need no quotes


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
    separator = _check_separator(separator) if separator else hint[1] if hint else _guess_separator(lines, usual)
    rows, blank, starts = [], [], []
    for row in split_rows(lines, separator):
        limits.check(len(row.cells), limits.COLUMNS, f"columns on line {row.line}")
        starts.append(row.line)
        # In a table of one column, "" is how an empty document is written.
        if row.filled or lines[row.line - 1] == '""':
            rows.append(row)
        elif not (hint and row.line == 1):
            blank.append(row.line)
    if long := [line for line, after in pairwise([*starts, len(lines) + 1]) if after > line + 1]:
        notes.append(f"{amount(len(long), 'row')} with line breaks inside quotes ({places(long)})")
    if not rows:
        raise ValueError("has no documents")
    start, has_header = find_start(rows, header, asked_names(text) + asked_names(label))
    titles, first, rows = rows[:start], rows[start], rows[start + has_header :]
    name = {_NO_SEPARATOR: "none", **{value: key for key, value in SEPARATORS.items()}}.get(separator, repr(separator))
    notes.append(f"separator: {name}; " + (f"header on line {first.line}" if has_header else "no header"))
    notes += [f"skipped line {row.line} as a title: {quoted(lines[row.line - 1])}" for row in titles]
    notes += skipped(blank, "blank row")
    if has_header:
        rows = _without_repeats(rows, first, notes)
    _check_widths(rows, first, name)
    names = [cell.strip() if has_header else None for cell in first.cells]
    if not rows:
        raise ValueError("has a header and no documents")
    sample = [rows[index].cells for index in spread(len(rows))]
    columns = [Column(index + 1, name, [cells[index] for cells in sample]) for index, name in enumerate(names)]
    texts, labels = choose(columns, text, label, notes)
    if has_header and _is_units(columns) and not any(map(names_a_total, rows[0].cells)):
        notes += skipped([rows.pop(0).line], "units row")
    contents = Contents(
        sources=[row.line for row in rows],
        texts=[" ".join(filter(None, (row.cells[column.number - 1] for column in texts))) for row in rows],
        labels=None if labels is None else [row.cells[labels.number - 1] for row in rows],
    )
    return without_totals(contents, lambda index: rows[index].cells[: len(names)], notes)


def _check_separator(separator: str) -> str:
    found = (SEPARATORS | {"\\t": "\t", "space": " "}).get(separator.lower(), separator)
    if len(found) != 1 or found in '"\r\n':
        raise ValueError(f"--separator must be one character or tab, not {separator!r}")
    return found


def _guess_separator(lines: list[str], usual: str) -> str:
    named = any(map(is_known_name, islice(filter(str.strip, lines), 3)))  # as a single column is
    found = find_separator(lines, (usual, *SEPARATORS.values()), least_share=0.9 if named else 0.5)
    return found or (_NO_SEPARATOR if named else usual)


def _without_repeats(rows: list[Row], header: Row, notes: list[str]) -> list[Row]:
    """Files joined with cat repeat their header."""

    def spelling(row: Row) -> list[str]:
        return [cell[:200].strip(' \ufeff"').lower() for cell in row.cells]

    names = spelling(header)
    repeats = {row.line for row in rows if spelling(row) == names} if len(names) > 1 else set()
    notes += skipped(sorted(repeats), "repeated header")
    return [row for row in rows if row.line not in repeats]


def _is_units(columns: list[Column]) -> bool:
    """Whether the first row has units, or dashes for none, above columns of numbers, and no word or number besides."""
    numeric = [column for column in columns if len(column.filled) > 2 and all(map(is_number, column.filled[1:]))]
    units = [column.sample[0] for column in numeric if class_key(column.sample[0])]
    rest = "".join(column.sample[0] for column in columns if column not in numeric)
    return bool(units) and not any(map(is_number, units)) and not any(map(str.isalnum, rest))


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
