"""Critic and embedding files: a NumPy archive of weights and one JSON header, with nothing pickled.

No part of a file may declare more than it holds, so reading one takes memory in proportion to its size.
"""

import json
import math
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np
import torch
from scipy import sparse

from contrastive.networks import State
from topicsim.data import Counts, check_counts
from topicsim.replacing import replacing

File: TypeAlias = str | os.PathLike[str] | IO[bytes]

_VERSIONS = {"critic": 4, "embedding": 1}


def write(file: File, kind: str, header: dict[str, Any], states: dict[str, State]) -> None:
    """Writes groups of tensors. A path is replaced atomically, so that a failed save leaves an earlier file whole."""
    arrays: dict[str, Any] = {
        f"{group}/{name}": value.numpy() for group, state in states.items() for name, value in state.items()
    }
    header = {"format": f"topic-verify {kind}", "format_version": _VERSIONS[kind], **header}
    text = np.frombuffer(json.dumps(header, default=lambda v: v.item()).encode(), dtype=np.uint8)
    if not isinstance(file, str | os.PathLike):
        np.savez(file, header=text, **arrays)
        return
    try:
        with replacing(Path(file)) as partial, partial.open("wb") as opened:
            np.savez(opened, header=text, **arrays)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(file)) from error


@contextmanager
def read(file: File, kind: str) -> Iterator[tuple[dict[str, Any], dict[str, State]]]:
    """Yields the header and the groups of tensors. An error while they are used is reported as the file's."""
    source = file if isinstance(file, str | os.PathLike) else getattr(file, "name", "the data")
    with (
        Path(file).open("rb") if isinstance(file, str | os.PathLike) else nullcontext(file) as opened,
        report_damage(f"{source} is not a whole {kind} file"),
    ):
        _check_arrays(opened)
        arrays = dict(np.lib.npyio.NpzFile(opened, allow_pickle=False))
        header = json.loads(arrays["header"].tobytes())
        found, version = header["format"], header["format_version"]
    if found != f"topic-verify {kind}":
        article = "an" if kind[0] in "aeiou" else "a"
        raise ValueError(f"{source} is not {article} {kind} file: its format is {found!r}")
    check_version(version, _VERSIONS[kind], str(source))
    with report_damage(f"{source} cannot be loaded"):
        states: dict[str, State] = {}
        for key in arrays:
            if "/" in key:
                group, name = key.split("/", 1)
                states.setdefault(group, {})[name] = torch.from_numpy(arrays[key])
        yield header, states


def check_version(version: object, latest: int, source: str) -> None:
    if version not in range(1, latest + 1):
        raise ValueError(
            f"{source} has format version {version!r}, and this release reads up to {latest}: upgrade topic-verify"
        )


@contextmanager
def report_damage(prefix: str) -> Iterator[None]:
    """Turns each error that a damaged file can cause into a ValueError that starts with `prefix`."""
    try:
        yield
    except (zipfile.BadZipFile, EOFError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise ValueError(f"{prefix}: {str(error) or 'cut short'}") from error


def open_zip(file: IO[bytes]) -> zipfile.ZipFile:
    """Opens a zip whose parts are uncompressed, and together no larger than the file."""
    archive = zipfile.ZipFile(file)
    parts = archive.infolist()
    if any(part.compress_type != zipfile.ZIP_STORED for part in parts):
        raise zipfile.BadZipFile("it has compressed parts, which are never written")
    if sum(max(part.file_size, part.compress_size) for part in parts) > file.seek(0, os.SEEK_END):
        raise zipfile.BadZipFile("its parts declare more bytes than it has")
    return archive


def _check_arrays(npz: IO[bytes]) -> None:
    """Checks each array's shape against its bytes. NumPy would allocate what it declares before reading it."""
    archive = open_zip(npz)
    for part in archive.infolist():
        with archive.open(part) as file:
            if np.lib.format.read_magic(file) != (1, 0):
                raise zipfile.BadZipFile(f"{part.filename!r} has a header of an unknown kind")
            shape, _, dtype = np.lib.format.read_array_header_1_0(file)
            if dtype.kind not in "biufc":
                raise zipfile.BadZipFile(f"{part.filename!r} does not hold numbers")
            if math.prod(shape) * dtype.itemsize != part.file_size - file.tell():
                raise zipfile.BadZipFile(f"{part.filename!r} declares the shape {shape}, which it does not hold")


def pack(docs: Counts) -> State:
    """A count matrix as entries of the file."""
    arrays = {"counts": docs.data, "words": docs.indices, "offsets": docs.indptr}
    return {name: torch.tensor(array, dtype=torch.int64) for name, array in arrays.items()}


def unpack(state: State, name: str, vocab_size: int) -> Counts:
    """The count matrix that `pack` stored."""
    counts, words, offsets = (state[key].numpy() for key in ("counts", "words", "offsets"))
    if len(offsets) < 2:
        raise ValueError(f"{name} has no documents")
    docs = sparse.csr_array((counts, words, offsets), shape=(len(offsets) - 1, vocab_size))
    docs.check_format()
    return check_counts(docs, name)
