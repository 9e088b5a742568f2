"""Problems on which a plain sample misses what matters."""

from itertools import product

import numpy as np
import pytest

import topicsim
import verify
from benchmarks import calibration
from tests.doubles import Altered
from tests.verify.claims.edge_subjects import Foreign
from topicsim import LDA, Label, Problem, SingleTopic, block_topics, with_redundancy


def rare_topic(rare, **settings):
    model = SingleTopic(block_topics(3, 3), [(1 - rare) / 2, (1 - rare) / 2, rare])
    return Problem(model, (1, 1), Label([-1, 0, 1]), **settings)


def tiny_alpha(**settings):
    return Problem(LDA(block_topics(3, 3), 1e-4), (4, 4), Label([-1, 0, 1]), **settings)


def part_of(sides, problem, critic=None):
    return verify.check(verify.inequality("left ≤ right")(sides), problem, critic).parts[0]


def test_rare_topics_do_not_refute_the_theorem():
    topics = np.eye(22)
    topics[:2, :2] = [[0.9, 0.1], [0.1, 0.9]]
    problem = Problem(SingleTopic(topics, [0.4998, 0.4998] + [2e-5] * 20), (4, 4), Label([-0.01, 0.01] + [1] * 20))
    assert problem.landmark_variance().value == pytest.approx(20, rel=0.1)
    assert verify.check("redundancy", problem, n_landmarks=16, rate=False).verdict == "vacuous"


def test_a_rare_topic_counts_on_either_side():
    problem = rare_topic(1e-4, max_cells=0)  # σ² = 1.49995, of which 1 is the rare topic's
    assert part_of(lambda q: (q.landmark_variance, 1.0), problem).verdict == "violated"
    assert part_of(lambda q: (1.0, q.landmark_variance), problem).verdict == "holds"


@pytest.mark.parametrize(
    "problem", [lambda **settings: rare_topic(1e-4, **settings), tiny_alpha], ids=["single", "lda"]
)
def test_error_bars_cover_the_truth(problem):
    truth = problem().landmark_variance().value
    found = [problem(max_cells=0, seed=seed).landmark_variance() for seed in range(20)]
    assert sum(abs(each.value - truth) <= 2 * each.stderr for each in found) >= 16


def test_a_model_that_cannot_be_reweighted_is_never_refuted_on_what_was_missed():
    plain = rare_topic(1e-7)
    problem = Problem(Foreign(plain.model), plain.lengths, plain.label, max_cells=0, n_samples=2000)
    assert problem.landmark_variance().value < 0.6 < 1.4 < plain.landmark_variance().value
    assert part_of(lambda q: (0.3, q.landmark_variance), problem).verdict == "holds"
    for sides in (lambda q: (1.0, q.landmark_variance), lambda q: (q.landmark_variance, 1.0)):
        part = part_of(sides, problem)
        assert (part.verdict, "heavy tail" in part.note, part.more_samples) == ("inconclusive", True, None)


def test_a_bound_proved_from_a_lower_limit_says_that_it_may_be_vacuous():
    plain = rare_topic(1e-7)
    problem = Problem(Foreign(plain.model), plain.lengths, plain.label, max_cells=0, n_samples=2000)
    claim = verify.inequality("", bounds_risk=True)(lambda q: (q.eps_x, q.landmark_variance / 4))
    (part,) = verify.check(claim, problem).parts
    assert (part.verdict, "may be vacuous" in part.note) == ("inconclusive", True)


def test_a_rare_topic_of_a_users_model_class_does_not_turn_vacuous_into_holds():
    model, label = SingleTopic(block_topics(3, 6), [0.5, 0.5 - 1e-6, 1e-6]), Label([-0.1, 0.1, 1])
    truth, found = (
        verify.check("redundancy", problem, n_landmarks=16, n_draws=32, rate=False)
        for problem in (
            Problem(model, (2, 2), label),
            Problem(Foreign(model), (2, 2), label, max_cells=0, n_samples=2000),
        )
    )
    assert (truth.verdict, found.verdict) == ("vacuous", "inconclusive")
    assert "may be vacuous" in found.deciding_part.note  # and not merely too small a sample


def test_the_interval_of_a_bounded_critic_is_named_approximate_and_refutes_nothing():
    problem = rare_topic(0.2, max_cells=0, n_samples=2000)
    critic = Altered(problem.model, lambda scores: scores + 0.1)
    critic.odds_bound = lambda: 5 * np.exp(0.1)
    error = problem.odds_error(critic).value
    assert part_of(lambda q: (q.odds_error, error / 2), problem, critic).verdict == "violated"
    under, over = (
        part_of(sides, problem, critic)
        for sides in (lambda q: (q.odds_error, 2 * error), lambda q: (2 * error, q.odds_error))
    )
    assert (under.verdict, "approximate" in under.note) == ("holds", True)
    assert (over.verdict, "may have missed" in over.note) == ("inconclusive", True)


def test_an_eps_too_small_to_resolve_is_reported_as_a_bound():
    model = SingleTopic(topicsim.dirichlet_topics(3, 50, 0.1, seed=0))
    problem = Problem(model, (30, 30), Label([-1, 0, 1]), n_samples=2000)
    assert str(problem.eps()).startswith("< 0.0")
    result = verify.check("redundancy", problem, n_landmarks=16, rate=False)
    (part,) = (part for part in result.parts if part.name == "risk(μ) ≤ 4ε")
    assert (result.verdict, part.verdict) == ("holds", "not-applicable")
    assert part.note.startswith("ε is under 0.00")


def test_a_small_eps_excuses_no_bad_critic():
    problem = Problem(SingleTopic(np.eye(3)), (2, 2), Label([-1, 0, 1]), max_cells=0, n_samples=2000)
    doubled = Altered(problem.model, lambda scores: scores + np.log(2))
    doubled.odds_bound = lambda: 6.0
    result = verify.check("redundancy", problem, doubled, n_landmarks=16, n_draws=32, rate=False)
    assert (result.verdict, result.deciding_part.name) == ("violated", "risk(μ̂) ≤ 4ε")


def test_a_critic_that_breaks_its_own_bound_has_no_g():
    class Boastful(Altered):
        weights_ = (1.0,)

        def odds_bound(self):
            return 3.0

    problem = Problem(SingleTopic(np.eye(3)), (2, 2), Label([-1, 0, 1]), max_cells=0, n_samples=2000)
    for shift in (3, 200):
        critic = Boastful(problem.model, lambda scores, shift=shift: scores + shift)
        parts = verify.check("error-transform", problem, critic, n_draws=2).parts
        assert {part.verdict for part in parts if "G(1+G)" in part.name or "4CΔ" in part.name} == {"not-applicable"}
        assert problem.odds_bound(critic) == np.inf


def test_equal_samples_do_not_make_sigma_exactly_0():
    problem = Problem(SingleTopic([[1 - 1e-7, 1e-7, 0], [1 - 1e-7, 0, 1e-7]]), (1, 1), max_cells=0, n_samples=500)
    parts = verify.check("redundancy", problem, n_landmarks=16, n_draws=32).parts
    assert [part.verdict for part in parts if "plug-in" in part.name] == ["not-applicable"] * 2
    twin = verify.check("redundancy", problem, twin="1.1-variance", n_landmarks=16, n_draws=32)
    assert (twin.verdict, "σ² is too small" in twin.deciding_part.note) == ("not-applicable", True)


@pytest.mark.parametrize("critic", [None, "model"], ids=["by K × K", "by the features"])
def test_the_sampled_best_readout_matches_its_closed_form(critic):
    prior, values = np.array([0.6, 0.3, 0.1]), np.array([1.0, -2.0, 0.5])
    problem = Problem(SingleTopic(block_topics(3, 6), prior), (2, 2), Label(values), max_cells=0, n_samples=4000)
    result = verify.check("redundancy", problem, critic and problem.model, n_landmarks=4, rate=False)
    found = result.details["by_landmarks"][0]["best_linear_risk"]
    assert abs(found.value - prior @ (values**2 * (1 - prior) ** 4)) < 4 * found.stderr < found.value


@pytest.mark.parametrize("shift", [5e5, -1e7])
@pytest.mark.parametrize("twin", ["1.5-eps", None])
def test_a_constant_added_to_the_label_changes_no_verdict_on_risk_of_mu(shift, twin):
    plain = with_redundancy(0.45, "single")
    shifted = Problem(plain.model, plain.lengths, Label(plain.label.topic + shift))
    first, second = (
        [
            part.verdict
            for part in verify.check("redundancy", each, twin=twin, n_landmarks=64).parts
            if part.name[:4] == "risk"
        ]
        for each in (plain, shifted)
    )
    assert first == second
    assert ("violated" in first) == bool(twin)


@pytest.mark.parametrize(
    ("claim", "setting"),
    [
        *product(["redundancy", "error-transform"], ["n_landmarks", "n_draws", "effort"]),
        *product(["factorisation"], ["n_landmarks", "n_docs"]),
    ],
)
def test_a_setting_too_large_to_run_is_named(claim, setting):
    with pytest.raises(ValueError, match=f"{setting}.* too large"):
        verify.check(claim, rare_topic(0.2), **{setting: 10**30})


def test_intervals_cover_and_no_verdict_contradicts_the_table():
    covered, outcomes = [], []
    for family in calibration.FAMILIES:
        for number in range(1000, 1004):
            exact, sampled, critic = calibration.random_case(family, number)
            sampled.n_samples = 2000
            covered += [covers for _, covers in calibration.coverage(exact, sampled, critic)]
            if "," in family and number == 1000:
                outcomes += [calibration.outcome(*each) for each in calibration.verdicts(exact, sampled, critic)]
    assert np.mean(covered) >= 0.9
    assert "contradicted" not in outcomes
    assert outcomes.count("agreed") > len(outcomes) / 2
