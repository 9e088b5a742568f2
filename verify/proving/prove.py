"""`prove`: prove or refute a bound for every distribution, with a certificate and an explanation in words."""

import math
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Literal

import numpy as np

from topicsim import Table
from topicsim.display import Displayed
from verify.checking import check, find_claim
from verify.core.claim import Claim
from verify.core.exact import Exact, rounded_down
from verify.core.quantities import table_inputs
from verify.core.result import Verdict
from verify.core.statement import Statement
from verify.inequalities import inequality
from verify.output.plain import plain
from verify.proving import checker, signs, wording
from verify.proving.formula import Formula, UnsupportedTerm
from verify.proving.identity import sharpest, shortest
from verify.proving.signs import Decider, Inequality, Law, Limit
from verify.proving.tracing import trace
from verify.search.tighten import UNDEFINED, check_constant, find_bound, tighten
from verify.search.witness import Confirmed, json_text, save_json, witness_document

_LINE_WIDTH = 100
# The widest interval, relative to its upper end, for which that end is given as the sharpest constant.
_WIDEST = 1e-6
_TIGHTEN = "Use tighten to search for a counterexample."
_NAMES = {"joint": "P(x, z)", "f": "f", "n_landmarks": "M", "delta": "δ", "odds_factor": "ĝ/g*"}
_SIDES = "There the left side is {:.8g}, and the right {:.8g}."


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
        None if the statement has an assumption, or if it is outside the decidable class and no constant is proved.
    certificate : dict or None
        If proved, the data that `check_certificate` verifies.
    counterexample : topicsim.Table or None
        If refuted, a table of at most 4 × 4 on which the bound fails, with the M, δ and critic in `settings`.
    lemmas : tuple of str
        If proved, the names of the lemmas that the proof takes on trust. The manual proves each of them.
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
    lemmas: tuple[str, ...] = ()
    # The explanation with its formulas marked, and what a counterexample has beside its table, as in a model file.
    _steps: tuple[str, ...] = ()
    _witness: dict[str, Any] | None = None

    @property
    def sharpest_constant(self) -> Fraction | float | None:
        """The least factor that could stand in front of the right side, in the place of `constant`.

        A Fraction is exact. A float is the upper end of `sharpest_interval`, which is infinite if none would do,
        or none up to at least 10¹². It is None unless real distributions come within one part in a million of that end.
        """
        if self.sharpest_interval is None:
            return None
        low, high = self.sharpest_interval
        if low == high or high == math.inf:
            return high
        if high - low > _WIDEST * high:
            return None
        return float(high) if Fraction(repr(float(high))) >= high else math.nextafter(float(high), math.inf)

    @property
    def settings(self) -> dict[str, Any]:
        """Those of `n_landmarks`, `delta` and `critic` that the counterexample needs, as keywords for `check`."""
        found = dict(self._witness or {})
        if self.counterexample is not None and "odds_factor" in found:
            odds = self.counterexample.odds() * found.pop("odds_factor")
            found["critic"] = SimpleNamespace(odds=lambda x, z: odds[np.ix_(x.argmax(axis=1), z.argmax(axis=1))])
        return found

    def to_latex(self) -> str:
        """Return the statement and its proof as a piece of a LaTeX document, which needs no package.

        Raises
        ------
        ValueError
            If the status is not "proved".
        """
        if not self._steps:
            raise ValueError(f"there is no proof of {self.statement!r} to write: this release must first say 'proved'")
        return wording.latex(self._steps)

    def as_file(self) -> str:
        """Return the text that `save` writes: the certificate, or the counterexample as a model file."""
        if (table := self.counterexample) is not None:
            constant = self.constant if self._given_constant else None
            document = {"family": "table", "joint": table.joint.tolist(), "f": table.f.tolist()}
            document["witness"] = self._witness or {}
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
        table = self.counterexample
        return dict(plain(self._rows()[0])) | {
            "sharpest_interval": self.sharpest_interval and [*map(str, self.sharpest_interval)],
            "explanation": list(self.explanation),
            "lemmas": list(self.lemmas),
            "certificate": self.certificate,
            "counterexample": table and {"joint": table.joint.tolist(), "f": table.f.tolist(), **(self._witness or {})},
        }

    def __str__(self) -> str:
        lines = [textwrap.fill(self._summary(), _LINE_WIDTH, subsequent_indent="    ", break_on_hyphens=False)]
        for number, step in enumerate(self.explanation, 1):
            head = f"  {number}. " if self.status == "proved" else "  "
            for line in step.splitlines():
                indent = " " * (len(head) + 4 * line.startswith(" "))
                lines += textwrap.wrap(line, _LINE_WIDTH, initial_indent=head, subsequent_indent=indent)
                head = " " * len(head)
        return "\n".join(lines)

    def _summary(self) -> str:
        name = "" if self.claim == "<lambda>" else f"{self.claim}: "
        outcome = _proved_from(self.lemmas) if self.status == "proved" else self.status
        return f"{name}{self.statement}: {outcome}.{self._sharpest_in_words()}"

    def _rows(self) -> list[dict[str, Any]]:
        names, sharpest = ("claim", "bound", "statement", "constant", "status"), self.sharpest_constant
        row = {name: getattr(self, name) for name in names}
        return [row | {"sharpest_constant": None if sharpest is None else float(sharpest)}]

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

    It decides sums of rational multiples of `q.eps` and of mean squares, such as `q.risk(h)`, where h is built from
    `q.f` by sums, multiples, `q.given_x` and `q.given_z`, and the right side may add one root. For a bound with
    landmarks or a critic it looks for an identity that writes right − left as a sum of squares and lemmas, and failing
    that for a counterexample. Anything else is "unknown". A float means the decimal that it prints as.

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
    >>> prove("redundancy", bound="headline").lemmas
    ('best_readout', 'plug_in')
    """
    found = find_claim(claim)
    chosen = find_bound(found, bound, "prove")
    check_constant(constant)
    stated, statement = chosen.constant if constant is None else constant, chosen.worded(constant)
    proof = Proof(found.name, chosen.name, statement, float(stated), "unknown", (), _given_constant=bool(constant))
    try:
        own = trace(chosen)
    except OverflowError as error:
        raise ValueError(f"no answer on {chosen.statement!r}: one of its sides overflows float64") from error
    except UnsupportedTerm as term:
        if chosen.terms is None:
            _refuse_mistakes(chosen)
        return replace(proof, explanation=(f"The prover cannot follow {term}. {_TIGHTEN}",))
    unit = Fraction(str(chosen.constant))
    if chosen.assumes is None and (limits := _least_factor(own, chosen)):
        proof = replace(proof, sharpest_interval=(limits[0] * unit, limits[1] * unit))
    outcome = _attempt(own.scaled(Fraction(str(stated)) / unit))
    if isinstance(outcome, _Proved):
        explanation = ["The assumption is not needed."] * (chosen.assumes is not None)
        explanation += [step.replace("$", "") for step in outcome._steps]
        return replace(proof, status="proved", explanation=tuple(explanation), **vars(outcome))
    return _searched(proof, found, chosen) if outcome is None else _refuted(proof, chosen, *outcome)


def check_certificate(certificate: dict[str, Any], claim: str | Claim | None = None, bound: str | None = None) -> str:
    """Check a certificate of `prove`, with code that shares nothing with the prover.

    Parameters
    ----------
    certificate : dict
        A proof's `certificate`, or the JSON that its `save` wrote.
    claim : str or Claim, optional
        A name in `CLAIMS`, or the result of `inequality`. The certificate must then prove just that claim's bound.
    bound : str, optional
        The name of one of the claim's bounds. By default, any of them will do.

    Returns
    -------
    str
        The inequality that the certificate proves for every distribution, and the lemmas that it takes on trust.

    Raises
    ------
    ValueError
        If the certificate is malformed, too large, does not prove its inequality, or does not match the claim.

    Examples
    --------
    >>> check_certificate(prove("redundancy", "surrogate").certificate)
    '1·E[(-1·f + 1·XZf)²] ≤ 4·ε'
    """
    if claim is None:
        if bound is not None:
            raise ValueError("bound names a bound of a claim, so give the claim too")
        return checker.check(certificate)
    found = find_claim(claim)
    chosen = find_bound(found, bound, "prove")
    proved = checker.check(certificate)
    for each in found.bounds if bound is None else [chosen]:
        with suppress(UnsupportedTerm, ValueError):
            return f"{checker.check(certificate, trace(each).code())}. It matches {each.statement}"
    raise ValueError(f"the certificate does not match {found.name} {bound or 'in any bound'}: it proves {proved}")


def standing(bound: Statement) -> str:
    """Whether the bound is proved, and from what, as `list` and the catalogue say it."""
    with suppress(UnsupportedTerm):
        if isinstance(found := _attempt(trace(bound)), _Proved):
            return _proved_from(found.lemmas)
    return "only checked"


def _proved_from(lemmas: tuple[str, ...]) -> str:
    return f"proved from these lemmas: {', '.join(lemmas)}" if lemmas else "proved for every distribution"


@dataclass(frozen=True)
class _Proved:
    """The attributes that a proof gives to a `Proof`."""

    certificate: dict[str, Any]
    lemmas: tuple[str, ...]
    _steps: tuple[str, ...]


def _attempt(formula: Formula) -> _Proved | tuple[Decider, Law] | None:
    """A checked proof, or a law that breaks the formula, or neither.

    Two fair signs come first, since they decide their class. An identity is easier to read, so it is the proof shown
    wherever one is found, and then both have been through the checker.
    """
    by_signs, opening = None, wording.opening(formula)
    if decidable := Inequality.of(formula):
        decider = Decider(decidable)
        if isinstance(cases := decider.decide(Fraction(1)), Law):
            return decider, cases
        if cases:
            checker.check(written := signs.certificate(decidable, cases), formula.code())
            by_signs = _Proved(written, ("two_subspaces",), (opening, *wording.sign_steps(decidable, cases)))
    with suppress(checker.TooLarge):
        if identity := shortest(formula):
            lemmas = tuple(checker.check_identity(written := identity.certificate()))
            steps = opening, *wording.identity_steps(identity, lemmas)
            return _Proved(by_signs.certificate if by_signs else written, lemmas, steps)
    return by_signs


def _least_factor(formula: Formula, bound: Statement) -> tuple[Limit, Limit] | None:
    """Limits on the least true factor on the right. A real law gives the lower one, and a proof the upper."""

    def unsquared(limit: Any) -> Exact:
        return Exact(limit).sqrt() if formula.squared else Exact(limit)

    if decidable := Inequality.of(formula):
        low, high = signs.least_factor(decidable)
        return low if low == math.inf else unsquared(low).low, high if high == math.inf else unsquared(high).high
    with suppress(checker.TooLarge):
        if identity := sharpest(formula):
            checker.check(identity.certificate())
            return _largest_ratio(bound), unsquared(identity.formula.factor).high
    return None


def _extreme_laws(t: Any, many: int) -> Iterator[dict[str, Any]]:
    """Laws of two fair signs X and Z on which the catalogue's bounds become tight as t falls to 0 and `many` grows."""

    def law(rho: Any, f: list[list[int]], n_landmarks: int, odds_factor: list[Any]) -> dict[str, Any]:
        joint = [[(1 + rho) / 4, (1 - rho) / 4], [(1 - rho) / 4, (1 + rho) / 4]]
        witness = {"n_landmarks": n_landmarks, "delta": 0.5, "odds_factor": [odds_factor] * 2}
        return {"family": "table", "joint": joint, "f": f, "witness": witness}

    one = [[1, 1], [1, 1]]
    yield law(0, [[2, 0], [0, -2]], many, [1, 1])  # f = X + Z costs 2ε however many landmarks there are
    yield law(t, one, 1, [1, 1])  # f = 1 costs nearly all of σ² with one landmark
    yield law(0, one, many, [1 + t, 1 + t])  # a critic that is too large by one factor
    yield law(0, [[1, -1], [1, -1]], many, [1 + t, 1 - t])  # a critic whose error follows f = Z


def _largest_ratio(bound: Statement) -> Fraction:
    """The most that the extreme laws need. A linear programme shows only what its lemmas imply."""
    ratio = Fraction(0)
    for document in _extreme_laws(Fraction(1, 10**15), 10**30):
        with suppress(*UNDEFINED):
            if (sides := Confirmed.on(bound, document, None)).right.high > 0:
                ratio = max(ratio, sides.left.low / sides.right.high)
    return ratio if ratio.denominator < 10**12 else Fraction(rounded_down(ratio))


def _searched(proof: Proof, claim: Claim, bound: Statement) -> Proof:
    """Look for a table on which the bound certainly fails: among the extreme laws, and by a short search."""

    def documents() -> Iterator[dict[str, Any]]:
        yield from (law for t, many in ((0.5, 4), (0.1, 100), (0.001, 10**4)) for law in _extreme_laws(t, many))
        with suppress(ValueError):  # the assumption needs floats, or no model that was tried meets it
            yield tighten(claim, bound.name, constant=proof.constant, family="table", starts=2, size=2).witness
        yield from _extreme_laws(1e-7, 10**16)  # last, since float64 can hardly confirm these

    # A counterexample is a table of f, so a model that needs the whole law of Y for its assumption cannot be one.
    for document in (each for each in documents() if "f" in each):
        with suppress(*UNDEFINED):
            sides = Confirmed.on(bound, document, None if proof.constant == bound.constant else proof.constant)
            if sides.refutes:
                break
    else:
        reason = "No identity in the prover's lemmas was found, and a short search found no counterexample."
        return replace(proof, explanation=(f"{reason} Use tighten for a longer one.",))
    table, settings = Table(document["joint"], document["f"]), document["witness"]
    settings = {key: value for key, value in settings.items() if key in sides.read}
    model = ", ".join(f"{_NAMES[key]} = {value}" for key, value in (document | settings).items() if key in _NAMES)
    explanation = f"Take {model}.", _SIDES.format(sides.left.middle, sides.right.middle)
    return replace(proof, status="refuted", counterexample=table, explanation=explanation, _witness=settings)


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
            explanation = f"Take {wording.describe_law(law)}.", _SIDES.format(part.left, part.right)
            return replace(proof, status="refuted", counterexample=table, explanation=explanation)
    if bound.assumes is not None:
        return replace(proof, explanation=(f"It needs its assumption, which the prover cannot use. {_TIGHTEN}",))
    reason = (
        "As written it is false, but by too little for float64 to show on a table. A float means the decimal that it "
        "prints as, so write 4 * q.eps / 3 or Fraction(4, 3) * q.eps, and not 4 / 3 * q.eps."
    )
    return replace(proof, explanation=(reason,))


def _decimal(value: Limit, rounding: str) -> str:
    return f"{Context(12, rounding).divide(*Fraction(value).as_integer_ratio()).normalize():f}"
