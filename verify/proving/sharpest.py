"""The least factor by which the right side can be multiplied, between limits that are both proved."""

import math
from dataclasses import replace
from fractions import Fraction

from verify.core.exact import Exact
from verify.proving.deciding import Case, Decider, Undecided
from verify.proving.laws import RHO, Form, Forms, Law, W, polynomial
from verify.proving.signs import UNIT, near_middle, negative_on_section, sections, simplest
from verify.proving.terms import GAP_X, GAP_Z, Inequality, Side

Limit = Fraction | float  # a float only for infinity

# The relative width at which to stop, and the most tests of a sign. A root adds a variable, which makes each slower.
_EFFORT, _EFFORT_WITH_ROOT = (Fraction(1, 10**20), 1000), (Fraction(1, 10**9), 70)
_LARGEST, _SURPRISING = 10**12, Fraction(1, 100)
_STEP = polynomial(W)


def least_factor(inequality: Inequality) -> tuple[Limit, Limit]:
    """No factor under the first limit will do, and the second does. They are equal where the least is known."""
    # With coefficients near 1, a rational answer has a small denominator, and is met early.
    left, right = inequality.left.size or Fraction(1), max(inequality.right.size, inequality.root) or Fraction(1)
    bracket = _Bracket(inequality.scaled(1 / left, 1 / right))
    bracket.narrow()
    low, high = bracket.low * left / right, bracket.high * left / right
    if inequality.squared:
        low = Exact(low).sqrt().low if isinstance(low, Fraction) else low
        high = Exact(high).sqrt().high if isinstance(high, Fraction) else high
    return low, high


class _Bracket:
    """The factors that will do form an interval. It holds `high`, and its lower end lies from `low` to `top`."""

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
        while self.top == math.inf and self.low < _LARGEST and factor < _LARGEST**2:
            self._try(factor := Fraction(math.ceil(max(self.low, factor) + 1) ** 2))
        asked = None
        while isinstance(self.low, Fraction) and isinstance(self.top, Fraction) and self.low < self.high:
            last = self.top - self.low <= width * self.top or self.decider.n_tests > most_tests
            # The question is slow, so it waits for a limit that is far simpler than chance would make it.
            if self.high == self.top and (self.top - self.low) * self.top.denominator**2 < _SURPRISING:
                if (last or asked != self.top) and _is_least(self.decider, self.top, self.worst):
                    self.low = self.high
                    return
                asked = self.top
            self._try(simplest(self.low, self.top))
            if last or (self.low < self.top and not self._try(near_middle(Fraction(self.low), self.top))):
                return

    def _try(self, factor: Fraction) -> bool:
        """Whether the factor could be decided."""
        if factor not in self.tried:
            try:
                found = self.decider.decide(factor)
            except Undecided:
                found = None
            if isinstance(found, Law):
                self._learn(found)
            elif found:
                self.high = self.top = factor
            self.tried[factor] = found is not None
        return self.tried[factor]

    def _learn(self, law: Law) -> None:
        left, right = self.decider.forms.left(law), self.decider.forms.right(law).high
        if right > 0 and left / right > self.low:
            self.low, self.worst = left / right, law
        if right < 0:
            self.top = min(self.top, left / right)
        if self.low > self.top or left > 0 == right:
            self.low = math.inf


def _is_least(decider: Decider, factor: Fraction, worst: Law) -> bool:
    """For a factor that will do: whether every smaller one is shown to fail, even if no one law attains it."""
    forms, inequality = decider.forms, decider.forms.inequality
    if forms.net_eps(factor) == 0 > inequality.right.eps:
        return False
    if inequality.root:
        return _is_least_with_root(inequality, factor, worst)
    try:
        cases = decider.decide(factor)
    except Undecided:
        return False
    if isinstance(cases, Law):
        return False

    def fails_just_under(t: Fraction) -> bool:
        return _room(forms.slack((1 - _STEP) * factor, t)) is None

    if forms.net_eps(factor) <= 0:
        return any(map(fails_just_under, UNIT))
    # The pairs (factor, weight on ε_X) that will do form a convex set. If it reaches under this factor, then it does
    # so from inside the range of weights that do here. That range is no single point, if the right side's squares
    # are never negative.
    t = cases[0].t[0]
    for end in set(UNIT) - {t}:
        if room := _room(forms.slack(factor, _STEP * (end - t) + t)):
            return fails_just_under(t + (end - t) * room / 2)
    return inequality.right.eps > 0 and decider.failure(Case(UNIT, UNIT, forms.terms.right)) is None


def _is_least_with_root(inequality: Inequality, factor: Fraction, worst: Law) -> bool:
    """What fails against a tangent fails against the root. The worst law so far suggests which tangent."""
    first, second = (Exact(square).sqrt().low for square in (worst.terms.first, worst.terms.second))
    w = (second / (first + second)).limit_denominator(100) if first + second else Fraction(1, 2)
    if w not in UNIT and _is_least(Decider(inequality.tangent(w)), factor, worst):
        return True
    # Or one square under the root vanishes: the tangent goes to that end faster than the factor comes up.
    forms = Forms(inequality)
    if (eps := forms.net_eps(factor)) > 0:  # ε ≤ ε_X + ε_Z
        left, right = (
            Side((*side.squares, (GAP_X, side.eps), (GAP_Z, side.eps)), Fraction(0))
            for side in (inequality.left, inequality.right)
        )
        forms = Forms(replace(inequality, left=left, right=right))
    path = 1 - _STEP**2 if 2 * w > 1 else _STEP**2
    return any(_room(forms.slack((1 - _STEP) * factor, t, path)) is None for t in (UNIT if eps < 0 else UNIT[:1]))


def _room(form: Form) -> Fraction | None:
    """A step up to which the form is never negative, or None if it fails at every small step."""
    room = Fraction(1)
    for condition in form.conditions():
        turned = condition.reorder(RHO, W)
        first = sections(turned)[0]
        if negative_on_section(turned, first):
            return None
        room = min(room, first)
    return room
