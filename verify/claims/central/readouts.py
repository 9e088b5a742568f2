"""What the claims about readouts of landmarks share: the plug-in readout's equality, and how risks are reported."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from topicsim import Estimate
from topicsim.population.landmarks import PlugInExcess
from topicsim.roundoff import ROUNDOFF, of_a_square
from verify.core import decision
from verify.core.assumptions import require_signal
from verify.core.claim import MOST_DRAWS, MOST_LANDMARKS, CheckRequest, check_count, require_applicable
from verify.core.measurement import Measurement
from verify.core.result import Part, Verdict
from verify.core.statement import Statement, estimate_of

_FALLS_SHORT = "the critic falls short of a bound for g*, which says nothing against the theorem"
_POOLED = "both sides are of those views alone: the population's σ² is not known to 5%, and this does not test it"


def measure(request: CheckRequest, n_draws: int, fewest: int = 32, n_blocks: int = 0, **settings: Any) -> Measurement:
    """The measurement over at least the `fewest` draws of landmarks. It refuses what is out of reach, and f = 0."""
    n_draws = check_count(n_draws, "n_draws", fewest, MOST_DRAWS // request.budget.effort)
    q = request.measure(n_draws=n_draws, **settings)
    q.require_time(4, n_blocks)
    require_signal(request.subject)
    return q


def judge_plug_in(
    q: Measurement, sizes: Sequence[int], factor: float, slope: float | None, limit: str, variance: str
) -> tuple[list[Part], dict[int, Estimate]]:
    """E[plug-in risk] − risk(μ) = factor·σ²/M, with this log-log slope in M. Also returns the left side at each M.

    `limit` and `variance` are the symbols for risk(μ) and σ².
    """
    ladder, left, excesses = list(sizes), f"E[plug-in risk] − {limit}", dict[int, Estimate]()
    # A slope needs a range of sizes, so larger ones are added to a narrow range.
    if slope and sizes[-1] < 4 * check_count(sizes[0], "n_landmarks", 1, MOST_LANDMARKS // 16):
        ladder = sorted({*sizes, 4 * sizes[0], 16 * sizes[0]})

    def judge(q: Measurement, found: PlugInExcess) -> list[Part]:
        roundoff, parts = ROUNDOFF * q.second_moment.value, []
        is_zero = found.variance.exact and found.variance.value <= roundoff
        for size in sizes:
            name = f"M={size}: {left} = {'' if factor == 1 else factor}{variance}/M"
            excess, claimed = found.excesses[ladder.index(size)], found.variance * factor / size
            if is_zero:
                parts.append(decision.identity(name, excess.value, claimed.value, roundoff))
            else:
                parts.append(decision.equality(name, excess, claimed, q.budget))
        if slope:
            name = f"{left} has the log-log slope {slope:g} in M"
            if is_zero:
                parts.append(decision.not_applicable(name, "rate", "σ² is 0"))
            else:
                parts.append(decision.sampled_rate(name, ladder, found.excesses, slope, q.budget))
        if not found.pooled:
            return parts
        if is_zero:
            return [decision.not_applicable(p.name, p.kind, "σ² is too small for the sample to resolve") for p in parts]
        return [decision.noted(replace(p, name=f"among the sampled views, {p.name}"), _POOLED) for p in parts]

    def attempt(q: Measurement) -> list[Part]:
        ways = q.plug_in_excesses(ladder)
        excesses.update(zip(ladder, ways[0].excesses, strict=True))
        return decision.first_decided(lambda way: judge(q, way), ways)[0]

    parts, _ = q.until_decided(attempt)
    if factor != 1 or slope not in (None, -1):
        require_applicable(parts if factor != 1 else parts[-1:])
    return parts, excesses


def best_readout_row(statement: Statement, q: Measurement, part: Part) -> dict[str, Any]:
    """The details of a bound on the best linear risk at one M."""
    risk = {"best_linear_risk": q.learned.best_linear_risk, "best_linear_risk_interval": part.interval}
    risk |= {} if q.critic is None else {"excess_risk": q.learned.excess_risk}
    return {"n_landmarks": q.n_landmarks, **risk, "bound": estimate_of(statement.right, q.given(best_linear_risk=0.0))}


def judge_risk(statement: Statement, q: Measurement, risk: Estimate, where: str = "") -> Part:
    return statement.judge(
        q, roundoff_of_risk(q, risk.value), where, vacuous_from=q.label_variance - roundoff_of_risk(q, 0)
    )


def roundoff_of_risk(q: Measurement, risk: Estimate | float) -> float:
    """A constant added to the label leaves a risk alone, and costs it only the digits that f loses."""
    size = abs(float(risk))
    return float(of_a_square(q.label_variance.value + size, ROUNDOFF * math.sqrt(q.second_moment.value + size)))


def as_the_critics(part: Part) -> Part:
    """With a critic the left sides are its own, and the bounds are still those that the theorem gives for g*."""
    name = part.name.replace("risk(μ)", "risk(μ̂)")
    name = re.sub("(best linear|plug-in) risk", r"\g<0> of ĝ", name)
    if part.kind == "identity":
        return replace(part, name=name.replace("σ²", "σ̂²"))
    falls_short = part.verdict == Verdict.VIOLATED and name != part.name and part.kind != "rate"
    return decision.noted(replace(part, name=name), _FALLS_SHORT if falls_short else "")


def sweep_columns(details: Mapping[str, Any]) -> dict[str, Any]:
    drawn = details["by_landmarks"][0]
    low, high = drawn["best_linear_risk_interval"]
    row = {"best_linear_risk_low": low, "best_linear_risk_high": high, "bound": drawn["bound"].value}
    row |= {
        f"{name}_samples": drawn[name].n_samples for name in ("best_linear_risk", "plug_in_excess") if name in drawn
    }
    row |= {name: value for name, value in details.items() if name.startswith("learned_")}
    return row | {name: value for name, value in drawn.items() if name.endswith(("_risk", "_excess"))}
