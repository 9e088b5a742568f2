"""First factors for the word critic, from which words occur together."""

import numpy as np
from scipy import linalg

from contrastive.spectrum import corners_of, places_of
from contrastive.word_model.kernels import Singles
from topicsim.data import Counts, doc_lengths

_POWER_STEPS = 3
# Training multiplies the factors, so one that started at 0 would stay there.
_LEAST_FACTOR = 0.01


def first_factors(docs: Counts, rng: np.random.Generator) -> Singles:
    """(vocab_size, rank): the odds of each word at each corner of the cloud of documents."""
    lengths, totals = doc_lengths(docs), docs.sum(axis=0)
    # A short document may lie far out by chance alone, so it is pulled in.
    places = places_of(docs, rng, _POWER_STEPS) / np.maximum(lengths, lengths.mean())[:, None]
    shares = places @ linalg.pinv(places[corners_of(places)])
    rates = (docs.T @ shares) @ linalg.pinv(shares.T @ (shares * lengths[:, None]))
    frequencies = totals / totals.sum()
    factors = np.maximum(rates / np.where(totals > 0, frequencies, 1)[:, None], _LEAST_FACTOR)
    factors /= frequencies @ factors
    factors[totals == 0] = 1
    return np.ascontiguousarray(factors, dtype=np.float32)
