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
) -> None:
    """Measure and draw the figures, as PNG and PDF beside their data."""
    import topicsim  # these are slow to import
    from verify.figures.catalogue import redraw, redraw_on

    check_one_subject(model, task)
    if model is not None:
        drawn = redraw_on(_read(model), out := out or _FOLDER / model.stem, names or [])
    elif task is not None:
        drawn = redraw_on(problem := topicsim.task(task), out := out or _FOLDER / problem.name, names or [])
    else:
        drawn = redraw(out := out or _FOLDER, names or [])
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
