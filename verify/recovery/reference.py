"""What can be recovered by one who is given the true topics and prior."""

import numpy as np

from topicsim import LDA, TopicModel
from topicsim.data import Counts, Floats, doc_lengths
from verify.recovery.gibbs import mean_counts

N_SWEEPS = 100


def posterior_mean(model: TopicModel, x: Counts, rng: np.random.Generator, n_sweeps: int = N_SWEEPS) -> Floats:
    """E[θ | x]: exact for a single topic, and under LDA, where no exact route reaches, a Gibbs estimate."""
    if not isinstance(model, LDA):
        return model.posterior_mean(x)
    lengths = doc_lengths(x)
    words, offsets = np.repeat(x.indices.astype(np.int64), x.data), np.append(0, np.cumsum(lengths))
    counts = mean_counts(words, offsets, model.topics.T.copy(), model.alpha.copy(), n_sweeps, rng)
    return np.asarray((counts + model.alpha) / (lengths + model.alpha.sum())[:, None])
