"""A folder of text files, where a subfolder is a class."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from verify.corpora import limits
from verify.corpora.corpus import Contents
from verify.corpora.files import decode, plain_name, read_bytes
from verify.corpora.notes import amount, listed
from verify.output.files import naming

_LITTER = {"thumbs.db", "desktop.ini", "__macosx"}
_ABOUT = {"readme", "license", "licence"}
_WHOLE_CORPORA = {".csv", ".tsv", ".jsonl", ".ndjson", ".mtx", ".mm", ".dat", ".ldac", ".lda-c"}


def read_folder(folder: Path, encoding: str | None, forced: bool, notes: list[str]) -> Contents:
    passed: list[Path] = []
    files = list(islice(_walk(folder, Path(), passed, {}), limits.DOCUMENTS + 1))
    limits.check(len(files), limits.DOCUMENTS, "files")
    for file in files:
        if not forced and (plain_name(file).suffix.lower() in _WHOLE_CORPORA or file.name.startswith("docword.")):
            raise ValueError(f"holds {file}: give that file, or --format folder if each file is one document")
    if passed:
        notes.append(f"skipped {amount(len(passed), 'hidden, system or README file')} ({listed(passed)})")
    texts, size = [], 0
    for file in files:
        with naming(file):
            data = read_bytes(folder / file)
            texts.append(decode(data, encoding).replace("\r\n", "\n"))
            limits.check(len(texts[-1]), limits.FIELD_CHARACTERS, "characters")
        limits.check(size := size + len(data), limits.FILE_BYTES, "bytes")
    labels = [file.parts[0] if len(file.parts) > 1 else "" for file in files]
    notes.append(f"a document a file, in order of name; label: {'the subfolder' if any(labels) else 'none'}")
    if nested := [file for file in files if len(file.parts) > 2]:
        notes.append(f"only the top subfolder names the class: {nested[0]} is in {nested[0].parts[0]}")
    return Contents([file.as_posix() for file in files], texts, labels if any(labels) else None)


def _walk(root: Path, inner: Path, passed: list[Path], seen: dict[Path, Path]) -> Iterator[Path]:
    if (earlier := seen.setdefault((root / inner).resolve(), inner)) != inner:
        raise ValueError(f"{inner} and {earlier} are one folder, through a link")
    limits.check(len(inner.parts), limits.NESTING, "levels of folders")
    for path in sorted((root / inner).iterdir(), key=lambda path: path.name):
        name = path.name.lower()
        is_about = not inner.parts and name.partition(".")[0] in _ABOUT and path.is_file()
        if name.startswith(".") or name in _LITTER or is_about:
            passed.append(inner / path.name)
        elif path.is_dir():
            yield from _walk(root, inner / path.name, passed, seen)
        elif path.is_file():
            yield inner / path.name
        else:
            raise ValueError(f"{inner / path.name} is a broken link, or not a plain file")
