"""One run: draw topics and documents, train a critic on the counts, and read θ from its landmark embedding."""

import time
from functools import partial
from typing import NamedTuple

import numpy as np

from contrastive import LandmarkEmbedding
from contrastive.mixture.word_critic import train
from contrastive.views import split
from topicsim import LDA, Critic, Poisson, SingleTopic, TopicModel, block_topics, dirichlet_topics
from topicsim.data import Counts, Floats, doc_lengths
from topicsim.streams import stream
from verify.recovery import reference


class Sizes(NamedTuple):
    """The paper's, but for `n_train`, which with the other two kinds makes 120,000 documents."""

    n_topics: int = 20
    vocab_size: int = 5000
    mean_length: int = 100
    n_train: int = 114_000
    n_test: int = 5000
    n_landmarks: int = 1000


class Run(NamedTuple):
    """A concentration of 0 gives disjoint topics, and an α of 0 a single topic for each document."""

    concentration: float
    alpha: float
    seed: int
    sizes: Sizes

    def name(self) -> str:
        return f"c = {self.concentration:g}, α = {self.alpha:g}, seed {self.seed}"

    def stream(self, purpose: str) -> np.random.Generator:
        return stream(self.seed, "recovery", float(self.concentration), float(self.alpha), purpose)


def measure(run: Run) -> dict[str, float]:
    """The scores of the trained critic, of its spectral start, and of the reference."""
    began, sizes, model = time.process_time(), run.sizes, model_of(run)
    whole = partial(model.sample, lengths=(Poisson(sizes.mean_length), 0))
    docs = whole(sizes.n_train, seed=run.stream("training documents")).x
    start, *_, critic = train(docs, seed=run.stream("training"))
    landmarks = model.sample(sizes.n_landmarks, (0, 1), run.stream("landmarks")).z
    test = whole(sizes.n_test, seed=run.stream("test documents"))
    x, _ = split(test.x, np.maximum(doc_lengths(test.x) - 1, 0), run.stream("test views"))
    estimates = {
        "": recover(critic, x, landmarks, model),
        "start_": recover(start, x, landmarks, model),
        "reference_": reference.posterior_mean(model, x, run.stream("reference")),
    }
    row = {prefix + name: v for prefix, theta in estimates.items() for name, v in scores(theta, test.theta).items()}
    return row | {"rank": critic.rank, "smoothing": critic.smoothing, "cpu_seconds": time.process_time() - began}


def model_of(run: Run) -> TopicModel:
    shape, c = (run.sizes.n_topics, run.sizes.vocab_size), run.concentration
    topics = dirichlet_topics(*shape, c, run.stream("topics")) if c else block_topics(*shape)
    return LDA(topics, run.alpha) if run.alpha else SingleTopic(topics)


def recover(critic: Critic, x: Counts, landmarks: Counts, model: TopicModel) -> Floats:
    """θ̂ = L⁺φ(x), projected onto the simplex. The true model gives L, and nothing else."""
    matrix = model.likelihood(landmarks, order=1) / np.exp(model.log_prob(landmarks))[:, None]
    by_topic = matrix @ model.exponents(order=1)  # its columns in the order of θ
    return onto_simplex(np.asarray(LandmarkEmbedding(critic, landmarks).transform(x)) @ np.linalg.pinv(by_topic).T)


def onto_simplex(points: Floats) -> Floats:
    """The nearest point of the simplex to each row.

    >>> onto_simplex(np.array([[1.0, 0.5, -1.0]])).tolist()
    [[0.75, 0.25, 0.0]]
    """
    excess = np.cumsum(-np.sort(-points, axis=1), axis=1) - 1
    shift = (excess / np.arange(1, points.shape[1] + 1)).max(axis=1, keepdims=True)
    return np.asarray(np.maximum(points - shift, 0))


def scores(estimate: Floats, theta: Floats) -> dict[str, float]:
    """The share of documents whose top topic is right, and the mean Euclidean distance to θ."""
    right = estimate.argmax(axis=1) == theta.argmax(axis=1)
    return {"accuracy": float(right.mean()), "l2": float(np.linalg.norm(estimate - theta, axis=1).mean())}
