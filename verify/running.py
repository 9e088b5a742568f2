"""Run several checks, in this process or in workers."""

from collections.abc import Callable, Sequence

from joblib import Parallel, delayed

from topicsim.data import check_integer
from verify.progress import progress_steps
from verify.results import Result


def check_jobs(jobs: int, name: str) -> int:
    return jobs if jobs == -1 else check_integer(jobs, f"{name} (or -1 for every core)", minimum=1)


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
