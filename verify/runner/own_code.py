"""A user's own code: where it lives, and how it travels to a worker that cannot import it."""

import io
import pickle
import site
import sys
import sysconfig
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.machinery import NamespaceLoader
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from verify.provenance import PACKAGES


def is_own_file(file: str | None) -> bool:
    """Python source that is neither an installed library's nor the standard library's."""
    return isinstance(file, str) and file.endswith(".py") and not file.startswith(_library_folders())


def is_own_folder(folder: str) -> bool:
    return is_own_file(str(Path(folder, "__init__.py")))


def is_own_module(name: str | None) -> bool:
    """A script, a notebook, or a module of the user's."""
    if name is None or name == "__main__" or name not in sys.modules:
        return True
    return name.partition(".")[0] not in PACKAGES and is_own_file(_file_of(sys.modules[name]))


def import_name(value: object) -> str | None:
    """`module:name`, if one of the user's modules holds this object."""
    held = ((module, name) for module in _own_modules() for name, found in vars(module).items() if found is value)
    return min((f"{module.__name__}:{name}" for module, name in held), default=None)


def packed(value: object, refusal: str) -> bytes:
    """The object with all of the user's code that it refers to. `refusal` is said if that cannot be done."""
    registered = cloudpickle.list_registry_pickle_by_value()
    modules = [module for module in _own_modules() if module.__name__ not in registered]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        _Pickler(file := io.BytesIO()).dump(value)
        return file.getvalue()
    except Exception as error:  # whatever the user's objects raise
        raise ValueError(f"{refusal} ({error})") from error
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


@dataclass(frozen=True)
class Parcel:
    """An object that a task needs. Parcels with one `key` are equal, so a worker can keep what it makes of them."""

    key: Hashable
    _contents: Any = field(compare=False)
    _is_packed: bool = field(compare=False, default=False)

    def packed(self, name: str) -> "Parcel":
        """For another process."""
        refusal = f"{name} cannot be sent to a worker, and needs jobs=1"
        return Parcel(self.key, packed(self._contents, refusal), True)

    def open(self) -> Any:
        return pickle.loads(self._contents) if self._is_packed else self._contents


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        """A module is made first and filled afterwards, since a package and its modules may hold each other."""
        if _file_of(value) and value.__name__ in cloudpickle.list_registry_pickle_by_value():
            loading = ("__builtins__", "__loader__", "__spec__", "__path__")
            return ModuleType, (value.__name__,), {k: v for k, v in vars(value).items() if k not in loading}
        reduced = super().reducer_override(value)
        if isinstance(value, type) and isinstance(reduced, tuple) and "skeleton" in reduced[0].__name__:
            # Without its tracking id it loads as a new class. With it, loading would rewrite the user's own.
            make, (*arguments, _, extra), *state = reduced
            return make, (*arguments, None, extra), *state
        return reduced


def _own_modules() -> list[ModuleType]:
    return [
        module
        for name, module in list(sys.modules.items())
        if name != "__main__" and is_own_module(name) and module.__name__ == name
    ]


def _file_of(module: object) -> str | None:
    """For a folder with no __init__.py, the place where that would be."""
    names = vars(module) if type(module) is ModuleType else {}  # not getattr, which would wake lazy modules
    if isinstance(names.get("__loader__"), NamespaceLoader):
        with suppress(KeyError):  # its parent has been unloaded
            return next((str(Path(folder, "__init__.py")) for folder in names["__path__"]), None)
    return names.get("__file__")


@cache
def _library_folders() -> tuple[str, ...]:
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return tuple(str(Path(folder) / "_")[:-1] for folder in folders)
