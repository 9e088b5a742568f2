"""First factors for the word critic, from which words occur together."""

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse

from contrastive.word_model.kernels import Singles
from topicsim.data import Counts, doc_lengths

_MOST_RANK, _SPARE_DIRECTIONS, _POWER_STEPS = 40, 8, 3
# Training multiplies the factors, so one that started at 0 would stay there.
_LEAST_FACTOR = 0.01


def first_factors(docs: Counts, rng: np.random.Generator) -> Singles:
    """(vocab_size, rank): the odds of each word at each corner of the cloud of documents."""
    lengths, totals = doc_lengths(docs), docs.sum(axis=0)
    scaled = (docs @ sparse.diags_array(1 / np.sqrt(np.maximum(totals, 1)))).astype(np.float32)
    places = scaled @ _shared_directions(scaled, totals > 0, rng)
    # A short document may lie far out by chance alone, so it is pulled in.
    places = places / np.maximum(lengths, lengths.mean())[:, None]
    # Pivoting takes, each time, the document that is farthest from the span of those already taken.
    corners = linalg.qr(places.T, mode="r", pivoting=True)[1][: places.shape[1]]
    shares = places @ linalg.pinv(places[corners])
    rates = (docs.T @ shares) @ linalg.pinv(shares.T @ (shares * lengths[:, None]))
    frequencies = totals / totals.sum()
    factors = np.maximum(rates / np.where(totals > 0, frequencies, 1)[:, None], _LEAST_FACTOR)
    factors /= frequencies @ factors
    factors[totals == 0] = 1
    return np.ascontiguousarray(factors, dtype=np.float32)


def _shared_directions(scaled: Counts, seen: NDArray[np.bool_], rng: np.random.Generator) -> Singles:
    """Eigenvectors of the odds between two words of a document, down to the largest gap in their eigenvalues."""

    def apply(basis: Singles) -> Singles:
        # The second term takes out each token's pair with itself.
        return np.asarray(scaled.T @ (scaled @ basis) - seen[:, None] * basis)

    basis = rng.standard_normal((len(seen), _MOST_RANK + _SPARE_DIRECTIONS), dtype=np.float32)
    for _ in range(_POWER_STEPS):
        basis = linalg.qr(apply(basis), mode="economic")[0]
    values, vectors = linalg.eigh(basis.T @ apply(basis))
    values, vectors = values[::-1], vectors[:, ::-1]
    # Noise spreads about 0, so the lowest eigenvalue gives its size. The first is always that of ĝ = 1.
    sizes = np.maximum(values, max(-values[-1], 1e-4 * values[0]))[1 : _MOST_RANK + 1]
    rank = 2 + int(np.argmax(sizes[:-1] / sizes[1:]))
    return np.asarray(basis @ vectors[:, :rank])
