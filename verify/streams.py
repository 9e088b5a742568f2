"""Independent random streams, named for what they are used for."""

import hashlib

import numpy as np


def derive_seed(seed: int, *purpose: str | float) -> int:
    """A seed that depends on the purpose alone, and not on what else was drawn before."""
    digest = hashlib.sha256(" ".join(map(str, (seed, *purpose))).encode()).digest()
    return int.from_bytes(digest[:8]) >> 1


def stream(seed: int, *purpose: str | float) -> np.random.Generator:
    return np.random.default_rng(derive_seed(seed, *purpose))
