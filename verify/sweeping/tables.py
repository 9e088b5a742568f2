"""results.csv: written a row at a time, and safe to open in a spreadsheet."""

import csv
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from verify.jobs.store import Row
from verify.sweeping.columns import COLUMNS, FREE_TEXT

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
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(COLUMNS)
        for row in rows:
            writer.writerow((row | {name: as_text(row[name]) for name in FREE_TEXT if row[name]}).values())


def read_table(path: Path) -> pd.DataFrame:
    return _unmarked(_read(path, None))


def read_in_parts(path: Path) -> Iterator[pd.DataFrame]:
    with _read(path, _ROWS_AT_A_TIME) as parts:
        yield from map(_unmarked, parts)


def _read(path: Path, n_rows: int | None) -> pd.DataFrame:
    text = dict.fromkeys((*FREE_TEXT, "verdict", "loss", "code"), str)
    return pd.read_csv(
        path, dtype=text, keep_default_na=False, na_values=[""], chunksize=n_rows, low_memory=False, **_EVERY_DIGIT
    )


def _unmarked(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(**{name: table[name].str.removeprefix("'") for name in FREE_TEXT})
