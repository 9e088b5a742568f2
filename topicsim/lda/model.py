"""Latent Dirichlet allocation, with exact probabilities, posteriors and odds."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from topicsim.combinatorics import compositions, evenest, log_multinomial, n_compositions, predecessors
from topicsim.data import Counts, CountsLike, Floats, Ints, by_length, check_pairs, chunks
from topicsim.kernels import MEANS
from topicsim.lda.routes import LATTICE, PairOdds, Router
from topicsim.limits import MAX_COST, Cost, out_of_reach
from topicsim.models import dirichlet, lattice
from topicsim.models.base import TopicModel, require_room_for_moments
from topicsim.models.documents import Length, Poisson
from topicsim.parameters import check_array

# The steps for a split and for a cell in the search for the largest odds.
_PER_SPLIT, _PER_CELL = 0.3, 20.0
_MOMENTS_AT_ONCE = 2**14
_PER_MOMENT, _PER_MOMENT_AND_TOPIC = 10.0, 3.0
# Under this many steps the lattice is quicker, since the other routes take as long to set up.
_QUICK = 1e6


class LDA(TopicModel):
    """Latent Dirichlet allocation: θ ~ Dirichlet(alpha), with exact probabilities, posteriors and odds.

    At order m, π(x) holds the posterior moments E[θ^a | x] with Σa = m, and λ(z) the coefficients of P(z | θ) as a
    polynomial of degree m. `TopicModel` describes the methods.

    Parameters
    ----------
    topics : array-like of shape (K, V)
        Each row is a distribution over the words.
    alpha : float or array-like of shape (K,)
        The Dirichlet concentration: one positive number, or one for each topic.
    max_cost : float, default 1e10
        A document whose `cost` is over this raises `OutOfReach`. The default allows about ten seconds and a gigabyte.
        It limits each document, and not their number. For odds, the words of both views count, and for `posterior`,
        all of a document's moments do.
    route : {"auto", "lattice", "subsets", "home"}, default "auto"
        With "auto", each document takes the cheapest exact route. "home" needs `has_home_topics`, and reaches long
        documents at any number of topics.

    Notes
    -----
    π and λ have C(m + K − 1, K − 1) columns. Each method is exact:

    - `log_odds` takes two matrix products through the moments E[θ^(a+b)], or else joins each pair as one document.
    - `posterior` uses the lattice, or one more pass for each moment.
    - `likelihood` always uses the lattice of its order, since it has an entry for each monomial.
    - `sample_posterior` draws how many words came from each topic, by the document's route, and then θ from a Dirichlet
      distribution.
    - `odds_bound` is the largest g* that any topics could give views of m_x and m_z words, in K·m_x²·m_z² steps.

    The lattice takes 32 documents at once in vector registers. It and the home route work in logarithms where float64
    lacks the range, which is slower. In the subsets route each vector carries a power of two of its own, so nothing
    underflows.

    Examples
    --------
    >>> model = LDA([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]], alpha=0.5)
    >>> round(float(np.exp(model.log_prob([[1, 0, 1]])[0])), 12)
    0.1025
    """

    alpha: Floats
    _PARAMETERS = ("topics", "alpha")

    def __init__(self, topics: ArrayLike, alpha: ArrayLike, *, max_cost: float = MAX_COST, route: str = "auto") -> None:
        super().__init__(topics)
        self._set(alpha=alpha)
        self._routes = Router(self.topics, self.alpha, route, max_cost)

    def _check_parameter(self, name: str, value: Any) -> Any:
        if name != "alpha":
            topics = super()._check_parameter(name, value)
            if "_routes" in vars(self):
                Router(topics, self.alpha, self.route, self.max_cost)  # a forced route may refuse them
            return topics
        given = check_array(value, "alpha")
        if given.shape not in ((), (self.n_topics,)):
            raise ValueError(
                f"alpha has shape {given.shape}: give one number, or one for each of the {self.n_topics} rows of topics"
            )
        if (given <= 0).any():
            raise ValueError(f"alpha must be positive, not {given.min():g}; SingleTopic is the limit α → 0")
        if not 1e-150 <= given.min() <= given.max() <= 1e150:
            raise ValueError("alpha must lie between 1e-150 and 1e150, so that its ratios fit in float64")
        return check_array(np.broadcast_to(given, self.n_topics), "alpha")

    def _derive(self) -> None:
        self._routes = Router(self.topics, self.alpha, self.route, self.max_cost)

    @property
    def has_home_topics(self) -> bool:
        """Whether each word has one probability in all topics but one, where it is no less. Two topics always do."""
        return self._routes.home.applies

    @property
    def route(self) -> str:
        return self._routes.route

    @property
    def max_cost(self) -> float:
        return self._routes.max_cost

    @max_cost.setter
    def max_cost(self, value: float) -> None:
        self._routes = Router(self.topics, self.alpha, self.route, value)

    def __repr__(self) -> str:
        return f"LDA(K={self.n_topics}, V={self.vocab_size}, α₀={self.alpha.sum():.3g})"

    def cost(self, x: CountsLike) -> Floats:
        """Estimate what each document's `log_prob` or `posterior_mean` costs, to compare with `max_cost`.

        Parameters
        ----------
        x : count matrix of shape (N, V)
            The documents.

        Returns
        -------
        ndarray of shape (N,)
            Steps of about a nanosecond, or ten times the bytes of memory if that is more.
        """
        return np.asarray(self._routes.plan(self._check(x, "x")).cost.total)

    def log_prob(self, x: CountsLike) -> Floats:
        x = self._check(x, "x")
        return self._routes.log_prob(x, "x: row {}") + self._routes.log_scales(x)

    def posterior_mean(self, x: CountsLike) -> Floats:
        return np.ascontiguousarray(self._routes.means(self._possible(x, "x"), "x: row {}"))

    def posterior(self, x: CountsLike, order: int | None = None) -> Floats:
        x, exponents, router = self._possible(x, "x"), self.exponents(order), self._routes
        require_room_for_moments(x.shape[0], len(exponents), order)
        order, result = int(exponents[0].sum()), np.empty((x.shape[0], len(exponents)))
        # Every choice is made first, so that a refusal comes before any work.
        for length, rows, by_lattice in list(self._plan_moments(x, order)):
            if by_lattice:
                in_logs = not router.fits_float64(length + order)
                for part in chunks(len(rows), lattice.BLOCK_ENTRIES // n_compositions(length, self.n_topics)):
                    moments = router.moments(router.lifts(x[rows[part]], length, in_logs), length, order, in_logs)
                    result[rows[part]] = np.exp(moments) if in_logs else moments
            else:
                result[rows] = self._moments_one_by_one(x[rows], exponents)
        return result

    def log_likelihood(self, z: CountsLike, order: int | None = None) -> Floats:
        return self._routes.log_likelihood(self._check(z, "z"), order)

    def exponents(self, order: int | None = None) -> Ints:
        return self._routes.exponents(order)

    def log_odds(self, x: CountsLike, z: CountsLike) -> Floats:
        return PairOdds(self._routes, *self._check_all_pairs(x, z)).log_odds()

    def paired_log_odds(self, x: CountsLike, z: CountsLike) -> Floats:
        (x, z), router = check_pairs(x, z, self.vocab_size), self._routes
        # The joined documents cost the most, so they go first and any refusal comes at once.
        joined = router.log_prob(self._possible(x, "x") + self._possible(z, "z"), "x and z joined: row {}")
        return joined - router.log_prob(x, "x: row {}") - router.log_prob(z, "z: row {}")

    def _possible(self, docs: CountsLike, name: str) -> Counts:
        return self._routes.require_possible(self._check(docs, name), name)

    def _plan_moments(self, x: Counts, order: int) -> Iterator[tuple[int, Ints, bool]]:
        """Each length, its rows, and whether their moments come from the lattice rather than one by one."""
        router, n_topics, limit = self._routes, self.n_topics, self.max_cost
        lengths = router.require_reach(router.plan(x), "x: row {}").lengths
        each = router.plan(router.times_monomials(x, evenest(order, n_topics)) if order > 1 else x).cost
        one_by_one = Cost(n_compositions(max(order - 1, 0), n_topics) * each.time, each.memory)
        totals = one_by_one.total
        for length, rows in by_length(lengths, np.arange(len(lengths))):
            whole, worst = router.lattice_cost(length), rows[totals[rows].argmax()]
            # Documents of one length share the table of the joint moments.
            n_terms = lattice.size_of(length, n_topics) * n_compositions(order, n_topics)
            table = n_terms * (_PER_MOMENT + _PER_MOMENT_AND_TOPIC * n_topics)
            by_lattice = Cost(whole.time + table, whole.memory).total if router.allows(LATTICE) else math.inf
            if (least := min(by_lattice, totals[worst])) > limit:
                what = f"x: row {worst}: the posterior of order {order} after {length} words"
                raise out_of_reach(what, least, limit, "Use a lower order, or raise LDA's max_cost")
            quicker = len(rows) * whole.time + table <= max(_QUICK, one_by_one.time[rows].sum())
            yield length, rows, by_lattice <= limit and (quicker or totals[worst] > limit)

    def _moments_one_by_one(self, docs: Counts, exponents: Ints) -> Floats:
        """E[θ^(a + e_k) | x] = E[θ^a | x]·E[θ_k | x and the words that stand for θ^a], by any route."""
        router, order = self._routes, int(exponents[0].sum())
        if order <= 1:
            return router.means(docs, "x: row {}") if order else np.ones((docs.shape[0], 1))
        lower, last = compositions(order - 1, self.n_topics), exponents.argmax(axis=1)
        parents = predecessors(order, self.n_topics)[np.arange(len(exponents)), last]
        result = np.empty((docs.shape[0], len(exponents)))
        for part in chunks(docs.shape[0], _MOMENTS_AT_ONCE // len(lower)):
            rows, columns = np.divmod(np.arange(part.start * len(lower), part.stop * len(lower)), len(lower))
            raised = router.times_monomials(docs[rows], lower[columns])
            found = router.evaluate(router.plan(raised), "x with order more words", MEANS)
            found = found.reshape(-1, len(lower), 1 + self.n_topics)
            known = softmax(found[:, :, 0] + (weights := log_multinomial(lower)), axis=1) / np.exp(weights)
            result[part] = known[:, parents] * found[:, parents, 1 + last]
        return result

    def _draw_theta(self, n_docs: int, rng: np.random.Generator) -> Floats:
        return dirichlet.draw(self.alpha, n_docs, rng)

    def _draw_posterior(self, x: Counts, rng: np.random.Generator) -> Floats:
        seen = self._routes.draw_exponents(self._possible(x, "x"), "x: row {}", rng)
        return dirichlet.draw(self.alpha + seen, len(seen), rng)

    def _odds_bound(self, lengths: tuple[Length, Length]) -> float:
        first, second = lengths
        if self.n_topics == 1:
            return 1.0
        if isinstance(first, Poisson) or isinstance(second, Poisson):
            return math.inf
        if (cost := _cost_of_odds_bound(self.n_topics, first, second).total) > self.max_cost:
            what = f"lengths={lengths}: the largest odds with {self.n_topics} topics"
            raise out_of_reach(what, cost, self.max_cost, "Use shorter views, or raise LDA's max_cost")
        with np.errstate(over="ignore"):
            return float(np.exp(_log_odds_bound(tuple(self.alpha.tolist()), first, second)))

    def _quadratic_mean(self, x: Counts, form: Floats, name: str) -> Floats:
        return self._routes.quadratic_mean(self._routes.require_possible(x, name), form, name + ": row {}")

    def _log_weighted_odds(self, x: Counts, z: Counts, form: Floats) -> Floats:
        return PairOdds(self._routes, x, z, form).log_odds()


def time_of_pairs(model: LDA, x: Counts, z: Counts) -> tuple[float, float]:
    """The mean steps for a row of `x` joined to its row of `z`, and the steps for `log_odds` on all pairs."""
    each = float(model._routes.plan(x + z).cost.time.mean())
    pairs = PairOdds(model._routes, x, z)
    return each, min(pairs.product_time(), pairs.home_time(), x.shape[0] * z.shape[0] * each)


def _cost_of_odds_bound(n_topics: int, x_length: int, z_length: int) -> Cost:
    cells = float(min((x_length + 1) * (z_length + 1), 10**100))
    return Cost(_PER_CELL * n_topics * cells + _PER_SPLIT * max(n_topics - 2, 0) * cells**2 / 4, 32 * cells)


@lru_cache(maxsize=64)
def _log_odds_bound(alpha: tuple[float, ...], x_length: int, z_length: int) -> float:
    """The log of the largest E[θ^(a+b)]/(E[θ^a]·E[θ^b]) with Σa = x_length and Σb = z_length.

    g* is a weighted mean of those ratios, and equals one of them if no two topics share a word. The ratio has a
    factor for each topic, so the best split of (i, j) words among the topics so far gives that among one more.
    """
    from topicsim.kernels.lattice import best_splits

    x_length, z_length = sorted((x_length, z_length))
    gains = (_log_gains(concentration, x_length, z_length) for concentration in alpha)
    best = next(gains)
    for _ in range(len(alpha) - 2):
        best = best_splits(best, next(gains))
    largest = (best + next(gains)[::-1, ::-1]).max()
    return float(largest - _log_gains(sum(alpha), x_length, z_length)[-1, -1])


def _log_gains(concentration: float, x_length: int, z_length: int) -> Floats:
    """[a, b]: log (α)_(a+b)/((α)_a·(α)_b), which is Σ_(i<b) log(1 + a/(α + i))."""
    result = np.zeros((x_length + 1, z_length + 1))
    steps = np.log1p(np.arange(x_length + 1)[:, None] / (concentration + np.arange(z_length)))
    np.cumsum(steps, axis=1, out=result[:, 1:])
    return result
