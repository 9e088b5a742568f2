"""The entries of a product of exponentials that were too small for float64."""

import math

import numpy as np
from numpy.typing import NDArray

from topicsim.data import Floats
from topicsim.kernels.compiling import kernel

# A term this far under the largest changes no digit.
_NEGLIGIBLE = 40.0


@kernel
def redo(left: Floats, right: Floats, doubtful: NDArray[np.bool_], out: Floats) -> None:
    """out[i, j] = log Σ_k exp(left[i, k] + right[k, j]), where `doubtful`."""
    width, n_columns = right.shape
    best, second = np.empty(n_columns), np.empty(n_columns)
    for row in range(len(left)):
        count = 0
        for column in range(n_columns):
            count += doubtful[row, column]
        # One term usually decides the sum, and that is found much faster for a whole row.
        whole_row = 16 * count > n_columns
        if whole_row:
            best[:], second[:] = -math.inf, -math.inf
            for k in range(width):
                offset = left[row, k]
                for column in range(n_columns):
                    term, top, runner = offset + right[k, column], best[column], second[column]
                    lesser = term if term < top else top
                    best[column], second[column] = term if term > top else top, lesser if lesser > runner else runner
        for column in range(n_columns if count else 0):
            if not doubtful[row, column]:
                continue
            top = best[column] if whole_row else -math.inf
            for k in range(0 if whole_row else width):
                top = max(top, left[row, k] + right[k, column])
            if top > -math.inf and not (whole_row and second[column] < top - _NEGLIGIBLE):
                total = 0.0
                for k in range(width):
                    gap = left[row, k] + right[k, column] - top
                    if gap > -_NEGLIGIBLE:
                        total += math.exp(gap)
                top += math.log(total)
            out[row, column] = top
