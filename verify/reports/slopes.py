"""Log-log slopes along one axis of a sweep, with 95% intervals."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from topicsim.data import Floats
from verify.sweeps.columns import setting_name
from verify.sweeps.pooling import PLOTTED, have_own_errors, sides, subject_axis, varied_axes

# A quantity's column, its name, and the axes that it is fitted along.
_QUANTITIES = (
    ("plug_in_excess", "E[plug-in risk] − its value at M = ∞", ["n_landmarks"]),
    ("best_linear_risk", "E[best linear risk]", ["eps", "n_train"]),
    ("excess_cross_entropy", "Δ", ["n_train"]),
)
_ROUNDOFF = 1e-11


@dataclass(frozen=True)
class Slope:
    """`means` are the quantity's at each of `sizes`. Where there is no slope or no interval, `method` says why."""

    quantity: str
    axis: str
    setting: str
    sizes: Floats
    means: Floats
    method: str
    value: float = np.nan
    half_width: float = np.nan

    def local_range(self) -> tuple[float, float]:
        """The slopes between neighbouring points. If they differ much, the quantity is no power law."""
        if np.isnan(self.value) or len(self.sizes) < 3:
            return np.nan, np.nan
        local = np.diff(np.log(self.means)) / np.diff(np.log(self.sizes))
        return float(local.min()), float(local.max())


def fit_slopes(table: pd.DataFrame) -> list[Slope]:
    finished, varied = table[table["verdict"].notna()], varied_axes(table)
    slopes: list[Slope] = []
    for column, name, axes in _QUANTITIES:
        cells = finished.assign(value=finished[column], stderr=finished[f"{column}_stderr"])
        # Δ is the critic's: every claim and every M repeats it.
        others = [a for a in varied if column != "excess_cross_entropy" or a not in ("claim", "n_landmarks")]
        cells = cells.dropna(subset="value").drop_duplicates([*others, "seed"])
        slopes += [slope for axis in axes for slope in _along(cells, name, axis, others)]
    for statement, cells in sides(finished).groupby("statement", sort=False):
        if statement not in PLOTTED.values():
            cells = cells.assign(value=cells["left"], stderr=np.nan)
            for axis in ("n_landmarks", "eps", "n_train"):
                slopes += _along(cells, f"the left side of {statement}", axis, varied)
    return slopes


def _along(cells: pd.DataFrame, quantity: str, axis: str, varied: list[str]) -> Iterator[Slope]:
    others = [name for name in dict.fromkeys([subject_axis(cells), *varied]) if name != axis]
    for _, group in cells.dropna(subset=axis).groupby(others, dropna=False, sort=False):
        if group[axis].nunique() > 1:
            means = group.groupby(axis)["value"].mean()
            setting = setting_name(group.iloc[0], others)
            yield Slope(quantity, axis, setting, means.index.to_numpy(float), means.to_numpy(float), *_fit(group, axis))


def _fit(group: pd.DataFrame, axis: str) -> tuple[str, float, float]:
    """The least-squares slope of the means' logs. Its error is that of the means, to first order."""
    values = group.pivot(index="seed", columns=axis, values="value")
    means = values.mean().to_numpy(float)
    if not (np.isfinite(means) & (means > _ROUNDOFF)).all():
        return "no fit: a mean is 0, negative or infinite", np.nan, np.nan
    centred = np.log(values.columns.to_numpy(float))
    centred -= centred.mean()
    weights = centred / (centred @ centred)
    slope = float(weights @ np.log(means))
    if have_own_errors(group).all() and (group["stderr"] > 0).any():
        variances = group.groupby(axis)["stderr"].agg(lambda errors: (errors @ errors) / len(errors) ** 2)
        method, half_width = "cells' standard errors", ndtri(0.975) * np.sqrt((weights / means) ** 2 @ variances)
    elif len(values) < 2 or values.isna().any(axis=None):
        return "no interval: it needs 2 or more seeds, each at every point", slope, np.nan
    else:  # cells of one seed may share a critic, so only whole seeds are independent
        by_seed, n_seeds = values.to_numpy(float) @ (weights / means), len(values)
        method = f"spread of {n_seeds} seeds"
        half_width = stdtrit(n_seeds - 1, 0.975) * by_seed.std(ddof=1) / np.sqrt(n_seeds)
    if half_width < _ROUNDOFF:  # equal samples say nothing about what was not drawn
        return "no interval: the values have no spread", slope, np.nan
    return method, slope, float(half_width)
