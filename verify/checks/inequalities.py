"""Your own inequality, as a claim that can be checked, swept and searched."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from topicsim.data import Floats
from topicsim.parameters import check_number
from topicsim.roundoff import ROUNDOFF
from topicsim.streams import stream
from verify.claims import shares
from verify.claims.claim import Ask, Claim, Findings
from verify.measures import Quantities
from verify.measures.measuring import Measurement
from verify.measures.readings import View
from verify.statements.statement import Sides, Statement
from verify.verdicts import Part, Verdict, judging

_JITTERS = 8
_COARSE_JITTER, _GROWTH = 1e-6, 8
_JUMPS = "a side jumps when the quantities move by their round-off, as at a tie or at 0/0"
_SWAMPED = "round-off can move the sides by {:.2g}, which is too much to compare them: avoid terms that nearly cancel"
# Round-off is negligible under this share of the sides or, where both are 0, of the label's variance.
_NEGLIGIBLE = 1e-8
_HUGE = 1e6


def inequality(
    statement: str,
    *,
    name: str | None = None,
    constant: float = 1.0,
    bounds_risk: bool = False,
    assumes: Callable[[Quantities], Sides] | None = None,
) -> Callable[[Callable[[Quantities], Sides]], Claim]:
    """Turn a function that maps `Quantities` to (left, right) into the claim that left ≤ right.

    `statement` says it in words, for printing. The claim takes the function's name unless `name` is given.
    `constant` is the factor in front of the right side, if `tighten` and `prove` should report in its terms. With
    `bounds_risk`, a right side of Var f or more is vacuous. `assumes` is a second such function: where its left
    exceeds its right, `check` says not-applicable and `tighten` does not search.

    >>> import topicsim, verify
    >>> @verify.inequality("risk(μ) ≤ 3ε")
    ... def three_eps(q):
    ...     return q.surrogate_risk, 3 * q.eps
    >>> print(verify.check(three_eps, topicsim.with_redundancy(0.1)).verdict)
    holds
    """
    if not isinstance(statement, str):
        raise ValueError('inequality takes the statement in words, as in @verify.inequality("risk(μ) ≤ 3ε")')
    if check_number(constant, "constant") <= 0:
        raise ValueError(f"constant must be positive, not {constant!r}")
    if assumes is not None and not callable(assumes):
        raise ValueError(f"assumes must be a function such as lambda q: (q.odds_bound, 10), not {assumes!r}")

    def as_claim(sides: Callable[[Quantities], Sides]) -> Claim:
        bound = Statement("main", statement, sides, float(constant), assumes=assumes)

        def run(ask: Ask, *, n_landmarks: int = 64, delta: float = 0.05) -> Findings:
            settings = shares.checked(n_landmarks, delta)

            def attempt(effort: int) -> list[Part]:
                measurement = Measurement(
                    ask.subject, ask.critic, settings, effort, stream(ask.seed, "inequality", effort)
                )
                return [judging.headline(_judge_if_assumed(bound, measurement, bounds_risk))]

            return judging.until_decided((1, 4, 16), attempt), {}

        title = name or getattr(sides, "__name__", "inequality")
        return Claim(title, statement, "yours", "", run, bounds=(bound,), takes_critic=True)

    return as_claim


def _judge_if_assumed(bound: Statement, measurement: Measurement, bounds_risk: bool) -> Part:
    assumed = None if bound.assumption is None else _judge(bound.assumption, measurement, False)
    if assumed is None or assumed.verdict in (Verdict.HOLDS, Verdict.VACUOUS):
        return _judge(bound, measurement, bounds_risk)
    if assumed.verdict == Verdict.VIOLATED:
        return judging.not_applicable(bound.wording, "bound", f"it assumes {assumed.sides()}, which is false here")
    return assumed


def _judge(bound: Statement, measurement: Measurement, bounds_risk: bool) -> Part:
    left, right = _sides(bound, measurement.view())
    if math.isnan(left) or math.isnan(right):
        raise ValueError(f"no verdict on {bound.statement!r}: one of its sides is NaN or divides by 0")
    tolerance, doubt = _roundoff(bound, measurement, left, right)
    vacuous_from = measurement.read("label_variance") * (1 - ROUNDOFF) if bounds_risk else math.inf
    with np.errstate(all="ignore"):
        part = bound.judge(measurement, tolerance, vacuous_from=vacuous_from)
    if doubt:
        return replace(part, verdict=Verdict.INCONCLUSIVE, interval=(-math.inf, math.inf), note=doubt)
    if part.exact and right < left and part.verdict != Verdict.VIOLATED:
        note = f"equal but for a round-off of {left - right:.2g}"
        return replace(part, left=right, interval=(right, right), slack=0.0, note=note)
    if math.inf in (abs(left), abs(right)) and not part.note:
        return replace(part, note="a side is infinite: look for an overflow, a logarithm of 0 or a division by 0")
    return part


def _roundoff(bound: Statement, measurement: Measurement, left: float, right: float) -> tuple[float, str]:
    """The excess that round-off excuses, and why there can be no verdict if it is too large for one."""
    tolerance = ROUNDOFF * sum(abs(side) for side in (left, right) if math.isfinite(side))
    exceeds = left > right + tolerance

    def moved(jitter: float) -> Floats:
        # Summing a moved table again is slow, so it is kept for an excess.
        return np.array([_sides(bound, measurement.jittered(jitter, exceeds), True) for _ in range(_JITTERS)])

    def movement(jitter: float) -> float:
        return float(np.fmax.reduce(np.abs(moved(jitter) - (left, right)).sum(axis=1), initial=0.0))

    if not math.isfinite(left - right):
        from_nothing = exceeds and any(a - b < _HUGE * min(abs(a), abs(b), 1) for a, b in moved(ROUNDOFF).tolist())
        return tolerance, _JUMPS if from_nothing else ""
    moves = movement(ROUNDOFF)
    if abs(left - right) > tolerance + moves or moves <= _NEGLIGIBLE * (abs(left) + abs(right)):
        return tolerance + moves, ""
    # Round-off excuses only an excess that shrinks with it, which a jump or 0/0 does not.
    if not movement(_COARSE_JITTER) > _GROWTH * moves:
        return tolerance + moves, _JUMPS if exceeds else ""
    about_0 = _NEGLIGIBLE * measurement.view().label_variance + _NEGLIGIBLE**2 * measurement.second_moment
    return tolerance + moves, "" if moves <= about_0 else _SWAMPED.format(moves)


def _sides(bound: Statement, view: View, jittered: bool = False) -> tuple[float, float]:
    with np.errstate(all="ignore"):
        try:
            left, right = map(float, bound.scaled(view))
        except ZeroDivisionError:
            return math.nan, math.nan
        except (ValueError, OverflowError) as error:
            if jittered:
                return math.nan, math.nan  # jitter can take a difference under 0, and so out of a root's domain
            if isinstance(error, OverflowError):
                raise ValueError(f"no verdict on {bound.statement!r}: one of its sides overflows float64") from error
            raise
    return left, right
