"""A measured quantity beside its bound, and how reports of them are printed and stored."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from rich.cells import cell_len, set_cell_size

from topicsim import Estimate
from topicsim.data import NegativeOdds
from topicsim.estimate import has_heavy_tail, has_no_upper_limit
from topicsim.population.critics import Clipped
from verify.core.assumptions import Inapplicable
from verify.core.measurement import Measurement
from verify.core.statement import Statement, estimate_of

# A value is shown with its lower limit if its bias may be this share of it.
_FAR = 0.25
# Precisions above this are those of 16-bit numbers.
_COARSE = 1e-3
BAG_OF_WORDS = "bag of words"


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


def caveats(q: Measurement) -> list[str]:
    """What a reader must know about the figures of this critic."""
    notes = []
    if not q.exact:
        notes.append("There is no table, so a best linear risk is that of a held-out fit, and on average too high.")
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
    return f"{estimate.value:.4g} ± {estimate.stderr:.2g}" + (f" (≥ {estimate.interval()[0]:.2g})" if far else "")


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Indented lines in columns. The hat of μ̂ is a character that takes no room, so `len` would not do."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "   ".join(map(set_cell_size, row, widths)).rstrip() for row in rows]
