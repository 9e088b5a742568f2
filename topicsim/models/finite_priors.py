"""Topic models whose prior has finitely many points: the corners of the simplex, or any weighted points."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from topicsim.data import Counts, CountsLike, Floats, Ints, chunks
from topicsim.limits import require_memory
from topicsim.logspace import draw_columns, log, log_inner, log_sum
from topicsim.models.base import TopicModel, require_possible, require_room_for_moments
from topicsim.models.documents import Length
from topicsim.models.lattice import Lattice
from topicsim.parameters import check_array, check_distribution

_BLOCK_ENTRIES = 2**20


class SingleTopic(TopicModel):
    """Each document takes all its words from one topic.

    π(x) is P(topic | x) and λ(z) is P(z | topic). Both have K columns at every `order`. `TopicModel` describes the
    methods.

    Parameters
    ----------
    topics : array-like of shape (K, V)
        Each row is a distribution over the words.
    prior : array-like of shape (K,), optional
        The probability of each topic. By default they are equal.

    Examples
    --------
    >>> model = SingleTopic([[0.5, 0.5, 0], [0, 0.5, 0.5]])
    >>> model.posterior([[1, 1, 0]]).tolist()
    [[1.0, 0.0]]
    """

    prior: Floats
    _PARAMETERS = ("topics", "prior")

    def __init__(self, topics: ArrayLike, prior: ArrayLike | None = None) -> None:
        super().__init__(topics)
        self._set(prior=prior)
        self._derive()

    def _check_parameter(self, name: str, value: Any) -> Any:
        if name == "prior":
            return _check_weights(value, name, self.n_topics, "topics")
        return super()._check_parameter(name, value)

    def _derive(self) -> None:
        self._log_topics = np.ascontiguousarray(log(self.topics).T)

    def __repr__(self) -> str:
        return f"SingleTopic(K={self.n_topics}, V={self.vocab_size})"

    def log_prob(self, x: CountsLike) -> Floats:
        return log_sum(self._check(x, "x") @ self._log_topics + log(self.prior))

    def posterior_mean(self, x: CountsLike) -> Floats:
        return self._posterior(x, "x")

    def posterior(self, x: CountsLike, order: int | None = None) -> Floats:
        return self.posterior_mean(x)

    def log_likelihood(self, z: CountsLike, order: int | None = None) -> Floats:
        return np.asarray(self._check(z, "z") @ self._log_topics)

    def exponents(self, order: int | None = None) -> Ints:
        require_memory(f"the exponents of {self.n_topics} topics", 8 * self.n_topics**2)
        return np.eye(self.n_topics, dtype=np.int64)

    def log_odds(self, x: CountsLike, z: CountsLike) -> Floats:
        x, z = self._check_all_pairs(x, z)
        return log_inner(self._log_posterior(x, "x"), self._log_lift(z, "z"))

    def _log_lift(self, docs: CountsLike, name: str) -> Floats:
        """log P(doc | topic)/P(doc)."""
        log_likelihood: Floats = self._check(docs, name) @ self._log_topics
        return log_likelihood - require_possible(log_sum(log_likelihood + log(self.prior)), name)[:, None]

    def _log_joint(self, docs: CountsLike, name: str) -> Floats:
        """Less its largest entry, so that a long document loses no digits and a certain topic gets exactly 1."""
        joint: Floats = self._check(docs, name) @ self._log_topics
        joint += log(self.prior)
        joint -= require_possible(joint.max(axis=1), name)[:, None]
        return joint

    def _log_posterior(self, docs: CountsLike, name: str) -> Floats:
        joint = self._log_joint(docs, name)
        return joint - log(np.exp(joint).sum(axis=1, keepdims=True))

    def _posterior(self, docs: CountsLike, name: str) -> Floats:
        joint = self._log_joint(docs, name)
        np.exp(joint, out=joint)
        joint /= np.einsum("ij->i", joint)[:, None]  # several times as quick as `sum` on short rows
        return joint

    def _draw_theta(self, n_docs: int, rng: np.random.Generator) -> Floats:
        return self._corners(rng.choice(self.n_topics, n_docs, p=self.prior))

    def _draw_posterior(self, x: Counts, rng: np.random.Generator) -> Floats:
        return self._corners(draw_columns(self._log_posterior(x, "x"), rng))

    def _corners(self, topics: Ints) -> Floats:
        return np.equal.outer(topics, np.arange(self.n_topics)).astype(np.float64)

    def _odds_bound(self, lengths: tuple[Length, Length]) -> float:
        return 1 / float(self.prior[self.prior > 0].min())

    def _quadratic_mean(self, x: Counts, form: Floats, name: str) -> Floats:
        return np.asarray(self._posterior(x, name) @ np.diag(form))

    def _log_weighted_odds(self, x: Counts, z: Counts, form: Floats) -> Floats:
        return log_inner(self._log_posterior(x, "x") + log(np.diag(form)), self._log_lift(z, "z"))


class PointPrior(TopicModel):
    """A topic model whose θ is drawn from a finite set of weighted points on the simplex.

    Every quantity is an exact sum over the points. If they are draws from a continuous prior, it is exact for them and
    only approximates that prior's. π and λ are in the monomial basis of `LDA`. `TopicModel` describes the methods.

    Parameters
    ----------
    topics : array-like of shape (K, V)
        Each row is a distribution over the words.
    points : array-like of shape (P, K)
        The values that θ can take. Each row sums to 1.
    weights : array-like of shape (P,), optional
        The probability of each point. By default they are equal.

    Notes
    -----
    Draws approximate a continuous prior worst on long documents, whose posterior falls on a few points. To see by how
    much, compare two sets of draws.

    The sums are taken in logarithms. A document costs time in proportion to P and to its distinct words, and a pair of
    documents in proportion to P. Both are done in blocks, so memory holds no matrix of all the documents, or all the
    words, by all the points. Probabilities, posterior means and odds have no limit on K or on length. `posterior` and
    `likelihood` have LDA's limit on `order`.

    Examples
    --------
    >>> model = PointPrior([[1, 0], [0, 1]], points=[[0.9, 0.1], [0.3, 0.7]])
    >>> model.posterior_mean([[1, 0]]).round(12).tolist()
    [[0.75, 0.25]]
    """

    points: Floats
    weights: Floats
    _PARAMETERS = ("topics", "points", "weights")

    def __init__(self, topics: ArrayLike, points: ArrayLike, weights: ArrayLike | None = None) -> None:
        super().__init__(topics)
        self._set(points=points, weights=weights)
        self._derive()

    def _check_parameter(self, name: str, value: Any) -> Any:
        if name == "points":
            points = _check_points(value, self.n_topics)
            if "weights" in vars(self) and len(points) != len(self.weights):
                raise AttributeError(
                    f"points cannot go from {len(self.points)} rows to {len(points)}: build a new model"
                )
            return points
        if name == "weights":
            return _check_weights(value, name, len(self.points), "points")
        return super()._check_parameter(name, value)

    def _derive(self) -> None:
        self._log_topics, self._log_points, self._log_weights = log(self.topics).T, log(self.points), log(self.weights)
        # λ and its monomials depend on the topics alone, so any α serves.
        self._lattice = Lattice(self.topics, np.ones(self.n_topics))

    def __repr__(self) -> str:
        return f"PointPrior(K={self.n_topics}, V={self.vocab_size}, P={len(self.points)})"

    def log_prob(self, x: CountsLike) -> Floats:
        x = self._check(x, "x")
        result = np.empty(x.shape[0])
        for rows in self._blocks(x.shape[0]):
            result[rows] = log_sum(self._log_given_points(x[rows]) + self._log_weights)
        return result

    def posterior_mean(self, x: CountsLike) -> Floats:
        return self._average(self._check(x, "x"), self.points, "x")

    def posterior(self, x: CountsLike, order: int | None = None) -> Floats:
        # Sparse, so that a power of 0 never meets a log θ of −inf.
        x, exponents = self._check(x, "x"), sparse.csr_array(self.exponents(order))
        require_room_for_moments(x.shape[0], exponents.shape[0], order)
        result = np.empty((x.shape[0], exponents.shape[0]))
        for rows, log_lift in self._log_lifts(x, "x"):
            for columns in self._blocks(exponents.shape[0]):
                result[rows, columns] = log_inner(log_lift + self._log_weights, exponents[columns] @ self._log_points.T)
        return np.exp(result, out=result)

    def log_likelihood(self, z: CountsLike, order: int | None = None) -> Floats:
        return self._lattice.log_likelihood(self._check(z, "z"), order)

    def exponents(self, order: int | None = None) -> Ints:
        return self._lattice.exponents(order)

    def log_odds(self, x: CountsLike, z: CountsLike) -> Floats:
        return self._log_pair_sums(*self._check_all_pairs(x, z), self._log_weights)

    def _log_pair_sums(self, x: Counts, z: Counts, log_weights: Floats) -> Floats:
        """log Σ weight·P(x | θ)P(z | θ)/(P(x)P(z)) over the points, for all pairs."""
        result = np.empty((x.shape[0], z.shape[0]))
        for rows, log_x in self._log_lifts(x, "x"):
            for columns, log_z in self._log_lifts(z, "z"):
                result[rows, columns] = log_inner(log_x + log_weights, log_z)
        return result

    def _average(self, docs: Counts, values: Floats, name: str) -> Floats:
        """The posterior mean of `values`, which has a row for each point."""
        result = np.empty((docs.shape[0], *values.shape[1:]))
        for rows, log_lift in self._log_lifts(docs, name):
            result[rows] = np.exp(log_lift + self._log_weights) @ values
        return result

    def _log_lifts(self, docs: Counts, name: str) -> Iterator[tuple[slice, Floats]]:
        """log P(doc | θ)/P(doc) at every point, for a block of documents at a time."""
        for rows in self._blocks(docs.shape[0]):
            given = self._log_given_points(docs[rows])
            log_prob = require_possible(log_sum(given + self._log_weights), name, np.arange(rows.start, rows.stop))
            lift = given - log_prob[:, None]
            # Normalise again, since the round-off in a long document's log P would leave the posterior's sum off 1.
            yield rows, lift - log_sum(lift + self._log_weights)[:, None]

    def _log_given_points(self, docs: Counts) -> Floats:
        """log P(doc | θ), shape (N, P). Only the words present are scored, so no (V, P) matrix is held."""
        words = np.unique(docs.indices)
        present, result = docs[:, words], np.empty((docs.shape[0], len(self.points)))
        for part in chunks(len(self.points), _BLOCK_ENTRIES // max(len(words), 1)):
            result[:, part] = present @ log_inner(self._log_topics[words], self._log_points[part])
        return result

    def _blocks(self, total: int) -> Iterator[slice]:
        # The second limit keeps a block of pairs small when there are few points.
        return chunks(total, min(_BLOCK_ENTRIES // len(self.points), 2**11))

    def _draw_theta(self, n_docs: int, rng: np.random.Generator) -> Floats:
        return self.points[rng.choice(len(self.points), n_docs, p=self.weights)]

    def _draw_posterior(self, x: Counts, rng: np.random.Generator) -> Floats:
        chosen = np.empty(x.shape[0], np.int64)
        for rows, log_lift in self._log_lifts(x, "x"):
            chosen[rows] = draw_columns(log_lift + self._log_weights, rng)
        return self.points[chosen]

    def _odds_bound(self, lengths: tuple[Length, Length]) -> float:
        return 1 / float(self.weights[self.weights > 0].min())

    def _quadratic_mean(self, x: Counts, form: Floats, name: str) -> Floats:
        return self._average(x, self._values_of(form), name)

    def _log_weighted_odds(self, x: Counts, z: Counts, form: Floats) -> Floats:
        return self._log_pair_sums(x, z, self._log_weights + log(self._values_of(form)))

    def _values_of(self, form: Floats) -> Floats:
        return np.asarray(((self.points @ form) * self.points).sum(axis=1))


def _check_weights(values: ArrayLike | None, name: str, size: int, rows_of: str) -> Floats:
    """A probability for each of `size` rows. By default they are equal."""
    weights = check_distribution(np.full(size, 1 / size) if values is None else values, name, ndim=1)
    if len(weights) != size:
        raise ValueError(f"{name} has {len(weights)} entries, but {rows_of} has {size} rows")
    return weights


def _check_points(values: ArrayLike, n_topics: int) -> Floats:
    points = check_array(values, "points", ndim=2)
    if len(points) == 0 or points.shape[1] != n_topics:
        raise ValueError(f"points has shape {points.shape}: give one or more rows of {n_topics} topic proportions")
    sums = points.sum(axis=1)
    # If any row is off the simplex, one of these two is.
    for row in (points.min(axis=1).argmin(), np.abs(sums - 1).argmax()):
        check_distribution(points[row], f"points: row {row}", ndim=1)
    return check_array(points / sums[:, None], "points")
