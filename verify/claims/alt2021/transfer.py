"""A critic learned under one law serves under another, and the law of the landmarks can then be chosen.

Setting: g* belongs to a law p. Under q the law of X differs, and that of Z and Y given X does not. Landmarks from a
    law a have the variance V(a) = Var[f_Z·g*·p_Z/a], over X from q_X and an independent Z from a.
Source: Tosh, Krishnamurthy and Hsu (ALT 2021), Lemmas 14 to 16. Lemma 16 fails as printed, and its repair is ours.

>>> import topicsim, verify
>>> print(verify.check("transfer", topicsim.with_redundancy(0.1)).verdict)
holds
>>> print(verify.check("landmark-law", topicsim.with_redundancy(0.1)).verdict)
holds
>>> result = verify.check("landmark-law-printed", rare_view(), shift=[0.9, 0.1], landmark_law=[0.75, 0.25])
>>> print(result.deciding_part.sides())
1 ≤ 0.6
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from topicsim import Table
from topicsim.data import Floats
from topicsim.parameters import check_distribution
from topicsim.roundoff import ROUNDOFF, SMALLEST_RELATIVE, of_a_square
from verify.claims.alt2021.landmarks import judge_missing_mu, missing_mu
from verify.claims.central import redundancy
from verify.core import decision
from verify.core.assumptions import Inapplicable, Subject, full_table, table_for
from verify.core.claim import PAPER_A, Case, CheckRequest, Claim, Findings, Twin
from verify.core.measurement import Measurement
from verify.core.quantities import Inputs, Quantities, divided, known, table_inputs, variance
from verify.core.statement import LIKELY, Statement
from verify.problems import toys

_NUDGES = (0.01, 0.1, 1.0)
_RIVALS_PER_NUDGE = 8


class CovariateShift:
    """The laws p and q, in floats or in exact numbers. With `q_x=None` they are the same."""

    def __init__(self, p: Quantities, q_x: Any) -> None:
        self.p = p
        self.q = p if q_x is None else Quantities(Inputs({"joint": p.joint * divided(q_x, p.p_x)[:, None], "f": p.f}))

    def variance(self, law: Any) -> Any:
        """V(a), for the law a of the landmarks."""
        if ((law == 0) & (self.q.f_z * self.q.p_z != 0)).any():
            raise Inapplicable("the landmark law is 0 at a view where f_Z·q_Z is not")
        return variance(np.outer(self.q.p_x, law), self.p.odds * divided(self.q.f_z * self.p.p_z, law))

    def best_weights(self) -> Any:
        """|f_Z(z)|·√(Σ_x q(x)·p(z | x)²), to which the best law is proportional."""
        return np.abs(self.q.f_z) * (self.q.p_x @ divided(self.p.joint, self.p.p_x[:, None]) ** 2) ** 0.5

    def least_variance(self) -> Any:
        return self.best_weights().sum() ** 2 - self.q.label_mean**2


def _shifted(subject: Subject, shift: ArrayLike | None, law: ArrayLike | None = None) -> tuple[Table, CovariateShift]:
    """The table of p, and its shift to q_X = `shift`. By default q favours the views whose f_X is large.

    A given `shift` or landmark `law` has an entry for each view of the full table, so then no words are merged.
    """
    table = table_for(subject) if shift is None and law is None else full_table(subject)
    if shift is None:
        tilted = table.p_x * np.exp(table.f_x / (np.abs(table.f_x).max() or 1))
        q_x = tilted / tilted.sum()
    else:
        q_x = _check_law(shift, "shift", len(table.p_x))
    if (q_x[table.p_x == 0] > 0).any():
        raise Inapplicable("the shift gives weight to a view that p never produces")
    return table, CovariateShift(Quantities(table_inputs(table)), q_x)


def _check_law(law: ArrayLike, name: str, size: int) -> Floats:
    checked = check_distribution(law, name, ndim=1)
    if len(checked) != size:
        raise ValueError(f"{name} has {len(checked)} entries, but the table has {size} such views")
    return checked


def _cases(twin: str) -> Iterator[Case]:
    for family in toys.FAMILY_NAMES:
        yield Case(family, partial(toys.moderate, family))
        yield Case(family, partial(toys.moderate, family), twin=twin)


def _transfer_terms(p: Quantities, inputs: Inputs) -> dict[str, Any]:
    shifted = CovariateShift(p, inputs["shift"])
    missing = missing_mu(shifted.q, p.odds, p.n_landmarks, p.delta)
    return missing | {"pair_variance": shifted.variance(shifted.q.p_z)}


_LEMMA_15 = Statement(
    "lemma-15",
    LIKELY + "min_w E_q[(w·φ* − μ_q)²] ≤ ε_lm",
    lambda q: (q.missing_mu, q.eps_lm),
    constant=2,
    terms=_transfer_terms,
    remark="ε_lm = 2·Var[f_Z·g*·p_Z/q_Z]/n",
)


def run_transfer(
    request: CheckRequest,
    power: int = 1,
    *,
    shift: ArrayLike | None = None,
    n_landmarks: int = 256,
    delta: float = 0.05,
) -> Findings:
    """Under q, risk(μ_q) ≤ (√ε_X + √ε_Z)², and landmarks from q_Z express μ_q with the weights f_Z·(p_Z/q_Z)^power.

    With probability 1 − δ, some w has E_q[(w·φ* − μ_q)²] ≤ 2·V(q_Z)/n. It is as tight as `landmarks`, with its n.
    """
    source, shifted = _shifted(request.subject, shift)
    target, scale = Table(shifted.q.joint, source.f), source.label_bound()
    given = known(n_landmarks=n_landmarks, delta=delta, pair_variance=float(shifted.variance(target.p_z)))
    likely, eps_lm = judge_missing_mu(request, _LEMMA_15, target, target.compare(source.scores()), given)

    readout = source.odds() @ (target.p_z * target.f_z * divided(source.p_z, target.p_z) ** power)
    reached = target.p_x > SMALLEST_RELATIVE  # the row of a rarer view has lost its digits to underflow
    name = f"E_q[f_Z{'·p_Z/q_Z' * power}·g*(x, Z)] = μ_q(x)"
    unbiased = decision.agreement(name, readout[reached], target.mu[reached], ROUNDOFF * scale)

    lemma_14 = replace(redundancy.LEMMA_1, wording="under q, risk(μ_q) ≤ (√ε_X + √ε_Z)²")
    useless = target.label_variance().value
    risk = lemma_14.judge(Measurement(target), float(of_a_square(useless, ROUNDOFF * scale)), vacuous_from=useless)
    distance = float(np.abs(target.p_x - source.p_x).sum() / 2)
    return [likely, unbiased, risk], {"eps_lm": eps_lm, "total_variation": distance}


TRANSFER = Claim(
    name="transfer",
    statement=_LEMMA_15.statement,
    source=f"{PAPER_A}, Lemmas 14–15, as printed for δ ≤ ½",
    assumptions="p and q have the same law of Z given X; landmarks come from q_Z; a table of the views",
    false_twins={"unweighted": Twin("the plug-in weights need no factor p_Z/q_Z", power=0)},
    run=run_transfer,
    cases=tuple(_cases("unweighted")),
    bounds=(_LEMMA_15,),
)


def _variances(shifted: CovariateShift, law: Any) -> dict[str, Any]:
    """What the two statements about the law of the landmarks compare. `rival` is V(law)."""
    q = shifted.q
    return {"under_q": shifted.variance(q.p_z), "rival": shifted.variance(law), "f_z_variance": variance(q.p_z, q.f_z)}


def _law_terms(p: Quantities, inputs: Inputs) -> dict[str, Any]:
    shifted = CovariateShift(p, inputs["shift"])
    return {"least": shifted.least_variance(), "rival": shifted.variance(inputs.required("landmark_law"))}


_BEST_LAW = Statement(
    "best-law",
    "V(a*) ≤ V(a)",
    lambda q: (q.least, q.rival),
    terms=_law_terms,
    remark="a*(z) ∝ |f_Z(z)|·√(Σ_x q(x)·p(z | x)²)",
)
_LEMMA_16 = Statement(
    "lemma-16",
    "V(q_Z) ≤ V(a) + Var f_Z",
    lambda q: (q.under_q, q.rival + q.f_z_variance),
    terms=lambda p, inputs: _variances(CovariateShift(p, inputs["shift"]), inputs.required("landmark_law")),
)


def _with_law(subject: Subject, shift: ArrayLike | None, law: ArrayLike | None) -> tuple[CovariateShift, Any, float]:
    """The shift, the validated landmark law or None, and the round-off in a V of their size."""
    table, shifted = _shifted(subject, shift, law)
    if not shifted.best_weights().any():
        raise Inapplicable("f_Z is 0 everywhere, so every law has V = 0")
    size = float(shifted.variance(shifted.q.p_z))
    roundoff = float(of_a_square(size, ROUNDOFF * math.sqrt(size + shifted.q.mean_square(table.f))))
    return shifted, None if law is None else _check_law(law, "landmark_law", len(table.p_z)), roundoff


def run_best_law(
    request: CheckRequest,
    best_weights: Callable[[CovariateShift], Floats] = CovariateShift.best_weights,
    *,
    shift: ArrayLike | None = None,
    landmark_law: ArrayLike | None = None,
) -> Findings:
    """Among laws that are positive wherever f_Z·q_Z is not 0, V is least at a*(z) ∝ |f_Z(z)|·√(Σ_x q(x)·p(z | x)²).

    It follows from Cauchy–Schwarz. The rivals of a* are q_Z, p_Z, random changes of a*, and the given law.
    """
    shifted, given, roundoff = _with_law(request.subject, shift, landmark_law)
    best, rng = best_weights(shifted) / best_weights(shifted).sum(), request.stream("rivals")
    nudged = [best * np.exp(t * rng.uniform(-1, 1, len(best))) for t in _NUDGES for _ in range(_RIVALS_PER_NUDGE)]
    rivals = [shifted.q.p_z, shifted.p.p_z, *nudged, *([] if given is None else [given])]
    least, values = float(shifted.variance(best)), [float(shifted.variance(law / law.sum())) for law in rivals]
    note = f"the closest of {len(values)} draws"
    is_best = _BEST_LAW.judge(known(least=least, rival=min(values)), roundoff, note=note)
    # The formula is a difference of terms as large as E_q[f²], and inherits their round-off.
    tolerance = roundoff + ROUNDOFF * float(shifted.q.mean_square(shifted.q.f))
    name = "V(a*) = (Σ_z |f_Z|·√(Σ_x q·p²))² − (E_q f)²"
    formula = decision.identity(name, least, shifted.least_variance(), tolerance)
    return [decision.headline(is_best), formula], {"least_variance": least, "variance_under_q": values[0]}


def run_printed(
    request: CheckRequest, *, shift: ArrayLike | None = None, landmark_law: ArrayLike | None = None
) -> Findings:
    """V(q_Z) ≤ V(a) + Var f_Z for every law a, which is false. Unless a law is given, a is the best one."""
    shifted, given, roundoff = _with_law(request.subject, shift, landmark_law)
    law = shifted.best_weights() / shifted.best_weights().sum() if given is None else given
    return [_LEMMA_16.judge(known(**_variances(shifted, law)), roundoff)], {}


def rare_view() -> Table:
    """The counterexample to Lemma 16. V(q_Z) is 1, and a law that favours the rare view has 0.6."""
    return toys.copied([0.9, 0.1], [1, 1])


_COUNTEREXAMPLE = Case("rare view", rare_view, {"shift": [0.9, 0.1], "landmark_law": [0.75, 0.25]})
_LABEL_ONLY = Twin("the best law is proportional to |f_Z|·q_Z", best_weights=lambda s: np.abs(s.q.f_z) * s.q.p_z)

LANDMARK_LAW = Claim(
    name="landmark-law",
    statement=_BEST_LAW.statement,
    source=f"ours, by Cauchy–Schwarz; it repairs Lemma 16 of {PAPER_A}",
    assumptions="a is positive wherever f_Z·q_Z is not 0; a table of the views",
    false_twins={"label-only": _LABEL_ONLY},
    run=run_best_law,
    cases=(_COUNTEREXAMPLE, *_cases("label-only")),
    bounds=(_BEST_LAW,),
)

LANDMARK_LAW_PRINTED = Claim(
    name="landmark-law-printed",
    statement=f"{_LEMMA_16.wording} for every law a of the landmarks, where V(a) = Var[f_Z·g*·p_Z/a]",
    source=f"{PAPER_A}, Lemma 16, as printed",
    assumptions=LANDMARK_LAW.assumptions,
    run=run_printed,
    cases=(_COUNTEREXAMPLE,),
    bounds=(_LEMMA_16,),
    repaired_by="landmark-law",
)
