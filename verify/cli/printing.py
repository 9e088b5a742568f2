"""The table that a sweep prints."""

from collections import Counter
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table

from verify.claims import CLAIMS
from verify.core.result import Verdict
from verify.output.terminal import console, plain_table
from verify.runner.store import Row
from verify.sweeps.columns import SYMBOLS, shown

_MOST_ROWS = 60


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
