"""The scaling law: how the excess risk of a series of critics falls with their excess cross-entropy Δ."""

import math
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.stats import linregress

from topicsim import Estimate, Problem, Table
from topicsim.data import check_critic, has_log_odds
from topicsim.display import waiting
from topicsim.limits import within_memory
from topicsim.parameters import check_choice
from topicsim.roundoff import ROUNDOFF
from verify.core.assumptions import topic_problem
from verify.core.claim import check_count
from verify.core.measurement import Measurement
from verify.diagnostics.bounded import Bounded, Report, caveats, measurement, show, transform_bounds
from verify.output import style
from verify.problems.critics import TRAININGS, trained_critics

DELTA = "excess_cross_entropy"
_COLUMNS = {DELTA: "Δ", "surrogate_error": "E[(μ̂ − μ)²]", "best_linear_risk": "risk", "excess_risk": "risk − ε_X"}
_MARGIN = 3
_LOOKS = ((style.BLUE, "o"), (style.GREEN, "s"), (style.ORANGE, "^"), (style.PURPLE, "D"), (style.GREY, "v"))


@dataclass(frozen=True)
class ScalingPoint:
    """One critic. `excess_risk` is `best_linear_risk` − ε_X, and `bounds` are as in an `Audit`.

    Without a table, the excess and its interval are those of a held-out fit, which is on average above the best one.
    """

    series: str
    excess_cross_entropy: Estimate
    surrogate_error: Estimate
    best_linear_risk: Estimate
    excess_risk: Estimate
    bounds: Mapping[str, Bounded]


@dataclass(frozen=True, repr=False)
class Scaling(Report):
    """Some critics, measured on the same documents and the same landmarks. `to_frame` has a row for each.

    Attributes
    ----------
    points : tuple
        For each critic: its `series`, `excess_cross_entropy` Δ, `surrogate_error` E[(μ̂ − μ)²], `best_linear_risk`,
        `excess_risk` over ε_X, and the `bounds` of the error transform.
    true_excess_risk : Estimate
        The excess risk of g* with those landmarks. The critics' excess levels off there.
    eps_x, label_variance : Estimate
        The least risk of any features, and the risk of a constant.
    embedding : str
        The features and the landmarks, in words.
    notes : tuple of str
        What limits the figures.
    """

    points: tuple[ScalingPoint, ...]
    true_excess_risk: Estimate
    eps_x: Estimate
    label_variance: Estimate
    embedding: str
    notes: tuple[str, ...]

    def slope(self, series: str | None = None) -> Estimate:
        """The least-squares slope of log excess risk against log Δ.

        Its standard error comes from the scatter about the line. It takes the critics to be independent, and so is
        only a guide for the checkpoints of one run. A critic whose Δ or excess is 0 or infinite is left out.

        Parameters
        ----------
        series : str, optional
            A name in the dict of critics. By default all the critics are fitted together.

        Returns
        -------
        Estimate
            `interval()` gives Student's interval, which is unbounded for two critics.
        """
        table = self.to_frame()
        if series is not None:
            table = table[table["series"] == check_choice(series, "series", list(table["series"].unique()))]
        if (slope := log_slope(table[DELTA], table["excess_risk"])) is None:
            raise ValueError("a slope needs two critics with different Δ, whose Δ and excess are above 0 and finite")
        return slope

    def plot(self, ax: style.Ax = None) -> Figure:
        """Plot the excess risk against Δ, with the fitted line of each series.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default a new figure is made.

        Returns
        -------
        matplotlib.figure.Figure
            The figure that was drawn into.
        """
        with style.panels(1, 1, height=3.8, ax=ax) as (figure, ((axes,),)):
            draw_excess_risks(axes, plotted_table(self))
            axes.set_title(self.embedding)
        return figure

    def _summary(self) -> str:
        return f"{len(self.points)} critics; {self.embedding}; ε_X = {show(self.eps_x)}"

    def _rows(self) -> list[dict[str, Any]]:
        return [{name: getattr(point, name) for name in ("series", *_COLUMNS)} for point in self.points]

    def _shown_rows(self) -> list[dict[str, Any]]:
        return [{"series": r["series"]} | {_COLUMNS[name]: show(r[name]) for name in _COLUMNS} for r in self._rows()]

    def _notes(self) -> list[str]:
        groups = self.to_frame().groupby("series", sort=False)
        slopes = (f"{name}: {_slope_text(rows)}." for name, rows in groups if _slope_text(rows))
        return [*slopes, f"The excess risk of g* is {show(self.true_excess_risk)}.", *self.notes]


def scaling(
    problem: Problem | Table | str,
    critics: Any,
    *,
    n_landmarks: int = 256,
    landmark_length: int | None = None,
    features: str = "odds",
    n_docs: int = 20_000,
    n_draws: int = 16,
    seed: int = 0,
) -> Scaling:
    """Measure how the excess risk of some critics scales with their excess cross-entropy Δ.

    All the critics meet the same landmarks and the same documents. Those come from random streams that no seed of yours
    gives, so no critic was trained on them.

    Parameters
    ----------
    problem : Problem, Table or str
        What the critics are measured on, or the name of a task.
    critics : list of critics, dict of lists, OddsEstimator or str
        A dict names several series. An `OddsEstimator` that has checkpoints, given in the place of a list, stands for
        them. With "checkpoints" or "sample-sizes", our own critics are trained: in one run, or on ever more documents.
    n_landmarks : int
        M, the number of landmarks.
    landmark_length : int, optional
        The words in a landmark; by default as many as a view z has. Δ is always that of the problem's own views.
    features : {"odds", "log"}
        The features of the readout. The risk of log odds is a measurement, which no theorem covers.
    n_docs : int
        The most documents that our own critics are trained on.
    n_draws : int
        The draws of landmarks. Without a table there are fewer if they would take more than a few seconds.
    seed : int
        The seed of the landmarks, and of our own critics.

    Returns
    -------
    Scaling
        It has `to_frame()`, `slope()` and `plot()`.

    Examples
    --------
    >>> import numpy as np, topicsim
    >>> table = topicsim.with_redundancy(0.1, "single", lengths=(2, 2)).table()
    >>> noise = np.random.default_rng(0).standard_normal((len(table.p_x), 1))
    >>> study = scaling(table, [table.scores() + size * noise for size in (0.001, 0.003, 0.01)])
    >>> round(study.slope(), 2)
    1.0
    """
    # With no `stderr` to stop at, every critic gets the same number of draws.
    q = measurement(problem, n_landmarks, landmark_length, features, n_draws, seed, stderr=0.0)
    points, notes = list[ScalingPoint](), dict[str, None]()
    with waiting("measuring the critics") as retitle, within_memory(f"n_landmarks={n_landmarks} and n_draws={n_draws}"):
        for name, critic in _named(q, critics, check_count(n_docs, "n_docs", 32, 10**8)):
            retitle(f"measuring critic {len(points) + 1}")
            own = q.with_critic(q.population.clipped(critic))
            error = own.surrogate_error  # before Δ, which can then reuse its scores
            risks = own.learned.best_linear_risk, own.learned.excess_risk
            points.append(ScalingPoint(name, own.excess_cross_entropy, error, *risks, transform_bounds(own)))
            notes |= dict.fromkeys(caveats(own))
        if not points:
            raise ValueError("critics is empty: give at least one")
        return Scaling(tuple(points), q.excess_risk, q.eps_x, q.label_variance, q.embedding_name, tuple(notes))


def _named(q: Measurement, critics: Any, n_docs: int) -> Iterator[tuple[str, Any]]:
    default = critics if isinstance(critics, str) else "critics"
    for name, series in (critics if isinstance(critics, Mapping) else {default: critics}).items():
        if isinstance(series, str):
            training = check_choice(series, "critics", TRAININGS)
            trained = trained_critics(topic_problem(q.population), training, n_docs, q.seed)
            series = (each.critic for each in trained if each.series == training)
        elif len(epochs := getattr(series, "checkpoint_epochs_", ())) > 1:
            series = map(series.checkpoint, epochs)
        elif isinstance(series, np.ndarray) or has_log_odds(series) or not isinstance(series, Iterable):
            series = [series]
        for critic in series:
            yield str(name), critic if isinstance(critic, np.ndarray) else check_critic(critic)


def can_take_logs(*columns: Sequence[float]) -> Any:
    """The rows whose values are all finite, and above round-off. Only the first column is known to have no unit."""
    values = np.nan_to_num(np.array(columns, dtype=float), posinf=0.0)
    units = np.append(1.0, values[1:].max(axis=1, initial=0.0))
    return (values > ROUNDOFF / 100 * units[:, None]).all(axis=0)


def log_slope(x: Sequence[float], y: Sequence[float]) -> Estimate | None:
    """None if the rows that have logarithms give no line."""
    logs = np.log(np.array([x, y], dtype=float)[:, can_take_logs(x, y)])
    if len(set(logs[0])) < 2:
        return None
    fit, n_points = linregress(*logs), logs.shape[1]
    # An Estimate has one degree of freedom fewer than its samples, and a line takes two.
    return Estimate(fit.slope, fit.stderr if n_points > 2 else math.inf, max(n_points - 1, 2))


def _slope_text(rows: pd.DataFrame) -> str:
    if (slope := log_slope(rows[DELTA], rows["excess_risk"])) is None:
        return ""
    return "slope {:.2f} [{:.2f}, {:.2f}]".format(slope.value, *slope.interval())


def plotted_table(study: Scaling) -> pd.DataFrame:
    """A row for each critic, with its intervals and its bounds. Errors and risks are in units of Var f."""
    unit, rows = study.label_variance.value or 1.0, []
    for point in study.points:
        errors = {"excess_risk": point.excess_risk, "true_excess_risk": study.true_excess_risk}
        bounded = [each for each in point.bounds.values() if each.bound and "− μ)²] ≤" in each.statement]
        errors |= {each.statement.partition(" ≤ ")[0]: each.measured for each in bounded}
        row = {"series": point.series} | style.with_limits({DELTA: point.excess_cross_entropy})
        rows.append(row | style.with_limits(errors, unit) | {b.statement: float(b.bound or 0) / unit for b in bounded})
    return pd.DataFrame(rows)


def draw_excess_risks(axes: Axes, table: pd.DataFrame) -> None:
    lowest = table["excess_risk"][can_take_logs(table["excess_risk"])].min()
    deltas = table[DELTA][can_take_logs(table[DELTA])]
    # Matplotlib widens an axis of one value, but not one of two values that differ by round-off.
    axes.update_datalim([(deltas.min() / 1.1, 1), (deltas.max() * 1.1, 1)], updatey=False)
    for (name, series), (colour, marker) in zip(table.groupby("series", sort=False), cycle(_LOOKS), strict=False):
        rows = series[can_take_logs(series[DELTA], series["excess_risk"])]
        hidden = f"{len(series) - len(rows)} at 0 or ∞, not drawn" * (len(rows) < len(series))
        label = style.literal("\n".join(filter(None, [textwrap.fill(str(name), 44), _slope_text(rows), hidden])))
        style.bars(axes, DELTA, "excess_risk", rows, color=colour, marker=marker, ls="none", label=label)
        limited = rows[np.isfinite(rows[f"{DELTA}_high"])]
        axes.hlines(limited["excess_risk"], limited[f"{DELTA}_low"], limited[f"{DELTA}_high"], colour, linewidth=0.8)
        if (slope := log_slope(rows[DELTA], rows["excess_risk"])) is not None:
            centre, ends = np.exp(np.log(rows[[DELTA, "excess_risk"]]).mean()), rows[DELTA].agg(["min", "max"])
            axes.plot(ends, centre["excess_risk"] * (ends / centre[DELTA]) ** slope.value, color=colour, lw=0.8)
        if (floor := series["true_excess_risk"].iloc[0]) > lowest / _MARGIN:
            axes.axhline(floor, color=colour, ls=":", lw=0.8)
            place: dict[str, Any] = {"transform": axes.get_yaxis_transform(), "ha": "right", "va": "bottom"}
            axes.text(1, floor, "$g^*$ with the same features", color=colour, size="small", **place)
    axes.set(xscale="log", yscale="log", xlabel=style.DELTA, ylabel=r"(best linear risk $- \varepsilon_X$) / Var $f$")
    if lowest > 0:
        axes.set_ylim(bottom=lowest / _MARGIN)  # or an interval that nearly reaches 0 would stretch the axis
    entries = dict(zip(*axes.get_legend_handles_labels()[::-1], strict=True))
    note = "95% intervals" + "; Δ has no upper limit" * bool(np.isinf(table[f"{DELTA}_high"]).any())
    axes.legend(entries.values(), entries.keys(), loc="upper left", frameon=True, title=note, title_fontsize="small")
