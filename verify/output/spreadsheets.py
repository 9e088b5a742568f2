"""Tables that a spreadsheet opens without running or changing anything in them."""

import io
import re
from collections.abc import Collection, Iterable
from datetime import datetime
from typing import TYPE_CHECKING, Any

import xlsxwriter

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = re.compile(r"\s*[=+\-@'＝＋－＠]")  # and our own mark, so that it can be taken off again
_SIGNED_NUMBER = re.compile(r"[+-][0-9]+(\.[0-9]+)?")
_ROWS_IN_A_SHEET = 2**20 - 1
_LEAST_INEXACT = 10**15  # a spreadsheet keeps 15 digits


def without_formula(text: str) -> str:
    """For a cell of a CSV file: behind an apostrophe if a spreadsheet would run it.

    >>> print(without_formula("=1+1"), without_formula("-1"), without_formula("sport"))
    '=1+1 -1 sport
    """
    text = text.replace("\r", "\\r")  # csv leaves it unquoted, and what follows would start a row
    return f"'{text}" if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text


def workbook(parts: Iterable["pd.DataFrame"], as_text: Collection[str] = ()) -> bytes:
    """An .xlsx file of a table that comes in parts. The same table gives the same bytes."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"constant_memory": True}) as book:
        book.set_properties({"created": datetime(2000, 1, 1)})
        rows = (row for part in parts for row in part.to_dict("records"))
        for number, row in enumerate(rows):
            if (line := number % _ROWS_IN_A_SHEET + 1) == 1:
                sheet = book.add_worksheet()
                sheet.freeze_panes(1, 0)
                for column, name in enumerate(row):
                    sheet.set_column(column, column, max(len(name) + 2, 22 if name in as_text else 12))
                    _write_cell(sheet, 0, column, name)
            for column, (name, value) in enumerate(row.items()):
                if value is not None and value == value:
                    _write_cell(sheet, line, column, str(value) if name in as_text else value)
    return file.getvalue()


def _write_cell(sheet: Any, line: int, column: int, value: object) -> None:
    if isinstance(value, bool):
        sheet.write_boolean(line, column, value)
    elif isinstance(value, int | float) and abs(value) < (_LEAST_INEXACT if isinstance(value, int) else float("inf")):
        sheet.write_number(line, column, value)
    elif (text := str(value)).startswith("<r>"):  # xlsxwriter would take it for its own markup
        sheet.write_rich_string(line, column, *text[:2], text[2:])
    else:
        sheet.write_string(line, column, text)
