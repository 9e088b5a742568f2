"""topic-verify sweep."""

import ast
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from verify.cli.arguments import parse_list

if TYPE_CHECKING:
    from verify.output.store import Row
    from verify.sweeps.grid import Grid

_MOST_PRINTED_CELLS, _MOST_NAMED_FAULTS = 60, 20
_LITERALS = {"true": True, "false": False, "none": None, "null": None}
_SIZES = "whole numbers, written as 1024,"


def _axis(text: str) -> Any:
    return typer.Option(metavar="LIST", help=text)


def sweep(
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="Axes in TOML; flags override them.")] = None,
    eps: Annotated[str | None, _axis("Values of ε, such as 0.01,0.1.")] = None,
    n_landmarks: Annotated[str | None, _axis("Values of M, such as 4,16.")] = None,
    landmark_length: Annotated[str | None, _axis("Words in a landmark. Default: the claim's own.")] = None,
    features: Annotated[str | None, _axis("odds (default), log. Log odds are measured, and not judged.")] = None,
    claim: Annotated[str | None, _axis("Names from list, or module:claim. Default: redundancy.")] = None,
    model: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="A model file; repeat for more. --eps dials its topics.")
    ] = None,
    task: Annotated[str | None, _axis("Named tasks, such as single-20. --eps dials their topics.")] = None,
    family: Annotated[str | None, _axis("single, lda. Default: both.")] = None,
    n_topics: Annotated[str | None, _axis("Values of K. Default: 3.")] = None,
    vocab_size: Annotated[str | None, _axis("Values of V. Default: 6.")] = None,
    lengths: Annotated[str | None, _axis("The two views' lengths, such as 4x4,8x2. Default: 4x4.")] = None,
    alpha: Annotated[str | None, _axis("LDA's α, unless the dial has to lower it. Default: 0.3.")] = None,
    dial: Annotated[str | None, _axis("How LDA reaches a small ε: alpha (default), length.")] = None,
    label: Annotated[str | None, _axis("linear (default), quadratic, purity (LDA only).")] = None,
    critic: Annotated[str | None, _axis("exact, auto, mixture, counts, towers, pair. Default: exact (g*).")] = None,
    critic_grid: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=LIST", help="A parameter of the critics, as in rank=8,32; repeat for more."),
    ] = None,
    loss: Annotated[str | None, _axis("logistic, spectral, infonce. Default: logistic.")] = None,
    n_train: Annotated[str | None, _axis("Numbers of training documents. Default: 20000.")] = None,
    seeds: Annotated[int | None, typer.Option(metavar="N", help="Use the seeds 0 to N − 1. Default: 1.")] = None,
    seed: Annotated[str | None, _axis("Use just these seeds.")] = None,
    n_draws: Annotated[
        int | None, typer.Option(metavar="N", help="Draws of landmarks at first. Default: 1024.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Folder for the store, table and plot.")] = None,
    jobs: Annotated[int, typer.Option(metavar="N", help="Worker processes; -1 for every core.")] = -1,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count the cells, and write nothing.")] = False,
) -> None:
    """Check claims over a grid. Repeat the command to resume it."""
    from verify.output.files import prepare_results_folder  # these are slow to import
    from verify.runner import Runner
    from verify.sweeps.grid import PROBLEM_SOURCES, Grid, read_axes
    from verify.sweeps.sweep import TABLE_FILE, Sweep

    if seed is not None and seeds is not None:
        raise ValueError("give --seeds or --seed, not both")
    flags = {
        **_parsed(float, "numbers", eps=eps, alpha=alpha),
        **_parsed(_size, _SIZES, n_landmarks=n_landmarks, n_topics=n_topics, vocab_size=vocab_size, n_train=n_train),
        **_parsed(str, "names", claim=claim, family=family, dial=dial, label=label, critic=critic, loss=loss),
        **_parsed(_pair, "pairs such as 4x4", lengths=lengths),
        "seeds": _parsed(int, "whole numbers", seed=seed).get("seed", seeds),
        **_parsed(_size, _SIZES, landmark_length=landmark_length),
        **_parsed(str, "names", task=task, features=features),
        "model": model or None,
        "n_draws": n_draws,
    }
    axes = {} if file is None else read_axes(file)
    if model or task is not None:
        axes = {name: value for name, value in axes.items() if name not in PROBLEM_SOURCES}
    axes |= {name: value for name, value in flags.items() if value is not None}
    if critic_grid and isinstance(in_file := axes.get("critic_grid", {}), dict):
        axes["critic_grid"] = in_file | dict(map(_parameter, critic_grid))
    if not axes.keys() & {"eps", *PROBLEM_SOURCES}:
        raise ValueError("give --eps, --model or --task, or one of them in a sweep file")
    grid, runner = Grid(axes), Runner(jobs, scheduler)
    if dry_run:
        return _print_counts(grid, out)
    if out is None:
        raise ValueError("give --out, the folder for the results")
    try:
        work = Sweep(grid, prepare_results_folder(out), progress=True)
        work.compute(runner)
        work.publish()
    except KeyboardInterrupt:
        print(f"interrupted: the finished cells are in {out}, and the same command does the rest", file=sys.stderr)
        raise typer.Exit(130) from None
    _print_cells(work.rows(), grid.label_axes())
    print(f"wrote {out / TABLE_FILE}: {work.n_missing} computed, {len(grid) - work.n_missing} reused")
    raise typer.Exit(1 if _print_faults(grid, work.rows()) else 0)


def _parsed(convert: Callable[[str], Any], kind: str, **flags: str | None) -> dict[str, Any]:
    given = {name: text for name, text in flags.items() if text is not None}
    return {name: parse_list(text, convert, f"--{name.replace('_', '-')}", kind) for name, text in given.items()}


def _size(text: str) -> int:
    if len(text) == 3 and text.startswith("0"):  # 1,024 would pass for 1 and 24
        raise ValueError(text)
    return int(text)


def _pair(text: str) -> tuple[int, int]:
    x_length, z_length = text.lower().split("x")
    return int(x_length), int(z_length)


def _parameter(text: str) -> tuple[str, list[Any]]:
    """The values are written as in Python or in JSON, and a word needs no quotes.

    >>> _parameter("hidden=[64],(8,8),null"), _parameter("loss=logistic,infonce"), _parameter("x=.01,true")
    (('hidden', [[64], (8, 8), None]), ('loss', ['logistic', 'infonce']), ('x', [0.01, True]))
    """
    name, _, values = (part.strip() for part in text.partition("="))
    with suppress(SyntaxError, ValueError, TypeError):
        items = ast.parse(f"({values},)", mode="eval").body
        if isinstance(items, ast.Tuple):
            return name, [
                _LITERALS.get(item.id.lower(), item.id) if isinstance(item, ast.Name) else ast.literal_eval(item)
                for item in items.elts
            ]
    raise ValueError(f"--critic-grid takes values such as rank=8,32 or hidden=[64],[64,64], not {text!r}")


def _print_counts(grid: "Grid", out: Path | None) -> None:
    from verify.sweeps.sweep import Sweep

    if out is not None and out.is_file():
        raise ValueError(f"out: {out} is a file, and not a folder")
    with tempfile.TemporaryDirectory() as empty:
        n_missing = Sweep(grid, out or Path(empty), progress=True).n_missing
    print(f"{len(grid)} cells: {len(grid) - n_missing} stored, {n_missing} to compute")


def _print_cells(rows: Iterable["Row"], axes: Sequence[str]) -> None:
    """A line for each cell of a small sweep, with these of its axes, and the tally of any sweep."""
    from verify.output.terminal import console, plain_table
    from verify.sweeps.cells import SYMBOLS, axis_text

    out, tally = console(), Counter[str]()
    table = plain_table(*(SYMBOLS.get(axis, axis) for axis in axes), "measured", "against", "verdict")
    for row in rows:
        tally[row["verdict"] or "failed"] += 1
        if row["verdict"] and tally.total() <= _MOST_PRINTED_CELLS:
            table.add_row(*(axis_text(row[axis]) for axis in axes), *_sides(row), row["verdict"])
    if tally.total() <= _MOST_PRINTED_CELLS:
        out.print(table)
        out.print()
    out.print(f"{tally.total()} cells: " + ", ".join(f"{count} {verdict}" for verdict, count in tally.most_common()))


def _sides(row: "Row") -> tuple[str, str]:
    from verify.sweeps.table import PLOTTED

    if row["bound"] is not None and row["verdict"] in ("holds", "vacuous"):
        # The verdict's interval, and not the standard error, which is 0 when every draw agrees.
        interval = f"[{row['best_linear_risk_low']:.3g}, {row['best_linear_risk_high']:.3g}]"
        bound = PLOTTED[row["claim"]].partition(" ≤ ")[2]
        return f"best linear risk {row['best_linear_risk']:.4g} {interval}", f"{bound} = {row['bound']:.4g}"
    left, right = ("" if row[side] is None else f"{row[side]:.4g}" for side in ("left", "right"))
    return f"{row['part']}: {left}".removesuffix(": "), right


def _print_faults(grid: "Grid", rows: Iterable["Row"]) -> int:
    """Name the cells that failed or were unexpectedly violated, and return their number."""
    from verify.sweeps.cells import setting_name

    n_faults = 0
    for row in rows:
        if row["error"] or (row["verdict"] == "violated" and not grid.claims[row["claim"]].repaired_by):
            n_faults += 1
            if n_faults <= _MOST_NAMED_FAULTS:
                cause = row["error"] or f"violated: {row['part']}"
                print(f"{setting_name(row, grid.label_axes())}: {cause}", file=sys.stderr)
    if n_faults > _MOST_NAMED_FAULTS:
        print(f"and {n_faults - _MOST_NAMED_FAULTS} more: see the table", file=sys.stderr)
    return n_faults
