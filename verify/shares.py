"""Statements that hold with probability 1 − δ over the landmarks, and the term ε_lm that they share."""

from typing import Any

import numpy as np

from topicsim import Table
from topicsim.data import Floats, check_integer
from topicsim.parameters import check_number
from verify import judging, landmark_sets
from verify.draws import TableDraws
from verify.quantities import Quantities, variance
from verify.results import Part
from verify.streams import stream
from verify.subjects import Inapplicable

_DRAWS = 256


def check_delta(delta: float) -> float:
    if not 0 < check_number(delta, "delta") < 1:
        raise ValueError(f"delta must lie strictly between 0 and 1, not {delta!r}")
    return float(delta)


def landmark_error(pair_variance: Any, n_landmarks: int, delta: float, rounded: bool = True) -> Any:
    """ε_lm = 2·Var/n."""
    n = landmark_sets.block_size(check_integer(n_landmarks, "n_landmarks", 1), check_delta(delta), rounded)
    if n < 1:
        raise Inapplicable(f"δ={delta:g} needs more than M={n_landmarks} landmarks")
    return 2 * pair_variance / n


def eps_lm(q: Quantities) -> Any:
    return landmark_error(q.pair_variance, q.n_landmarks, q.delta)


def mu_quantile(q: Quantities, odds: Any, n_landmarks: int, delta: float) -> Any:
    """What min_w E[(w·φ − μ)²] stays under with probability 1 − δ."""
    return landmark_sets.quantile(q._fits(q.mu, odds, n_landmarks), delta)


def pair_variance(table: Table) -> float:
    return table.landmark_variance().value + float(variance(table.p_x, table.mu))


def share_missing_mu(
    name: str, table: Table, scores: Floats, limit: float, n_landmarks: int, delta: float, seed: int
) -> Part:
    """With probability 1 − δ over landmarks from the table's P_Z, some w has E[(w·φ − μ)²] ≤ limit.

    `name` is the event that none has.
    """
    aimed = Table(table.joint, np.broadcast_to(table.mu[:, None], table.joint.shape))
    draws = TableDraws(aimed, table.odds(scores), aimed.f_z)
    vacuous = limit >= aimed.label_variance().value - judging.ROUNDOFF * draws.second_moment

    def attempt(effort: int) -> list[Part]:
        risks = draws.risks(n_landmarks, _DRAWS * effort, stream(seed, "share", effort))
        failures = int((risks.best - risks.roundoff > limit).sum())
        note = f"the bound is {limit:.4g}, and the 1 − δ quantile {np.quantile(risks.best, 1 - delta):.4g}"
        return [judging.share(f"P({name}) ≤ δ", failures, len(risks.best), delta, vacuous, note)]

    return judging.headline(judging.until_decided((1, 4, 16, 64), attempt)[0])
