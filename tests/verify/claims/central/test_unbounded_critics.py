"""A sample gives no upper limit for a critic with no known bound, and the catalogue clips such a critic."""

import math
from functools import cache

import numpy as np
import pytest

import topicsim
import verify
from tests.doubles import Matches
from tests.topicsim.signed import Signed
from tests.verify.claims.edge_subjects import Foreign
from topicsim import LDA, Label, Poisson, Problem, SingleTopic

SMOOTH = SingleTopic(topicsim.separated_topics(2, 4, 0.3))
RARE_WORD = SingleTopic([[0.6, 0.3, 0.1 - 1e-6, 1e-6], [0.1, 0.3, 0.6 - 1e-6, 1e-6]])


class Wild:
    """g*, but for views that hold the rare word."""

    def log_odds(self, x, z):
        return RARE_WORD.log_odds(x, z) + 12 * (x.toarray()[:, 3:] > 0)


@cache
def both(model, lengths, n_samples=4000):
    return [Problem(model, lengths, Label([-1, 1]), max_cells=n, n_samples=n_samples) for n in (10**7, 0)]


@pytest.mark.parametrize(
    "name",
    ["odds_error", "surrogate_error", "surrogate_risk", "landmark_variance", "excess_cross_entropy", "cross_entropy"],
)
@pytest.mark.parametrize(
    ("model", "lengths", "critic"), [(SMOOTH, (12, 12), Matches(0.3, 36)), (RARE_WORD, (2, 2), Wild())]
)
def test_an_estimate_has_a_lower_limit_and_no_upper_one(model, lengths, critic, name):
    truth, found = (getattr(problem, name)(critic) for problem in both(model, lengths))
    low, high = found.interval(0.999)
    assert low <= truth.value < high == math.inf
    assert "<" not in str(found)
    assert "no upper limit" in str(found)


def test_readouts_and_predictors_are_no_safer():
    exact, sampled = both(RARE_WORD, (2, 2))
    landmarks = exact.sample(8, seed=0).z
    assert sampled.plug_in_risk(landmarks, Wild()).interval()[1] == math.inf
    assert sampled.risk(lambda x: np.exp(Wild().log_odds(x, landmarks)[:, 0])).interval()[1] == math.inf
    truth, found = (problem.best_linear_risk(landmarks, Wild()) for problem in (exact, sampled))
    zero = exact.risk(lambda x: np.zeros(x.shape[0]))
    assert found.value < truth.value <= zero.value <= found.interval(0.999)[1] < 1.2 * zero.value


@pytest.mark.parametrize(
    ("model", "lengths", "critic", "sides"),
    [
        (SMOOTH, (12, 12), Matches(0.3, 36), lambda q: (q.odds_error, 1e12)),
        (RARE_WORD, (2, 2), Wild(), lambda q: (q.learned.surrogate_risk, 4 * q.eps)),
    ],
)
def test_a_sample_never_confirms_what_the_table_refutes(model, lengths, critic, sides):
    claim = verify.inequality("left ≤ right")(sides)
    assert [verify.check(claim, p, critic).verdict for p in both(model, lengths, 500)] == ["violated", "inconclusive"]


class ClippedByHand:
    def log_odds(self, x, z):
        return np.minimum(Matches(0.3, 36).log_odds(x, z), np.log(2))


def test_the_catalogue_and_the_audit_measure_the_critic_clipped_at_g_and_say_so():
    exact, sampled = both(SMOOTH, (12, 12))
    critic, truth = Matches(0.3, 36), exact.odds_error(ClippedByHand()).value
    chain = verify.check("error-transform", sampled, critic, n_draws=2)
    redundancy = verify.check("redundancy", sampled, critic, n_landmarks=16, n_draws=32, rate=False)
    report = verify.audit(sampled, critic, n_landmarks=8, n_draws=2)
    for result in (chain, redundancy):
        assert result.details["clipped_at"] == pytest.approx(2)
        assert all("clipped at the model's G = 2" in part.note for part in result.parts)
    assert chain.verdict in ("holds", "vacuous")
    assert "clipped at the model's G = 2" in str(report)
    for found in (chain.details["odds_error"], report.odds_error):
        assert found.interval(0.999)[0] <= truth <= found.interval(0.999)[1] < 2 * truth
    assert all(link.bound is not None for link in report.bounds.values())
    # Clipping does not limit Δ, nor the bounds in it.
    assert report.excess_cross_entropy.interval()[1] == report.bounds["odds_error"].bound.interval()[1] == math.inf


def test_signed_odds_are_clipped_on_both_sides():
    _, sampled = both(SMOOTH, (2, 2))
    report = verify.audit(sampled, Signed(SMOOTH, lambda odds: 0 * odds - 50), n_landmarks=4, n_draws=2)
    assert report.normalisation_error.value == pytest.approx(3, rel=0.05)


def test_where_g_has_no_bound_either_only_the_normalised_bounds_are_confirmed():
    problem = Problem(LDA(SMOOTH.topics, 0.5), (Poisson(2), Poisson(2)), Label([-1, 1]), n_samples=2000)
    result = verify.check("error-transform", problem, Matches(0.2), n_draws=2)
    assert "clipped_at" not in result.details
    confirmed = [part.name for part in result.parts if part.verdict != "not-applicable"]
    assert "E[(μ̃ − μ)²] ≤ ½R²·KL" in confirmed
    assert all("μ̃" in name for name in confirmed)


def test_a_model_with_no_bound_is_no_safer_as_its_own_critic():
    rare = SingleTopic(np.eye(3), [0.5, 0.5 - 1e-7, 1e-7])
    problem = Problem(Foreign(rare), (1, 1), Label([-1, 0, 1]), max_cells=0, n_samples=2000)
    assert problem.landmark_variance(problem.model).interval()[1] == math.inf


def test_a_declared_bound_counts_only_if_it_is_a_number_that_the_sample_keeps_to():
    sampled, critic = both(SMOOTH, (2, 2))[1], Matches(1)
    critic.odds_bound = lambda: math.exp(4)
    assert "approximate" in str(sampled.odds_error(critic))
    critic.odds_bound = lambda: 2
    assert sampled.odds_error(critic).interval()[1] == sampled.excess_cross_entropy(critic).interval()[1] == math.inf
    for critic.odds_bound in (5.0, lambda: math.nan, lambda: -1):
        with pytest.raises(ValueError, match="odds_bound must be a method"):
            sampled.odds_error(critic)


def test_no_function_of_an_unbounded_quantity_gets_an_upper_limit_from_it():
    claim = verify.inequality("")(lambda q: (np.log(1 + q.odds_error), 700))
    (part,) = verify.check(claim, both(SMOOTH, (2, 2), 500)[1], Matches(1)).parts
    assert (part.verdict, part.interval[1]) == ("inconclusive", math.inf)


def test_where_nothing_can_be_clipped_the_diagnostics_give_no_upper_limit_and_no_negative_lower_one():
    problem = Problem(LDA(SMOOTH.topics, 0.5), (Poisson(2), Poisson(2)), Label([-1, 1]), n_samples=1000)
    parts = verify.decompose(problem, Matches(1), n_landmarks=4, n_labels=20, n_draws=2)
    assert parts.total.interval()[1] == math.inf > parts.bag_of_words.labels.interval()[1]
    report = verify.audit(problem, Matches(1), n_landmarks=4, n_draws=2)
    for found in (report.normalisation_error, report.plug_in_risk["critic"], report.bounds["surrogate_risk"].bound):
        assert 0 <= found.interval()[0] < found.interval()[1] == math.inf
