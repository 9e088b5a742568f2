"""A line on standard error that says what slow work is doing, and for how long it has run."""

import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import partial

_PATIENCE_SECONDS = 2.0
_TERMINAL_SECONDS, _LOG_SECONDS = 0.5, 15.0
_CLEAR_LINE = "\r\x1b[K"
_TITLES: ContextVar[list[str] | None] = ContextVar("titles", default=None)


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
