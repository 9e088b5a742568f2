"""How a kernel is compiled, and kept on disk. Nothing here knows of topics, so the learner's kernels use it too.

numba's `cache=True` has three faults. It notices a change to the kernel's own file, but not to the files of what the
kernel calls. It writes its index before the code, so after a failed write or a race the index can point to other code.
And it raises an error if a cache file is damaged or cannot be written.

numba names the cache files after the function. So each set of argument types is compiled from a copy of the function
whose name holds a digest of everything that the machine code depends on. A file name then has one possible content.
A kernel is compiled again if its source, its argument types, numba's version or the processor changes. Where nothing
can be written, every process compiles for itself.
"""

import hashlib
import inspect
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite.binding import get_host_cpu_name
from numba.extending import overload

F = TypeVar("F", bound=Callable[..., Any])

# Sums may be reordered and fused, which only moves round-off. Infinities keep their meaning.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "reassoc"}}
# The sources that kernels are built from, besides those in their own folder.
_SHARED_SOURCES = (Path(__file__), Path(__file__).parents[1] / "data.py")
_COMPILING = threading.Lock()


def kernel(function: F, **options: Any) -> F:
    """Compile a function on first use, and keep it on disk if there is anywhere to write.

    The result takes positional arguments only, and other kernels may call it too.
    """
    options, compiled = _OPTIONS | options, dict[object, Callable[..., Any]]()
    # Read on import, like the code itself, in case the files are edited while this process runs.
    sources = _digest(Path(inspect.getfile(function)).parent)

    @wraps(function)
    def call(*arguments: Any) -> Any:
        if (types := _type_key(arguments)) not in compiled:
            with _COMPILING:
                if types not in compiled:
                    compiled[types] = _compile(function, tuple(map(numba.typeof, arguments)), options, sources)
        return compiled[types](*arguments)

    overload(call, jit_options=options, strict=False)(lambda *_: function)
    return cast(F, call)


def inlined(function: F) -> F:
    """A step of a kernel, which is compiled into its caller."""
    # With `register_jitable` in place of `njit`, the home route takes a tenth longer.
    return cast(F, numba.njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(function))


def _type_key(value: Any) -> object:
    """Differs wherever `numba.typeof` does, and takes a small part of its time."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.num
    return (type(value), *map(_type_key, value)) if isinstance(value, tuple) else type(value)


def _compile(function: Any, signature: tuple[Any, ...], options: dict[str, Any], sources: bytes) -> Any:
    build = sources, signature, numba.__version__, get_host_cpu_name()
    renamed = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    renamed.__qualname__ = f"{function.__name__}_{hashlib.sha256(repr(build).encode()).hexdigest()[:16]}"
    with suppress(Exception):  # a damaged pickle can raise anything
        return numba.njit(signature, cache=True, **options)(renamed)
    with suppress(Exception):  # there is nowhere to write, or the disk is full
        numba.njit(cache=True, **options)(renamed).recompile()  # this empties the index
        return numba.njit(signature, cache=True, **options)(renamed)
    return numba.njit(signature, **options)(renamed)


@cache
def _digest(folder: Path) -> bytes:
    files = (*sorted(folder.glob("*.py")), *_SHARED_SOURCES)
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in files)).digest()
