"""A claim over a grid of ε and M, as a tidy table."""

import math
from collections.abc import Iterable
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
from joblib import Parallel, delayed

from topicsim import LDA, with_redundancy
from topicsim.data import check_integer
from topicsim.dial import FAMILIES, DialledProblem
from topicsim.parameters import check_number
from verify.budget import FALSE_ALARM
from verify.checking import check, find_claim
from verify.claims.claim import Claim
from verify.outputs import keep_earlier, prepare_folder, write_table
from verify.progress import progress_steps
from verify.running import check_jobs
from verify.streams import derive_seed

FORMAT_VERSION = 1
# The cells share one false-alarm budget. Dividing it for this many keeps a row the same in any smaller grid.
_BUDGETED_CELLS = 10_000
_ESTIMATES = (
    "label_variance", "eps_x", "eps_z", "surrogate_risk", "landmark_variance", "plug_in_risk", "best_linear_risk",
    "bayes_cross_entropy", "excess_cross_entropy", "bag_of_words_risk",
)  # fmt: skip
_EXACT = [name for name in _ESTIMATES if name not in ("plug_in_risk", "best_linear_risk", "excess_cross_entropy")]
COLUMNS = (
    "claim", "family", "eps", "n_landmarks", "seed", "verdict",
    *(name + suffix for name in _ESTIMATES for suffix in ("", "_stderr")),
    "best_linear_risk_low", "best_linear_risk_high", "bound",
    "part", "left", "left_low", "left_high", "right", "more_samples", "false_alarm",
    "alpha", "separation", "x_length", "z_length", "odds_bound", "n_topics", "vocab_size", "label", "dial",
    "error", "format_version",
)  # fmt: skip

T = TypeVar("T")


def sweep(
    eps: float | Iterable[float],
    n_landmarks: int | Iterable[int],
    *,
    claim: str | Claim = "redundancy",
    family: str | Iterable[str] = FAMILIES,
    seeds: int | Iterable[int] = 1,
    dial: str = "alpha",
    label: str = "linear",
    n_draws: int = 1024,
    jobs: int = 1,
    out: str | Path | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Check `claim` with g* in every cell of family × ε × M × seed, and return a row for each.

    `seeds` is a number of seeds or a list of them, and `jobs=-1` uses every core. With `out`, the table
    is written to results.csv there, and its plot to sweep.png and sweep.pdf. A cell that raises has no
    verdict, and its `error` says why.
    """
    found = find_claim(claim)
    targets = _axis([check_number(value, "eps") for value in _listed(eps)], "eps")
    sizes = _axis([check_integer(value, "n_landmarks", 1) for value in _listed(n_landmarks)], "n_landmarks")
    families = _axis(_listed(family), "family")
    chosen = seeds if isinstance(seeds, Iterable) else range(check_integer(seeds, "seeds", minimum=1))
    seed_list = _axis([check_integer(value, "seeds") for value in chosen], "seeds")
    check_integer(n_draws, "n_draws", minimum=32)
    check_jobs(jobs, "jobs")
    folder = None if out is None else prepare_folder(out)

    cells = list(product(families, targets, sizes, seed_list))
    rows = []
    # Every problem comes first, so that an unreachable ε is refused before any cell runs.
    problems = {}
    # Only long views take time to dial.
    with progress_steps(len(families) * len(targets), progress and dial == "length") as step:
        for name, target in product(families, targets):
            step(f"dialling {name} to ε={target:g}")
            problems[name, target] = with_redundancy(target, name, dial=dial, label=label)
    share = FALSE_ALARM / max(len(cells), _BUDGETED_CELLS)
    with progress_steps(len(cells), progress) as step:
        work = (delayed(_cell)(found, problems[cell[:2]], *cell, n_draws, share) for cell in cells)
        for row in Parallel(n_jobs=jobs, return_as="generator")(work):
            rows.append(row | {"label": label, "dial": dial, "format_version": FORMAT_VERSION})
            step(cell_name(row))
    table = pd.DataFrame(rows, columns=list(COLUMNS))
    if folder is not None:
        _store(table, folder)
    return table


def cell_name(row: Any) -> str:
    return f"{row['family']} ε={row['eps']:g} M={row['n_landmarks']} seed={row['seed']}"


def _cell(
    claim: Claim,
    problem: DialledProblem,
    family: str,
    eps: float,
    n_landmarks: int,
    seed: int,
    n_draws: int,
    false_alarm: float,
) -> dict[str, Any]:
    model = problem.model
    row = {
        "claim": claim.name,
        "family": family,
        "eps": eps,
        "n_landmarks": n_landmarks,
        "seed": seed,
        "alpha": float(model.alpha[0]) if isinstance(model, LDA) else None,
        "separation": problem.separation,
        "x_length": problem.lengths[0],
        "z_length": problem.lengths[1],
        "n_topics": model.n_topics,
        "vocab_size": model.vocab_size,
        "false_alarm": false_alarm,
    }
    try:
        own_seed = derive_seed(seed, family, eps, n_landmarks)
        offered: dict[str, Any] = {"n_landmarks": n_landmarks, "n_draws": n_draws}
        settings = {name: value for name, value in offered.items() if name in claim.settings}
        result = check(claim, problem, seed=own_seed, false_alarm=false_alarm, **settings)
        measured = {name: getattr(problem, name)() for name in _EXACT}
        measured["excess_cross_entropy"] = problem.excess_cross_entropy(None)
        row["odds_bound"] = problem.odds_bound()
    except Exception as error:  # one bad cell must not cost the others
        return row | {"error": f"{type(error).__name__}: {error}"}
    if "by_landmarks" in result.details and claim.name == "redundancy":
        drawn = result.details["by_landmarks"][0]
        measured |= {name: drawn[name] for name in ("plug_in_risk", "best_linear_risk")}
        row["best_linear_risk_low"], row["best_linear_risk_high"] = drawn["best_linear_risk_interval"]
        row["bound"] = drawn["bound"].value
    for name, estimate in measured.items():
        row |= {name: estimate.value, f"{name}_stderr": estimate.stderr}
    part = result.deciding_part
    sides = [part.left, *(part.interval or (None, None)), part.right]
    for name, side in zip(("left", "left_low", "left_high", "right"), sides, strict=True):
        row[name] = math.nan if side is None else side
    more = math.nan if part.more_samples is None else part.more_samples
    return row | {"verdict": str(result.verdict), "part": part.name, "more_samples": more}


def _store(table: pd.DataFrame, folder: Path) -> None:
    from verify.plots.style import save  # matplotlib is slow to import
    from verify.plots.sweep import plot_sweep

    keep_earlier(folder / "results.csv", table, beside=("sweep.png", "sweep.pdf"))
    write_table(table, folder / "results.csv")
    if table["verdict"].notna().any():
        save(plot_sweep(table), folder / "sweep")


def _listed(values: object) -> list[Any]:
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]


def _axis(values: list[T], name: str) -> list[T]:
    if not values:
        raise ValueError(f"{name} is empty")
    # A repeated cell would be an exact copy, and would pass for an independent sample.
    return list(dict.fromkeys(values))
