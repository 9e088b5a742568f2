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
from topicsim.parameters import check_choice, check_share
from topicsim.roundoff import MACHINE_EPSILON, ROUNDOFF, of_a_square
from verify.claims import cca_variates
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

_DEMONSTRATIONS = (None, "nonlinear")
# The product of two words' mean counts must not underflow.
_RAREST_WORD = 1e-100


def run(request: CheckRequest, power: int = 1, *, threshold: float = 0.5, demonstrate: str | None = None) -> Findings:
    check_share(threshold, "threshold")
    check_choice(demonstrate, "demonstrate", _DEMONSTRATIONS)
    # Merging is exact: a difference of interchangeable words is uncorrelated with the label and the other view.
    given = table_for(request.subject)
    # Every fit has an intercept, so the label's mean would add nothing but round-off.
    table = Table(given.joint, given.f - given.label_mean().value, given.x_views, given.z_views)
    tables = {"X": table, "Z": cca_variates.swapped(table)}
    risks = {
        name: cca_variates.linear_risk(t, cca_variates.standardised(t.x_views, t.p_x)) for name, t in tables.items()
    }
    joint_risk, condition = cca_variates.joint_linear_risk(table)
    gaps = {name: max(risk - joint_risk, 0.0) for name, risk in risks.items()}
    eps, eps_linear = table.eps().value, max(gaps.values())
    variance = table.label_variance().value
    tolerance = variance * max(ROUNDOFF, 100 * MACHINE_EPSILON * condition)
    tolerance += float(of_a_square(variance, ROUNDOFF * given.label_bound()))
    stated, given_eps = request.bounds, {"eps_x": eps, "eps_z": eps, "gain_x": gaps["X"], "gain_z": gaps["Z"]}
    divisor, margin = "/(1 − t)" * power, (1 - threshold) ** power

    parts: list[Part] = []
    details: dict[str, Any] = {"eps": eps, "eps_linear": eps_linear, "joint_linear_risk": joint_risk}
    for name, view in zip(tables, cca_variates.canonical_views(table), strict=True):
        kept = view.correlations >= threshold
        cost = cca_variates.linear_risk(tables[name], view.variates[:, kept]) - risks[name]
        # Both left sides are at most Σb², whatever the views: that is the cost of predicting a constant.
        useless, readings = (
            float((view.coefficients**2).sum()) - tolerance,
            known(disagreement=view.disagreement, **given_eps),
        )
        dropping = f"{name}: the cost of dropping ρ_i < {threshold:g}"
        parts += [
            decision.headline(stated["disagreement"].judge(readings, tolerance, name, useless)),
            stated["sum"].judge(readings, tolerance, name, useless),
            decision.identity(f"{dropping} = Σ of their b_i²", cost, (view.coefficients[~kept] ** 2).sum(), tolerance),
            decision.bound(
                f"{dropping} ≤ 4ε_lin{divisor}",
                Estimate(cost),
                Estimate(4 * eps_linear / margin),
                tolerance / margin,
                vacuous_from=useless,
                note=f"{kept.sum()} of {len(kept)} variates kept",
            ),
        ]
        details[name.lower()] = {
            "correlations": view.correlations.tolist(),
            "coefficients": view.coefficients.tolist(),
            "disagreement": view.disagreement,
            "eps_linear": gaps[name],
            "cost": cost,
        }
    if isinstance(request.subject, Problem):
        parts.append(_count_moments(request.subject, table))
    if demonstrate:
        name = "the views are redundant, but not linearly: 4ε < ε_lin"
        parts.append(decision.bound(name, Estimate(4 * eps), Estimate(eps_linear), tolerance, strict=True))
    return parts, details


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
    """Σ(1 − ρ_i)b_i², ε_X^lin and ε_Z^lin with two words, where a view's number is its one free count."""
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
