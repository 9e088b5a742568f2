"""Stand-ins for the quantities, which note what a function does with them and refuse what they cannot follow."""

import math
import operator
from collections import defaultdict
from collections.abc import Callable, Iterable
from fractions import Fraction
from numbers import Rational, Real
from typing import Any, NoReturn

import numpy as np
import sympy

from verify.proving.terms import Function, function, spelt, square_name

EPS = sympy.Symbol("ε", nonnegative=True)
MOST_NESTED = 8
_HIGHEST_POWER = 8
_OPERATORS: dict[Any, Callable[..., Any]] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.power: operator.pow,
    np.negative: operator.neg,
    np.sqrt: lambda value: value**0.5,
    np.square: lambda value: value**2,
}


class Outside(Exception):
    """Names the term that is outside the class."""


class Symbols:
    """Stands in for `Quantities`. `refusals` outlive a function that catches them."""

    def __init__(self) -> None:
        self.squares: dict[sympy.Symbol, Function] = {}
        self.refusals: list[str] = []
        self.f = Variable(self, [("f", Fraction(1))])
        self.f_x, self.f_z, self.label_mean = self.given_x(self.f), self.given_z(self.f), self._given("E", self.f)
        self.mu = self.given_x(self.f_z)
        self.eps_x, self.eps_z, self.eps = self.risk(self.f_x), self.risk(self.f_z), Number(self, EPS)
        self.surrogate_risk, self.label_variance = self.risk(self.mu), self.risk(self.label_mean)
        self.f_z_moment = self.mean_square(self.f_z)

    def __getattr__(self, name: str) -> NoReturn:
        self.refuse(f"q.{name}")

    def refuse(self, term: str) -> NoReturn:
        self.refusals.append(term)
        raise Outside(term)

    def given_x(self, h: Any) -> "Variable":
        return self._given("X", h)

    def given_z(self, h: Any) -> "Variable":
        return self._given("Z", h)

    def risk(self, h: Any) -> "Number":
        return self.mean_square(self.variable(h) - self.f)

    def mean_square(self, h: Any) -> "Number":
        if not (terms := self.variable(h).terms):
            return Number(self, sympy.S.Zero)
        # h and −h are one square, written so that its longest word is added.
        terms = terms if terms[-1][1] > 0 else (-h).terms
        symbol = sympy.Symbol(square_name(terms), nonnegative=True)
        self.squares[symbol] = terms
        return Number(self, symbol)

    def variable(self, h: Any) -> "Variable":
        if isinstance(h, Variable):
            return h
        if not isinstance(h, Real) or h != 0:
            self.refuse(f"{h!s:.40} as a function of the views")
        return Variable(self, [])

    def number(self, value: Any) -> sympy.Expr:
        return value.expression if isinstance(value, Number) else sympy.Rational(self.constant(value, "the term"))

    def constant(self, value: Any, role: str) -> Fraction:
        """A float means the decimal that it prints as."""
        if isinstance(value, Rational):
            return Fraction(int(value.numerator), int(value.denominator))
        if not (isinstance(value, Real) and math.isfinite(value)):
            self.refuse(f"{role} {value!s:.60}")
        return Fraction(str(value))

    def _given(self, view: str, h: Any) -> "Variable":
        def word(inner: str) -> str:
            return "Ef" if "E" in (view, inner[0]) else inner if inner[0] == view else view + inner

        found = Variable(self, [(word(inner), weight) for inner, weight in self.variable(h).terms])
        if any(len(each) > MOST_NESTED + 1 for each, _ in found.terms):
            self.refuse(f"a conditional mean nested over {MOST_NESTED} deep")
        return found


def _refusing(what: str) -> Callable[..., NoReturn]:
    return lambda self, *_, **__: self.q.refuse(what.format(self))


class _Symbolic:
    q: Symbols
    _op_priority = 100.0  # by sympy's protocol, its numbers then leave an operation to us, as int and Fraction do

    __bool__ = __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _refusing("a branch on the value of {}")
    __float__ = __int__ = __index__ = __round__ = _refusing("{} as a plain number")
    __array__ = __array_function__ = __getitem__ = __iter__ = __len__ = _refusing("NumPy on {}")
    __matmul__ = __rmatmul__ = _refusing("NumPy on {}")
    __abs__ = _refusing("abs({})")
    __rtruediv__ = _refusing("division by {}")
    __rpow__ = _refusing("{} as an exponent")

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        self.q.refuse(f"NumPy's .{name} on {self}")

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        plain = [each.item() if isinstance(each, np.generic) else each for each in inputs]
        if ufunc not in _OPERATORS or method != "__call__" or options or any(type(x) is np.ndarray for x in plain):
            self.q.refuse(f"np.{ufunc.__name__} on {self}")
        return _OPERATORS[ufunc](*plain)

    def __add__(self, other: Any) -> Any:
        raise NotImplementedError

    def __mul__(self, other: Any) -> Any:
        raise NotImplementedError

    def __radd__(self, other: Any) -> Any:
        return self + other

    def __rmul__(self, other: Any) -> Any:
        return self * other

    def __pos__(self) -> Any:
        return self

    def __neg__(self) -> Any:
        return self * -1

    def __sub__(self, other: Any) -> Any:
        return -(-self + other)

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __truediv__(self, other: Any) -> Any:
        return self * (1 / (self.q.constant(other, "division by") or self.q.refuse("division by 0")))


class Variable(_Symbolic):
    """A function of the views."""

    def __init__(self, q: Symbols, terms: Iterable[tuple[str, Fraction]]) -> None:
        weights: dict[str, Fraction] = defaultdict(Fraction)
        for word, weight in terms:
            weights[word] += weight
        self.q, self.terms = q, function(weights)

    def __str__(self) -> str:
        return spelt(self.terms)

    def __add__(self, other: Any) -> "Variable":
        return Variable(self.q, self.terms + self.q.variable(other).terms)

    def __mul__(self, other: Any) -> "Variable":
        factor = self.q.constant(other, f"the product of {self} and")
        return Variable(self.q, [(word, weight * factor) for word, weight in self.terms])

    def __pow__(self, power: Any) -> "Number":
        if power != 2 or any(word != "Ef" for word, _ in self.terms):
            self.q.refuse(f"a power of {self}, other than by q.mean_square")
        return self.q.mean_square(self)


class Number(_Symbolic):
    """An expression in mean squares and ε."""

    def __init__(self, q: Symbols, expression: sympy.Expr) -> None:
        self.q, self.expression = q, expression

    def __str__(self) -> str:
        return str(self.expression)

    def __add__(self, other: Any) -> "Number":
        return Number(self.q, self.expression + self.q.number(other))

    def __mul__(self, other: Any) -> "Number":
        return Number(self.q, self.expression * self.q.number(other))

    def __pow__(self, power: Any) -> "Number":
        exponent = self.q.constant(power, "the exponent")
        if not 0 < exponent <= _HIGHEST_POWER or not (exponent.denominator == 1 or self.expression.is_nonnegative):
            self.q.refuse(f"({self})**{power}")
        return Number(self.q, self.expression ** sympy.Rational(exponent))
