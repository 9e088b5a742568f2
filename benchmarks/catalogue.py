"""Check every claim, search every bound, and write docs/catalogue.md."""

from pathlib import Path

from joblib import Parallel, delayed

import verify
from verify.checks.running import run_case
from verify.checks.tightening import STARTS, at_least

HEAD = """# Catalogue of verdicts

`make catalogue` writes this page. [The claims page](claims.md) has the statements, and `topic-verify run --details`
every part of every case.

## Verdicts

Each row is the deciding part of the claim's first case, at seed 0. Slack is right − left for an inequality, and what is
left of the allowed error for an identity. A probability's sides are the share of draws that fail, and δ. The last
column counts all the claim's cases, among them the false twins and faulty critics that must be violated.

| claim | case | verdict | part | sides | slack | all cases |
|---|---|---|---|---|---|---|
"""
SEARCH = f"""
## Sharpest constants

From `topic-verify tighten`, with {STARTS} starts and seed 0. The constant is the factor in front of the right side,
or 1 where there is none. Each value is reached on a model in exact arithmetic, and rounded down. It is a
**lower bound** on the true sharpest constant: the search covers small models only, and can miss the worst.

| claim | bound | statement | stated | needed, at least | outcome |
|---|---|---|---|---|---|
"""


def row(*cells):
    return "| " + " | ".join(str(cell).replace("|", r"\|").replace("*", r"\*") for cell in cells) + " |\n"


def verdict_row(claim):
    results = [run_case(case) for case in claim.cases]
    if surprises := [str(result) for result in results if not result.as_expected]:
        raise RuntimeError("\n".join(surprises))
    first, verdicts = results[0], [result.verdict for result in results]
    part = first.deciding_part
    tally = ", ".join(f"{verdicts.count(verdict)} {verdict}" for verdict in verify.Verdict if verdict in verdicts)
    return row(f"`{claim.name}`", first.model, first.verdict, part.name, part.sides(), f"{part.slack:.2g}", tally)


def search_row(claim, bound):
    worst = verify.tighten(claim, bound.name)
    outcome = "refuted" if worst.refuted else "not refuted"
    cells = f"`{claim.name}`", f"`{bound.name}`", bound.statement, f"{bound.constant:g}"
    return row(*cells, at_least(worst.sharpest_constant), outcome)


if __name__ == "__main__":
    claims, parallel = verify.CLAIMS.values(), Parallel(-1, verbose=5)
    verdicts = parallel(delayed(verdict_row)(claim) for claim in claims)
    searches = parallel(delayed(search_row)(claim, bound) for claim in claims for bound in claim.bounds)
    page = Path(__file__).parents[1] / "docs" / "catalogue.md"
    page.write_text("".join([HEAD, *verdicts, SEARCH, *searches]), "utf-8")
