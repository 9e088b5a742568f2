"""Run the cases of `topic-verify run` and the pytest suite, or other checks, in this process or in workers."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import cloudpickle

from topicsim.progress import waiting
from verify.checking import check
from verify.claims import CLAIMS
from verify.core.assumptions import Subject
from verify.core.claim import Case
from verify.core.intervals import FALSE_ALARM
from verify.core.result import Result
from verify.jobs.engines import start_engine
from verify.jobs.tasks import Failure

CASES = tuple(case for claim in CLAIMS.values() for case in claim.cases)
SCALE_CASES = tuple(case for claim in CLAIMS.values() for case in claim.scale_cases)
_TRAINING = "training"


class Planned(NamedTuple):
    """A check that is yet to run. Those of one `batch` run in one process, and so share what it has built."""

    claim: str
    name: str
    check: Callable[[], Result]
    batch: Hashable = None


class Fault(NamedTuple):
    """A check that gave no result. `refused` means a ValueError, which is what bad input raises."""

    claim: str
    message: str
    refused: bool = False


def plan_cases(cases: Sequence[Case], seed: int, effort: int) -> list[Planned]:
    """Cases with the same problem build it once, and one worker does all the training, as torch is slow to import."""
    problems: dict[bytes, _Once] = {}
    checks = []
    for case in cases:
        problem = problems.setdefault(recipe := cloudpickle.dumps(case.problem), _Once(case.problem))
        work = partial(run_case, replace(case, problem=problem), seed, effort)
        checks.append(Planned(case.claim, case.name, work, _TRAINING if case.trains else recipe))
    return checks


class _Once:
    """Like functools.cache, but it can be sent to a worker."""

    def __init__(self, build: Callable[[], Subject]) -> None:
        self._build = build
        self._built: Subject | None = None

    def __call__(self) -> Subject:
        if self._built is None:
            self._built = self._build()
        return self._built


def run_checks(checks: Sequence[Planned], jobs: int, progress: bool) -> tuple[list[Result], list[Fault]]:
    """The results in order, and the faults. An exception or a dead worker costs its own check alone."""
    by_batch: dict[Hashable, list[int]] = {_TRAINING: []}  # the longest starts first
    for index, planned in enumerate(checks):
        by_batch.setdefault(planned.batch, []).append(index)
    batches = [batch for batch in by_batch.values() if batch] if jobs != 1 else [[i] for i in range(len(checks))]
    outcomes: dict[int, Result | Fault] = {}
    engine, title = start_engine(jobs, None, len(batches)), f"{{}} of {len(checks)} checks done"
    with closing(engine), waiting(title.format(0), progress) as retitle:
        while batches:
            tasks = [(batch, partial(_attempt_each, [checks[index] for index in batch])) for batch in batches]
            batches = []
            for batch, found in engine.outcomes(tasks):
                if not isinstance(found, Failure):
                    outcomes.update(zip(batch, found, strict=True))
                elif len(batch) > 1:  # find which of them killed the worker
                    batches += [[index] for index in batch]
                else:
                    outcomes[batch[0]] = Fault(checks[batch[0]].claim, f"{checks[batch[0]].name}: {found.error}")
                retitle(title.format(len(outcomes)))
    ordered = [outcomes[index] for index in range(len(checks))]
    return [each for each in ordered if isinstance(each, Result)], [each for each in ordered if isinstance(each, Fault)]


def _attempt_each(checks: Sequence[Planned]) -> list[Result | Fault]:
    return list(map(_attempt, checks))


def _attempt(planned: Planned) -> Result | Fault:
    try:
        with waiting("", enabled=False):  # a worker leaves progress to the client
            return planned.check()
    except ValueError as error:
        return Fault(planned.claim, f"{planned.name}: {error}", refused=True)
    except (Exception, SystemExit) as error:
        return Fault(planned.claim, f"{planned.name}: {type(error).__name__}: {error}")


def run_case(case: Case, seed: int = 0, effort: int = 1) -> Result:
    """Each case has an even share of one false-alarm budget, whichever others are run."""
    problem = case.problem()
    critic = None if case.critic is None else case.critic(problem)
    share = FALSE_ALARM / (len(CASES) + len(SCALE_CASES))
    result = check(case.claim, problem, critic, seed, twin=case.twin, effort=effort, false_alarm=share, **case.settings)
    return replace(result, model=case.model, expected=case.expected or result.expected, why=case.why or result.why)
