"""Turn uniform numbers into documents."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from topicsim.data import Floats, Ints, Rows
from topicsim.kernels.compiling import kernel


def _lowest_bit(typing: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(types.boolean, False))

    return types.int64(types.int64), emit


lowest_bit = intrinsic(_lowest_bit)


@kernel
def invert(cumulative: Floats, uniforms: Floats, words: Ints) -> None:
    """`searchsorted(cumulative, uniforms, "right")`, started from a table so that it takes about one step."""
    n_cells = 1
    while n_cells < min(8 * len(cumulative), len(uniforms) // 4):
        n_cells *= 2
    guide, word = np.empty(n_cells, np.int32), 0
    for cell in range(n_cells):
        while cumulative[word] <= cell / n_cells:
            word += 1
        guide[cell] = word
    for token, uniform in enumerate(uniforms):
        cell = int(uniform * n_cells)
        low, high = guide[cell], guide[cell + 1] if cell + 1 < n_cells else len(cumulative) - 1
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if cumulative[middle] <= uniform else (low, middle)
        words[token] = low


@kernel
def tally(topic_counts: Ints, starts: Ints, words: Ints, vocab_size: int) -> Rows:
    """Deal out the words, of which topic k's begin at `starts[k]`, and count each document's in order.

    The words seen are bits, under a second level of bits that says where to look, so nothing is sorted.
    """
    n_docs, n_topics = topic_counts.shape
    room = min(topic_counts.sum(), n_docs * vocab_size)
    docs = Rows(np.zeros(n_docs + 1, np.int64), np.empty(room, np.int64), np.empty(room, np.int64))
    seen = np.zeros(vocab_size, np.int64)
    bits, blocks = np.zeros(vocab_size // 64 + 1, np.int64), np.zeros(vocab_size // 4096 + 1, np.int64)
    starts, entry = starts.copy(), 0
    for row in range(n_docs):
        for k in range(n_topics):
            for token in range(starts[k], starts[k] + topic_counts[row, k]):
                word = words[token]
                seen[word] += 1
                bits[word >> 6] |= 1 << (word & 63)
                blocks[word >> 12] |= 1 << ((word >> 6) & 63)
            starts[k] += topic_counts[row, k]
        for block in range(len(blocks)):
            outer, blocks[block] = blocks[block], 0
            while outer:
                cell = 64 * block + lowest_bit(outer)
                outer, inner, bits[cell] = outer & (outer - 1), bits[cell], 0
                while inner:
                    word = 64 * cell + lowest_bit(inner)
                    docs.words[entry], docs.counts[entry], seen[word] = word, seen[word], 0
                    inner, entry = inner & (inner - 1), entry + 1
        docs.offsets[row + 1] = entry
    return Rows(docs.offsets, docs.words[:entry], docs.counts[:entry])
