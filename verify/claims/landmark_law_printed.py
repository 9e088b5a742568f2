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

from topicsim import Estimate
from verify import judging
from verify.claims import landmark_law
from verify.claims.claim import PAPER_A, Case, Claim, Findings
from verify.claims.landmark_law import prepare
from verify.quantities import variance
from verify.search.bound import Bound, Sides
from verify.shifting import Shifted
from verify.subjects import Subject

_STATEMENT = "V(q_Z) ≤ V(a) + Var f_Z"


def _sides(shifted: Shifted, law: Any) -> Sides:
    return shifted.variance(shifted.q.p_z), shifted.variance(law) + variance(shifted.q.p_z, shifted.q.f_z)


def run(
    subject: Subject,
    critic: None,
    seed: int,
    twin: str | None,
    *,
    shift: ArrayLike | None = None,
    landmark_law: ArrayLike | None = None,
) -> Findings:
    shifted, given, roundoff = prepare(subject, shift, landmark_law)
    law = shifted.usefulness() / shifted.usefulness().sum() if given is None else given
    left, right = _sides(shifted, law)
    return [judging.bound(_STATEMENT, Estimate(left), Estimate(right), roundoff)], {}


CLAIM = Claim(
    name="landmark-law-printed",
    statement=f"{_STATEMENT} for every law a of the landmarks, where V(a) = Var[f_Z·g*·p_Z/a]",
    source=f"{PAPER_A}, Lemma 16, as printed",
    assumptions=landmark_law.CLAIM.assumptions,
    twins={},
    run=run,
    cases=(
        Case("landmark-law-printed", "rare view", landmark_law.counterexample, landmark_law.COUNTEREXAMPLE_SETTINGS),
    ),
    bounds=(Bound("lemma-16", _STATEMENT, lambda p: _sides(Shifted.searched(p), p._inputs.required("landmark_law"))),),
    repaired_by="landmark-law",
)
