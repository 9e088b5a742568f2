"""What the methods of one study share: documents, labelled sets, the trained embedding, and finished work."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import stats

from contrastive import ContrastiveEmbedding
from contrastive.text.embedding import are_documents
from topicsim.streams import derive_seed, stream
from verify.output.files import prepare_folder, write_table
from verify.output.progress import progress_steps
from verify.provenance import versions
from verify.runner.store import Store
from verify.text.study_data import Split, stratified_order
from verify.text.study_probe import Features, predict


class Study:
    """A method's features have a row for each of `documents`: those that some draw labels, then the test documents."""

    def __init__(
        self, split: Split, sizes: list[int], n_draws: int, seed: int, device: torch.device, folder: Path
    ) -> None:
        self.split, self.sizes, self.n_draws, self.seed, self.device = split, sizes, n_draws, seed, device
        draws = [stratified_order(split.train.labels, stream(seed, "labels", draw)) for draw in range(n_draws)]
        labelled = np.array(draws)[:, : max(sizes)]
        rows = np.unique(labelled)
        self._draws, self._labels = np.searchsorted(rows, labelled), split.train.labels[rows]
        self.documents = split.documents(rows)
        identity = f"{split.digest} {seed} {device.type} {all_versions()}"
        self._store = Store(prepare_folder(folder / "store" / hashlib.sha256(identity.encode()).hexdigest()[:16]))

    def seed_for(self, purpose: str) -> int:
        return derive_seed(self.seed, purpose) % 2**32  # the most that scikit-learn and gensim take

    @cached_property
    def embedding(self) -> ContrastiveEmbedding:
        embedding = self._store.get("embedding.npz", partial(ContrastiveEmbedding.load, device=self.device))
        if embedding is None:
            embedding = ContrastiveEmbedding(random_state=self.seed_for("critic"), device=self.device, verbose=True)
            embedding.fit(self.split.train.counts)
            if not are_documents(embedding.landmarks_):  # a tiny corpus takes seconds to train on again
                embedding.save(self._store.place("embedding.npz"))
        return embedding

    def stored(self, name: str, measure: Callable[[], pd.DataFrame]) -> pd.DataFrame:
        """The table of an earlier run with the same documents, seed and code, or else a new one."""
        if self._store.get(f"{name}.csv", pd.read_csv) is None:
            write_table(measure(), self._store.place(f"{name}.csv"))
        return self._store.get(f"{name}.csv", pd.read_csv)

    def has_scored(self, name: str, size: int) -> bool:
        return self._store.get(f"{name}-{size}x{self.n_draws}.csv", pd.read_csv) is not None

    def scored(self, name: str, features: Callable[[], Features], size: int) -> dict[str, Any]:
        """A summary of the accuracy over the draws. `features` is called only if that is not stored."""
        table = self.stored(f"{name}-{size}x{self.n_draws}", lambda: self.probe(features(), size, self.n_draws))
        return {"n_labels": size, "dimension": int(table["dimension"][0]), **summary(table["accuracy"])}

    def probe(self, features: Features, size: int, n_draws: int) -> pd.DataFrame:
        test, truth = features[len(self._labels) :], self.split.test.labels
        draws = self._draws[:n_draws, :size]
        accuracy = [np.mean(predict(features[rows], self._labels[rows], test) == truth) for rows in draws]
        return pd.DataFrame({"dimension": features.shape[1], "accuracy": accuracy})


def summary(accuracies: "pd.Series[float]") -> dict[str, Any]:
    """The mean, with Student's 95% interval. One draw gives none."""
    mean, stderr = accuracies.mean(), accuracies.sem()
    margin = stats.t.ppf(0.975, len(accuracies) - 1) * stderr
    values = {"accuracy": mean, "accuracy_stderr": stderr, "low": mean - margin, "high": mean + margin}
    return {name: round(float(value), 6) for name, value in values.items()} | {"n_draws": len(accuracies)}


def shown(epochs: Iterable[int], total: int, name: str) -> Iterator[int]:
    with progress_steps(total, most_lines=10) as step:
        for epoch in epochs:
            step(f"{name}: training")
            yield epoch


def all_versions() -> str:
    try:
        return f"{versions()} gensim={metadata.version('gensim')}"
    except metadata.PackageNotFoundError:
        return f"{versions()} gensim=none"
