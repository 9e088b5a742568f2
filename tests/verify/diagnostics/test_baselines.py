import json
import math

import numpy as np
import pytest
from bs4 import BeautifulSoup

import topicsim
import verify
from tests.doubles import Altered, Constant
from topicsim import Problem
from verify.diagnostics.baselines import QUANTITIES, as_stored, from_stored

Z = 4  # standard errors


def agree(first, second):
    return abs(first.value - second.value) <= Z * math.hypot(first.stderr, second.stderr) + 1e-9


@pytest.mark.parametrize("name", topicsim.TASKS)
def test_every_task_has_every_figure_and_none_beats_its_floor(name):
    stored = verify.baselines(name)
    assert list(stored.features) == ["g*", "untrained", "bag of words", "auto", "mixture", "towers", "pair"]
    frame = stored.to_frame()
    assert len(frame) == 14
    assert (frame["best_linear_risk"] + Z * frame["best_linear_risk_stderr"] > 0.9 * stored.eps.value).all()
    assert (frame["best_linear_risk"] - Z * frame["best_linear_risk_stderr"] < stored.label_variance.value).all()
    assert json.loads(json.dumps(stored.to_dict(), allow_nan=False))["task"] == name


@pytest.mark.parametrize("name", ["lda-toy", "single-5", "single-20"])
def test_the_stored_truth_is_that_of_another_sample(name):
    stored, problem = verify.baselines(name), topicsim.task(name).resampled(1, np.random.default_rng(0))
    for quantity in QUANTITIES:
        assert agree(getattr(stored, quantity), getattr(problem, quantity)()), quantity
    assert agree(stored.features["bag of words"].best_linear_risk[64], problem.bag_of_words_risk())


def test_a_stored_estimate_keeps_its_interval():
    problem = topicsim.task("single-5").resampled(0.05, np.random.default_rng(0))
    for found in (problem.eps_x(), problem.landmark_variance(), problem.bag_of_words_risk(), topicsim.Estimate(2)):
        again = from_stored(*json.loads(json.dumps(as_stored(found))))
        assert (again, again.interval()) == (found, found.interval())


def test_an_audit_at_scale_shows_the_stored_critics_beside_the_users():
    problem = topicsim.task("single-20")
    problem.n_samples = 2048
    doubled = Altered(problem.model, lambda scores: scores + math.log(2))
    doubled.odds_bound = lambda: 2 * problem.odds_bound()
    report = verify.audit(problem, doubled, n_draws=4, seed=1)
    # A readout undoes a constant factor, so the critic is as good as g* was when it was stored.
    for name, stored in (("critic", "g*"), ("untrained", "untrained")):
        assert agree(report.best_linear_risk[name], report.baselines.features[stored].best_linear_risk[64])
    assert report.normalisation_error.value == pytest.approx(1, abs=0.05)
    frame = report.to_frame().set_index("features")
    assert frame.index[frame["stored"]].tolist() == ["auto", "mixture", "towers", "pair"]
    assert frame.loc["pair", "best_linear_risk"] == report.baselines.features["pair"].best_linear_risk[64].value
    assert "mixture (stored, M = 64)" in str(report)


def test_only_an_unchanged_task_gets_stored_figures():
    def stored(problem):
        return verify.audit(problem, Constant(), n_draws=2).baselines

    assert stored(" Single-Toy") == verify.baselines("single-toy")
    shorter, relabelled, toy = (topicsim.task("single-toy") for _ in range(3))
    shorter.lengths, relabelled.label = (2, 2), topicsim.Label([0, 0, 1])
    assert stored(shorter) is stored(relabelled) is stored(Problem(toy.model, toy.lengths, toy.label)) is None


def test_results_are_short_at_the_prompt_and_whole_in_a_frame():
    problem = topicsim.with_redundancy(0.1, "single", lengths=(2, 2))
    report, parts = verify.audit(problem, Constant(), n_draws=2), verify.decompose(problem, Constant(), n_draws=2)
    for result in (report, parts, verify.baselines("lda-20")):
        assert (len(repr(result)) < 220, "\n" in repr(result)) == (True, False)
        assert len(BeautifulSoup(result._repr_html_(), "html.parser").select("tbody tr")) >= 4
    assert report.to_frame()["best_linear_risk"].tolist() == [risk.value for risk in report.best_linear_risk.values()]
    frame = parts.to_frame().set_index("term")
    for column in ("risk", "untrained", "bag_of_words"):
        assert frame[column].drop("total").sum() == pytest.approx(frame.loc["total", column])
