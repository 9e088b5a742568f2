"""Topic recovery, beside the published figures and the reference that is given the true topics."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from verify.output import style
from verify.output.style import Ax

_SERIES: dict[str, dict[str, Any]] = {
    "published_": {"label": "published", "color": style.ORANGE, "marker": "s"},
    "start_": {"label": "our spectral start", "color": style.GREEN, "marker": "^", "linestyle": ":"},
    "": {"label": "our trained critic", "color": style.BLUE, "marker": "o"},
    "reference_": {"label": "given the true topics", "color": "black", "linestyle": "--", "linewidth": 0.9},
}


def draw(table: pd.DataFrame, ax: Ax = None) -> Figure:
    columns = table.groupby("concentration")
    with style.panels(2, len(columns), 4.6, sharex=True, sharey="row", ax=ax) as (figure, grid):
        for (top, bottom), (concentration, rows) in zip(grid.T, columns, strict=True):
            means = rows.groupby("alpha").mean(numeric_only=True)
            for who, look in _SERIES.items():
                # A line through one point shows nothing without a mark.
                look = {"marker": "_" if len(means) == 1 else None} | look
                top.plot(means.index, means[f"{who}accuracy"], **look)
                bottom.plot(means.index, means[f"{who}l2"], **look)
            top.set_title(f"$c$ = {concentration:g}")
            bottom.set_xlabel(r"$\alpha$")
            bottom.set_xticks(ticks := means.index[::2], [f"{alpha:g}" for alpha in ticks])
        grid[0, 0].set(ylabel="top topic is right", ylim=(0, 1.04))
        grid[1, 0].set(ylabel=r"$\ell_2$ distance to $\theta$", ylim=(0, None))
        style.shared_legend(figure, 4 if len(columns) > 1 else 2, ax=ax)
    return figure
