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
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from topicsim import Estimate
from verify.core import decision
from verify.core.assumptions import Inapplicable
from verify.core.claim import PAPER_A, Case, CheckRequest, Claim, Findings, Twin, refused, require_applicable
from verify.core.result import Part
from verify.problems import toys
from verify.problems.gaussian import GaussianTable

_CUTOFFS = (4, 16, 64, 256)
_QUADRATURE = "by quadrature"
_DIVERGENCE = "E[r²] diverges: log(2T·(1+s)²/((1+2s)√(2πs))) ≤ log E[r²; |H| ≤ T]"


def _odds_moment(s: float) -> tuple[str, float]:
    return "(1+s)²/(1+2s)", (1 + s) ** 2 / (1 + 2 * s)


def run(
    request: CheckRequest,
    odds_moment: Callable[[float], tuple[str, float]] = _odds_moment,
    power: float = 0.5,
    diverges_from: float = 0.5,
) -> Findings:
    """`odds_moment` is the formula for E_⊗[g*²]. E[r²] is (1+s)²/(1−4s²)^power, or ∞ if s ≥ `diverges_from`."""
    subject = request.subject
    if not isinstance(subject, GaussianTable):
        raise Inapplicable("it is about one Gaussian model: check it on verify.GaussianTable(variance=…)")
    s, root = subject.variance, np.sqrt(np.outer(subject.p_x, subject.p_z))
    weighted = root * subject.odds()
    moment, terms = float((weighted**2).sum()), weighted * subject.f_z
    spread = float((terms**2).sum() - (root * terms).sum() ** 2)
    formula, (symbol, claimed) = _odds_moment(s)[1], odds_moment(s)
    tolerance = subject.error * formula
    parts = [
        decision.headline(_integral(f"E_⊗[g*²] = {symbol}", moment, claimed, tolerance)),
        decision.bound("Var[f_Z·g*] ≤ (1+s)²/(1+2s)", Estimate(spread), Estimate(formula), tolerance, note=_QUADRATURE),
    ]
    details = {"variance": s, "odds_second_moment": moment}
    name = f"E[r²] = (1+s)²/{'√' if power == 0.5 else ''}(1−4s²)"
    value, error = subject.r_second_moment() if s < 0.5 else (math.inf, math.inf)
    if error > decision.RESOLUTION:
        finite = decision.not_applicable(name, "identity", "s is too near ½ for float64" if s < 0.5 else "s ≥ ½")
    else:
        claimed = (1 + s) ** 2 / ((1 - 2 * s) * (1 + 2 * s)) ** power
        finite, details["r_second_moment"] = _integral(name, value, claimed, error * claimed), value
    if s < 0.5:
        infinite = decision.not_applicable(_DIVERGENCE, "bound", "s < ½")
    else:
        infinite = _divergence(subject, denied=s < diverges_from)
    for part, is_changed in ((finite, power != 0.5), (infinite, diverges_from != 0.5)):
        parts += require_applicable([part]) if is_changed else [part]
    return parts, details


def _integral(name: str, value: float, claimed: float, error: float) -> Part:
    """No sampling enters, but the value is known only to within the rule's error."""
    return replace(decision.identity(name, value, claimed, error, _QUADRATURE), interval=(value - error, value + error))


def _divergence(table: GaussianTable, denied: bool) -> Part:
    """For s ≥ ½ the integrand in H never falls below its value at 0, so the sum grows at least as the cutoff T.

    If the divergence is `denied`, the part says that the sum has settled.
    """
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
    yield refused("lda", partial(toys.random_topics, "lda"), why="a topic model is not the Gaussian model")


CLAIM = Claim(
    name="gaussian-example",
    statement="E_⊗[g*²] = (1+s)²/(1+2s); E[r²] = (1+s)²/√(1−4s²) for s < ½, and is infinite otherwise",
    source=f"{PAPER_A}, Propositions 5 and 9; the check of divergence is ours",
    assumptions="H ~ N(0, s) and X, Z ~ N(H, 1), given as verify.GaussianTable(variance=s)",
    false_twins={
        "linear": Twin("E_⊗[g*²] = 1 + s", odds_moment=lambda s: ("1 + s", 1 + s)),
        "no-root": Twin("E[r²] = (1+s)²/(1−4s²)", power=1),
        "always-finite": Twin("E[r²] is finite for s ≥ ½ too", diverges_from=math.inf),
    },
    run=run,
    cases=tuple(_cases()),
)
