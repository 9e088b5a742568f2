"""Exact log P and posterior means under LDA, each document by the route that is cheapest for it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from topicsim import lattice
from topicsim.cost import Cost, refusal
from topicsim.data import Counts, Floats, Ints
from topicsim.logspace import log
from topicsim.rows import Rows, rows_of
from topicsim.threads import in_pieces

ROUTES = ("auto", "lattice", "subsets")

# The subset route's cost for each document, each sub-bag, each word of a sub-bag, and each topic of that word.
_PER_DOCUMENT, _PER_BAG, _PER_WORD, _PER_TOPIC = 500.0, 15.0, 4.0, 0.25
_WAY_OUT = "topicsim.SequentialMonteCarlo(model) estimates it with a standard error; or raise LDA's max_cost"


class Size(NamedTuple):
    """A document's words, its sub-bags, those of them that are held at once, and its distinct words."""

    length: int
    n_bags: float
    n_held: float
    n_words: int


@dataclass(frozen=True)
class Plan:
    docs: Rows
    lengths: Ints
    n_bags: Floats
    n_held: Floats
    n_words: Ints
    by_lattice: NDArray[np.bool_]
    cost: Cost

    def largest(self, rows: Ints | slice = slice(None)) -> Size:
        return Size(*(sizes[rows].max().item() for sizes in (self.lengths, self.n_bags, self.n_held, self.n_words)))


class Routes:
    """Each word's probabilities are kept scaled to a largest of 1.

    After the vocabulary come K more words, one that each topic alone has with weight 1. Adding them to a
    document multiplies its likelihood by a monomial in θ, and so gives any posterior moment.
    """

    def __init__(self, topics: Floats, alpha: Floats, route: str, max_cost: float) -> None:
        self.alpha, self.route, self.max_cost = alpha.copy(), route, max_cost
        self.n_topics, self.vocab_size = topics.shape
        words = np.vstack([topics.T, np.eye(self.n_topics)])
        largest = words.max(axis=1, keepdims=True)
        self.words: Floats = np.divide(words, largest, out=np.ones(words.shape), where=largest > 0)
        self._log_scales = log(largest[:, 0])

    def log_scales(self, docs: Counts) -> Floats:
        """What the scaling takes out of each document's probability: −inf if it has a word that no topic has."""
        return np.asarray(docs @ self._log_scales[: docs.shape[1]])

    def fits_float64(self, degree: int) -> bool:
        return lattice.fits_float64(tuple(self.alpha.tolist()), degree)

    def lattice_cost(self, degree: int) -> Cost:
        return lattice.cost(degree, self.n_topics, in_logs=not self.fits_float64(degree))

    def subsets_cost(self, n_bags: Floats, n_held: Floats, n_words: Floats) -> Cost:
        """`n_words` counts distinct words, of which a sub-bag has half or more on average."""
        with np.errstate(over="ignore"):
            per_bag = _PER_BAG + (2 + 0.6 * n_words) * (_PER_WORD + _PER_TOPIC * self.n_topics)
            return Cost(_PER_DOCUMENT + np.minimum(n_bags, 1e300) * per_bag, 8.0 * (self.n_topics + 1) * n_held)

    def plan(self, docs: Counts) -> Plan:
        from topicsim.kernels.subsets import shapes

        rows = rows_of(docs)
        sizes = *shapes(rows), np.diff(rows.offsets)
        return Plan(rows, *sizes, *self._choose(*sizes))

    def joined_at_most(self, x: Size, z: Size) -> Cost:
        """The cost of two documents joined, if they share no word. Any that they share makes it less."""
        n_held = min(x.n_held * z.n_bags, x.n_bags * z.n_held)
        joined = Size(x.length + z.length, x.n_bags * z.n_bags, n_held, x.n_words + z.n_words)
        cost = self._choose(*(np.array([value]) for value in joined))[1]
        return Cost(float(cost.time[0]), float(cost.memory[0]))

    def _choose(self, lengths: Ints, n_bags: Floats, n_held: Floats, n_words: Ints) -> tuple[NDArray[np.bool_], Cost]:
        distinct, group = np.unique(lengths, return_inverse=True)
        costs = np.array([self.lattice_cost(length) for length in distinct.tolist()]).reshape(-1, 2)
        first, second = Cost(*costs[group].T), self.subsets_cost(n_bags, n_held, n_words.astype(np.float64))
        both_fit = np.maximum(first.total, second.total) <= self.max_cost
        cheaper = np.where(both_fit, first.time <= second.time, first.total <= second.total)
        by_lattice = cheaper if self.route == "auto" else np.full(len(lengths), self.route == "lattice")
        return by_lattice, Cost(*np.where(by_lattice, first, second))

    def require_reach(self, plan: Plan, name: str, numbered: bool = True) -> None:
        costs = plan.cost.total
        if costs.max(initial=0) > self.max_cost:
            row = int(costs.argmax())
            where = f"{name}: row {row}" if numbered else name
            what = f"{where}: exact LDA with {self.n_topics} topics and {plan.lengths[row]} words"
            raise refusal(what, costs[row], self.max_cost, _WAY_OUT)

    def evaluate(self, docs: Counts, name: str, numbered: bool = True) -> tuple[Floats, Floats]:
        """log P and the posterior mean. The mean of a document of probability 0 means nothing."""
        from topicsim.kernels import subsets

        plan = self.plan(docs)
        self.require_reach(plan, name, numbered)
        result = np.empty((docs.shape[0], 1 + self.n_topics))
        for length, rows in by_length(plan.lengths, np.flatnonzero(plan.by_lattice)):
            result[rows] = lattice.evaluate(plan.docs, rows, self.words, self.alpha, length)
        if len(rest := np.flatnonzero(~plan.by_lattice)):
            found = np.empty((len(rest), result.shape[1]))
            in_pieces(
                lambda part: subsets.evaluate(plan.docs, rest[part], self.words, self.alpha, found[part]),
                len(rest),
                float(plan.cost.time[rest].mean()),
                most_threads=Cost(0, plan.cost.memory[rest]).at_once(self.max_cost),
            )
            result[rest] = found
        return result[:, 0] + self.log_scales(docs), result[:, 1:]

    def times_monomials(self, docs: Counts, exponents: Ints) -> Counts:
        """Each document with the words that stand for θ to the power of its row of `exponents`."""
        return sparse.hstack([docs, sparse.csr_array(exponents)], format="csr")

    def quadratic_mean(self, docs: Counts, means: Floats, form: Floats, name: str, numbered: bool = True) -> Floats:
        """E[θᵀ·form·θ | x] = Σ_j E[θ_j | x]·form_j·E[θ | x and one more word, from topic j]."""
        if (form == form[0]).all():
            return np.asarray(means @ form[0])
        result = np.zeros(docs.shape[0])
        for topic in np.flatnonzero(form.any(axis=1)):
            added = np.broadcast_to(np.eye(self.n_topics, dtype=np.int64)[topic], means.shape)
            result += means[:, topic] * (
                self.evaluate(self.times_monomials(docs, added), name, numbered)[1] @ form[topic]
            )
        return result


def by_length(lengths: Ints, rows: Ints) -> list[tuple[int, Ints]]:
    ordered = rows[np.argsort(lengths[rows], kind="stable")]
    groups = np.split(ordered, np.flatnonzero(np.diff(lengths[ordered])) + 1)
    return [(int(lengths[group[0]]), group) for group in groups if len(group)]
