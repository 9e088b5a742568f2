"""What a report holds, whatever it is then written as. All of its text is plain, and is escaped on the way out."""

from collections import Counter
from dataclasses import dataclass, field

from matplotlib.figure import Figure

from verify import provenance
from verify.output.records import Record


@dataclass(frozen=True)
class Listing:
    title: str
    note: str
    headers: list[str]
    rows: list[list[str]]


@dataclass(frozen=True)
class Report:
    """`faults` need the reader's attention, and come first. `figures` are by caption."""

    title: str
    record: Record
    tally: Counter[str]
    summary: str
    faults: list[Listing]
    figures: dict[str, Figure]
    listings: list[Listing]
    remarks: list[str] = field(default_factory=list)

    def warnings(self) -> list[str]:
        if changed := provenance.differences(self.record.versions):
            return [f"These results are not current: other code made them ({changed}). Repeat the command."]
        return []


def number(value: float | None, digits: int = 4) -> str:
    return "" if value is None or value != value else f"{value:.{digits}g}"


def interval(low: float, high: float) -> str:
    return f"[{number(low)}, {number(high)}]" if number(low) else ""
