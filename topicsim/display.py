"""What the user sees: a result at the prompt, in a notebook or as a table, and the progress of slow work."""

import shutil
import sys
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import partial
from html import escape
from textwrap import shorten
from typing import TYPE_CHECKING, Any

from topicsim.estimate import Estimate

if TYPE_CHECKING:
    import pandas as pd

_LONGEST_SUMMARY, _MOST_ROWS = 200, 200
# The classes stop a notebook from reading the text between two dollar signs as mathematics.
_PAGE = '<div class="tex2jax_ignore mathjax_ignore"><p><b>{summary}</b></p>{table}{notes}</div>'
_PATIENCE_SECONDS = 2.0
_TERMINAL_SECONDS, _LOG_SECONDS = 0.5, 15.0
_CLEAR_LINE = "\r\x1b[K"
# The titles of the `waiting` blocks that are open, from the outermost in. Each thread has its own.
_TITLES: ContextVar[list[str] | None] = ContextVar("titles", default=None)


class Displayed(ABC):
    """Gives a short `repr`, an HTML form and `to_frame`. A dataclass must say `repr=False` to keep this `repr`."""

    @abstractmethod
    def _summary(self) -> str:
        """The finding, in one line."""

    @abstractmethod
    def _rows(self) -> Sequence[dict[str, Any]]:
        """The rows of `to_frame`, all with the same keys."""

    def _shown_rows(self) -> Sequence[dict[str, Any]]:
        """The rows of the HTML table."""
        return self._rows()

    def _notes(self) -> Iterable[str]:
        """Sentences under the HTML table."""
        return ()

    def to_frame(self) -> "pd.DataFrame":
        """The numbers as a pandas table. An Estimate becomes two columns, `name` and `name_stderr`."""
        import pandas as pd  # slow to import

        return pd.DataFrame([flat(row) for row in self._rows()])

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {shorten(self._summary(), _LONGEST_SUMMARY, placeholder=' …')}>"

    def _repr_html_(self) -> str:
        notes = "".join(f"<p>{escape(note)}</p>" for note in self._notes())
        return _PAGE.format(summary=escape(self._summary()), table=_table(self._shown_rows()), notes=notes)


def flat(row: dict[str, Any]) -> dict[str, Any]:
    """Turn each Estimate into a value and a standard error."""
    result: dict[str, Any] = {}
    for name, value in row.items():
        result |= {name: value.value, f"{name}_stderr": value.stderr} if isinstance(value, Estimate) else {name: value}
    return result


def _table(rows: Sequence[dict[str, Any]]) -> str:
    if not rows:
        return ""
    body = "".join(_line("td", row.values()) for row in rows[:_MOST_ROWS])
    rest = f"<p>to_frame() has all {len(rows):,} rows.</p>" if len(rows) > _MOST_ROWS else ""
    return f"<table><thead>{_line('th', rows[0])}</thead><tbody>{body}</tbody></table>{rest}"


def _line(tag: str, values: Iterable[Any]) -> str:
    texts = ("" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value) for value in values)
    return "<tr>" + "".join(f'<{tag} style="text-align: left">{escape(text)}</{tag}>' for text in texts) + "</tr>"


@contextmanager
def waiting(title: str, enabled: bool = True) -> Iterator[Callable[[str], None]]:
    """Once the work inside has taken two seconds, keep showing its title and the time taken on standard error.

    Yields a function that changes the title. A nested block adds its title as a stage of the outer one. Only the
    outermost block's `enabled` counts, so it can silence everything inside it.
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
    """Print the titles from a thread, since the work may spend minutes in one call of a kernel or of torch."""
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
