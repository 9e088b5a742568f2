import numpy as np
from hypothesis import strategies as st

import topicsim


@st.composite
def models(draw):
    """Small models of both families, with some true zeros, and α from tiny to huge."""
    n_topics, vocab_size = draw(st.integers(1, 3)), draw(st.integers(2, 4))
    row = st.lists(st.integers(0, 5), min_size=vocab_size, max_size=vocab_size).filter(any)
    topics = np.array([draw(row) for _ in range(n_topics)], dtype=float)
    topics /= topics.sum(axis=1, keepdims=True)
    weights = np.array([draw(st.integers(1, 9)) for _ in range(n_topics)], dtype=float)
    if draw(st.booleans()):
        return topicsim.SingleTopic(topics, weights / weights.sum())
    return topicsim.LDA(topics, weights * draw(st.sampled_from([1e-6, 0.1, 1.0, 1e6])))


@st.composite
def problems(draw):
    model = draw(models())
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    k, weights = model.n_topics, [draw(st.sampled_from([0.0, 0.5, -1.0])) for _ in "xz"]
    label = topicsim.Label(rng.normal(size=k), rng.normal(size=(k, k)), rng.integers(-1, 2, model.vocab_size), *weights)
    return topicsim.Problem(model, (draw(st.integers(0, 3)), draw(st.integers(0, 3))), label)
