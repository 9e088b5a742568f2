"""Arithmetic with no round-off: fractions while they last, and enclosing intervals after a root or a logarithm."""

import math
from collections.abc import Callable
from decimal import MAX_EMAX, MIN_EMIN, ROUND_CEILING, ROUND_FLOOR, Context, Decimal, Inexact
from fractions import Fraction
from numbers import Integral, Real
from typing import Any

import numpy as np

_DIGITS = 62
# Past this, e to the power is a fraction too long to compute with.
_LARGEST_EXPONENT = 10**4
_ROUNDING = Fraction(1, 10**12)


class Undecided(ArithmeticError):
    """Two intervals overlap, so a comparison has no certain answer."""


def _binary(method: Callable[["Exact", "Exact"], Any]) -> Callable[["Exact", Any], Any]:
    """Accept plain numbers too, and leave arrays to numpy."""
    return lambda self, other: method(self, Exact.of(other)) if isinstance(other, Exact | Real) else NotImplemented


def _arithmetic(method: Callable[["Exact", "Exact"], Any]) -> Callable[["Exact", Any], Any]:
    """Likewise, but a float that fills its digits, such as 1/3 or np.sqrt(2), is only near the number meant."""

    def operand(value: Any) -> "Exact":
        given = Exact.of(value)
        if isinstance(value, float) and float(f"{value:.14g}") != value:
            return Exact(given.low - abs(given.low) * _ROUNDING, given.low + abs(given.low) * _ROUNDING)
        return given

    return lambda self, other: method(self, operand(other)) if isinstance(other, Exact | Real) else NotImplemented


class Exact:
    """A real number known to lie in [low, high]. It works in numpy arrays, and with np.sqrt, np.log and np.exp.

    >>> Exact.of(0.1) + Exact.of(0.2) == Exact.of(0.3)
    True
    """

    __slots__ = ("high", "low")
    _op_priority = 100.0  # sympy's documented hook: its numbers then leave an operation to us

    def __init__(self, low: Fraction, high: Fraction | None = None) -> None:
        self.low, self.high = low, low if high is None else high

    @classmethod
    def of(cls, value: Any) -> "Exact":
        """A float stands for the decimal that it prints as, which is what a file holds."""
        if isinstance(value, Exact):
            return value
        if isinstance(value, Fraction):
            return cls(value)
        if not isinstance(value, Integral) and not math.isfinite(value):
            raise Undecided(f"a side or a constant is {value}, and exact arithmetic holds only finite numbers")
        return cls(Fraction(int(value)) if isinstance(value, Integral) else Fraction(repr(float(value))))

    @property
    def rational(self) -> bool:
        return self.low == self.high

    @property
    def middle(self) -> float:
        return float((self.low + self.high) / 2)

    def __repr__(self) -> str:
        return f"Exact({float(self.low)!r}, {float(self.high)!r})"

    def __float__(self) -> float:
        raise TypeError("a quantity was turned into a float, which is inexact: use np.sqrt and np.log, not math's")

    def __neg__(self) -> "Exact":
        return Exact(-self.high, -self.low)

    def __abs__(self) -> "Exact":
        return Exact(max(self.low, -self.high, Fraction(0)), max(-self.low, self.high))

    @_arithmetic
    def __add__(self, other: "Exact") -> "Exact":
        if self.rational and other.rational:
            return Exact(self.low + other.low)
        return Exact(self.low + other.low, self.high + other.high)

    @_arithmetic
    def __mul__(self, other: "Exact") -> "Exact":
        if self.rational and other.rational:
            return Exact(self.low * other.low)
        corners = [a * b for a in (self.low, self.high) for b in (other.low, other.high)]
        return Exact(min(corners), max(corners))

    @_arithmetic
    def __pow__(self, power: "Exact") -> Any:
        denominator = power.low.denominator if power.rational and abs(power.low) <= _LARGEST_EXPONENT else None
        if denominator == 1:
            n = power.low.numerator
            base = abs(self) if n % 2 == 0 else self
            raised = Exact(base.low ** abs(n), base.high ** abs(n))
            return raised if n >= 0 else raised._inverse()
        if denominator == 2:
            return self.sqrt() ** power.low.numerator
        return self if self.low == self.high == 0 < power.low else (self.log() * power).exp()

    @_binary
    def __lt__(self, other: "Exact") -> bool:
        if self.high < other.low or self.low >= other.high:
            return self.high < other.low
        raise Undecided(f"{self!r} and {other!r} overlap")

    __radd__, __rmul__ = __add__, __mul__
    __sub__ = _arithmetic(lambda self, other: self + -other)
    __rsub__ = _arithmetic(lambda self, other: other + -self)
    __truediv__ = _arithmetic(lambda self, other: self * other._inverse())
    __rtruediv__ = _arithmetic(lambda self, other: other * self._inverse())
    __rpow__ = _arithmetic(lambda self, other: other**self)
    __gt__ = _binary(lambda self, other: other < self)
    __le__ = _binary(lambda self, other: not other < self)
    __ge__ = _binary(lambda self, other: not self < other)
    __eq__ = _binary(lambda self, other: not (self < other or other < self))

    def __bool__(self) -> bool:
        return bool(self != 0)

    def sqrt(self) -> "Exact":
        if self.high < 0:
            raise ArithmeticError("the square root of a negative number")
        if self.rational:
            root = Fraction(math.isqrt(self.low.numerator), math.isqrt(self.low.denominator))
            if root**2 == self.low:
                return Exact(root)
        return Exact(max(self.low, Fraction(0)), self.high)._enclose(Context.sqrt)

    def log(self) -> "Exact":
        if self.low <= 0:
            raise Undecided("the logarithm of a number that may not be positive")
        return self._enclose(Context.ln)

    def exp(self) -> "Exact":
        if self.high > _LARGEST_EXPONENT:
            raise Undecided("the exponential of a number that may be huge")
        if self.low < -_LARGEST_EXPONENT:
            return Exact(Fraction(0), Exact(max(self.high, Fraction(-_LARGEST_EXPONENT))).exp().high)
        return self._enclose(Context.exp)

    def log2(self) -> Any:
        return self.log() / Exact.of(2).log()

    def log1p(self) -> Any:
        return (1 + self).log()

    def expm1(self) -> Any:
        return self.exp() - 1

    def _inverse(self) -> "Exact":
        if self.low <= 0 <= self.high:
            raise Undecided("division by a number that may be 0")
        return Exact(1 / self.high, 1 / self.low)

    def _enclose(self, function: Callable[[Context, Decimal], Decimal]) -> "Exact":
        """Apply an increasing function of the `decimal` module to both ends, rounding outward."""
        ends = []
        for end, rounding in ((self.low, ROUND_FLOOR), (self.high, ROUND_CEILING)):
            context = Context(_DIGITS, rounding, MIN_EMIN, MAX_EMAX, traps=[])
            argument = context.divide(end.numerator, end.denominator)
            context.clear_flags()
            value = function(context, argument)
            # These functions round to the nearest whatever the context says, so one more step outward is a bound.
            if context.flags[Inexact]:
                value = context.next_minus(value) if rounding == ROUND_FLOOR else context.next_plus(value)
            ends.append(Fraction(value))
        return Exact(*ends)


def exactly(values: Any) -> Any:
    """An array of Exact numbers, or one for a scalar."""
    return np.frompyfunc(Exact.of, 1, 1)(values)


def larger(first: Any, second: Any) -> Any:
    """max, which needs no comparison of intervals that overlap."""
    if not isinstance(first, Exact) and not isinstance(second, Exact):
        return max(first, second)
    first, second = Exact.of(first), Exact.of(second)
    return Exact(max(first.low, second.low), max(first.high, second.high))


def rounded_down(value: Fraction) -> float:
    nearest = float(value)
    return nearest if nearest <= value else math.nextafter(nearest, -math.inf)
