"""The factorisation φ* = Lπ: the posterior read back from the embedding, and the singular values of L."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from topicsim import Problem, SingleTopic
from topicsim.data import odds_of
from topicsim.streams import stream
from verify.claims.central.factorisation import likelihood_matrix
from verify.figures.conventions import by_family, by_problem, look_of, title_of
from verify.output.style import BLUE, GREEN, ORANGE, RED, ink, panels
from verify.problems.toys import FAMILY_NAMES, random_topics


def measure_factorisation(
    problem: Problem, critics: Sequence[Any], n_shown: int = 100, n_landmarks: int = 256
) -> pd.DataFrame:
    """A row for each topic of each document. π is E[θ | x] with one topic a document, or with one-word landmarks."""
    model, rng = problem.model, stream(0, "factorisation figure")
    length = None if isinstance(model, SingleTopic) else 1
    landmarks, x = problem.landmarks(n_landmarks, length, rng), problem.sample(n_shown, seed=rng).x
    lifts = np.exp(SingleTopic(model.topics).log_likelihood(landmarks) - model.log_prob(landmarks)[:, None])
    if np.linalg.matrix_rank(lifts) < model.n_topics:
        raise ValueError("L has a rank under K, so the posterior cannot be read back from the embedding")
    scorers = {"exact": model, "learned": problem.clipped(critics[-1])}
    read = {name: odds_of(critic, x, landmarks) @ np.linalg.pinv(lifts).T for name, critic in scorers.items()}
    table = pd.DataFrame({name: each.ravel() for name, each in ({"posterior": model.posterior_mean(x)} | read).items()})
    return table.assign(title=f"{title_of(problem)}\n{n_landmarks} landmarks{' of one word' * bool(length)}")


def draw_factorisation(table: pd.DataFrame) -> Figure:
    columns = by_problem(table)
    with panels(1, len(columns), height=3.7, sharey=True) as (figure, grid):
        for axes, (title, rows) in zip(grid[0], columns, strict=True):
            true = rows["posterior"]
            explained = 1 - ((rows["learned"] - true) ** 2).mean() / true.var(ddof=0)
            axes.plot([0, 1], [0, 1], color=ink(), linewidth=0.5)
            label = f"from $g^*$: largest error {(rows['exact'] - true).abs().max():.0e}"
            axes.plot(true, rows["exact"], "o", color=BLUE, markersize=2.5, label=label, zorder=3)
            label = f"from a learned critic: $R^2$ = {explained:.3f}"
            axes.plot(true, rows["learned"], **look_of("learned", ms=3.5, mew=0.6, label=label))
            axes.set(title=title, xlabel=r"true posterior of a topic, $\pi_k(x)$")
            axes.legend(loc="upper left")
        grid[0, 0].set(ylabel=r"read back from the embedding, $(L^+\phi(x))_k$", ymargin=0.1)
    return figure


def measure_spectrum(n_landmarks: int = 256) -> pd.DataFrame:
    rows = []
    for family in FAMILY_NAMES:
        model = random_topics(family).model
        for length in (1, 3, 6, 10):
            landmarks = model.sample(n_landmarks, (1, length), stream(0, "landmarks")).z
            values = np.linalg.svd(likelihood_matrix(model, landmarks), compute_uv=False)
            settings = {"family": family, "z_length": length, "n_landmarks": n_landmarks}
            rows += [settings | {"index": index, "singular_value": value} for index, value in enumerate(values, 1)]
    return pd.DataFrame(rows)


def draw_spectrum(table: pd.DataFrame) -> Figure:
    with panels(1, 2, height=3.0, sharey=True) as (figure, grid):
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
