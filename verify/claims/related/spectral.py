"""The spectral loss fits g* by least squares, and at rank r it finds the truncated singular value decomposition.

Setting: a table of two views, and the loss L(g) = E_⊗[g²] − 2·E[g(X, Z)] of a critic g of either sign.
Statement: L(g) − L(g*) = E_⊗[(g − g*)²]. Over g of rank r, its least value is Σ_{i>r} σ_i², where σ are the
    singular values of P(x, z)/√(P(x)P(z)). That optimum can be negative, and then has no logarithm.
Tight: both are identities.
Source: after HaoChen, Wei, Gaidon and Ma (2021).

>>> import topicsim, verify
>>> print(verify.check("spectral", topicsim.with_redundancy(0.2)).verdict)
holds
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from topicsim import Estimate, Problem
from topicsim.data import Floats
from topicsim.parameters import check_choice
from verify.claims.joined import joined_odds
from verify.core import decision
from verify.core.assumptions import table_for
from verify.core.claim import Case, CheckRequest, Claim, Findings, Twin, refused, require_applicable
from verify.core.result import Part
from verify.problems import critics, toys

_MOST_SWEEPS = 1024
# A random start is taken to put at most this many times more of its square on a dropped direction than on a kept one.
_BAD_START = 1e14


def run(
    request: CheckRequest,
    odds_power: int = 0,
    power: int = 2,
    *,
    ranks: Sequence[int] = (1, 2, 3, 4),
    demonstrate: str | None = None,
) -> Findings:
    """L(g) − L(g*) = E_⊗[g*^odds_power·(g − g*)²], and its least value at rank r is Σ_{i>r} σ_i^power.

    The loss reads the table's joint law, while g* and its singular values come from joined documents: two routes.
    A critic g is held as scale·g, with scale = √(P(x)P(z)), which stays moderate however rare the views are.
    """
    subject, critic = request.subject, request.critic
    check_choice(demonstrate, "demonstrate", (None, "negative"))
    table = table_for(subject, critic)
    truth = joined_odds(subject.model, table.x_views, table.z_views) if isinstance(subject, Problem) else table.odds()
    scale = np.outer(np.sqrt(table.p_x), np.sqrt(table.p_z))
    joint, singular = table.joint / np.where(scale > 0, scale, 1.0), np.linalg.svd(scale * truth, compute_uv=False)
    squares, size, roundoff = singular**2, float(((scale * truth) ** 2).sum()), subject.roundoff(table)
    least_loss = _loss(scale * truth, joint)

    noisy = truth + request.stream("perturbation").standard_normal(truth.shape)
    odds, note = (noisy, "g* plus standard normal noise") if critic is None else (table.odds(critic), "the critic")
    name = f"L(g) − L(g*) = {'E' if odds_power else 'E_⊗'}[(g − g*)²]"
    error = float(((scale * truth ** (odds_power / 2) * (odds - truth)) ** 2).sum())
    excess, tolerance = _loss(scale * odds, joint) - least_loss, roundoff * (size + float(((scale * odds) ** 2).sum()))
    parts, rows = [decision.headline(decision.identity(name, excess, error, tolerance, f"g is {note}"))], []

    for rank in sorted({min(rank, *joint.shape) for rank in ranks}):
        n_sweeps, leftover = _sweeps_for(squares, rank, roundoff * size)
        fitted = _minimise(joint, rank, n_sweeps, request.stream("start", rank))
        least, tolerance = _loss(fitted, joint) - least_loss, roundoff * size + leftover
        name = f"r={rank}: least L(g) − L(g*) = Σ_{{i>r}} {'σ_i²' if power == 2 else 'σ_i'}"
        parts.append(decision.identity(name, least, (singular[rank:] ** power).sum(), tolerance, f"{n_sweeps} sweeps"))
        negative, share = _negative_somewhere(fitted, scale, squares, rank, tolerance)
        parts += [negative] if demonstrate else []
        row = {"rank": rank, "least_excess": least, "dropped": float(squares[rank:].sum())}
        rows.append(row | {"tolerance": tolerance, "negative_share": share})
    if demonstrate:
        require_applicable(parts[2::2])
    details = {"singular_values": singular.tolist(), "by_rank": rows}
    return parts, details | ({} if critic is None else {"critic_excess": excess})


def _loss(scaled: Floats, joint: Floats) -> float:
    """E_⊗[g²] − 2·E[g(X, Z)], where `scaled` is g times the scale, and `joint` is P(x, z) over the scale."""
    return float((scaled**2).sum() - 2 * (joint * scaled).sum())


def _minimise(joint: Floats, rank: int, n_sweeps: int, rng: np.random.Generator) -> Floats:
    """Fit g = η(x)·ψ(z) by alternating least squares. Once one factor is whitened, the best other is its mean."""
    psi = rng.standard_normal((joint.shape[1], rank))
    for _ in range(n_sweeps):
        eta = np.linalg.qr(joint @ np.linalg.qr(psi).Q).Q
        psi = joint.T @ eta
    return np.asarray(eta @ psi.T)


def _sweeps_for(squares: Floats, rank: int, wanted: float) -> tuple[int, float]:
    """How many sweeps bring the loss within `wanted` of its least value, and what they may still leave.

    With squared singular values s, a sweep shrinks the share of a dropped direction j against a kept one i
    by (s_j/s_i)², and confusing the two costs s_i − s_j. So near ties converge slowly, but cost little.
    """
    kept, dropped = squares[:rank, None], squares[rank:]
    ratios = dropped / np.where(kept > 0, kept, math.inf)
    n_sweeps = 2
    while True:
        leftover = float(((kept - dropped) * np.minimum(1, _BAD_START * ratios ** (2 * n_sweeps - 1))).sum())
        if leftover <= wanted or n_sweeps >= _MOST_SWEEPS:
            return n_sweeps, leftover
        n_sweeps *= 2


def _negative_somewhere(
    fitted: Floats, scale: Floats, squares: Floats, rank: int, tolerance: float
) -> tuple[Part, float | None]:
    """Judge that the optimum of this rank has a negative entry, and give the share of independent pairs that do."""
    name, gap = f"r={rank}: the optimum is negative somewhere", float(squares[rank - 1] - squares[rank:].max(initial=0))
    if gap <= tolerance:  # with a tie there are many optima
        return decision.not_applicable(name, "bound", "σ_r is not resolved from the next singular value"), None
    # A loss within e of the least puts every entry within √(2e/gap) of the optimum's.
    doubt = math.sqrt(2 * tolerance / gap)
    cell = np.unravel_index(np.where(scale > 0, fitted, math.inf).argmin(), fitted.shape)
    share, unit = float((scale[fitted < -doubt] ** 2).sum()), float(scale[cell])
    value, note = Estimate(float(fitted[cell]) / unit), f"negative on {share:.3g} of independent pairs"
    return decision.bound(name, value, Estimate(0), doubt / unit, strict=True, note=note), share


def _cases() -> Iterator[Case]:
    for family in toys.FAMILY_NAMES:
        problem = partial(toys.uneven, family)
        yield Case(family, problem, {"ranks": (1, 2, 3, 4, 6, 10)})
        yield Case(f"{family} tied", partial(toys.moderate, family))
        yield Case(f"{family} negative", problem, {"ranks": 2, "demonstrate": "negative"})
        yield Case(f"{family} critic", problem, {"ranks": 1}, critic=critics.unbalanced_optimum)
        for twin in ("true-pairs", "unsquared"):
            yield Case(family, problem, {"ranks": 2}, twin=twin)
    yield refused("lda poisson", partial(toys.anchored, "lda"), why="views of random length have no table")


CLAIM = Claim(
    name="spectral",
    statement="E_⊗[g²] − 2E[g] has the excess E_⊗[(g − g*)²], whose least value at rank r is Σ_{i>r} σ_i²",
    source="after HaoChen, Wei, Gaidon and Ma 2021",
    assumptions="a table of the views",
    false_twins={
        "true-pairs": Twin("the excess is the mean of (g − g*)² over true pairs, not independent ones", odds_power=1),
        "unsquared": Twin("the least excess at rank r is Σ_{i>r} σ_i, without the squares", power=1),
    },
    run=run,
    cases=tuple(_cases()),
    takes_critic=True,
)
