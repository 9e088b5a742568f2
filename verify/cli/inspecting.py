"""topic-verify inspect."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from verify.cli.corpus_flags import Reading, reading_flags

if TYPE_CHECKING:
    from verify.corpora import Corpus

_MOST_SHOWN = 20


@reading_flags
def inspect(
    corpus: Annotated[Path, typer.Argument(metavar="CORPUS", help="A file, gzipped or not, or a folder.")],
    reading: Reading,
    as_json: Annotated[bool, typer.Option("--json", help="Print only a JSON object.")] = False,
) -> None:
    """Show what is read from a corpus, and every choice made in reading it."""
    from verify.corpora import read_corpus  # --help must not wait for scipy

    found = summary(read_corpus(corpus, **reading))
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


def summary(corpus: "Corpus") -> dict[str, Any]:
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
