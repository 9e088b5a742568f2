"""A trained critic as bytes, on its way from the worker that trained it to those that measure it."""

import pickle
import tempfile
from pathlib import Path
from typing import Any

from verify.runner.own_code import packed


def is_storable(estimator: Any) -> bool:
    """Our architectures are saved as plain arrays. Anything else is pickled, and so is never kept in a folder."""
    return type(estimator).__module__ == "contrastive.estimator" and isinstance(estimator.architecture, str)


def to_bytes(critic: Any) -> bytes:
    if not is_storable(critic):
        return packed(critic, "the fitted critic cannot be copied")
    with tempfile.TemporaryDirectory() as folder:
        critic.save(path := Path(folder) / "critic.npz", allow_documents=True)  # its documents are simulated
        return path.read_bytes()


def from_bytes(saved: bytes, estimator: Any) -> Any:
    """The `estimator` says how to read it, and the bytes have no say."""
    if not is_storable(estimator):
        return pickle.loads(saved)
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "critic.npz").write_bytes(saved)
        return _load(path)


def read(path: Path) -> bytes:
    """The bytes of a critic file. Anything else raises a ValueError."""
    _load(path)
    return path.read_bytes()


def _load(path: Path) -> Any:
    from contrastive import OddsEstimator  # here, since other cells do without torch

    return OddsEstimator.load(path)
