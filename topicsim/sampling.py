"""View lengths, sampled corpora, and the drawing of words."""

import math
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from topicsim.data import Counts, Floats, Ints, check_integer, tally
from topicsim.parameters import check_number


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
    n_docs, vocab_size = len(theta), topics.shape[1]
    sizes = rng.poisson(length.mean, n_docs) if isinstance(length, Poisson) else np.full(n_docs, length)
    topic_counts: Ints = rng.multinomial(sizes, theta)
    owners = [np.repeat(np.arange(n_docs), column) for column in topic_counts.T]
    words = [rng.choice(vocab_size, len(owner), p=topic) for owner, topic in zip(owners, topics, strict=True)]
    return tally(np.concatenate(owners), np.concatenate(words), (n_docs, vocab_size))


def _check_length(length: Length) -> Length:
    return length if isinstance(length, Poisson) else check_integer(length, "each of lengths")
