"""A digest of the code behind a piece of work, the same in every process that holds the same code.

A pickle's bytes would not do: they vary with file names, line numbers and the order of sets.
"""

import copyreg
import dis
import hashlib
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from verify import provenance
from verify.runner.own_code import is_own_file, is_own_folder, is_own_module

_BOOKKEEPING = {
    "__builtins__", "__cached__", "__file__", "__path__", "__loader__", "__spec__", "__module__", "__firstlineno__",
    "__slotnames__", "__warningregistry__", "_abc_impl",
}  # fmt: skip


def code_of(*own: object) -> str:
    """Our source and the libraries' versions and, for a user's `own` objects, all that they refer to."""
    return _digest([provenance.versions(), *own], {})[:16]


def _digest(value: Any, seen: dict[int, tuple[Any, str]]) -> str:
    if value is None or type(value) in (bool, int, float, complex, str, bytes):
        return hashlib.sha256(repr(value).encode()).hexdigest()
    if id(value) not in seen:
        seen[id(value)] = value, "a cycle"
        parts = [_digest(part, seen) for part in _parts(value)]
        ordered = sorted(parts) if isinstance(value, set | frozenset) else parts
        seen[id(value)] = value, _digest(" ".join([type(value).__name__, *ordered]), seen)
    return seen[id(value)][1]


def _parts(value: Any) -> list[Any]:
    if type(value) in (list, tuple, set, frozenset):
        return list(value)
    if isinstance(value, Mapping):
        attributes = getattr(value, "__dict__", None) if is_own_module(type(value).__module__) else None
        return [type(value), *value.items(), attributes, isinstance(value, defaultdict) and value.default_factory]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names, value.co_varnames, value.co_exceptiontable]
    if isinstance(value, FunctionType):
        return _function_parts(value)
    if isinstance(value, ModuleType):
        return [_contents(value)] if is_own_module(value.__name__) else _library(value.__name__)
    if isinstance(value, type):
        own = is_own_module(value.__module__)
        return [value.__qualname__, *([value.__bases__, _contents(value)] if own else _library(value.__module__))]
    if isinstance(value, property | cached_property):
        return [value.fget if isinstance(value, property) else value.func]
    if "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor):  # its pickle holds an address
        return [str(value.dtype), value.requires_grad, tuple(value.shape), repr(value.tolist())]
    own = is_own_module(module := type(value).__module__)
    if not own and hasattr(value, "__wrapped__"):  # a cache, a static method, a compiled kernel
        return [type(value), value.__wrapped__, getattr(value, "__self__", None)]
    # A library's own object, such as scipy.stats.norm, may hold a random state that differs in every process.
    home = {} if own else vars(sys.modules[module])
    if name := next((name for name, held in home.items() if held is value), None):
        return [*_library(module), name]
    try:
        reducer = copyreg.dispatch_table.get(type(value))
        state = reducer(value) if reducer else value.__reduce_ex__(4)
    except Exception:  # a lock or an open file: nothing in it is code
        return [type(value)]
    return [type(value), *(list(part) if isinstance(part, Iterator) else part for part in state)]


def _function_parts(function: FunctionType) -> list[Any]:
    held = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # a variable that has no value yet
            held.append(cell.cell_contents)
    # By its globals, since a decorator copies `__module__`.
    if not is_own_module(module := function.__globals__.get("__name__")):
        return [*_library(str(module)), function.__qualname__, held]
    used = {name: function.__globals__[name] for name in _names(function.__code__) if name in function.__globals__}
    imported = _sources(_imports(function.__code__, function.__globals__.get("__package__") or ""))
    return [function.__code__, function.__defaults__, function.__kwdefaults__, vars(function), held, used, imported]


def _names(code: CodeType) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)


def _imports(code: CodeType, package: str) -> Iterator[str]:
    """The top-level modules and packages that this code imports. A relative import names its own `package`."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for level, step in zip(steps, steps[2:], strict=False):
        if step.opname == "IMPORT_NAME":
            yield (package if level.argval else step.argval).partition(".")[0]
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _imports(inner, package)


def _sources(names: Iterable[str]) -> list[Any]:
    """Of the user's modules among these, and those that they import. A function's imports may not be loaded yet."""
    waiting, found = list(names), dict[str, list[bytes]]()
    while waiting:
        if (name := waiting.pop()) not in found:
            found[name] = [path.read_bytes() for path in _own_files(name)]
            for source in found[name]:
                with suppress(SyntaxError, ValueError):
                    waiting += _imports(compile(source, name, "exec"), name)
    return sorted(found.items())


def _own_files(name: str) -> list[Path]:
    try:
        spec = None if name in ("", "__main__", *provenance.PACKAGES) else find_spec(name)
    except ValueError:  # a module that was made by hand
        return []
    if spec is None:
        return []
    if spec.submodule_search_locations is None:
        return [Path(str(spec.origin))] if is_own_file(spec.origin) else []
    folders = filter(is_own_folder, spec.submodule_search_locations)
    return [path for folder in folders for path in sorted(Path(folder).rglob("*.py")) if path.is_file()]


def _contents(namespace: object) -> dict[str, Any]:
    return {name: value for name, value in vars(namespace).items() if name not in _BOOKKEEPING}


def _library(module: str) -> list[Any]:
    """An installed module counts by its own source and its package's version."""
    file = Path(str(getattr(sys.modules.get(module), "__file__", "")))
    source = file.read_bytes() if file.suffix == ".py" and file.is_file() else None
    return [module, source, str(getattr(sys.modules.get(module.partition(".")[0]), "__version__", ""))]
