"""What a linear readout of the embedding gives of the posterior: exactly from g*, and nearly from a learned critic.

Setting: a topic model, views x of m_x words, and landmarks of m_z words whose L has full rank.
Source: Tosh, Krishnamurthy and Hsu (JMLR 2021), Lemma 2, and Theorem 4 as restated in Theorem 5. The statements about
    orders above m_z are ours.

>>> import topicsim, verify
>>> print(verify.check("moments", topicsim.with_redundancy(0.2, lengths=(2, 2))).verdict)
holds
>>> print(verify.check("posterior-error", topicsim.with_redundancy(0.1, "single", lengths=(2, 2))).verdict)
holds
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from topicsim import Estimate, Problem, Table
from topicsim.data import Floats, doc_lengths
from topicsim.logspace import to_odds
from topicsim.parameters import check_choice
from topicsim.population.critics import Perturbed
from topicsim.roundoff import MACHINE_EPSILON, SMALLEST_RELATIVE, of_a_square, of_probabilities
from verify.claims import monomials
from verify.core import decision
from verify.core.assumptions import (
    Inapplicable,
    affordable_table,
    dimension,
    on_corners,
    require_affordable,
    topic_problem,
    usual_lengths,
)
from verify.core.claim import (
    PAPER_B,
    Case,
    CheckRequest,
    Claim,
    Findings,
    Twin,
    check_count,
    refused,
    require_applicable,
)
from verify.core.quantities import Inputs, Quantities, fits, known, variance
from verify.core.result import Part, Verdict
from verify.core.shapes import topic_model
from verify.core.statement import LIKELY, Statement, odds_factor
from verify.problems import toys

_N_THETAS = 16
_ERROR = "relative error ≤ round-off"
_DENSITY = f"P(x | θ)/P(x), and so every posterior expectation, is linear in φ*: {_ERROR}"
_NEXT = f"order m_z + 1 is linear in φ*: {_ERROR}"
_GAP = "order m_z + 1 is not linear in φ*: round-off < relative error of the best fit"


def run_moments(
    request: CheckRequest,
    extra_orders: int = 0,
    power: int = 1,
    *,
    n_landmarks: int = 256,
    n_docs: int = 256,
    demonstrate: bool = False,
) -> Findings:
    """Each posterior moment of order ≤ m_z + extra_orders is linear in φ*, and so is E[θ_k | x]^power.

    If m_x ≤ m_z, or θ is a corner, so is the posterior density at every θ, and hence every posterior expectation.
    If m_x > m_z, order m_z + 1 in general is not, so the statement is tight.
    """
    check_count(n_landmarks * n_docs, "n_landmarks times n_docs", 1, 10**9)
    check_choice(demonstrate, "demonstrate", (True, False))
    readouts = _Readouts(topic_problem(request.subject), n_landmarks, n_docs, request)
    model, longer = readouts.model, readouts.x_length > readouts.order
    parts = [decision.headline(readouts.low_orders())]
    if on_corners(model):
        parts += [readouts.density(), decision.not_applicable(_GAP, "bound", "θ is a corner: all orders are the same")]
    elif not longer:
        parts += [readouts.density(), readouts.next_order(), decision.not_applicable(_GAP, "bound", "m_x ≤ m_z")]
    else:
        parts.append(decision.not_applicable(_DENSITY, "bound", "m_x > m_z"))
        parts.append(readouts.gap(demonstrate, denied=extra_orders > 0))
    if extra_orders:
        require_applicable(parts[-1:])
    if power != 1:
        error, roundoff = readouts.best_fit(model.posterior_mean(readouts.x) ** power)
        parts.append(_within(f"E[θ_k | x]² is linear in φ*: {_ERROR}", error, roundoff))
    details = {"m_x": readouts.x_length, "m_z": readouts.order, "dimension": readouts.rank, "condition": readouts.cond}
    return parts, details


class _Readouts:
    """Linear readouts of φ* on sampled documents.

    Their weights come from L and the prior alone. No document x is used to fit them, so every x is a test case.
    """

    def __init__(self, problem: Problem, n_landmarks: int, n_docs: int, request: CheckRequest) -> None:
        self.model, self.request, self.order = problem.model, request, usual_lengths(problem)[1]
        model, size = self.model, dimension(problem.model, self.order)
        if size > n_landmarks:
            raise Inapplicable(f"L lacks full rank: it has {size:,} columns, and n_landmarks={n_landmarks}")
        self.x = model.sample(n_docs, problem.lengths, request.stream("documents")).x
        self.x_length = int(doc_lengths(self.x).max())
        require_affordable(model, self.x_length + self.order + 1, n_docs)
        landmarks = model.sample(n_landmarks, (0, self.order), request.stream("landmarks")).z
        self.log_x, self.phi = model.log_prob(self.x), np.exp(model.log_odds(self.x, landmarks))
        self.roundoff = of_probabilities(self.log_x) + of_probabilities(model.log_prob(landmarks))
        # A topic that never occurs has no column, and equal column sizes make the rank independent of scale.
        self.live = monomials.prior_moments(model, self.order) > 0
        matrix = monomials.ratios(model, landmarks, self.order)[:, self.live]
        self.scale = np.linalg.norm(matrix, axis=0)
        self.matrix = matrix / np.where(self.scale > 0, self.scale, 1.0)
        singular = np.linalg.svd(self.matrix, compute_uv=False)
        self.rank = int((singular > singular[0] * max(matrix.shape) * MACHINE_EPSILON).sum())
        if self.rank < len(singular):
            raise Inapplicable(f"L lacks full rank: rank {self.rank} of {len(singular)}")
        self.norm, self.cond = float(singular[0]), float(singular[0] / singular[-1])
        self.sizes = np.linalg.norm(model.posterior(self.x, self.order)[:, self.live] * self.scale, axis=1)

    def judge(self, name: str, functionals: Floats, targets: Floats, inherited: Floats | float = 0.0) -> Part:
        """Compare each column of `targets` with w·φ*, where Lᵀw is that column of `functionals`."""
        weights = np.linalg.lstsq(self.matrix.T, functionals / self.scale[:, None], rcond=0)[0]
        # The solve is backward stable: Lᵀw is off by round-off × ‖L‖‖w‖, and π multiplies that.
        allowed = self.roundoff * self.norm * self.sizes.max() * np.linalg.norm(weights, axis=0) + inherited
        errors = np.abs(self.phi @ weights - targets).max(axis=0)
        note = f"{targets.shape[1]} quantities on {len(targets)} documents; cond(L) = {self.cond:.3g}"
        worst = int(np.argmax(errors - allowed)) if (errors > allowed).any() else int(np.argmax(allowed))
        # One scale for all, since a quantity can be 0 on every document drawn.
        scale = _column_sizes(targets).max()
        return _within(name, errors[worst] / scale, allowed[worst] / scale, note)

    def low_orders(self) -> Part:
        model, order = self.model, self.order
        orders = [order] if on_corners(model) else list(range(order + 1))
        functionals = [monomials.raising(model, low, order) for low in orders]
        targets = [model.posterior(self.x, low) for low in orders]
        if order or on_corners(model):
            functionals.append(model.exponents(1).T @ monomials.raising(model, 1, order))
            targets.append(model.posterior_mean(self.x))
        name = f"each moment of order ≤ m_z is linear in φ*: {_ERROR}"
        return self.judge(name, np.vstack(functionals).T[self.live], np.hstack(targets))

    def density(self) -> Part:
        theta = self.model.sample(_N_THETAS, (0, 0), self.request.stream("hidden")).theta
        values = monomials.powers(theta, self.model.exponents(self.order)).T
        return self.through_prior(_DENSITY, values, monomials.lifts(self.model, self.x, self.log_x, theta))

    def next_order(self) -> Part:
        if not monomials.can_multiply(self.model, self.order, self.order + 1):
            return decision.not_applicable(_NEXT, "bound", "the prior's moments are too many")
        values = monomials.prior_products(self.model, self.order, self.order + 1)
        return self.through_prior(_NEXT, values, self.model.posterior(self.x, self.order + 1))

    def through_prior(self, name: str, values: Floats, targets: Floats) -> Part:
        """E[h | x] = E[h·θ^a]·λ(x)/P(x), and λ(x)/P(x) = H⁻¹π(x). Each column of `values` is one E[h·θ^a]."""
        if not monomials.can_multiply(self.model, self.order, self.order):
            return decision.not_applicable(name, "bound", "the prior's moments are too many")
        products = monomials.prior_products(self.model, self.order, self.order)[np.ix_(self.live, self.live)]
        root = np.sqrt(np.diag(products))
        products = products / root / root[:, None]
        spectrum = np.linalg.eigvalsh(products)
        if spectrum[0] <= self.roundoff * spectrum[-1]:
            return decision.not_applicable(name, "bound", "the prior's moment matrix is singular within round-off")
        solved = np.linalg.solve(products, values[self.live] / root[:, None])
        size = np.linalg.norm(monomials.ratios(self.model, self.x, self.order)[:, self.live] * root, axis=1).max()
        inherited = self.roundoff * spectrum[-1] * size * np.linalg.norm(solved, axis=0)
        return self.judge(name, solved / root[:, None], targets, inherited)

    def best_fit(self, targets: Floats) -> tuple[float, float]:
        """The largest relative residual of a least-squares fit on φ*, and what round-off could leave of none."""
        basis, singular, _ = np.linalg.svd(self.phi / _column_sizes(self.phi), full_matrices=False)
        if len(singular) < self.rank or singular[self.rank - 1] <= self.roundoff * singular[0]:
            return 0.0, math.inf
        basis, targets = basis[:, : self.rank], targets / _column_sizes(targets)
        residuals = np.linalg.norm(targets - basis @ (basis.T @ targets), axis=0)
        relative = residuals / np.maximum(np.linalg.norm(targets, axis=0), 1.0)
        return float(relative.max()), self.roundoff * float(np.linalg.norm(singular) / singular[self.rank - 1])

    def gap(self, required: bool, denied: bool) -> Part:
        """Judge that order m_z + 1 is not linear in φ* or, if that is `denied`, that it is.

        Some models have no such gap, so finding none is a violation only if one is `required`.
        """
        error, roundoff = self.best_fit(self.model.posterior(self.x, self.order + 1))
        if denied:
            return _within(_NEXT, error, roundoff)
        if error <= roundoff and not required:
            return decision.not_applicable(_GAP, "bound", "not true of every model, and these documents do not show it")
        return decision.bound(_GAP, Estimate(roundoff), Estimate(error), 0.0, strict=True)


def _within(name: str, error: float, allowed: float, note: str = "") -> Part:
    return decision.bound(name, Estimate(error), Estimate(allowed), 0.0, vacuous_from=1.0, note=note)


def _column_sizes(matrix: Floats) -> Floats:
    return np.asarray(np.maximum(np.abs(matrix).max(axis=0), SMALLEST_RELATIVE))


def _moments_cases() -> Iterator[Case]:
    for family in toys.FAMILY_NAMES:
        short, long = (partial(toys.random_topics, family, (length, 3)) for length in (3, 4))
        yield Case(f"{family} m_x=m_z", short)
        yield Case(f"{family} m_x>m_z", long, {"demonstrate": family == "lda"})
        yield Case(f"{family} anchors poisson", partial(toys.anchored, family))
        yield Case(f"{family} m_x=m_z", short, twin="squared-mean")
    yield Case("lda m_x>m_z", partial(toys.random_topics, "lda", (4, 3)), twin="next-order")
    yield refused("lda identical-topics", partial(toys.separated, "lda", (2, 2), 0.0), why="L has rank 1")


MOMENTS = Claim(
    name="moments",
    statement="moments of order ≤ m_z are linear in φ*; so is every posterior expectation if m_x ≤ m_z, "
    "but in general not order m_z + 1 if m_x > m_z",
    source=f"{PAPER_B}, Lemma 2; the last two statements are ours",
    assumptions="a topic model; L of full rank",
    false_twins={
        "next-order": Twin("moments of order m_z + 1 are linear in φ* even when m_x > m_z", extra_orders=1),
        "squared-mean": Twin(
            "E[θ_k | x]², a function of the posterior that is no expectation, is linear in φ*", power=2
        ),
    },
    run=run_moments,
    cases=tuple(_moments_cases()),
)


_LARGEST_M = 10**15
_MOST_COLUMNS = 256
_ASSUMPTION = "share of draws with σ_min(L) < s√M ≤ δ/2"
_LINK = "for w = L⁺ᵀv, E[(v·π − w·φ)²] ≤ ‖v‖²·E‖φ − φ*‖²/σ_min(L)²"


def run_error(
    request: CheckRequest,
    *,
    n_landmarks: int = 10**10,
    delta: float = 0.05,
    strength: float = 0.01,
    n_draws: int = 1024,
) -> Findings:
    """With probability 1 − δ, min_w E[(v·π − w·φ)²] ≤ ‖v‖²(1+G)⁴/s² · (Δ + √(2 log(2/δ)/M)).

    G bounds g* and ĝ, and σ_min(L) ≥ s√M with probability 1 − δ/2. The bound is not tight: it is vacuous unless L is
    well conditioned, Δ is small, and M is huge.

    Without a critic, ĝ is g*·exp(strength·u(x)), because more landmarks do not undo an error in x alone.
    The target v·π is E[t·θ | x], where t is the label's linear part or, if that is constant, picks the first topic.
    """
    n_draws = check_count(n_draws, "n_draws", 32, 10**8)
    check_count(n_landmarks, "n_landmarks", 1, _LARGEST_M)
    problem, theorem = topic_problem(request.subject), request.bounds["limit"]
    table = affordable_table(problem, request.critic)
    critic = table.compare(Perturbed("u(x)", strength, request.seed) if request.critic is None else request.critic)
    odds, roundoff = to_odds(critic.scores), problem.roundoff(table)
    psi, v, target = _linear_target(problem, table)
    s_squared, v_squared = _guaranteed(psi, table.p_z, n_landmarks, delta / 2, roundoff), float(v @ v)
    errors = {"excess_cross_entropy": critic.excess_cross_entropy().value, "odds_bound": critic.odds_bound()}
    sampling = math.sqrt(2 * math.log(2 / delta) / n_landmarks)
    limit = theorem.limit(known(error=math.nan, gain=v_squared / s_squared, sampling=sampling, **errors))
    useless, s = float(variance(table.p_x, target)), math.sqrt(s_squared)
    details = {"s": s, **errors, "bound": limit, "target_variance": useless}
    draws, column_errors = critic.draws_aimed_at(target), table.p_x @ (odds - table.odds()) ** 2

    def constructed(shares: Floats) -> tuple[float, float, float] | None:
        """For these shares of landmarks: the risk of w = L⁺ᵀv, its bound and round-off. None if σ_min(L) < s√M."""
        values, vectors = np.linalg.eigh(psi.T @ (shares[:, None] * psi))
        if values[0] < s_squared:
            return None
        weights = shares * (psi @ (vectors @ (v @ vectors / values)))
        risk = float(table.p_x @ (odds @ weights - target) ** 2)
        # The readout's terms are as large as the target or, for a poor critic, as its error.
        shift = roundoff * (math.sqrt(v_squared) + math.sqrt(risk)) * float(values[-1] / values[0])
        return risk, v_squared * float(shares @ column_errors / values[0]), of_a_square(risk, shift)

    def attempt(effort: int) -> list[Part]:
        rng, trials, rows, failures = request.stream("landmarks", effort), n_draws * effort, [], 0
        for _ in range(trials):
            counts = rng.multinomial(n_landmarks, table.p_z)
            row = constructed(counts / n_landmarks)
            # The best readout is no worse than the constructed one, so it is fitted only when that one fails.
            if row is None or row[0] > limit:
                failures += draws.best_with(counts > 0)[0] > limit
            rows += [row] if row else []
        name = f"share of draws with {theorem.wording.removeprefix(LIKELY).replace(' ≤ ', ' > ')} ≤ δ"
        note = f"the bound is {limit:.4g}, and Var(v·π) = {useless:.4g}"
        parts = [
            decision.headline(decision.share(name, failures, trials, delta, limit >= useless, note, request.budget)),
            decision.share(_ASSUMPTION, trials - len(rows), trials, delta / 2, False, f"s = {s:.4g}", request.budget),
        ]
        if rows:
            risks, bounds, tolerances = np.array(rows).T
            details["constructed_risk_max"] = float(risks.max())
            parts.append(decision.bound_on_each(_LINK, risks, bounds, tolerances))
        return parts

    return request.until_decided((1, 4, 16), attempt), details


def _linear_target(problem: Problem, table: Table) -> tuple[Floats, Floats, Floats]:
    """ψ for each view z, the vector v, and v·π for each view x. Monomials that the prior rules out are left out."""
    model, order = problem.model, usual_lengths(problem)[1]
    if order == 0:
        raise Inapplicable("z has no words, so L says nothing of θ")
    if (size := dimension(model, order)) > len(table.p_z):
        raise Inapplicable(f"L lacks full rank: it has {size:,} columns, and only {len(table.p_z)} distinct rows")
    if size > _MOST_COLUMNS:
        raise Inapplicable(f"L has {size:,} columns, too many to find σ_min on every draw")
    linear = problem.label.topic if np.ptp(problem.label.topic) else np.eye(model.n_topics)[0]
    live = monomials.prior_moments(model, order) > 0
    v = model.exponents(1) @ linear @ monomials.raising(model, 1, order)
    return monomials.ratios(model, table.z_views, order)[:, live], v[live], model.posterior_mean(table.x_views) @ linear


def _guaranteed(psi: Floats, p_z: Floats, n_landmarks: int, chance: float, roundoff: float) -> float:
    """An s² for which σ_min(L) ≥ s√M fails with at most this chance, by the matrix Chernoff bound."""
    spectrum = np.linalg.eigvalsh(psi.T @ (p_z[:, None] * psi))
    least = float(spectrum[0] - roundoff * spectrum[-1])
    if least <= 0:
        raise Inapplicable("L lacks full rank: E[ψψᵀ] is singular within round-off")
    needed = 2 * float((psi[p_z > 0] ** 2).sum(axis=1).max()) * math.log(len(spectrum) / chance) / least
    if n_landmarks <= needed:
        raise Inapplicable(f"no s > 0 is guaranteed with probability 1 − δ/2 until n_landmarks > {needed:.3g}")
    return least * (1 - math.sqrt(needed / n_landmarks))


def _error_cases() -> Iterator[Case]:
    for family in toys.FAMILY_NAMES:
        name = f"{family} separated"
        problem = partial(toys.separated, family, (8, 4) if family == "single" else (8, 1))
        yield Case(f"{name} M=1e10", problem)
        why = "the term in 1/√M alone exceeds Var(v·π)"
        yield Case(f"{name} M=1000", problem, {"n_landmarks": 1000, "strength": 0}, expected=Verdict.VACUOUS, why=why)
        for twin in ("no-excess", "no-constant"):
            yield Case(f"{name} M=1e15", problem, {"n_landmarks": 10**15, "strength": 0.3}, twin=twin)
    few = partial(toys.separated, "single", (4, 4))
    yield refused("single separated M=8", few, "so few landmarks often miss a topic", settings={"n_landmarks": 8})


def _terms(q: Quantities, inputs: Inputs) -> dict[str, Any]:
    """The search takes M → ∞ and two topics, so that s² is the smaller eigenvalue of the 2 × 2 matrix E[ψψᵀ]."""
    prior, v, psi = inputs.required("prior"), inputs.required("direction"), inputs["emit_z"] / q.p_z
    if len(prior) != 2 or len(q.p_z) != 2:
        raise Inapplicable("the search is over two topics and two landmarks")
    (a, b), (_, c) = (psi * q.p_z) @ psi.T
    s_squared = 2 * (a * c - b**2) / (a + c + ((a - c) ** 2 + 4 * b**2) ** 0.5)
    target = (v * prior) @ inputs["emit_x"] / q.p_x
    left = min(error for _, error in fits(q, target, q.learned.odds, 2))
    return {"error": left, "gain": (v @ v) / s_squared, "sampling": 0}


_LEFT, _SAMPLING = LIKELY + "min_w E[(v·π − w·φ)²]", "√(2 log(2/δ)/M)"
_THEOREM = Statement(
    "limit",
    f"{_LEFT} ≤ ‖v‖²(1+G)⁴/s² · (Δ + {_SAMPLING})",
    lambda q: (q.error, q.gain * odds_factor(q) * (q.excess_cross_entropy + q.sampling)),
    shapes=(topic_model("single", 2, 2, (2, 1)), topic_model("single", 2, 2, (3, 1))),
    terms=_terms,
    remark="searched as M → ∞",
)

POSTERIOR_ERROR = Claim(
    name="posterior-error",
    statement=_THEOREM.wording,
    source=f"{PAPER_B}, Theorems 4–5",
    assumptions="a topic model with a table, so that G bounds g* and ĝ; σ_min(L) ≥ s√M with probability 1 − δ/2",
    false_twins={
        "no-excess": _THEOREM.but(
            f"{_LEFT} ≤ ‖v‖²(1+G)⁴/s² · {_SAMPLING}", right=lambda q: q.gain * odds_factor(q) * q.sampling
        ),
        "no-constant": _THEOREM.but(
            f"{_LEFT} ≤ ‖v‖²/s² · (Δ + {_SAMPLING})", right=lambda q: q.gain * (q.excess_cross_entropy + q.sampling)
        ),
    },
    run=run_error,
    bounds=(_THEOREM,),
    cases=tuple(_error_cases()),
    takes_critic=True,
)
