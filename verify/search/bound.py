"""An inequality in a form that can be searched."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

from verify.exact import Exact
from verify.quantities import Inputs, Quantities
from verify.search.shapes import EVERY_SHAPE, Shape

Sides = tuple[Any, Any]


@dataclass(frozen=True)
class Bound:
    """left ≤ right. `constant` is the factor that the right side has in front, of which the sharpest is sought.

    With `lends_critic`, a witness's critic is also put through the whole claim.
    """

    name: str
    statement: str
    sides: Callable[[Quantities], Sides]
    constant: float = 1.0
    shapes: tuple[Shape, ...] = EVERY_SHAPE
    lends_critic: bool = True

    def evaluate(self, inputs: Inputs, constant: float | None = None) -> Sides:
        """Both sides, with `constant` in the place of the bound's own."""
        left, right = self.sides_on(Quantities(inputs))
        return left, right if constant is None else right * constant / self.constant

    def sides_on(self, quantities: Any) -> Sides:
        try:
            sides = self.sides(quantities)
        except (AttributeError, TypeError) as error:
            raise ValueError(f"the inequality {self.statement!r} cannot be evaluated: {error}") from error
        if not (isinstance(sides, tuple | list) and len(sides) == 2 and all(map(_is_number, sides))):
            raise ValueError(f"the inequality {self.statement!r} must return two numbers, its left and right sides")
        return sides[0], sides[1]

    def worded(self, constant: float | None) -> str:
        if constant is None or constant == self.constant:
            return self.statement
        change = f"its right side times {constant:g}" if self.constant == 1 else f"{constant:g} for {self.constant:g}"
        return f"{self.statement}, with {change}"


def _is_number(value: object) -> bool:
    return isinstance(value, Exact | Real) and not isinstance(value, bool)
