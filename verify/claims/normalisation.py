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

from collections.abc import Iterable, Iterator
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from topicsim import Estimate, Problem, Table, with_redundancy
from topicsim.parameters import check_choice, check_share
from topicsim.population.critics import Perturbed
from topicsim.roundoff import ROUNDOFF
from verify.claims.normalisation_levels import Levels, constant_disagreement, trained_on_more
from verify.claims.normalisation_truth import TRUE_LAW, UNIGRAM_LAW, LandmarkLaw, true_odds_parts
from verify.core import decision
from verify.core.assumptions import full_table, table_for, topic_problem
from verify.core.claim import Case, CheckRequest, Claim, Findings, Twin, check_count, require_applicable
from verify.core.quantities import Inputs, Quantities, known
from verify.core.result import Part, Verdict
from verify.core.statement import Statement
from verify.problems import critics, toys

_STRENGTHS = (1e-3, 0.03, 1.0)
_TRAININGS = (None, "sample-sizes")


def _terms(q: Quantities, _: Inputs) -> dict[str, Any]:
    odds, wrong = np.maximum(q.odds, q.learned.odds), ((q.learned.odds > 1) != (q.odds > 1)).astype(int)
    return {
        "normalisation_error": (q.p_x @ (q.learned.odds @ q.p_z - 1) ** 2) ** 0.5,
        "curvature": ((odds * (1 + odds)) @ q.p_z).max(),
        "disagreement": q.product_mean(np.abs(q.odds - 1) * wrong),
    }


# The claim holds a given critic to a tolerance, which a searched one need not meet.
_statement = partial(Statement, terms=_terms, lends_critic=False)
_ERROR, _WRONG = "rms of E_Z ĝ(x, Z) − 1", "the level sets' weighted disagreement"
_MEAN = _statement(
    "mean",
    f"{_ERROR} ≤ 2√(CΔ)",
    lambda q: (q.normalisation_error, 2 * (q.curvature * q.excess_cross_entropy) ** 0.5),
    2,
)
_LEVEL = _statement("level-set", f"{_WRONG} ≤ √(8Δ)", lambda q: (q.disagreement, (8 * q.excess_cross_entropy) ** 0.5))


def run(
    request: CheckRequest,
    law: LandmarkLaw = TRUE_LAW,
    *,
    tolerance: float = 0.05,
    training: str | None = None,
    n_docs: int = 40_000,
) -> Findings:
    subject, critic, seed = request.subject, request.critic, request.seed
    check_share(tolerance, "tolerance")
    n_docs = check_count(n_docs, "n_docs", 2048, 10**8)
    check_choice(training, "training", _TRAININGS)
    if training and critic is not None:
        raise ValueError("give critic or training, not both: training fits critics of its own")
    learned = critic is not None or training is not None
    if law != TRUE_LAW and learned:
        raise ValueError("twin='unigram-landmarks' is about g*, so it takes no critic and no training")

    parts = true_odds_parts(request, subject, law) if isinstance(subject, Problem) and not learned else []
    if law != TRUE_LAW:
        topic_problem(subject)
        require_applicable(parts[:1])
    stated = request.bounds
    if not learned and subject.table_for() is None:
        return parts + [decision.not_applicable(s.wording, "bound", "it needs a table") for s in stated.values()], {}
    table = full_table(subject) if learned else table_for(subject)
    series: Iterable[tuple[str, float, Any]]
    if training:
        series = trained_on_more(topic_problem(subject), [n_docs // 512, n_docs // 32, n_docs], seed)
    else:
        series = perturbed_critics(table, seed) if critic is None else [("given", 0, critic)]
    rows, constant = [Levels.of(table, *each) for each in series], constant_disagreement(table)
    # The critic ĝ = 0 has the normalisation error 1.
    parts += [_closest(stated["mean"], rows, 1.0), _closest(stated["level-set"], rows, constant)]
    if learned:
        error = Estimate(rows[-1].normalisation_error)
        name = f"{'the last critic: ' if training else ''}rms of E_Z ĝ(x, Z) − 1 ≤ tolerance"
        parts.append(decision.headline(decision.bound(name, error, Estimate(tolerance), ROUNDOFF)))
    if training:
        parts += _progress(rows[1], rows[-1], constant, tolerance)
    details: dict[str, Any] = {"constant_disagreement": constant, "critics": list(map(asdict, rows))}
    return parts, details


def perturbed_critics(table: Table, seed: int) -> Iterator[tuple[str, float, Any]]:
    """Random errors, and the cheapest way to get the level set wrong: just across 1, wherever g* is near it."""
    for strength in _STRENGTHS:
        yield from ((kind, strength, Perturbed(kind, strength, seed)) for kind in critics.ERROR_KINDS)
    truth = table.scores()
    for reach in (0.3, 1.0, 1000.0):
        yield ("across 1", reach, np.where(np.abs(truth) < reach, -1e-6 * np.sign(truth), truth))


def _closest(statement: Statement, rows: list[Levels], trivial: float) -> Part:
    def judged(row: Levels) -> Part:
        note = f"critic: {row.series}, {row.step:g}; Δ = {row.excess_cross_entropy:.3g}"
        return statement.judge(known(**asdict(row)), ROUNDOFF, vacuous_from=trivial - ROUNDOFF, note=note)

    return decision.worst_case(list(map(judged, rows)))


def _progress(first: Levels, last: Levels, constant: float, tolerance: float) -> list[Part]:
    """A critic near the constant 1 is normalised without learning anything, so the level set and Δ must improve too."""
    names = "the last critic: disagreement ≤ tolerance × a constant's", "the last critic: Δ < the first's"
    if constant <= ROUNDOFF:
        return [decision.not_applicable(name, "bound", "the views are independent") for name in names]
    before, after = Estimate(first.excess_cross_entropy), Estimate(last.excess_cross_entropy)
    return [
        decision.bound(names[0], Estimate(last.disagreement), Estimate(tolerance * constant), ROUNDOFF),
        decision.bound(names[1], after, before, ROUNDOFF, strict=True),
    ]


def _cases(family: str) -> Iterator[Case]:
    uneven = partial(toys.uneven, family)
    yield Case(family, uneven)
    yield Case(f"{family} poisson", partial(toys.anchored, family))
    if family == "lda":
        yield Case("lda eps=1e-06", partial(with_redundancy, 1e-6, family))
    for name, critic, why in (
        ("unbalanced", critics.unbalanced_optimum, "unequal classes scale the optimal odds"),
        ("infonce", critics.infonce_optimum, "InfoNCE leaves a factor in x free"),
    ):
        yield Case(f"{family} {name}", uneven, critic=critic, expected=Verdict.VIOLATED, why=why)
    yield Case(f"{family} trained", partial(toys.learnable, family), {"training": "sample-sizes"}, trains=True)
    for twin in ("unigram-landmarks", "no-curvature", "4-delta"):
        yield Case(family, uneven, twin=twin)


CLAIM = Claim(
    name="normalisation",
    statement="E_Z g*(x, Z) = 1 for every x; as Δ → 0, ĝ becomes normalised and {ĝ > 1} approaches {g* > 1}",
    source="after Gutmann and Hyvärinen 2010, and Steinwart et al. 2005; the bounds in Δ are ours",
    assumptions="any two views; a critic needs their table, since no sample bounds the tail of its odds",
    false_twins={
        "unigram-landmarks": Twin(
            "E_Z g*(x, Z) = 1 when a landmark's words are drawn independently of each other", law=UNIGRAM_LAW
        ),
        "no-curvature": _MEAN.but(f"{_ERROR} ≤ 2√Δ", right=lambda q: 2 * q.excess_cross_entropy**0.5),
        "4-delta": _LEVEL.but(f"{_WRONG} ≤ √(4Δ)", 0.5**0.5),
    },
    run=run,
    bounds=(_MEAN, _LEVEL),
    cases=tuple(case for family in toys.FAMILY_NAMES for case in _cases(family)),
    takes_critic=True,
)
