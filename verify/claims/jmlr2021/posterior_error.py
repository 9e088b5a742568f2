"""A learned critic's landmark embedding still gives linear functions of the posterior.

Setting: a topic model with a table; G bounds g* and ĝ; σ_min(L) ≥ s√M with probability 1 − δ/2.
Statement: with probability 1 − δ, min_w E[(v·π − w·φ)²] ≤ ‖v‖²(1+G)⁴/s² · (Δ + √(2 log(2/δ)/M)).
Tight: no. It is vacuous unless L is well conditioned, Δ is small, and M is huge.
Source: Tosh, Krishnamurthy and Hsu (JMLR 2021), Theorem 4, as restated in Theorem 5.

>>> import topicsim, verify
>>> print(verify.check("posterior-error", topicsim.with_redundancy(0.1, "single", lengths=(2, 2))).verdict)
holds
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from topicsim import Problem, Table
from topicsim.data import Floats
from topicsim.logspace import to_odds
from topicsim.parameters import check_number, check_share
from topicsim.population.critics import Perturbed
from topicsim.roundoff import of_a_square
from verify.claims import monomials
from verify.core import decision
from verify.core.assumptions import Inapplicable, affordable_table, dimension, topic_problem, usual_lengths
from verify.core.claim import PAPER_B, Case, CheckRequest, Claim, Findings, check_count, refused
from verify.core.quantities import Inputs, Quantities, fits, known, variance
from verify.core.result import Part, Verdict
from verify.core.shapes import topic_model
from verify.core.statement import LIKELY, Statement, odds_factor
from verify.problems import toys

_LARGEST_M = 10**15
_MOST_COLUMNS = 256
_ASSUMPTION = "share of draws with σ_min(L) < s√M ≤ δ/2"
_LINK = "for w = L⁺ᵀv, E[(v·π − w·φ)²] ≤ ‖v‖²·E‖φ − φ*‖²/σ_min(L)²"


def run(
    request: CheckRequest,
    *,
    n_landmarks: int = 10**10,
    delta: float = 0.05,
    strength: float = 0.01,
    n_draws: int = 1024,
) -> Findings:
    """Without a critic, ĝ is g*·exp(strength·u(x)), because more landmarks do not undo an error in x alone.

    The target v·π is E[t·θ | x], where t is the label's linear part or, if that is constant, picks the first topic.
    """
    n_draws, strength = check_count(n_draws, "n_draws", 32, 10**8), check_number(strength, "strength", 0, 10)
    n_landmarks, delta = check_count(n_landmarks, "n_landmarks", 1, _LARGEST_M), check_share(delta, "delta")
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


def _cases() -> Iterator[Case]:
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


_ERROR, _SAMPLING = LIKELY + "min_w E[(v·π − w·φ)²]", "√(2 log(2/δ)/M)"
_THEOREM = Statement(
    "limit",
    f"{_ERROR} ≤ ‖v‖²(1+G)⁴/s² · (Δ + {_SAMPLING})",
    lambda q: (q.error, q.gain * odds_factor(q) * (q.excess_cross_entropy + q.sampling)),
    shapes=(topic_model("single", 2, 2, (2, 1)), topic_model("single", 2, 2, (3, 1))),
    terms=_terms,
    remark="searched as M → ∞",
)

CLAIM = Claim(
    name="posterior-error",
    statement=_THEOREM.wording,
    source=f"{PAPER_B}, Theorems 4–5",
    assumptions="a topic model with a table, so that G bounds g* and ĝ; σ_min(L) ≥ s√M with probability 1 − δ/2",
    false_twins={
        "no-excess": _THEOREM.but(
            f"{_ERROR} ≤ ‖v‖²(1+G)⁴/s² · {_SAMPLING}", right=lambda q: q.gain * odds_factor(q) * q.sampling
        ),
        "no-constant": _THEOREM.but(
            f"{_ERROR} ≤ ‖v‖²/s² · (Δ + {_SAMPLING})", right=lambda q: q.gain * (q.excess_cross_entropy + q.sampling)
        ),
    },
    run=run,
    bounds=(_THEOREM,),
    cases=tuple(_cases()),
    takes_critic=True,
)
