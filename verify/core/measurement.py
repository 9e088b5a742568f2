"""The quantities of one population, one critic and one number of landmarks, each measured once and in one way."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from operator import call
from typing import Any, Self, TypeVar, cast

import numpy as np

from topicsim import Estimate, OutOfReach, Problem
from topicsim.estimate import between
from topicsim.parameters import check_choice
from topicsim.population.base import Comparison, Population
from topicsim.population.comparison import SampledComparison
from topicsim.population.critics import LARGEST_ODDS_BOUND
from topicsim.population.landmarks import FEATURES, USUAL_DRAWS, USUAL_STDERR, DrawnRisks, LandmarkDraws, PlugInExcess
from topicsim.streams import stream
from verify.core import decision
from verify.core.assumptions import Inapplicable, full_table, require_time, table_for, with_short_landmarks
from verify.core.intervals import Budget
from verify.core.quantities import Inputs, Quantities, quantity, table_inputs, variance
from verify.core.result import Part

T = TypeVar("T")

_NO_G = "nothing bounds g* and ĝ everywhere, as under LDA with Poisson lengths or in a model class with no odds_bound()"
# Under this chance of a false alarm, intervals are so wide that the usual samples would seldom decide.
_SMALL_BUDGET = 1e-6


def _memo() -> Callable[..., Any]:
    """`memo(method, *arguments)` calls the method only the first time."""
    return cache(call)


@dataclass(eq=False)
class Measurement(Quantities):
    """The quantities of g*, and under `learned` those of the critic. Each is an `Estimate`, exact or sampled.

    They come from the population's own methods, which choose between a table and a sample. The arrays are inherited
    from `Quantities`, and need a table. Checks, audits, sweeps and figures all measure through this class, so for one
    seed they report the same numbers.

    `effort` multiplies the sample and the draws of landmarks. `critic_effort` may hold back the critic's sample.
    `landmark_length` and `features` choose the embedding whose best linear risk is measured, and change nothing else.
    Costly draws of landmarks stop once that risk has the standard error `stderr`, as a share of E[f²].
    """

    population: Population
    critic: Any = None
    seed: int = 0
    budget: Budget = field(default_factory=Budget)
    n_landmarks: int = 64
    delta: float = 0.05
    n_draws: int = USUAL_DRAWS
    effort: int = 1
    critic_effort: int | None = None
    landmark_length: int | None = None
    features: str = "odds"
    stderr: float = USUAL_STDERR
    _is_learned: bool = False
    # Copies share what they have found. A critic's scores are large, and go when the critic does.
    _of_truth: Callable[..., Any] = field(default_factory=_memo)
    _of_critic: Callable[..., Any] = field(default_factory=_memo)
    _comparisons: dict[Population, Comparison] = field(default_factory=dict)

    def at(self, n_landmarks: int) -> Self:
        return replace(self, n_landmarks=n_landmarks)

    def with_critic(self, critic: Any) -> Self:
        return replace(self, critic=critic, _of_critic=_memo(), _comparisons={})

    def stream(self, *purpose: str | float) -> np.random.Generator:
        return stream(self.seed, *purpose, self.effort * self.budget.effort)

    @cached_property
    def exact(self) -> bool:
        """Whether every mean over views is a sum over a table. Landmarks are still drawn."""
        return self.population.table_for(self.critic) is not None

    def require_time(self, n_samples: int, n_blocks: int = 0) -> None:
        """Refuse if so many samples of the usual size, and so many blocks of odds, would take too long."""
        if not self.exact and isinstance(self.population, Problem):
            require_time(self.population, n_samples * self.population.n_samples, n_blocks)

    def enlargements(self) -> Iterator[Self]:
        """This measurement, and then ever larger fresh ones."""
        return (replace(self, effort=effort) for effort in ((1, 4, 16, 64) if self.exact else (1, 4, 16)))

    def until_decided(
        self, attempt: Callable[[Self], list[Part]], enlargements: Iterable[Self] | None = None
    ) -> tuple[list[Part], Self]:
        """The parts from the first measurement that decides them, or else from the last; and that measurement."""
        for measurement in enlargements or self.enlargements():
            if decision.is_decided(parts := attempt(measurement)):
                break
        return parts, measurement

    @quantity
    def label_mean(self) -> Estimate:
        return self._of_label(lambda population: population.label_mean)

    @quantity
    def label_variance(self) -> Estimate:
        return self._of_label(lambda population: population.label_variance)

    @quantity
    def eps_x(self) -> Estimate:
        return self._of_label(lambda population: population.eps_x)

    @quantity
    def eps_z(self) -> Estimate:
        return self._of_label(lambda population: population.eps_z)

    @quantity
    def f_x_moment(self) -> Estimate:
        return self._of_label(lambda population: population.f_x_moment)

    @quantity
    def f_z_moment(self) -> Estimate:
        return self._of_label(lambda population: population.f_z_moment)

    @quantity
    def bayes_cross_entropy(self) -> Estimate:
        return self._of_label(lambda population: population.bayes_cross_entropy)

    @property
    def second_moment(self) -> Any:
        """E[f²], the risk of w = 0."""
        return self.label_variance + self.label_mean * self.label_mean

    @quantity
    def surrogate_risk(self) -> Estimate:
        true_risk = self._of_label(lambda population: population.surrogate_risk)
        return self._once(self.comparison.surrogate_risk, true_risk) if self._is_learned else true_risk

    @quantity
    def landmark_variance(self) -> Estimate:
        if self._is_learned:
            return self._once(self.comparison.landmark_variance)
        return self._of_label(lambda population: population.landmark_variance)

    @quantity
    def pair_variance(self) -> Estimate:
        """σ² + Var μ. Without a table it is only known that Var μ lies between 0 and Var f."""
        if self._is_learned:
            return self.landmark_variance + float(variance(self.p_x, self.mu))
        if (table := self.population.table_for()) is None:
            return between(self.landmark_variance, self.landmark_variance + self.label_variance)
        return self.landmark_variance + float(variance(table.p_x, table.mu))

    @quantity
    def excess_cross_entropy(self) -> Estimate:
        return self._once(self.comparison.excess_cross_entropy)

    @quantity
    def odds_error(self) -> Estimate:
        return self._once(self.comparison.odds_error)

    @quantity
    def surrogate_error(self) -> Estimate:
        return self._once(self.comparison.surrogate_error)

    @quantity
    def normalisation_error(self) -> Estimate:
        return self._once(self.comparison.normalisation_error)

    @quantity
    def normalised_error(self) -> Estimate:
        return self._once(self.comparison.normalised_error)

    @quantity
    def normalised_divergence(self) -> Estimate:
        return self._once(self.comparison.normalised_divergence)

    @quantity
    def normalised_risk(self) -> Estimate:
        return self._once(self.comparison.normalised_risk, self._of_label(lambda each: each.surrogate_risk))

    @quantity
    def chi_square_limit(self) -> Estimate:
        """E[v·χ²]."""
        return self._once(self.comparison.normalised_mean, "chi_square")

    @quantity
    def hellinger_limit(self) -> Estimate:
        """E[(2√v·h + R·h²)²]."""
        return self._once(self.comparison.normalised_mean, "hellinger")

    @quantity
    def normalised_variance(self) -> Estimate:
        """The σ² of the normalised critic."""
        return self._once(self.comparison.normalised_mean, "variance")

    @quantity
    def ratio_spread(self) -> float:
        """sinh²t."""
        if math.isinf(spread := self._once(self.comparison.ratio_spread)):
            raise Inapplicable("ĝ/g* is not known to lie between two positive numbers")
        return spread

    @quantity
    def saturated_risk(self) -> Estimate:
        return self.population.saturated_risk(self.n_landmarks)

    # Differences, for the `gap` of a statement. Each is sampled as one mean, and only where there is no table.

    @quantity
    def sum_slack(self) -> Estimate:
        return self._of_label(lambda population: population.sum_slack)

    @quantity
    def odds_slack(self) -> Estimate:
        return self._once(cast(SampledComparison, self.comparison).odds_slack)

    @quantity
    def added_risk(self) -> Estimate:
        return self._once(cast(SampledComparison, self.comparison).added_risk)

    @quantity
    def normalised_added_risk(self) -> Estimate:
        return self._once(cast(SampledComparison, self.comparison).normalised_added_risk)

    @quantity
    def odds_bound(self) -> float:
        """G. Without a table it comes from a formula, since a maximum over a sample is no bound."""
        if not self.has_odds_bound:
            raise Inapplicable(_NO_G)
        return self._once(self.comparison.odds_bound)

    @property
    def has_odds_bound(self) -> bool:
        try:
            return self.exact or self._once(self.comparison.odds_bound) < LARGEST_ODDS_BOUND
        except OutOfReach:
            return False

    @quantity
    def odds_weight(self) -> float:
        """C, or an upper limit on it."""
        if not self.has_odds_bound:
            raise Inapplicable(_NO_G)
        return self._once(self.comparison.odds_weight, self.budget.next_level)

    @quantity
    def f_z_range(self) -> float:
        return self.comparison.f_z_range()

    @quantity
    def best_linear_risk(self) -> Estimate:
        """Its mean over draws of the landmarks."""
        risks = self.drawn_risks
        if risks.plug_in is None:
            return risks.mean
        # Most draws give ε_X and a few give far more, so a standard error could miss what matters.
        floor = min(self.eps_x.value, risks.best.min())
        low, high = self.budget.bounded_mean(risks.best - floor, max(risks.ceiling, risks.best.max()) - floor)
        return self.budget.with_span(risks.mean, floor + low, floor + high)

    @quantity
    def unexplained_share(self) -> Estimate:
        """E[best linear risk] − ε_X, as a share of E[f_X²]. A sample knows it better than it knows either."""
        if (share := self.drawn_risks.unexplained) is not None:
            return share
        risk, floor, size = self.best_linear_risk, self.eps_x.value, self.f_x_moment.value
        return self.budget.with_span(
            (risk - floor) / size, *((end - floor) / size for end in self.budget.span(risk)[:2])
        )

    @quantity
    def short_variance(self) -> Estimate:
        """σ′², the variance of a short landmark's term under the unbiased weights."""
        return self.of_short_landmarks().with_critic(None).landmark_variance

    def of_short_landmarks(self, size: float = 4) -> Self:
        """The measurement whose views z are the short landmarks, and whose f_Z is their unbiased weight.

        Its sample is `size` times as large. Pairs with a short landmark cost little.
        """
        short = with_short_landmarks(self.population, self.landmark_length, size)
        return replace(self, population=short, landmark_length=None, _is_learned=False)

    @quantity
    def best_linear_quantile(self) -> Estimate:
        table_for(self.population, self.critic if self._is_learned else None)
        best, ceiling = self.drawn_risks.best, self.drawn_risks.ceiling
        low, high = np.clip(self.budget.quantile(best, self.delta), 0, ceiling)
        value = np.quantile(best, 1 - self.delta, method="inverted_cdf")
        return self.budget.with_span(Estimate(value, (high - low) / 2, len(best)), low, high)

    @property
    def comparison(self) -> Comparison:
        """The critic beside g*."""
        return self._compared(self._sample(self.critic_effort or self.effort))

    def _compared(self, sample: Population) -> Comparison:
        if sample not in self._comparisons:
            self._comparisons[sample] = sample.compare(self.critic)
        return self._comparisons[sample]

    @property
    def draws(self) -> LandmarkDraws:
        whole = self._sample((self.critic_effort if self._is_learned else None) or self.effort)
        landmarks = whole.with_landmarks(self.landmark_length)
        arguments = check_choice(self.features, "features", FEATURES), None if landmarks is whole else whole
        if self._is_learned:
            return self._once(self._compared(landmarks).draws, *arguments)
        draws: LandmarkDraws = self._of_truth(self._of_truth(landmarks.compare).draws, *arguments)
        return draws

    @property
    def drawn_risks(self) -> DrawnRisks:
        """The best linear risk on each draw of the landmarks."""
        memo, effort = self._of_critic if self._is_learned else self._of_truth, self.effort * self.budget.effort
        risks: DrawnRisks = memo(_draw, self.draws, self.n_landmarks, self.n_draws, effort, self.stderr, self.seed)
        return risks

    def plug_in_excesses(self, sizes: list[int]) -> list[PlugInExcess]:
        effort, sure = self.effort * self.budget.effort, self.budget.false_alarm < _SMALL_BUDGET
        risk, variance = self.surrogate_risk, self.landmark_variance
        return self.draws.plug_in_excesses(sizes, risk, variance, effort, sure, self.stream("plug-in"))

    @cached_property
    def _learned(self) -> Self:
        return self if self.critic is None else replace(self, _is_learned=True)

    @cached_property
    def _inputs(self) -> Inputs:  # type: ignore[override]
        table, critic = full_table(self.population), self.critic
        learned = {} if critic is None else {"odds": table.odds(critic), "precision": table.precision(critic)}
        return table_inputs(table, **learned)

    def _sample(self, effort: int) -> Population:
        effort = 1 if self.exact else min(effort, self.population.largest_effort()) * self.budget.effort
        return self.population if effort == 1 else self.population.enlarged(effort)

    def _of_label(self, method_of: Callable[[Population], Callable[[], Estimate]]) -> Estimate:
        """A dialled problem may already know a quantity from a larger sample than this effort gives."""
        found: list[Estimate] = [
            self._of_truth(method_of(each)) for each in (self._sample(self.effort), self.population)
        ]
        return max(found, key=lambda estimate: math.inf if estimate.exact else estimate.n_samples)

    def _once(self, method: Callable[..., T], *arguments: Any) -> T:
        found: T = self._of_critic(method, *arguments)
        return found


def landmark_stream(seed: int, n_landmarks: int, n_draws: int) -> np.random.Generator:
    return stream(seed, "landmarks", n_landmarks, n_draws)


def _draw(draws: LandmarkDraws, n_landmarks: int, n_draws: int, effort: int, stderr: float, seed: int) -> DrawnRisks:
    rng = landmark_stream(seed, n_landmarks, n_draws * effort)
    return draws.affordable_risks(n_landmarks, n_draws, effort, stderr, rng)
