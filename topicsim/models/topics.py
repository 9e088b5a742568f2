"""Topic generators. Each returns a (n_topics, vocab_size) matrix whose rows sum to 1."""

import numpy as np

from topicsim.data import Floats, Seed, check_integer
from topicsim.models import dirichlet
from topicsim.parameters import check_number, generator

_MOST_ENTRIES = 2**26


def dirichlet_topics(n_topics: int, vocab_size: int, concentration: float = 1.0, seed: Seed = None) -> Floats:
    """Independent draws from a symmetric Dirichlet; a small concentration gives sparse topics."""
    n_topics, vocab_size = _check_sizes(n_topics, vocab_size, own_words=False)
    if check_number(concentration, "concentration") <= 0:
        raise ValueError(f"concentration must be positive, not {concentration}; block_topics are disjoint")
    return dirichlet.draw(np.full(vocab_size, float(concentration)), n_topics, generator(seed))


def block_topics(n_topics: int, vocab_size: int) -> Floats:
    """Each topic is uniform on a run of words of its own; the first runs take any spare words.

    >>> block_topics(2, 3).tolist()
    [[0.5, 0.5, 0.0], [0.0, 0.0, 1.0]]
    """
    n_topics, vocab_size = _check_sizes(n_topics, vocab_size, own_words=True)
    topics = np.zeros((n_topics, vocab_size))
    for topic, block in zip(topics, np.array_split(np.arange(vocab_size), n_topics), strict=True):
        topic[block] = 1 / len(block)
    return topics


def anchor_topics(
    n_topics: int,
    vocab_size: int,
    anchor_probability: float = 0.1,
    concentration: float = 1.0,
    seed: Seed = None,
) -> Floats:
    """Word k occurs in topic k alone, with `anchor_probability`; the other words are Dirichlet."""
    n_topics, vocab_size = _check_sizes(n_topics, vocab_size, own_words=True)
    if check_number(anchor_probability, "anchor_probability", 0, 1) == 0:
        raise ValueError("anchor_probability must be positive: an anchor has to occur")
    if vocab_size == n_topics:
        raise ValueError(f"vocab_size must exceed n_topics={n_topics}, to leave a word that is no anchor")
    shared = dirichlet_topics(n_topics, vocab_size - n_topics, concentration, seed)
    return np.hstack([anchor_probability * np.eye(n_topics), (1 - anchor_probability) * shared])


def separated_topics(n_topics: int, vocab_size: int, separation: float) -> Floats:
    """(1 − separation)·uniform + separation·blocks: identical topics at 0, disjoint ones at 1."""
    blocks = block_topics(n_topics, vocab_size)
    separation = check_number(separation, "separation", 0, 1)
    return np.asarray((1 - separation) / blocks.shape[1] + separation * blocks)


def _check_sizes(n_topics: int, vocab_size: int, own_words: bool) -> tuple[int, int]:
    n_topics, vocab_size = check_integer(n_topics, "n_topics", 1), check_integer(vocab_size, "vocab_size", 1)
    if own_words and vocab_size < n_topics:
        raise ValueError(f"vocab_size={vocab_size} is too small to give each of {n_topics} topics its own word")
    if n_topics * vocab_size > _MOST_ENTRIES:
        raise ValueError(
            f"n_topics={n_topics} with vocab_size={vocab_size}: too large, since topics may have at most "
            f"{_MOST_ENTRIES:,} entries"
        )
    return n_topics, vocab_size
