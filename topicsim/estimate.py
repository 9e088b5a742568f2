"""A number that knows whether it is exact, and what its sample may have missed."""

import math
from dataclasses import InitVar, dataclass, replace
from numbers import Real
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from topicsim.data import Floats
from topicsim.parameters import check_share


class Tail(NamedTuple):
    """How far one more sample, of a kind that was never drawn, could move a mean in one direction.

    It is `assumed` where nothing is known to limit the terms, and the largest that was seen stands in.
    """

    reach: float = 0.0
    assumed: bool = False


_NO_TAIL = Tail()


@dataclass(frozen=True)
class Tails:
    """What a standard error cannot know. The quantity is never under `floor`.

    `at_least` estimates something that is no larger and has no heavy tail, such as the mean of capped terms.
    `padding` is the part of `stderr` that stands for the upper tail, which an interval must not count again.
    `at_most` estimates something that is no smaller, such as the risk of predicting 0.
    """

    below: Tail = _NO_TAIL
    above: Tail = _NO_TAIL
    floor: float = -math.inf
    at_least: "Estimate | None" = None
    padding: float = 0.0
    at_most: "Estimate | None" = None


@dataclass(frozen=True, eq=False)
class Estimate:
    """A population quantity: exact up to round-off, or sampled.

    It formats, compares and divides like a number. Arithmetic adds the standard errors, which is safe however the terms
    are correlated. Comparisons are of the values alone, and `interval` says how far to trust one. An estimate that
    cannot be told from 0 prints as an upper limit. One with a heavy tail or no upper limit prints with its lower limit.

    Parameters
    ----------
    value : float
        The quantity, or its estimate.
    stderr : float
        The standard error. A sampled value can have 0 by chance, so ask `exact` whether it was sampled.
    n_samples : int
        The number of independent values behind it, or 0 if it is exact.

    Examples
    --------
    >>> risk = Estimate(0.12345, 0.002, n_samples=1000)
    >>> f"{risk:.3f}", risk < 0.2, str(risk / Estimate(0.5))
    ('0.123 ± 0.002', True, '0.2469 ± 0.004')
    """

    value: float
    stderr: float = 0.0
    n_samples: int = 0
    # Not a field, so that an Estimate still unpacks, compares and is stored as its three numbers.
    _tails: InitVar[Tails | None] = None

    def __post_init__(self, _tails: Tails | None) -> None:
        object.__setattr__(self, "_tails", _tails)
        object.__setattr__(self, "value", float(self.value))
        object.__setattr__(self, "stderr", float(self.stderr))
        if math.isnan(self.value) or math.isnan(self.stderr):
            raise ValueError("a population quantity came out as NaN: the odds or the labels overflow float64")

    @classmethod
    def mean_of(cls, samples: Floats) -> "Estimate":
        """The mean of independent samples, with its standard error."""
        if len(samples) < 2:
            raise ValueError(f"a standard error needs at least 2 samples, not {len(samples)}")
        # The samples may be squares already, so they are scaled by a power of 2 before they are squared.
        unit = 2.0 ** (math.frexp(float(np.abs(samples).max()))[1] - 1)
        spread = unit * np.std(np.divide(samples, unit), ddof=1) if np.isfinite(samples).all() else math.inf
        return cls(float(np.mean(samples)), float(spread) / math.sqrt(len(samples)), len(samples))

    @property
    def tails(self) -> Tails | None:
        found: Tails | None = vars(self).get("_tails")
        return found

    def with_tails(self, tails: Tails) -> "Estimate":
        return Estimate(self.value, self.stderr, self.n_samples, tails)

    @property
    def exact(self) -> bool:
        return self.n_samples == 0 and self.stderr == 0

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """Student's interval, widened for documents too rare to have been drawn. A heavy tail leaves it very wide.

        For a bounded critic it is approximate: it takes the critic to be no worse on those documents than on the worst
        one drawn. For a critic or a predictor with no known bound, the upper limit is infinite.

        Parameters
        ----------
        level : float
            The chance that the interval covers the quantity.

        Returns
        -------
        low, high : float
            Both are the value itself if that is exact.
        """
        return limits(self, 1 - check_share(level, "level"))

    def __float__(self) -> float:
        return self.value

    def __str__(self) -> str:
        text = self._text(".6g", ".2g")
        return f"{text} (its interval is approximate)" if is_approximate(self) and "approximate" not in text else text

    def __format__(self, spec: str) -> str:
        return self._text(spec, spec) if spec else str(self)

    def _text(self, of_value: str, of_error: str) -> str:
        if self.exact:
            return format(self.value, of_value)
        usual = f"{self.value:{of_value}} ± {format(self.stderr, of_error).strip().lstrip('+')}"
        most = "with no upper limit" if has_no_upper_limit(self) else "and perhaps far more"
        most = f"at most {self.interval()[1]:.3g}" if self.tails and self.tails.at_most else most
        if has_heavy_tail(self) or has_no_upper_limit(self):
            return f"{usual} ({'a heavy tail: ' * has_heavy_tail(self)}at least {self.interval()[0]:.3g}, {most})"
        if is_too_small(self):
            remark = "; the limit is approximate" * is_approximate(self)
            return f"< {self.interval()[1]:.2g} (too small for the sample to resolve{remark})"
        return usual

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Estimate):
            return (self.value, self.stderr, self.n_samples) == (other.value, other.stderr, other.n_samples)
        return self.value == other if isinstance(other, Real) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.value)

    def __lt__(self, other: "Estimate | float") -> bool:
        return self.value < _number(other).value

    def __le__(self, other: "Estimate | float") -> bool:
        return self.value <= _number(other).value

    def __gt__(self, other: "Estimate | float") -> bool:
        return self.value > _number(other).value

    def __ge__(self, other: "Estimate | float") -> bool:
        return self.value >= _number(other).value

    def __round__(self, digits: int | None = None) -> float:
        return round(self.value, digits)

    def __add__(self, other: "Estimate | float") -> "Estimate":
        other = _number(other)
        fewest = min((term.n_samples for term in (self, other) if term.n_samples), default=0)
        return Estimate(self.value + other.value, self.stderr + other.stderr, fewest, _tails_of_sum(self, other))

    def __mul__(self, factor: "Estimate | float") -> "Estimate":
        if isinstance(factor, Estimate):
            return self * factor.value + (0 if factor.exact else (factor - factor.value) * self.value)
        tails = self.tails and _scaled(self.tails, factor)
        return Estimate(self.value * factor, self.stderr * abs(factor), self.n_samples, tails)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "Estimate":
        return self * -1

    def __abs__(self) -> "Estimate":
        return -self if self.value < 0 else self

    def __sub__(self, other: "Estimate | float") -> "Estimate":
        return self + -_number(other)

    def __rsub__(self, other: float) -> "Estimate":
        return -self + other

    def __truediv__(self, divisor: "Estimate | float") -> "Estimate":
        divisor = _number(divisor)
        inverse = 1 / divisor.value
        return self * (inverse if divisor.exact else inverse - (divisor - divisor.value) * inverse * inverse)

    def __rtruediv__(self, other: float) -> "Estimate":
        return _number(other) / self


def limits(estimate: Estimate, miss: float, assuming: bool = True) -> tuple[float, float]:
    """The interval that misses with this chance. Unless `assuming`, a tail that is only assumed has no end."""
    if estimate.exact or math.isinf(estimate.value):
        return estimate.value, estimate.value
    tails = estimate.tails or Tails()
    width = -float(stdtrit((estimate.n_samples or math.inf) - 1, miss / 2)) * max(estimate.stderr - tails.padding, 0.0)
    # A kind of document that would turn up this many times on average is all but sure to have been drawn.
    unseen = math.log(2 / miss)
    below, above = (
        math.inf if tail.assumed and not assuming else unseen * tail.reach for tail in (tails.below, tails.above)
    )
    safe = -math.inf if tails.at_least is None else min(limits(tails.at_least, miss, assuming)[0], estimate.value)
    most = math.inf if tails.at_most is None else max(limits(tails.at_most, miss, assuming)[1], estimate.value)
    high = max(estimate.value, tails.floor) + width + above
    return max(estimate.value - width - below, safe, tails.floor), min(high, most)


def pooled(estimates: list[Estimate]) -> Estimate:
    """The mean of estimates from independent samples of one size."""
    count, total = len(estimates), sum(estimates[1:], estimates[0]) / len(estimates)
    # A sum adds the errors, which is too much for independent ones; and a larger sample misses less.
    if tails := total.tails:
        tails = replace(_scaled(tails, 1 / count), floor=tails.floor, at_least=None, at_most=None)
    spread = math.hypot(*(each.stderr - (each.tails or Tails()).padding for each in estimates)) / count
    return Estimate(total.value, spread + (tails or Tails()).padding, sum(each.n_samples for each in estimates), tails)


def between(lower: Estimate, upper: Estimate) -> Estimate:
    """For a quantity that `lower` underestimates on average and `upper` overestimates. Its value is the upper one."""
    return upper.with_tails(replace(upper.tails or Tails(), below=Tail(math.inf), at_least=lower))


def capped(estimate: Estimate, most: Estimate) -> Estimate:
    """For a quantity that is never above `most`. Its value is the smaller of the two."""
    if most.value <= estimate.value:
        return most
    return estimate.with_tails(replace(estimate.tails or Tails(), at_most=most))


def unbounded(estimate: Estimate) -> Estimate:
    """For the mean of terms that nothing limits: a document that was not drawn could add any amount."""
    return estimate.with_tails(replace(estimate.tails or Tails(), above=Tail(math.inf)))


def approximate(estimate: Estimate) -> Estimate:
    """For an estimate with a bias: both ends of its interval are only assumed."""
    tails = estimate.tails or Tails()
    return estimate.with_tails(replace(tails, below=Tail(tails.below.reach, True), above=Tail(tails.above.reach, True)))


def is_approximate(estimate: Estimate) -> bool:
    """Whether its upper limit takes the documents that were not drawn to be no worse than the worst that was."""
    return estimate.tails is not None and estimate.tails.above.assumed and math.isfinite(estimate.tails.above.reach)


def has_no_upper_limit(estimate: Estimate) -> bool:
    return estimate.tails is not None and math.isinf(estimate.interval()[1])


def has_heavy_tail(estimate: Estimate) -> bool:
    """Whether one document that was not drawn could outweigh all those that were."""
    tails = estimate.tails
    if tails is None or tails.at_least is None or math.isinf(tails.below.reach):
        return False
    return tails.above.reach > max(estimate.value, estimate.stderr)


def is_too_small(estimate: Estimate) -> bool:
    """Whether a mean square cannot be told from 0, and its sample limits it from above."""
    tails = estimate.tails
    if tails is None or math.isinf(tails.above.reach):
        return False
    return tails.floor == 0 and estimate.value <= 2 * estimate.stderr < math.inf


def _number(value: Estimate | float) -> Estimate:
    if not isinstance(value, Estimate | Real):
        raise TypeError(f"an Estimate goes with a number or another Estimate, not with {type(value).__name__}")
    return value if isinstance(value, Estimate) else Estimate(float(value))


def _tails_of_sum(*terms: Estimate) -> Tails | None:
    if not any(term.tails for term in terms):
        return None
    first, second = (term.tails or Tails(floor=term.value if term.exact else -math.inf) for term in terms)
    below, above = (
        Tail(one.reach + other.reach, one.assumed or other.assumed)
        for one, other in ((first.below, second.below), (first.above, second.above))
    )
    lower = (first.at_least or terms[0]) + (second.at_least or terms[1]) if first.at_least or second.at_least else None
    upper = (first.at_most or terms[0]) + (second.at_most or terms[1]) if first.at_most or second.at_most else None
    return Tails(below, above, first.floor + second.floor, lower, first.padding + second.padding, upper)


def _scaled(tails: Tails, factor: float) -> Tails:
    if factor == 0:
        return Tails()
    below, above = (tail._replace(reach=tail.reach * abs(factor)) for tail in (tails.below, tails.above))
    at_least, at_most = (limit and limit * factor for limit in (tails.at_least, tails.at_most))
    if factor < 0:
        return Tails(above, below, at_least=at_most, padding=tails.padding * -factor, at_most=at_least)
    return Tails(below, above, tails.floor * factor, at_least, tails.padding * factor, at_most)
