"""What the cases must cover between them."""

import re
from pathlib import Path

import pytest

from verify import CLAIMS, Verdict
from verify.checks.running import CASES, run_case

DOCS = Path(__file__).parents[3] / "docs"
TRUE = [claim for claim in CLAIMS.values() if not claim.repaired_by]


def name_of(claim):
    return claim.name


@pytest.mark.parametrize("claim", TRUE, ids=name_of)
def test_every_false_twin_has_a_case(claim):
    assert claim.twins
    assert {case.twin for case in claim.cases if case.twin} == set(claim.twins)


@pytest.mark.parametrize("claim", TRUE, ids=name_of)
def test_every_bound_is_not_vacuous_somewhere(claim):
    def statement(part):
        return re.sub(r"^[^:]*: ", "", part.name)  # without the M, view or critic that it is for

    vacuous, holding = set(), set()
    for case in claim.cases:
        if not (case.twin or case.trains or (claim.name == "redundancy" and "lda" in case.model)):
            for part in run_case(case).parts:
                {Verdict.VACUOUS: vacuous, Verdict.HOLDS: holding}.get(part.verdict, set()).add(statement(part))
    assert holding
    assert not vacuous - holding


def test_the_cases_expect_every_verdict_that_can_pass():
    assert {case.expected for case in CASES} >= {Verdict.VIOLATED, Verdict.VACUOUS, Verdict.NOT_APPLICABLE, None}


@pytest.mark.parametrize("claim", CLAIMS.values(), ids=name_of)
def test_the_manual_has_every_claim_and_bound(claim):
    assert f"| `{claim.name}` |" in (DOCS / "claims.md").read_text("utf-8")
    catalogue = (DOCS / "catalogue.md").read_text("utf-8")
    first = claim.cases[0]
    assert f"| `{claim.name}` | {first.model} | {'violated' if claim.repaired_by else 'holds'} |" in catalogue
    assert all(f"| `{claim.name}` | `{bound.name}` |" in catalogue for bound in claim.bounds)
