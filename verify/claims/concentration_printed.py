"""Known to be false where a topic is rare: how fast the landmarks' second moment concentrates, as printed.

Setting: as for `concentration`.
Statement: with probability 1 − δ, ‖S − E[ψψᵀ]‖ ≤ √(8K·log(K/δ)/(M·w_min²)).
Tight: it is false. A topic of prior w moves S by about w^(−3/2)/√M. The conclusion that is drawn from it stands.
Source: Tosh, Krishnamurthy and Hsu (JMLR 2021), the last display of Section 8.2.2, on page 26, as printed.

>>> import verify
>>> print(verify.check("concentration-printed", concentration.rare_topic()).verdict)
violated
"""

import numpy as np

from verify.claims import concentration
from verify.core.claim import PAPER_B, Case, CheckRequest, Claim, Findings

_DISPLAY = concentration.deviation(
    "√(8K·log(K/δ)/(M·w_min²))",
    lambda q: np.sqrt(8 * q.n_topics * np.log(q.n_topics / q.delta) / q.n_landmarks) / q.least_prior,
    "fails where a topic is rare",
)


def run(request: CheckRequest, *, n_landmarks: int = 10**6, delta: float = 0.05) -> Findings:
    landmarks = concentration.Landmarks(request, n_landmarks, delta)
    return [landmarks.judge_deviation(_DISPLAY)], {"least_prior": landmarks.least}


CLAIM = Claim(
    name="concentration-printed",
    statement=f"{_DISPLAY.wording}, where S is the mean of ψψᵀ over the landmarks",
    source=f"{PAPER_B}, the last display of Section 8.2.2, as printed; its conclusion stands",
    assumptions=concentration.CLAIM.assumptions,
    run=run,
    cases=(Case("single rare topic", concentration.rare_topic),),
    bounds=(_DISPLAY,),
    repaired_by="concentration",
)
