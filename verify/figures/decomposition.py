"""Where the error comes from: the four terms of the risk, beside their bounds and the controls."""

import math
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from topicsim import Estimate
from topicsim.display import flat
from verify.diagnostics.bounded import BAG_OF_WORDS
from verify.diagnostics.decomposition import TERMS, Decomposition, decompose
from verify.figures.families import tabled_problem, trained_critic
from verify.output.style import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, Ax, ink, panels, points, shared_legend
from verify.problems.toys import FAMILY_NAMES

_FILLS: dict[str, dict[str, Any]] = {
    "redundancy": {"color": "#CCCCCC", "label": "redundancy"},
    "landmarks": {"color": GREEN, "hatch": "////", "label": "landmarks"},
    "critic": {"color": ORANGE, "label": "features in place of $g^*$"},
    "labels": {"color": "#56B4E9", "hatch": "....", "label": "labels"},
}
_MARKS: dict[str, dict[str, Any]] = {
    "critic": {"color": BLUE, "marker": "o"},
    "untrained": {"color": GREY, "marker": "*", "markersize": 6},
    BAG_OF_WORDS: {"color": PURPLE, "marker": "D"},
}
# In units of Var f: the lower axis is linear under the first, and ends at the second.
_LINEAR_UNDER, _TOP = 1e-3, 30.0


def plot_decomposition(result: Decomposition, ax: Ax = None) -> Figure:
    """The figure of one `decompose` call. Keep it with `.savefig(path)`.

    `ax` is a pair of matplotlib Axes to draw into: for the stacked terms, and for the terms beside their bounds.
    """
    if not isinstance(result, Decomposition):
        raise ValueError(f"result must come from verify.decompose, and a {type(result).__name__} does not")
    return draw_decomposition(pd.DataFrame(_rows(result, "Where the risk comes from")), ax)


def measure_decomposition() -> pd.DataFrame:
    rows = []
    for family, name in FAMILY_NAMES.items():
        problem = tabled_problem(family)
        critic = trained_critic(problem)
        result = decompose(problem, critic, n_landmarks=32, n_labels=100, noise=0.5, n_draws=192)
        excess = problem.excess_cross_entropy(critic).value
        title = f"{name}, $V$ = {problem.model.vocab_size}, quadratic label\ntrained critic, Δ = {excess:.2g}"
        rows += [{"family": family} | row for row in _rows(result, title)]
    return pd.DataFrame(rows)


def draw_decomposition(table: pd.DataFrame, ax: Ax = None) -> Figure:
    groups = list(table.groupby("title", sort=False))
    terms = table[table["term"] != "total"]
    unit, reach = terms["label_variance"].max() or 1.0, 2 * terms["risk_stderr"]
    ceiling = max(_TOP * unit, 3 * terms["risk"].max())
    with panels(2, len(groups), height=6.6, sharey="row", ax=ax) as (figure, grid):
        for (top, bottom), (title, rows) in zip(grid.T, groups, strict=True):
            _stack(top, rows)
            _beside_bounds(bottom, rows[rows["term"] != "total"], ceiling)
            top.set_title(title)
        grid[1, 0].set_yscale("symlog", linthresh=10.0 ** round(math.log10(_LINEAR_UNDER * unit)), linscale=0.7)
        grid[1, 0].set_ylim(min(2 * (terms["risk"] - reach).min(), -_LINEAR_UNDER * unit / 2), ceiling)
        grid[0, 0].set_ylabel("risk")
        grid[1, 0].set_ylabel("term (linear near 0, then logarithmic)")
        first = table.iloc[0]
        note = f"$M$ = {first['n_landmarks']}, {first['n_labels']} labels of noise {first['noise']:g}; 95% intervals"
        shared_legend(figure, 4 if len(groups) > 1 else 3, note, ax=ax)
    return figure


def _rows(result: Decomposition, title: str) -> list[dict[str, Any]]:
    terms = {name: getattr(result, name) for name in TERMS}
    ours = {name: term.measured for name, term in terms.items()} | {"total": result.total}
    risks = {"critic": ours}
    for name, control in result.controls().items():
        risks[name] = ours | {"critic": control.features, "labels": control.labels, "total": control.total}
    risks.get(BAG_OF_WORDS, {}).pop("landmarks", None)
    settings = {name: getattr(result, name) for name in ("label_variance", "n_landmarks", "n_labels", "noise")}
    rows = []
    for features, values in risks.items():
        for term, risk in values.items():
            bound: Estimate | None = terms[term].bound if features == "critic" and term in terms else None
            bounds = {"bound": math.nan, "bound_stderr": math.nan} if bound is None else {"bound": bound}
            rows.append(flat({"title": title, "features": features, "term": term, "risk": risk} | bounds | settings))
    return rows


def _stack(axes: Axes, rows: pd.DataFrame) -> None:
    axes.use_sticky_edges = False
    names = list(rows["features"].unique())
    for place, features in enumerate(names):
        own = rows[rows["features"] == features].set_index("term")
        ends = {True: 0.0, False: 0.0}  # negative terms hang below the axis
        for term, risk in own["risk"].drop("total").items():
            axes.bar(place, risk, 0.55, bottom=ends[risk >= 0], edgecolor="white", linewidth=0, **_FILLS[term])
            ends[risk >= 0] += risk
        total = own.loc["total", "risk"]
        points(axes, [place], own.loc[["total"]], "risk", color=ink(), marker="_", ms=14, ls="none", label="total")
        axes.annotate(f"{total:.3g}", (place + 0.3, total), va="center", fontsize="small")
    axes.axhline(0, color=ink(), linewidth=0.6)
    axes.set_xticks(range(len(names)), names)
    axes.set_xlim(-0.5, len(names) - 0.3)


def _beside_bounds(axes: Axes, terms: pd.DataFrame, ceiling: float) -> None:
    for shift, (features, look) in zip((-0.2, 0.03, 0.26), _MARKS.items(), strict=True):
        if (own := terms[terms["features"] == features]).empty:
            continue
        places = own["term"].map(TERMS.index) + shift
        points(axes, places, own, "risk", linestyle="none", label=features, **look)
    for place, bound in enumerate(terms[terms["features"] == "critic"]["bound"]):
        if bound <= ceiling / 2:
            axes.plot(place - 0.2, bound, "_", color=RED, markersize=14, markeredgewidth=2, label="critic's bound")
        else:
            text = "no bound" if math.isnan(bound) else f"bound {bound:.3g}"
            axes.annotate(text, (place - 0.1, 0.8 * ceiling), ha="center", va="top", color=RED, fontsize="small")
    variance = terms["label_variance"].iloc[0]
    axes.axhspan(variance, ceiling, color="#F4E3D7", linewidth=0, zorder=0, label=r"$\geq$ Var $f$: vacuous")
    axes.axhline(0, color=GREY, linewidth=0.6)
    axes.set_xticks(range(len(TERMS)), TERMS)
    axes.set(xlabel="source of error", xlim=(-0.6, len(TERMS) - 0.5))
