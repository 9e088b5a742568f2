"""LDA's three exact routes, and the choice of the cheapest one for each document or for all pairs of views.

- The lattice keeps every monomial of the likelihood, and suits few topics. It is in `topicsim.models.lattice`.
- The subset route works through every smaller bag of words, and suits few words. It is in `topicsim.kernels.subsets`.
- The home route, `HomeRoute`, suits any size, but needs topics of a special form.

Costs are in steps of about a nanosecond.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import sparse

from topicsim.combinatorics import evenest, n_compositions, pair_chunks
from topicsim.data import Counts, CsrArrays, Floats, Ints, by_length, chunks, csr_arrays
from topicsim.kernels import DRAW, LOG_PROB, MEANS, QUADRATIC
from topicsim.limits import Cost, OutOfReach, in_pieces, out_of_reach
from topicsim.logspace import log, log_in_place, log_inner
from topicsim.models.base import require_possible
from topicsim.models.lattice import BLOCK_ENTRIES, Lattice, size_of
from topicsim.parameters import check_choice, check_number

if TYPE_CHECKING:
    from topicsim.kernels.home import HomeTables

NAMES = ("lattice", "subsets", "home")
LATTICE, SUBSETS, HOME = range(len(NAMES))

# The subset route's cost for each document, each sub-bag, each word of a sub-bag, and each topic of that word.
_PER_DOCUMENT, _PER_BAG, _PER_WORD, _PER_TOPIC = 500.0, 15.0, 4.0, 0.25
_WAY_OUT = (
    "topicsim.SequentialMonteCarlo(model) estimates it with a standard error, and topicsim.bracket_redundancy "
    "gives limits on ε; or raise LDA's max_cost"
)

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


class RoutePlan(NamedTuple):
    """Some documents, with the length, the route and the cost of each."""

    docs: CsrArrays
    lengths: Ints
    routes: Ints
    cost: Cost

    def rows_by(self, route: int) -> Ints:
        return np.flatnonzero(self.routes == route)


class HomeRoute:
    """The route for topics β_kw = c_w + d_w·1[k = j(w)]: a word has one rate in its home topic, and one elsewhere.

    Since Σθ = 1, θ·β_w = c_w + d_w·θ_j(w), so a document's likelihood is ∏_k q_k(θ_k), with each q_k a polynomial in
    one variable. Weight coefficient i of q_k by (α_k)_i, multiply the K results, and divide the coefficient of degree
    d by (α₀)_d: the sum is P. Every term is positive, and the work is O(n²) at any K.

    The words are scaled to a largest rate of 1, so that c_w + d_w = 1. `applies` is whether they have this form.
    """

    def __init__(self, words: Floats, alpha: Floats, max_cost: float) -> None:
        self.homes, self.alpha, self.max_cost = words.argmax(axis=1), alpha, max_cost
        background = words.min(axis=1, keepdims=True)
        self.rates = np.hstack([background, 1 - background]).ravel()
        self.applies = bool((words > background * (1 + _RATE_ROUNDOFF)).sum(axis=1).max() <= 1)

    def cost(self, lengths: Ints | int, task: int = MEANS) -> Cost:
        n, n_topics = np.asarray(lengths, dtype=np.float64), len(self.alpha)
        per_pair = np.where(n <= _USUALLY_PLAIN, _PLAIN, _IN_LOGS)
        time = _HOME_PER_TOPIC * (n_topics + 4) + _HOME_PER_WORD * n + per_pair * n**2
        return Cost(time * (1 + n_topics / 6 if task == QUADRATIC else 1), 8.0 * (8 * n_topics + 8) * (n + 128))

    def pair_time(self, length: int) -> float:
        """The steps for one of the pairs of `joined_log_prob`."""
        return _SHARE_FOR_A_PAIR * float(self.cost(length).time)

    def evaluate(self, plan: RoutePlan, rows: Ints, task: int, given: Floats, out: Floats) -> None:
        """Fill those rows of `out` with log P, and then what `task` asks for.

        That is the posterior mean, the posterior mean of the quadratic form `given`, or a draw of the topics' counts
        from the K + 1 uniform numbers in the document's row of `given`.
        """
        from topicsim.kernels.home import evaluate

        for length, todo in by_length(plan.lengths, rows):
            for in_logs in (None, True) if length <= _LONGEST_TRIED_PLAIN else (True,):
                if len(todo) and (tables := self._tables(length, task, given, in_logs)).floor < np.inf:
                    _in_threads(evaluate, plan.docs, todo, self.cost(length, task), self.max_cost, tables, in_logs, out)
                    todo = todo[np.isnan(out[todo, 0])]

    def joined_log_prob(self, x: CsrArrays, z: CsrArrays, length: int) -> Floats:
        """For all pairs, of at most `length` words together. It is NaN where plain numbers lack the range."""
        from topicsim.kernels import home as kernels

        tables = self._tables(length, LOG_PROB, np.empty((0, 0)), None)
        n_rows, n_columns = len(x.offsets) - 1, len(z.offsets) - 1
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

    def _tables(self, length: int, task: int, given: Floats, in_logs: bool | None) -> "HomeTables":
        """The rising factorials that documents of this length need for this task.

        They are scaled by s, the geometric mean of α₀ + i, so that no product of terms exceeds 1. A term that
        underflows then moves the sum by less than 1e-308 times the largest weight.
        """
        from topicsim.kernels.home import HomeTables
        from topicsim.kernels.vectors import LANES

        degree = 0 if task == DRAW else task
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
        return HomeTables(task, given, len(alpha), width, floor, self.homes, rates, *map(np.ravel, padded))


class Router(Lattice):
    """Exact log P, posterior means and posterior draws, each document by the cheapest route that `route` allows.

    Each log P is of the scaled words, so that the scales, which cancel in the odds, cost no digits there.
    `where` names the documents in a refusal, and any "{}" in it stands for the row.
    """

    def __init__(self, topics: Floats, alpha: Floats, route: str, max_cost: float) -> None:
        super().__init__(topics, alpha, check_number(max_cost, "max_cost", 1, 1e18))
        self.route = check_choice(route, "route", ("auto", *NAMES))
        self.home = HomeRoute(self.words, self.alpha, self.max_cost)
        if route == "home" and not self.home.applies:
            raise ValueError('route="home" needs home topics: each word has one probability in all topics but one')

    def allows(self, route: int) -> bool:
        return self.route in ("auto", NAMES[route]) and (route != HOME or self.home.applies)

    def require_possible(self, docs: Counts, name: str) -> Counts:
        if np.isneginf(self._log_scales).any():
            require_possible(self.log_scales(docs), name)
        return docs

    def plan(self, docs: Counts, drawing: bool = False) -> RoutePlan:
        """For each document, the quickest route that is within `max_cost`, or else the one that is nearest to it."""
        from topicsim.kernels.subsets import shapes

        arrays = csr_arrays(docs)
        (lengths, n_bags, n_held), n_words = shapes(arrays), np.diff(arrays.offsets)
        costs = np.full((2, len(NAMES), len(lengths)), np.inf)
        if self.allows(LATTICE):
            distinct, group = np.unique(lengths, return_inverse=True)
            costs[:, LATTICE] = np.reshape([self.lattice_cost(n) for n in distinct.tolist()], (-1, 2))[group].T
        if self.allows(SUBSETS):
            # A draw takes the words out one by one, and a repeated word does not halve what is left.
            passes = np.maximum(lengths / np.maximum(2 * n_words, 1), 1) if drawing else 1.0
            # On average a sub-bag has half or more of the distinct words.
            per_bag = _PER_BAG + (2 + 0.6 * n_words) * (_PER_WORD + _PER_TOPIC * self.n_topics)
            with np.errstate(over="ignore"):
                time = _PER_DOCUMENT + np.minimum(n_bags, 1e280) * passes * per_bag
                costs[:, SUBSETS] = time, 8.0 * (self.n_topics + 1) * n_held
        if self.allows(HOME):
            costs[:, HOME] = self.home.cost(lengths)
        totals = Cost(*costs).total
        routes = np.where(totals <= self.max_cost, costs[0], totals).argmin(axis=0)
        return RoutePlan(arrays, lengths, routes, Cost(*costs[:, routes, np.arange(len(lengths))]))

    def require_reach(self, plan: RoutePlan, where: str) -> RoutePlan:
        costs = plan.cost.total
        if costs.max(initial=0) > self.max_cost:
            row = int(costs.argmax())
            what = f"{where.format(row)}: exact LDA with {self.n_topics} topics and {plan.lengths[row]} words"
            raise out_of_reach(what, costs[row], self.max_cost, _WAY_OUT)
        return plan

    def log_prob(self, docs: Counts, where: str) -> Floats:
        return self.evaluate(self.plan(docs), where, LOG_PROB)[:, 0]

    def means(self, docs: Counts, where: str) -> Floats:
        return self.evaluate(self.plan(docs), where, MEANS)[:, 1:]

    def evaluate(self, plan: RoutePlan, where: str, task: int) -> Floats:
        """A row for each document: log P and, if the task is MEANS, the posterior mean."""
        from topicsim.kernels import subsets

        self.require_reach(plan, where)
        result = np.empty((len(plan.lengths), 1 + self.n_topics * (task == MEANS)))
        for length, rows in by_length(plan.lengths, plan.rows_by(LATTICE)):
            result[rows] = self.by_lattice(plan.docs, rows, length)[:, : result.shape[1]]
        self._by_subsets(subsets.evaluate, plan, result)
        self.home.evaluate(plan, plan.rows_by(HOME), task, np.empty((0, 0)), result)
        return result

    def draw_exponents(self, docs: Counts, where: str, rng: np.random.Generator) -> Floats:
        """The posterior is a mixture of the laws Dirichlet(α + a). This draws one a for each document."""
        from topicsim.kernels import subsets

        plan = self.require_reach(self.plan(docs, drawing=True), where)
        result, uniforms = np.zeros((2, docs.shape[0], 1 + self.n_topics))
        for length, rows in by_length(plan.lengths, plan.rows_by(LATTICE)):
            result[rows, 1:] = self.draw_by_lattice(docs[rows], length, rng)
        n_words = np.where(plan.routes == SUBSETS, plan.lengths, 0)
        self._by_subsets(subsets.draw, plan, rng.random(n_words.sum()), np.cumsum(n_words) - n_words, result)
        for _, rows in by_length(plan.lengths, plan.rows_by(HOME)):
            uniforms[rows] = rng.random((len(rows), 1 + self.n_topics))
        self.home.evaluate(plan, plan.rows_by(HOME), DRAW, uniforms, result)
        return np.asarray(result[:, 1:])

    def _by_subsets(self, kernel: Callable[..., None], plan: RoutePlan, *arguments: Any) -> None:
        if len(rows := plan.rows_by(SUBSETS)):
            cost = Cost(plan.cost.time[rows].mean(), plan.cost.memory[rows].max())
            _in_threads(kernel, plan.docs, rows, cost, self.max_cost, self.words, self.alpha, *arguments)

    def times_monomials(self, docs: Counts, exponents: Ints) -> Counts:
        """Each document with the words that stand for θ^a. `exponents` has one a for all, or a row for each."""
        added = sparse.csr_array(np.broadcast_to(exponents, (docs.shape[0], self.n_topics)))
        return sparse.hstack([docs, added], format="csr")

    def quadratic_mean(self, docs: Counts, form: Floats, where: str) -> Floats:
        """E[θᵀ·form·θ | x]. Off the home route, it is Σ_j E[θ_j | x]·form_j·E[θ | x and one more word, from j]."""
        if (form == form[0]).all():
            return np.asarray(self.means(docs, where) @ form[0])
        plan, result = self.plan(docs), np.zeros((docs.shape[0], 2))
        # One pass gives every second moment, so it wins where the other routes' K + 1 passes take longer.
        cost = self.home.cost(plan.lengths, QUADRATIC)
        quicker = cost.time.sum() <= (self.n_topics + 1) * plan.cost.time.sum()
        if self.allows(HOME) and quicker and cost.total.max(initial=0) <= self.max_cost:
            self.home.evaluate(plan, np.arange(len(result)), QUADRATIC, np.array(form, order="C"), result)
        else:
            means = self.evaluate(plan, where, MEANS)[:, 1:]
            for topic in np.flatnonzero(form.any(axis=1)):
                raised = self.times_monomials(docs, np.eye(self.n_topics, dtype=np.int64)[topic])
                result[:, 1] += means[:, topic] * (self.means(raised, where) @ form[topic])
        return result[:, 1]


def _in_threads(kernel: Callable[..., None], docs: CsrArrays, rows: Ints, each: Cost, limit: float, *rest: Any) -> None:
    """Run a kernel on these rows, in no more threads than can hold their memory within the cost `limit`."""
    most = limit / Cost(1, each.memory).total
    in_pieces(lambda part: kernel(docs, rows[part], *rest), len(rows), float(each.time), most_threads=most)


class PairOdds:
    """log g* for all pairs of views. With `form`, each g* is multiplied by E[θᵀ·form·θ | x, z].

    It takes the quickest of three ways: matrix products through the joint moments E[θ^(a+b)] of the two views'
    lattices, the home route's kernel for pairs, or any route on each pair joined as one document.
    """

    def __init__(self, router: Router, x: Counts, z: Counts, form: Floats | None = None) -> None:
        self.router, self.form, self.shape = router, form, (x.shape[0], z.shape[0])
        self.x, self.z = router.require_possible(x, "x"), router.require_possible(z, "z")
        self.x_plan, self.z_plan = router.plan(x), router.plan(z)
        self.x_groups = by_length(self.x_plan.lengths, np.arange(x.shape[0]))
        self.order = int(self.z_plan.lengths.max(initial=0))
        self.longest = int(self.x_plan.lengths.max(initial=0)) + self.order  # of the joined documents

    def log_odds(self) -> Floats:
        if 0 in self.shape:
            return np.empty(self.shape)
        by_products, n_pairs = self.product_time(), self.shape[0] * self.shape[1]
        if self.home_time() < by_products:
            return self._by_joining(self.router.home.joined_log_prob(self.x_plan.docs, self.z_plan.docs, self.longest))
        if by_products < n_pairs * _JOINING or by_products < n_pairs * (_JOINING + self._time_of_hardest_pair()):
            return self._through_moments()
        try:
            self._require_joined_reach()
        except OutOfReach:
            if by_products < np.inf:
                return self._through_moments()
            raise
        return self._by_joining(np.full(self.shape, np.nan))

    def product_time(self) -> float:
        """The estimated time through the joint moments, or infinity if that way is closed."""
        router, n_topics, n_columns = self.router, self.router.n_topics, self.shape[1]
        z_cost, z_size = router.lattice_cost(self.order), size_of(self.order, n_topics)
        costliest_pair, total = z_cost.total, n_columns * z_cost.time
        for length, rows in self.x_groups:
            x_cost, x_size = router.lattice_cost(length), size_of(length, n_topics)
            moments = x_size * z_size * n_topics * _MOMENT
            pair = Cost(x_cost.time + z_cost.time + moments, x_cost.memory + z_cost.memory)
            costliest_pair = max(costliest_pair, pair.total)
            n_blocks = 1 + n_columns * max(x_size, z_size) / BLOCK_ENTRIES
            total += n_blocks * (moments + len(rows) * x_cost.time)
            total += _PRODUCT * x_size * n_columns * (z_size + len(rows))
        return float(total) if costliest_pair <= router.max_cost and router.allows(LATTICE) else np.inf

    def home_time(self) -> float:
        """The estimated time by the home route's kernel for all pairs, or infinity if that way is closed."""
        router, (n_rows, n_columns), each = self.router, self.shape, self.router.home.cost(self.longest)
        if not router.allows(HOME) or self.form is not None or self.longest > _USUALLY_PLAIN:
            return np.inf
        time = _HOME_SETUP + n_rows * n_columns * router.home.pair_time(self.longest) + (n_rows + n_columns) * each.time
        return float(time) if each.total <= router.max_cost else np.inf

    def _time_of_hardest_pair(self) -> float:
        row, column = (plan.cost.time.argmax() for plan in (self.x_plan, self.z_plan))
        return float(self.router.plan(self.x[[row]] + self.z[[column]]).cost.time[0])

    def _require_joined_reach(self) -> None:
        """Refuse if any pair is out of reach. The two costliest views may share words, so all pairs are tried."""
        router = self.router
        # Of all the documents of one length, the one whose words repeat least costs the most.
        if router.plan(sparse.csr_array(evenest(self.longest, router.vocab_size)[None])).cost.total <= router.max_cost:
            return
        x_order, z_order = (np.argsort(-plan.cost.time, kind="stable") for plan in (self.x_plan, self.z_plan))
        for i, j in pair_chunks(*self.shape):
            plan = router.plan(self.x[x_order[i]] + self.z[z_order[j]])
            worst = plan.cost.total.argmax()
            router.require_reach(plan, f"row {x_order[i[worst]]} of x and row {z_order[j[worst]]} of z, joined")

    def _by_joining(self, result: Floats) -> Floats:
        """The log odds, from the log P of each pair joined. Where `result` does not have that yet, it is NaN."""
        router, where = self.router, "x and z joined"
        for part in chunks(result.size, _PAIRS_AT_ONCE):
            rows, columns = np.divmod(part.start + np.flatnonzero(np.isnan(result.ravel()[part])), self.shape[1])
            if len(rows):
                joined = self.x[rows] + self.z[columns]
                weights = 1.0 if self.form is None else router.quadratic_mean(joined, self.form, where)
                result[rows, columns] = router.log_prob(joined, where) + log(weights)
        result -= router.evaluate(self.x_plan, "x: row {}", LOG_PROB)
        result -= router.evaluate(self.z_plan, "z: row {}", LOG_PROB).T
        return result

    def _through_moments(self) -> Floats:
        router, result, in_logs = self.router, np.empty(self.shape), not self.router.fits_float64(self.longest)
        widest = n_compositions(max(self.x_groups[-1][0], self.order), router.n_topics)
        for columns in chunks(self.shape[1], BLOCK_ENTRIES // widest):
            z_lifts = router.lifts(self.z[columns], self.order, in_logs)
            for length, group in self.x_groups:
                moments = router.moments(z_lifts, self.order, length, in_logs, self.form)
                for part in chunks(len(group), BLOCK_ENTRIES // max(moments.shape[1], len(moments) // 8)):
                    x_lifts = router.lifts(self.x[group[part]], length, in_logs)
                    if in_logs:
                        result[group[part], columns] = log_inner(x_lifts, moments)
                    elif len(self.x_groups) == 1:  # the rows are in order, so nothing need be copied
                        log_in_place(np.matmul(x_lifts, moments.T, out=result[part, columns]))
                    else:
                        result[group[part], columns] = log_in_place(x_lifts @ moments.T)
        return result
