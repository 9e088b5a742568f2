"""The values of one axis, however they were given."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from topicsim.parameters import check_choice

T = TypeVar("T")


def is_list(value: object) -> bool:
    # A scikit-learn Pipeline or a torch Sequential can be iterated, and is one value all the same.
    if isinstance(value, str | bytes | Mapping) or hasattr(value, "fit") or callable(value):
        return False
    return isinstance(value, Iterable) and getattr(value, "ndim", 1) > 0


def listed(values: Any) -> list[Any]:
    return list(values) if is_list(values) else [values]


def checked(values: object, name: str, check: Callable[[Any, str], T]) -> list[T]:
    """Each value once, in order."""
    if not (found := [check(value, name) for value in listed(values)]):
        raise ValueError(f"{name} is empty")
    return list(dict.fromkeys(found))


def one_of(choices: Sequence[str], value: Any, name: str) -> Any:
    return check_choice(value.strip().lower() if isinstance(value, str) else value, name, choices)


def named(values: object, axis: str) -> list[tuple[str | None, Any]]:
    """The values, each with its key if they came as a dict."""
    found: list[tuple[str | None, Any]] = [(None, value) for value in listed(values)]
    if isinstance(values, Mapping):
        if bad := [name for name in values if not (isinstance(name, str) and name.strip())]:
            raise ValueError(f"{axis}: a name must be text that is not blank, not {bad[0]!r}")
        found = [(" ".join(name.split()), value) for name, value in values.items()]
    if not found:
        raise ValueError(f"{axis} is empty")
    return found


def numbered(names: Sequence[str]) -> list[str]:
    """
    >>> numbered(["a", "b", "a"])
    ['a 1', 'b', 'a 2']
    """
    return [f"{name} {names[: at + 1].count(name)}" if names.count(name) > 1 else name for at, name in enumerate(names)]
