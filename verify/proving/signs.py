"""Deciding a bound among mean squares for every law, and finding its sharpest constant, in exact arithmetic.

E[· | X] and E[· | Z] are orthogonal projections. So any label splits into orthogonal pieces, each of which behaves as
it would on two fair signs X and Z: f = aX + bZ at some correlation ρ, or f = a·XZ + b at correlation 0.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import sympy
from scipy.linalg import block_diag

from topicsim import Table
from verify.core.exact import Exact
from verify.proving.formula import EPS, EPS_X, EPS_Z, Formula, Square
from verify.proving.functions import Function

Span = tuple[Fraction, Fraction]

W, RHO = sympy.symbols("w ρ")
_ZERO, _HALF, _ONE = Fraction(0), Fraction(1, 2), Fraction(1)
UNIT: Span = (_ZERO, _ONE)
_SIGNS = np.array([1.0, -1.0])


def polynomial(expression: Any) -> sympy.Poly:
    return sympy.Poly(expression, W, RHO, domain="QQ")


_NOTHING, _RHO, _W = map(polynomial, (0, RHO, W))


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
    return Form(*(sum(entries, _NOTHING) for entries in zip([_NOTHING] * 5, *weighted, strict=True)))


class Piece(NamedTuple):
    """f = aX + bZ at the correlation ρ or, if that is None, f = a·XZ + b. Its mean squares count `weight` times."""

    rho: Fraction | None
    a: Fraction
    b: Fraction
    weight: Fraction = _ONE

    def value(self, form: Form) -> Fraction:
        aa, ab, bb = (form.product, _NOTHING, form.constant) if self.rho is None else form[:3]
        aa, ab, bb = (Fraction(entry.eval((0, self.rho or 0))) for entry in (aa, ab, bb))
        return Fraction(self.weight * (aa * self.a**2 + 2 * ab * self.a * self.b + bb * self.b**2))


class Terms(NamedTuple):
    """The sums of mean squares on the two sides, ε_X and ε_Z, and the two mean squares under the root."""

    left: Any
    right: Any
    eps_x: Any
    eps_z: Any
    first: Any
    second: Any


class Law(NamedTuple):
    """A distribution made of pieces on disjoint alphabets, and the values of an inequality's terms on it."""

    pieces: tuple[Piece, ...]
    terms: Terms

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


@dataclass(frozen=True)
class Inequality:
    """left ≤ right + root·√(a·b), where `pair` has the mean squares a and b.

    Each side is a sum of multiples of ε and of mean squares of functions of f.
    """

    left: sympy.Expr
    right: sympy.Expr
    root: Fraction = _ZERO
    pair: tuple[sympy.Expr, ...] = (sympy.S.Zero, sympy.S.Zero)

    @classmethod
    def of(cls, formula: Formula) -> "Inequality | None":
        """None if the formula lies outside this class."""
        left, right = formula.left, formula.factor * formula.polynomial
        if not all(_is_about_f(term) for side in (left, right) for term in _squares(side)):
            return None
        if not formula.roots:
            return cls(left, right)
        (a, b, _), *others = formula.roots
        weight, b = b.as_coeff_Mul()
        if others or not (_is_about_f(a) and _is_about_f(b) and (root := 2 * sympy.sqrt(weight)).is_Rational):
            return None
        return cls(left, right, Fraction(root) * formula.factor, tuple(sorted((a, b), key=lambda each: each.function)))

    @cached_property
    def terms(self) -> Terms:
        """The `Form` of each."""
        return Terms(*map(_form, (self.left, self.right, EPS_X, EPS_Z, *self.pair)))

    @cached_property
    def eps(self) -> tuple[Fraction, Fraction]:
        """The coefficients of ε on the left and on the right."""
        return Fraction(self.left.coeff(EPS)), Fraction(self.right.coeff(EPS))

    def net_eps(self, factor: Any) -> Any:
        """The coefficient of ε in factor·right − left."""
        return factor * self.eps[1] - self.eps[0]

    def law(self, *pieces: Piece) -> Law:
        return Law(pieces, Terms(*(sum(piece.value(form) for piece in pieces) for form in self.terms)))

    def sides(self, law: Law) -> tuple[Fraction, Fraction]:
        """Their values on this law, with the root rounded up."""
        terms, eps = law.terms, max(law.terms.eps_x, law.terms.eps_z)
        root = Exact(self.root**2 * terms.first * terms.second).sqrt().high
        return terms.left + self.eps[0] * eps, terms.right + self.eps[1] * eps + root

    def breaks(self, law: Law, factor: Fraction) -> bool:
        left, right = self.sides(law)
        return left > factor * right

    def tangent(self, w: Fraction) -> "Inequality":
        """The weaker inequality in which the root is replaced by its tangent at w."""
        return Inequality(self.left, self.right + self.root * _tangent(w, *self.pair))

    def slack(self, factor: Any, t: Any, w: sympy.Poly = _W) -> Form:
        """factor·right − left, with t·ε_X + (1 − t)·ε_Z for ε.

        A root is replaced by its tangent at w, and then the whole is multiplied by w(1 − w).
        """
        terms, eps, half = self.terms, self.net_eps(factor), factor * (self.root / 2)
        form = linear_combination(
            (factor, terms.right), (-1, terms.left), (t * eps, terms.eps_x), ((1 - t) * eps, terms.eps_z)
        )
        if not self.root:
            return form
        return linear_combination((w * (1 - w), form), (w**2 * half, terms.first), ((1 - w) ** 2 * half, terms.second))


def _tangent(w: Fraction, a: Any, b: Any) -> Any:
    """√(ab) is the infimum of this over 0 < w < 1."""
    return w / (1 - w) / 2 * a + (1 - w) / w / 2 * b


def _is_about_f(term: sympy.Expr) -> bool:
    return isinstance(term, Square) and all(word.endswith("f") for word, _ in term.function)


def _squares(side: sympy.Expr) -> dict[sympy.Expr, Fraction]:
    """The weight of each term but ε."""
    return {term: Fraction(weight) for term, weight in side.as_coefficients_dict().items() if weight and term != EPS}


def _form(side: sympy.Expr) -> Form:
    return linear_combination(*((weight, _mean_square(term.function)) for term, weight in _squares(side).items()))


@lru_cache(256)
def _mean_square(h: Function) -> Form:
    (xx, xz), (zx, zz) = _image(h, "X"), _image(h, "Z")
    return Form(
        xx**2 + 2 * _RHO * xx * xz + xz**2,
        xx * zx + _RHO * (xx * zz + xz * zx) + xz * zz,
        zx**2 + 2 * _RHO * zx * zz + zz**2,
        polynomial(dict(h).get("f", 0) ** 2),
        polynomial(sum(weight for _, weight in h) ** 2),
    )


def _image(h: Function, start: str) -> tuple[sympy.Poly, sympy.Poly]:
    """h's coefficients of X and Z where f is the sign `start`. Each change of view multiplies by ρ."""
    found = {"X": _NOTHING, "Z": _NOTHING}
    for word, weight in h:
        if word != "Ef":
            views = word[:-1].removesuffix(start) + start
            found[views[0]] += (_RHO ** (len(views) - 1)).mul_ground(weight)
    return found["X"], found["Z"]


# Where a polynomial in two variables is negative. sympy does the algebra, in rational numbers.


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
    """Yield points where p < 0, with its first variable in `inner` and its second in [0, 1], if there are any."""
    for outer in sections(p, inner):
        for point in negative_on_section(p, outer, inner):
            yield point, outer


def negative_on_section(p: sympy.Poly, outer: Fraction, inner: Span = UNIT) -> list[Fraction]:
    """Points of `inner` where p < 0, with its second variable fixed at `outer`."""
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
    # Our polynomials have only even powers of ρ. Substituting for ρ² halves the degree, and speeds up the resultant.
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


# The decision: a proof for every law, or a law that breaks the inequality.

_SIMPLE_PIECES = [
    Piece(rho, Fraction(a), Fraction(b))
    for rho, labels in (
        (_ZERO, ((1, 0), (0, 1), (1, 1))),
        (None, ((1, 0), (0, 1))),
        (_ONE, ((1, 0),)),
        (_HALF, ((1, 0), (0, 1), (1, 1), (1, -1))),
    )
    for a, b in labels
]
# The only weight t that works may be irrational, so the bisection gives up on an interval narrower than this.
_NARROWEST = Fraction(1, 10**40)
_MOST_CASES, _MOST_TRIES = 12, 400


class ProofCase(NamedTuple):
    """One case of a proof: `slack` is never negative for w in `span`, where the weight on ε_X runs between the `t`."""

    span: Span
    t: Span
    slack: Form

    def record(self) -> dict[str, Any]:
        slack = {
            name: [[str(coefficient), *powers] for powers, coefficient in entry.terms() if coefficient]
            for name, entry in self.slack._asdict().items()
        }
        return {"w": [*map(str, self.span)], "t": [*map(str, self.t)], "slack": slack}


def certificate(inequality: Inequality, cases: list[ProofCase]) -> dict[str, Any]:
    """The proof as plain data. It holds no free text, so that the checker can verify every entry."""

    def words(square: Square) -> dict[str, str]:
        return {word: str(weight) for word, weight in square.function}

    def side(terms: sympy.Expr) -> dict[str, Any]:
        squares = sorted(_squares(terms).items(), key=lambda pair: pair[0].function)
        return {"squares": [{"times": str(k), "of": words(h)} for h, k in squares], "eps": str(terms.coeff(EPS))}

    left, right = side(inequality.left), side(inequality.right)
    if inequality.root:
        right["root"] = {"times": str(inequality.root), "of": [*map(words, inequality.pair)]}
    return {"format_version": 1, "left": left, "right": right, "cases": [case.record() for case in cases]}


# The cases of a proof, or a law that breaks the inequality, or None if neither was found.
Decision = list[ProofCase] | Law | None


class Decider:
    """Decides left ≤ factor·right. It keeps each law that it finds, which may refute another factor at once."""

    def __init__(self, inequality: Inequality) -> None:
        self.inequality, self.n_tests = inequality, 0
        self.laws = [(inequality.law(piece), _HALF) for piece in _SIMPLE_PIECES]
        self._halfway: Decider | None = None

    def decide(self, factor: Fraction) -> Decision:
        for law, _ in self.laws:
            if self.inequality.breaks(law, factor):
                return law
        eps = self.inequality.net_eps(factor)
        if eps <= 0:  # with ε on the smaller side, the inequality must hold for both ε_X and ε_Z
            return self._all_of([self._case(factor, UNIT, t, t) for t in ((_ONE, _ZERO) if eps else (_ONE,))])
        if self.inequality.pair == (EPS_X, EPS_Z) and factor:
            return self._with_root_of_eps(factor)
        return self._with_some_weight(factor)

    def counterexamples(self, first: Law, up_to: Fraction) -> Iterator[Law]:
        """Yield `first` and other laws that break the inequality. The last may break it even at the factor `up_to`."""
        yield first
        yield from [law for law, _ in self.laws if law is not first and self.inequality.breaks(law, _ONE)]
        if up_to > 1 and isinstance(law := self.decide(up_to), Law) and self.inequality.breaks(law, _ONE):
            yield law

    def failure(self, case: ProofCase) -> Law | None:
        """A law on which the case's slack is negative, or None if the case is valid."""
        self.n_tests += 1
        for index, condition in enumerate(case.slack.conditions()):
            for w, rho in negative_points(condition, case.span):
                piece = _negative_piece(case.slack, w, rho) if index < 2 else _SIMPLE_PIECES[index + 1]
                self.laws.append((self.inequality.law(piece), w))
                return self.laws[-1][0]
        return None

    def _case(self, factor: Fraction, span: Span, *t: Fraction) -> ProofCase:
        (low, high), (start, end) = span, t
        weight = start if start == end else polynomial(start + (end - start) * (W - low) / (high - low))
        return ProofCase(span, (start, end), self.inequality.slack(factor, weight))

    def _all_of(self, cases: list[ProofCase]) -> list[ProofCase] | Law:
        return next(filter(None, map(self.failure, cases)), cases)

    def _with_root_of_eps(self, factor: Fraction) -> Decision:
        """Decide an inequality with both ε and √(ε_X·ε_Z), from the weight t that works at w = ½.

        Near ½, t changes linearly so as to offset the change in the tangent's slopes. Once it reaches 0 or 1, it stays.
        """
        inequality = self.inequality
        self._halfway = self._halfway or Decider(inequality.tangent(_HALF))
        found = self._halfway.decide(factor)
        if not isinstance(found, list):
            return found and inequality.law(*found.pieces)
        t, slope = found[0].t[0], 2 * factor * inequality.root / self.inequality.net_eps(factor)
        low, high = max(_ZERO, _HALF - (1 - t) / slope), min(_ONE, _HALF + t / slope)
        middle = self._case(factor, (low, high), *(t - slope * (w - _HALF) for w in (low, high)))
        cases = self._case(factor, (_ZERO, low), _ONE, _ONE), middle, self._case(factor, (high, _ONE), _ZERO, _ZERO)
        outcome = self._all_of([case for case in cases if case.span[0] < case.span[1]])
        return None if isinstance(outcome, Law) and not inequality.breaks(outcome, factor) else outcome

    def _with_some_weight(self, factor: Fraction) -> Decision:
        """ε is at least t·ε_X + (1 − t)·ε_Z. With a root, t may have to change with w, and so the span is cut."""
        cases: list[ProofCase] = []
        spans = [UNIT]
        while spans and len(cases) + len(spans) <= _MOST_CASES:
            low, high = span = spans.pop()
            found = self._find_weight(factor, span)
            if isinstance(found, ProofCase):
                cases.append(found)
            elif isinstance(found, Fraction):
                spans += [(found, high), (low, found)]
            else:
                return found
        return None if spans else cases

    def _find_weight(self, factor: Fraction, span: Span) -> ProofCase | Law | Fraction | None:
        """Bisect for a weight t that works for every w in `span`. Each law found rules out the weights on one side.

        Returns the case, or a law that breaks the inequality, or a value of w at which to cut the span in two, or None.
        """
        ends: list[tuple[Fraction, Law | None, Fraction]] = [(_ZERO, None, _HALF), (_ONE, None, _HALF)]
        seen, tries = 0, 0
        while True:
            for law, w in self.laws[seen:]:
                if self.inequality.breaks(law, factor):
                    return law
                at_0, at_1 = self._slacks(law, factor, w)
                if span[0] <= w <= span[1] and min(at_0, at_1) < 0 <= max(at_0, at_1):
                    t, upper = at_0 / (at_0 - at_1), at_1 < 0
                    if t < ends[1][0] if upper else t > ends[0][0]:
                        ends[upper] = t, law, w
            (low, below, w_below), (high, above, w_above) = ends
            if low > high and below and above:
                union = self.inequality.law(*_balanced_union(below, above))
                return union if self.inequality.breaks(union, factor) else _cut_between(w_below, w_above)
            if 0 < high - low < _NARROWEST or tries > _MOST_TRIES:
                return None
            seen, tries = len(self.laws), tries + 1
            t = near_middle(low, high) if tries % 2 else simplest(low, high)
            if self.failure(case := self._case(factor, span, t, t)) is None:
                return case

    def _slacks(self, law: Law, factor: Fraction, w: Fraction) -> tuple[Fraction, Fraction]:
        """factor·right − left on this law, at t = 0 and at t = 1."""
        terms, eps = law.terms, self.inequality.net_eps(factor)
        rest = factor * (terms.right + self.inequality.root * _tangent(w, terms.first, terms.second)) - terms.left
        return rest + eps * terms.eps_z, rest + eps * terms.eps_x


def _negative_piece(slack: Form, w: Fraction, rho: Fraction) -> Piece:
    """A label aX + bZ on which the slack is negative, given that it has a negative eigenvalue at (w, ρ)."""
    aa, ab, bb = (Fraction(entry.eval((w, rho))) for entry in slack[:3])
    if max(aa, bb) > 0:
        return Piece(rho, -ab / aa, _ONE) if aa >= bb else Piece(rho, _ONE, -ab / bb)
    if ab:
        return Piece(rho, _ONE, -_ONE if ab > 0 else _ONE)
    return Piece(rho, _ONE, _ZERO) if aa <= bb else Piece(rho, _ZERO, _ONE)


def _balanced_union(first: Law, second: Law) -> list[Piece]:
    """The union in which ε_X = ε_Z, of a law with ε_X > ε_Z and one with ε_X < ε_Z."""
    weight = (first.terms.eps_x - first.terms.eps_z) / (second.terms.eps_z - second.terms.eps_x)
    return [*first.pieces, *(piece._replace(weight=piece.weight * weight) for piece in second.pieces)]


def _cut_between(first: Fraction, second: Fraction) -> Fraction | None:
    low, high = sorted((first, second))
    return simplest(low + (high - low) / 100, high - (high - low) / 100) if low < high else None


# The least factor by which the right side can be multiplied, between limits that are both proved.

Limit = Fraction | float  # a float only for infinity

# The relative width of the interval at which to stop, and the most tests of a sign. A root adds the variable w, which
# makes each test slower.
_EFFORT, _EFFORT_WITH_ROOT = (Fraction(1, 10**20), 1000), (Fraction(1, 10**9), 70)
_LARGEST_FACTOR, _SURPRISING = 10**12, Fraction(1, 100)
# Where the factor or the weight moves by a small step, that step takes the place of w.
_STEP = _W


def least_factor(inequality: Inequality) -> tuple[Limit, Limit]:
    """Return limits on the least true factor: all under the first are refuted, and the second is proved."""
    # Scaling the coefficients to about 1 gives a rational answer a small denominator, so that it is tried early.
    left = max(map(abs, [inequality.eps[0], *_squares(inequality.left).values()])) or _ONE
    right = max(map(abs, [inequality.eps[1], *_squares(inequality.right).values(), inequality.root])) or _ONE
    scaled = Inequality(inequality.left / left, inequality.right / right, inequality.root / right, inequality.pair)
    search = _FactorSearch(scaled)
    search.narrow()
    return search.low * left / right, search.high * left / right


class _FactorSearch:
    """A bisection for the least factor that makes an inequality true.

    The true factors form an interval. Its lower end lies from `low` to `top`, and `high` is the least one proved.
    """

    def __init__(self, inequality: Inequality) -> None:
        self.decider, self.tried = Decider(inequality), dict[Fraction, bool]()
        self.low: Limit = Fraction(0)
        self.top: Limit = math.inf
        self.high: Limit = math.inf
        self.worst = self.decider.laws[0][0]
        for law, _ in self.decider.laws:
            self._learn(law)

    def narrow(self) -> None:
        width, most_tests = _EFFORT_WITH_ROOT if self.decider.inequality.root else _EFFORT
        if isinstance(self.low, Fraction):
            self._try(simplest(self.low, self.low * (1 + width)))
        # A term with a tiny weight makes the answer huge, and the first laws show how huge.
        factor, largest = Fraction(1), _LARGEST_FACTOR * max(self.low, 1)
        while self.top == math.inf and self.low < largest and factor < largest**2:
            self._try(factor := Fraction(math.ceil(max(self.low, factor) + 1) ** 2))
        asked = None
        while isinstance(self.low, Fraction) and isinstance(self.top, Fraction) and self.low < self.high:
            last = self.top - self.low <= width * self.top or self.decider.n_tests > most_tests
            # `_is_least` is slow, so it is asked only about an upper limit whose denominator is far smaller than that
            # of a typical fraction in so narrow an interval.
            if self.high == self.top and (self.top - self.low) * self.top.denominator**2 < _SURPRISING:
                if (last or asked != self.top) and _is_least(self.decider, self.top, self.worst):
                    self.low = self.high
                    return
                asked = self.top
            self._try(simplest(self.low, self.top))
            if last or (self.low < self.top and not self._try(near_middle(Fraction(self.low), self.top))):
                return

    def _try(self, factor: Fraction) -> bool:
        """Decide one factor and update the limits. Return whether it could be decided."""
        if factor not in self.tried:
            found = self.decider.decide(factor)
            if isinstance(found, Law):
                self._learn(found)
            elif found:
                self.high = self.top = factor
            self.tried[factor] = found is not None
        return self.tried[factor]

    def _learn(self, law: Law) -> None:
        """Update the limits with the ratio of the two sides on this law."""
        left, right = self.decider.inequality.sides(law)
        if right > 0 and left / right > self.low:
            self.low, self.worst = left / right, law
        if right < 0:
            self.top = min(self.top, left / right)
        if self.low > self.top or left > 0 == right:
            self.low = math.inf


def _is_least(decider: Decider, factor: Fraction, worst: Law) -> bool:
    """Whether every factor under this proved one is shown to fail, even if no single law attains it."""
    inequality = decider.inequality
    if inequality.net_eps(factor) == 0 > inequality.eps[1]:
        return False
    if inequality.root:
        return _is_least_with_root(inequality, factor, worst)
    if not isinstance(cases := decider.decide(factor), list):
        return False

    def fails_just_under(t: Fraction) -> bool:
        return _safe_step(inequality.slack((1 - _STEP) * factor, t)) is None

    if inequality.net_eps(factor) <= 0:
        return any(map(fails_just_under, UNIT))
    # The pairs (factor, weight on ε_X) that will do form a convex set. If it reaches under this factor, then it does
    # so from inside the range of weights that do here. That range is no single point, if the right side's squares
    # are never negative.
    t = cases[0].t[0]
    for end in set(UNIT) - {t}:
        if room := _safe_step(inequality.slack(factor, _STEP * (end - t) + t)):
            return fails_just_under(t + (end - t) * room / 2)
    return inequality.eps[1] > 0 and decider.failure(ProofCase(UNIT, UNIT, inequality.terms.right)) is None


def _is_least_with_root(inequality: Inequality, factor: Fraction, worst: Law) -> bool:
    """A factor that fails with a tangent also fails with the root. The worst law so far suggests the tangent."""
    first, second = (Exact(square).sqrt().low for square in (worst.terms.first, worst.terms.second))
    w = (second / (first + second)).limit_denominator(100) if first + second else Fraction(1, 2)
    if w not in UNIT and _is_least(Decider(inequality.tangent(w)), factor, worst):
        return True
    # Otherwise one square under the root may vanish in the limit. Let the factor rise by a step s, while w goes to
    # that end of its range as s².
    if (eps := inequality.net_eps(factor)) > 0:  # ε ≤ ε_X + ε_Z
        left, right = (side.subs(EPS, EPS_X + EPS_Z) for side in (inequality.left, inequality.right))
        inequality = Inequality(left, right, inequality.root, inequality.pair)
    path, weights = 1 - _STEP**2 if 2 * w > 1 else _STEP**2, UNIT if eps < 0 else UNIT[:1]
    return any(_safe_step(inequality.slack((1 - _STEP) * factor, t, path)) is None for t in weights)


def _safe_step(form: Form) -> Fraction | None:
    """A step up to which the form is never negative, or None if it fails at every small step."""
    room = Fraction(1)
    for condition in form.conditions():
        turned = condition.reorder(RHO, W)
        first = sections(turned)[0]
        if negative_on_section(turned, first):
            return None
        room = min(room, first)
    return room
