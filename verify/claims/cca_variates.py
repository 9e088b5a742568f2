"""Population CCA of a table's word counts, and its best linear predictors. Both are centred: there is an intercept."""

from dataclasses import dataclass

import numpy as np

from topicsim import Table
from topicsim.data import Counts, Floats

# A combination of standardised counts with less variance than this is constant, as their sum is.
_LEAST_VARIANCE = 1e-12


@dataclass(frozen=True)
class View:
    """The canonical variates on each view, a column each, their correlations ρ, and b = E[Y·variate]."""

    variates: Floats
    correlations: Floats
    coefficients: Floats

    @property
    def disagreement(self) -> float:
        """Σ(1 − ρ_i)·b_i²."""
        return float((1 - self.correlations) @ self.coefficients**2)


def standardised(views: Counts, mass: Floats) -> Floats:
    """The counts that vary, with mean 0 and variance 1. Views that never occur get 0."""
    counts = views[:, np.unique(views.indices)].toarray().astype(np.float64)
    counts = counts[:, np.ptp(counts[mass > 0], axis=0) > 0]
    # Measured from the commonest view first, so that a count that is nearly constant keeps its digits.
    counts -= counts[mass.argmax()]
    centred = np.where(mass[:, None] > 0, counts - mass @ counts, 0.0)
    return np.asarray(centred / np.sqrt(mass @ centred**2))


def canonical_views(table: Table) -> tuple[View, View]:
    """Whiten each view, then rotate both by the SVD of their covariance. A variate with no partner has ρ = 0."""
    x, z = _whitened(table.x_views, table.p_x), _whitened(table.z_views, table.p_z)
    left, shared, right = np.linalg.svd(x.T @ table.joint @ z)

    def view(variates: Floats, weighted_label: Floats) -> View:
        correlations = np.pad(np.minimum(shared, 1), (0, variates.shape[1] - len(shared)))
        return View(variates, correlations, weighted_label @ variates)

    mean = table.label_mean().value
    return view(x @ left, table.p_x * (table.f_x - mean)), view(z @ right.T, table.p_z * (table.f_z - mean))


def linear_risk(table: Table, features: Floats) -> float:
    """The risk of the best linear predictor from features of X, by least squares."""
    return table.linear_fit(np.column_stack([np.ones(len(features)), features]), precision=_LEAST_VARIANCE**0.5).risk


def joint_linear_risk(table: Table) -> tuple[float, float]:
    """The risk of the best linear predictor from both views' counts, and the condition number of that fit."""
    x, z = standardised(table.x_views, table.p_x), standardised(table.z_views, table.p_z)
    cross = x.T @ table.joint @ z
    values, vectors = np.linalg.eigh(np.block([[(x.T * table.p_x) @ x, cross], [cross.T, (z.T * table.p_z) @ z]]))
    kept = values > _LEAST_VARIANCE * values.max(initial=0)
    values, vectors = values[kept], vectors[:, kept]
    label = table.f - table.label_mean().value
    weighted = table.joint * label
    weights = vectors @ (np.concatenate([weighted.sum(axis=1) @ x, weighted.sum(axis=0) @ z]) @ vectors / values)
    fitted = np.add.outer(x @ weights[: x.shape[1]], z @ weights[x.shape[1] :])
    risk = float(((np.sqrt(table.joint) * (fitted - label)) ** 2).sum())
    return risk, float(values.max(initial=1) / values.min(initial=1))


def swapped(table: Table) -> Table:
    return Table(table.joint.T, table.f.T, table.z_views, table.x_views)


def _whitened(views: Counts, mass: Floats) -> Floats:
    features = standardised(views, mass)
    _, singular, right = np.linalg.svd(np.sqrt(mass)[:, None] * features, full_matrices=False)
    kept = singular**2 > _LEAST_VARIANCE * (singular**2).sum()
    return np.asarray(features @ right[kept].T / singular[kept])
