"""Anchor words make random landmarks well conditioned.

Setting: a single-topic model; each topic has an anchor word of probability a_k ≥ a_min, and z has m ≥ 1/a_min words.
Statement: E[ψψᵀ] ⪰ diag(c_k/prior_k) ⪰ (1 − 1/e)·I, where ψ = λ(Z)/P(Z) and c_k = 1 − (1 − a_k)^m.
Tight: the first inequality is, when the other words say nothing of the topic; the second gives away 1/prior_k.
Source: Tosh, Krishnamurthy and Hsu (JMLR 2021), Section 8.2.2.

>>> import topicsim, verify
>>> model = topicsim.SingleTopic(topicsim.anchor_topics(3, 6, 0.25, seed=0))
>>> print(verify.check("conditioning", topicsim.Problem(model, (4, 4), topicsim.Label([1, 0, 0]))).verdict)
holds
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from topicsim import Estimate, Label, Poisson, Problem, SingleTopic, Table
from topicsim.data import Floats
from topicsim.roundoff import ROUNDOFF, of_probabilities
from verify.claims import monomials
from verify.core import decision
from verify.core.assumptions import Inapplicable, Subject, model_of, topic_problem, usual_lengths
from verify.core.claim import (
    PAPER_B,
    Case,
    CheckRequest,
    Claim,
    Findings,
    Twin,
    check_count,
    refused,
    require_applicable,
)
from verify.core.intervals import Budget
from verify.core.quantities import Inputs, Quantities, divided, known
from verify.core.result import Part
from verify.core.shapes import Coordinates, Shape, topic_model
from verify.core.statement import Statement
from verify.problems.toys import separated, with_anchors

_LINK = "E[ψψᵀ] ⪰ diag(c_k/prior_k): 1 ≤ λ_min of their ratio"
_MOST_VIEWS = 200_000
_BATCH_PER_TOPIC = 32


def anchored_views(subject: Subject, most_views: int, least_anchors: float = 1) -> tuple[SingleTopic, Floats, Problem]:
    """Check the assumptions. Returns the model, each topic's anchor's probability, and the views Z on their own."""
    problem, model = topic_problem(subject), model_of(subject, SingleTopic)
    if not model.prior.all():
        raise Inapplicable(f"topic {model.prior.argmin()} has prior 0, so no landmark comes from it")
    chances, length = monomials.own_words(model)[1], problem.lengths[1]
    if isinstance(length, Poisson):
        raise Inapplicable("z needs at least 1/a_min words, and a Poisson length can be 0")
    if length == 0 or length * chances.min() < least_anchors - ROUNDOFF:
        raise Inapplicable(f"z needs at least 1/a_min = {1 / chances.min():.4g} words, and has {length}")
    # Only z matters, so x is left empty and far longer views still enumerate.
    alone = Problem(model, (0, length), Label(np.zeros(model.n_topics)), max_cells=min(problem.max_cells, most_views))
    return model, chances, alone


def run(request: CheckRequest, least_anchors: float = 1, miss_factor: float = 1, *, n_batches: int = 64) -> Findings:
    n_batches = check_count(n_batches, "n_batches", 2, 10**6)
    model, chances, alone = anchored_views(request.subject, _MOST_VIEWS, least_anchors)
    length = usual_lengths(alone)[1]
    if (table := alone.table_for()) is not None:
        parts = _exact(model, table, seen=1 - miss_factor * (1 - chances) ** length)
    else:

        def attempt(effort: int) -> list[Part]:
            return [_sampled(model, length, n_batches * effort, request.stream("landmarks", effort), request.budget)]

        parts = request.until_decided((1, 4, 16), attempt)
        parts.append(decision.not_applicable(_LINK, "bound", "it needs a table"))
    if miss_factor != 1:
        require_applicable([parts[1]])
    return [decision.headline(parts[0]), *parts[1:]], {"a_min": float(chances.min()), "length": length}


def _exact(model: SingleTopic, table: Table, seen: Floats) -> list[Part]:
    psi, root = monomials.ratios(model, table.z_views, 1), np.sqrt(model.prior)
    roundoff = max(ROUNDOFF, of_probabilities(model.log_prob(table.z_views)))
    # Scaled by the prior, the matrix has its eigenvalues in (0, 1], so a rare topic costs no digits.
    scaled = np.sqrt(table.p_z)[:, None] * psi * root
    moment = scaled.T @ scaled
    values, vectors = np.linalg.eigh(moment)
    relative = roundoff / max(float(values[0]), roundoff)
    least = 1 / float(np.linalg.norm(root[:, None] * vectors / np.sqrt(np.maximum(values, roundoff)), 2)) ** 2
    ratio = float(np.linalg.eigvalsh(moment / np.sqrt(np.outer(seen, seen)))[0])
    return [
        _EIGENVALUE.judge(known(square=1.0, along=least), relative * least),
        decision.bound(_LINK, Estimate(1), Estimate(ratio), roundoff / float(seen.min())),
        decision.agreement("E[ψ] = 1", table.p_z @ psi, np.ones(model.n_topics), roundoff),
    ]


def _sampled(model: SingleTopic, length: int, n_batches: int, rng: np.random.Generator, budget: Budget) -> Part:
    """λ_min is concave, so its mean over batches lies below the truth; any one direction's variance lies above."""
    size, prior = _BATCH_PER_TOPIC * model.n_topics, model.prior

    def draw() -> Floats:
        return monomials.ratios(model, model.sample(size, (0, length), rng).z, 1)

    pilot = draw()
    direction = np.linalg.eigh(pilot.T @ pilot)[1][:, 0]
    total, below, along = np.zeros((len(prior), len(prior))), [], []
    for _ in range(n_batches):
        psi = draw()
        total += psi.T @ psi / (size * n_batches)
        below.append(np.linalg.svd(psi, compute_uv=False)[-1] ** 2 / size)
        along.append((psi @ direction) ** 2)
    # prior·ψ = 1 and ψ ≥ 0 give both ceilings, so the interval allows for topics too rare to be drawn.
    low = budget.bounded_mean(np.array(below), 1 / float(prior @ prior))[0]
    high = budget.bounded_mean(np.concatenate(along), float(((direction / prior) ** 2).max()))[1]
    least = float(np.linalg.eigvalsh(total)[0])
    # The sampled side has to be on the left, where a part keeps its interval.
    floor = _EIGENVALUE.estimates(known(square=1.0, along=least))[0].value
    shortfall = Estimate(floor - least, n_samples=size * n_batches)
    name, note = "1 − 1/e − λ_min(E[ψψᵀ]) ≤ 0", f"λ_min is about {least:.3g}"
    return decision.bound(
        name, shortfall, Estimate(0), 0.0, interval=(floor - high, floor - low), note=note, budget=budget
    )


def _cases() -> Iterator[Case]:
    single = partial(with_anchors, "single")
    # With one shared word, a view without an anchor says nothing.
    hardest, short = partial(single, (1, 100), 0.01, 4), partial(single, (1, 20), 0.01, 4)
    yield Case("single anchors", partial(single, (4, 4)))
    yield Case("single rare-anchors", hardest)
    yield Case("single sampled", partial(single, (1, 20), 0.05, 50))
    yield Case("single rare-anchors", hardest, twin="certain-anchor")
    yield Case("single short-views", short, twin="any-length")
    yield refused("single short-views", short, why="the views have fewer than 1/a_min words")
    yield refused("single no-anchors", partial(separated, "single", (4, 4)), why="every word occurs in every topic")
    yield refused("lda anchors", partial(with_anchors, "lda", (4, 4)), why="it is about single-topic models")


def _terms(q: Quantities, inputs: Inputs) -> dict[str, Any]:
    topics, length, direction = (inputs.required(name) for name in ("topics", "lengths", "direction"))
    anchors = np.where((topics > 0).sum(axis=0) == 1, topics, 0).max(axis=1)
    if anchors.min() * length[1] < 1:
        raise Inapplicable("z needs at least 1/a_min words")
    return {"square": direction @ direction, "along": divided((direction @ inputs["emit_z"]) ** 2, q.p_z).sum()}


def _anchored(length: int) -> Shape:
    """Two topics, each with an anchor that is just likely enough or more so, and one shared word."""

    def topics(free: Coordinates) -> Floats:
        first, second = free.between(1 / length, 0.999), free.between(1 / length, 0.999)
        return np.array([[first, 0, round(1 - first, 15)], [0, second, round(1 - second, 15)]])

    return topic_model("single", 2, 3, (1, length), topics=topics)


_EIGENVALUE = Statement(
    "eigenvalue",
    "1 − 1/e ≤ λ_min(E[ψψᵀ])",
    lambda q: ((1 - np.exp(0 * q.square - 1)) * q.square, q.along),  # 0·square: e in the search's own arithmetic
    shapes=(_anchored(2), _anchored(4)),
    terms=_terms,
    remark="searched as (1 − 1/e)·‖v‖² ≤ E[(v·ψ)²]",
)

CLAIM = Claim(
    name="conditioning",
    statement="E[ψψᵀ] ⪰ (1 − 1/e)·I, where ψ = λ(Z)/P(Z)",
    source=f"{PAPER_B}, Section 8.2.2",
    assumptions="single-topic, with no prior of 0; anchor words of probability ≥ a_min; z has at least 1/a_min words",
    false_twins={
        "any-length": Twin("the same for views shorter than 1/a_min", least_anchors=0),
        "certain-anchor": Twin("E[ψψᵀ] ⪰ diag(1/prior), as if every view held its anchor", miss_factor=0),
    },
    run=run,
    bounds=(_EIGENVALUE,),
    cases=tuple(_cases()),
)
