"""Both sides of a bound on a stored model, in exact arithmetic. Only this can refute."""

import math
from dataclasses import dataclass
from fractions import Fraction

from verify.core.assumptions import Inapplicable
from verify.core.exact import Exact, exactly, rounded_down
from verify.core.result import Part, Verdict
from verify.core.statement import Statement
from verify.search.tabulation import Document, inputs_of

# A constant such as 1/3 reaches us rounded, so a smaller excess might be no more than that.
_MARGIN = Fraction(1, 10**9)


@dataclass(frozen=True)
class Confirmed:
    left: Exact
    right: Exact

    @classmethod
    def on(cls, bound: Statement, document: Document, constant: float | None) -> "Confirmed":
        inputs = inputs_of(document, exactly)
        if bound.assumption is not None:
            left, right = map(Exact.of, bound.assumption.evaluate(inputs))
            if left.high > right.low:
                raise Inapplicable(f"it assumes {left.middle:.4g} ≤ {right.middle:.4g}, which is not so here")
        return cls(*map(Exact.of, bound.evaluate(inputs, constant)))

    @property
    def refutes(self) -> bool:
        return self.left.low > self.right.high + _MARGIN * abs(self.right.high)

    @property
    def ratio(self) -> float:
        """A lower bound on left/right; infinite if no positive multiple of the right side would do."""
        if self.right.high <= 0:
            return math.inf if self.refutes else 0.0
        return rounded_down(max(self.left.low, Fraction(0)) / self.right.high)

    def part(self, name: str) -> Part:
        left, right = self.left.middle, self.right.middle
        kind = "rational" if self.left.rational and self.right.rational else "interval"
        verdict = Verdict.VIOLATED if self.refutes else Verdict.HOLDS
        note = f"in exact {kind} arithmetic"
        return Part(name, "bound", verdict, left, "≤", right, (left, left), right - left, True, note, headline=True)
