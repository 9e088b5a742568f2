"""The store that lets long work resume."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from verify import provenance
from verify.output.files import prepare_folder, write_bytes

T = TypeVar("T")
Row = dict[str, Any]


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
