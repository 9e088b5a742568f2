"""Splitting a table into rows of cells, for corpora and for files of topics."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import dropwhile, islice
from typing import NamedTuple

from verify.corpora import limits
from verify.corpora.columns import is_known_name

SEPARATORS = {"tab": "\t", "bar": "|", "comma": ",", "semicolon": ";"}  # the rarest in prose wins a tie
_SAMPLE = 200
_QUOTED = re.compile(r'"[^"]*+(?:""[^"]*+)*+"')
_PUNCTUATION = re.compile(r"[,;] |(?<![\d.,])\d+,\d+(?![\d.,])")  # of a sentence, or a decimal comma


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(bool(cell) and not cell.isspace() for cell in self.cells)


def fit(lines: list[str], separator: str) -> tuple[bool, float]:
    """Whether this separator shows a familiar header, and the share of the first rows that it splits alike."""
    rows: list[tuple[int, list[str]]] = []
    with suppress(ValueError):
        start = islice(split_rows(lines[: 50 * _SAMPLE], separator, strict=False), _SAMPLE)
        rows.extend((len(row.cells), row.cells[:50]) for row in start if row.filled)
    times, width = max(((times, width) for width, times in Counter(n for n, _ in rows).items()), default=(0, 0))
    has_header = any(sum(map(is_known_name, cells)) > 1 for n, cells in rows[:10] if n == width)
    return has_header, times / len(rows) if width > 1 else 0.0


def find_separator(lines: list[str], candidates: Iterable[str], least_share: float) -> str | None:
    """CleverCSV chooses among the candidates that make a table at all. Left alone, it splits a column of prose."""
    from clevercsv.detect_pattern import pattern_score
    from clevercsv.dialect import SimpleDialect

    fits = {mark: fit(lines, mark) for mark in candidates}
    marks = [mark for mark in fits if fits[mark][0]] or [mark for mark in fits if fits[mark][1] >= least_share]
    sample = _PUNCTUATION.sub("x", "\n".join(filter(str.strip, lines[:_SAMPLE]))[: 2**20])
    return max(marks, key=lambda mark: pattern_score(sample, SimpleDialect(mark, '"', "")), default=None)


def split_rows(lines: list[str], separator: str, strict: bool = True) -> Iterator[Row]:
    if separator == "\t" and _is_a_row_a_line(lines):
        for number, line in enumerate(lines, 1):
            yield Row(number, [c[1:-1].replace('""', '"') if _QUOTED.fullmatch(c) else c for c in line.split("\t")])
        return
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=separator, strict=strict, skipinitialspace=True)
    while (start := reader.line_num + 1) <= len(lines):
        usual_limit = csv.field_size_limit(limits.FIELD_CHARACTERS)  # it is the whole process's
        try:
            cells = next(reader)
        except csv.Error as error:
            long = f"a field past the limit of {limits.FIELD_CHARACTERS:,} characters"
            cause = long if "field limit" in str(error) else 'a quote inside a quoted field that is not doubled ("")'
            raise ValueError(f"line {start} has an unclosed quote, or {cause}") from None
        finally:
            csv.field_size_limit(usual_limit)
        yield Row(start, cells)


def _is_a_row_a_line(lines: list[str]) -> bool:
    """Most programs write TSV with no quoting, and there a text that opens with a quote must not swallow rows."""
    rows = dropwhile(lambda line: "\t" not in line and not line.startswith('"'), lines)  # titles come before
    tabs = {line.count("\t") for line in rows if line.strip()}
    return len(tabs) == 1 and tabs != {0}
