"""What a finished experiment leaves: its table and figure, and a summary in the terminal."""

from pathlib import Path

import pandas as pd

from verify.output.files import folder_lock, keep_earlier, replacing, write_table
from verify.output.style import save
from verify.output.terminal import console, plain_table
from verify.recovery.drawing import draw
from verify.recovery.stored_runs import SCORES

TABLE, FIGURE = "results.csv", "recovery"
_SOURCES = {"trained critic": "", "published": "published_", "true topics": "reference_", "spectral start": "start_"}


def publish(table: pd.DataFrame, folder: Path) -> None:
    """A different table that is there already moves to earlier-N, with its figure."""
    with folder_lock(folder):
        with replacing(folder / TABLE) as partial:
            write_table(table, partial)
            keep_earlier(folder / TABLE, partial, beside=(f"{FIGURE}.png", f"{FIGURE}.pdf"))
        save(draw(table), folder / FIGURE)


def print_summary(table: pd.DataFrame) -> None:
    cells = table.groupby(["concentration", "alpha"])
    means, n_runs = cells[list(SCORES)].mean(), cells.size()
    lines = plain_table("c", "α", "runs", *_SOURCES)
    for (concentration, alpha), scores in means.iterrows():
        lines.add_row(f"{concentration:g}", f"{alpha:g}", str(n_runs.loc[concentration, alpha]), *_pairs(scores))
    if len(means) > 1:
        lines.add_row("mean", "", "", *_pairs(means.mean()), style="bold")
    out = console()
    out.print("The share of documents whose top topic is right / the mean l2 distance to θ", lines, sep="\n")


def _pairs(scores: pd.Series) -> list[str]:
    return [f"{scores[f'{who}accuracy']:.3f} / {scores[f'{who}l2']:.3f}" for who in _SOURCES.values()]
