"""Scores that are right only up to a term in x, as those of InfoNCE are, made into odds."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import logsumexp

from topicsim.data import AnyCritic, Counts, Floats, chunks, score_pairs
from topicsim.logspace import log
from topicsim.roundoff import epsilon_of, epsilon_of_critic
from topicsim.streams import stream

_REFERENCE_VIEWS, _ROWS_AT_ONCE = 4096, 1024


@dataclass(frozen=True)
class Normalised:
    """ĝ/E_Z[ĝ], where the mean is over these `views`, which have this `mass`."""

    critic: AnyCritic
    views: Counts
    mass: Floats
    odds_precision: float

    def log_odds(self, x: Counts, z: Counts) -> Floats:
        scores = score_pairs(self.critic, x, z)
        if z is self.views:
            return scores - _log_means(scores, self.mass)
        blocks = (score_pairs(self.critic, x[rows], self.views) for rows in chunks(x.shape[0], _ROWS_AT_ONCE))
        return scores - np.vstack([_log_means(block, self.mass) for block in blocks])


def normalised(subject: Any, critic: Any, seed: int) -> tuple[Any, str]:
    """The normalised critic, and a note that says how it was made."""
    note = "Every figure is that of the normalised critic ĝ/E_Z[ĝ]"
    if subject.has_table():
        table = subject.table()
        if isinstance(critic, np.ndarray | list):
            scores = table.scores(critic)
            kind = np.asarray(critic).dtype if epsilon_of(critic) > epsilon_of(scores) else scores.dtype
            return (scores - _log_means(scores, table.p_z)).astype(kind), f"{note}."
        x, z, mass = table.x_views, table.z_views, table.p_z
    else:
        corpus = subject.sample(_REFERENCE_VIEWS, seed=stream(seed, "normaliser"))
        x, z, mass = corpus.x, corpus.z, np.full(_REFERENCE_VIEWS, 1 / _REFERENCE_VIEWS)
        note += f", with the mean taken over {_REFERENCE_VIEWS:,} views. The normalisation error is what that leaves"
    return Normalised(critic, z, mass, epsilon_of_critic(critic, x, z)), f"{note}."


def _log_means(scores: Floats, mass: Floats) -> Floats:
    """A row whose odds are all 0 is left as it is."""
    means = logsumexp(scores + log(mass), axis=1, keepdims=True)
    return np.where(np.isneginf(means), 0.0, means)
