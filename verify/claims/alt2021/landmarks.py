"""A few random landmarks are enough to express μ, with high probability, for g* and for a learned critic.

Setting: any two views, and M landmarks drawn independently from P_Z.
Source: Tosh, Krishnamurthy and Hsu (ALT 2021), Lemma 2 and Theorem 10.

>>> import topicsim, verify
>>> print(verify.check("landmarks", topicsim.with_redundancy(0.1)).verdict)
holds
>>> print(verify.check("landmarks-printed", copied_bit(), n_landmarks=1, delta=0.9).verdict)
violated
>>> print(verify.check("learned-landmarks", topicsim.with_redundancy(0.1, "single")).verdict)
holds
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from topicsim import Table
from topicsim.population.critics import Perturbed
from topicsim.population.landmarks import USUAL_DRAWS
from topicsim.population.table import TableComparison
from topicsim.roundoff import ROUNDOFF, of_a_square
from verify.core import decision
from verify.core.assumptions import table_for
from verify.core.claim import PAPER_A, Case, CheckRequest, Claim, Findings
from verify.core.quantities import Quantities, fits, landmark_error, quantile, variance
from verify.core.result import Part, Verdict
from verify.core.statement import LIKELY, Statement, odds_factor, product
from verify.problems import toys


def missing_mu(q: Quantities, odds: Any, n_landmarks: int, delta: float) -> dict[str, Any]:
    """The 1 − δ quantile of min_w E[(w·φ − μ)²], as a search computes it: by a sum over every draw of landmarks."""
    return {"missing_mu": quantile(fits(q, q.mu, odds, n_landmarks), delta)}


def judge_missing_mu(
    request: CheckRequest, statement: Statement, table: Table, critic: TableComparison, q: Quantities
) -> tuple[Part, float]:
    """Judge a bound on min_w E[(w·φ − μ)²] over draws of landmarks from the table's P_Z, and return the bound too."""
    limit = statement.limit(q.given(missing_mu=math.nan))
    draws, useless = critic.draws_aimed_at(table.mu), float(variance(table.p_x, table.mu))
    vacuous = limit >= useless - of_a_square(useless, ROUNDOFF * math.sqrt(draws.second_moment))

    def attempt(effort: int) -> list[Part]:
        risks = draws.risks(q.n_landmarks, USUAL_DRAWS * effort, request.stream("share", effort))
        note = f", and the 1 − δ quantile {np.quantile(risks.best, 1 - q.delta):.4g}"
        return [statement.judge_share(risks.best - risks.roundoff, limit, q.delta, vacuous, request.budget, note)]

    return decision.headline(request.until_decided((1, 4, 16, 64), attempt)[0]), limit


_ERROR, _LEARNED_ERROR = LIKELY + "min_w E[(w·φ* − μ)²]", LIKELY + "min_w E[(w·φ − μ)²]"
_LEMMA = Statement(
    "lemma-2",
    f"{_ERROR} ≤ ε_lm",
    lambda q: (q.missing_mu, q.eps_lm),
    constant=2,
    terms=lambda q, _: missing_mu(q, q.odds, q.n_landmarks, q.delta),
    remark="ε_lm = 2·Var/⌊M/max(1, log₂(1/δ))⌋",
)


def run(request: CheckRequest, *, n_landmarks: int = 256, delta: float = 0.05) -> Findings:
    """With probability 1 − δ, some w has E[(w·φ* − μ)²] ≤ ε_lm = 2·Var[f_Z(Z)·g*(X, Z)]/n.

    X and Z are independent, and n = ⌊M/max(1, log₂(1/δ))⌋ ≥ 1. The max is ours, and matters only for δ > ½.
    The 2 is tight: it is approached with one landmark and δ = ½.
    """
    table, lemma = table_for(request.subject), request.bounds["lemma-2"]
    q = request.measure(n_landmarks=n_landmarks, delta=delta)
    part, limit = judge_missing_mu(request, lemma, table, table.compare(), q)
    return [part], {"eps_lm": limit * _LEMMA.constant / lemma.constant}


def copied_bit() -> Table:
    """The counterexample to the printed lemma. One landmark misses half of X, so the error is ½; the bound is ⅓."""
    return toys.copied([0.5, 0.5], [1, 1])


def _cases() -> Iterator[Case]:
    for family in toys.FAMILY_NAMES:
        yield Case(family, partial(toys.moderate, family))
    why = "it holds on the printed form's counterexample, where μ is a constant"
    yield Case("copied bit", copied_bit, {"n_landmarks": 1, "delta": 0.9}, expected=Verdict.VACUOUS, why=why)
    rare = partial(toys.copied, [0.49, 0.49, 0.02], [-0.2, 0.2, 1])
    yield Case("rare view", rare, {"n_landmarks": 200, "delta": 0.25})
    # 60 landmarks miss the rare view three times in ten.
    yield Case("rare view", rare, {"n_landmarks": 60, "delta": 0.25}, twin="tenth")


LANDMARKS = Claim(
    name="landmarks",
    statement="with probability 1 − δ, some w has E[(w·φ* − μ)²] ≤ ε_lm = 2·Var[f_Z·g*]/⌊M/max(1, log₂(1/δ))⌋",
    source=f"{PAPER_A}, Lemma 2, as printed for δ ≤ ½; the max is ours",
    assumptions="M ≥ log₂(1/δ); a table of the views",
    false_twins={"tenth": _LEMMA.but(f"{_ERROR} ≤ 0.1ε_lm", 0.2)},
    run=run,
    cases=tuple(_cases()),
    bounds=(_LEMMA,),
)

# The lemma as printed has n = ⌊M/log₂(1/δ)⌋. For δ > ½ that makes a block larger than the whole draw, and it fails.
_PRINTED = replace(
    _LEMMA,
    sides=lambda q: (q.missing_mu, landmark_error(q.pair_variance, q.n_landmarks, q.delta, capped=False)),
    remark="ε_lm = 2·Var/⌊M/log₂(1/δ)⌋; fails only for δ > ½",
)

LANDMARKS_PRINTED = Claim(
    name="landmarks-printed",
    statement=_PRINTED.statement,
    source=f"{PAPER_A}, Lemma 2, as printed",
    assumptions=LANDMARKS.assumptions,
    run=partial(run, n_landmarks=1, delta=0.9),
    cases=(Case("copied bit", copied_bit),),
    bounds=(_PRINTED,),
    repaired_by="landmarks",
)


def _learned_limit(q: Any) -> Any:
    """The right side of Theorem 10, which is stated for Y in [−1, 1], in the label's own units."""
    eps_lm, cost = q.eps_lm, product(odds_factor(q) * q.label_bound**2, q.excess_cross_entropy)
    return 2 * eps_lm + 4 * (2 * product(cost, eps_lm)) ** 0.5 + 16 * cost


_THEOREM = Statement(
    "theorem-10",
    f"{_LEARNED_ERROR} ≤ 2ε_lm + 4(1+G)²√(2Δ·ε_lm) + 16(1+G)⁴Δ",
    lambda q: (q.missing_mu, _learned_limit(q)),
    terms=lambda q, _: missing_mu(q, q.learned.odds, q.n_landmarks, q.delta),
)


def run_learned(
    request: CheckRequest, *, n_landmarks: int = 1024, delta: float = 0.05, strength: float = 3e-4
) -> Findings:
    """With probability 1 − δ, min_w E[(w·φ − μ)²] ≤ 2ε_lm + 4(1+G)²√(2Δ·ε_lm) + 16(1+G)⁴Δ.

    The paper assumes ĝ ≤ sup g*, but its proof needs only a common bound G. The bound is not tight, and is vacuous
    unless Δ is far under 1/(16(1+G)⁴). Without a critic, ĝ is g*·exp(strength·u(x)), because more landmarks do not
    undo an error that depends on x alone.
    """
    table = table_for(request.subject, request.critic)
    critic = table.compare(Perturbed("u(x)", strength, request.seed) if request.critic is None else request.critic)
    errors = {"excess_cross_entropy": critic.excess_cross_entropy().value, "odds_bound": critic.odds_bound()}
    q = request.measure(n_landmarks=n_landmarks, delta=delta).given(label_bound=table.label_bound(), **errors)
    part, limit = judge_missing_mu(request, request.bounds["theorem-10"], table, critic, q)
    return [part], {"eps_lm": q.eps_lm.value, **errors, "bound": limit}


def _learned_cases() -> Iterator[Case]:
    for family in toys.FAMILY_NAMES:
        problem = partial(toys.moderate, family)
        yield Case(f"{family} slight error", problem)
        why = "16(1+G)⁴Δ is large once ĝ is off by 10%"
        yield Case(f"{family} 10% error", problem, {"strength": 0.1}, expected=Verdict.VACUOUS, why=why)
        # With landmarks as long as x, LDA's embedding spans every function of x, and no error could cost anything.
        short_landmarks = partial(toys.random_topics, family, (4, 1), 5)
        yield Case(f"{family} large error", short_landmarks, {"strength": 1.0, "n_landmarks": 4096}, twin="free-critic")


_FREE_CRITIC = _THEOREM.but(
    f"{_LEARNED_ERROR} ≤ 2ε_lm", right=lambda q: 2 * q.eps_lm, remark="as if the critic's error cost nothing"
)

LEARNED_LANDMARKS = Claim(
    name="learned-landmarks",
    statement=_THEOREM.statement,
    source=f"{PAPER_A}, Theorem 10, as printed for δ ≤ ½",
    assumptions="Y in [−1, 1], to which it is rescaled; a table of the views, so that G bounds g* and ĝ",
    false_twins={"free-critic": _FREE_CRITIC},
    run=run_learned,
    cases=tuple(_learned_cases()),
    bounds=(_THEOREM,),
    takes_critic=True,
)
