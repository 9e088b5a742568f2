"""Finished cells and trained critics, a file each, in a folder for each version of the code.

A file appears whole or not at all, and its name fixes its contents. So sweeps may share a store with no
lock, also over NFS, and a damaged file costs one cell.
"""

import hashlib
import json
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from verify import provenance
from verify.claims.claim import Claim
from verify.outputs import write_bytes
from verify.sweeping import columns
from verify.sweeping.cells import Cell, Training
from verify.sweeping.columns import COLUMNS, Row
from verify.sweeping.fingerprint import code_of

FORMAT_VERSION = 1


class Store:
    def __init__(self, folder: Path, claims: Mapping[str, Claim]) -> None:
        self._root = folder / "store"
        self._our_code, self._codes = code_of(), {name: code_of(claim) for name, claim in claims.items()}
        version = FORMAT_VERSION
        with suppress(FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
            version = json.loads((self._root / "format.json").read_bytes())["format_version"]
        if version != FORMAT_VERSION:
            raise ValueError(f"{self._root} has format_version {version!r}, and this release reads {FORMAT_VERSION}")

    def create(self) -> None:
        _write(self._root / "format.json", json.dumps({"format_version": FORMAT_VERSION}).encode())

    def has(self, cell: Cell) -> bool:
        """A failed cell is missing: it is tried again."""
        return _read_row(self._cell_path(cell, ".json")) is not None

    def row(self, cell: Cell) -> Row:
        row = _read_row(self._cell_path(cell, ".json")) or _read_row(self._cell_path(cell, ".failed"))
        if row is None:
            raise OSError(f"{self._cell_path(cell, '.json')} vanished during the sweep: repeat the command")
        return row

    def put(self, cell: Cell, measured: Row) -> Row:
        made_by = {"code": self._codes[cell.claim], "versions": provenance.versions()}
        row = dict.fromkeys(COLUMNS) | cell.columns() | measured | made_by | {"format_version": columns.FORMAT_VERSION}
        text = json.dumps(row, separators=(",", ":"))
        _write(self._cell_path(cell, ".json" if row["verdict"] else ".failed"), text.encode())
        return row

    def has_critic(self, training: Training) -> bool:
        try:
            with zipfile.ZipFile(self._critic_path(training)) as archive:
                return archive.testzip() is None
        except (FileNotFoundError, zipfile.BadZipFile):
            return False

    def critic(self, training: Training) -> bytes:
        return self._critic_path(training).read_bytes()

    def put_critic(self, training: Training, saved: bytes) -> None:
        _write(self._critic_path(training), saved)

    def _cell_path(self, cell: Cell, suffix: str) -> Path:
        name = _name(cell.identity())
        return self._root.joinpath(self._codes[cell.claim], name[:2], name + suffix)

    def _critic_path(self, training: Training) -> Path:
        return self._root.joinpath(self._our_code, "critics", f"{_name(training.identity())}.npz")


def _name(identity: str) -> str:
    return hashlib.sha256(identity.encode()).hexdigest()[:32]


def _read_row(path: Path) -> Row | None:
    try:
        row = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    return row if isinstance(row, dict) and tuple(row) == COLUMNS else None


def _write(path: Path, contents: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_bytes(path, contents)
