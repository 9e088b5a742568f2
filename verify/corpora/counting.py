"""From texts to counts, and from one vocabulary to another."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import count

import numpy as np
from scipy import sparse

from topicsim.data import Counts, Ints, check_integer
from verify.corpora import limits
from verify.corpora.tokens import tokenise


def count_words(texts: Iterable[str]) -> tuple[Counts, tuple[str, ...]]:
    """Counts of every word that occurs, and those words in sorted order."""
    ids: defaultdict[str, int] = defaultdict(count().__next__)
    columns, values, offsets = array("i"), array("i"), array("q", [0])
    for text in texts:
        bag = Counter(tokenise(text))
        columns.extend(map(ids.__getitem__, bag))
        values.extend(bag.values())
        offsets.append(len(columns))
        limits.check(len(ids), limits.VOCABULARY, "different words")
    words = tuple(sorted(ids))
    ranks = np.argsort(np.array([ids[word] for word in words], dtype=np.int64))
    shape = len(offsets) - 1, len(words)
    counts = sparse.csr_array((np.array(values, np.int64), ranks[np.asarray(columns)], np.array(offsets)), shape=shape)
    counts.sort_indices()
    return counts, words


def recount(counts: Counts, words: Sequence[str], vocabulary: Sequence[str]) -> Counts:
    """The same documents with the columns of `vocabulary`. Other words are left out."""
    ids = {word: column for column, word in enumerate(vocabulary)}
    targets = np.array([ids.get(word, -1) for word in words], dtype=np.int64)
    entries = counts.tocoo()
    columns = targets[entries.col]
    known = columns >= 0
    shape = counts.shape[0], len(vocabulary)
    return sparse.csr_array((entries.data[known], (entries.row[known], columns[known])), shape=shape)


def common_words(counts: Counts, words: Sequence[str], min_count: int, max_words: int | None) -> tuple[str, ...]:
    """The `max_words` commonest of the words seen `min_count` times, in their own order."""
    totals: Ints = counts.sum(axis=0)
    commonest = np.argsort(-totals, kind="stable")[: check_size(min_count, max_words)[1]]
    kept = np.sort(commonest[totals[commonest] >= min_count])
    if not len(kept):
        raise ValueError(f"no word occurs {min_count} times: lower --min-count" if totals.any() else "has no words")
    return tuple(words[column] for column in kept)


def check_size(min_count: object, max_words: object) -> tuple[int, int | None]:
    most = None if max_words is None else check_integer(max_words, "max_words", minimum=1)
    return check_integer(min_count, "min_count", minimum=1), most
