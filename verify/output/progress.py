"""Progress on standard error: a bar in a terminal, and plain lines in a log."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from topicsim.display import waiting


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
