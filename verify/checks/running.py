"""Run the cases of `topic-verify run` and the pytest suite, or other checks, in this process or in workers."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from joblib import Parallel, delayed

from verify.checks.checking import check
from verify.claims import CLAIMS
from verify.claims.claim import Case
from verify.output.progress import progress_steps
from verify.verdicts import Result
from verify.verdicts.budget import FALSE_ALARM

CASES = tuple(case for claim in CLAIMS.values() for case in claim.cases)


def run_checks(
    checks: Sequence[tuple[str, Callable[[], Result]]], jobs: int, progress: bool
) -> tuple[list[Result], list[str]]:
    """The results in order, and a line for each check that was refused."""
    results, errors = [], []
    outcomes = Parallel(jobs, return_as="generator", batch_size=1)(delayed(_attempt)(check) for _, check in checks)
    with progress_steps(len(checks), progress) as step:
        for outcome, (name, _) in zip(outcomes, checks, strict=True):
            step(name)
            if isinstance(outcome, Result):
                results.append(outcome)
            else:
                errors.append(f"{name}: {outcome}")
    return results, errors


def _attempt(check: Callable[[], Result]) -> Result | str:
    try:
        return check()
    except ValueError as error:  # one refusal must not cost the other verdicts
        return str(error)


def run_case(case: Case, seed: int = 0, effort: int = 1) -> Result:
    """Each case has an even share of one false-alarm budget, whichever others are run."""
    problem = case.problem()
    critic = None if case.critic is None else case.critic(problem)
    share = FALSE_ALARM / len(CASES)
    result = check(case.claim, problem, critic, seed, twin=case.twin, effort=effort, false_alarm=share, **case.settings)
    return replace(result, model=case.model, expected=case.expected or result.expected, why=case.why or result.why)
