"""The downstream error of an imperfect critic against its excess cross-entropy Δ, under each of the bounds."""

import itertools
import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter
from scipy.optimize import brentq

from topicsim import Critic, Estimate, Problem
from topicsim.data import check_critic
from topicsim.display import flat
from topicsim.population.critics import Perturbed
from verify.checking import check
from verify.claims.central.error_transform import CLAIM, follow
from verify.core.assumptions import Subject, usual_lengths
from verify.core.measurement import Measurement
from verify.figures import conventions
from verify.figures.conventions import DELTA_LABEL, LOWEST_RISK, RISK_LABEL, bars, by_family, look_of, shade_vacuous
from verify.output import style
from verify.output.style import Ax, panels, points, shared_legend
from verify.problems.critics import ERROR_KINDS, UNTRAINED, RandomMixture
from verify.problems.toys import FAMILY_NAMES, moderate

_DELTA = "excess_cross_entropy"
_MEASURED = ("surrogate_error", "normalised_error", "best_linear_risk", "plug_in_risk")
_MOST_TRAINING_WORDS = 4_000_000
_SERIES = {
    "sample-sizes": "ever more documents, started from the counts",
    "checkpoints": "epochs of the loss alone, from random weights",
    **{kind: rf"$\hat g = g^* e^{{t\,{kind}}}$" for kind in ERROR_KINDS},
}
_COLOURS, _MARKERS = (style.BLUE, style.GREEN, style.ORANGE, style.PURPLE), "os^Dv<>"
_BOUNDS = {
    "printed_bound": (r"printed: $16(1+G)^4\Delta\,\max Y^2$", "+"),
    "surrogate_error_bound": (r"$4G(1+G)\,E[f_Z^2]\,\Delta$", "x"),
    "linear_bound": (r"$4C\Delta$", "1"),
    "normalised_bound": (r"$\frac{1}{2}R^2\,$KL, for the open marks", "_"),
}
# The range of errors and bounds that a log axis shows.
_SMALLEST_SHOWN, _LARGEST_SHOWN = 1e-20, 1e10
_COST_LABEL = r"best linear risk, $\hat g$ minus $g^*$"


# On any problem, and for any critics.


def plot_error_transform(
    problem: Subject,
    critics: Critic | Iterable[Critic] | Mapping[str, Critic | Iterable[Critic]],
    *,
    n_landmarks: int = 128,
    n_draws: int = 32,
    seed: int = 0,
    ax: Ax = None,
) -> Figure:
    """Plot your critics' errors against their excess cross-entropy Δ, beside the bounds and the controls.

    Each critic is measured by ``check("error-transform", problem, critic)``. Without a table, a critic with no known
    bound is clipped at G. An arrow marks a 95% interval that has no upper limit.

    Parameters
    ----------
    problem : Problem or Table
        What the critics are measured on.
    critics : critic, list of critics, or dict
        A dict maps a name in the legend to a critic or to a list of them. On a Problem an untrained critic is added
        as a control, unless the dict has the name "untrained".
    n_landmarks : int
        The number of landmarks M for the best linear risk.
    n_draws : int
        The number of draws of landmarks that this risk is averaged over. Without a table, time may allow fewer.
    seed : int
        The seed of the landmarks and of the untrained critic.
    ax : pair of matplotlib Axes, optional
        Where to draw the error in μ under its bounds, and the best linear risk. By default a new figure is made.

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
    given = critics if isinstance(critics, Mapping) else {"critics": critics}
    named = [
        (str(name), check_critic(critic))
        for name, series in given.items()
        for critic in (series if isinstance(series, Iterable) and not hasattr(series, "log_odds") else [series])
    ]
    if not named:
        raise ValueError("critics is empty: give at least one")
    if isinstance(problem, Problem) and UNTRAINED not in given:
        named.append((UNTRAINED, RandomMixture(seed)))
    settings = {"n_landmarks": n_landmarks, "n_draws": n_draws, "seed": seed}
    table = pd.concat([_errors(problem, critic=critic, **settings).assign(series=name) for name, critic in named])
    if hidden := sorted(set(table["series"][~_is_shown(table)])):
        warnings.warn(f"a Δ of 0 or infinity has no place on a log axis: left out of {hidden}", stacklevel=2)
    return draw_errors(table.assign(label=table["series"].map(style.literal)), ax)


def measure_trained_errors(problem: Problem, n_docs: int = 200_000, **settings: Any) -> pd.DataFrame:
    n_docs = min(n_docs, _MOST_TRAINING_WORDS // max(1, sum(usual_lengths(problem))))
    table = pd.concat(
        _errors(problem, training=training, n_docs=size, **settings)
        for training, size in (("sample-sizes", n_docs), ("checkpoints", n_docs // 10))
    )
    labels = _SERIES | {"sample-sizes": "ever more documents"} if problem.has_table() else _SERIES
    return table.drop_duplicates(["series", "step"]).assign(label=lambda rows: rows["series"].map(labels))


def measure_perturbed_errors(problem: Problem, **settings: Any) -> pd.DataFrame:
    control = _errors(problem, critic=RandomMixture(0), **settings).assign(series=UNTRAINED)
    table = pd.concat([_errors(problem, **settings), control])
    return table.assign(label=table["series"].map(_SERIES))


def _errors(problem: Subject, n_landmarks: int = 128, **settings: Any) -> pd.DataFrame:
    """A row for each critic of one check. Errors, risks and bounds are in units of Var f."""
    result = check("error-transform", problem, n_landmarks=n_landmarks, **settings)
    if "critics" not in (details := result.details):
        raise ValueError(f"the error transform does not apply: {result.deciding_part.note}")
    unit, rows = conventions.risk_unit(problem), []
    columns = {"eps_x": "eps_x", "bag_of_words_risk": "bag_of_words", "best_linear_risk": "with_truth"}
    shared = {column: details[name] for name, column in columns.items() if name in details}
    for row in details["critics"]:
        measured = {name: Estimate(0) + row[name] for name in (_DELTA, *_MEASURED) if name in row}
        delta = measured.pop(_DELTA)
        with np.errstate(over="ignore", invalid="ignore"):
            printed = 16 * np.float64(1 + row["odds_bound"]) ** 4 * delta.value * problem.label_bound() ** 2
        rows.append(
            {name: row[name] for name in ("series", "step", "odds_bound")}
            | conventions.with_limits({_DELTA: delta})
            | conventions.with_limits(measured | shared, unit)
            | {name: row.get(name, printed) / unit for name in _BOUNDS}
        )
    title = conventions.title_of(problem) if isinstance(problem, Problem) else "a table"
    return pd.DataFrame(rows).assign(n_landmarks=n_landmarks, title=title)


def _is_shown(table: pd.DataFrame) -> Any:
    return np.isfinite(table[_DELTA]) & (table[_DELTA] > _SMALLEST_SHOWN)


def draw_errors(table: pd.DataFrame, ax: Ax = None) -> Figure:
    first, table = table.iloc[0], table[_is_shown(table)].sort_values(_DELTA)
    risk = "best_linear_risk" if table["best_linear_risk"].notna().all() else "plug_in_risk"
    colours, markers = itertools.cycle(_COLOURS), itertools.cycle(_MARKERS)
    with panels(1, 2, height=4.9, sharex=True, ax=ax) as (figure, ((left, right),)):
        for series, rows in table.groupby("series", sort=False):
            look = look_of(UNTRAINED)
            if series != UNTRAINED:
                look = {"color": next(colours), "marker": next(markers), "ls": "none", "label": rows["label"].iloc[0]}
            bars(left, _DELTA, "surrogate_error", rows, with_x=True, **look)
            look["label"] = None
            bars(right, _DELTA, risk, rows, with_x=True, **look)
            look.update(mfc="none", ms=8, mew=0.6)
            bars(left, _DELTA, "normalised_error", rows, **look)
        _draw_bounds(left, table)
        _draw_references(right, table, risk)
        left.set(ylabel=r"$E[(\hat\mu - \mu)^2]$ / Var $f$; open: with $\hat g$ normalised")
        readout = "best linear" if risk == "best_linear_risk" else "plug-in"
        right.set(ylabel=f"{readout} {RISK_LABEL}, at $M$ = {first['n_landmarks']}")
        for axes in (left, right):
            axes.set(xscale="log", xlabel=DELTA_LABEL)
            axes.xaxis.set_minor_formatter(NullFormatter())
        conventions.plain_ticks(right.yaxis)
        conventions.set_title(figure, left, first["title"], ax)
        shared_legend(figure, 3, "95% intervals. Each critic has its own $G$, and so its own bounds (red)", ax=ax)
    return figure


def _draw_bounds(axes: Axes, table: pd.DataFrame) -> None:
    values = table[list(_BOUNDS)].to_numpy()
    top = 10 * values[values < _LARGEST_SHOWN].max(initial=1)
    for column, (label, marker) in _BOUNDS.items():
        if len(rows := table[table[column] < top]):
            axes.plot(rows[_DELTA], rows[column], marker, color=style.RED, markersize=6, label=label)
    errors = table[["surrogate_error", "normalised_error"]].to_numpy()
    shade_vacuous(axes, errors[errors > _SMALLEST_SHOWN].min(initial=1) / 4, top)


def _draw_references(axes: Axes, table: pd.DataFrame, risk: str) -> None:
    with_truth = look_of("best_linear_risk", color=style.GREY, marker=None, ls="--", lw=0.8)
    lines = {"bag_of_words": look_of("bag_of_words"), "with_truth": with_truth, "eps_x": look_of("eps_x")}
    for column in (column for column in lines if column in table):
        axes.axhline(table[column].dropna().iloc[0], **lines[column])
    axes.axhspan(table["eps_x_low"].min(), table["eps_x_high"].max(), color=style.BLUE, alpha=0.08, linewidth=0)
    shade_vacuous(axes, max(table["eps_x"].min() / 1.6, LOWEST_RISK), max(2, 2 * table[risk].max()))


# On the small models, where ĝ and g* can meet the same landmarks. The cost of ĝ is the difference of their risks.


def measure_perturbed_costs(n_landmarks: int = 64, n_draws: int = 256) -> pd.DataFrame:
    rows = []
    for family in FAMILY_NAMES:
        problem = moderate(family)
        details = check("error-transform", problem, n_landmarks=n_landmarks, n_draws=n_draws).details
        settings = {"family": family, "n_topics": problem.model.n_topics, "n_landmarks": n_landmarks}
        shared = {name: details[name].value for name in ("eps_x", "label_variance", "bag_of_words_risk")}
        rows += [flat(settings | row | shared) for row in details["critics"]]
    return pd.DataFrame(rows)


def draw_perturbed_costs(table: pd.DataFrame, ax: Ax = None) -> Figure:
    with panels(3, 2, height=8.2, sharex=True, sharey="row", ax=ax) as (figure, grid):
        for (top, middle, bottom), name, own in by_family(grid.T, table.sort_values(_DELTA)):
            for kind, rows in own.groupby("series"):
                look = _look_of_kind(kind) | {"ls": "none"}
                top.plot(rows[_DELTA], rows["surrogate_error"], **look)
                middle.plot(rows[_DELTA], rows["plug_in_risk"], **look)
                points(middle, rows[_DELTA], rows, "best_linear_risk", mfc="none", **look | {"label": None})
                _draw_costs(bottom, _DELTA, rows, look)
            first, ends = own.iloc[0], own[_DELTA].iloc[[0, -1]]
            # Each critic has its own G, and so its own bound.
            for axes, bound in ((top, "surrogate_error_bound"), (middle, "bound")):
                axes.plot(own[_DELTA], own[bound], "_", color=style.RED, markersize=7, label="explicit bound")
            ratio = (own["surrogate_error"] / own[_DELTA]).median()
            top.plot(ends, ratio * ends, ":", color=style.GREY, label="slope 1", zorder=0)
            middle.axhline(first["bag_of_words_risk"], **look_of("bag_of_words"))
            shade_vacuous(middle, 0.8 * table["eps_x"].min(), 3)
            top.set(title=f"{name}, $K$ = {first['n_topics']}, {style.EPS} = {first['eps_x']:.2g}", yscale="log")
            bottom.set(xlabel=DELTA_LABEL, xscale="log")
        grid[0, 0].set_ylabel(r"plug-in error $E[(\hat\mu - \mu)^2]$")
        grid[1, 0].set_ylabel("risk: plug-in (filled), best (open)")
        grid[2, 0].set_ylabel(_COST_LABEL)
        note = "95% intervals. Bottom: a mark on the axis is a cost whose interval is not above 0"
        shared_legend(figure, 4, f"$M$ = {table['n_landmarks'].iloc[0]}; {note}", ax=ax)
    return figure


def measure_kinds(sizes: Sequence[int] = (16, 32, 64, 128, 256), n_draws: int = 256) -> pd.DataFrame:
    rows = []
    for family, kind in itertools.product(FAMILY_NAMES, ERROR_KINDS):
        critic = _perturbed_to(problem := moderate(family), kind, excess=7e-4)
        q = Measurement(problem, critic, n_draws=n_draws)
        for size in sizes:
            settings = {"family": family, "n_landmarks": size, "series": kind, "step": critic.strength}
            rows.append(flat(settings | follow(CLAIM.stated(None), q.at(size))[0]))
    return pd.DataFrame(rows)


def draw_kinds(table: pd.DataFrame, ax: Ax = None) -> Figure:
    with panels(1, 2, height=3.5, sharey=True, ax=ax) as (figure, grid):
        for axes, name, own in by_family(grid[0], table):
            for kind, rows in own.groupby("series"):
                _draw_costs(axes, "n_landmarks", rows, _look_of_kind(kind))
            axes.set_title(rf"{name}, $\Delta$ = {own[_DELTA].mean():.1g}")
            conventions.count_axis(axes)
        grid[0, 0].set_ylabel(_COST_LABEL)
        note = "95% intervals. An open mark on the axis is a cost whose interval is not above 0"
        shared_legend(figure, 3, note, ax=ax)
    return figure


def _perturbed_to(problem: Problem, kind: str, excess: float) -> Perturbed:
    """g* with an error of this kind, just strong enough for Δ to equal `excess`."""

    def log_ratio(strength: float) -> float:
        return math.log(problem.excess_cross_entropy(Perturbed(kind, strength, 0)).value / excess)

    return Perturbed(kind, brentq(log_ratio, 1e-3, 3), 0)


def _look_of_kind(kind: Any) -> dict[str, Any]:
    place = ERROR_KINDS.index(kind)
    return {"color": _COLOURS[place], "marker": _MARKERS[place], "label": _SERIES[kind]}


def _draw_costs(axes: Axes, x: str, rows: pd.DataFrame, look: dict[str, Any]) -> None:
    """A log axis has no place for a cost that cannot be told from 0, so that is an open mark on the lower edge."""
    shown = style.resolved(rows, "best_linear_cost")
    points(axes, shown[x], shown, "best_linear_cost", **look)
    if len(rest := rows.drop(shown.index)[x]):
        on_edge: dict[str, Any] = look | {"label": None, "ls": "none", "mfc": "none", "clip_on": False}
        axes.plot(rest, [0] * len(rest), transform=axes.get_xaxis_transform(), **on_edge)
    axes.set_yscale("log")
