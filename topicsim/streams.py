"""Independent random streams, named for what they are used for. Nothing here knows of topics, so the learner uses it.

A user's seed `s` gives `default_rng(s)`, as do `[s, 0]` and `SeedSequence(s)`, and users spawn from it too. A stream of
ours that equalled one of those would score a critic on its training documents. So every stream that is used inside the
three packages comes from a hash of the seed and a purpose.
"""

import hashlib

import numpy as np


def derive_seed(seed: int, *purpose: str | float) -> int:
    """A seed that depends on the purpose alone, and not on what else was drawn before."""
    digest = hashlib.sha256(" ".join(map(str, (seed, *purpose))).encode()).digest()
    return int.from_bytes(digest[:8]) >> 1


def stream(seed: int, *purpose: str | float) -> np.random.Generator:
    return np.random.default_rng(derive_seed(seed, *purpose))
