"""results.csv: written a row at a time, and safe to open in a spreadsheet."""

import csv
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from verify.runner.store import Row
from verify.sweeps.columns import COLUMNS, FREE_TEXT, PARAMETER

# What a spreadsheet would take for a formula, a number, a date or a truth value; and our own mark.
_NOT_TEXT = re.compile(r"[=+\-@'＝＋－＠]|[\d.][\d\s.,:/e%+-]*$|(true|false)$", re.IGNORECASE)
_ROWS_AT_A_TIME = 2000
# Before 3.1, pandas may misread a number's last digit unless told otherwise.
_EVERY_DIGIT = {"float_precision": "round_trip"} if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1) else {}


def as_text(text: str) -> str:
    """On one line, and behind an apostrophe if a spreadsheet would interpret it.

    >>> print(as_text("=1+1"), as_text("1/2"), as_text("4ε"))
    '=1+1 '1/2 4ε
    """
    line = " ".join(text.replace("\0", " ").split())
    return f"'{line}" if _NOT_TEXT.match(line) else line


def write_rows(rows: Iterable[Row], path: Path) -> None:
    """The rows all have the same keys, which are the heading."""
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        for index, row in enumerate(rows):
            if index == 0:
                writer.writerow(row)
                free = _free_text(row)
            writer.writerow((row | {name: as_text(row[name]) for name in free if isinstance(row[name], str)}).values())


def read_table(path: Path) -> pd.DataFrame:
    return _unmarked(_read(path, None))


def read_in_parts(path: Path) -> Iterator[pd.DataFrame]:
    with _read(path, _ROWS_AT_A_TIME) as parts:
        yield from map(_unmarked, parts)


def _read(path: Path, n_rows: int | None) -> pd.DataFrame:
    text = dict.fromkeys((*FREE_TEXT, "verdict", "code"), str)
    return pd.read_csv(
        path, dtype=text, keep_default_na=False, na_values=[""], chunksize=n_rows, low_memory=False, **_EVERY_DIGIT
    )


def _unmarked(table: pd.DataFrame) -> pd.DataFrame:
    """A table of an earlier format gains the columns that it lacks, empty."""
    marked = [
        name for name in _free_text(table) if name in FREE_TEXT or pd.api.types.infer_dtype(table[name]) == "string"
    ]
    table = table.assign(**{name: table[name].str.removeprefix("'") for name in marked})
    return table.reindex(columns=list(dict.fromkeys([*table, *COLUMNS])))


def _free_text(names: Iterable[str]) -> list[str]:
    return [name for name in names if name in FREE_TEXT or name.startswith(PARAMETER)]
