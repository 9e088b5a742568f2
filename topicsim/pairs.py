"""LDA's odds for all pairs: through the joint moments E[θ^(a+b)] of the two lattices, or on each joined document."""

import numpy as np

from topicsim import dirichlet, lattice
from topicsim.compositions import compositions, n_compositions
from topicsim.cost import Cost, OutOfReach
from topicsim.data import Counts, Floats, Ints, chunks
from topicsim.lattice import BLOCK_ENTRIES
from topicsim.logspace import log, log_in_place, log_inner, log_sum
from topicsim.model import require_possible
from topicsim.routes import Plan, Routes, by_length

# The cost of one multiplication in a matrix product, of one factor of a joint moment, and of joining two views.
_PRODUCT, _MOMENT, _JOINING = 0.04, 5.0, 500.0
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
        return total if setup <= self.routes.max_cost and self.routes.route != "subsets" else float("inf")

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

    def _by_joining(self) -> Floats:
        routes = self.routes
        log_x, log_z = routes.evaluate(self.x, "x")[0], routes.evaluate(self.z, "z")[0]
        result = np.empty(len(log_x) * len(log_z))
        for part in chunks(len(result), _PAIRS_AT_ONCE):
            rows, columns = np.divmod(np.arange(part.start, part.stop), len(log_z))
            joined = self.x[rows] + self.z[columns]
            log_joined, means = routes.evaluate(joined, _JOINED, numbered=False)
            result[part] = log_joined - log_x[rows] - log_z[columns]
            if self.form is not None:
                result[part] += log(routes.quadratic_mean(joined, means, self.form, _JOINED, numbered=False))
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
