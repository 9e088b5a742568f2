"""The questions that every pair of views answers, whether by sums over a table or by sampling."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from topicsim.data import Floats, Ints
from topicsim.estimate import Estimate
from topicsim.population.landmarks import LandmarkDraws
from topicsim.roundoff import ROUNDOFF


class Comparison(ABC):
    """One critic ĝ beside g*. It scores the critic once, on a table or on a sample, and answers from those scores."""

    @abstractmethod
    def surrogate_risk(self, true_risk: Estimate | None = None) -> Estimate:
        """risk(μ̂). A sample adds to risk(μ), and can be given a better estimate of that than its own."""

    @abstractmethod
    def surrogate_error(self) -> Estimate:
        """E[(μ̂ − μ)²]."""

    @abstractmethod
    def landmark_variance(self) -> Estimate:
        """σ̂²."""

    @abstractmethod
    def cross_entropy(self) -> Estimate:
        """CE(ĝ)."""

    @abstractmethod
    def excess_cross_entropy(self) -> Estimate:
        """Δ, as the mean of a Bregman divergence."""

    @abstractmethod
    def odds_error(self) -> Estimate:
        """E[(ĝ − g*)²] over independent views."""

    @abstractmethod
    def normalisation_error(self) -> Estimate:
        """E[(E_Z[ĝ] − 1)²]."""

    @abstractmethod
    def normalised_error(self) -> Estimate:
        """E[(μ̃ − μ)²], for the normalised critic g̃ = ĝ/E_Z[ĝ]."""

    @abstractmethod
    def normalised_divergence(self) -> Estimate:
        """KL = E[log(g*/g̃)] over true pairs."""

    @abstractmethod
    def normalised_risk(self, true_risk: Estimate) -> Estimate:
        """risk(μ̃), given risk(μ)."""

    @abstractmethod
    def normalised_mean(self, name: str) -> Estimate:
        """The mean over x of one of the `NormalisedTerms`."""

    @abstractmethod
    def ratio_spread(self) -> float:
        """At least sinh²t, where log ĝ − log g* stays within t of some function of x. It is infinite if not known."""

    @abstractmethod
    def odds_moment(self) -> float:
        """About E[g*²] over independent views: the size of the terms whose round-off enters an odds error."""

    @abstractmethod
    def odds_bound(self) -> float:
        """G, a number that neither g* nor |ĝ| ever exceeds."""

    @abstractmethod
    def odds_weight(self, next_level: Callable[[], float]) -> float:
        """At least C = max_x E_Z[f_Z²·m(1+m)], where m = max(ĝ, g*). It may be too small with the chance given."""

    @abstractmethod
    def f_z_range(self) -> float:
        """At least the range of f_Z."""

    @abstractmethod
    def draws(self, features: str = "odds", whole: Any = None) -> LandmarkDraws:
        """The critic's embedding, over random draws of landmarks.

        If the landmarks have a length of their own, `whole` is the problem whose label is to be predicted.
        """


class Population(ABC):
    """What a claim is checked on: a `Table`, or a `Problem`, which has a table or else samples.

    Everywhere, `critic=None` means g*.
    """

    # Whether the views are counts of words. Otherwise there is no bag of words to compare with.
    has_documents: bool = True

    @abstractmethod
    def label_mean(self) -> Estimate:
        """E[Y]."""

    @abstractmethod
    def label_variance(self) -> Estimate:
        """Var f, the risk of the best constant."""

    @abstractmethod
    def eps_x(self) -> Estimate:
        """ε_X = E[(f_X − f)²], the least risk of any function of X."""

    @abstractmethod
    def eps_z(self) -> Estimate:
        """ε_Z = E[(f_Z − f)²]."""

    @abstractmethod
    def f_x_moment(self) -> Estimate:
        """E[f_X²]."""

    @abstractmethod
    def f_z_moment(self) -> Estimate:
        """E[f_Z²]."""

    @abstractmethod
    def saturated_risk(self, n_landmarks: int) -> Estimate:
        """E[f²] − E[ν²·M/(M − 1 + c)], where ν(z) = E[f_X | z] and c(z) = E_X[g*(X, z)²]."""

    @abstractmethod
    def label_bound(self) -> float:
        """A number that |Y| never exceeds. A table's Y is its f."""

    @abstractmethod
    def bag_of_words_risk(self) -> Estimate:
        """The control: the least risk of a linear function of the word counts."""

    @abstractmethod
    def precision(self, critic: Any = None) -> float:
        """The relative error of the critic's odds, from the type of its scores or from its `odds_precision`.

        It is 1e-12 for float64 and integers, 2e-6 for float32, 0.002 for float16 and 0.016 for bfloat16. Pass it as
        `precision` to `linear_fit` or `linear_risk` with features made from those odds, such as `table.odds(critic)`.
        """

    @abstractmethod
    def compare(self, critic: Any = None) -> Comparison:
        """Score a critic once, for any number of its quantities."""

    @abstractmethod
    def table_for(self, critic: Any = None) -> Any:
        """The `Table` on which this critic's quantities are exact, or None if they have to be sampled."""

    @abstractmethod
    def has_table(self, merge: bool = False) -> bool:
        """Whether `table(merge)` fits: with `merge`, g* is then exact, and without, every critic is."""

    @abstractmethod
    def table(self, merge: bool = False) -> Any:
        """Every possible pair of views, as a `Table`. `merge` counts interchangeable words as one, for g* only."""

    def landmark_labels(self, table: Any) -> Floats:
        """f_Z for each column of one of its tables. A model gives its own: a second route beside the table's sums."""
        return np.asarray(table.f_z)

    def roundoff(self, table: Any) -> float:
        """The relative error of the entries of one of its tables."""
        return ROUNDOFF

    def merged(self, table: Any) -> tuple[Any, Ints]:
        """The table of g*, and its column for each column of this table."""
        return table, np.arange(len(table.p_z))

    def eps(self) -> Estimate:
        """ε, the larger of ε_X and ε_Z."""
        return max(self.eps_x(), self.eps_z(), key=float)

    def surrogate_risk(self, critic: Any = None) -> Estimate:
        """risk(μ), where μ(x) = E[f_Z g(x, Z)] over Z ~ P_Z: the plug-in readout at M = ∞."""
        return self.compare(critic).surrogate_risk()

    def sum_slack(self) -> Estimate:
        """ε_X + ε_Z − risk(μ). A sample takes all three from the same documents, where most of their noise cancels."""
        return self.eps_x() + self.eps_z() - self.surrogate_risk()

    def surrogate_error(self, critic: Any) -> Estimate:
        """E[(μ̂ − μ)²]."""
        return self.compare(critic).surrogate_error()

    def landmark_variance(self, critic: Any = None) -> Estimate:
        """σ² = E_X Var_Z[f_Z g(X, Z)] over Z ~ P_Z."""
        return self.compare(critic).landmark_variance()

    def cross_entropy(self, critic: Any = None) -> Estimate:
        """The balanced logistic loss of telling true pairs from independent ones."""
        return self.compare(critic).cross_entropy()

    def bayes_cross_entropy(self) -> Estimate:
        """CE(g*), the least loss of any critic."""
        return self.cross_entropy()

    def excess_cross_entropy(self, critic: Any) -> Estimate:
        """Δ = CE(ĝ) − CE(g*)."""
        return self.compare(critic).excess_cross_entropy()

    def odds_error(self, critic: Any) -> Estimate:
        """E[(ĝ − g*)²] over independent views."""
        return self.compare(critic).odds_error()

    def odds_bound(self, critic: Any = None) -> float:
        """G, a number that neither g* nor |ĝ| ever exceeds.

        With no table it comes from the model's prior and the critic's own `odds_bound()`, and may be infinite.
        """
        return self.compare(critic).odds_bound()

    def with_landmarks(self, length: int | None) -> "Population":
        """The same population with views z of this many words. None leaves their length alone."""
        if length is not None:
            raise ValueError("landmark_length needs a Problem: the views of a table have no length to choose")
        return self

    def clipped(self, critic: Any) -> Any:
        """The critic, clipped at the G of g* if it has to be sampled and has no known bound of its own."""
        return critic

    def resampled(self, factor: float, rng: np.random.Generator) -> Self:
        """The same population. Whatever it samples comes from a fresh sample, `factor` times as large."""
        return self

    def enlarged(self, factor: int) -> Self:
        """`resampled` from the population's own seed, and kept, so that the checks of a sweep share it."""
        return self

    def largest_effort(self) -> int:
        """The factor by which an undecided check may enlarge the sample, and still take seconds."""
        return 1
