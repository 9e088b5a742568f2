"""topic-verify tighten."""

import json
import re
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from verify.cli import bounds
from verify.cli.arguments import AsJson, Claims, parse_list


def tighten(
    claims: Claims = None,
    bound: bounds.Bound = None,
    constant: bounds.Constant = None,
    family: Annotated[str | None, typer.Option(metavar="NAME", help="Keep to single, lda or table.")] = None,
    starts: Annotated[int, typer.Option(help="Number of small random starts; larger tables get effort in step.")] = 24,
    seed: Annotated[int, typer.Option(help="Seed of the starts.")] = 0,
    out: Annotated[Path, typer.Option(metavar="PATH", help="Folder for the witnesses, or one .json file.")] = Path(
        "witnesses"
    ),
    size: Annotated[str, typer.Option(metavar="ROWS,COLUMNS", help="The largest table to search.")] = "8,8",
    as_json: AsJson = False,
) -> None:
    """Search for the model that comes closest to breaking each bound, and save it for run --model."""
    from verify.search import tightening  # slow to import

    numbers = parse_list(re.sub("[x×]", ",", size), int, "--size", "one or two whole numbers")
    largest: Any = numbers[0] if len(numbers) == 1 else tuple(numbers)
    searches = bounds.chosen_bounds(claims, bound, constant, out, "tighten")
    searches = [pair for pair in searches if any(shape.family == family for shape in pair[1].shapes)] or searches
    for _, found in searches:
        tightening.check_search(found, constant, family, starts, seed, largest)
    bounds.prepare(out)
    rows, surprised = [], False
    for claim, found in searches:
        worst = tightening.tighten(
            claim,
            found.name,
            constant=constant,
            family=family,
            starts=starts,
            seed=seed,
            size=largest,
            progress=not as_json or sys.stderr.isatty(),
        )
        worst.save(path := bounds.path_for(out, claim.name, found.name, worst.as_file()))
        rows.append(worst.to_dict() | {"file": str(path)})
        surprised |= worst.refuted and not claim.repaired_by and worst.constant >= found.constant
        if not as_json:
            print(f"{worst}\n  witness: {path}", flush=True)
    if as_json:
        print(json.dumps(rows, indent=1, allow_nan=False))
    raise typer.Exit(int(surprised))
