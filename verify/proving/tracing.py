"""From the function of a `Statement` to an `Inequality`."""

import math
from collections.abc import Mapping
from fractions import Fraction

import sympy

from verify.core.quantities import Inputs
from verify.core.statement import Statement
from verify.proving.laws import Forms, Piece
from verify.proving.symbols import EPS, Outside, Symbols
from verify.proving.terms import Function, Inequality, Side

_PROBES = (
    (Piece(Fraction(1, 3), Fraction(2), Fraction(-1)), Piece(None, Fraction(1), Fraction(1, 2))),
    (Piece(Fraction(3, 4), Fraction(100), Fraction(700)), Piece(Fraction(0), Fraction(300), Fraction(50))),
    (Piece(Fraction(1, 2), Fraction(1, 100), Fraction(1, 300)),),
)


def traced(statement: Statement) -> Inequality:
    """Raises `Outside` unless the statement is in the class."""
    q = Symbols()
    try:
        left, right = map(q.number, statement.sides(q))
    except Exception as error:  # whatever the function does that stand-ins do not allow
        q.refusals.append(f"a step of the function ({error})")
    if q.refusals:
        raise Outside(q.refusals[0])
    if statement.terms is not None:
        raise Outside("a quantity that the claim defines for itself")
    left, right = sympy.expand(left), sympy.expand(right)
    if squared := _is_sum_of_roots(left) and _is_sum_of_roots(right):
        left, right = sympy.expand(left**2), sympy.expand(right**2)
    found = _inequality(left, right, q.squares, squared)
    _compare(found, statement)
    return found


def _is_sum_of_roots(side: sympy.Expr) -> bool:
    terms = [term.as_independent(*side.free_symbols, as_Add=False) for term in sympy.Add.make_args(side)]
    return all(weight.is_positive and (rest**2).is_Symbol for weight, rest in terms)


def _inequality(
    left: sympy.Expr, right: sympy.Expr, squares: Mapping[sympy.Symbol, Function], squared: bool
) -> Inequality:
    sides: list[Side] = []
    roots: list[tuple[Fraction, list[Function]]] = []
    for side in (left, right):
        weights: dict[sympy.Expr, Fraction] = {}
        for term in sympy.Add.make_args(side) if side != 0 else ():
            weight, rest = term.as_coeff_Mul()
            pair = [factor**2 for factor in sympy.Mul.make_args(rest)]
            if rest == EPS or rest in squares:
                weights[rest] = Fraction(weight)
            elif len(pair) != 2 or not all(each in squares for each in pair):
                raise Outside(f"the term {term}")
            elif len(sides) == 0 or weight < 0:
                raise Outside(f"the root {rest}, which is not added to the right side")
            elif roots:
                raise Outside(f"the second root {rest}")
            else:
                roots.append((Fraction(weight), sorted(squares[each] for each in pair)))
        eps = weights.pop(EPS, Fraction(0))
        sides.append(Side(tuple(sorted((squares[symbol], weight) for symbol, weight in weights.items())), eps))
    root, (first, second) = roots[0] if roots else (Fraction(0), [(), ()])
    return Inequality(sides[0], sides[1], root, (first, second), squared)


def _compare(found: Inequality, statement: Statement) -> None:
    """A function could tell stand-ins from numbers, or change from call to call. So it is also run on tables."""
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
                raise Outside("a function that treats numbers and symbols differently")
