"""The topic-verify command. Exit status: 0 as expected, 1 an unexpected verdict or a failed cell, 2 bad input."""

import io
import json
import re
import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from topicsim.data import check_integer
from verify.checks import run_files, tightening
from verify.checks.checking import named_claim
from verify.checks.model_runs import ModelRun
from verify.checks.running import CASES, run_case, run_checks
from verify.claims import CLAIMS
from verify.cli import printing
from verify.cli.embed import embed
from verify.cli.inspecting import inspect
from verify.cli.recover import recover
from verify.cli.report import report
from verify.cli.study import study
from verify.cli.sweep import sweep
from verify.jobs.engines import check_jobs
from verify.output.files import prepare_folder, unused_path
from verify.verdicts.budget import FALSE_ALARM

AsJson = Annotated[bool, typer.Option("--json", help="Print only a JSON list of the results.")]
_CLAIMS_HELP = "Names from list, or module:claim for your own. Default: every claim."
_WORTH_WORKERS = 20

app = typer.Typer(
    help="Test the theory of contrastive learning on topic models, where the truth is exact.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.command()
def run(
    claims: Annotated[list[str] | None, typer.Argument(metavar="[CLAIM]...", help=_CLAIMS_HELP)] = None,
    model: Annotated[Path | None, typer.Option(metavar="FILE", help="Check this TOML or JSON model instead.")] = None,
    as_json: AsJson = False,
    details: Annotated[bool, typer.Option("--details", help="Print every part of every case.")] = False,
    quick: Annotated[bool, typer.Option("--quick", help="Leave out the cases that train a critic.")] = False,
    seed: Annotated[int, typer.Option(help="Seed of the landmarks, samples and training.")] = 0,
    effort: Annotated[int, typer.Option(help="Multiplies the sample sizes, to settle an inconclusive check.")] = 1,
    jobs: Annotated[int, typer.Option(help="Worker processes for a long run; -1 for every core.")] = -1,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Store the results here, for report.")] = None,
) -> None:
    """Check the claims and their false twins, and print the verdicts."""
    chosen = [named_claim(name) for name in dict.fromkeys(claims or [])]
    seed, effort = check_integer(seed, "--seed"), check_integer(effort, "--effort", minimum=1)
    workers = check_jobs(jobs, "--jobs")
    if model is None:
        for claim in chosen:
            if not claim.cases:
                raise ValueError(f"{claim.name} has no models of its own: give one with --model")
        cases = [case for claim in chosen for case in claim.cases] or CASES
        cases = [case for case in cases if not (quick and case.trains)]
        checks = [(case.name, partial(run_case, case, seed, effort)) for case in cases]
        if len(cases) < _WORTH_WORKERS and not any(case.trains for case in cases):
            workers = 1
    else:
        file = ModelRun(model)
        for note in file.notes:
            print(f"note: {note}", file=sys.stderr)
        chosen = chosen or file.default_claims()
        checks = [(c.name, partial(file.check, c, seed, effort, FALSE_ALARM / len(chosen))) for c in chosen]
        workers = 1  # the checks share one table
    folder = None if out is None else prepare_folder(out)
    results, errors = run_checks(checks, workers, progress=not as_json or sys.stderr.isatty())
    own_model = model is not None
    if as_json:
        print(json.dumps([result.to_dict() for result in results], indent=1, allow_nan=False))
    elif results:
        printing.print_verdicts(results, details, own_model)
    for line in errors:
        print(f"error: {line}", file=sys.stderr)
    if folder is not None:
        flags = [*(["--model", str(model)] if own_model else []), *["--quick"] * quick]
        arguments = ["run", *(claims or []), *flags, "--seed", str(seed), "--effort", str(effort), "--out", str(out)]
        run_files.write(folder, arguments, results, errors, own_model)
    raise typer.Exit(1 if any(result.surprising(own_model) for result in results) else 2 if errors else 0)


@app.command()
def tighten(
    claims: Annotated[list[str] | None, typer.Argument(metavar="[CLAIM]...", help=_CLAIMS_HELP)] = None,
    bound: Annotated[str | None, typer.Option(metavar="NAME", help="One of the claim's bounds; see list.")] = None,
    constant: Annotated[float | None, typer.Option(help="Try this constant in the place of the bound's.")] = None,
    family: Annotated[str | None, typer.Option(metavar="NAME", help="Keep to single, lda or table.")] = None,
    starts: Annotated[int, typer.Option(help="Number of random starts for each bound.")] = tightening.STARTS,
    seed: Annotated[int, typer.Option(help="Seed of the starts.")] = 0,
    out: Annotated[Path, typer.Option(metavar="PATH", help="Folder for the witnesses, or one .json file.")] = Path(
        "witnesses"
    ),
    as_json: AsJson = False,
) -> None:
    """Search for the model that comes closest to breaking each bound, and save it for run --model."""
    chosen = [named_claim(name) for name in dict.fromkeys(claims or [])] or [c for c in CLAIMS.values() if c.bounds]
    one_file = out.suffix.lower() == ".json"
    if len(chosen) > 1 and (one_file or bound or constant is not None):
        raise ValueError("--bound, --constant and a single --out file each need exactly one CLAIM")
    # With one file or one constant, a claim's first bound is meant.
    only_one = one_file or bound is not None or constant is not None
    searches = [
        (claim, found)
        for claim in chosen
        for found in ([tightening.find_bound(claim, bound)] if only_one or not claim.bounds else claim.bounds)
    ]
    searches = [pair for pair in searches if any(shape.family == family for shape in pair[1].shapes)] or searches
    for _, found in searches:
        tightening.check_search(found, constant, family, starts, seed)
    folder = prepare_folder(out.parent if one_file else out)
    rows, surprised = [], False
    for claim, found in searches:
        worst = tightening.tighten(
            claim,
            found.name,
            constant=constant,
            family=family,
            starts=starts,
            seed=seed,
            progress=not as_json or sys.stderr.isatty(),
        )
        name = re.sub(r"[^\w-]+", "_", f"{claim.name}-{found.name}")
        path = out if one_file else unused_path(folder / f"{name}.json", worst.as_file().encode())
        worst.save(path)
        rows.append(worst.to_dict() | {"file": str(path)})
        surprised |= worst.refuted and not claim.repaired_by and worst.constant >= found.constant
        if not as_json:
            print(f"{worst}\n  witness: {path}", flush=True)
    if as_json:
        print(json.dumps(rows, indent=1, allow_nan=False))
    raise typer.Exit(int(surprised))


@app.command("list")
def list_claims() -> None:
    """List the claims, with their statements, sources and false twins."""
    printing.print_claims()


@app.command()
def figures(
    names: Annotated[list[str] | None, typer.Argument(metavar="[FIGURE]...", help="Default: every figure.")] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Folder to write into.")] = Path("figures"),
) -> None:
    """Measure and draw the figures, as PNG and PDF beside their data."""
    from verify.plots.figures import redraw  # pandas and matplotlib are slow to import

    print(f"wrote to {out}: {', '.join(redraw(out, names or []))}")


app.command()(sweep)
app.command()(report)
app.command()(recover)
app.command()(inspect)
app.command()(embed)
app.command()(study)


def main() -> None:
    # Redirected output is not UTF-8 everywhere, and the statements are full of Greek.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8")
    try:
        status = app(sys.argv[1:] or ["--help"], prog_name="topic-verify", standalone_mode=False)
    except (typer.TyperException, ValueError, OSError) as error:
        cause = error.format_message() if isinstance(error, typer.TyperException) else error
        print(f"error: {cause}", file=sys.stderr)
        status = 2
    sys.exit(status or 0)
