"""The files that `tighten` and `prove` write."""

import json
from pathlib import Path
from typing import Any

from verify.output.files import write_bytes
from verify.problems import model_files


def labelled(document: dict[str, Any], claim: str, bound: str, constant: float | None) -> dict[str, Any]:
    """A model file that names the bound that it was found for."""
    given = {} if constant is None else {"constant": float(constant)}
    witness = {"claim": claim, "bound": bound, **given, **document.get("witness", {})}
    return {"format_version": model_files.FORMAT_VERSION, **document, "witness": witness}


def text(document: dict[str, Any]) -> str:
    lines = (f" {json.dumps(key)}: {json.dumps(value, ensure_ascii=False)}" for key, value in document.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def save(contents: str, path: str | Path) -> None:
    if Path(path).suffix.lower() != ".json":
        raise ValueError(f"path: the file is JSON, so its name must end in .json, unlike {path}")
    write_bytes(Path(path), contents.encode())
