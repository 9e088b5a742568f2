"""`Quantities` for a real problem: exact where a sum is feasible, and otherwise sampled, with an interval."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np

from topicsim import Critic, Estimate, Problem
from topicsim.readout import precision_of
from verify import intervals, judging, landmark_sets
from verify.affording import require_time
from verify.draws import TableDraws, resampled
from verify.exact import Exact, larger
from verify.quantities import Inputs, Quantities, table_inputs
from verify.subjects import Inapplicable, Subject, has_table, table_for, table_of, topic_problem

_DRAWS = 256
_OF_THE_PROBLEM = ("label_mean", "label_variance", "eps_x", "eps_z", "bayes_cross_entropy")
_OF_EITHER_ODDS = ("surrogate_risk", "landmark_variance")
_OF_THE_CRITIC = ("excess_cross_entropy", "odds_error", "surrogate_error")
# Merging interchangeable words leaves every other quantity as it is.
_OF_EVERY_VIEW = ("joint", "f", "p_x", "p_z", "f_x", "f_z", "mu", "odds", "risk", "product_mean")
_MEAN_SQUARES = (
    *("label_variance", "eps_x", "eps_z", "eps", "surrogate_risk", "surrogate_error", "landmark_variance"),
    *("pair_variance", "plug_in_risk", "best_linear_risk", "best_linear_quantile"),
)


@dataclass(frozen=True)
class _Sampled:
    value: float
    interval: tuple[float, float]
    n_samples: int


class Measurement:
    """One sample of a problem. Its `view`s share what was drawn, which `sampled` records."""

    def __init__(
        self, subject: Subject, critic: Critic | None, settings: dict[str, Any], effort: int, rng: np.random.Generator
    ) -> None:
        self.subject, self.critic, self.settings, self.effort, self.rng = subject, critic, settings, effort, rng
        self.sampled: dict[tuple[str, bool], _Sampled] = {}
        self.inputs: Inputs | None = None
        if has_table(subject, merge=critic is None):
            table = table_for(subject, critic)
            learned = {} if critic is None else {"odds": (odds := table.odds(critic)), "precision": precision_of(odds)}
            self.inputs = table_inputs(table, **settings, **learned)
        else:
            problem = topic_problem(subject)
            require_time(problem, problem.n_samples * effort)
            self.subject = resampled(problem, problem.n_samples * effort, rng)

    def view(self, as_intervals: bool = False, jitter: float = 0.0) -> "_View":
        """`jitter` moves the table and each quantity by up to that share, to show what round-off can do."""

        @cache
        def quantities(every_view: bool) -> Quantities | None:
            inputs = self.inputs
            if inputs is None:
                return None
            if every_view and self.critic is None:
                inputs = table_inputs(table_of(self.subject), **self.settings)
            arrays = {name: inputs.values[name] for name in ("joint", "f", "odds") if name in inputs.values}
            return Quantities(Inputs({**inputs.values, **{k: self.moved(v, jitter) for k, v in arrays.items()}}))

        return _View(self, quantities, as_intervals, jitter, learned=False)

    def moved(self, value: Any, jitter: float) -> Any:
        if not jitter or not isinstance(value, float | np.ndarray):
            return value
        return value * (1 + jitter * self.rng.uniform(-1, 1, np.shape(value)))

    def sample(self, name: str, learned: bool) -> _Sampled:
        learned = learned and self.critic is not None and name not in _OF_THE_PROBLEM + _OF_THE_CRITIC
        if (name, learned) not in self.sampled:
            measure = self._over_documents if self.inputs is None else self._over_landmarks
            self.sampled[name, learned] = measure(name, self.critic if learned or name in _OF_THE_CRITIC else None)
        return self.sampled[name, learned]

    def _over_landmarks(self, name: str, critic: Critic | None) -> _Sampled:
        draws = TableDraws.of(self.subject, critic)
        best = draws.risks(self.settings["n_landmarks"], _DRAWS * self.effort, self.rng).best
        if name == "best_linear_risk":
            return _Sampled(float(best.mean()), intervals.bounded_mean(best, draws.second_moment), len(best))
        low, high = np.clip(intervals.quantile(best, self.settings["delta"]), 0, draws.second_moment)
        value = np.quantile(best, 1 - self.settings["delta"], method="inverted_cdf")
        return _Sampled(float(value), (float(low), float(high)), len(best))

    def _over_documents(self, name: str, critic: Critic | None) -> _Sampled:
        if name not in _OF_THE_PROBLEM + _OF_EITHER_ODDS + _OF_THE_CRITIC:
            raise Inapplicable(f"{name} needs a table, and the views are too many to enumerate")
        if name in _OF_THE_CRITIC and critic is None:
            return _Sampled(0.0, (0.0, 0.0), 0)
        problem: Problem = topic_problem(self.subject)
        found: Estimate = getattr(problem, name)(*([] if name in _OF_THE_PROBLEM else [critic]))
        width = intervals.half_width(found, roundoff=judging.ROUNDOFF * abs(found.value))
        floor = -math.inf if name == "label_mean" else 0.0
        interval = max(floor, found.value - width), max(floor, found.value + width)
        return _Sampled(max(floor, found.value), interval, found.n_samples)


class _View:
    """Stands in for `Quantities`, and gives each sampled quantity as its estimate or as its interval."""

    def __init__(
        self,
        source: Measurement,
        quantities: Callable[[bool], Quantities | None],
        as_intervals: bool,
        jitter: float,
        learned: bool,
    ) -> None:
        self._source, self._quantities, self._as_intervals = source, quantities, as_intervals
        self._jitter, self._learned = jitter, learned

    def __getattr__(self, name: str) -> Any:
        source = self._source
        if name == "learned":
            return _View(source, self._quantities, self._as_intervals, self._jitter, learned=True)
        if name in source.settings:
            return source.settings[name]
        value = self._measured(name)
        if not self._jitter or callable(value):
            return value
        return source.moved(value, self._jitter) + self._roundoff_at_0(name)

    def _roundoff_at_0(self, name: str) -> float:
        """A quantity that is 0 on every table nearby still has round-off, which no relative move would show."""
        exact = self._quantities(False)
        if name.startswith("information_"):
            return self._jitter
        return self._jitter**2 * float(exact.risk(0 * exact.p_x)) if exact and name in _MEAN_SQUARES else 0.0

    def _measured(self, name: str) -> Any:
        source, exact = self._source, self._quantities(name in _OF_EVERY_VIEW)
        if exact is not None:
            if not name.startswith("best_linear_") or len(exact.p_z) <= landmark_sets.MOST_COLUMNS:
                return getattr(exact.learned if self._learned else exact, name)
        elif name == "eps":
            return larger(self.eps_x, self.eps_z)
        elif name == "plug_in_risk":
            return self.surrogate_risk + self.landmark_variance / self.n_landmarks
        if not hasattr(Quantities, name) and name not in _OF_EVERY_VIEW:
            raise AttributeError(f"there is no quantity {name!r}")
        found = source.sample(name, self._learned)
        if not self._as_intervals:
            return found.value
        if not all(map(math.isfinite, found.interval)):
            raise ArithmeticError(f"the samples of {name} have no usable spread")
        return Exact(*map(Fraction, found.interval))
