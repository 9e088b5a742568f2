"""Run the cases of `topic-verify run` and the pytest suite, or other checks, in this process or in workers."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from verify.checks.checking import check
from verify.claims import CLAIMS
from verify.claims.claim import Case
from verify.jobs.engines import start_engine
from verify.output.progress import waiting
from verify.verdicts import Result
from verify.verdicts.budget import FALSE_ALARM

CASES = tuple(case for claim in CLAIMS.values() for case in claim.cases)


class Planned(NamedTuple):
    """A check that is yet to run. The `slow` ones start first, so that no worker is left with one at the end."""

    claim: str
    name: str
    check: Callable[[], Result]
    slow: bool = False


class Fault(NamedTuple):
    """A check that gave no result. `refused` means a ValueError, which is what bad input raises."""

    claim: str
    message: str
    refused: bool = False


def run_checks(checks: Sequence[Planned], jobs: int, progress: bool) -> tuple[list[Result], list[Fault]]:
    """The results in order, and the faults. An exception or a dead worker costs its own check alone."""
    order = sorted(range(len(checks)), key=lambda index: not checks[index].slow)
    tasks = ((index, partial(_attempt, checks[index])) for index in order)
    outcomes: dict[int, Result | Fault] = {}
    engine, title = start_engine(jobs, None, len(checks)), f"{{}} of {len(checks)} checks done"
    with closing(engine), waiting(title.format(0), progress) as retitle:
        for index, outcome in engine.outcomes(tasks):
            if not isinstance(outcome, Result | Fault):
                outcome = Fault(checks[index].claim, f"{checks[index].name}: {outcome.error}")
            outcomes[index] = outcome
            retitle(title.format(len(outcomes)))
    ordered = [outcomes[index] for index in range(len(checks))]
    return [each for each in ordered if isinstance(each, Result)], [each for each in ordered if isinstance(each, Fault)]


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
    share = FALSE_ALARM / len(CASES)
    result = check(case.claim, problem, critic, seed, twin=case.twin, effort=effort, false_alarm=share, **case.settings)
    return replace(result, model=case.model, expected=case.expected or result.expected, why=case.why or result.why)
