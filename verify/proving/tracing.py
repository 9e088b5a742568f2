"""From the function of a `Statement` to an `Inequality`.

The function is called with symbols in the place of the quantities. They record its operations, and refuse any that
the prover cannot follow.
"""

import math
import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from fractions import Fraction
from numbers import Rational, Real
from typing import Any, NoReturn

import numpy as np
import sympy

from verify.core.quantities import Inputs
from verify.core.statement import Statement
from verify.proving.inequality import Forms, Function, Inequality, Piece, Side, function, function_name, square_name

_EPS = sympy.Symbol("ε", nonnegative=True)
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


class UnsupportedTerm(Exception):
    """The statement has a term that the prover cannot follow. The message names it."""


class Symbols:
    """Stands in for `Quantities`. Each refusal is recorded, in case the user's function catches the exception."""

    def __init__(self) -> None:
        self.squares: dict[sympy.Symbol, Function] = {}
        self.refusals: list[str] = []
        self.f = Variable(self, [("f", Fraction(1))])
        self.f_x, self.f_z, self.label_mean = self.given_x(self.f), self.given_z(self.f), self._given("E", self.f)
        self.mu = self.given_x(self.f_z)
        self.eps_x, self.eps_z, self.eps = self.risk(self.f_x), self.risk(self.f_z), Number(self, _EPS)
        self.surrogate_risk, self.label_variance = self.risk(self.mu), self.risk(self.label_mean)
        self.f_z_moment = self.mean_square(self.f_z)

    def __getattr__(self, name: str) -> NoReturn:
        self.refuse(f"q.{name}")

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
        if any(len(each) > _MOST_NESTED + 1 for each, _ in found.terms):
            self.refuse(f"a conditional mean nested over {_MOST_NESTED} deep")
        return found


def _refusal(what: str) -> Callable[..., NoReturn]:
    """A method that refuses its operation, with this description of it."""
    return lambda self, *_, **__: self.q.refuse(what.format(self))


class _Symbolic:
    q: Symbols
    _op_priority = 100.0  # sympy's documented hook: its numbers then defer to this class's operators

    __bool__ = __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _refusal("a branch on the value of {}")
    __float__ = __int__ = __index__ = __round__ = _refusal("{} as a plain number")
    __array__ = __array_function__ = __getitem__ = __iter__ = __len__ = _refusal("NumPy on {}")
    __matmul__ = __rmatmul__ = _refusal("NumPy on {}")
    __abs__ = _refusal("abs({})")
    __rtruediv__ = _refusal("division by {}")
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
        return function_name(self.terms)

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


_PROBES = (
    (Piece(Fraction(1, 3), Fraction(2), Fraction(-1)), Piece(None, Fraction(1), Fraction(1, 2))),
    (Piece(Fraction(3, 4), Fraction(100), Fraction(700)), Piece(Fraction(0), Fraction(300), Fraction(50))),
    (Piece(Fraction(1, 2), Fraction(1, 100), Fraction(1, 300)),),
)


def trace(statement: Statement) -> Inequality:
    """Return the statement as an `Inequality`, or raise `UnsupportedTerm` if it is outside the decidable class."""
    q = Symbols()
    try:
        left, right = map(q.number, statement.sides(q))
    except Exception as error:  # the user's function may do anything that symbols do not support
        q.refusals.append(f"a step of the function ({error})")
    if q.refusals:
        raise UnsupportedTerm(q.refusals[0])
    if statement.terms is not None:
        raise UnsupportedTerm("a quantity that the claim defines for itself")
    left, right = sympy.expand(left), sympy.expand(right)
    if squared := _is_sum_of_roots(left) and _is_sum_of_roots(right):
        left, right = sympy.expand(left**2), sympy.expand(right**2)
    found = _parse_sides(left, right, q.squares, squared)
    _check_on_tables(found, statement)
    return found


def _is_sum_of_roots(side: sympy.Expr) -> bool:
    terms = [term.as_independent(*side.free_symbols, as_Add=False) for term in sympy.Add.make_args(side)]
    return all(weight.is_positive and (rest**2).is_Symbol for weight, rest in terms)


def _parse_sides(
    left: sympy.Expr, right: sympy.Expr, squares: Mapping[sympy.Symbol, Function], squared: bool
) -> Inequality:
    """Sort the terms of two expanded sides into mean squares, ε, and at most one root on the right."""
    sides: list[Side] = []
    roots: list[tuple[Fraction, list[Function]]] = []
    for side in (left, right):
        weights: dict[sympy.Expr, Fraction] = {}
        for term in sympy.Add.make_args(side) if side != 0 else ():
            weight, rest = term.as_coeff_Mul()
            pair = [factor**2 for factor in sympy.Mul.make_args(rest)]
            if rest == _EPS or rest in squares:
                weights[rest] = Fraction(weight)
            elif len(pair) != 2 or not all(each in squares for each in pair):
                raise UnsupportedTerm(f"the term {term}")
            elif len(sides) == 0 or weight < 0:
                raise UnsupportedTerm(f"the root {rest}, which is not added to the right side")
            elif roots:
                raise UnsupportedTerm(f"the second root {rest}")
            else:
                roots.append((Fraction(weight), sorted(squares[each] for each in pair)))
        eps = weights.pop(_EPS, Fraction(0))
        sides.append(Side(tuple(sorted((squares[symbol], weight) for symbol, weight in weights.items())), eps))
    root, (first, second) = roots[0] if roots else (Fraction(0), [(), ()])
    return Inequality(sides[0], sides[1], root, (first, second), squared)


def _check_on_tables(found: Inequality, statement: Statement) -> None:
    """Check that the statement's function gives the traced inequality's values on a few tables.

    A function could behave differently on symbols and on numbers, or from one call to the next.
    """
    forms = Forms(found)
    size = float(found.left.size + found.right.size + found.root)
    for pieces in _PROBES:
        law = forms.law(*pieces)
        table = law.table()
        wanted = (float(forms.left(law)), forms.right(law).middle)
        given = statement.evaluate(Inputs({"joint": table.joint, "f": table.f}))
        allowed = 1e-9 * size * float((table.joint * table.f**2).sum())
        for ours, theirs in zip(wanted, given, strict=True):
            if not math.isclose(ours, theirs**2 if found.squared else theirs, rel_tol=1e-9, abs_tol=allowed):
                raise UnsupportedTerm("a function that treats numbers and symbols differently")
