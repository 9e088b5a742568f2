import numpy as np
import pytest

NAMES = ("World", "Sports", "Business")


@pytest.fixture
def articles(tmp_path):
    """Writes short texts whose class is their topic. A few labelled ones show only a small part of its words."""

    def write(name, n_docs, seed=0, names=NAMES):
        rng = np.random.default_rng(seed)
        lines = ["label,text"]
        for topic in rng.integers(3, size=n_docs):
            block = np.where(rng.random(16) < 0.6, topic, rng.integers(4, size=16))
            lines.append(f"{names[topic]},{' '.join(f'w{word}' for word in 150 * block + rng.integers(150, size=16))}")
        (tmp_path / name).write_text("\n".join(lines) + "\n")

    return write
