"""Reading the command line's arguments."""

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def parse_list(text: str, convert: Callable[[str], T], flag: str, kind: str) -> list[T]:
    try:
        return [convert(item.strip()) for item in text.split(",")]
    except ValueError:
        raise ValueError(f"{flag} takes {kind} separated by commas, not {text!r}") from None
