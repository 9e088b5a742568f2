"""The claims on edge cases and with bad settings."""

import json

import pytest

import verify
from tests.verify.claims.edge_subjects import ODD, Foreign
from topicsim import LDA, Label, Problem, SingleTopic, anchor_topics
from verify.problems.toys import disjoint_words

ANCHORED = anchor_topics(3, 5, 0.5, seed=1)
NAMES = (
    "moments anchors conditioning concentration posterior-error direct sampled-hidden hidden-moment topic-example "
    "topic-example-direct gaussian-example"
)


@pytest.mark.parametrize("name", ODD)
def test_no_true_claim_fails_or_stays_undecided(name):
    for claim in NAMES.split():
        settings = {"sampled-hidden": {"n_hidden": (2, 1024)}, "topic-example": {"n_topics": 2}}.get(claim, {})
        result = verify.check(claim, ODD[name](), **settings)
        assert result.verdict in ("holds", "vacuous", "not-applicable"), str(result)
        assert all(part.note for part in result.parts if part.verdict == "not-applicable")
        assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["claim"] == claim


@pytest.mark.parametrize("name", ["empty z", "both empty", "one topic", "cancelling label", "one cell", "long views"])
def test_round_off_and_underflow_refute_nothing(name):
    for claim in ("redundancy", "error-transform", "landmarks", "learned-landmarks", "transfer", "information"):
        settings = {"redundancy": {"n_landmarks": 8}, "error-transform": {"n_draws": 2}}.get(claim, {})
        result = verify.check(claim, ODD[name](), **settings)
        assert result.verdict in ("holds", "vacuous", "not-applicable"), str(result)


@pytest.mark.parametrize(
    "model", [Foreign(SingleTopic(ANCHORED)), Foreign(LDA(ANCHORED, 0.4)), SingleTopic(ANCHORED, [0.5, 0.5, 0])]
)
@pytest.mark.parametrize("claim", ["moments", "posterior-error", "direct"])
def test_an_odd_model_is_really_checked(claim, model):
    assert verify.check(claim, Problem(model, (2, 2), Label([-1, 0, 1]))).verdict == "holds"


@pytest.mark.parametrize(
    ("claim", "setting", "value"),
    [
        ("moments", "n_landmarks", 0),
        ("moments", "demonstrate", "yes"),
        ("anchors", "order", 0),
        ("conditioning", "n_batches", 1),
        ("posterior-error", "delta", 1),
        ("posterior-error", "n_landmarks", 10**19),
        ("posterior-error", "strength", -1),
        ("direct", "strengths", []),
        ("direct", "strengths", "big"),
        ("sampled-hidden", "n_hidden", []),
        ("sampled-hidden", "n_hidden", 0),
        ("topic-example", "n_topics", (2, 10**4)),
        ("topic-example", "alpha", 0),
        ("topic-example", "n_landmarks", 4),
    ],
)
def test_a_bad_setting_is_named(claim, setting, value):
    with pytest.raises(ValueError, match=setting):
        verify.check(claim, disjoint_words(2, 1.0), **{setting: value})


def _single(lengths, **options):
    return Problem(SingleTopic(ANCHORED), lengths, Label([-1, 0, 1]), **options)


@pytest.mark.parametrize(
    ("claim", "subject", "settings"),
    [
        ("sampled-hidden", _single((2, 2)), {"twin": "equality", "n_hidden": 64}),
        ("conditioning", _single((2, 2), max_cells=0), {"twin": "certain-anchor"}),
        ("normalisation", _single((1, 1), max_cells=0), {"twin": "4-delta"}),
        ("normalisation", _single((1, 1)).table(), {"twin": "unigram-landmarks"}),
        ("moments", _single((2, 2)), {"twin": "next-order"}),
        ("gaussian-example", verify.GaussianTable(0.5), {"twin": "no-root"}),
        ("gaussian-example", verify.GaussianTable(0.1), {"twin": "always-finite"}),
    ],
)
def test_a_twin_or_demonstration_that_was_not_checked_does_not_hold(claim, subject, settings):
    assert verify.check(claim, subject, **settings).verdict == "not-applicable"


@pytest.mark.parametrize("claim", ["consistency", "factorisation", "redundancy"])
def test_a_check_that_would_take_hours_says_so_at_once(claim):
    problem = Problem(LDA(anchor_topics(20, 2000, 0.001, seed=0), 0.1), (11, 11))
    assert "its samples would cost about" in verify.check(claim, problem).deciding_part.note
