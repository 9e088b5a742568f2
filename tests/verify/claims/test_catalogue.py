"""What the cases must cover between them."""

import re
from pathlib import Path

import pytest

from verify import CLAIMS, Verdict
from verify.claims import IN_WORDS
from verify.proving.prove import standing
from verify.suite import CASES

DOCS = Path(__file__).parents[3] / "docs"
TRUE = [claim for claim in CLAIMS.values() if not claim.repaired_by]


def name_of(claim):
    return claim.name


@pytest.mark.parametrize("claim", TRUE, ids=name_of)
def test_every_false_twin_has_a_case(claim):
    assert claim.twins
    assert {case.twin for case in claim.cases if case.twin} == set(claim.twins)


def test_the_catalogue_has_the_claims_that_are_summarised_in_their_order():
    assert list(CLAIMS) == list(IN_WORDS)


def test_the_cases_expect_every_verdict_that_can_pass():
    assert {case.expected for case in CASES} >= {Verdict.VIOLATED, Verdict.VACUOUS, Verdict.NOT_APPLICABLE, None}


@pytest.mark.parametrize("claim", CLAIMS.values(), ids=name_of)
def test_the_manual_has_every_claim_and_bound(claim):
    statements, catalogue = (DOCS / "claims.md").read_text("utf-8").split("## Verdicts")
    assert f"| `{claim.name}` |" in statements
    first = claim.cases[0]
    assert f"| `{claim.name}` | {first.model} | {'violated' if claim.repaired_by else 'holds'} |" in catalogue
    for bound in claim.bounds:
        (row,) = re.findall(rf"^\| `{claim.name}` \| `{bound.name}` \|.*", catalogue, flags=re.MULTILINE)
        assert row.endswith(f"| {'refuted' if claim.repaired_by else standing(bound)} |")


def test_the_manual_accounts_for_every_numbered_result():
    page = (DOCS / "claims.md").read_text("utf-8")
    sources = " ".join(
        re.findall(r"^\| `[a-z-]+` \|.*\|(.*)\|$", page.split("## The catalogue")[1].split("##")[0], re.M)
    )
    for paper, count in (("A", 16), ("B", 5)):
        results = re.findall(rf"\b{paper}((?:, (?:(?:Lemma|Theorem|Proposition)s? )?[\d–]+)+)", sources)
        assert {int(number) for number in re.findall(r"\d+", "".join(results))} == set(range(1, count + 1))
