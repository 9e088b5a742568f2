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

from topicsim import Estimate, SingleTopic
from topicsim.data import Counts
from topicsim.logspace import softplus
from topicsim.models.documents import chance_of_a_word
from topicsim.parameters import check_function
from topicsim.roundoff import ROUNDOFF
from topicsim.streams import stream
from verify.claims import latent_class_losses
from verify.claims.latent_class_losses import Features, Loss
from verify.core import decision
from verify.core.assumptions import Inapplicable, model_of, topic_problem
from verify.core.claim import Case, CheckRequest, Claim, Findings, Twin, refused
from verify.core.intervals import Budget
from verify.core.quantities import Inputs, Quantities
from verify.core.result import Part
from verify.core.shapes import SINGLE
from verify.core.statement import Statement
from verify.problems import toys

_MOST_TRIPLETS = 2 * 10**7
_BATCHES = 32
_NOISE_FEATURES = 4
# The bound divides by 1 − τ, and so does its round-off.
_LEAST_DIFFERING = 1e-9


def run(
    request: CheckRequest, power: int = 1, base: float = 2, *, features: Callable[[Counts], Any] | None = None
) -> Findings:
    problem, model = topic_problem(request.subject), model_of(request.subject, SingleTopic)
    study = _Study(model, power, base, request.budget)
    if study.differing < _LEAST_DIFFERING:
        raise Inapplicable(f"two draws from the prior must be able to differ, and 1 − τ is {study.differing:.3g}")
    table = problem.table_for(features)
    if features is not None:
        chosen = {"given h": check_function(features, "features", ndim=2)}
    else:
        chosen = {"h = 2π and noise": _noisy_posterior(model, request.seed)}

    if table is not None and table.joint.size * len(table.p_z) <= _MOST_TRIPLETS:
        if features is None:
            # These can meet the bound with equality, which no sample could settle.
            chosen |= {"h = 2π": lambda docs: 2 * model.posterior_mean(docs), "h = π": model.posterior_mean}
        parts, roundoff = [], problem.roundoff(table)
        for name, h in chosen.items():
            *sides, margins = latent_class_losses.exact_losses(
                model, table, h, [*study.losses.values(), lambda margin: margin]
            )
            size = 1 + math.prod(float(np.linalg.norm(h(v), axis=1).max()) for v in (table.x_views, table.z_views))
            parts += study.bounds(name, [(Estimate(a), Estimate(b)) for a, b in sides], roundoff * size)
            # With no curvature Jensen's inequality loses nothing, so this catches what the bound's slack would hide.
            title = f"{name}: the triplets' mean margin = (1 − τ)·the classifier's"
            parts.append(decision.identity(title, margins[1], study.differing * margins[0], roundoff * size))
    else:
        if min(map(chance_of_a_word, problem.lengths)) == 0:
            raise Inapplicable("a view is always empty, and the other has too many values to enumerate")
        ((name, h),) = chosen.items()

        def attempt(effort: int) -> list[Part]:
            rng, losses = request.stream("triplets", effort), list(study.losses.values())
            batches = [
                latent_class_losses.sampled_losses(problem, model, h, losses, rng) for _ in range(_BATCHES * effort)
            ]
            sides = [(Estimate.mean_of(a), Estimate.mean_of(b)) for a, b in np.moveaxis(np.array(batches), 0, -1)]
            unseen = latent_class_losses.unseen_loss(problem, model, h, len(batches), rng, request.budget)
            return study.bounds(name, sides, ROUNDOFF, unseen)

        parts = request.until_decided((1, 4, 16), attempt)
    return parts, {"tau": study.tau, "losses": list(study.rows.values())}


class _Study:
    def __init__(self, model: SingleTopic, power: int, base: float, budget: Budget) -> None:
        self.power, self.budget, self.tau = power, budget, float(model.prior @ model.prior)
        self.differing = float(latent_class_losses.differing_pairs(model).sum())
        unit = math.log(base)
        self.losses: dict[str, Loss] = {
            "hinge": lambda margin: np.maximum(0, 1 - margin),
            "logistic": lambda margin: softplus(-margin) / unit,
        }
        self.rows: dict[tuple[str, str], dict[str, Any]] = {}

    def bounds(
        self, name: str, sides: list[tuple[Estimate, Estimate]], roundoff: float, unseen: float = 0.0
    ) -> list[Part]:
        dropped, divisor = "" if self.power else "/(1 − τ)", self.differing**self.power
        parts, tolerance = [], roundoff / self.differing
        for stated, (classifier, triplet) in zip(_BOUNDS, sides, strict=True):
            limit = (triplet - self.tau) / divisor
            row = {"features": name, "loss": stated.name, "classifier": classifier, "triplet": triplet}
            self.rows[name, stated.name], title = row, f"{name}, {stated.wording.removesuffix(dropped)}"
            width = self.budget.half_width(classifier, limit, roundoff=tolerance) + unseen / divisor
            interval = classifier.value - width, classifier.value + width
            # Features that are all 0 have the loss 1.
            part = decision.bound(
                title, classifier, limit, tolerance, vacuous_from=1 - tolerance, interval=interval, budget=self.budget
            )
            parts.append(part)
        return list(map(decision.headline, parts))


def _noisy_posterior(model: SingleTopic, seed: int) -> Features:
    """Twice the posterior, beside features that change erratically from one document to the next."""
    rng = stream(seed, "features")
    frequencies = rng.uniform(0, 2 * math.pi, (model.vocab_size, _NOISE_FEATURES))
    return lambda docs: np.hstack([2 * model.posterior_mean(docs), np.cos(docs @ frequencies)])


def _cases() -> Iterator[Case]:
    uneven = partial(toys.uneven, "single")
    yield Case("single", uneven)
    yield Case("single disjoint", toys.disjoint)
    yield Case("single poisson", partial(toys.anchored, "single"))
    why = "under LDA a document has no one class"
    yield refused("lda", partial(toys.uneven, "lda"), why=why)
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
    _statement("hinge", lambda margin: np.maximum(0, 1 - margin)),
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
