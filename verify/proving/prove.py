"""Prove or refute a bound for every distribution."""

import math
import textwrap
from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from fractions import Fraction
from pathlib import Path
from typing import Any, Literal

import numpy as np

from topicsim import Table
from topicsim.display import Displayed
from verify.checking import check, find_claim
from verify.core.claim import Claim
from verify.core.quantities import table_inputs
from verify.core.result import Verdict
from verify.core.statement import Statement
from verify.inequalities import inequality
from verify.proving import explaining
from verify.proving.certificates import certificate
from verify.proving.checker import check_certificate
from verify.proving.deciding import Decider, Undecided
from verify.proving.laws import Law
from verify.proving.sharpest import Limit, least_factor
from verify.proving.symbols import Outside
from verify.proving.tracing import traced
from verify.search import tightening
from verify.search.optimiser import UNDEFINED
from verify.search.tightening import check_constant, find_bound

_COLUMNS = 100
_TIGHTEN = "Use tighten to search for a counterexample."
_OUTCOMES = {"proved": "proved for every distribution", "refuted": "refuted", "unknown": "unknown"}


@dataclass(frozen=True, repr=False)
class Proof(Displayed):
    """What `prove` found. Printing it gives the proof, the counterexample or the reason why there is neither.

    `status` is "proved", with a `certificate`; "refuted", with a `counterexample`; or "unknown". `explanation` has the
    sentences that are printed. Every constant under `sharpest_interval` makes the bound false, and its upper end, if
    finite, makes it true. It is None outside the class, and for a statement with an assumption.
    """

    claim: str
    bound: str
    statement: str
    constant: float
    status: Literal["proved", "refuted", "unknown"]
    explanation: tuple[str, ...]
    sharpest_interval: tuple[Limit, Limit] | None = None
    certificate: dict[str, Any] | None = None
    counterexample: Table | None = field(default=None, compare=False)
    _given_constant: bool = False

    @property
    def sharpest_constant(self) -> Fraction | float | None:
        """The least factor that could stand in front of the right side, in the place of `constant`.

        A Fraction is exact. A float is the upper end of `sharpest_interval`, which is infinite if none would do.
        """
        if self.sharpest_interval is None:
            return None
        low, high = self.sharpest_interval
        if low == high or high == math.inf:
            return high
        return float(high) if Fraction(repr(float(high))) >= high else math.nextafter(float(high), math.inf)

    def as_file(self) -> str:
        """The certificate, or the counterexample as a model file."""
        if (table := self.counterexample) is not None:
            constant = self.constant if self._given_constant else None
            document = {"family": "table", "joint": table.joint.tolist(), "f": table.f.tolist()}
            return tightening.text(tightening.labelled(document, self.claim, self.bound, constant))
        if self.certificate is None:
            raise ValueError(f"{self.statement!r} is neither proved nor refuted, so there is nothing to save")
        return tightening.text(self.certificate)

    def save(self, path: str | Path) -> None:
        """Write the certificate for `topic-verify prove --check`, or the counterexample for `run --model`."""
        tightening.save(self.as_file(), path)

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON. The ends of the interval are strings, such as "5/4" and "inf"."""
        table, sharpest = self.counterexample, self.sharpest_constant
        return self._rows()[0] | {
            "sharpest_constant": "inf" if sharpest == math.inf else _plain(sharpest),
            "sharpest_interval": self.sharpest_interval and [*map(str, self.sharpest_interval)],
            "explanation": list(self.explanation),
            "certificate": self.certificate,
            "counterexample": table and {"joint": table.joint.tolist(), "f": table.f.tolist()},
        }

    def __str__(self) -> str:
        lines = [textwrap.fill(self._summary(), _COLUMNS, subsequent_indent="    ", break_on_hyphens=False)]
        for number, step in enumerate(self.explanation, 1):
            head = f"  {number}. " if self.status == "proved" else "  "
            for line in step.splitlines():
                lines += textwrap.wrap(line, _COLUMNS, initial_indent=head, subsequent_indent=(head := " " * len(head)))
        return "\n".join(lines)

    def _summary(self) -> str:
        return f"{self.claim}: {self.statement}: {_OUTCOMES[self.status]}.{self._sharpest_in_words()}"

    def _rows(self) -> list[dict[str, Any]]:
        names, sharpest = ("claim", "bound", "statement", "constant", "status"), self.sharpest_constant
        return [{name: getattr(self, name) for name in names} | {"sharpest_constant": _plain(sharpest)}]

    def _notes(self) -> tuple[str, ...]:
        return tuple(line for step in self.explanation for line in step.splitlines())

    def _sharpest_in_words(self) -> str:
        if self.sharpest_interval is None:
            return ""
        low, high = self.sharpest_interval
        if high == math.inf:
            return f" No constant{'' if low == high else f' under {_decimal(low, ROUND_FLOOR)}'} would do."
        ends = f"between {_decimal(low, ROUND_FLOOR)} and {_decimal(high, ROUND_CEILING)}"
        size = f"is {high}" if low == high else f"lies {ends}"
        if self.constant == 1:
            return f" The least factor by which the right side could be multiplied {size}."
        return f" The sharpest constant, in the place of {self.constant:.15g}, {size}."


def prove(claim: str | Claim, bound: str | None = None, *, constant: float | Fraction | None = None) -> Proof:
    """Decide one of the claim's bounds (the first by default) for every distribution of two views and a label.

    It can decide sums of rational multiples of mean squares, such as `q.risk(h)`, `q.mean_square(h)` and
    `q.label_variance`, and of `q.eps`, where h is built from `q.f` by sums, multiples, `q.given_x` and `q.given_z`.
    The right side may add one root of a product of two mean squares. Anything else is "unknown".
    A float means the decimal that it prints as. `constant` replaces the bound's own.

    >>> import verify
    >>> proof = verify.prove("redundancy", bound="surrogate")
    >>> proof.statement, proof.status, proof.sharpest_constant
    ('risk(μ) ≤ 4ε', 'proved', Fraction(2, 1))
    """
    found = find_claim(claim)
    chosen = find_bound(found, bound, "prove")
    check_constant(constant)
    rounded = None if constant is None else float(constant)
    stated = chosen.constant if constant is None else constant
    proof = Proof(found.name, chosen.name, chosen.worded(rounded), float(stated), "unknown", ())
    try:
        own = traced(chosen)
    except OverflowError as error:
        raise ValueError(f"no answer on {chosen.statement!r}: one of its sides overflows float64") from error
    except Outside as term:
        if chosen.terms is None:
            _refuse_mistakes(chosen)
        return replace(proof, explanation=(f"The prover cannot follow {term}. {_TIGHTEN}",))
    unit = Fraction(str(chosen.constant))
    if chosen.assumes is None:
        low, high = least_factor(own)
        proof = replace(proof, sharpest_interval=(low * unit, high * unit))
    asked = own.scaled(Fraction(1), (Fraction(str(stated)) / unit) ** (2 if own.squared else 1))
    decider = Decider(asked)
    try:
        outcome = decider.decide(Fraction(1))
    except Undecided:
        reason = "No weights on ε_X and ε_Z were found that prove it, and no distribution that breaks it."
        return replace(proof, explanation=(f"{reason} {_TIGHTEN}",))
    if isinstance(outcome, Law):
        return _refuted(replace(proof, _given_constant=constant is not None), chosen, decider, outcome)
    check_certificate(written := certificate(asked, outcome))
    steps = ["The assumption is not needed."] * (chosen.assumes is not None) + [*explaining.proof_steps(asked, outcome)]
    return replace(proof, status="proved", explanation=tuple(steps), certificate=written)


def _refuse_mistakes(bound: Statement) -> None:
    """A misspelt quantity is bad input, and not a term outside the class."""
    table = Table(np.full((8, 8), 1 / 128) + np.eye(8) / 16, np.arange(64).reshape(8, 8) % 7)
    with np.errstate(all="ignore"), suppress(*UNDEFINED):
        bound.evaluate(table_inputs(table, n_landmarks=4, delta=0.5))


def _refuted(proof: Proof, bound: Statement, decider: Decider, first: Law) -> Proof:
    """A refutation stands only if `check` sees it too, by its own route and in float64."""
    claim = inequality(proof.statement, assumes=bound.assumes)(lambda q: bound.scaled(q, proof.constant))
    needed = proof.sharpest_interval[0] / Fraction(str(proof.constant)) if proof.sharpest_interval else 1
    for law in decider.counterexamples(first, (1 + Fraction(min(needed, 3))) / 2):
        table = law.table()
        part = check(claim, table, progress=False).parts[0]
        if part.verdict == Verdict.VIOLATED:
            sides = f"There the left side is {part.left:.8g}, and the right {part.right:.8g}."
            return replace(
                proof, status="refuted", counterexample=table, explanation=(f"Take {explaining.described(law)}.", sides)
            )
    if bound.assumes is not None:
        return replace(proof, explanation=(f"It needs its assumption, which the prover cannot use. {_TIGHTEN}",))
    reason = (
        "As written it is false, but by too little for float64 to show on a table. A float means the decimal that it "
        "prints as, so write 4 * q.eps / 3 or Fraction(4, 3) * q.eps, and not 4 / 3 * q.eps."
    )
    return replace(proof, explanation=(reason,))


def _decimal(value: Limit, rounding: str) -> str:
    return f"{Context(12, rounding).divide(*Fraction(value).as_integer_ratio()).normalize():f}"


def _plain(value: Limit | None) -> float | None:
    return None if value is None else float(value)
