"""The model H ~ N(0, s), X, Z ~ N(H, 1), by the trapezoid rule.

Every integrand here is a Gaussian, so the rule's error is known. With nodes a step h apart and a standard
deviation σ, Poisson summation bounds it by about 2·exp(−2π²σ²/h²); stopping at c·σ loses at most 2·exp(−c²/2).
"""

import math

import numpy as np
from scipy.special import logsumexp

from topicsim import Table
from topicsim.data import Floats
from topicsim.parameters import check_number
from topicsim.roundoff import MACHINE_EPSILON

# Beyond this, g* at the table's corners leaves the range in which its square is safe.
LARGEST_VARIANCE = 5.0


class GaussianTable(Table):
    """The Gaussian model H ~ N(0, s) and X, Z ~ N(H, 1), as a `Table` of the two views on a grid, with Y = tanh H.

    Parameters
    ----------
    variance : float
        s, the variance of the hidden value H, from 1e-12 to 5.
    step : float, default 0.7
        The distance between nodes of the grid, in standard deviations, from 0.2 to 1.5.
    reach : float, default 7.0
        How far the grid extends on each side, in standard deviations, from 4 to 7.

    Attributes
    ----------
    error : float
        A bound on the relative error of E_⊗[g*²] on this table, against the continuous model.

    Examples
    --------
    >>> GaussianTable(variance=1.0).error < 1e-9
    True
    """

    def __init__(self, variance: float, step: float = 0.7, reach: float = 7.0) -> None:
        self.variance = s = check_number(variance, "variance", 1e-12, LARGEST_VARIANCE)
        self.step, self.reach = check_number(step, "step", 0.2, 1.5), check_number(reach, "reach", 4, 7)
        # P(x, z)²/(P(x)P(z)) has variances between ½ and (1+s)(1+2s), and so have the laws that are summed for it.
        views = _nodes(step * math.sqrt(0.5), reach * math.sqrt((1 + s) * (1 + 2 * s)))
        # Given both views, H has this deviation, and a mean of (x+z)·s/(1+2s).
        deviation = math.sqrt(s / (1 + 2 * s))
        hidden = _nodes(step * deviation, 2 * views[-1] * s / (1 + 2 * s) + reach * deviation)
        given = np.exp(_log_normal(views[:, None] - hidden, 1.0))
        weighted = given * np.exp(_log_normal(hidden, s))
        joint, labelled = weighted @ given.T, (weighted * np.tanh(hidden)) @ given.T
        super().__init__(joint / joint.sum(), labelled / np.where(joint > 0, joint, 1.0))
        # Eight sums enter: H in the joint law twice, H and a view in each marginal, and the two views at the end.
        self.error = _relative_error(8, step, reach) + MACHINE_EPSILON * float(views[-1] ** 2 + joint.size)

    def r_second_moment(self) -> tuple[float, float]:
        """E[r²] for s < ½, and a bound on its relative error. Its mass lies far outside the table's grid."""
        s = self.variance
        deviation = math.sqrt(s * (1 + 2 * s) / (1 - 2 * s))
        hidden = _nodes(self.step * deviation, self.reach * deviation)
        value = math.exp(logsumexp(self._log_integrand(hidden))) * self.step * deviation
        return value, self._integrand_error(float(hidden[-1])) + _relative_error(1, self.step, self.reach)

    def log_truncated_moment(self, cutoff: float, n_cells: int = 64) -> tuple[float, float]:
        """The log of a midpoint sum for E[r²; |H| ≤ cutoff], and a bound on the error of each term's log."""
        width = 2 * cutoff / n_cells
        hidden = (np.arange(n_cells) + 0.5) * width - cutoff
        return float(logsumexp(self._log_integrand(hidden))) + math.log(width), self._integrand_error(cutoff)

    def _log_integrand(self, hidden: Floats) -> Floats:
        """log of p(h)·E[r² | H = h]. The views are independent, so that is p(h)·(∫ p(x | h)²/p(x) dx)²."""
        s = self.variance
        deviation = math.sqrt((1 + s) / (1 + 2 * s))
        x = 2 * deviation**2 * hidden[:, None] + _nodes(self.step * deviation, self.reach * deviation)
        terms = 2 * _log_normal(x - hidden[:, None], 1.0) - _log_normal(x, 1 + s)
        return np.asarray(_log_normal(hidden, s) + 2 * (logsumexp(terms, axis=1) + math.log(self.step * deviation)))

    def _integrand_error(self, largest: float) -> float:
        # The logs hold squares of this size, which nearly cancel.
        squares = 4 * (2 * largest + self.reach + 1) ** 2 + largest**2 / self.variance
        return _relative_error(2, self.step, self.reach) + 4 * MACHINE_EPSILON * squares


def _relative_error(n_sums: int, step: float, reach: float) -> float:
    alias = math.exp(-2 * math.pi**2 / step**2)
    return (1 - 2 * alias / (1 - alias) - 2 * math.exp(-(reach**2) / 2)) ** -n_sums - 1


def _nodes(step: float, end: float) -> Floats:
    half = math.ceil(end / step)
    return step * np.arange(-half, half + 1, dtype=np.float64)


def _log_normal(values: Floats, variance: float) -> Floats:
    return -(values**2) / (2 * variance) - math.log(2 * math.pi * variance) / 2
