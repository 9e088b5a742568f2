"""Every population quantity, as an exact sum over a finite table of views."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from topicsim.data import (
    AnyCritic,
    Counts,
    CountsLike,
    Floats,
    Ints,
    Seed,
    check_counts,
    check_integer,
    check_scores,
    has_odds,
    odds_of,
    score_pairs,
)
from topicsim.estimate import Estimate
from topicsim.limits import within_memory
from topicsim.logspace import bregman, log, softplus, to_odds
from topicsim.models.documents import Corpus
from topicsim.parameters import check_array, check_choice, check_distribution, check_number, generator
from topicsim.population import readout
from topicsim.population.base import Comparison, Population
from topicsim.population.critics import (
    NormalisedTerms,
    Perturbed,
    normalised_divergence,
    normalised_shift,
    normalised_terms,
)
from topicsim.population.landmarks import FEATURES, TableDraws, finite_logs
from topicsim.population.readout import LinearFit, Precision
from topicsim.roundoff import ROUNDOFF, precision_of, precision_of_critic
from topicsim.streams import stream

TableCritic: TypeAlias = AnyCritic | Perturbed | Floats | None


class Table(Population):
    """Any two finite views and a label, with every population quantity as an exact sum.

    In its methods, landmarks are column numbers. A `critic` is None for g*, a matrix of log odds, or an object with
    `log_odds` or signed `odds`, which is shown `x_views` and `z_views`.

    Parameters
    ----------
    joint : array of shape (n_x, n_z)
        P(X = i, Z = j).
    f : array of shape (n_x, n_z)
        E[Y | X = i, Z = j].
    x_views, z_views : count matrices, optional
        The documents behind the rows and the columns. By default a critic sees view i as the one-word document i,
        and the table has no bag of words.

    Attributes
    ----------
    p_x, p_z : array
        The law of each view.
    f_x, f_z : array
        E[Y | X] and E[Y | Z].
    mu : array
        μ = E[f_Z | X].

    Examples
    --------
    >>> table = Table([[0.25, 0.25], [0.25, 0.25]], f=[[-2, 0], [0, 2]])  # Y = X + Z, independent signs
    >>> table.eps_x().value, table.risk(table.mu)
    (1.0, 2.0)
    """

    has_documents = False

    def __init__(self, joint: ArrayLike, f: ArrayLike, x_views: CountsLike = None, z_views: CountsLike = None) -> None:
        self.joint = check_distribution(joint, "joint", ndim=2)
        self.f = check_array(f, "f", ndim=2)
        if self.f.shape != self.joint.shape:
            raise ValueError(f"f has shape {self.f.shape}, but joint has shape {self.joint.shape}")
        self.p_x: Floats = np.minimum(self.joint.sum(axis=1), 1)  # round-off can take a lone view past 1
        self.p_z: Floats = np.minimum(self.joint.sum(axis=0), 1)
        self.has_documents = x_views is not None
        self.x_views = self._check_views(x_views, len(self.p_x), "x_views")
        self.z_views = self._check_views(z_views, len(self.p_z), "z_views")
        # Views of probability 0 carry no weight anywhere; their conditional means are set to 0.
        self._safe_p_x, self._safe_p_z = (np.where(p > 0, p, 1.0) for p in (self.p_x, self.p_z))
        weighted = self.joint * self.f
        self.f_x: Floats = weighted.sum(axis=1) / self._safe_p_x
        self.f_z: Floats = weighted.sum(axis=0) / self._safe_p_z
        self.mu: Floats = self.joint @ self.f_z / self._safe_p_x

    def __setattr__(self, name: str, value: Any) -> None:
        """Assigning to what defines the table computes all the rest again."""
        if "mu" in vars(self) and (fresh := self._with(name, value)) is not None:
            vars(self).pop("_true_scores", None)
            vars(self).update(vars(fresh))
        else:
            super().__setattr__(name, value)

    def _with(self, name: str, value: Any) -> "Table | None":
        given = self._arguments("joint", "f")
        return Table(**given | {name: value}) if name in given else None

    def _arguments(self, *names: str) -> dict[str, Any]:
        given = {name: getattr(self, name) for name in (*names, "z_views")}
        return given | {"x_views": self.x_views if self.has_documents else None}

    def __repr__(self) -> str:
        return "Table({} × {})".format(*self.joint.shape)

    def sample(self, n_docs: int, seed: Seed = None) -> Corpus:
        """Draw pairs of views, on which a critic can be trained.

        Parameters
        ----------
        n_docs : int
            The number of pairs.
        seed : int or numpy.random.Generator, optional
            The source of randomness.

        Returns
        -------
        Corpus
            Rows of `x_views` and `z_views`, which are one-hot by default, and f for the labels `y`. A table has no
            topics, so `theta` has no columns.
        """
        n_docs = check_integer(n_docs, "n_docs")
        with within_memory(f"n_docs={n_docs}", 64 * n_docs):
            rows, columns = np.divmod(generator(seed).choice(self.f.size, n_docs, p=self.joint.ravel()), len(self.p_z))
            return Corpus(self.x_views[rows], self.z_views[columns], np.empty((n_docs, 0)), self.f[rows, columns])

    def has_table(self, merge: bool = False) -> bool:
        return True

    def table(self, merge: bool = False) -> "Table":
        return self

    def table_for(self, critic: Any = None) -> "Table":
        return self

    def compare(self, critic: TableCritic = None) -> "TableComparison":
        return TableComparison(self, critic, self)

    def label_bound(self) -> float:
        return float(np.abs(self.f[self.joint > 0]).max())

    def scores(self, critic: TableCritic = None) -> Floats:
        """The critic's log odds in every cell."""
        if critic is None:
            return self._true_scores
        if isinstance(critic, Perturbed):
            shape = [size if view in critic.kind else 1 for view, size in zip("xz", self.joint.shape, strict=True)]
            noise = stream(critic.seed, "perturbation", critic.kind).uniform(-1, 1, shape)
            return self._true_scores + critic.strength * noise
        if isinstance(critic, np.ndarray | list):
            return check_scores(critic, self.joint.shape)
        return score_pairs(critic, self.x_views, self.z_views)

    def odds(self, critic: TableCritic = None) -> Floats:
        """The critic's odds in every cell. Those of a critic with `odds` may be negative."""
        if critic is None or isinstance(critic, Perturbed | np.ndarray | list):
            return to_odds(self.scores(critic))
        return odds_of(critic, self.x_views, self.z_views)

    def precision(self, critic: TableCritic = None) -> float:
        """The relative error of `odds(critic)`, from the type of the critic's scores or its `odds_precision`."""
        if isinstance(critic, np.ndarray | list):
            return precision_of(critic)
        return ROUNDOFF if isinstance(critic, Perturbed) else precision_of_critic(critic, self.x_views, self.z_views)

    def risk(self, h: ArrayLike) -> float:
        """E[(h(X) − f)²], for a predictor given by its value on each row."""
        return _weighted_sum(self.joint, (self._check_rows(h, "h", ndim=1)[:, None] - self.f) ** 2)

    def linear_fit(self, features: ArrayLike, ridge: float = 0.0, precision: float | None = None) -> LinearFit:
        """Fit the best linear readout of any features.

        Parameters
        ----------
        features : array of shape (n_x, n_features)
            A row for each view X.
        ridge : float
            The readout minimises its risk plus `ridge` times ‖w‖².
        precision : float, optional
            The relative error of the features; directions under it are not fitted. By default it is that of their type.

        Returns
        -------
        LinearFit
        """
        matrix = self._check_rows(features, "features", ndim=2)
        ridge = check_number(ridge, "ridge", low=0)
        precision = precision_of(features) if precision is None else check_number(precision, "precision", 0, 1)
        return self._fit(matrix, ridge, Precision(precision))

    def _fit(self, features: Floats, ridge: float, precision: Precision) -> LinearFit:
        weights, rank = readout.solve(features, self.f_x, self.p_x, ridge, precision)
        return LinearFit(self.risk(features @ weights), weights, rank)

    def label_mean(self) -> Estimate:
        return Estimate(_weighted_sum(self.p_x, self.f_x))

    def label_variance(self) -> Estimate:
        return Estimate(self.risk(np.full(len(self.p_x), self.label_mean().value)))

    def eps_x(self) -> Estimate:
        return Estimate(self.risk(self.f_x))

    def eps_z(self) -> Estimate:
        return Estimate(_weighted_sum(self.joint, (self.f_z - self.f) ** 2))

    def plug_in_risk(self, landmarks: ArrayLike, critic: TableCritic = None) -> Estimate:
        counts = np.bincount(self._check_landmarks(landmarks), minlength=len(self.p_z))
        return Estimate(self.risk(self.odds(critic) @ (counts * self.f_z) / counts.sum()))

    def best_linear_risk(self, landmarks: ArrayLike, critic: TableCritic = None, features: str = "odds") -> Estimate:
        columns = np.unique(self._check_landmarks(landmarks))
        in_logs = check_choice(features, "features", FEATURES) == "log"
        values = (
            finite_logs(self._possible(self.scores(critic))[:, columns]) if in_logs else self.odds(critic)[:, columns]
        )
        return Estimate(self._fit(values, 0.0, Precision(self.precision(critic), in_logs)).risk)

    def f_x_moment(self) -> Estimate:
        return Estimate(float(self.p_x @ self.f_x**2))

    def f_z_moment(self) -> Estimate:
        return Estimate(float(self.p_z @ self.f_z**2))

    def saturated_risk(self, n_landmarks: int) -> Estimate:
        given_z = self.joint / self._safe_p_z
        nu, c = self.f_x @ given_z, np.maximum((given_z * self.odds()).sum(axis=0), 1)
        return Estimate(self.risk(0 * self.f_x) - self.p_z @ (nu**2 * n_landmarks / (n_landmarks - 1 + c)))

    def bag_of_words_risk(self) -> Estimate:
        if not self.has_documents:
            raise ValueError("this table has no x_views, and so no words; the least risk of any features is eps_x()")
        return Estimate(self.linear_fit(self.x_views).risk)

    @cached_property
    def _true_scores(self) -> Floats:
        scores: Floats = log(self.joint / self._safe_p_x[:, None] / self._safe_p_z)
        scores.flags.writeable = False
        return scores

    def _possible(self, values: Floats) -> Floats:
        """With 0 in the rows and columns of views that never occur."""
        return np.where(np.outer(self.p_x > 0, self.p_z > 0), values, 0.0)

    def _check_views(self, views: CountsLike, size: int, name: str) -> Counts:
        one_word = sparse.eye_array(size, max(self.joint.shape))
        checked = check_counts(one_word if views is None else views, name)
        if checked.shape[0] != size:
            raise ValueError(f"{name} has {checked.shape[0]} rows, but joint calls for {size}")
        return checked.copy()

    def _check_rows(self, values: ArrayLike, name: str, ndim: int) -> Floats:
        array = check_array(values.toarray() if sparse.issparse(values) else values, name, ndim)  # type: ignore[union-attr]
        if len(array) != len(self.p_x):
            raise ValueError(f"{name} has {len(array)} rows, but the table has {len(self.p_x)} views X")
        return array

    def _check_landmarks(self, landmarks: ArrayLike) -> Ints:
        columns = np.asarray(landmarks)
        whole = columns.ndim == 1 and columns.size and columns.dtype.kind in "iu"
        if not whole or columns.min() < 0 or columns.max() >= len(self.p_z):
            raise ValueError(f"landmarks must be one or more column numbers from 0 to {len(self.p_z) - 1}")
        return columns.astype(np.int64)


class TableComparison(Comparison):
    """`population` is the table itself, or the problem that it came from."""

    def __init__(self, table: Table, critic: TableCritic, population: Population) -> None:
        self._table, self._critic, self._population = table, critic, population

    @cached_property
    def scores(self) -> Floats:
        if has_odds(self._critic) and "odds" in vars(self) and self.odds.min() >= np.finfo(np.float64).tiny:
            return np.log(self.odds)
        return self._table.scores(self._critic)

    @cached_property
    def odds(self) -> Floats:
        return self._table.odds(self._critic) if has_odds(self._critic) else to_odds(self.scores)

    @cached_property
    def mu(self) -> Floats:
        table = self._table
        return table.mu if self._critic is None else self.odds @ (table.p_z * table.f_z)

    def surrogate_risk(self, true_risk: Estimate | None = None) -> Estimate:
        return Estimate(self._table.risk(self.mu))

    def surrogate_error(self) -> Estimate:
        return Estimate(_weighted_sum(self._table.p_x, (self.mu - self._table.mu) ** 2))

    def landmark_variance(self) -> Estimate:
        terms = self.odds * self._table.f_z
        return self._product_mean((terms - (terms @ self._table.p_z)[:, None]) ** 2)

    def cross_entropy(self) -> Estimate:
        return (
            self._product_mean(softplus(self.scores)) + _weighted_sum(self._table.joint, softplus(-self.scores))
        ) / 2

    def excess_cross_entropy(self) -> Estimate:
        return self._product_mean(bregman(self._table.scores(), self.scores)) / 2

    def odds_error(self) -> Estimate:
        return self._product_mean((self.odds - self._table.odds()) ** 2)

    def normalisation_error(self) -> Estimate:
        return Estimate(_weighted_sum(self._table.p_x, (self.odds @ self._table.p_z - 1) ** 2))

    def normalised_error(self) -> Estimate:
        return Estimate(_weighted_sum(self._table.p_x, self._normalised_shift**2))

    def normalised_divergence(self) -> Estimate:
        table = self._table
        return Estimate(_weighted_sum(table.p_x, normalised_divergence(table.p_z, table.scores(), self.scores)))

    def normalised_risk(self, true_risk: Estimate) -> Estimate:
        return Estimate(self._table.risk(self._table.mu + self._normalised_shift))

    def normalised_mean(self, name: str) -> Estimate:
        return Estimate(_weighted_sum(self._table.p_x, getattr(self._normalised_terms, name)))

    def ratio_spread(self) -> float:
        table = self._table
        possible = np.outer(table.p_x > 0, table.p_z > 0) & (np.isfinite(self.scores) | (table.joint > 0))
        with np.errstate(invalid="ignore", over="ignore"):
            gaps = np.ma.masked_array(self.scores - table.scores(), ~possible)
            return float(np.sinh(np.nan_to_num(gaps.ptp(axis=1).filled(0), nan=np.inf).max() / 2) ** 2)

    @cached_property
    def _normalised_shift(self) -> Floats:
        return normalised_shift(self._table.p_z, self._table.scores(), self.scores, self._table.f_z)

    @cached_property
    def _normalised_terms(self) -> NormalisedTerms:
        return normalised_terms(self._table.p_z, self._table.scores(), self.scores, self._table.f_z, self.f_z_range())

    def odds_moment(self) -> float:
        return float((self._table.joint * self._table.odds()).sum())

    def odds_bound(self) -> float:
        return float(self._table._possible(np.maximum(self._table.odds(), np.abs(self.odds))).max())

    def odds_weight(self, next_level: Callable[[], float]) -> float:
        table = self._table
        larger = np.maximum(table.odds(), self.odds)[table.p_x > 0]
        return float(((larger * (1 + larger)) @ (table.p_z * table.f_z**2)).max())

    def f_z_range(self) -> float:
        return float(np.ptp(self._table.f_z[self._table.p_z > 0]))

    def draws(self, features: str = "odds", whole: Any = None) -> TableDraws:
        table, labels = self._table, self._population.landmark_labels(self._table)
        values = self.odds if features == "odds" else finite_logs(table._possible(self.scores))
        target, floor = (table.f_x, table.eps_x()) if whole is None else (whole.f_x(table.x_views), whole.eps_x())
        precision = Precision(table.precision(self._critic), features == "log")
        return TableDraws(table, values, precision, target, floor.value, labels, self._population.merged(table))

    def draws_aimed_at(self, target: Floats) -> TableDraws:
        """The risks are then E[(w·φ − target)²], for a function of X."""
        table, precision = self._table, Precision(self._table.precision(self._critic))
        labels = target @ table.joint / table._safe_p_z
        return TableDraws(table, self.odds, precision, target, 0.0, labels, table.merged(table))

    def _product_mean(self, values: Floats) -> Estimate:
        return Estimate(_weighted_sum(np.outer(self._table.p_x, self._table.p_z), values))


def _weighted_sum(weights: Floats, values: Floats) -> float:
    """An infinite value counts for nothing where its weight is 0."""
    return float((weights * np.where(weights > 0, values, 0.0)).sum())


class LabelledTable(Table):
    """A Table whose label takes finitely many values, with their whole law.

    Parameters
    ----------
    joint : array of shape (n_x, n_z)
        P(X = i, Z = j).
    values : array of shape (n_values,)
        The values that Y takes.
    law : array of shape (n_x, n_z, n_values)
        P(Y = values[k] | X = i, Z = j).
    x_views, z_views : count matrices, optional
        The documents behind the rows and the columns, as for a `Table`.

    Examples
    --------
    >>> LabelledTable([[0.5, 0.5]], values=[-1, 1], law=[[[1, 0], [0.25, 0.75]]]).f.tolist()
    [[-1.0, 0.5]]
    """

    def __init__(
        self,
        joint: ArrayLike,
        values: ArrayLike,
        law: ArrayLike,
        x_views: CountsLike = None,
        z_views: CountsLike = None,
    ) -> None:
        self.values = check_array(values, "values", ndim=1)
        given, shape = check_array(law, "law", ndim=3), (*check_array(joint, "joint", ndim=2).shape, len(self.values))
        if given.shape != shape:
            raise ValueError(f"law has shape {given.shape}, but joint and values call for {shape}")
        cells = [check_distribution(given[i, j], f"law[{i}][{j}]", ndim=1) for i, j in np.ndindex(shape[:2])]
        self.law: Floats = check_array(np.reshape(cells, shape), "law")
        super().__init__(joint, self.law @ self.values, x_views, z_views)

    def _with(self, name: str, value: Any) -> Table | None:
        if name == "f":
            raise AttributeError("f follows from the label's values and law: assign to those")
        given = self._arguments("joint", "values", "law")
        return LabelledTable(**given | {name: value}) if name in given else None
