"""The topic-verify command. Exit status: 0 as expected, 1 an unexpected verdict or a failed cell, 2 bad input."""

import io
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from topicsim.data import check_integer
from verify import printing
from verify.cases import CASES, run_case
from verify.checking import find_claim
from verify.progress import progress_steps

T = TypeVar("T")

app = typer.Typer(
    help="Test the theory of contrastive learning on topic models, where the truth is exact.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.command()
def run(
    claims: Annotated[list[str] | None, typer.Argument(metavar="[CLAIM]...", help="Default: every claim.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print only a JSON list of the results.")] = False,
    details: Annotated[bool, typer.Option("--details", help="Print every part of every case.")] = False,
    quick: Annotated[bool, typer.Option("--quick", help="Leave out the cases that train a critic.")] = False,
    seed: Annotated[int, typer.Option(help="Seed of the landmarks, samples and training.")] = 0,
) -> None:
    """Check the claims and their false twins, and print the verdicts."""
    names = {find_claim(name).name for name in claims or []}
    check_integer(seed, "--seed")
    cases = [case for case in CASES if (not names or case.claim in names) and not (quick and case.trains)]
    results = []
    with progress_steps(len(cases), enabled=not as_json or sys.stderr.isatty()) as step:
        for case in cases:
            step(case.name)
            results.append(run_case(case, seed))
    if as_json:
        print(json.dumps([result.to_dict() for result in results], indent=1, allow_nan=False))
    else:
        printing.print_verdicts(results, details)
    raise typer.Exit(0 if all(result.as_expected for result in results) else 1)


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
    from verify.figures import redraw  # pandas and matplotlib are slow to import

    print(f"wrote to {out}: {', '.join(redraw(out, names or []))}")


@app.command()
def sweep(
    eps: Annotated[str, typer.Option(metavar="LIST", help="Values of ε, such as 0.01,0.1.")],
    n_landmarks: Annotated[str, typer.Option(metavar="LIST", help="Values of M, such as 4,16.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Folder for results.csv and the plot.")],
    seeds: Annotated[int, typer.Option(help="Number of seeds for each cell.")] = 1,
    family: Annotated[str, typer.Option(metavar="LIST", help="single, lda, or both.")] = "single,lda",
    dial: Annotated[str, typer.Option(help="How LDA reaches a small ε: alpha or length.")] = "alpha",
    label: Annotated[str, typer.Option(help="linear, quadratic or (LDA only) purity.")] = "linear",
    jobs: Annotated[int, typer.Option(help="Worker processes; -1 for every core.")] = 1,
) -> None:
    """Check the redundancy bound over a grid of ε and M."""
    from verify import sweeps

    table = sweeps.sweep(
        _parse(eps, float, "--eps", "numbers"),
        _parse(n_landmarks, int, "--n-landmarks", "whole numbers"),
        family=_parse(family, str, "--family", "names"),
        seeds=seeds,
        dial=dial,
        label=label,
        jobs=jobs,
        out=out,
    )
    printing.print_sweep(table.to_dict("records"))
    print(f"wrote {out / 'results.csv'}")
    faulty = table[table["verdict"].isna() | (table["verdict"] == "violated")]
    for _, row in faulty.iterrows():
        print(
            f"{sweeps.cell_name(row)}: {'violated' if row['verdict'] == 'violated' else row['error']}", file=sys.stderr
        )
    raise typer.Exit(1 if len(faulty) else 0)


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


def _parse(text: str, convert: Callable[[str], T], flag: str, kind: str) -> list[T]:
    try:
        return [convert(item.strip()) for item in text.split(",")]
    except ValueError:
        raise ValueError(f"{flag} takes {kind} separated by commas, not {text!r}") from None
