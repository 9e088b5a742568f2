"""run.json: what `run --out` stores, for `report`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from verify.output.files import folder_lock, keep_earlier, replacing
from verify.output.records import Record
from verify.verdicts import Part, Result, Verdict

NAME = "run.json"


class StoredResult(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="strings")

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
    model_config = ConfigDict(ser_json_inf_nan="strings")

    format_version: int = 1
    own_model: bool
    results: list[StoredResult]
    errors: list[str]


def write(
    folder: Path, arguments: Sequence[str], results: Sequence[Result], errors: list[str], own_model: bool
) -> None:
    record = RunRecord.of(arguments, own_model=own_model, results=[r.to_dict() for r in results], errors=errors)
    with folder_lock(folder), replacing(folder / NAME) as partial:
        partial.write_bytes(record.as_bytes())
        keep_earlier(folder / NAME, partial, beside=("report.html", "tables.tex"))
