"""topic-verify figures."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from verify.cli.arguments import ModelFile, TaskName, check_one_subject

if TYPE_CHECKING:
    from topicsim import Problem

_FOLDER = Path("figures")
_OUT_HELP = "Folder to write into. Default: figures, or figures/NAME for a model or a task."


def figures(
    names: Annotated[list[str] | None, typer.Argument(metavar="[FIGURE]...", help="Default: every figure.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help=_OUT_HELP)] = None,
    model: ModelFile = None,
    task: TaskName = None,
    jobs: Annotated[int, typer.Option(metavar="N", help="Worker processes; -1 for every core.")] = -1,
) -> None:
    """Measure and draw the figures, as PNG and PDF beside their data."""
    import topicsim  # these are slow to import
    from verify.figures.catalogue import redraw

    check_one_subject(model, task)
    problem, folder = None, _FOLDER
    if model is not None:
        problem, folder = _read(model), _FOLDER / model.stem
    elif task is not None:
        problem, folder = (named := topicsim.task(task)), _FOLDER / named.name
    drawn = redraw(out := out or folder, names or [], problem, jobs)
    print(f"wrote to {out}: {', '.join(drawn)}")


def _read(path: Path) -> "Problem":
    from topicsim import Problem
    from verify.suite import ModelRun

    found = ModelRun(path)
    if not isinstance(found.subject, Problem):
        raise ValueError(f"{path} holds a table, and the figures need a topic model")
    for note in found.notes:
        print(f"note: {note}", file=sys.stderr)
    return found.subject
