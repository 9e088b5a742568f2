"""Redundancy is at most a constant times a conditional mutual information.

Setting: any two views, and Y rescaled to [−1, 1]. Where only f is known, Y is taken to be ±1 with that mean,
    which is the hardest label that has it.
Statement: ε_X ≤ 2·I(Y; Z | X), in nats, and ε_Z ≤ 2·I(Y; X | Z).
Tight: yes, for a nearly fair sign that Z barely moves.
Source: Pinsker's inequality, after Tao (2006) and Ahlswede (2007). It repairs a remark of Tosh, Krishnamurthy and Hsu
    (ALT 2021), page 3, which has ½ for the 2 and credits Wu and Verdú (2011). The ½ is right for Y in [0, 1].

>>> import topicsim, verify
>>> print(verify.check("information", topicsim.with_redundancy(0.1)).verdict)
holds
>>> print(verify.check("information-printed", sign_in_z()).deciding_part.sides())
1 ≤ 0.3466
"""

from functools import partial

from topicsim import Table
from topicsim.population.table import LabelledTable
from topicsim.roundoff import ROUNDOFF
from verify.core import decision
from verify.core.assumptions import table_for
from verify.core.claim import PAPER_A, Case, CheckRequest, Claim, Findings
from verify.core.quantities import Quantities, known, table_inputs
from verify.core.result import Part, Verdict
from verify.core.shapes import TABLES
from verify.core.statement import Statement
from verify.problems import toys

_REMARK = Statement("remark", "ε_X ≤ 2·I(Y; Z | X)", lambda q: (q.eps_x, 2 * q.information_x), 2, TABLES)


def run(request: CheckRequest) -> Findings:
    table, for_x = table_for(request.subject), request.bounds["remark"]
    for_z, q = for_x.but(for_x.wording.translate(str.maketrans("XZ", "ZX"))), Quantities(table_inputs(table))
    unit = float(q.label_bound) ** 2 or 1.0
    note = "" if isinstance(table, LabelledTable) else "Y is ±1 with mean f/max|f|"

    def judge(statement: Statement, eps: float, information: float) -> Part:
        useless = table.label_variance().value / unit - ROUNDOFF
        return statement.judge(known(eps_x=eps / unit, information_x=information), ROUNDOFF, "", useless, note)

    of_x, of_z = judge(for_x, table.eps_x().value, q.information_x), judge(for_z, table.eps_z().value, q.information_z)
    details = {"information_x": float(q.information_x), "information_z": float(q.information_z)}
    return [decision.headline(of_x), of_z], details


def sign_in_z(mean: float = 1.0) -> Table:
    """X is a constant, Z a fair sign, and Y a sign with the mean `mean`·Z. By default ε_X is 1, and I is log 2."""
    same, other = (1 + mean) / 2, (1 - mean) / 2
    return LabelledTable([[0.5, 0.5]], values=[-1, 1], law=[[[same, other], [other, same]]])


_MODERATE = tuple(Case(family, partial(toys.moderate, family)) for family in toys.FAMILY_NAMES)
_WHY_VACUOUS = "it holds on the printed form's counterexample, where X is no better than a constant"

INFORMATION = Claim(
    name="information",
    statement="ε_X ≤ 2·I(Y; Z | X) for Y in [−1, 1]",
    source=f"after Tao 2006 and Ahlswede 2007; it repairs a remark on page 3 of {PAPER_A}",
    assumptions="Y in [−1, 1], to which it is rescaled; a table of the views",
    false_twins={"1.9": _REMARK.but("ε_X ≤ 1.9·I(Y; Z | X)", 1.9)},
    run=run,
    cases=(
        *_MODERATE,
        Case("sign in z", sign_in_z, expected=Verdict.VACUOUS, why=_WHY_VACUOUS),
        Case("faint sign", partial(sign_in_z, 0.2), twin="1.9"),
    ),
    bounds=(_REMARK,),
)

INFORMATION_PRINTED = Claim(
    name="information-printed",
    statement="ε_X ≤ ½·I(Y; Z | X) for Y in [−1, 1]",
    source=f"{PAPER_A}, the remark on page 3, which credits Wu and Verdú; the ½ is right for Y in [0, 1]",
    assumptions=INFORMATION.assumptions,
    run=run,
    cases=(Case("sign in z", sign_in_z), *_MODERATE),
    bounds=(_REMARK.but("ε_X ≤ 0.5·I(Y; Z | X)", 0.5),),
    repaired_by="information",
)
