"""The quantities of one check, under the names that statements use. A sampled one can stand as its interval."""

import math
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from typing import Any

from topicsim import Estimate
from topicsim.data import AnyCritic, Floats
from topicsim.estimate import has_no_upper_limit, unbounded
from verify.measures.exact import Exact, Undecided
from verify.measures.quantities import Quantities
from verify.problems import Inapplicable, Subject
from verify.verdicts import Part, Verdict, intervals, judging
from verify.verdicts.intervals import Span

OF_THE_PROBLEM = ("label_mean", "label_variance", "eps_x", "eps_z", "bayes_cross_entropy", "f_z_moment")
OF_EITHER_ODDS = ("surrogate_risk", "landmark_variance")
OF_THE_CRITIC = ("excess_cross_entropy", "odds_error", "surrogate_error", "odds_bound")
NO_TABLE = "the views are too many to enumerate, and a maximum over a sample is no bound"
# Exact numbers are finite, so this stands for a limit that is not. No quantity in float64 is much larger.
_ENDLESS = 1e300


class View:
    """Stands in for `Quantities`. `read` is given a name, and whether it was asked of `learned`."""

    def __init__(self, read: Callable[[str, bool], Any], learned: bool = False) -> None:
        self._read, self._learned = read, learned

    def __getattr__(self, name: str) -> Any:
        if name == "learned":
            return View(self._read, learned=True)
        if name in ("eps", "plug_in_risk"):  # these follow from the others
            return getattr(Quantities, name).fget(self)
        return self._read(name, self._learned)


class Readings:
    """The `given` quantities, and then those of the subject's own methods, each found once.

    `limits` holds the interval of each sampled one. A check that knows a better one than Student's puts it there.
    `on_both_sides` is a quantity that cancels from left − right, so that its error does not count.
    """

    def __init__(
        self, subject: Subject | None = None, critic: AnyCritic | Floats | None = None, /, **given: Any
    ) -> None:
        self.subject, self.critic, self.given = subject, critic, given
        self.limits: dict[object, tuple[float, float] | Span] = {}
        self.on_both_sides: Estimate | None = None
        self._found: dict[tuple[str, bool], Any] = {}

    def read(self, name: str, learned: bool = False) -> Any:
        if name in self.given:
            return self.given[name]
        key = name, self.critic is not None and (name in OF_THE_CRITIC or (learned and name not in OF_THE_PROBLEM))
        if key not in self._found:
            self._found[key] = self.measure(name, self.critic if key[1] else None)
        return self._found[key]

    def measure(self, name: str, critic: Any) -> Any:
        if name not in OF_THE_PROBLEM + OF_EITHER_ODDS + OF_THE_CRITIC:
            raise Inapplicable(f"{name} needs a table, and the views are too many to enumerate")
        if name == "odds_bound" and self.subject and not self.subject.has_table(merge=critic is None):
            raise Inapplicable(f"G must bound g* and ĝ everywhere: {NO_TABLE}")
        if name in OF_THE_CRITIC[:3] and critic is None:
            return Estimate(0)
        return getattr(self.subject, name)(*([] if name in OF_THE_PROBLEM else [critic]))

    def view(self, sampled: Callable[[str, Estimate], Any] | None = None) -> View:
        """Plain numbers. `sampled` says what stands for a sampled quantity, if not its estimate."""

        def number(name: str, learned: bool) -> Any:
            if not isinstance(found := self.read(name, learned), Estimate):
                return found
            if found.exact:
                return found.value
            return max(_floor(name), found.value) if sampled is None else sampled(name, found)

        return View(number)

    def span(self, found: Estimate) -> Span:
        """Each quantity spends on the false-alarm budget once, however many statements use it."""
        key = found if found in self.limits else (found, found.tails)
        if key not in self.limits:
            self.limits[key] = intervals.span(found)
        known = self.limits[key]
        return known if isinstance(known, Span) else Span.of(*known)

    def spans(self, function: Callable[[Any], Any], pinned: Estimate | None = None) -> list[Span]:
        """Where each value of `function` lies, as the sampled quantities, but for `pinned`, range over their spans."""

        def evaluated(sure: bool) -> list[tuple[float, float]]:
            def interval(name: str, found: Estimate) -> Exact:
                span = Span.of(found.value, found.value) if found is pinned else self.span(found)
                ends = (min(max(end, _floor(name), -_ENDLESS), _ENDLESS) for end in (span.sure if sure else span[:2]))
                return Exact(*map(Fraction, ends))

            return [(_float(value.low), _float(value.high)) for value in map(Exact.of, function(self.view(interval)))]

        usual = evaluated(sure=False)
        if all(span.sure == span[:2] for span in self.limits.values() if isinstance(span, Span)):
            return [Span.of(*ends) for ends in usual]
        try:
            return [Span(*ends, sure) for ends, sure in zip(usual, evaluated(sure=True), strict=True)]
        except ArithmeticError:
            return [Span(*ends, (-math.inf, math.inf)) for ends in usual]

    def estimate(self, function: Callable[[Any], Any]) -> Estimate:
        """A function of the quantities. Each one's standard error is passed through it, and they are added."""
        used: dict[Estimate, None] = {}

        def with_raised(raised: Estimate | None, step: float = 0.0) -> float:
            def number(name: str, found: Estimate) -> float:
                used[found] = None
                return max(_floor(name), found.value) + (step if found == raised else 0.0)

            return float(function(self.view(number)))

        value = with_raised(None)
        stderr = sum(abs(with_raised(term, term.stderr) - value) for term in list(used) if math.isfinite(value))
        found = Estimate(value, stderr, min((term.n_samples for term in used if term.n_samples), default=0))
        endless = [term for term in used if has_no_upper_limit(term)]
        return unbounded(found) if any(with_raised(term, max(term.value, 1.0)) > value for term in endless) else found

    def judge(
        self, name: str, sides: Callable[[Any], Any], tolerance: float, vacuous_from: float | Estimate, note: str
    ) -> Part:
        left, right = self.estimate(lambda q: sides(q)[0]), self.estimate(lambda q: sides(q)[1])
        if left.exact and right.exact:
            return judging.bound(name, left, right, tolerance, vacuous_from=float(vacuous_from), note=note)
        ceiling = self.span(vacuous_from if isinstance(vacuous_from, Estimate) else Estimate(vacuous_from))
        try:
            lefts, rights = self.spans(sides)
            gap = None if self.on_both_sides is None else Span.minus(*self.spans(sides, self.on_both_sides))
        except ArithmeticError as reason:
            part = judging.bound(name, left, right, tolerance, interval=(-math.inf, math.inf), note=note)
            doubt = f"over the sampled intervals, {reason}" if isinstance(reason, Undecided) else part.note
            return replace(part, verdict=Verdict.INCONCLUSIVE, note=doubt)
        return judging.sampled_bound(name, left, right, (lefts, rights), tolerance, ceiling, note, gap)


def _float(value: Fraction) -> float:
    return float(value) if abs(value) < _ENDLESS / 1e20 else math.copysign(math.inf, 1 if value > 0 else -1)


def _floor(name: str) -> float:
    return -math.inf if name == "label_mean" else 0.0
