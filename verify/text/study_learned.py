"""The contrastive methods' features."""

from collections import deque

import numpy as np

from contrastive.networks import own_torch_state
from contrastive.text.critics import PairTrainer
from contrastive.text.embedding import unit_odds
from topicsim.streams import stream
from verify.text.study import Study, shown
from verify.text.study_probe import Features

_PAIR_EPOCHS, _PAIR_LEAST_STEPS, _PAIR_LANDMARKS = 20, 300, 100


def landmark(study: Study, n_landmarks: int = 1000) -> Features:
    critic, landmarks = study.embedding.critic_, study.embedding.landmarks_
    return unit_odds(critic, study.documents, critic.encode(landmarks[:n_landmarks]))


def direct(study: Study) -> Features:
    return study.embedding.critic_.encode(study.documents).cpu().numpy()


def pair(study: Study) -> Features:
    """log ĝ of the critic in Hsu's talk. Its odds are heavy-tailed, and probe worse."""
    docs, rng, device = study.split.train.counts, stream(study.seed, "pair"), study.device
    with own_torch_state(study.seed_for("pair"), device):
        trainer = PairTrainer(docs, _PAIR_EPOCHS, rng, device, _PAIR_LEAST_STEPS)
        deque(shown(trainer.run(), trainer.epochs, "pair"), maxlen=0)
    landmarks = docs[np.resize(rng.permutation(docs.shape[0]), _PAIR_LANDMARKS)]
    return trainer.critic().log_odds(study.documents, landmarks)
