"""The landmarks of a learned critic still express μ, with high probability.

Setting: Y rescaled to [−1, 1], a critic with excess cross-entropy Δ, and G a bound on both g* and ĝ.
Statement: with probability 1 − δ, min_w E[(w·φ − μ)²] ≤ 2ε_lm + 4(1+G)²√(2Δ·ε_lm) + 16(1+G)⁴Δ.
Tight: no. It is vacuous unless Δ is far under 1/(16(1+G)⁴).
Source: Tosh, Krishnamurthy and Hsu (ALT 2021), Theorem 10, which assumes ĝ ≤ sup g*. Its proof needs only a
    common bound. ε_lm is that of `landmarks`.

>>> import topicsim, verify
>>> print(verify.check("learned-landmarks", topicsim.with_redundancy(0.1, "single")).verdict)
holds
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

from topicsim.parameters import check_number
from topicsim.population.critics import Perturbed
from verify.claims import shares
from verify.core.assumptions import table_for
from verify.core.claim import PAPER_A, Case, CheckRequest, Claim, Findings
from verify.core.result import Verdict
from verify.core.statement import LIKELY, Statement, odds_factor, product
from verify.problems import toys


def _limit(q: Any) -> Any:
    """In the label's own units."""
    eps_lm, cost = shares.eps_lm(q), product(odds_factor(q) * q.label_bound**2, q.excess_cross_entropy)
    return 2 * eps_lm + 4 * (2 * product(cost, eps_lm)) ** 0.5 + 16 * cost


_ERROR = LIKELY + "min_w E[(w·φ − μ)²]"
_THEOREM = Statement(
    "theorem-10",
    f"{_ERROR} ≤ 2ε_lm + 4(1+G)²√(2Δ·ε_lm) + 16(1+G)⁴Δ",
    lambda q: (q.missing_mu, _limit(q)),
    terms=lambda q, _: shares.missing_mu(q, q.learned.odds, q.n_landmarks, q.delta),
)


def run(request: CheckRequest, *, n_landmarks: int = 1024, delta: float = 0.05, strength: float = 3e-4) -> Findings:
    """Without a critic, ĝ is g*·exp(strength·u(x)): the kind of error that more landmarks do not undo."""
    table, strength = table_for(request.subject, request.critic), check_number(strength, "strength", 0, 10)
    critic = Perturbed("u(x)", strength, request.seed) if request.critic is None else request.critic
    given = shares.checked(n_landmarks, delta) | {"pair_variance": shares.pair_variance(table)}
    learned, eps_lm = table.compare(critic), shares.landmark_error(**given)
    errors = {"excess_cross_entropy": learned.excess_cross_entropy().value, "odds_bound": learned.odds_bound()}
    part, limit = shares.share_missing_mu(
        request, request.bounds["theorem-10"], table, critic, label_bound=table.label_bound(), **given, **errors
    )
    return [part], {"eps_lm": eps_lm, **errors, "bound": limit}


def _cases() -> Iterator[Case]:
    for family in toys.FAMILY_NAMES:
        problem = partial(toys.moderate, family)
        yield Case(f"{family} slight error", problem)
        why = "16(1+G)⁴Δ is large once ĝ is off by 10%"
        yield Case(f"{family} 10% error", problem, {"strength": 0.1}, expected=Verdict.VACUOUS, why=why)
        # With landmarks as long as x, LDA's embedding spans every function of x, and no error could cost anything.
        short_landmarks = partial(toys.random_topics, family, (4, 1), 5)
        yield Case(f"{family} large error", short_landmarks, {"strength": 1.0, "n_landmarks": 4096}, twin="free-critic")


CLAIM = Claim(
    name="learned-landmarks",
    statement=_THEOREM.statement,
    source=f"{PAPER_A}, Theorem 10, as printed for δ ≤ ½",
    assumptions="Y in [−1, 1], to which it is rescaled; a table of the views, so that G bounds g* and ĝ",
    false_twins={
        "free-critic": _THEOREM.but(
            f"{_ERROR} ≤ 2ε_lm", right=lambda q: 2 * shares.eps_lm(q), remark="as if the critic's error cost nothing"
        )
    },
    run=run,
    cases=tuple(_cases()),
    bounds=(_THEOREM,),
    takes_critic=True,
)
