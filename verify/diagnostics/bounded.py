"""What the diagnostics share: their measurement, a quantity beside its bound, and how reports are printed."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from rich.cells import cell_len, set_cell_size

from topicsim import Estimate, Problem, Table, task
from topicsim.data import NegativeOdds, check_integer
from topicsim.display import Displayed
from topicsim.estimate import has_heavy_tail, has_no_upper_limit
from topicsim.parameters import check_choice
from topicsim.population.critics import Clipped
from topicsim.population.landmarks import FEATURES, USUAL_STDERR
from topicsim.roundoff import ROUNDOFF
from verify.claims.central import error_transform
from verify.core.assumptions import Inapplicable, check_subject
from verify.core.claim import MOST_DRAWS, MOST_LANDMARKS, check_count
from verify.core.measurement import Measurement
from verify.core.statement import Statement, estimate_of
from verify.output.plain import Plain

# A value is shown with its lower limit if its bias may be this share of it.
_FAR = 0.25
# Precisions above this are those of 16-bit numbers.
_COARSE = 1e-3
BAG_OF_WORDS = "bag of words"
# The first steps of the error transform are named for their left sides, which are measured even if there is no bound.
_STEPS: dict[str, tuple[str, Callable[[Measurement], Estimate]]] = {
    "odds": ("odds_error", lambda q: q.odds_error),
    "surrogate": ("surrogate_error", lambda q: q.surrogate_error),
    "risk": ("surrogate_risk", lambda q: q.learned.surrogate_risk),
    "headline": ("plug_in_risk", lambda q: q.learned.plug_in_risk),
}


def measurement(
    problem: Problem | Table | str,
    n_landmarks: int,
    landmark_length: int | None,
    features: str,
    n_draws: int,
    seed: int,
    stderr: float = USUAL_STDERR,
) -> Measurement:
    """The measurement of g* that a user's arguments ask for, once they are checked."""
    check_subject(subject := task(problem) if isinstance(problem, str) else problem)
    length = None if landmark_length is None else check_integer(landmark_length, "landmark_length", minimum=1)
    settings: dict[str, Any] = {
        "n_landmarks": check_count(n_landmarks, "n_landmarks", 1, MOST_LANDMARKS),
        "landmark_length": None if subject.with_landmarks(length) is subject else length,
        "features": check_choice(features, "features", FEATURES),
        "n_draws": check_count(n_draws, "n_draws", 2, MOST_DRAWS),
    }
    return Measurement(subject, seed=check_integer(seed, "seed"), stderr=stderr, **settings)


class Report(Plain, Displayed):
    """A result whose table holds estimates, with notes under it."""

    notes: tuple[str, ...]

    def __str__(self) -> str:
        return "\n".join([f"{self._summary()} (± is a standard error)", *self._table(), *self._notes()])

    def _table(self) -> list[str]:
        rows = self._shown_rows()
        return aligned([list(rows[0]), *(list(row.values()) for row in rows)])

    def _shown_rows(self) -> list[dict[str, Any]]:
        return [{key: show(v) if isinstance(v, Estimate) else v for key, v in row.items()} for row in self._rows()]

    def _notes(self) -> Sequence[str]:
        return self.notes


@dataclass(frozen=True)
class Bounded:
    """`measured` ≤ `bound`, whose formula is `statement`. Where there is no bound, `note` says why.

    `ratio` is measured/bound, or None if the bound is missing or is 0 up to round-off. A `vacuous`
    bound is infinite or, for a risk, at least Var f.
    """

    statement: str
    measured: Estimate
    bound: Estimate | None
    ratio: float | None = None
    vacuous: bool = False
    note: str = ""

    @classmethod
    def of(
        cls,
        statement: str,
        measured: Estimate,
        bound: Estimate | str,
        vacuous_from: float = math.inf,
        roundoff: float = 0.0,
    ) -> "Bounded":
        """A string in the place of the bound is the reason that there is none."""
        if isinstance(bound, str):
            return cls(statement, measured, None, note=bound)
        ratio = measured.value / bound.value if bound.value > roundoff else None
        return cls(statement, measured, bound, ratio, bound.value >= vacuous_from)

    def cells(self) -> list[str]:
        """The measured side, the bound, and their ratio."""
        ratio = "" if self.ratio is None else f"{self.ratio:.2g}"
        return [show(self.measured), show(self.bound) + (", vacuous" if self.vacuous else ""), ratio]


def limit_of(statement: Statement, q: Measurement) -> Estimate | str:
    """The right side, or the reason that there is none."""
    try:
        return estimate_of(statement.right, q)
    except NegativeOdds as reason:
        return f"Δ is undefined: {reason}"
    except Inapplicable as reason:
        return str(reason)


def transform_bounds(q: Measurement) -> dict[str, Bounded]:
    """Every bound of the error transform that applies to this critic, and its first steps whether they do or not."""
    moment, bounds = q.f_z_moment.value, {}
    # Where the critic is g*, both sides of a bound on an error are squares of round-off.
    squared = (ROUNDOFF * (q.odds_bound if q.has_odds_bound else 1.0)) ** 2 if q.odds_error.value < ROUNDOFF else 0.0
    for statement in error_transform.CLAIM.bounds:
        name, left = _STEPS.get(statement.name, (statement.name, partial(estimate_of, statement.left)))
        measured = _with_short_landmarks(q) if statement is error_transform.SHORT else q
        if measured and (isinstance(limit := limit_of(statement, measured), Estimate) or statement.name in _STEPS):
            useless = math.inf if statement.name in ("odds", "surrogate") else q.label_variance.value
            roundoff = squared if statement.name == "odds" else max(squared, ROUNDOFF**2) * moment
            bounds[name] = Bounded.of(statement.wording, left(measured), limit, useless, roundoff)
    return bounds


def _with_short_landmarks(q: Measurement) -> Measurement | None:
    """As `check` measures the bound on short landmarks. It needs their length, and weights that have no bias."""
    with suppress(Inapplicable):
        return None if q.landmark_length is None else q.of_short_landmarks(size=1 / 4).given(eps_x=q.eps_x)
    return None


def caveats(q: Measurement) -> list[str]:
    """What a reader must know about the figures of this critic."""
    notes = ["The risks of log odds are measurements: no theorem covers them."] * (q.features == "log")
    if is_held_out := q.population.with_landmarks(q.landmark_length).table_for(q.critic) is None:
        notes.append("There is no table, so a best linear risk is that of a held-out fit, and on average too high.")
    if is_held_out or not q.exact:
        notes.append("Intervals are approximate: they take the documents not drawn to be no worse than those drawn.")
    if isinstance(q.critic, Clipped):
        notes.append(f"Every figure is that of the clipped critic: {q.critic.note}.")
    if (precision := q.population.precision(q.critic)) > _COARSE:
        notes.append(
            "The critic's scores are 16-bit numbers, so its best readout drops as round-off the directions "
            f"under {precision:.2g} of the features' size."
        )
    return notes


def show(estimate: Estimate | None) -> str:
    if estimate is None:
        return "none"
    if estimate.exact or not math.isfinite(estimate.value):
        return f"{estimate.value:.4g}"
    if has_no_upper_limit(estimate):
        return f"{estimate.value:.4g} (≥ {estimate.interval()[0]:.3g}, no upper limit)"
    if has_heavy_tail(estimate):
        return f"≥ {estimate.interval()[0]:.3g}, heavy tail"
    least = estimate.tails and estimate.tails.at_least
    far = least and estimate.value - least.value > max(_FAR * estimate.value, 2 * estimate.stderr)
    # Draws that all have the same risk still differ by round-off.
    stderr = estimate.stderr if estimate.stderr > ROUNDOFF * abs(estimate.value) else 0
    return f"{estimate.value:.4g} ± {stderr:.2g}" + (f" (≥ {estimate.interval()[0]:.2g})" if far else "")


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Indented lines in columns. The hat of μ̂ is a character that takes no room, so `len` would not do."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "   ".join(map(set_cell_size, row, widths)).rstrip() for row in rows]
