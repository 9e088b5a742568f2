"""Features with a low triplet loss classify topics well by their class means.

Setting: a single-topic model, τ = Σ prior², any features h, and ℓ the hinge or the base-2 logistic loss.
    x and x⁺ are the views of one document, and x⁻ is the second view of another. m_c is the mean of h(x⁺) in topic c.
Statement: over topics c ≠ c′ drawn from the prior, and x from c,
    E ℓ(h(x)·(m_c − m_c′)) ≤ (E ℓ(h(x)·(h(x⁺) − h(x⁻))) − τ)/(1 − τ).
Tight: it is an equality for the hinge loss of the posterior, and for both losses where h depends only on the topic.
Source: after Arora et al. (2019).

>>> import topicsim, verify
>>> print(verify.check("latent-class", topicsim.with_redundancy(0.1, "single")).verdict)
holds
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import permutations
from typing import Any

import numpy as np

from topicsim import Corpus, Estimate, Problem, SingleTopic, Table
from topicsim.data import Counts, Floats
from topicsim.logspace import softplus
from topicsim.models.documents import chance_of_a_word
from topicsim.parameters import check_function
from topicsim.roundoff import ROUNDOFF
from verify.core import decision
from verify.core.assumptions import Inapplicable, model_of, topic_problem
from verify.core.claim import Case, CheckRequest, Claim, Findings, Twin, refused
from verify.core.quantities import Inputs, Quantities, known
from verify.core.result import Part
from verify.core.shapes import SINGLE
from verify.core.statement import Statement
from verify.problems import toys

Features = Callable[[Counts], Floats]
Loss = Callable[[Floats], Floats]

_MOST_TRIPLETS = 2 * 10**7
_BATCHES, _BATCH_TRIPLETS, _DOCS_PER_TOPIC = 32, 2048, 128
_NOISE_FEATURES = 4
# The bound divides by 1 − τ, and so does its round-off.
_LEAST_DIFFERING = 1e-9


def run(request: CheckRequest, power: int = 1, base: float = 2, *, features: Features | None = None) -> Findings:
    """The class-mean loss is at most (triplet loss − τ)/(1 − τ)^power, where the logistic loss has this `base`."""
    problem, model, budget = topic_problem(request.subject), model_of(request.subject, SingleTopic), request.budget
    tau, differing = float(model.prior @ model.prior), float(_differing_pairs(model).sum())
    if differing < _LEAST_DIFFERING:
        raise Inapplicable(f"two draws from the prior must be able to differ, and 1 − τ is {differing:.3g}")
    if features is not None:
        chosen = {"given h": check_function(features, "features", ndim=2)}
    else:
        chosen = {"h = 2π and noise": _noisy_posterior(model, request.stream("features"))}
    losses: list[Loss] = [_hinge, lambda margin: softplus(-margin) / math.log(base)]
    rows: dict[tuple[str, str], dict[str, Any]] = {}

    def judge(name: str, sides: list[tuple[Estimate, Estimate]], roundoff: float, unseen: float = 0) -> Iterator[Part]:
        for loss, (classifier, triplet) in zip(_BOUNDS, sides, strict=True):
            rows[name, loss.name] = {"features": name, "loss": loss.name, "classifier": classifier, "triplet": triplet}
            title = f"{name}, {loss.wording if power else loss.wording.removesuffix('/(1 − τ)')}"
            q = known(tau=tau, differing=differing**power).given(classifier=classifier, triplet=triplet)
            limit = loss.sides(q)[1]
            tolerance = roundoff / differing
            width = budget.half_width(classifier, limit, roundoff=tolerance) + unseen / differing**power
            ends, useless = (classifier.value - width, classifier.value + width), 1 - tolerance  # h = 0 has the loss 1
            part = decision.bound(
                title, classifier, limit, tolerance, vacuous_from=useless, interval=ends, budget=budget
            )
            yield decision.headline(part)

    def sampled(effort: int) -> list[Part]:
        rng, ((name, h),) = request.stream("triplets", effort), chosen.items()
        batches = np.array([_sampled_losses(problem, model, h, losses, rng) for _ in range(_BATCHES * effort)])
        sides = [(Estimate.mean_of(a), Estimate.mean_of(b)) for a, b in np.moveaxis(batches, 0, -1)]
        # Triplets too rare to be drawn may have the largest loss. Every topic is sampled for the size of h.
        own = _by_topic(problem, model, rng)
        size = _largest_norm(h, *(corpus.x for corpus in own)) * _largest_norm(h, *(corpus.z for corpus in own))
        largest = 1 + 2 * size / math.log(2)  # a margin is at most 2·size, and no loss is steeper than 1/log 2
        return list(judge(name, sides, ROUNDOFF, largest * budget.proportion(0, len(batches) * _BATCH_TRIPLETS)[1]))

    table, parts = problem.table_for(features), list[Part]()
    if table is None or table.joint.size * len(table.p_z) > _MOST_TRIPLETS:
        if min(map(chance_of_a_word, problem.lengths)) == 0:
            raise Inapplicable("a view is always empty, and the other has too many values to enumerate")
        return request.until_decided((1, 4, 16), sampled), {"tau": tau, "losses": list(rows.values())}
    if features is None:
        # These features can meet the bound with equality, so they are judged only on a table.
        chosen |= {"h = 2π": lambda docs: 2 * model.posterior_mean(docs), "h = π": model.posterior_mean}
    for name, h in chosen.items():
        *sides, margins = _exact_losses(model, table, h, [*losses, lambda margin: margin])
        roundoff = problem.roundoff(table) * (1 + _largest_norm(h, table.x_views) * _largest_norm(h, table.z_views))
        parts += judge(name, [(Estimate(a), Estimate(b)) for a, b in sides], roundoff)
        # For a linear loss Jensen's inequality is an equality, so this catches what the bound's slack would hide.
        title = f"{name}: the triplets' mean margin = (1 − τ)·the classifier's"
        parts.append(decision.identity(title, margins[1], differing * margins[0], roundoff))
    return parts, {"tau": tau, "losses": list(rows.values())}


def _hinge(margin: Floats) -> Floats:
    return np.maximum(0, 1 - margin)


def _largest_norm(h: Features, *batches: Counts) -> float:
    return max(float(np.linalg.norm(h(docs), axis=1).max()) for docs in batches)


def _differing_pairs(model: SingleTopic) -> Floats:
    """The law of two draws from the prior, with equal ones left out. It sums to 1 − τ."""
    prior = model.prior[model.prior > 0]
    return np.asarray(np.outer(prior, prior) * (1 - np.eye(len(prior))))


def _exact_losses(model: SingleTopic, table: Table, h: Features, losses: list[Loss]) -> Floats:
    """A row for each loss, with the classifier's loss and the triplets'.

    These are two routes: the classifier is built topic by topic from `log_likelihood`, and the triplets see only the
    table. A class mean is the mean of h over second views, since x⁺ and x⁻ are second views.
    """
    h_x, h_z = h(table.x_views), h(table.z_views)
    given_x, given_z = _given_topic(model, table.x_views, table.p_x), _given_topic(model, table.z_views, table.p_z)
    scores, pairs = h_x @ (given_z @ h_z).T, _differing_pairs(model)
    result = np.zeros((len(losses), 2))
    for topic, (mass, rivals) in enumerate(zip(given_x, pairs / pairs.sum(), strict=True)):
        result[:, 0] += [mass @ loss(scores[:, [topic]] - scores) @ rivals for loss in losses]
    for similarity, positives in zip(h_x @ h_z.T, table.joint, strict=True):
        margins = similarity[:, None] - similarity
        result[:, 1] += [positives @ loss(margins) @ table.p_z for loss in losses]
    return result


def _sampled_losses(
    problem: Problem, model: SingleTopic, h: Features, losses: list[Loss], rng: np.random.Generator
) -> Floats:
    """`_exact_losses` on one batch. The class means are sampled too, which on average can only raise their loss."""
    own = _by_topic(problem, model, rng)
    means, pairs = np.array([h(corpus.z).mean(axis=0) for corpus in own]), _differing_pairs(model)
    result = np.zeros((len(losses), 2))
    for topic, (corpus, rivals) in enumerate(zip(own, pairs / pairs.sum(), strict=True)):
        scores = h(corpus.x) @ means.T
        result[:, 0] += [loss(scores[:, [topic]] - scores).mean(axis=0) @ rivals for loss in losses]
    corpus = model.sample(_BATCH_TRIPLETS, problem.lengths, rng)
    positives = h(corpus.z)
    margins = (h(corpus.x) * (positives - np.roll(positives, 1, axis=0))).sum(axis=1)
    result[:, 1] = [loss(margins).mean() for loss in losses]
    return result


def _by_topic(problem: Problem, model: SingleTopic, rng: np.random.Generator) -> list[Corpus]:
    topics = model.topics[model.prior > 0]
    return [SingleTopic(topic[None]).sample(_DOCS_PER_TOPIC, problem.lengths, rng) for topic in topics]


def _given_topic(model: SingleTopic, views: Counts, mass: Floats) -> Floats:
    """P(view | topic), a row for each topic that can occur."""
    log_lift = model.log_likelihood(views)[:, model.prior > 0] - model.log_prob(views)[:, None]
    return np.asarray(np.exp(log_lift).T * mass)


def _noisy_posterior(model: SingleTopic, rng: np.random.Generator) -> Features:
    """Twice the posterior, beside features that change erratically from one document to the next."""
    frequencies = rng.uniform(0, 2 * math.pi, (model.vocab_size, _NOISE_FEATURES))
    return lambda docs: np.hstack([2 * model.posterior_mean(docs), np.cos(docs @ frequencies)])


def _cases() -> Iterator[Case]:
    uneven = partial(toys.uneven, "single")
    yield Case("single", uneven)
    yield Case("single disjoint", toys.disjoint)
    yield Case("single poisson", partial(toys.anchored, "single"))
    yield refused("lda", partial(toys.uneven, "lda"), why="under LDA a document has no one class")
    yield Case("single", uneven, twin="no-rescaling")
    yield Case("single", uneven, twin="natural-log")


def _statement(name: str, loss: Loss) -> Statement:
    def terms(q: Quantities, inputs: Inputs) -> dict[str, Any]:
        prior, emit, h = (inputs.required(key) for key in ("prior", "emit_x", "features"))
        if len(set(inputs["lengths"])) > 1:
            raise Inapplicable("the search is over views of one length")
        by_class, by_view, tau = h @ (emit @ h).T, h @ h.T, prior @ prior
        pairs = permutations(range(len(prior)), 2)
        classifier = sum(prior[c] * prior[d] * (emit[c] @ loss(by_class[:, c] - by_class[:, d])) for c, d in pairs)
        triplet = (q.joint * (loss(by_view[:, :, None] - by_view[:, None]) @ q.p_z)).sum()
        return {"classifier": classifier / (1 - tau), "triplet": triplet, "tau": tau, "differing": 1 - tau}

    wording = f"{name}: class-mean loss ≤ (triplet loss − τ)/(1 − τ)"
    return Statement(name, wording, lambda q: (q.classifier, (q.triplet - q.tau) / q.differing), 1, SINGLE, terms)


_BOUNDS = (
    _statement("hinge", _hinge),
    # Adding 0·margin turns the 2 into the search's own kind of number, so that log 2 is exact there.
    _statement("logistic", lambda margin: np.log(1 + np.exp(-margin)) / np.log(0 * margin.flat[0] + 2)),
)

CLAIM = Claim(
    name="latent-class",
    statement="the class-mean classifier's loss is at most (E ℓ(h(x)·(h(x⁺) − h(x⁻))) − τ)/(1 − τ), with τ = Σ prior²",
    source="Arora et al. 2019, Lemma 4.3",
    assumptions="a single-topic model in which two topics can occur; ℓ is convex, with ℓ(0) = 1",
    false_twins={
        "no-rescaling": Twin("the bound without its division by 1 − τ", power=0),
        "natural-log": Twin("the bound for the logistic loss in nats, whose ℓ(0) is not 1", base=math.e),
    },
    run=run,
    bounds=_BOUNDS,
    cases=tuple(_cases()),
)
