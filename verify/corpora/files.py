"""From a file, gzipped or not, to its lines."""

import gzip
import io
import zlib
from pathlib import Path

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


def plain_name(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def read_lines(path: Path, encoding: str | None, notes: list[str]) -> list[str]:
    """The lines without their ends. Form feeds and Unicode separators end no line, as in an editor."""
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
    limits.check(path.stat().st_size, limits.FILE_BYTES, "bytes")
    with path.open("rb") as file:  # a pipe tells no size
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
    """No other encoding is guessed: to a guess, UTF-8 with one damaged byte looks like Windows-1252."""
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
