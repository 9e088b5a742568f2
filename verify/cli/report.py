"""topic-verify report."""

import sys
from pathlib import Path
from typing import Annotated

import typer


def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The --out folder of a run or a sweep.")],
    latex: Annotated[bool, typer.Option("--latex", help="Also write the tables to DIR/tables.tex.")] = False,
) -> None:
    """Write DIR/report.html: one self-contained page on a run or a sweep. A sweep also gets DIR/results.xlsx."""
    from verify.output.files import folder_lock, unused_path, write_bytes  # these are slow to import
    from verify.output.spreadsheets import workbook
    from verify.reports.formats import to_html, to_latex
    from verify.reports.runs import run_report
    from verify.reports.sweeps import sweep_report
    from verify.suite import RunRecord
    from verify.sweeps.sweep import TABLE_FILE, SweepRecord
    from verify.sweeps.table import read_in_parts

    readers = {RunRecord.FILE: run_report, SweepRecord.FILE: sweep_report}
    if not (present := [describe for name, describe in readers.items() if (folder / name).is_file()]):
        if (folder / "store").is_dir():
            raise ValueError(f"the sweep in {folder} has not finished: repeat its command")
        raise ValueError(f"{folder} has no {' or '.join(readers)}: give the --out folder of a run or a sweep")
    with folder_lock(folder):
        reports = [describe(folder) for describe in present]
        files = {"report.html": to_html(reports)} | ({"tables.tex": to_latex(reports)} if latex else {})
        for name, text in files.items():
            write_bytes(folder / name, text.encode())
            print(f"wrote {folder / name}")
        if sweep_report in present:
            contents = workbook(read_in_parts(folder / TABLE_FILE), as_text=["cell_seed"])
            path = unused_path(folder / "results.xlsx", contents)  # one that is there may hold the user's own work
            write_bytes(path, contents)
            print(f"wrote {path}")
    for warning in (warning for each in reports for warning in each.warnings()):
        print(f"warning: {warning}", file=sys.stderr)
