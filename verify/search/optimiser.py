"""Climbing from one start, in float64. What it finds is only a candidate."""

import math
from collections.abc import Set
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize

from topicsim.data import Floats
from verify.core.assumptions import Inapplicable
from verify.core.shapes import Coordinates, Shape
from verify.core.statement import Statement, TooFewViews
from verify.search.tabulation import inputs_of

_EXTRAS = frozenset({"n_landmarks", "delta", "landmark_law", "shift", "odds_factor", "features", "direction", "law"})
_MOST_COORDINATES = 10**4
# Scores under this mean that the bound says nothing there: it cannot be evaluated, or its assumption fails.
NO_SCORE = -1e100
UNDEFINED = (Inapplicable, ArithmeticError, TooFewViews)
# Labels lie in [−1, 1]. Adding this to the right side keeps the search away from sides as small as round-off.
_FLOOR = 1e-8
_TRIALS_PER_START = 32
_DIGITS = (1, 2, 3, 4, 6, 9)
_ROUNDING_LOSS = 1e-4


class _Spent(Exception):
    """Stops scipy in the middle of a step."""


@dataclass(frozen=True)
class Landscape:
    """The ratio of a bound's two sides over one shape of model."""

    bound: Statement
    constant: float | None
    shape: Shape
    needs: Set[str]

    @classmethod
    def of(
        cls,
        bound: Statement,
        constant: float | None,
        shape: Shape,
        rng: np.random.Generator,
        trials: int = _TRIALS_PER_START,
    ) -> "Landscape":
        """Only what the bound reads is varied, which a few trial evaluations reveal."""
        read: set[str] = set()
        for point in rng.normal(size=(trials, 500 + 5 * shape.rows * shape.columns)):
            inputs = inputs_of(shape.document(Coordinates(point), _EXTRAS))
            for statement in filter(None, (bound, bound.assumption)):
                _sides(statement, inputs)
            read |= inputs.read
        return cls(bound, constant, shape, _EXTRAS & {"odds_factor" if name == "odds" else name for name in read})

    def document(self, point: Floats, digits: int | None = None) -> dict[str, Any]:
        return self.shape.document(Coordinates(point, digits), self.needs)

    def score(self, point: Floats, digits: int | None = None) -> float:
        return _score(self.bound, inputs_of(self.document(point, digits)), self.constant)

    def start(self, rng: np.random.Generator) -> Floats:
        """The best of a few random points, since the ratio is flat where an assumption fails."""
        return np.asarray(max(rng.normal(0, 1.5, (_TRIALS_PER_START, self._layout().used)), key=self.score))

    def even_start(self, rng: np.random.Generator, trials: int) -> Floats:
        """Likewise, from points whose probabilities range from all equal to far apart."""
        layout = self._layout()
        points = rng.normal(0, 1.5, (trials, layout.used))
        for logits in layout.logits:
            points[:, logits] *= np.linspace(0, 1, trials)[:, None]
        return np.asarray(max(points, key=self.score))

    def _layout(self) -> Coordinates:
        counter = Coordinates(np.zeros(_MOST_COORDINATES))
        self.shape.document(counter, self.needs)
        return counter

    def ascend(self, point: Floats, evaluations: int) -> Floats:
        """For more coordinates than `climb` can handle. A sum over draws of landmarks counts for each set of them."""
        if "n_landmarks" in self.needs:
            evaluations >>= max(0, self.shape.columns - 3)
        best, spent = (self.score(point), point), 0

        def loss(at: Floats) -> float:
            nonlocal best, spent
            if (spent := spent + 1) > evaluations:
                raise _Spent
            if (score := self.score(at)) > best[0]:
                best = score, at.copy()
            return -math.asinh(score)

        if evaluations > 2 * len(point):
            with suppress(_Spent):
                minimize(loss, point, method="L-BFGS-B", options={"eps": 1e-6, "ftol": 1e-8})
        return best[1]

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


def _sides(bound: Statement, inputs: Any, constant: float | None = None) -> tuple[float, float]:
    try:
        with np.errstate(all="ignore"):
            left, right = map(float, bound.evaluate(inputs, constant))
    except UNDEFINED:
        return math.nan, math.nan
    return left, right


def _score(bound: Statement, inputs: Any, constant: float | None) -> float:
    """Above 1 if left > right. Where the assumption fails, it rises toward where the assumption holds."""
    if bound.assumption is not None:
        left, right = _sides(bound.assumption, inputs)
        if not left <= right + _FLOOR**3:
            return 2 * NO_SCORE * (1 + min(left - right, 1e100)) if math.isfinite(left - right) else -1e300
    left, right = _sides(bound, inputs, constant)
    score = left / (right + _FLOOR) if right >= 0 else 1 + (left - right) / max(-right, _FLOOR)
    return score if math.isfinite(score) else -1e300
