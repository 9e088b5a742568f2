"""What is known of a critic's largest odds, and a critic that is cut down to a known bound.

No sample gives an upper limit on the mean of an unbounded function, so this decides which intervals have one.
"""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from topicsim.cost import OutOfReach
from topicsim.data import AnyCritic, Counts, Floats, has_odds, score_pairs, signed_odds
from topicsim.model import TopicModel
from topicsim.sampling import Length

# A G from a formula counts only if it is under this, since the bounds square it.
LARGEST_ODDS_BOUND = 1e100


class Views(Protocol):
    model: TopicModel
    lengths: tuple[Length, Length]


def own_bound(critic: AnyCritic, lengths: tuple[Length, Length]) -> float:
    """What the critic says that |ĝ| never exceeds on views of these lengths; infinity if it does not say."""
    if isinstance(critic, TopicModel):
        return critic.odds_bound(lengths)
    return float(critic.odds_bound()) if hasattr(critic, "odds_bound") else math.inf


def is_bounded(critic: AnyCritic | None, views: Views) -> bool:
    """Whether a sample of these views gives the critic's quantities an upper limit. It does for g*."""
    try:
        return critic is None or critic is views.model or own_bound(critic, views.lengths) < LARGEST_ODDS_BOUND
    except OutOfReach:
        return False


@dataclass(frozen=True)
class Clipped:
    """ĝ, cut off at ±`bound`. If g* never exceeds the bound, that raises neither Δ nor the error of any odds."""

    critic: AnyCritic
    bound: float
    odds_precision: float

    def log_odds(self, x: Counts, z: Counts) -> Floats:
        return np.asarray(np.minimum(score_pairs(self.critic, x, z), math.log(self.bound)))

    def odds(self, x: Counts, z: Counts) -> Floats:
        odds = signed_odds(self.critic, x, z) if has_odds(self.critic) else np.exp(self.log_odds(x, z))
        return np.clip(odds, -self.bound, self.bound)

    def odds_bound(self) -> float:
        return self.bound
