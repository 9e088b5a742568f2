"""The quantities of one population, one critic and one number of landmarks, each measured once and in one way."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from operator import call
from typing import Any, Self, TypeVar

import numpy as np

from topicsim import Estimate, OutOfReach, Problem
from topicsim.estimate import Tail, Tails, approximate, between
from topicsim.parameters import check_choice
from topicsim.population.base import Comparison, Population
from topicsim.population.critics import LARGEST_ODDS_BOUND
from topicsim.population.landmarks import FEATURES, USUAL_DRAWS, USUAL_STDERR, DrawnRisks, LandmarkDraws, PlugInExcess
from topicsim.roundoff import ROUNDOFF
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
    """`memo(function, *arguments)` calls the function only the first time."""
    return cache(call)


def _of_label(ask: Callable[[Population], Estimate]) -> quantity[Estimate]:
    """A quantity of the population. A dialled problem may know it from a larger sample than the effort gives."""

    def measure(q: "Measurement") -> Estimate:
        found: list[Estimate] = [q._truth_memo(ask, each) for each in (q._sample(q.effort), q.population)]
        return max(found, key=lambda estimate: math.inf if estimate.exact else estimate.n_samples)

    return quantity(measure)


def _of_critic(ask: Callable[[Any], T]) -> quantity[T]:
    """A quantity of the critic's `Comparison` with g*."""
    return quantity(lambda q: q._critic_memo(ask, q.comparison))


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
    _truth_memo: Callable[..., Any] = field(default_factory=_memo)
    _critic_memo: Callable[..., Any] = field(default_factory=_memo)
    _comparisons: dict[Population, Comparison] = field(default_factory=dict)

    label_mean = _of_label(lambda population: population.label_mean())
    label_variance = _of_label(lambda population: population.label_variance())
    eps_x = _of_label(lambda population: population.eps_x())
    eps_z = _of_label(lambda population: population.eps_z())
    f_x_moment = _of_label(lambda population: population.f_x_moment())
    f_z_moment = _of_label(lambda population: population.f_z_moment())
    bayes_cross_entropy = _of_label(lambda population: population.bayes_cross_entropy())
    _true_risk = _of_label(lambda population: population.surrogate_risk())
    _true_variance = _of_label(lambda population: population.landmark_variance())

    excess_cross_entropy = _of_critic(lambda compared: compared.excess_cross_entropy())
    odds_error = _of_critic(lambda compared: compared.odds_error())
    surrogate_error = _of_critic(lambda compared: compared.surrogate_error())
    normalisation_error = _of_critic(lambda compared: compared.normalisation_error())
    normalised_error = _of_critic(lambda compared: compared.normalised_error())
    normalised_divergence = _of_critic(lambda compared: compared.normalised_divergence())
    f_z_range = _of_critic(lambda compared: compared.f_z_range())
    # E[v·χ²], E[(2√v·h + R·h²)²], and the σ² of the normalised critic.
    chi_square_limit = _of_critic(lambda compared: compared.normalised_mean("chi_square"))
    hellinger_limit = _of_critic(lambda compared: compared.normalised_mean("hellinger"))
    normalised_variance = _of_critic(lambda compared: compared.normalised_mean("variance"))

    # Differences, for the `gap` of a statement. Each is sampled as one mean, and only where there is no table.
    sum_slack = _of_label(lambda population: population.sum_slack())
    odds_slack = _of_critic(lambda compared: compared.odds_slack())
    added_risk = _of_critic(lambda compared: compared.added_risk())
    normalised_added_risk = _of_critic(lambda compared: compared.normalised_added_risk())

    def at(self, n_landmarks: int) -> Self:
        return replace(self, n_landmarks=n_landmarks)

    def with_critic(self, critic: Any) -> Self:
        return replace(self, critic=critic, _critic_memo=_memo(), _comparisons={})

    def stream(self, *purpose: str | float) -> np.random.Generator:
        return stream(self.seed, *purpose, self.effort * self.budget.effort)

    @cached_property
    def exact(self) -> bool:
        """Whether every mean over views is a sum over a table. Landmarks are still drawn."""
        return self.population.table_for(self.critic) is not None

    @property
    def has_usual_features(self) -> bool:
        """Whether they are those of the paper's theorems: the odds against views z."""
        return self.features == "odds" and self.landmark_length is None

    @property
    def embedding_name(self) -> str:
        length = self.landmark_length
        words = "" if length is None else f" of {length} word{'s' * (length > 1)}"
        return f"{'log ' * (self.features == 'log')}odds against M = {self.n_landmarks} landmarks{words}"

    def require_time(self, n_samples: int, n_blocks: int = 0) -> None:
        """Refuse if so many samples of the usual size, and so many blocks of odds, would take too long."""
        if not self.exact and isinstance(self.population, Problem):
            require_time(self.population, n_samples * self.population.n_samples, n_blocks)

    def enlargements(self, efforts: tuple[int, ...] = ()) -> Iterator[Self]:
        """This measurement, and then ever larger fresh ones."""
        return (replace(self, effort=effort) for effort in efforts or ((1, 4, 16, 64) if self.exact else (1, 4, 16)))

    def until_decided(
        self, attempt: Callable[[Self], list[Part]], enlargements: Iterable[Self] | None = None
    ) -> tuple[list[Part], Self]:
        """The parts from the first measurement that decides them, or else from the last; and that measurement."""
        return decision.first_decided(attempt, enlargements or self.enlargements())

    @property
    def second_moment(self) -> Any:
        """E[f²], the risk of w = 0."""
        return self.label_variance + self.label_mean * self.label_mean

    @quantity
    def surrogate_risk(self) -> Estimate:
        return self._once(self.comparison.surrogate_risk, self._true_risk) if self._is_learned else self._true_risk

    @quantity
    def landmark_variance(self) -> Estimate:
        return self._once(self.comparison.landmark_variance) if self._is_learned else self._true_variance

    @quantity
    def pair_variance(self) -> Estimate:
        """σ² + Var μ. Without a table it is only known that Var μ lies between 0 and Var f."""
        if self._is_learned:
            return self.landmark_variance + float(variance(self.p_x, self.mu))
        if (table := self.population.table_for()) is None:
            return between(self.landmark_variance, self.landmark_variance + self.label_variance)
        return self.landmark_variance + float(variance(table.p_x, table.mu))

    @quantity
    def normalised_risk(self) -> Estimate:
        return self._once(self.comparison.normalised_risk, self._true_risk)

    @quantity
    def ratio_spread(self) -> float:
        """sinh²t."""
        if math.isinf(spread := self._once(self.comparison.ratio_spread)):
            raise Inapplicable("ĝ/g* is not known to lie between two positive numbers")
        return spread

    @quantity
    def saturated_risk(self) -> Estimate:
        return (
            Estimate(super().saturated_risk) if self._is_learned else self.population.saturated_risk(self.n_landmarks)
        )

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
    def best_linear_risk(self) -> Estimate:
        """Its mean over draws of the landmarks."""
        risks = self.drawn_risks
        if risks.plug_in is None:
            return risks.mean
        # Most draws give ε_X and a few give far more, so a standard error could miss what matters.
        floor, ceiling = min(self.eps_x.value, risks.best.min()), max(risks.ceiling, risks.best.max())
        low, high = self.budget.bounded_mean(risks.best - floor, ceiling - floor)
        unseen = Tails(above=Tail((ceiling - floor) / len(risks.best)))
        return self.budget.with_span(risks.mean.with_tails(unseen), floor + low, floor + high)

    @property
    def roundoff(self) -> float:
        """That of a difference of two risks."""
        shift = ROUNDOFF * math.sqrt(max(self.second_moment.value, 0.0))
        return shift * (math.sqrt(max(self.label_variance.value, 0.0)) + shift)

    @quantity
    def excess_risk(self) -> Estimate:
        """E[best linear risk] − ε_X. Every draw's risk holds the same estimate of ε_X, so the error of that cancels."""
        risks = self.drawn_risks
        excesses = risks.best - self.eps_x.value
        found = risks.mean_of(np.where(np.abs(excesses) > self.roundoff, excesses, 0.0))
        if risks.unexplained is None:
            return found
        # A sample's risks are those of held-out fits. They are too high on average, so the lower limit is not theirs.
        return between(risks.unexplained * self.f_x_moment, approximate(found.with_tails(Tails(floor=0.0))))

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
        draws: LandmarkDraws = self._truth_memo(self._truth_memo(landmarks.compare).draws, *arguments)
        return draws

    @property
    def drawn_risks(self) -> DrawnRisks:
        """The best linear risk on each draw of the landmarks."""
        memo, effort = self._critic_memo if self._is_learned else self._truth_memo, self.effort * self.budget.effort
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
        return table_inputs(full_table(self.population), self.critic)

    def _sample(self, effort: int) -> Population:
        effort = 1 if self.exact else min(effort, self.population.largest_effort()) * self.budget.effort
        return self.population if effort == 1 else self.population.enlarged(effort)

    def _once(self, method: Callable[..., T], *arguments: Any) -> T:
        found: T = self._critic_memo(method, *arguments)
        return found


def landmark_stream(seed: int, n_landmarks: int, n_draws: int) -> np.random.Generator:
    return stream(seed, "landmarks", n_landmarks, n_draws)


def _draw(draws: LandmarkDraws, n_landmarks: int, n_draws: int, effort: int, stderr: float, seed: int) -> DrawnRisks:
    rng = landmark_stream(seed, n_landmarks, n_draws * effort)
    return draws.affordable_risks(n_landmarks, n_draws, effort, stderr, rng)
