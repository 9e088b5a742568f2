"""Tables in the terminal."""

from rich import box
from rich.console import Console
from rich.table import Table

_LOG_WIDTH = 240  # outside a terminal, a row stays on one line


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
