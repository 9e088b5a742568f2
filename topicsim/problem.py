"""A prediction problem: a topic model, two view lengths and a label."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar, cast

import numpy as np
from scipy import sparse

from topicsim.assignable import Assignable
from topicsim.data import (
    AnyCritic,
    Counts,
    CountsLike,
    Floats,
    Seed,
    check_counts,
    check_integer,
    check_pairs,
    odds_of,
)
from topicsim.enumeration import Enumeration
from topicsim.estimate import Estimate
from topicsim.label import BoundLabel, Label
from topicsim.model import TopicModel, require_possible
from topicsim.montecarlo import FEWEST_SAMPLES, MonteCarlo
from topicsim.parameters import check_function, check_number, generator
from topicsim.population import Population, Route
from topicsim.roundoff import ROUNDOFF, of_probabilities
from topicsim.sampling import Corpus, Length, Poisson, chance_of_a_word, check_lengths
from topicsim.table import Table

MAX_CELLS = 10**7
T = TypeVar("T")


@dataclass
class _Found:
    """What has been computed, and the `settings` that it was computed from."""

    settings: tuple[object, ...]
    label: BoundLabel
    tables: dict[bool, Table | None] = field(default_factory=dict)
    exact: dict[object, Any] = field(default_factory=dict)
    sample: tuple[tuple[int, int], MonteCarlo] | None = None


class Problem(Assignable, Population):
    """The population quantities of predicting Y from the view X, where f = E[Y | X, Z].

    With no `label`, Y is θ₀, the share of the first topic.

    Each is an exact sum if the table of views has at most `max_cells` cells (allow 120 bytes a cell).
    Otherwise it is a Monte Carlo estimate from `n_samples` documents, drawn once from `seed`, with an `interval()`.
    After an assignment to the problem, its model or its label,
    everything is computed afresh.

    Everywhere, `critic=None` means g*, and no readout has an intercept. A critic with `odds` is scored
    through that method; if they are negative anywhere, it has no cross-entropy and no Δ.
    """

    model: TopicModel
    lengths: tuple[Length, Length]
    label: Label
    max_cells: int
    n_samples: int
    seed: int
    _PARAMETERS = ("model", "lengths", "label", "max_cells", "n_samples", "seed")
    _latest: _Found | None = None

    def __init__(
        self,
        model: TopicModel,
        lengths: tuple[Length, Length],
        label: Label | None = None,
        *,
        max_cells: int = MAX_CELLS,
        n_samples: int = 20_000,
        seed: int = 0,
    ) -> None:
        if label is None and isinstance(model, TopicModel):
            label = Label(np.arange(model.n_topics) == 0)
        self._set(model=model, label=label, lengths=lengths, max_cells=max_cells, n_samples=n_samples, seed=seed)
        self._found()  # the label must suit the model

    def _check_parameter(self, name: str, value: Any) -> Any:
        kind = {"model": TopicModel, "label": Label}.get(name)
        if kind and not isinstance(value, kind):
            raise ValueError(f"{name} must be a topicsim.{kind.__name__}, not {type(value).__name__}")
        if name == "lengths":
            return check_lengths(value)
        return value if kind else check_integer(value, name, minimum=FEWEST_SAMPLES * (name == "n_samples"))

    def __repr__(self) -> str:
        return f"Problem({self.model!r}, lengths={self.lengths}, {self.label!r})"

    def sample(self, n_docs: int, noise: float = 0.0, seed: Seed = None) -> Corpus:
        """Labelled documents; `noise` is the standard deviation of Gaussian noise added to Y."""
        noise, rng = check_number(noise, "noise", low=0), generator(seed)
        corpus = self.model.sample(n_docs, self.lengths, rng)
        y = self._label.value(corpus.theta, corpus.x, corpus.z)
        return replace(corpus, y=y + noise * rng.standard_normal(n_docs))

    def f(self, x: CountsLike, z: CountsLike) -> Floats:
        """E[Y | X, Z], row by row."""
        return self._label.given_both(*check_pairs(x, z, self.model.vocab_size))

    def f_x(self, x: CountsLike) -> Floats:
        """E[Y | X] for each row."""
        unseen = self.label.z_weight * chance_of_a_word(self.lengths[1])
        return self._label.given_one(check_counts(x, "x", self.model.vocab_size), self.label.x_weight, unseen, "x")

    def f_z(self, z: CountsLike) -> Floats:
        """E[Y | Z] for each row."""
        unseen = self.label.x_weight * chance_of_a_word(self.lengths[0])
        return self._label.given_one(check_counts(z, "z", self.model.vocab_size), self.label.z_weight, unseen, "z")

    def has_table(self, merge: bool = False) -> bool:
        return self._once(("fits", merge), lambda: self._enumerate(merge) is not None)

    def table(self, merge: bool = False) -> Table:
        table = self._table(merge)
        if table is None:
            raise ValueError(
                f"lengths={self.lengths} over {self.model.vocab_size} words give no table within "
                f"max_cells={self.max_cells:,} (a Poisson length never does); the Problem's own methods "
                "estimate the same quantities by Monte Carlo"
            )
        return table

    def label_mean(self) -> Estimate:
        return self._route().label_mean()

    def label_variance(self) -> Estimate:
        return self._route().label_variance()

    def eps_x(self) -> Estimate:
        return self._route().eps_x()

    def eps_z(self) -> Estimate:
        return self._route().eps_z()

    def f_z_moment(self) -> Estimate:
        return self._route().f_z_moment()

    def surrogate_risk(self, critic: AnyCritic | None = None) -> Estimate:
        return self._route(critic).surrogate_risk(critic)

    def surrogate_error(self, critic: AnyCritic | None) -> Estimate:
        return self._route(critic).surrogate_error(critic)

    def landmark_variance(self, critic: AnyCritic | None = None) -> Estimate:
        return self._route(critic).landmark_variance(critic)

    def cross_entropy(self, critic: AnyCritic | None = None) -> Estimate:
        return self._route(critic).cross_entropy(critic)

    def excess_cross_entropy(self, critic: AnyCritic | None) -> Estimate:
        return self._route(critic).excess_cross_entropy(critic)

    def odds_error(self, critic: AnyCritic | None) -> Estimate:
        return self._route(critic).odds_error(critic)

    def odds_bound(self, critic: AnyCritic | None = None) -> float:
        """With no table it comes from the model's prior and the critic's own `odds_bound()`, and may be infinite."""
        if (table := self._table(merge=critic is None)) is not None:
            return table.odds_bound(critic)
        merged = self._table(merge=True)
        truth = self.model.odds_bound(self.lengths) if merged is None else merged.odds_bound()
        if critic is None or critic is self.model:
            return truth
        if isinstance(critic, TopicModel):
            return max(truth, critic.odds_bound(self.lengths))
        return max(truth, float(critic.odds_bound())) if hasattr(critic, "odds_bound") else math.inf

    def label_range(self) -> tuple[float, float]:
        """Two numbers that Y never leaves."""
        return self._label.limits()

    def label_bound(self) -> float:
        label = self.label
        word = 0.0 if label.word is None else float(np.abs(label.word).max())
        return float(np.abs(self._label.form).max()) + (abs(label.x_weight) + abs(label.z_weight)) * word

    def landmark_labels(self, merge: bool = False) -> Floats:
        return self._once(("labels", merge), lambda: self.f_z(self.table(merge).z_views)).copy()

    def roundoff(self, merge: bool = False) -> float:
        table = self.table(merge)
        return max(ROUNDOFF, of_probabilities(*map(self.model.log_prob, (table.x_views, table.z_views))))

    def resampled(self, factor: float, rng: np.random.Generator) -> Self:
        fresh = copy.copy(self)
        fresh.n_samples, fresh.seed = round(self.n_samples * factor), int(rng.integers(2**63))
        return fresh

    def risk(self, predictor: Callable[[Counts], Any]) -> Estimate:
        """E[(h(X) − f)²] for any h that maps a count matrix to a value a row."""
        return self._risk(check_function(predictor, "predictor", ndim=1), merge=False)

    def linear_risk(
        self, features: Callable[[Counts], Any], ridge: float = 0.0, precision: float | None = None
    ) -> Estimate:
        """The risk of the best linear readout of any features; see `Table.linear_fit`."""
        ridge = check_number(ridge, "ridge", low=0)
        precision = None if precision is None else check_number(precision, "precision", 0, 1)
        return self._linear_risk(check_function(features, "features", ndim=2), False, ridge, precision)

    def plug_in_risk(self, landmarks: CountsLike, critic: AnyCritic | None = None) -> Estimate:
        """risk(w·φ) with w_i = f_Z(l_i)/M."""
        embed, weights = self._embedding(landmarks, critic), self.f_z(landmarks)
        return self._risk(lambda x: embed(x) @ weights / len(weights), merge=critic is None)

    def best_linear_risk(self, landmarks: CountsLike, critic: AnyCritic | None = None) -> Estimate:
        """The least risk(w·φ) over w."""
        return self._linear_risk(self._embedding(landmarks, critic), merge=critic is None)

    def bag_of_words_risk(self) -> Estimate:
        return self._once("bag", self._bag_of_words_risk) if self.has_table(merge=True) else self._bag_of_words_risk()

    def _bag_of_words_risk(self) -> Estimate:
        # With p the law of one word, E[xxᵀ] is diag(p) plus a form in the topics, and E[xY] is a mix of the topics
        # and p·word. So the best weights are a mix of topics/p and word: K + 1 features, whatever the vocabulary.
        chances = np.exp(self.model.log_prob(sparse.eye_array(self.model.vocab_size, format="csr")))
        lifts = self.model.topics / np.where(chances > 0, chances, np.inf)
        directions = np.vstack([lifts, self._label.word]).T
        return self._linear_risk(lambda x: x @ directions, merge=True, precision=ROUNDOFF)

    def _embedding(self, landmarks: CountsLike, critic: AnyCritic | None) -> Callable[[Counts], Floats]:
        landmarks = check_counts(landmarks, "landmarks", self.model.vocab_size)
        if landmarks.shape[0] == 0:
            raise ValueError("landmarks has no rows: at least one landmark is needed")
        require_possible(self.model.log_prob(landmarks), "landmarks")
        return lambda x: odds_of(self.model if critic is None else critic, x, landmarks)

    def _risk(self, predictor: Callable[[Counts], Floats], merge: bool) -> Estimate:
        if (table := self._table(merge)) is None:
            return sample_of(self).risk(predictor)
        return Estimate(table.risk(predictor(table.x_views)))

    def _linear_risk(
        self,
        features: Callable[[Counts], Floats],
        merge: bool,
        ridge: float = 0.0,
        precision: float | None = None,
    ) -> Estimate:
        if (table := self._table(merge)) is None:
            return sample_of(self).linear_risk(features, ridge, precision)
        return Estimate(table.linear_fit(features(table.x_views), ridge, precision).risk)

    def _route(self, critic: AnyCritic | None = None) -> Route:
        return self._table(merge=critic is None) or sample_of(self)

    def _found(self) -> _Found:
        settings = self.model, self.model.revision, self.label, self.label.revision, self.lengths, self.max_cells
        if self._latest is None or self._latest.settings != settings:
            self._latest = _Found(settings, BoundLabel(self.label, self.model))
        return self._latest

    def _once(self, key: object, compute: Callable[[], T]) -> T:
        exact = self._found().exact
        if key not in exact:
            exact[key] = compute()
        return cast(T, exact[key])

    @property
    def _label(self) -> BoundLabel:
        return self._found().label

    def _table(self, merge: bool) -> Table | None:
        tables = self._found().tables
        if merge not in tables:
            enumeration = self._enumerate(merge)
            tables[merge] = None if enumeration is None else enumeration.table()
        return tables[merge]

    def _enumerate(self, merge: bool) -> Enumeration | None:
        x_length, z_length = self.lengths
        if isinstance(x_length, Poisson) or isinstance(z_length, Poisson):
            return None
        enumeration = Enumeration(self._label, (x_length, z_length), merge)
        return enumeration if enumeration.fits(self.max_cells) else None


def sample_of(problem: Problem) -> MonteCarlo:
    """The problem's Monte Carlo route, whether or not it has a table."""
    found, settings = problem._found(), (problem.n_samples, problem.seed)
    if found.sample is None or found.sample[0] != settings:
        # A copy, since the sample is drawn bit by bit and the problem may be assigned to in between.
        frozen = copy.copy(problem)
        frozen._latest = None
        found = problem._latest = replace(found, sample=(settings, MonteCarlo(frozen)))
    assert found.sample is not None
    return found.sample[1]
