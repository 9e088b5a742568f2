"""The inequalities that can be decided, as data, and their values on the few small laws that matter.

E[· | X] and E[· | Z] are orthogonal projections. So any label splits into orthogonal pieces, each of which behaves as
it would on two fair signs X and Z: f = aX + bZ at some correlation ρ, or f = a·XZ + b at correlation 0.
"""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import sympy
from scipy.linalg import block_diag

from topicsim import Table
from verify.core.exact import Exact

# A sum of multiples of words. "XZf" is E[E[f | Z] | X], and "Ef" is the mean of f. Outside the decidable class a word
# may also end in a function of X: "m" is the critic's μ̂, and "h" and "k" are the readouts of Lemma 2 for g* and for ĝ.
Function = tuple[tuple[str, Fraction], ...]
Squares = tuple[tuple[Function, Fraction], ...]


def function(weights: Mapping[str, Fraction | int]) -> Function:
    """A `Function` in its canonical form: shorter words first, and no weight of 0."""
    words = sorted(weights, key=lambda word: (len(word), word))
    return tuple((word, Fraction(weights[word])) for word in words if weights[word])


def combined(*terms: tuple[Fraction | int, Function]) -> Function:
    """The sum of some (weight, function) pairs."""
    weights: dict[str, Fraction] = defaultdict(Fraction)
    for times, h in terms:
        for word, weight in h:
            weights[word] += times * weight
    return function(weights)


def given(view: str, h: Function) -> Function:
    """E[h | X] or E[h | Z], or for the view "E" the mean of h."""

    def longer(word: str) -> str:
        if "E" in (view, word[0]):
            return "E" + word[-1]
        return word if word[0] == view or (view == "X" and word in "mhk") else view + word

    return combined(*((1, ((longer(word), weight),)) for word, weight in h))


GAP_X, GAP_Z = function({"f": -1, "Xf": 1}), function({"f": -1, "Zf": 1})


@dataclass(frozen=True)
class Side:
    """Multiples of mean squares, plus `eps` times max(ε_X, ε_Z)."""

    squares: Squares
    eps: Fraction

    def times(self, factor: Fraction) -> "Side":
        return Side(tuple((h, weight * factor) for h, weight in self.squares), self.eps * factor)

    @property
    def size(self) -> Fraction:
        """The largest absolute coefficient."""
        return max([abs(self.eps), *(abs(weight) for _, weight in self.squares)])


@dataclass(frozen=True)
class Inequality:
    """left ≤ right + root·√(E[g²]·E[h²]), where (g, h) is `pair`. `squared` says that both sides were squared."""

    left: Side
    right: Side
    root: Fraction = Fraction(0)
    pair: tuple[Function, Function] = ((), ())
    squared: bool = False

    def scaled(self, left: Fraction, right: Fraction) -> "Inequality":
        return replace(self, left=self.left.times(left), right=self.right.times(right), root=self.root * right)

    def tangent(self, w: Fraction) -> "Inequality":
        """The weaker inequality in which the root is replaced by its tangent at w."""
        tangent = tuple(zip(self.pair, (self.root * slope for slope in tangent_slopes(w)), strict=True))
        return Inequality(self.left, replace(self.right, squares=self.right.squares + tangent))


def tangent_slopes(w: Fraction) -> tuple[Fraction, Fraction]:
    """The weights of a and b in a tangent to √(ab). The root is the infimum of the tangents over 0 < w < 1."""
    return w / (1 - w) / 2, (1 - w) / w / 2


def function_name(h: Function) -> str:
    """The function as a formula.

    >>> function_name(function({"f": -1, "Xf": Fraction(1, 2), "ZXf": Fraction(1, 2)}))
    '(1/2)·f_X + (1/2)·E[f_X | Z] − f'
    """
    return format_sum([(weight, _word(word)) for word, weight in sorted(h, key=lambda term: term[1] < 0)])


def square_name(h: Function) -> str:
    """The usual name of E[h²] if it has one, such as ε_X, or else its formula."""
    known = {
        GAP_X: "ε_X",
        GAP_Z: "ε_Z",
        function({"f": -1, "XZf": 1}): "risk(μ)",
        function({"f": -1, "Ef": 1}): "Var f",
        function({"m": -1, "XZf": 1}): "E[(μ̂ − μ)²]",
        function({"h": -1, "XZf": 1}): "E[(h − μ)²]",
        function({"k": -1, "m": 1}): "E[(ĥ − μ̂)²]",
        **{function({"f": -1, word: 1}): f"risk({_word(word)})" for word in "mhk"},
    }
    return known.get(h) or (f"E[{function_name(h)}²]" if h == function({h[0][0]: 1}) else f"E[({function_name(h)})²]")


def format_sum(terms: list[tuple[Fraction, str]]) -> str:
    """A sum of multiples of names, as a formula."""

    def multiple(size: Fraction, name: str) -> str:
        if name == "1" or size == 1:
            return name if size == 1 else str(size)
        return (f"{size}·{name}" if size.denominator == 1 else f"({size})·{name}").replace("·1/", "/", 1)

    text = "".join(f" {'−' if weight < 0 else '+'} {multiple(abs(weight), name)}" for weight, name in terms if weight)
    return ("−" + text[3:] if text.startswith(" − ") else text[3:]) or "0"


def _word(word: str) -> str:
    known = {"f": "f", "Xf": "f_X", "Zf": "f_Z", "XZf": "μ", "m": "μ̂", "h": "h", "k": "ĥ"}
    return known.get(word) or (f"E[{_word(word[1:])}]" if word[0] == "E" else f"E[{_word(word[1:])} | {word[0]}]")


# The terms of an inequality on the laws of two fair signs.

W, RHO = sympy.symbols("w ρ")
_SIGNS = np.array([1.0, -1.0])


def polynomial(expression: Any) -> sympy.Poly:
    return sympy.Poly(expression, W, RHO, domain="QQ")


_ZERO, _ONE, _RHO, _W = map(polynomial, (0, 1, RHO, W))


class Form(NamedTuple):
    """A sum of mean squares on two fair signs, as polynomials in w and ρ.

    At f = aX + bZ it is aa·a² + 2·ab·a·b + bb·b². At f = XZ it is `product`, and at f = 1 it is `constant`.
    """

    aa: Any
    ab: Any
    bb: Any
    product: Any
    constant: Any

    def conditions(self) -> tuple[Any, ...]:
        """The form is never negative exactly if none of these is: its trace, its determinant and the two values."""
        return self.aa + self.bb, self.aa * self.bb - self.ab**2, self.product, self.constant


def linear_combination(*terms: tuple[Any, Form]) -> Form:
    """The sum of some (weight, form) pairs. A weight is a fraction or a polynomial."""
    weighted = [[e * c if isinstance(c, sympy.Poly) else e.mul_ground(c) for e in form] for c, form in terms if c]
    return Form(*(sum(entries, _ZERO) for entries in zip([_ZERO] * 5, *weighted, strict=True)))


class Piece(NamedTuple):
    """f = aX + bZ at the correlation ρ or, if that is None, f = a·XZ + b. Its mean squares count `weight` times."""

    rho: Fraction | None
    a: Fraction
    b: Fraction
    weight: Fraction = Fraction(1)


class Terms(NamedTuple):
    """The sums of mean squares on the two sides, ε_X and ε_Z, and the two mean squares under the root."""

    left: Any
    right: Any
    eps_x: Any
    eps_z: Any
    first: Any
    second: Any


@dataclass(frozen=True)
class Law:
    """A distribution made of pieces on disjoint alphabets, and the values of an inequality's terms on it."""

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
        # The constant is added to every cell. On one piece's alphabet alone it would not be constant over the union.
        return Table(block_diag(*joints), block_diag(*labels) + math.sqrt(mean_square))


class Forms:
    """The `Form` of each term of an inequality."""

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
        """The coefficient of ε in factor·right − left."""
        return factor * self.inequality.right.eps - self.inequality.left.eps

    def slack(self, factor: Any, t: Any, w: sympy.Poly = _W) -> Form:
        """factor·right − left, with t·ε_X + (1 − t)·ε_Z for ε.

        A root is replaced by its tangent at w, and then the whole is multiplied by w(1 − w).
        """
        terms, eps, half = self.terms, self.net_eps(factor), factor * (self.inequality.root / 2)
        form = linear_combination(
            (factor, terms.right), (-1, terms.left), (t * eps, terms.eps_x), ((1 - t) * eps, terms.eps_z)
        )
        if not self.inequality.root:
            return form
        return linear_combination((w * (1 - w), form), (w**2 * half, terms.first), ((1 - w) ** 2 * half, terms.second))


def _sum_of_squares(squares: Squares) -> Form:
    return linear_combination(*((weight, _mean_square(h)) for h, weight in squares))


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
