"""The report on a run."""

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from verify.core.intervals import FALSE_ALARM
from verify.core.result import Result, Verdict
from verify.output.style import BLUE, GREY, ORANGE, RED, panels, shared_legend
from verify.reports.formats import Listing, Report
from verify.suite import RunRecord

_VERDICT_LOOKS = {
    Verdict.HOLDS: (BLUE, "o"),
    Verdict.VACUOUS: (GREY, "s"),
    Verdict.INCONCLUSIVE: (ORANGE, "D"),
    Verdict.VIOLATED: (RED, "x"),
}


def run_report(folder: Path) -> Report:
    record = RunRecord.read(folder / RunRecord.FILE)
    results = record.results
    surprises = [result for result in results if result.surprising(record.own_model)]
    summary = (
        f"{len(results)} checks, {len(surprises) or 'none'} with an unexpected verdict. "
        f"The intervals share one false-alarm budget of {FALSE_ALARM:.0%}."
    )
    faults = [
        Listing("Failed checks", "", ["error"], [[error] for error in record.errors]),
        _verdict_listing("Unexpected verdicts", surprises, record.own_model),
    ]
    remarks = ["A twin is a deliberately false statement, and is expected to be violated."]
    remarks = remarks * any(result.twin for result in results)
    if record.own_model or ":" in record.command.partition(" --")[0]:
        remarks.append("Your own files may have changed since: a report does not read them.")
    tally = Counter([*(str(result.verdict) for result in results), *["failed"] * len(record.errors)])
    listings = [_verdict_listing("Verdicts", results, record.own_model), _slope_listing(results)]
    return Report("Run", record, tally, summary, faults, _draw_sides(results), listings, remarks)


def _model(result: Result) -> str:
    return result.model + (f", twin {result.twin}" if result.twin else "")


def _verdict_listing(title: str, results: list[Result], own_model: bool) -> Listing:
    rows = [
        [r.claim, _model(r), r.verdict, *[r.expected] * (not own_model), r.deciding_part.name, r.deciding_part.sides()]
        for r in results
    ]
    headers = ["claim", "model", "verdict", *["expected"] * (not own_model), "deciding part", "sides [interval]"]
    return Listing(title, "", headers, rows)


def _slope_listing(results: list[Result]) -> Listing:
    rows = []
    for result in results:
        for part in result.parts:
            if part.kind == "rate" and part.interval:
                source = "local slopes" if part.exact else "sampling"
                rows.append([result.claim, _model(result), part.name, part.sides(), source, part.verdict])
    headers = ["claim", "model", "statement", "slope [interval]", "interval from", "verdict"]
    return Listing("Fitted slopes", "Each interval is the one behind its verdict.", headers, rows)


def _draw_sides(results: Sequence[Result]) -> dict[str, Figure]:
    """Every part's left side against its right side, by its caption."""
    parts = [part for result in results for part in result.parts if part.left is not None]
    drawn = [part for part in parts if all(1e-12 < (side or 0) < math.inf for side in (part.right, part.left))]
    if not drawn:
        return {}
    with panels(1, 1, height=4.2) as (figure, grid):
        axes = grid[0, 0]
        for verdict, (colour, marker) in _VERDICT_LOOKS.items():
            if points := [(part.right, part.left) for part in drawn if part.verdict == verdict]:
                axes.loglog(*zip(*points, strict=True), marker, color=colour, alpha=0.6, label=verdict)
        span = np.sort(np.array([(part.right, part.left) for part in drawn], dtype=float), axis=None)[[0, -1]]
        axes.plot(span, span, color="black", linewidth=0.6)
        axes.set(xlabel="right side", ylabel="left side")
        shared_legend(figure, 4)
    caption = f"The {len(drawn)} of {len(parts)} parts whose sides are positive, finite and above round-off."
    return {f"{caption} An identity should lie on the line, and a bound under it.": figure}
