"""The squared odds are at most the second moment of the odds given the hidden value.

Setting: a topic model, and r = P(x | θ)P(z | θ)/(P(x)P(z)) with θ drawn from the prior.
Statement: g*(x, z)² ≤ E_θ[r²], for every x and z.
Tight: yes, as the topics become alike and r stops varying with θ.
Source: Tosh, Krishnamurthy and Hsu (ALT 2021), Proposition 12.

>>> import topicsim, verify
>>> print(verify.check("hidden-moment", topicsim.with_redundancy(0.1)).verdict)
holds
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from topicsim import TopicModel
from topicsim.data import Counts, Floats, doc_lengths
from topicsim.roundoff import of_probabilities
from verify.claims.joined import joined_log_prob
from verify.core import decision
from verify.core.assumptions import require_affordable, topic_problem
from verify.core.claim import PAPER_A, Case, CheckRequest, Claim, Findings, check_count
from verify.core.quantities import Inputs, Quantities, known
from verify.core.shapes import SINGLE
from verify.core.statement import Statement
from verify.problems import toys


def log_r_moments(model: TopicModel, x: Counts, z: Counts) -> tuple[Floats, float]:
    """log E_θ[r²] for all pairs, and its round-off. E_θ[P(x | θ)²P(z | θ)²] is the probability of x x z z."""
    doubled, log_x, log_z = joined_log_prob(model, 2 * x, 2 * z), model.log_prob(x), model.log_prob(z)
    return doubled - 2 * log_x[:, None] - 2 * log_z, of_probabilities(doubled, 2 * log_x, 2 * log_z)


def run(request: CheckRequest, *, n_docs: int = 24) -> Findings:
    """Each of `n_docs` views X is paired with each of their views Z."""
    n_docs, problem = check_count(n_docs, "n_docs", 1, 10**4), topic_problem(request.subject)
    model = problem.model
    corpus = model.sample(n_docs, problem.lengths, request.stream("documents"))
    require_affordable(model, 2 * int(doc_lengths(corpus.x).max() + doc_lengths(corpus.z).max()), n_docs**2)
    log_moments, roundoff = log_r_moments(model, corpus.x, corpus.z)
    possible, log_odds = np.isfinite(log_moments), model.log_odds(corpus.x, corpus.z)
    share = float(np.exp((2 * log_odds[possible] - log_moments[possible]).max()))
    note = f"the closest of {possible.sum()} pairs"
    part = request.bounds["proposition-12"].judge(known(share=share), 2 * roundoff, note=note)
    return [decision.headline(part)], {}


def _terms(q: Quantities, inputs: Inputs) -> dict[str, Any]:
    """The first pair stands for all, since the search can put any in its place."""
    r = inputs["emit_x"][:, 0] / q.p_x[0] * inputs["emit_z"][:, 0] / q.p_z[0]
    return {"share": q.odds[0, 0] ** 2 / (inputs.required("prior") @ r**2)}


_PROPOSITION = Statement("proposition-12", "g*(x, z)²/E_θ[r²] ≤ 1", lambda q: (q.share, 1), 1, SINGLE, _terms)


def _cases() -> Iterator[Case]:
    for family in toys.FAMILY_NAMES:
        alike = partial(toys.separated, family, (2, 2), 0.05)
        yield Case(f"{family} separated", partial(toys.separated, family, (3, 2)))
        yield Case(f"{family} alike", alike)
        yield Case(f"{family} alike", alike, twin="0.99")


CLAIM = Claim(
    name="hidden-moment",
    statement="g*(x, z)² ≤ E_θ[r²] for every x and z, where r = P(x | θ)P(z | θ)/(P(x)P(z))",
    source=f"{PAPER_A}, Proposition 12",
    assumptions="a topic model; the hidden value is θ",
    false_twins={"0.99": _PROPOSITION.but("g*(x, z)²/E_θ[r²] ≤ 0.99", 0.99)},
    run=run,
    bounds=(_PROPOSITION,),
    cases=tuple(_cases()),
)
