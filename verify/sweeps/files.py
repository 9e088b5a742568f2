"""Sweep files: a grid's axes in TOML. Reading one runs no code."""

from difflib import get_close_matches
from pathlib import Path
from typing import Any

from verify.output.files import naming
from verify.problems.toml_files import read_toml
from verify.sweeps.grid import KEYS
from verify.sweeps.problem_axes import is_file_name

FORMAT_VERSION = 1


def read_axes(path: Path) -> dict[str, Any]:
    """The file's keys, which `Grid` then checks as it does arguments and flags."""
    with naming(path):
        axes = _check_keys(read_toml(path))
    return axes | {key: _beside(path, axes[key]) for key in ("model", "problems") if key in axes}


def _beside(path: Path, given: Any) -> Any:
    """A model file is named from the sweep file's folder."""
    if isinstance(given, dict):
        return {name: _beside(path, value) for name, value in given.items()}
    if isinstance(given, list):
        return [_beside(path, value) for value in given]
    return path.parent / given if is_file_name(given) else given


def _check_keys(document: dict[str, Any]) -> dict[str, Any]:
    if (version := document.pop("format_version", FORMAT_VERSION)) != FORMAT_VERSION:
        advice = ": write it without quotes" if isinstance(version, str) else ""
        raise ValueError(f"format_version is {version!r}, and this release reads version {FORMAT_VERSION}{advice}")
    for key in document:
        if key not in KEYS:
            close = get_close_matches(key.lower(), KEYS, n=1)
            advice = f"did you mean {close[0]!r}?" if close else f"the keys are {', '.join(KEYS)}"
            raise ValueError(f"{key!r} is not a key of a sweep file; {advice}")
    for table in ("critic_grid", "problems"):
        inside = document[table] if isinstance(document.get(table), dict) else {}
        if strays := [key for key in inside if key in KEYS and key != "loss"]:
            raise ValueError(f"{strays[0]} stands under [{table}], and so belongs to it: move it above that line")
    claims = document.get("claim", [])
    for name in claims if isinstance(claims, list) else [claims]:
        if isinstance(name, str) and ":" in name:
            raise ValueError(f"a file never imports code: give your own claim as --claim {name}")
    return document
