"""The sums of a redundancy sweep in a bare numpy loop, for sweep_speed.py: python sweep_baseline.py RESULTS OUT

It makes as many draws as each cell of the sweep did, a whole attempt at a time, and fits each set of
landmarks once for each ε. It has no intervals, no verdicts, no checks of input and no store.
"""

import csv
import sys
from collections.abc import Iterator
from itertools import groupby

import numpy as np

from topicsim import Table, with_redundancy

BATCH = 128


class Sums:
    def __init__(self, table: Table) -> None:
        self.p_z, self.f_z, self.floor = table.p_z, table.f_z, table.eps_x().value
        self.features, self.target = np.sqrt(table.p_x)[:, None] * table.odds(), np.sqrt(table.p_x) * table.f_x
        terms = self.features * self.f_z
        self.deviations = (terms - (terms @ self.p_z)[:, None]).T
        squares = (self.deviations**2).sum(axis=1)
        self.tilt = 0.5 + 0.5 * squares / (self.p_z @ squares)
        self.bits = 2 ** np.arange(len(self.p_z))
        self.fits = np.full(2 ** len(self.p_z), np.nan)

    def risks(self, size: int, n_draws: int, rng: np.random.Generator) -> tuple[float, float]:
        counts = rng.multinomial(size, self.p_z, n_draws)
        sets = (counts > 0) @ self.bits
        if len(new := np.unique(sets[np.isnan(self.fits[sets])])):
            unit = self.features / np.abs(self.features).max(axis=0)
            left, singular, _ = np.linalg.svd(unit * (new[:, None, None] & self.bits > 0))
            kept = singular > 1e-12 * np.linalg.norm(singular, axis=1, keepdims=True)
            self.fits[new] = self.floor + ((self.target @ left) ** 2 * ~kept).sum(axis=1)
        plug_in = self.floor + (((counts * self.f_z / size) @ self.features.T - self.target) ** 2).sum(axis=1)
        return self.fits[sets].mean(), plug_in.mean()

    def spread(self, size: int, n_draws: int, rng: np.random.Generator) -> float:
        """One landmark of each draw is tilted towards large terms, and the draw is weighted back."""
        counts, tilted = rng.multinomial(size - 1, self.p_z, n_draws), self.p_z * self.tilt
        counts[np.arange(n_draws), rng.choice(len(tilted), n_draws, p=tilted / tilted.sum())] += 1
        shares = counts / size
        return (((shares @ self.deviations) ** 2).sum(axis=1) / (shares @ self.tilt)).mean()


def attempts(first: int, last: int) -> Iterator[int]:
    while first <= last:
        yield first
        first *= 4


if __name__ == "__main__":
    rng, found = np.random.default_rng(0), []
    with open(sys.argv[1], encoding="utf-8") as file:
        for eps, cells in groupby(csv.DictReader(file), lambda cell: float(cell["eps"])):
            sums = Sums(with_redundancy(eps, "lda").table(merge=True))
            for cell in cells:
                size = int(cell["n_landmarks"])
                for n_draws in attempts(int(cell["n_draws"]), int(cell["best_linear_risk_samples"])):
                    best, _ = sums.risks(size, n_draws, rng)
                for n_batches in attempts(BATCH, int(cell["plug_in_excess_samples"])):
                    spread = sums.spread(size, n_batches * BATCH, rng)
                found.append((best, spread))
    np.savetxt(sys.argv[2], found, delimiter=",", header="best_linear_risk,plug_in_excess", comments="")
