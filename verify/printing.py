"""Tables for the terminal."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import groupby
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from verify.budget import FALSE_ALARM
from verify.claims import CLAIMS
from verify.results import Result, Verdict

_LOG_WIDTH = 240  # outside a terminal, a row stays on one line
_ROOMY_WIDTH = 160
_MOST_ROWS = 60


def console() -> Console:
    result = Console(markup=False, highlight=False)
    if not result.is_terminal:
        result.width = _LOG_WIDTH
    return result


def print_verdicts(results: Sequence[Result], details: bool, own_model: bool) -> None:
    out, surprising = console(), partial(Result.surprising, own_model=own_model)
    # A narrow terminal keeps the numbers, and leaves the rest to --details.
    extras = ["bag of words", "deciding part"] if out.width >= _ROOMY_WIDTH else []
    table = _table("claim and model", "verdict", "sides [interval]", *extras)
    for claim, group in groupby(results, key=lambda result: result.claim):
        known_false = claim in CLAIMS and CLAIMS[claim].repaired_by
        table.add_row(f"{claim} (known false)" if known_false else claim, style="bold")
        for result in group:
            part, control = result.deciding_part, result.details.get("bag_of_words_risk")
            model = f"  {result.model}" + (f", twin {result.twin}" if result.twin else "")
            verdict = Text(result.verdict)
            if surprising(result):
                verdict = Text(f"{result.verdict}, EXPECTED {result.expected}", style="bold red")
            cells = ["" if control is None else f"{control.value:.3g}", part.name]
            table.add_row(model, verdict, part.sides(), *cells[: len(extras)])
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


def print_sweep(rows: Sequence[dict[str, Any]]) -> None:
    out = console()
    finished = [row for row in rows if isinstance(row["verdict"], str)]
    headline = rows[0]["claim"] == "redundancy"
    sides = ("best linear risk ± s.e.", "4ε + σ²/M") if headline else ("left side", "right side")
    table = _table("family", "ε", "M", "seed", *sides, "verdict")
    for row in finished:
        if headline:
            left, right = f"{row['best_linear_risk']:.4g} ± {row['best_linear_risk_stderr']:.2g}", f"{row['bound']:.4g}"
        else:
            left, right = ("" if math.isnan(row[side]) else f"{row[side]:.4g}" for side in ("left", "right"))
        cell = row["family"], f"{row['eps']:g}", str(row["n_landmarks"]), str(row["seed"])
        table.add_row(*cell, left, right, row["verdict"])
    if len(rows) <= _MOST_ROWS:
        _print(out, table)
    out.print(
        f"{len(rows)} cells: {_tally([row['verdict'] for row in finished] + ['failed'] * (len(rows) - len(finished)))}"
    )


def _table(*headers: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for header in headers:
        table.add_column(header, overflow="fold")
    return table


def _print(out: Console, table: Table) -> None:
    out.print(table)
    out.print()


def _tally(words: Iterable[str]) -> str:
    return ", ".join(f"{count} {word}" for word, count in Counter(words).most_common())
