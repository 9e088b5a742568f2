"""`prove`: prove or refute a bound for every distribution, with a certificate and an explanation in words."""

import math
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from fractions import Fraction
from pathlib import Path
from typing import Any, Literal

import numpy as np
import sympy

from topicsim import Table
from topicsim.display import Displayed
from verify.checking import check, find_claim
from verify.core.claim import Claim
from verify.core.quantities import table_inputs
from verify.core.result import Verdict
from verify.core.statement import Statement
from verify.inequalities import inequality
from verify.proving.checker import check_certificate
from verify.proving.decision import Decider, Limit, NoDecision, ProofCase, least_factor
from verify.proving.inequality import (
    RHO,
    Function,
    Inequality,
    Law,
    Piece,
    Side,
    W,
    format_sum,
    square_name,
    tidy_first_sign,
)
from verify.proving.tracing import UnsupportedTerm, trace
from verify.search.tighten import UNDEFINED, check_constant, find_bound
from verify.search.witness import json_text, save_json, witness_document

_LINE_WIDTH = 100
_TIGHTEN = "Use tighten to search for a counterexample."
_OUTCOMES = {"proved": "proved for every distribution", "refuted": "refuted", "unknown": "unknown"}


@dataclass(frozen=True, repr=False)
class Proof(Displayed):
    """What `prove` found. Printing it gives the proof, the counterexample, or the reason why there is neither.

    Attributes
    ----------
    claim, bound : str
        The names of the claim and of its bound.
    statement : str
        The inequality, with the constant that was tried.
    constant : float
        The factor in front of the right side.
    status : {"proved", "refuted", "unknown"}
        The answer.
    explanation : tuple of str
        The steps of the proof, the description of the counterexample, or the reason for "unknown".
    sharpest_interval : (Fraction, Fraction), or None
        Every constant under the first makes the bound false, and the second makes it true. Either may be `math.inf`.
        None if the prover cannot follow the statement, or if the statement has an assumption.
    certificate : dict or None
        If proved, the data that `check_certificate` verifies.
    counterexample : topicsim.Table or None
        If refuted, a table of at most 4 × 4 on which `check` says "violated".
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
        """Return the text that `save` writes: the certificate, or the counterexample as a model file."""
        if (table := self.counterexample) is not None:
            constant = self.constant if self._given_constant else None
            document = {"family": "table", "joint": table.joint.tolist(), "f": table.f.tolist()}
            return json_text(witness_document(document, self.claim, self.bound, constant))
        if self.certificate is None:
            raise ValueError(f"{self.statement!r} is neither proved nor refuted, so there is nothing to save")
        return json_text(self.certificate)

    def save(self, path: str | Path) -> None:
        """Write the certificate for `topic-verify prove --check`, or the counterexample for `run --model`.

        Parameters
        ----------
        path : str or Path
            The file to write or replace. Its name must end in .json.

        Raises
        ------
        ValueError
            If the status is "unknown", since there is then nothing to save.
        """
        save_json(self.as_file(), path)

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON. The ends of the interval are strings, such as "5/4" and "inf"."""
        table, sharpest = self.counterexample, self.sharpest_constant
        return self._rows()[0] | {
            "sharpest_constant": "inf" if sharpest == math.inf else _float_or_none(sharpest),
            "sharpest_interval": self.sharpest_interval and [*map(str, self.sharpest_interval)],
            "explanation": list(self.explanation),
            "certificate": self.certificate,
            "counterexample": table and {"joint": table.joint.tolist(), "f": table.f.tolist()},
        }

    def __str__(self) -> str:
        lines = [textwrap.fill(self._summary(), _LINE_WIDTH, subsequent_indent="    ", break_on_hyphens=False)]
        for number, step in enumerate(self.explanation, 1):
            head = f"  {number}. " if self.status == "proved" else "  "
            for line in step.splitlines():
                lines += textwrap.wrap(
                    line, _LINE_WIDTH, initial_indent=head, subsequent_indent=(head := " " * len(head))
                )
        return "\n".join(lines)

    def _summary(self) -> str:
        return f"{self.claim}: {self.statement}: {_OUTCOMES[self.status]}.{self._sharpest_in_words()}"

    def _rows(self) -> list[dict[str, Any]]:
        names, sharpest = ("claim", "bound", "statement", "constant", "status"), self.sharpest_constant
        return [{name: getattr(self, name) for name in names} | {"sharpest_constant": _float_or_none(sharpest)}]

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
    """Prove or refute one bound of a claim, for every distribution of two views and a label.

    It can decide sums of rational multiples of `q.eps` and of mean squares, such as `q.risk(h)`, `q.mean_square(h)`
    and `q.label_variance`, where h is built from `q.f` by sums, multiples, `q.given_x` and `q.given_z`. The right side
    may add one root of a product of two mean squares. Anything else is "unknown". A float means the decimal that it
    prints as.

    Parameters
    ----------
    claim : str or Claim
        A name in `CLAIMS`, or the result of `inequality`.
    bound : str, optional
        The name of one of the claim's bounds. By default, its first.
    constant : float or Fraction, optional
        A constant to try in the place of the bound's own.

    Returns
    -------
    Proof
        The status, its certificate or counterexample, and the sharpest constant.

    Examples
    --------
    >>> proof = prove("redundancy", bound="surrogate")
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
        own = trace(chosen)
    except OverflowError as error:
        raise ValueError(f"no answer on {chosen.statement!r}: one of its sides overflows float64") from error
    except UnsupportedTerm as term:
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
    except NoDecision:
        reason = "No weights on ε_X and ε_Z were found that prove it, and no distribution that breaks it."
        return replace(proof, explanation=(f"{reason} {_TIGHTEN}",))
    if isinstance(outcome, Law):
        return _refuted(replace(proof, _given_constant=constant is not None), chosen, decider, outcome)
    check_certificate(written := certificate(asked, outcome))
    steps = ["The assumption is not needed."] * (chosen.assumes is not None) + [*_proof_steps(asked, outcome)]
    return replace(proof, status="proved", explanation=tuple(steps), certificate=written)


def _refuse_mistakes(bound: Statement) -> None:
    """Run the bound once on a table, so that a misspelt quantity raises an error and does not give "unknown"."""
    table = Table(np.full((8, 8), 1 / 128) + np.eye(8) / 16, np.arange(64).reshape(8, 8) % 7)
    with np.errstate(all="ignore"), suppress(*UNDEFINED):
        bound.evaluate(table_inputs(table, n_landmarks=4, delta=0.5))


def _refuted(proof: Proof, bound: Statement, decider: Decider, first: Law) -> Proof:
    """Report a counterexample only if `check`, by its own route and in float64, also finds the bound violated."""
    claim = inequality(proof.statement, assumes=bound.assumes)(lambda q: bound.scaled(q, proof.constant))
    needed = proof.sharpest_interval[0] / Fraction(str(proof.constant)) if proof.sharpest_interval else 1
    for law in decider.counterexamples(first, (1 + Fraction(min(needed, 3))) / 2):
        table = law.table()
        part = check(claim, table, progress=False).parts[0]
        if part.verdict == Verdict.VIOLATED:
            sides = f"There the left side is {part.left:.8g}, and the right {part.right:.8g}."
            return replace(
                proof, status="refuted", counterexample=table, explanation=(f"Take {_describe_law(law)}.", sides)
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


def _float_or_none(value: Limit | None) -> float | None:
    return None if value is None else float(value)


# The certificate. It holds no free text, so that the checker can verify every entry.

CERTIFICATE_VERSION = 1


def certificate(inequality: Inequality, cases: list[ProofCase]) -> dict[str, Any]:
    """The proof as the plain data that `check_certificate` reads."""
    root = (
        {"root": {"times": str(inequality.root), "of": [*map(_function, inequality.pair)]}} if inequality.root else {}
    )
    return {
        "format_version": CERTIFICATE_VERSION,
        "left": _side(inequality.left),
        "right": _side(inequality.right) | root,
        "cases": [_case(case) for case in cases],
    }


def _function(h: Function) -> dict[str, str]:
    return {word: str(weight) for word, weight in h}


def _side(side: Side) -> dict[str, Any]:
    squares = [{"times": str(weight), "of": _function(h)} for h, weight in side.squares]
    return {"squares": squares, "eps": str(side.eps)}


def _case(case: ProofCase) -> dict[str, Any]:
    slack = {
        name: [[str(coefficient), *powers] for powers, coefficient in entry.terms() if coefficient]
        for name, entry in case.slack._asdict().items()
    }
    return {"w": [*map(str, case.span)], "t": [*map(str, case.t)], "slack": slack}


# A proof, or a counterexample, in words.

_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_REDUCTION = (
    "E[· | X] and E[· | Z] are orthogonal projections. So, by Halmos's two-subspace theorem, right − left is never "
    "negative if it is not on two fair signs X and Z: for f = aX + bZ at each correlation 0 ≤ ρ ≤ 1, and for f = XZ "
    "and f = 1 at ρ = 0."
)


def _proof_steps(inequality: Inequality, cases: list[ProofCase]) -> Iterator[str]:
    first, second = (square_name(h) if h else "" for h in inequality.pair)
    right = [*_terms(inequality.right), (inequality.root, f"√({first}·{second})")]
    opening = "Squaring both sides, it is" if inequality.squared else "In mean squares, it is"
    yield f"{opening} {format_sum(_terms(inequality.left))} ≤ {format_sum(right)}."
    eps = inequality.right.eps - inequality.left.eps
    if inequality.root:
        yield (
            f"2√({first}·{second}) is the infimum over 0 < w < 1 of (w²·{first} + (1 − w)²·{second})/(w(1 − w)). "
            "Put that in its place, multiply by w(1 − w), and take every w."
        )
    if eps > 0:
        yield "ε is at least t·ε_X + (1 − t)·ε_Z for any t from 0 to 1, so put that in its place."
    elif eps < 0:
        yield "ε is t·ε_X + (1 − t)·ε_Z with t = 1 or t = 0, so take both."
    yield _REDUCTION
    for (low, high), (start, end), slack in cases:
        where = [f"{low} ≤ w ≤ {high}"] * (high - low < 1)
        where += [f"t = {start}" if start == end else f"t running evenly from {start} to {end}"] * bool(eps)
        aa, ab, bb = map(_factored, slack[:3])
        trace, determinant, product, constant = map(_factored, slack.conditions())
        opening = f"Take {', and '.join(where)}. " if where else ""
        yield (
            f"{opening}At f = aX + bZ it is A·a² + 2B·ab + C·b², where\n"
            f"  A = {aa}\n  B = {ab}\n  C = {bb}\n  A + C = {trace}\n  AC − B² = {determinant}\n"
            f"At f = XZ it is {product}, and at f = 1 it is {constant}. These two, A + C and AC − B² are never "
            "negative, as counting their real roots shows."
        )


def _describe_law(law: Law) -> str:
    texts = [_describe_piece(piece, math.sqrt(piece.weight * len(law.pieces))) for piece in law.pieces]
    return texts[0] if len(texts) == 1 else f"two equally likely laws, on separate values: {'; and '.join(texts)}"


def _describe_piece(piece: Piece, scale: float) -> str:
    views = f"X and Z fair signs with correlation {float(piece.rho or 0):.6g}"
    terms = zip((piece.a, piece.b), ("XZ", "1") if piece.rho is None else ("X", "Z"), strict=True)
    label = " + ".join(f"{weight * scale:.6g}·{name}".removeprefix("1·") for weight, name in terms if weight)
    return f"{views}, and f = {label.replace('+ -1·', '− ').replace('+ -', '− ')}"


def _terms(side: Side) -> list[tuple[Fraction, str]]:
    return [*((weight, square_name(h)) for h, weight in side.squares), (side.eps, "ε")]


def _factored(entry: sympy.Poly) -> str:
    """The polynomial as a product, with 1 − ρ² kept whole and each factor positive at w = ρ = ½."""
    if entry.is_zero:
        return "0"
    (w_power, rho_power), rest = entry.terms_gcd()
    (w_step, rho_step), rest = rest.deflate()
    constant, factors = rest.factor_list()
    parts = [(sympy.Poly(W), w_power), (sympy.Poly(RHO), rho_power)]
    for factor, power in factors:
        sign = -1 if factor.eval((Fraction(1, 2), Fraction(1, 2))) < 0 else 1
        constant *= sign**power
        parts.append(((sign * factor).as_expr(W**w_step, RHO**rho_step).as_poly(W, RHO), power))
    product = "·".join(_bracketed(part) + _superscript(power) for part, power in parts if power)
    return format_sum([(Fraction(constant), product)]) if product else str(constant)


def _bracketed(factor: sympy.Poly) -> str:
    terms = [
        (Fraction(weight), "".join(f"{gen}{_superscript(n)}" for gen, n in zip(factor.gens, powers, strict=True) if n))
        for powers, weight in reversed(factor.terms())
    ]
    text = " ".join(f"{'−' if c < 0 else '+'} {abs(c) if abs(c) != 1 or not name else ''}{name}" for c, name in terms)
    return f"({tidy_first_sign(text)})" if len(terms) > 1 else tidy_first_sign(text)


def _superscript(power: int) -> str:
    return "" if power == 1 else str(power).translate(_SUPERSCRIPTS)
