"""What the readers of all formats share: a file's lines, the result of reading, and the wording of notes."""

import gzip
import io
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from topicsim.data import Counts
from verify.corpora import limits
from verify.output.files import text_of

_GZIP = b"\x1f\x8b"
_ARCHIVES = {
    b"PK\x03\x04": "a zip archive or a workbook: unpack it, or save it as CSV",
    b"\xd0\xcf\x11\xe0": "an Office file: save it as CSV",
    b"PAR1\x15": "a Parquet file: save it as CSV",
    b"\xfd7zXZ": "an xz archive: unpack it, or use gzip",
    b"BZh91AY": "a bzip2 archive: unpack it, or use gzip",
    b"%PDF-": "a PDF file: extract its text",
}


@dataclass
class Contents:
    """What the reader of a format found: either texts, or counts with their words. Labels are as spelt in the file."""

    sources: Sequence[int | str]
    texts: list[str] | None = None
    labels: list[str] | None = None
    counts: Counts | None = None
    words: tuple[str, ...] = ()


def plain_name(path: Path) -> Path:
    """The path without the suffix .gz."""
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def read_lines(path: Path, encoding: str | None, notes: list[str]) -> list[str]:
    """Return the lines without their ends. As in an editor, form feeds and Unicode separators do not end a line."""
    text = decode(read_bytes(path), encoding).replace("\r\r\n", "\n").replace("\r\n", "\n")
    if 0 < text.count("\r") < text.count("\n"):
        line = text.count("\n", 0, text.index("\r")) + 1
        notes.append(f"read a carriage return inside a line as a space (first on line {line})")
        text = text.replace("\r", " ")
    limits.check(text.count("\n") + text.count("\r"), limits.LINES, "lines")
    lines = text.replace("\r", "\n").split("\n")
    if not lines[-1]:
        lines.pop()
    if max(map(len, lines), default=0) > limits.FIELD_CHARACTERS:
        line = next(n for n, line in enumerate(lines, 1) if len(line) > limits.FIELD_CHARACTERS)
        raise ValueError(f"line {line} is too long: the limit is {limits.FIELD_CHARACTERS:,} characters")
    return lines


def read_bytes(path: Path) -> bytes:
    """Return the file's contents, unpacked if it is gzipped. Other archives are refused by name."""
    limits.check(path.stat().st_size, limits.FILE_BYTES, "bytes")
    with path.open("rb") as file:  # a pipe has no size to check beforehand
        data = file.read(-1 if path.is_file() else limits.FILE_BYTES + 1)
    limits.check(len(data), limits.FILE_BYTES, "bytes")
    if data.startswith(_GZIP):
        most = min(max(limits.EXPANSION_FREE_BYTES, limits.EXPANSION * len(data)), limits.FILE_BYTES)
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(most + 1)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise ValueError(f"the gzip file is damaged or cut short: {error}") from None
        if len(data) > most:
            raise ValueError(f"unpacks to too many bytes: its limit is {most:,}; if it is sound, unpack it first")
    for start, kind in _ARCHIVES.items():
        if data.startswith(start):
            raise ValueError(f"this is {kind}")
    if data[257:262] == b"ustar" and b"\0" in data[:100]:
        raise ValueError("this is a tar archive: unpack it")
    return data


def decode(data: bytes, encoding: str | None) -> str:
    """Decode the `encoding`, or by default UTF-8, UTF-16 or UTF-32.

    No other encoding is guessed, because a guess would take UTF-8 with one damaged byte for Windows-1252.
    """
    try:
        text = data.decode(encoding) if encoding else text_of(data)
    except LookupError:
        raise ValueError(f"--encoding: {encoding!r} is not a text encoding") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"line {line} is not {(encoding or error.encoding).upper()} text (byte {error.object[error.start]:#x}): "
            "mend it, or if the whole file has another encoding, name it, such as --encoding windows-1252"
        ) from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise ValueError(f"line {line} has a zero byte: this is not text, or it needs --encoding, such as utf-16-le")
    return text.removeprefix("\ufeff")


# The wording of notes and errors.

_MOST_LISTED = 5


def amount(number: int, noun: str) -> str:
    """A number with its noun, such as "1 word" or "2 classes"."""
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"


def listed(items: Sequence[object]) -> str:
    return ", ".join(map(str, items[:_MOST_LISTED])) + (", …" if len(items) > _MOST_LISTED else "")


def quoted(text: str) -> str:
    return repr(text if len(text) <= 40 else f"{text[:39]}…")


def places(sources: Sequence[int | str], unit: str = "line") -> str:
    """Where some documents are, such as "lines 3, 4", or the names of their files."""
    return listed(sources) if isinstance(sources[0], str) else f"{unit}{'s' * (len(sources) > 1)} {listed(sources)}"


def skipped(lines: Sequence[int], noun: str) -> list[str]:
    """A list with the note that these lines were skipped, or an empty list if there are none."""
    return [f"skipped {amount(len(lines), noun)} ({places(lines)})"] if lines else []


def filled_lines(lines: Sequence[str], notes: list[str], start: int = 0) -> list[int]:
    """Return the numbers of the lines after the first `start` that are not blank, and note the blank ones."""
    notes += skipped([number for number, line in enumerate(lines, 1) if not line.strip()], "blank line")
    return [number for number, line in enumerate(lines, 1) if number > start and line.strip()]
