"""Compute whatever a store lacks of the runs."""

from collections.abc import Sequence
from contextlib import closing
from functools import partial

from verify import provenance
from verify.progress import progress_steps
from verify.recovery import protocol
from verify.recovery.protocol import Run
from verify.recovery.store import Store
from verify.sweeping.engines import start_engine
from verify.sweeping.work import Failure, attempt


def fill(store: Store, missing: Sequence[Run], jobs: int, scheduler: str | None) -> list[str]:
    """Stores each run as soon as it arrives, and returns a line for each that failed."""
    failures: list[str] = []
    if not missing:
        return failures
    tasks = ((run, partial(attempt, provenance.versions(), False, protocol.measure, run)) for run in missing)
    with closing(start_engine(jobs, scheduler, len(missing))) as engine, progress_steps(len(missing)) as step:
        for run, outcome in engine.outcomes(tasks):
            if isinstance(outcome, Failure):
                failures.append(f"{run.name()}: {outcome.error}")
            else:
                store.put(run, outcome)
            step(run.name())
    return failures
