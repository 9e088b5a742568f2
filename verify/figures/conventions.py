"""The conventions of the figures: risks in units of Var f, 95% intervals, and one look for each quantity."""

from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from topicsim import LDA, Problem
from topicsim.population.base import Population
from topicsim.population.unbiased import degree
from topicsim.roundoff import ROUNDOFF
from verify.core.assumptions import usual_lengths
from verify.output import style
from verify.problems.critics import UNTRAINED, trained_critics
from verify.problems.toys import FAMILY_NAMES

RISK_LABEL = "risk / Var $f$"
# A log axis stops here, so that round-off or an ε of 0 cannot stretch it.
LOWEST_RISK = 1e-8
_MOST_TRAINING_WORDS = 2_000_000
_LOOKS: dict[str, dict[str, Any]] = {
    "best_linear_risk": {"color": style.BLUE, "marker": "o", "label": "best linear readout of $g^*$"},
    "plug_in_risk": {"color": style.ORANGE, "marker": "s", "ls": "none", "label": "plug-in readout"},
    "surrogate_risk": {"color": style.GREEN, "marker": "^", "mfc": "none", "ls": "none", "label": r"risk($\mu$)"},
    "learned": {"color": style.GREEN, "marker": "x", "ms": 6, "ls": "none", "label": "learned critic"},
    "eps_x": {"color": style.GREY, "lw": 0.8, "label": r"$\varepsilon_X$, the least possible"},
    "bag_of_words": {"color": style.PURPLE, "ls": "-.", "label": "bag of words"},
    "trained": {"color": style.ORANGE, "marker": "s", "ms": 6, "mfc": "none", "ls": "--", "label": "trained critic"},
    "untrained": {"marker": "*", "ms": 7, "ls": "none", "label": "untrained critic"},
}


def look_of(quantity: str, **changes: Any) -> dict[str, Any]:
    """The matplotlib properties with which every figure draws this quantity."""
    return {"color": style.ink()} | _LOOKS[quantity] | changes


def risk_unit(population: Population) -> float:
    """Var f, by which the figures divide every risk."""
    if not (variance := population.label_variance().value) > (ROUNDOFF * population.label_bound()) ** 2:
        raise ValueError("the views say nothing about the label (Var f = 0), so there is no risk to plot")
    return variance


def title_of(problem: Problem) -> str:
    model, (first, second) = problem.model, problem.lengths
    name = style.literal(getattr(problem, "name", type(model).__name__))
    words = f"{first} word{'s' * (first != 1)} a view" if first == second else f"views of {first} and {second} words"
    return f"{name}: $K$ = {model.n_topics}, $V$ = {model.vocab_size:,}, {words}"


def by_problem(table: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    """The title and the rows of each column of panels."""
    return [(str(title), rows) for title, rows in table.groupby("title", sort=False)]


def short_length(problem: Problem) -> int | None:
    """Under LDA, the length of the shortest landmarks that the label allows. Other models keep their views z."""
    return degree(problem) if isinstance(problem.model, LDA) else None


def checkpoints(problem: Problem, n_docs: int = 200_000) -> list[Any]:
    """One run of the contrastive loss alone, from its first epoch on. Long documents are fewer."""
    n_docs = min(n_docs, _MOST_TRAINING_WORDS // max(1, sum(usual_lengths(problem))))
    return [each.critic for each in trained_critics(problem, "checkpoints", n_docs, seed=0) if each.series != UNTRAINED]


def by_family(panels: Iterable[Any], table: pd.DataFrame) -> Iterator[tuple[Any, str, pd.DataFrame]]:
    """A panel for each family of models, with the family's name and its rows."""
    for axes, (family, name) in zip(panels, FAMILY_NAMES.items(), strict=True):
        yield axes, name, table[table["family"] == family]


def count_axis(axes: Axes, label: str = style.LANDMARKS) -> None:
    """A horizontal axis for a count that doubles from one tick to the next."""
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.set_xlabel(label)
