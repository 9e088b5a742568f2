"""The report on a run."""

from collections import Counter
from pathlib import Path

from verify.core.intervals import FALSE_ALARM
from verify.core.result import Result
from verify.reports.contents import Listing, Report, interval, number
from verify.reports.pictures import draw_bounds
from verify.suite import NAME, RunRecord


def describe(folder: Path) -> Report:
    record = RunRecord.read(folder / NAME)
    results = [stored.result() for stored in record.results]
    surprises = [result for result in results if result.surprising(record.own_model)]
    summary = (
        f"{len(results)} checks, {len(surprises) or 'none'} with an unexpected verdict. "
        f"The intervals share one false-alarm budget of {FALSE_ALARM:.0%}."
    )
    faults = [
        Listing("Failed checks", "", ["error"], [[error] for error in record.errors]),
        _verdicts("Unexpected verdicts", surprises, record.own_model),
    ]
    remarks = ["A twin is a deliberately false statement, and is expected to be violated."]
    remarks = remarks * any(result.twin for result in results)
    if record.own_model or ":" in record.command.partition(" --")[0]:
        remarks.append("Your own files may have changed since: a report does not read them.")
    tally = Counter([*(str(result.verdict) for result in results), *["failed"] * len(record.errors)])
    listings = [_verdicts("Verdicts", results, record.own_model), _slopes(results)]
    return Report("Run", record, tally, summary, faults, draw_bounds(results), listings, remarks)


def _model(result: Result) -> str:
    return result.model + (f", twin {result.twin}" if result.twin else "")


def _verdicts(title: str, results: list[Result], own_model: bool) -> Listing:
    rows = [
        [r.claim, _model(r), r.verdict, *[r.expected] * (not own_model), r.deciding_part.name, r.deciding_part.sides()]
        for r in results
    ]
    headers = ["claim", "model", "verdict", *["expected"] * (not own_model), "deciding part", "sides [interval]"]
    return Listing(title, "", headers, rows)


def _slopes(results: list[Result]) -> Listing:
    rows = [
        [
            result.claim,
            _model(result),
            part.name,
            number(part.left),
            interval(*part.interval),
            "local slopes" if part.exact else "sampling",
            number(part.right),
            part.verdict,
        ]
        for result in results
        for part in result.parts
        if part.kind == "rate" and part.interval
    ]
    headers = ["claim", "model", "statement", "slope", "interval", "interval from", "claimed", "verdict"]
    return Listing("Fitted slopes", "Each interval is the one behind its verdict.", headers, rows)
