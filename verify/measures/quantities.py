"""The population quantities that an inequality may use, written so that floats and exact numbers both pass through.

A deliberate second route: `topicsim.Table` computes most of them by other code, and each tests the other.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from topicsim import Table
from topicsim.labelled import LabelledTable
from topicsim.logspace import log
from topicsim.odds import bregman
from verify.measures import landmark_sets, spectrum
from verify.measures.exact import Exact, larger
from verify.measures.viewed import on_cells, viewed
from verify.problems import Inapplicable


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


def table_inputs(table: Table, **others: Any) -> Inputs:
    law = {"values": table.values, "law": table.law} if isinstance(table, LabelledTable) else {}
    return Inputs({"joint": table.joint, "f": table.f, **law, **others})


class Quantities:
    """What the function given to `verify.inequality` receives. Each attribute is computed when first read.

    Everything is about g*, and `learned` has the same attributes with the critic's ĝ in its place.
    Matrices have a row for each view X and a column for each view Z. In an inequality each array knows which view
    it is a function of, so `q.f - q.f_x` subtracts along the rows, and `q.f - q.f_z` along the columns.
    """

    def __init__(self, inputs: Inputs, learned: bool = False) -> None:
        self._inputs, self._learned = inputs, learned
        self.joint, self.f = inputs["joint"], inputs["f"]
        self.p_x, self.p_z = self.joint.sum(axis=1), self.joint.sum(axis=0)

    @cached_property
    def learned(self) -> "Quantities":
        return Quantities(self._inputs, learned=True)

    @property
    def n_landmarks(self) -> int:
        return int(self._inputs.required("n_landmarks"))

    @property
    def delta(self) -> float:
        return float(self._inputs.required("delta"))

    def risk(self, h: Any) -> Any:
        """E[(h − f)²]. A plain vector is read as a function of X."""
        return (self.joint * (on_cells(h, self.joint.shape, plain_is_x=True) - self.f) ** 2).sum()

    def mean_square(self, h: Any) -> Any:
        """E[h²], for a function h of either view or of both."""
        return (self.joint * on_cells(h, self.joint.shape) ** 2).sum()

    def given_x(self, h: Any) -> Any:
        """E[h | X]."""
        mean = divided((self.joint * on_cells(h, self.joint.shape)).sum(axis=1), self.p_x)
        return viewed(mean, ("x",), self.joint.shape)

    def given_z(self, h: Any) -> Any:
        """E[h | Z]."""
        mean = divided((self.joint * on_cells(h, self.joint.shape)).sum(axis=0), self.p_z)
        return viewed(mean, ("z",), self.joint.shape)

    def product_mean(self, values: Any) -> Any:
        """The mean over independent views."""
        if type(values) is not np.ndarray or values.shape != self.joint.shape:
            values = np.broadcast_to(on_cells(values, self.joint.shape), self.joint.shape)
        return self.p_x @ values @ self.p_z

    @cached_property
    def f_x(self) -> Any:
        return divided((self.joint * self.f).sum(axis=1), self.p_x)

    @cached_property
    def f_z(self) -> Any:
        return divided((self.joint * self.f).sum(axis=0), self.p_z)

    @cached_property
    def odds(self) -> Any:
        if self._learned and self._inputs["odds"] is not None:
            return self._inputs["odds"]
        return self._true_odds

    @cached_property
    def mu(self) -> Any:
        return self.odds @ (self.p_z * self.f_z)

    @property
    def label_mean(self) -> Any:
        return self.p_x @ self.f_x

    @property
    def label_variance(self) -> Any:
        return (self.joint * (self.f - self.label_mean) ** 2).sum()

    @cached_property
    def eps_x(self) -> Any:
        return self.risk(self.f_x)

    @cached_property
    def eps_z(self) -> Any:
        return (self.joint * (self.f_z - self.f) ** 2).sum()

    @property
    def eps(self) -> Any:
        return larger(self.eps_x, self.eps_z)

    @property
    def f_z_moment(self) -> Any:
        """E[f_Z²]."""
        return self.p_z @ self.f_z**2

    @property
    def surrogate_risk(self) -> Any:
        return self.risk(self.mu)

    @cached_property
    def landmark_variance(self) -> Any:
        return self.product_mean((self.odds * self.f_z - self.mu[:, None]) ** 2)

    @property
    def pair_variance(self) -> Any:
        """Var[f_Z·g(X, Z)] over independent views: σ² + Var μ."""
        return self.landmark_variance + variance(self.p_x, self.mu)

    @property
    def plug_in_risk(self) -> Any:
        """Its mean over draws of the landmarks."""
        return self.surrogate_risk + self.landmark_variance / self.n_landmarks

    @property
    def best_linear_risk(self) -> Any:
        """Its mean over draws of the landmarks."""
        return self.eps_x + landmark_sets.mean(fits(self, self.f_x, self.odds, self.n_landmarks))

    @property
    def best_linear_quantile(self) -> Any:
        """What the best linear risk stays under with probability 1 − δ."""
        return self.eps_x + landmark_sets.quantile(fits(self, self.f_x, self.odds, self.n_landmarks), self.delta)

    @cached_property
    def excess_cross_entropy(self) -> Any:
        true, learned = self._true_odds, self.learned.odds
        if (learned < 0).any():
            raise Inapplicable("Δ is undefined for a critic with negative odds")
        if true.dtype != object:
            return self.product_mean(np.where(self._possible, bregman(log(true), log(learned)), 0.0)) / 2
        return self.product_mean(relative_entropy(true, learned) - relative_entropy(1 + true, 1 + learned)) / 2

    @property
    def bayes_cross_entropy(self) -> Any:
        odds = self._true_odds
        return self.product_mean(np.log(1 + odds) - relative_entropy(odds, 1 + odds)) / 2

    @property
    def odds_error(self) -> Any:
        return self.product_mean((self.learned.odds - self._true_odds) ** 2)

    @property
    def surrogate_error(self) -> Any:
        return self.p_x @ ((self.learned.odds - self._true_odds) @ (self.p_z * self.f_z)) ** 2

    @property
    def odds_bound(self) -> Any:
        """G: the largest value of g* and of |ĝ|, since a critic's odds may be negative."""
        return max(self._true_odds[self._possible].max(), np.abs(self.learned.odds[self._possible]).max())

    @property
    def mutual_information(self) -> Any:
        """I(X; Z), in nats."""
        present = self.joint > 0
        return (self.joint[present] * np.log(self._true_odds[present])).sum()

    @cached_property
    def canonical_correlations(self) -> Any:
        """ρ₁ ≥ ρ₂ ≥ …, one fewer than the smaller view has values: the constants' correlation of 1 is left out."""
        return spectrum.canonical_correlations(self.joint)

    @property
    def label_bound(self) -> Any:
        """The largest |Y|, or the largest |f| where the law of Y is not given."""
        values = self._inputs["values"]
        return np.abs(self.f[self.joint > 0] if values is None else values).max()

    @property
    def information_x(self) -> Any:
        """I(Y; Z | X), in nats. Where the law of Y is not given, Y is ±`label_bound` with the mean f."""
        return self._information(axis=1)

    @property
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
    def _true_odds(self) -> Any:
        return divided(divided(self.joint, self.p_x[:, None]), self.p_z)

    @property
    def _possible(self) -> Any:
        return np.logical_and.outer(self.p_x > 0, self.p_z > 0)


def fits(q: Quantities, target: Any, odds: Any, n_landmarks: int) -> landmark_sets.Outcomes:
    """The best readout's error on `target`, for every draw of the landmarks."""
    if len(q.p_z) > landmark_sets.MOST_COLUMNS:
        raise Inapplicable(f"a sum over every draw of landmarks needs at most {landmark_sets.MOST_COLUMNS} views Z")
    # A critic's coarser precision is no reason to drop directions of g*.
    critics = q._inputs["precision"] if odds is q._inputs.values.get("odds") else None
    precision = 0 if isinstance(q.f.flat[0], Exact) else max(critics or 0, 1e-10)
    return landmark_sets.outcomes(odds, q.p_x, target, q.p_z, n_landmarks, precision)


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
