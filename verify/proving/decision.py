"""Deciding whether an inequality holds on every law, and finding its sharpest constant, in exact arithmetic."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

import sympy

from verify.core.exact import Exact
from verify.proving.inequality import (
    GAP_X,
    GAP_Z,
    RHO,
    Form,
    Forms,
    Inequality,
    Law,
    Piece,
    Side,
    W,
    at,
    polynomial,
    tangent_slopes,
)

# Where a polynomial in two variables is negative. sympy does the algebra, in rational numbers.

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


_ZERO, _HALF, _ONE = Fraction(0), Fraction(1, 2), Fraction(1)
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


class NoDecision(Exception):
    """No weight was found that proves the inequality, and no law that breaks it."""


class Decider:
    """Decides left ≤ factor·right. It keeps each law that it finds, which may refute another factor at once."""

    def __init__(self, inequality: Inequality) -> None:
        self.forms = Forms(inequality)
        self.laws = [(self.forms.law(piece), _HALF) for piece in _SIMPLE_PIECES]
        self.n_tests = 0
        self._halfway: Decider | None = None

    def decide(self, factor: Fraction) -> list[ProofCase] | Law:
        """Return the cases of a proof, or a law that breaks the inequality, or else raise `NoDecision`."""
        for law, _ in self.laws:
            if self.breaks(law, factor):
                return law
        eps = self.forms.net_eps(factor)
        if eps <= 0:  # with ε on the smaller side, the inequality must hold for both ε_X and ε_Z
            return self._all_of([self._case(factor, UNIT, t, t) for t in ((_ONE, _ZERO) if eps else (_ONE,))])
        if self.forms.inequality.pair == (GAP_X, GAP_Z) and factor:
            return self._with_root_of_eps(factor)
        return self._with_some_weight(factor)

    def breaks(self, law: Law, factor: Fraction) -> bool:
        return self.forms.left(law) > factor * self.forms.right(law).high

    def counterexamples(self, first: Law, up_to: Fraction) -> Iterator[Law]:
        """Yield `first` and other laws that break the inequality. The last may break it even at the factor `up_to`."""
        yield first
        yield from [law for law, _ in self.laws if law is not first and self.breaks(law, _ONE)]
        with suppress(NoDecision):
            if up_to > 1 and isinstance(law := self.decide(up_to), Law) and self.breaks(law, _ONE):
                yield law

    def failure(self, case: ProofCase) -> Law | None:
        """A law on which the case's slack is negative, or None if the case is valid."""
        self.n_tests += 1
        for index, condition in enumerate(case.slack.conditions()):
            for w, rho in negative_points(condition, case.span):
                piece = _negative_piece(case.slack, w, rho) if index < 2 else _SIMPLE_PIECES[index + 1]
                self.laws.append((self.forms.law(piece), w))
                return self.laws[-1][0]
        return None

    def _case(self, factor: Fraction, span: Span, *t: Fraction) -> ProofCase:
        (low, high), (start, end) = span, t
        weight = start if start == end else polynomial(start + (end - start) * (W - low) / (high - low))
        return ProofCase(span, (start, end), self.forms.slack(factor, weight))

    def _all_of(self, cases: list[ProofCase]) -> list[ProofCase] | Law:
        return next(filter(None, map(self.failure, cases)), cases)

    def _with_root_of_eps(self, factor: Fraction) -> list[ProofCase] | Law:
        """Decide an inequality with both ε and √(ε_X·ε_Z), from the weight t that works at w = ½.

        Near ½, t changes linearly so as to offset the change in the tangent's slopes. Once it reaches 0 or 1, it stays.
        """
        inequality = self.forms.inequality
        self._halfway = self._halfway or Decider(inequality.tangent(_HALF))
        found = self._halfway.decide(factor)
        if isinstance(found, Law):
            return self.forms.law(*found.pieces)
        t, slope = found[0].t[0], 2 * factor * inequality.root / self.forms.net_eps(factor)
        low, high = max(_ZERO, _HALF - (1 - t) / slope), min(_ONE, _HALF + t / slope)
        middle = self._case(factor, (low, high), *(t - slope * (w - _HALF) for w in (low, high)))
        cases = self._case(factor, (_ZERO, low), _ONE, _ONE), middle, self._case(factor, (high, _ONE), _ZERO, _ZERO)
        outcome = self._all_of([case for case in cases if case.span[0] < case.span[1]])
        if isinstance(outcome, Law) and not self.breaks(outcome, factor):
            raise NoDecision
        return outcome

    def _with_some_weight(self, factor: Fraction) -> list[ProofCase] | Law:
        """ε is at least t·ε_X + (1 − t)·ε_Z. With a root, t may have to change with w, and so the span is cut."""
        cases: list[ProofCase] = []
        spans = [UNIT]
        while spans:
            if len(cases) + len(spans) > _MOST_CASES:
                raise NoDecision
            low, high = span = spans.pop()
            found = self._find_weight(factor, span)
            if isinstance(found, Law):
                return found
            if isinstance(found, ProofCase):
                cases.append(found)
            else:
                spans += [(found, high), (low, found)]
        return cases

    def _find_weight(self, factor: Fraction, span: Span) -> ProofCase | Law | Fraction:
        """Bisect for a weight t that works for every w in `span`. Each law found rules out the weights on one side.

        Returns the case, or a law that breaks the inequality, or else a value of w at which to cut the span in two.
        """
        ends: list[tuple[Fraction, Law | None, Fraction]] = [(_ZERO, None, _HALF), (_ONE, None, _HALF)]
        seen, tries = 0, 0
        while True:
            for law, w in self.laws[seen:]:
                if self.breaks(law, factor):
                    return law
                at_0, at_1 = self._slacks(law, factor, w)
                if span[0] <= w <= span[1] and min(at_0, at_1) < 0 <= max(at_0, at_1):
                    t, upper = at_0 / (at_0 - at_1), at_1 < 0
                    if t < ends[1][0] if upper else t > ends[0][0]:
                        ends[upper] = t, law, w
            (low, below, w_below), (high, above, w_above) = ends
            if low > high and below and above:
                union = _balanced_union(below, above)
                return union if self.breaks(union, factor) else _cut_between(w_below, w_above)
            if 0 < high - low < _NARROWEST or tries > _MOST_TRIES:
                raise NoDecision
            seen, tries = len(self.laws), tries + 1
            t = near_middle(low, high) if tries % 2 else simplest(low, high)
            if self.failure(case := self._case(factor, span, t, t)) is None:
                return case

    def _slacks(self, law: Law, factor: Fraction, w: Fraction) -> tuple[Fraction, Fraction]:
        """factor·right − left on this law, at t = 0 and at t = 1."""
        terms, eps, (first, second) = law.terms, self.forms.net_eps(factor), tangent_slopes(w)
        right = terms.right + self.forms.inequality.root * (first * terms.first + second * terms.second)
        rest = factor * right - terms.left
        return rest + eps * terms.eps_z, rest + eps * terms.eps_x


def _negative_piece(slack: Form, w: Fraction, rho: Fraction) -> Piece:
    """A label aX + bZ on which the slack is negative, given that it has a negative eigenvalue at (w, ρ)."""
    aa, ab, bb = (at(entry, w, rho) for entry in slack[:3])
    if max(aa, bb) > 0:
        return Piece(rho, -ab / aa, _ONE) if aa >= bb else Piece(rho, _ONE, -ab / bb)
    if ab:
        return Piece(rho, _ONE, -_ONE if ab > 0 else _ONE)
    return Piece(rho, _ONE, _ZERO) if aa <= bb else Piece(rho, _ZERO, _ONE)


def _balanced_union(first: Law, second: Law) -> Law:
    """The union in which ε_X = ε_Z, of a law with ε_X > ε_Z and one with ε_X < ε_Z."""
    return first.joined(second, (first.terms.eps_x - first.terms.eps_z) / (second.terms.eps_z - second.terms.eps_x))


def _cut_between(first: Fraction, second: Fraction) -> Fraction:
    if first == second:
        raise NoDecision
    low, high = sorted((first, second))
    return simplest(low + (high - low) / 100, high - (high - low) / 100)


# The least factor by which the right side can be multiplied, between limits that are both proved.

Limit = Fraction | float  # a float only for infinity

# The relative width of the interval at which to stop, and the most tests of a sign. A root adds the variable w, which
# makes each test slower.
_EFFORT, _EFFORT_WITH_ROOT = (Fraction(1, 10**20), 1000), (Fraction(1, 10**9), 70)
_LARGEST_FACTOR, _SURPRISING = 10**12, Fraction(1, 100)
_STEP = polynomial(W)


def least_factor(inequality: Inequality) -> tuple[Limit, Limit]:
    """Return limits on the least true factor: all under the first are refuted, and the second is proved."""
    # Scaling the coefficients to about 1 gives a rational answer a small denominator, so that it is tried early.
    left, right = inequality.left.size or Fraction(1), max(inequality.right.size, inequality.root) or Fraction(1)
    search = _FactorSearch(inequality.scaled(1 / left, 1 / right))
    search.narrow()
    low, high = search.low * left / right, search.high * left / right
    if inequality.squared:
        low = Exact(low).sqrt().low if isinstance(low, Fraction) else low
        high = Exact(high).sqrt().high if isinstance(high, Fraction) else high
    return low, high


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
        width, most_tests = _EFFORT_WITH_ROOT if self.decider.forms.inequality.root else _EFFORT
        if isinstance(self.low, Fraction):
            self._try(simplest(self.low, self.low * (1 + width)))
        factor = Fraction(1)
        while self.top == math.inf and self.low < _LARGEST_FACTOR and factor < _LARGEST_FACTOR**2:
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
            try:
                found = self.decider.decide(factor)
            except NoDecision:
                found = None
            if isinstance(found, Law):
                self._learn(found)
            elif found:
                self.high = self.top = factor
            self.tried[factor] = found is not None
        return self.tried[factor]

    def _learn(self, law: Law) -> None:
        """Update the limits with the ratio of the two sides on this law."""
        left, right = self.decider.forms.left(law), self.decider.forms.right(law).high
        if right > 0 and left / right > self.low:
            self.low, self.worst = left / right, law
        if right < 0:
            self.top = min(self.top, left / right)
        if self.low > self.top or left > 0 == right:
            self.low = math.inf


def _is_least(decider: Decider, factor: Fraction, worst: Law) -> bool:
    """Whether every factor under this proved one is shown to fail, even if no single law attains it."""
    forms, inequality = decider.forms, decider.forms.inequality
    if forms.net_eps(factor) == 0 > inequality.right.eps:
        return False
    if inequality.root:
        return _is_least_with_root(inequality, factor, worst)
    try:
        cases = decider.decide(factor)
    except NoDecision:
        return False
    if isinstance(cases, Law):
        return False

    def fails_just_under(t: Fraction) -> bool:
        return _safe_step(forms.slack((1 - _STEP) * factor, t)) is None

    if forms.net_eps(factor) <= 0:
        return any(map(fails_just_under, UNIT))
    # The pairs (factor, weight on ε_X) that will do form a convex set. If it reaches under this factor, then it does
    # so from inside the range of weights that do here. That range is no single point, if the right side's squares
    # are never negative.
    t = cases[0].t[0]
    for end in set(UNIT) - {t}:
        if room := _safe_step(forms.slack(factor, _STEP * (end - t) + t)):
            return fails_just_under(t + (end - t) * room / 2)
    return inequality.right.eps > 0 and decider.failure(ProofCase(UNIT, UNIT, forms.terms.right)) is None


def _is_least_with_root(inequality: Inequality, factor: Fraction, worst: Law) -> bool:
    """A factor that fails with a tangent also fails with the root. The worst law so far suggests the tangent."""
    first, second = (Exact(square).sqrt().low for square in (worst.terms.first, worst.terms.second))
    w = (second / (first + second)).limit_denominator(100) if first + second else Fraction(1, 2)
    if w not in UNIT and _is_least(Decider(inequality.tangent(w)), factor, worst):
        return True
    # Otherwise one square under the root may vanish in the limit. Let the factor rise by a step s, while w goes to
    # that end of its range as s².
    forms = Forms(inequality)
    if (eps := forms.net_eps(factor)) > 0:  # ε ≤ ε_X + ε_Z
        left, right = (
            Side((*side.squares, (GAP_X, side.eps), (GAP_Z, side.eps)), Fraction(0))
            for side in (inequality.left, inequality.right)
        )
        forms = Forms(replace(inequality, left=left, right=right))
    path = 1 - _STEP**2 if 2 * w > 1 else _STEP**2
    return any(_safe_step(forms.slack((1 - _STEP) * factor, t, path)) is None for t in (UNIT if eps < 0 else UNIT[:1]))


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
