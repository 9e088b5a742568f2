"""The untrained control, without torch."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax

from topicsim.data import CountsLike, Floats
from topicsim.logspace import log_inner
from verify.streams import stream

_RANK = 16
_LARGEST_WEIGHT = 0.1


@dataclass(frozen=True)
class RandomMixture:
    """ĝ = Σ_r a_r(x) b_r(z)/w_r, with the law of the weights that a default `OddsEstimator` starts from."""

    seed: int

    def log_odds(self, x: CountsLike, z: CountsLike) -> Floats:
        return np.asarray(log_inner(self._log_factors(x, "x"), self._log_factors(z, "z")) + np.log(_RANK))

    def weights(self, view: str, vocab_size: int) -> Floats:
        """A row for each word, then the bias."""
        rng = stream(self.seed, "untrained", view)
        return rng.uniform(-_LARGEST_WEIGHT, _LARGEST_WEIGHT, (vocab_size + 1, _RANK))

    def _log_factors(self, docs: CountsLike, view: str) -> Floats:
        weights = self.weights(view, docs.shape[1])
        return np.asarray(log_softmax(docs @ weights[:-1] + weights[-1], axis=1))
