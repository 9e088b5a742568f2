"""The theorems as a pytest suite: one test for each claim and model."""

import pytest

from verify.checks.running import CASES, SCALE_CASES, run_case
from verify.checks.testing import require_expected
from verify.claims.claim import Case


@pytest.mark.parametrize(
    "case",
    [pytest.param(case, id=case.name.replace(" ", "-"), marks=[pytest.mark.slow] * case.trains) for case in CASES],
)
def test_claim(case: Case) -> None:
    require_expected(run_case(case))


@pytest.mark.slow
@pytest.mark.parametrize("case", SCALE_CASES, ids=lambda case: case.name.replace(" ", "-"))
def test_claim_at_scale(case: Case) -> None:
    require_expected(run_case(case))
