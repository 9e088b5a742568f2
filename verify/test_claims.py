"""The theorems as a pytest suite: one test for each claim and model."""

import pytest

from verify.core.claim import Case
from verify.suite import CASES, SCALE_CASES, Planned, plan_cases, run_case
from verify.testing import require_expected


@pytest.mark.parametrize(
    "case",
    [pytest.param(case, id=case.name.replace(" ", "-"), marks=[pytest.mark.slow] * case.trains) for case in CASES],
)
def test_claim(case: Case) -> None:
    require_expected(run_case(case))


@pytest.mark.slow
@pytest.mark.parametrize("planned", plan_cases(SCALE_CASES, 0, 1), ids=lambda planned: planned.name.replace(" ", "-"))
def test_claim_at_scale(planned: Planned) -> None:
    """Cases on one problem share its sample, which is slow to draw."""
    require_expected(planned.check())
