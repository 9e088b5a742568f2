"""Gibbs sweeps over the topics of a document's words, with θ integrated out, for LANES documents at once."""

import numpy as np

from topicsim.data import Floats
from topicsim.kernels.compiling import kernel
from topicsim.kernels.vectors import LANES, add, filled, is_at_most, is_equal, load, multiply_add, store, subtract


@kernel
def sweep(factors: Floats, chosen: Floats, priors: Floats, rng: np.random.Generator, out: Floats) -> None:
    """Each row of `priors` is the α of one sweep, which goes through the words forwards and then backwards.

    Row i·K + k of `factors` is the probability of word i in topic k, and row i of `chosen` is its topic. K stands for
    none, which a word of no probability keeps. `out` gets the counts of the topics after each of the last sweeps.
    """
    n_words, (n_sweeps, n_topics) = len(chosen), priors.shape
    counts, cumulative, uniforms = np.zeros((n_topics, LANES)), np.empty((n_topics, LANES)), np.empty((1, LANES))
    for word in range(n_words):
        for k in range(n_topics):
            store(counts, k, add(load(counts, k), is_equal(load(chosen, word), filled(float(k)))))
    for index in range(n_sweeps):
        for step in range(2 * n_words - 1):
            word = min(step, 2 * n_words - 2 - step)
            for lane in range(LANES):
                uniforms[0, lane] = rng.random()
            topic, total = load(chosen, word), filled(0.0)
            for k in range(n_topics):
                others = subtract(load(counts, k), is_equal(topic, filled(float(k))))
                total = multiply_add(add(others, filled(priors[index, k])), load(factors, word * n_topics + k), total)
                store(counts, k, others)
                store(cumulative, k, total)
            point, topic, passed = multiply_add(total, load(uniforms, 0), filled(0.0)), filled(0.0), filled(1.0)
            for k in range(n_topics):
                passed_before, passed = passed, is_at_most(load(cumulative, k), point)
                store(counts, k, add(load(counts, k), subtract(passed_before, passed)))
                topic = add(topic, passed)
            store(chosen, word, topic)
        kept = index - (n_sweeps - len(out))
        if kept >= 0:
            for k in range(n_topics):
                store(out[kept], k, load(counts, k))
