"""Wording shared by the notes and the errors."""

from collections.abc import Sequence

_MOST_LISTED = 5


def amount(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"


def listed(items: Sequence[object]) -> str:
    return ", ".join(map(str, items[:_MOST_LISTED])) + (", …" if len(items) > _MOST_LISTED else "")


def quoted(text: str) -> str:
    return repr(text if len(text) <= 40 else f"{text[:39]}…")


def places(sources: Sequence[int | str], unit: str = "line") -> str:
    """Line numbers or file names."""
    return listed(sources) if isinstance(sources[0], str) else f"{unit}{'s' * (len(sources) > 1)} {listed(sources)}"


def skipped(lines: Sequence[int], noun: str) -> list[str]:
    return [f"skipped {amount(len(lines), noun)} ({places(lines)})"] if lines else []


def filled_lines(lines: Sequence[str], notes: list[str], start: int = 0) -> list[int]:
    """The numbers of the lines, from the index `start`, that are not blank."""
    notes += skipped([number for number, line in enumerate(lines, 1) if not line.strip()], "blank line")
    return [number for number, line in enumerate(lines, 1) if number > start and line.strip()]
