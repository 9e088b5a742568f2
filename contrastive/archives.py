"""Checks that a zip of arrays declares no more than it holds, so that reading takes memory in step with its size."""

import math
import zipfile

import numpy as np


def check_parts(archive: zipfile.ZipFile, size: int) -> None:
    parts = archive.infolist()
    if any(part.compress_type != zipfile.ZIP_STORED for part in parts):
        raise zipfile.BadZipFile("it has compressed parts, which are never written")
    if sum(max(part.file_size, part.compress_size) for part in parts) > size:
        raise zipfile.BadZipFile("its parts declare more bytes than it has")


def array_shapes(archive: zipfile.ZipFile, size: int) -> dict[str, tuple[int, ...]]:
    """Each part's shape. NumPy allocates whatever an array declares, before it reads a number."""
    check_parts(archive, size)
    shapes = {}
    for part in archive.infolist():
        with archive.open(part) as file:
            if np.lib.format.read_magic(file) != (1, 0):
                raise zipfile.BadZipFile(f"{part.filename!r} has a header of an unknown kind")
            shape, _, dtype = np.lib.format.read_array_header_1_0(file)
            if dtype.kind not in "biufc":
                raise zipfile.BadZipFile(f"{part.filename!r} does not hold numbers")
            if math.prod(shape) * dtype.itemsize != part.file_size - file.tell():
                raise zipfile.BadZipFile(f"{part.filename!r} declares the shape {shape}, which it does not hold")
        shapes[part.filename] = shape
    return shapes
