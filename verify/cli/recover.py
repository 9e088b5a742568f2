"""topic-verify recover."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from verify.cli.arguments import Jobs, Scheduler

if TYPE_CHECKING:
    import pandas as pd

_PUBLISHED_RUNS = 5
_SEEDS_HELP = f"Runs for each cell, with the seeds 0 to N − 1. Default: {_PUBLISHED_RUNS}, or 1 with --quick."
# The columns of the printed table, each with the prefix of its scores in results.csv.
_PREFIXES = {"trained critic": "", "published": "published_", "true topics": "reference_", "spectral start": "start_"}


def recover(
    quick: Annotated[bool, typer.Option("--quick", help="Only the hardest cell: c = 0.2, α = 0.1.")] = False,
    seeds: Annotated[int | None, typer.Option(metavar="N", help=_SEEDS_HELP)] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Folder for the runs, table and figure.")] = Path("recovery"),
    jobs: Jobs = -1,
    scheduler: Scheduler = None,
) -> None:
    """Run the published topic recovery experiment. Repeat the command to resume it."""
    import pandas as pd  # these are slow to import

    from topicsim.data import check_integer
    from verify.output.files import prepare_results_folder
    from verify.recovery import PUBLISHED, Run, RunStore, Sizes, publish_recovery
    from verify.runner import Runner

    n_seeds = check_integer((1 if quick else _PUBLISHED_RUNS) if seeds is None else seeds, "--seeds", minimum=1)
    cells = [max(PUBLISHED)] if quick else list(PUBLISHED)
    runner, store = Runner(jobs, scheduler), RunStore(prepare_results_folder(out))
    # Seed by seed, so that an interrupted experiment already holds the table for a smaller --seeds.
    runs = [Run(*cell, seed, Sizes()) for seed in range(n_seeds) for cell in cells]
    missing = [run for run in runs if store.get(run) is None]
    try:
        failures = store.compute(missing, runner) if missing else []
    except KeyboardInterrupt:
        print(f"interrupted: the finished runs are in {out}, and the same command does the rest", file=sys.stderr)
        raise typer.Exit(130) from None
    if rows := [row for run in runs if (row := store.get(run))]:
        publish_recovery(table := pd.DataFrame(rows), path := out / "results.csv")
        _print_means(table)
        print(f"wrote {path}: {len(missing) - len(failures)} computed, {len(runs) - len(missing)} reused")
    for line in failures:
        print(line, file=sys.stderr)
    raise typer.Exit(1 if failures else 0)


def _print_means(table: "pd.DataFrame") -> None:
    from verify.output.terminal import console, plain_table

    cells = table.groupby(["concentration", "alpha"])
    means, n_runs = cells.mean(numeric_only=True), cells.size()
    lines = plain_table("c", "α", "runs", *_PREFIXES)
    for (concentration, alpha), scores in means.iterrows():
        lines.add_row(f"{concentration:g}", f"{alpha:g}", str(n_runs.loc[concentration, alpha]), *_pairs(scores))
    if len(means) > 1:
        lines.add_row("mean", "", "", *_pairs(means.mean()), style="bold")
    console().print("The share of documents whose top topic is right / the mean l2 distance to θ", lines, sep="\n")


def _pairs(scores: "pd.Series[float]") -> list[str]:
    return [f"{scores[f'{who}accuracy']:.3f} / {scores[f'{who}l2']:.3f}" for who in _PREFIXES.values()]
