"""The machine's time, memory and cores: what work would cost, when it is refused, and how it is shared out.

Work is shared among plain threads. numba's own pool would reset torch's thread count, and kill a forked child.
"""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, NamedTuple, TypeVar

import numpy as np

from topicsim.data import chunks

T = TypeVar("T")

# Costs are in steps of about a nanosecond. A byte of memory counts as ten steps.
MAX_COST, _PER_BYTE = 1e10, 10
_ALWAYS_FITS = 2**28  # bytes
# The cost of one piece of work. Less is not worth a thread, and more would delay Ctrl-C.
_SMALLEST_PIECE, _LARGEST_PIECE = 5e5, 2e8
_PIECES_PER_THREAD = 4
_SINGLE_THREADED = ContextVar("single_threaded", default=False)


class OutOfReach(ValueError):
    """No exact route is within the model's `max_cost`.

    This is a `ValueError`, raised before any work is done. Its message gives the estimated cost and the alternatives.
    """


class Cost(NamedTuple):
    """`time` is in steps of about a nanosecond, and `memory` in bytes. Each is a number, or one for each document."""

    time: Any
    memory: Any

    @property
    def total(self) -> Any:
        """What `max_cost` limits, so that 1e10 allows about ten seconds and one gigabyte."""
        with np.errstate(over="ignore"):
            return np.maximum(self.time, _PER_BYTE * self.memory)


def out_of_reach(what: str, cost: float, max_cost: float, way_out: str) -> OutOfReach:
    size = f"about {cost:.1e}" if cost < 1e300 else "more than 1e300"
    return OutOfReach(f"{what} is out of reach: it would cost {size} steps, and max_cost is {max_cost:.1e}. {way_out}")


@contextmanager
def within_memory(what: str, n_bytes: float = 0) -> Iterator[None]:
    """For work that holds at least `n_bytes`. If the machine cannot, a ValueError names the sizes in `what`."""
    require_memory(what, n_bytes)
    try:
        yield
    except MemoryError:
        raise ValueError(f"{what}: too large for the memory that is free") from None


def require_memory(what: str, n_bytes: float) -> None:
    if n_bytes > _ALWAYS_FITS:
        import psutil

        if n_bytes > (total := psutil.virtual_memory().total):
            needed = f"{min(n_bytes, 1e300) / 2**30:.3g} GiB or more"
            raise ValueError(f"{what}: too large, since that takes {needed} and this machine has {total / 2**30:.3g}")


@contextmanager
def single_threaded() -> Iterator[None]:
    """Give the kernels one thread, for a caller that already has a process on each core."""
    token = _SINGLE_THREADED.set(True)
    try:
        yield
    finally:
        _SINGLE_THREADED.reset(token)


def n_threads() -> int:
    if _SINGLE_THREADED.get():
        return 1
    for name in ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS"):
        if (value := os.environ.get(name, "")).isdecimal() and int(value):
            return int(value)
    return _n_cores()


def in_pieces(
    work: Callable[[slice], T], n_items: int, item_cost: float, multiple: int = 1, most_threads: float = float("inf")
) -> list[T]:
    """Run `work` on consecutive slices of the items, in threads, and return the results in order.

    `item_cost` is in steps. The length of each slice but the last is a multiple of `multiple`.
    """
    threads, item_cost = int(max(1, min(n_threads(), most_threads))), max(item_cost, 1.0)
    wanted = n_items * item_cost / (threads * _PIECES_PER_THREAD if threads > 1 else 1)
    size = min(max(wanted, _SMALLEST_PIECE), _LARGEST_PIECE) / item_cost
    pieces = list(chunks(n_items, multiple * (int(size / multiple) + 1)))
    if threads == 1 or len(pieces) < 2:
        return [work(piece) for piece in pieces]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, pieces))


@cache
def _n_cores() -> int:
    from loky import cpu_count  # it heeds a container's quota, and is slow to import

    return int(cpu_count())
