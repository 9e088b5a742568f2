"""A critic learned under one law serves under another, with landmarks drawn from the new one.

Setting: g* belongs to p. Under q the law of X differs, and that of Z and Y given X does not.
Statement: risk(μ_q) ≤ (√ε_X + √ε_Z)² under q. With probability 1 − δ over landmarks from q_Z, some w has
    E_q[(w·φ* − μ_q)²] ≤ 2·Var[f_Z·g*·p_Z/q_Z]/n, with n as in `landmarks`.
Tight: as `landmarks` is.
Source: Tosh, Krishnamurthy and Hsu (ALT 2021), Lemmas 14 and 15, as printed for δ ≤ ½.

>>> import topicsim, verify
>>> print(verify.check("transfer", topicsim.with_redundancy(0.1)).verdict)
holds
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from topicsim import Table
from topicsim.roundoff import ROUNDOFF, SMALLEST_RELATIVE, of_a_square
from verify.claims import shares
from verify.claims.central import redundancy
from verify.claims.shifting import Shifted, table_and_shift
from verify.core import decision
from verify.core.claim import PAPER_A, Case, CheckRequest, Claim, Findings, Twin
from verify.core.measurement import Measurement
from verify.core.quantities import Inputs, Quantities, divided, table_inputs
from verify.core.statement import LIKELY, Statement
from verify.problems import toys


def _terms(p: Quantities, inputs: Inputs) -> dict[str, Any]:
    shifted = Shifted(p, inputs["shift"])
    variance = shifted.variance(shifted.q.p_z)
    return shares.missing_mu(shifted.q, p.odds, p.n_landmarks, p.delta) | {"pair_variance": variance}


_LEMMA = Statement(
    "lemma-15",
    LIKELY + "min_w E_q[(w·φ* − μ_q)²] ≤ ε_lm",
    lambda q: (q.missing_mu, shares.eps_lm(q)),
    constant=2,
    terms=_terms,
    remark="ε_lm = 2·Var[f_Z·g*·p_Z/q_Z]/n",
)


def run(
    request: CheckRequest,
    power: int = 1,
    *,
    shift: ArrayLike | None = None,
    n_landmarks: int = 256,
    delta: float = 0.05,
) -> Findings:
    source, q_x = table_and_shift(request.subject, shift)
    shifted = Shifted(Quantities(table_inputs(source)), q_x)
    target = Table(shifted.q.joint, source.f)
    given = shares.checked(n_landmarks, delta) | {"pair_variance": float(shifted.variance(target.p_z))}
    likely, eps_lm = shares.share_missing_mu(request, _LEMMA, target, source.scores(), **given)
    weights, text = target.f_z * divided(source.p_z, target.p_z) ** power, "f_Z" + "·p_Z/q_Z" * power
    # The row of a rarer view has lost its digits to underflow.
    reached, scale = q_x > SMALLEST_RELATIVE, source.label_bound()
    mean_readout = source.odds() @ (target.p_z * weights)
    variance = target.label_variance().value
    under_q = replace(redundancy.LEMMA_1, wording="under q, risk(μ_q) ≤ (√ε_X + √ε_Z)²")
    parts = [
        likely,
        decision.agreement(
            f"E_q[{text}·g*(x, Z)] = μ_q(x)", mean_readout[reached], target.mu[reached], ROUNDOFF * scale
        ),
        under_q.judge(Measurement(target), float(of_a_square(variance, ROUNDOFF * scale)), vacuous_from=variance),
    ]
    return parts, {"eps_lm": eps_lm, "total_variation": float(np.abs(q_x - source.p_x).sum() / 2)}


def _cases() -> Iterator[Case]:
    for family in toys.FAMILY_NAMES:
        for twin in (None, "unweighted"):
            yield Case(family, partial(toys.moderate, family), twin=twin)


CLAIM = Claim(
    name="transfer",
    statement=_LEMMA.statement,
    source=f"{PAPER_A}, Lemmas 14–15, as printed for δ ≤ ½",
    assumptions="p and q have the same law of Z given X; landmarks come from q_Z; a table of the views",
    false_twins={"unweighted": Twin("the plug-in weights need no factor p_Z/q_Z", power=0)},
    run=run,
    cases=tuple(_cases()),
    bounds=(_LEMMA,),
)
