"""Statements that hold with probability 1 − δ over the landmarks, and the term ε_lm that they share."""

import math
from typing import Any

import numpy as np

from topicsim import Table
from topicsim.parameters import check_share
from topicsim.roundoff import ROUNDOFF, of_a_square
from topicsim.streams import stream
from verify.claims.settings import MOST_LANDMARKS, counted
from verify.measures import Quantities, Readings, TableDraws, landmark_sets
from verify.measures.quantities import fits, variance
from verify.problems import Inapplicable
from verify.problems.critics import Scored
from verify.statements.statement import Statement
from verify.verdicts import Part, judging

_DRAWS = 256


def checked(n_landmarks: int, delta: float) -> dict[str, Any]:
    return {"n_landmarks": counted(n_landmarks, "n_landmarks", 1, MOST_LANDMARKS), "delta": check_share(delta, "delta")}


def landmark_error(pair_variance: Any, n_landmarks: int, delta: float, capped: bool = True) -> Any:
    """ε_lm = 2·Var/n."""
    n = landmark_sets.block_size(n_landmarks, delta, capped)
    if n < 1:
        raise Inapplicable(f"δ={delta:g} needs more than M={n_landmarks} landmarks")
    return 2 * pair_variance / n


def eps_lm(q: Any, capped: bool = True) -> Any:
    return landmark_error(q.pair_variance, q.n_landmarks, q.delta, capped)


def missing_mu(q: Quantities, odds: Any, n_landmarks: int, delta: float) -> dict[str, Any]:
    """For a search: what min_w E[(w·φ − μ)²] stays under with probability 1 − δ."""
    return {"missing_mu": landmark_sets.quantile(fits(q, q.mu, odds, n_landmarks), delta)}


def pair_variance(table: Table) -> float:
    return table.landmark_variance().value + float(variance(table.p_x, table.mu))


def share_missing_mu(statement: Statement, table: Table, critic: Scored, seed: int, **given: Any) -> tuple[Part, float]:
    """Judge a statement on `missing_mu` over landmarks from the table's P_Z, and return its limit too."""
    limit, delta = statement.limit(Readings(missing_mu=math.nan, **given)), given["delta"]
    draws = TableDraws.aimed_at(table.mu, table, table.odds(critic.scores), critic.precision)
    useless = draws.table.label_variance().value
    vacuous = limit >= useless - of_a_square(useless, ROUNDOFF * math.sqrt(draws.second_moment))

    def attempt(effort: int) -> list[Part]:
        risks = draws.risks(given["n_landmarks"], _DRAWS * effort, stream(seed, "share", effort))
        note = f", and the 1 − δ quantile {np.quantile(risks.best, 1 - delta):.4g}"
        return [statement.judge_share(risks.best - risks.roundoff, limit, delta, vacuous, note)]

    return judging.headline(judging.until_decided((1, 4, 16, 64), attempt)[0]), limit
