"""The flags of every command that reads a corpus, and the command `inspect`, which shows what they read."""

import json
import sys
from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import typer

import verify  # its names are imported at their first use, so --help does not wait for scipy

if TYPE_CHECKING:
    from verify.corpora import Corpus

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
    "keep_blank": Annotated[bool | None, typer.Option("--keep-blank", help="Blank lines of plain text are documents.")],
}


def reading_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's parameter `reading` by the flags. It then gets those that were given, for `read_corpus`."""

    @wraps(command)
    def with_flags(**arguments: Any) -> None:
        given = {name: value for name in _FLAGS if (value := arguments.pop(name, None)) is not None}
        command(**arguments, reading=given)

    own = [parameter for parameter in signature(command).parameters.values() if parameter.name != "reading"]
    flags = [Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=kind) for name, kind in _FLAGS.items()]
    with_flags.__signature__ = Signature([*own, *flags])  # type: ignore[attr-defined]
    with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in [*own, *flags]}
    return with_flags


def print_notes(path: Path, *notes: str) -> None:
    for note in notes:
        print(f"{path}: {note}", file=sys.stderr)


def read_with_notes(path: Path, **options: Any) -> "Corpus":
    """`read_corpus`, with its notes on standard error."""
    corpus = verify.corpora.read_corpus(path, **options)
    print_notes(path, f"read as {corpus.format}", *corpus.notes)
    return corpus


_MOST_SHOWN = 20


@reading_flags
def inspect(
    corpus: Annotated[Path, typer.Argument(metavar="CORPUS", help="A file, gzipped or not, or a folder.")],
    reading: Reading,
    as_json: Annotated[bool, typer.Option("--json", help="Print only a JSON object.")] = False,
) -> None:
    """Show what is read from a corpus, and every choice made in reading it.

    With --json the keys are format, documents, tokens, vocabulary, classes, class_sizes, unlabelled, empty, one_word,
    length, commonest and notes.
    """
    found = _summary(verify.corpora.read_corpus(corpus, **reading))
    if as_json:
        print(json.dumps(found, indent=1))
        return
    sizes = [f"{name} ({size:,})" for name, size in found["class_sizes"].items()]
    shown = ", ".join(sizes[:_MOST_SHOWN]) + (", …" if len(sizes) > _MOST_SHOWN else "")
    lines = [
        ("format", found["format"]),
        *((name, f"{found[name]:,}") for name in ("documents", "tokens", "vocabulary")),
        ("length", "{shortest:,} to {longest:,} words, median {median:g}".format(**found["length"])),
        ("commonest", ", ".join(found["commonest"])),
        ("classes", f"{len(sizes):,}: {shown}" if sizes else "none"),
        *(("note", note) for note in found["notes"]),
    ]
    for name, value in lines:
        print(f"{name:<12}{''.join(c if c.isprintable() else ascii(c)[1:-1] for c in value)}")


def _summary(corpus: "Corpus") -> dict[str, Any]:
    import numpy as np

    lengths, totals = corpus.counts.sum(axis=1), corpus.counts.sum(axis=0)
    sizes = [] if corpus.labels is None else np.bincount(corpus.labels[corpus.labels >= 0]).tolist()
    return {
        "format": corpus.format,
        "documents": len(lengths),
        "tokens": int(lengths.sum()),
        "vocabulary": len(corpus.vocabulary),
        "classes": len(corpus.classes),
        "class_sizes": dict(sorted(zip(corpus.classes, sizes, strict=True))),
        "unlabelled": len(lengths) - sum(sizes),
        "empty": int((lengths == 0).sum()),
        "one_word": int((lengths == 1).sum()),
        "length": {"shortest": int(lengths.min()), "median": float(np.median(lengths)), "longest": int(lengths.max())},
        "commonest": [corpus.vocabulary[column] for column in np.argsort(-totals, kind="stable")[:10]],
        "notes": list(corpus.notes),
    }
