"""Collapsed Gibbs sampling of the topics of each document's words, with the topics themselves known."""

import numpy as np

from topicsim.data import Floats, Ints
from topicsim.kernels.compiling import kernel


@kernel
def mean_counts(
    words: Ints, offsets: Ints, likelihood: Floats, alpha: Floats, n_sweeps: int, rng: np.random.Generator
) -> Floats:
    """Each document's expected number of words from each topic. `likelihood` is (V, K).

    The first fifth of the sweeps are left out. The rest add each word's chances, which vary less than its draw.
    """
    n_topics, burn_in = len(alpha), n_sweeps // 5
    means, chances = np.zeros((len(offsets) - 1, n_topics)), np.empty(n_topics)
    for doc in range(len(means)):
        own = words[offsets[doc] : offsets[doc + 1]]
        chosen, counts = np.empty(len(own), np.int64), np.zeros(n_topics)
        for sweep in range(n_sweeps):
            for place in range(len(own)):
                word, total = own[place], 0.0
                if sweep:
                    counts[chosen[place]] -= 1
                for k in range(n_topics):
                    # A flat prior in the first sweep, so that the first words do not decide for the rest.
                    chances[k] = likelihood[word, k] * (counts[k] + (alpha[k] if sweep else 1.0))
                    total += chances[k]
                point, topic, reached = total * rng.random(), 0, 0.0
                for k in range(n_topics - 1):
                    reached += chances[k]
                    topic += reached <= point
                chosen[place] = topic
                counts[topic] += 1
                if sweep >= burn_in:
                    share = 1 / (total * (n_sweeps - burn_in))
                    for k in range(n_topics):
                        means[doc, k] += chances[k] * share
    return means
