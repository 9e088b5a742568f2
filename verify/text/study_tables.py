"""The study's four tables. Each piece is stored as it is finished."""

from collections.abc import Callable
from functools import cache, partial
from itertools import chain

import numpy as np
import pandas as pd
import torch
from sklearn.manifold import TSNE

from contrastive.losses import balanced_logistic
from contrastive.networks import own_torch_state
from contrastive.text.critics import CosineCritic, CosineTrainer
from contrastive.text.embedding import unit_odds
from contrastive.views import split_words
from topicsim.data import Counts, chunks
from topicsim.streams import stream
from verify.output.progress import progress_steps
from verify.text import study_baselines, study_learned
from verify.text.study import Study, shown, summary
from verify.text.study_probe import Features

FEATURES: dict[str, Callable[[Study], Features]] = {
    "landmark": study_learned.landmark,
    "landmark-100": partial(study_learned.landmark, n_landmarks=100),
    "direct": study_learned.direct,
    "pair": study_learned.pair,
    "word2vec": study_baselines.word2vec,
    "lda": study_baselines.lda,
    "svd": study_baselines.svd,
    "tfidf": study_baselines.tfidf,
    "bow": study_baselines.bow,
}

_LANDMARKS = {10: "landmark-10", 30: "landmark-30", 100: "landmark-100", 300: "landmark-300", 1000: "landmark"}
_WIDTHS = (16, 64, 256)
_CHECKPOINTS = np.array([0, 1, 2, 4, 8, 16, 30]) / 30  # shares of the whole training
_CHECKPOINT_LANDMARKS, _CHECKPOINT_DRAWS = 100, 3
_LOSS_BATCH = 512
_POINTS = 2000


def by_labels(study: Study, method: str) -> pd.DataFrame:
    features, rows = cache(partial(FEATURES[method], study)), []
    if not all(study.has_scored(method, size) for size in study.sizes):
        features()  # before the probes' progress bar, since training shows its own
    with progress_steps(len(study.sizes)) as step:
        for size in study.sizes:
            rows.append({"method": method} | study.scored(method, features, size))
            step(f"{method}: {rows[-1]['accuracy']:.3f} with {size:,} labels")
    return pd.DataFrame(rows)


def by_landmarks(study: Study) -> pd.DataFrame:
    rows = []
    with progress_steps(len(_LANDMARKS)) as step:
        for n_landmarks, name in _LANDMARKS.items():
            features = cache(partial(study_learned.landmark, study, n_landmarks))
            rows += [study.scored(name, features, size) for size in sorted({study.sizes[0], study.sizes[-1]})]
            step(f"{n_landmarks:,} landmarks")
    return pd.DataFrame(rows).rename(columns={"dimension": "n_landmarks"})


def by_loss(study: Study) -> pd.DataFrame:
    name = f"{study.sizes[-1]}x{study.n_draws}"
    return pd.concat(study.stored(f"width-{width}-{name}", partial(_checkpoints, study, width)) for width in _WIDTHS)


def picture(study: Study) -> pd.DataFrame:
    def measure() -> pd.DataFrame:
        test = study.split.test
        rows = stream(study.seed, "picture").permutation(len(test))[:_POINTS]
        features, places = study.embedding.transform(test.counts[rows]), np.zeros((len(rows), 2))
        if len(np.unique(features, axis=0)) > 1:
            model = TSNE(perplexity=min(30, len(rows) / 3), random_state=study.seed_for("picture"))
            places = model.fit_transform(features).round(2)
        return pd.DataFrame({"x": places[:, 0], "y": places[:, 1], "label": test.labels[rows]})

    table = study.stored("picture", measure)
    return table.assign(label=[study.split.classes[label] for label in table["label"]])


def _checkpoints(study: Study, width: int) -> pd.DataFrame:
    trainer = CosineTrainer(study.split.train.counts, width, None, stream(study.seed, "width", width), study.device)
    kept, size, rows = np.round(_CHECKPOINTS * trainer.epochs), study.sizes[-1], []
    landmarks = study.embedding.landmarks_[:_CHECKPOINT_LANDMARKS]
    views = split_words(study.split.test.counts, stream(study.seed, "test views"))
    for epoch in chain([0], shown(trainer.run(), trainer.epochs, f"width {width}")):
        if epoch in kept:
            critic = trainer.critic()
            features = unit_odds(critic, study.documents, critic.encode(landmarks))
            accuracy = summary(study.probe(features, size, _CHECKPOINT_DRAWS)["accuracy"])
            loss = round(contrastive_loss(critic, *views, stream(study.seed, "false pairs")), 6)
            rows.append({"width": width, "epoch": epoch, "loss": loss, "n_labels": size} | accuracy)
    return pd.DataFrame(rows)


@own_torch_state()
def contrastive_loss(critic: CosineCritic, x: Counts, z: Counts, rng: np.random.Generator) -> float:
    """The balanced logistic loss. False pairs come from anywhere in the file, which may be sorted by class."""
    order = rng.permutation(x.shape[0])
    x_codes, z_codes = critic.encode(x[order]), critic.encode(z[order])
    positives, negatives = [], []
    for rows in chunks(len(order), _LOSS_BATCH):
        scores = critic.scores(x_codes[rows], z_codes[rows]).cpu()
        positives.append(scores.diagonal())
        negatives.append(scores[~torch.eye(len(scores), dtype=torch.bool)])
    return float(balanced_logistic(torch.cat(positives), torch.cat(negatives)))
