"""The test for each kind of part: identity, bound, rate and probability."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from topicsim import Estimate
from topicsim.data import Floats
from topicsim.estimate import Tails
from topicsim.roundoff import ROUNDOFF
from verify.core.intervals import Budget, Span
from verify.core.result import WITHIN_ERROR, Kind, Part, Verdict

T = TypeVar("T")

# An equality that is not exact holds only if its interval lies this close to the value.
RESOLUTION = 0.05
# To shrink an interval further takes over a million times the sample.
_FINEST = 1e-3
MAY_BE_VACUOUS = "it may be vacuous, since the right side may reach Var f"
_ASSUMED = "the interval is approximate: it takes the documents not drawn to be no worse than the worst that was"
_MAY_HAVE_MISSED = "the sample contradicts it, but nothing limits what the sample may have missed"
_HEAVY_TAIL = "a side has a heavy tail or no known bound, so a sample gives it no useful upper limit"


def not_applicable(name: str, kind: Kind, reason: str) -> Part:
    return Part(name, kind, Verdict.NOT_APPLICABLE, note=reason)


def headline(part: Part) -> Part:
    return replace(part, headline=True)


def noted(part: Part, note: str) -> Part:
    return replace(part, note="; ".join(filter(None, [part.note, note])))


def unless_perhaps_vacuous(part: Part, reason: str) -> Part:
    """Make a bound that may be vacuous inconclusive. It is for samples that could miss the documents that decide."""
    if part.verdict != Verdict.HOLDS or MAY_BE_VACUOUS not in part.note:
        return part
    return noted(replace(part, verdict=Verdict.INCONCLUSIVE), reason)


def as_side_bound(part: Part) -> Part:
    """Mark a side bound whose slack is within the sampling error, so that it leaves the claim's verdict alone."""
    is_open = part.verdict == Verdict.INCONCLUSIVE and part.relation == "≤" and part.kind == "bound"
    if part.headline or part.exact or not is_open or not part.interval or not math.isfinite(sum(part.interval)):
        return part
    return part if _MAY_HAVE_MISSED in part.note or _HEAVY_TAIL in part.note else noted(part, WITHIN_ERROR)


def identity(name: str, left: float, right: float, tolerance: float, note: str = "") -> Part:
    """Two exact numbers that may differ by `tolerance`."""
    _refuse_nan(name, left, right, tolerance)
    error = 0.0 if left == right else abs(left - right)
    verdict = Verdict.HOLDS if error <= tolerance and math.isfinite(error) else Verdict.VIOLATED
    note = "; ".join(filter(None, [f"error {error:.2g}, tolerance {tolerance:.2g}", note]))
    slack = tolerance - error if math.isfinite(error) else -math.inf
    return Part(name, "identity", verdict, float(left), "=", float(right), (float(left),) * 2, slack, True, note)


def agreement(name: str, left: Floats, right: Floats, tolerance: Floats | float, note: str = "") -> Part:
    """Two exact arrays that may differ by `tolerance` in each entry; reports the entry nearest to failing."""
    left, right, allowed = (array.ravel() for array in np.broadcast_arrays(left, right, tolerance))
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        worst = int(np.argmax(np.where(left == right, 0.0, np.abs(left - right) / allowed)))  # NaN comes first
    note = "; ".join(filter(None, [f"the worst of {len(left)}", note]))
    return identity(name, float(left[worst]), float(right[worst]), float(allowed[worst]), note)


def equality(name: str, left: Estimate, right: Estimate, budget: Budget) -> Part:
    """A sampled side against a value, or against an independent sample."""
    width = budget.half_width(left, right, independent=True, roundoff=ROUNDOFF * abs(right.value))
    return _near(name, "identity", left.value, width, right.value, left + right, budget.effort)


def bounded_equality(name: str, left: Floats, right: Floats | float, budget: Budget) -> Part:
    """Samples in [0, 1] against a value, or against paired samples. Rare values cannot mislead it."""
    width = budget.bernstein_width(left - right, span=1.0 + np.ndim(right))
    mean = Estimate(left.mean(), n_samples=len(left))
    return _near(name, "identity", mean.value, width, float(np.mean(right)), mean, budget.effort)


def bound(
    name: str,
    left: Estimate,
    right: Estimate,
    tolerance: float,
    *,
    vacuous_from: float = math.inf,
    interval: tuple[float, float] | None = None,
    strict: bool = False,
    note: str = "",
    budget: Budget | None = None,
) -> Part:
    """left ≤ right + tolerance or, if strict, left < right − tolerance. A sampled side needs a `budget`."""
    assert budget is not None or (left.exact and right.exact)
    budget = budget or Budget()
    if interval is None and (left.tails or right.tails):
        spans, ceiling = (budget.span(left), budget.span(right)), Span.of(vacuous_from, vacuous_from)
        return sampled_bound(name, left, right, spans, -tolerance if strict else tolerance, ceiling, budget, note)
    if interval is None:
        width = budget.half_width(left, right, roundoff=tolerance)
        interval = (left.value - width, left.value + width) if math.isfinite(width) else (-math.inf, math.inf)
    _refuse_nan(name, tolerance, *interval)
    limit = math.nextafter(right.value - tolerance, -math.inf) if strict else right.value + tolerance
    if interval[1] <= limit:
        verdict = Verdict.VACUOUS if right.value >= vacuous_from else Verdict.HOLDS
    else:
        verdict = Verdict.VIOLATED if interval[0] > limit else Verdict.INCONCLUSIVE
    slack = 0.0 if left.value == right.value else right.value - left.value
    exact = left.exact and right.exact
    part = Part(name, "bound", verdict, left.value, "<" if strict else "≤", right.value, interval, slack, exact, note)
    reach = interval[1] - left.value if left.value <= limit else left.value - interval[0]
    # Half the gap, since the next estimate may land nearer to the bound.
    return _with_advice(part, (left + right).n_samples, reach, abs(limit - left.value) / 2, budget.effort)


def sampled_bound(
    name: str,
    left: Estimate,
    right: Estimate,
    spans: tuple[Span, Span],
    tolerance: float,
    vacuous_from: Span,
    budget: Budget,
    note: str = "",
    gap: Span | None = None,
) -> Part:
    """left ≤ right + tolerance, from where each side lies. One end of each often decides, so the other may be infinite.

    `gap` is where left − right lies, if that is better known. A negative tolerance makes the inequality strict.
    """
    (lefts, rights), notes = spans, [note]
    gap = gap or lefts.minus(rights)
    _refuse_nan(name, tolerance, gap.low, gap.high)
    if rights.low < rights.high:
        most = "or more" if rights.high > 1e3 * abs(right.value) else f"to {rights.high:.4g}"
        notes.append(f"the right side is {rights.low:.4g} {most}")
    if gap.high <= tolerance:
        verdict = Verdict.VACUOUS if rights.low >= vacuous_from.high else Verdict.HOLDS
        doubtful = verdict == Verdict.HOLDS and rights.high >= vacuous_from.low < math.inf
        notes += [MAY_BE_VACUOUS if doubtful else "", _ASSUMED if gap.sure[1] > tolerance else ""]
    else:
        verdict = Verdict.VIOLATED if gap.sure[0] > tolerance else Verdict.INCONCLUSIVE
    excess, n_samples = left.value - right.value if left.value != right.value else 0.0, (left + right).n_samples
    reach = gap.high - excess if excess <= tolerance else excess - gap.low
    if verdict == Verdict.INCONCLUSIVE and (
        gap.low > tolerance or reach > 1e3 * (abs(left.value) + abs(right.value)) > 0
    ):
        notes.append(_MAY_HAVE_MISSED if gap.low > tolerance else _HEAVY_TAIL)
        n_samples = 0  # no larger sample would settle it
    relation, note = "<" if tolerance < 0 else "≤", "; ".join(filter(None, notes))
    part = Part(name, "bound", verdict, left.value, relation, right.value, lefts[:2], -excess, False, note)
    return _with_advice(part, n_samples, reach, abs(tolerance - excess) / 2, budget.effort)


def bound_on_each(name: str, left: Floats, right: Floats, tolerance: Floats) -> Part:
    """left ≤ right in every one of several exact cases; reports the closest."""
    _refuse_nan(name, left.max(), right.max(), tolerance.max())
    worst = int(np.argmax(left - right - tolerance))
    note = f"the closest of {len(left)} draws"
    return bound(name, Estimate(left[worst]), Estimate(right[worst]), float(tolerance[worst]), note=note)


def sampled_rate(name: str, sizes: Sequence[float], values: Sequence[Estimate], slope: float, budget: Budget) -> Part:
    """The least-squares log-log slope of sampled values. Their errors are added, so they may be correlated."""
    if min(value.value for value in values) <= 0:
        worst = min(values, key=float)
        part = Part(name, "rate", Verdict.INCONCLUSIVE, note="a sampled value is not positive")
        return _with_advice(
            part, worst.n_samples, budget.half_width(worst), RESOLUTION * max(map(float, values)), budget.effort
        )
    centred = np.log(sizes) - np.log(sizes).mean()
    logs = [(value - value.value) / value.value + math.log(value.value) for value in values]
    fitted = sum((term * float(w) for term, w in zip(logs, centred / (centred @ centred), strict=True)), Estimate(0))
    width = budget.half_width(fitted, roundoff=ROUNDOFF)
    return _near(name, "rate", fitted.value, width, slope, fitted, budget.effort)


def limiting_rate(name: str, sizes: Floats, values: Floats, slope: float) -> Part:
    """The log-log slope of exact values as their size goes to 0.

    Its error is from stopping short of the limit, so the interval is as wide as the local slopes' range.
    """
    _refuse_nan(name, *sizes, *values)
    local = np.diff(np.log(values)) / np.diff(np.log(sizes))
    fitted = float(np.polyfit(np.log(sizes), np.log(values), 1)[0])
    return _near(name, "rate", fitted, float(np.ptp(local)) + ROUNDOFF, slope, Estimate(fitted))


def share(name: str, failures: int, trials: int, delta: float, vacuous: bool, note: str, budget: Budget) -> Part:
    """A statement that may fail on a share δ of draws."""
    observed, ceiling = Estimate(failures / trials, n_samples=trials), 0 if vacuous else math.inf
    limits = budget.proportion(failures, trials)
    part = bound(name, observed, Estimate(delta), 0.0, vacuous_from=ceiling, interval=limits, note=note, budget=budget)
    return replace(part, kind="probability")


def worst_case(parts: Sequence[Part]) -> Part:
    """One statement over many critics: a violation if there is one, else the closest call that is not vacuous."""
    order = [Verdict.VIOLATED, Verdict.INCONCLUSIVE, Verdict.HOLDS, Verdict.VACUOUS, Verdict.NOT_APPLICABLE]

    def closeness(part: Part) -> tuple[int, float]:
        relative = part.kind == "bound" and part.right
        if relative and abs(relative) < ROUNDOFF**2:  # both sides are round-off
            return order.index(part.verdict), 0.0
        return order.index(part.verdict), -(part.left or 0) / (part.right or 1) if relative else part.slack or 0

    chosen = min(parts, key=closeness)
    if len(parts) == 1:
        return chosen
    tally = ", ".join(f"{count} {verdict}" for verdict in order if (count := sum(p.verdict == verdict for p in parts)))
    return replace(chosen, note=f"{chosen.note}; of {len(parts)} critics, {tally}")


def first_decided(attempt: Callable[[T], list[Part]], ways: Iterable[T]) -> tuple[list[Part], T]:
    """Try each way until a part is violated or none is inconclusive. Return the last parts, and their way."""
    for way in ways:
        parts = attempt(way)
        verdicts = {part.verdict for part in parts}
        if Verdict.VIOLATED in verdicts or Verdict.INCONCLUSIVE not in verdicts:
            break
    return parts, way


def _near(name: str, kind: Kind, value: float, width: float, target: float, sample: Estimate, effort: int = 1) -> Part:
    """value ± width against a target. `sample` tells how many samples are behind them, and what is only assumed."""
    _refuse_nan(name, value, width, value - target)
    error, interval, tails = abs(value - target), (value - width, value + width), sample.tails or Tails()
    part = Part(name, kind, Verdict.INCONCLUSIVE, value, "=", target, interval, width - error, not sample.n_samples)
    if error > width:
        is_assumed = tails.below.assumed or tails.above.assumed
        return noted(part, _MAY_HAVE_MISSED) if is_assumed else replace(part, verdict=Verdict.VIOLATED)
    if error + width <= RESOLUTION * abs(target):
        return replace(part, verdict=Verdict.HOLDS)
    # An interval this narrow decides, wherever it lands.
    return _with_advice(part, sample.n_samples, width, RESOLUTION * abs(target) / 2, effort)


def _with_advice(part: Part, n_samples: int, width: float, wanted: float, effort: int) -> Part:
    """Say what would settle an inconclusive part, taking the interval to shrink as 1/√n."""
    if part.verdict != Verdict.INCONCLUSIVE or not n_samples:
        return part
    if not math.isfinite(width):
        advice, more = "the samples have no usable spread, so no size can be named that would settle it", None
    elif wanted <= width * _FINEST:
        advice, more = "there is no gap to resolve, so no sample would settle it", None
    else:
        factor = max(2, math.ceil((width / wanted) ** 2))
        more = n_samples * (factor - 1)
        advice = f"about {more:,} more samples would settle it: effort={factor * effort}"
    return noted(replace(part, more_samples=more), advice)


def _refuse_nan(name: str, *numbers: float) -> None:
    if any(math.isnan(number) for number in numbers):
        raise ValueError(f"no verdict on '{name}': one of its numbers is NaN")
