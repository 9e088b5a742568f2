"""An inequality, written once."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from numbers import Real
from typing import Any

from topicsim import Estimate
from topicsim.data import Floats
from topicsim.estimate import Tail, Tails
from verify.core import decision
from verify.core.exact import Exact, Undecided
from verify.core.intervals import Budget, Span
from verify.core.measurement import Measurement
from verify.core.quantities import Inputs, Quantities
from verify.core.result import Part, Verdict
from verify.core.shapes import EVERY_SHAPE, Shape

Sides = tuple[Any, Any]
LIKELY = "with probability 1 − δ, "
# Exact numbers are finite, so this stands for a limit that is not. No quantity in float64 is much larger.
_ENDLESS = 1e300


class TooFewViews(ValueError):
    """An index is past the end on this table, as that of a third canonical correlation is on 3 × 3."""


@dataclass(frozen=True)
class Statement:
    """`sides` maps named quantities to (left, right), and `wording` says that left ≤ right.

    A check measures those quantities from a model's own methods, and a search takes them from `Quantities`: two
    routes to one formula. `terms` gives the search any that `Quantities` lacks, and it moves through `shapes`.
    `constant` is the factor that the right side has in front, of which the sharpest is sought.
    With `lends_critic`, a witness's critic is also put through the whole claim. `assumes` gives two more sides, and
    the statement is then made only where their left ≤ right. `gap` is left − right in other terms, in which what
    the sides share has cancelled: a sample can then decide a bound that has little slack.
    """

    name: str
    wording: str
    sides: Callable[[Any], Sides]
    constant: float = 1.0
    shapes: tuple[Shape, ...] = EVERY_SHAPE
    terms: Callable[[Quantities, Inputs], Mapping[str, Any]] | None = None
    remark: str = ""
    lends_critic: bool = True
    assumes: Callable[[Any], Sides] | None = None
    gap: Callable[[Any], Any] | None = None

    @property
    def assumption(self) -> "Statement | None":
        if self.assumes is None:
            return None
        return Statement(self.name, f"the assumption of {self.wording}", self.assumes, 1.0, self.shapes, self.terms)

    @property
    def statement(self) -> str:
        return f"{self.wording} ({self.remark})" if self.remark else self.wording

    def but(
        self, wording: str, constant: float | None = None, right: Callable[[Any], Any] | None = None, remark: str = ""
    ) -> "Statement":
        """A variant, such as a false twin, with another constant in front or another right side."""

        def sides(q: Any) -> Sides:
            left, own = self.scaled(q, constant)
            return left, own if right is None else right(q)

        stated = constant or self.constant
        return replace(self, wording=wording, sides=sides, constant=stated, remark=remark, gap=None)

    def worded(self, constant: float | Fraction | None) -> str:
        if constant is None or float(constant) == self.constant:
            return self.statement
        other = f"{float(constant):.15g}"
        change = f"its right side times {other}" if self.constant == 1 else f"{other} for {self.constant:g}"
        return f"{self.statement}, with {change}"

    def scaled(self, q: Any, constant: float | None = None) -> Sides:
        """Both sides, with `constant` in the place of the statement's own."""
        try:
            sides = self.sides(q)
        except (AttributeError, TypeError, IndexError) as error:
            kind = TooFewViews if isinstance(error, IndexError) else ValueError
            raise kind(f"the inequality {self.statement!r} cannot be evaluated: {error}") from error
        if not (isinstance(sides, tuple | list) and len(sides) == 2 and all(map(_is_number, sides))):
            raise ValueError(f"the inequality {self.statement!r} must return two numbers, its left and right sides")
        return sides[0], sides[1] if constant is None else sides[1] * constant / self.constant

    def evaluate(self, inputs: Inputs, constant: float | None = None) -> Sides:
        """Both sides on a model of the search."""
        q = Quantities(inputs)
        return self.scaled(q.given(**self.terms(q, inputs)) if self.terms else q.converted(q.with_axes), constant)

    def left(self, q: Any) -> Any:
        return self.scaled(q)[0]

    def right(self, q: Any) -> Any:
        return self.scaled(q)[1]

    def limit(self, q: Quantities) -> float:
        """The right side alone."""
        return float(self.right(as_numbers(q)))

    def spans(self, q: Measurement) -> tuple[Span, Span]:
        """Where each side lies, as the sampled quantities range over their intervals."""
        used: list[Span] = []

        def sides(sure: bool, endless: float) -> list[Exact]:
            def interval(name: str, found: Estimate) -> Exact:
                used.append(span := q.budget.span(found))
                ends = (min(max(end, _floor(name), -endless), endless) for end in (span.sure if sure else span[:2]))
                return Exact(*map(Fraction, ends))

            return [Exact.of(side) for side in self.scaled(as_numbers(q, interval))]

        def evaluated(sure: bool) -> list[tuple[float, float]]:
            """A huge number stands in for infinity. An end that moves when that number is halved is infinite."""
            first = sides(sure, _ENDLESS)
            is_endless = any(math.isinf(end) for span in used for end in span.sure)
            return [
                (_float(a.low) if a.low == b.low else -math.inf, _float(a.high) if a.high == b.high else math.inf)
                for a, b in zip(first, sides(sure, _ENDLESS / 2) if is_endless else first, strict=True)
            ]

        usual = sure = evaluated(sure=False)
        if any(span.sure != span[:2] for span in used):
            try:
                sure = evaluated(sure=True)
            except ArithmeticError:
                sure = [(-math.inf, math.inf)] * 2
        return Span(*usual[0], sure[0]), Span(*usual[1], sure[1])

    def judge(
        self,
        q: Quantities,
        tolerance: float,
        where: str = "",
        vacuous_from: float | Estimate = math.inf,
        note: str = "",
    ) -> Part:
        """Sampled quantities go through the formula as intervals. `where` stands before the part's name."""
        name = f"{where}: {self.wording}" if where else self.wording
        left, right = (_Propagated(side, q).estimate for side in (self.left, self.right))
        if left.exact and right.exact:
            return decision.bound(name, left, right, tolerance, vacuous_from=float(vacuous_from), note=note)
        assert isinstance(q, Measurement)
        ceiling = q.budget.span(Estimate(0) + vacuous_from)
        try:
            spans = self.spans(q)
            gap = Span.minus(*spans)
            if (paired := self.gap) and gap.high > tolerance >= gap.sure[0]:
                gap = replace(self, sides=lambda q: (paired(q), 0.0)).spans(q)[0]
        except ArithmeticError as reason:
            part = decision.bound(
                name, left, right, tolerance, interval=(-math.inf, math.inf), note=note, budget=q.budget
            )
            doubt = f"over the sampled intervals, {reason}" if isinstance(reason, Undecided) else part.note
            return replace(part, verdict=Verdict.INCONCLUSIVE, note=doubt)
        return decision.sampled_bound(name, left, right, spans, tolerance, ceiling, q.budget, note, gap)

    @property
    def share_name(self) -> str:
        """For a statement that is `LIKELY`: that the share of draws on which it fails is small."""
        return f"P({self.wording.removeprefix(LIKELY).replace(' ≤ ', ' > ')}) ≤ δ"

    def judge_share(
        self, draws: Floats, limit: float, delta: float, vacuous: bool, budget: Budget, note: str = ""
    ) -> Part:
        """`draws` are the left side's values, one for each draw of the landmarks."""
        failures, note = int((draws > limit).sum()), f"the bound is {limit:.4g}{note}"
        return decision.share(self.share_name, failures, len(draws), delta, vacuous, note, budget)


def as_numbers(q: Quantities, sampled: Callable[[str, Estimate], Any] | None = None) -> Quantities:
    """What a formula is given. `sampled` says what stands for a sampled quantity, if not its estimate."""

    def number(name: str, found: Any) -> Any:
        if not isinstance(found, Estimate):
            return q.with_axes(name, found)
        if found.exact:
            return q._float_type(found.value)
        return max(_floor(name), found.value) if sampled is None else sampled(name, found)

    return q.converted(number)


def estimate_of(formula: Callable[[Any], Any], q: Quantities) -> Estimate:
    """A function of the quantities that is never negative. What their samples may have missed passes through it too."""
    found = _Propagated(formula, q)
    if found.estimate.exact or math.isinf(found.estimate.value):
        return found.estimate
    tails = {False: Tail(), True: Tail()}  # by whether the function rises
    for term in found.terms:
        below, above = (term.tails or Tails()).below, (term.tails or Tails()).above
        for sign, tail in ((-1, below), (1, above)):
            endless = math.isinf(tail.reach)
            if change := found.change(term, sign * (max(term.value, 1.0) if endless else tail.reach)):
                reach, assumed = tails[change > 0]
                tails[change > 0] = Tail(reach + (math.inf if endless else abs(change)), assumed or tail.assumed)
    return found.estimate.with_tails(Tails(tails[False], tails[True], floor=0.0))


class _Propagated:
    """A function of the quantities. Each sampled one's standard error is passed through it, and they are added."""

    def __init__(self, formula: Callable[[Any], Any], q: Quantities) -> None:
        self._formula, self._q, self.terms = formula, q, dict[Estimate, None]()
        self._value = self._with_moved(None, 0.0)
        stderr = sum(abs(self.change(term, term.stderr)) for term in list(self.terms) if math.isfinite(self._value))
        self.estimate = Estimate(self._value, stderr, min((t.n_samples for t in self.terms if t.n_samples), default=0))

    def change(self, term: Estimate, step: float) -> float:
        return self._with_moved(term, step) - self._value

    def _with_moved(self, moved: Estimate | None, step: float) -> float:
        def number(name: str, found: Estimate) -> float:
            self.terms[found] = None
            return max(_floor(name), max(_floor(name), found.value) + (step if found == moved else 0.0))

        return float(self._formula(as_numbers(self._q, number)))


def product(first: Any, second: Any) -> Any:
    """0 if either factor is, even where the other is infinite."""
    return 0.0 if any(isinstance(factor, Real) and factor == 0 for factor in (first, second)) else first * second


def odds_factor(q: Any) -> Any:
    """(1+G)⁴. A product overflows to infinity, where a power would raise."""
    return math.prod([1 + q.odds_bound] * 4)


def _float(value: Fraction) -> float:
    return float(value) if abs(value) < _ENDLESS / 1e20 else math.copysign(math.inf, 1 if value > 0 else -1)


def _floor(name: str) -> float:
    """The least that a quantity can be. A sample may estimate a mean square as negative."""
    return -math.inf if name == "label_mean" or name.endswith(("_slack", "added_risk")) else 0.0


def _is_number(value: object) -> bool:
    return isinstance(value, Exact | Real) and not isinstance(value, bool)
