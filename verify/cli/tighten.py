"""topic-verify tighten."""

import json
import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from verify.cli.arguments import AsJson, Claims


def tighten(
    claims: Claims = None,
    bound: Annotated[str | None, typer.Option(metavar="NAME", help="One of the claim's bounds; see list.")] = None,
    constant: Annotated[float | None, typer.Option(help="Try this constant in the place of the bound's.")] = None,
    family: Annotated[str | None, typer.Option(metavar="NAME", help="Keep to single, lda or table.")] = None,
    starts: Annotated[int, typer.Option(help="Number of random starts for each bound.")] = 24,
    seed: Annotated[int, typer.Option(help="Seed of the starts.")] = 0,
    out: Annotated[Path, typer.Option(metavar="PATH", help="Folder for the witnesses, or one .json file.")] = Path(
        "witnesses"
    ),
    as_json: AsJson = False,
) -> None:
    """Search for the model that comes closest to breaking each bound, and save it for run --model."""
    from verify.checks import tightening  # these are slow to import
    from verify.checks.checking import named_claim
    from verify.claims import CLAIMS
    from verify.output.files import prepare_folder, unused_path

    chosen = [named_claim(name) for name in dict.fromkeys(claims or [])] or [c for c in CLAIMS.values() if c.bounds]
    one_file = out.suffix.lower() == ".json"
    if len(chosen) > 1 and (one_file or bound or constant is not None):
        raise ValueError("--bound, --constant and a single --out file each need exactly one CLAIM")
    # With one file or one constant, a claim's first bound is meant.
    only_one = one_file or bound is not None or constant is not None
    searches = [
        (claim, found)
        for claim in chosen
        for found in ([tightening.find_bound(claim, bound)] if only_one or not claim.bounds else claim.bounds)
    ]
    searches = [pair for pair in searches if any(shape.family == family for shape in pair[1].shapes)] or searches
    for _, found in searches:
        tightening.check_search(found, constant, family, starts, seed)
    folder = prepare_folder(out.parent if one_file else out)
    rows, surprised = [], False
    for claim, found in searches:
        worst = tightening.tighten(
            claim,
            found.name,
            constant=constant,
            family=family,
            starts=starts,
            seed=seed,
            progress=not as_json or sys.stderr.isatty(),
        )
        name = re.sub(r"[^\w-]+", "_", f"{claim.name}-{found.name}")
        path = out if one_file else unused_path(folder / f"{name}.json", worst.as_file().encode())
        worst.save(path)
        rows.append(worst.to_dict() | {"file": str(path)})
        surprised |= worst.refuted and not claim.repaired_by and worst.constant >= found.constant
        if not as_json:
            print(f"{worst}\n  witness: {path}", flush=True)
    if as_json:
        print(json.dumps(rows, indent=1, allow_nan=False))
    raise typer.Exit(int(surprised))
