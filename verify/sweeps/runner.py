"""Compute whatever a store lacks of a grid."""

import sys
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from operator import attrgetter

from topicsim.display import waiting
from verify import provenance
from verify.claims import in_catalogue
from verify.core.claim import Claim
from verify.output.progress import progress_steps
from verify.runner import own_code
from verify.runner.engines import Engine, InProcess, Task, start_engine
from verify.runner.own_code import Parcel
from verify.runner.tasks import Failure, attempt
from verify.runner.threads import one_thread
from verify.sweeps import saved_critics, work
from verify.sweeps.cells import Cell, Learner, Setting, Training
from verify.sweeps.columns import setting_name
from verify.sweeps.grid import Grid
from verify.sweeps.stored_cells import StoredCells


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
        queue, axes = _Queue(store, missing, _Supplies.of(missing, engine)), missing.grid.naming_axes()
        with progress_steps(len(missing), progress) as step:
            for job, outcome in engine.outcomes(queue):
                if isinstance(job, Training):
                    queue.trained(job, outcome)
                else:
                    row = store.put(job, outcome._asdict() if isinstance(outcome, Failure) else outcome)
                    step(setting_name(row, axes))


class _Queue(Iterator[tuple[Cell | Training, Task]]):
    """A sweep's tasks. It may run dry while critics are in training, and has more after each call of `trained`.

    A critic's cells go before any further training. So few critics are in memory at once, and an interruption costs
    little even of those that cannot be stored.
    """

    def __init__(self, store: StoredCells, missing: Missing, supplies: _Supplies) -> None:
        self._store, self._supplies = store, supplies
        self._estimators = missing.grid.critics.estimators
        self._cells_of: dict[Training, list[Cell]] = {}
        for cell in missing:
            if training := cell.training():
                self._cells_of.setdefault(training, []).append(cell)
        self._trainings = deque(self._cells_of)
        self._ready: deque[tuple[Cell, bytes | Failure]] = deque()
        self._exact = (cell for cell in missing if cell.learner is None)

    def __next__(self) -> tuple[Cell | Training, Task]:
        while self._trainings and not self._ready:
            training = self._trainings.popleft()
            with one_thread():  # it is loaded, to see that it is whole
                saved = self._store.critic(training) if self._is_storable(training) else None
            if saved is None:
                return training, self._training(training)
            self._release(training, saved)
        cell, critic = self._ready.popleft() if self._ready else (next(self._exact), None)
        return cell, self._measurement(cell, critic)

    def trained(self, training: Training, outcome: bytes | Failure) -> None:
        if not isinstance(outcome, Failure) and self._is_storable(training):
            self._store.put_critic(training, outcome)
        self._release(training, outcome)

    def _release(self, training: Training, critic: bytes | Failure) -> None:
        self._ready.extend((cell, critic) for cell in self._cells_of.pop(training))

    def _is_storable(self, training: Training) -> bool:
        return saved_critics.is_storable(self._estimators[training.learner])

    def _training(self, training: Training) -> Task:
        supplies = self._supplies
        parcels = supplies.problems[training.setting], supplies.estimators[training.learner]
        return partial(attempt, provenance.versions(), supplies.uses_torch, work.train, training, *parcels)

    def _measurement(self, cell: Cell, critic: bytes | Failure | None) -> Task:
        if isinstance(critic, Failure):
            return partial(Failure, f"training failed: {critic.error}")
        supplies = self._supplies
        trained = cell.learner and (critic, supplies.estimators[cell.learner])
        arguments = cell, supplies.claims[cell.claim], supplies.problems[cell.setting], trained
        uses_torch = supplies.uses_torch and critic is not None
        return partial(attempt, provenance.versions(), uses_torch, work.measure, *arguments)
