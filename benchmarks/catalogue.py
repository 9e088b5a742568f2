"""Check every claim, decide or search every bound, and rewrite the last two tables of docs/claims.md.

Given names of claims, it measures only those, and keeps the other rows.
"""

import re
import sys
from pathlib import Path

from sklearn.utils.parallel import Parallel, delayed

import verify
from verify.proving.prove import standing
from verify.search.tighten import at_least
from verify.suite import run_case

PAGE = Path(__file__).parents[1] / "docs" / "claims.md"
VERDICTS = "| claim | case | verdict | part | sides | all cases |"
BOUNDS = "| claim | bound | statement | stated | sharpest | outcome |"


def row(*cells):
    return "| " + " | ".join(str(cell).replace("|", r"\|").replace("*", r"\*") for cell in cells) + " |\n"


def verdict_rows(claim):
    results = [run_case(case) for case in claim.cases]
    if surprises := [str(result) for result in results if not result.as_expected]:
        raise RuntimeError("\n".join(surprises))
    first, verdicts = results[0], [result.verdict for result in results]
    part = first.deciding_part
    tally = ", ".join(f"{verdicts.count(verdict)} {verdict}" for verdict in verify.Verdict if verdict in verdicts)
    return row(f"`{claim.name}`", first.model, first.verdict, part.name, part.sides(), tally)


def bound_row(claim, bound):
    cells = f"`{claim.name}`", f"`{bound.name}`", bound.statement, f"{bound.constant:g}"
    proof, worst = verify.prove(claim, bound.name), verify.tighten(claim, bound.name)
    if worst.refuted and not claim.repaired_by:
        raise RuntimeError(str(worst))
    sharpest = f"≥ {at_least(worst.sharpest_constant)}"
    if proof.sharpest_interval:
        low, high = proof.sharpest_interval
        sharpest = high if low == high else f"{at_least(max(float(low), worst.sharpest_constant))} to {float(high):g}"
    return row(*cells, sharpest, "refuted" if worst.refuted else standing(bound))


def bound_rows(claim):
    return "".join(bound_row(claim, bound) for bound in claim.bounds)


def with_rows(page, header, fresh):
    """The table under `header`, in the catalogue's order, with `fresh` rows for some claims."""
    table = re.search(rf"{re.escape(header)}\n.*\n((?:\|.*\n)*)", page)
    kept = {name: "".join(re.findall(rf"^\| `{name}` \|.*\n", table[1], re.MULTILINE)) for name in verify.CLAIMS}
    return page[: table.start(1)] + "".join((kept | fresh).values()) + page[table.end(1) :]


if __name__ == "__main__":
    names = sys.argv[1:] or list(verify.CLAIMS)
    for header, rows in ((VERDICTS, verdict_rows), (BOUNDS, bound_rows)):
        fresh = Parallel(-1, verbose=5)(delayed(rows)(verify.CLAIMS[name]) for name in names)
        PAGE.write_text(with_rows(PAGE.read_text("utf-8"), header, dict(zip(names, fresh, strict=True))), "utf-8")
