"""Weights u for short landmarks Z′, with E[u(Z′) | θ] = Y. The plug-in readout with these weights has no bias."""

import numpy as np

from topicsim.data import Counts, Floats, check_integer, doc_lengths
from topicsim.models.base import TopicModel
from topicsim.models.finite_priors import SingleTopic
from topicsim.population.label import BoundLabel, Label
from topicsim.population.problem import Problem
from topicsim.roundoff import ROUNDOFF

# Topics whose least singular value is under this share of the largest count as dependent.
_LEAST_SINGULAR = 1e-5


class NoUnbiasedWeights(ValueError):
    """The label, the topics or the landmarks' length are not of the kind that has such weights."""


def degree(problem: Problem) -> int:
    """That of the label as a polynomial in θ, and so the fewest words that a landmark needs."""
    return _degree(problem._label)


def with_unbiased_weights(problem: Problem, length: int, size: float = 1) -> Problem:
    """The problem whose views z are landmarks of this length, and whose label is u(z).

    Its f_Z is u and its f_X is that of `problem`, so its σ² is σ′², and its critics are those of (X, Z′). Its sample
    is `size` times as large.
    """
    if check_integer(length, "landmark_length", minimum=1) < degree(problem):
        raise NoUnbiasedWeights(f"a quadratic label needs landmarks of 2 words or more, not {length}")
    return problem._variant(_Unbiased, length, size)


class _Weights(BoundLabel):
    """Each word w has a vector a_w whose mean given θ is θ. u is the label's form, averaged over pairs of words."""

    def __init__(self, label: Label, model: TopicModel) -> None:
        super().__init__(label, model)
        if not self.is_shared:
            raise NoUnbiasedWeights("the label has a term in a view's own words, and must depend on θ alone")
        # This choice of the vectors has the least variance under the law of one word.
        roots = np.sqrt(model.posterior_mean(np.zeros((1, model.vocab_size), np.int64))[0] @ model.topics)
        roots[roots == 0] = np.inf
        left, singular, right = np.linalg.svd(model.topics / roots, full_matrices=False)
        if (rank := int((singular > _LEAST_SINGULAR * singular[0]).sum())) < model.n_topics:
            raise NoUnbiasedWeights(f"the {model.n_topics} topics must be independent, but have the rank {rank}")
        self._vectors: Floats = (left / singular @ right / roots).T
        self._is_linear = _degree(self) == 1

    def limits(self) -> tuple[float, float]:
        vectors = self._vectors[self._vectors.any(axis=1)]
        if self._is_linear:
            scores = vectors @ np.diag(self.form)
            return float(scores.min()), float(scores.max())
        largest = float(np.abs(vectors @ (self.form + self.form.T) / 2).max() * np.abs(vectors).sum(axis=1).max())
        return -largest, largest

    def value(self, theta: Floats, x: Counts, z: Counts) -> Floats:
        return self._of(z)

    def given_both(self, x: Counts, z: Counts) -> Floats:
        return self._of(z)

    def given_all_pairs(self, x: Counts, z: Counts, log_odds: Floats) -> Floats:
        return np.broadcast_to(self._of(z), log_odds.shape)

    def given_one(self, view: Counts, own_weight: float, other_weight: float, name: str) -> Floats:
        return self._of(view) if name == "z" else super().given_one(view, own_weight, other_weight, name)

    def _of(self, z: Counts) -> Floats:
        vectors, n_words = self._vectors, doc_lengths(z)
        if self._is_linear:
            return np.asarray(z @ (vectors @ np.diag(self.form)) / n_words)
        sums, own = z @ vectors, ((vectors @ self.form) * vectors).sum(axis=1)
        return np.asarray((((sums @ self.form) * sums).sum(axis=1) - z @ own) / (n_words * (n_words - 1)))


class _Unbiased(Problem):
    _LABEL = _Weights

    def label_bound(self) -> float:
        return max(map(abs, self.label_range()))


def _degree(label: BoundLabel) -> int:
    """With one topic a document θ is a corner, where every label is linear."""
    form, corners = label.form + label.form.T, np.diag(label.form)
    is_linear = np.abs(form - corners - corners[:, None]).max() <= ROUNDOFF * np.abs(form).max()
    return 1 if is_linear or isinstance(label.model, SingleTopic) else 2
