"""Tables and text in the terminal."""

import textwrap

from rich import box
from rich.console import Console
from rich.table import Table

_LOG_WIDTH = 240  # outside a terminal, a row stays on one line
_SCREEN_WIDTH, _NARROWEST = 100, 20
_NO_BREAK = "\N{NO-BREAK SPACE}"


def console() -> Console:
    result = Console(markup=False, highlight=False)
    if not result.is_terminal:
        result.width = _LOG_WIDTH
    return result


def plain_table(*headers: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for header in headers:
        table.add_column(header, overflow="fold")
    return table


def unbroken(text: str) -> str:
    """`print_wrapped` keeps this on one line."""
    return text.replace(" ", _NO_BREAK)


def print_wrapped(head: str, text: str = "", style: str | None = None) -> None:
    """`head`, then `text` in a column beside it, within the terminal and within 100 columns."""
    out = console()
    room = max(min(out.width, _SCREEN_WIDTH) - len(head), _NARROWEST)
    lines = [line.replace(_NO_BREAK, " ") for line in textwrap.wrap(text, room, break_on_hyphens=False)]
    out.print((head + f"\n{' ' * len(head)}".join(lines)).rstrip(), style=style, soft_wrap=True, emoji=False)
