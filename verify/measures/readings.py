"""The quantities of one check, under the names that statements use. A sampled one can stand as its interval."""

import math
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from typing import Any

from topicsim import Estimate
from topicsim.data import AnyCritic, Floats
from topicsim.roundoff import ROUNDOFF
from verify.measures.exact import Exact, Undecided
from verify.measures.quantities import Quantities
from verify.problems import Inapplicable, Subject
from verify.verdicts import Part, Verdict, intervals, judging

OF_THE_PROBLEM = ("label_mean", "label_variance", "eps_x", "eps_z", "bayes_cross_entropy", "f_z_moment")
OF_EITHER_ODDS = ("surrogate_risk", "landmark_variance")
OF_THE_CRITIC = ("excess_cross_entropy", "odds_error", "surrogate_error", "odds_bound")
NO_TABLE = "the views are too many to enumerate, and a maximum over a sample is no bound"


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
    """

    def __init__(
        self, subject: Subject | None = None, critic: AnyCritic | Floats | None = None, /, **given: Any
    ) -> None:
        self.subject, self.critic, self.given = subject, critic, given
        self.limits: dict[Estimate, tuple[float, float]] = {}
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

    def interval(self, name: str, found: Estimate) -> Exact:
        """For `view`. Each quantity spends on the false-alarm budget once, however many statements use it."""
        if found not in self.limits:
            width = intervals.half_width(found, roundoff=ROUNDOFF * abs(found.value))
            self.limits[found] = max(_floor(name), found.value - width), max(_floor(name), found.value + width)
        if not all(map(math.isfinite, self.limits[found])):
            raise ArithmeticError(f"the samples of {name} have no usable spread")
        return Exact(*map(Fraction, self.limits[found]))

    def estimate(self, function: Callable[[Any], Any]) -> Estimate:
        """A function of the quantities. Each one's standard error is passed through it, and they are added."""
        used: dict[Estimate, None] = {}

        def with_raised(raised: Estimate | None) -> float:
            def number(name: str, found: Estimate) -> float:
                used[found] = None
                return max(_floor(name), found.value) + (found.stderr if found == raised else 0.0)

            return float(function(self.view(number)))

        value = with_raised(None)
        stderr = sum(abs(with_raised(term) - value) for term in list(used)) if math.isfinite(value) else 0.0
        return Estimate(value, stderr, min((term.n_samples for term in used if term.n_samples), default=0))

    def judge(self, name: str, sides: Callable[[Any], Any], tolerance: float, vacuous_from: float, note: str) -> Part:
        left, right = self.estimate(lambda q: sides(q)[0]), self.estimate(lambda q: sides(q)[1])
        interval, doubt = (left.value, left.value), ""
        if not (left.exact and right.exact):
            try:
                wide_left, wide_right = map(Exact.of, sides(self.view(self.interval)))
                moved = wide_left - wide_right + Exact.of(right.value)
                interval = float(moved.low), float(moved.high)
            except ArithmeticError as reason:
                interval = (-math.inf, math.inf)
                doubt = f"over the sampled intervals, {reason}" if isinstance(reason, Undecided) else ""
        part = judging.bound(name, left, right, tolerance, vacuous_from=vacuous_from, interval=interval, note=note)
        return replace(part, verdict=Verdict.INCONCLUSIVE, note=doubt) if doubt else part


def _floor(name: str) -> float:
    return -math.inf if name == "label_mean" else 0.0
