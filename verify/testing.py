"""Claims as pytest tests."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import pytest

from verify.checking import check, find_claim
from verify.core.assumptions import Subject
from verify.core.claim import Claim, check_expectation
from verify.core.intervals import FALSE_ALARM
from verify.core.result import Result, Verdict


def as_test(
    claim: str | Claim, problems: Iterable[Subject], *, expected: str | None = None, why: str = "", **settings: Any
) -> Callable[..., None]:
    """A pytest test with a case for each problem: assign it to a name that starts with `test_`.

    A case passes only if the claim holds, or has the `expected` verdict that `why` explains.
    `settings` go to `check`, and the cases share one false-alarm budget.
    """
    if not isinstance(problems, Iterable):
        raise ValueError(f"problems must be a list of problems, not one {type(problems).__name__}")
    found, subjects = find_claim(claim), list(problems)
    check_expectation(expected, why)
    if not subjects:
        raise ValueError("problems is empty, and a test of nothing cannot fail")
    share = settings.pop("false_alarm", FALSE_ALARM) / len(subjects)

    @pytest.mark.parametrize("problem", subjects, ids=repr)
    def test(problem: Subject) -> None:
        result = check(found, problem, false_alarm=share, **settings)
        require_expected(result if expected is None else replace(result, expected=Verdict(expected), why=why))

    return test


def require_expected(result: Result) -> None:
    if not result.as_expected:
        pytest.fail(str(result), pytrace=False)
