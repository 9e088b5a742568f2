"""The critic file: a NumPy archive of weights and one JSON header, with nothing pickled."""

import json
import os
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy import sparse

from contrastive.training import State
from topicsim.data import Counts, check_counts

FORMAT = "topic-verify critic"
FORMAT_VERSION = 1


def write(path: Path, header: dict[str, Any], states: dict[str, State]) -> None:
    """Write beside the target and rename, so that a failed save leaves an earlier file whole."""
    arrays: dict[str, Any] = {
        f"{group}/{name}": value.numpy() for group, state in states.items() for name, value in state.items()
    }
    text = json.dumps({"format": FORMAT, "format_version": FORMAT_VERSION, **header}, default=lambda v: v.item())
    partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            np.savez(file, header=np.frombuffer(text.encode(), dtype=np.uint8), **arrays)
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def read(path: Path) -> tuple[dict[str, Any], dict[str, State]]:
    states: dict[str, State] = {}
    with path.open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                header = json.loads(archive["header"].tobytes())
                kind, version = header["format"], header["format_version"]
                if (kind, version) == (FORMAT, FORMAT_VERSION):
                    for key in archive.files:
                        if "/" in key:
                            group, name = key.split("/", 1)
                            states.setdefault(group, {})[name] = torch.from_numpy(archive[key])
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{path} is not a whole critic file: {error}") from error
    if kind != FORMAT:
        raise ValueError(f"{path} is not a critic file: its format is {kind!r}")
    if version != FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version}, and this release reads up to {FORMAT_VERSION}: upgrade topic-verify"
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
