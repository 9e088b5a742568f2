"""The odds ratio is normalised, and a fitted critic comes near to that with no partition function computed.

Setting: two views, and a critic ĝ with the excess cross-entropy Δ. C = max_x E_Z[m(1 + m)], for m = max(ĝ, g*).
Statement: E_Z g*(x, Z) = 1 for every x. The root mean square over x of E_Z ĝ(x, Z) − 1 is at most 2√(CΔ). Weighted
    by |g* − 1|, the pairs on which {ĝ > 1} and {g* > 1} disagree have at most the mass √(8Δ).
Tight: both bounds are, as the views become independent and Δ → 0.
Source: after Gutmann and Hyvärinen (2010), and Steinwart et al. (2005). The bounds in Δ are ours.

>>> import topicsim, verify
>>> print(verify.check("normalisation", topicsim.with_redundancy(0.1, "single")).verdict)
holds
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from topicsim import Critic, Estimate, Problem, Table, with_redundancy
from topicsim.data import check_integer
from topicsim.parameters import check_number
from verify import critics, judging, predecessor_problems, problems
from verify.claims.claim import Case, Claim, Findings, demanded
from verify.critics import Scored
from verify.levels import Levels, constant_disagreement, trained_on_more
from verify.normalised import true_odds_parts
from verify.quantities import Quantities
from verify.results import Part, Verdict
from verify.search.bound import Bound, Sides
from verify.subjects import Subject, has_table, table_of, topic_problem

_STRENGTHS = (1e-3, 0.03, 1.0)
_TRAININGS = (None, "sample-sizes")


def run(
    subject: Subject,
    critic: Critic | None,
    seed: int,
    twin: str | None,
    *,
    tolerance: float = 0.05,
    training: str | None = None,
    n_docs: int = 40_000,
) -> Findings:
    if not 0 < check_number(tolerance, "tolerance") < 1:
        raise ValueError(f"tolerance must lie strictly between 0 and 1, not {tolerance!r}")
    n_docs = check_integer(n_docs, "n_docs", minimum=2048)
    if training not in _TRAININGS:
        raise ValueError(f"training must be one of {_TRAININGS}, not {training!r}")
    if training and critic is not None:
        raise ValueError("give critic or training, not both: training fits critics of its own")
    learned = critic is not None or training is not None
    if twin == "unigram-landmarks" and learned:
        raise ValueError("twin='unigram-landmarks' is about g*, so it takes no critic and no training")

    parts = true_odds_parts(subject, seed, twin) if isinstance(subject, Problem) and not learned else []
    if twin == "unigram-landmarks":
        topic_problem(subject)
        demanded(parts[:1])
    elif twin:
        table_of(subject, merge=not learned)
    if not learned and not has_table(subject, merge=True):
        return [*parts, judging.not_applicable("the bounds in Δ", "bound", "they need a table")], {}
    table = table_of(subject, merge=not learned)
    if training:
        series = trained_on_more(topic_problem(subject), [n_docs // 512, n_docs // 32, n_docs], seed)
    else:
        series = perturbed_critics(table, seed) if critic is None else iter([Scored("given", 0, table.scores(critic))])
    rows, constant = [Levels.of(table, scored) for scored in series], constant_disagreement(table)
    parts += _bounds(rows, constant, twin)
    if learned:
        error = Estimate(rows[-1].normalisation_error)
        name = f"{'the last critic: ' if training else ''}rms of E_Z ĝ(x, Z) − 1 ≤ tolerance"
        parts.append(judging.headline(judging.bound(name, error, Estimate(tolerance), judging.ROUNDOFF)))
    if training:
        parts += _progress(rows[1], rows[-1], constant, tolerance)
    details: dict[str, Any] = {"constant_disagreement": constant, "critics": list(map(asdict, rows))}
    return parts, details


def perturbed_critics(table: Table, seed: int) -> Iterator[Scored]:
    """Random errors, and the cheapest way to get the level set wrong: just across 1, wherever g* is near it."""
    for strength in _STRENGTHS:
        yield from (critics.perturbed(table, kind, strength, seed) for kind in critics.ERROR_KINDS)
    truth = table.scores()
    for reach in (0.3, 1.0, 1000.0):
        yield Scored("across 1", reach, np.where(np.abs(truth) < reach, -1e-6 * np.sign(truth), truth))


def _bounds(rows: list[Levels], constant: float, twin: str | None) -> list[Part]:
    def normalisation(row: Levels) -> tuple[float, float]:
        curvature = 1.0 if twin == "no-curvature" else row.curvature
        return row.normalisation_error, 2 * math.sqrt(curvature * row.excess_cross_entropy)

    factor, symbol = 4 if twin == "4-delta" else 8, "Δ" if twin == "no-curvature" else "(CΔ)"

    def level_set(row: Levels) -> tuple[float, float]:
        return row.disagreement, math.sqrt(factor * row.excess_cross_entropy)

    # The critic ĝ = 0 has the normalisation error 1.
    return [
        _closest(f"rms of E_Z ĝ(x, Z) − 1 ≤ 2√{symbol}", rows, normalisation, 1.0),
        _closest(f"the level sets' weighted disagreement ≤ √({factor}Δ)", rows, level_set, constant),
    ]


def _closest(name: str, rows: list[Levels], sides: Callable[[Levels], tuple[float, float]], trivial: float) -> Part:
    """One bound over many critics: a violation if there is one, else the closest call that is not vacuous."""
    order, calls = [Verdict.VIOLATED, Verdict.HOLDS, Verdict.VACUOUS], []
    for row in rows:
        left, right = sides(row)
        note = f"critic: {row.series}, {row.step:g}, of {len(rows)}; Δ = {row.excess_cross_entropy:.3g}"
        useless = trivial - judging.ROUNDOFF
        part = judging.bound(name, Estimate(left), Estimate(right), judging.ROUNDOFF, vacuous_from=useless, note=note)
        calls.append(((order.index(part.verdict), -left / (right + judging.ROUNDOFF)), part))
    return min(calls, key=lambda call: call[0])[1]


def _progress(first: Levels, last: Levels, constant: float, tolerance: float) -> list[Part]:
    """A critic near the constant 1 is normalised without learning anything, so the level set and Δ must improve too."""
    names = "the last critic: disagreement ≤ tolerance × a constant's", "the last critic: Δ < the first's"
    if constant <= judging.ROUNDOFF:
        return [judging.not_applicable(name, "bound", "the views are independent") for name in names]
    before, after = Estimate(first.excess_cross_entropy), Estimate(last.excess_cross_entropy)
    return [
        judging.bound(names[0], Estimate(last.disagreement), Estimate(tolerance * constant), judging.ROUNDOFF),
        judging.bound(names[1], after, before, judging.ROUNDOFF, strict=True),
    ]


def _cases(family: str) -> Iterator[Case]:
    case, uneven = partial(Case, "normalisation"), partial(predecessor_problems.uneven, family)
    yield case(family, uneven)
    yield case(f"{family} poisson", partial(problems.anchored, family))
    if family == "lda":
        yield case("lda eps=1e-06", partial(with_redundancy, 1e-6, family))
    for name, critic, why in (
        ("unbalanced", predecessor_problems.unbalanced_optimum, "unequal classes scale the optimal odds"),
        ("infonce", predecessor_problems.infonce_optimum, "InfoNCE leaves a factor in x free"),
    ):
        yield case(f"{family} {name}", uneven, critic=critic, expected=Verdict.VIOLATED, why=why)
    yield case(f"{family} trained", partial(problems.learnable, family), {"training": "sample-sizes"}, trains=True)
    for twin in ("unigram-landmarks", "no-curvature", "4-delta"):
        yield case(family, uneven, twin=twin)


def _normalisation_sides(q: Quantities) -> Sides:
    odds = np.maximum(q.odds, q.learned.odds)
    curvature = ((odds * (1 + odds)) @ q.p_z).max()
    return (q.p_x @ (q.learned.odds @ q.p_z - 1) ** 2) ** 0.5, 2 * (curvature * q.excess_cross_entropy) ** 0.5


def _level_sides(q: Quantities) -> Sides:
    wrong = ((q.learned.odds > 1) != (q.odds > 1)).astype(int)
    return q.product_mean(np.abs(q.odds - 1) * wrong), (8 * q.excess_cross_entropy) ** 0.5


# The claim holds a given critic to a tolerance, which a searched one need not meet.
_BOUNDS = (
    Bound("mean", "rms of E_Z ĝ(x, Z) − 1 ≤ 2√(CΔ)", _normalisation_sides, constant=2, lends_critic=False),
    Bound("level-set", "the level sets' weighted disagreement ≤ √(8Δ)", _level_sides, lends_critic=False),
)


CLAIM = Claim(
    name="normalisation",
    statement="E_Z g*(x, Z) = 1 for every x; as Δ → 0, ĝ becomes normalised and {ĝ > 1} approaches {g* > 1}",
    source="after Gutmann and Hyvärinen 2010, and Steinwart et al. 2005; the bounds in Δ are ours",
    assumptions="any two views; a critic needs their table, since no sample bounds the tail of its odds",
    twins={
        "unigram-landmarks": "E_Z g*(x, Z) = 1 when a landmark's words are drawn independently of each other",
        "no-curvature": "the normalisation error is at most 2√Δ, without the factor C",
        "4-delta": "the level sets' weighted disagreement is at most √(4Δ)",
    },
    run=run,
    bounds=_BOUNDS,
    cases=tuple(case for family in problems.FAMILY_NAMES for case in _cases(family)),
    takes_critic=True,
)
