"""A step of the dynamic programme for LDA's largest odds."""

import math

import numpy as np

from topicsim.data import Floats
from topicsim.kernels.compiling import kernel


@kernel
def best_splits(first: Floats, second: Floats) -> Floats:
    """[i, j]: the largest first[i − a, j − b] + second[a, b]."""
    n_rows, n_columns = first.shape
    best = np.full(first.shape, -math.inf)
    for i in range(n_rows):
        for a in range(i + 1):
            for b in range(n_columns):
                gain, source, target = second[a, b], first[i - a], best[i, b:]
                for j in range(n_columns - b):
                    target[j] = max(target[j], source[j] + gain)
    return best
