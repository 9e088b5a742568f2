"""The few small laws to which every distribution reduces, and the terms of an inequality on them.

E[· | X] and E[· | Z] are orthogonal projections. So any label splits into orthogonal pieces, each of which behaves as
on two fair signs: f = aX + bZ at some correlation ρ, or f = a·XZ + b at correlation 0.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import sympy
from scipy.linalg import block_diag

from topicsim import Table
from verify.core.exact import Exact
from verify.proving.terms import GAP_X, GAP_Z, Function, Inequality, Squares

W, RHO = sympy.symbols("w ρ")
_SIGNS = np.array([1.0, -1.0])


def polynomial(expression: Any) -> sympy.Poly:
    return sympy.Poly(expression, W, RHO, domain="QQ")


_ZERO, _ONE, _RHO, _W = map(polynomial, (0, 1, RHO, W))


class Form(NamedTuple):
    """aa·a² + 2·ab·ab + bb·b² where f = aX + bZ, and the values at f = XZ and at f = 1. Each is a polynomial."""

    aa: Any
    ab: Any
    bb: Any
    product: Any
    constant: Any

    def conditions(self) -> tuple[Any, ...]:
        """The form is never negative exactly if none of these is: its trace, its determinant and the two values."""
        return self.aa + self.bb, self.aa * self.bb - self.ab**2, self.product, self.constant


def combined(*terms: tuple[Any, Form]) -> Form:
    """The weights are fractions or polynomials."""
    weighted = [[e * c if isinstance(c, sympy.Poly) else e.mul_ground(c) for e in form] for c, form in terms if c]
    return Form(*(sum(entries, _ZERO) for entries in zip([_ZERO] * 5, *weighted, strict=True)))


class Piece(NamedTuple):
    """f = aX + bZ at the correlation ρ or, if that is None, f = a·XZ + b. Its mean squares count `weight` times."""

    rho: Fraction | None
    a: Fraction
    b: Fraction
    weight: Fraction = Fraction(1)


class Terms(NamedTuple):
    """The mean squares of the two sides, the two of which ε is the larger, and the two under the root."""

    left: Any
    right: Any
    eps_x: Any
    eps_z: Any
    first: Any
    second: Any


@dataclass(frozen=True)
class Law:
    pieces: tuple[Piece, ...]
    terms: Terms

    def joined(self, other: "Law", weight: Fraction) -> "Law":
        """The union with `weight` times the other, on disjoint alphabets."""
        pieces = tuple(piece._replace(weight=piece.weight * weight) for piece in other.pieces)
        terms = Terms(*(ours + weight * theirs for ours, theirs in zip(self.terms, other.terms, strict=True)))
        return Law(self.pieces + pieces, terms)

    def table(self) -> Table:
        joints, labels, mean_square = [], [], 0.0
        for rho, a, b, weight in self.pieces:
            joints.append((1 + float(rho or 0) * np.outer(_SIGNS, _SIGNS)) / 4 / len(self.pieces))
            if rho is None:
                label, mean_square = float(a) * np.outer(_SIGNS, _SIGNS), mean_square + float(weight * b**2)
            else:
                label = np.add.outer(float(a) * _SIGNS, float(b) * _SIGNS)
            labels.append(label * math.sqrt(weight * len(self.pieces)))
        # A constant on one alphabet alone would vary over the union.
        return Table(block_diag(*joints), block_diag(*labels) + math.sqrt(mean_square))


class Forms:
    """The terms of an inequality on those laws."""

    def __init__(self, inequality: Inequality) -> None:
        self.inequality = inequality
        sides = map(_sum_of_squares, (inequality.left.squares, inequality.right.squares))
        self.terms = Terms(*sides, *map(_mean_square, (GAP_X, GAP_Z, *inequality.pair)))

    def law(self, *pieces: Piece) -> Law:
        return Law(pieces, Terms(*(sum(_value(form, piece) for piece in pieces) for form in self.terms)))

    def left(self, law: Law) -> Fraction:
        return Fraction(law.terms.left + self.inequality.left.eps * max(law.terms.eps_x, law.terms.eps_z))

    def right(self, law: Law) -> Exact:
        terms = law.terms
        linear = Exact(terms.right + self.inequality.right.eps * max(terms.eps_x, terms.eps_z))
        root = self.inequality.root
        return linear + Exact(root**2 * terms.first * terms.second).sqrt() if root else linear

    def net_eps(self, factor: Any) -> Any:
        return factor * self.inequality.right.eps - self.inequality.left.eps

    def slack(self, factor: Any, t: Any, w: sympy.Poly = _W) -> Form:
        """factor·right − left, with t·ε_X + (1 − t)·ε_Z for ε.

        A root gives way to its tangent at w, and then the whole is multiplied by w(1 − w).
        """
        terms, eps, half = self.terms, self.net_eps(factor), factor * (self.inequality.root / 2)
        form = combined((factor, terms.right), (-1, terms.left), (t * eps, terms.eps_x), ((1 - t) * eps, terms.eps_z))
        if not self.inequality.root:
            return form
        return combined((w * (1 - w), form), (w**2 * half, terms.first), ((1 - w) ** 2 * half, terms.second))


def _sum_of_squares(squares: Squares) -> Form:
    return combined(*((weight, _mean_square(h)) for h, weight in squares))


def _mean_square(h: Function) -> Form:
    (xx, xz), (zx, zz) = _image(h, "X"), _image(h, "Z")
    return Form(
        xx**2 + 2 * _RHO * xx * xz + xz**2,
        xx * zx + _RHO * (xx * zz + xz * zx) + xz * zz,
        zx**2 + 2 * _RHO * zx * zz + zz**2,
        _ONE.mul_ground(dict(h).get("f", 0) ** 2),
        _ONE.mul_ground(sum(weight for _, weight in h) ** 2),
    )


def _image(h: Function, start: str) -> tuple[sympy.Poly, sympy.Poly]:
    """h's coefficients of X and Z where f is the sign `start`. Each change of view multiplies by ρ."""
    found = {"X": _ZERO, "Z": _ZERO}
    for word, weight in h:
        if word != "Ef":
            views = word[:-1].removesuffix(start) + start
            found[views[0]] += (_RHO ** (len(views) - 1)).mul_ground(weight)
    return found["X"], found["Z"]


def at(entry: sympy.Poly, w: Fraction, rho: Fraction) -> Fraction:
    return Fraction(entry.eval((w, rho)))


def _value(form: Form, piece: Piece) -> Fraction:
    rho, a, b, weight = piece
    if rho is None:
        return weight * (a**2 * Fraction(form.product.LC()) + b**2 * Fraction(form.constant.LC()))
    aa, ab, bb = (at(entry, Fraction(0), rho) for entry in form[:3])
    return weight * (aa * a**2 + 2 * ab * a * b + bb * b**2)
