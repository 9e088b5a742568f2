"""Share a kernel's work among the cores.

These are plain threads. numba's own pool would reset torch's thread count, and kill a forked child.
"""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TypeVar

from topicsim.data import chunks

T = TypeVar("T")

# In units of cost, which are about a nanosecond. Less is not worth a thread; more would delay Ctrl-C.
_LEAST_COST, _MOST_COST = 5e5, 2e8
_PIECES_PER_THREAD = 4
_ALONE = ContextVar("alone", default=False)


@contextmanager
def single_threaded() -> Iterator[None]:
    """For a caller that already has a process on each core."""
    token = _ALONE.set(True)
    try:
        yield
    finally:
        _ALONE.reset(token)


def n_threads() -> int:
    if _ALONE.get():
        return 1
    for name in ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS"):
        if (value := os.environ.get(name, "")).isdecimal() and int(value):
            return int(value)
    return _n_cores()


def in_pieces(
    work: Callable[[slice], T], n_items: int, item_cost: float, multiple: int = 1, most_threads: float = float("inf")
) -> list[T]:
    """The results of `work` on consecutive slices of the items, whose lengths are a multiple of `multiple`."""
    threads, item_cost = int(max(1, min(n_threads(), most_threads))), max(item_cost, 1.0)
    wanted = n_items * item_cost / (threads * _PIECES_PER_THREAD if threads > 1 else 1)
    size = min(max(wanted, _LEAST_COST), _MOST_COST) / item_cost
    pieces = list(chunks(n_items, multiple * (int(size / multiple) + 1)))
    if threads == 1 or len(pieces) < 2:
        return [work(piece) for piece in pieces]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, pieces))


@cache
def _n_cores() -> int:
    from joblib import cpu_count  # it heeds a container's quota, and is slow to import

    return int(cpu_count())
