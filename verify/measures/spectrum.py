"""The canonical correlations of two views, in floats or exactly."""

from fractions import Fraction
from typing import Any

import numpy as np

from verify.measures.exact import Exact

_BITS = 100


def canonical_correlations(joint: Any) -> Any:
    """The singular values of P(x, z)/√(P(x)P(z)), in falling order, without the first, which is always 1."""
    p_x, p_z = (np.where(p > 0, p, 1) for p in (joint.sum(axis=1), joint.sum(axis=0)))
    if joint.dtype != object:
        return np.minimum(np.linalg.svd(joint / np.sqrt(p_x)[:, None] / np.sqrt(p_z), compute_uv=False)[1:], 1)
    z_given_x, x_given_z = joint / p_x[:, None], (joint / p_z).T
    there_and_back = z_given_x @ x_given_z if len(p_x) <= len(p_z) else x_given_z @ z_given_x
    return np.array([square.sqrt() for square in _eigenvalues(there_and_back)[1:]], dtype=object)


def _eigenvalues(matrix: Any) -> list[Exact]:
    """Those of a rational matrix that has only real ones, in falling order."""
    import sympy  # slow to import

    entries = sympy.Matrix([[entry.low for entry in row] for row in matrix])
    found = []
    for factor, repeats in entries.charpoly().factor_list()[1]:
        if factor.degree() == 1:
            ends = [(-factor.TC() / factor.LC(),) * 2]
        else:
            ends = factor.intervals(eps=Fraction(1, 2**_BITS), fast=True, sqf=True)
        found += [Exact(Fraction(low), Fraction(high)) for low, high in ends] * repeats
    return sorted(found, key=lambda value: -value.low)
