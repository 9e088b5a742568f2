"""A matrix of topics in a CSV, NPY or NPZ file beside a model file."""

import csv
import io
import json
import math
import zipfile
import zlib
from itertools import islice
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np
from numpy.lib import format as npy

from topicsim.data import Floats

MOST_ENTRIES = 25_000_000
_LARGEST_CSV, _MOST_LINES, _LARGEST_HEADER = 256 * 2**20, 200_000, 2**14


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
    except (ValueError, EOFError, RuntimeError, TokenError, zipfile.BadZipFile, zlib.error) as error:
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
    header = io.BytesIO(file.read(_LARGEST_HEADER))
    read_header = npy.read_array_header_1_0 if npy.read_magic(header) == (1, 0) else npy.read_array_header_2_0
    shape, _, kind = read_header(header)
    if kind.kind not in "fiu":
        raise ValueError(f"it holds {kind}, and not real numbers")
    _check_size(math.prod(shape))
    file.seek(0)
    return np.asarray(npy.read_array(file, allow_pickle=False), dtype=np.float64)


def _csv(path: Path) -> Floats:
    """A row for each topic. Titles and names of words above the rows, and of topics before them, are passed over."""
    lines = _lines(path)
    separator = next((mark for mark in "\t;," if mark in lines[-1][1]), " ")
    _check_size(sum(line.count(separator) + 1 for _, line in lines) // (2 if separator == " " else 1))

    def cells(number: int, line: str) -> list[str]:
        try:
            found = next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True, strict=True))
        except csv.Error as error:
            raise ValueError(f"line {number}: {error}") from None
        return [cell.strip() for cell in found]

    start, header, ends_unnamed = 0, [""], _number(cells(*lines[-1])[0], separator) is not None
    for index, (number, line) in enumerate(lines[:-1]):
        head = cells(number, line)
        values = [_number(cell, separator) for cell in head]
        if head[-2:] == ["0", "1"] and (len(head) == 2 or (len(head) == 3 and head[0] and values[0] is None)):
            if not any(header[1:]):
                raise ValueError(f"line {number} could be a header or a topic: delete it, or write 0.0 and 1.0")
            break
        # A spreadsheet pads a title with empty cells. Where topics have names, that could be one with no numbers.
        if _is_heading(head, values) or (ends_unnamed and values[0] is None and not any(head[1:])):
            start, header = index + 1, head
        elif any(value is not None for value in values):
            break
    firsts: list[tuple[int, str]] = []
    rows: list[Floats] = []
    for number, line in lines[start:]:
        first, *rest = cells(number, line)
        while rest and not rest[-1]:
            rest.pop()
        firsts.append((number, first))
        rows.append(np.fromiter((_required(cell, separator, number) for cell in rest), np.float64))
    column = [_number(first, separator) for _, first in firsts if first]
    named = (len(header) > 1 and not header[0]) or _are_names(column, rows)
    for (number, _), row in zip(firsts, rows, strict=True):
        if len(row) != len(rows[0]):
            found, wanted = (len(each) + (not named) for each in (row, rows[0]))
            raise ValueError(f"line {number} has {found} numbers, and line {firsts[0][0]} has {wanted}")
    if named:
        return np.array(rows)
    return np.column_stack([[_required(first, separator, number) for number, first in firsts], np.array(rows)])


def _lines(path: Path) -> list[tuple[int, str]]:
    """Those that hold anything, with their numbers."""
    if path.stat().st_size > _LARGEST_CSV:
        raise ValueError(f"it is over the limit of {_LARGEST_CSV >> 20} MiB")
    with path.open("rb") as file:
        encoding = json.detect_encoding(file.read(4))
    # Only names can hold other characters than ASCII, and they are not kept.
    with path.open(encoding=encoding, errors="backslashreplace") as text:
        lines = list(enumerate(islice(text, _MOST_LINES + 1), 1))
    if len(lines) > _MOST_LINES:
        raise ValueError(f"it is over the limit of {_MOST_LINES:,} lines: give a row for each topic")
    if not (filled := [(number, line.rstrip("\n")) for number, line in lines if line.strip(',;\t\n "`')]):
        raise ValueError("it is empty")
    return filled


def _is_heading(cells: list[str], values: list[float | None]) -> bool:
    """A title or a header. A damaged topic is neither, since passing over it would change the model."""
    if len(cells) == 1:
        return values[0] is None
    # Counting is how pandas and R name columns that have no names.
    for names in (cells, cells[1:]) if values[0] is None else (cells,):
        if len(names) > 1 and any(names == [str(n + first) for n in range(len(names))] for first in (0, 1)):
            return True
    # Words differ, unlike marks for a missing value. They may be numbers, but no topic has one over 1.
    words = [cell if value is None or value > 1 else "" for cell, value in zip(cells, values, strict=True)]
    mostly_words = all(2 * len(set(part) - {""}) > len(part) for part in (words[not cells[0] :], words[1:]))
    return mostly_words and (
        not cells[0] or any(cell and v is None for cell, v in zip(cells[1:], values[1:], strict=True))
    )


def _are_names(column: list[float | None], rows: list[Floats]) -> bool:
    """Whether the first column names the topics, in words or by number."""
    if not all(value is None or value.is_integer() for value in column):
        return False
    return None in column or (any(column) and all(abs(row.sum() - 1) < 1e-3 for row in rows))


def _number(cell: str, separator: str) -> float | None:
    try:
        return float(cell if separator == "," else cell.replace(",", "."))
    except ValueError:
        return None


def _required(cell: str, separator: str, line: int) -> float:
    if (value := _number(cell, separator)) is None:
        raise ValueError(f"line {line}: {cell!r:.60} is not a number")
    return value


def _check_size(n_entries: int) -> None:
    if n_entries > MOST_ENTRIES:
        raise ValueError(f"it has about {n_entries:,} entries, over the limit of {MOST_ENTRIES:,}")
