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
    """Make a pytest test that checks a claim on each of some problems.

    Parameters
    ----------
    claim : str or Claim
        A name in `CLAIMS`, or the result of `inequality`.
    problems : iterable of Problem or Table
        Each is one case of the test.
    expected : str, optional
        The verdict on which a case passes. By default it passes only on "holds".
    why : str, optional
        Why that verdict is expected. It is required for any verdict but "holds".
    **settings
        Passed to `check`. The cases share the budget `false_alarm` equally.

    Returns
    -------
    function
        The test. Assign it to a name that starts with `test_`, for pytest to collect.

    Examples
    --------
    >>> import topicsim
    >>> test_factorisation = as_test("factorisation", [topicsim.with_redundancy(0.1)])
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
    """Fail the running test, and print the whole result, unless its verdict is the expected one."""
    if not result.as_expected:
        pytest.fail(str(result), pytrace=False)
