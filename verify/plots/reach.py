"""Which documents exact LDA reaches, by which route, and at what estimated cost."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from scipy import sparse

from topicsim import LDA, dirichlet_topics
from topicsim.cost import MAX_COST
from topicsim.routes import NAMES, Routes
from verify.output import style

_TOPICS = (2, 3, 4, 5, 6, 8, 10, 15, 20, 30, 50, 100)
_LENGTHS = (2, 4, 8, 12, 16, 18, 20, 24, 30, 40, 60, 100, 200, 500, 1000, 2000, 10_000)
_KINDS = {"all words differ": max(_LENGTHS), "four words, repeated": 4}
_ALPHA = 0.3


def measure() -> pd.DataFrame:
    tables = []
    for kind, vocab_size in _KINDS.items():
        docs = sparse.csr_array([np.bincount(np.arange(n) % vocab_size, minlength=vocab_size) for n in _LENGTHS])
        for n_topics in _TOPICS:
            model = LDA(dirichlet_topics(n_topics, vocab_size, seed=0), _ALPHA)
            routes = Routes(model.topics, model.alpha, model.route, model.max_cost).plan(docs).routes
            columns = {"words": _LENGTHS, "route": np.take(NAMES, routes), "cost": model.cost(docs)}
            tables.append(pd.DataFrame({"documents": kind, "n_topics": n_topics, **columns}))
    return pd.concat(tables)


def draw(table: pd.DataFrame) -> Figure:
    with style.panels(1, 2, 4.2, sharey=True) as (figure, grid):
        for axes, (kind, rows) in zip(grid[0], table.groupby("documents", sort=False), strict=True):
            cost, route = (rows.pivot(index="words", columns="n_topics", values=name) for name in ("cost", "route"))
            reached = cost.where(cost <= MAX_COST).to_numpy()
            image = axes.imshow(np.log10(reached), origin="lower", aspect="auto", cmap="cividis", vmin=3, vmax=10)
            for (row, column), value in np.ndenumerate(reached):
                if np.isfinite(value):
                    letter, colour = route.iat[row, column][0].upper(), "white" if value < 1e7 else "black"
                    axes.text(column, row, letter, ha="center", va="center", color=colour, fontsize=7)
            axes.set_xticks(range(cost.shape[1]), cost.columns, fontsize=8)
            axes.set_yticks(range(cost.shape[0]), [f"{length:,}" for length in cost.index])
            axes.set(title=str(kind).capitalize(), xlabel="topics $K$")
        grid[0, 0].set_ylabel("words in the document")
        figure.colorbar(image, ax=grid[0], label=r"$\log_{10}$ of the estimated cost")
        blank = Patch(facecolor="white", edgecolor=style.GREY, label="refused at the default limit")
        title = rf"L: the lattice route. S: the subset route. $\alpha$ = {_ALPHA}"
        figure.legend(handles=[blank], loc="outside lower center", title=title, title_fontsize=8)
    return figure
