"""Mixtures of multinomials, fitted to counts by k-means and then EM."""

import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import softmax
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize

from contrastive.spectrum import MOST_RANK, corners_of, places_of
from topicsim.data import Counts, Floats, doc_lengths, tally

_FEWEST_DOCUMENTS, _MOST_CLUSTERED, _POWER_STEPS = 20, 30_000, 8
_CLUSTERS_A_TOPIC, _K_MEANS_STEPS, _BLENDING_STEPS = 3, 20, 20
_N_FOLDS, _MOST_ROUNDS = 5, 40
_LEAST_GAIN = 2e-4  # in the log likelihood of a document, for EM to go on
_FEWEST_IN_A_TOPIC = 5  # documents. The rates of a topic with fewer would spell them out in a saved critic
_LEAST_WEIGHT = 0.4  # as a share of 1/rank: the critic's odds can reach 1/weight


class Components(NamedTuple):
    """Component r has the share `weights[r]` of the documents, and draws words from `topics @ blends[:, r]`."""

    topics: Floats
    blends: Floats
    weights: Floats

    def rates(self) -> Floats:
        return self.topics @ self.blends


def fitted_mixtures(docs: Counts, rank: int, rng: np.random.Generator) -> Iterator[Components]:
    """Mixtures of at most `rank` components, the simplest first, for the caller to choose among.

    They have a component for each topic found, which suits documents of one topic; `rank` blends of those topics,
    which suits documents of several; and `rank` free components, in case topics were missed.
    """
    docs = docs[doc_lengths(docs) > 1]
    if docs.shape[0] < _FEWEST_DOCUMENTS or min(rank, docs.shape[1]) < 2:
        return
    places = normalize(places_of(docs, rng, _POWER_STEPS, max(rank, MOST_RANK))[:_MOST_CLUSTERED])
    n_topics, em = places.shape[1], _CrossFitting(docs)
    clusters = em.smoothed(_clusters(docs, places, rank, rng)[0])
    if n_topics <= rank:
        counts, centres = _clusters(docs, places, _CLUSTERS_A_TOPIC * n_topics, rng)
        topics = em.smoothed(counts[:, corners_of(centres)])
        yield em.fit(topics, np.eye(topics.shape[1]), least_weight=0)
        if n_topics < rank:
            yield em.fit(topics, _blends(topics, clusters), _LEAST_WEIGHT / rank)
    yield em.fit(clusters, np.eye(clusters.shape[1]), _LEAST_WEIGHT / rank)


def _clusters(docs: Counts, places: Floats, n_clusters: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The word counts (a column each) and the centres (a row each) of clusters of the first documents."""
    k_means = KMeans(min(n_clusters, len(places)), max_iter=_K_MEANS_STEPS, random_state=int(rng.integers(2**32)))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # too few different documents
        labels = np.unique(k_means.fit_predict(places), return_inverse=True)[1]
    members = tally(labels, np.arange(len(labels)), (labels.max() + 1, len(labels)))
    return (members @ docs[: len(labels)]).T.toarray(), members @ places / doc_lengths(members)[:, None]


def _blends(topics: Floats, rates: Floats) -> Floats:
    """The proportions of the topics that best explain each column of word rates."""
    blends = np.ones((topics.shape[1], rates.shape[1]))
    for _ in range(_BLENDING_STEPS):
        blends *= topics.T @ (rates / (topics @ blends))
    return blends


class _CrossFitting:
    """EM in which each fold of documents is explained by what the other folds have counted.

    In plain EM a document's rare words vote for the component that it is already in, and so it stays there.
    """

    def __init__(self, docs: Counts) -> None:
        self._folds = [docs[fold::_N_FOLDS].astype(np.float64) for fold in range(_N_FOLDS)]
        totals = docs.sum(axis=0) + 1.0
        self._frequencies, self._n_docs = (totals / totals.sum())[:, None], docs.shape[0]
        self._first_smoothing = 0.1 * docs.shape[1]

    def smoothed(self, counts: Floats, smoothing: float | None = None) -> Floats:
        """Word rates, after adding to each column `smoothing` words at the frequencies of the corpus."""
        smoothing = self._first_smoothing if smoothing is None else smoothing
        return np.asarray((counts + smoothing * self._frequencies) / (counts.sum(axis=0) + smoothing))

    def fit(self, topics: Floats, blends: Floats, least_weight: float) -> Components:
        first = Components(topics, blends, np.full(blends.shape[1], 1 / blends.shape[1]))
        counted = [_expected_counts(fold, first)[0] for fold in self._folds]
        smoothing, best = self._first_smoothing, -np.inf
        for _ in range(_MOST_ROUNDS):
            log_likelihood = 0.0
            for place, fold in enumerate(self._folds):
                others = _total(counted[:place] + counted[place + 1 :])
                counted[place], part = _expected_counts(fold, self._normalised(others, smoothing, least_weight))
                log_likelihood += part / self._n_docs
            steps = smoothing * np.array([1, 1 / 1.5, 1.5])
            fits = [np.vdot(counted[-1].topics, np.log(self.smoothed(others.topics, step))) for step in steps]
            smoothing = float(steps[np.argmax(fits)])
            if log_likelihood < best + _LEAST_GAIN:
                break
            best = log_likelihood
        total = _total(counted)
        n_docs = self._normalised(total, smoothing, least_weight).blends @ total.weights
        # A topic with no counts gets the frequencies of the corpus.
        shared = total._replace(topics=total.topics * (n_docs >= _FEWEST_IN_A_TOPIC))
        return self._normalised(shared, smoothing, least_weight)

    def _normalised(self, counts: Components, smoothing: float, least_weight: float) -> Components:
        weights = np.maximum(counts.weights + 1, least_weight * counts.weights.sum())
        blends = counts.blends + 1e-9  # a component that has no words left stays a distribution
        return Components(self.smoothed(counts.topics, smoothing), blends / blends.sum(axis=0), weights / weights.sum())


def _expected_counts(docs: Counts, mixture: Components) -> tuple[Components, float]:
    """The expected counts behind each of the mixture's three tables, and the documents' log likelihood."""
    rates = mixture.rates()
    joint = docs @ np.log(rates) + np.log(mixture.weights)
    shares = softmax(joint, axis=1)
    log_likelihood = float((joint.max(axis=1) - np.log(shares.max(axis=1))).sum())
    ratios = docs.T @ shares / rates
    topics, blends = mixture.topics * (ratios @ mixture.blends.T), mixture.blends * (mixture.topics.T @ ratios)
    return Components(topics, blends, shares.sum(axis=0)), log_likelihood


def _total(counted: list[Components]) -> Components:
    return Components(*(np.sum(tables, axis=0) for tables in zip(*counted, strict=True)))
