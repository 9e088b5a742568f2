"""The theorems as a pytest suite: one test for each claim and model."""

import re

import pytest

from verify.claims import CLAIMS
from verify.core.claim import Case, Claim
from verify.core.result import Result, Verdict
from verify.suite import CASES, SCALE_CASES, Planned, plan_cases, run_case
from verify.testing import require_expected

# Two tests read each result. A case is not hashable, so it is found by its id, and kept so that the id stays its own.
_RESULTS: dict[int, tuple[Case, Result]] = {}


def _result_of(case: Case) -> Result:
    if id(case) not in _RESULTS:
        _RESULTS[id(case)] = case, run_case(case)
    return _RESULTS[id(case)][1]


@pytest.mark.parametrize(
    "case",
    [pytest.param(case, id=case.name.replace(" ", "-"), marks=[pytest.mark.slow] * case.trains) for case in CASES],
)
def test_claim(case: Case) -> None:
    require_expected(_result_of(case))


@pytest.mark.parametrize("claim", [c for c in CLAIMS.values() if not c.repaired_by], ids=lambda claim: claim.name)
def test_every_bound_is_not_vacuous_somewhere(claim: Claim) -> None:
    parts = [part for case in claim.cases if not (case.twin or case.trains) for part in _result_of(case).parts]
    # A part's name may begin with the M, view or critic that it is for.
    statements = {(re.sub(r"^[^:]*: ", "", part.name), part.verdict) for part in parts}
    holding = {statement for statement, verdict in statements if verdict == Verdict.HOLDS}
    assert holding
    assert {statement for statement, verdict in statements if verdict == Verdict.VACUOUS} <= holding


@pytest.mark.slow
@pytest.mark.parametrize("planned", plan_cases(SCALE_CASES, 0, 1), ids=lambda planned: planned.name.replace(" ", "-"))
def test_claim_at_scale(planned: Planned) -> None:
    """Cases on one problem share its sample, which is slow to draw."""
    require_expected(planned.check())
