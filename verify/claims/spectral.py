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
from typing import Any

import numpy as np

from topicsim import Estimate, Problem, Table
from topicsim.data import Floats
from topicsim.parameters import check_choice, check_sizes
from topicsim.streams import stream
from verify.claims.joined import joined_odds
from verify.claims.spectral_loss import SpectralLoss, sweeps_for
from verify.core import decision
from verify.core.assumptions import Subject, table_for, topic_problem
from verify.core.claim import Case, CheckRequest, Claim, Findings, Twin, refused, require_applicable
from verify.core.result import Part
from verify.problems import critics, toys

_DEMONSTRATIONS = (None, "negative")


def run(
    request: CheckRequest,
    odds_power: int = 0,
    power: int = 2,
    *,
    ranks: int | Sequence[int] = (1, 2, 3, 4),
    demonstrate: str | None = None,
) -> Findings:
    subject, critic, seed = request.subject, request.critic, request.seed
    wanted = check_sizes(ranks, "ranks")
    check_choice(demonstrate, "demonstrate", _DEMONSTRATIONS)
    study = _Study(subject, table_for(subject, critic), seed)
    table = study.table
    if critic is None:
        odds = study.odds + stream(seed, "perturbation").standard_normal(study.odds.shape)
    else:
        odds = table.odds(critic)
    excess = study.excess(
        odds, odds_power, "g is g* plus standard normal noise" if critic is None else "g is the critic"
    )
    parts, rows = [excess], []
    for rank in sorted({min(rank, *table.joint.shape) for rank in wanted}):
        row, least, negative = study.optimum(rank, power)
        rows.append(row)
        parts += [least, negative] if demonstrate else [least]
    if demonstrate:
        require_applicable(parts[2::2])
    details = {"singular_values": study.singular.tolist(), "by_rank": rows}
    return parts, details | ({} if critic is None else {"critic_excess": excess.left})


class _Study:
    """The loss reads the table's joint law. g* and its singular values come from joined documents."""

    def __init__(self, subject: Subject, table: Table, seed: int) -> None:
        self.table, self.seed, self.loss = table, seed, SpectralLoss(table)
        modelled = isinstance(subject, Problem)
        self.odds = (
            joined_odds(topic_problem(subject).model, table.x_views, table.z_views) if modelled else table.odds()
        )
        truth = self.loss.scale * self.odds
        self.singular = np.linalg.svd(truth, compute_uv=False)
        self.least_loss, self.size = self.loss(truth), float((truth**2).sum())
        self.roundoff = subject.roundoff(table)

    def excess(self, odds: Floats, odds_power: int, note: str) -> Part:
        scaled = self.loss.scale * odds
        symbol, root = "E" if odds_power else "E_⊗", self.loss.scale * self.odds ** (odds_power / 2)
        error = float(((root * (odds - self.odds)) ** 2).sum())
        tolerance = self.roundoff * (self.size + float((scaled**2).sum()))
        name = f"L(g) − L(g*) = {symbol}[(g − g*)²]"
        return decision.headline(decision.identity(name, self.loss(scaled) - self.least_loss, error, tolerance, note))

    def optimum(self, rank: int, power: int) -> tuple[dict[str, Any], Part, Part]:
        squares, roundoff = self.singular**2, self.roundoff * self.size
        n_sweeps, leftover = sweeps_for(squares, rank, roundoff)
        fitted = self.loss.minimise(rank, n_sweeps, stream(self.seed, "start", rank))
        excess, tolerance = self.loss(fitted) - self.least_loss, roundoff + leftover
        symbol, terms = "σ_i²" if power == 2 else "σ_i", self.singular**power
        name, note = f"r={rank}: least L(g) − L(g*) = Σ_{{i>r}} {symbol}", f"{n_sweeps} sweeps"
        least = decision.identity(name, excess, float(terms[rank:].sum()), tolerance, note)

        # A loss within e of the least puts every entry within √(2e/gap) of the optimum's. A tie has many optima.
        gap = float(squares[rank - 1] - squares[rank:].max(initial=0))
        doubt = math.sqrt(2 * tolerance / gap) if gap > tolerance else math.inf
        name = f"r={rank}: the optimum is negative somewhere"
        negative_share = None
        if math.isfinite(doubt):
            cell = np.unravel_index(np.where(self.loss.scale > 0, fitted, math.inf).argmin(), fitted.shape)
            scale = float(self.loss.scale[cell])
            negative_share = float((self.loss.scale[fitted < -doubt] ** 2).sum())
            note = f"negative on {negative_share:.3g} of independent pairs"
            value = Estimate(float(fitted[cell]) / scale)
            negative = decision.bound(name, value, Estimate(0), doubt / scale, strict=True, note=note)
        else:
            negative = decision.not_applicable(name, "bound", "σ_r is not resolved from the next singular value")
        row = {
            "rank": rank,
            "least_excess": excess,
            "dropped": float(squares[rank:].sum()),
            "tolerance": tolerance,
            "negative_share": negative_share,
        }
        return row, least, negative


def _cases() -> Iterator[Case]:
    for family in toys.FAMILY_NAMES:
        problem = partial(toys.uneven, family)
        yield Case(family, problem, {"ranks": (1, 2, 3, 4, 6, 10)})
        yield Case(f"{family} tied", partial(toys.moderate, family))
        yield Case(f"{family} negative", problem, {"ranks": 2, "demonstrate": "negative"})
        yield Case(f"{family} critic", problem, {"ranks": 1}, critic=critics.unbalanced_optimum)
        for twin in ("true-pairs", "unsquared"):
            yield Case(family, problem, {"ranks": 2}, twin=twin)
    why = "views of random length have no table"
    yield refused("lda poisson", partial(toys.anchored, "lda"), why=why)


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
