"""The excess risk of imperfect critics against their excess cross-entropy Δ, and the bounds on their errors."""

import itertools
import math
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.optimize import brentq

from topicsim import Problem, Table
from topicsim.data import NegativeOdds
from topicsim.display import flat
from topicsim.population.critics import Perturbed
from verify.claims.central.error_transform import CLAIM, follow
from verify.core.measurement import Measurement
from verify.diagnostics.bounded import measurement
from verify.diagnostics.scaling import DELTA, can_take_logs, draw_excess_risks, plotted_table, scaling
from verify.figures import conventions
from verify.figures.conventions import by_family
from verify.output import style
from verify.output.style import Ax, panels, points, shared_legend
from verify.problems.critics import ERROR_KINDS
from verify.problems.toys import FAMILY_NAMES, moderate

_KIND_LOOKS = {"u(x)": (style.BLUE, "o"), "u(x,z)": (style.GREEN, "s"), "u(z)": (style.ORANGE, "^")}
# A bound above this many times Var f is off the scale.
_LARGEST_SHOWN = 1e3
_PLUG_IN, _NORMALISED = r"plug-in error, $E[(\hat\mu - \mu)^2]$", "that error once the odds are normalised"
# For each error: its colour, its name, a term that picks its bounds, and the name of the least of those.
_ERRORS = {
    "E[(μ̂ − μ)²]": (style.RED, _PLUG_IN, "Δ", "bound in Δ on the plug-in error"),
    "E[(μ̃ − μ)²]": (style.PURPLE, _NORMALISED, "", "least bound with no $G$ on the normalised error"),
}


def plot_error_transform(
    problem: Problem | Table,
    critics: Any,
    *,
    n_landmarks: int = 128,
    landmark_length: int | None = None,
    features: str = "odds",
    n_draws: int = 32,
    seed: int = 0,
    ax: Ax = None,
) -> Figure:
    """Plot your critics against their excess cross-entropy Δ: their errors under the bounds, and their excess risks.

    The numbers are those of `scaling`. An arrow marks a 95% interval that has no upper limit.

    Parameters
    ----------
    problem, critics, n_landmarks, landmark_length, features, n_draws, seed
        As in `scaling`. The names of a dict of critics go in the legend.
    ax : pair of matplotlib Axes, optional
        Where to draw the error in μ under its bounds, and the excess risk. By default a new figure is made.

    Returns
    -------
    matplotlib.figure.Figure
        The figure that was drawn into. Keep it with ``savefig(path)``.

    Examples
    --------
    >>> import topicsim
    >>> problem = topicsim.with_redundancy(0.1, "single", lengths=(2, 2))
    >>> other_model = topicsim.with_redundancy(0.2, "single", lengths=(2, 2)).model
    >>> len(plot_error_transform(problem, {"wrong topics": other_model}, n_draws=4).axes)
    2
    """
    embedding: dict[str, Any] = {"n_landmarks": n_landmarks, "landmark_length": landmark_length, "features": features}
    table = plotted_table(study := scaling(problem, critics, **embedding, n_draws=n_draws, seed=seed))
    if hidden := sorted(set(table["series"][~can_take_logs(table[DELTA])])):
        warnings.warn(f"a Δ of 0 or infinity has no place on a log axis: left out of {hidden}", stacklevel=2)
    with panels(1, 2, height=4.6, sharex=True, ax=ax) as (figure, ((left, right),)):
        _draw_bounds(left, table)
        draw_excess_risks(right, table)
        right.set_title(study.embedding)
        shared_legend(figure, 2, ax=ax, only=[left])
    return figure


def measure_critic_error(
    problem: Problem, critics: Sequence[Any], n_landmarks: int = 256, n_draws: int = 16
) -> pd.DataFrame:
    """A row for each critic. Under LDA they are read out twice: by short landmarks, and by log odds of long ones."""
    length = conventions.short_length(problem)
    studies = [study := scaling(problem, critics, n_landmarks=n_landmarks, landmark_length=length, n_draws=n_draws)]
    if length is not None:
        # Δ and the bounds are the same for any readout, and cost the most.
        q = measurement(problem, n_landmarks, None, "log", n_draws, seed=0)
        with suppress(NegativeOdds):  # odds of 0 have no logarithm
            excesses = (q.with_critic(problem.clipped(critic)).learned.excess_risk for critic in critics)
            read = tuple(replace(each, excess_risk=new) for each, new in zip(study.points, excesses, strict=True))
            studies.append(replace(study, points=read, true_excess_risk=q.excess_risk, embedding=q.embedding_name))
    table = pd.concat(plotted_table(study).assign(series=study.embedding) for study in studies)
    return table.assign(title=conventions.title_of(problem))


def draw_critic_error(table: pd.DataFrame) -> Figure:
    columns = conventions.by_problem(table)
    with panels(2, len(columns), height=6.4, sharex=True, sharey="row", height_ratios=(3, 2)) as (figure, grid):
        for (top, bottom), (title, rows) in zip(grid.T, columns, strict=True):
            draw_excess_risks(top, rows)
            _draw_bounds(bottom, rows[rows["series"] == rows["series"].iloc[0]])
            top.set(title=title, xlabel="")
        for axes in grid[:, 1:].flat:
            axes.set_ylabel("")
        shared_legend(figure, len(columns), only=grid[1])
    return figure


def _draw_bounds(axes: Axes, table: pd.DataFrame) -> None:
    table = table[can_take_logs(table[DELTA])].dropna(axis=1, how="all")
    for error, (colour, name, term, bound_name) in _ERRORS.items():
        if error in table:
            style.bars(axes, DELTA, error, table, color=colour, marker="o", ls="none", label=name)
        if bounds := [column for column in table if column.startswith(f"{error} ≤ ") and term in column]:
            least = table[bounds].min(axis=1)
            axes.plot(
                table[DELTA], least.where(least < _LARGEST_SHOWN), "v", color=colour, mfc="none", label=bound_name
            )
            if n_hidden := (least >= _LARGEST_SHOWN).sum():
                place = 0.02, 0.92 - 0.08 * len(axes.findobj(lambda each: each.get_gid() == "hidden"))
                text = f"bound off the scale for {n_hidden} of {len(least)}"
                axes.text(*place, text, color=colour, size="small", va="top", transform=axes.transAxes, gid="hidden")
    axes.axhspan(1, _LARGEST_SHOWN, color=style.GREY, alpha=0.12, linewidth=0, label="vacuous: above Var $f$")
    axes.set(xscale="log", yscale="log", xlabel=style.DELTA, ylabel="error and bound / Var $f$")


# On the small models, where ĝ and g* can meet the same landmarks. The cost of ĝ is the difference of their risks.


def measure_kinds(sizes: Sequence[int] = (16, 32, 64, 128, 256), n_draws: int = 256) -> pd.DataFrame:
    rows = []
    for family, kind in itertools.product(FAMILY_NAMES, ERROR_KINDS):
        critic = _perturbed_to(problem := moderate(family), kind, excess=7e-4)
        q = Measurement(problem, critic, n_draws=n_draws)
        for size in sizes:
            settings = {"family": family, "n_landmarks": size, "series": kind, "step": critic.strength}
            rows.append(flat(settings | follow(CLAIM.stated(None), q.at(size))[0]))
    return pd.DataFrame(rows)


def draw_kinds(table: pd.DataFrame) -> Figure:
    with panels(1, 2, height=3.5, sharey=True) as (figure, grid):
        for axes, name, own in by_family(grid[0], table):
            for kind, rows in own.groupby("series"):
                _draw_costs(axes, rows, str(kind))
            axes.set_title(rf"{name}, $\Delta$ = {own[DELTA].mean():.1g}")
            conventions.count_axis(axes)
        grid[0, 0].set_ylabel(r"best linear risk, $\hat g$ minus $g^*$")
        note = "95% intervals. An open mark on the axis is a cost whose interval is not above 0"
        shared_legend(figure, 3, note)
    return figure


def _perturbed_to(problem: Problem, kind: str, excess: float) -> Perturbed:
    """g* with an error of this kind, just strong enough for Δ to equal `excess`."""

    def log_ratio(strength: float) -> float:
        return math.log(problem.excess_cross_entropy(Perturbed(kind, strength, 0)).value / excess)

    return Perturbed(kind, brentq(log_ratio, 1e-3, 3), 0)


def _draw_costs(axes: Axes, rows: pd.DataFrame, kind: str) -> None:
    """A log axis has no place for a cost that cannot be told from 0, so that is an open mark on the lower edge."""
    colour, marker = _KIND_LOOKS[kind]
    look: dict[str, Any] = {"color": colour, "marker": marker, "label": rf"$\hat g = g^* e^{{t\,{kind}}}$"}
    shown = style.resolved(rows, "best_linear_cost")
    points(axes, shown["n_landmarks"], shown, "best_linear_cost", **look)
    if len(rest := rows.drop(shown.index)["n_landmarks"]):
        on_edge: dict[str, Any] = look | {"label": None, "ls": "none", "mfc": "none", "clip_on": False}
        axes.plot(rest, [0] * len(rest), transform=axes.get_xaxis_transform(), **on_edge)
    axes.set_yscale("log")
