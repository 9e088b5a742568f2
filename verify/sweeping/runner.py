"""Compute whatever a store lacks of a grid."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from operator import attrgetter

from topicsim.waiting import waiting
from verify import provenance
from verify.claims import in_catalogue
from verify.claims.claim import Claim
from verify.jobs import own_code
from verify.jobs.engines import Engine, InProcess, Task, start_engine
from verify.jobs.own_code import Parcel
from verify.jobs.tasks import Failure, attempt
from verify.jobs.threads import one_thread
from verify.output.progress import progress_steps
from verify.sweeping import work
from verify.sweeping.cells import Cell, Learner, Setting, Training
from verify.sweeping.columns import setting_name
from verify.sweeping.grid import Grid
from verify.sweeping.stored_cells import StoredCells


class Missing:
    """The cells that a store lacks, at a byte each, and their problems. Making it refuses one that cannot be built."""

    def __init__(self, grid: Grid, store: StoredCells | None, progress: bool) -> None:
        self.grid = grid
        self._lacking = bytes(store is None or not store.has(cell) for cell in grid)
        self.problems: dict[Setting, Parcel] = {}
        with waiting("", progress) as retitle:
            for setting, cells in groupby(self, attrgetter("setting")):
                axes = [axis for axis in grid.naming_axes() if axis.removeprefix("asked_") in setting._fields]
                name = setting_name(next(cells).columns(), axes)
                retitle(f"dialling {name}")
                try:
                    with one_thread():
                        self.problems[setting] = Parcel(setting, grid.problems.build(setting))
                except ValueError as error:
                    raise ValueError(f"{name}: {error}") from error

    def __len__(self) -> int:
        return sum(self._lacking)

    def __iter__(self) -> Iterator[Cell]:
        return (cell for cell, lacking in zip(self.grid, self._lacking, strict=True) if lacking)


@dataclass(frozen=True)
class _Supplies:
    """What tasks need, packed if they run in another process."""

    claims: Mapping[str, str | bytes | Claim]
    problems: Mapping[Setting, Parcel]
    estimators: Mapping[Learner, Parcel]
    uses_torch: bool

    @classmethod
    def of(cls, missing: Missing, engine: Engine) -> "_Supplies":
        def claim(each: Claim) -> str | bytes | Claim:
            refusal = f"the claim {each.name!r} cannot be sent to a worker, and needs jobs=1"
            return each.name if in_catalogue(each) else each if here else own_code.packed(each, refusal)

        def ready(parcel: Parcel, name: str) -> Parcel:
            return parcel if here else parcel.packed(name)

        grid, here = missing.grid, isinstance(engine, InProcess)
        estimators = grid.critics.estimators
        return cls(
            {name: claim(each) for name, each in grid.claims.items()},
            {key: ready(each, f"the problem {key.problem!r}") for key, each in missing.problems.items()},
            {key: ready(Parcel(key, each), f"the critic {key.critic!r}") for key, each in estimators.items()},
            bool(estimators) and "torch" in sys.modules,
        )


def fill(store: StoredCells, missing: Missing, jobs: int, scheduler: str | None, progress: bool) -> None:
    """Each critic and each cell is stored as soon as it arrives."""
    if provenance.source_digest() != provenance.LOADED_SOURCE:
        raise ValueError("topic-verify's source has changed since it was imported: restart Python")
    if not missing:
        return
    store.create()
    with closing(start_engine(jobs, scheduler, len(missing))) as engine:
        supplies = _Supplies.of(missing, engine)
        untrained = _train(store, missing, supplies, engine, progress)
        axes = missing.grid.naming_axes()
        with progress_steps(len(missing), progress) as step:
            for cell, outcome in engine.outcomes(_measurements(store, missing, supplies, untrained)):
                row = store.put(cell, outcome._asdict() if isinstance(outcome, Failure) else outcome)
                step(setting_name(row, axes))


def _train(
    store: StoredCells, missing: Missing, supplies: _Supplies, engine: Engine, progress: bool
) -> dict[Training, Failure]:
    def task(each: Training) -> Task:
        parcels = supplies.problems[each.setting], supplies.estimators[each.learner]
        return partial(attempt, provenance.versions(), supplies.uses_torch, work.train, each, *parcels)

    needed = dict.fromkeys(training for cell in missing if (training := cell.training()))
    trainings = [training for training in needed if not store.has_critic(training)]
    failures = {}
    with progress_steps(len(trainings), progress and bool(trainings)) as step:
        for training, outcome in engine.outcomes((each, task(each)) for each in trainings):
            if isinstance(outcome, Failure):
                failures[training] = Failure(f"training failed: {outcome.error}")
            else:
                store.put_critic(training, outcome)
            name, loss, n_train, settings, _ = training.learner
            step(
                " ".join(
                    filter(None, ["trained", name, settings, loss and f"loss={loss}", f"on {n_train:,} documents"])
                )
            )
    return failures


def _measurements(
    store: StoredCells, missing: Missing, supplies: _Supplies, untrained: Mapping[Training, Failure]
) -> Iterator[tuple[Cell, Task]]:
    for cell in missing:
        training = cell.training()
        if training is not None and training in untrained:
            yield cell, partial(Failure, *untrained[training])
        else:
            trained = training and (store.critic(training), supplies.estimators[training.learner])
            arguments = cell, supplies.claims[cell.claim], supplies.problems[cell.setting], trained
            uses_torch = supplies.uses_torch and training is not None
            yield cell, partial(attempt, provenance.versions(), uses_torch, work.measure, *arguments)
