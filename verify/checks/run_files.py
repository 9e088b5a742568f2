"""run.json: what `run --out` stores, for `report`."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from verify.core.result import Part, Result, Verdict
from verify.output.files import folder_lock, keep_earlier, replacing
from verify.output.plain import plain
from verify.output.records import Record

NAME = "run.json"


class StoredResult(BaseModel):
    claim: str
    model: str
    twin: str | None
    seed: int
    verdict: Verdict
    expected: Verdict
    why: str
    false_alarm: float
    parts: tuple[Part, ...]
    details: dict[str, Any]

    def result(self) -> Result:
        return Result(**{name: value for name, value in self if name != "verdict"})


class RunRecord(Record):
    format_version: int = 1
    own_model: bool
    results: list[StoredResult]
    errors: list[str]

    def as_bytes(self) -> bytes:
        """Infinity is "inf", as `run --json` prints it. Pydantic's "Infinity" is still read."""
        text = json.dumps(plain(self.model_dump()), indent=1, ensure_ascii=False, allow_nan=False)
        return f"{text}\n".encode(errors="backslashreplace")


def write(
    folder: Path, arguments: Sequence[str], results: Sequence[Result], errors: list[str], own_model: bool
) -> None:
    record = RunRecord.of(arguments, own_model=own_model, results=[r.to_dict() for r in results], errors=errors)
    with folder_lock(folder), replacing(folder / NAME) as partial:
        partial.write_bytes(record.as_bytes())
        keep_earlier(folder / NAME, partial, beside=("report.html", "tables.tex"))
