"""Progress on standard error: a bar in a terminal, and plain lines in a log."""

import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import partial

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

_PATIENCE_SECONDS = 2.0
_TERMINAL_SECONDS, _LOG_SECONDS = 0.5, 15.0
_CLEAR_LINE = "\r\x1b[K"
_TITLES: ContextVar[list[str] | None] = ContextVar("titles", default=None)


@contextmanager
def progress_steps(total: int, enabled: bool = True, most_lines: int = 50) -> Iterator[Callable[[str], None]]:
    """Yields a function to call once a step, with the step's name."""
    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    bar = Progress(*columns, console=console, transient=True, disable=not (enabled and console.is_terminal))
    # A bar counts the seconds itself, and a `waiting` line inside it would write over it.
    with bar, waiting("", enabled=False) if console.is_terminal or not enabled else nullcontext():
        task = bar.add_task("", total=total)

        def step(name: str) -> None:
            bar.update(task, advance=1, description=name)
            done = int(bar.tasks[0].completed)
            if enabled and not console.is_terminal and done % (total // most_lines + 1) == 0:
                console.print(f"[{done}/{total}] {name}")

        yield step


@contextmanager
def waiting(title: str, enabled: bool = True) -> Iterator[Callable[[str], None]]:
    """Once the work inside has taken two seconds, keep showing its title and the time taken.

    Yields a function that changes the title. An inner `waiting` names a stage, and the outermost alone is `enabled`.
    """
    titles = _TITLES.get() or []
    depth, token = len(titles), _TITLES.set(titles)
    titles.append(title)
    try:
        with _reporting(titles) if enabled and depth == 0 else nullcontext():
            yield partial(titles.__setitem__, depth)
    finally:
        titles.pop()
        _TITLES.reset(token)


@contextmanager
def _reporting(titles: list[str]) -> Iterator[None]:
    out, start, finished = sys.stderr, time.monotonic(), threading.Event()

    def report() -> None:
        if finished.wait(_PATIENCE_SECONDS):
            return
        terminal = out.isatty()
        while not finished.is_set():
            line = f"[{time.monotonic() - start:.0f} s] {': '.join(filter(None, titles))}"
            line = line[: shutil.get_terminal_size().columns - 1]
            print(_CLEAR_LINE + line if terminal else f"{line}\n", end="", file=out, flush=True)
            finished.wait(_TERMINAL_SECONDS if terminal else _LOG_SECONDS)
        print(_CLEAR_LINE * terminal, end="", file=out, flush=True)

    reporter = threading.Thread(target=report, daemon=True)
    reporter.start()
    try:
        yield
    finally:
        finished.set()
        reporter.join()
