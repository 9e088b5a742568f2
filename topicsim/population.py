"""The questions that every pair of views answers, whether it is a table or a topic model."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np

from topicsim.data import Floats
from topicsim.estimate import Estimate


class Route(ABC):
    """One way to the population quantities: a sum over a table, or a sample. `critic=None` means g*."""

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
    def surrogate_risk(self, critic: Any = None) -> Estimate:
        """risk(μ), where μ(x) = E[f_Z g(x, Z)] over Z ~ P_Z: the plug-in readout at M = ∞."""

    @abstractmethod
    def surrogate_error(self, critic: Any) -> Estimate:
        """E[(μ̂ − μ)²]."""

    @abstractmethod
    def landmark_variance(self, critic: Any = None) -> Estimate:
        """σ² = E_X Var_Z[f_Z g(X, Z)] over Z ~ P_Z."""

    @abstractmethod
    def cross_entropy(self, critic: Any = None) -> Estimate:
        """The balanced logistic loss of telling true pairs from independent ones."""

    @abstractmethod
    def excess_cross_entropy(self, critic: Any) -> Estimate:
        """Δ = CE(ĝ) − CE(g*)."""

    @abstractmethod
    def odds_error(self, critic: Any) -> Estimate:
        """E[(ĝ − g*)²] over independent views."""

    @abstractmethod
    def f_z_moment(self) -> Estimate:
        """E[f_Z²]."""

    def eps(self) -> Estimate:
        """ε, the larger of ε_X and ε_Z."""
        return max(self.eps_x(), self.eps_z(), key=float)

    def bayes_cross_entropy(self) -> Estimate:
        """CE(g*), the least loss of any critic."""
        return self.cross_entropy()


class Population(Route):
    """What a claim is checked on: a `Table`, which is its own route, or a `Problem`, which picks one."""

    # Whether the views are counts of words. Otherwise there is no bag of words to compare with.
    has_documents: bool = True

    @abstractmethod
    def has_table(self, merge: bool = False) -> bool:
        """Whether `table(merge)` fits: with `merge`, g* is then exact, and without, every critic is."""

    @abstractmethod
    def table(self, merge: bool = False) -> Any:
        """Every possible pair of views, as a `Table`. `merge` counts interchangeable words as one, for g* only."""

    @abstractmethod
    def odds_bound(self, critic: Any = None) -> float:
        """G, a number that neither g* nor |ĝ| ever exceeds. A maximum over a sample is no such bound."""

    @abstractmethod
    def precision(self, critic: Any = None) -> float:
        """The relative error of the critic's odds, under which a fit finds only noise."""

    @abstractmethod
    def label_bound(self) -> float:
        """A number that |Y| never exceeds. A table's Y is its f."""

    @abstractmethod
    def bag_of_words_risk(self) -> Estimate:
        """The control: the least risk of a linear function of the word counts."""

    @abstractmethod
    def landmark_labels(self, merge: bool = False) -> Floats:
        """f_Z for each column of the table. A model gives its own: a second route beside the table's sums."""

    @abstractmethod
    def roundoff(self, merge: bool = False) -> float:
        """The relative error of the table's entries."""

    @abstractmethod
    def resampled(self, factor: float, rng: np.random.Generator) -> Self:
        """The same population. Whatever it samples comes from a fresh sample, `factor` times as large."""
