"""A critic's distance from g*, and what the error transform makes of it."""

import math

from topicsim import Estimate, Problem, Table
from verify.bounded import derived
from verify.trials import Trials

NO_TABLE = "the views are too many to enumerate, and a maximum over a sample is no bound"


class CriticErrors:
    """For one critic of some trials. A quantity that cannot be had is a string, which says why."""

    def __init__(self, trials: Trials, name: str) -> None:
        problem, critic = trials.problem, trials.critics[name]
        # This refuses any critic whose scores are unusable, so that none is mistaken for a signed one below.
        self.odds_error = problem.odds_error(critic)  # type: ignore[arg-type]
        self.excess: Estimate | str
        try:
            self.excess = problem.excess_cross_entropy(critic)  # type: ignore[arg-type]
        except ValueError as error:
            self.excess = f"Δ is undefined: {error}"
        self.odds_bound = None if trials.table is None else trials.table.odds_bound(critic)
        self.spread = problem.landmark_variance(critic) / trials.n_landmarks  # type: ignore[arg-type]
        self.eps_z = problem.eps_z()
        self.f_z_moment = _f_z_moment(problem)

    def odds_error_bound(self) -> Estimate | str:
        """4G(1+G)Δ."""
        if isinstance(self.excess, str):
            return self.excess
        if self.odds_bound is None:
            return f"G must bound g* and ĝ everywhere: {NO_TABLE}"
        return Estimate(4 * self.odds_bound * (1 + self.odds_bound) * self.excess.value)

    def surrogate_error_bound(self, odds_error: Estimate) -> Estimate:
        """E[f_Z²]·odds_error, which is 0 if f_Z is, even where Δ is infinite."""
        return derived(lambda moment, error: moment * error if moment else 0.0, self.f_z_moment, odds_error)

    def excess_risk_bound(self, surrogate_error: Estimate) -> Estimate:
        """(√ε_Z + √surrogate_error)², which bounds risk(μ̂) − ε_X."""
        return derived(lambda eps, error: (math.sqrt(eps) + math.sqrt(error)) ** 2, self.eps_z, surrogate_error)

    def plug_in_excess_bound(self) -> Estimate | str:
        """(√ε_Z + √(4G(1+G)·E[f_Z²]·Δ))² + σ̂²/M, which bounds E[plug-in risk] − ε_X."""
        odds_error = self.odds_error_bound()
        if isinstance(odds_error, str):
            return odds_error
        return self.excess_risk_bound(self.surrogate_error_bound(odds_error)) + self.spread


def _f_z_moment(problem: Problem | Table) -> Estimate:
    if isinstance(problem, Problem) and not problem.has_table(merge=True):
        mean = problem.label_mean()
        square = Estimate(mean.value**2, mean.stderr * (2 * abs(mean.value) + mean.stderr), mean.n_samples)
        return problem.label_variance() + square - problem.eps_z()
    table = problem if isinstance(problem, Table) else problem.table(merge=True)
    return Estimate(float(table.p_z @ table.f_z**2))
