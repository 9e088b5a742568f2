"""`Quantities` for a real problem: exact where a sum is feasible, and otherwise sampled, with an interval."""

import copy
from functools import cached_property
from typing import Any

import numpy as np

from topicsim import Critic, Estimate
from verify.measures import landmark_sets
from verify.measures.draws import TableDraws
from verify.measures.quantities import Inputs, Quantities, table_inputs
from verify.measures.readings import Readings, View
from verify.measures.viewed import AXES
from verify.problems import Subject, table_of, topic_problem
from verify.problems.affording import require_time
from verify.verdicts import intervals

_DRAWS = 256
# Merging interchangeable words leaves every other quantity as it is.
_OF_EVERY_VIEW = (*AXES, "risk", "mean_square", "given_x", "given_z", "product_mean", "canonical_correlations")
_MEAN_SQUARES = (
    *("label_variance", "eps_x", "eps_z", "eps", "surrogate_risk", "surrogate_error", "landmark_variance"),
    *("pair_variance", "plug_in_risk", "best_linear_risk", "best_linear_quantile"),
)


class Measurement(Readings):
    """One sample of a problem. Where it has a table, `Quantities` answers."""

    def __init__(
        self, subject: Subject, critic: Critic | None, settings: dict[str, Any], effort: int, rng: np.random.Generator
    ) -> None:
        self.effort, self.rng, self.jitter = effort, rng, 0.0
        self._tabled, self._quantities = subject.has_table(merge=critic is None), dict[bool, Quantities]()
        self._learned: dict[str, Any] = {}
        if not self._tabled:
            require_time(subject, topic_problem(subject).n_samples * effort)
        elif critic is not None:
            self._learned = {"odds": subject.table().odds(critic), "precision": subject.precision(critic)}
        self.population = subject if self._tabled else subject.resampled(effort, rng)
        super().__init__(self.population, critic, **settings)

    def jittered(self, share: float, table: bool = True) -> View:
        """Each quantity, and the `table` behind them, moved by up to that share, to show what round-off can do."""
        moved = copy.copy(self)
        moved.jitter, moved._quantities = share, {}
        plain = moved.view() if table else self.view()

        def read(name: str, learned: bool) -> Any:
            value = getattr(plain.learned if learned else plain, name)
            if name in ("risk", "mean_square"):
                return lambda h: moved._moved(value(h)) + self._roundoff_at_0("eps", share)
            if name in self.given or callable(value):
                return value
            return moved._moved(value) + self._roundoff_at_0(name, share)

        return View(read)

    def read(self, name: str, learned: bool = False) -> Any:
        if not hasattr(Quantities, name) and name not in _OF_EVERY_VIEW:
            raise AttributeError(f"there is no quantity {name!r}")
        if self._tabled and name not in self.given:
            exact = self._exact(every_view=name in _OF_EVERY_VIEW)
            if not name.startswith("best_linear_") or len(exact.p_z) <= landmark_sets.MOST_COLUMNS:
                return getattr(exact.learned if learned else exact, name)
        return super().read(name, learned)

    def measure(self, name: str, critic: Any) -> Any:
        if not self._tabled:
            return super().measure(name, critic)
        draws, delta = TableDraws.of(self.population, critic), self.given["delta"]
        best = draws.risks(self.given["n_landmarks"], _DRAWS * self.effort, self.rng).best
        if name == "best_linear_risk":
            value, (low, high) = best.mean(), intervals.bounded_mean(best, draws.second_moment)
        else:
            value = np.quantile(best, 1 - delta, method="inverted_cdf")
            low, high = np.clip(intervals.quantile(best, delta), 0, draws.second_moment)
        found = Estimate(float(value), (high - low) / 2, len(best))
        self.limits[found] = low, high
        return found

    def _exact(self, every_view: bool) -> Quantities:
        merge = self.critic is None and not every_view
        if merge not in self._quantities:
            values = table_inputs(table_of(self.population, merge), **self.given, **self._learned).values
            arrays = {name: self._moved(values[name]) for name in ("joint", "f", "odds") if name in values}
            self._quantities[merge] = Quantities(Inputs({**values, **arrays}))
        return self._quantities[merge]

    def _moved(self, value: Any) -> Any:
        if not self.jitter or not isinstance(value, float | np.ndarray):
            return value
        return value * (1 + self.jitter * self.rng.uniform(-1, 1, np.shape(value)))

    def _roundoff_at_0(self, name: str, share: float) -> float:
        """A quantity that is 0 on every table nearby still has round-off, which no relative move would show.

        Its size varies widely from call to call, so that a ratio of two such quantities does too.
        """
        if "information" in name:
            return share * 10 ** self.rng.uniform(-3, 0)
        if not (self._tabled and name in _MEAN_SQUARES):
            return 0.0
        return share**2 * self.second_moment * 10 ** self.rng.uniform(-3, 0)

    @cached_property
    def second_moment(self) -> float:
        """E[f²]."""
        plain = self.view()
        return float(plain.label_variance + plain.label_mean**2)
