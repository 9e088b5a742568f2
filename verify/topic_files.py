"""A matrix of topics in a CSV, NPY or NPZ file beside a model file."""

import csv
import json
import math
import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np
from numpy.lib import format as npy

from topicsim.data import Floats

MOST_ENTRIES = 25_000_000
_LARGEST_CSV = 256 * 2**20


def read_topics(folder: Path, name: str) -> Floats:
    if Path(name).is_absolute() or ".." in Path(name).parts:
        raise ValueError(f"topics: {name} must be in the model file's folder, or under it")
    path = folder / name
    reader = {".csv": _csv, ".tsv": _csv, ".txt": _csv, ".npy": _npy, ".npz": _npz}.get(path.suffix.lower())
    if reader is None:
        raise ValueError(f"topics: {name!r:.60} is neither a list of rows nor a .csv, .npy or .npz file")
    try:
        return reader(path)
    except OSError as error:
        raise ValueError(f"topics: {name}: {error.strerror}") from error
    except (ValueError, EOFError, RuntimeError, TokenError, csv.Error, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"topics: {name}: {error}") from error


def _npy(path: Path) -> Floats:
    with path.open("rb") as file:
        return _array(file)


def _npz(path: Path) -> Floats:
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
        if "topics.npy" not in names and len(names) != 1:
            raise ValueError(f"it holds {len(names)} arrays, and none is named topics")
        with archive.open("topics.npy" if "topics.npy" in names else names[0]) as file:
            return _array(file)


def _array(file: IO[bytes]) -> Floats:
    """The header is checked first, since reading allocates whatever it declares."""
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, kind = read_header(file)
    if kind.kind not in "fiu":
        raise ValueError(f"it holds {kind}, and not real numbers")
    _check_size(math.prod(shape))
    file.seek(0)
    return np.asarray(npy.read_array(file, allow_pickle=False), dtype=np.float64)


def _csv(path: Path) -> Floats:
    """A row for each topic. Names of words above the rows, and of topics before them, are passed over."""
    if path.stat().st_size > _LARGEST_CSV:
        raise ValueError(f"it is over the limit of {_LARGEST_CSV >> 20} MiB")
    with path.open("rb") as file:
        encoding = json.detect_encoding(file.read(4))
    # Only names can hold other characters than ASCII, and they are not kept.
    text = path.read_text(encoding, errors="replace")
    _check_size(sum(map(text.count, ",;\t \n")) // 2)
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip(',;\t "')]
    if not lines:
        raise ValueError("it is empty")
    separator = next((mark for mark in "\t;," if mark in lines[-1][1]), " ")

    def cells(line: str) -> list[str]:
        return next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True, strict=True))

    head = cells(lines[0][1])
    # Counting from 0 is how pandas names columns that have no names.
    numbered = head == [str(column) for column in range(len(head))]
    if numbered and len(head) == 2:
        raise ValueError("line 1 could be a header or a topic: delete it, or write it as 0.0 and 1.0")
    named_rows = not head[0].strip() or not _is_number(cells(lines[-1][1])[0], separator)
    # A vocabulary may hold numbers, but no topic has one over 1.
    words = [cell for cell in head[named_rows:] if not _is_number(cell, separator) or _number(cell, separator) > 1]
    has_header = not head[0].strip() or (numbered and len(head) > 2) or 2 * len(words) > len(head) - named_rows
    rows: list[Floats] = []
    for number, line in lines[has_header and len(lines) > 1 :]:
        values = cells(line)[named_rows:]
        if rows and len(values) != len(rows[0]):
            raise ValueError(f"line {number} has {len(values)} numbers, and the first row has {len(rows[0])}")
        try:
            rows.append(np.array([_number(value, separator) for value in values]))
        except ValueError as error:
            raise ValueError(f"line {number}: {error!s:.100}") from None
    return np.array(rows)


def _number(cell: str, separator: str) -> float:
    return float(cell if separator == "," else cell.replace(",", "."))


def _is_number(cell: str, separator: str) -> bool:
    try:
        return math.isfinite(_number(cell, separator))
    except ValueError:
        return False


def _check_size(n_entries: int) -> None:
    if n_entries > MOST_ENTRIES:
        raise ValueError(f"it has about {n_entries:,} entries, over the limit of {MOST_ENTRIES:,}")
