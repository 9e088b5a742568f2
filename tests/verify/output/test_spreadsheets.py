import csv
import io
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from verify.output import spreadsheets
from verify.sweeps.cells import MOST_CELLS

SWEEP = Path(__file__).parents[2] / "formats" / "sweep-2"


def sheets(contents):
    book = openpyxl.load_workbook(io.BytesIO(contents))
    assert all(cell.data_type != "f" and not cell.hyperlink for sheet in book for row in sheet for cell in row)
    return [list(sheet.values) for sheet in book]


@pytest.mark.parametrize(
    "text", ["=1+1", "{=A1}", "4ε ≤ σ²", "007", "1/2", "TRUE", "https://example.org", "<r>a & b</r>", " x "]
)
def test_text_stays_text(text):
    assert sheets(spreadsheets.workbook([pd.DataFrame({"=name": [text]})])) == [[("=name",), (text,)]]


def test_numbers_stay_numbers_unless_a_spreadsheet_would_change_them():
    table = pd.DataFrame({"x": [1e300, np.nan, -np.inf], "n": [7, 2**63 - 1, 0], "exact": [True, None, False]})
    assert sheets(spreadsheets.workbook([table[:1], table[1:]])) == [
        [("x", "n", "exact"), (1e300, 7, True), (None, "9223372036854775807", None), ("-inf", 0, False)],
    ]


def test_one_sheet_has_room_for_the_largest_sweep():
    assert MOST_CELLS < 2**20


def test_report_writes_a_sweeps_table_for_spreadsheets(command, tmp_path, no_plots):
    folder = shutil.copytree(SWEEP, tmp_path / "s")
    assert command("report s")[0] == 0
    assert (folder / "results.csv").read_bytes() == (SWEEP / "results.csv").read_bytes()
    ((names, *rows),) = sheets((folder / "results.xlsx").read_bytes())
    with (SWEEP / "results.csv").open(encoding="utf-8", newline="") as file:
        for row, stored in zip(rows, csv.DictReader(file), strict=True):
            copied = dict(zip(names, row, strict=True))
            assert (copied["cell_seed"], copied["part"]) == (stored["cell_seed"], stored["part"])
            assert copied["left"] == pytest.approx(float(stored["left"]), rel=1e-15)
            assert "ε" in copied["part"]
            assert set(stored) <= set(copied)

    command("report s")
    assert [path.name for path in folder.glob("*.xlsx")] == ["results.xlsx"]
    (folder / "results.xlsx").write_bytes(b"the user's own charts")
    assert "results-2.xlsx" in command("report s")[1]
    assert (folder / "results.xlsx").read_bytes() == b"the user's own charts"
