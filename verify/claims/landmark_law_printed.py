"""Known to be false: no law of landmarks does much better than q_Z.

Setting: as for `landmark-law`.
Statement: V(q_Z) ≤ V(a) + Var f_Z for every law a. Unless one is given, a is the best law.
Tight: it is false.
Source: Tosh, Krishnamurthy and Hsu (ALT 2021), Lemma 16, as printed.

>>> import verify
>>> table = landmark_law.counterexample()
>>> print(verify.check("landmark-law-printed", table, shift=[0.9, 0.1], landmark_law=[0.75, 0.25]).parts[0].sides())
1 ≤ 0.6
"""

from typing import Any

from numpy.typing import ArrayLike

from verify.claims import landmark_law
from verify.claims.landmark_law import prepare
from verify.claims.shifting import Shifted
from verify.core.claim import PAPER_A, Case, CheckRequest, Claim, Findings
from verify.core.quantities import known, variance
from verify.core.statement import Statement


def _terms(shifted: Shifted, law: Any) -> dict[str, Any]:
    q = shifted.q
    return {"under_q": shifted.variance(q.p_z), "rival": shifted.variance(law), "f_z_variance": variance(q.p_z, q.f_z)}


_LEMMA = Statement(
    "lemma-16",
    "V(q_Z) ≤ V(a) + Var f_Z",
    lambda q: (q.under_q, q.rival + q.f_z_variance),
    terms=lambda p, inputs: _terms(Shifted(p, inputs["shift"]), inputs.required("landmark_law")),
)


def run(request: CheckRequest, *, shift: ArrayLike | None = None, landmark_law: ArrayLike | None = None) -> Findings:
    shifted, given, roundoff = prepare(request.subject, shift, landmark_law)
    law = shifted.usefulness() / shifted.usefulness().sum() if given is None else given
    return [_LEMMA.judge(known(**_terms(shifted, law)), roundoff)], {}


CLAIM = Claim(
    name="landmark-law-printed",
    statement=f"{_LEMMA.wording} for every law a of the landmarks, where V(a) = Var[f_Z·g*·p_Z/a]",
    source=f"{PAPER_A}, Lemma 16, as printed",
    assumptions=landmark_law.CLAIM.assumptions,
    run=run,
    cases=(Case("rare view", landmark_law.counterexample, landmark_law.COUNTEREXAMPLE_SETTINGS),),
    bounds=(_LEMMA,),
    repaired_by="landmark-law",
)
