"""Your own inequality, as a claim that can be checked, swept and searched."""

import math
from collections.abc import Callable
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from topicsim import LabelledTable, Table
from topicsim.data import Floats
from topicsim.parameters import check_number
from topicsim.roundoff import ROUNDOFF, epsilon_of_critic
from verify.core import decision
from verify.core.assumptions import Inapplicable, table_for
from verify.core.claim import CheckRequest, Claim, Findings
from verify.core.intervals import Budget
from verify.core.measurement import Measurement
from verify.core.quantities import MOST_COLUMNS, Quantities, quantity, table_inputs
from verify.core.result import Part, Verdict
from verify.core.statement import Sides, Statement, as_numbers

_MEAN_SQUARES = (
    *("label_variance", "eps_x", "eps_z", "surrogate_risk", "surrogate_error", "landmark_variance"),
    *("pair_variance", "best_linear_risk", "best_linear_quantile", "mean_square"),
)
_JITTERS = 8
_COARSE_JITTER, _GROWTH = 1e-6, 8
_JUMPS = "a side jumps when the quantities move by their round-off, as at a tie or at 0/0"
_SWAMPED = "round-off can move the sides by {:.2g}, which is too much to compare them: avoid terms that nearly cancel"
# Round-off is negligible under this share of the sides or, where both are 0, of the label's variance.
_NEGLIGIBLE = 1e-8
_HUGE = 1e6


def inequality(
    statement: str,
    *,
    name: str | None = None,
    constant: float = 1.0,
    bounds_risk: bool = False,
    assumes: Callable[[Quantities], Sides] | None = None,
) -> Callable[[Callable[[Quantities], Sides]], Claim]:
    """Make a claim of your own inequality, which can then be checked, swept, searched and proved.

    Parameters
    ----------
    statement : str
        The inequality in words, for printing.
    name : str, optional
        The claim's name. By default it is that of the function.
    constant : float
        The factor in front of the right side, if `tighten` and `prove` should report in its terms.
    bounds_risk : bool
        Whether a right side of Var f or more is vacuous.
    assumes : callable, optional
        A second function of the same kind. Where its left side exceeds its right, `check` says not-applicable and
        `tighten` does not search.

    Returns
    -------
    callable
        A decorator. It turns a function from `Quantities` to (left, right) into the claim that left ≤ right.

    Examples
    --------
    >>> import topicsim, verify
    >>> @verify.inequality("risk(μ) ≤ 3ε")
    ... def three_eps(q):
    ...     return q.surrogate_risk, 3 * q.eps
    >>> print(verify.check(three_eps, topicsim.with_redundancy(0.1)).verdict)
    holds
    """
    if not isinstance(statement, str):
        raise ValueError('inequality takes the statement in words, as in @verify.inequality("risk(μ) ≤ 3ε")')
    if check_number(constant, "constant") <= 0:
        raise ValueError(f"constant must be positive, not {constant!r}")
    if assumes is not None and not callable(assumes):
        raise ValueError(f"assumes must be a function such as lambda q: (q.odds_bound, 10), not {assumes!r}")

    def as_claim(sides: Callable[[Quantities], Sides]) -> Claim:
        bound = Statement("main", statement, sides, float(constant), assumes=assumes)

        def run(request: CheckRequest, *, n_landmarks: int = 64, delta: float = 0.05) -> Findings:
            q = _OwnMeasurement(request.subject, request.critic, request.seed, request.budget, n_landmarks, delta)
            q.require_time(request.budget.effort)
            enlargements = q.enlargements((1, 4, 16))
            return q.until_decided(lambda q: [_judge_if_assumed(bound, q, bounds_risk)], enlargements)[0], {}

        title = name or getattr(sides, "__name__", "inequality")
        return Claim(title, statement, "yours", "", run, bounds=(bound,), takes_critic=True)

    return as_claim


class _OwnMeasurement(Measurement):
    """For a formula that may use any quantity on either side. Whatever a table can give exactly is a sum over it."""

    _float_type = np.float64  # as in the search, a division by 0 is then infinite and no exception
    label_bound = quantity(lambda q: q._sums.label_bound)
    mutual_information = quantity(lambda q: q._sums.mutual_information)

    @quantity
    def odds_bound(self) -> float:
        if not self.exact:
            raise Inapplicable("G must bound g* and ĝ everywhere: a maximum over a sample is no bound")
        return self.comparison.odds_bound()

    @quantity
    def best_linear_risk(self) -> Any:
        return self._sums.best_linear_risk if self._has_few_views else super().best_linear_risk

    @quantity
    def best_linear_quantile(self) -> Any:
        return self._sums.best_linear_quantile if self._has_few_views else super().best_linear_quantile

    def _information(self, axis: int) -> Any:
        return self._sums._information(axis)

    @property
    def _has_few_views(self) -> bool:
        return self.exact and len(table_for(self.population, self.critic).p_z) <= MOST_COLUMNS

    @property
    def _sums(self) -> Quantities:
        """On the smallest table that serves the critic."""
        table, critic = table_for(self.population, self.critic), self.critic if self._is_learned else None
        return Quantities(table_inputs(table, critic, n_landmarks=self.n_landmarks, delta=self.delta), self._is_learned)

    def jittered(self, share: float, moves_table: bool, rng: np.random.Generator) -> Quantities:
        """Each quantity, and perhaps the table behind them, moved by up to that share: what round-off could do."""

        def moved(value: Any) -> Any:
            return value * (1 + share * rng.uniform(-1, 1, np.shape(value)))

        def jitter(name: str, value: Any) -> Any:
            if not isinstance(value, float | np.ndarray):
                return value
            # A quantity that is 0 on every table nearby still has round-off, which no relative move would show. Its
            # size varies widely from call to call, so that a ratio of two such quantities does too.
            at_0 = share if "information" in name else share**2 * label_size * (self.exact and name in _MEAN_SQUARES)
            return moved(value) + at_0 * 10 ** rng.uniform(-3, 0)

        label_size = self.second_moment.value
        return as_numbers(self._on_moved_table(moved) if moves_table and self.exact else self).converted(jitter)

    def _on_moved_table(self, moved: Callable[[Floats], Floats]) -> Measurement:
        reads_arrays = any("_inputs" in vars(q) for q in (self, self.learned))
        table = self.population.table() if reads_arrays else table_for(self.population, self.critic)
        joint, critic = moved(table.joint), self.critic
        if isinstance(table, LabelledTable):
            other: Table = LabelledTable(joint / joint.sum(), moved(table.values), table.law)
        else:
            other = Table(joint / joint.sum(), moved(table.f))
        if critic is not None:
            odds, epsilon = moved(table.odds(critic)), epsilon_of_critic(critic, table.x_views, table.z_views)
            critic = SimpleNamespace(odds=lambda x, z: odds, odds_precision=epsilon)
        return _OwnMeasurement(other, critic, self.seed, Budget(), self.n_landmarks, self.delta, effort=self.effort)


def _judge_if_assumed(bound: Statement, measurement: _OwnMeasurement, bounds_risk: bool) -> Part:
    assumed = None if bound.assumption is None else _judge(bound.assumption, measurement, False)
    if assumed is None or assumed.verdict in (Verdict.HOLDS, Verdict.VACUOUS):
        return decision.headline(_judge(bound, measurement, bounds_risk))
    if assumed.verdict == Verdict.VIOLATED:
        assumed = decision.not_applicable(bound.wording, "bound", f"it assumes {assumed.sides()}, which is false here")
    return decision.headline(assumed)


def _judge(bound: Statement, measurement: _OwnMeasurement, bounds_risk: bool) -> Part:
    left, right = _sides(bound, as_numbers(measurement))
    if math.isnan(left) or math.isnan(right):
        raise ValueError(f"no verdict on {bound.statement!r}: one of its sides is NaN or divides by 0")
    tolerance, doubt = _roundoff(bound, measurement, left, right)
    vacuous_from = measurement.label_variance * (1 - ROUNDOFF) if bounds_risk else math.inf
    with np.errstate(all="ignore"):
        part = bound.judge(measurement, tolerance, vacuous_from=vacuous_from)
    if doubt:
        return replace(part, verdict=Verdict.INCONCLUSIVE, interval=(-math.inf, math.inf), note=doubt)
    if part.exact and right < left and part.verdict != Verdict.VIOLATED:
        note = f"equal but for a round-off of {left - right:.2g}"
        return replace(part, left=right, interval=(right, right), slack=0.0, note=note)
    if math.inf in (abs(left), abs(right)) and not part.note:
        return replace(part, note="a side is infinite: look for an overflow, a logarithm of 0 or a division by 0")
    return part


def _roundoff(bound: Statement, measurement: _OwnMeasurement, left: float, right: float) -> tuple[float, str]:
    """The excess that round-off excuses, and why there can be no verdict if it is too large for one."""
    tolerance = ROUNDOFF * sum(abs(side) for side in (left, right) if math.isfinite(side))
    exceeds, rng = left > right + tolerance, measurement.stream("round-off")

    def moved(jitter: float) -> Floats:
        # Summing a moved table again is slow, so it is kept for an excess.
        return np.array([_sides(bound, measurement.jittered(jitter, exceeds, rng), True) for _ in range(_JITTERS)])

    def movement(jitter: float) -> float:
        return float(np.fmax.reduce(np.abs(moved(jitter) - (left, right)).sum(axis=1), initial=0.0))

    if not math.isfinite(left - right):
        from_nothing = exceeds and any(a - b < _HUGE * min(abs(a), abs(b), 1) for a, b in moved(ROUNDOFF).tolist())
        return tolerance, _JUMPS if from_nothing else ""
    moves = movement(ROUNDOFF)
    if abs(left - right) > tolerance + moves or moves <= _NEGLIGIBLE * (abs(left) + abs(right)):
        return tolerance + moves, ""
    # Round-off excuses only an excess that shrinks with it, which a jump or 0/0 does not.
    if not movement(_COARSE_JITTER) > _GROWTH * moves:
        return tolerance + moves, _JUMPS if exceeds else ""
    about_0 = _NEGLIGIBLE * measurement.label_variance.value + _NEGLIGIBLE**2 * measurement.second_moment.value
    return tolerance + moves, "" if moves <= about_0 else _SWAMPED.format(moves)


def _sides(bound: Statement, q: Quantities, jittered: bool = False) -> tuple[float, float]:
    with np.errstate(all="ignore"):
        try:
            left, right = map(float, bound.scaled(q))
        except ZeroDivisionError:
            return math.nan, math.nan
        except (ValueError, OverflowError) as error:
            if jittered:
                return math.nan, math.nan  # jitter can take a difference under 0, and so out of a root's domain
            if isinstance(error, OverflowError):
                raise ValueError(f"no verdict on {bound.statement!r}: one of its sides overflows float64") from error
            raise
    return left, right
