"""Splitting CSV and TSV into rows of cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import dropwhile, islice
from typing import NamedTuple

from verify.corpora import limits
from verify.corpora.columns import is_known_name
from verify.corpora.notes import amount, places

SEPARATORS = {"tab": "\t", "bar": "|", "comma": ",", "semicolon": ";"}  # the rarest in prose wins a tie
NO_SEPARATOR = "\0"  # for a single column, whose commas need no quotes
_SAMPLE = 200
_QUOTED = re.compile(r'"[^"]*+(?:""[^"]*+)*+"')


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(bool(cell) and not cell.isspace() for cell in self.cells)


class Fit(NamedTuple):
    """How well a separator explains the start of a file. Larger is better."""

    has_header: bool
    share: float  # of the rows, with the usual number of cells
    tight: float  # share of its uses with no space after, unlike the commas of a sentence


def check_separator(separator: str) -> str:
    found = (SEPARATORS | {"\\t": "\t", "space": " "}).get(separator.lower(), separator)
    if len(found) != 1 or found in '"\r\n':
        raise ValueError(f"--separator must be one character or tab, not {separator!r}")
    return found


def fit(lines: list[str], separator: str) -> Fit:
    rows: list[Row] = []
    with suppress(ValueError):
        rows.extend(
            row for row in islice(_split(lines[: 50 * _SAMPLE], separator, strict=False), _SAMPLE) if row.filled
        )
    widths = Counter(len(row.cells) for row in rows)
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    named = any(sum(map(is_known_name, row.cells[:50])) > 1 for row in rows[:10] if len(row.cells) == width)
    start = "\n".join(line[:1000] for line in lines[:_SAMPLE])
    tight = 1 - start.count(f"{separator} ") / max(1, start.count(separator))
    return Fit(named, widths[width] / len(rows), tight) if width > 1 else Fit(named, 0.0, 0.0)


def find_separator(lines: list[str], usual: str) -> str:
    """The best fit, and among equals the `usual` one."""
    fits = {separator: fit(lines, separator) for separator in (usual, *SEPARATORS.values())}
    for separator in fits:
        # Where a closing quote is followed by this, it is not a comma that happens to be in every sentence.
        if fits[separator].share and not _parses(lines, separator):
            fits[separator] = fits[separator]._replace(share=0.99 * fits[separator].share)
    best = max(fits, key=fits.__getitem__)
    named = any(map(is_known_name, islice(filter(str.strip, lines), 3)))
    if named and not fits[best].has_header and fits[best].share < 0.9:
        return NO_SEPARATOR
    return best if fits[best].has_header or fits[best].share >= 0.5 else usual


def split_rows(lines: list[str], separator: str, notes: list[str]) -> list[Row]:
    rows = list(_split(lines, separator, strict=True))
    ends = [*(row.line for row in rows[1:]), len(lines) + 1]
    if long := [row.line for row, end in zip(rows, ends, strict=True) if end > row.line + 1]:
        notes.append(f"{amount(len(long), 'row')} with line breaks inside quotes ({places(long)})")
    return rows


def _parses(lines: list[str], separator: str) -> bool:
    try:
        list(islice(_split(lines[: 50 * _SAMPLE], separator, strict=True), _SAMPLE))
    except ValueError:
        return False
    return True


def _split(lines: list[str], separator: str, strict: bool) -> Iterator[Row]:
    if separator == "\t" and _is_a_row_a_line(lines):
        for number, line in enumerate(lines, 1):
            cells = line.split("\t", limits.COLUMNS)
            limits.check(len(cells), limits.COLUMNS, f"columns on line {number}")
            yield Row(number, [c[1:-1].replace('""', '"') if _QUOTED.fullmatch(c) else c for c in cells])
        return
    csv.field_size_limit(max(csv.field_size_limit(), limits.FIELD_CHARACTERS))
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=separator, strict=strict, skipinitialspace=True)
    start = 1
    try:
        for cells in reader:
            limits.check(len(cells), limits.COLUMNS, f"columns on line {start}")
            yield Row(start, cells)
            start = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise ValueError(
                f"line {start} has an unclosed quote, or a field past the limit of "
                f"{limits.FIELD_CHARACTERS:,} characters"
            ) from None
        raise ValueError(
            f'line {start} has an unclosed quote, or a quote inside a quoted field that is not doubled ("")'
        ) from None


def _is_a_row_a_line(lines: list[str]) -> bool:
    """Most programs write TSV with no quoting, and there a text that opens with a quote must not swallow rows."""
    rows = dropwhile(lambda line: "\t" not in line and not line.startswith('"'), lines)  # titles come before
    tabs = {line.count("\t") for line in rows if line.strip()}
    return len(tabs) == 1 and tabs != {0}
