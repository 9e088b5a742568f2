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
# How zip (and so .xlsx), older Office, Parquet, xz, bzip2 and PDF files start.
_NOT_TEXT = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1\x15", b"\xfd7zXZ", b"BZh91AY", b"%PDF-")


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
    text = decode(read_unpacked(path), encoding).replace("\r\r\n", "\n").replace("\r\n", "\n")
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


def read_at_most(path: Path, most: int) -> bytes:
    """Return the contents of a file, which may have `most` bytes."""
    limits.check(path.stat().st_size, most, "bytes")
    with path.open("rb") as file:  # a pipe has no size to check beforehand
        data = file.read(-1 if path.is_file() else most + 1)
    limits.check(len(data), most, "bytes")
    return data


def read_unpacked(path: Path) -> bytes:
    """Return the contents of a text file, which may be gzipped."""
    data = read_at_most(path, limits.FILE_BYTES)
    if data.startswith(_GZIP):
        most = min(max(limits.EXPANSION_FREE_BYTES, limits.EXPANSION * len(data)), limits.FILE_BYTES)
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(most + 1)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise ValueError(f"the gzip file is damaged or cut short: {error}") from None
        if len(data) > most:
            raise ValueError(f"unpacks to too many bytes: its limit is {most:,}; if it is sound, unpack it first")
    is_tar = data[257:262] == b"ustar" and b"\0" in data[:100]
    if is_tar or data.startswith(_NOT_TEXT):
        raise ValueError("this is an archive, or an Office, Parquet or PDF file: unpack it, or save it as CSV or text")
    return data


def decode(data: bytes, encoding: str | None) -> str:
    """Decode the `encoding`, or by default UTF-8, UTF-16 or UTF-32.

    No other encoding is guessed, because a guess would take UTF-8 with one damaged byte for Windows-1252.
    """
    # An early zero byte is the sign of UTF-16, but real UTF-16 has more: one for each space and each line.
    if not encoding and 0 in data[:2] and len(data) > 4 and data.count(0) == 1:
        encoding = "utf-8"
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


def titles_skipped(lines: Sequence[str], numbers: Sequence[int]) -> list[str]:
    return [f"skipped line {number} as a title: {quoted(lines[number - 1])}" for number in numbers]


def filled_lines(lines: Sequence[str], notes: list[str], noun: str = "blank line", advice: str = "") -> list[int]:
    """Return the numbers of the lines that are not blank, and note the blank ones."""
    blank = [number for number, line in enumerate(lines, 1) if not line.strip()]
    notes += [note + advice for note in skipped(blank, noun)]
    return [number for number, line in enumerate(lines, 1) if line.strip()]
