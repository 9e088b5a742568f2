"""Which documents exact LDA reaches, by which route, and at what estimated cost."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from topicsim import LDA, counts, dirichlet_topics, separated_topics
from topicsim.data import Floats
from topicsim.lda.routes import NAMES, Router
from topicsim.limits import MAX_COST
from verify.output import style

_TOPICS = (2, 3, 4, 5, 6, 8, 10, 15, 20, 30, 50, 100)
_LENGTHS = (2, 4, 8, 12, 16, 18, 20, 24, 30, 40, 60, 100, 200, 500, 1000, 2000, 10_000, 100_000)
# The topics for each kind of document, given their number and the length of the longest document.
_KINDS: dict[str, Callable[[int, int], Floats]] = {
    "any topics, all words differ": lambda n_topics, longest: dirichlet_topics(n_topics, longest, seed=0),
    "any topics, four words repeated": lambda n_topics, _: dirichlet_topics(n_topics, 4, seed=0),
    "home topics, all words differ": lambda n_topics, longest: separated_topics(n_topics, longest, 0.8),
}
_ALPHA = 0.3


def measure_reach(topic_counts: Sequence[int] = _TOPICS, lengths: Sequence[int] = _LENGTHS) -> pd.DataFrame:
    tables = []
    for kind, topics in _KINDS.items():
        for n_topics in topic_counts:
            model = LDA(topics(n_topics, max(lengths)), _ALPHA)
            docs = counts([np.arange(length) % model.vocab_size for length in lengths], model.vocab_size)
            routes = Router(model.topics, model.alpha, model.route, model.max_cost).plan(docs).routes
            columns = {"words": lengths, "route": np.take(NAMES, routes), "cost": model.cost(docs)}
            tables.append(pd.DataFrame({"documents": kind, "n_topics": n_topics, **columns}))
    return pd.concat(tables)


def draw_reach(table: pd.DataFrame) -> Figure:
    with style.panels(1, 3, 4.4, sharey=True) as (figure, grid):
        for axes, (kind, rows) in zip(grid[0], table.groupby("documents", sort=False), strict=True):
            cost, route = (rows.pivot(index="words", columns="n_topics", values=name) for name in ("cost", "route"))
            reached = cost.where(cost <= MAX_COST).to_numpy()
            image = axes.imshow(np.log10(reached), origin="lower", aspect="auto", cmap="cividis", vmin=3, vmax=10)
            for (row, column), value in np.ndenumerate(reached):
                if np.isfinite(value):
                    letter, colour = route.iat[row, column][0].upper(), "white" if value < 1e7 else "black"
                    axes.text(column, row, letter, ha="center", va="center", color=colour, fontsize=7)
            axes.set_xticks(range(cost.shape[1]), cost.columns, fontsize=7, rotation=90)
            axes.set_yticks(range(cost.shape[0]), [f"{length:,}" for length in cost.index])
            axes.set(title=str(kind).capitalize().replace(", ", ",\n"), xlabel="topics $K$")
        grid[0, 0].set_ylabel("words in the document")
        figure.colorbar(image, ax=grid[0], label=r"$\log_{10}$ of the estimated cost")
        blank = Patch(facecolor="white", edgecolor=style.GREY, label="refused at the default limit")
        title = rf"The route: L for lattice, S for subsets, H for home. $\alpha$ = {_ALPHA}"
        figure.legend(handles=[blank], loc="outside lower center", title=title, title_fontsize=8)
    return figure
