"""Risk against ε and against M."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from topicsim import Estimate, Problem, with_redundancy
from topicsim.display import flat
from topicsim.population.landmarks import TableDraws
from topicsim.streams import stream
from verify.figures.families import by_family
from verify.output import style
from verify.output.style import Ax, panels, points, resolved, shared_legend
from verify.problems import toys
from verify.problems.toys import FAMILY_NAMES

_BEST: dict[str, Any] = {"color": style.BLUE, "marker": "o"}
_PLUG_IN: dict[str, Any] = {"color": style.ORANGE, "marker": "s"}
_SIZES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128, 256)


def _rows(problem: Problem, sizes: tuple[int, ...], **identity: Any) -> list[dict[str, Any]]:
    draws, rows = TableDraws.of(problem), []
    for size in sizes:
        rng = stream(0, *identity.values(), size)
        best = Estimate.mean_of(draws.risks(size, 4096, rng).best)
        plug_in = Estimate(draws.limit_risk) + draws.spread(size, 64, rng)
        measured = {
            "n_landmarks": size,
            "eps": problem.eps().value,
            "eps_x": problem.eps_x().value,
            "surrogate_risk": problem.surrogate_risk().value,
            "landmark_variance": problem.landmark_variance().value,
            "bag_of_words_risk": problem.bag_of_words_risk().value,
            "best_linear_risk": best,
            "best_excess": best - problem.eps_x(),
            "plug_in_risk": plug_in,
            "plug_in_excess": plug_in - problem.surrogate_risk(),
        }
        rows.append(flat(identity | measured))
    return rows


def measure_eps() -> pd.DataFrame:
    targets = [*np.logspace(-6, -1, 11).tolist(), 0.2, 0.3, 0.45]
    return pd.DataFrame(
        row
        for family in FAMILY_NAMES
        for eps in targets
        for row in _rows(with_redundancy(eps, family), (64,), family=family)
    )


def draw_eps(table: pd.DataFrame, ax: Ax = None) -> Figure:
    size = table["n_landmarks"].iloc[0]
    with panels(2, 2, height=5.8, sharex=True, sharey="row", height_ratios=(3, 2), ax=ax) as (figure, grid):
        for (top, bottom), name, rows in by_family(grid.T, table):
            eps = rows["eps"]
            for axes, unit in ((top, 1), (bottom, eps)):
                for factor, dashes in ((1, "-"), (2, "--"), (4, ":")):
                    label = f"{factor}{style.EPS}" if factor > 1 else style.EPS
                    axes.plot(eps, factor * eps / unit, dashes, color=style.GREY, linewidth=0.8, label=label)
                surrogate = rows["surrogate_risk"] / unit
                axes.plot(eps, surrogate, "^", color=style.GREEN, markersize=6, mfc="none", label=r"risk($\mu$), exact")
                points(
                    axes,
                    eps,
                    rows,
                    "best_linear_risk",
                    unit,
                    linestyle="none",
                    markersize=3,
                    label=f"best linear, $M$ = {size}",
                    **_BEST,
                )
            points(top, eps, rows, "plug_in_risk", linestyle="none", label=f"plug-in, $M$ = {size}", **_PLUG_IN)
            top.plot(
                eps, 4 * eps + rows["landmark_variance"] / size, color=style.RED, label=r"$4\varepsilon + \sigma^2/M$"
            )
            top.plot(eps, rows["bag_of_words_risk"], "x", color=style.PURPLE, label="bag of words, exact")
            top.set(title=f"{name}, linear label", xscale="log", yscale="log")
            bottom.set(xlabel=f"redundancy {style.EPS}", ylim=(0.8, 4.2))
        grid[0, 0].set_ylabel("risk (Var $f$ = 1)")
        grid[1, 0].set_ylabel(f"risk / {style.EPS}")
        shared_legend(figure, 4, "Means over draws of landmarks, with 95% intervals", ax=ax)
    return figure


def measure_landmarks() -> pd.DataFrame:
    rows = []
    for family in FAMILY_NAMES:
        rows += _rows(toys.moderate(family), _SIZES, family=family, label="shared")
        rows += _rows(toys.private(family), _SIZES, family=family, label="private")
    return pd.DataFrame(rows)


def draw_landmarks(table: pd.DataFrame, ax: Ax = None) -> Figure:
    with panels(1, 2, height=4.0, sharey=True, ax=ax) as (figure, grid):
        for axes, (family, name) in zip(grid[0], FAMILY_NAMES.items(), strict=True):
            shared, private = (
                table[(table["family"] == family) & (table["label"] == k)] for k in ("shared", "private")
            )
            sizes = shared["n_landmarks"]
            axes.plot(sizes, shared["landmark_variance"] / sizes, color="black", linewidth=0.8, label=r"$\sigma^2/M$")
            for rows, column, look, label in (
                (shared, "plug_in_excess", _PLUG_IN | {"linestyle": "none"}, r"plug-in risk $-$ risk($\mu$)"),
                (shared, "best_excess", _BEST, r"best linear risk $-\ \varepsilon_X$"),
                (
                    private,
                    "best_excess",
                    {"color": style.GREEN, "marker": "^"},
                    r"the same, private label ($\varepsilon_X$ = 0.05, $\varepsilon_Z$ = 0.15)",
                ),
            ):
                shown = resolved(rows, column)
                points(axes, shown["n_landmarks"], shown, column, label=label, **look)
            control = (shared["bag_of_words_risk"] - shared["eps_x"]).iloc[0]
            axes.axhline(control, color=style.PURPLE, linestyle="-.", label=r"bag-of-words risk $-\ \varepsilon_X$")
            (slope, _), covariance = np.polyfit(
                np.log(sizes),
                np.log(shared["plug_in_excess"]),
                1,
                w=shared["plug_in_excess"] / shared["plug_in_excess_stderr"],
                cov="unscaled",
            )
            fitted = f"plug-in slope ${slope:.3f} \\pm {1.96 * covariance[0, 0] ** 0.5:.3f}$"
            axes.text(0.98, 0.96, fitted, transform=axes.transAxes, ha="right", fontsize="small")
            axes.set(title=f"{name}, {style.EPS} = {shared['eps'].iloc[0]:.2g}", xlabel=style.LANDMARKS, yscale="log")
            axes.set_xscale("log", base=2)
        grid[0, 0].set_ylabel("mean excess risk (Var $f$ = 1)")
        shared_legend(figure, 2, "95% intervals; a curve ends where its interval reaches 0", ax=ax)
    return figure


def measure_quadratic() -> pd.DataFrame:
    return pd.DataFrame(
        row
        for family in FAMILY_NAMES
        for row in _rows(toys.needs_embedding(family), (1, 2, 4, 8, 16, 32, 64), family=family)
    )


def draw_quadratic(table: pd.DataFrame, ax: Ax = None) -> Figure:
    with panels(1, 2, height=3.4, sharey=True, ax=ax) as (figure, grid):
        for axes, name, rows in by_family(grid[0], table):
            sizes = rows["n_landmarks"]
            axes.plot(sizes, rows["bag_of_words_risk"], "-.", color=style.PURPLE, label="bag of words")
            axes.plot(
                sizes,
                4 * rows["eps"] + rows["landmark_variance"] / sizes,
                color=style.RED,
                label=r"$4\varepsilon + \sigma^2/M$",
            )
            axes.plot(
                sizes, rows["eps_x"], color=style.GREY, linewidth=0.8, label=r"$\varepsilon_X$, the least possible"
            )
            points(axes, sizes, rows, "best_linear_risk", label=r"best linear on $\phi^*$", **_BEST)
            axes.set(title=f"{name}, quadratic label", xlabel=style.LANDMARKS, ylim=(0, 1.25))
            axes.set_xscale("log", base=2)
        grid[0, 0].set_ylabel("risk (Var $f$ = 1)")
        shared_legend(figure, 4, "Means over draws of landmarks, with 95% intervals", ax=ax)
    return figure
