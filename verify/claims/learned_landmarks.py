"""The landmarks of a learned critic still express μ, with high probability.

Setting: Y rescaled to [−1, 1], a critic with excess cross-entropy Δ, and G a bound on both g* and ĝ.
Statement: with probability 1 − δ, min_w E[(w·φ − μ)²] ≤ 2ε_lm + 4(1+G)²√(2Δ·ε_lm) + 16(1+G)⁴Δ.
Tight: no. It is vacuous unless Δ is far under 1/(16(1+G)⁴).
Source: Tosh, Krishnamurthy and Hsu (ALT 2021), Theorem 10, which assumes ĝ ≤ sup g*. Its proof needs only a
    common bound. ε_lm is rounded as in `landmarks`.

>>> import topicsim, verify
>>> print(verify.check("learned-landmarks", topicsim.with_redundancy(0.1, "single")).verdict)
holds
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from topicsim import Critic
from topicsim.parameters import check_number
from verify import critics, problems, shares
from verify.claims.claim import PAPER_A, Case, Claim, Findings
from verify.quantities import Quantities
from verify.results import Verdict
from verify.search.bound import Bound, Sides
from verify.subjects import Subject, table_for

_LIMIT = "2ε_lm + 4(1+G)²√(2Δ·ε_lm) + 16(1+G)⁴Δ"
_STATEMENT = f"with probability 1 − δ, E[(w·φ − μ)²] ≤ {_LIMIT}"


def limit(eps_lm: Any, excess: Any, largest_odds: Any, label_bound: Any) -> Any:
    """The bound, in the label's own units."""
    cost = (1 + largest_odds) ** 4 * label_bound**2 * excess if label_bound else 0
    return 2 * eps_lm + (4 * (2 * cost * eps_lm) ** 0.5 if eps_lm else 0) + 16 * cost


def run(
    subject: Subject,
    critic: Critic | None,
    seed: int,
    twin: str | None,
    *,
    n_landmarks: int = 1024,
    delta: float = 0.05,
    strength: float = 3e-4,
) -> Findings:
    """Without a critic, ĝ is g*·exp(strength·u(x)): the kind of error that more landmarks do not undo."""
    table, strength = table_for(subject, critic), check_number(strength, "strength", 0, 10)
    scores = critics.perturbed(table, "u(x)", strength, seed).scores if critic is None else table.scores(critic)
    eps_lm = shares.landmark_error(shares.pair_variance(table), n_landmarks, delta)
    excess, largest = table.excess_cross_entropy(scores).value, table.odds_bound(scores)
    label_bound = float(np.abs(table.f[table.joint > 0]).max())
    claimed, text = (2 * eps_lm, "2ε_lm") if twin else (limit(eps_lm, excess, largest, label_bound), _LIMIT)
    part = shares.share_missing_mu(f"min_w E[(w·φ − μ)²] > {text}", table, scores, claimed, n_landmarks, delta, seed)
    return [part], {"eps_lm": eps_lm, "excess_cross_entropy": excess, "odds_bound": largest, "bound": claimed}


def _sides(q: Quantities) -> Sides:
    right = limit(shares.eps_lm(q), q.excess_cross_entropy, q.odds_bound, q.label_bound)
    return shares.mu_quantile(q, q.learned.odds, q.n_landmarks, q.delta), right


def _cases() -> Iterator[Case]:
    for family in problems.FAMILY_NAMES:
        case, problem = partial(Case, "learned-landmarks"), partial(problems.moderate, family)
        yield case(f"{family} slight error", problem)
        why = "16(1+G)⁴Δ is large once ĝ is off by 10%"
        yield case(f"{family} 10% error", problem, {"strength": 0.1}, expected=Verdict.VACUOUS, why=why)
        # With landmarks as long as x, LDA's embedding spans every function of x, and no error could cost anything.
        short_landmarks = partial(problems.random_topics, family, (4, 1), 5)
        yield case(f"{family} large error", short_landmarks, {"strength": 1.0, "n_landmarks": 4096}, twin="free-critic")


CLAIM = Claim(
    name="learned-landmarks",
    statement=_STATEMENT,
    source=f"{PAPER_A}, Theorem 10, with the logarithm rounded up",
    assumptions="Y in [−1, 1], to which it is rescaled; a table of the views, so that G bounds g* and ĝ",
    twins={"free-critic": "the same with 2ε_lm alone, as if the critic's error cost nothing"},
    run=run,
    cases=tuple(_cases()),
    bounds=(Bound("theorem-10", _STATEMENT, _sides),),
    takes_critic=True,
)
