"""What a sweep keeps in its store: finished cells, and trained critics of our architectures."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

from verify import provenance
from verify.claims import in_catalogue
from verify.core.claim import Claim
from verify.output.files import prepare_folder
from verify.runner.fingerprint import code_of
from verify.runner.store import Row, Store
from verify.sweeps import columns, saved_critics
from verify.sweeps.cells import Cell, Training
from verify.sweeps.columns import COLUMNS, COLUMNS_OF_FORMAT_2

FORMAT_VERSION = 1


class StoredCells:
    def __init__(self, folder: Path, claims: Mapping[str, Claim]) -> None:
        self._store, self._our_code = Store(folder / "store"), code_of()
        self._codes = {name: code_of() if in_catalogue(claim) else code_of(claim) for name, claim in claims.items()}
        marker = self._store.get("format.json", lambda path: json.loads(path.read_bytes()))
        if isinstance(marker, dict) and (version := marker.get("format_version", FORMAT_VERSION)) != FORMAT_VERSION:
            raise ValueError(
                f"{folder / 'store'} has format_version {version!r}, and this release reads {FORMAT_VERSION}"
            )

    def create(self) -> None:
        for code in set(self._codes.values()):
            prepare_folder(self._store.folder / code)
        self._store.put_row("format.json", {"format_version": FORMAT_VERSION})

    def has(self, cell: Cell) -> bool:
        """A failed cell is missing: it is tried again."""
        return self._row(cell, ".json") is not None

    def row(self, cell: Cell) -> Row:
        if (row := self._row(cell, ".json") or self._row(cell, ".failed")) is None:
            raise OSError(f"{self._store.folder / self._name(cell)}.json vanished during the sweep: repeat the command")
        return row

    def put(self, cell: Cell, measured: Row) -> Row:
        made_by = {"code": self._codes[cell.claim], "versions": provenance.versions()}
        row = dict.fromkeys(COLUMNS) | cell.columns() | measured | made_by | {"format_version": columns.FORMAT_VERSION}
        return self._store.put_row(self._name(cell) + (".json" if row["verdict"] else ".failed"), row)

    def critic(self, training: Training) -> bytes | None:
        """None if it is missing, or is anything but a whole critic of ours."""
        return self._store.get(self._critic_name(training), saved_critics.read)

    def put_critic(self, training: Training, saved: bytes) -> None:
        self._store.put(self._critic_name(training), saved)

    def _row(self, cell: Cell, suffix: str) -> Row | None:
        row = self._store.get_row(self._name(cell) + suffix, COLUMNS_OF_FORMAT_2)
        return row and dict.fromkeys(COLUMNS) | row

    def _name(self, cell: Cell) -> str:
        digest = _digest(cell.key())
        return f"{self._codes[cell.claim]}/{digest[:2]}/{digest}"

    def _critic_name(self, training: Training) -> str:
        return f"{self._our_code}/critics/{_digest(training.key())}.npz"


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:32]
