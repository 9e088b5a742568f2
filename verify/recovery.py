"""The topic recovery experiment of Tosh, Krishnamurthy and Hsu (JMLR 22(281), 2021, Figure 2).

A run draws topics and documents, trains a critic on the counts, and reads θ from its landmark embedding.
"""

import time
from collections.abc import Sequence
from functools import partial
from itertools import chain, product
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from contrastive import LandmarkEmbedding
from contrastive.mixture.word_critic import train
from contrastive.views import split
from topicsim import LDA, Critic, Poisson, SingleTopic, TopicModel, block_topics, dirichlet_topics
from topicsim.data import Counts, Floats, Ints, doc_lengths
from topicsim.kernels.compiling import kernel
from topicsim.streams import stream
from verify import provenance
from verify.output.files import Row, Store, publish, write_table
from verify.output.terminal import progress_steps
from verify.runner import Failure, Runner, on_one_thread

if TYPE_CHECKING:  # workers do without these, which are slow to import
    import pandas as pd
    from matplotlib.figure import Figure

    from verify.output.style import Ax

CONCENTRATIONS = (0.0, 0.05, 0.1, 0.15, 0.2)
ALPHAS = (0.0, 0.025, 0.05, 0.075, 0.1)
# The published accuracy and l2 error, as means of 5 runs. A row is a concentration, and a column is an α.
_FIGURE_2 = (
    ((1.0, 0.007), (0.960, 0.071), (0.933, 0.079), (0.915, 0.084), (0.897, 0.087)),
    ((1.0, 0.034), (0.957, 0.113), (0.924, 0.100), (0.901, 0.113), (0.724, 0.200)),
    ((1.0, 0.046), (0.954, 0.105), (0.923, 0.122), (0.391, 0.411), (0.225, 0.465)),
    ((1.0, 0.051), (0.776, 0.240), (0.399, 0.458), (0.060, 0.602), (0.051, 0.549)),
    ((1.0, 0.068), (0.237, 0.646), (0.058, 0.672), (0.051, 0.602), (0.053, 0.549)),
)
PUBLISHED = dict(zip(product(CONCENTRATIONS, ALPHAS), chain(*_FIGURE_2), strict=True))


class Sizes(NamedTuple):
    """The paper's sizes, except that its training documents were always fresh. Ours make 120,000 documents in all."""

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

    def file_name(self) -> str:
        return f"c{self.concentration:g}-alpha{self.alpha:g}-seed{self.seed}.json"

    def columns(self) -> Row:
        cell = {"concentration": self.concentration, "alpha": self.alpha, "seed": self.seed}
        return cell | self.sizes._asdict() | {"format_version": 1}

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
        "reference_": reference_mean(model, x, run.stream("reference")),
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


# The reference: what can be recovered with the true topics and prior.


def reference_mean(model: TopicModel, x: Counts, rng: np.random.Generator, n_sweeps: int = 100) -> Floats:
    """E[θ | x]: exact for a single topic, and under LDA, where no exact route reaches, a Gibbs estimate."""
    if not isinstance(model, LDA):
        return model.posterior_mean(x)
    lengths = doc_lengths(x)
    words, offsets = np.repeat(x.indices.astype(np.int64), x.data), np.append(0, np.cumsum(lengths))
    counts = _gibbs_topic_counts(words, offsets, model.topics.T.copy(), model.alpha.copy(), n_sweeps, rng)
    return np.asarray((counts + model.alpha) / (lengths + model.alpha.sum())[:, None])


@kernel
def _gibbs_topic_counts(
    words: Ints, offsets: Ints, likelihood: Floats, alpha: Floats, n_sweeps: int, rng: np.random.Generator
) -> Floats:
    """Each document's expected number of words from each topic, by collapsed Gibbs sampling. `likelihood` is (V, K).

    The first fifth of the sweeps are burn-in. The rest sum each word's probabilities, which vary less than its draws.
    """
    n_topics, burn_in = len(alpha), n_sweeps // 5
    means, chances = np.zeros((len(offsets) - 1, n_topics)), np.empty(n_topics)
    for doc in range(len(means)):
        own = words[offsets[doc] : offsets[doc + 1]]
        chosen, counts = np.empty(len(own), np.int64), np.zeros(n_topics)
        for sweep in range(n_sweeps):
            for place in range(len(own)):
                word, total = own[place], 0.0
                if sweep:
                    counts[chosen[place]] -= 1
                for k in range(n_topics):
                    # A flat prior in the first sweep, so that the first words do not decide for the rest.
                    chances[k] = likelihood[word, k] * (counts[k] + (alpha[k] if sweep else 1.0))
                    total += chances[k]
                point, topic, reached = total * rng.random(), 0, 0.0
                for k in range(n_topics - 1):
                    reached += chances[k]
                    topic += reached <= point
                chosen[place] = topic
                counts[topic] += 1
                if sweep >= burn_in:
                    share = 1 / (total * (n_sweeps - burn_in))
                    for k in range(n_topics):
                        means[doc, k] += chances[k] * share
    return means


# The whole experiment: its store, its table and its figure.

SCORES = tuple(f"{who}{score}" for who in ("", "published_", "reference_", "start_") for score in ("accuracy", "l2"))
RUN_COLUMNS = (
    "concentration", "alpha", "seed", *SCORES, "rank", "smoothing", "cpu_seconds", *Sizes._fields,
    "versions", "format_version",
)  # fmt: skip


class RunStore:
    """The folder runs/ of an experiment, with a row of its table for each finished run."""

    def __init__(self, folder: Path) -> None:
        self._store = Store(folder / "runs" / provenance.code_of())

    def get(self, run: Run) -> Row | None:
        row = self._store.get_row(run.file_name(), RUN_COLUMNS)
        return row if row and run.columns().items() <= row.items() else None

    def put(self, run: Run, measured: Row) -> None:
        accuracy, l2 = PUBLISHED[run.concentration, run.alpha]
        known = {"published_accuracy": accuracy, "published_l2": l2, "versions": provenance.versions()}
        values = measured | known | run.columns()
        self._store.put_row(run.file_name(), {name: values[name] for name in RUN_COLUMNS})

    def compute(self, runs: Sequence[Run], runner: Runner) -> list[str]:
        """Store each run as soon as it arrives, and return a line for each that failed."""
        failures: list[str] = []

        def record(run: Run, outcome: Row | Failure) -> None:
            if isinstance(outcome, Failure):
                failures.append(f"{run.name()}: {outcome}")
            else:
                self.put(run, outcome)
            step(run.name())

        self._store.prepare()
        with progress_steps(len(runs)) as step:
            runner.run(([(run, partial(on_one_thread, measure, run))] for run in runs), len(runs), record)
        return failures


def publish_recovery(table: "pd.DataFrame", path: Path) -> None:
    """Write the table to `path`, and its figure beside it."""
    from verify.output.style import save

    files, stem = ("recovery.png", "recovery.pdf"), path.with_name("recovery")
    publish(path, partial(write_table, table), files, lambda: save(draw_recovery(table), stem))


def draw_recovery(table: "pd.DataFrame", ax: "Ax" = None) -> "Figure":
    """Our scores beside the published ones and the reference's, with a column of panels for each concentration."""
    from verify.output import style

    series: dict[str, dict[str, Any]] = {
        "published_": {"label": "published", "color": style.ORANGE, "marker": "s"},
        "start_": {"label": "our spectral start", "color": style.GREEN, "marker": "^", "linestyle": ":"},
        "": {"label": "our trained critic", "color": style.BLUE, "marker": "o"},
        "reference_": {"label": "given the true topics", "color": "black", "linestyle": "--", "linewidth": 0.9},
    }
    columns = table.groupby("concentration")
    with style.panels(2, len(columns), 4.6, sharex=True, sharey="row", ax=ax) as (figure, grid):
        for (top, bottom), (concentration, rows) in zip(grid.T, columns, strict=True):
            means = rows.groupby("alpha").mean(numeric_only=True)
            for who, look in series.items():
                # A line through one point shows nothing without a mark.
                look = {"marker": "_" if len(means) == 1 else None} | look
                top.plot(means.index, means[f"{who}accuracy"], **look)
                bottom.plot(means.index, means[f"{who}l2"], **look)
            top.set_title(f"$c$ = {concentration:g}")
            bottom.set_xlabel(r"$\alpha$")
            bottom.set_xticks(ticks := means.index[::2], [f"{alpha:g}" for alpha in ticks])
        grid[0, 0].set(ylabel="top topic is right", ylim=(0, 1.04))
        grid[1, 0].set(ylabel=r"$\ell_2$ distance to $\theta$", ylim=(0, None))
        style.shared_legend(figure, 4 if len(columns) > 1 else 2, ax=ax)
    return figure
