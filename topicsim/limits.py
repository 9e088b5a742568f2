"""What an exact computation would cost, and the refusal when that is too much."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

MAX_COST = 1e10
_PER_BYTE = 10
_ALWAYS_FITS = 2**28


class OutOfReach(ValueError):
    """No exact route is within the model's `max_cost`."""


class Cost(NamedTuple):
    """`time` is in steps of about a nanosecond, and `memory` in bytes. Each is a number, or one for each document."""

    time: Any
    memory: Any

    @property
    def total(self) -> Any:
        """What `max_cost` limits, so that 1e10 allows about ten seconds and one gigabyte."""
        with np.errstate(over="ignore"):
            return np.maximum(self.time, _PER_BYTE * self.memory)

    def at_once(self, max_cost: float) -> float:
        """How many such computations may hold their memory at the same time."""
        return float(max_cost / (_PER_BYTE * max(float(np.max(self.memory)), 1.0)))


def refusal(what: str, cost: float, max_cost: float, way_out: str) -> OutOfReach:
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
