"""One trial: a draw of landmarks and of labels, which every set of features then shares."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np
from scipy import sparse

from topicsim import Problem, Table, readout
from topicsim.data import Counts, Floats, Ints, odds_of
from topicsim.streams import stream
from topicsim.table import TableCritic
from verify.diagnostics import ridge
from verify.problems import topic_problem
from verify.problems.critics import known_odds_bound
from verify.problems.subjects import check_subject

BAG_OF_WORDS = "bag of words"
_FEWEST_VIEWS = 1024
_VIEWS_PER_LANDMARK = 8


@dataclass(frozen=True)
class Trial:
    """`features` have a row for each view. Risks are means over the first rows, whose weights are `mass`.

    With a table those are all the rows. Without one they are a sample, and `f_x` goes on over a second
    sample, to which the best readout is fitted. Row `labelled[i]` has the label `y[i]`.
    """

    features: Mapping[str, Any]
    precision: Mapping[str, float]
    mass: Floats
    f_x: Floats
    labelled: Ints
    y: Floats

    def excess(self, name: str, weights: Floats) -> Floats:
        """risk − ε_X = E[(w·φ − f_X)²], for each column of weights."""
        size = len(self.mass)
        return np.asarray(self.mass @ (self.features[name][:size] @ weights - self.f_x[:size, None]) ** 2)

    def best_excess(self, name: str) -> tuple[float, float]:
        """The best readout's excess twice: on average too low, and on average too high. With a table both are exact."""
        features, spare = self.features[name], slice(len(self.mass), len(self.f_x))
        if spare.start == spare.stop:
            weights, _ = readout.solve(features, self.f_x, self.mass, 0.0, self.precision[name])
            excess = float(self.excess(name, weights[:, None])[0])
            return excess, excess
        weights, residuals = readout.fit_closely([features[spare]], self.f_x[spare], self.precision[name], self.mass)
        # Odds with a heavy tail can make a fit far worse than w = 0, and the best readout never is.
        held_out = self.excess(name, np.column_stack([weights, np.zeros(len(weights))])).min()
        return float(self.mass @ residuals**2), float(held_out)

    def fitted_excess(self, name: str, penalties: Floats, n_labels: int) -> Floats:
        """The excess of ridge regression on the first `n_labels` labels, for each penalty."""
        rows = self.features[name][self.labelled[:n_labels]]
        dense = rows.toarray() if sparse.issparse(rows) else rows
        return self.excess(name, ridge.fit(dense, self.y[:n_labels], penalties))

    def mean_square(self, name: str) -> float:
        """E‖φ‖²."""
        return float(self.mass @ (self.features[name][: len(self.mass)] ** 2).sum(axis=1))


class Trials:
    """Independent trials of some named critics, and of the bag of words. `table` is None if there is none.

    `names` are those of all the sets of features.
    """

    def __init__(self, problem: Problem | Table, critics: Mapping[str, TableCritic], n_landmarks: int) -> None:
        check_subject(problem)
        self.problem, self.critics, self.n_landmarks = problem, critics, n_landmarks
        self.table = problem.table() if problem.has_table() else None
        self._n_views = max(_FEWEST_VIEWS, _VIEWS_PER_LANDMARK * n_landmarks)
        n_rows = 2 * self._n_views if self.table is None else len(self.table.p_x)
        readout.require_room_for_fit(n_rows, n_landmarks, "n_landmarks")
        self.names = [*critics, *([BAG_OF_WORDS] if problem.has_documents else [])]
        self.odds = {} if self.table is None else {name: self.table.odds(critic) for name, critic in critics.items()}
        self.precision = {name: problem.precision(cast(Any, critic)) for name, critic in critics.items()}

    def known_odds_bound(self, name: str) -> dict[str, float]:
        """G, for `Readings`. Without a table it needs a formula for the model and one for the critic."""
        if self.table is not None:
            return {"odds_bound": self.table.odds_bound(self.critics[name])}
        bound = known_odds_bound(topic_problem(self.problem), self.critics[name])
        return {"odds_bound": bound} if bound < math.inf else {}

    def draw(self, n_draws: int, seed: int, purpose: str, n_labels: int = 0, noise: float = 0.0) -> Iterator[Trial]:
        for index in range(n_draws):
            landmarks, labels, views = (stream(seed, purpose, index, use) for use in ("landmarks", "labels", "views"))
            if self.table is None:
                yield self._sampled(n_labels, noise, landmarks, labels, views)
            else:
                yield self._tabled(self.table, n_labels, noise, landmarks, labels)

    def _tabled(
        self, table: Table, n_labels: int, noise: float, landmarks: np.random.Generator, labels: np.random.Generator
    ) -> Trial:
        columns = landmarks.choice(len(table.p_z), self.n_landmarks, p=table.p_z)
        if isinstance(self.problem, Table):
            cells = np.searchsorted(self._cumulative, labels.random(n_labels) * self._cumulative[-1], side="right")
            rows, y = cells // len(table.p_z), table.f.ravel()[cells] + noise * labels.standard_normal(n_labels)
        else:
            # Real documents, since a label varies with θ beyond what the table's f records.
            corpus = self.problem.sample(n_labels, noise, labels)
            rows, y = np.array([self._rows[key] for key in _keys(corpus.x)], dtype=np.int64), np.asarray(corpus.y)
        features = {name: odds[:, columns] for name, odds in self.odds.items()}
        features[BAG_OF_WORDS] = table.x_views.astype(np.float64)
        return Trial(features, self.precision, table.p_x, table.f_x, rows, y)

    def _sampled(self, n_labels: int, noise: float, *streams: np.random.Generator) -> Trial:
        problem, (landmarks, labels, views) = topic_problem(self.problem), streams
        size = self._n_views
        z, corpus = problem.sample(self.n_landmarks, seed=landmarks).z, problem.sample(n_labels, noise, labels)
        unlabelled = problem.sample(2 * size, seed=views).x
        x = sparse.vstack([unlabelled, corpus.x], format="csr")
        features = {name: sampled_odds(problem, critic, x, z) for name, critic in self.critics.items()}
        features[BAG_OF_WORDS] = x.astype(np.float64)
        mass, labelled = np.full(size, 1 / size), 2 * size + np.arange(n_labels)
        return Trial(features, self.precision, mass, problem.f_x(unlabelled), labelled, np.asarray(corpus.y))

    @cached_property
    def _cumulative(self) -> Floats:
        assert self.table is not None
        return np.cumsum(self.table.joint)

    @cached_property
    def _rows(self) -> dict[tuple[int, ...], int]:
        assert self.table is not None
        return {key: row for row, key in enumerate(_keys(self.table.x_views))}


def sampled_odds(problem: Problem, critic: Any, x: Counts, z: Counts) -> Floats:
    return odds_of(problem.model if critic is None else critic, x, z)


def _keys(docs: Counts) -> list[tuple[int, ...]]:
    lists = docs.tolil()
    return [(*words, *counts) for words, counts in zip(lists.rows, lists.data, strict=True)]
