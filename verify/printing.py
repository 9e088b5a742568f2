"""Tables for the terminal."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from verify.claims import CLAIMS
from verify.results import Result

_LOG_WIDTH = 240  # outside a terminal, a row stays on one line
_ROOMY_WIDTH = 160
_MOST_ROWS = 60


def console() -> Console:
    result = Console(markup=False, highlight=False)
    if not result.is_terminal:
        result.width = _LOG_WIDTH
    return result


def print_verdicts(results: Sequence[Result], details: bool) -> None:
    out = console()
    # A narrow terminal keeps the numbers, and leaves the rest to --details.
    extras = ["bag of words", "deciding part"] if out.width >= _ROOMY_WIDTH else []
    table = _table("claim and model", "verdict", "sides [99.99% interval]", *extras)
    for claim, group in groupby(results, key=lambda result: result.claim):
        table.add_row(claim, style="bold")
        for result in group:
            part, control = result.deciding_part, result.details.get("bag_of_words_risk")
            model = f"  {result.model}" + (f", twin {result.twin}" if result.twin else "")
            verdict = Text(result.verdict)
            if not result.as_expected:
                verdict = Text(f"{result.verdict}, EXPECTED {result.expected}", style="bold red")
            cells = ["" if control is None else f"{control.value:.3g}", part.name]
            table.add_row(model, verdict, part.sides(), *cells[: len(extras)])
    _print(out, table)
    for result in results:
        if details or not result.as_expected:
            out.print(f"{result}\n", soft_wrap=True)
    if any(result.twin for result in results):
        out.print("A twin is a deliberately false statement, and is expected to be violated.")
    as_expected = sum(result.as_expected for result in results)
    out.print(f"{as_expected} of {len(results)} as expected: {_tally(str(result.verdict) for result in results)}")


def print_claims() -> None:
    out = console()
    for claim in CLAIMS.values():
        out.print(claim.name, style="bold")
        lines = [claim.statement, f"source: {claim.source}"]
        lines += [f"false twin {name}: {statement}" for name, statement in claim.twins.items()]
        out.print("".join(f"  {line}\n" for line in lines), soft_wrap=True)


def print_sweep(rows: Sequence[dict[str, Any]]) -> None:
    out = console()
    finished = [row for row in rows if isinstance(row["verdict"], str)]
    table = _table("family", "ε", "M", "seed", "best linear risk ± s.e.", "4ε + σ²/M", "verdict")
    for row in finished:
        risk = f"{row['best_linear_risk']:.4g} ± {row['best_linear_risk_stderr']:.2g}"
        table.add_row(
            row["family"],
            f"{row['eps']:g}",
            str(row["n_landmarks"]),
            str(row["seed"]),
            risk,
            f"{row['bound']:.4g}",
            row["verdict"],
        )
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
