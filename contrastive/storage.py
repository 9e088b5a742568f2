"""Critic and embedding files: a NumPy archive of weights and one JSON header, with nothing pickled."""

import json
import os
import zipfile
import zlib
from contextlib import nullcontext
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np
import torch
from scipy import sparse

from contrastive.archives import array_shapes
from contrastive.training import State
from topicsim.data import Counts, check_counts
from topicsim.replacing import replacing

File: TypeAlias = str | os.PathLike[str] | IO[bytes]

_VERSIONS = {"critic": 3, "embedding": 1}


def name_of(file: File) -> str:
    return str(file if isinstance(file, str | os.PathLike) else getattr(file, "name", "the data"))


def write(file: File, header: dict[str, Any], states: dict[str, State], kind: str = "critic") -> None:
    """A path is written beside the target and renamed, so that a failed save leaves an earlier file whole."""
    arrays: dict[str, Any] = {
        f"{group}/{name}": value.numpy() for group, state in states.items() for name, value in state.items()
    }
    header = {"format": f"topic-verify {kind}", "format_version": _VERSIONS[kind], **header}
    text = np.frombuffer(json.dumps(header, default=lambda v: v.item()).encode(), dtype=np.uint8)
    if not isinstance(file, str | os.PathLike):
        np.savez(file, header=text, **arrays)
        return
    path = Path(file)
    try:
        with replacing(path) as partial, partial.open("wb") as opened:
            np.savez(opened, header=text, **arrays)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error


def read(file: File, kind: str = "critic") -> tuple[dict[str, Any], dict[str, State]]:
    states: dict[str, State] = {}
    source, expected, latest = name_of(file), f"topic-verify {kind}", _VERSIONS[kind]
    with Path(file).open("rb") if isinstance(file, str | os.PathLike) else nullcontext(file) as opened:
        try:
            with np.lib.npyio.NpzFile(opened, allow_pickle=False) as archive:
                assert archive.zip is not None
                array_shapes(archive.zip, opened.seek(0, os.SEEK_END))
                header = json.loads(archive["header"].tobytes())
                found, version = header["format"], header["format_version"]
                if known := found == expected and version in range(1, latest + 1):
                    for key in archive.files:
                        if "/" in key:
                            group, name = key.split("/", 1)
                            states.setdefault(group, {})[name] = torch.from_numpy(archive[key])
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, TypeError, ValueError) as error:
            raise ValueError(f"{source} is not a whole {kind} file: {error}") from error
    if found != expected:
        article = "an" if kind[0] in "aeiou" else "a"
        raise ValueError(f"{source} is not {article} {kind} file: its format is {found!r}")
    if not known:
        raise ValueError(
            f"{source} has format version {version}, and this release reads up to {latest}: upgrade topic-verify"
        )
    return header, states


def pack(docs: Counts) -> State:
    """A count matrix as entries of the file."""
    arrays = {"counts": docs.data, "words": docs.indices, "offsets": docs.indptr}
    return {name: torch.tensor(array, dtype=torch.int64) for name, array in arrays.items()}


def unpack(state: State, name: str, vocab_size: int) -> Counts:
    counts, words, offsets = (state[key].numpy() for key in ("counts", "words", "offsets"))
    if len(offsets) < 2:
        raise ValueError(f"{name} has no documents")
    docs = sparse.csr_array((counts, words, offsets), shape=(len(offsets) - 1, vocab_size))
    docs.check_format()
    return check_counts(docs, name)
