"""Every planted fault is caught, and the same check passes without it. `pytest -rP` prints what caught each."""

from pathlib import Path

import pytest

import verify
from tests.verify.claims import planted_faults as faults
from topicsim import LDA, Problem
from verify.problems import toys

IN_MODELS = {
    faults.PriorLeftOut: "factorisation",
    faults.MarginalLeftOut: "factorisation",
    faults.Multinomial: "factorisation",
    faults.AlphaPlusOne: "factorisation",
    faults.SinglePrecision: "factorisation",
    faults.Clamped: "factorisation",
    faults.Binarised: "factorisation",
    faults.PlugInMoments: "moments",
    faults.Variational: "moments",
    faults.BaseTwo: "normalisation",
    faults.UnigramLandmarks: "normalisation",
    faults.AlphaPlusOneThroughout: "consistency",
    faults.FreshTheta: "consistency",
    faults.WholeDocument: "consistency",
    faults.UniformSampler: "consistency",
}
IN_PROBLEMS = dict.fromkeys([faults.UncentredVariance, faults.RiskAgainstOneView, faults.HardLabels], "redundancy")
# Each beside the same critic without its fault.
IN_CRITICS = {
    faults.sigmoid_for_odds: lambda problem: problem.model,
    faults.unbalanced_classes: faults.trained,
    faults.unnormalised_infonce: faults.trained_by_infonce,
}
CATCHERS = IN_MODELS | IN_PROBLEMS | dict.fromkeys(IN_CRITICS, "normalisation")


def name_of(fault):
    return fault.__name__


def require_caught(fault, sound, faulty):
    claim = CATCHERS[fault]
    assert verify.check(claim, *sound).verdict == "holds"
    result = verify.check(claim, *faulty)
    assert result.verdict == "violated", str(result)
    print(f"{fault.__doc__} Caught by {claim}, {result.deciding_part}")


@pytest.mark.parametrize("fault", IN_MODELS, ids=name_of)
def test_a_fault_in_a_model(fault):
    family = "lda" if issubclass(fault, LDA) else "single"
    sound = toys.anchored(family) if fault is faults.Clamped else toys.random_topics(family, (3, 3), 8)
    model = fault(sound.model.topics, sound.model.alpha if family == "lda" else sound.model.prior)
    require_caught(fault, [sound], [Problem(model, sound.lengths, sound.label)])


@pytest.mark.parametrize("fault", IN_PROBLEMS, ids=name_of)
def test_a_fault_in_a_population_quantity(fault):
    sound = toys.moderate("single")
    require_caught(fault, [sound], [fault(sound.model, sound.lengths, sound.label)])


@pytest.mark.slow
@pytest.mark.parametrize("fault", IN_CRITICS, ids=name_of)
def test_a_fault_in_a_critic(fault):
    problem = toys.moderate("single")
    require_caught(fault, [problem, IN_CRITICS[fault](problem)], [problem, fault(problem)])


def test_the_manual_reports_which_claim_catches_each():
    page = (Path(__file__).parents[3] / "docs" / "verdicts.md").read_text("utf-8")
    assert not [fault for fault, claim in CATCHERS.items() if f"| {fault.__doc__} | `{claim}` |" not in page]
