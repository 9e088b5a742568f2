"""A finished sweep's files: its table, its plot, and sweep.json, which says how they were made."""

from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

from verify.claims import in_catalogue
from verify.output.files import checksum, folder_lock, keep_earlier, replacing, write_bytes
from verify.output.records import Record
from verify.runner.store import Row
from verify.sweeps import tables
from verify.sweeps.columns import FORMAT_VERSION
from verify.sweeps.grid import Grid
from verify.sweeps.pooling import pool
from verify.sweeps.stored_cells import StoredCells

TABLE, RECORD = "results.csv", "sweep.json"
_PLOTS = ("sweep.png", "sweep.pdf")
_MADE_FROM_THE_TABLE = (*_PLOTS, "report.html", "tables.tex", "results.xlsx")


class SweepRecord(Record):
    oldest_version: ClassVar[int] = 2
    format_version: int = FORMAT_VERSION
    table_sha256: str
    own_claims: list[str]
    known_false: list[str]


def rows_of(grid: Grid, store: StoredCells) -> Iterator[Row]:
    return (store.row(cell) | grid.critics.parameters(cell.learner) for cell in grid)


def publish(grid: Grid, store: StoredCells, folder: Path) -> None:
    """A different table that is there already moves to earlier-N, with all that was made from it."""
    with folder_lock(folder):
        with replacing(folder / TABLE) as partial:
            try:
                tables.write_rows(rows_of(grid, store), partial)
            except OSError as error:
                raise OSError(f"cannot write {folder / TABLE}: {error.strerror or error}") from error
            keep_earlier(folder / TABLE, partial, beside=(*_MADE_FROM_THE_TABLE, RECORD))
            if not (folder / TABLE).exists() and _recorded_checksum(folder) not in (None, checksum(partial)):
                # Their table was deleted, or moved by a sweep that was then killed.
                keep_earlier(folder / RECORD, partial, beside=_MADE_FROM_THE_TABLE)
        record = SweepRecord.of(
            ["sweep", *grid.flags(), "--out", str(folder)],
            table_sha256=checksum(folder / TABLE),
            own_claims=[name for name, claim in grid.claims.items() if not in_catalogue(claim)],
            known_false=[name for name, claim in grid.claims.items() if claim.repaired_by],
        )
        write_bytes(folder / RECORD, record.as_bytes())
        if not all((folder / name).exists() for name in _PLOTS):
            _plot(folder)


def _recorded_checksum(folder: Path) -> str | None:
    try:
        return SweepRecord.read(folder / RECORD).table_sha256
    except FileNotFoundError:
        return None
    except ValueError:
        return "unknown"


def _plot(folder: Path) -> None:
    from verify.output.style import save  # matplotlib is slow to import
    from verify.sweeps.drawing import draw_points

    if not (points := pool(tables.read_in_parts(folder / TABLE))).empty:
        figure = draw_points(points)
        if layout := figure.get_layout_engine():
            layout.execute(figure)  # once, and not again for each format
            figure.set_layout_engine(None)
        save(figure, folder / "sweep")
