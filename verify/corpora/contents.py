"""What the readers of the formats hand over."""

from collections.abc import Sequence
from dataclasses import dataclass

from topicsim.data import Counts


@dataclass
class Contents:
    """Either texts, or counts with their words. Labels are still as the file spells them."""

    sources: Sequence[int | str]
    texts: list[str] | None = None
    labels: list[str] | None = None
    counts: Counts | None = None
    words: tuple[str, ...] = ()
