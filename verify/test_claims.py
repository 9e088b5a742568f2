"""The theorems as a pytest suite: one test for each claim and model."""

import pytest

from verify.cases import CASES, run_case
from verify.claims.claim import Case


@pytest.mark.parametrize(
    "case",
    [pytest.param(case, id=case.name.replace(" ", "-"), marks=[pytest.mark.slow] * case.trains) for case in CASES],
)
def test_claim(case: Case) -> None:
    result = run_case(case)
    if not result.as_expected:
        pytest.fail(str(result), pytrace=False)
