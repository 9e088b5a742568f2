"""The population quantities that an inequality may use, written so that floats and exact numbers both pass through.

A deliberate second route: `topicsim.Table` computes most of them by other code, and each tests the other.
"""

import copy
import math
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import cached_property
from typing import Any, Generic, Self, TypeVar, cast

import numpy as np

from topicsim import Table
from topicsim.logspace import bregman, log
from topicsim.population.table import LabelledTable
from verify.core.assumptions import Inapplicable
from verify.core.axes import AXES, on_cells, with_axes
from verify.core.exact import Exact, larger

Outcomes = list[tuple[Any, Any]]

T = TypeVar("T")
# Given a quantity's name and its value, what stands for it in a formula.
Convert = Callable[[str, Any], Any]

# The most views Z for which every set of landmarks is listed.
MOST_COLUMNS = 8
# An irrational eigenvalue is enclosed to this many bits.
_BITS = 100


def outcomes(odds: Any, mass: Any, target: Any, law: Any, n_landmarks: int, precision: float) -> Outcomes:
    """(probability, min_w Σ mass·(w·φ − target)²) for each set of columns that can be drawn from `law`.

    The error depends only on which landmarks occur, so a sum over sets of columns replaces sampling. This is a
    deliberate second route beside `TableDraws`, with no SVD. A column whose new part is under `precision` of its size
    adds no direction.
    """
    n_columns = len(law)
    totals: list[Any] = [0]
    for share in law:
        totals += [total + share for total in totals]
    chances = [total**n_landmarks for total in totals]  # that the draw stays within each set
    for bit in (1 << column for column in range(n_columns)):
        for members in range(len(chances)):
            if members & bit:
                chances[members] = chances[members] - chances[members ^ bit]
    floors = precision**2 * (mass @ odds**2)
    found: Outcomes = []

    def extend(members: int, start: int, columns: Any, residual: Any) -> None:
        """`columns` and `residual` are already orthogonal to the members."""
        for column in range(start, n_columns):
            new, rest, left = columns[:, column], columns, residual
            weighted = mass * new
            size = weighted @ new
            if size > floors[column]:
                left = residual - new * ((weighted @ residual) / size)
                rest = columns - new[:, None] * ((weighted @ columns) / size)
            grown = members | 1 << column
            found.append((chances[grown], mass @ left**2))
            if grown.bit_count() < n_landmarks:
                extend(grown, column + 1, rest, left)

    extend(0, 0, odds, target)
    return found


def mean(found: Outcomes) -> Any:
    return sum(chance * error for chance, error in found)


def quantile(found: Outcomes, delta: Any) -> Any:
    """The least error that is exceeded with probability at most δ."""
    above: Any = 0
    for chance, error in sorted(found, key=lambda outcome: outcome[1], reverse=True):
        above = above + chance
        if above > delta:
            return error
    return 0


def block_size(n_landmarks: int, delta: float, capped: bool = True) -> int:
    """n = ⌊M/log₂(1/δ)⌋, as printed. With `capped` it is at most M, which matters only for δ > ½.

    >>> block_size(1, 0.9), block_size(1, 0.9, capped=False), block_size(64, 0.05)
    (1, 6, 14)
    """
    if capped and delta >= 0.5:
        return n_landmarks
    quotient = n_landmarks / -math.log2(delta)
    nearest = round(quotient)
    if abs(quotient - nearest) > 1e-9 or nearest > 10_000:
        return math.floor(quotient)
    return nearest if Fraction(repr(float(delta))) ** nearest * 2**n_landmarks >= 1 else nearest - 1


def landmark_error(pair_variance: Any, n_landmarks: int, delta: float, capped: bool = True) -> Any:
    """ε_lm = 2·Var/n, where n is the size of a block of landmarks. `capped=False` takes n as printed."""
    n = block_size(n_landmarks, delta, capped)
    if n < 1:
        raise Inapplicable(f"δ={delta:g} needs more than M={n_landmarks} landmarks")
    return 2 * pair_variance / n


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


class Inputs:
    """The arrays and settings behind the quantities. It notes which are read, so that a search varies only those."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self.values, self.read = values, set[str]()

    def __getitem__(self, name: str) -> Any:
        self.read.add(name)
        return self.values.get(name)

    def required(self, name: str) -> Any:
        if self[name] is None:
            raise ValueError(f"the inequality uses {name}, which is not given")
        return self[name]


def table_inputs(table: Table, critic: Any = None, **others: Any) -> Inputs:
    law = {"values": table.values, "law": table.law} if isinstance(table, LabelledTable) else {}
    learned = {} if critic is None else {"odds": table.odds(critic), "precision": table.precision(critic)}
    return Inputs({"joint": table.joint, "f": table.f, **law, **learned, **others})


class quantity(Generic[T]):
    """A property that is computed once, and that a converted copy of its owner gives in converted form."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __set_name__(self, kind: type, name: str) -> None:
        self._name = name

    def __get__(self, owner: Any, kind: type) -> T:
        if owner is None:
            return cast(T, self)
        if owner._conversion is not None:
            source, convert = owner._conversion
            return cast(T, convert(self._name, getattr(source, self._name)))
        value = vars(owner)[self._name] = self._compute(owner)
        return value


class Quantities:
    """What the function given to `verify.inequality` receives. Each attribute is computed when it is first read.

    Everything is about g*. Matrices have a row for each view X and a column for each view Z. In an inequality each
    array knows which view it is a function of, so `q.f - q.f_x` subtracts along the rows, and `q.f - q.f_z` along the
    columns.

    Attributes
    ----------
    learned : Quantities
        The same attributes, with the critic's ĝ in the place of g*.
    label_mean, label_variance, f_x_moment, f_z_moment
        E f, Var f, E[f_X²] and E[f_Z²].
    eps_x, eps_z, eps
        ε_X, ε_Z and the larger of the two.
    surrogate_risk, landmark_variance, pair_variance, eps_lm
        risk(μ), σ², σ² + Var μ, and ε_lm.
    n_landmarks, delta
        M and δ, as they were given to the check.
    plug_in_risk, best_linear_risk, best_linear_quantile
        The two readouts' mean risks over draws of landmarks, and what the best stays under with probability 1 − δ.
    bayes_cross_entropy, excess_cross_entropy, odds_error, surrogate_error
        The loss of g*; and the critic's Δ, E[(ĝ − g*)²] and E[(μ̂ − μ)²].
    odds_bound, label_bound
        G, and the largest size of the label.
    mutual_information, information_x, information_z, canonical_correlations
        I(X; Z), I(Y; Z | X), I(Y; X | Z), and the canonical correlations of the two views.
    joint, f, odds, p_x, f_x, mu, p_z, f_z : array
        The table of views, and the vectors over each view.
    """

    _conversion: "tuple[Quantities, Convert] | None" = None
    _float_type: Callable[[float], float] = float

    def __init__(self, inputs: Inputs, learned: bool = False) -> None:
        self._inputs, self._is_learned = inputs, learned

    @property
    def learned(self) -> Self:
        if self._conversion is None:
            return self._learned
        source, convert = self._conversion
        return cast(Self, source.learned).converted(convert)

    def given(self, **values: Any) -> Self:
        """A copy that has these values, in the place of quantities or beside them."""
        changed = copy.copy(self)
        vars(changed).update(values)
        return changed

    def converted(self, convert: Convert) -> Self:
        """A copy whose quantities pass through `convert`, so that one formula serves for numbers and for intervals."""
        kind = type(self)
        other = object.__new__(kind)
        vars(other).update(
            item for item in vars(self).items() if not isinstance(getattr(kind, item[0], None), quantity)
        )
        other._conversion = self, convert
        return other

    def with_axes(self, name: str, value: Any) -> Any:
        """The conversion that lets an array know which view it is a function of."""
        return with_axes(value, AXES[name], self.joint.shape) if name in AXES else value

    @quantity
    def joint(self) -> Any:
        return self._inputs.required("joint")

    @quantity
    def f(self) -> Any:
        return self._inputs.required("f")

    @quantity
    def p_x(self) -> Any:
        return self.joint.sum(axis=1)

    @quantity
    def p_z(self) -> Any:
        return self.joint.sum(axis=0)

    @quantity
    def n_landmarks(self) -> int:
        return int(self._inputs.required("n_landmarks"))

    @quantity
    def delta(self) -> float:
        return float(self._inputs.required("delta"))

    def risk(self, h: Any) -> Any:
        """E[(h − f)²]. A plain vector is read as a function of X."""
        f = self._plain.f
        return self.mean_square(on_cells(h, f.shape, plain_is_x=True) - f)

    def mean_square(self, h: Any) -> Any:
        """E[h²], for a function h of either view or of both."""
        joint = self._plain.joint
        value = (joint * on_cells(h, joint.shape) ** 2).sum()
        return value if self._conversion is None else self._conversion[1]("mean_square", value)

    def given_x(self, h: Any) -> Any:
        """E[h | X]."""
        q = self._plain
        return with_axes(divided((q.joint * on_cells(h, q.joint.shape)).sum(axis=1), q.p_x), ("x",), q.joint.shape)

    def given_z(self, h: Any) -> Any:
        """E[h | Z]."""
        q = self._plain
        return with_axes(divided((q.joint * on_cells(h, q.joint.shape)).sum(axis=0), q.p_z), ("z",), q.joint.shape)

    def product_mean(self, values: Any) -> Any:
        """The mean over independent views."""
        q = self._plain
        if type(values) is not np.ndarray or values.shape != q.joint.shape:
            values = np.broadcast_to(on_cells(values, q.joint.shape), q.joint.shape)
        return q.p_x @ values @ q.p_z

    @quantity
    def f_x(self) -> Any:
        return divided((self.joint * self.f).sum(axis=1), self.p_x)

    @quantity
    def f_z(self) -> Any:
        return divided((self.joint * self.f).sum(axis=0), self.p_z)

    @quantity
    def odds(self) -> Any:
        if self._is_learned and self._inputs["odds"] is not None:
            return self._inputs["odds"]
        return self._true_odds

    @quantity
    def mu(self) -> Any:
        return self.odds @ (self.p_z * self.f_z)

    @quantity
    def label_mean(self) -> Any:
        return self.p_x @ self.f_x

    @quantity
    def label_variance(self) -> Any:
        return (self.joint * (self.f - self.label_mean) ** 2).sum()

    @quantity
    def eps_x(self) -> Any:
        return self.risk(self.f_x)

    @quantity
    def eps_z(self) -> Any:
        return (self.joint * (self.f_z - self.f) ** 2).sum()

    @property
    def eps(self) -> Any:
        return larger(self.eps_x, self.eps_z)

    @quantity
    def f_x_moment(self) -> Any:
        """E[f_X²]."""
        return self.p_x @ self.f_x**2

    @quantity
    def f_z_moment(self) -> Any:
        """E[f_Z²]."""
        return self.p_z @ self.f_z**2

    @quantity
    def surrogate_risk(self) -> Any:
        return self.risk(self.mu)

    @quantity
    def landmark_variance(self) -> Any:
        return self.product_mean((self.odds * self.f_z - self.mu[:, None]) ** 2)

    @quantity
    def pair_variance(self) -> Any:
        """Var[f_Z·g(X, Z)] over independent views: σ² + Var μ."""
        return self.landmark_variance + variance(self.p_x, self.mu)

    @property
    def eps_lm(self) -> Any:
        return landmark_error(self.pair_variance, self.n_landmarks, self.delta)

    @property
    def plug_in_risk(self) -> Any:
        """Its mean over draws of the landmarks."""
        return self.surrogate_risk + self.landmark_variance / self.n_landmarks

    @quantity
    def best_linear_risk(self) -> Any:
        """Its mean over draws of the landmarks."""
        return self.eps_x + mean(fits(self, self.f_x, self.odds, self.n_landmarks))

    @quantity
    def saturated_risk(self) -> Any:
        """E[f²] − E[ν²·M/(M − 1 + c)], where ν(z) = E[f_X | z] and c(z) = E_X[g²]."""
        nu, c = (self.p_x * self.f_x) @ self.odds, self.p_x @ self.odds**2
        return (self.joint * self.f**2).sum() - self.p_z @ divided(nu**2 * self.n_landmarks, self.n_landmarks - 1 + c)

    @quantity
    def best_linear_quantile(self) -> Any:
        """What the best linear risk stays under with probability 1 − δ."""
        return self.eps_x + quantile(fits(self, self.f_x, self.odds, self.n_landmarks), self.delta)

    @quantity
    def excess_cross_entropy(self) -> Any:
        true, learned = self._true_odds, self.learned.odds
        if (learned < 0).any():
            raise Inapplicable("Δ is undefined for a critic with negative odds")
        if true.dtype != object:
            return self.product_mean(np.where(self._possible, bregman(log(true), log(learned)), 0.0)) / 2
        return self.product_mean(relative_entropy(true, learned) - relative_entropy(1 + true, 1 + learned)) / 2

    @quantity
    def bayes_cross_entropy(self) -> Any:
        odds = self._true_odds
        return self.product_mean(np.log(1 + odds) - relative_entropy(odds, 1 + odds)) / 2

    @quantity
    def odds_error(self) -> Any:
        return self.product_mean((self.learned.odds - self._true_odds) ** 2)

    @quantity
    def surrogate_error(self) -> Any:
        return self.p_x @ ((self.learned.odds - self._true_odds) @ (self.p_z * self.f_z)) ** 2

    @quantity
    def odds_bound(self) -> Any:
        """G: the largest value of g* and of |ĝ|, since a critic's odds may be negative."""
        return max(self._true_odds[self._possible].max(), np.abs(self.learned.odds[self._possible]).max())

    @quantity
    def mutual_information(self) -> Any:
        """I(X; Z), in nats."""
        present = self.joint > 0
        return (self.joint[present] * np.log(self._true_odds[present])).sum()

    @quantity
    def canonical_correlations(self) -> Any:
        """ρ₁ ≥ ρ₂ ≥ …, one fewer than the smaller view has values: the constants' correlation of 1 is left out."""
        return canonical_correlations(self.joint)

    @quantity
    def label_bound(self) -> Any:
        """The largest |Y|, or the largest |f| where the law of Y is not given."""
        values = self._inputs["values"]
        return np.abs(self.f[self.joint > 0] if values is None else values).max()

    @quantity
    def information_x(self) -> Any:
        """I(Y; Z | X), in nats. Where the law of Y is not given, Y is ±`label_bound` with the mean f."""
        return self._information(axis=1)

    @quantity
    def information_z(self) -> Any:
        """I(Y; X | Z), likewise."""
        return self._information(axis=0)

    def _information(self, axis: int) -> Any:
        law = self._inputs["law"]
        if law is None:
            mean = np.where(self.joint > 0, self.f, 0) / (self.label_bound or 1)
            law = np.stack([1 - mean, 1 + mean], axis=-1) / 2
        mass = self.joint[:, :, None] * law
        given_one = divided(mass.sum(axis=axis, keepdims=True), self.joint.sum(axis=axis, keepdims=True)[:, :, None])
        return relative_entropy(mass, self.joint[:, :, None] * given_one).sum()

    @cached_property
    def _learned(self) -> Self:
        return type(self)(self._inputs, learned=True)

    @property
    def _plain(self) -> "Quantities":
        return self if self._conversion is None else self._conversion[0]

    @cached_property
    def _true_odds(self) -> Any:
        return divided(divided(self.joint, self.p_x[:, None]), self.p_z)

    @property
    def _possible(self) -> Any:
        return np.logical_and.outer(self.p_x > 0, self.p_z > 0)


def known(**values: float) -> Quantities:
    """Exact numbers that a claim has found by itself, under the names that its statement uses."""
    return Quantities(Inputs({})).given(**values)


def fits(q: Quantities, target: Any, odds: Any, n_landmarks: int) -> Outcomes:
    """The best readout's error on `target`, for every draw of the landmarks."""
    if len(q.p_z) > MOST_COLUMNS:
        raise Inapplicable(f"a sum over every draw of landmarks needs at most {MOST_COLUMNS} views Z")
    # A critic's coarser precision is no reason to drop directions of g*.
    critics = q._inputs["precision"] if odds is q._inputs.values.get("odds") else None
    precision = 0 if isinstance(q.f.flat[0], Exact) else max(critics or 0, 1e-10)
    return outcomes(odds, q.p_x, target, q.p_z, n_landmarks, precision)


def divided(top: Any, bottom: Any) -> Any:
    """top/bottom, for a top that is 0 wherever the bottom is."""
    return top / np.where(bottom > 0, bottom, 1)


def variance(mass: Any, values: Any) -> Any:
    return (mass * (values - (mass * values).sum()) ** 2).sum()


def relative_entropy(first: Any, second: Any) -> Any:
    """first·log(first/second) in each entry, with 0·log 0 = 0."""
    result, present = first * 0, first > 0
    result[present] = first[present] * np.log(first[present] / second[present])
    return result
