"""The study of text embeddings: its documents, its four tables, and its files. Work is stored as it finishes."""

import hashlib
import json
import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import sparse, stats
from sklearn import config_context
from sklearn.manifold import TSNE

from contrastive.losses import balanced_logistic
from contrastive.networks import own_torch_state
from contrastive.text.critics import CosineCritic, CosineTrainer
from contrastive.text.embedding import unit_odds
from contrastive.views import split_words
from topicsim.data import Counts, Ints, chunks
from topicsim.streams import stream
from verify import provenance
from verify.corpora import Corpus
from verify.output import style
from verify.output.files import Store, publish, write_bytes, write_table
from verify.output.terminal import progress_steps
from verify.text.study_methods import FEATURES, Features, MethodInputs, landmark, probe_classes, with_progress
from verify.text.study_plots import DRAWINGS

# Each M of the curve, with its name in the store. Two of them are methods, and so are scored only once.
_LANDMARK_METHODS = {10: "landmark-10", 30: "landmark-30", 100: "landmark-100", 300: "landmark-300", 1000: "landmark"}
_WIDTHS = (16, 64, 256)
_CHECKPOINTS = np.array([0, 1, 2, 4, 8, 16, 30]) / 30  # shares of the whole training
_CHECKPOINT_LANDMARKS, _CHECKPOINT_DRAWS = 100, 3
_LOSS_BATCH = 512
_MAP_POINTS = 2000


# The documents, and the draws of labelled sets.


@dataclass(frozen=True, eq=False)
class LabelledDocuments:
    """Documents with their classes, −1 where there is none. Count files have no `texts`."""

    counts: Counts
    labels: Ints
    texts: Sequence[str] | None

    @classmethod
    def of(cls, corpus: Corpus, name: str, flag: str) -> "LabelledDocuments":
        if corpus.labels is None:
            raise ValueError(f"{name} has no labels: name their column with --label, or give {flag}")
        return cls(corpus.counts, corpus.labels, corpus.texts)

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Ints) -> "LabelledDocuments":
        return LabelledDocuments(self.counts[rows], self.labels[rows], self.texts and [self.texts[row] for row in rows])

    def bags(self) -> list[bytes]:
        """A key for each document, which is equal for documents with the same counts."""
        docs = self.counts.sorted_indices()
        entries = np.column_stack([docs.indices, docs.data]).astype(np.int64)
        return [bag.tobytes() for bag in np.split(entries, docs.indptr[1:-1])]


@dataclass(frozen=True, eq=False)
class Split:
    """A study's training and test documents, over the vocabulary of the training documents.

    `n_copies` counts the documents of a test file that have the same words as a training document.
    """

    train: LabelledDocuments
    test: LabelledDocuments
    vocabulary: tuple[str, ...]
    classes: tuple[str, ...]
    n_copies: int = 0

    @classmethod
    def of(cls, corpus: Corpus, other: Corpus | float, min_count: int, seed: int) -> "Split":
        """`other` is a test corpus that was read like `corpus`, or else the share of `corpus` to hold out.

        It keeps the words that the training part has `min_count` times, and the test documents that have a label.
        """
        train = LabelledDocuments.of(corpus, "TRAIN", "--label-file")
        if isinstance(other, Corpus):
            test = LabelledDocuments.of(other, "TEST", "--test-label-file")
        else:
            train, test = hold_out(train, other, seed)
        if len(set(train.labels) - {-1}) < 2:
            raise ValueError("the training documents have fewer than two classes, so there is nothing to tell apart")
        kept = np.flatnonzero(train.counts.sum(axis=0) >= min_count)
        if len(kept) < 2:
            raise ValueError(f"fewer than two words occur {min_count} times in training: lower --min-count")
        seen = set(train.bags()) - {b""}
        n_copies = sum(bag in seen for bag in test.bags())
        train, test = (replace(part, counts=part.counts[:, kept]) for part in (train, test))
        words = tuple(corpus.vocabulary[column] for column in kept)
        return cls(train, test.take(np.flatnonzero(test.labels >= 0)), words, corpus.classes, n_copies)


def hold_out(whole: LabelledDocuments, share: float, seed: int) -> tuple[LabelledDocuments, LabelledDocuments]:
    """A training part, and a test part with this share of each class. Copies of a document stay on one side."""
    first: dict[bytes, int] = {}
    original = np.array([first.setdefault(bag, row) for row, bag in enumerate(whole.bags())])
    candidates = np.where(original == np.arange(len(whole)), whole.labels, -1)
    order = stratified_order(candidates, stream(seed, "hold out"))
    # From the end, so that every class keeps a training document.
    n_test = min(round(share * len(order)), len(order) - len(set(candidates) - {-1}))
    if n_test < 1:
        raise ValueError(f"--hold-out {share:g} of {len(order)} different labelled documents leaves none to test on")
    in_test = np.isin(original, order[-n_test:])
    return whole.take(np.flatnonzero(~in_test)), whole.take(np.flatnonzero(in_test))


def stratified_order(labels: Ints, rng: np.random.Generator) -> Ints:
    """The labelled rows, shuffled. One of each class comes first, and every prefix keeps the classes' proportions."""
    position = np.full(len(labels), np.inf)
    for label in np.unique(labels[labels >= 0]):
        rows = rng.permutation(np.flatnonzero(labels == label))
        position[rows] = (np.arange(len(rows)) + rng.random()) / len(rows)
        position[rows[0]] = -1
    return np.argsort(position, kind="stable")[: (labels >= 0).sum()]


# The tables.


class Study:
    """Compares methods by the probe's test accuracy, on `n_draws` labelled sets of each of the `sizes`.

    Features are computed only for the training documents that some draw labels, and then for the test documents.
    """

    def __init__(
        self, split: Split, sizes: list[int], n_draws: int, seed: int, device: torch.device, folder: Path
    ) -> None:
        self.split, self.sizes, self.n_draws, self.folder = split, sizes, n_draws, folder
        draws = [stratified_order(split.train.labels, stream(seed, "labels", draw)) for draw in range(n_draws)]
        labelled = np.array(draws)[:, : max(sizes)]
        rows = np.unique(labelled)
        self._draws, self._labels = np.searchsorted(rows, labelled), split.train.labels[rows]
        self._versions = f"{provenance.versions()} gensim={provenance.library_version('gensim')}"
        identity = hashlib.sha256(pickle.dumps((split, seed, device.type, self._versions)))
        self._store = Store(folder / "store" / identity.hexdigest()[:16])
        self._store.prepare()
        train, documents = split.train, sparse.vstack([split.train.counts[rows], split.test.counts], format="csr")
        self.inputs = MethodInputs(train.counts, train.texts, split.vocabulary, documents, seed, device, self._store)

    def measure(self, methods: list[str], curves: bool) -> dict[str, pd.DataFrame]:
        """The tables, by the names of their figures."""
        with config_context(transform_output="default"):  # matrices, even if the caller has asked for frames
            scores = [self._scores(name, FEATURES[name], self.sizes) for name in methods]
            tables = {"study_labels": pd.concat(scores, ignore_index=True)}
            if curves and "landmark" in methods:
                tables["study_landmarks"] = self._by_landmarks()
                tables["study_loss"] = self._by_loss()
                places, classes = self._stored("picture.csv", self._map), self.split.classes
                tables["study_map"] = places.assign(label=[classes[label] for label in places["label"]])
        return tables

    def publish(self, tables: dict[str, pd.DataFrame], about: dict[str, Any]) -> None:
        """Write results.csv, each table with its figure, and study.json, which starts with the entries of `about`."""
        split, folder = self.split, self.folder
        sizes = {"n_train": len(split.train), "n_test": len(split.test)}
        tables = {name: table.assign(**sizes) for name, table in tables.items()}
        record = {"format_version": 1, **about, **sizes, "vocabulary": len(split.vocabulary), "classes": split.classes}
        record |= {"seed": self.inputs.seed, "device": str(self.inputs.device), "versions": self._versions}

        def write_companions() -> None:
            write_bytes(folder / "study.json", (json.dumps(record, indent=1) + "\n").encode())
            for name, table in tables.items():
                write_table(table, folder / f"{name}.csv")
                style.save(DRAWINGS[name](table), folder / name)

        companions = ["study.json", *(f"{name}.{kind}" for name in DRAWINGS for kind in ("csv", "png", "pdf"))]
        publish(folder / "results.csv", partial(write_table, tables["study_labels"]), companions, write_companions)

    def probe(self, features: Features, size: int, n_draws: int) -> pd.DataFrame:
        """The test accuracy for each of the first `n_draws` labelled sets of this size."""
        test, truth = features[len(self._labels) :], self.split.test.labels
        draws = self._draws[:n_draws, :size]
        accuracy = [np.mean(probe_classes(features[rows], self._labels[rows], test) == truth) for rows in draws]
        return pd.DataFrame({"dimension": features.shape[1], "accuracy": accuracy})

    def _stored(self, file: str, measure: Callable[[], pd.DataFrame]) -> pd.DataFrame:
        """The table of an earlier run with the same documents, seed and code, or else a new one."""
        if self._store.get(file, pd.read_csv) is None:
            write_table(measure(), self._store.folder / file)
        return self._store.get(file, pd.read_csv)

    def _scores(self, method: str, compute: Callable[[MethodInputs], Features], sizes: list[int]) -> pd.DataFrame:
        """The accuracy for each number of labels. The features are computed only if one of these is not stored."""
        files, rows = {size: f"{method}-{size}x{self.n_draws}.csv" for size in sizes}, []
        is_stored = all(self._store.get(file, pd.read_csv) is not None for file in files.values())
        features = None if is_stored else compute(self.inputs)
        with progress_steps(len(files)) as step:
            for size, file in files.items():
                draws = self._stored(file, partial(self.probe, features, size, self.n_draws))
                rows.append({"method": method, "n_labels": size, "dimension": draws["dimension"][0], **summary(draws)})
                step(f"{method}: {rows[-1]['accuracy']:.3f} with {size:,} labels")
        return pd.DataFrame(rows)

    def _by_landmarks(self) -> pd.DataFrame:
        ends = [self.sizes[0], self.sizes[-1]]
        tables = [self._scores(name, partial(landmark, n_landmarks=m), ends) for m, name in _LANDMARK_METHODS.items()]
        return pd.concat(tables).drop(columns="method").rename(columns={"dimension": "n_landmarks"})

    def _by_loss(self) -> pd.DataFrame:
        name = f"{self.sizes[-1]}x{self.n_draws}.csv"
        return pd.concat(self._stored(f"width-{width}-{name}", partial(self._checkpoints, width)) for width in _WIDTHS)

    def _map(self) -> pd.DataFrame:
        """Some test documents, placed in the plane by t-SNE of their embeddings, with the numbers of their classes."""
        test = self.split.test
        rows = stream(self.inputs.seed, "picture").permutation(len(test))[:_MAP_POINTS]
        features, places = self.inputs.embedding.transform(test.counts[rows]), np.zeros((len(rows), 2))
        if len(np.unique(features, axis=0)) > 1:
            model = TSNE(perplexity=min(30, len(rows) / 3), random_state=self.inputs.seed_for("picture"))
            places = model.fit_transform(features).round(2)
        return pd.DataFrame({"x": places[:, 0], "y": places[:, 1], "label": test.labels[rows]})

    def _checkpoints(self, width: int) -> pd.DataFrame:
        """The contrastive loss and the accuracy of a critic of this width, as its training goes on."""
        split, seed = self.split, self.inputs.seed
        trainer = CosineTrainer(split.train.counts, width, None, stream(seed, "width", width), self.inputs.device)
        kept, size, rows = np.round(_CHECKPOINTS * trainer.epochs), self.sizes[-1], []
        landmarks = self.inputs.embedding.landmarks_[:_CHECKPOINT_LANDMARKS]
        views = split_words(split.test.counts, stream(seed, "test views"))
        for epoch in chain([0], with_progress(trainer.run(), trainer.epochs, f"width {width}")):
            if epoch in kept:
                critic = trainer.critic()
                features = unit_odds(critic, self.inputs.documents, critic.encode(landmarks))
                accuracy = summary(self.probe(features, size, _CHECKPOINT_DRAWS))
                loss = round(_contrastive_loss(critic, *views, stream(seed, "false pairs")), 6)
                rows.append({"width": width, "epoch": epoch, "loss": loss, "n_labels": size} | accuracy)
        return pd.DataFrame(rows)


def summary(draws: pd.DataFrame) -> dict[str, Any]:
    """The mean accuracy, with Student's 95% interval. One draw gives none."""
    mean, stderr = draws["accuracy"].mean(), draws["accuracy"].sem()
    margin = stats.t.ppf(0.975, len(draws) - 1) * stderr
    values = {"accuracy": mean, "accuracy_stderr": stderr, "low": mean - margin, "high": mean + margin}
    return {name: round(float(value), 6) for name, value in values.items()} | {"n_draws": len(draws)}


@own_torch_state()
def _contrastive_loss(critic: CosineCritic, x: Counts, z: Counts, rng: np.random.Generator) -> float:
    """The balanced logistic loss. False pairs come from anywhere in the file, which may be sorted by class."""
    order = rng.permutation(x.shape[0])
    x_codes, z_codes = critic.encode(x[order]), critic.encode(z[order])
    positives, negatives = [], []
    for rows in chunks(len(order), _LOSS_BATCH):
        scores = critic.scores(x_codes[rows], z_codes[rows]).cpu()
        positives.append(scores.diagonal())
        negatives.append(scores[~torch.eye(len(scores), dtype=torch.bool)])
    return float(balanced_logistic(torch.cat(positives), torch.cat(negatives)))
