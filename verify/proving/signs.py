"""Where a polynomial in two variables is negative. sympy does the algebra, in rational numbers."""

import math
from collections.abc import Iterator
from fractions import Fraction
from itertools import pairwise

import sympy

Span = tuple[Fraction, Fraction]
UNIT: Span = (Fraction(0), Fraction(1))


def simplest(low: Fraction, high: Fraction) -> Fraction:
    """The fraction of least denominator in [low, high], for 0 ≤ low.

    >>> simplest(Fraction("1.2499"), Fraction("1.26"))
    Fraction(5, 4)
    """
    if math.ceil(low) <= high:
        return Fraction(math.ceil(low))
    whole = math.floor(low)
    return whole + 1 / simplest(1 / (high - whole), 1 / (low - whole))


def near_middle(low: Fraction, high: Fraction) -> Fraction:
    margin = (high - low) * Fraction(2, 5)
    return simplest(low + margin, high - margin)


def negative_points(p: sympy.Poly, inner: Span = UNIT) -> Iterator[tuple[Fraction, Fraction]]:
    """Points where p < 0, with its first variable in `inner` and its second in [0, 1]. None only if p ≥ 0 there."""
    for outer in sections(p, inner):
        for point in negative_on_section(p, outer, inner):
            yield point, outer


def negative_on_section(p: sympy.Poly, outer: Fraction, inner: Span = UNIT) -> list[Fraction]:
    section = p.eval(p.gens[1], outer)
    return [point for point in _between_roots(section, inner) if section.eval(point) < 0]


def sections(p: sympy.Poly, inner: Span = UNIT) -> list[Fraction]:
    """A value of the second variable from each interval over which p's roots in `inner` keep their number and order.

    They can change only where two roots meet, or where one reaches an end of `inner`.
    """
    if p.is_zero:
        return [Fraction(1, 2)]
    first, second = p.gens
    if p.degree(first) == 0:
        return _between_roots(p.eval(first, 0), UNIT)
    # Ours hold only even powers of ρ, and half the degree makes the resultant far quicker.
    powers, simple = p.clear_denoms(convert=True)[1].deflate()
    simple = simple.sqf_part()
    ends = [simple.to_field().eval(first, end ** powers[0]) for end in inner]
    cuts = sympy.prod(cut for cut in (simple.resultant(simple.diff(first)), *ends) if not cut.is_zero)
    return _between_roots(cuts.sqf_part().compose(sympy.Poly(second ** powers[1], domain="QQ")), UNIT)


def _between_roots(p: sympy.Poly, span: Span) -> list[Fraction]:
    """In rising order, a simple point near the middle of each interval into which p's roots cut the span."""
    low, high = span
    if p.degree() <= 0:
        return [near_middle(low, high)]
    p = p.to_field().sqf_part()
    for end in span:
        if p.eval(end) == 0:
            p = p.quo(sympy.Poly([1, -end], p.gen, domain="QQ"))
    width = (high - low) / 16
    while True:
        found = p.intervals(inf=low, sup=high, eps=width, fast=True, sqf=True) if p.degree() > 0 else []
        roots = [(low, low), *((Fraction(a), Fraction(b)) for a, b in found), (high, high)]
        if all(b - a + d - c < (c - b) / 4 for (a, b), (c, d) in pairwise(roots)):
            return [near_middle(b, c) for (_, b), (c, _) in pairwise(roots)]
        width = min(width / 16, width**2)
