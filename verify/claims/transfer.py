"""A critic learned under one law serves under another, with landmarks drawn from the new one.

Setting: g* belongs to p. Under q the law of X differs, and that of Z and Y given X does not.
Statement: risk(μ_q) ≤ (√ε_X + √ε_Z)² under q. With probability 1 − δ over landmarks from q_Z, some w has
    E_q[(w·φ* − μ_q)²] ≤ 2·Var[f_Z·g*·p_Z/q_Z]/n, with n as in `landmarks`.
Tight: as `landmarks` is.
Source: Tosh, Krishnamurthy and Hsu (ALT 2021), Lemmas 14 and 15. Rounding the logarithm up is ours.

>>> import topicsim, verify
>>> print(verify.check("transfer", topicsim.with_redundancy(0.1)).verdict)
holds
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from topicsim import Estimate, Table
from verify import judging, problems, shares
from verify.claims.claim import PAPER_A, Case, Claim, Findings
from verify.monomials import SMALLEST_RELATIVE
from verify.quantities import Quantities, table_inputs
from verify.search.bound import Bound, Sides
from verify.shifting import Shifted, table_and_shift
from verify.subjects import Subject

_STATEMENT = "with probability 1 − δ, E_q[(w·φ* − μ_q)²] ≤ 2·Var[f_Z·g*·p_Z/q_Z]/n"


def run(
    subject: Subject,
    critic: None,
    seed: int,
    twin: str | None,
    *,
    shift: ArrayLike | None = None,
    n_landmarks: int = 256,
    delta: float = 0.05,
) -> Findings:
    source, q_x = table_and_shift(subject, shift)
    shifted = Shifted(Quantities(table_inputs(source)), q_x)
    target = Table(shifted.q.joint, source.f)
    eps_lm = shares.landmark_error(float(shifted.variance(target.p_z)), n_landmarks, delta)
    weights, text = (target.f_z, "f_Z") if twin else (shifted.weights(target.p_z), "f_Z·p_Z/q_Z")
    # The row of a rarer view has lost its digits to underflow.
    reached, scale = q_x > SMALLEST_RELATIVE, float(np.abs(source.f[source.joint > 0]).max())
    mean_readout = source.odds() @ (target.p_z * weights)
    limit = Estimate((target.eps_x().value ** 0.5 + target.eps_z().value ** 0.5) ** 2)
    parts = [
        shares.share_missing_mu(
            "min_w E_q[(w·φ* − μ_q)²] > ε_lm", target, source.scores(), eps_lm, n_landmarks, delta, seed
        ),
        judging.agreement(
            f"E_q[{text}·g*(x, Z)] = μ_q(x)", mean_readout[reached], target.mu[reached], judging.ROUNDOFF * scale
        ),
        judging.bound(
            "under q, risk(μ_q) ≤ (√ε_X + √ε_Z)²",
            target.surrogate_risk(),
            limit,
            judging.ROUNDOFF * scale**2,
            vacuous_from=target.label_variance().value,
        ),
    ]
    return parts, {"eps_lm": eps_lm, "total_variation": float(np.abs(q_x - source.p_x).sum() / 2)}


def _sides(p: Quantities) -> Sides:
    shifted = Shifted.searched(p)
    q, n_landmarks, delta = shifted.q, p.n_landmarks, p.delta
    left = shares.mu_quantile(q, p.odds, n_landmarks, delta)
    return left, shares.landmark_error(shifted.variance(q.p_z), n_landmarks, delta)


def _cases() -> Iterator[Case]:
    for family in problems.FAMILY_NAMES:
        for twin in (None, "unweighted"):
            yield Case("transfer", family, partial(problems.moderate, family), twin=twin)


CLAIM = Claim(
    name="transfer",
    statement=_STATEMENT,
    source=f"{PAPER_A}, Lemmas 14–15, with the logarithm rounded up",
    assumptions="p and q have the same law of Z given X; landmarks come from q_Z; a table of the views",
    twins={"unweighted": "the plug-in weights need no factor p_Z/q_Z"},
    run=run,
    cases=tuple(_cases()),
    bounds=(Bound("lemma-15", _STATEMENT, _sides, constant=2),),
)
