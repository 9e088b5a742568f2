"""A number that knows whether it is exact."""

import math
from dataclasses import dataclass

import numpy as np

from topicsim.data import Floats


@dataclass(frozen=True)
class Estimate:
    """A population quantity: exact up to round-off, or the mean of `n_samples` independent values.

    A Monte Carlo value can have `stderr` 0 by chance, so ask `exact`. Sums and differences add the
    standard errors, which is safe however the terms are correlated.
    """

    value: float
    stderr: float = 0.0
    n_samples: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "value", float(self.value))
        object.__setattr__(self, "stderr", float(self.stderr))
        if math.isnan(self.value) or math.isnan(self.stderr):
            raise ValueError("a population quantity came out as NaN: the odds or the labels overflow float64")

    @classmethod
    def mean_of(cls, samples: Floats) -> "Estimate":
        """The mean of independent samples, with its standard error."""
        if len(samples) < 2:
            raise ValueError(f"a standard error needs at least 2 samples, not {len(samples)}")
        spread = np.std(samples, ddof=1) if np.isfinite(samples).all() else math.inf
        return cls(float(np.mean(samples)), float(spread) / math.sqrt(len(samples)), len(samples))

    @property
    def exact(self) -> bool:
        return self.n_samples == 0 and self.stderr == 0

    def __float__(self) -> float:
        return self.value

    def __str__(self) -> str:
        return f"{self.value:.6g}" + ("" if self.exact else f" ± {self.stderr:.2g}")

    def __add__(self, other: "Estimate") -> "Estimate":
        fewest = min((term.n_samples for term in (self, other) if term.n_samples), default=0)
        return Estimate(self.value + other.value, self.stderr + other.stderr, fewest)

    def __sub__(self, other: "Estimate") -> "Estimate":
        return self + other * -1

    def __mul__(self, factor: float) -> "Estimate":
        return Estimate(self.value * factor, self.stderr * abs(factor), self.n_samples)

    __rmul__ = __mul__

    def __truediv__(self, divisor: float) -> "Estimate":
        return self * (1 / divisor)
