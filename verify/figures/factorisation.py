"""The factorisation φ* = Lπ: its two sides against each other, and the singular values of L."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from verify.claims.central import factorisation
from verify.figures.conventions import by_family
from verify.output.style import BLUE, GREEN, GREY, ORANGE, RED, Ax, panels
from verify.problems.toys import FAMILY_NAMES, random_topics


def measure_factorisation() -> pd.DataFrame:
    tables = []
    for family in FAMILY_NAMES:
        sides = factorisation.measure(random_topics(family), n_docs=25, n_landmarks=20, seed=0)
        left, right = sides.joined.ravel(), (sides.posterior @ sides.matrix.T).ravel()
        errors = factorisation.relative_errors(left, right)
        tables.append(pd.DataFrame({"family": family, "phi": left, "l_pi": right, "relative_error": errors}))
    return pd.concat(tables)


def draw_factorisation(table: pd.DataFrame, ax: Ax = None) -> Figure:
    with panels(1, 2, height=3.3, ax=ax) as (figure, grid):
        for axes, name, rows in by_family(grid[0], table):
            ends = [rows["l_pi"].min(), rows["l_pi"].max()]
            label = f"{len(rows)} pairs $(x, l)$"
            axes.loglog(rows["l_pi"], rows["phi"], "o", color=BLUE, alpha=0.4, mec="none", label=label)
            axes.loglog(ends, ends, color="black", linewidth=0.7, label="equality")
            axes.set(title=name, xlabel=r"$L\pi(x)$", ylabel=r"$\phi^*(x) = P(x\,l)\,/\,(P(x)\,P(l))$")
            worst = f"largest relative error {rows['relative_error'].max():.1e}"
            axes.text(0.98, 0.04, worst, transform=axes.transAxes, ha="right", color=GREY, fontsize="small")
            axes.legend(loc="upper left")
    return figure


def measure_spectrum(n_landmarks: int = 256) -> pd.DataFrame:
    rows = []
    for family in FAMILY_NAMES:
        for length in (1, 3, 6, 10):
            sides = factorisation.measure(random_topics(family, (1, length)), 1, n_landmarks, seed=0)
            values = np.linalg.svd(sides.matrix, compute_uv=False)
            settings = {"family": family, "z_length": length, "n_landmarks": n_landmarks}
            rows += [settings | {"index": index, "singular_value": value} for index, value in enumerate(values, 1)]
    return pd.DataFrame(rows)


def draw_spectrum(table: pd.DataFrame, ax: Ax = None) -> Figure:
    with panels(1, 2, height=3.0, sharey=True, ax=ax) as (figure, grid):
        for axes, name, own in by_family(grid[0], table):
            by_length = own.groupby("z_length")
            for (length, rows), colour, marker in zip(by_length, (BLUE, ORANGE, GREEN, RED), "os^D", strict=True):
                relative = rows["singular_value"] / rows["singular_value"].max()
                label = f"$m_z$ = {length}, $D$ = {len(rows)}"
                axes.semilogy(rows["index"], relative, marker=marker, markersize=2.5, color=colour, label=label)
            axes.set(title=f"{name}, $M$ = {table['n_landmarks'].iloc[0]}", xlabel="index $i$")
            axes.xaxis.get_major_locator().set_params(integer=True)
            axes.legend(title="words in a landmark", title_fontsize="small", loc="lower left")
        grid[0, 0].set_ylabel(r"singular value of $L$, $\sigma_i / \sigma_1$")
    return figure
