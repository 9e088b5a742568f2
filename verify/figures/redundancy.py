"""The embedding's risk against ε and against the number of landmarks, beside the bound 4ε + σ²/M."""

import copy
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle
from scipy.special import expit

from topicsim import OutOfReach, Poisson, Problem, Table, TopicModel, shared_words, with_redundancy
from topicsim.data import Counts, Floats
from topicsim.display import flat
from topicsim.estimate import has_heavy_tail
from topicsim.logspace import log
from topicsim.population.landmarks import USUAL_DRAWS
from topicsim.problems.dial import blended
from verify.core.assumptions import require_signal
from verify.core.measurement import Measurement
from verify.figures import conventions
from verify.figures.conventions import LOWEST_RISK, RISK_LABEL, bars, by_family, count_axis, look_of, shade_vacuous
from verify.output.style import EPS, GREEN, GREY, LANDMARKS, ORANGE, RED, Ax, panels, points, shared_legend
from verify.problems.critics import UNTRAINED, RandomMixture
from verify.problems.toys import FAMILY_NAMES, needs_embedding
from verify.sweeps.sweep import sweep

_NOTE = "Means over draws of landmarks, with 95% intervals"
# The most steps, of about a nanosecond, that the odds of one view with all the landmarks may take.
_MOST_STEPS_PER_VIEW = 4e6
# Without a table the draws are capped by time. Asking for more with each landmark keeps their number about level.
_DRAWS_PER_LANDMARK = 8


# On any topic model.


class _ZeroOdds(Exception):
    """Some odds are 0, so their logarithm is no feature."""


@dataclass(frozen=True)
class BoundedOdds:
    """The features g*/(1 + g*), in the form of a critic."""

    model: TopicModel

    def odds(self, x: Counts, z: Counts) -> Floats:
        return np.asarray(expit(self.model.log_odds(x, z)))

    def odds_bound(self) -> float:
        return 1.0


@dataclass(frozen=True)
class LogOdds:
    """The features log g*, in the form of a critic whose odds may be negative."""

    problem: Problem

    def odds(self, x: Counts, z: Counts) -> Floats:
        if np.isneginf(scores := self.problem.model.log_odds(x, z)).any():
            raise _ZeroOdds
        return scores

    def odds_bound(self) -> float:
        """No word of a view changes log g* by more than the log ratio of its largest and least chance in a topic."""
        topics = self.problem.model.topics
        n_words = min(math.inf if isinstance(length, Poisson) else length for length in self.problem.lengths)
        return n_words * float(np.ptp(log(topics[:, topics.any(axis=0)]), axis=0).max())


def measure_embedding_risk(
    problem: Problem,
    sizes: Sequence[int] = (2, 4, 8, 12, 16, 20, 24, 32, 64, 128, 256),
    separations: Sequence[float] = (1.0, 0.99, 0.97, 0.93, 0.85, 0.7, 0.5),
    n_draws: int = USUAL_DRAWS,
) -> pd.DataFrame:
    """A row for each M, and one for each separation: the share of a topic that is kept when it is blended."""
    sizes, rows = _affordable_sizes(problem, sizes), []
    fixed_size = max(size for size in sizes if size <= 128)
    for separation in separations:
        blurred = copy.copy(problem)
        blurred.model = blended(problem.model, separation)
        q = Measurement(blurred, n_landmarks=fixed_size, n_draws=n_draws)
        rows.append(_risks(q, {}) | {"kept": separation, "against": "eps"})
    q = Measurement(problem, n_draws=n_draws)
    rows += [_risks(q.at(size), {}) | {"kept": 1.0, "against": "landmarks"} for size in sizes]
    return pd.DataFrame(rows).assign(title=conventions.title_of(problem))


def measure_odds_features(
    problem: Problem, sizes: Sequence[int] = (4, 8, 16, 32, 64, 128, 256), n_draws: int = USUAL_DRAWS
) -> pd.DataFrame:
    q, transforms = Measurement(problem), {"bounded": BoundedOdds(problem.model), "log": LogOdds(problem)}
    per_landmark = 0 if problem.has_table() else _DRAWS_PER_LANDMARK
    table = pd.DataFrame(
        _risks(replace(q, n_landmarks=size, n_draws=max(n_draws, per_landmark * size)), transforms)
        for size in _affordable_sizes(problem, sizes)
    )
    # If zero odds turned up at any M, the log odds are left out at all of them.
    if "log" in table and table["log"].isna().any():
        table = table.drop(columns=table.filter(regex="^log").columns)
    return table.assign(title=conventions.title_of(problem))


def _affordable_sizes(problem: Problem, sizes: Sequence[int]) -> list[int]:
    steps = problem.monte_carlo().proposal.steps_per_odds
    if not (affordable := [size for size in sizes if size * steps <= _MOST_STEPS_PER_VIEW]):
        raise OutOfReach("the odds of this model take too long for a figure: use shorter views or fewer topics")
    return affordable


def _risks(q: Measurement, transforms: Mapping[str, Any]) -> dict[str, Any]:
    """One row: the terms of the bound, the controls, and the best linear risk of g* ("raw") and of each transform.

    `n_draws` is the number of draws asked for, as in `check` and `audit`. `raw_draws` and the like are those made.
    """
    require_signal(q.population)
    row = {"n_landmarks": q.n_landmarks, "n_draws": q.n_draws, "heavy_tail": has_heavy_tail(q.landmark_variance)}
    measured = {name: getattr(q, name) for name in ("eps", "eps_x", "surrogate_risk", "landmark_variance")}
    measured["bag_of_words"] = q.population.bag_of_words_risk()
    for name, critic in {"raw": None, **transforms, UNTRAINED: RandomMixture(q.seed)}.items():
        with suppress(_ZeroOdds):
            learned = q.with_critic(critic).learned
            measured[name], row[f"{name}_draws"] = learned.best_linear_risk, len(learned.drawn_risks.best)
    return row | conventions.with_limits(measured, conventions.risk_unit(q.population))


def draw_embedding_risk(table: pd.DataFrame, ax: Ax = None) -> Figure:
    by_eps, by_size = (table[table["against"] == against] for against in ("eps", "landmarks"))
    if (by_eps["eps"] > LOWEST_RISK).any():
        by_eps = by_eps[by_eps["eps"] > LOWEST_RISK]
    with panels(1, 2, height=4.0, sharey=True, ax=ax) as (figure, ((left, right),)):
        for axes, x, rows, dashes in ((left, "eps", by_eps, "none"), (right, "n_landmarks", by_size, "-")):
            _draw_bound(axes, x, rows)
            axes.plot(rows[x], 2 * rows["eps"], "--", color=GREY, linewidth=0.8, label=f"2{EPS}")
            bars(axes, x, "raw", rows, with_x=axes is left, **look_of("best_linear_risk", ls=dashes))
            _draw_controls(axes, x, rows, bottom=table["eps_x"].min(), top=max(4, 2 * table[UNTRAINED].max()))
        bars(left, "eps", "surrogate_risk", by_eps, **look_of("surrogate_risk"))
        label = f"redundancy {EPS} / Var $f$, at $M$ = {by_eps['n_landmarks'].iloc[0]}"
        left.set(xscale="log", xlabel=label, ylabel=RISK_LABEL)
        conventions.plain_ticks(left.xaxis)
        conventions.plain_ticks(left.yaxis)
        count_axis(right)
        conventions.set_title(figure, left, table["title"].iloc[0], ax)
        shared_legend(figure, 4, _NOTE, ax=ax)
    return figure


def draw_odds_features(table: pd.DataFrame, ax: Ax = None) -> Figure:
    first, sizes = table.iloc[0], table["n_landmarks"]
    informative = _trusted_variance(table).iloc[0] / (1 - 4 * first["eps"]) if first["eps"] < 1 / 4 else 0
    wide = np.geomspace(sizes.min(), max(sizes.max(), 8 * informative), 200)
    looks: dict[str, dict[str, Any]] = {
        "raw": look_of("best_linear_risk", ms=9, mfc="none"),
        "bounded": {"color": ORANGE, "marker": "s", "label": "of $g^*/(1 + g^*)$"},
        "log": {"color": GREEN, "marker": "^", "label": r"of $\log g^*$"},
    }
    with panels(1, 1, height=4.6, ax=ax) as (figure, ((axes,),)):
        _draw_bound(axes, "n_landmarks", table.iloc[[0] * len(wide)].assign(n_landmarks=wide))
        for name in (name for name in looks if name in table):
            bars(axes, "n_landmarks", name, table, **looks[name])
        _draw_controls(axes, "n_landmarks", table, bottom=first["eps_x"], top=max(50, 2 * table[UNTRAINED].max()))
        if informative > sizes.min():
            axes.axvline(informative, color=RED, linestyle=":", linewidth=0.8)
            text = f"the bound is vacuous \nbelow $M$ = {float(f'{informative:.2g}'):,.0f} "
            axes.text(informative, 0.13, text, color=RED, ha="right", transform=axes.get_xaxis_transform())
        count_axis(axes)
        axes.set(title=first["title"], ylabel=RISK_LABEL)
        shared_legend(figure, 2, _NOTE, ax=ax)
    return figure


def _trusted_variance(rows: pd.DataFrame) -> Any:
    """σ². Where its estimate has a heavy tail, only the lower limit can be trusted."""
    return rows["landmark_variance_low" if rows["heavy_tail"].any() else "landmark_variance"]


def _draw_bound(axes: Axes, x: str, rows: pd.DataFrame) -> None:
    look = look_of("bound")
    look["label"] += ", at least" if rows["heavy_tail"].any() else ""
    axes.plot(rows[x], 4 * rows["eps"] + _trusted_variance(rows) / rows["n_landmarks"], **look)
    axes.plot(rows[x], rows["eps"], **look_of("eps_x", label=EPS))


def _draw_controls(axes: Axes, x: str, rows: pd.DataFrame, bottom: float, top: float) -> None:
    for control in ("bag_of_words", UNTRAINED):
        bars(axes, x, control, rows, **look_of(control))
    shade_vacuous(axes, max(bottom / 1.6, LOWEST_RISK), top)


# On the small models, where Var f = 1 and the risk of each draw of landmarks is an exact sum.


def _exact_risks(q: Measurement) -> dict[str, Any]:
    exact = {name: getattr(q, name).value for name in ("eps", "eps_x", "surrogate_risk", "landmark_variance")}
    exact["bag_of_words_risk"] = q.population.bag_of_words_risk().value
    return {"n_landmarks": q.n_landmarks} | exact | flat({"best_linear_risk": q.best_linear_risk})


def measure_quadratic_label(sizes: Sequence[int] = (1, 2, 4, 8, 16, 32, 64), n_draws: int = 4096) -> pd.DataFrame:
    rows = []
    for family in FAMILY_NAMES:
        q = Measurement(needs_embedding(family), n_draws=n_draws)
        rows += [{"family": family} | _exact_risks(q.at(size)) for size in sizes]
    return pd.DataFrame(rows)


def draw_quadratic_label(table: pd.DataFrame, ax: Ax = None) -> Figure:
    with panels(1, 2, height=3.4, sharey=True, ax=ax) as (figure, grid):
        for axes, name, rows in by_family(grid[0], table):
            sizes = rows["n_landmarks"]
            axes.plot(sizes, rows["bag_of_words_risk"], **look_of("bag_of_words"))
            axes.plot(sizes, 4 * rows["eps"] + rows["landmark_variance"] / sizes, **look_of("bound"))
            axes.plot(sizes, rows["eps_x"], **look_of("eps_x"))
            points(axes, sizes, rows, "best_linear_risk", **look_of("best_linear_risk"))
            axes.set(title=f"{name}, quadratic label", ylim=(0, 1.25))
            count_axis(axes)
        grid[0, 0].set_ylabel(RISK_LABEL)
        shared_legend(figure, 4, _NOTE, ax=ax)
    return figure


def measure_shared_words(length: int = 6, n_draws: int = 1024) -> pd.DataFrame:
    rows = []
    for family in FAMILY_NAMES:
        problem = with_redundancy(0.2, family, vocab_size=3, lengths=(length, length), label="quadratic")
        for n_shared in range(length + 1):
            table = shared_words(problem, n_shared)
            # Fewer distinct tokens say less about Y, so f is scaled back to the variance 1.
            table = Table(table.joint, table.f / table.label_variance().value ** 0.5, table.x_views, table.z_views)
            q = Measurement(table, n_landmarks=64, n_draws=n_draws)
            assert q.drawn_risks.plug_in is not None
            plug_in = flat({"plug_in_risk": q.drawn_risks.mean_of(q.drawn_risks.plug_in)})
            rows.append({"family": family, "length": length, "n_shared": n_shared} | _exact_risks(q) | plug_in)
    return pd.DataFrame(rows)


def draw_shared_words(table: pd.DataFrame, ax: Ax = None) -> Figure:
    size, length = table["n_landmarks"].iloc[0], table["length"].iloc[0]
    with panels(1, 2, height=4.2, sharey=True, ax=ax) as (figure, grid):
        for axes, name, rows in by_family(grid[0], table):
            shared, eps = rows["n_shared"], rows["eps"]
            for factor, dashes in ((1, "-"), (2, "--"), (4, ":")):
                axes.plot(shared, factor * eps, dashes, color=GREY, label=f"{factor}{EPS}" if factor > 1 else EPS)
            bound = 2 * eps + rows["landmark_variance"] / size
            axes.plot(shared, bound, **look_of("bound", label=r"$2\varepsilon + \sigma^2/M$"))
            axes.plot(shared, rows["surrogate_risk"], **look_of("surrogate_risk", ms=6))
            axes.plot(shared, rows["bag_of_words_risk"], **look_of("bag_of_words"))
            for column in ("best_linear_risk", "plug_in_risk"):
                points(axes, shared, rows, column, **look_of(column, ls="none", ms=3))
            axes.set(title=f"{name}, quadratic label", xlabel=f"shared words, of {length} in each view")
        grid[0, 0].set_ylabel(RISK_LABEL)
        shared_legend(figure, 4, f"Means over draws of $M$ = {size} landmarks, with 95% intervals", ax=ax)
    return figure


def measure_bound_map(
    eps: Sequence[float] = (1e-4, 1e-3, 0.01, 0.03, 0.1, 0.2, 0.45),
    sizes: Sequence[int] = (1, 2, 4, 8, 16, 64, 256),
    n_draws: int = 2048,
) -> pd.DataFrame:
    """The table of a sweep with one seed."""
    return sweep(eps, sizes, seeds=1, n_draws=n_draws, jobs=1, progress=False)


def draw_bound_map(table: pd.DataFrame, ax: Ax = None) -> Figure:
    with panels(1, 2, height=3.7, sharey=True, ax=ax) as (figure, grid):
        for axes, name, rows in by_family(grid[0], table):
            cells = rows.set_index(["eps", "n_landmarks"])
            ratios = (cells["best_linear_risk"] / cells["bound"]).unstack()
            vacuous = (cells["bound"] >= cells["label_variance"]).unstack().to_numpy()
            image = axes.imshow(ratios, origin="lower", aspect="auto", cmap="cividis", vmin=0, vmax=1)
            for (row, column), ratio in np.ndenumerate(ratios.to_numpy()):
                text, colour = f"{ratio:.2f}" if ratio >= 0.005 else "<.01", "white" if ratio < 0.55 else "black"
                axes.text(column, row, text, ha="center", va="center", fontsize="x-small", color=colour)
            for row, column in np.argwhere(vacuous) - 0.5:
                axes.add_patch(Rectangle((column, row), 1, 1, fill=False, hatch="////", ec="#00000055", lw=0))
            axes.set_xticks(range(ratios.shape[1]), ratios.columns)
            axes.set_yticks(range(ratios.shape[0]), [f"{eps:g}" for eps in ratios.index])
            axes.set(title=name, xlabel=LANDMARKS)
        grid[0, 0].set_ylabel(f"redundancy {EPS}")
        figure.colorbar(image, ax=grid[0], label=r"mean best linear risk / $(4\varepsilon + \sigma^2/M)$")
        key = Patch(fill=False, hatch="////", edgecolor="#555555")
        margin = (1.96 * table["best_linear_risk_stderr"] / table["bound"]).max()
        note = f"Every 95% interval is within ±{np.ceil(margin * 1000) / 1000:g}"
        shared_legend(figure, 1, note, ax, **{"vacuous: the bound is at least Var $f$": key})
    return figure
