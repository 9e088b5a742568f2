"""Files of results: publishing them without losing earlier ones, storing work to resume, and naming a bad file."""

import hashlib
import json
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

from filelock import FileLock

from topicsim.replacing import LOCK_ERRORS, scratch_for
from topicsim.replacing import replacing as replacing
from verify import provenance
from verify.output.plain import Plain

if TYPE_CHECKING:
    import pandas as pd

T = TypeVar("T")
Row = dict[str, Any]
# What `topic-verify report` makes from a folder's results.
REPORT_FILES = ("report.html", "tables.tex")


def prepare_folder(out: str | Path) -> Path:
    """Make the folder and prove it writable, before the long work starts."""
    folder = Path(out)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # Not with tempfile, which on Windows takes a refusal for a name in use, and tries billions more.
        with scratch_for(folder / "probe") as probe:
            probe.touch(exist_ok=False)
    except OSError as error:
        raise ValueError(f"out: cannot write into the folder {folder}: {error.strerror}") from error
    return folder


def prepare_results_folder(out: str | Path) -> Path:
    """Make a folder to `publish` into, and prove that it can be written and locked."""
    with folder_lock(folder := prepare_folder(out)):
        return folder


def unused_path(path: Path, contents: bytes) -> Path:
    """`path`, or a numbered name beside it if it holds something else."""
    names = chain([path], (path.with_stem(f"{path.stem}-{n}") for n in count(2)))
    return next(name for name in names if not name.exists() or name.read_bytes() == contents)


def write_bytes(path: Path, contents: bytes) -> None:
    """Write the file whole or not at all."""
    with _new_file(path) as partial:
        partial.write_bytes(contents)


@contextmanager
def _new_file(path: Path) -> Iterator[Path]:
    try:
        with replacing(path) as partial:
            yield partial
    except OSError as error:  # the error of a full disk does not name the file
        raise OSError(f"cannot write {path}: {error.strerror or error}") from error


def write_table(table: "pd.DataFrame", path: Path) -> None:
    write_bytes(path, str(table.to_csv(index=False, lineterminator="\n")).encode())


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def folder_lock(folder: Path) -> Iterator[None]:
    """Held while a folder's results are replaced or read together. The lock is released if its process dies."""
    with ExitStack() as stack:
        try:
            # Try a lock that nobody holds first: some versions of filelock wait for ever where locks do not work.
            with scratch_for(folder / "probe") as probe, FileLock(probe, timeout=0):
                stack.enter_context(FileLock(folder / ".lock"))
        except LOCK_ERRORS as error:
            cause = getattr(error, "strerror", None) or "its file system has no locks"
            raise ValueError(f"cannot lock {folder / '.lock'}: {cause}; use another folder") from error
        yield


def publish(
    path: Path,
    write: Callable[[Path], object],
    companions: Iterable[str],
    write_companions: Callable[[], object] | None = None,
    recorded_checksum: Callable[[], str | None] | None = None,
) -> None:
    """Put a command's results into their folder. Different results that were there move to a new folder earlier-N.

    Parameters
    ----------
    path
        The main file, such as results.csv. Results differ if this file does.
    write
        Writes the main file's contents to the path that it is given.
    companions
        The names of the files that belong with the main one, such as its plots. They move with it.
    write_companions
        Called once the main file is in place, while the folder is still locked.
    recorded_checksum
        If the main file has been deleted, this says what checksum it had, or None if there never was one.
        Its companions then cannot pass for those of other results.
    """
    with folder_lock(path.parent):
        with _new_file(path) as partial:
            write(partial)
            earlier = checksum(path) if path.exists() else recorded_checksum and recorded_checksum()
            if earlier and earlier != checksum(partial):
                _archive(path.parent, [path.name, *companions])
        if write_companions:
            write_companions()


def _archive(folder: Path, names: Iterable[str]) -> None:
    archive = next(path for n in count(1) if not (path := folder / f"earlier-{n}").exists())
    archive.mkdir()
    for name in names:
        if (folder / name).exists():
            (folder / name).rename(archive / name)


def check_format_version(version: object, newest: int, oldest: int = 1) -> None:
    """Refuse a file of a version that this release cannot read. Call it inside `errors_name_file`.

    >>> check_format_version(5, newest=4, oldest=2)
    Traceback (most recent call last):
    ValueError: format_version is 5, and this release reads versions 2 to 4
    """
    if version not in range(oldest, newest + 1):
        known = f"version {newest}" if oldest == newest else f"versions {oldest} to {newest}"
        advice = ": write it without quotes" if isinstance(version, str) else ""
        raise ValueError(f"format_version is {version!r:.40}, and this release reads {known}{advice}")


def text_of(data: bytes, errors: str = "strict") -> str:
    """Decode a text file that is UTF-8, 16 or 32, with or without a byte-order mark."""
    return data.decode(json.detect_encoding(data), errors)


@contextmanager
def errors_name_file(path: Path | str) -> Iterator[None]:
    """Turn an error in reading this file into a ValueError whose message starts with the file's name."""
    try:
        yield
    except UnicodeDecodeError as error:
        line, kind = error.object.count(b"\n", 0, error.start) + 1, error.encoding.upper().replace("CHARMAP", "valid")
        raise ValueError(f"{path}: line {line} is not {kind} text: save the file as UTF-8") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    except OSError as error:
        raise ValueError(f"{path}: cannot be read: {error.strerror or error}") from None
    except RecursionError:
        raise ValueError(f"{path}: its lists are nested too deeply") from None
    except MemoryError:
        raise ValueError(f"{path}: too large for the memory available") from None


@dataclass(frozen=True)
class Record(Plain):
    """The JSON file that says which command and which code made a folder's results. Subclasses add fields."""

    NEWEST_VERSION: ClassVar[int] = 1
    OLDEST_VERSION: ClassVar[int] = 1

    format_version: int
    command: str
    versions: str

    @classmethod
    def of(cls, arguments: Sequence[str], **fields: Any) -> Self:
        return cls(cls.NEWEST_VERSION, shlex.join(["topic-verify", *arguments]), provenance.versions(), **fields)

    @classmethod
    def read(cls, path: Path) -> Self:
        from pydantic import TypeAdapter, ValidationError  # slow to import

        try:
            document = json.loads(path.read_bytes())
            version = document["format_version"]
        except (ValueError, KeyError, TypeError):
            raise ValueError(f"{path} is damaged: repeat the command that wrote it") from None
        with errors_name_file(path):
            check_format_version(version, cls.NEWEST_VERSION, cls.OLDEST_VERSION)
        try:
            return TypeAdapter(cls).validate_python(document)
        except ValidationError as error:
            place = ".".join(map(str, error.errors()[0]["loc"]))
            raise ValueError(f"{path} is damaged at {place}: repeat the command that wrote it") from None

    def as_bytes(self) -> bytes:
        text = json.dumps(self.to_dict(), indent=1, ensure_ascii=False, allow_nan=False)
        return f"{text}\n".encode(errors="backslashreplace")


@dataclass(frozen=True)
class Store:
    """Finished work, with a file for each piece, so that a sweep, a recovery or a study can resume.

    A file appears whole or not at all, and its name fixes its contents. So commands can share a store with no lock,
    also over NFS, and a damaged file costs one piece of work. The name of `folder` should be a digest of the code
    that fills it, so that changed code reuses nothing.
    """

    folder: Path

    def prepare(self) -> None:
        """Refuse, before any work is done, a store that cannot be written or whose name no longer fits the code."""
        if provenance.source_digest() != provenance.LOADED_SOURCE:
            raise ValueError("topic-verify's source has changed since it was imported: restart Python")
        prepare_folder(self.folder)

    def get(self, name: str, read: Callable[[Path], T]) -> T | None:
        """None if the file is missing, or if `read` finds it damaged."""
        try:
            return read(self.folder / name)
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return None

    def put(self, name: str, contents: bytes) -> None:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_bytes(self.folder / name, contents)

    def get_row(self, name: str, columns: tuple[str, ...]) -> Row | None:
        row = self.get(name, lambda path: json.loads(path.read_bytes()))
        return row if isinstance(row, dict) and tuple(row)[: len(columns)] == columns else None

    def put_row(self, name: str, row: Row) -> None:
        self.put(name, json.dumps(row, separators=(",", ":")).encode())
