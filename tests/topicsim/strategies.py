import numpy as np
from hypothesis import strategies as st

import topicsim


@st.composite
def distributions(draw, n_rows, size):
    row = st.lists(st.integers(0, 5), min_size=size, max_size=size).filter(any)
    rows = np.array([draw(row) for _ in range(n_rows)], dtype=float)
    return rows / rows.sum(axis=1, keepdims=True)


@st.composite
def point_priors(draw):
    """Some points lie on the boundary of the simplex, and some have no weight."""
    n_topics, vocab_size, n_points = draw(st.integers(1, 3)), draw(st.integers(2, 4)), draw(st.integers(1, 5))
    topics, points = draw(distributions(n_topics, vocab_size)), draw(distributions(n_points, n_topics))
    return topicsim.PointPrior(topics, points, draw(distributions(1, n_points))[0])


@st.composite
def models(draw):
    """Small models of every family, with some true zeros, and α from tiny to huge."""
    family = draw(st.sampled_from(["lda", "single", "points"]))
    if family == "points":
        return draw(point_priors())
    n_topics, vocab_size = draw(st.integers(1, 3)), draw(st.integers(2, 4))
    topics = draw(distributions(n_topics, vocab_size))
    weights = np.array([draw(st.integers(1, 9)) for _ in range(n_topics)], dtype=float)
    if family == "single":
        return topicsim.SingleTopic(topics, weights / weights.sum())
    return topicsim.LDA(topics, weights * draw(st.sampled_from([1e-6, 0.1, 1.0, 1e6])))


@st.composite
def problems(draw):
    model = draw(models())
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    k, weights = model.n_topics, [draw(st.sampled_from([0.0, 0.5, -1.0])) for _ in "xz"]
    label = topicsim.Label(rng.normal(size=k), rng.normal(size=(k, k)), rng.integers(-1, 2, model.vocab_size), *weights)
    return topicsim.Problem(model, (draw(st.integers(0, 3)), draw(st.integers(0, 3))), label)
