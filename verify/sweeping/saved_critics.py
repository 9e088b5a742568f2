"""A trained critic as the bytes of a zip archive, whose checksums show whether it is whole."""

import io
import pickle
import tempfile
import zipfile
from pathlib import Path
from typing import Any

from verify.jobs.own_code import packed

_PICKLE = "critic.pickle"


def is_ours(estimator: Any) -> bool:
    return type(estimator).__module__ == "contrastive.estimator" and isinstance(estimator.architecture, str)


def to_bytes(critic: Any) -> bytes:
    """One of our architectures is saved as plain arrays. Anything else can only be pickled."""
    if is_ours(critic):
        with tempfile.TemporaryDirectory() as folder:
            critic.save(path := Path(folder) / "critic.npz")
            return path.read_bytes()
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(_PICKLE, packed(critic, "the fitted critic cannot be stored"))
    return file.getvalue()


def from_bytes(saved: bytes, estimator: Any) -> Any:
    """The `estimator` says how to read it, so only a sweep that was given the user's own ever opens a pickle."""
    if not is_ours(estimator):
        with zipfile.ZipFile(io.BytesIO(saved)) as archive:
            return pickle.loads(archive.read(_PICKLE))
    from contrastive import OddsEstimator  # here, since other cells do without torch

    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "critic.npz").write_bytes(saved)
        return OddsEstimator.load(path)


def is_whole(path: Path) -> bool:
    with zipfile.ZipFile(path) as archive:
        return archive.testzip() is None
