"""Two-sided confidence intervals, and the chance of a false alarm that those of one check share."""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import bdtr, betaincinv, rel_entr, stdtrit

from topicsim import Estimate
from topicsim.data import Floats
from topicsim.estimate import Tails, limits
from topicsim.roundoff import ROUNDOFF

# The chance of any false `violated`: in one check, or in a whole run or sweep.
FALSE_ALARM = 0.01
_EVEN_LOOKS = 50


class Span(NamedTuple):
    """Where a quantity lies. `sure` is the wider range, if some of `low` and `high` rests on an assumed tail."""

    low: float
    high: float
    sure: tuple[float, float]

    @classmethod
    def of(cls, low: float, high: float) -> "Span":
        return cls(low, high, (low, high))

    def minus(self, other: "Span") -> "Span":
        sure = _less(self.sure[0], other.sure[1]), _less(self.sure[1], other.sure[0])
        return Span(_less(self.low, other.high), _less(self.high, other.low), sure)


class Budget:
    """What one check may spend. Each interval takes a part of `false_alarm`, and `effort` scales every sample."""

    def __init__(self, false_alarm: float = FALSE_ALARM, effort: int = 1) -> None:
        self.false_alarm, self.effort, self._looks = false_alarm, effort, 0
        self._spans: dict[tuple[Estimate, Tails | None], Span] = {}

    def next_level(self) -> float:
        """The chance that the next interval may miss. However many are asked for, their sum is within the budget.

        Half of it goes evenly to the first 50, so those of a lone check are 99.99% intervals.
        """
        self._looks += 1
        if self._looks <= _EVEN_LOOKS:
            return self.false_alarm / (2 * _EVEN_LOOKS)
        return self.false_alarm * _EVEN_LOOKS / (2 * self._looks * (self._looks - 1))

    def span(self, estimate: Estimate) -> Span:
        """Where a quantity lies. Each spends on the budget once, however many statements use it."""
        if estimate.exact:
            return Span.of(estimate.value, estimate.value)
        if (key := (estimate, estimate.tails)) in self._spans:
            return self._spans[key]
        if estimate.tails is None:
            width = self.half_width(estimate, roundoff=ROUNDOFF * abs(estimate.value))
            return self._spans.setdefault(key, Span.of(estimate.value - width, estimate.value + width))
        miss = self.next_level()
        return self._spans.setdefault(key, Span(*limits(estimate, miss), limits(estimate, miss, assuming=False)))

    def with_span(self, estimate: Estimate, low: float, high: float) -> Estimate:
        """For an estimate that has a better interval than Student's. `span` gives that one from now on."""
        self._spans[estimate, estimate.tails] = Span.of(low, high)
        return estimate

    def half_width(self, *estimates: Estimate, independent: bool = False, roundoff: float = 0.0) -> float:
        """Student's interval for a sum or difference of these estimates, and what their samples may have missed."""
        sampled = [estimate for estimate in estimates if not estimate.exact]
        if not sampled:
            return 0.0
        errors = [estimate.stderr for estimate in sampled]
        stderr = math.hypot(*errors) if independent else sum(errors)
        if stderr <= roundoff and not all(estimate.tails for estimate in sampled):
            return math.inf  # equal samples say nothing about what was not drawn
        degrees, miss = min(estimate.n_samples or math.inf for estimate in sampled) - 1, self.next_level()
        reach = sum(max(tails.below.reach, tails.above.reach) for estimate in sampled if (tails := estimate.tails))
        return -float(stdtrit(degrees, miss / 2)) * stderr + math.log(2 / miss) * reach

    def bounded_mean(self, samples: Floats, ceiling: float) -> tuple[float, float]:
        """Hoeffding's relative-entropy interval for the mean of values in [0, ceiling].

        It needs no variance, so it allows for rare large values that the sample missed.
        """
        if ceiling <= 0:
            return 0.0, 0.0
        mean = float(np.clip(samples.mean() / ceiling, 0, 1))
        budget = math.log(2 / self.next_level()) / len(samples)

        def surplus(candidate: float) -> float:
            return float(rel_entr(mean, candidate) + rel_entr(1 - mean, 1 - candidate)) - budget

        low, high = (
            float(brentq(surplus, mean, inside, xtol=1e-15)) if surplus(inside) > 0 else end
            for end, inside in ((0.0, min(mean, 1e-300)), (1.0, max(mean, 1 - 1e-15)))
        )
        return low * ceiling, high * ceiling

    def bernstein_width(self, samples: Floats, span: float) -> float:
        """Maurer and Pontil's empirical Bernstein half-width, for values in a range of this length.

        It holds for any distribution, and so where the samples happen to be equal.
        """
        surprise, n = math.log(4 / self.next_level()), len(samples)
        return math.sqrt(2 * float(samples.var(ddof=1)) * surprise / n) + 7 * span * surprise / (3 * (n - 1))

    def quantile(self, samples: Floats, above: float) -> tuple[float, float]:
        """Order statistics around the value that a share `above` of the population exceeds."""
        ordered, tail = np.concatenate([[-np.inf], np.sort(samples), [np.inf]]), self.next_level() / 2
        at_most = bdtr(np.arange(len(samples) + 1), len(samples), 1 - above)
        low, high = np.searchsorted(at_most, [tail, 1 - tail])
        return float(ordered[low]), float(ordered[high + 1])

    def proportion(self, hits: int, trials: int) -> tuple[float, float]:
        """The Clopper–Pearson interval."""
        tail = self.next_level() / 2
        low = betaincinv(hits, trials - hits + 1, tail) if hits else 0.0
        high = 1 - betaincinv(trials - hits, hits + 1, tail) if hits < trials else 1.0
        return float(low), float(high)


def _less(first: float, second: float) -> float:
    """first − second, where ∞ − ∞ is 0."""
    return 0.0 if first == second else first - second
