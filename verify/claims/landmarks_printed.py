"""Known to be false, though only for δ > ½: the landmark lemma as printed.

Setting: as for `landmarks`.
Statement: the same, with n = ⌊M/log₂(1/δ)⌋. For δ > ½ that makes a block larger than the whole draw.
Tight: it fails only for δ > ½. For δ ≤ ½ it is true, and is the same statement as `landmarks`.
Source: Tosh, Krishnamurthy and Hsu (ALT 2021), Lemma 2, as printed.

>>> import verify
>>> print(verify.check("landmarks-printed", landmarks.counterexample(), n_landmarks=1, delta=0.9).verdict)
violated
"""

from verify.claims import landmarks
from verify.core.claim import PAPER_A, Case, CheckRequest, Claim, Findings

_LEMMA = landmarks.lemma_2(False, "ε_lm = 2·Var/⌊M/log₂(1/δ)⌋; fails only for δ > ½")


def run(request: CheckRequest, *, n_landmarks: int = 1, delta: float = 0.9) -> Findings:
    return landmarks.judge(request, _LEMMA, n_landmarks, delta)


CLAIM = Claim(
    name="landmarks-printed",
    statement=_LEMMA.statement,
    source=f"{PAPER_A}, Lemma 2, as printed",
    assumptions="M ≥ log₂(1/δ); a table of the views",
    run=run,
    cases=(Case("copied bit", landmarks.counterexample, landmarks.COUNTEREXAMPLE_SETTINGS),),
    bounds=(_LEMMA,),
    repaired_by="landmarks",
)
