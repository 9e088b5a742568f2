"""Settings too large to run, and labels far from 0."""

from dataclasses import replace

import pytest

import verify
from topicsim import Label, Problem, Table
from verify.problems import toys

COUNTS = [
    (claim.name, setting)
    for claim in verify.CLAIMS.values()
    for setting in claim.settings
    if (setting.startswith("n_") or setting == "order")
    and claim.name not in ("factorisation", "redundancy", "error-transform")
]


@pytest.mark.parametrize(("claim", "setting"), COUNTS)
@pytest.mark.parametrize("value", [10**13, 10**400])
def test_a_huge_count_is_named_at_once_or_else_costs_nothing(claim, setting, value):
    case = verify.CLAIMS[claim].cases[0]
    if value == 10**13 and setting in ("n_landmarks", "n_hidden") and claim != "moments":
        result = verify.check(claim, case.problem(), **{**case.settings, setting: value})
        assert result.verdict in ("holds", "vacuous") or verify.CLAIMS[claim].repaired_by
    else:
        with pytest.raises(ValueError, match=setting):
            verify.check(claim, case.problem(), **{setting: value})


def shifted(subject, constant):
    if isinstance(subject, Table):
        return Table(subject.joint, subject.f + constant, subject.x_views, subject.z_views)
    label = subject.label
    moved = Label(label.topic + constant, label.quadratic, label.word, label.x_weight, label.z_weight)
    return Problem(subject.model, subject.lengths, moved)


@pytest.mark.parametrize("case", verify.CLAIMS["cca"].cases, ids=lambda case: case.name)
def test_a_constant_added_to_the_label_changes_no_verdict_of_cca(case):
    before, after = (
        verify.check("cca", subject, twin=case.twin, **case.settings)
        for subject in (case.problem(), shifted(case.problem(), 5e5))
    )
    assert [part.verdict for part in after.parts] == [part.verdict for part in before.parts]


def test_nor_does_it_hide_an_excess_over_lemma_14(monkeypatch):
    lemma = verify.CLAIMS["redundancy"].stated(None)["lemma-1"]
    tenth = replace(lemma, sides=lambda q: lemma.scaled(q, 0.1))
    monkeypatch.setattr("verify.claims.central.redundancy.LEMMA_1", tenth)
    assert verify.check("transfer", shifted(toys.moderate("single"), 5e5)).parts[2].verdict == "violated"


def test_nor_does_it_make_a_landmark_bound_vacuous():
    found = verify.check("landmarks", shifted(toys.moderate("single"), 1e6), n_landmarks=10**16)
    assert (found.verdict, found.details["eps_lm"] < 0.1) == ("holds", True)
