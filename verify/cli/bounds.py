"""What prove and tighten share: which bounds are meant, and where their files go."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from verify.core.claim import Claim
    from verify.core.statement import Statement

Bound = Annotated[str | None, typer.Option(metavar="NAME", help="One of the claim's bounds; see list.")]
Constant = Annotated[float | None, typer.Option(help="Try this constant in the place of the bound's.")]


def chosen_bounds(
    names: list[str] | None, bound: str | None, constant: float | None, out: Path | None, verb: str
) -> list[tuple["Claim", "Statement"]]:
    from verify.checking import named_claim  # these are slow to import
    from verify.claims import CLAIMS
    from verify.search.tightening import check_constant, find_bound

    check_constant(constant)
    chosen = [named_claim(name) for name in dict.fromkeys(names or [])] or [c for c in CLAIMS.values() if c.bounds]
    # With one file or one constant, a claim's first bound is meant.
    only_one = _is_file(out) or bound is not None or constant is not None
    if len(chosen) > 1 and only_one:
        raise ValueError("--bound, --constant and a single --out file each need exactly one CLAIM")
    return [
        (claim, found)
        for claim in chosen
        for found in ([find_bound(claim, bound, verb)] if only_one or not claim.bounds else claim.bounds)
    ]


def prepare(out: Path) -> None:
    from verify.output.files import prepare_folder

    prepare_folder(out.parent if _is_file(out) else out)


def path_for(out: Path, claim: str, bound: str, contents: str) -> Path:
    """In a folder, an earlier file with other contents is kept."""
    from verify.output.files import unused_path

    name = re.sub(r"[^\w-]+", "_", f"{claim}-{bound}")
    return out if _is_file(out) else unused_path(out / f"{name}.json", contents.encode())


def _is_file(out: Path | None) -> bool:
    return out is not None and out.suffix.lower() == ".json"
