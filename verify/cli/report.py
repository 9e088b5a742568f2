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
    from verify import suite  # pandas and matplotlib are slow to import
    from verify.output.files import folder_lock, unused_path, write_bytes
    from verify.output.spreadsheets import workbook
    from verify.reports import html, of_runs, of_sweeps, tex
    from verify.sweeps import publishing, tables

    readers = {suite.NAME: of_runs.describe, publishing.RECORD: of_sweeps.describe}
    if not (present := [describe for name, describe in readers.items() if (folder / name).is_file()]):
        if (folder / "store").is_dir():
            raise ValueError(f"the sweep in {folder} has not finished: repeat its command")
        raise ValueError(f"{folder} has no {' or '.join(readers)}: give the --out folder of a run or a sweep")
    with folder_lock(folder):
        reports = [describe(folder) for describe in present]
        files = {"report.html": html.render(reports)} | ({"tables.tex": tex.render(reports)} if latex else {})
        for name, text in files.items():
            write_bytes(folder / name, text.encode())
            print(f"wrote {folder / name}")
        if of_sweeps.describe in present:
            contents = workbook(tables.read_in_parts(folder / publishing.TABLE), as_text=["cell_seed"])
            path = unused_path(folder / "results.xlsx", contents)  # one that is there may hold the user's own work
            write_bytes(path, contents)
            print(f"wrote {path}")
    for warning in (warning for each in reports for warning in each.warnings()):
        print(f"warning: {warning}", file=sys.stderr)
