"""Known to be false: redundancy is at most half a conditional mutual information.

Setting: as for `information`.
Statement: ε_X ≤ ½·I(Y; Z | X) for Y in [−1, 1].
Tight: it is false. The ½ is right for Y in [0, 1], a range half as wide.
Source: Tosh, Krishnamurthy and Hsu (ALT 2021), the remark on page 3, as printed. It credits Wu and Verdú (2011).

>>> import verify
>>> print(verify.check("information-printed", information.counterexample()).deciding_part.sides())
1 ≤ 0.3466
"""

from functools import partial

from verify.claims import information
from verify.core.claim import PAPER_A, Case, CheckRequest, Claim, Findings
from verify.problems import toys


def run(request: CheckRequest) -> Findings:
    return information.judge(CLAIM.bounds[0], request.subject)


CLAIM = Claim(
    name="information-printed",
    statement="ε_X ≤ ½·I(Y; Z | X) for Y in [−1, 1]",
    source=f"{PAPER_A}, the remark on page 3, which credits Wu and Verdú; the ½ is right for Y in [0, 1]",
    assumptions=information.CLAIM.assumptions,
    run=run,
    cases=(
        Case("sign in z", information.counterexample),
        *(Case(name, partial(toys.moderate, name)) for name in toys.FAMILY_NAMES),
    ),
    bounds=(information.REMARK.but("ε_X ≤ 0.5·I(Y; Z | X)", 0.5),),
    repaired_by="information",
)
