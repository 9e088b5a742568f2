"""Whether an inequality holds on every law: the cases of a proof, or a law that breaks it."""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from typing import NamedTuple

from verify.core.statement import Statement
from verify.proving.laws import Form, Forms, Law, Piece, W, at, polynomial
from verify.proving.signs import UNIT, Span, near_middle, negative_points, simplest
from verify.proving.symbols import Outside
from verify.proving.terms import GAP_X, GAP_Z, Inequality, tangent_slopes
from verify.proving.tracing import traced

_ZERO, _HALF, _ONE = Fraction(0), Fraction(1, 2), Fraction(1)
_SIMPLE = [
    Piece(rho, Fraction(a), Fraction(b))
    for rho, labels in (
        (_ZERO, ((1, 0), (0, 1), (1, 1))),
        (None, ((1, 0), (0, 1))),
        (_ONE, ((1, 0),)),
        (_HALF, ((1, 0), (0, 1), (1, 1), (1, -1))),
    )
    for a, b in labels
]
# The only weight that works may be irrational, so the search for one has to stop.
_NARROWEST = Fraction(1, 10**40)
_MOST_CASES, _MOST_TRIES = 12, 400


class Case(NamedTuple):
    """`slack` is never negative for w in `span`. Over it the weight on ε_X runs evenly between the two `t`."""

    span: Span
    t: Span
    slack: Form


class Undecided(Exception):
    """No weight was found that proves the inequality, and no law that breaks it."""


class Decider:
    """Decides left ≤ factor·right. Each law that it meets is kept, since it may settle another factor at once."""

    def __init__(self, inequality: Inequality) -> None:
        self.forms = Forms(inequality)
        self.laws = [(self.forms.law(piece), _HALF) for piece in _SIMPLE]
        self.n_tests = 0
        self._halfway: Decider | None = None

    def decide(self, factor: Fraction) -> list[Case] | Law:
        for law, _ in self.laws:
            if self.breaks(law, factor):
                return law
        eps = self.forms.net_eps(factor)
        if eps <= 0:  # where ε is on the smaller side, both ε_X and ε_Z have to do
            return self._all_of([self._case(factor, UNIT, t, t) for t in ((_ONE, _ZERO) if eps else (_ONE,))])
        if self.forms.inequality.pair == (GAP_X, GAP_Z) and factor:
            return self._with_root_of_eps(factor)
        return self._with_some_weight(factor)

    def breaks(self, law: Law, factor: Fraction) -> bool:
        return self.forms.left(law) > factor * self.forms.right(law).high

    def counterexamples(self, first: Law, up_to: Fraction) -> Iterator[Law]:
        """More laws that break the inequality itself. The last, if any, needs a factor of over `up_to`."""
        yield first
        yield from [law for law, _ in self.laws if law is not first and self.breaks(law, _ONE)]
        with suppress(Undecided):
            if up_to > 1 and isinstance(law := self.decide(up_to), Law) and self.breaks(law, _ONE):
                yield law

    def failure(self, case: Case) -> Law | None:
        """A law on which the case's slack is negative."""
        self.n_tests += 1
        for index, condition in enumerate(case.slack.conditions()):
            for w, rho in negative_points(condition, case.span):
                piece = _negative_piece(case.slack, w, rho) if index < 2 else _SIMPLE[index + 1]
                self.laws.append((self.forms.law(piece), w))
                return self.laws[-1][0]
        return None

    def _case(self, factor: Fraction, span: Span, *t: Fraction) -> Case:
        (low, high), (start, end) = span, t
        weight = start if start == end else polynomial(start + (end - start) * (W - low) / (high - low))
        return Case(span, (start, end), self.forms.slack(factor, weight))

    def _all_of(self, cases: list[Case]) -> list[Case] | Law:
        return next(filter(None, map(self.failure, cases)), cases)

    def _with_root_of_eps(self, factor: Fraction) -> list[Case] | Law:
        """With ε and √(ε_X·ε_Z), the weight that does at w = ½ gives the rest.

        Near ½ it makes up for the tangent's turning, and once it reaches 0 or 1 it stays there.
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
            raise Undecided
        return outcome

    def _with_some_weight(self, factor: Fraction) -> list[Case] | Law:
        """ε is at least t·ε_X + (1 − t)·ε_Z. With a root, t may have to change with w, and so the span is cut."""
        cases: list[Case] = []
        spans = [UNIT]
        while spans:
            if len(cases) + len(spans) > _MOST_CASES:
                raise Undecided
            low, high = span = spans.pop()
            found = self._weigh(factor, span)
            if isinstance(found, Law):
                return found
            if isinstance(found, Case):
                cases.append(found)
            else:
                spans += [(found, high), (low, found)]
        return cases

    def _weigh(self, factor: Fraction, span: Span) -> Case | Law | Fraction:
        """Each law rules out the weights on one side of some t. A fraction says where to cut the span."""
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
                union = _balanced(below, above)
                return union if self.breaks(union, factor) else _cut(w_below, w_above)
            if 0 < high - low < _NARROWEST or tries > _MOST_TRIES:
                raise Undecided
            seen, tries = len(self.laws), tries + 1
            t = near_middle(low, high) if tries % 2 else simplest(low, high)
            if self.failure(case := self._case(factor, span, t, t)) is None:
                return case

    def _slacks(self, law: Law, factor: Fraction, w: Fraction) -> tuple[Fraction, Fraction]:
        """At t = 0 and at t = 1."""
        terms, eps, (first, second) = law.terms, self.forms.net_eps(factor), tangent_slopes(w)
        right = terms.right + self.forms.inequality.root * (first * terms.first + second * terms.second)
        rest = factor * right - terms.left
        return rest + eps * terms.eps_z, rest + eps * terms.eps_x


def is_proved(statement: Statement) -> bool:
    """Whether the statement is proved for every distribution."""
    try:
        return not isinstance(Decider(traced(statement)).decide(_ONE), Law)
    except (Outside, Undecided):
        return False


def _negative_piece(slack: Form, w: Fraction, rho: Fraction) -> Piece:
    """For a form with a negative eigenvalue there."""
    aa, ab, bb = (at(entry, w, rho) for entry in slack[:3])
    if max(aa, bb) > 0:
        return Piece(rho, -ab / aa, _ONE) if aa >= bb else Piece(rho, _ONE, -ab / bb)
    if ab:
        return Piece(rho, _ONE, -_ONE if ab > 0 else _ONE)
    return Piece(rho, _ONE, _ZERO) if aa <= bb else Piece(rho, _ZERO, _ONE)


def _balanced(first: Law, second: Law) -> Law:
    """The union in which ε_X = ε_Z, of two laws on opposite sides of that."""
    return first.joined(second, (first.terms.eps_x - first.terms.eps_z) / (second.terms.eps_z - second.terms.eps_x))


def _cut(first: Fraction, second: Fraction) -> Fraction:
    if first == second:
        raise Undecided
    low, high = sorted((first, second))
    return simplest(low + (high - low) / 100, high - (high - low) / 100)
