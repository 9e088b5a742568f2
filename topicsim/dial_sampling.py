"""Setting ε where it can only be sampled: small samples find the root, and large fresh ones correct and measure it."""

import math
from collections.abc import Callable

import numpy as np

from topicsim.cost import OutOfReach
from topicsim.dial_setting import Measured, Setting, share_of_variance
from topicsim.estimate import pooled
from topicsim.problem import Problem, sample_of
from topicsim.streams import stream

_QUANTITIES = ("label_mean", "label_variance", "eps_x", "eps_z")
# Relative to ε: the standard error aimed at, the largest that is put up with, and how far the last sample may land.
_AIM, _WORST, _ACCEPTED = 0.012, 0.022, 0.035
_ROUGH_STEPS, _CHUNK_STEPS, _PRECISE_STEPS = 1e8, 2.5e8, 6e9
_FEWEST, _CORRECTIONS = 1000, 4
_STRIDE = 0.4


class Sampler:
    def __init__(self, target: float, seed: int) -> None:
        self.target, self._rng = target, stream(seed, "dial")
        self._rough_seed = int(self._rng.integers(2**63))

    def rough(self, setting: Setting) -> float:
        """ε/Var f, always from the same random numbers. A small ε comes from rare documents, and needs more."""
        if (known := setting.closed_form()) is not None:
            return _share(known)
        problem = setting.problem()
        problem.seed = self._rough_seed
        problem.n_samples = int(max(_FEWEST, min(max(4000, 200 / self.target), _ROUGH_STEPS / _steps(problem))))
        return share_of_variance(problem.eps(), problem.label_variance())

    def precise(self, setting: Setting) -> Measured:
        if (known := setting.closed_form()) is not None:
            return known
        problem, chunks = setting.problem(), list[Measured]()
        problem.n_samples = int(np.clip(_CHUNK_STEPS / _steps(problem), _FEWEST, 100_000))
        most = max(1, int(_PRECISE_STEPS / (problem.n_samples * _steps(problem))))
        while True:
            fresh = problem.resampled(1, self._rng)
            chunks.append({name: getattr(fresh, name)() for name in _QUANTITIES})
            found = {name: pooled([chunk[name] for chunk in chunks]) for name in _QUANTITIES}
            eps, variance = max(found["eps_x"], found["eps_z"]), found["label_variance"]
            error = math.hypot(eps.stderr / (eps.value or math.ulp(0)), variance.stderr / variance.value)
            if (reachable := error * math.sqrt(len(chunks) / most)) > _WORST:
                raise ValueError(
                    f"eps={self.target:g} cannot be set within 5% here: there is no table, and the "
                    f"{most * problem.n_samples:,} documents that a few seconds allow would leave a standard error of "
                    f"{min(reachable, 1):.0%}. Choose a larger eps, or shorter views"
                )
            if error <= _AIM or len(chunks) == most:
                return found

    def settle(self, path: Callable[[float], Setting], place: float) -> tuple[Setting, Measured]:
        """Newton's steps from `place`. The sample that is returned had no part in choosing the setting."""
        found = self.precise(path(place))
        if all(estimate.exact for estimate in found.values()):
            return path(place), found
        slope = (self.rough(path(place + _STRIDE)) - self.rough(path(place - _STRIDE))) / (2 * _STRIDE)
        for _ in range(_CORRECTIONS):
            miss = _share(found) - self.target
            place -= (
                float(np.clip(miss / slope, -2 * _STRIDE, 2 * _STRIDE)) if slope > 0 else math.copysign(_STRIDE, miss)
            )
            if self.is_near(found := self.precise(path(place))):
                return path(place), found
        raise ValueError(
            f"eps={self.target:g} was not reached within 5%: the dial ended at {_share(found):.3g}, "
            "so it lies at an end of the reachable range"
        )

    def is_near(self, found: Measured) -> bool:
        return abs(_share(found) / self.target - 1) <= _ACCEPTED


def _share(found: Measured) -> float:
    return share_of_variance(max(found["eps_x"], found["eps_z"]), found["label_variance"])


def _steps(problem: Problem) -> float:
    steps = sample_of(problem).proposal.steps_per_pair
    if steps * _FEWEST > _PRECISE_STEPS:
        raise OutOfReach(
            f"lengths={problem.lengths}: a document takes about {steps:.1e} steps, too many to set ε by sampling. "
            "Use shorter views; topicsim.bracket_redundancy brackets the ε of a given LDA"
        )
    return steps
