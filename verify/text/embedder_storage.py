"""The embedder file: an uncompressed zip of a JSON header, the vocabulary, and the critic with its landmarks.

Nothing in it is pickled, and no part may declare more than it holds, so loading takes memory in step with its size.
"""

import io
import json
import math
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

from contrastive.archives import array_shapes, check_parts
from verify.corpora import limits
from verify.output.files import write_bytes

FORMAT = "topic-verify text embedding"
FORMAT_VERSION = 1  # also stands for the tokeniser: other tokens would silently give other vectors
MOST_BYTES = 2**33
MOST_LANDMARKS = 100_000
MOST_WIDTH = 4096


class Saved(NamedTuple):
    settings: dict[str, Any]
    vocabulary: tuple[str, ...]
    embedding: bytes  # as ContrastiveEmbedding saves itself


def write(path: Path, saved: Saved) -> None:
    header = {"format": FORMAT, "format_version": FORMAT_VERSION, "settings": saved.settings}
    contents = io.BytesIO()
    with zipfile.ZipFile(contents, "w") as archive:
        archive.writestr(zipfile.ZipInfo("header.json"), json.dumps(header, default=int))
        archive.writestr(zipfile.ZipInfo("vocabulary.json"), json.dumps(saved.vocabulary))
        archive.writestr(zipfile.ZipInfo("embedding.npz"), saved.embedding)
    write_bytes(path, contents.getvalue())


def read(path: Path) -> Saved:
    size = path.stat().st_size
    limits.check(size, MOST_BYTES, "bytes")
    try:
        with zipfile.ZipFile(path) as archive:
            check_parts(archive, size)
            header = json.loads(archive.read("header.json"))
            if header["format"] != FORMAT:
                raise KeyError(f"its format is {header['format']!r}")
            if (version := header["format_version"]) != FORMAT_VERSION:
                raise ValueError(
                    f"has format version {version!r}, and this release reads up to {FORMAT_VERSION}: "
                    "upgrade topic-verify"
                )
            words, embedding = json.loads(archive.read("vocabulary.json")), archive.read("embedding.npz")
        _check_arrays(embedding)
        if not isinstance(words, list) or set(map(type, words)) != {str} or len(set(words)) != len(words):
            raise TypeError("its vocabulary is not a list of different words")
        limits.check(len(words), limits.VOCABULARY, "words")
        return Saved(dict(header["settings"]), tuple(words), embedding)
    except (zipfile.BadZipFile, json.JSONDecodeError, EOFError, KeyError, RuntimeError, TypeError) as error:
        raise ValueError(
            f"is not a whole file saved by embed: {error.args[0] if error.args else 'cut short'}"
        ) from None


def _check_arrays(embedding: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(embedding)) as archive:
        shapes = array_shapes(archive, len(embedding))
    # Loading encodes the landmarks, which takes the product of these two.
    limits.check(math.prod(shapes["landmarks/offsets.npy"]) - 1, MOST_LANDMARKS, "landmarks")
    for name, shape in shapes.items():
        limits.check(math.prod(shape[1:]), MOST_WIDTH, f"columns in {name!r}")
