"""Tables that a spreadsheet opens without running or changing anything in them."""

import io
import re
from collections.abc import Collection, Iterable
from datetime import datetime
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

# The apostrophe is escaped too, so that a reader can always take one off again.
_FORMULA = re.compile(r"\s*[=+\-@'＝＋－＠]")
_SIGNED_NUMBER = re.compile(r"[+-][0-9]+(\.[0-9]+)?")
_NUMBER_DATE_OR_TRUTH = re.compile(r"[\d.][\d\s.,:/e%+-]*|true|false", re.IGNORECASE)
_LEAST_INEXACT = 10**15  # a spreadsheet keeps 15 digits


def without_formula(text: str, keep_as_text: bool = False) -> str:
    """Text for a cell of a CSV file, behind an apostrophe if a spreadsheet would run it as a formula.

    With `keep_as_text`, the same goes for text that a spreadsheet would turn into a number, a date or a truth value.

    >>> print(*map(without_formula, ["=1+1", "-1", "1/2", "sport"]))
    '=1+1 -1 1/2 sport
    >>> print(*(without_formula(text, keep_as_text=True) for text in ["=1+1", "-1", "1/2", "4ε"]))
    '=1+1 '-1 '1/2 4ε
    """
    text = text.replace("\r", "\\r")  # csv leaves it unquoted, and what follows would start a row
    if keep_as_text:
        escaped = _FORMULA.match(text) or _NUMBER_DATE_OR_TRUTH.fullmatch(text)
    else:
        escaped = None if _SIGNED_NUMBER.fullmatch(text) else _FORMULA.match(text)
    return f"'{text}" if escaped else text


def workbook(parts: Iterable["pd.DataFrame"], as_text: Collection[str] = ()) -> bytes:
    """An .xlsx file of a table that comes in parts. The same table gives the same bytes.

    The columns `as_text` are stored as text. The one sheet has room for 2²⁰ rows, which is more than any sweep has.
    """
    import xlsxwriter  # slow to import

    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"constant_memory": True}) as book:
        book.set_properties({"created": datetime(2000, 1, 1)})
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        for line, row in enumerate((row for part in parts for row in part.to_dict("records")), start=1):
            if line == 1:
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
