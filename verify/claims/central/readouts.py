"""What the claims about readouts of landmarks share: the plug-in readout's equality, and how risks are reported."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from topicsim import Estimate
from topicsim.population.landmarks import PlugInExcess
from topicsim.roundoff import ROUNDOFF, of_a_square
from verify.core import decision
from verify.core.measurement import Measurement
from verify.core.result import Part, Verdict
from verify.core.statement import Statement

_FALLS_SHORT = "the critic falls short of a bound for g*, which says nothing against the theorem"
_POOLED = "both sides are of those views alone: the population's σ² is not known to 5%, and this does not test it"


class PlugInReadout:
    """E[plug-in risk] − risk(μ) = σ²/M, and so its log-log slope in M is −1. `excesses` keeps the latest left sides."""

    def __init__(
        self,
        sizes: list[int],
        rate: bool,
        variance_factor: float,
        slope: float,
        symbols: tuple[str, str] = ("risk(μ)", "σ²"),
    ) -> None:
        self._limit, self._variance = symbols
        self._sizes, self._factor, self._slope = sizes, variance_factor, slope if rate else None
        # A slope needs a range of sizes, so larger ones are added to a narrow range.
        self._ladder = sizes if not rate or sizes[-1] >= 4 * sizes[0] else sorted({*sizes, 4 * sizes[0], 16 * sizes[0]})
        self.excesses: dict[int, Estimate] = {}

    def judge(self, q: Measurement) -> list[Part]:
        ways = q.plug_in_excesses(self._ladder)
        self.excesses = dict(zip(self._ladder, ways[0].excesses, strict=True))
        return decision.first_decided(self._judge(q, way) for way in ways)

    def _judge(self, q: Measurement, found: PlugInExcess) -> list[Part]:
        roundoff, parts = ROUNDOFF * q.second_moment.value, []
        is_zero = found.variance.exact and found.variance.value <= roundoff
        factor = "" if self._factor == 1 else self._factor
        for size in self._sizes:
            name = f"M={size}: E[plug-in risk] − {self._limit} = {factor}{self._variance}/M"
            excess, claimed = found.excesses[self._ladder.index(size)], found.variance * self._factor / size
            if is_zero:
                parts.append(decision.identity(name, excess.value, claimed.value, roundoff))
            else:
                parts.append(decision.equality(name, excess, claimed, q.budget))
        if self._slope is not None:
            name = f"E[plug-in risk] − {self._limit} has the log-log slope {self._slope:g} in M"
            if is_zero:
                parts.append(decision.not_applicable(name, "rate", "σ² is 0"))
            else:
                parts.append(decision.sampled_rate(name, self._ladder, found.excesses, self._slope, q.budget))
        if not found.pooled:
            return parts
        if is_zero:
            return [decision.not_applicable(p.name, p.kind, "σ² is too small for the sample to resolve") for p in parts]
        return [decision.noted(replace(p, name=f"among the sampled views, {p.name}"), _POOLED) for p in parts]


def judge_risk(statement: Statement, q: Measurement, risk: Estimate, where: str = "") -> Part:
    return statement.judge(
        q, roundoff_of_risk(q, risk.value), where, vacuous_from=q.label_variance - roundoff_of_risk(q, 0)
    )


def roundoff_of_risk(q: Measurement, risk: float) -> float:
    """A constant added to the label leaves a risk alone, and costs it only the digits that f loses."""
    return float(of_a_square(q.label_variance.value + abs(risk), ROUNDOFF * math.sqrt(q.second_moment.value)))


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
    return row | {name: drawn[name] for name in ("plug_in_risk", "plug_in_excess", "best_linear_risk") if name in drawn}
