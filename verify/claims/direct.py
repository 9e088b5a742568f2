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
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from topicsim import Critic, Problem, Table, with_redundancy
from topicsim.data import Floats
from topicsim.logspace import log
from topicsim.parameters import check_array, check_number
from topicsim.precision import precision_of
from topicsim.roundoff import of_a_square
from topicsim.streams import stream
from verify.claims import monomials
from verify.core import decision
from verify.core.assumptions import Inapplicable, Subject, affordable_table, dimension, usual_lengths
from verify.core.claim import PAPER_A, Case, CheckRequest, Claim, Findings
from verify.core.quantities import known
from verify.core.result import Part, Verdict
from verify.core.statement import Statement, odds_factor, product
from verify.problems import toys
from verify.problems.critics import fit_mixture
from verify.problems.toys import separated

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


@dataclass(frozen=True)
class Factored:
    """`odds` is η·ψ, or what a critic that should equal it really gives."""

    series: str
    strength: float
    eta: Floats
    psi: Floats
    odds: Floats


def run(request: CheckRequest, *, strengths: float | Sequence[float] = (0.001, 0.03, 0.3)) -> Findings:
    subject, critic = request.subject, request.critic
    given = strengths if isinstance(strengths, Iterable) else [strengths]
    steps = [check_number(strength, "each of strengths", 0, 10) for strength in given]
    if not steps:
        raise ValueError("strengths is empty")
    table = affordable_table(subject, critic)
    judge = _Judge(request, table)
    if critic is None:
        eta, psi = _true_factors(subject, table)
        parts, series = [judge.without_error(eta, psi)], _perturbed(eta, psi, judge.f_z, steps, request.seed)
    else:
        parts, series = [], iter([_from_transform(critic, table)])
    rows = []
    for factored in series:
        row, bounds = judge.follow(factored)
        rows.append(row)
        parts += bounds
    return parts, {"second_moment": judge.second_moment, "surrogate_variance": judge.variance, "critics": rows}


class _Judge:
    def __init__(self, request: CheckRequest, table: Table) -> None:
        subject, self.table = request.subject, table
        self.stated, self.f_z = request.bounds, subject.landmark_labels(table)
        self.second_moment = table.risk(np.zeros(len(table.p_x)))
        self.variance = float(table.p_x @ (table.mu - table.p_x @ table.mu) ** 2)
        # How far round-off can move μ, whose terms are as large as the label.
        self.shift = subject.roundoff(table) * subject.label_bound()

    def error(self, eta: Floats, psi: Floats) -> float:
        weights = (self.table.p_z * self.f_z) @ psi
        return float(self.table.p_x @ (eta @ weights - self.table.mu) ** 2)

    def without_error(self, eta: Floats, psi: Floats) -> Part:
        name = "the factors of g*: √E[(w·η − μ)²] = 0"
        return decision.identity(name, math.sqrt(self.error(eta, psi)), 0.0, self.shift)

    def follow(self, critic: Factored) -> tuple[dict[str, Any], list[Part]]:
        table, error = self.table, self.error(critic.eta, critic.psi)
        odds_error = _mean_square(table, critic.odds - table.odds())
        mismatch = math.sqrt(self.second_moment * _mean_square(table, critic.eta @ critic.psi.T - critic.odds))
        shift = mismatch + self.shift * max(1.0, math.sqrt(_mean_square(table, critic.odds)))
        where = critic.series + (f", t={critic.strength:g}" if critic.series != "given" else "")

        numbers = {"surrogate_error": error, "odds_error": odds_error, "second_moment": self.second_moment}

        def under(name: str, **errors: float) -> Part:
            readings = known(**numbers | errors)
            return self.stated[name].judge(readings, of_a_square(error, shift), where, self.variance - self.shift**2)

        first = under("lemma-6")
        row: dict[str, Any] = {"series": critic.series, "strength": critic.strength, "error": error}
        row |= {"odds_error": odds_error, "odds_error_bound": first.right}
        if critic.odds.min() < 0:
            second = decision.not_applicable(
                f"{where}: {self.stated['theorem-11'].wording}", "bound", "ĝ < 0 somewhere"
            )
        else:
            scores = log(critic.odds)
            errors = {
                "excess_cross_entropy": table.excess_cross_entropy(scores).value,
                "odds_bound": table.odds_bound(scores),
            }
            second = under("theorem-11", **errors)
            row |= errors | {"excess_bound": second.right}
        return row, [decision.headline(first), second]


def _mean_square(table: Table, values: Floats) -> float:
    return float(((np.sqrt(table.p_x)[:, None] * values * np.sqrt(table.p_z)) ** 2).sum())


def _true_factors(subject: Subject, table: Table) -> tuple[Floats, Floats]:
    """π and λ/P. Where they are not to be had, or are wider than the table, z is its own hidden variable."""
    if isinstance(subject, Problem):
        model, order = subject.model, usual_lengths(subject)[1]
        if dimension(model, order) * max(table.joint.shape) <= subject.max_cells:
            return model.posterior(table.x_views, order), monomials.ratios(model, table.z_views, order)
    odds, (rows, columns) = table.odds(), table.joint.shape
    return (odds, np.eye(columns)) if columns <= rows else (np.eye(rows), odds.T)


def _perturbed(eta: Floats, psi: Floats, f_z: Floats, strengths: list[float], seed: int) -> Iterator[Factored]:
    """Noise on every entry of both factors; and one more factor, u(x)·f_Z(z), the error that costs most."""
    rng = stream(seed, "perturbation")
    on_eta, on_psi, along = (rng.uniform(-1, 1, shape) for shape in (eta.shape, psi.shape, len(eta)))
    unit = f_z / (np.abs(f_z).max() or 1.0)
    for t in strengths:
        for series, left, right in (
            ("noisy factors", eta * np.exp(t * on_eta), psi * np.exp(t * on_psi)),
            ("error along f_Z", np.column_stack([eta, t * along]), np.column_stack([psi, unit])),
        ):
            yield Factored(series, t, left, right, left @ right.T)


def _from_transform(critic: Critic, table: Table) -> Factored:
    """η is the critic's own. Any ψ that reproduces its odds will do, so ψ is solved for."""
    odds, transform = table.odds(critic), getattr(critic, "transform", None)
    if transform is None:
        raise Inapplicable(f"the critic needs a direct embedding, and {type(critic).__name__} has no transform(x)")
    architecture = getattr(critic, "architecture", "mixture")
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
    return Factored("given", 0.0, eta, psi, odds)


def _cases() -> Iterator[Case]:
    train = partial(fit_mixture, n_docs=20_000, rank=8, learning_rate=0.03, max_epochs=6)
    for family in toys.FAMILY_NAMES:
        problem = partial(separated, family, (4, 4) if family == "single" else (3, 2))
        yield Case(f"{family} perturbed", problem)
        yield Case(f"{family} trained", partial(toys.learnable, family), critic=train, trains=True)
        yield Case(f"{family} perturbed", problem, twin="no-constant")
        yield Case(f"{family} eps=0.05", partial(with_redundancy, 0.05, family), twin="0.9-constant")
    yield Case("table", partial(Table, [[0.3, 0.1, 0.0], [0.1, 0.2, 0.3]], [[-2, 0, 0], [0, 1, 2]]))
    yield Case(
        "single no-embedding",
        partial(separated, "single", (2, 2)),
        critic=lambda problem: problem.model,
        expected=Verdict.NOT_APPLICABLE,
        why="a critic that only scores pairs has no η",
    )


CLAIM = Claim(
    name="direct",
    statement="for ĝ = η·ψ and w = E[f_Z·ψ]: E[(w·η − μ)²] ≤ E[Y²]·E_⊗[(ĝ − g*)²], and ≤ E[Y²]·(1+G)⁴Δ",
    source=f"{PAPER_A}, Lemma 6 and Theorem 11",
    assumptions="a table of the views; ĝ is linear in the critic's transform(x); ĝ ≥ 0 for the second bound",
    false_twins={
        "0.9-constant": _LEMMA.but(
            f"{_ERROR} ≤ 0.9·E[f²]·E_⊗[(ĝ − g*)²]", 0.9, remark="false once ε_Z is under a tenth of E[f²]"
        ),
        "no-constant": _THEOREM.but(
            f"{_ERROR} ≤ E[f²]·Δ", right=lambda q: product(q.second_moment, q.excess_cross_entropy)
        ),
    },
    run=run,
    bounds=(_LEMMA, _THEOREM),
    cases=tuple(_cases()),
    takes_critic=True,
)
