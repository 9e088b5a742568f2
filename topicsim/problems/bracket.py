"""Limits on LDA's redundancy that need no exact posterior.

Let Y₀ be the label's mean given both views and the true topic of each word. With V(doc) = E Var(Y₀ | doc),
ε_X = V(X) − V(X, Z). The label itself would serve as well, with more noise.

- Two independent predictions m₁ and m₂ from the document alone give E(Y₀ − m₁)(Y₀ − m₂) = V + E[bias²] ≥ V.
- A chain started at the true topics is stationary. Redrawing one word's topic is an orthogonal projection, so a sweep
  forwards and then backwards is B·B*, which has no negative eigenvalue. So the chain's mean w has Cov(Y₀, w | doc) ≥ 0,
  and E(Y₀ − m)(Y₀ − w) = V − E Cov(Y₀, w | doc) ≤ V for any prediction m from the document alone.

Neither needs the chains to have mixed. Those that have not give a wider bracket.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from topicsim.data import Counts, Floats, Seed, check_integer, chunks
from topicsim.display import waiting
from topicsim.estimate import Estimate, Tail, Tails
from topicsim.lda.model import LDA
from topicsim.limits import in_pieces, out_of_reach, within_memory
from topicsim.models import dirichlet
from topicsim.models.documents import Length, chance_of_a_word, check_lengths, draw_view, mean_length
from topicsim.parameters import own_generator
from topicsim.population.label import BoundLabel, Label

_DOCS_AT_ONCE = 2**11
# Each word is in two documents, which have three chains each, and is drawn twice in a sweep.
_DRAWS_PER_WORD, _PER_DRAW, _PER_TOPIC = 12, 3.0, 0.3
# The share of the documents whose θ is drawn from the prior itself.
_PLAIN_SHARE = 3 / 4
_MAX_COST_FACTOR = 60


def bracket_redundancy(
    model: LDA,
    lengths: tuple[Length, Length],
    label: Label,
    seed: Seed = 0,
    *,
    n_docs: int = 40_000,
    n_sweeps: int = 32,
    progress: bool = True,
) -> tuple[Estimate, Estimate]:
    """A lower and an upper limit on ε = max(ε_X, ε_Z) for any LDA model, from Gibbs chains.

    Parameters
    ----------
    model : LDA
        The model, which need not be within the reach of an exact route.
    lengths : pair of int or Poisson
        The number of words in each view.
    label : Label
        The label, as for a `Problem`.
    seed : int or numpy.random.Generator, default 0
        The source of randomness.
    n_docs : int, default 40,000
        The number of documents. More of them make the standard errors smaller.
    n_sweeps : int, default 32
        The Gibbs sweeps over each document. More of them bring the two limits closer together.
    progress : bool, default True
        Whether work that takes over two seconds is reported on standard error.

    Returns
    -------
    low, high : Estimate
        The two limits, each with its standard error.

    Examples
    --------
    >>> model, label = LDA([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]], alpha=0.5), Label([-1, 1])
    >>> low, high = bracket_redundancy(model, (2, 2), label, n_docs=5000)
    >>> low.interval(0.999)[0] < 0.0888 < high.interval(0.999)[1]  # the exact ε
    True
    """
    if not isinstance(model, LDA):
        raise ValueError(f"model must be a topicsim.LDA, not a {type(model).__name__}; Problem.eps() takes any model")
    if not isinstance(label, Label):
        raise ValueError(f"label must be a topicsim.Label, not a {type(label).__name__}")
    lengths, bound, rng = check_lengths(lengths), BoundLabel(label, model), own_generator(seed, "bracket")
    n_docs, n_sweeps = check_integer(n_docs, "n_docs", 100), check_integer(n_sweeps, "n_sweeps", 1)
    what = f"n_docs={n_docs}, n_sweeps={n_sweeps} and lengths={lengths} with {model.n_topics} topics"
    cost = min(n_docs * n_sweeps, 1e100) * _sweep_cost(model, lengths)
    if cost > _MAX_COST_FACTOR * model.max_cost:
        way_out = (
            f"A bracket may cost {_MAX_COST_FACTOR} times that: use fewer documents or sweeps, or raise LDA's max_cost"
        )
        raise out_of_reach(f"a bracket from {what}", cost, model.max_cost, way_out)
    n_bytes = 64 * n_docs + 1024 * (sum(map(mean_length, lengths)) + n_sweeps) * model.n_topics
    with within_memory(what, n_bytes), waiting("bracketing ε", progress) as retitle:
        parts = []
        for part in chunks(n_docs, _DOCS_AT_ONCE):
            retitle(f"bracketing ε: {part.start:,} of {n_docs:,} documents done")
            parts.append(_terms(bound, model, lengths, n_sweeps, part.stop - part.start, rng))
        terms = np.concatenate(parts)
    if lengths[0] == lengths[1] and label.x_weight == label.z_weight:  # then ε_X = ε_Z
        terms = terms.mean(axis=1, keepdims=True)
    return _limits(terms[:, :, 0], terms[:, :, 1], float(np.ptp(bound.limits())))


def _sweep_cost(model: LDA, lengths: tuple[Length, Length]) -> float:
    """The steps for one sweep of all the chains of one document."""
    return (1 + sum(map(mean_length, lengths))) * _DRAWS_PER_WORD * (_PER_DRAW + _PER_TOPIC * model.n_topics)


def _terms(
    bound: BoundLabel, model: LDA, lengths: tuple[Length, Length], n_sweeps: int, n_docs: int, rng: Generator
) -> Floats:
    """[document, view, limit]: for new documents, values whose means are the lower and upper limits on ε_X and ε_Z."""
    from topicsim.kernels.vectors import LANES

    alpha, view_weights = model.alpha, (bound.label.x_weight, bound.label.z_weight)
    form = bound.form - bound.form[0, 0]  # a constant would only cost digits
    cooled = dirichlet.annealed(alpha, np.maximum(1 - np.arange(n_sweeps) / (n_sweeps / 3), 0))
    theta, weights = _draw_theta(alpha, n_docs, rng)
    views = [draw_view(theta, model.topics, length, rng) for length in lengths]
    size, root = -(-n_docs // LANES) * LANES, int(rng.integers(2**63))
    private, result = np.zeros((2, size)), np.empty((size, 2, 2))
    private[:, :n_docs] = [weight * bound.score(view) for weight, view in zip(view_weights, views, strict=True)]
    # A view's own term is unknown to the other view, and given θ its mean is linear in θ.
    scores = model.topics @ bound.word
    forms = [form + view_weights[other] * chance_of_a_word(lengths[other]) * scores for other in (1, 0)]

    def work(piece: slice) -> None:
        for start in range(piece.start, piece.stop, LANES):
            rows, own = slice(start, start + LANES), np.random.default_rng([root, start])
            x, z = (_draw_topics(view, rows, model._routes.words, theta, own) for view in views)
            both = _Words(*map(np.concatenate, zip(x, z, strict=True)))
            true_counts = (both.topics[:, None] == np.arange(len(alpha))[:, None]).sum(axis=0)
            shared = _given_counts(true_counts[None], alpha, form)
            joined = _variance_terms(shared, both, alpha, form, cooled, own)
            for view, words in enumerate((x, z)):
                alone = _variance_terms(shared + private[1 - view, rows], words, alpha, forms[view], cooled, own)
                result[rows, view] = alone - joined[:, ::-1]

    in_pieces(work, n_docs, n_sweeps * _sweep_cost(model, lengths), multiple=LANES)
    return result[:n_docs] * weights[:, None, None]


class _Words(NamedTuple):
    """The words of LANES documents with their topics. Shorter documents are padded with words of probability 0."""

    factors: Floats  # [place, k, document], in proportion to the word's probability in topic k
    topics: Floats  # [place, document], where K stands for none


def _draw_topics(docs: Counts, rows: slice, words: Floats, theta: Floats, rng: Generator) -> _Words:
    """Those rows, with a topic for each word given its document's θ. `words` has each word's factors."""
    from topicsim.kernels.vectors import LANES

    offsets, proportions = docs.indptr[rows.start : rows.stop + 1], np.zeros((theta.shape[1], LANES))
    entries, proportions[:, : len(offsets) - 1] = slice(offsets[0], offsets[-1]), theta[rows].T
    lengths = np.diff(np.append(0, np.cumsum(docs.data[entries]))[offsets - offsets[0]])
    factors = np.zeros((lengths.max(), *proportions.shape))
    lanes, places = np.nonzero(np.arange(len(factors)) < lengths[:, None])
    factors[places, :, lanes] = words[np.repeat(docs.indices[entries], docs.data[entries])]
    cumulative = np.cumsum(factors * proportions, axis=1)
    points = cumulative[:, -1:] * rng.random((len(factors), 1, LANES))
    return _Words(factors, (cumulative <= points).sum(axis=1, dtype=np.float64))


def _variance_terms(
    truth: Floats, words: _Words, alpha: Floats, form: Floats, cooled: Floats, rng: Generator
) -> Floats:
    """[document, limit]: values whose means are the lower and upper limits on V, from three Gibbs chains.

    Two chains start with no topics, and take each sweep's prior from `cooled`. The third starts at the true topics,
    and so is stationary. Each predicts by its mean over the second half of the sweeps.
    """
    from topicsim.kernels.assignments import gibbs_sweeps

    blind, errors = (np.full_like(words.topics, len(alpha)), cooled), []
    for topics, priors in (blind, blind, (words.topics, np.full_like(cooled, alpha))):
        counts = np.empty(((len(priors) + 1) // 2, len(alpha), len(truth)))
        gibbs_sweeps(words.factors.reshape(-1, len(truth)), topics.copy(), priors, rng, counts)
        errors.append(truth - _given_counts(counts, alpha, form))
    first, second, stationary = errors
    return np.column_stack([(first + second) / 2 * stationary, first * second])


def _given_counts(counts: Floats, alpha: Floats, form: Floats) -> Floats:
    """E[θᵀ·form·θ] under Dirichlet(α + counts), averaged over the first axis of [sweep, k, document]."""
    seen = counts + alpha[:, None]
    total = seen.sum(axis=1, keepdims=True)
    values = seen / total * (form @ seen + np.diag(form)[:, None]) / (total + 1)
    return np.asarray(values.sum(axis=(0, 1)) / len(counts))


def _draw_theta(alpha: Floats, n_docs: int, rng: Generator) -> tuple[Floats, Floats]:
    """Draws of θ and their importance weights. A plain sample would miss rare topics, and rare mixtures.

    So some draws have 1 added to the α of one random topic, and as many have it added to the α of two.
    """
    n_topics = len(alpha)
    if n_topics == 1:
        return np.ones((n_docs, 1)), np.ones(n_docs)
    share = (1 - _PLAIN_SHARE) / 2
    n_raised = rng.choice(3, (n_docs, 1), p=[_PLAIN_SHARE, share, share])
    theta = dirichlet.draw(alpha + (rng.random((n_docs, n_topics)).argsort(axis=1) < n_raised), n_docs, rng)
    lifts = theta * (alpha.sum() / alpha)
    with np.errstate(over="ignore"):
        pairs = (lifts[:, 1:] * lifts[:, :-1].cumsum(axis=1)).sum(axis=1) / math.comb(n_topics, 2)
        return theta, 1 / (_PLAIN_SHARE + share * (lifts.mean(axis=1) + pairs * (1 + 1 / alpha.sum())))


def _limits(lows: Floats, highs: Floats, label_range: float) -> tuple[Estimate, Estimate]:
    """The two limits on ε, from their terms. Each argument has a row for each document and a column for each view."""
    # The larger of two noisy means is biased upwards. So each half of the sample picks the view for the other.
    first, second = np.array_split(lows, 2)
    picked = first[:, second.mean(axis=0).argmax()], second[:, first.mean(axis=0).argmax()]
    low, high = Estimate.mean_of(np.concatenate(picked)), Estimate.mean_of(highs[:, highs.mean(axis=0).argmax()])
    # One document of a kind that the sample missed could add this much. It widens the standard error when a few
    # documents make up the mean, since their spread then understates the error.
    unseen = label_range**2 / _PLAIN_SHARE / len(lows)
    stderr = math.hypot(high.stderr, unseen) if high.value < max(5 * unseen, 10 * high.stderr) else high.stderr
    # Noise can make close limits cross, and to exchange them only widens the bracket.
    lower, upper = sorted((max(low.value, 0.0), max(high.value, 0.0)))
    tails = Tails(above=Tail(unseen), floor=0)
    return Estimate(lower, low.stderr, len(lows)), Estimate(upper, stderr, len(lows), tails)
