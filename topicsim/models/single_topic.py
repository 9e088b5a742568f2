"""The single-topic model."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from topicsim.data import Counts, CountsLike, Floats, Ints
from topicsim.limits import require_memory
from topicsim.logspace import draw_columns, log, log_inner, log_sum
from topicsim.models.base import TopicModel, require_possible
from topicsim.models.documents import Length
from topicsim.parameters import check_distribution


class SingleTopic(TopicModel):
    """Each document takes all its words from one topic, drawn from `prior` (uniform by default).

    π(x) is P(topic | x) and λ(z) is P(z | topic). Both have K columns at every `order`.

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
        if name != "prior":
            return super()._check_parameter(name, value)
        uniform = np.full(self.n_topics, 1 / self.n_topics)
        prior = check_distribution(uniform if value is None else value, "prior", ndim=1)
        if len(prior) != self.n_topics:
            raise ValueError(f"prior has {len(prior)} entries, but topics has {self.n_topics} rows")
        return prior

    def _derive(self) -> None:
        self._log_topics = np.ascontiguousarray(log(self.topics).T)

    def __repr__(self) -> str:
        return f"SingleTopic(K={self.n_topics}, V={self.vocab_size})"

    def log_prob(self, x: CountsLike) -> Floats:
        return log_sum(self._check(x, "x") @ self._log_topics + log(self.prior))

    def posterior_mean(self, x: CountsLike) -> Floats:
        return np.exp(self._log_posterior(x, "x"))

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

    def _log_posterior(self, docs: CountsLike, name: str) -> Floats:
        joint: Floats = self._check(docs, name) @ self._log_topics + log(self.prior)
        # The largest comes off first, so that a long document loses no digits and a certain topic gets exactly 1.
        joint -= require_possible(joint.max(axis=1), name)[:, None]
        return joint - log(np.exp(joint).sum(axis=1, keepdims=True))

    def _draw_theta(self, n_docs: int, rng: np.random.Generator) -> Floats:
        return self._corners(rng.choice(self.n_topics, n_docs, p=self.prior))

    def _draw_posterior(self, x: Counts, rng: np.random.Generator) -> Floats:
        return self._corners(draw_columns(self._log_posterior(x, "x"), rng))

    def _corners(self, topics: Ints) -> Floats:
        return np.equal.outer(topics, np.arange(self.n_topics)).astype(np.float64)

    def _odds_bound(self, lengths: tuple[Length, Length]) -> float:
        return 1 / float(self.prior[self.prior > 0].min())

    def _quadratic_mean(self, x: Counts, form: Floats, name: str) -> Floats:
        return np.asarray(np.exp(self._log_posterior(x, name)) @ np.diag(form))

    def _log_weighted_odds(self, x: Counts, z: Counts, form: Floats) -> Floats:
        return log_inner(self._log_posterior(x, "x") + log(np.diag(form)), self._log_lift(z, "z"))
