"""One thread for each cell, since a sum's last digits vary with the number that share it."""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from topicsim.limits import single_threaded

_LIBRARIES = ("OMP", "OPENBLAS", "MKL", "NUMBA")
WORKER_ENVIRONMENT = {f"{library}_NUM_THREADS": "1" for library in _LIBRARIES} | {"VECLIB_MAXIMUM_THREADS": "1"}

# The limits are the whole process's, so the threads of one Dask worker take turns.
_TURN = threading.RLock()


@contextmanager
def one_thread() -> Iterator[None]:
    """Limits our kernels, BLAS, and torch and numba's pool if they are in use, and then puts them back."""
    with _TURN, single_threaded(), ExitStack() as stack:
        for pool in _pools_in_use():
            stack.callback(pool.set_num_threads, pool.get_num_threads())
            pool.set_num_threads(1)
        stack.enter_context(_blas().limit(limits=1))
        yield


def _pools_in_use() -> Iterator[Any]:
    """Only a user's kernels use numba's pool. To limit it would start it, and a forked child would then die."""
    if numba := sys.modules.get("numba"):
        with suppress(ValueError):  # raised until the pool has started
            numba.threading_layer()
            yield numba
    if torch := sys.modules.get("torch"):
        yield torch


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")
