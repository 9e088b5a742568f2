"""Known to be false: the landmark lemma with its logarithm left unrounded.

Setting: as for `landmarks`.
Statement: the same, with n = ⌊M/log₂(1/δ)⌋. For δ > ½ that makes a block larger than the whole draw.
Tight: it is false. No counterexample is known for δ ≤ ½.
Source: Tosh, Krishnamurthy and Hsu (ALT 2021), Lemma 2, as printed.

>>> import verify
>>> print(verify.check("landmarks-printed", landmarks.counterexample(), n_landmarks=1, delta=0.9).verdict)
violated
"""

from functools import partial

from verify.claims import landmarks
from verify.claims.claim import PAPER_A, Case, Claim, Findings
from verify.search.bound import Bound
from verify.subjects import Subject

_STATEMENT = "with probability 1 − δ, E[(w·φ* − μ)²] ≤ 2·Var/⌊M/log₂(1/δ)⌋"


def run(
    subject: Subject, critic: None, seed: int, twin: str | None, *, n_landmarks: int = 1, delta: float = 0.9
) -> Findings:
    return landmarks.judge(subject, seed, n_landmarks, delta, rounded=False)


CLAIM = Claim(
    name="landmarks-printed",
    statement=_STATEMENT,
    source=f"{PAPER_A}, Lemma 2, as printed",
    assumptions="M ≥ log₂(1/δ); a table of the views",
    twins={},
    run=run,
    cases=(Case("landmarks-printed", "copied bit", landmarks.counterexample, landmarks.COUNTEREXAMPLE_SETTINGS),),
    bounds=(Bound("lemma-2", _STATEMENT, partial(landmarks.sides, rounded=False), constant=2),),
    repaired_by="landmarks",
)
