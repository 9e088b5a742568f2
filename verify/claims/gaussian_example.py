"""With Gaussian views, landmarks work at any signal strength, and sampled hidden values only at a low one.

Setting: H ~ N(0, s) and X, Z ~ N(H, 1), as a `GaussianTable`; r = p(X | H)p(Z | H)/(p(X)p(Z)), all three independent.
Statement: E_⊗[g*²] = (1+s)²/(1+2s), which bounds Var[f_Z·g*] for Y in [−1, 1]. E[r²] = (1+s)²/√(1−4s²) for s < ½,
    and is infinite for s ≥ ½.
Tight: both are identities.
Source: Tosh, Krishnamurthy and Hsu (ALT 2021), Propositions 5 and 9. The check of divergence is ours.

>>> import verify
>>> print(verify.check("gaussian-example", GaussianTable(variance=0.3)).verdict)
holds
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from topicsim import Estimate
from verify.core import decision
from verify.core.assumptions import Inapplicable
from verify.core.claim import PAPER_A, Case, CheckRequest, Claim, Findings, refused
from verify.core.result import Part
from verify.problems import toys
from verify.problems.gaussian import GaussianTable

_CUTOFFS = (4, 16, 64, 256)
_QUADRATURE = "by quadrature"
_DIVERGENCE = "E[r²] diverges: log(2T·(1+s)²/((1+2s)√(2πs))) ≤ log E[r²; |H| ≤ T]"


def run(ask: CheckRequest) -> Findings:
    subject, _, _, twin = ask
    if not isinstance(subject, GaussianTable):
        raise Inapplicable("it is about one Gaussian model: check it on verify.GaussianTable(variance=…)")
    s, root = subject.variance, np.sqrt(np.outer(subject.p_x, subject.p_z))
    if twin == ("no-root" if s >= 0.5 else "always-finite"):
        raise Inapplicable(f"twin={twin!r} is about s {'<' if s >= 0.5 else '≥'} ½, and s is {s:g}")
    weighted = root * subject.odds()
    moment, terms = float((weighted**2).sum()), weighted * subject.f_z
    spread = float((terms**2).sum() - (root * terms).sum() ** 2)
    formula = (1 + s) ** 2 / (1 + 2 * s)
    claimed, symbol = (1 + s, "1 + s") if twin == "linear" else (formula, "(1+s)²/(1+2s)")
    tolerance = subject.error * formula
    parts = [
        decision.headline(_integral(f"E_⊗[g*²] = {symbol}", moment, claimed, tolerance)),
        decision.bound("Var[f_Z·g*] ≤ (1+s)²/(1+2s)", Estimate(spread), Estimate(formula), tolerance, note=_QUADRATURE),
    ]
    power, symbol = (1.0, "(1−4s²)") if twin == "no-root" else (0.5, "√(1−4s²)")
    name, details = f"E[r²] = (1+s)²/{symbol}", {"variance": s, "odds_second_moment": moment}
    if s >= 0.5:
        parts += [decision.not_applicable(name, "identity", "s ≥ ½"), _divergence(subject, twin == "always-finite")]
        return parts, details
    value, error = subject.r_second_moment()
    if error > decision.RESOLUTION:
        if twin == "no-root":
            raise Inapplicable("s is too near ½ for float64")
        parts.append(decision.not_applicable(name, "identity", "s is too near ½ for float64"))
    else:
        claimed = (1 + s) ** 2 / ((1 - 2 * s) * (1 + 2 * s)) ** power
        parts.append(_integral(name, value, claimed, error * claimed))
        details["r_second_moment"] = value
    return [*parts, decision.not_applicable(_DIVERGENCE, "bound", "s < ½")], details


def _integral(name: str, value: float, claimed: float, error: float) -> Part:
    """No sampling enters, but the value is known only to within the rule's error."""
    return replace(decision.identity(name, value, claimed, error, _QUADRATURE), interval=(value - error, value + error))


def _divergence(table: GaussianTable, denied: bool) -> Part:
    """For s ≥ ½ the integrand in H never falls below its value at 0, so the sum grows at least as the cutoff T."""
    s = table.variance
    logs, errors = np.array([table.log_truncated_moment(cutoff) for cutoff in _CUTOFFS]).T
    if denied:
        name = f"E[r²] converges: log E[r²; |H| ≤ T] is the same at T = {_CUTOFFS[-2]} and {_CUTOFFS[-1]}"
        return decision.identity(name, logs[-2], logs[-1], errors[-2] + errors[-1])
    floors = np.log(2 * np.array(_CUTOFFS) * (1 + s) ** 2 / ((1 + 2 * s) * math.sqrt(2 * math.pi * s)))
    worst = int(np.argmax(floors - logs - errors))
    note = f"T = {_CUTOFFS[worst]}, the closest of {len(_CUTOFFS)} up to {_CUTOFFS[-1]}; {_QUADRATURE}"
    return decision.bound(_DIVERGENCE, Estimate(floors[worst]), Estimate(logs[worst]), errors[worst], note=note)


def _cases() -> Iterator[Case]:
    twins = (0.3, "linear"), (0.1, "no-root"), (0.5, "always-finite")
    for s, twin in (*((s, None) for s in (0.1, 0.3, 0.499, 0.5, 3.0)), *twins):
        yield Case(f"gaussian s={s:g}", partial(GaussianTable, s), twin=twin)
    other, why = partial(toys.random_topics, "lda"), "a topic model is not the Gaussian model"
    yield refused("lda", other, why=why)


CLAIM = Claim(
    name="gaussian-example",
    statement="E_⊗[g*²] = (1+s)²/(1+2s); E[r²] = (1+s)²/√(1−4s²) for s < ½, and is infinite otherwise",
    source=f"{PAPER_A}, Propositions 5 and 9; the check of divergence is ours",
    assumptions="H ~ N(0, s) and X, Z ~ N(H, 1), given as verify.GaussianTable(variance=s)",
    false_twins={
        "linear": "E_⊗[g*²] = 1 + s",
        "no-root": "E[r²] = (1+s)²/(1−4s²)",
        "always-finite": "E[r²] is finite for s ≥ ½ too",
    },
    run=run,
    cases=tuple(_cases()),
)
