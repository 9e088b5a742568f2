"""Two classifiers that label documents for each other beat the same classifiers on the few labels alone.

Setting: a single-topic model, whose views are independent given the topic; a few labelled documents of each
    topic, and many unlabelled ones; a naive Bayes classifier for each view.
Statement: if each view tells the topic, the few labels give a useful start, and more labels would help, then
    co-training lowers the expected test error. Under LDA the gain is measured, but nothing is claimed.
Tight: this is an experiment and no theorem. Its preconditions are ours, and are not proved to suffice.
Source: after Blum and Mitchell (1998).

>>> import verify
>>> print(verify.check("co-training", many_words(), n_replicates=16).verdict)
holds
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from topicsim import Corpus, Estimate, Problem, SingleTopic
from topicsim.data import Counts, Floats, Ints
from topicsim.parameters import check_choice
from verify.core import decision
from verify.core.assumptions import Inapplicable, topic_problem
from verify.core.claim import Case, CheckRequest, Claim, Findings, Twin, refused
from verify.core.intervals import Budget
from verify.core.result import Part, Verdict
from verify.problems.toys import many_words

_CENSUS_DOCS = 20_000
_PILOT_REPLICATES = 16
_LARGEST_BAYES_ERROR = 0.1
_USEFUL_START = 2 / 3
_LEAST_ROOM = 0.05
_RIVALS = {"labels_alone": "on the labels alone", "fully_labelled": "with every true label"}
_GAIN = "co-trained error − error on the labels alone < 0"
_TEST_DOCS = 500
# Rarer topics get no labelled documents, and so are always misclassified.
_RAREST_CLASS = 0.01
_ARMS = ("labels_alone", "co_trained", "fully_labelled")


@dataclass(frozen=True)
class NaiveBayes:
    """The multinomial classifier with add-one smoothing and given class shares."""

    log_words: Floats
    log_shares: Floats

    @classmethod
    def fit(cls, word_counts: Floats, shares: Floats) -> "NaiveBayes":
        smoothed = word_counts + 1
        return cls(np.log(smoothed / smoothed.sum(axis=0)), np.log(shares))

    def scores(self, docs: Counts) -> Floats:
        return np.asarray(docs @ self.log_words + self.log_shares)

    def surest(self, docs: Counts, quotas: Ints) -> Floats:
        """1 where a document is among the `quotas[c]` that are most surely of class c, and 0 elsewhere."""
        scores = self.scores(docs)
        second, first = np.sort(scores, axis=1)[:, -2:].T
        chosen, surest_first = np.zeros_like(scores), np.argsort(second - first, kind="stable")
        predicted = scores.argmax(axis=1)[surest_first]
        for column, quota in enumerate(quotas):
            chosen[surest_first[predicted == column][:quota], column] = 1
        return chosen


class Experiment:
    """Co-training of a naive Bayes classifier for each view. A document's class is its largest topic.

    `shares` are the topics' shares of the documents, which every classifier is told.
    """

    def __init__(self, problem: Problem, shares: Floats, n_labels: int, n_unlabelled: int, n_rounds: int) -> None:
        self.problem, self.n_labels, self.n_unlabelled, self.n_rounds = problem, n_labels, n_unlabelled, n_rounds
        self.classes = np.flatnonzero(shares >= _RAREST_CLASS)
        self.shares = shares[self.classes]

    def errors(self, n_replicates: int, rng: np.random.Generator, paired: bool = True) -> dict[str, Floats]:
        """For each arm and replicate, the test error averaged over the two views. The arms share their documents."""
        rows = np.array([self._replicate(rng, paired) for _ in range(n_replicates)])
        return dict(zip(_ARMS, rows.T, strict=True))

    def _replicate(self, rng: np.random.Generator, paired: bool) -> list[float]:
        known = self._labelled_counts(rng)
        pool, test = self._sample(self.n_unlabelled, rng), self._sample(_TEST_DOCS, rng)

        def fit(views: tuple[Counts, Counts], labels: list[Floats]) -> list[NaiveBayes]:
            return [NaiveBayes.fit(k + v.T @ y, self.shares) for k, v, y in zip(known, views, labels, strict=True)]

        alone = taught = [NaiveBayes.fit(counts, self.shares) for counts in known]
        views = pool.x, pool.z if paired else pool.z[rng.permutation(self.n_unlabelled)]
        for step in range(1, self.n_rounds + 1):
            # Each round labels a larger part of the pool afresh, and each classifier learns from the other's labels.
            quotas = np.ceil(self.shares * self.n_unlabelled * step / self.n_rounds).astype(np.int64)
            taught = fit(views, [c.surest(view, quotas) for c, view in zip(taught, views, strict=True)][::-1])
        informed = fit((pool.x, pool.z), [self._membership(pool)] * 2)
        return [self._error(classifiers, test) for classifiers in (alone, taught, informed)]

    def _labelled_counts(self, rng: np.random.Generator) -> list[Floats]:
        """For each view, the (V, classes) word counts of `n_labels` documents of every class."""
        corpora, membership = [], np.zeros((0, len(self.classes)))
        while membership.sum(axis=0).min() < self.n_labels:
            corpora.append(self._sample(math.ceil((2 * self.n_labels + 8) / self.shares.min()), rng))
            membership = np.vstack([membership, self._membership(corpora[-1])])
        first = membership * (membership.cumsum(axis=0) <= self.n_labels)
        return [sparse.vstack(views).T @ first for views in ([c.x for c in corpora], [c.z for c in corpora])]

    def _error(self, classifiers: list[NaiveBayes], test: Corpus) -> float:
        guesses = [c.scores(view).argmax(axis=1) for c, view in zip(classifiers, (test.x, test.z), strict=True)]
        return float(np.mean(self.classes[np.array(guesses)] != test.theta.argmax(axis=1)))

    def _membership(self, corpus: Corpus) -> Floats:
        return np.asarray(corpus.theta.argmax(axis=1)[:, None] == self.classes, dtype=np.float64)

    def _sample(self, n_docs: int, rng: np.random.Generator) -> Corpus:
        return self.problem.model.sample(n_docs, self.problem.lengths, rng)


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
    """The co-trained classifiers err less than the `rival` arm. `paired` views of the pool come from one document."""
    check_choice(demonstrate, "demonstrate", (None, "dependent-views"))
    problem = topic_problem(request.subject)
    model, single = problem.model, isinstance(problem.model, SingleTopic)
    census = model.sample(_CENSUS_DOCS * request.budget.effort, problem.lengths, request.stream("census"))
    shares = np.bincount(census.theta.argmax(axis=1), minlength=model.n_topics) / len(census.theta)
    if (shares >= _RAREST_CLASS).sum() < 2:
        raise Inapplicable(f"it needs two topics that each lead {_RAREST_CLASS:.0%} of the documents")
    experiment = Experiment(problem, shares, n_labels, n_unlabelled, n_rounds)

    # The preconditions get replicates of their own, so that passing them does not bias the gain.
    pilot = experiment.errors(_PILOT_REPLICATES if single else n_replicates, request.stream("pilot"))
    parts, details = list[Part](), _summary(pilot)
    if single:
        posteriors = {"X": model.posterior_mean(census.x), "Z": model.posterior_mean(census.z)}
        parts = [_calibration(name, posterior, census, request.budget) for name, posterior in posteriors.items()]
        details["bayes_error"] = max((Estimate.mean_of(1 - p.max(axis=1)) for p in posteriors.values()), key=float)
    if single or demonstrate:
        reason = _failed_precondition(details, 1 - shares.max())
    else:
        gain = details["gain"]
        reason = (
            f"the views are not known to be independent given the largest topic under {type(model).__name__}; "
            f"the error fell by {gain.value:.3f} ± {request.budget.half_width(gain):.3f} "
            f"from {details['labels_alone'].value:.3f}"
        )
    if reason:
        # No gain is claimed, so an undecided calibration does not matter. A violated one is still reported.
        violated = [part for part in parts if part.verdict == Verdict.VIOLATED]
        return [*violated, decision.headline(decision.not_applicable(_GAIN, "bound", reason))], details

    def attempt(effort: int) -> list[Part]:
        errors = experiment.errors(n_replicates * effort, request.stream("replicates", effort), paired)
        details.update(_summary(errors))
        name = f"co-trained error − error {_RIVALS[rival]} < 0"
        change = Estimate.mean_of(errors["co_trained"] - errors[rival])
        note = f"{details['co_trained'].value:.3f} against {details[rival].value:.3f}, {change.n_samples} replicates"
        part = decision.bound(name, change, Estimate(0), 0.0, strict=True, note=note, budget=request.budget)
        return [decision.headline(part)]

    return [*request.until_decided((1, 4, 16), attempt), *parts], details


def _summary(errors: dict[str, Floats]) -> dict[str, Any]:
    gain, room = (errors["labels_alone"] - errors[arm] for arm in ("co_trained", "fully_labelled"))
    return {name: Estimate.mean_of(values) for name, values in (errors | {"gain": gain, "room": room}).items()}


def _failed_precondition(measured: dict[str, Any], guessing: float) -> str:
    """Why co-training is not claimed to help, or "" if it is. The Bayes error is measured for single topics only."""
    error, start, room = (float(measured.get(name, 0)) for name in ("bayes_error", "labels_alone", "room"))
    if error > _LARGEST_BAYES_ERROR:
        return f"a view does not tell the topic: its Bayes error is about {error:.3f}, over {_LARGEST_BAYES_ERROR}"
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
    yield refused("single weak-views", partial(many_words, separation=0.2), why="neither view tells the topic")
    yield refused("single many-labels", many_words, "the labels alone leave no room to gain", settings={"n_labels": 50})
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
