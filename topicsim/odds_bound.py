"""The largest g* that LDA can give views of two lengths, whatever its topics."""

from functools import lru_cache

import numpy as np

from topicsim.cost import Cost
from topicsim.data import Floats

_PER_SPLIT, _PER_CELL = 0.3, 20.0


def cost(n_topics: int, x_length: int, z_length: int) -> Cost:
    cells = float(min((x_length + 1) * (z_length + 1), 10**100))
    return Cost(_PER_CELL * n_topics * cells + _PER_SPLIT * max(n_topics - 2, 0) * cells**2 / 4, 32 * cells)


@lru_cache(maxsize=64)
def log_bound(alpha: tuple[float, ...], x_length: int, z_length: int) -> float:
    """The log of the largest E[θ^(a+b)]/(E[θ^a]·E[θ^b]) with Σa = x_length and Σb = z_length.

    g* is a weighted mean of those ratios, and equals one of them if no two topics share a word. The ratio has a
    factor for each topic, so the best split of (i, j) words among the topics so far gives that among one more.
    """
    from topicsim.kernels.splits import best_splits

    x_length, z_length = sorted((x_length, z_length))
    gains = (_log_gains(concentration, x_length, z_length) for concentration in alpha)
    best = next(gains)
    for _ in range(len(alpha) - 2):
        best = best_splits(best, next(gains))
    largest = (best + next(gains)[::-1, ::-1]).max()
    return float(largest - _log_gains(sum(alpha), x_length, z_length)[-1, -1])


def _log_gains(concentration: float, x_length: int, z_length: int) -> Floats:
    """[a, b]: log (α)_(a+b)/((α)_a·(α)_b), which is Σ_(i<b) log(1 + a/(α + i))."""
    result = np.zeros((x_length + 1, z_length + 1))
    steps = np.log1p(np.arange(x_length + 1)[:, None] / (concentration + np.arange(z_length)))
    np.cumsum(steps, axis=1, out=result[:, 1:])
    return result
