"""Sweeps from Python."""

import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from topicsim import Problem, Table, TopicModel
from verify.core.claim import Claim
from verify.output.files import prepare_results_folder
from verify.runner.engines import check_engine
from verify.sweeps import tables
from verify.sweeps.grid import DEFAULTS, Grid
from verify.sweeps.publishing import publish, rows_of
from verify.sweeps.runner import Missing, fill
from verify.sweeps.stored_cells import StoredCells

_Source = Problem | Table | TopicModel | str | Path


def sweep(
    eps: float | Iterable[float] | None = None,
    n_landmarks: int | Iterable[int] | None = None,
    *,
    claim: str | Claim | Iterable[str | Claim] = DEFAULTS["claim"],
    problems: Mapping[str, _Source] | Iterable[_Source] | _Source | None = None,
    model: _Source | Iterable[_Source] | None = None,
    task: str | Iterable[str] | None = None,
    family: str | Iterable[str] = DEFAULTS["family"],
    n_topics: int | Iterable[int] = DEFAULTS["n_topics"],
    vocab_size: int | Iterable[int] = DEFAULTS["vocab_size"],
    lengths: Sequence[int] | Iterable[Sequence[int]] | None = None,
    alpha: float | Iterable[float] = DEFAULTS["alpha"],
    dial: str | Iterable[str] = DEFAULTS["dial"],
    label: str | Iterable[str] | None = None,
    critic: Any = DEFAULTS["critic"],
    critic_grid: Mapping[str, Any] | None = None,
    loss: str | Iterable[str] | None = None,
    n_train: int | Iterable[int] = DEFAULTS["n_train"],
    seeds: int | Iterable[int] = DEFAULTS["seeds"],
    n_draws: int = DEFAULTS["n_draws"],
    jobs: int = -1,
    scheduler: str | None = None,
    out: str | Path | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Check claims in every cell of a grid, and return a row for each. An axis is one value or several.

    The problems: `eps` to `label` go to `topicsim.with_redundancy`, which makes a problem for each ε. Or give your own:
    `problems` (a dict of Problems or Tables by name), `model` (a topic model, a Problem or a model file), or `task`
    (names from `topicsim.TASKS`). Without `eps` they are taken as they are. With it, their topics are dialled.

    The critics: "exact" is g*. Any other is trained on `n_train` documents, once for each problem, setting and seed.
    It is an architecture of `OddsEstimator`, or any estimator with `fit(x, z)` and `log_odds(x, z)`, which is cloned.
    A dict gives them names. `critic_grid` maps parameters to lists of values, such as {"rank": [8, 32]}, and `loss`
    is short for one of them. `seeds` is a number of seeds or a list of them.

    `jobs` is a number of local processes, or -1 for every core; `scheduler` is the address of a Dask
    cluster to use instead. With `out`, each cell is stored there as it finishes and is never computed
    again, and results.csv and its plot are written at the end. An estimator of your own is not stored, so
    cells that are added later train it again. A cell that raises has no verdict, and its `error` says why.
    """
    own = {"problems": problems, "model": model, "task": task}
    dials = {"eps": eps, "family": family, "n_topics": n_topics, "vocab_size": vocab_size, "lengths": lengths}
    dials |= {"alpha": alpha, "dial": dial, "label": label}
    critics = {"critic": critic, "critic_grid": critic_grid, "loss": loss, "n_train": n_train}
    checks = {"claim": claim, "n_landmarks": n_landmarks, "seeds": seeds, "n_draws": n_draws}
    axes: dict[str, Any] = {**own, **dials, **critics, **checks}
    grid = Grid({name: value for name, value in axes.items() if value is not None})
    check_engine(jobs, scheduler)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) if out is None else prepare_results_folder(out)
        store = StoredCells(folder, grid.claims)
        fill(store, Missing(grid, store, progress), jobs, scheduler, progress)
        if out is not None:
            publish(grid, store, folder)
        # Not the published table, which another sweep into the folder may have replaced by now.
        tables.write_rows(rows_of(grid, store), table := Path(scratch) / "table.csv")
        return tables.read_table(table)
