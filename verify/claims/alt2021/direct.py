"""Direct embeddings: a critic that is an inner product needs no landmarks, and sampled hidden values θ give one.

Setting: two views with a table, and ĝ(x, z) = η(x)·ψ(z). In a topic model, r = P(X | θ)P(Z | θ)/(P(X)P(Z)) with X, Z
    and θ independent. From θ_1..θ_m, drawn from the prior, η_i = P(x | θ_i)/(P(x)√m), and ψ is alike.
Source: Tosh, Krishnamurthy and Hsu (ALT 2021), Lemmas 6 and 7, Theorem 11 and Proposition 12.

>>> import topicsim, verify
>>> print(verify.check("direct", topicsim.with_redundancy(0.1, "single")).verdict)
holds
>>> print(verify.check("sampled-hidden", topicsim.with_redundancy(0.1, "single"), n_hidden=64).verdict)
holds
>>> print(verify.check("hidden-moment", topicsim.with_redundancy(0.1)).verdict)
holds
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from topicsim import LDA, Critic, Estimate, Problem, SingleTopic, Table, TopicModel, with_redundancy
from topicsim.data import Counts, Floats, Ints, chunks, doc_lengths
from topicsim.logspace import log
from topicsim.models import dirichlet
from topicsim.parameters import check_array
from topicsim.roundoff import ROUNDOFF, of_a_square, of_probabilities, precision_of
from verify.claims import monomials
from verify.claims.joined import joined_log_prob
from verify.core import decision
from verify.core.assumptions import (
    Inapplicable,
    Subject,
    affordable_table,
    dimension,
    require_affordable,
    topic_problem,
    usual_lengths,
)
from verify.core.claim import (
    PAPER_A,
    Case,
    CheckRequest,
    Claim,
    Findings,
    Twin,
    check_count,
    refused,
    require_applicable,
)
from verify.core.quantities import Inputs, Quantities, known, variance
from verify.core.result import Part, Verdict
from verify.core.shapes import SINGLE
from verify.core.statement import Statement, odds_factor, product
from verify.problems import toys
from verify.problems.critics import fit_mixture

_BLOCK_ENTRIES = 2**18
_MOST_DRAWN = 16
_MOST_CELLS_DRAWN = 10**5
# A drawn error is a difference of sums as large as E[r²], and has to stand this far above their round-off.
_CLEARANCE = 1e4

# A critic's series and strength, its factors η and ψ, and its odds, which equal η·ψ up to the critic's precision.
Factored = tuple[str, float, Floats, Floats, Floats]

# On a table every ĝ is an inner product, and w·η is then μ̂.
_statement = partial(Statement, terms=lambda q, _: {"second_moment": q.risk(0 * q.p_x)})
_ERROR = "E[(w·η − μ)²]"
_LEMMA_6 = _statement(
    "lemma-6", f"{_ERROR} ≤ E[f²]·E_⊗[(ĝ − g*)²]", lambda q: (q.surrogate_error, product(q.second_moment, q.odds_error))
)
_THEOREM = _statement(
    "theorem-11",
    f"{_ERROR} ≤ E[f²]·(1+G)⁴Δ",
    lambda q: (q.surrogate_error, product(q.second_moment, product(odds_factor(q), q.excess_cross_entropy))),
)


def run_direct(request: CheckRequest, *, strengths: Sequence[float] = (0.001, 0.03, 0.3)) -> Findings:
    """E[(w·η − μ)²] ≤ E[Y²]·E_⊗[(ĝ − g*)²] for w = E[f_Z·ψ(Z)], and ≤ E[Y²]·(1+G)⁴Δ if 0 ≤ ĝ ≤ G and g* ≤ G.

    Both are checked with E[f²], the least that E[Y²] can be. The first is tight when ĝ − g* is a multiple of f_Z at
    each x and Y = f_Z; the second is not tight. Without a critic, the factors of g* are perturbed at each strength.
    """
    subject, lemma, theorem = request.subject, request.bounds["lemma-6"], request.bounds["theorem-11"]
    table = affordable_table(subject, request.critic)
    f_z, second_moment = subject.landmark_labels(table), table.risk(0 * table.p_x)
    mu_variance = float(variance(table.p_x, table.mu))
    mu_roundoff = subject.roundoff(table) * subject.label_bound()  # the terms of μ are as large as the label

    def readout_error(eta: Floats, psi: Floats) -> float:
        return float(table.p_x @ (eta @ ((table.p_z * f_z) @ psi) - table.mu) ** 2)

    parts, rows = [], list[dict[str, Any]]()
    if request.critic is None:
        eta, psi = _true_factors(subject, table)
        name = f"the factors of g*: √{_ERROR} = 0"
        parts.append(decision.identity(name, math.sqrt(readout_error(eta, psi)), 0.0, mu_roundoff))
        critics = _perturbed(eta, psi, f_z, strengths, request.stream("perturbation"))
    else:
        critics = iter([_from_transform(request.critic, table)])
    for series, strength, eta, psi, odds in critics:
        error, odds_error = readout_error(eta, psi), _mean_square(table, odds - table.odds())
        q = known(surrogate_error=error, odds_error=odds_error, second_moment=second_moment)
        # The readout may be off by the round-off in μ, and by as much as η·ψ differs from the critic's odds.
        shift = mu_roundoff * max(1.0, math.sqrt(_mean_square(table, odds)))
        shift += math.sqrt(second_moment * _mean_square(table, eta @ psi.T - odds))
        where = series if series == "given" else f"{series}, t={strength:g}"
        tolerance, useless = of_a_square(error, shift), mu_variance - mu_roundoff**2
        parts.append(decision.headline(lemma.judge(q, tolerance, where, useless)))
        row = {"error": error, "odds_error": odds_error, "odds_error_bound": parts[-1].right}
        if odds.min() < 0:
            parts.append(decision.not_applicable(f"{where}: {theorem.wording}", "bound", "ĝ < 0 somewhere"))
        else:
            learned = table.compare(log(odds))
            row |= {"excess_cross_entropy": learned.excess_cross_entropy().value, "odds_bound": learned.odds_bound()}
            parts.append(theorem.judge(q.given(**row), tolerance, where, useless))
            row["excess_bound"] = parts[-1].right
        rows.append({"series": series, "strength": strength, **row})
    return parts, {"second_moment": second_moment, "surrogate_variance": mu_variance, "critics": rows}


def _mean_square(table: Table, values: Floats) -> float:
    """E_⊗[values²]. The weights go in before the square, so that the large odds of rare views do not overflow."""
    return float(((np.sqrt(table.p_x)[:, None] * values * np.sqrt(table.p_z)) ** 2).sum())


def _true_factors(subject: Subject, table: Table) -> tuple[Floats, Floats]:
    """η = π and ψ = λ/P. With no model, or if those are too wide, one factor is g* and the other an identity matrix."""
    if isinstance(subject, Problem):
        model, order = subject.model, usual_lengths(subject)[1]
        if dimension(model, order) * max(table.joint.shape) <= subject.max_cells:
            return model.posterior(table.x_views, order), monomials.ratios(model, table.z_views, order)
    odds, (rows, columns) = table.odds(), table.joint.shape
    return (odds, np.eye(columns)) if columns <= rows else (np.eye(rows), odds.T)


def _perturbed(
    eta: Floats, psi: Floats, f_z: Floats, strengths: Sequence[float], rng: np.random.Generator
) -> Iterator[Factored]:
    """Two kinds of error: noise on every entry of both factors, and an added term u(x)·f_Z(z), which costs most."""
    on_eta, on_psi, along = (rng.uniform(-1, 1, shape) for shape in (eta.shape, psi.shape, len(eta)))
    unit = f_z / (np.abs(f_z).max() or 1.0)
    for t in strengths:
        left, right = eta * np.exp(t * on_eta), psi * np.exp(t * on_psi)
        yield "noisy factors", t, left, right, left @ right.T
        left, right = np.column_stack([eta, t * along]), np.column_stack([psi, unit])
        yield "error along f_Z", t, left, right, left @ right.T


def _from_transform(critic: Critic, table: Table) -> Factored:
    """η is the critic's own `transform`. Any ψ that reproduces its odds will do, so ψ is found by least squares."""
    odds, transform = table.odds(critic), getattr(critic, "transform", None)
    if transform is None:
        raise Inapplicable(f"the critic needs a direct embedding, and {type(critic).__name__} has no transform(x)")
    architecture = getattr(critic, "architecture_", "mixture")
    if architecture == "towers" and getattr(critic, "loss", None) != "spectral":
        raise Inapplicable("ĝ must be an inner product, and that of towers is log ĝ unless their loss is spectral")
    if architecture not in ("mixture", "towers") and hasattr(critic, "module_"):
        raise Inapplicable("ĝ must be an inner product, as it is for the mixture critic and for spectral towers")
    eta = check_array(transformed := transform(table.x_views), "critic.transform(x)", ndim=2)
    if len(eta) != len(odds):
        raise ValueError(f"critic.transform(x) gave {len(eta)} rows for {len(odds)} documents")
    root, sizes = np.sqrt(table.p_x)[:, None], np.abs(eta).max(axis=0)
    sizes[sizes == 0] = 1.0
    psi = np.linalg.lstsq(root * eta / sizes, root * odds)[0].T / sizes
    precision = max(table.precision(critic), precision_of(transformed)) * eta.shape[1]
    if _mean_square(table, eta @ psi.T - odds) > precision**2 * _mean_square(table, odds):
        raise Inapplicable("ĝ must be an inner product, and the critic's odds are not linear in its transform(x)")
    return "given", 0.0, eta, psi, odds


def _direct_cases() -> Iterator[Case]:
    train = partial(fit_mixture, n_docs=20_000, rank=8, learning_rate=0.03, max_epochs=6)
    for family in toys.FAMILY_NAMES:
        problem = partial(toys.separated, family, (4, 4) if family == "single" else (3, 2))
        yield Case(f"{family} perturbed", problem)
        yield Case(f"{family} trained", partial(toys.learnable, family), critic=train, trains=True)
        yield Case(f"{family} perturbed", problem, twin="no-constant")
        yield Case(f"{family} eps=0.05", partial(with_redundancy, 0.05, family), twin="0.9-constant")
    yield Case("table", partial(Table, [[0.3, 0.1, 0.0], [0.1, 0.2, 0.3]], [[-2, 0, 0], [0, 1, 2]]))
    short, why = partial(toys.separated, "single", (2, 2)), "a critic that only scores pairs has no η"
    yield refused("single no-embedding", short, why, critic=lambda problem: problem.model)


_TWINS = {
    "0.9-constant": _LEMMA_6.but(
        f"{_ERROR} ≤ 0.9·E[f²]·E_⊗[(ĝ − g*)²]", 0.9, remark="false once ε_Z is under a tenth of E[f²]"
    ),
    "no-constant": _THEOREM.but(
        f"{_ERROR} ≤ E[f²]·Δ", right=lambda q: product(q.second_moment, q.excess_cross_entropy)
    ),
}

DIRECT = Claim(
    name="direct",
    statement="for ĝ = η·ψ and w = E[f_Z·ψ]: E[(w·η − μ)²] ≤ E[Y²]·E_⊗[(ĝ − g*)²], and ≤ E[Y²]·(1+G)⁴Δ",
    source=f"{PAPER_A}, Lemma 6 and Theorem 11",
    assumptions="a table of the views; ĝ is linear in the critic's transform(x); ĝ ≥ 0 for the second bound",
    false_twins=_TWINS,
    run=run_direct,
    bounds=(_LEMMA_6, _THEOREM),
    cases=tuple(_direct_cases()),
    takes_critic=True,
)


class HiddenValues:
    """The moments of r, and the error of embeddings made of drawn values of θ. These are two separate routes.

    The moments are exact, and come from λ and the prior's moments. The draws use the topics, and no λ.
    `second_moment` is E[r²], `odds_moment` is E_⊗[g*²], and `error_of_one` is the mean error with m = 1.
    """

    def __init__(self, subject: Subject) -> None:
        problem = topic_problem(subject)
        model, (m_x, m_z) = problem.model, usual_lengths(problem)
        if not isinstance(model, LDA | SingleTopic):
            raise Inapplicable(f"it needs the law of θ, as in LDA and SingleTopic, not {type(model).__name__}")
        orders = (2 * m_x, 2 * m_z), (m_x, m_x), (m_z, m_z)
        if not all(monomials.can_multiply(model, *pair) for pair in orders):
            raise Inapplicable(f"Var[r] needs the prior's moments of order {2 * (m_x + m_z)}, which are too many")
        self.model, self.table, self._order = model, affordable_table(problem), max(m_x, m_z, 1)
        table = self.table
        self._log_x, self._log_z = model.log_prob(table.x_views), model.log_prob(table.z_views)
        self.roundoff = max(ROUNDOFF, 2 * of_probabilities(self._log_x, self._log_z))
        on_x, on_z = monomials.ratios(model, table.x_views, m_x), monomials.ratios(model, table.z_views, m_z)
        square_x = monomials.collected(model, on_x.T @ (table.p_x[:, None] * on_x), m_x)
        square_z = monomials.collected(model, on_z.T @ (table.p_z[:, None] * on_z), m_z)
        self.second_moment = float(square_x @ monomials.prior_products(model, 2 * m_x, 2 * m_z) @ square_z)
        # Weighted by √P(x)P(z), so that sums of squares are means over independent views.
        root = np.sqrt(table.p_x)[:, None] * np.sqrt(table.p_z)
        mean, odds = root * (on_x @ monomials.prior_products(model, m_x, m_z) @ on_z.T), root * table.odds()
        self.odds_moment, self.bias = float((odds**2).sum()), float(np.linalg.norm(mean - odds))
        self.variance = self.second_moment - float((root * mean).sum()) ** 2
        self.error_of_one = self.second_moment - 2 * float((mean * odds).sum()) + self.odds_moment

    def drawn_error(self, n_hidden: int, n_draws: int, rng: np.random.Generator) -> Estimate:
        """E E_⊗[(η·ψ − g*)²] over draws of n_hidden values.

        With a small α or a rare topic, most of it comes from values too rare to be drawn. So in half
        of the draws one value is spread over the whole simplex, and each draw is weighted back.
        """
        width = n_hidden * max(*self.table.joint.shape, dimension(self.model, self._order), n_hidden)
        blocks = []
        for part in chunks(n_draws, _BLOCK_ENTRIES // width):
            size = part.stop - part.start
            theta = self.model.sample(size * n_hidden, (0, 0), rng).theta.reshape(size, n_hidden, -1).copy()
            moved = rng.random(size) < 0.5
            theta[moved, 0] = self._spread(int(moved.sum()), rng)
            tilt = 0.5 + 0.5 * self._spread_density(theta.reshape(size * n_hidden, -1))
            blocks.append(self.errors(theta) / tilt.reshape(size, n_hidden).mean(axis=1))
        return Estimate.mean_of(np.concatenate(blocks))

    def errors(self, theta: Floats) -> Floats:
        """E_⊗[(η·ψ − g*)²] for each set of hidden values in a (draws, m, K) array."""
        table, (n_draws, n_hidden, _) = self.table, theta.shape
        flat = theta.reshape(n_draws * n_hidden, -1)
        eta = monomials.lifts(self.model, table.x_views, self._log_x, flat).T
        psi = monomials.lifts(self.model, table.z_views, self._log_z, flat).T
        cross = ((eta @ table.joint) * psi).reshape(n_draws, -1).sum(axis=1) / n_hidden
        left, right = (
            (side * np.sqrt(mass)).reshape(n_draws, n_hidden, -1) for side, mass in ((eta, table.p_x), (psi, table.p_z))
        )
        own = ((left @ left.mT) * (right @ right.mT)).sum(axis=(1, 2)) / n_hidden**2
        return np.asarray(own - 2 * cross + self.odds_moment)

    def _spread(self, size: int, rng: np.random.Generator) -> Floats:
        """θ from the prior tilted by a random monomial."""
        model = self.model
        if isinstance(model, SingleTopic):
            return np.asarray(np.eye(model.n_topics)[rng.choice(np.flatnonzero(model.prior), size)])
        exponents, chances = self._tilts()
        counts = rng.multinomial(size, chances)
        draws = [dirichlet.draw(model.alpha + a, n, rng) for a, n in zip(exponents, counts, strict=True) if n]
        return np.vstack([np.zeros((0, model.n_topics)), *draws])

    def _spread_density(self, theta: Floats) -> Floats:
        """The density of `_spread` against the prior."""
        model = self.model
        if isinstance(model, SingleTopic):
            return np.asarray((theta[:, model.prior > 0] / model.prior[model.prior > 0]).mean(axis=1))
        exponents, chances = self._tilts()
        weights: Floats = chances * np.exp(-dirichlet.log_moments(model.alpha, exponents))
        return monomials.powers(theta, exponents) @ weights

    def _tilts(self) -> tuple[Ints, Floats]:
        """The monomials and their chances, which give the same total to the monomials in 1, 2, … topics."""
        exponents = self.model.exponents(self._order)
        n_topics = (exponents > 0).sum(axis=1)
        weights = 1 / np.bincount(n_topics)[n_topics]
        return exponents, weights / weights.sum()


def run_sampled(
    request: CheckRequest, power: int = 2, *, n_hidden: Sequence[int] = (2, 6, 1024), n_draws: int = 8192
) -> Findings:
    """E E_⊗[(η·ψ − g*)²] = (E[r²] − E_⊗[g*^power])/m ≤ Var[r]/m. The equality is implicit in the paper's proof.

    The bound is tight up to Var_⊗[g*]/m, which is small beside Var[r]/m under LDA with a small α.
    """
    n_draws, hidden = check_count(n_draws, "n_draws", 1024, 10**9), HiddenValues(request.subject)
    roundoff = hidden.roundoff * hidden.second_moment
    # E[r²] − E_⊗[g*^power] is Var[r] for the power 1, since g* has the mean 1.
    claimed = hidden.second_moment - float((hidden.table.joint * hidden.table.odds() ** (power - 1)).sum())
    symbol = "(E[r²] − E_⊗[g*²])/m" if power == 2 else "Var[r]/m"
    rows = {m: dict[str, Any](n_hidden=m, error=hidden.error_of_one / m, bound=hidden.variance / m) for m in n_hidden}

    def drawn(m: int, effort: int) -> list[Part]:
        name = f"m={m}: over drawn θ, E E_⊗[(η·ψ − g*)²] = {symbol}"
        if m > _MOST_DRAWN or hidden.table.joint.size > _MOST_CELLS_DRAWN:
            reason = f"draws are made for m ≤ {_MOST_DRAWN}, on tables of up to {_MOST_CELLS_DRAWN:,} cells"
            return [decision.not_applicable(name, "identity", reason)]
        if hidden.error_of_one <= _CLEARANCE * roundoff:
            return [decision.not_applicable(name, "identity", "r is g* at every θ, or too near it for float64")]
        rows[m]["drawn_error"] = hidden.drawn_error(m, n_draws * effort, request.stream("hidden", m, effort))
        return [decision.equality(name, rows[m]["drawn_error"], Estimate(claimed / m), request.budget)]

    # With no bias, the errors of the m values are uncorrelated, and the exact left side is that of one value over m.
    tolerance = hidden.roundoff * math.sqrt(hidden.odds_moment)
    parts = [decision.identity("E_θ[r] = g*: √E_⊗[(E_θ[r] − g*)²] = 0", hidden.bias, 0.0, tolerance)]
    for m in n_hidden:
        q = known(error=hidden.error_of_one / m, r_variance=hidden.variance, n_hidden=m)
        part = request.bounds["lemma-7"].judge(q, roundoff / m, f"m={m}", hidden.odds_moment - 1 - roundoff / m)
        parts.append(decision.headline(part))
    for m in n_hidden:
        refuted = any(part.verdict == Verdict.VIOLATED for part in parts)
        parts += request.until_decided((1,) if refuted else (1, 4, 16, 64), partial(drawn, m))
    if power != 2:
        require_applicable(parts[-len(n_hidden) :])
    moments = {"r_second_moment": hidden.second_moment, "odds_second_moment": hidden.odds_moment}
    return parts, moments | {"by_hidden": list(rows.values())}


def _sampled_cases() -> Iterator[Case]:
    for family in toys.FAMILY_NAMES:
        name, problem = f"{family} separated", partial(toys.separated, family, (3, 2) if family == "single" else (2, 1))
        yield Case(name, problem)
        for twin in ("half-variance", "equality"):
            yield Case(name, problem, {"n_hidden": 2}, twin=twin)
    yield refused("single poisson", partial(toys.anchored, "single"), why="random lengths have no table")


def _sampled_terms(q: Quantities, inputs: Inputs) -> dict[str, Any]:
    prior, on_x, on_z = inputs.required("prior"), inputs["emit_x"] / q.p_x, inputs["emit_z"] / q.p_z
    ratios = on_x[:, :, None] * on_z[:, None]
    error, spread = (prior @ [q.product_mean((r - centre) ** 2) for r in ratios] for centre in (q.odds, 1))
    return {"error": error, "r_variance": spread, "n_hidden": 1}


_LEMMA_7 = Statement(
    "lemma-7",
    "E E_⊗[(η·ψ − g*)²] ≤ Var[r]/m",
    lambda q: (q.error, q.r_variance / q.n_hidden),
    1,
    SINGLE,
    _sampled_terms,
)

SAMPLED_HIDDEN = Claim(
    name="sampled-hidden",
    statement="with m sampled hidden values, E E_⊗[(η·ψ − g*)²] = (E[r²] − E_⊗[g*²])/m ≤ Var[r]/m",
    source=f"{PAPER_A}, Lemma 7; the equality is implicit in its proof",
    assumptions="an LDA or single-topic model with a table; the hidden value is θ",
    false_twins={
        "half-variance": _LEMMA_7.but("E E_⊗[(η·ψ − g*)²] ≤ 0.5·Var[r]/m", 0.5),
        "equality": Twin("E E_⊗[(η·ψ − g*)²] = Var[r]/m (too large by Var_⊗[g*]/m)", power=1),
    },
    run=run_sampled,
    bounds=(_LEMMA_7,),
    cases=tuple(_sampled_cases()),
)


def log_r_moments(model: TopicModel, x: Counts, z: Counts) -> tuple[Floats, float]:
    """log E_θ[r²] for all pairs, and its round-off. E_θ[P(x | θ)²P(z | θ)²] is the probability of x x z z."""
    doubled, log_x, log_z = joined_log_prob(model, 2 * x, 2 * z), model.log_prob(x), model.log_prob(z)
    return doubled - 2 * log_x[:, None] - 2 * log_z, of_probabilities(doubled, 2 * log_x, 2 * log_z)


def run_moment(request: CheckRequest, *, n_docs: int = 24) -> Findings:
    """g*(x, z)² ≤ E_θ[r²], for each of `n_docs` sampled views x with each of their views z.

    It is tight as the topics become alike, and r stops varying with θ.
    """
    n_docs, problem = check_count(n_docs, "n_docs", 1, 10**4), topic_problem(request.subject)
    model = problem.model
    corpus = model.sample(n_docs, problem.lengths, request.stream("documents"))
    require_affordable(model, 2 * int(doc_lengths(corpus.x).max() + doc_lengths(corpus.z).max()), n_docs**2)
    log_moments, roundoff = log_r_moments(model, corpus.x, corpus.z)
    possible, log_odds = np.isfinite(log_moments), model.log_odds(corpus.x, corpus.z)
    share = float(np.exp((2 * log_odds[possible] - log_moments[possible]).max()))
    note = f"the closest of {possible.sum()} pairs"
    part = request.bounds["proposition-12"].judge(known(share=share), 2 * roundoff, note=note)
    return [decision.headline(part)], {}


def _moment_terms(q: Quantities, inputs: Inputs) -> dict[str, Any]:
    """The first pair stands for all, since the search can put any in its place."""
    r = inputs["emit_x"][:, 0] / q.p_x[0] * inputs["emit_z"][:, 0] / q.p_z[0]
    return {"share": q.odds[0, 0] ** 2 / (inputs.required("prior") @ r**2)}


_PROPOSITION = Statement("proposition-12", "g*(x, z)²/E_θ[r²] ≤ 1", lambda q: (q.share, 1), 1, SINGLE, _moment_terms)


def _moment_cases() -> Iterator[Case]:
    for family in toys.FAMILY_NAMES:
        alike = partial(toys.separated, family, (2, 2), 0.05)
        yield Case(f"{family} separated", partial(toys.separated, family, (3, 2)))
        yield Case(f"{family} alike", alike)
        yield Case(f"{family} alike", alike, twin="0.99")


HIDDEN_MOMENT = Claim(
    name="hidden-moment",
    statement="g*(x, z)² ≤ E_θ[r²] for every x and z, where r = P(x | θ)P(z | θ)/(P(x)P(z))",
    source=f"{PAPER_A}, Proposition 12",
    assumptions="a topic model; the hidden value is θ",
    false_twins={"0.99": _PROPOSITION.but("g*(x, z)²/E_θ[r²] ≤ 0.99", 0.99)},
    run=run_moment,
    bounds=(_PROPOSITION,),
    cases=tuple(_moment_cases()),
)
