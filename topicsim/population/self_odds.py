"""E[f_Z²·g*(Z, Z)], an upper limit on σ² that needs no sum over the views x.

Its terms are too heavy-tailed to sample, so it is summed: over every view z if they are few, or else over the
partitions of the view's length if the topics are exchangeable.
"""

from functools import lru_cache

import numpy as np
from scipy import sparse
from scipy.special import softmax

from topicsim.combinatorics import log_multinomial, partitions
from topicsim.data import Floats, Ints, chunks, tally
from topicsim.estimate import Estimate
from topicsim.lda.model import LDA
from topicsim.limits import OutOfReach
from topicsim.population.enumeration import few_views
from topicsim.population.importance import Labelled, weighted_mean
from topicsim.roundoff import ROUNDOFF
from topicsim.streams import stream

_MOST_PARTITIONS, _AT_ONCE, _LABELLED_VIEWS = 300_000, 2**14, 4096


def self_odds_moment(problem: Labelled) -> Estimate | None:
    """None if neither sum is within reach."""
    model, length = problem.model, problem.lengths[1]
    if not isinstance(length, int):
        return None
    if (views := few_views(problem._label, length)) is not None:
        z, log_mass = views
        try:
            return Estimate(float(np.exp(log_mass + model.paired_log_odds(z, z)) @ problem.f_z(z) ** 2))
        except OutOfReach:
            return None
    if not isinstance(model, LDA) or not problem._label.is_shared or np.ptp(model.alpha) or not model.has_home_topics:
        return None
    homes, ratios = model.topics.argmax(axis=0), model.topics.min(axis=0) / model.topics.max(axis=0).clip(1e-300)
    own = np.bincount(homes, model.topics.max(axis=0), model.n_topics)
    if max(np.ptp(ratios), np.ptp(own)) > ROUNDOFF:
        return None
    if (terms := _terms(model.n_topics, length, float(model.alpha[0]), float(ratios[0]))) is None:
        return None
    # The label tells the topics apart, so it is averaged over views that are drawn in proportion to their terms.
    (counts, logs), rng = terms, stream(problem.seed, "self-odds")
    drawn = rng.permuted(counts[rng.choice(len(logs), _LABELLED_VIEWS, p=softmax(logs))], axis=1)
    words = sparse.eye_array(model.vocab_size, dtype=np.int64, format="csr")[np.unique(homes, return_index=True)[1]]
    squares, largest = problem.f_z(sparse.csr_array(drawn) @ words) ** 2, max(map(abs, problem.label_range())) ** 2
    return weighted_mean(squares, np.ones(len(squares)), largest) * float(np.exp(logs).sum())


@lru_cache(maxsize=1)
def _terms(n_topics: int, length: int, alpha: float, background: float) -> tuple[Ints, Floats] | None:
    """Each partition of the words among their home topics, and log Σ P(z)·g*(z, z) over the views that have it."""
    if (found := _kinds_of_view(n_topics, length)) is None:
        return None
    counts, log_n_views = found
    topics = background + (1 - background) * np.eye(n_topics)
    model = LDA(topics / topics.sum(axis=1, keepdims=True), alpha)
    parts = (sparse.csr_array(counts[rows]) for rows in chunks(len(counts), _AT_ONCE))
    return counts, log_n_views + np.concatenate([model.log_prob(2 * z) - model.log_prob(z) for z in parts])


@lru_cache(maxsize=1)
def _kinds_of_view(n_topics: int, length: int) -> tuple[Ints, Floats] | None:
    """The partitions, and the log of the number of sequences of home topics that have each."""
    if (counts := partitions(length, n_topics, _MOST_PARTITIONS)) is None:
        return None
    repeats = tally(np.arange(len(counts)).repeat(n_topics), counts.ravel(), (len(counts), length + 1)).toarray()
    return counts, log_multinomial(counts) + log_multinomial(repeats)
