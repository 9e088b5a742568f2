"""Samples in which rare kinds of document are common, and means that weight them back.

A topic that a view identifies adds as much to σ² when its prior is 1e-5 as when it is ½, and a plain sample never
meets it. So a third of the documents come from models with the same topics and a flatter prior.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy import sparse
from scipy.special import logsumexp

from topicsim.data import Counts, Floats
from topicsim.estimate import Estimate, Tail, Tails
from topicsim.lda.model import LDA, time_of_pairs
from topicsim.limits import OutOfReach
from topicsim.models.base import TopicModel
from topicsim.models.documents import Length, Poisson, draw_view
from topicsim.models.finite_priors import PointPrior, SingleTopic
from topicsim.population.label import BoundLabel
from topicsim.streams import stream

_FLATTER_SHARE = 1 / 3
# A lower limit needs no largest terms: it caps this many of them.
_CAPPED = 32
_MOST_ENTRIES, _MOST_WORDS = 2 * 10**8, 2 * 10**10
_STEPS_PER_WORD = 200.0
# Where log g* of true pairs is past this, a plain sample of views x meets too few of those that a landmark resembles.
_SPIKY, PROBES = 3.4, 512


class Labelled(Protocol):
    """What a sample needs of a Problem."""

    model: TopicModel
    lengths: tuple[Length, Length]
    n_samples: int
    seed: int

    def f(self, x: Counts, z: Counts) -> Floats: ...
    def f_x(self, x: Counts) -> Floats: ...
    def f_z(self, z: Counts) -> Floats: ...
    def label_range(self) -> tuple[float, float]: ...
    @property
    def _label(self) -> BoundLabel: ...


@dataclass(frozen=True)
class Weighted:
    """Documents, each with the ratio of its probability under the model to that under the law it was drawn from."""

    x: Counts
    z: Counts
    weights: Floats


def can_reweight(model: TopicModel) -> bool:
    """Whether we know the prior, and so can make the model's rare documents common."""
    return isinstance(model, LDA | SingleTopic | PointPrior)


class Proposal:
    """The model, mixed with flatter ones. A weight is a ratio of `log_prob`s, so it suits any subclass.

    Unless it is `for_odds`, only the label will be measured on its documents.
    """

    def __init__(self, model: TopicModel, lengths: tuple[Length, Length], for_odds: bool = True) -> None:
        # Against one word, g* is at most 1 over the least prior mean of a topic.
        self.model, self.lengths, self._flatter = model, lengths, _flatter(model, for_odds and lengths[1] != 1)
        self.largest_weight = 1 / (1 - _FLATTER_SHARE) if self._flatter else 1.0

    @cached_property
    def largest_weighted_odds(self) -> float:
        """What weight × g* never exceeds. For P equally likely points among the flatter models it is P/share."""
        try:
            plain = self.model.odds_bound(self.lengths) * self.largest_weight
        except OutOfReach:
            return math.inf
        if not self._flatter or isinstance(self.model, LDA):
            return plain
        return min(plain, self._flatter[0].odds_bound(self.lengths) / _FLATTER_SHARE)

    @cached_property
    def steps_per_pair(self) -> float:
        """About how many nanoseconds it takes to draw a document, and to find its probability."""
        model, corpus = self.model, self.model.sample(16, self.lengths, stream(0, "cost"))
        n_words = max(float((corpus.x + corpus.z).sum()) / 16, 1.0)
        if isinstance(model, LDA):
            return _STEPS_PER_WORD * n_words + time_of_pairs(model, corpus.x, corpus.z)[0]
        n_points = len(model.points) if isinstance(model, PointPrior) else model.n_topics
        return _STEPS_PER_WORD * n_words + n_points * (n_words + 20)

    @cached_property
    def steps_per_odds(self) -> float:
        """What one more pair adds to a large call of `log_odds`."""
        if not isinstance(model := self.model, LDA):
            return 30.0 + len(getattr(model, "points", model.topics)) / 10
        corpus = model.sample(512, self.lengths, stream(0, "cost"))
        return 30.0 + time_of_pairs(model, corpus.x, corpus.z)[1] / 512**2

    @cached_property
    def is_spiky(self) -> bool:
        corpus = self.model.sample(PROBES, self.lengths, stream(0, "cost"))
        return are_spikes(self.model, corpus.x, corpus.z)

    def draw(self, n_docs: int, rng: np.random.Generator, views: str = "xz") -> Weighted:
        """A view that is not among `views` is empty."""
        lengths = (self.lengths[0] if "x" in views else 0), (self.lengths[1] if "z" in views else 0)
        if not self._flatter:
            corpus = self.model.sample(n_docs, lengths, rng)
            return Weighted(corpus.x, corpus.z, np.ones(n_docs))
        models = [self.model, *self._flatter]
        shares = np.array([1 - _FLATTER_SHARE] + [_FLATTER_SHARE / len(self._flatter)] * len(self._flatter))
        sizes, order = rng.multinomial(n_docs, shares).tolist(), rng.permutation(n_docs)
        parts = [model.sample(size, lengths, rng) for model, size in zip(models, sizes, strict=True)]
        x, z = (sparse.vstack([getattr(part, view) for part in parts], format="csr")[order] for view in "xz")
        joined = x + z
        logs = np.array([model.log_prob(joined) for model in models])
        return Weighted(x, z, np.exp(logs[0] - logsumexp(logs + np.log(shares)[:, None], axis=0)))

    def draw_given(self, x: Counts, rng: np.random.Generator, view: str = "z") -> Counts:
        """A view z for each x, from P(z | x), or the other way round.

        The θ that made x will not do: z would then resemble x's own partner.
        """
        model, length = self.model, self.lengths["xz".index(view)]
        try:
            return draw_view(model.sample_posterior(x, rng), model.topics, length, rng)
        except NotImplementedError:  # a user's model: each next word has the law of the posterior mean
            n_docs = x.shape[0]
            sizes = rng.poisson(length.mean, n_docs) if isinstance(length, Poisson) else np.full(n_docs, length)
            z = sparse.csr_array(x.shape, dtype=np.int64)
            for place in range(sizes.max(initial=0)):
                word = draw_view(model.posterior_mean(x + z), model.topics, 1, rng)
                z += sparse.csr_array(word.multiply((sizes > place)[:, None]))
            return z


def are_spikes(model: TopicModel, x: Counts, z: Counts) -> bool:
    """Whether g*(·, z) is large on a few views x and nearly 0 on the rest, judged from these true pairs."""
    # Under LDA each landmark has a peak of its own, so the highest peaks count. With one topic a document they share.
    return bool(np.quantile(model.paired_log_odds(x, z), 0.9 if isinstance(model, LDA) else 0.5) > _SPIKY)


def require_room(
    model: TopicModel, lengths: tuple[Length, Length], n_docs: int, name: str, more_entries: int = 0
) -> None:
    sizes = [length.mean if isinstance(length, Poisson) else length for length in lengths]
    entries = sum(min(size, model.vocab_size) for size in sizes) + model.n_topics + more_entries
    if n_docs * entries > _MOST_ENTRIES or n_docs * sum(sizes) > _MOST_WORDS:
        raise ValueError(
            f"{name} = {n_docs:,} documents with lengths={lengths} are too large a sample to hold: "
            "use fewer documents, shorter views or a lower effort"
        )


def weighted_mean(
    terms: Floats,
    weights: Floats,
    ceiling: float,
    *,
    floor: float = 0.0,
    assumed: bool = False,
    heavy: bool = False,
    block: int = 1,
) -> Estimate:
    """The mean of the terms. Each `block` of consecutive ones is independent of the others.

    On no kind of document does weight × term average more than `ceiling`, or less than `floor`. If that is only
    `assumed`, the sample may raise it. With a `heavy` tail it may be useless, and a lower limit is kept as well.
    """
    n, total = len(terms), float(weights.sum())
    with np.errstate(invalid="ignore"):
        weighted = np.where(weights > 0, weights * terms, 0.0)
    value = float(weighted.sum()) / total
    if math.isinf(value):
        return Estimate(value, math.inf, n // block)
    plain = Estimate.mean_of((weighted - value * weights).reshape(-1, block).sum(axis=1) * (n / block / total))
    if assumed:
        ceiling = max(ceiling, float(weighted.max()))
        floor = floor and min(floor, float(weighted.min()))
    below, above = Tail(max(value - floor, 0.0) / n, assumed and floor != 0), Tail(ceiling / n, assumed)
    padding, at_least = 0.0, None
    if heavy:
        cap = max(np.sort(weighted)[-min(_CAPPED, n // 2)], 0.0)
        capped = np.minimum(terms, cap / np.maximum(weights, np.finfo(np.float64).tiny ** 0.5))
        at_least = weighted_mean(capped, weights, cap, floor=floor, block=block)
    elif abs(value) < max(10 * plain.stderr, 5 * above.reach):
        # Few terms carry this mean, or one more could, so their spread is no guide to its error.
        padding = math.hypot(plain.stderr, above.reach) - plain.stderr
    tails = Tails(below, above, 0.0 if floor == 0 else -math.inf, at_least, padding)
    return Estimate(value, plain.stderr + padding, plain.n_samples, tails)


def _flatter(model: TopicModel, for_large_odds: bool) -> list[TopicModel]:
    """Under LDA, g* is largest where θ is spread over more topics than is usual. Each rung spreads it further."""
    if isinstance(model, LDA):
        # Apart from large odds, what is rare is a topic, or under a small α₀ the mixing of topics.
        if not for_large_odds and (total := model.alpha.sum()) >= 1 and _flattened(model.alpha / total) is None:
            return []
        least = max(2 * float(model.alpha.min()), 0.5 / model.n_topics)
        rungs = [alpha for alpha in 3.0 ** -np.arange(6) if alpha > least]
        return [LDA(model.topics, alpha, max_cost=model.max_cost, route=model.route) for alpha in rungs]
    if isinstance(model, SingleTopic) and (flat := _flattened(model.prior)) is not None:
        return [SingleTopic(model.topics, flat)]
    if isinstance(model, PointPrior) and (flat := _flattened(model.weights)) is not None:
        return [PointPrior(model.topics, model.points, flat)]
    return []


def _flattened(prior: Floats) -> Floats | None:
    """Equal chances for all that can occur, unless the prior is nearly that already."""
    flat = (prior > 0) / np.count_nonzero(prior)
    return flat if (prior < _FLATTER_SHARE * flat).any() else None
