"""The risk of a readout that is fitted to a few labels: its four terms, and how it falls with more labels."""

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from topicsim import Critic, Estimate, Problem, with_redundancy
from topicsim.display import flat
from verify.core.measurement import Measurement
from verify.diagnostics.bounded import BAG_OF_WORDS
from verify.diagnostics.decomposition import TERMS, Decomposition, decompose
from verify.diagnostics.ridge import Trials
from verify.figures.conventions import RISK_LABEL, by_family, by_problem, count_axis, look_of
from verify.output import style
from verify.output.style import Ax, ink, panels, plain_ticks, points, shared_legend
from verify.problems.critics import UNTRAINED, RandomMixture, fit_mixture
from verify.problems.toys import FAMILY_NAMES, needs_embedding

_FILLS: dict[str, dict[str, Any]] = {
    "redundancy": {"color": "#CCCCCC", "label": "redundancy"},
    "landmarks": {"color": style.GREEN, "hatch": "////", "label": "landmarks"},
    "critic": {"color": style.ORANGE, "label": "features in place of $g^*$"},
    "labels": {"color": "#56B4E9", "hatch": "....", "label": "labels"},
}
_MARKS: dict[str, dict[str, Any]] = {
    "critic": {"color": style.BLUE, "marker": "o"},
    UNTRAINED: {"color": style.GREY, "marker": "*", "markersize": 6},
    BAG_OF_WORDS: {"color": style.PURPLE, "marker": "D"},
}
# The axis of the terms is linear under the first of these multiples of Var f, and ends at the second.
_LINEAR_UNDER, _TOP = 1e-3, 30.0
_LABEL_NOISE = 0.5


def plot_decomposition(result: Decomposition, ax: Ax = None) -> Figure:
    """Plot the four terms of a risk: stacked beside those of the controls, and each beside its bound.

    Parameters
    ----------
    result : Decomposition
        What `decompose` returned.
    ax : pair of matplotlib Axes, optional
        Where to draw the stacked terms, and the terms beside their bounds. By default a new figure is made.

    Returns
    -------
    matplotlib.figure.Figure
        The figure that was drawn into. Keep it with ``savefig(path)``.

    Examples
    --------
    >>> import topicsim, verify
    >>> result = verify.decompose(topicsim.with_redundancy(0.1, "single", lengths=(2, 2)), n_draws=4)
    >>> plot_decomposition(result).axes[0].get_title()
    'Where the risk comes from'
    """
    if not isinstance(result, Decomposition):
        raise ValueError(f"result must come from verify.decompose, and a {type(result).__name__} does not")
    return draw_decomposition(pd.DataFrame(_rows(result, "Where the risk comes from")), ax)


def measure_decomposition(n_docs: int = 20_000, n_draws: int = 192) -> pd.DataFrame:
    rows = []
    for family, name in FAMILY_NAMES.items():
        problem, critic = _trained(family, n_docs)
        result = decompose(problem, critic, n_landmarks=32, n_labels=100, noise=_LABEL_NOISE, n_draws=n_draws)
        excess = problem.excess_cross_entropy(critic).value
        title = f"{name}, $V$ = {problem.model.vocab_size}, quadratic label\ntrained critic, Δ = {excess:.2g}"
        rows += [{"family": family} | row for row in _rows(result, title)]
    return pd.DataFrame(rows)


def draw_decomposition(table: pd.DataFrame, ax: Ax = None) -> Figure:
    groups = by_problem(table)
    terms = table[table["term"] != "total"]
    unit, reach = terms["label_variance"].max() or 1.0, 2 * terms["risk_stderr"]
    ceiling = max(_TOP * unit, 3 * terms["risk"].max())
    with panels(2, len(groups), height=6.6, sharey="row", ax=ax) as (figure, grid):
        for (top, bottom), (title, rows) in zip(grid.T, groups, strict=True):
            _draw_stacked(top, rows)
            _draw_beside_bounds(bottom, rows[rows["term"] != "total"], ceiling)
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


def _draw_stacked(axes: Axes, rows: pd.DataFrame) -> None:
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


def _draw_beside_bounds(axes: Axes, terms: pd.DataFrame, ceiling: float) -> None:
    for shift, (features, look) in zip((-0.2, 0.03, 0.26), _MARKS.items(), strict=True):
        if (own := terms[terms["features"] == features]).empty:
            continue
        places = own["term"].map(TERMS.index) + shift
        points(axes, places, own, "risk", linestyle="none", label=features, **look)
    for place, bound in enumerate(terms[terms["features"] == "critic"]["bound"]):
        if bound <= ceiling / 2:
            axes.plot(place - 0.2, bound, "_", color=style.RED, ms=14, mew=2, label="critic's bound")
        else:
            text = "no bound" if math.isnan(bound) else f"bound {bound:.3g}"
            axes.annotate(text, (place - 0.1, 0.8 * ceiling), ha="center", va="top", color=style.RED, fontsize="small")
    variance = terms["label_variance"].iloc[0]
    axes.axhspan(variance, ceiling, color="#F4E3D7", linewidth=0, zorder=0, label=r"$\geq$ Var $f$: vacuous")
    axes.axhline(0, color=style.GREY, linewidth=0.6)
    axes.set_xticks(range(len(TERMS)), TERMS)
    axes.set(xlabel="source of error", xlim=(-0.6, len(TERMS) - 0.5))


def measure_risk_vs_labels(
    sizes: Sequence[int] = (4, 8, 16, 32, 64, 128, 256, 512, 1024), n_docs: int = 20_000, n_draws: int = 64
) -> pd.DataFrame:
    rows = []
    for family in FAMILY_NAMES:
        problem, trained = _trained(family, n_docs)
        q = Measurement(problem, n_landmarks=64, n_draws=n_draws)
        critics = {"g*": None, "trained": trained, UNTRAINED: RandomMixture(q.seed)}
        best = {name: q.with_critic(critic).learned.best_linear_risk for name, critic in critics.items()}
        best[BAG_OF_WORDS] = problem.bag_of_words_risk()
        settings = {"family": family, "vocab_size": problem.model.vocab_size, "n_landmarks": q.n_landmarks}
        settings |= {"noise": _LABEL_NOISE, "eps_x": q.eps_x.value}
        trials = Trials(q, critics, _LABEL_NOISE)
        for (name, size), fit in trials.fitted(sizes, penalty=None).items():
            risks = {"risk": q.eps_x + Estimate.mean_of(fit.excess), "best_linear_risk": best[name]}
            rows.append(settings | {"features": name, "n_labels": size, "ridge": fit.penalty} | flat(risks))
    return pd.DataFrame(rows)


def draw_risk_vs_labels(table: pd.DataFrame) -> Figure:
    looks = {
        "g*": look_of("best_linear_risk", label="$g^*$"),
        "trained": look_of("trained"),
        UNTRAINED: look_of(UNTRAINED, ls="-"),
        BAG_OF_WORDS: look_of("bag_of_words", marker="D"),
    }
    with panels(1, 2, height=3.7, sharey=True) as (figure, grid):
        for axes, name, own in by_family(grid[0], table):
            for features, look in looks.items():
                rows = own[own["features"] == features]
                points(axes, rows["n_labels"], rows, "risk", **look)
            axes.axhline(own["eps_x"].iloc[0], **look_of("eps_x"))
            axes.set(title=f"{name}, $V$ = {own['vocab_size'].iloc[0]}, quadratic label", yscale="log")
            count_axis(axes, "labels $n$")
        grid[0, 0].set_ylabel(RISK_LABEL)
        plain_ticks(grid[0, 0].yaxis)
        first = table.iloc[0]
        note = f"Ridge regression with a tuned penalty; $M$ = {first['n_landmarks']}, label noise {first['noise']:g}"
        shared_legend(figure, 5, f"{note}; 95% intervals")
    return figure


def _trained(family: str, n_docs: int) -> tuple[Problem, Critic]:
    """A problem whose label a bag of words cannot express, and a critic trained on it.

    Under LDA there are only as many words as topics, so that every critic can be measured on a table.
    """
    problem: Problem
    if family == "lda":
        problem = with_redundancy(0.1, "lda", vocab_size=3, dial="length", label="purity")
    else:
        problem = needs_embedding(family)
    return problem, fit_mixture(problem, n_docs, learning_rate=0.015, max_epochs=12)
