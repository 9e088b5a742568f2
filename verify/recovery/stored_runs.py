"""A recovery's store, with a row for each finished run, and the filling of it."""

from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from verify import provenance
from verify.output.files import prepare_folder
from verify.output.progress import progress_steps
from verify.recovery import protocol
from verify.recovery.protocol import Run, Sizes
from verify.recovery.published import PUBLISHED
from verify.runner.engines import start_engine
from verify.runner.fingerprint import code_of
from verify.runner.store import Row, Store
from verify.runner.tasks import Failure, attempt

FORMAT_VERSION = 1
SCORES = tuple(f"{who}{score}" for who in ("", "published_", "reference_", "start_") for score in ("accuracy", "l2"))
COLUMNS = (
    "concentration", "alpha", "seed", *SCORES, "rank", "smoothing", "cpu_seconds", *Sizes._fields,
    "versions", "format_version",
)  # fmt: skip


class StoredRuns:
    def __init__(self, folder: Path) -> None:
        self._store = Store(folder / "runs" / code_of())

    def create(self) -> None:
        prepare_folder(self._store.folder)

    def get(self, run: Run) -> Row | None:
        row = self._store.get_row(_name(run), COLUMNS)
        return row if row and _identity(run).items() <= row.items() else None

    def put(self, run: Run, measured: Row) -> Row:
        accuracy, l2 = PUBLISHED[run.concentration, run.alpha]
        known = {"published_accuracy": accuracy, "published_l2": l2, "versions": provenance.versions()}
        values = measured | known | _identity(run)
        return self._store.put_row(_name(run), {name: values[name] for name in COLUMNS})


def _name(run: Run) -> str:
    return f"c{run.concentration:g}-alpha{run.alpha:g}-seed{run.seed}.json"


def _identity(run: Run) -> Row:
    cell = {"concentration": run.concentration, "alpha": run.alpha, "seed": run.seed}
    return cell | run.sizes._asdict() | {"format_version": FORMAT_VERSION}


def fill(store: StoredRuns, missing: Sequence[Run], jobs: int, scheduler: str | None) -> list[str]:
    """Stores each run as soon as it arrives, and returns a line for each that failed."""
    failures: list[str] = []
    if not missing:
        return failures
    store.create()
    tasks = ((run, partial(attempt, provenance.versions(), False, protocol.measure, run)) for run in missing)
    with closing(start_engine(jobs, scheduler, len(missing))) as engine, progress_steps(len(missing)) as step:
        for run, outcome in engine.outcomes(tasks):
            if isinstance(outcome, Failure):
                failures.append(f"{run.name()}: {outcome.error}")
            else:
                store.put(run, outcome)
            step(run.name())
    return failures
