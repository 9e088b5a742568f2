"""topic-verify figures."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from verify.cli.arguments import Jobs, ModelFile, TaskName, check_one_subject

_FOLDER = Path("figures")
_OUT_HELP = "Folder to write into. Default: figures, or figures/NAME for a model or a task."


def figures(
    names: Annotated[list[str] | None, typer.Argument(metavar="[FIGURE]...", help="Default: every figure.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help=_OUT_HELP)] = None,
    model: ModelFile = None,
    task: TaskName = None,
    jobs: Jobs = -1,
) -> None:
    """Measure and draw the figures, as PNG and PDF beside their data."""
    import topicsim  # these are slow to import
    from verify.figures.catalogue import redraw

    check_one_subject(model, task)
    problem, folder = None, _FOLDER
    if model is not None:
        from verify.suite import ModelRun

        if not isinstance((found := ModelRun(model)).subject, topicsim.Problem):
            raise ValueError(f"{model} holds a table, and the figures need a topic model")
        for note in found.notes:
            print(f"note: {note}", file=sys.stderr)
        problem, folder = found.subject, _FOLDER / model.stem
    elif task is not None:
        problem, folder = (named := topicsim.task(task)), _FOLDER / named.name
    drawn = redraw(out := out or folder, names or [], problem, jobs)
    print(f"wrote to {out}: {', '.join(drawn)}")
