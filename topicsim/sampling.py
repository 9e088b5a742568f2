"""View lengths, sampled corpora, and the drawing of words."""

import math
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import sparse

from topicsim.data import Counts, Floats, Ints, check_integer
from topicsim.parameters import check_number
from topicsim.rows import Rows
from topicsim.threads import in_pieces

_TOKEN_COST = 10.0


@dataclass(frozen=True)
class Poisson:
    """A random view length, independent of θ and of the other view's length. It can be 0."""

    mean: float

    def __post_init__(self) -> None:
        check_number(self.mean, "Poisson mean", low=0)


Length: TypeAlias = int | Poisson


@dataclass(frozen=True, eq=False)
class Corpus:
    """Documents in two views, with their topic proportions and, from a Problem, their labels."""

    x: Counts
    z: Counts
    theta: Floats
    y: Floats | None = None


def check_lengths(lengths: tuple[Length, Length]) -> tuple[Length, Length]:
    try:
        first, second = lengths
    except (TypeError, ValueError):
        raise ValueError(f"lengths must be a pair, one for each view, not {lengths!r}") from None
    return _check_length(first), _check_length(second)


def chance_of_a_word(length: Length) -> float:
    """The probability that a view is not empty."""
    return -math.expm1(-length.mean) if isinstance(length, Poisson) else float(length > 0)


def draw_view(theta: Floats, topics: Floats, length: Length, rng: np.random.Generator) -> Counts:
    """One view for each row of θ: topic counts first, then all the words of a topic at once."""
    from topicsim.kernels import words as kernels

    n_docs, vocab_size = len(theta), topics.shape[1]
    sizes = rng.poisson(length.mean, n_docs) if isinstance(length, Poisson) else np.full(n_docs, length)
    topic_counts: Ints = rng.multinomial(sizes, theta)
    totals = topic_counts.sum(axis=0)
    if not totals.any():
        return sparse.csr_array((n_docs, vocab_size), dtype=np.int64)
    # Every random number is drawn here, so the documents do not depend on the number of threads.
    uniforms, starts = rng.random(int(totals.sum())), np.cumsum(totals) - totals
    words = uniforms.view(np.int64)  # each word takes the place of its uniform number

    def draw(piece: slice) -> None:
        for k in piece.start + np.flatnonzero(totals[piece]):
            cumulative, tokens = np.cumsum(topics[k]), slice(starts[k], starts[k] + totals[k])
            kernels.invert(cumulative / cumulative[-1], uniforms[tokens], words[tokens])

    def count(piece: slice) -> Rows:
        return kernels.tally(topic_counts[piece], starts + before[piece.start], words, vocab_size)

    in_pieces(draw, len(topics), _TOKEN_COST * len(words) / len(topics))
    before = np.cumsum(topic_counts, axis=0) - topic_counts
    pieces = in_pieces(count, n_docs, _TOKEN_COST * len(words) / n_docs)
    offsets = np.cumsum(np.concatenate([[0], *(np.diff(piece.offsets) for piece in pieces)]))
    entries = np.concatenate([piece.counts for piece in pieces]), np.concatenate([piece.words for piece in pieces])
    return sparse.csr_array((*entries, offsets), shape=(n_docs, vocab_size))


def _check_length(length: Length) -> Length:
    return length if isinstance(length, Poisson) else check_integer(length, "each of lengths")
