"""The arguments that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, TypeVar

import typer

T = TypeVar("T")

AsJson = Annotated[bool, typer.Option("--json", help="Print only a JSON list of the results.")]
Claims = Annotated[
    list[str] | None,
    typer.Argument(metavar="[CLAIM]...", help="Names from list, or module:claim for your own. Default: every claim."),
]
ModelFile = Annotated[Path | None, typer.Option(metavar="FILE", help="Use the model in this TOML or JSON file.")]
TaskName = Annotated[str | None, typer.Option(metavar="NAME", help="Use this named task, such as single-20.")]
Jobs = Annotated[int, typer.Option(metavar="N", help="Worker processes; -1 for every core.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")]


def check_one_subject(model: Path | None, task: str | None) -> None:
    if model is not None and task is not None:
        raise ValueError("give --model or --task, not both")


def parse_list(text: str, convert: Callable[[str], T], flag: str, kind: str) -> list[T]:
    try:
        return [convert(item.strip()) for item in text.split(",")]
    except ValueError:
        raise ValueError(f"{flag} takes {kind} separated by commas, not {text!r}") from None
