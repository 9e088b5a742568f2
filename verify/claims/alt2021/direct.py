"""A critic that is an inner product gives an embedding without landmarks.

Setting: two views with a table, ĝ(x, z) = η(x)·ψ(z), and w = E[f_Z·ψ(Z)].
Statement: E[(w·η − μ)²] ≤ E[Y²]·E_⊗[(ĝ − g*)²], and ≤ E[Y²]·(1+G)⁴Δ if 0 ≤ ĝ ≤ G and g* ≤ G.
    Both are checked with E[f²], the least that E[Y²] can be.
Tight: the first is, when ĝ − g* is a multiple of f_Z at each x and Y = f_Z; the second is not.
Source: Tosh, Krishnamurthy and Hsu (ALT 2021), Lemma 6 and Theorem 11.

>>> import topicsim, verify
>>> print(verify.check("direct", topicsim.with_redundancy(0.1, "single")).verdict)
holds
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from topicsim import Critic, Problem, Table, with_redundancy
from topicsim.data import Floats
from topicsim.logspace import log
from topicsim.parameters import check_array, check_number
from topicsim.roundoff import of_a_square, precision_of
from verify.claims import monomials
from verify.core import decision
from verify.core.assumptions import Inapplicable, Subject, affordable_table, dimension, usual_lengths
from verify.core.claim import PAPER_A, Case, CheckRequest, Claim, Findings, refused
from verify.core.quantities import known, variance
from verify.core.statement import Statement, odds_factor, product
from verify.problems import toys
from verify.problems.critics import fit_mixture

# A critic's series and strength, its factors η and ψ, and its odds, which equal η·ψ up to the critic's precision.
Factored = tuple[str, float, Floats, Floats, Floats]

# On a table every ĝ is an inner product, and w·η is then μ̂.
_statement = partial(Statement, terms=lambda q, _: {"second_moment": q.risk(0 * q.p_x)})
_ERROR = "E[(w·η − μ)²]"
_LEMMA = _statement(
    "lemma-6", f"{_ERROR} ≤ E[f²]·E_⊗[(ĝ − g*)²]", lambda q: (q.surrogate_error, product(q.second_moment, q.odds_error))
)
_THEOREM = _statement(
    "theorem-11",
    f"{_ERROR} ≤ E[f²]·(1+G)⁴Δ",
    lambda q: (q.surrogate_error, product(q.second_moment, product(odds_factor(q), q.excess_cross_entropy))),
)


def run(request: CheckRequest, *, strengths: float | Sequence[float] = (0.001, 0.03, 0.3)) -> Findings:
    """Judge the given critic or else, at each strength, two perturbations of the factors of g*."""
    given = strengths if isinstance(strengths, Iterable) else [strengths]
    steps = [check_number(strength, "each of strengths", 0, 10) for strength in given]
    if not steps:
        raise ValueError("strengths is empty")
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
        critics = _perturbed(eta, psi, f_z, steps, request.stream("perturbation"))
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
    eta: Floats, psi: Floats, f_z: Floats, strengths: list[float], rng: np.random.Generator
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


def _cases() -> Iterator[Case]:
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
    "0.9-constant": _LEMMA.but(
        f"{_ERROR} ≤ 0.9·E[f²]·E_⊗[(ĝ − g*)²]", 0.9, remark="false once ε_Z is under a tenth of E[f²]"
    ),
    "no-constant": _THEOREM.but(
        f"{_ERROR} ≤ E[f²]·Δ", right=lambda q: product(q.second_moment, q.excess_cross_entropy)
    ),
}

CLAIM = Claim(
    name="direct",
    statement="for ĝ = η·ψ and w = E[f_Z·ψ]: E[(w·η − μ)²] ≤ E[Y²]·E_⊗[(ĝ − g*)²], and ≤ E[Y²]·(1+G)⁴Δ",
    source=f"{PAPER_A}, Lemma 6 and Theorem 11",
    assumptions="a table of the views; ĝ is linear in the critic's transform(x); ĝ ≥ 0 for the second bound",
    false_twins=_TWINS,
    run=run,
    bounds=(_LEMMA, _THEOREM),
    cases=tuple(_cases()),
    takes_critic=True,
)
