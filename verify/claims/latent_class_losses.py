"""The triplet loss of features h, and the loss of their class-mean classifier, under a single-topic model.

A triplet is the two views x and x⁺ of one document, and the second view x⁻ of another. So a class mean is the
mean of h over second views. The triplets never see a topic; the classifier is built topic by topic.
"""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from topicsim import Corpus, Problem, SingleTopic, Table
from topicsim.data import Counts, Floats
from verify.core.intervals import Budget

Features: TypeAlias = Callable[[Counts], Floats]
Loss: TypeAlias = Callable[[Floats], Floats]

_BATCH_TRIPLETS = 2048
_DOCS_PER_TOPIC = 128


def differing_pairs(model: SingleTopic) -> Floats:
    """The law of two draws from the prior, with equal ones left out. It sums to 1 − τ."""
    prior = model.prior[model.prior > 0]
    return np.asarray(np.outer(prior, prior) * (1 - np.eye(len(prior))))


def exact_losses(model: SingleTopic, table: Table, h: Features, losses: list[Loss]) -> Floats:
    """A row for each loss: the classifier's, from `log_likelihood` and `prior`; the triplets', from the table."""
    h_x, h_z = h(table.x_views), h(table.z_views)
    given_x, given_z = (
        _given_topic(model, views, mass) for views, mass in ((table.x_views, table.p_x), (table.z_views, table.p_z))
    )
    scores, pairs = h_x @ (given_z @ h_z).T, differing_pairs(model)
    result = np.zeros((len(losses), 2))
    for topic, (mass, rivals) in enumerate(zip(given_x, pairs / pairs.sum(), strict=True)):
        result[:, 0] += [mass @ loss(scores[:, [topic]] - scores) @ rivals for loss in losses]
    for similarity, positives in zip(h_x @ h_z.T, table.joint, strict=True):
        margins = similarity[:, None] - similarity
        result[:, 1] += [positives @ loss(margins) @ table.p_z for loss in losses]
    return result


def sampled_losses(
    problem: Problem, model: SingleTopic, h: Features, losses: list[Loss], rng: np.random.Generator
) -> Floats:
    """`exact_losses` on one batch. The class means are sampled too, which on average can only raise their loss."""
    own = _by_topic(problem, model, rng)
    means, pairs = np.array([h(corpus.z).mean(axis=0) for corpus in own]), differing_pairs(model)
    result = np.zeros((len(losses), 2))
    for topic, (corpus, rivals) in enumerate(zip(own, pairs / pairs.sum(), strict=True)):
        scores = h(corpus.x) @ means.T
        result[:, 0] += [loss(scores[:, [topic]] - scores).mean(axis=0) @ rivals for loss in losses]
    corpus = model.sample(_BATCH_TRIPLETS, problem.lengths, rng)
    positives = h(corpus.z)
    margins = (h(corpus.x) * (positives - np.roll(positives, 1, axis=0))).sum(axis=1)
    result[:, 1] = [loss(margins).mean() for loss in losses]
    return result


def unseen_loss(
    problem: Problem, model: SingleTopic, h: Features, n_batches: int, rng: np.random.Generator, budget: Budget
) -> float:
    """What triplets too rare to be drawn may add to a mean loss. Every topic is sampled for the size of h."""
    own = _by_topic(problem, model, rng)
    size = math.prod(
        max(float(np.linalg.norm(h(getattr(corpus, view)), axis=1).max()) for corpus in own) for view in "xz"
    )
    # A margin is at most 2·size, and neither loss is steeper than 1/log 2.
    return (1 + 2 * size / math.log(2)) * budget.proportion(0, n_batches * _BATCH_TRIPLETS)[1]


def _by_topic(problem: Problem, model: SingleTopic, rng: np.random.Generator) -> list[Corpus]:
    topics = model.topics[model.prior > 0]
    return [SingleTopic(topic[None]).sample(_DOCS_PER_TOPIC, problem.lengths, rng) for topic in topics]


def _given_topic(model: SingleTopic, views: Counts, mass: Floats) -> Floats:
    """P(view | topic), a row for each topic that can occur."""
    log_lift = model.log_likelihood(views)[:, model.prior > 0] - model.log_prob(views)[:, None]
    return np.asarray(np.exp(log_lift).T * mass)
