"""topic-verify recover."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from verify.recovery.published import N_RUNS, PUBLISHED

_HARDEST = max(PUBLISHED)
_SEEDS_HELP = f"Runs for each cell, with the seeds 0 to N − 1. Default: {N_RUNS}, or 1 with --quick."


def recover(
    quick: Annotated[bool, typer.Option("--quick", help="Only the hardest cell: c = 0.2, α = 0.1.")] = False,
    seeds: Annotated[int | None, typer.Option(metavar="N", help=_SEEDS_HELP)] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Folder for the runs, table and figure.")] = Path("recovery"),
    jobs: Annotated[int, typer.Option(metavar="N", help="Worker processes; -1 for every core.")] = -1,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
) -> None:
    """Run the published topic recovery experiment. Repeat the command to resume it."""
    from topicsim.data import check_integer  # slow to import

    n_seeds = check_integer((1 if quick else N_RUNS) if seeds is None else seeds, "--seeds", minimum=1)
    try:
        failures = _run([_HARDEST] if quick else list(PUBLISHED), n_seeds, out, jobs, scheduler)
    except KeyboardInterrupt:
        print(f"interrupted: the finished runs are in {out}, and the same command does the rest", file=sys.stderr)
        raise typer.Exit(130) from None
    for line in failures:
        print(line, file=sys.stderr)
    raise typer.Exit(int(bool(failures)))


def _run(cells: Sequence[tuple[float, float]], n_seeds: int, out: Path, jobs: int, scheduler: str | None) -> list[str]:
    import pandas as pd  # these are slow to import

    from verify.output.files import prepare_results_folder
    from verify.recovery import protocol, publishing
    from verify.recovery.stored_runs import StoredRuns, fill
    from verify.runner.engines import check_engine

    check_engine(jobs, scheduler)
    store = StoredRuns(prepare_results_folder(out))
    # Seed by seed, so that an interrupted experiment already holds the table for a smaller --seeds.
    runs = [protocol.Run(*cell, seed, protocol.Sizes()) for seed in range(n_seeds) for cell in cells]
    missing = [run for run in runs if store.get(run) is None]
    failures = fill(store, missing, jobs, scheduler)
    if rows := [row for run in runs if (row := store.get(run))]:
        publishing.publish(table := pd.DataFrame(rows), out)
        publishing.print_summary(table)
        print(f"wrote {out / publishing.TABLE}: {len(missing) - len(failures)} computed, ", end="")
        print(f"{len(runs) - len(missing)} reused")
    return failures
