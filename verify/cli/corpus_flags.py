"""The flags of every command that reads a corpus."""

import inspect
import sys
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Annotated, Any, TypeAlias

import typer

Reading: TypeAlias = dict[str, Any]


def _flag(metavar: str, help: str) -> Any:
    return Annotated[str | None, typer.Option(metavar=metavar, help=help)]


_FLAGS = {
    "text": _flag("COLUMNS", "The text, by name or number from 1, such as title,body or 2,3."),
    "label": _flag("COLUMN", "The class, by name or number from 1; or none."),
    "format": _flag("NAME", "csv, tsv, jsonl, lines, folder, lda-c, uci, matrix-market."),
    "header": Annotated[bool | None, typer.Option("--header/--no-header", help="Whether the table has a header.")],
    "separator": _flag("CHARACTER", "Between the columns, such as ';' or tab."),
    "encoding": _flag("NAME", "Needed for any but UTF-8 and UTF-16, such as windows-1252."),
    "rows": _flag("WHAT", "The rows of a Matrix Market file: documents or words."),
    "vocabulary_file": _flag("FILE", "The words of a file of counts, one a line; or none."),
    "label_file": _flag("FILE", "The labels, one a line."),
    "keep_blank": Annotated[
        bool | None, typer.Option("--keep-blank", help="A blank line of plain text is a document.")
    ],
}


def reading_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Put the flags in the place of a command's parameter `reading`, which gets those given, for `read_corpus`."""

    @wraps(command)
    def with_flags(**arguments: Any) -> None:
        given = {name: value for name in _FLAGS if (value := arguments.pop(name, None)) is not None}
        command(**arguments, reading=given)

    own = [parameter for parameter in inspect.signature(command).parameters.values() if parameter.name != "reading"]
    keyword = inspect.Parameter.KEYWORD_ONLY
    parameters = [*own, *(inspect.Parameter(n, keyword, default=None, annotation=kind) for n, kind in _FLAGS.items())]
    with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_flags


def print_notes(path: object, notes: Iterable[str]) -> None:
    for note in notes:
        print(f"{path}: {note}", file=sys.stderr)
