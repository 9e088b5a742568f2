"""One thread for each cell, since a sum's last digits vary with the number that share it."""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from topicsim.threads import single_threaded

_LIBRARIES = ("OMP", "OPENBLAS", "MKL", "NUMBA")
WORKER_ENVIRONMENT = {f"{library}_NUM_THREADS": "1" for library in _LIBRARIES} | {"VECLIB_MAXIMUM_THREADS": "1"}

# The limits are the whole process's, so the threads of one Dask worker take turns.
_TURN = threading.RLock()


@contextmanager
def one_thread() -> Iterator[None]:
    """Limits our kernels, BLAS, numba and (if it is loaded) torch, and then puts them back."""
    import numba  # here, since it is slow to import

    with _TURN, single_threaded(), ExitStack() as stack:
        # numba's first call resets torch's count, so torch's is read first and set last.
        pools: list[Any] = [sys.modules["torch"], numba] if "torch" in sys.modules else [numba]
        for pool in pools:
            stack.callback(pool.set_num_threads, pool.get_num_threads())
        for pool in reversed(pools):
            pool.set_num_threads(1)
        stack.enter_context(_blas().limit(limits=1))
        yield


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")
