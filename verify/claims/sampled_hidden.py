"""Sampled hidden values give a direct embedding whose error falls as 1/m.

Setting: a topic model with a table, and θ_1..θ_m drawn from its prior; η_i = P(x | θ_i)/(P(x)√m), and ψ alike.
Statement: E E_⊗[(η·ψ − g*)²] ≤ Var[r]/m, where r = P(X | θ)P(Z | θ)/(P(X)P(Z)) with X, Z and θ independent.
    The left side equals (E[r²] − E_⊗[g*²])/m.
Tight: up to Var_⊗[g*]/m, which is small beside Var[r]/m under LDA with a small α.
Source: Tosh, Krishnamurthy and Hsu (ALT 2021), Lemma 7. The equality is implicit in its proof.

>>> import topicsim, verify
>>> print(verify.check("sampled-hidden", topicsim.with_redundancy(0.1, "single"), n_hidden=64).verdict)
holds
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from topicsim import Estimate
from topicsim.parameters import check_sizes
from verify.claims.sampled_hidden_values import HiddenValues
from verify.core import decision
from verify.core.claim import (
    MOST_LANDMARKS,
    PAPER_A,
    Case,
    CheckRequest,
    Claim,
    Findings,
    Twin,
    check_count,
    refused,
    require_applicable,
)
from verify.core.quantities import Inputs, Quantities, known
from verify.core.result import Part, Verdict
from verify.core.shapes import SINGLE
from verify.core.statement import Statement
from verify.problems import toys
from verify.problems.toys import separated

_MOST_DRAWN = 16
_MOST_CELLS_DRAWN = 10**5
# A drawn error is a difference of sums as large as E[r²], and has to stand this far above their round-off.
_CLEARANCE = 1e4


def run(
    request: CheckRequest, power: int = 2, *, n_hidden: int | Sequence[int] = (2, 6, 1024), n_draws: int = 8192
) -> Findings:
    sizes, n_draws = check_sizes(n_hidden, "n_hidden"), check_count(n_draws, "n_draws", 1024, 10**9)
    check_count(sizes[-1], "n_hidden", 1, MOST_LANDMARKS)
    hidden = HiddenValues(request.subject)
    roundoff, constant = hidden.roundoff * hidden.second_moment, hidden.odds_moment - 1
    # E[r²] − E_⊗[g*^power] is Var[r] for the power 1, since g* has the mean 1.
    claimed = hidden.second_moment - float((hidden.table.joint * hidden.table.odds() ** (power - 1)).sum())
    symbol = "(E[r²] − E_⊗[g*²])/m" if power == 2 else "Var[r]/m"
    rows: dict[int, dict[str, Any]] = {
        m: {"n_hidden": m, "error": hidden.error_of_one / m, "bound": hidden.variance / m} for m in sizes
    }

    def bound(m: int) -> Part:
        readings = known(error=hidden.error_of_one / m, r_variance=hidden.variance, n_hidden=m)
        lemma = request.bounds["lemma-7"]
        return decision.headline(lemma.judge(readings, roundoff / m, f"m={m}", constant - roundoff / m))

    def drawn(m: int, effort: int) -> list[Part]:
        name = f"m={m}: over drawn θ, E E_⊗[(η·ψ − g*)²] = {symbol}"
        if m > _MOST_DRAWN or hidden.table.joint.size > _MOST_CELLS_DRAWN:
            reason = f"draws are made for m ≤ {_MOST_DRAWN}, on tables of up to {_MOST_CELLS_DRAWN:,} cells"
            return [decision.not_applicable(name, "identity", reason)]
        if hidden.error_of_one <= _CLEARANCE * roundoff:
            return [decision.not_applicable(name, "identity", "r is g* at every θ, or too near it for float64")]
        rows[m]["drawn_error"] = hidden.drawn_error(m, n_draws * effort, request.stream("hidden", m, effort))
        return [decision.equality(name, rows[m]["drawn_error"], Estimate(claimed / m), request.budget)]

    # With no bias, the errors of the m values are uncorrelated, and the exact left side is that of one value over m.
    tolerance = hidden.roundoff * math.sqrt(hidden.odds_moment)
    parts = [decision.identity("E_θ[r] = g*: √E_⊗[(E_θ[r] − g*)²] = 0", hidden.bias, 0.0, tolerance)]
    parts += map(bound, sizes)
    for m in sizes:
        refuted = any(part.verdict == Verdict.VIOLATED for part in parts)
        parts += request.until_decided((1,) if refuted else (1, 4, 16, 64), partial(drawn, m))
    if power != 2:
        require_applicable(parts[-len(sizes) :])
    moments = {"r_second_moment": hidden.second_moment, "odds_second_moment": hidden.odds_moment}
    return parts, moments | {"by_hidden": list(rows.values())}


def _cases() -> Iterator[Case]:
    for family in toys.FAMILY_NAMES:
        name, problem = f"{family} separated", partial(separated, family, (3, 2) if family == "single" else (2, 1))
        yield Case(name, problem)
        for twin in ("half-variance", "equality"):
            yield Case(name, problem, {"n_hidden": 2}, twin=twin)
    no_table = partial(toys.anchored, "single")
    yield refused("single poisson", no_table, why="random lengths have no table")


def _terms(q: Quantities, inputs: Inputs) -> dict[str, Any]:
    prior, on_x, on_z = inputs.required("prior"), inputs["emit_x"] / q.p_x, inputs["emit_z"] / q.p_z
    ratios = on_x[:, :, None] * on_z[:, None]
    error, spread = (prior @ [q.product_mean((r - centre) ** 2) for r in ratios] for centre in (q.odds, 1))
    return {"error": error, "r_variance": spread, "n_hidden": 1}


_LEMMA = Statement(
    "lemma-7", "E E_⊗[(η·ψ − g*)²] ≤ Var[r]/m", lambda q: (q.error, q.r_variance / q.n_hidden), 1, SINGLE, _terms
)

CLAIM = Claim(
    name="sampled-hidden",
    statement="with m sampled hidden values, E E_⊗[(η·ψ − g*)²] = (E[r²] − E_⊗[g*²])/m ≤ Var[r]/m",
    source=f"{PAPER_A}, Lemma 7; the equality is implicit in its proof",
    assumptions="an LDA or single-topic model with a table; the hidden value is θ",
    false_twins={
        "half-variance": _LEMMA.but("E E_⊗[(η·ψ − g*)²] ≤ 0.5·Var[r]/m", 0.5),
        "equality": Twin("E E_⊗[(η·ψ − g*)²] = Var[r]/m (too large by Var_⊗[g*]/m)", power=1),
    },
    run=run,
    bounds=(_LEMMA,),
    cases=tuple(_cases()),
)
