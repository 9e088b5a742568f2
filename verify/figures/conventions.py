"""The conventions of the figures: risks in units of Var f, 95% intervals, and one look for each quantity."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from topicsim import Estimate, Problem
from topicsim.population.base import Population
from topicsim.roundoff import ROUNDOFF
from verify.output import style
from verify.problems.toys import FAMILY_NAMES

RISK_LABEL = "risk / Var $f$"
DELTA_LABEL = r"excess cross-entropy $\Delta$"
# A log axis stops here, so that round-off or an ε of 0 cannot stretch it.
LOWEST_RISK = 1e-8
_LOOKS: dict[str, dict[str, Any]] = {
    "best_linear_risk": {"color": style.BLUE, "marker": "o", "label": "best linear readout of $g^*$"},
    "plug_in_risk": {"color": style.ORANGE, "marker": "s", "ls": "none", "label": "plug-in readout"},
    "surrogate_risk": {"color": style.GREEN, "marker": "^", "mfc": "none", "ls": "none", "label": r"risk($\mu$)"},
    "bound": {"color": style.RED, "label": r"the bound $4\varepsilon + \sigma^2/M$"},
    "eps_x": {"color": style.GREY, "lw": 0.8, "label": r"$\varepsilon_X$, the least possible"},
    "bag_of_words": {"color": style.PURPLE, "ls": "-.", "label": "bag of words"},
    "untrained": {"marker": "*", "ms": 7, "ls": "none", "label": "untrained critic"},
}
_ARROW_POINTS = 18


def look_of(quantity: str, **changes: Any) -> dict[str, Any]:
    """The matplotlib properties with which every figure draws this quantity."""
    return {"color": style.ink()} | _LOOKS[quantity] | changes


def risk_unit(population: Population) -> float:
    """Var f, by which the figures divide every risk."""
    if not (variance := population.label_variance().value) > (ROUNDOFF * population.label_bound()) ** 2:
        raise ValueError("the views say nothing about the label (Var f = 0), so there is no risk to plot")
    return variance


def with_limits(measured: Mapping[str, Estimate], unit: float = 1.0) -> dict[str, float]:
    """Each value in this unit, with the limits of its 95% interval as `name_low` and `name_high`."""
    return {
        name + end: value / unit
        for name, estimate in measured.items()
        for end, value in zip(("", "_low", "_high"), (estimate.value, *estimate.interval()), strict=True)
    }


def title_of(problem: Problem) -> str:
    model, (first, second) = problem.model, problem.lengths
    name = style.literal(getattr(problem, "name", type(model).__name__))
    words = f"{first} word{'s' * (first != 1)} a view" if first == second else f"views of {first} and {second} words"
    return f"{name}: $K$ = {model.n_topics}, $V$ = {model.vocab_size:,}, {words}"


def by_family(panels: Iterable[Any], table: pd.DataFrame) -> Iterator[tuple[Any, str, pd.DataFrame]]:
    """A panel for each family of models, with the family's name and its rows."""
    for axes, (family, name) in zip(panels, FAMILY_NAMES.items(), strict=True):
        yield axes, name, table[table["family"] == family]


def bars(axes: Axes, x: str, y: str, rows: pd.DataFrame, with_x: bool = False, **look: Any) -> None:
    """Plot the column `y` against `x`, with the intervals that `with_limits` stored for it, and `with_x` for both.

    Where an interval has no upper limit, a short arrow takes the place of that half of its bar.
    """
    vertical, horizontal, lengths = ("yerr", y, (0, _ARROW_POINTS)), ("xerr", x, (_ARROW_POINTS, 0)), {}
    for keyword, column, tip in (vertical, horizontal) if with_x else (vertical,):
        reach = np.clip([rows[column] - rows[f"{column}_low"], rows[f"{column}_high"] - rows[column]], 0, None)
        lengths[keyword] = np.nan_to_num(reach, posinf=0.0)
        arrow = {"arrowstyle": "<-", "color": look["color"], "lw": 0.8, "shrinkA": 0}
        for point in rows[[x, y]].to_numpy()[np.isinf(reach[1])]:
            axes.annotate("", tuple(point), tip, textcoords="offset points", arrowprops=arrow)
            axes.plot([], [], marker=r"$\uparrow$", ms=8, ls="none", color=style.GREY, label="no upper limit")
    axes.errorbar(rows[x], rows[y], elinewidth=0.8, **lengths, **look)


def shade_vacuous(axes: Axes, bottom: float, top: float) -> None:
    """Give the risk a log scale, and shade what lies above the risk of a constant."""
    axes.axhspan(1, top, color=style.GREY, alpha=0.12, linewidth=0, label="no better than a constant")
    axes.set(yscale="log", ylim=(bottom, top))


def count_axis(axes: Axes, label: str = style.LANDMARKS) -> None:
    """A horizontal axis for a count that doubles from one tick to the next."""
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.set_xlabel(label)


def plain_ticks(axis: Axis) -> None:
    """Use labels such as 0.02 and 0.05 on a log axis that spans under three decades."""
    low, high = axis.get_view_interval()
    if high < 1000 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter(NullFormatter())


def set_title(figure: Figure, first: Axes, title: str, ax: style.Ax) -> None:
    """Put the title over the whole of our own figure, or else over the first of the user's axes."""
    (figure.suptitle if ax is None else first.set_title)(title, fontsize="medium")
