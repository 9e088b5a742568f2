"""One way in for every format."""

from os import PathLike
from pathlib import Path
from typing import Any

from verify.corpora import companions, limits
from verify.corpora.assembly import assemble
from verify.corpora.columns import Choice, is_none
from verify.corpora.corpus import Contents, Corpus
from verify.corpora.count_files import read_counts
from verify.corpora.counting import check_size
from verify.corpora.files import read_lines
from verify.corpora.folders import read_folder
from verify.corpora.formats import COUNT_FORMATS, FORMATS, find_format
from verify.corpora.json_lines import read_json_lines
from verify.corpora.labels import take_fasttext_labels
from verify.corpora.notes import filled_lines
from verify.corpora.tables import read_table
from verify.output.files import naming

_TABLES = ("csv", "tsv")
_APPLIES_TO = {
    "text": (*_TABLES, "jsonl"),
    "label": (*_TABLES, "jsonl"),
    "header": _TABLES,
    "separator": _TABLES,
    "rows": ("matrix-market",),
    "vocabulary_file": COUNT_FORMATS,
    "keep_blank": ("lines",),
}


def read_corpus(
    path: str | PathLike[str],
    *,
    text: Choice = None,
    label: str | int | None = None,
    like: Corpus | None = None,
    min_count: int = 1,
    max_words: int | None = None,
    format: str | None = None,
    header: bool | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    rows: str | None = None,
    vocabulary_file: str | PathLike[str] | None = None,
    label_file: str | PathLike[str] | None = None,
    keep_blank: bool = False,
) -> Corpus:
    """Read a corpus. What is left as None is found from the file, and the result's notes say what was found.

    Args:
        text: the columns or keys to join, by name or by number from 1.
        label: the column or key of the class, or "none".
        like: a training corpus, whose vocabulary and classes the result gets. It overrides the next two.
        min_count: leave out words that occur less often than this.
        max_words: keep only so many of the commonest words.
        format: csv, tsv, jsonl, lines, folder, lda-c, uci or matrix-market.
        rows: what the rows of a Matrix Market file are, "documents" or "words".
        vocabulary_file: a word a line, for the count formats; or "none", to pass over one that lies beside the file.
        label_file: a label a line.
        keep_blank: in plain text, a blank line is an empty document.
    """
    path, notes = Path(path), list[str]()
    min_count, max_words = check_size(min_count, max_words)
    if format not in (None, *FORMATS):
        raise ValueError(f"--format must be one of {', '.join(FORMATS)}, not {format!r}")
    if rows not in (None, "documents", "words"):
        raise ValueError(f"--rows must be documents or words, not {rows!r}")
    if label is not None and label_file is not None:
        raise ValueError("give --label or --label-file, not both")
    unlabelled = is_none(label)
    with naming(path):
        forced = format is not None
        lines = [] if format == "folder" or (path.is_dir() and not forced) else read_lines(path, encoding, notes)
        format = format or ("folder" if path.is_dir() else find_format(path, lines))
        if format != "folder" and not any(map(str.strip, lines)):
            raise ValueError("has no documents")
        if format not in ("uci", "matrix-market"):
            limits.check(len(lines), limits.DOCUMENTS, "lines")
        if not forced and format == "lines" and (separator or header is not None or text is not None):
            format = "csv"
        given = {"text": text, "label": None if unlabelled else label, "header": header, "separator": separator}
        _check_flags(
            format, given | {"rows": rows, "vocabulary_file": vocabulary_file, "keep_blank": keep_blank or None}
        )

        beside = companions.find_labels(path) if format in (*COUNT_FORMATS, "lines") and not unlabelled else None
        labels_at = beside if label_file is None else Path(label_file)
        listed = companions.read_labels(labels_at, encoding, notes) if labels_at else None
        label = "none" if labels_at else label
        if format == "folder":
            contents = read_folder(path, encoding, forced, notes)
        elif format in _TABLES:
            contents = read_table(lines, "," if format == "csv" else "\t", separator, header, text, label, notes)
        elif format == "jsonl":
            contents = read_json_lines(lines, text, label, notes)
        elif format == "lines":
            contents = _read_plain(lines, keep_blank, notes)
        else:
            words_at = companions.find_vocabulary(path) if vocabulary_file is None else Path(vocabulary_file)
            words_at = None if is_none(vocabulary_file) else words_at
            n_labels = None if listed is None else sum(map(bool, listed))
            known = like._file_words if like else ()
            contents = read_counts(lines, format, rows, words_at, known, n_labels, encoding, notes)
        del lines
        if not contents.sources:
            raise ValueError("has no documents")
        if labels_at and listed is not None:
            contents.labels = companions.fit_labels(listed, len(contents.sources), labels_at, notes)
        elif unlabelled and format == "folder":
            contents.labels = None
        take_fasttext_labels(contents, not unlabelled, notes)
        return assemble(contents, format, like, min_count, max_words, notes)


def _check_flags(format: str, given: dict[str, Any]) -> None:
    for name, value in given.items():
        if value is not None and format not in _APPLIES_TO[name]:
            raise ValueError(
                f"--{name.replace('_', '-')} is for {', '.join(_APPLIES_TO[name])}, and this is read as {format}: "
                "leave it out, or give --format"
            )


def _read_plain(lines: list[str], keep_blank: bool, notes: list[str]) -> Contents:
    blank: list[str] = []
    numbers = list(range(1, len(lines) + 1)) if keep_blank else filled_lines(lines, blank)
    notes += [f"{note}; --keep-blank keeps them as documents" for note in blank]
    return Contents(numbers, [lines[number - 1] for number in numbers])
