"""Under linear redundancy, the label lies along the directions in which the views are correlated.

Setting: a table of two views, with their word counts as features. The best linear predictor from X has a risk
    ε_X^lin above that from both views; ε_Z^lin is alike, and ε_lin is the larger. A view's canonical variates
    have the correlations ρ_i, and its best predictor has the coefficients b_i on them.
Statement: Σ(1 − ρ_i)·b_i² ≤ 4ε_lin, so dropping the variates with ρ_i < t costs at most 4ε_lin/(1 − t).
    Sharper: Σ(1 − ρ_i)·b_i² ≤ ε_X^lin + ε_Z^lin. Redundancy of the best predictors, ε, does not stand in for ε_lin.
Tight: the sharper form is, as ρ → 1; the 4 is not.
Source: after Kakade and Foster (2007). The sharper form is ours.

>>> import topicsim, verify
>>> print(verify.check("cca", topicsim.with_redundancy(0.05, "single")).verdict)
holds
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from topicsim import Estimate, Problem, Table, with_redundancy
from topicsim.data import Counts, Floats
from topicsim.parameters import check_choice
from topicsim.roundoff import MACHINE_EPSILON, ROUNDOFF, of_a_square
from verify.claims.joined import joined_odds
from verify.core import decision
from verify.core.assumptions import Inapplicable, table_for
from verify.core.claim import Case, CheckRequest, Claim, Findings, Twin
from verify.core.exact import larger
from verify.core.quantities import Inputs, Quantities, known
from verify.core.result import Part, Verdict
from verify.core.shapes import LDA, SINGLE, TABLES
from verify.core.statement import Statement
from verify.problems import toys

# A combination of standardised counts with less variance than this is constant, as their sum is.
_LEAST_VARIANCE = 1e-12
# The product of two words' mean counts must not underflow.
_RAREST_WORD = 1e-100


def run(request: CheckRequest, power: int = 1, *, threshold: float = 0.5, demonstrate: str | None = None) -> Findings:
    """The cost of dropping the variates with ρ_i < t is claimed to be at most 4ε_lin/(1 − t)^power."""
    check_choice(demonstrate, "demonstrate", (None, "nonlinear"))
    # Merging is exact: a difference of interchangeable words is uncorrelated with the label and the other view.
    given = table_for(request.subject)
    # Every fit has an intercept, so the label's mean would add nothing but round-off.
    table = Table(given.joint, given.f - given.label_mean().value, given.x_views, given.z_views)
    tables = {"X": table, "Z": Table(table.joint.T, table.f.T, table.z_views, table.x_views)}
    counts = {name: _standardised(each.x_views, each.p_x) for name, each in tables.items()}
    risks = {name: _linear_risk(each, counts[name]) for name, each in tables.items()}
    joint_risk, condition = _joint_linear_risk(table, *counts.values())
    gaps = {name: max(risk - joint_risk, 0.0) for name, risk in risks.items()}
    eps, eps_linear, variance = table.eps().value, max(gaps.values()), table.label_variance().value
    tolerance = variance * max(ROUNDOFF, 100 * MACHINE_EPSILON * condition)
    tolerance += float(of_a_square(variance, ROUNDOFF * given.label_bound()))

    parts, margin = list[Part](), (1 - threshold) ** power
    details: dict[str, Any] = {"eps": eps, "eps_linear": eps_linear, "joint_linear_risk": joint_risk}
    for name, (variates, rho, b) in zip(tables, _canonical(table, *counts.values()), strict=True):
        kept, disagreement = rho >= threshold, float((1 - rho) @ b**2)
        cost = _linear_risk(tables[name], variates[:, kept]) - risks[name]
        q = known(disagreement=disagreement, eps_x=eps, eps_z=eps, gain_x=gaps["X"], gain_z=gaps["Z"])
        # Both left sides are at most Σb², whatever the views: that is the cost of predicting a constant.
        useless, dropping = float(b @ b) - tolerance, f"{name}: the cost of dropping ρ_i < {threshold:g}"
        title, note = f"{dropping} ≤ 4ε_lin{'/(1 − t)' * power}", f"{kept.sum()} of {len(kept)} variates kept"
        limit = Estimate(4 * eps_linear / margin)
        parts += [
            decision.headline(request.bounds["disagreement"].judge(q, tolerance, name, useless)),
            request.bounds["sum"].judge(q, tolerance, name, useless),
            decision.identity(f"{dropping} = Σ of their b_i²", cost, (b[~kept] ** 2).sum(), tolerance),
            decision.bound(title, Estimate(cost), limit, tolerance / margin, vacuous_from=useless, note=note),
        ]
        spectrum = {"correlations": rho.tolist(), "coefficients": b.tolist()}
        details[name.lower()] = spectrum | {"disagreement": disagreement, "eps_linear": gaps[name], "cost": cost}
    if isinstance(request.subject, Problem):
        parts.append(_count_moments(request.subject, table))
    if demonstrate:
        name = "the views are redundant, but not linearly: 4ε < ε_lin"
        parts.append(decision.bound(name, Estimate(4 * eps), Estimate(eps_linear), tolerance, strict=True))
    return parts, details


def _standardised(views: Counts, mass: Floats) -> Floats:
    """The counts that vary, with mean 0 and variance 1. Views that never occur get 0."""
    counts = views[:, np.unique(views.indices)].toarray().astype(np.float64)
    counts = counts[:, np.ptp(counts[mass > 0], axis=0) > 0]
    # Measured from the commonest view first, so that a count that is nearly constant keeps its digits.
    counts -= counts[mass.argmax()]
    centred = np.where(mass[:, None] > 0, counts - mass @ counts, 0.0)
    return np.asarray(centred / np.sqrt(mass @ centred**2))


def _whitened(features: Floats, mass: Floats) -> Floats:
    _, singular, right = np.linalg.svd(np.sqrt(mass)[:, None] * features, full_matrices=False)
    kept = singular**2 > _LEAST_VARIANCE * (singular**2).sum()
    return np.asarray(features @ right[kept].T / singular[kept])


def _canonical(table: Table, x: Floats, z: Floats) -> Iterator[tuple[Floats, Floats, Floats]]:
    """For X and then Z: the canonical variates as columns, their correlations ρ, and b = E[Y·variate].

    Both views are whitened, and rotated by the SVD of their covariance. A variate with no partner has ρ = 0.
    """
    x, z = _whitened(x, table.p_x), _whitened(z, table.p_z)
    left, shared, right = np.linalg.svd(x.T @ table.joint @ z)
    for variates, weighted_label in ((x @ left, table.p_x * table.f_x), (z @ right.T, table.p_z * table.f_z)):
        yield variates, np.pad(np.minimum(shared, 1), (0, variates.shape[1] - len(shared))), weighted_label @ variates


def _linear_risk(table: Table, features: Floats) -> float:
    """The risk of the best linear predictor from features of X and an intercept."""
    return table.linear_fit(np.column_stack([np.ones(len(features)), features]), precision=_LEAST_VARIANCE**0.5).risk


def _joint_linear_risk(table: Table, x: Floats, z: Floats) -> tuple[float, float]:
    """The risk of the best linear predictor from both views' standardised counts, and that fit's condition number."""
    cross = x.T @ table.joint @ z
    values, vectors = np.linalg.eigh(np.block([[(x.T * table.p_x) @ x, cross], [cross.T, (z.T * table.p_z) @ z]]))
    kept = values > _LEAST_VARIANCE * values.max(initial=0)
    values, vectors = values[kept], vectors[:, kept]
    label = table.f - table.label_mean().value
    weighted = table.joint * label
    weights = vectors @ (np.concatenate([weighted.sum(axis=1) @ x, weighted.sum(axis=0) @ z]) @ vectors / values)
    fitted = np.add.outer(x @ weights[: x.shape[1]], z @ weights[x.shape[1] :])
    risk = float(((np.sqrt(table.joint) * (fitted - label)) ** 2).sum())
    return risk, float(values.max(initial=1) / values.min(initial=1))


def _count_moments(problem: Problem, table: Table) -> Part:
    """The inequalities are true of any table, so tie this one's covariance to the model's two-word documents."""
    name = "E[x_v·z_w] = E[x_v]·E[z_w]·P(v w)/(P(v)P(w))"
    mean_x, mean_z = table.p_x @ table.x_views, table.p_z @ table.z_views
    words = np.flatnonzero(np.minimum(mean_x, mean_z) > _RAREST_WORD)
    if not len(words):
        return decision.not_applicable(name, "identity", "a view is empty")
    docs = sparse.eye_array(problem.model.vocab_size, dtype=np.int64, format="csr")[words]
    independent = np.outer(mean_x[words], mean_z[words])
    moments = table.x_views[:, words].T @ table.joint @ table.z_views[:, words]
    claimed = independent * joined_odds(problem.model, docs, docs)
    return decision.agreement(name, moments, claimed, problem.roundoff(table) * (claimed + independent))


def _cases(family: str) -> Iterator[Case]:
    redundant = partial(with_redundancy, 0.02, family)
    marked = partial(toys.faint_marker, family)
    yield Case(f"{family} eps=0.02", redundant)
    yield Case(f"{family} private", partial(with_redundancy, (0.02, 0.04), family))
    why = "4ε_lin exceeds all that a linear predictor explains, though ε is small"
    yield Case(f"{family} faint-marker", marked, {"demonstrate": "nonlinear"}, expected=Verdict.VACUOUS, why=why)
    yield Case(f"{family} eps=0.02", redundant, twin="1.5-eps")
    yield Case(f"{family} eps=0.02", redundant, {"threshold": 0.99}, twin="no-threshold")
    yield Case(f"{family} faint-marker", marked, twin="nonlinear-eps")


def _one_variate(q: Quantities, inputs: Inputs) -> dict[str, Any]:
    """Σ(1 − ρ_i)b_i², ε_X^lin and ε_Z^lin for the search. It has two words, so a view's index is its one count."""
    topics = inputs["topics"]
    if (max(q.joint.shape) if topics is None else topics.shape[1]) > 2:
        raise Inapplicable("the search is over two words")
    x, z = (np.arange(len(mass)) - mass @ np.arange(len(mass)) for mass in (q.p_x, q.p_z))
    var_x, var_z, covariance = q.p_x @ x**2, q.p_z @ z**2, x @ q.joint @ z
    with_x, with_z, squared = q.p_x @ (x * q.f_x), q.p_z @ (z * q.f_z), covariance**2 / (var_x * var_z)
    gain_x = (with_z - covariance * with_x / var_x) ** 2 / (var_z * (1 - squared))
    gain_z = (with_x - covariance * with_z / var_z) ** 2 / (var_x * (1 - squared))
    return {"disagreement": (1 - squared**0.5) * with_x**2 / var_x, "gain_x": gain_x, "gain_z": gain_z}


_statement, _LEFT = partial(Statement, shapes=(SINGLE[0], LDA[0], TABLES[0]), terms=_one_variate), "Σ(1 − ρ_i)b_i²"
_FOUR = _statement("disagreement", f"{_LEFT} ≤ 4ε_lin", lambda q: (q.disagreement, 4 * larger(q.gain_x, q.gain_z)), 4)
_SUM = _statement("sum", f"{_LEFT} ≤ ε_X^lin + ε_Z^lin", lambda q: (q.disagreement, q.gain_x + q.gain_z))

CLAIM = Claim(
    name="cca",
    statement="Σ(1 − ρ_i)b_i² ≤ 4ε_lin, so dropping canonical variates with ρ_i < t costs at most 4ε_lin/(1 − t)",
    source="after Kakade and Foster 2007; the sharper ε_X^lin + ε_Z^lin is ours",
    assumptions="a table of the views; the features are word counts, and each predictor has an intercept",
    false_twins={
        "1.5-eps": _FOUR.but(f"{_LEFT} ≤ 1.5ε_lin", 1.5, remark="false once ρ is over ½"),
        "no-threshold": Twin("dropping the variates with ρ_i < t costs at most 4ε_lin, whatever t is", power=0),
        "nonlinear-eps": _FOUR.but(
            f"{_LEFT} ≤ 4ε", right=lambda q: 4 * q.eps, remark="the best predictors' ε for ε_lin"
        ),
    },
    run=run,
    bounds=(_FOUR, _SUM),
    cases=tuple(case for family in toys.FAMILY_NAMES for case in _cases(family)),
)
