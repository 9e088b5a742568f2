"""Exact log P and posterior means under LDA, each document by the route that is cheapest for it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from topicsim.data import Counts, Floats, Ints, Rows, by_length, rows_of
from topicsim.lda import lattice
from topicsim.lda.home_topics import Home, Task
from topicsim.limits import Cost, refusal, require_memory
from topicsim.logspace import log
from topicsim.threads import in_pieces

NAMES = ("lattice", "subsets", "home")
LATTICE, SUBSETS, HOME = range(len(NAMES))
ROUTES = ("auto", *NAMES)

# The subset route's cost for each document, each sub-bag, each word of a sub-bag, and each topic of that word.
_PER_DOCUMENT, _PER_BAG, _PER_WORD, _PER_TOPIC = 500.0, 15.0, 4.0, 0.25
_WAY_OUT = (
    "topicsim.SequentialMonteCarlo(model) estimates it with a standard error, and topicsim.bracket_redundancy "
    "gives limits on ε; or raise LDA's max_cost"
)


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
    routes: Ints
    cost: Cost

    def rows_by(self, route: int) -> Ints:
        return np.flatnonzero(self.routes == route)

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
        require_memory(f"LDA with {self.n_topics} topics", 16 * self.n_topics * (self.vocab_size + self.n_topics))
        words = np.vstack([topics.T, np.eye(self.n_topics)])
        largest = words.max(axis=1, keepdims=True)
        self.words: Floats = np.divide(words, largest, out=np.ones(words.shape), where=largest > 0)
        self._log_scales = log(largest[:, 0])
        self.home = Home.of(self.words, self.alpha)
        if route == "home" and self.home is None:
            raise ValueError('route="home" needs home topics: each word has one probability in all topics but one')

    def allows(self, route: int) -> bool:
        return self.route in ("auto", NAMES[route]) and (route != HOME or self.home is not None)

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

    def plan(self, docs: Counts, drawing: bool = False) -> Plan:
        from topicsim.kernels.subsets import shapes

        rows = rows_of(docs)
        (lengths, n_bags, n_held), n_words = shapes(rows), np.diff(rows.offsets)
        # A draw by subsets takes the words out one by one, and a repeated word does not halve what is left.
        passes = np.maximum(lengths / np.maximum(2 * n_words, 1), 1) if drawing else 1.0
        choice = self._choose(lengths, np.minimum(n_bags, 1e280) * passes, n_held, n_words)
        return Plan(rows, lengths, n_bags, n_held, n_words, *choice)

    def joined_at_most(self, x: Size, z: Size) -> Cost:
        """The cost of two documents joined, if they share no word. Any that they share makes it less."""
        n_held = min(x.n_held * z.n_bags, x.n_bags * z.n_held)
        joined = Size(x.length + z.length, x.n_bags * z.n_bags, n_held, x.n_words + z.n_words)
        cost = self._choose(*(np.array([value]) for value in joined))[1]
        return Cost(float(cost.time[0]), float(cost.memory[0]))

    def _choose(self, lengths: Ints, n_bags: Floats, n_held: Floats, n_words: Ints) -> tuple[Ints, Cost]:
        """The quickest route that is within `max_cost`, or else the one that is nearest to it."""
        costs = np.full((2, len(NAMES), len(lengths)), np.inf)
        if self.allows(LATTICE):
            distinct, group = np.unique(lengths, return_inverse=True)
            costs[:, LATTICE] = np.reshape([self.lattice_cost(n) for n in distinct.tolist()], (-1, 2))[group].T
        if self.allows(SUBSETS):
            costs[:, SUBSETS] = self.subsets_cost(n_bags, n_held, n_words.astype(np.float64))
        if self.home is not None and self.allows(HOME):
            costs[:, HOME] = self.home.cost(lengths)
        totals = Cost(*costs).total
        routes = np.where(totals <= self.max_cost, costs[0], totals).argmin(axis=0)
        return routes, Cost(*costs[:, routes, np.arange(len(lengths))])

    def require_reach(self, plan: Plan, name: str, numbered: bool = True) -> None:
        costs = plan.cost.total
        if costs.max(initial=0) > self.max_cost:
            row = int(costs.argmax())
            where = f"{name}: row {row}" if numbered else name
            what = f"{where}: exact LDA with {self.n_topics} topics and {plan.lengths[row]} words"
            raise refusal(what, costs[row], self.max_cost, _WAY_OUT)

    def log_prob(self, docs: Counts, name: str, numbered: bool = True) -> Floats:
        return self.evaluate(docs, name, numbered, means=False)[0]

    def evaluate(self, docs: Counts, name: str, numbered: bool = True, means: bool = True) -> tuple[Floats, Floats]:
        """log P and, if asked, the posterior mean. The mean of a document of probability 0 means nothing."""
        from topicsim.kernels import subsets

        plan = self.plan(docs)
        self.require_reach(plan, name, numbered)
        result = np.empty((docs.shape[0], 1 + self.n_topics * means))
        for length, rows in by_length(plan.lengths, plan.rows_by(LATTICE)):
            result[rows] = lattice.evaluate(plan.docs, rows, self.words, self.alpha, length)[:, : result.shape[1]]
        if len(rest := plan.rows_by(SUBSETS)):
            found = np.empty((len(rest), 1 + self.n_topics))
            self._share(plan, rest, lambda i: subsets.evaluate(plan.docs, rest[i], self.words, self.alpha, found[i]))
            result[rest] = found[:, : result.shape[1]]
        for rows, found in self._at_home(plan, "means" if means else "log_prob"):
            result[rows] = found
        return result[:, 0] + self.log_scales(docs), result[:, 1:]

    def draw_exponents(self, docs: Counts, name: str, rng: np.random.Generator) -> Floats:
        """The posterior is a mixture of the laws Dirichlet(α + a). This draws one a for each document."""
        from topicsim.kernels import subsets

        plan, result = self.plan(docs, drawing=True), np.empty((docs.shape[0], self.n_topics))
        self.require_reach(plan, name)
        for length, rows in by_length(plan.lengths, plan.rows_by(LATTICE)):
            result[rows] = lattice.draw(plan.docs, rows, self.words, self.alpha, length, rng)
        if len(rest := plan.rows_by(SUBSETS)):
            found, lengths = np.zeros((len(rest), self.n_topics)), plan.lengths[rest]
            given = self.words, self.alpha, rng.random(lengths.sum())
            starts = np.cumsum(lengths) - lengths
            self._share(plan, rest, lambda i: subsets.draw(plan.docs, rest[i], *given, starts[i], found[i]))
            result[rest] = found
        for rows, found in self._at_home(plan, "draw", lambda size: rng.random((size, self.n_topics + 1))):
            result[rows] = found[:, 1:]
        return result

    def _share(self, plan: Plan, rows: Ints, work: Callable[[slice], None]) -> None:
        at_once = Cost(0, plan.cost.memory[rows]).at_once(self.max_cost)
        in_pieces(work, len(rows), float(plan.cost.time[rows].mean()), most_threads=at_once)

    def _at_home(
        self, plan: Plan, task: Task, given: Callable[[int], Floats] = lambda _: np.empty((0, 0))
    ) -> Iterator[tuple[Ints, Floats]]:
        """The rows that take the home route, and their results. `given` makes the input for so many documents."""
        for length, rows in by_length(plan.lengths, plan.rows_by(HOME)):
            assert self.home is not None
            yield rows, self.home.evaluate(plan.docs, rows, length, task, given(len(rows)), self.max_cost)

    def times_monomials(self, docs: Counts, exponents: Ints) -> Counts:
        """Each document with the words that stand for θ to the power of its row of `exponents`."""
        return sparse.hstack([docs, sparse.csr_array(exponents)], format="csr")

    def quadratic_mean(self, docs: Counts, form: Floats, name: str, numbered: bool = True) -> Floats:
        """E[θᵀ·form·θ | x]. Off the home route, it is Σ_j E[θ_j | x]·form_j·E[θ | x and one more word, from j]."""
        if (form == form[0]).all():
            return np.asarray(self.evaluate(docs, name, numbered)[1] @ form[0])
        result = np.zeros(docs.shape[0])
        if self.home is not None and self.allows(HOME):
            # One pass gives every second moment, so it wins where the other routes' K + 1 passes take longer.
            plan = self.plan(docs)
            cost = self.home.cost(plan.lengths, "quadratic")
            quicker = cost.time.sum() <= (self.n_topics + 1) * plan.cost.time.sum()
            if quicker and cost.total.max(initial=0) <= self.max_cost:
                plan = replace(plan, routes=np.full(docs.shape[0], HOME))
                for rows, found in self._at_home(plan, "quadratic", lambda _: np.array(form, order="C")):
                    result[rows] = found[:, 1]
                return result
        means = self.evaluate(docs, name, numbered)[1]
        for topic in np.flatnonzero(form.any(axis=1)):
            added = np.broadcast_to(np.eye(self.n_topics, dtype=np.int64)[topic], means.shape)
            result += means[:, topic] * (
                self.evaluate(self.times_monomials(docs, added), name, numbered)[1] @ form[topic]
            )
        return result
