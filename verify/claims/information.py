"""Redundancy is at most a constant times a conditional mutual information.

Setting: any two views, and Y rescaled to [−1, 1]. Where only f is known, Y is taken to be ±1 with that mean,
    which is the hardest label that has it.
Statement: ε_X ≤ 2·I(Y; Z | X), in nats, and ε_Z ≤ 2·I(Y; X | Z).
Tight: yes, for a nearly fair sign that Z barely moves.
Source: ours, by Pinsker's inequality; it repairs a remark of Tosh, Krishnamurthy and Hsu (ALT 2021), page 3.

>>> import topicsim, verify
>>> print(verify.check("information", topicsim.with_redundancy(0.1)).verdict)
holds
"""

from functools import partial

from topicsim import Estimate, Table
from topicsim.labelled import LabelledTable
from verify import judging, problems
from verify.claims.claim import PAPER_A, Case, Claim, Findings
from verify.quantities import Quantities, table_inputs
from verify.results import Verdict
from verify.search.bound import Bound
from verify.search.shapes import TABLES
from verify.subjects import Subject, table_of


def counterexample() -> Table:
    """Y = Z is a fair sign and X a constant: ε_X is 1, and the information log 2."""
    return LabelledTable([[0.5, 0.5]], values=[-1, 1], law=[[[1, 0], [0, 1]]])


def judge(subject: Subject, constant: float) -> Findings:
    table = table_of(subject, merge=True)
    q = Quantities(table_inputs(table))
    unit = float(q.label_bound) ** 2 or 1.0
    note = "" if isinstance(table, LabelledTable) else "Y is ±1 with mean f/max|f|"
    details = {"information_x": float(q.information_x), "information_z": float(q.information_z)}
    parts = [
        judging.bound(
            f"ε_{view} ≤ {constant:g}·I(Y; {other} | {view})",
            eps / unit,
            Estimate(constant * information),
            judging.ROUNDOFF,
            vacuous_from=table.label_variance().value / unit - judging.ROUNDOFF,
            note=note,
        )
        for view, other, eps, information in zip(
            "XZ", "ZX", (table.eps_x(), table.eps_z()), details.values(), strict=True
        )
    ]
    return [judging.headline(parts[0]), parts[1]], details


def run(subject: Subject, critic: None, seed: int, twin: str | None) -> Findings:
    return judge(subject, 1.9 if twin else 2)


def bound(constant: float) -> Bound:
    statement = f"ε_X ≤ {constant:g}·I(Y; Z | X)"
    return Bound("remark", statement, lambda q: (q.eps_x, constant * q.information_x), constant, TABLES)


def _faint_sign() -> Table:
    return LabelledTable([[0.5, 0.5]], values=[-1, 1], law=[[[0.6, 0.4], [0.4, 0.6]]])


_case = partial(Case, "information")

CLAIM = Claim(
    name="information",
    statement="ε_X ≤ 2·I(Y; Z | X) for Y in [−1, 1]",
    source=f"ours, by Pinsker's inequality; it repairs a remark on page 3 of {PAPER_A}",
    assumptions="Y in [−1, 1], to which it is rescaled; a table of the views",
    twins={"1.9": "ε_X ≤ 1.9·I(Y; Z | X)"},
    run=run,
    cases=(
        *(_case(family, partial(problems.moderate, family)) for family in problems.FAMILY_NAMES),
        _case(
            "sign in z",
            counterexample,
            expected=Verdict.VACUOUS,
            why="it holds on the printed form's counterexample, where X is no better than a constant",
        ),
        _case("faint sign", _faint_sign, twin="1.9"),
    ),
    bounds=(bound(2),),
)
