"""Co-training of two naive Bayes classifiers, one for each view. The class is a document's largest topic."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from topicsim import Corpus, Problem
from topicsim.data import Counts, Floats, Ints

_TEST_DOCS = 500
# Rarer topics get no labelled documents, and so are always misclassified.
RAREST_CLASS = 0.01
ARMS = ("labels_alone", "co_trained", "fully_labelled")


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
    """`shares` are the topics' shares of the documents, which every classifier is told."""

    def __init__(self, problem: Problem, shares: Floats, n_labels: int, n_unlabelled: int, n_rounds: int) -> None:
        self.problem, self.n_labels, self.n_unlabelled, self.n_rounds = problem, n_labels, n_unlabelled, n_rounds
        self.classes = np.flatnonzero(shares >= RAREST_CLASS)
        self.shares = shares[self.classes]

    def errors(self, n_replicates: int, rng: np.random.Generator, paired: bool = True) -> dict[str, Floats]:
        """For each arm and replicate, the test error averaged over the two views. The arms share their documents."""
        rows = np.array([self._replicate(rng, paired) for _ in range(n_replicates)])
        return dict(zip(ARMS, rows.T, strict=True))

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
