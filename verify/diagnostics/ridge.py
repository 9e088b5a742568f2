"""Readouts fitted to a few labels by ridge regression, and the bound on their risk.

The readout minimises mean[(w·φ − y)²] + penalty·‖w‖², with no intercept.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from topicsim import Estimate, Table
from topicsim.data import Counts, Floats, Ints
from topicsim.population.enumeration import row_finder
from topicsim.population.landmarks import DrawnRisks
from topicsim.population.readout import require_room_for_fit
from topicsim.roundoff import ROUNDOFF
from topicsim.streams import stream
from verify.core.assumptions import topic_problem
from verify.core.measurement import Measurement, landmark_stream
from verify.diagnostics.bounded import BAG_OF_WORDS

_FEWEST_VIEWS, _VIEWS_PER_LANDMARK = 1024, 8


@dataclass(frozen=True)
class Trial:
    """One draw of landmarks and of labels, which every set of features shares.

    `features` have a row for each view. Risks are means over the first rows, whose weights are `mass`: all those of a
    table, or else a sample. Row `labelled[i]` has the label `y[i]`.
    """

    features: Mapping[str, Any]
    mass: Floats
    f_x: Floats
    labelled: Ints
    y: Floats

    def excess(self, name: str, penalties: Floats, n_labels: int) -> Floats:
        """risk − ε_X of ridge regression on the first `n_labels` labels, for each penalty."""
        rows = self.features[name][self.labelled[:n_labels]]
        weights = fit(rows.toarray() if sparse.issparse(rows) else rows, self.y[:n_labels], penalties)
        return np.asarray(self.mass @ (self.features[name][: len(self.mass)] @ weights - self.f_x[:, None]) ** 2)


@dataclass(frozen=True)
class Fitted:
    """Ridge regression at one `penalty` of those in `grid`, and its risk over ε_X in each trial."""

    penalty: float
    grid: Floats
    excess: Floats


class Trials:
    """Independent trials of some named critics and, where there are words, of the bag of words.

    Their landmarks are those that a check or an audit draws from the same seed.
    """

    def __init__(self, q: Measurement, critics: Mapping[str, Any], noise: float) -> None:
        problem: Any = q.population
        self._problem, self._critics, self._noise, self._seed = problem, critics, noise, q.seed
        self._n_landmarks, self._n_draws, self._features = q.n_landmarks, q.n_draws, q.features
        landmarks = problem.with_landmarks(q.landmark_length)
        # Labelled documents may hold any word, so even g* needs the table of every view.
        self._table: Table | None = landmarks.table() if landmarks.has_table() else None
        self._n_views = len(self._table.p_x) if self._table else max(_FEWEST_VIEWS, _VIEWS_PER_LANDMARK * q.n_landmarks)
        require_room_for_fit(self._n_views, q.n_landmarks, "n_landmarks")
        if landmarks.table_for() is not self._table:
            self._critics = {name: problem.model if critic is None else critic for name, critic in critics.items()}
        self._rows_of: Any = self._table and row_finder(self._table.x_views)
        whole = None if landmarks is problem else problem
        self.draws = {name: landmarks.compare(each).draws(q.features, whole) for name, each in self._critics.items()}

    def best(self, name: str) -> DrawnRisks:
        """The best linear risk in each trial."""
        risks: DrawnRisks = self.draws[name].risks(self._n_landmarks, self._n_draws, self._landmark_stream("scoring"))
        return risks

    def fitted(self, sizes: Sequence[int], penalty: float | None) -> dict[tuple[str, int], Fitted]:
        """By the features' name and the number of labels.

        Unless `penalty` is given, each gets the one that did best in separate trials. Choosing it on the trials that
        are reported would flatter the readout.
        """
        require_room_for_fit(max(sizes), self._n_landmarks, "n_labels")
        names = [*self._critics, *([BAG_OF_WORDS] if self._problem.has_documents else [])]
        totals = {(name, size): np.zeros(1) for name in names for size in sizes}
        grids = {} if penalty is None else dict.fromkeys(names, np.array([penalty]))
        for trial in self._trials("tuning", max(sizes)) if penalty is None else ():
            grids = grids or {name: self._grid(trial, name) for name in names}
            totals = {(name, n): total + trial.excess(name, grids[name], n) for (name, n), total in totals.items()}
        fitted = {
            (name, size): Fitted(float(grids[name][total.argmin()]), grids[name], np.empty(self._n_draws))
            for (name, size), total in totals.items()
        }
        for index, trial in enumerate(self._trials("scoring", max(sizes))):
            for (name, size), found in fitted.items():
                found.excess[index] = trial.excess(name, np.array([found.penalty]), size)[0]
        return fitted

    def labels_bound(self, name: str, penalties: Floats, n_labels: int) -> Estimate | str:
        """The least over these penalties of the bound on E[risk of ridge − best linear risk], or why there is none."""
        if (table := self._table) is None:
            return "B must bound ‖φ‖ everywhere: there is no table, and a maximum over a sample is no bound"
        # What no function of X predicts: the readout sees all of it as noise.
        eps_x = self._problem.eps_x()
        floor, best = eps_x + self._label_noise(), self.best(name).best - eps_x.value
        factors, bounds = np.empty((2, len(best), len(penalties)))
        for index, trial in enumerate(self._trials("scoring", 0)):
            features = trial.features[name]
            factors[index] = inflation(features[table.p_x > 0], n_labels, penalties)
            objective = floor.value + least_objective(features, trial.f_x, trial.mass, penalties)
            bounds[index] = factors[index] * objective - floor.value - best[index]
        least = int(bounds.mean(axis=0).argmin())
        return Estimate.mean_of(bounds[:, least]) + Estimate(0, floor.stderr * (factors[:, least].mean() - 1))

    def _trials(self, purpose: str, n_labels: int) -> Iterator[Trial]:
        draws = next(iter(self.draws.values()))
        for index, landmarks in enumerate(
            draws.landmarks(self._n_landmarks, self._n_draws, self._landmark_stream(purpose))
        ):
            labels, views = (stream(self._seed, purpose, index, use) for use in ("labels", "views"))
            if self._table is None:
                yield self._sampled(landmarks, n_labels, labels, views)
            else:
                yield self._tabled(self._table, landmarks, n_labels, labels)

    def _landmark_stream(self, purpose: str) -> np.random.Generator:
        if purpose == "scoring":
            return landmark_stream(self._seed, self._n_landmarks, self._n_draws)
        return stream(self._seed, purpose, "landmarks")

    def _tabled(self, table: Table, columns: Ints, n_labels: int, rng: np.random.Generator) -> Trial:
        if isinstance(self._problem, Table):
            cells = np.searchsorted(self._cumulative, rng.random(n_labels) * self._cumulative[-1], side="right")
            rows, y = cells // len(table.p_z), table.f.ravel()[cells] + self._noise * rng.standard_normal(n_labels)
        else:
            # Real documents, since a label varies with θ beyond what the table's f records.
            corpus = self._problem.sample(n_labels, self._noise, rng)
            rows, y = self._rows_of(corpus.x), np.asarray(corpus.y)
        features = {name: draws.features[:, columns] for name, draws in self.draws.items()}
        return Trial(features | {BAG_OF_WORDS: table.x_views.astype(np.float64)}, table.p_x, table.f_x, rows, y)

    def _sampled(
        self, landmarks: Counts, n_labels: int, labels: np.random.Generator, views: np.random.Generator
    ) -> Trial:
        problem, size = topic_problem(self._problem), self._n_views
        corpus, unlabelled = problem.sample(n_labels, self._noise, labels), problem.sample(size, seed=views).x
        x = sparse.vstack([unlabelled, corpus.x], format="csr")
        features = {name: draws.score(x, landmarks) for name, draws in self.draws.items()}
        features[BAG_OF_WORDS] = x.astype(np.float64)
        mass, labelled = np.full(size, 1 / size), size + np.arange(n_labels)
        return Trial(features, mass, problem.f_x(unlabelled), labelled, np.asarray(corpus.y))

    def _grid(self, trial: Trial, name: str) -> Floats:
        """The penalties to try, in units of E‖φ‖². The least is too large to fit the features' round-off."""
        mean_square = float(trial.mass @ (trial.features[name][: len(trial.mass)] ** 2).sum(axis=1))
        # Log odds near 0 still have the round-off of odds near 1.
        unit = max(mean_square, self._features == "log" and name != BAG_OF_WORDS) or 1.0
        least = -18 if self._problem.precision(self._critics.get(name)) <= ROUNDOFF else -10
        return np.logspace(least, 2, 3 * (2 - least) + 1) * unit

    def _label_noise(self) -> Estimate:
        """E[(Y − f)²]."""
        if isinstance(problem := self._problem, Table):
            return Estimate(self._noise**2)
        corpus = problem.sample(problem.n_samples, seed=stream(self._seed, "label noise"))
        return self._noise**2 + Estimate.mean_of((np.asarray(corpus.y) - problem.f(corpus.x, corpus.z)) ** 2)

    @cached_property
    def _cumulative(self) -> Floats:
        return np.cumsum(self._problem.table().joint)


def fit(features: Floats, y: Floats, penalties: Floats) -> Floats:
    """The weights, a column for each penalty."""
    left, singular, right = np.linalg.svd(features, full_matrices=False)
    gains = singular[:, None] / (singular[:, None] ** 2 + len(y) * penalties)
    return np.asarray(right.T @ (gains * (left.T @ y)[:, None]))


def least_objective(features: Floats, target: Floats, mass: Floats, penalties: Floats) -> Floats:
    """min over w of E[(w·φ − target)²] + penalty·‖w‖², for each penalty."""
    weights = fit(np.sqrt(len(mass) * mass)[:, None] * features, np.sqrt(len(mass) * mass) * target, penalties)
    return np.asarray(mass @ (features @ weights - target[:, None]) ** 2 + penalties * (weights**2).sum(axis=0))


def inflation(features: Floats, n_labels: int, penalties: Floats) -> Floats:
    """(1 + B²/(n·penalty))², where B is the largest ‖φ‖ over every view that can occur.

    The mean squared error on a new label is at most this times the population's least objective.
    """
    return np.asarray((1 + (features**2).sum(axis=1).max() / (n_labels * penalties)) ** 2)
