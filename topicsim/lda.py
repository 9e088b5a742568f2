"""Latent Dirichlet allocation, exact by the lattice route.

Given how many of its words came from each topic (the vector a), a document's posterior is
Dirichlet(α + a). Every quantity here is a sum of positive terms over those topic counts.
"""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from topicsim import dirichlet, lattice
from topicsim.compositions import compositions, n_compositions
from topicsim.data import Counts, CountsLike, Floats, Ints, check_integer, chunks, doc_lengths
from topicsim.logspace import log, log_inner, log_sum
from topicsim.model import TopicModel, require_possible
from topicsim.parameters import check_array

_BLOCK_ENTRIES = 2**22
# Multiplications in a matrix product that take as long as one step of the lattice, roughly.
_PRODUCT_SPEEDUP = 50


class LDA(TopicModel):
    """θ ~ Dirichlet(alpha), where `alpha` is one number or one for each topic.

    At order m, π(x) holds the posterior moments E[θ^a | x] with Σa = m, and λ(z) the coefficients
    of P(z | θ) as a polynomial of degree m.

    >>> model = LDA([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]], alpha=0.5)
    >>> round(float(np.exp(model.log_prob([[1, 0, 1]])[0])), 12)
    0.1025
    """

    def __init__(self, topics: ArrayLike, alpha: ArrayLike) -> None:
        super().__init__(topics)
        given = check_array(alpha, "alpha")
        if given.shape not in ((), (self.n_topics,)):
            raise ValueError(
                f"alpha has shape {given.shape}: give one number, or one for each of the {self.n_topics} rows of topics"
            )
        if (given <= 0).any():
            raise ValueError(f"alpha must be positive, not {given.min():g}; SingleTopic is the limit α → 0")
        self.alpha = check_array(np.broadcast_to(given, self.n_topics), "alpha")

    def __repr__(self) -> str:
        return f"LDA(K={self.n_topics}, V={self.vocab_size}, α₀={self.alpha.sum():.3g})"

    def log_prob(self, x: CountsLike) -> Floats:
        x = self._check(x, "x")
        result = np.empty(x.shape[0])
        for length, group in self._by_length(x, "x"):
            for rows in self._blocks(group, length):
                result[rows] = log_sum(lattice.log_terms(x[rows], self.topics, length, self.alpha))
        return result

    def posterior_mean(self, x: CountsLike) -> Floats:
        def log_means(seen: Ints) -> Floats:
            return log((self.alpha + seen) / (self.alpha.sum() + seen[0].sum()))

        return np.exp(self._log_average(self._check(x, "x"), log_means, self.n_topics))

    def posterior(self, x: CountsLike, order: int | None = None) -> Floats:
        exponents = self.exponents(order)

        def log_moments(seen: Ints) -> Floats:
            return dirichlet.log_shifted_moments(self.alpha, seen, exponents)

        return np.exp(self._log_average(self._check(x, "x"), log_moments, len(exponents)))

    def log_likelihood(self, z: CountsLike, order: int | None = None) -> Floats:
        z, order = self._check(z, "z"), self._check_order(order)
        lengths = doc_lengths(z)
        if (lengths > order).any():
            row = lengths.argmax()
            raise ValueError(f"z: row {row} has {lengths[row]} words, more than order={order}")
        return lattice.log_terms(z, self.topics, order)

    def exponents(self, order: int | None = None) -> Ints:
        return compositions(self._check_order(order), self.n_topics)

    def log_odds(self, x: CountsLike, z: CountsLike) -> Floats:
        x, z = self._check(x, "x"), self._check(z, "z")
        if not self._joining_is_cheaper(x, z):
            return self._log_pair_sums(x, z, lambda seen, exponents: 0.0)
        log_x, log_z = require_possible(self.log_prob(x), "x"), require_possible(self.log_prob(z), "z")
        result = np.empty(len(log_x) * len(log_z))
        for part in chunks(len(result), 2**14):
            rows, columns = np.divmod(np.arange(part.start, part.stop), len(log_z))
            result[part] = self.log_prob(x[rows] + z[columns]) - log_x[rows] - log_z[columns]
        return result.reshape(len(log_x), len(log_z))

    def _joining_is_cheaper(self, x: Counts, z: Counts) -> bool:
        """A few long pairs cost less as joined documents than through the matrix of joint moments."""
        longest_x, longest_z = (int(doc_lengths(view).max(initial=0)) for view in (x, z))
        if not lattice.in_reach(longest_x + longest_z, self.n_topics):
            return False
        moments = n_compositions(longest_z, self.n_topics) * sum(
            n_compositions(int(length), self.n_topics) for length in np.unique(doc_lengths(x))
        )
        joined = x.shape[0] * z.shape[0] * lattice.steps(longest_x + longest_z, self.n_topics)
        return bool(joined < moments * (self.n_topics + z.shape[0] // _PRODUCT_SPEEDUP))

    def _log_pair_sums(self, x: Counts, z: Counts, log_weight: Callable[[Ints, Ints], Floats | float]) -> Floats:
        """log of g*(x, z)·E[weight(a, b) | x, z], over the topic counts a of x and b of z."""
        order = int(doc_lengths(z).max(initial=0))
        lattice.check_pair_reach(int(doc_lengths(x).max(initial=0)), order, self.n_topics)
        exponents = self.exponents(order)
        prior_moments = dirichlet.log_moments(self.alpha, exponents)
        result = np.empty((x.shape[0], z.shape[0]))
        for columns in self._blocks(np.arange(z.shape[0]), order):
            log_rows = self._log_count_posterior(z, columns, order, "z") - prior_moments

            def log_values(seen: Ints, log_rows: Floats = log_rows) -> Floats:
                values = np.empty((len(seen), len(log_rows)))
                for part in chunks(len(seen), _BLOCK_ENTRIES // len(exponents)):
                    moments = dirichlet.log_shifted_moments(self.alpha, seen[part], exponents)
                    values[part] = log_inner(moments + log_weight(seen[part], exponents), log_rows)
                return values

            result[:, columns] = self._log_average(x, log_values, len(columns))
        return result

    def _log_average(self, x: Counts, log_values: Callable[[Ints], Floats], width: int, name: str = "x") -> Floats:
        """log E[values(a) | x], where `log_values` has a row of `width` entries for each topic count a."""
        result = np.empty((x.shape[0], width))
        for length, group in self._by_length(x, name):
            values = log_values(self.exponents(length)).T
            for rows in self._blocks(group, length):
                result[rows] = log_inner(self._log_count_posterior(x, rows, length, name), values)
        return result

    def _log_count_posterior(self, docs: Counts, rows: Ints, degree: int, name: str) -> Floats:
        joint = lattice.log_terms(docs[rows], self.topics, degree, self.alpha)
        return joint - require_possible(log_sum(joint), name, rows)[:, None]

    def _by_length(self, docs: Counts, name: str) -> Iterator[tuple[int, Ints]]:
        lengths = doc_lengths(docs)
        lattice.check_reach(int(lengths.max(initial=0)), self.n_topics, name)
        for length in np.unique(lengths):
            yield int(length), np.flatnonzero(lengths == length)

    def _blocks(self, rows: Ints, degree: int) -> Iterator[Ints]:
        size = _BLOCK_ENTRIES // n_compositions(degree, self.n_topics)
        return (rows[part] for part in chunks(len(rows), size))

    def _check_order(self, order: int | None) -> int:
        order = check_integer(order, "order (for LDA, the degree of the moments)")
        lattice.check_reach(order, self.n_topics, "order")
        return order

    def _draw_theta(self, n_docs: int, rng: np.random.Generator) -> Floats:
        return dirichlet.draw(self.alpha, n_docs, rng)

    def _quadratic_mean(self, x: Counts, form: Floats, name: str) -> Floats:
        def log_means(seen: Ints) -> Floats:
            return log(dirichlet.quadratic_means(self.alpha, seen, self.exponents(0), form))

        return np.exp(self._log_average(x, log_means, 1, name)[:, 0])

    def _log_weighted_odds(self, x: Counts, z: Counts, form: Floats) -> Floats:
        return self._log_pair_sums(x, z, lambda a, b: log(dirichlet.quadratic_means(self.alpha, a, b, form)))
