"""LDA's odds for all pairs: through the joint moments E[θ^(a+b)] of the two lattices, or on each joined document."""

import numpy as np

from topicsim.combinatorics import compositions, n_compositions
from topicsim.data import Counts, Floats, Ints, by_length, chunks, rows_of
from topicsim.lda import lattice
from topicsim.lda.home_topics import USUALLY_PLAIN
from topicsim.lda.lattice import BLOCK_ENTRIES
from topicsim.lda.routes import HOME, LATTICE, Plan, Routes
from topicsim.limits import Cost, OutOfReach
from topicsim.logspace import log, log_in_place, log_inner, log_sum
from topicsim.models import dirichlet
from topicsim.models.base import require_possible

# The cost of one multiplication in a matrix product, of one factor of a joint moment, and of joining two views.
_PRODUCT, _MOMENT, _JOINING = 0.04, 5.0, 500.0
_HOME_SETUP = 1e5
_PAIRS_AT_ONCE = 2**14
_JOINED = "x and z joined"


class Pairs:
    def __init__(self, routes: Routes, x: Counts, z: Counts, form: Floats | None = None) -> None:
        """With `form`, each g* is multiplied by E[θᵀ·form·θ | x, z]."""
        self.routes, self.x, self.z, self.form = routes, x, z, form
        require_possible(routes.log_scales(x), "x")
        require_possible(routes.log_scales(z), "z")
        self.x_plan, self.z_plan = routes.plan(x), routes.plan(z)
        self.x_groups = by_length(self.x_plan.lengths, np.arange(x.shape[0]))
        self.order = int(self.z_plan.lengths.max(initial=0))

    def log_odds(self) -> Floats:
        routes, shape = self.routes, (self.x.shape[0], self.z.shape[0])
        if 0 in shape:
            return np.empty(shape)
        total = self.product_time()
        if self.home_time() < total:
            return self._at_home()
        feasible = total < float("inf")
        if feasible and total < shape[0] * shape[1] * _JOINING:
            return self._through_moments()
        row, column = (int(plan.cost.time.argmax()) for plan in (self.x_plan, self.z_plan))
        hardest = routes.plan(self.x[[row]] + self.z[[column]])
        joined = shape[0] * shape[1] * (_JOINING + hardest.cost.time[0])
        if feasible and (total < joined or hardest.cost.total[0] > routes.max_cost):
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
        return total if setup <= self.routes.max_cost and self.routes.allows(LATTICE) else float("inf")

    def home_time(self) -> float:
        """The estimated time by the home route's kernel for all pairs, or infinity if that is closed."""
        routes, length = self.routes, int(self.x_plan.lengths.max(initial=0)) + self.order
        if routes.home is None or not routes.allows(HOME) or self.form is not None or length > USUALLY_PLAIN:
            return float("inf")
        (n_rows, _), (n_columns, _), each = self.x.shape, self.z.shape, routes.home.cost(length)
        time = _HOME_SETUP + n_rows * n_columns * routes.home.pair_time(length) + (n_rows + n_columns) * each.time
        return float(time) if each.total <= routes.max_cost else float("inf")

    def _require_joined_reach(self) -> None:
        """The costliest two need not be the costliest pair, since words that they share make it cheaper."""
        routes = self.routes
        if routes.joined_at_most(self.x_plan.largest(), self.z_plan.largest()).total <= routes.max_cost:
            return
        x_order, z_order = (np.argsort(-plan.cost.time, kind="stable") for plan in (self.x_plan, self.z_plan))
        for part in chunks(len(x_order) * len(z_order), _PAIRS_AT_ONCE):
            i, j = np.divmod(np.arange(part.start, part.stop), len(z_order))
            worst = routes.plan(self.x[x_order[i]] + self.z[z_order[j]]).cost.total.argmax()
            row, column = x_order[i[worst]], z_order[j[worst]]
            name = f"row {row} of x and row {column} of z, joined"
            routes.require_reach(routes.plan(self.x[[row]] + self.z[[column]]), name, numbered=False)

    def _product_cost(self) -> tuple[float, float]:
        """That of the costliest single pair, and the time for them all."""
        routes, n_topics, n_columns = self.routes, self.routes.n_topics, self.z.shape[0]
        z_cost, z_size = routes.lattice_cost(self.order), lattice.size_of(self.order, n_topics)
        setup, total = float(z_cost.total), n_columns * z_cost.time
        for length, rows in self.x_groups:
            x_cost, x_size = routes.lattice_cost(length), lattice.size_of(length, n_topics)
            moments = x_size * z_size * n_topics * _MOMENT
            setup = max(setup, float(Cost(x_cost.time + z_cost.time + moments, x_cost.memory + z_cost.memory).total))
            n_blocks = 1 + n_columns * max(x_size, z_size) / BLOCK_ENTRIES
            total += n_blocks * (moments + len(rows) * x_cost.time)
            total += _PRODUCT * x_size * n_columns * (z_size + len(rows))
        return setup, total

    def _at_home(self) -> Floats:
        home, x, z, max_cost = self.routes.home, self.x_plan, self.z_plan, self.routes.max_cost
        assert home is not None
        result = home.joined_log_prob(x.docs, z.docs, int(x.lengths.max()) + self.order)
        lost = np.flatnonzero(np.isnan(result))
        for part in chunks(len(lost), _PAIRS_AT_ONCE):
            i, j = np.divmod(lost[part], result.shape[1])
            result[i, j] = home.log_prob(rows_of(self.x[i] + self.z[j]), x.lengths[i] + z.lengths[j], max_cost)
        result -= home.log_prob(x.docs, x.lengths, max_cost)[:, None]
        result -= home.log_prob(z.docs, z.lengths, max_cost)
        return result

    def _by_joining(self) -> Floats:
        routes = self.routes
        log_x, log_z = routes.log_prob(self.x, "x"), routes.log_prob(self.z, "z")
        result = np.empty(len(log_x) * len(log_z))
        for part in chunks(len(result), _PAIRS_AT_ONCE):
            rows, columns = np.divmod(np.arange(part.start, part.stop), len(log_z))
            joined = self.x[rows] + self.z[columns]
            result[part] = routes.log_prob(joined, _JOINED, numbered=False) - log_x[rows] - log_z[columns]
            if self.form is not None:
                result[part] += log(routes.quadratic_mean(joined, self.form, _JOINED, numbered=False))
        return result.reshape(len(log_x), len(log_z))

    def _through_moments(self) -> Floats:
        n_topics, longest = self.routes.n_topics, self.x_groups[-1][0]
        in_logs = not self.routes.fits_float64(longest + self.order)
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

    def _lifts(self, plan: Plan, rows: Ints, degree: int, in_logs: bool) -> Floats:
        """λ(doc)/P(doc), or its logarithm."""
        alpha, words = self.routes.alpha, self.routes.words
        exponents = compositions(degree, len(alpha))
        if in_logs:
            terms = lattice.log_coefficients(plan.docs, rows, words, degree)
            return terms - log_sum(terms + dirichlet.log_moments(alpha, exponents))[:, None]
        terms = lattice.coefficients(plan.docs, rows, words, degree)
        terms *= 1 / (terms @ dirichlet.moments(alpha, exponents, compositions(0, len(alpha))))
        return terms

    def _posterior_moments(self, z_lifts: Floats, degree: int, in_logs: bool) -> Floats:
        """[z, a]: E[θ^a | z], with the form if there is one; or its logarithm."""
        alpha = self.routes.alpha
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
