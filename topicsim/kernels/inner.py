"""Sums of exponentials that are too small for a matrix product in float64."""

import math

import numpy as np

from topicsim.data import Floats
from topicsim.kernels.compiling import kernel
from topicsim.kernels.vectors import LANES, add, any_above, exp, filled, larger, load, store, subtract

# Terms this far under the largest change no digit.
_NEGLIGIBLE = -45.0


def tiled(right: Floats) -> Floats:
    """Row tile·width + k has entry k of LANES rows of `right`."""
    padded = np.pad(right, ((0, -len(right) % LANES), (0, 0)), constant_values=-math.inf)
    return np.array(padded.reshape(-1, LANES, right.shape[1]).transpose(0, 2, 1), order="C").reshape(-1, LANES)


@kernel
def shifted_sums(left: Floats, tiles: Floats, sums: Floats, shifts: Floats) -> None:
    """Σ_k exp(left[i, k] + right[j, k]) = sums[i, j]·exp(shifts[i, j]), with both in rows of LANES."""
    width = left.shape[1]
    n_tiles, negligible = len(tiles) // width, filled(_NEGLIGIBLE)
    for row in range(len(left)):
        for tile in range(n_tiles):
            top, total = filled(-math.inf), filled(1e-300)
            for k in range(width):
                top = larger(add(filled(left[row, k]), load(tiles, tile * width + k)), top)
            for k in range(width):
                gap = subtract(add(filled(left[row, k]), load(tiles, tile * width + k)), top)
                # Where every term is −inf the gap is NaN, which both tests pass over, and the shift decides.
                if any_above(gap, negligible):
                    total = add(total, exp(larger(gap, filled(-700.0))))
            store(sums, row * n_tiles + tile, total)
            store(shifts, row * n_tiles + tile, top)
