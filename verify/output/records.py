"""The JSON file that describes a stored run or sweep."""

import json
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, Self

from pydantic import BaseModel, ValidationError

from verify import provenance


class Record(BaseModel):
    """A subclass gives `format_version` the default that this release reads and writes."""

    oldest_version: ClassVar[int] = 1
    format_version: int
    command: str
    versions: str

    @classmethod
    def of(cls, arguments: Sequence[str], **contents: object) -> Self:
        head = {"command": shlex.join(["topic-verify", *arguments]), "versions": provenance.versions()}
        return cls.model_validate(head | contents)

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            document = json.loads(path.read_bytes())
            version = document["format_version"]
        except (ValueError, KeyError, TypeError):
            raise ValueError(f"{path} is damaged: repeat the command that wrote it") from None
        known = cls.model_fields["format_version"].default
        if version not in range(cls.oldest_version, known + 1):
            raise ValueError(f"{path} has format_version {version!r}, and this release reads version {known}")
        try:
            return cls.model_validate(document)
        except ValidationError as error:
            place = ".".join(map(str, error.errors()[0]["loc"]))
            raise ValueError(f"{path} is damaged at {place}: repeat the command that wrote it") from None

    def as_bytes(self) -> bytes:
        return self.model_dump_json(indent=1).encode() + b"\n"
