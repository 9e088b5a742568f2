"""A start for the mixture critic, computed from the counts by a spectral projection, k-means and EM.

The odds ratio of a mixture of multinomials is a mixture critic, whose weights are the logarithms of the word rates.
The word critic starts from the same projection, and does without torch, so this module does not import it.
"""

import copy
import math
import warnings
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse
from scipy.special import softmax
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize

from contrastive.views import ViewPairs
from topicsim.data import Counts, Floats, Ints, doc_lengths, tally

if TYPE_CHECKING:
    from contrastive.networks import Mixture, State

_MAX_TOPICS, _SPARE_DIRECTIONS, _POWER_STEPS = 40, 8, 8
_CLEAR_GAP = 1.2  # a smaller ratio of two eigenvalues can be chance, with rare topics in the noise below it
_MIN_CLUSTERED, _MAX_CLUSTERED = 20, 30_000  # documents
_CLUSTERS_A_TOPIC, _K_MEANS_STEPS, _BLENDING_STEPS = 3, 20, 20
_N_FOLDS, _MAX_EM_ROUNDS = 5, 40
_MIN_EM_GAIN = 2e-4  # in the log likelihood of a document, for EM to go on
_MIN_TOPIC_SIZE = 5  # documents. The word rates of a smaller topic would reveal its documents in a saved critic
_MIN_WEIGHT = 0.4  # of a component, as a share of 1/rank, since the critic's odds can reach 1/weight
_SHARPNESSES = 0.75 ** np.arange(12)
# By chance, a worse critic seldom wins on n held-out pairs by more than this over n. That much is added to the loss for
# each departure from the plain mixture: a separate table for each view, or rates that are scaled down.
GAIN_BY_LUCK = 2.0


class Start(NamedTuple):
    state: "State | None"  # None if no mixture beats the untrained critic
    has_room: bool  # there are fewer topics than the rank
    is_plain: bool  # and a component for each does as well as blends of topics, or as more components


def best_start(
    untrained: "Mixture",
    pairs: ViewPairs,
    held_out_loss: Callable[["Mixture"], float],
    n_held_out: int,
    rng: np.random.Generator,
) -> Start:
    """The mixture with the least held-out loss.

    Where documents mix topics, a mixture of multinomials is too sure of its component. So the log rates are scaled
    down for as long as that helps.
    """
    trial, best_loss, best_state = copy.deepcopy(untrained), held_out_loss(untrained), None
    rank, plain_loss = len(untrained.weight_logits), math.inf
    for place, (rates, weights) in enumerate(_mixtures(pairs, rank, rng)):
        previous = math.inf
        for sharpness in _SHARPNESSES:
            state = untrained.state_for(sharpness * np.log(rates), weights)
            trial.load_state_dict(state)
            if not (loss := held_out_loss(trial)) < previous:
                break
            previous = loss
            if place == 0 and sharpness == 1 and len(weights) < rank:
                plain_loss = loss
            loss += (len(rates) - 1 + (sharpness < 1)) * GAIN_BY_LUCK / n_held_out
            if loss < best_loss:
                best_loss, best_state = loss, state
    has_room = best_state is not None and plain_loss < math.inf
    return Start(best_state, has_room, has_room and plain_loss < best_loss + GAIN_BY_LUCK / n_held_out)


def _mixtures(pairs: ViewPairs, rank: int, rng: np.random.Generator) -> Iterator[tuple[Floats, Floats]]:
    """Word rates and weights: first with one table of rates for both views, then with a table for each."""
    for mixture in fitted_mixtures(pairs.docs, rank, rng):
        yield mixture.rates()[None], mixture.weights
    if pairs.x is not None and not pairs.resplit:
        for mixture in fitted_mixtures(sparse.hstack([pairs.x, pairs.docs - pairs.x], format="csr"), rank, rng):
            rates = np.stack(np.split(mixture.rates(), 2))
            yield rates / rates.sum(axis=1, keepdims=True), mixture.weights


class MultinomialMixture(NamedTuple):
    """Component r has the share `weights[r]` of the documents, and draws words from `topics @ blends[:, r]`."""

    topics: Floats
    blends: Floats
    weights: Floats

    def rates(self) -> Floats:
        return self.topics @ self.blends


def fitted_mixtures(docs: Counts, rank: int, rng: np.random.Generator) -> Iterator[MultinomialMixture]:
    """Mixtures of at most `rank` components, the simplest first, for the caller to choose among.

    They have a component for each topic found, which suits documents of one topic; `rank` blends of those topics,
    which suits documents of several; and `rank` free components, in case topics were missed.
    """
    docs = docs[doc_lengths(docs) > 1]
    if docs.shape[0] < _MIN_CLUSTERED or min(rank, docs.shape[1]) < 2:
        return
    coordinates = normalize(spectral_coordinates(docs, rng, _POWER_STEPS, max(rank, _MAX_TOPICS))[:_MAX_CLUSTERED])
    n_topics, em = coordinates.shape[1], _CrossFittedEM(docs)
    clusters = em.smoothed(_clusters(docs, coordinates, rank, rng)[0])
    if n_topics <= rank:
        counts, centres = _clusters(docs, coordinates, _CLUSTERS_A_TOPIC * n_topics, rng)
        topics = em.smoothed(counts[:, extreme_rows(centres)])
        yield em.fit(topics, np.eye(topics.shape[1]), min_weight=0)
        if n_topics < rank:
            yield em.fit(topics, _blends(topics, clusters), _MIN_WEIGHT / rank)
    yield em.fit(clusters, np.eye(clusters.shape[1]), _MIN_WEIGHT / rank)


def _clusters(docs: Counts, coordinates: Floats, n_clusters: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The word counts (a column each) and the centres (a row each) of clusters of the first documents."""
    k_means = KMeans(min(n_clusters, len(coordinates)), max_iter=_K_MEANS_STEPS, random_state=int(rng.integers(2**32)))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # too few different documents
        labels = np.unique(k_means.fit_predict(coordinates), return_inverse=True)[1]
    members = tally(labels, np.arange(len(labels)), (labels.max() + 1, len(labels)))
    return (members @ docs[: len(labels)]).T.toarray(), members @ coordinates / doc_lengths(members)[:, None]


def _blends(topics: Floats, rates: Floats) -> Floats:
    """The proportions of the topics that best explain each column of word rates."""
    blends = np.ones((topics.shape[1], rates.shape[1]))
    for _ in range(_BLENDING_STEPS):
        blends *= topics.T @ (rates / (topics @ blends))
    return blends


class _CrossFittedEM:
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

    def fit(self, topics: Floats, blends: Floats, min_weight: float) -> MultinomialMixture:
        first = MultinomialMixture(topics, blends, np.full(blends.shape[1], 1 / blends.shape[1]))
        counted = [_expected_counts(fold, first)[0] for fold in self._folds]
        smoothing, best = self._first_smoothing, -np.inf
        for _ in range(_MAX_EM_ROUNDS):
            log_likelihood = 0.0
            for place, fold in enumerate(self._folds):
                others = _total(counted[:place] + counted[place + 1 :])
                counted[place], part = _expected_counts(fold, self._normalised(others, smoothing, min_weight))
                log_likelihood += part / self._n_docs
            # The smoothing moves up or down if that predicts the last fold's words better.
            steps = smoothing * np.array([1, 1 / 1.5, 1.5])
            fits = [np.vdot(counted[-1].topics, np.log(self.smoothed(others.topics, step))) for step in steps]
            smoothing = float(steps[np.argmax(fits)])
            if log_likelihood < best + _MIN_EM_GAIN:
                break
            best = log_likelihood
        total = _total(counted)
        n_docs = self._normalised(total, smoothing, min_weight).blends @ total.weights
        # A topic with too few documents loses its counts, so smoothing gives it the frequencies of the corpus.
        shared = total._replace(topics=total.topics * (n_docs >= _MIN_TOPIC_SIZE))
        return self._normalised(shared, smoothing, min_weight)

    def _normalised(self, counts: MultinomialMixture, smoothing: float, min_weight: float) -> MultinomialMixture:
        weights = np.maximum(counts.weights + 1, min_weight * counts.weights.sum())
        blends = counts.blends + 1e-9  # a component that has no words left stays a distribution
        return MultinomialMixture(
            self.smoothed(counts.topics, smoothing), blends / blends.sum(axis=0), weights / weights.sum()
        )


def _expected_counts(docs: Counts, mixture: MultinomialMixture) -> tuple[MultinomialMixture, float]:
    """The expected counts behind each of the mixture's three tables, and the documents' log likelihood."""
    rates = mixture.rates()
    joint = docs @ np.log(rates) + np.log(mixture.weights)
    shares = softmax(joint, axis=1)
    log_likelihood = float((joint.max(axis=1) - np.log(shares.max(axis=1))).sum())
    ratios = docs.T @ shares / rates
    topics, blends = mixture.topics * (ratios @ mixture.blends.T), mixture.blends * (mixture.topics.T @ ratios)
    return MultinomialMixture(topics, blends, shares.sum(axis=0)), log_likelihood


def _total(counted: list[MultinomialMixture]) -> MultinomialMixture:
    return MultinomialMixture(*(np.sum(tables, axis=0) for tables in zip(*counted, strict=True)))


def spectral_coordinates(
    docs: Counts, rng: np.random.Generator, n_steps: int, max_rank: int = _MAX_TOPICS
) -> NDArray[np.float32]:
    """The documents projected onto the directions in which words occur together, shape (n_docs, rank).

    The directions are found by `n_steps` of power iteration, and their number estimates the number of topics.
    """
    totals = docs.sum(axis=0)
    scaled = (docs @ sparse.diags_array(1 / np.sqrt(np.maximum(totals, 1)))).astype(np.float32)
    return np.asarray(scaled @ _shared_directions(scaled, totals > 0, rng, n_steps, max_rank))


def extreme_rows(coordinates: NDArray[np.floating]) -> Ints:
    """The rows at the corners of a cloud of points. Pivoted QR takes the one farthest from the span of those before."""
    return np.asarray(linalg.qr(coordinates.T, mode="r", pivoting=True)[1][: coordinates.shape[1]])


def _shared_directions(
    scaled: Counts, seen: NDArray[np.bool_], rng: np.random.Generator, n_steps: int, max_rank: int
) -> NDArray[np.float32]:
    """Eigenvectors of the odds between two words of a document, down to a clear gap in their eigenvalues."""

    def apply(basis: NDArray[np.float32]) -> NDArray[np.float32]:
        # The second term takes out each token's pair with itself.
        return np.asarray(scaled.T @ (scaled @ basis) - seen[:, None] * basis)

    basis = rng.standard_normal((len(seen), max_rank + _SPARE_DIRECTIONS), dtype=np.float32)
    for _ in range(n_steps):
        basis = linalg.qr(apply(basis), mode="economic")[0]
    values, vectors = linalg.eigh(basis.T @ apply(basis))
    values, vectors = values[::-1], vectors[:, ::-1]
    # Noise eigenvalues lie on both sides of 0, so the most negative one measures the noise. The first eigenvalue
    # belongs to ĝ = 1, and is left out of the search for a gap.
    sizes = np.maximum(values, max(-values[-1], 1e-4 * values[0]))[1 : max_rank + 1]
    gaps = sizes[:-1] / sizes[1:]
    rank = 2 + int(gaps.argmax()) if gaps.max(initial=0) > _CLEAR_GAP else min(len(sizes) + 1, max_rank)
    return np.asarray(basis @ vectors[:, :rank])
