"""From the function of a `Statement` to a `Formula`.

The function is called with symbols in the place of the quantities. They record its operations, and refuse any that
the prover cannot follow.
"""

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from numbers import Rational, Real
from typing import Any, NoReturn

import numpy as np
import sympy

from topicsim.streams import stream
from verify.claims.central.error_transform import LINEAR
from verify.core.quantities import Inputs, Quantities
from verify.core.shapes import has_every_table
from verify.core.statement import Statement
from verify.proving.formula import QUANTITIES, Formula, Square, UnsupportedTerm
from verify.proving.functions import Function, combined, function, function_name, given

_MOST_NESTED = 8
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


class Symbols:
    """Stands in for `Quantities`. Each refusal is recorded, in case the user's function catches the exception."""

    def __init__(self, true: "Symbols | None" = None) -> None:
        self.refusals: list[str] = [] if true is None else true.refusals
        self._prefix, self.learned = ("", Symbols(self)) if true is None else ("learned.", self)
        self.f, mu_hat = self.word("f"), self.word("m")
        self.f_x, self.f_z, self.label_mean = self.given_x(self.f), self.given_z(self.f), self._given("E", self.f)
        self.mu = self.given_x(self.f_z) if true is None else mu_hat
        self.eps_x, self.eps_z, self.f_z_moment = self.risk(self.f_x), self.risk(self.f_z), self.mean_square(self.f_z)
        self.surrogate_risk, self.label_variance = self.risk(self.mu), self.risk(self.label_mean)
        self.surrogate_error = self.mean_square(mu_hat - self.given_x(self.f_z))
        self.pair_variance = self.landmark_variance + self.mean_square(self.mu - self._given("E", self.mu))

    def __getattr__(self, name: str) -> "Number":
        if name not in QUANTITIES:
            self.refuse(f"q.{self._prefix}{name}")
        return Number(self, QUANTITIES.get(self._prefix + name, QUANTITIES[name]))

    def word(self, word: str) -> "Variable":
        return Variable(self, function({word: 1}))

    def refuse(self, term: str) -> NoReturn:
        self.refusals.append(term)
        raise UnsupportedTerm(term)

    def given_x(self, h: Any) -> "Variable":
        return self._given("X", h)

    def given_z(self, h: Any) -> "Variable":
        return self._given("Z", h)

    def risk(self, h: Any) -> "Number":
        return self.mean_square(self.variable(h) - self.f)

    def mean_square(self, h: Any) -> "Number":
        terms = self.variable(h).terms
        return Number(self, Square.of(terms) if terms else sympy.S.Zero)

    def variable(self, h: Any) -> "Variable":
        if isinstance(h, Variable):
            return h
        if not isinstance(h, Real) or h != 0:
            self.refuse(f"{h!s:.40} as a function of the views")
        return Variable(self, ())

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
        found = Variable(self, given(view, self.variable(h).terms))
        if any(len(each) > _MOST_NESTED + 1 for each, _ in found.terms):
            self.refuse(f"a conditional mean nested over {_MOST_NESTED} deep")
        return found


def _refusal(what: str) -> Callable[..., NoReturn]:
    """A method that refuses its operation, with this description of it."""
    return lambda self, *_, **__: self.q.refuse(what.format(self))


class _Symbolic:
    """A subclass has + and ×, from which the other operators follow."""

    q: Symbols
    __add__: Callable[..., Any]
    __mul__: Callable[..., Any]
    _op_priority = 100.0  # sympy's documented hook: its numbers then defer to this class's operators

    __bool__ = __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _refusal("a branch on the value of {}")
    __float__ = __int__ = __index__ = __round__ = _refusal("{} as a plain number")
    __array__ = __array_function__ = __getitem__ = __iter__ = __len__ = _refusal("NumPy on {}")
    __matmul__ = __rmatmul__ = _refusal("NumPy on {}")
    __abs__ = _refusal("abs({})")
    __rpow__ = _refusal("{} as an exponent")

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        self.q.refuse(f"NumPy's .{name} on {self}")

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        plain = [each.item() if isinstance(each, np.generic) else each for each in inputs]
        if ufunc not in _OPERATORS or method != "__call__" or options or any(type(x) is np.ndarray for x in plain):
            self.q.refuse(f"np.{ufunc.__name__} on {self}")
        return _OPERATORS[ufunc](*plain)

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
        if isinstance(other, _Symbolic):
            return self * (1 / other)
        return self * (1 / (self.q.constant(other, "division by") or self.q.refuse("division by 0")))

    def __rtruediv__(self, other: Any) -> Any:
        if not (isinstance(self, Number) and self.expression.is_positive):
            self.q.refuse(f"division by {self}")
        return Number(self.q, 1 / self.expression) * other


class Variable(_Symbolic):
    """A function of the views."""

    def __init__(self, q: Symbols, terms: Function) -> None:
        self.q, self.terms = q, terms

    def __str__(self) -> str:
        return function_name(self.terms)

    def __add__(self, other: Any) -> "Variable":
        return Variable(self.q, combined((1, self.terms), (1, self.q.variable(other).terms)))

    def __mul__(self, other: Any) -> "Variable":
        return Variable(self.q, combined((self.q.constant(other, f"the product of {self} and"), self.terms)))

    def __pow__(self, power: Any) -> "Number":
        if power != 2 or any(word[0] != "E" for word, _ in self.terms):
            self.q.refuse(f"a power of {self}, other than by q.mean_square")
        return self.q.mean_square(self)


class Number(_Symbolic):
    """An expression in mean squares and quantities."""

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


def trace(statement: Statement) -> Formula:
    """Return the statement as a `Formula`, or raise `UnsupportedTerm`."""
    q = Symbols()
    try:
        left, right = map(q.number, statement.sides(q))
    except Exception as error:  # the user's function may do anything that symbols do not support
        q.refusals.append(f"a step of the function ({error})")
    if q.refusals:
        raise UnsupportedTerm(q.refusals[0])
    if statement.terms not in (None, LINEAR.terms):
        raise UnsupportedTerm("a quantity that the claim defines for itself")
    if not has_every_table(statement.shapes):
        raise UnsupportedTerm("a bound that is made for some models only")
    found = Formula.of(left, right)
    _check_on_tables(found, statement)
    return found


# The size of the label, M and δ on each table that a traced formula is tried on.
_PROBES = ((1, 1, 0.6), (500, 3, 0.3), (0.01, 20, 0.05))


def _check_on_tables(found: Formula, statement: Statement) -> None:
    """Check that the statement's function gives the traced formula's values on a few tables.

    A function could behave differently on symbols and on numbers, or from one call to the next.
    """
    rng = stream(0, "probes")
    for size, n_landmarks, delta in _PROBES:
        joint, f, odds = rng.uniform(0.05, 1, (3, 3, 3)) ** 2
        table = {"joint": joint / joint.sum(), "f": size * f, "odds": 3 * odds}
        inputs = Inputs(table | {"n_landmarks": n_landmarks, "delta": delta})
        values = {symbol: _value(symbol, inputs) for symbol in (found.left + sympy.I * found.right).free_symbols}
        for side, theirs in zip((found.left, found.right), statement.evaluate(inputs), strict=True):
            terms = [float(term.xreplace(values)) for term in sympy.Add.make_args(side)]
            if math.inf in map(abs, terms):
                raise OverflowError
            allowed = 1e-9 * sum(map(abs, terms)) + 1e-12 * size**2
            if not abs(sum(terms) - (theirs**2 if found.squared else theirs)) <= allowed:
                raise UnsupportedTerm("a function that treats numbers and symbols differently")


def _value(symbol: sympy.Symbol, inputs: Inputs) -> sympy.Float:
    plain = Quantities(inputs)
    if not isinstance(symbol, Square):
        assert LINEAR.terms is not None
        name = next(name for name, each in QUANTITIES.items() if each == symbol)
        q = plain if hasattr(Quantities, name.partition(".")[0]) else plain.given(**LINEAR.terms(plain, inputs))
        return sympy.Float(float(operator.attrgetter(name)(q)))
    q = plain.converted(plain.with_axes)

    def on_cells(word: str) -> Any:
        if len(word) == 1:
            return q.f if word == "f" else q.learned.mu
        inner = on_cells(word[1:])
        return (q.joint * inner).sum() if word[0] == "E" else q.given_x(inner) if word[0] == "X" else q.given_z(inner)

    return sympy.Float(q.mean_square(0 * q.f + sum(float(weight) * on_cells(word) for word, weight in symbol.function)))
