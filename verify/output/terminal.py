"""Tables, wrapped text and progress in the terminal."""

import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

from topicsim.display import waiting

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


@contextmanager
def progress_steps(total: int, enabled: bool = True, most_lines: int = 50) -> Iterator[Callable[[str], None]]:
    """Show progress on standard error: a bar in a terminal, and at most `most_lines` plain lines in a log.

    Yields a function to call after each step, with the step's name.
    """
    out = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    bar = Progress(*columns, console=out, transient=True, disable=not (enabled and out.is_terminal))
    # The bar shows the elapsed time itself, so `waiting` is silenced: its line would write over the bar.
    with bar, waiting("", enabled=False) if out.is_terminal or not enabled else nullcontext():
        task = bar.add_task("", total=total)

        def step(name: str) -> None:
            bar.update(task, advance=1, description=name)
            done = int(bar.tasks[0].completed)
            if enabled and not out.is_terminal and done % (total // most_lines + 1) == 0:
                out.print(f"[{done}/{total}] {name}")

        yield step
