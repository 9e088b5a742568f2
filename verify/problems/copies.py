"""A problem without what was computed from it, so that it can be fingerprinted or sent to a worker."""

import copy
from functools import cached_property
from typing import TypeVar

T = TypeVar("T")

# A problem's tables and samples, and the count of assignments that tells when they are old.
_BOOKKEEPING = ("_latest", "revision")


def without_caches(value: T) -> T:
    """A copy of a problem, a model or a label. It shares the arrays."""
    fresh = copy.copy(value)
    for name, held in vars(value).items():
        if name in _BOOKKEEPING or isinstance(getattr(type(value), name, None), cached_property):
            vars(fresh).pop(name, None)
        elif any(kind.__module__.startswith("topicsim.") for kind in type(held).__mro__) and hasattr(held, "__dict__"):
            vars(fresh)[name] = without_caches(held)
    return fresh
