"""The embedding's risk against ε and against the number of landmarks, and with views that share words."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from topicsim import OutOfReach, Problem, Table, shared_words, with_redundancy
from topicsim.display import flat
from topicsim.population.landmarks import USUAL_DRAWS
from topicsim.population.unbiased import NoUnbiasedWeights, with_unbiased_weights
from topicsim.problems.dial import blended
from verify.core.assumptions import require_signal
from verify.core.measurement import Measurement
from verify.figures import conventions
from verify.figures.conventions import LOWEST_RISK, RISK_LABEL, by_family, count_axis, look_of
from verify.output.style import EPS, GREY, RED, bars, panels, plain_ticks, points, shared_legend, with_limits
from verify.problems.toys import FAMILY_NAMES

# The most steps, of about a nanosecond, that the odds of one view with all the landmarks may take.
_MOST_STEPS_PER_VIEW = 4e6
# A standard error of this share of E[f²] is smaller than a mark.
_STDERR = 0.01
_SERIES = {
    "best": look_of("best_linear_risk"),
    "long": look_of(
        "best_linear_risk", mfc="none", ls="--", label="best readout of $g^*$, landmarks as long as a view"
    ),
    "learned": look_of("learned", label="best readout of a learned critic"),
    "plug_in_excess": look_of("plug_in_risk", label=r"plug-in readout's excess risk (line: $\sigma^2/M$)"),
}


def measure_embedding_risk(
    problem: Problem,
    critics: Sequence[Any],
    sizes: Sequence[int] = (4, 8, 16, 32, 64, 128, 256),
    separations: Sequence[float] = (1.0, 0.9, 0.7, 0.5, 0.3),
    n_draws: int = USUAL_DRAWS,
) -> pd.DataFrame:
    """A row for each M, and one for each separation: the share of a topic that is kept when it is blended."""
    steps, length = problem.monte_carlo().proposal.steps_per_odds, conventions.short_length(problem)
    if not (sizes := [size for size in sizes if size * steps <= _MOST_STEPS_PER_VIEW]):
        raise OutOfReach("the odds of this model take too long for a figure: use shorter views or fewer topics")
    q, rows = Measurement(problem, n_landmarks=max(sizes), n_draws=n_draws, landmark_length=length, stderr=_STDERR), []
    for separation in separations:
        blurred = copy.copy(problem)
        blurred.model = blended(problem.model, separation)
        rows.append(_row(replace(q, population=blurred)) | {"kept": separation, "against": "eps"})
    learned, plug_in = q.with_critic(problem.clipped(critics[-1])), _plug_in_excesses(problem, length, sizes)
    for size in sizes:
        risks = {"learned": learned.at(size).learned.best_linear_risk}
        if length is not None and size in sizes[::-2]:  # long landmarks are costly, and change little with M
            risks["long"] = replace(q.at(size), landmark_length=None).best_linear_risk
        rows.append(_row(q.at(size), **risks, **plug_in.get(size, {})) | {"kept": 1.0, "against": "landmarks"})
    words = "as long as a view" if length is None else f"of {length} word{'s' * (length > 1)}"
    return pd.DataFrame(rows).assign(title=f"{conventions.title_of(problem)}\nlandmarks {words}")


def _plug_in_excesses(problem: Problem, length: int | None, sizes: Sequence[int]) -> dict[int, dict[str, Any]]:
    """What M landmarks add to the plug-in readout's risk, and σ²/M. Short landmarks have their unbiased weights."""
    try:
        q = Measurement(problem if length is None else with_unbiased_weights(problem, length))
    except NoUnbiasedWeights:
        return {}
    excesses = zip(sizes, q.plug_in_excesses(list(sizes))[0].excesses, strict=True)
    return {size: {"plug_in_excess": excess, "variance_term": q.landmark_variance / size} for size, excess in excesses}


def _row(q: Measurement, **others: Any) -> dict[str, Any]:
    require_signal(q.population)
    measured = {"eps": q.eps, "best": q.best_linear_risk, "bag_of_words": q.population.bag_of_words_risk(), **others}
    return {"n_landmarks": q.n_landmarks} | with_limits(measured, conventions.risk_unit(q.population))


def draw_embedding_risk(table: pd.DataFrame) -> Figure:
    columns = conventions.by_problem(table)
    with panels(2, len(columns), height=6.6, sharex="row", sharey="row") as (figure, grid):
        for (top, bottom), (title, rows) in zip(grid.T, columns, strict=True):
            by_eps, by_size = (rows[rows["against"] == against] for against in ("eps", "landmarks"))
            by_eps = by_eps[by_eps["eps"] > LOWEST_RISK] if (by_eps["eps"] > LOWEST_RISK).any() else by_eps
            _draw_references(top, "eps", by_eps)
            bars(top, "eps", "best", by_eps, **look_of("best_linear_risk", ls="none"))
            _draw_references(bottom, "n_landmarks", by_size)
            for name in (name for name in _SERIES if name in rows and by_size[name].notna().any()):
                bars(bottom, "n_landmarks", name, by_size.dropna(subset=name), **_SERIES[name])
            if "variance_term" in rows:
                bottom.plot(by_size["n_landmarks"], by_size["variance_term"], color=_SERIES["plug_in_excess"]["color"])
            label = f"redundancy {EPS} / Var $f$, at $M$ = {by_eps['n_landmarks'].iloc[0]}"
            top.set(title=title, xscale="log", xlabel=label)
            count_axis(bottom)
        for axes in grid[:, 0]:
            axes.set(yscale="log", ylabel=RISK_LABEL)
            axes.set_ylim(bottom=max(table["eps"].min() / 1.4, LOWEST_RISK))
            plain_ticks(axes.yaxis)
        plain_ticks(grid[0, 0].xaxis)
        shared_legend(figure, len(columns), "Means over draws of landmarks, with 95% intervals")
    return figure


def _draw_references(axes: Axes, x: str, rows: pd.DataFrame) -> None:
    for factor in (1, 2, 4):
        axes.plot(rows[x], factor * rows["eps"], color=GREY, linewidth=0.6, zorder=0)
        end = rows[x].iloc[-1], factor * rows["eps"].iloc[-1]
        axes.annotate(f"{factor}{EPS}".lstrip("1"), end, (6, 0), textcoords="offset points", color=GREY, va="center")
    axes.plot(rows[x], rows["bag_of_words"], **look_of("bag_of_words"))


# On the small models, where Var f = 1 and the risk of each draw of landmarks is an exact sum.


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
            row = {"family": family, "length": length, "n_shared": n_shared, "n_landmarks": q.n_landmarks}
            row |= {name: getattr(q, name).value for name in ("eps", "eps_x", "surrogate_risk", "landmark_variance")}
            row |= {"bag_of_words_risk": table.bag_of_words_risk().value, "best_linear_risk": q.best_linear_risk}
            rows.append(flat(row | {"plug_in_risk": q.drawn_risks.mean_of(q.drawn_risks.plug_in)}))
    return pd.DataFrame(rows)


def draw_shared_words(table: pd.DataFrame) -> Figure:
    size, length = table["n_landmarks"].iloc[0], table["length"].iloc[0]
    with panels(1, 2, height=4.2, sharey=True) as (figure, grid):
        for axes, name, rows in by_family(grid[0], table):
            shared, eps = rows["n_shared"], rows["eps"]
            for factor, dashes in ((1, "-"), (2, "--"), (4, ":")):
                axes.plot(shared, factor * eps, dashes, color=GREY, label=f"{factor}{EPS}" if factor > 1 else EPS)
            bound = 2 * eps + rows["landmark_variance"] / size
            axes.plot(shared, bound, color=RED, label=r"$2\varepsilon + \sigma^2/M$")
            axes.plot(shared, rows["surrogate_risk"], **look_of("surrogate_risk", ms=6))
            axes.plot(shared, rows["bag_of_words_risk"], **look_of("bag_of_words"))
            for column in ("best_linear_risk", "plug_in_risk"):
                points(axes, shared, rows, column, **look_of(column, ls="none", ms=3))
            axes.set(title=f"{name}, quadratic label", xlabel=f"shared words, of {length} in each view")
        grid[0, 0].set_ylabel(RISK_LABEL)
        shared_legend(figure, 4, f"Means over draws of $M$ = {size} landmarks, with 95% intervals")
    return figure
