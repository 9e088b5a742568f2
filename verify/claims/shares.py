"""Statements that hold with probability 1 − δ over the landmarks, and the term ε_lm that they share."""

import math
from typing import Any

import numpy as np

from topicsim import Table
from topicsim.parameters import check_share
from topicsim.population.landmarks import USUAL_DRAWS
from topicsim.population.table import TableComparison
from topicsim.roundoff import ROUNDOFF, of_a_square
from verify.core import decision, quantities
from verify.core.claim import MOST_LANDMARKS, CheckRequest, check_count
from verify.core.quantities import Quantities, fits, known, landmark_error, variance
from verify.core.result import Part
from verify.core.statement import Statement


def checked(n_landmarks: int, delta: float) -> dict[str, Any]:
    """M and δ, validated, under the names that statements use."""
    return {
        "n_landmarks": check_count(n_landmarks, "n_landmarks", 1, MOST_LANDMARKS),
        "delta": check_share(delta, "delta"),
    }


def eps_lm(q: Any, capped: bool = True) -> Any:
    return q.eps_lm if capped else landmark_error(q.pair_variance, q.n_landmarks, q.delta, capped)


def missing_mu(q: Quantities, odds: Any, n_landmarks: int, delta: float) -> dict[str, Any]:
    """The 1 − δ quantile of min_w E[(w·φ − μ)²], as a search computes it: by a sum over every draw of landmarks."""
    return {"missing_mu": quantities.quantile(fits(q, q.mu, odds, n_landmarks), delta)}


def judge_missing_mu(
    request: CheckRequest, statement: Statement, table: Table, critic: TableComparison, **given: Any
) -> tuple[Part, float]:
    """Judge a bound on min_w E[(w·φ − μ)²] over draws of landmarks from the table's P_Z, and return the bound too.

    `given` holds the quantities that the bound uses, among them `n_landmarks` and `delta`.
    """
    limit, delta = statement.limit(known(missing_mu=math.nan, **given)), given["delta"]
    draws, useless = critic.draws_aimed_at(table.mu), float(variance(table.p_x, table.mu))
    vacuous = limit >= useless - of_a_square(useless, ROUNDOFF * math.sqrt(draws.second_moment))

    def attempt(effort: int) -> list[Part]:
        risks = draws.risks(given["n_landmarks"], USUAL_DRAWS * effort, request.stream("share", effort))
        note = f", and the 1 − δ quantile {np.quantile(risks.best, 1 - delta):.4g}"
        return [statement.judge_share(risks.best - risks.roundoff, limit, delta, vacuous, request.budget, note)]

    return decision.headline(request.until_decided((1, 4, 16, 64), attempt)[0]), limit
