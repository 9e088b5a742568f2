"""LDA's three exact routes, and the choice of the cheapest one for each document or for all pairs of views.

- The lattice keeps every monomial of the likelihood, and suits few topics. It is in `topicsim.models.lattice`.
- The subset route works through every smaller bag of words, and suits few words. It is in `topicsim.kernels.subsets`.
- The home route, `HomeRoute`, suits any size, but needs topics of a special form.

Costs are in steps of about a nanosecond.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias, get_args

import numpy as np
from scipy import sparse

from topicsim.combinatorics import compositions, n_compositions
from topicsim.data import Counts, CsrArrays, Floats, Ints, by_length, chunks, csr_arrays
from topicsim.limits import Cost, OutOfReach, in_pieces, out_of_reach
from topicsim.logspace import log, log_in_place, log_inner, log_sum
from topicsim.models import dirichlet, lattice
from topicsim.models.base import require_possible
from topicsim.models.lattice import BLOCK_ENTRIES, MonomialBasis

if TYPE_CHECKING:
    from topicsim.kernels.home import HomeTables

NAMES = ("lattice", "subsets", "home")
LATTICE, SUBSETS, HOME = range(len(NAMES))
ROUTES = ("auto", *NAMES)

# The subset route's cost for each document, each sub-bag, each word of a sub-bag, and each topic of that word.
_PER_DOCUMENT, _PER_BAG, _PER_WORD, _PER_TOPIC = 500.0, 15.0, 4.0, 0.25
_WAY_OUT = (
    "topicsim.SequentialMonteCarlo(model) estimates it with a standard error, and topicsim.bracket_redundancy "
    "gives limits on ε; or raise LDA's max_cost"
)

_Output: TypeAlias = Literal["log_prob", "means", "quadratic", "draw"]  # in the order that the kernel numbers them

# Rates that were equal differ by this much once each topic has been divided by its own sum.
_RATE_ROUNDOFF = 32 * np.finfo(np.float64).eps
# Underflow moves a sum by under 1e-308 a term. A sum above this floor has 28 digits to spare, so it is accurate.
_LOG_FLOOR = np.log(1e-280)
# Plain numbers usually have the range for this many words. Each document is checked, and redone in logs if need be.
_USUALLY_PLAIN = 512
_LONGEST_TRIED_PLAIN = 1500
# The home route's steps for each topic, each word, and each pair of words in plain numbers and in logs.
_HOME_PER_TOPIC, _HOME_PER_WORD, _PLAIN, _IN_LOGS = 50.0, 20.0, 0.25, 3.0
_SHARE_FOR_A_PAIR = 0.3  # of the time for the two views as one document

# The cost of one multiplication in a matrix product, of one factor of a joint moment, and of joining two views.
_PRODUCT, _MOMENT, _JOINING = 0.04, 5.0, 500.0
_HOME_SETUP = 1e5
_PAIRS_AT_ONCE = 2**14
_JOINED = "x and z joined"


class HomeRoute:
    """The route for topics β_kw = c_w + d_w·1[k = j(w)]: a word has one rate in its home topic, and one elsewhere.

    Since Σθ = 1, θ·β_w = c_w + d_w·θ_j(w), so a document's likelihood is ∏_k q_k(θ_k), with each q_k a polynomial in
    one variable. Weight coefficient i of q_k by (α_k)_i, multiply the K results, and divide the coefficient of degree
    d by (α₀)_d: the sum is P. Every term is positive, and the work is O(n²) at any K.

    Probabilities are those of words scaled to a largest rate of 1, so that c_w + d_w = 1.
    """

    def __init__(self, homes: Ints, background: Floats, alpha: Floats) -> None:
        self.homes, self.rates, self.alpha = homes, np.column_stack([background, 1 - background]).ravel(), alpha

    @classmethod
    def of(cls, words: Floats, alpha: Floats) -> "HomeRoute | None":
        """None unless each row of `words` has at most one entry above its least."""
        background = words.min(axis=1)
        above = words > background[:, None] * (1 + _RATE_ROUNDOFF)
        return cls(words.argmax(axis=1), background, alpha) if above.sum(axis=1).max() <= 1 else None

    def cost(self, lengths: Ints | int, task: _Output = "means") -> Cost:
        n, n_topics = np.asarray(lengths, dtype=np.float64), len(self.alpha)
        time = (
            _HOME_PER_TOPIC * (n_topics + 4)
            + _HOME_PER_WORD * n
            + np.where(n <= _USUALLY_PLAIN, _PLAIN, _IN_LOGS) * n**2
        )
        return Cost(time * (1 + n_topics / 6 if task == "quadratic" else 1), 8.0 * (8 * n_topics + 8) * (n + 128))

    def pair_time(self, length: int) -> float:
        """The steps for one of the pairs of `joined_log_prob`."""
        return _SHARE_FOR_A_PAIR * float(self.cost(length).time)

    def evaluate(
        self, docs: CsrArrays, rows: Ints, length: int, task: _Output, given: Floats, max_cost: float
    ) -> Floats:
        """A row for each of these documents, which have one length: log P, and then what `task` asks for.

        That is the posterior mean, the posterior mean of the quadratic form `given`, or a draw of the topics' counts
        from the K + 1 uniform numbers in each row of `given`.
        """
        from topicsim.kernels import home as kernels

        n_results, code = {"log_prob": 0, "quadratic": 1}.get(task, len(self.alpha)), get_args(_Output).index(task)
        result, cost = np.full((len(rows), 1 + n_results), np.nan), self.cost(length, task)

        def run(todo: Ints, in_logs: bool | None) -> None:
            tables = self._tables(length, 0 if task == "draw" else code, in_logs)

            def work(piece: slice) -> None:
                part = todo[piece]
                found, own = result[part], given[part] if task == "draw" else given
                kernels.evaluate(docs, rows[part], tables, code, own, in_logs, found)
                result[part] = found

            if tables.floor < np.inf:
                in_pieces(work, len(todo), float(cost.time), most_threads=cost.at_once(max_cost))

        if length <= _LONGEST_TRIED_PLAIN:
            run(np.arange(len(rows)), None)
        if len(rest := np.flatnonzero(np.isnan(result[:, 0]))):
            run(rest, True)
        return result

    def log_prob(self, docs: CsrArrays, lengths: Ints, max_cost: float) -> Floats:
        result = np.empty(len(lengths))
        for length, rows in by_length(lengths, np.arange(len(lengths))):
            result[rows] = self.evaluate(docs, rows, length, "log_prob", np.empty((0, 0)), max_cost)[:, 0]
        return result

    def joined_log_prob(self, x: CsrArrays, z: CsrArrays, length: int) -> Floats:
        """For all pairs, of at most `length` words together. It is NaN where plain numbers lack the range."""
        from topicsim.kernels import home as kernels

        tables, n_rows, n_columns = self._tables(length, 0, None), len(x.offsets) - 1, len(z.offsets) - 1
        starts = np.zeros(n_columns * len(self.alpha) + 1, np.int64)
        coefficients, result = np.empty(len(starts) + z.counts.sum()), np.empty((n_rows, n_columns))
        kernels.likelihoods(z, tables, starts, coefficients)

        def work(piece: slice) -> None:
            found = result[piece]
            kernels.joined(x, np.arange(piece.start, piece.stop), starts, coefficients, tables, found)
            found[~(found > tables.floor)] = np.nan
            np.log(found, out=found)

        in_pieces(work, n_rows, n_columns * self.pair_time(length))
        return result

    def _tables(self, length: int, degree: int, in_logs: bool | None) -> "HomeTables":
        """The rising factorials that documents of this length need, for moments of this degree.

        They are scaled by s, the geometric mean of α₀ + i, so that no product of terms exceeds 1. A term that
        underflows then moves the sum by less than 1e-308 times the largest weight.
        """
        from topicsim.kernels.home import HomeTables
        from topicsim.kernels.vectors import LANES

        alpha, total, steps = self.alpha[:, None], self.alpha.sum(), np.arange(length + 2)
        s, t = np.exp(np.log(total + steps[:length]).sum() / max(length, 1)), total + length + 1
        factors = np.ones((len(alpha) + 1, length + 1))
        factors[:-1, 1:], factors[-1, 1:] = (alpha + steps[:length]) / s, s / (total + steps[:length])
        raising, extra = (alpha + steps) / t, t / (total + (steps[:-1] + np.arange(degree)[:, None]))
        logs, log_extra = np.cumsum(np.log(factors), axis=1), np.log(extra).sum(axis=0)
        if in_logs:
            rates, floor, zero = log(self.rates), 0.0, -np.inf
            parts = logs[:-1], np.log(raising), np.array([logs[-1], logs[-1] + log_extra])
        else:
            log_floor = _LOG_FLOOR + (logs[-1] + log_extra).max() - degree * np.log(raising.min())
            rates, floor, zero = self.rates, float(np.exp(log_floor)) if log_floor < 0 else np.inf, 0.0
            with np.errstate(over="ignore", invalid="ignore"):
                # A running product keeps more digits than the logs do, until it has once underflowed.
                plain = np.where(np.minimum.accumulate(logs, axis=1) > -700, np.cumprod(factors, axis=1), np.exp(logs))
                parts = plain[:-1], raising, np.array([plain[-1], plain[-1] * extra.prod(axis=0)])
        width = (length // LANES + 4) * LANES
        padded = [np.full((len(part), width), zero) for part in parts]
        for table, part in zip(padded, parts, strict=True):
            table[:, : part.shape[1]] = part
        return HomeTables(len(alpha), width, floor, self.homes, rates, *(table.ravel() for table in padded))


class DocumentSize(NamedTuple):
    """What a document's cost depends on: its numbers of words, sub-bags, sub-bags held at once, and distinct words."""

    length: int
    n_bags: float
    n_held: float
    n_words: int


@dataclass(frozen=True)
class RoutePlan:
    """The route and the cost of each document, with the fields of its `DocumentSize`."""

    docs: CsrArrays
    lengths: Ints
    n_bags: Floats
    n_held: Floats
    n_words: Ints
    routes: Ints
    cost: Cost

    def rows_by(self, route: int) -> Ints:
        return np.flatnonzero(self.routes == route)

    def largest(self, rows: Ints | slice = slice(None)) -> DocumentSize:
        return DocumentSize(
            *(sizes[rows].max().item() for sizes in (self.lengths, self.n_bags, self.n_held, self.n_words))
        )


class Router(MonomialBasis):
    """Exact log P, posterior means and posterior draws, each document by the cheapest route that `route` allows."""

    def __init__(self, topics: Floats, alpha: Floats, route: str, max_cost: float) -> None:
        super().__init__(topics, alpha, max_cost)
        self.route = route
        self.home = HomeRoute.of(self.words, self.alpha)
        if route == "home" and self.home is None:
            raise ValueError('route="home" needs home topics: each word has one probability in all topics but one')

    def allows(self, route: int) -> bool:
        return self.route in ("auto", NAMES[route]) and (route != HOME or self.home is not None)

    def require_possible(self, docs: Counts, name: str) -> Counts:
        require_possible(self.log_scales(docs), name)
        return docs

    def subsets_cost(self, n_bags: Floats, n_held: Floats, n_words: Floats) -> Cost:
        """`n_words` counts distinct words, of which a sub-bag has half or more on average."""
        with np.errstate(over="ignore"):
            per_bag = _PER_BAG + (2 + 0.6 * n_words) * (_PER_WORD + _PER_TOPIC * self.n_topics)
            return Cost(_PER_DOCUMENT + np.minimum(n_bags, 1e300) * per_bag, 8.0 * (self.n_topics + 1) * n_held)

    def plan(self, docs: Counts, drawing: bool = False) -> RoutePlan:
        from topicsim.kernels.subsets import shapes

        rows = csr_arrays(docs)
        (lengths, n_bags, n_held), n_words = shapes(rows), np.diff(rows.offsets)
        # A draw by subsets takes the words out one by one, and a repeated word does not halve what is left.
        passes = np.maximum(lengths / np.maximum(2 * n_words, 1), 1) if drawing else 1.0
        choice = self._choose(lengths, np.minimum(n_bags, 1e280) * passes, n_held, n_words)
        return RoutePlan(rows, lengths, n_bags, n_held, n_words, *choice)

    def joined_at_most(self, x: DocumentSize, z: DocumentSize) -> Cost:
        """The cost of two documents joined, if they share no word. Any that they share makes it less."""
        n_held = min(x.n_held * z.n_bags, x.n_bags * z.n_held)
        joined = DocumentSize(x.length + z.length, x.n_bags * z.n_bags, n_held, x.n_words + z.n_words)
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

    def require_reach(self, plan: RoutePlan, name: str, numbered: bool = True) -> None:
        """Raise `OutOfReach` if a document costs too much. Unless `numbered`, the message gives no row number."""
        costs = plan.cost.total
        if costs.max(initial=0) > self.max_cost:
            row = int(costs.argmax())
            where = f"{name}: row {row}" if numbered else name
            what = f"{where}: exact LDA with {self.n_topics} topics and {plan.lengths[row]} words"
            raise out_of_reach(what, costs[row], self.max_cost, _WAY_OUT)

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
            self._in_threads(
                plan, rest, lambda i: subsets.evaluate(plan.docs, rest[i], self.words, self.alpha, found[i])
            )
            result[rest] = found[:, : result.shape[1]]
        for rows, found in self._by_home_route(plan, "means" if means else "log_prob"):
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
            self._in_threads(plan, rest, lambda i: subsets.draw(plan.docs, rest[i], *given, starts[i], found[i]))
            result[rest] = found
        for rows, found in self._by_home_route(plan, "draw", lambda size: rng.random((size, self.n_topics + 1))):
            result[rows] = found[:, 1:]
        return result

    def _in_threads(self, plan: RoutePlan, rows: Ints, work: Callable[[slice], None]) -> None:
        at_once = Cost(0, plan.cost.memory[rows]).at_once(self.max_cost)
        in_pieces(work, len(rows), float(plan.cost.time[rows].mean()), most_threads=at_once)

    def _by_home_route(
        self, plan: RoutePlan, task: _Output, given: Callable[[int], Floats] = lambda _: np.empty((0, 0))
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
                for rows, found in self._by_home_route(plan, "quadratic", lambda _: np.array(form, order="C")):
                    result[rows] = found[:, 1]
                return result
        means = self.evaluate(docs, name, numbered)[1]
        for topic in np.flatnonzero(form.any(axis=1)):
            added = np.broadcast_to(np.eye(self.n_topics, dtype=np.int64)[topic], means.shape)
            result += means[:, topic] * (
                self.evaluate(self.times_monomials(docs, added), name, numbered)[1] @ form[topic]
            )
        return result


class PairOdds:
    """log g* for all pairs of views. With `form`, each g* is multiplied by E[θᵀ·form·θ | x, z].

    It takes the quickest of three ways: matrix products through the joint moments E[θ^(a+b)] of the two views'
    lattices, the home route's kernel for pairs, or any route on each pair joined as one document.
    """

    def __init__(self, router: Router, x: Counts, z: Counts, form: Floats | None = None) -> None:
        self.router, self.form = router, form
        self.x, self.z = router.require_possible(x, "x"), router.require_possible(z, "z")
        self.x_plan, self.z_plan = router.plan(x), router.plan(z)
        self.x_groups = by_length(self.x_plan.lengths, np.arange(x.shape[0]))
        self.order = int(self.z_plan.lengths.max(initial=0))

    def log_odds(self) -> Floats:
        router, shape = self.router, (self.x.shape[0], self.z.shape[0])
        if 0 in shape:
            return np.empty(shape)
        total = self.product_time()
        if self.home_time() < total:
            return self._by_home_route()
        feasible = total < float("inf")
        if feasible and total < shape[0] * shape[1] * _JOINING:
            return self._through_moments()
        row, column = (int(plan.cost.time.argmax()) for plan in (self.x_plan, self.z_plan))
        hardest = router.plan(self.x[[row]] + self.z[[column]])
        joined = shape[0] * shape[1] * (_JOINING + hardest.cost.time[0])
        if feasible and (total < joined or hardest.cost.total[0] > router.max_cost):
            return self._through_moments()
        try:
            self._require_joined_reach()
        except OutOfReach:
            if feasible:
                return self._through_moments()
            raise
        return self._by_joining()

    def product_time(self) -> float:
        """The estimated time through the joint moments, or infinity if that route is closed."""
        setup, total = self._product_cost()
        return total if setup <= self.router.max_cost and self.router.allows(LATTICE) else float("inf")

    def home_time(self) -> float:
        """The estimated time by the home route's kernel for all pairs, or infinity if that is closed."""
        router, length = self.router, int(self.x_plan.lengths.max(initial=0)) + self.order
        if router.home is None or not router.allows(HOME) or self.form is not None or length > _USUALLY_PLAIN:
            return float("inf")
        (n_rows, _), (n_columns, _), each = self.x.shape, self.z.shape, router.home.cost(length)
        time = _HOME_SETUP + n_rows * n_columns * router.home.pair_time(length) + (n_rows + n_columns) * each.time
        return float(time) if each.total <= router.max_cost else float("inf")

    def _require_joined_reach(self) -> None:
        """Refuse if any pair is out of reach. The two costliest views may share words, so all pairs are tried."""
        router = self.router
        if router.joined_at_most(self.x_plan.largest(), self.z_plan.largest()).total <= router.max_cost:
            return
        x_order, z_order = (np.argsort(-plan.cost.time, kind="stable") for plan in (self.x_plan, self.z_plan))
        for part in chunks(len(x_order) * len(z_order), _PAIRS_AT_ONCE):
            i, j = np.divmod(np.arange(part.start, part.stop), len(z_order))
            worst = router.plan(self.x[x_order[i]] + self.z[z_order[j]]).cost.total.argmax()
            row, column = x_order[i[worst]], z_order[j[worst]]
            name = f"row {row} of x and row {column} of z, joined"
            router.require_reach(router.plan(self.x[[row]] + self.z[[column]]), name, numbered=False)

    def _product_cost(self) -> tuple[float, float]:
        """Through the joint moments: the cost of the costliest single pair, and the time for all pairs."""
        router, n_topics, n_columns = self.router, self.router.n_topics, self.z.shape[0]
        z_cost, z_size = router.lattice_cost(self.order), lattice.size_of(self.order, n_topics)
        setup, total = float(z_cost.total), n_columns * z_cost.time
        for length, rows in self.x_groups:
            x_cost, x_size = router.lattice_cost(length), lattice.size_of(length, n_topics)
            moments = x_size * z_size * n_topics * _MOMENT
            setup = max(setup, float(Cost(x_cost.time + z_cost.time + moments, x_cost.memory + z_cost.memory).total))
            n_blocks = 1 + n_columns * max(x_size, z_size) / BLOCK_ENTRIES
            total += n_blocks * (moments + len(rows) * x_cost.time)
            total += _PRODUCT * x_size * n_columns * (z_size + len(rows))
        return setup, total

    def _by_home_route(self) -> Floats:
        home, x, z, max_cost = self.router.home, self.x_plan, self.z_plan, self.router.max_cost
        assert home is not None
        result = home.joined_log_prob(x.docs, z.docs, int(x.lengths.max()) + self.order)
        lost = np.flatnonzero(np.isnan(result))
        for part in chunks(len(lost), _PAIRS_AT_ONCE):
            i, j = np.divmod(lost[part], result.shape[1])
            result[i, j] = home.log_prob(csr_arrays(self.x[i] + self.z[j]), x.lengths[i] + z.lengths[j], max_cost)
        result -= home.log_prob(x.docs, x.lengths, max_cost)[:, None]
        result -= home.log_prob(z.docs, z.lengths, max_cost)
        return result

    def _by_joining(self) -> Floats:
        router = self.router
        log_x, log_z = router.log_prob(self.x, "x"), router.log_prob(self.z, "z")
        result = np.empty(len(log_x) * len(log_z))
        for part in chunks(len(result), _PAIRS_AT_ONCE):
            rows, columns = np.divmod(np.arange(part.start, part.stop), len(log_z))
            joined = self.x[rows] + self.z[columns]
            result[part] = router.log_prob(joined, _JOINED, numbered=False) - log_x[rows] - log_z[columns]
            if self.form is not None:
                result[part] += log(router.quadratic_mean(joined, self.form, _JOINED, numbered=False))
        return result.reshape(len(log_x), len(log_z))

    def _through_moments(self) -> Floats:
        n_topics, longest = self.router.n_topics, self.x_groups[-1][0]
        in_logs = not self.router.fits_float64(longest + self.order)
        result = np.empty((self.x.shape[0], self.z.shape[0]))
        for columns in chunks(self.z.shape[0], BLOCK_ENTRIES // n_compositions(max(longest, self.order), n_topics)):
            z_lifts = self._lifts(self.z_plan, np.arange(columns.start, columns.stop), self.order, in_logs)
            for length, group in self.x_groups:
                moments = self._posterior_moments(z_lifts, length, in_logs)
                for part in chunks(len(group), BLOCK_ENTRIES // max(moments.shape[1], len(moments) // 8)):
                    x_lifts = self._lifts(self.x_plan, group[part], length, in_logs)
                    if in_logs:
                        result[group[part], columns] = log_inner(x_lifts, moments)
                    elif len(self.x_groups) == 1:  # the rows are in order, so nothing need be copied
                        log_in_place(np.matmul(x_lifts, moments.T, out=result[part, columns]))
                    else:
                        result[group[part], columns] = log_in_place(x_lifts @ moments.T)
        return result

    def _lifts(self, plan: RoutePlan, rows: Ints, degree: int, in_logs: bool) -> Floats:
        """λ(doc)/P(doc), or its logarithm."""
        alpha, words = self.router.alpha, self.router.words
        exponents = compositions(degree, len(alpha))
        if in_logs:
            terms = lattice.log_coefficients(plan.docs, rows, words, degree)
            return terms - log_sum(terms + dirichlet.log_moments(alpha, exponents))[:, None]
        terms = lattice.coefficients(plan.docs, rows, words, degree)
        terms *= 1 / (terms @ dirichlet.moments(alpha, exponents, compositions(0, len(alpha))))
        return terms

    def _posterior_moments(self, z_lifts: Floats, degree: int, in_logs: bool) -> Floats:
        """[z, a]: E[θ^a | z], with the form if there is one; or its logarithm."""
        alpha = self.router.alpha
        own, others = compositions(degree, len(alpha)), compositions(self.order, len(alpha))
        result = np.empty((len(z_lifts), len(own)))
        for part in chunks(len(own), BLOCK_ENTRIES // len(others)):
            weights = 1.0 if self.form is None else dirichlet.quadratic_means(alpha, own[part], others, self.form)
            if in_logs:
                first = dirichlet.log_moments(alpha, own[part])[:, None]
                joint = first + dirichlet.log_shifted_moments(alpha, own[part], others)
                result[:, part] = log_inner(z_lifts, joint + log(weights))
            else:
                result[:, part] = z_lifts @ (dirichlet.moments(alpha, own[part], others) * weights).T
        return result
