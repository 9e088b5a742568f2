"""Your own inequality, as a claim that can be checked, swept and searched."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from topicsim.parameters import check_number
from topicsim.roundoff import ROUNDOFF
from verify.claims import shares
from verify.claims.claim import Ask, Claim, Findings
from verify.measures import Quantities
from verify.measures.measuring import Measurement
from verify.statements.statement import Sides, Statement
from verify.streams import stream
from verify.verdicts import Part, Verdict, judging

_JITTERS = 8
_COARSE_JITTER, _GROWTH = 1e-6, 8
_JUMPS = "a side jumps when the quantities move by their round-off, as at a tie or at 0/0"


def inequality(
    statement: str, *, name: str | None = None, constant: float = 1.0, bounds_risk: bool = False
) -> Callable[[Callable[[Quantities], Sides]], Claim]:
    """Turn a function that maps `Quantities` to (left, right) into the claim that left ≤ right.

    `constant` is the factor in front of the right side, if `tighten` should report in its terms. With
    `bounds_risk`, a right side of Var f or more is vacuous. The claim takes the function's name by default.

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

    def as_claim(sides: Callable[[Quantities], Sides]) -> Claim:
        bound = Statement("main", statement, sides, float(constant))

        def run(ask: Ask, *, n_landmarks: int = 64, delta: float = 0.05) -> Findings:
            settings = shares.checked(n_landmarks, delta)

            def attempt(effort: int) -> list[Part]:
                measurement = Measurement(
                    ask.subject, ask.critic, settings, effort, stream(ask.seed, "inequality", effort)
                )
                return [judging.headline(_judge(bound, measurement, bounds_risk))]

            return judging.until_decided((1, 4, 16), attempt), {}

        title = name or getattr(sides, "__name__", "inequality")
        return Claim(title, statement, "yours", "", run, bounds=(bound,), takes_critic=True)

    return as_claim


def _judge(bound: Statement, measurement: Measurement, bounds_risk: bool) -> Part:
    left, right = _sides(bound, measurement)
    if math.isnan(left) or math.isnan(right):
        raise ValueError(f"no verdict on {bound.statement!r}: one of its sides is NaN or divides by 0")

    def movement(jitter: float) -> float:
        moved = np.array([_sides(bound, measurement, jitter) for _ in range(_JITTERS)])
        return float(np.fmax.reduce(np.abs(moved - (left, right)).sum(axis=1), initial=0.0))

    tolerance, jumps = ROUNDOFF * sum(abs(side) for side in (left, right) if math.isfinite(side)), False
    if left > right + tolerance and math.isfinite(left - right):
        moves = movement(ROUNDOFF)
        tolerance += moves
        # Round-off excuses only an excess that shrinks with it, which a jump or 0/0 does not.
        jumps = left <= right + tolerance and not movement(_COARSE_JITTER) > _GROWTH * moves
    vacuous_from = measurement.view().label_variance * (1 - ROUNDOFF) if bounds_risk else math.inf
    with np.errstate(all="ignore"):
        part = bound.judge(measurement, tolerance, vacuous_from=vacuous_from)
    return replace(part, verdict=Verdict.INCONCLUSIVE, interval=(-math.inf, math.inf), note=_JUMPS) if jumps else part


def _sides(bound: Statement, measurement: Measurement, jitter: float = 0.0) -> tuple[float, float]:
    with np.errstate(all="ignore"):
        try:
            left, right = map(float, bound.scaled(measurement.jittered(jitter) if jitter else measurement.view()))
        except ZeroDivisionError:
            return math.nan, math.nan
        except ValueError:
            if not jitter:
                raise
            return math.nan, math.nan  # jitter can take a difference under 0, and so out of a root's domain
    return left, right
