"""Compute whatever a store lacks of a grid."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from functools import partial
from itertools import groupby
from operator import attrgetter

from verify import provenance
from verify.claims import in_catalogue
from verify.claims.claim import Claim
from verify.jobs import own_code
from verify.jobs.engines import Engine, InProcess, Task, start_engine
from verify.jobs.tasks import Failure, attempt
from verify.jobs.threads import one_thread
from verify.output.progress import progress_steps
from verify.sweeping import work
from verify.sweeping.cells import Cell, Training
from verify.sweeping.columns import setting_name
from verify.sweeping.grid import Grid
from verify.sweeping.stored_cells import StoredCells


class Missing:
    """The cells that a store lacks, at a byte each. Making it refuses a problem that cannot be built."""

    def __init__(self, grid: Grid, store: StoredCells | None, progress: bool) -> None:
        self.grid = grid
        self._lacking = bytes(store is None or not store.has(cell) for cell in grid)
        n_problems = sum(1 for _ in groupby(self, attrgetter("setting")))
        # Only long views take time to dial.
        with progress_steps(n_problems, progress and "length" in grid.axes["dial"]) as step:
            for setting, cells in groupby(self, attrgetter("setting")):
                axes = [axis for axis in grid.naming_axes() if axis.removeprefix("asked_") in setting._fields]
                name = setting_name(next(cells).columns(), axes)
                step(f"dialling {name}")
                try:
                    with one_thread():
                        work.problem_of(setting)
                except ValueError as error:
                    raise ValueError(f"{name}: {error}") from error

    def __len__(self) -> int:
        return sum(self._lacking)

    def __iter__(self) -> Iterator[Cell]:
        return (cell for cell, lacking in zip(self.grid, self._lacking, strict=True) if lacking)


def fill(store: StoredCells, missing: Missing, jobs: int, scheduler: str | None, progress: bool) -> None:
    """Each critic and each cell is stored as soon as it arrives."""
    if provenance.source_digest() != provenance.LOADED_SOURCE:
        raise ValueError("topic-verify's source has changed since it was imported: restart Python")
    if not missing:
        return
    store.create()
    with closing(start_engine(jobs, scheduler, len(missing))) as engine:
        claims = {name: _for_engine(claim, engine) for name, claim in missing.grid.claims.items()}
        untrained = _train(store, missing, engine, progress)
        axes = missing.grid.naming_axes()
        with progress_steps(len(missing), progress) as step:
            for cell, outcome in engine.outcomes(_measurements(store, missing, claims, untrained)):
                row = store.put(cell, outcome._asdict() if isinstance(outcome, Failure) else outcome)
                step(setting_name(row, axes))


def _for_engine(claim: Claim, engine: Engine) -> str | bytes | Claim:
    if in_catalogue(claim):
        return claim.name
    return claim if isinstance(engine, InProcess) else own_code.packed(claim, f"the claim {claim.name!r}")


def _train(store: StoredCells, missing: Missing, engine: Engine, progress: bool) -> dict[Training, Failure]:
    needed = dict.fromkeys(training for cell in missing if (training := cell.training()))
    trainings = [training for training in needed if not store.has_critic(training)]
    tasks = ((each, partial(attempt, provenance.versions(), True, work.train, each)) for each in trainings)
    failures = {}
    with progress_steps(len(trainings), progress and bool(trainings)) as step:
        for training, outcome in engine.outcomes(tasks):
            if isinstance(outcome, Failure):
                failures[training] = Failure(f"training failed: {outcome.error}")
            else:
                store.put_critic(training, outcome)
            step("trained a {} critic with the {} loss on {:,} documents".format(*training.learner))
    return failures


def _measurements(
    store: StoredCells,
    missing: Missing,
    claims: Mapping[str, str | bytes | Claim],
    untrained: Mapping[Training, Failure],
) -> Iterator[tuple[Cell, Task]]:
    for cell in missing:
        training = cell.training()
        if training is not None and training in untrained:
            yield cell, partial(Failure, *untrained[training])
        else:
            arguments = cell, claims[cell.claim], None if training is None else store.critic(training)
            yield cell, partial(attempt, provenance.versions(), training is not None, work.measure, *arguments)
