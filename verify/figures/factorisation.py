"""φ* against Lπ, and the spectrum of L."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from verify.claims.central import factorisation
from verify.figures.families import by_family
from verify.output.style import BLUE, GREEN, GREY, ORANGE, RED, Ax, panels
from verify.problems.toys import FAMILY_NAMES, random_topics


def measure_sides() -> pd.DataFrame:
    tables = []
    for family in FAMILY_NAMES:
        sides = factorisation.measure(random_topics(family), n_docs=25, n_landmarks=20, seed=0)
        left, right = sides.joined.ravel(), (sides.posterior @ sides.matrix.T).ravel()
        errors = factorisation.relative_errors(left, right)
        tables.append(pd.DataFrame({"family": family, "phi": left, "l_pi": right, "relative_error": errors}))
    return pd.concat(tables)


def draw_sides(table: pd.DataFrame, ax: Ax = None) -> Figure:
    with panels(1, 2, height=3.3, ax=ax) as (figure, grid):
        for axes, name, rows in by_family(grid[0], table):
            ends = [rows["l_pi"].min(), rows["l_pi"].max()]
            axes.loglog(
                rows["l_pi"], rows["phi"], "o", color=BLUE, alpha=0.4, mec="none", label=f"{len(rows)} pairs $(x, l)$"
            )
            axes.loglog(ends, ends, color="black", linewidth=0.7, label="equality")
            axes.set(title=name, xlabel=r"$L\pi(x)$", ylabel=r"$\phi^*(x) = P(x\,l)\,/\,(P(x)\,P(l))$")
            worst = f"largest relative error {rows['relative_error'].max():.1e}"
            axes.text(0.98, 0.04, worst, transform=axes.transAxes, ha="right", color=GREY, fontsize="small")
            axes.legend(loc="upper left")
    return figure


def measure_spectrum() -> pd.DataFrame:
    rows = []
    n_landmarks = 256
    for family in FAMILY_NAMES:
        for length in (1, 3, 6, 10):
            sides = factorisation.measure(random_topics(family, (1, length)), 1, n_landmarks, seed=0)
            for index, value in enumerate(np.linalg.svd(sides.matrix, compute_uv=False), start=1):
                rows.append(
                    {
                        "family": family,
                        "z_length": length,
                        "n_landmarks": n_landmarks,
                        "index": index,
                        "singular_value": value,
                    }
                )
    return pd.DataFrame(rows)


def draw_spectrum(table: pd.DataFrame, ax: Ax = None) -> Figure:
    with panels(1, 2, height=3.0, sharey=True, ax=ax) as (figure, grid):
        for axes, (family, name) in zip(grid[0], FAMILY_NAMES.items(), strict=True):
            by_length = table[table["family"] == family].groupby("z_length")
            for (length, rows), colour, marker in zip(by_length, (BLUE, ORANGE, GREEN, RED), "os^D", strict=True):
                relative = rows["singular_value"] / rows["singular_value"].max()
                label = f"$m_z$ = {length}, $D$ = {len(rows)}"
                axes.semilogy(rows["index"], relative, marker=marker, markersize=2.5, color=colour, label=label)
            title = f"{name}, $M$ = {table['n_landmarks'].iloc[0]}"
            axes.set(title=title, xlabel="index $i$")
            axes.xaxis.get_major_locator().set_params(integer=True)
            axes.legend(title="words in a landmark", title_fontsize="small", loc="lower left")
        grid[0, 0].set_ylabel(r"singular value of $L$, $\sigma_i / \sigma_1$")
    return figure
