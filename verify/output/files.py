"""Writing results without losing any, and what the readers of files share."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from topicsim.replacing import LOCK_ERRORS, scratch_for
from topicsim.replacing import replacing as replacing

if TYPE_CHECKING:
    import pandas as pd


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
    """The same for a command that ends by taking the `folder_lock`."""
    with folder_lock(folder := prepare_folder(out)):
        return folder


def unused_path(path: Path, contents: bytes) -> Path:
    """`path`, or a numbered name beside it if it holds something else."""
    names = chain([path], (path.with_stem(f"{path.stem}-{n}") for n in count(2)))
    return next(name for name in names if not name.exists() or name.read_bytes() == contents)


def write_bytes(path: Path, contents: bytes) -> None:
    try:
        with replacing(path) as partial:
            partial.write_bytes(contents)
    except OSError as error:  # a full disk names no file
        raise OSError(f"cannot write {path}: {error.strerror}") from error


def write_table(table: "pd.DataFrame", path: Path) -> None:
    write_bytes(path, str(table.to_csv(index=False, lineterminator="\n")).encode())


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def folder_lock(folder: Path) -> Iterator[None]:
    """Held while a folder's results are replaced or read together. It dies with its process."""
    with ExitStack() as stack:
        try:
            # An unused name first, since some versions of filelock wait for ever where nothing can be locked.
            with scratch_for(folder / "probe") as probe, FileLock(probe, timeout=0):
                stack.enter_context(FileLock(folder / ".lock"))
        except LOCK_ERRORS as error:
            cause = getattr(error, "strerror", None) or "its file system has no locks"
            raise ValueError(f"cannot lock {folder / '.lock'}: {cause}; use another folder") from error
        yield


def keep_earlier(path: Path, successor: Path, beside: Iterable[str] = ()) -> None:
    """If `path` differs from its `successor`, move it and the files `beside` it to a new folder earlier-N."""
    if not path.exists() or checksum(path) == checksum(successor):
        return
    archive = next(folder for n in count(1) if not (folder := path.with_name(f"earlier-{n}")).exists())
    archive.mkdir()
    for name in (path.name, *beside):
        if path.with_name(name).exists():
            path.with_name(name).rename(archive / name)


def text_of(data: bytes, errors: str = "strict") -> str:
    """A model, sweep or topic file: UTF-8, 16 or 32, with or without a byte-order mark."""
    return data.decode(json.detect_encoding(data), errors)


@contextmanager
def naming(path: Path | str) -> Iterator[None]:
    """Whatever goes wrong inside is said of this file."""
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
