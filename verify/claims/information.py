"""Redundancy is at most a constant times a conditional mutual information.

Setting: any two views, and Y rescaled to [−1, 1]. Where only f is known, Y is taken to be ±1 with that mean,
    which is the hardest label that has it.
Statement: ε_X ≤ 2·I(Y; Z | X), in nats, and ε_Z ≤ 2·I(Y; X | Z).
Tight: yes, for a nearly fair sign that Z barely moves.
Source: Pinsker's inequality, after Tao (2006) and Ahlswede (2007). It repairs the constant in a remark of Tosh,
    Krishnamurthy and Hsu (ALT 2021), page 3.

>>> import topicsim, verify
>>> print(verify.check("information", topicsim.with_redundancy(0.1)).verdict)
holds
"""

from functools import partial

from topicsim import Table
from topicsim.population.table import LabelledTable
from topicsim.roundoff import ROUNDOFF
from verify.core import decision
from verify.core.assumptions import Subject, table_for
from verify.core.claim import PAPER_A, Case, CheckRequest, Claim, Findings
from verify.core.quantities import Quantities, known, table_inputs
from verify.core.result import Verdict
from verify.core.shapes import TABLES
from verify.core.statement import Statement
from verify.problems import toys


def counterexample() -> Table:
    """Y = Z is a fair sign and X a constant: ε_X is 1, and the information log 2."""
    return LabelledTable([[0.5, 0.5]], values=[-1, 1], law=[[[1, 0], [0, 1]]])


REMARK = Statement("remark", "ε_X ≤ 2·I(Y; Z | X)", lambda q: (q.eps_x, 2 * q.information_x), 2, TABLES)
_SWAPPED = str.maketrans("XZ", "ZX")


def judge(statement: Statement, subject: Subject) -> Findings:
    table = table_for(subject)
    q = Quantities(table_inputs(table))
    unit = float(q.label_bound) ** 2 or 1.0
    note = "" if isinstance(table, LabelledTable) else "Y is ±1 with mean f/max|f|"
    details = {"information_x": float(q.information_x), "information_z": float(q.information_z)}
    useless = table.label_variance().value / unit - ROUNDOFF
    of_x, of_z = (
        stated.judge(known(eps_x=eps.value / unit, information_x=information), ROUNDOFF, "", useless, note)
        for stated, eps, information in (
            (statement, table.eps_x(), details["information_x"]),
            (statement.but(statement.wording.translate(_SWAPPED)), table.eps_z(), details["information_z"]),
        )
    )
    return [decision.headline(of_x), of_z], details


def run(request: CheckRequest) -> Findings:
    return judge(request.bounds["remark"], request.subject)


def _faint_sign() -> Table:
    return LabelledTable([[0.5, 0.5]], values=[-1, 1], law=[[[0.6, 0.4], [0.4, 0.6]]])


CLAIM = Claim(
    name="information",
    statement="ε_X ≤ 2·I(Y; Z | X) for Y in [−1, 1]",
    source=f"after Tao 2006 and Ahlswede 2007; it repairs a remark on page 3 of {PAPER_A}",
    assumptions="Y in [−1, 1], to which it is rescaled; a table of the views",
    false_twins={"1.9": REMARK.but("ε_X ≤ 1.9·I(Y; Z | X)", 1.9)},
    run=run,
    cases=(
        *(Case(family, partial(toys.moderate, family)) for family in toys.FAMILY_NAMES),
        Case(
            "sign in z",
            counterexample,
            expected=Verdict.VACUOUS,
            why="it holds on the printed form's counterexample, where X is no better than a constant",
        ),
        Case("faint sign", _faint_sign, twin="1.9"),
    ),
    bounds=(REMARK,),
)
