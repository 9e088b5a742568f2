"""Sweeps from Python."""

import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from verify.claims.claim import Claim
from verify.jobs.engines import check_engine
from verify.output.files import prepare_folder
from verify.sweeping import tables
from verify.sweeping.grid import DEFAULTS, Grid
from verify.sweeping.publishing import publish
from verify.sweeping.runner import Missing, fill
from verify.sweeping.stored_cells import StoredCells


def sweep(
    eps: float | Iterable[float],
    n_landmarks: int | Iterable[int],
    *,
    claim: str | Claim | Iterable[str | Claim] = DEFAULTS["claim"],
    family: str | Iterable[str] = DEFAULTS["family"],
    n_topics: int | Iterable[int] = DEFAULTS["n_topics"],
    vocab_size: int | Iterable[int] = DEFAULTS["vocab_size"],
    lengths: Sequence[int] | Iterable[Sequence[int]] = DEFAULTS["lengths"],
    alpha: float | Iterable[float] = DEFAULTS["alpha"],
    dial: str | Iterable[str] = DEFAULTS["dial"],
    label: str | Iterable[str] = DEFAULTS["label"],
    critic: str | Iterable[str] = DEFAULTS["critic"],
    loss: str | Iterable[str] = DEFAULTS["loss"],
    n_train: int | Iterable[int] = DEFAULTS["n_train"],
    seeds: int | Iterable[int] = DEFAULTS["seeds"],
    n_draws: int = DEFAULTS["n_draws"],
    jobs: int = -1,
    scheduler: str | None = None,
    out: str | Path | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Check claims in every cell of a grid, and return a row for each. An axis is one value or several.

    `eps` to `label` go to `topicsim.with_redundancy`. `critic` is "exact" for g*, or an architecture to
    train with `loss` on `n_train` documents. `seeds` is a number of seeds or a list of them.

    `jobs` is a number of local processes, or -1 for every core; `scheduler` is the address of a Dask
    cluster to use instead. With `out`, each cell is stored there as it finishes and is never computed
    again, and results.csv and its plot are written at the end. A cell that raises has no verdict, and
    its `error` says why.
    """
    problems = {"eps": eps, "family": family, "n_topics": n_topics, "vocab_size": vocab_size, "lengths": lengths}
    dials = {"alpha": alpha, "dial": dial, "label": label}
    critics = {"critic": critic, "loss": loss, "n_train": n_train}
    checks = {"claim": claim, "n_landmarks": n_landmarks, "seeds": seeds, "n_draws": n_draws}
    grid = Grid({**problems, **dials, **critics, **checks})
    check_engine(jobs, scheduler)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) if out is None else prepare_folder(out)
        store = StoredCells(folder, grid.claims)
        fill(store, Missing(grid, store, progress), jobs, scheduler, progress)
        if out is not None:
            publish(grid, store, folder)
        # Not the published table, which another sweep into the folder may have replaced by now.
        tables.write_rows(map(store.row, grid), own := Path(scratch) / "table.csv")
        return tables.read_table(own)
