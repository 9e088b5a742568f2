"""Two classifiers that label documents for each other beat the same classifiers on the few labels alone.

Setting: a single-topic model, whose views are independent given the topic; a few labelled documents of each
    topic, and many unlabelled ones; a naive Bayes classifier for each view.
Statement: if each view tells the topic, the few labels give a useful start, and more labels would help, then
    co-training lowers the expected test error. Under LDA the gain is measured, but nothing is claimed.
Tight: this is an experiment and no theorem. Its preconditions are ours, and are not proved to suffice.
Source: after Blum and Mitchell (1998).

>>> import verify
>>> from verify.problems.toys import many_words
>>> print(verify.check("co-training", many_words(), n_replicates=16).verdict)
holds
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from topicsim import Corpus, Estimate, SingleTopic
from topicsim.data import Floats
from topicsim.parameters import check_choice
from verify.claims.co_training_experiment import RAREST_CLASS, Experiment
from verify.core import decision
from verify.core.assumptions import Inapplicable, topic_problem
from verify.core.claim import Case, CheckRequest, Claim, Findings, Twin, check_count, refused
from verify.core.intervals import Budget
from verify.core.result import Part, Verdict
from verify.problems.toys import many_words

_DEMONSTRATIONS = (None, "dependent-views")
_CENSUS_DOCS = 20_000
_PILOT_REPLICATES = 16
_LARGEST_BAYES_ERROR = 0.1
_USEFUL_START = 2 / 3
_LEAST_ROOM = 0.05
_RIVALS = {"labels_alone": "on the labels alone", "fully_labelled": "with every true label"}
_GAIN = "co-trained error − error on the labels alone < 0"


def run(
    request: CheckRequest,
    paired: bool = True,
    rival: str = "labels_alone",
    *,
    n_labels: int = 2,
    n_unlabelled: int = 500,
    n_rounds: int = 5,
    n_replicates: int = 32,
    demonstrate: str | None = None,
) -> Findings:
    n_labels, n_unlabelled = (
        check_count(n_labels, "n_labels", 1, 10**7),
        check_count(n_unlabelled, "n_unlabelled", 1, 10**7),
    )
    n_rounds, n_replicates = (
        check_count(n_rounds, "n_rounds", 1, 10**5),
        check_count(n_replicates, "n_replicates", 16, 10**6),
    )
    check_choice(demonstrate, "demonstrate", _DEMONSTRATIONS)
    problem = topic_problem(request.subject)
    model, single = problem.model, isinstance(problem.model, SingleTopic)
    census = model.sample(_CENSUS_DOCS * request.budget.effort, problem.lengths, request.stream("census"))
    shares = np.bincount(census.theta.argmax(axis=1), minlength=model.n_topics) / len(census.theta)
    if (shares >= RAREST_CLASS).sum() < 2:
        raise Inapplicable(f"it needs two topics that each lead {RAREST_CLASS:.0%} of the documents")
    experiment = Experiment(problem, shares, n_labels, n_unlabelled, n_rounds)

    # The preconditions get replicates of their own, so that passing them does not bias the gain.
    pilot = experiment.errors(_PILOT_REPLICATES if single else n_replicates, request.stream("pilot"))
    details = _summary(pilot)
    parts: list[Part] = []
    if single:
        posteriors = {"X": model.posterior_mean(census.x), "Z": model.posterior_mean(census.z)}
        parts = [_calibration(name, posterior, census, request.budget) for name, posterior in posteriors.items()]
        details["bayes_error"] = max((Estimate.mean_of(1 - p.max(axis=1)) for p in posteriors.values()), key=float)
        reason = _too_hard(details) or _nothing_to_gain(details, 1 - shares.max())
        if reason:
            # Far from certainty the calibration is resolved less well, and nothing rests on it.
            parts = [part for part in parts if part.verdict == Verdict.VIOLATED]
    elif demonstrate:
        reason = _nothing_to_gain(details, 1 - shares.max())
    else:
        gain = details["gain"]
        reason = (
            f"the views are not known to be independent given the largest topic under {type(model).__name__}; "
            f"the error fell by {gain.value:.3f} ± {request.budget.half_width(gain):.3f} "
            f"from {details['labels_alone'].value:.3f}"
        )
    if reason:
        return [*parts, decision.headline(decision.not_applicable(_GAIN, "bound", reason))], details

    def attempt(effort: int) -> list[Part]:
        errors = experiment.errors(n_replicates * effort, request.stream("replicates", effort), paired)
        details.update(_summary(errors))
        name = f"co-trained error − error {_RIVALS[rival]} < 0"
        change = Estimate.mean_of(errors["co_trained"] - errors[rival])
        note = f"{details['co_trained'].value:.3f} against {details[rival].value:.3f}, {change.n_samples} replicates"
        return [
            decision.headline(
                decision.bound(name, change, Estimate(0), 0.0, strict=True, note=note, budget=request.budget)
            )
        ]

    return [*request.until_decided((1, 4, 16), attempt), *parts], details


def _summary(errors: dict[str, Floats]) -> dict[str, Any]:
    gain, room = (errors["labels_alone"] - errors[arm] for arm in ("co_trained", "fully_labelled"))
    return {name: Estimate.mean_of(values) for name, values in (errors | {"gain": gain, "room": room}).items()}


def _too_hard(measured: dict[str, Any]) -> str:
    error = measured["bayes_error"].value
    if error > _LARGEST_BAYES_ERROR:
        return f"a view does not tell the topic: its Bayes error is about {error:.3f}, over {_LARGEST_BAYES_ERROR}"
    return ""


def _nothing_to_gain(measured: dict[str, Any], guessing: float) -> str:
    start, room = measured["labels_alone"].value, measured["room"].value
    if start > _USEFUL_START * guessing:
        return f"the labels give no useful start: their error is about {start:.3f}, over ⅔ of a guess's {guessing:.3f}"
    if room < _LEAST_ROOM:
        return f"there is no room to gain: every true label would save about {room:.3f}, under {_LEAST_ROOM}"
    return ""


def _calibration(view: str, posterior: Floats, census: Corpus, budget: Budget) -> Part:
    """The Bayes error is read from the posterior, and the classifiers learn from samples: the two must agree."""
    hits = posterior.argmax(axis=1) == census.theta.argmax(axis=1)
    # Given the documents, the hits are independent coins. Their variance is at most ¼, even where all came up alike.
    observed = Estimate(hits.mean(), 0.5 / math.sqrt(len(hits)), len(hits))
    name = f"{view}: the Bayes classifier's accuracy = the mean of its largest posterior"
    return decision.equality(name, observed, Estimate(posterior.max(axis=1).mean()), budget)


def _cases() -> Iterator[Case]:
    yield Case("single", many_words)
    yield Case("lda alpha=0.05", partial(many_words, 0.05), {"demonstrate": "dependent-views"})
    why = "the views share θ, and not only its largest topic; what is left of the gain is reported"
    yield refused("lda alpha=1", partial(many_words, 1.0), why=why)
    why = "neither view tells the topic"
    yield refused("single weak-views", partial(many_words, separation=0.2), why=why)
    yield refused(
        "single many-labels", many_words, settings={"n_labels": 50}, why="the labels alone leave no room to gain"
    )
    yield Case("single", many_words, twin="unpaired")
    yield Case("single small-pool", many_words, {"n_unlabelled": 30}, twin="beats-true-labels")


CLAIM = Claim(
    name="co-training",
    statement="two classifiers that label documents for each other beat the same classifiers on the few labels alone",
    source="after Blum and Mitchell 1998; an experiment under preconditions of ours, not a theorem",
    assumptions=(
        "a single-topic model; each view's Bayes error is at most 0.1; the labels alone err at most ⅔ as often as "
        "a guess; every true label would save at least 0.05. These are estimated, and not proved to suffice"
    ),
    false_twins={
        "unpaired": Twin("the gain survives when the unlabelled views come from different documents", paired=False),
        "beats-true-labels": Twin(
            "co-training beats the same classifiers given every true label", rival="fully_labelled"
        ),
    },
    run=run,
    cases=tuple(_cases()),
)
