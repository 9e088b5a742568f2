"""How a kernel is compiled, and kept on disk. Nothing here knows of topics, so the learner's kernels use it too."""

import hashlib
import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

F = TypeVar("F", bound=Callable[..., Any])

# Sums may be reordered and fused, which only moves round-off. Infinities keep their meaning.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "reassoc"}}
# What kernels are built from, outside their own folder.
_SHARED_SOURCES = (Path(__file__), Path(__file__).parents[1] / "data.py")


def kernel(function: F, **options: Any) -> F:
    """Compiled on first use, and kept on disk if there is anywhere to write."""
    compiled = numba.njit(**_OPTIONS | options)(function)
    with suppress(RuntimeError, OSError):
        compiled._cache = _Cache(function)
    return cast(F, compiled)


def helper(function: F) -> F:
    """A step of a kernel that allocates nothing. It counts no references to its arrays, and is inlined."""
    return cast(F, numba.njit(_nrt=False, forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


class _Cache(FunctionCache):  # type: ignore[misc]
    """numba's own watches only the kernel's file, not those of what it calls, and raises when its files are damaged."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._sources = self._cache_file._source_stamp = _digest(Path(inspect.getfile(function)).parent)

    def _load_overload(self, signature: Any, context: Any) -> Any:
        key = self._index_key(signature, context.codegen())
        try:
            # The index is written before the code, so after a failed write or a race it can point to other code.
            owner, code = self._cache_file.load(key) or (None, None)
            return self._impl.rebuild(context, code) if owner == (self._sources, key) else None
        except Exception:  # a damaged pickle can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def _save_overload(self, signature: Any, result: Any) -> None:
        if self._impl.check_cachable(result):
            key = self._index_key(signature, result.codegen)
            code = self._impl.reduce(result)
            with suppress(Exception):  # a full disk, or a damaged index that could not be replaced
                self._cache_file.save(key, ((self._sources, key), code))


@cache
def _digest(folder: Path) -> bytes:
    files = (*sorted(folder.glob("*.py")), *_SHARED_SOURCES)
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in files)).digest()
