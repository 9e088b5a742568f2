"""View lengths, sampled corpora, and the drawing of words."""

import copy
import math
from array import array
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import sparse

from topicsim.data import Counts, CsrArrays, Floats, Ints, check_integer, chunks
from topicsim.limits import in_pieces, require_memory
from topicsim.parameters import check_number

_TOKEN_COST = 10.0
_TOKENS_AT_ONCE, _SKIPPED_AT_ONCE = 2**21, 2**15
_MOST_TOKENS = 1e11  # about half an hour


@dataclass(frozen=True)
class Poisson:
    """A random view length, independent of θ and of the other view's length. It can be 0.

    Parameters
    ----------
    mean : float
        The mean number of words.
    """

    mean: float

    def __post_init__(self) -> None:
        check_number(self.mean, "Poisson mean", low=0)


Length: TypeAlias = int | Poisson


@dataclass(frozen=True, eq=False)
class Corpus:
    """Sampled documents, each in two views.

    Attributes
    ----------
    x, z : scipy.sparse.csr_array of shape (N, V)
        The word counts of the two views.
    theta : ndarray of shape (N, K)
        The topic proportions that made them.
    y : ndarray of shape (N,) or None
        The labels, if the documents come from a `Problem`.
    """

    x: Counts
    z: Counts
    theta: Floats
    y: Floats | None = None


def check_lengths(lengths: tuple[Length, Length]) -> tuple[Length, Length]:
    try:
        first, second = lengths
    except (TypeError, ValueError):
        raise ValueError(f"lengths must be a pair, one for each view, not {lengths!r}") from None
    first, second = (n if isinstance(n, Poisson) else check_integer(n, "each of lengths") for n in (first, second))
    return first, second


def chance_of_a_word(length: Length) -> float:
    """The probability that a view is not empty."""
    return -math.expm1(-length.mean) if isinstance(length, Poisson) else float(length > 0)


def mean_length(length: Length) -> float:
    return float(min(length.mean if isinstance(length, Poisson) else length, 1e100))


def require_few_words(n_docs: int, length: Length) -> None:
    if mean_length(length) > _MOST_TOKENS / min(max(n_docs, 1), 1e100):
        raise ValueError(
            f"n_docs={n_docs} with lengths of {length}: too large, since words are drawn one by one "
            f"and that is over {_MOST_TOKENS:.0e} of them"
        )


def draw_view(theta: Floats, topics: Floats, length: Length, rng: np.random.Generator) -> Counts:
    """One view for each row of θ: topic counts first, then the words, of which only a block is held at a time."""
    n_docs, vocab_size = len(theta), topics.shape[1]
    require_few_words(n_docs, length)
    sizes = rng.poisson(length.mean, n_docs) if isinstance(length, Poisson) else np.full(n_docs, length)
    if not sizes.any():
        return sparse.csr_array((n_docs, vocab_size), dtype=np.int64)
    topic_counts: Ints = rng.multinomial(sizes, theta)
    # Each block has to accumulate every topic's probabilities again, so it has at least as many words as those.
    start, ends, block = 0, np.cumsum(sizes), max(_TOKENS_AT_ONCE, topics.size)
    streams = [rng] * len(topics) if ends[-1] <= block else _topic_streams(rng, topic_counts.sum(axis=0), block)
    # These grow in place, where joining the blocks at the end would hold every count twice.
    offsets, words, counts = array("q", [0]), array("q"), array("q")
    while start < n_docs:
        stop = max(int(np.searchsorted(ends, ends[start] - sizes[start] + block, "right")), start + 1)
        draw = _draw_long_document if sizes[start] > block else _draw_block
        for piece in draw(topic_counts[start:stop], topics, streams):
            offsets.frombytes((len(words) + piece.offsets[1:]).tobytes())
            words.frombytes(piece.words.view(np.uint8).data)
            counts.frombytes(piece.counts.view(np.uint8).data)
        require_memory(f"n_docs={n_docs} with lengths of {length}", 16 * len(words) * n_docs / stop)
        start = stop
    arrays = tuple(np.frombuffer(each, np.int64) for each in (counts, words, offsets))
    return sparse.csr_array(arrays, shape=(n_docs, vocab_size))


def _topic_streams(rng: np.random.Generator, totals: Ints, block: int) -> list[np.random.Generator]:
    """A copy of `rng` for each topic, at the start of that topic's random numbers. `rng` is left after the last.

    A seed's numbers go to all the words of topic 0, then to those of topic 1, and so on. With these copies, documents
    that are drawn in blocks are the same as those that are drawn at once.
    """
    streams, passed = [], np.empty(min(block, _SKIPPED_AT_ONCE))
    for total in totals.tolist():
        streams.append(copy.deepcopy(rng))
        for part in chunks(total, len(passed)):
            rng.random(out=passed[: part.stop - part.start])
    return streams


def _draw_block(topic_counts: Ints, topics: Floats, streams: list[np.random.Generator]) -> list[CsrArrays]:
    from topicsim.kernels import multinomial as kernels

    totals = topic_counts.sum(axis=0)
    uniforms, starts = np.empty(totals.sum()), np.cumsum(totals) - totals
    words = uniforms.view(np.int64)  # each word takes the place of its uniform number
    # Every random number is drawn here, so the documents do not depend on the number of threads.
    for k in np.flatnonzero(totals):
        streams[k].random(out=uniforms[starts[k] : starts[k] + totals[k]])

    def draw(piece: slice) -> None:
        for k in piece.start + np.flatnonzero(totals[piece]):
            cumulative, tokens = np.cumsum(topics[k]), slice(starts[k], starts[k] + totals[k])
            kernels.invert(cumulative / cumulative[-1], uniforms[tokens], words[tokens])

    def count(piece: slice) -> CsrArrays:
        before = topic_counts[: piece.start].sum(axis=0)
        return kernels.tally(topic_counts[piece], starts + before, words, topics.shape[1])

    in_pieces(draw, len(topics), _TOKEN_COST * len(words) / len(topics))
    return in_pieces(count, len(topic_counts), _TOKEN_COST * len(words) / len(topic_counts))


def _draw_long_document(topic_counts: Ints, topics: Floats, streams: list[np.random.Generator]) -> list[CsrArrays]:
    """A document that is longer than a block, as the sum of shorter ones."""
    counts = np.zeros(topics.shape[1], np.int64)
    for k, total in enumerate(topic_counts[0].tolist()):
        for part in chunks(total, _TOKENS_AT_ONCE):
            (found,) = _draw_block(np.array([[part.stop - part.start]]), topics[k : k + 1], streams[k : k + 1])
            counts[found.words] += found.counts
    words = np.flatnonzero(counts)
    return [CsrArrays(np.array([0, len(words)]), words, counts[words])]
