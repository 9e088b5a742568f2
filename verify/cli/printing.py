"""Tables for the terminal."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import groupby

from rich.console import Console
from rich.table import Table
from rich.text import Text

from verify.claims import CLAIMS
from verify.jobs.store import Row
from verify.output.terminal import console, plain_table
from verify.sweeping.columns import SYMBOLS, shown
from verify.verdicts import Result, Verdict
from verify.verdicts.budget import FALSE_ALARM

_ROOMY_WIDTH = 160
_MOST_ROWS = 60


def print_verdicts(results: Sequence[Result], details: bool, own_model: bool) -> None:
    out, surprising = console(), partial(Result.surprising, own_model=own_model)
    # A narrow terminal keeps the numbers, and leaves the rest to --details.
    extras = ["bag of words", "deciding part"] if out.width >= _ROOMY_WIDTH else []
    table = plain_table(
        f"claim, on {results[0].model}" if own_model else "claim and model", "verdict", "sides [interval]", *extras
    )
    for claim, group in groupby(results, key=lambda result: result.claim):
        known_false = claim in CLAIMS and CLAIMS[claim].repaired_by
        title = f"{claim} (known false)" if known_false else claim
        if not own_model:  # one model needs no row of its own under each claim
            table.add_row(title, style="bold")
        for result in group:
            part, control = result.deciding_part, result.details.get("bag_of_words_risk")
            model = f"  {result.model}" + (f", twin {result.twin}" if result.twin else "")
            verdict = Text(result.verdict)
            if surprising(result):
                verdict = Text(f"{result.verdict}, EXPECTED {result.expected}", style="bold red")
            cells = ["" if control is None else f"{control.value:.3g}", part.name]
            table.add_row(title if own_model else model, verdict, part.sides(), *cells[: len(extras)])
    _print(out, table)
    for result in results:
        if details or surprising(result) or result.verdict == Verdict.INCONCLUSIVE:
            out.print(f"{result}\n", soft_wrap=True)
    if any(result.twin for result in results):
        out.print("A twin is a deliberately false statement, and is expected to be violated.")
    if any(not part.exact and part.interval for result in results for part in result.parts):
        out.print(f"All the intervals share one false-alarm budget of {FALSE_ALARM:.0%}.")
    surprises, tally = sum(map(surprising, results)), _tally(str(result.verdict) for result in results)
    if own_model:
        out.print(f"{tally}; {surprises or 'none'} violated unexpectedly")
    else:
        out.print(f"{len(results) - surprises} of {len(results)} as expected: {tally}")


def print_claims() -> None:
    out = console()
    for claim in CLAIMS.values():
        out.print(claim.name, style="bold")
        lines = [claim.statement, f"source: {claim.source}", f"assumes: {claim.assumptions}"]
        lines += [f"known to be false; repaired by {claim.repaired_by}"] * bool(claim.repaired_by)
        lines += [f"bound {bound.name}: {bound.statement}" for bound in claim.bounds]
        lines += [f"false twin {name}: {statement}" for name, statement in claim.twins.items()]
        out.print("".join(f"  {line}\n" for line in lines), soft_wrap=True)


def print_sweep(rows: Iterable[Row], axes: Sequence[str]) -> None:
    """A line for each cell of a small sweep, with these of its axes, and the tally of any sweep."""
    out, tally = console(), Counter[str]()
    table = plain_table(*(SYMBOLS.get(axis, axis) for axis in axes), "measured", "against", "verdict")
    for row in rows:
        tally[row["verdict"] or "failed"] += 1
        if row["verdict"] and tally.total() <= _MOST_ROWS:
            table.add_row(*(shown(row[axis]) for axis in axes), *_sides(row), row["verdict"])
    if tally.total() <= _MOST_ROWS:
        _print(out, table)
    out.print(f"{tally.total()} cells: {_tally(tally.elements())}")


def _sides(row: Row) -> tuple[str, str]:
    if row["bound"] is not None and row["verdict"] in (Verdict.HOLDS, Verdict.VACUOUS):
        # Not the standard error, which is 0 when every draw agrees.
        interval = f"[{row['best_linear_risk_low']:.3g}, {row['best_linear_risk_high']:.3g}]"
        risk = f"best linear risk {row['best_linear_risk']:.4g} {interval}"
        limit = CLAIMS[row["claim"]].stated(None)["headline"].wording.partition(" ≤ ")[2]
        return risk, f"{limit} = {row['bound']:.4g}"
    left, right = ("" if row[side] is None else f"{row[side]:.4g}" for side in ("left", "right"))
    return f"{row['part']}: {left}".removesuffix(": "), right


def _print(out: Console, table: Table) -> None:
    out.print(table)
    out.print()


def _tally(words: Iterable[str]) -> str:
    return ", ".join(f"{count} {word}" for word, count in Counter(words).most_common())
