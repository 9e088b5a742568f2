"""Nelder–Mead from random starts, in float64. What it finds is only a candidate."""

import math
from collections.abc import Set
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize

from topicsim.data import Floats
from verify.problems import Inapplicable
from verify.search.tabulation import inputs_of
from verify.statements.shapes import Coordinates, Shape
from verify.statements.statement import Statement

_EXTRAS = frozenset({"n_landmarks", "delta", "landmark_law", "shift", "odds_factor", "features", "direction", "law"})
_MOST_COORDINATES = 500
# Labels lie in [−1, 1]. Adding this to the right side keeps the search away from sides as small as round-off.
_FLOOR = 1e-8
_TRIALS_PER_START = 32
_DIGITS = (1, 2, 3, 4, 6, 9)
_ROUNDING_LOSS = 1e-4


@dataclass(frozen=True)
class Landscape:
    """The ratio of a bound's two sides over one shape of model."""

    bound: Statement
    constant: float | None
    shape: Shape
    needs: Set[str]

    @classmethod
    def of(cls, bound: Statement, constant: float | None, shape: Shape, rng: np.random.Generator) -> "Landscape":
        """Only what the bound reads is varied, which a few trial evaluations reveal."""
        read: set[str] = set()
        for point in rng.normal(size=(_TRIALS_PER_START, _MOST_COORDINATES)):
            inputs = inputs_of(shape.document(Coordinates(point), _EXTRAS))
            _score(bound, inputs, constant)
            read |= inputs.read
        return cls(bound, constant, shape, _EXTRAS & {"odds_factor" if name == "odds" else name for name in read})

    def document(self, point: Floats, digits: int | None = None) -> dict[str, Any]:
        return self.shape.document(Coordinates(point, digits), self.needs)

    def score(self, point: Floats, digits: int | None = None) -> float:
        return _score(self.bound, inputs_of(self.document(point, digits)), self.constant)

    def start(self, rng: np.random.Generator) -> Floats:
        """The best of a few random points, since the ratio is flat where an assumption fails."""
        counter = Coordinates(np.zeros(_MOST_COORDINATES))
        self.shape.document(counter, self.needs)
        return np.asarray(max(rng.normal(0, 1.5, (_TRIALS_PER_START, counter.used)), key=self.score))

    def climb(self, point: Floats, steps: int) -> Floats:
        """`steps` evaluations for each coordinate."""
        options = {
            "maxfev": steps * len(point),
            "adaptive": True,
            "initial_simplex": np.vstack([point, point + 0.7 * np.eye(len(point))]),
            "xatol": math.inf,
            "fatol": 1e-7,
        }
        # arcsinh keeps the stopping rule relative where the ratio is huge.
        found = minimize(lambda at: -math.asinh(self.score(at)), point, method="Nelder-Mead", options=options)
        return np.asarray(found.x)

    def simplest(self, point: Floats) -> dict[str, Any]:
        """The model at `point`, with as few digits as keep its ratio."""
        full = self.score(point)
        for digits in _DIGITS:
            score = self.score(point, digits)
            if score >= full - _ROUNDING_LOSS * abs(full) and (score > 1 or full <= 1):
                return self.document(point, digits)
        return self.document(point)


def _score(bound: Statement, inputs: Any, constant: float | None) -> float:
    """left/right, continued to a negative right side so that above 1 still means left > right."""
    try:
        with np.errstate(all="ignore"):
            left, right = map(float, bound.evaluate(inputs, constant))
    except (Inapplicable, ArithmeticError):
        return -1e300
    score = left / (right + _FLOOR) if right >= 0 else 1 + (left - right) / max(-right, _FLOOR)
    return score if math.isfinite(score) else -1e300
