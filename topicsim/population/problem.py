"""A prediction problem: a topic model, two view lengths and a label."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self, TypeVar, cast

import numpy as np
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
    check_pairs,
    distinct_rows,
)
from topicsim.estimate import Estimate
from topicsim.limits import OutOfReach, within_memory
from topicsim.models.base import TopicModel, require_possible
from topicsim.models.documents import Corpus, Length, Poisson, chance_of_a_word, check_lengths
from topicsim.parameters import Assignable, check_choice, check_function, check_number, generator
from topicsim.population import readout, spikes
from topicsim.population.base import Comparison, Population
from topicsim.population.comparison import SampledComparison, SampledTruth
from topicsim.population.critics import LARGEST_ODDS_BOUND, Clipped, Perturbed, is_bounded, scorer
from topicsim.population.enumeration import Enumeration, row_finder
from topicsim.population.label import BoundLabel, Label
from topicsim.population.landmarks import FEATURES
from topicsim.population.readout import Precision
from topicsim.population.sample import FEWEST_SAMPLES, Features, MonteCarlo
from topicsim.population.saturation import saturated_risk
from topicsim.population.table import Table, TableComparison
from topicsim.roundoff import ROUNDOFF, epsilon_of_critic, of_probabilities, precision_of, precision_of_critic
from topicsim.streams import derive_seed, stream

MAX_CELLS = 10**7
_RESAMPLING_STEPS = 5e9
T = TypeVar("T")


@dataclass
class _Found:
    """What has been computed, and the `settings` that it was computed from."""

    settings: tuple[object, ...]
    label: BoundLabel
    exact: dict[object, Any] = field(default_factory=dict)
    sample: tuple[tuple[int, int], MonteCarlo] | None = None
    variants: dict[object, "Problem"] = field(default_factory=dict)


class Problem(Assignable, Population):
    """The population quantities of predicting a label Y from the view X, where f = E[Y | X, Z].

    Each quantity is an `Estimate`: an exact sum if the table of views fits, and otherwise a Monte Carlo estimate with
    an `interval()`. After an assignment to the problem, its model or its label, everything is computed afresh.

    Everywhere, `critic=None` means g*, and no readout has an intercept. A critic with `odds` is scored through that
    method; if they are negative anywhere, it has no cross-entropy and no Δ.

    A fit holds at most 2²⁶ numbers, which with a table is the number of views x times that of distinct landmarks. A
    sample allows 8,192 landmarks, since it is fitted in blocks, which go to a temporary file past 64 MiB.

    Parameters
    ----------
    model : TopicModel
        The law of the documents.
    lengths : pair of int or Poisson
        The numbers of words in the views x and z.
    label : Label, optional
        By default Y is θ₀, the share of the first topic.
    max_cells : int
        The largest table of pairs of views that is summed over. Allow 120 bytes for a cell.
    n_samples : int
        The number of documents that are sampled where no table fits.
    seed : int
        The seed of that sample. It is independent of what `sample` gives for any seed.

    Examples
    --------
    >>> from topicsim import SingleTopic
    >>> problem = Problem(SingleTopic([[0.9, 0.1], [0.1, 0.9]]), lengths=(2, 2), label=Label([-1, 1]))
    >>> print(f"{problem.eps_x():.3f}", problem.eps_x().exact)
    0.156 True
    """

    model: TopicModel
    lengths: tuple[Length, Length]
    label: Label
    max_cells: int
    n_samples: int
    seed: int
    _PARAMETERS = ("model", "lengths", "label", "max_cells", "n_samples", "seed")
    _latest: _Found | None = None
    _LABEL: ClassVar[type[BoundLabel]] = BoundLabel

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
        """Draw labelled documents.

        Parameters
        ----------
        n_docs : int
            The number of documents.
        noise : float
            The standard deviation of Gaussian noise that is added to Y.
        seed : int or numpy.random.Generator, optional
            The source of randomness.

        Returns
        -------
        Corpus
            The views `x` and `z`, the topic shares `theta` and the labels `y`.
        """
        noise, rng = check_number(noise, "noise", low=0), generator(seed)
        corpus = self.model.sample(n_docs, self.lengths, rng)
        y = self._label.value(corpus.theta, corpus.x, corpus.z)
        return replace(corpus, y=y + noise * rng.standard_normal(n_docs))

    def landmarks(self, n_landmarks: int, length: int | None = None, seed: Seed = None) -> Counts:
        """Draw independent landmarks.

        Parameters
        ----------
        n_landmarks : int
            M, their number.
        length : int, optional
            The number of words in each. By default they are views z.
        seed : int or numpy.random.Generator, optional
            The source of randomness.

        Returns
        -------
        scipy.sparse.csr_array of shape (M, vocab_size)
        """
        lengths = 0, self.lengths[1] if length is None else check_integer(length, "length", minimum=1)
        return self.model.sample(check_integer(n_landmarks, "n_landmarks", minimum=1), lengths, seed).z

    def with_landmarks(self, length: int | None) -> "Problem":
        return self if length is None or length == self.lengths[1] else self._variant(Problem, length)

    def _variant(self, kind: "type[Problem]", length: int, size: float = 1) -> "Problem":
        """A problem with other views z, which keeps its own table or sample. It has a table only if this one does."""
        key = kind, check_integer(length, "landmark_length", minimum=1), size, self.n_samples, self.seed
        if key not in (variants := self._found().variants):
            max_cells, seed = self.max_cells * self.has_table(merge=True), derive_seed(self.seed, "landmarks", length)
            given = self.model, (self.lengths[0], length), self.label
            n_samples = max(FEWEST_SAMPLES, round(self.n_samples * size))
            variants[key] = kind(*given, max_cells=max_cells, n_samples=n_samples, seed=seed)
        return variants[key]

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
        return self._enumeration(merge) is not None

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

    def f_x_moment(self) -> Estimate:
        return self._route().f_x_moment()

    def f_z_moment(self) -> Estimate:
        return self._route().f_z_moment()

    def saturated_risk(self, n_landmarks: int) -> Estimate:
        table = self.table_for()
        return saturated_risk(self.monte_carlo(), n_landmarks) if table is None else table.saturated_risk(n_landmarks)

    def sum_slack(self) -> Estimate:
        return self._route().sum_slack()

    def table_for(self, critic: Any = None) -> Table | None:
        """The one place that chooses between a table and a sample. Only g* may count interchangeable words as one."""
        if isinstance(critic, Perturbed):
            return self._table(merge=False) or self._table(merge=True)
        return self._table(merge=critic is None)

    def compare(self, critic: Any = None) -> Comparison:
        # Against landmarks that are longer than the views it was clipped for, g* itself goes higher.
        if isinstance(critic, Clipped) and critic.bound < self._largest_odds():
            critic = self.clipped(critic.critic)
        if (table := self.table_for(critic)) is not None:
            return TableComparison(table, critic, self)
        return (SampledTruth if critic is None or critic is self.model else SampledComparison)(self, critic)

    def clipped(self, critic: Any) -> Any:
        if self.has_table() or is_bounded(critic, self) or (bound := self._largest_odds()) >= LARGEST_ODDS_BOUND:
            return critic
        return Clipped(critic, bound, epsilon_of_critic(critic, self._two_documents.x, self._two_documents.z))

    def _largest_odds(self) -> float:
        try:
            return self._once("G", self.odds_bound)
        except OutOfReach:
            return np.inf

    def monte_carlo(self) -> MonteCarlo:
        """The problem's own sample, whether or not it has a table."""
        found, settings = self._found(), (self.n_samples, self.seed)
        if found.sample is None or found.sample[0] != settings:
            # A copy, since the sample is drawn bit by bit and the problem may be assigned to in between.
            frozen = copy.copy(self)
            frozen._latest = None
            found = self._latest = replace(found, sample=(settings, MonteCarlo(frozen)))
        assert found.sample is not None
        return found.sample[1]

    def label_range(self) -> tuple[float, float]:
        """Two numbers that Y never leaves."""
        return self._label.limits()

    def label_bound(self) -> float:
        label = self.label
        word = 0.0 if label.word is None else float(np.abs(label.word).max())
        return float(np.abs(self._label.form).max()) + (abs(label.x_weight) + abs(label.z_weight)) * word

    def landmark_labels(self, table: Table) -> Floats:
        return self._once(("labels", table), lambda: self.f_z(table.z_views)).copy()

    def merged(self, table: Table) -> tuple[Table, Ints]:
        if table is (least := self.table(merge=True)) or (views := self._enumeration(merge=True)) is None:
            return super().merged(table)
        return least, self._once(("columns", table), lambda: row_finder(least.z_views)(views.stand_ins(table.z_views)))

    def roundoff(self, table: Table) -> float:
        return max(ROUNDOFF, of_probabilities(*map(self.model.log_prob, (table.x_views, table.z_views))))

    def largest_effort(self) -> int:
        steps = self.n_samples * self.monte_carlo().proposal.steps_per_pair
        return next((effort for effort in (16, 4) if effort * steps <= _RESAMPLING_STEPS), 1)

    def resampled(self, factor: float, rng: np.random.Generator) -> Self:
        fresh = copy.copy(self)
        fresh.n_samples, fresh.seed = round(self.n_samples * factor), int(rng.integers(2**63))
        fresh._latest = replace(self._found(), variants={})
        return fresh

    def enlarged(self, factor: int) -> Self:
        sample = self.monte_carlo()
        return sample.keep(("enlarged", factor), lambda: self.resampled(factor, sample.stream(f"{factor} times")))

    def precision(self, critic: AnyCritic | None = None) -> float:
        return precision_of_critic(critic, self._two_documents.x, self._two_documents.z)

    def risk(self, predictor: Callable[[Counts], Any]) -> Estimate:
        """The risk E[(h(X) − f)²] of any predictor.

        Parameters
        ----------
        predictor : callable
            h, which maps a count matrix to a value for each row.

        Returns
        -------
        Estimate
            If it is sampled it has no upper limit, since nothing is known to bound h.
        """
        return self._risk(check_function(predictor, "predictor", ndim=1), self.table_for(predictor), bounded=False)

    def linear_risk(
        self, features: Callable[[Counts], Any], ridge: float = 0.0, precision: float | None = None
    ) -> Estimate:
        """The risk of the best linear readout of any features.

        Parameters
        ----------
        features : callable
            Maps a count matrix to a row of features for each document.
        ridge : float
            The readout minimises its risk plus `ridge` times ‖w‖².
        precision : float, optional
            The relative error of the features; directions under it are not fitted. By default it is that of their type.

        Returns
        -------
        Estimate
            If it is sampled, its value is the risk of a fit on held-out documents.
        """
        ridge, checked = check_number(ridge, "ridge", low=0), check_function(features, "features", ndim=2)
        table = self.table_for(features)
        values = features(self._two_documents.x if table is None else table.x_views)
        if precision is None:
            precision = precision_of(values, getattr(features, "__self__", features))
        if table is not None:
            return Estimate(table.linear_fit(values, ridge, precision).risk)
        width = checked(self._two_documents.x).shape[1]
        given = Features(checked, width, Precision(check_number(precision, "precision", 0, 1)), bounded=False)
        return self._linear_risk(given, "the number of features", None, ridge)

    def plug_in_risk(self, landmarks: CountsLike, critic: AnyCritic | None = None) -> Estimate:
        """The risk of the theorem's own readout w·φ, whose weights are w_i = f_Z(l_i)/M.

        Parameters
        ----------
        landmarks : count matrix of shape (M, vocab_size)
            The views l_i, whose odds against x are the features φ(x).
        critic : Critic, optional
            Gives the odds. By default they are those of g*.

        Returns
        -------
        Estimate
        """
        distinct, repeats = self._check_landmarks(landmarks)
        features, weights = self._embedding(distinct, critic), self.f_z(distinct) * repeats / repeats.sum()
        return self._risk(features.readout(weights), self.table_for(critic), features.bounded)

    def best_linear_risk(
        self, landmarks: CountsLike, critic: AnyCritic | None = None, features: str = "odds"
    ) -> Estimate:
        """The least risk of any linear readout w·φ of the embedding with these landmarks.

        Parameters
        ----------
        landmarks : count matrix of shape (M, vocab_size)
            The documents l_i, of any lengths, whose odds against x are the features φ(x).
        critic : Critic, optional
            Gives the odds. By default they are those of g*.
        features : {"odds", "log"}
            The theorems are about the odds. The risk of their logarithms is a measurement, with no bound.

        Returns
        -------
        Estimate
            If it is sampled, its value is the risk of a fit on held-out documents, or that of w = 0 if that is lower.
        """
        (distinct, _), table = self._check_landmarks(landmarks), self.table_for(critic)
        embedding = self._embedding(distinct, critic, check_choice(features, "features", FEATURES))
        if table is None and features == "odds" and spikes.are_in(self.monte_carlo(), distinct):
            return spikes.best_linear_risk(self.monte_carlo(), distinct, critic, embedding, self.eps_x())
        return self._linear_risk(embedding, "the number of landmarks", table)

    def bag_of_words_risk(self) -> Estimate:
        keep = self._once if self.table_for() else self.monte_carlo().keep
        return keep("bag", self._bag_of_words_risk)

    def _bag_of_words_risk(self) -> Estimate:
        # With p the law of one word, E[xxᵀ] is diag(p) plus a form in the topics, and E[xY] is a mix of the topics
        # and p·word. So the best weights are a mix of topics/p and word: K + 1 features, whatever the vocabulary.
        chances = np.exp(self.model.log_prob(sparse.eye_array(self.model.vocab_size, format="csr")))
        lifts = self.model.topics / np.where(chances > 0, chances, np.inf)
        directions = np.vstack([lifts, self._label.word]).T
        features = Features(lambda x: x @ directions, directions.shape[1], Precision(ROUNDOFF), bounded=True)
        return self._linear_risk(features, "the number of topics", self.table_for())

    def _check_landmarks(self, landmarks: CountsLike) -> tuple[Counts, Ints]:
        """The distinct landmarks, and how often each occurs."""
        landmarks = check_counts(landmarks, "landmarks", self.model.vocab_size)
        if landmarks.shape[0] == 0:
            raise ValueError("landmarks has no rows: at least one landmark is needed")
        first, repeats = distinct_rows(landmarks)
        require_possible(self.model.log_prob(landmarks[first]), "landmarks", first)
        return landmarks[first], repeats

    def _embedding(self, landmarks: Counts, critic: AnyCritic | None, features: str = "odds") -> Features:
        precision = Precision(precision_of_critic(critic, self._two_documents.x, landmarks), features == "log")
        score, bounded = scorer(self, critic, features)
        return Features(lambda x: score(x, landmarks), landmarks.shape[0], precision, bounded)

    def _risk(self, predictor: Callable[[Counts], Floats], table: Table | None, bounded: bool) -> Estimate:
        if table is None:
            return self.monte_carlo().risk(predictor, bounded)
        return Estimate(table.risk(predictor(table.x_views)))

    def _linear_risk(self, features: Features, name: str, table: Table | None, ridge: float = 0.0) -> Estimate:
        # A sample is fitted in blocks that are about square.
        n_rows = min(self.n_samples, features.width) if table is None else len(table.p_x)
        readout.require_room_for_fit(n_rows, features.width, name)
        with within_memory(f"a fit of {features.width:,} features", 8 * n_rows * features.width):
            if table is None:
                return self.monte_carlo().linear_risk(features, ridge)
            return Estimate(table._fit(features.of(table.x_views), ridge, features.precision).risk)

    @property
    def _two_documents(self) -> Corpus:
        """What a critic or a function is tried on, to show the type and the width of what it gives."""
        return self._once("two documents", lambda: self.model.sample(2, self.lengths, stream(0, "two documents")))

    def _route(self) -> Table | MonteCarlo:
        return self.table_for() or self.monte_carlo()

    def _found(self) -> _Found:
        settings = self.model, self.model.revision, self.label, self.label.revision, self.lengths, self.max_cells
        if self._latest is None or self._latest.settings != settings:
            self._latest = _Found(settings, self._LABEL(self.label, self.model))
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
        enumeration = self._enumeration(merge)
        return None if enumeration is None else self._once(("table", merge), enumeration.table)

    def _enumeration(self, merge: bool) -> Enumeration | None:
        x_length, z_length = self.lengths
        if isinstance(x_length, Poisson) or isinstance(z_length, Poisson):
            return None
        enumeration = self._once(("views", merge), lambda: Enumeration(self._label, (x_length, z_length), merge))
        return enumeration if enumeration.fits(self.max_cells) else None
