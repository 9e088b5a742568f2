"""How a kernel is compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

# Sums may be reordered and fused, which only moves round-off. Infinities keep their meaning.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "reassoc"}}


def kernel(function: F) -> F:
    """Compiled on first use, and kept on disk if there is anywhere to write."""
    try:
        return cast(F, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:
        return cast(F, numba.njit(**_OPTIONS)(function))


def helper(function: F) -> F:
    """A step of a kernel that allocates nothing. It counts no references to its arrays, and is inlined."""
    return cast(F, numba.njit(_nrt=False, forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))
