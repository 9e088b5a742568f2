"""An inequality, written once."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from numbers import Real
from typing import Any

from topicsim import Estimate
from topicsim.data import Floats
from topicsim.estimate import has_no_upper_limit, unbounded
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
    the statement is then made only where their left ≤ right.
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

        return replace(self, wording=wording, sides=sides, constant=constant or self.constant, remark=remark)

    def worded(self, constant: float | None) -> str:
        if constant is None or constant == self.constant:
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

    def estimates(self, q: Quantities) -> tuple[Estimate, Estimate]:
        return estimate_of(lambda q: self.scaled(q)[0], q), estimate_of(lambda q: self.scaled(q)[1], q)

    def limit(self, q: Quantities) -> float:
        """The right side alone."""
        return float(self.scaled(as_numbers(q))[1])

    def spans(self, q: Measurement, pinned: Estimate | None = None) -> tuple[Span, Span]:
        """Where each side lies, as the sampled quantities, but for the `pinned` one, range over their intervals."""
        used: list[Span] = []

        def evaluated(sure: bool) -> list[tuple[float, float]]:
            def interval(name: str, found: Estimate) -> Exact:
                used.append(span := Span.of(found.value, found.value) if found is pinned else q.budget.span(found))
                ends = (min(max(end, _floor(name), -_ENDLESS), _ENDLESS) for end in (span.sure if sure else span[:2]))
                return Exact(*map(Fraction, ends))

            return [
                (_float(side.low), _float(side.high)) for side in map(Exact.of, self.scaled(as_numbers(q, interval)))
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
        on_both_sides: Estimate | None = None,
    ) -> Part:
        """Sampled quantities go through the formula as intervals. `where` stands before the part's name.

        `on_both_sides` is a quantity that cancels from left − right, so that its error does not count.
        """
        name, (left, right) = f"{where}: {self.wording}" if where else self.wording, self.estimates(q)
        if left.exact and right.exact:
            return decision.bound(name, left, right, tolerance, vacuous_from=float(vacuous_from), note=note)
        assert isinstance(q, Measurement)
        ceiling = q.budget.span(Estimate(0) + vacuous_from)
        try:
            spans, gap = self.spans(q), Span.minus(*self.spans(q, on_both_sides)) if on_both_sides else None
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
    """A function of the quantities. Each one's standard error is passed through it, and they are added."""
    used: dict[Estimate, None] = {}

    def with_raised(raised: Estimate | None, step: float = 0.0) -> float:
        def number(name: str, found: Estimate) -> float:
            used[found] = None
            return max(_floor(name), found.value) + (step if found == raised else 0.0)

        return float(formula(as_numbers(q, number)))

    value = with_raised(None)
    stderr = sum(abs(with_raised(term, term.stderr) - value) for term in list(used) if math.isfinite(value))
    found = Estimate(value, stderr, min((term.n_samples for term in used if term.n_samples), default=0))
    endless = [term for term in used if has_no_upper_limit(term)]
    return unbounded(found) if any(with_raised(term, max(term.value, 1.0)) > value for term in endless) else found


def product(first: Any, second: Any) -> Any:
    """0 if either factor is, even where the other is infinite."""
    return 0.0 if any(isinstance(factor, Real) and factor == 0 for factor in (first, second)) else first * second


def odds_factor(q: Any) -> Any:
    """(1+G)⁴. A product overflows to infinity, where a power would raise."""
    return math.prod([1 + q.odds_bound] * 4)


def _float(value: Fraction) -> float:
    return float(value) if abs(value) < _ENDLESS / 1e20 else math.copysign(math.inf, 1 if value > 0 else -1)


def _floor(name: str) -> float:
    return -math.inf if name == "label_mean" else 0.0


def _is_number(value: object) -> bool:
    return isinstance(value, Exact | Real) and not isinstance(value, bool)
