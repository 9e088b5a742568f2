"""Where documents lie among the directions in which words occur together. Both starts are built on this."""

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse

from topicsim.data import Counts, Ints

MOST_RANK = 40
_SPARE_DIRECTIONS = 8


def places_of(docs: Counts, rng: np.random.Generator, n_steps: int, most_rank: int = MOST_RANK) -> NDArray[np.float32]:
    """(n_docs, rank): the sum of each document's words in those directions, whose number estimates that of topics.

    They are found by `n_steps` of power iteration.
    """
    totals = docs.sum(axis=0)
    scaled = (docs @ sparse.diags_array(1 / np.sqrt(np.maximum(totals, 1)))).astype(np.float32)
    return np.asarray(scaled @ _shared_directions(scaled, totals > 0, rng, n_steps, most_rank))


def corners_of(places: NDArray[np.floating]) -> Ints:
    """The rows at the corners of a cloud: pivoting takes, each time, the farthest from the span of those taken."""
    return np.asarray(linalg.qr(places.T, mode="r", pivoting=True)[1][: places.shape[1]])


def _shared_directions(
    scaled: Counts, seen: NDArray[np.bool_], rng: np.random.Generator, n_steps: int, most_rank: int
) -> NDArray[np.float32]:
    """Eigenvectors of the odds between two words of a document, down to the largest gap in their eigenvalues."""

    def apply(basis: NDArray[np.float32]) -> NDArray[np.float32]:
        # The second term takes out each token's pair with itself.
        return np.asarray(scaled.T @ (scaled @ basis) - seen[:, None] * basis)

    basis = rng.standard_normal((len(seen), most_rank + _SPARE_DIRECTIONS), dtype=np.float32)
    for _ in range(n_steps):
        basis = linalg.qr(apply(basis), mode="economic")[0]
    values, vectors = linalg.eigh(basis.T @ apply(basis))
    values, vectors = values[::-1], vectors[:, ::-1]
    # Noise spreads about 0, so the lowest eigenvalue gives its size. The first is always that of ĝ = 1.
    sizes = np.maximum(values, max(-values[-1], 1e-4 * values[0]))[1 : most_rank + 1]
    rank = 2 + int(np.argmax(sizes[:-1] / sizes[1:])) if len(sizes) > 1 else 2
    return np.asarray(basis @ vectors[:, :rank])
