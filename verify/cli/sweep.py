"""topic-verify sweep."""

import ast
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from verify.cli.arguments import Jobs, Scheduler, parse_list

if TYPE_CHECKING:
    from verify.output.files import Row
    from verify.sweeps.grid import Grid

_MOST_PRINTED_CELLS, _MOST_NAMED_FAULTS = 60, 20
_LITERALS = {"true": True, "false": False, "none": None, "null": None}


def _axis(text: str, metavar: str = "LIST") -> Any:
    return typer.Option(metavar=metavar, help=text)


def sweep(
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="Axes in TOML; flags override them.")] = None,
    eps: Annotated[str | None, _axis("Values of ε, such as 0.01,0.1.")] = None,
    n_landmarks: Annotated[str | None, _axis("Values of M, such as 4,16.")] = None,
    landmark_length: Annotated[str | None, _axis("Words in a landmark. Default: the claim's own.")] = None,
    features: Annotated[str | None, _axis("odds (default), log. Log odds are measured, and not judged.")] = None,
    claim: Annotated[str | None, _axis("Names from list, or module:claim. Default: redundancy.")] = None,
    model: Annotated[list[Path] | None, _axis("A model file; repeat for more. --eps dials its topics.", "FILE")] = None,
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
        list[str] | None, _axis("A critic's parameter, as in rank=8,32; repeatable.", "NAME=LIST")
    ] = None,
    loss: Annotated[str | None, _axis("logistic, spectral, infonce. Default: logistic.")] = None,
    n_train: Annotated[str | None, _axis("Numbers of training documents. Default: 20000.")] = None,
    seeds: Annotated[int | None, _axis("Use the seeds 0 to N − 1. Default: 1.", "N")] = None,
    seed: Annotated[str | None, _axis("Use just these seeds.")] = None,
    n_draws: Annotated[int | None, _axis("Draws of landmarks at first. Default: 1024.", "N")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Folder for the store, table and plot.")] = None,
    jobs: Jobs = -1,
    scheduler: Scheduler = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count the cells, and write nothing.")] = False,
) -> None:
    """Check claims over a grid. Repeat the command to resume it."""
    flags = {name: value for name, value in locals().items() if value is not None}
    from verify.output.files import prepare_results_folder  # these are slow to import
    from verify.runner import Runner
    from verify.sweeps.grid import Grid
    from verify.sweeps.sweep import TABLE_FILE, Sweep

    grid, runner = Grid(_axes(file, flags)), Runner(jobs, scheduler)
    if dry_run:
        if out is not None and out.is_file():
            raise ValueError(f"out: {out} is a file, and not a folder")
        with tempfile.TemporaryDirectory() as empty:
            n_missing = Sweep(grid, out or Path(empty), progress=True).n_missing
        return print(f"{len(grid)} cells: {len(grid) - n_missing} stored, {n_missing} to compute")
    if out is None:
        raise ValueError("give --out, the folder for the results")
    try:
        work = Sweep(grid, prepare_results_folder(out), progress=True)
        work.compute(runner)
        work.publish()
    except KeyboardInterrupt:
        print(f"interrupted: the finished cells are in {out}, and the same command does the rest", file=sys.stderr)
        raise typer.Exit(130) from None
    faults = _print_cells(grid, work.rows())
    print(f"wrote {out / TABLE_FILE}: {work.n_missing} computed, {len(grid) - work.n_missing} reused")
    for line in faults:
        print(line, file=sys.stderr)
    raise typer.Exit(1 if faults else 0)


def _axes(file: Path | None, flags: dict[str, Any]) -> dict[str, Any]:
    """The file's axes, with the flags in the place of those that they repeat."""
    from verify.sweeps.grid import KEYS, PROBLEM_SOURCES, read_axes

    if "seed" in flags:
        if "seeds" in flags:
            raise ValueError("give --seeds or --seed, not both")
        flags = flags | {"seeds": parse_list(flags["seed"], int, "--seed", "whole numbers")}
    given = {name: _values(name, flag) for name, flag in flags.items() if name in KEYS}
    axes = {} if file is None else read_axes(file)
    if given.keys() & PROBLEM_SOURCES:
        axes = {name: value for name, value in axes.items() if name not in PROBLEM_SOURCES}
    if (texts := given.pop("critic_grid", None)) and isinstance(in_file := axes.get("critic_grid", {}), dict):
        axes["critic_grid"] = in_file | dict(map(_parameter, texts))
    if not (axes | given).keys() & {"eps", *PROBLEM_SOURCES}:
        raise ValueError("give --eps, --model or --task, or one of them in a sweep file")
    return axes | given


def _values(name: str, text: Any) -> Any:
    flag = "--" + name.replace("_", "-")
    if name in ("eps", "alpha"):
        return parse_list(text, float, flag, "numbers")
    if name in ("n_landmarks", "landmark_length", "n_topics", "vocab_size", "n_train"):
        return parse_list(text, _size, flag, "whole numbers, written as 1024,")
    if name == "lengths":
        return parse_list(text, _pair, flag, "pairs such as 4x4")
    return parse_list(text, str, flag, "names") if isinstance(text, str) else text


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


def _print_cells(grid: "Grid", rows: Iterable["Row"]) -> list[str]:
    """Print each cell of a small sweep, and the tally of any. Return lines on those that failed or were violated."""
    from verify.output.terminal import console, plain_table
    from verify.sweeps.table import SYMBOLS, axis_text, setting_name

    axes, tally, faults, n_unnamed = grid.label_axes(), Counter[str](), list[str](), 0
    columns = axes + ["x_length", "z_length"] * ("length" in grid.axes.get("dial", ()))
    table = plain_table(*(SYMBOLS.get(column, column) for column in columns), "measured", "against", "verdict")
    for row in rows:
        tally[row["verdict"] or "failed"] += 1
        if row["verdict"] and tally.total() <= _MOST_PRINTED_CELLS:
            table.add_row(*(axis_text(row[column]) for column in columns), *_sides(row), row["verdict"])
        if row["error"] or (row["verdict"] == "violated" and not grid.claims[row["claim"]].repaired_by):
            if len(faults) < _MOST_NAMED_FAULTS:
                faults.append(f"{setting_name(row, axes)}: " + (row["error"] or f"violated: {row['part']}"))
            else:
                n_unnamed += 1
    if tally.total() <= _MOST_PRINTED_CELLS:
        console().print(table, "")
    print(f"{tally.total()} cells: " + ", ".join(f"{count} {verdict}" for verdict, count in tally.most_common()))
    return faults + [f"and {n_unnamed} more: see the table"] * (n_unnamed > 0)


def _sides(row: "Row") -> tuple[str, str]:
    from verify.sweeps.cells import MEASURED
    from verify.sweeps.table import PLOTTED

    if row["part"] == MEASURED or (row["bound"] is not None and row["verdict"] in ("holds", "vacuous")):
        # The verdict's interval, and not the standard error, which is 0 when every draw agrees.
        interval = f"[{row['best_linear_risk_low']:.3g}, {row['best_linear_risk_high']:.3g}]"
        bound = "" if row["bound"] is None else f"{PLOTTED[row['claim']].partition(' ≤ ')[2]} = {row['bound']:.4g}"
        return f"best linear risk {row['best_linear_risk']:.4g} {interval}", bound
    left, right = ("" if row[side] is None else f"{row[side]:.4g}" for side in ("left", "right"))
    return f"{row['part']}: {left}".removesuffix(": "), right
