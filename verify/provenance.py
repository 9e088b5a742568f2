"""Which code made a result: a digest of our source, and the libraries' versions."""

import hashlib
import re
import sys
from functools import cache
from importlib import metadata
from pathlib import Path

PACKAGES = ("topicsim", "contrastive", "verify")
# These show results and compute none, so a change in them keeps what is stored.
_PRESENTATION = re.compile(r"verify/(plots/|reporting/|cli/printing|output/style|\w+/drawing)")
_LIBRARIES = ("topic-verify", "numpy", "scipy", "numba", "scikit-learn", "mpmath", "torch")


def source_digest() -> str:
    """Of the files as they are on disk now, wherever they are installed and whatever their line ends."""
    root, digest = Path(__file__).parents[1], hashlib.sha256()
    paths = (path for package in PACKAGES for path in (root / package).rglob("*.py"))
    for name in sorted(path.relative_to(root).as_posix() for path in paths):
        # Editors and notebooks leave hidden copies beside the source.
        if not _PRESENTATION.match(name) and "/." not in name:
            digest.update(name.encode() + b"\0" + (root / name).read_bytes().replace(b"\r\n", b"\n") + b"\0")
    return digest.hexdigest()[:16]


LOADED_SOURCE = source_digest()


@cache
def versions() -> str:
    """Everything that a result depends on, as `name=version` words. No library is imported for it."""
    words = [f"source={LOADED_SOURCE}", "python={}.{}".format(*sys.version_info)]
    return " ".join([*words, *(f"{name}={_version(name)}" for name in _LIBRARIES)])


def differences(theirs: str) -> str:
    """What other `versions` have in the place of ours."""
    ours = dict(word.split("=", 1) for word in versions().split())
    others = dict(word.split("=", 1) for word in theirs.split())
    return ", ".join(
        f"{name} {others.get(name)} against {ours[name]}" for name in ours if others.get(name) != ours[name]
    )


def _version(name: str) -> str:
    try:
        return metadata.version(name).partition("+")[0]  # torch's CPU and CUDA builds are one release
    except metadata.PackageNotFoundError:
        return "none"
