"""An inequality, written once."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

from topicsim import Estimate
from topicsim.data import Floats
from verify.measures import Exact, Inputs, Quantities, Readings
from verify.measures.readings import View
from verify.measures.viewed import WithViews
from verify.statements.shapes import EVERY_SHAPE, Shape
from verify.verdicts import Part, judging

Sides = tuple[Any, Any]
LIKELY = "with probability 1 − δ, "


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
            sides = self.sides(WithViews(q))
        except (AttributeError, TypeError, IndexError) as error:
            kind = TooFewViews if isinstance(error, IndexError) else ValueError
            raise kind(f"the inequality {self.statement!r} cannot be evaluated: {error}") from error
        if not (isinstance(sides, tuple | list) and len(sides) == 2 and all(map(_is_number, sides))):
            raise ValueError(f"the inequality {self.statement!r} must return two numbers, its left and right sides")
        return sides[0], sides[1] if constant is None else sides[1] * constant / self.constant

    def evaluate(self, inputs: Inputs, constant: float | None = None) -> Sides:
        """Both sides on a model of the search."""
        q = Quantities(inputs)
        if self.terms is None:
            return self.scaled(q, constant)
        own = self.terms(q, inputs)
        view = View(lambda name, learned: own[name] if name in own else getattr(q.learned if learned else q, name))
        return self.scaled(view, constant)

    def estimates(self, readings: Readings) -> tuple[Estimate, Estimate]:
        return readings.estimate(lambda q: self.scaled(q)[0]), readings.estimate(lambda q: self.scaled(q)[1])

    def limit(self, readings: Readings) -> float:
        """The right side alone."""
        return float(self.scaled(readings.view())[1])

    def judge(
        self,
        readings: Readings,
        tolerance: float,
        where: str = "",
        vacuous_from: float | Estimate = math.inf,
        note: str = "",
    ) -> Part:
        """Sampled quantities go through the formula as intervals. `where` stands before the part's name."""
        name = f"{where}: {self.wording}" if where else self.wording
        return readings.judge(name, self.scaled, tolerance, vacuous_from, note)

    @property
    def share_name(self) -> str:
        """For a statement that is `LIKELY`: that the share of draws on which it fails is small."""
        return f"P({self.wording.removeprefix(LIKELY).replace(' ≤ ', ' > ')}) ≤ δ"

    def judge_share(self, draws: Floats, limit: float, delta: float, vacuous: bool, note: str = "") -> Part:
        """`draws` are the left side's values, one for each draw of the landmarks."""
        failures = int((draws > limit).sum())
        return judging.share(self.share_name, failures, len(draws), delta, vacuous, f"the bound is {limit:.4g}{note}")


def product(first: Any, second: Any) -> Any:
    """0 if either factor is, even where the other is infinite."""
    return 0.0 if any(isinstance(factor, Real) and factor == 0 for factor in (first, second)) else first * second


def odds_factor(q: Any) -> Any:
    """(1+G)⁴. A product overflows to infinity, where a power would raise."""
    return math.prod([1 + q.odds_bound] * 4)


def _is_number(value: object) -> bool:
    return isinstance(value, Exact | Real) and not isinstance(value, bool)
