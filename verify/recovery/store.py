"""Finished runs, a file each, in a folder for each version of the code."""

import json
from pathlib import Path
from typing import Any, TypeAlias

from verify import provenance
from verify.outputs import write_bytes
from verify.recovery.protocol import Run, Sizes
from verify.recovery.published import PUBLISHED
from verify.sweeping.fingerprint import code_of

Row: TypeAlias = dict[str, Any]

FORMAT_VERSION = 1
SCORES = tuple(f"{who}{score}" for who in ("", "published_", "reference_", "start_") for score in ("accuracy", "l2"))
COLUMNS = (
    "concentration", "alpha", "seed", *SCORES, "rank", "smoothing", "cpu_seconds", *Sizes._fields,
    "versions", "format_version",
)  # fmt: skip


class Store:
    def __init__(self, folder: Path) -> None:
        self._folder = folder / "runs" / code_of()

    def get(self, run: Run) -> Row | None:
        """None also for a damaged file, which so costs one run."""
        try:
            row = json.loads(self._path(run).read_bytes())
        except (FileNotFoundError, ValueError):
            return None
        whole = isinstance(row, dict) and tuple(row) == COLUMNS
        return row if whole and _identity(run).items() <= row.items() else None

    def put(self, run: Run, measured: Row) -> Row:
        accuracy, l2 = PUBLISHED[run.concentration, run.alpha]
        known = {"published_accuracy": accuracy, "published_l2": l2, "versions": provenance.versions()}
        values = measured | known | _identity(run)
        row = {name: values[name] for name in COLUMNS}
        self._folder.mkdir(parents=True, exist_ok=True)
        write_bytes(self._path(run), json.dumps(row).encode())
        return row

    def _path(self, run: Run) -> Path:
        return self._folder / f"c{run.concentration:g}-alpha{run.alpha:g}-seed{run.seed}.json"


def _identity(run: Run) -> Row:
    cell = {"concentration": run.concentration, "alpha": run.alpha, "seed": run.seed}
    return cell | run.sizes._asdict() | {"format_version": FORMAT_VERSION}
