"""Writing a file whole or not at all. Nothing here knows of topics, so the learner uses it too."""

import re
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

# What filelock raises if a lock is taken, or if the file system has no locks.
LOCK_ERRORS = (OSError, NotImplementedError)
_SCRATCH = re.compile(r"(?P<partial>(?P<target>.+)\.[0-9a-f]+\.partial)(?P<lock>\.lock)?")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write to, which takes the place of `path` only once it is whole."""
    with scratch_for(path) as partial:
        yield partial
        partial.replace(path)


@contextmanager
def scratch_for(path: Path) -> Iterator[Path]:
    """An unused name beside `path`, whose file is removed afterwards, or by the next writer if this one is killed."""
    with suppress(OSError):  # the write itself will say what is wrong with the folder
        _remove_abandoned(path)
    partial = path.with_name(f"{path.name}.{uuid.uuid4().hex}.partial")
    with ExitStack() as stack:
        stack.callback(_remove, _lock_of(partial))
        # Where nothing can be locked, no other writer can take the lock to remove the file either.
        with suppress(*LOCK_ERRORS):
            if path.parent.is_dir():  # filelock would make it
                stack.enter_context(FileLock(_lock_of(partial), timeout=1))
        stack.callback(_remove, partial)
        yield partial


def _remove_abandoned(path: Path) -> None:
    """A lock dies with its process, so a partial file whose lock is free has no writer."""
    for file in list(path.parent.glob("*.partial*")):
        # A file that has no lock and is not for `path` may be another program's.
        if (found := _SCRATCH.fullmatch(file.name)) and (found["lock"] or found["target"] == path.name):
            partial = file.with_name(found["partial"])
            with suppress(*LOCK_ERRORS):
                with FileLock(_lock_of(partial), timeout=0):
                    _remove(partial)
                _remove(_lock_of(partial))


def _lock_of(partial: Path) -> Path:
    return partial.with_name(f"{partial.name}.lock")


def _remove(file: Path) -> None:
    with suppress(OSError):
        file.unlink()
