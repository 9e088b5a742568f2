"""The figures of the claims beside the three central ones: direct embeddings, examples, losses and older methods."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from topicsim import Estimate
from topicsim.display import flat
from topicsim.streams import stream
from verify.checking import check
from verify.claims.alt2021 import examples
from verify.claims.alt2021.direct import HiddenValues
from verify.claims.related.co_training import Experiment
from verify.figures.conventions import by_family
from verify.output.style import BLUE, GREEN, GREY, ORANGE, RED, panels, points, shared_legend
from verify.problems import toys
from verify.problems.critics import UNTRAINED
from verify.problems.gaussian import GaussianTable
from verify.problems.toys import FAMILY_NAMES

# For each α in the topic example: the power of 1/K that it is, and its colour and marker.
_REGIMES = {"1": (0, BLUE, "o"), "1/K": (1, ORANGE, "s"), "1/K^2": (2, GREEN, "^")}
_FAMILY_LOOKS = {"single": (BLUE, "o"), "lda": (ORANGE, "s")}


# Direct embeddings: the error of sampled hidden values, and what an error in the odds costs the readout.


def measure_direct(n_draws: int = 2048) -> pd.DataFrame:
    rows = []
    for family in FAMILY_NAMES:
        problem = toys.separated(family, (2, 2))
        hidden = HiddenValues(problem)
        for m in (1, 2, 4, 8, 16, 32, 64):
            drawn = hidden.drawn_error(m, n_draws, stream(0, "hidden", family, m))
            row: dict[str, Any] = {"family": family, "series": "sampled hidden", "n_hidden": m, "drawn": drawn}
            row |= {"mean": hidden.error_of_one / m, "bound": hidden.variance / m, "constant": hidden.odds_moment - 1}
            rows.append(flat(row))
        details = check("direct", problem, strengths=np.geomspace(1e-3, 1, 10).tolist()).details
        rows += [{"family": family, "constant": details["surrogate_variance"]} | row for row in details["critics"]]
    return pd.DataFrame(rows)


def draw_direct(table: pd.DataFrame) -> Figure:
    with panels(2, 2, height=6.0, sharey="row") as (figure, grid):
        for (top, bottom), name, rows in by_family(grid.T, table):
            series = "sampled hidden", "noisy factors", "error along f_Z"
            hidden, noisy, along = (rows[rows["series"] == each] for each in series)
            sizes = hidden["n_hidden"]
            top.loglog(sizes, hidden["bound"], "--", color="black", label="bound Var$[r]/m$")
            top.loglog(sizes, hidden["mean"], color=BLUE, linewidth=0.8, label=r"$(E[r^2] - E_\otimes[g^{*2}])/m$")
            points(top, sizes, hidden, "drawn", fmt="o", color=BLUE, label="drawn, 95% interval")
            top.axhline(hidden["constant"].iloc[0], color=GREY, linestyle=":", label=r"error of $\hat g = 1$")
            top.set(title=f"{name}: sampled hidden values", xlabel="hidden values $m$")

            errors, label = noisy["odds_error"], r"$E[f^2](1+G)^4\Delta$, noisy factors"
            bottom.loglog(errors, noisy["excess_bound"], "-.", color=ORANGE, label=label)
            both = pd.concat([noisy, along]).sort_values("odds_error")
            label = r"$E[f^2]\,E_\otimes[(\hat g - g^*)^2]$"
            bottom.loglog(both["odds_error"], both["odds_error_bound"], "--", color="black", label=label)
            bottom.loglog(errors, noisy["error"], "s", color=ORANGE, label="noisy factors")
            bottom.loglog(along["odds_error"], along["error"], "^", color=GREEN, label="error along $f_Z$")
            bottom.axhline(noisy["constant"].iloc[0], color=GREY, linestyle=":", label=r"Var $\mu$")
            bottom.set(title=f"{name}: the direct readout", xlabel=r"$E_\otimes[(\hat g - g^*)^2]$")
        grid[0, 0].set_ylabel(r"$E\,E_\otimes[(\eta\cdot\psi - g^*)^2]$")
        grid[1, 0].set_ylabel(r"$E[(w\cdot\eta - \mu)^2]$")
        grid[0, 0].legend(loc="lower left")
        grid[1, 0].legend(loc="upper left", fontsize="small")
    return figure


# The second moments that set the number of landmarks in the topic and Gaussian examples.


def measure_examples(topic_counts: Sequence[int] = (2, 4, 8, 16, 32, 64)) -> pd.DataFrame:
    rows: list[tuple[str, float, float, float]] = []
    for regime, (power, _, _) in _REGIMES.items():
        for size in topic_counts:
            alpha = float(size) ** -power
            measured = examples.measure(toys.disjoint_words(size, alpha))[1]
            rows.append((f"alpha={regime}", size, measured, 1 + (size - 1) / (size * alpha + 1) ** 2))
    for s in np.geomspace(0.02, 5, 17).tolist():
        table = GaussianTable(s)
        rows.append(("odds", s, float(table.p_x @ table.odds() ** 2 @ table.p_z), (1 + s) ** 2 / (1 + 2 * s)))
    for s in (0.02, 0.04, 0.07, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.48, 0.495, 0.499):
        rows.append(("r", s, GaussianTable(s).r_second_moment()[0], (1 + s) ** 2 / math.sqrt(1 - 4 * s**2)))
    return pd.DataFrame(rows, columns=["series", "at", "measured", "formula"])


def draw_examples(table: pd.DataFrame) -> Figure:
    with panels(1, 2, height=3.3) as (figure, ((topics, gaussian),)):
        looks = [(topics, f"alpha={name}", rf"$\alpha = {name}$", *look[1:]) for name, look in _REGIMES.items()]
        looks += [
            (gaussian, "r", r"$E[r^2]$: sampled hidden values", RED, "D"),
            (gaussian, "odds", r"$E_\otimes[g^{*2}]$: landmarks", BLUE, "o"),
        ]
        for axes, series, label, colour, marker in looks:
            rows = table[table["series"] == series]
            axes.loglog(rows["at"], rows["formula"], color=colour, linewidth=0.8)
            axes.loglog(rows["at"], rows["measured"], marker, color=colour, label=label)
        sizes = table.loc[table["series"] == "alpha=1", "at"].to_numpy()
        topics.loglog(sizes, sizes**2, ":", color=GREY, label="$K^2$, the published order")
        topics.loglog(sizes, sizes, "--", color=GREY, label="$K$")
        topics.set_xticks(sizes, [f"{size:g}" for size in sizes])
        topics.set_xticks([], minor=True)
        topics.set(title="Disjoint topics, worst label", xlabel="topics $K$")
        topics.set_ylabel(r"Var$[f_Z\,g^*] = n\,\varepsilon_{lm}/2$")
        topics.legend(loc="upper left")
        gaussian.axvline(0.5, color=GREY, linestyle=":")
        gaussian.text(0.56, 12, "$E[r^2] = \\infty$\nfor $s \\geq 1/2$", color=GREY, fontsize="small")
        gaussian.set(title="Gaussian views", xlabel="variance $s$ of $H$", ylabel="second moment", ylim=(0.9, 150))
        gaussian.legend(loc="upper left", frameon=True, framealpha=1, edgecolor="none")
        figure.supxlabel("Markers: sums over a table, or quadrature. Solid lines: the closed forms.", fontsize="small")
    return figure


# The spectral loss at each rank, and the logistic loss's normalisation and level set.


def measure_spectral() -> pd.DataFrame:
    return pd.DataFrame(
        {"family": family} | row
        for family in FAMILY_NAMES
        for row in check("spectral", toys.uneven(family), ranks=range(1, 11)).details["by_rank"]
    )


def draw_spectral(table: pd.DataFrame) -> Figure:
    with panels(1, 2, height=3.2, sharex=True) as (figure, ((left, right),)):
        for family, (colour, marker) in _FAMILY_LOOKS.items():
            rows, name = table[table["family"] == family], FAMILY_NAMES[family]
            above = rows[rows["dropped"] > rows["tolerance"]]
            left.semilogy(above["rank"], above["dropped"], color=colour, label=rf"{name}: $\sum_{{i>r}} \sigma_i^2$")
            left.semilogy(above["rank"], above["least_excess"], marker, color=colour, label=f"{name}: fitted")
            right.plot(rows["rank"], rows["negative_share"], marker=marker, linestyle=":", color=colour)
        left.set(title="Least excess loss, until it is 0", xlabel="rank $r$", ylabel=r"$L(g) - L(g^*)$")
        right.set(title="Where the optimum is negative", xlabel="rank $r$", ylabel="share of independent pairs")
        shared_legend(figure, 4)
    return figure


def measure_normalisation(n_docs: int = 32_768) -> pd.DataFrame:
    """The perturbed critics of one check, and the trained critics of another."""
    rows = []
    for family in FAMILY_NAMES:
        for training in (None, "sample-sizes"):
            details = check("normalisation", toys.uneven(family), training=training, n_docs=n_docs).details
            shared = {"family": family, "constant_disagreement": details["constant_disagreement"]}
            rows += [shared | row for row in details["critics"]]
    return pd.DataFrame(rows)


def draw_normalisation(table: pd.DataFrame) -> Figure:
    excess, sizes = table["excess_cross_entropy"], table["step"][table["series"] == "sample-sizes"]
    sides = (
        ("normalisation_error", 2 * np.sqrt(table["curvature"] * excess), r"$2\sqrt{C\Delta}$"),
        ("disagreement", np.sqrt(8 * excess), r"$\sqrt{8\Delta}$"),
    )
    with panels(1, 2, height=3.7) as (figure, grid):
        for axes, (column, bound, symbol) in zip(grid[0], sides, strict=True):
            for family, (colour, marker) in _FAMILY_LOOKS.items():
                shown, name = (table["family"] == family) & (table[column] > 0), FAMILY_NAMES[family]
                trained, untrained = (shown & (table["series"] == series) for series in ("sample-sizes", UNTRAINED))
                for rows, look, kind in (
                    (trained, {"marker": marker}, f"trained on {sizes.min():,.0f} to {sizes.max():,.0f} documents"),
                    (untrained, {"marker": "x", "markersize": 6}, "untrained"),
                    (shown & ~trained & ~untrained, {"marker": marker, "mfc": "none", "alpha": 0.6}, "perturbed $g^*$"),
                ):
                    axes.loglog(bound[rows], table[column][rows], ls="", color=colour, label=f"{name}: {kind}", **look)
            ends = [bound[table[column] > 0].min(), bound.max()]
            axes.loglog(ends, ends, color=GREY, linewidth=0.8)
            axes.set(xlabel=f"the bound, {symbol}")
        grid[0, 0].set(title="Normalisation", ylabel=r"rms of $\mathrm{E}_Z\,\hat g(x, Z) - 1$")
        grid[0, 1].set(title=r"The level set $\{\hat g > 1\}$", ylabel=r"disagreement, weighted by $|g^* - 1|$")
        shared_legend(figure, 2, "Points under the line obey the bound. A disagreement of 0 is not drawn.")
    return figure


# The two older methods that use both views: CCA and co-training.


def measure_predecessors(n_markers: int = 24, n_replicates: int = 64) -> pd.DataFrame:
    rows = []
    for marker in np.geomspace(0.002, 0.9, n_markers).tolist():
        details = check("cca", toys.faint_marker("single", marker)).details
        measured = {"disagreement": details["x"]["disagreement"], "eps_linear": details["eps_linear"]}
        rows.append({"claim": "cca", "marker": marker, "eps": details["eps"]} | measured)
    for alpha in (0.0, 0.03, 0.1, 0.3, 1.0, 3.0):
        # The topics are alike up to their names, so each leads a third of the documents.
        experiment = Experiment(toys.many_words(alpha), np.full(3, 1 / 3), n_labels=2, n_unlabelled=500, n_rounds=5)
        errors = experiment.errors(n_replicates, stream(0, "replicates", alpha))
        means = {arm: Estimate.mean_of(values) for arm, values in errors.items()}
        rows.append({"claim": "co-training", "alpha": alpha, "n_replicates": n_replicates} | flat(means))
    return pd.DataFrame(rows)


def draw_predecessors(table: pd.DataFrame) -> Figure:
    with panels(1, 2, height=3.3) as (figure, ((left, right),)):
        rows = table[table["claim"] == "cca"]
        linear = r"\varepsilon_{\mathrm{lin}}$"
        for values, label, colour, style in (
            (4 * rows["eps_linear"], f"$4{linear}", GREY, "--"),
            (2 * rows["eps_linear"], f"$2{linear}", BLUE, "-"),
            (rows["disagreement"], r"$\sum_i (1 - \rho_i)\,b_i^2$", ORANGE, "o"),
            (4 * rows["eps"], r"$4\varepsilon$, which is no bound", RED, ":"),
        ):
            left.semilogx(rows["marker"], values, style, color=colour, label=label)
        left.set(title="CCA: a label that counts reveal by one word", xlabel="probability of that word in its topic")
        left.set(ylabel=r"in units of Var $Y$", ylim=(0, 0.98))
        left.legend(loc="upper center", ncols=2)

        rows = table[table["claim"] == "co-training"]
        places = np.arange(len(rows))
        for arm, label, colour, marker, dash in (
            ("labels_alone", "2 labels a topic", RED, "s", "-"),
            ("co_trained", "co-trained on 500 more documents", BLUE, "o", "-"),
            ("fully_labelled", "given their true labels", GREEN, "^", "--"),
        ):
            points(right, places, rows, arm, color=colour, marker=marker, linestyle=dash, label=label)
        right.set_xticks(places, [f"{alpha:g}" if alpha else "single-topic" for alpha in rows["alpha"]])
        title = f"Co-training: {rows['n_replicates'].iloc[0]:.0f} replicates, 95% intervals"
        right.set(title=title, xlabel=r"$\alpha$ of LDA", ylabel="test error on the largest topic", ylim=(0, 0.9))
        right.legend(loc="upper left")
    return figure
