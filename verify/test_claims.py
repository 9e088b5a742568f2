"""The theorems as a pytest suite: one test for each claim and model."""

import re
from functools import cache

import pytest

from verify.claims import CLAIMS
from verify.core.claim import Claim
from verify.core.result import Result, Verdict
from verify.suite import CASES, SCALE_CASES, Planned, plan_cases
from verify.testing import require_expected

# As in `topic-verify run`, cases on one problem share it. Two tests read each result.
_PLANNED = list(zip(CASES, plan_cases(CASES, 0, 1), strict=True))


@cache
def _result_of(planned: Planned) -> Result:
    return planned.check()


@pytest.mark.parametrize(
    "planned",
    [pytest.param(each, id=each.name.replace(" ", "-"), marks=[pytest.mark.slow] * c.trains) for c, each in _PLANNED],
)
def test_claim(planned: Planned) -> None:
    require_expected(_result_of(planned))


@pytest.mark.parametrize("claim", [c for c in CLAIMS.values() if not c.repaired_by], ids=lambda claim: claim.name)
def test_every_bound_is_not_vacuous_somewhere(claim: Claim) -> None:
    own = [planned for case, planned in _PLANNED if case.claim == claim.name and not (case.twin or case.trains)]
    parts = [part for planned in own for part in _result_of(planned).parts]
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
