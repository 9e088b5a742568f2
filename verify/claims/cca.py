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

import operator
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from topicsim import Critic, Estimate, Problem, Table, with_redundancy
from topicsim.parameters import check_number
from verify import canonical, judging, predecessor_problems, problems
from verify.claims.claim import Case, Claim, Findings
from verify.exact import larger
from verify.joined import joined_odds, relative_roundoff
from verify.monomials import MACHINE_EPSILON
from verify.quantities import Quantities
from verify.results import Part, Verdict
from verify.search.bound import Bound, Sides
from verify.search.shapes import LDA, SINGLE, TABLES
from verify.subjects import Inapplicable, Subject, eps_of, table_of

_DEMONSTRATIONS = (None, "nonlinear")
# The product of two words' mean counts must not underflow.
_RAREST_WORD = 1e-100


def run(
    subject: Subject,
    critic: Critic | None,
    seed: int,
    twin: str | None,
    *,
    threshold: float = 0.5,
    demonstrate: str | None = None,
) -> Findings:
    if not 0 < check_number(threshold, "threshold") < 1:
        raise ValueError(f"threshold must lie strictly between 0 and 1, not {threshold!r}")
    if demonstrate not in _DEMONSTRATIONS:
        raise ValueError(f"demonstrate must be one of {_DEMONSTRATIONS}, not {demonstrate!r}")
    # Merging is exact: a difference of interchangeable words is uncorrelated with the label and the other view.
    table = table_of(subject, merge=True)
    tables = {"X": table, "Z": canonical.swapped(table)}
    risks = {name: canonical.linear_risk(t, canonical.standardised(t.x_views, t.p_x)) for name, t in tables.items()}
    joint_risk, condition = canonical.joint_linear_risk(table)
    gaps = {name: max(risk - joint_risk, 0.0) for name, risk in risks.items()}
    eps, eps_linear = eps_of(table).value, max(gaps.values())
    second_moment = table.risk(np.zeros(len(table.p_x)))
    tolerance = second_moment * max(judging.ROUNDOFF, 100 * MACHINE_EPSILON * condition)
    symbol, limit = {"1.5-eps": ("1.5ε_lin", 1.5 * eps_linear), "nonlinear-eps": ("4ε", 4 * eps)}.get(
        twin or "", ("4ε_lin", 4 * eps_linear)
    )
    divisor, margin = ("", 1.0) if twin == "no-threshold" else ("/(1 − t)", 1 - threshold)

    parts: list[Part] = []
    details: dict[str, Any] = {"eps": eps, "eps_linear": eps_linear, "joint_linear_risk": joint_risk}
    for name, view in zip(tables, canonical.canonical_views(table), strict=True):
        kept = view.correlations >= threshold
        cost = canonical.linear_risk(tables[name], view.variates[:, kept]) - risks[name]
        # Both left sides are at most Σb², whatever the views: that is the cost of predicting a constant.
        bound = partial(judging.bound, vacuous_from=float((view.coefficients**2).sum()) - tolerance)
        left, dropping = Estimate(view.disagreement), f"{name}: the cost of dropping ρ_i < {threshold:g}"
        parts += [
            judging.headline(bound(f"{name}: Σ(1 − ρ_i)b_i² ≤ {symbol}", left, Estimate(limit), tolerance)),
            bound(f"{name}: Σ(1 − ρ_i)b_i² ≤ ε_X^lin + ε_Z^lin", left, Estimate(sum(gaps.values())), tolerance),
            judging.identity(f"{dropping} = Σ of their b_i²", cost, (view.coefficients[~kept] ** 2).sum(), tolerance),
            bound(
                f"{dropping} ≤ 4ε_lin{divisor}",
                Estimate(cost),
                Estimate(4 * eps_linear / margin),
                tolerance / margin,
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
    if isinstance(subject, Problem):
        parts.append(_count_moments(subject, table))
    if demonstrate:
        name = "the views are redundant, but not linearly: 4ε < ε_lin"
        parts.append(judging.bound(name, Estimate(4 * eps), Estimate(eps_linear), tolerance, strict=True))
    return parts, details


def _count_moments(problem: Problem, table: Table) -> Part:
    """The inequalities are true of any table, so tie this one's covariance to the model's two-word documents."""
    name = "E[x_v·z_w] = E[x_v]·E[z_w]·P(v w)/(P(v)P(w))"
    mean_x, mean_z = table.p_x @ table.x_views, table.p_z @ table.z_views
    words = np.flatnonzero(np.minimum(mean_x, mean_z) > _RAREST_WORD)
    if not len(words):
        return judging.not_applicable(name, "identity", "a view is empty")
    docs = sparse.eye_array(problem.model.vocab_size, dtype=np.int64, format="csr")[words]
    independent = np.outer(mean_x[words], mean_z[words])
    moments = table.x_views[:, words].T @ table.joint @ table.z_views[:, words]
    claimed = independent * joined_odds(problem.model, docs, docs)
    return judging.agreement(name, moments, claimed, relative_roundoff(problem, table) * (claimed + independent))


def _cases(family: str) -> Iterator[Case]:
    case, redundant = partial(Case, "cca"), partial(with_redundancy, 0.02, family)
    marked = partial(predecessor_problems.faint_marker, family)
    yield case(f"{family} eps=0.02", redundant)
    yield case(f"{family} private", partial(with_redundancy, (0.02, 0.04), family))
    why = "4ε_lin exceeds all that a linear predictor explains, though ε is small"
    yield case(f"{family} faint-marker", marked, {"demonstrate": "nonlinear"}, expected=Verdict.VACUOUS, why=why)
    yield case(f"{family} eps=0.02", redundant, twin="1.5-eps")
    yield case(f"{family} eps=0.02", redundant, {"threshold": 0.99}, twin="no-threshold")
    yield case(f"{family} faint-marker", marked, twin="nonlinear-eps")


def _one_variate(q: Quantities) -> tuple[Any, Any, Any]:
    """Σ(1 − ρ_i)b_i², ε_X^lin and ε_Z^lin with two words, where a view's number is its one free count."""
    topics = q._inputs["topics"]
    if (max(q.joint.shape) if topics is None else topics.shape[1]) > 2:
        raise Inapplicable("the search is over two words")
    x, z = (np.arange(len(mass)) - mass @ np.arange(len(mass)) for mass in (q.p_x, q.p_z))
    var_x, var_z, covariance = q.p_x @ x**2, q.p_z @ z**2, x @ q.joint @ z
    with_x, with_z, squared = q.p_x @ (x * q.f_x), q.p_z @ (z * q.f_z), covariance**2 / (var_x * var_z)
    gain_x = (with_z - covariance * with_x / var_x) ** 2 / (var_z * (1 - squared))
    gain_z = (with_x - covariance * with_z / var_z) ** 2 / (var_x * (1 - squared))
    return (1 - squared**0.5) * with_x**2 / var_x, gain_x, gain_z


def _bound(name: str, text: str, limit: Callable[[Any, Any], Any], constant: int) -> Bound:
    def sides(q: Quantities) -> Sides:
        disagreement, *gains = _one_variate(q)
        return disagreement, constant * limit(*gains)

    return Bound(name, f"Σ(1 − ρ_i)b_i² ≤ {text}", sides, constant, (SINGLE[0], LDA[0], TABLES[0]))


CLAIM = Claim(
    name="cca",
    statement="Σ(1 − ρ_i)b_i² ≤ 4ε_lin, so dropping canonical variates with ρ_i < t costs at most 4ε_lin/(1 − t)",
    source="after Kakade and Foster 2007; the sharper ε_X^lin + ε_Z^lin is ours",
    assumptions="a table of the views; the features are word counts, and each predictor has an intercept",
    twins={
        "1.5-eps": "Σ(1 − ρ_i)b_i² ≤ 1.5ε_lin (false once ρ is over ½)",
        "no-threshold": "dropping the variates with ρ_i < t costs at most 4ε_lin, whatever t is",
        "nonlinear-eps": "Σ(1 − ρ_i)b_i² ≤ 4ε, with the redundancy of the best predictors for that of linear ones",
    },
    run=run,
    bounds=(_bound("disagreement", "4ε_lin", larger, 4), _bound("sum", "ε_X^lin + ε_Z^lin", operator.add, 1)),
    cases=tuple(case for family in problems.FAMILY_NAMES for case in _cases(family)),
)
