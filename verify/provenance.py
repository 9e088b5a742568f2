"""Which code made a result: digests of our source, of the libraries' versions, and of a user's own objects.

A stored result is reused only under the same digest, so changed code never serves an old number.
"""

import copy
import copyreg
import dis
import hashlib
import re
import site
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property
from importlib import metadata
from importlib.machinery import NamespaceLoader
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar

T = TypeVar("T")

PACKAGES = ("topicsim", "contrastive", "verify")
# These modules only show results, so what is stored stays valid when they change.
_PRESENTATION = re.compile(r"verify/(figures/|reports/|output/style|sweeps/plot|text/study_plots)")
_LIBRARIES = ("topic-verify", "numpy", "scipy", "numba", "scikit-learn", "torch")


def source_digest() -> str:
    """A digest of our source as it is on disk now, wherever it is installed and whatever its line ends."""
    root, digest = Path(__file__).parents[1], hashlib.sha256()
    paths = (path for package in PACKAGES for path in (root / package).rglob("*.py"))
    for name in sorted(path.relative_to(root).as_posix() for path in paths):
        # Editors and notebooks leave hidden copies beside the source.
        if not _PRESENTATION.match(name) and "/." not in name:
            digest.update(name.encode() + b"\0" + (root / name).read_bytes().replace(b"\r\n", b"\n") + b"\0")
    return digest.hexdigest()[:16]


LOADED_SOURCE = source_digest()


@cache
def versions() -> str:
    """Everything that a result depends on, as `name=version` words. No library is imported for it."""
    words = [f"source={LOADED_SOURCE}", "python={}.{}".format(*sys.version_info)]
    return " ".join([*words, *(f"{name}={library_version(name)}" for name in _LIBRARIES)])


def differences(theirs: str) -> str:
    """Where the string `theirs`, from `versions` in another process or release, differs from ours."""
    ours, others = (dict(word.split("=", 1) for word in text.split()) for text in (versions(), theirs))
    changed = [name for name in ours if others.get(name) != ours[name]]
    return ", ".join(f"{name} {others.get(name)} against {ours[name]}" for name in changed)


def library_version(name: str) -> str:
    try:
        return metadata.version(name).partition("+")[0]  # torch's CPU and CUDA builds are one release
    except metadata.PackageNotFoundError:
        return "none"


# Telling a user's own code from installed libraries.


def _is_own_file(file: str | None) -> bool:
    """Whether this is Python source from neither an installed library nor the standard library."""
    return isinstance(file, str) and file.endswith(".py") and not file.startswith(_library_folders())


def _is_own_module(name: str | None) -> bool:
    """Whether this is a script, a notebook, or a module of the user's."""
    if name is None or name == "__main__" or name not in sys.modules:
        return True
    return name.partition(".")[0] not in PACKAGES and _is_own_file(_file_of(sys.modules[name]))


def own_modules() -> list[ModuleType]:
    """The user's modules that can be imported. One that is loaded under several names is listed once."""
    own = [(name, module) for name, module in list(sys.modules.items()) if name != "__main__" and _is_own_module(name)]
    return [module for name, module in own if module.__name__ == name]


def import_name(value: object) -> str | None:
    """`module:name`, if one of the user's modules holds this object."""
    held = ((module, name) for module in own_modules() for name, found in vars(module).items() if found is value)
    return min((f"{module.__name__}:{name}" for module, name in held), default=None)


def _file_of(module: object) -> str | None:
    """A module's source file. For a folder with no __init__.py, the place where that file would be."""
    names = vars(module) if type(module) is ModuleType else {}  # not getattr, which would wake lazy modules
    if isinstance(names.get("__loader__"), NamespaceLoader):
        with suppress(KeyError):  # its parent has been unloaded
            return next((str(Path(folder, "__init__.py")) for folder in names["__path__"]), None)
    return names.get("__file__")


@cache
def _library_folders() -> tuple[str, ...]:
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return tuple(str(Path(folder) / "_")[:-1] for folder in folders)


# The digest of a user's objects. A pickle's bytes would not do, since they vary with file names, line numbers and
# the order of sets.

# Attributes of a module or a class that say where it was loaded from, and not what it does.
_LOADER_ATTRIBUTES = {
    "__builtins__", "__cached__", "__file__", "__path__", "__loader__", "__spec__", "__module__", "__firstlineno__",
    "__slotnames__", "__warningregistry__", "_abc_impl",
}  # fmt: skip


def code_of(*own: object) -> str:
    """A digest of `versions` and of all that the objects `own` refer to. It is the same in every process."""
    return _digest([versions(), *own], {})[:16]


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
    """The values that determine what this one does."""
    if type(value) in (list, tuple, set, frozenset):
        return list(value)
    if isinstance(value, Mapping):
        attributes = getattr(value, "__dict__", None) if _is_own_module(type(value).__module__) else None
        return [type(value), *value.items(), attributes, isinstance(value, defaultdict) and value.default_factory]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names, value.co_varnames, value.co_exceptiontable]
    if isinstance(value, FunctionType):
        return _function_parts(value)
    if isinstance(value, ModuleType):
        return [_contents(value)] if _is_own_module(value.__name__) else _library(value.__name__)
    if isinstance(value, type):
        own = _is_own_module(value.__module__)
        return [value.__qualname__, *([value.__bases__, _contents(value)] if own else _library(value.__module__))]
    if isinstance(value, property | cached_property):
        return [value.fget if isinstance(value, property) else value.func]
    if "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor):  # its pickle holds an address
        return [str(value.dtype), value.requires_grad, tuple(value.shape), repr(value.tolist())]
    own = _is_own_module(module := type(value).__module__)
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
    # The globals say where a function was defined. `__module__` does not, since a decorator copies it.
    if not _is_own_module(module := function.__globals__.get("__name__")):
        return [*_library(str(module)), function.__qualname__, held]
    # Not `co_names`, which lists attributes too: `q.eps` would then make a notebook's variable `eps` count.
    names = [step.argval for step in _instructions(function.__code__) if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")]
    used = {name: function.__globals__[name] for name in names if name in function.__globals__}
    imported = _sources(_imports(function.__code__, function.__globals__.get("__package__") or ""))
    return [function.__code__, function.__defaults__, function.__kwdefaults__, vars(function), held, used, imported]


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """The bytecode of this code, and then of the functions and classes inside it."""
    yield from (step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG")
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _instructions(inner)


def _imports(code: CodeType, package: str) -> Iterator[str]:
    """The top-level modules and packages that this code imports. A relative import names its own `package`."""
    steps = list(_instructions(code))
    for level, step in zip(steps, steps[2:], strict=False):  # an import's level is loaded two steps before it
        if step.opname == "IMPORT_NAME":
            yield (package if level.argval else step.argval).partition(".")[0]


def _sources(names: Iterable[str]) -> list[Any]:
    """The source of the user's modules among these, and of those that they import. They may not be loaded yet."""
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
        spec = None if name in ("", "__main__", *PACKAGES) else find_spec(name)
    except ValueError:  # a module that was made by hand
        return []
    if spec is None:
        return []
    if spec.submodule_search_locations is None:
        return [Path(str(spec.origin))] if _is_own_file(spec.origin) else []
    folders = [each for each in spec.submodule_search_locations if _is_own_file(str(Path(each, "__init__.py")))]
    return [path for folder in folders for path in sorted(Path(folder).rglob("*.py")) if path.is_file()]


def _contents(namespace: object) -> dict[str, Any]:
    return {name: value for name, value in vars(namespace).items() if name not in _LOADER_ATTRIBUTES}


def _library(module: str) -> list[Any]:
    """An installed module counts by its own source and its package's version."""
    file = Path(str(getattr(sys.modules.get(module), "__file__", "")))
    source = file.read_bytes() if file.suffix == ".py" and file.is_file() else None
    return [module, source, str(getattr(sys.modules.get(module.partition(".")[0]), "__version__", ""))]


# Where a problem caches its table and its sample, and the counter that tells when those are out of date.
_CACHE_ATTRIBUTES = ("_latest", "revision")


def without_caches(value: T) -> T:
    """A copy of a problem, a model or a label without what has been computed from it. It shares the arrays.

    Its digest is the same before and after the original is used, and it is small to send to a worker.
    """
    fresh = copy.copy(value)
    for name, held in vars(value).items():
        if name in _CACHE_ATTRIBUTES or isinstance(getattr(type(value), name, None), cached_property):
            vars(fresh).pop(name, None)
        elif any(kind.__module__.startswith("topicsim.") for kind in type(held).__mro__) and hasattr(held, "__dict__"):
            vars(fresh)[name] = without_caches(held)
    return fresh
