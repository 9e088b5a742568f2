"""`tighten`: search in float64 for the model that comes closest to breaking a bound, and confirm it exactly."""

import json
import math
from collections import Counter
from collections.abc import Callable, Set
from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import ROUND_FLOOR, Context
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize

from topicsim.data import Floats, check_integer
from topicsim.display import Displayed
from topicsim.parameters import check_number
from topicsim.streams import stream
from verify.checking import find_claim
from verify.core.assumptions import Inapplicable, Subject
from verify.core.claim import Claim
from verify.core.shapes import Coordinates, Shape, growing, has_every_table
from verify.core.statement import Statement, TooFewViews
from verify.output.plain import plain
from verify.output.terminal import progress_steps
from verify.problems import model_files
from verify.search.witness import Confirmed, inputs_of, json_text, keys_read, save_json, witness_document

_LARGEST_SIZE = 32
_FAMILIES = {"single": "single-topic models", "lda": "LDA", "table": "tables"}


@dataclass(frozen=True, repr=False)
class WorstCase(Displayed):
    """The model with the largest ratio left/right that `tighten` found.

    The ratio is computed in exact arithmetic, so it is a lower bound on the largest one over all models.

    Attributes
    ----------
    claim, bound : str
        The names of the claim and of its bound.
    statement : str
        The inequality, with the constant that was tried.
    constant : float
        The factor in front of the right side.
    left, right : float
        The two sides on the worst model.
    ratio : float
        left/right, rounded down. It is infinite if no positive multiple of the right side would be enough.
    refuted : bool
        Whether the left side certainly exceeds the right.
    discarded : int
        The number of candidates that broke the bound in float64, but not in exact arithmetic.
    witness : dict
        The worst model, as the contents of a model file.
    sizes : dict of str to list
        For each family of models, the numbers of views X and Z on which the bound could be evaluated.
    starts : dict of str to int
        The number of starts of each structure, such as "random", on which it could be evaluated.
    """

    claim: str
    bound: str
    statement: str
    constant: float
    left: float
    right: float
    ratio: float
    refuted: bool
    discarded: int
    witness: dict[str, Any]
    sizes: dict[str, list[list[int]]] = field(default_factory=dict)
    starts: dict[str, int] = field(default_factory=dict)

    @property
    def sharpest_constant(self) -> float:
        """A lower bound on the least constant that makes the bound true. It means nothing if `right` is negative."""
        return self.constant * self.ratio

    @property
    def problem(self) -> Subject:
        """The worst model, as a Problem or a Table that `check` takes."""
        return model_files.parse(self.witness)[0]

    def save(self, path: str | Path) -> None:
        """Write the witness as a model file, for `topic-verify run --model`.

        Parameters
        ----------
        path : str or Path
            The file to write or replace. Its name must end in .json.
        """
        save_json(self.as_file(), path)

    def as_file(self) -> str:
        """Return the text that `save` writes."""
        return json_text(self.witness)

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes and `sharpest_constant` as strict JSON, with "inf" for infinity."""
        return dict(plain(vars(self) | {"sharpest_constant": self.sharpest_constant}))

    def __str__(self) -> str:
        return "\n  ".join([self._summary(), *self._notes()])

    def _summary(self) -> str:
        outcome = "refuted" if self.refuted else "no violation found"
        sides = f"The worst case has {self.left:.4g} against {self.right:.4g}"
        constant = f", so the constant is at least {at_least(self.sharpest_constant)}" if self.right > 0 else ""
        return f"{self.claim}: {self.statement}: {outcome}. {sides}{constant}."

    def _rows(self) -> list[dict[str, Any]]:
        row = {name: value for name, value in vars(self).items() if not isinstance(value, dict)}
        return [row | {"sharpest_constant": self.sharpest_constant}]

    def _notes(self) -> list[str]:
        sizes = (
            f"{_FAMILIES[family]} of {', '.join(f'{rows} × {columns}' for rows, columns in each)}"
            for family, each in self.sizes.items()
        )
        starts = (f"{structure} {count}" for structure, count in self.starts.items())
        return [f"sizes covered: {'; '.join(sizes)}", f"starts: {', '.join(starts)}"] if self.sizes else []


def tighten(
    claim: str | Claim,
    bound: str | None = None,
    *,
    constant: float | None = None,
    family: str | None = None,
    starts: int = 24,
    seed: int = 0,
    progress: bool = False,
    size: int | tuple[int, int] = (8, 8),
) -> WorstCase:
    """Search for the model that makes left/right largest, for one bound of a claim.

    From random points, it first climbs through single-topic and LDA models of two or three topics, and tables up to
    3 × 3. It then grows the tables, starting at each size from a random table, copied values, unions of small tables,
    nearly independent views and rare values. Where the bound reads them, it also varies the law of Y, the critic, M up
    to 64, δ up to 0.95, the shifted law and the law of the landmarks. Means and quantiles over landmarks are sums over
    every draw, which limits them to 8 columns. A bound about topics keeps to small models that meet its assumptions:
    two words for `cca`, and the limit M → ∞ for `posterior-error`.

    The best candidates are computed again in fractions, or in intervals of 62 digits, and only a certain excess of over
    one part in 10⁹ refutes. A function that works only on floats, such as `np.tanh`, is refused. Finding no violation
    is no proof.

    Parameters
    ----------
    claim : str or Claim
        A name in `CLAIMS`, or the result of `inequality`.
    bound : str, optional
        The name of one of the claim's bounds. By default, its first.
    constant : float, optional
        A constant to try in the place of the bound's own.
    family : {"single", "lda", "table"}, optional
        Search only single-topic models, LDA or tables. By default, every family that the bound allows.
    starts : int, default 24
        The number of small random starts. The effort spent on the larger tables grows in proportion.
    seed : int, default 0
        The seed of the starts.
    progress : bool, default False
        Whether to report progress on standard error.
    size : int or (int, int), default (8, 8)
        The numbers of rows and columns of the largest table, from 2 to 32.

    Returns
    -------
    WorstCase
        The worst model, the two sides on it, their `ratio`, a lower limit on the sharpest constant, and what the search
        covered.

    Examples
    --------
    >>> worst = tighten("redundancy", "surrogate", constant=1, family="table", starts=1, size=2)
    >>> worst.statement, worst.refuted
    ('risk(μ) ≤ 4ε, with 1 for 4', True)
    """
    found = find_claim(claim)
    chosen = find_bound(found, bound)
    small, grown = check_search(chosen, constant, family, starts, seed, size)
    constant = None if constant is None else float(constant)
    with progress_steps(starts + len(grown) + min(starts, _POLISHED), progress, most_lines=3) as step:
        started, polished = _search(small, grown, starts, seed, lambda now: step(f"{found.name} {chosen.name}: {now}"))
        sides, document, discarded = _best_confirmed(started + polished)
    covered = [each.objective.shape for each in started if each.score > _NO_SCORE]
    sizes = {
        name: [list(size) for size in sorted({(s.rows, s.columns) for s in covered if s.family == name})]
        for name in dict.fromkeys(shape.family for shape in covered)
    }
    return WorstCase(
        claim=found.name,
        bound=chosen.name,
        statement=chosen.worded(constant),
        constant=chosen.constant if constant is None else constant,
        left=sides.left.middle,
        right=sides.right.middle,
        ratio=sides.ratio,
        refuted=sides.refutes,
        discarded=discarded,
        witness=witness_document(document, found.name, chosen.name, constant),
        sizes=sizes,
        starts=dict(Counter(shape.structure for shape in covered)),
    )


def check_search(
    bound: Statement, constant: float | None, family: str | None, starts: int, seed: int, size: Any
) -> tuple[list["Objective"], list["Objective"]]:
    """Refuse bad settings. Return what to maximise on each shape of small model, and on each of the growing tables."""
    check_integer(starts, "starts", minimum=1)
    check_integer(seed, "seed")
    check_constant(constant)
    pair = list(size) if isinstance(size, tuple | list) else [size] * 2
    if len(pair) != 2 or max(check_integer(each, "size", minimum=2) for each in pair) > _LARGEST_SIZE:
        raise ValueError(f"size must be one or two numbers from 2 to {_LARGEST_SIZE}, not {size!r}")
    rows, columns = map(int, pair)
    shapes = [shape for shape in bound.shapes if family in (None, shape.family)]
    if not shapes:
        families = ", ".join(dict.fromkeys(shape.family for shape in bound.shapes))
        raise ValueError(f"family: {bound.statement!r} is searched over {families}, not {family!r}")
    small = [shape for shape in shapes if shape.family != "table" or (shape.rows <= rows and shape.columns <= columns)]
    objective = partial(Objective, bound, constant and float(constant))
    return [*map(objective, small)], [*map(objective, growing(rows, columns))] if has_every_table(shapes) else []


def check_constant(constant: object) -> None:
    if constant is not None and check_number(constant, "constant") <= 0:
        raise ValueError(f"constant must be positive, not {constant!r}")


def find_bound(claim: Claim, name: str | None, verb: str = "tighten") -> Statement:
    """The claim's bound of this name, or its first. `verb` says in the error what the caller wanted to do with it."""
    if not claim.bounds:
        raise ValueError(f"{claim.name} has no inequality to {verb}")
    for bound in claim.bounds:
        if name in (None, bound.name):
            return bound
    raise ValueError(f"{claim.name} has the bounds {', '.join(bound.name for bound in claim.bounds)}, not {name!r}")


def at_least(value: float) -> str:
    """Four digits, rounded down so that a lower bound stays one.

    >>> at_least(1.99996)
    '1.999'
    """
    return f"{Context(4, ROUND_FLOOR).create_decimal(value).normalize():f}" if math.isfinite(value) else "∞"


# Local optimisation from one start, in float64. What it finds is only a candidate.

_OPTIONAL_INPUTS = frozenset(
    {"n_landmarks", "delta", "landmark_law", "shift", "odds_factor", "features", "direction", "law"}
)
_MOST_COORDINATES = 10**4
# A score under this means that the bound cannot be evaluated on the model, or that its assumption fails.
_NO_SCORE = -1e100
# The errors that mean that a bound has no value on some model, and not that it is written wrongly.
UNDEFINED = (Inapplicable, ArithmeticError, TooFewViews)
# Labels lie in [−1, 1]. Adding this to the right side keeps the search away from sides as small as round-off.
_RIGHT_SIDE_FLOOR = 1e-8
_TRIALS_PER_START = 32
_DIGITS = (1, 2, 3, 4, 6, 9)
_ROUNDING_LOSS = 1e-4


class _BudgetSpent(Exception):
    """Stops scipy in the middle of a step, since L-BFGS-B checks its own limit only between steps."""


@dataclass(frozen=True)
class Objective:
    """The ratio of a bound's two sides, as a function of the free coordinates of one shape of model.

    `needs` names the optional inputs, such as the critic or M, that are varied with the model.
    """

    bound: Statement
    constant: float | None
    shape: Shape
    needs: Set[str] = _OPTIONAL_INPUTS

    def with_needs(self, rng: np.random.Generator, trials: int) -> "Objective":
        """Find by a few trial evaluations which optional inputs the bound reads, so as to vary only those."""
        read: set[str] = set()
        for point in rng.normal(size=(trials, 500 + 5 * self.shape.rows * self.shape.columns)):
            inputs = inputs_of(self.document(point))
            for statement in filter(None, (self.bound, self.bound.assumption)):
                _sides(statement, inputs)
            read |= keys_read(inputs)
        return replace(self, needs=self.needs & read)

    def document(self, point: Floats, digits: int | None = None) -> dict[str, Any]:
        return self.shape.document(Coordinates(point, digits), self.needs)

    def score(self, point: Floats, digits: int | None = None) -> float:
        """The number to maximise, which is over 1 if left > right.

        Where the assumption fails, it is under `_NO_SCORE`, and rises toward the models that meet the assumption.
        """
        inputs, floor = inputs_of(self.document(point, digits)), _RIGHT_SIDE_FLOOR
        if (assumption := self.bound.assumption) is not None:
            left, right = _sides(assumption, inputs)
            if not left <= right + floor**3:
                return 2 * _NO_SCORE * (1 + min(left - right, 1e100)) if math.isfinite(left - right) else -1e300
        left, right = _sides(self.bound, inputs, self.constant)
        score = left / (right + floor) if right >= 0 else 1 + (left - right) / max(-right, floor)
        return score if math.isfinite(score) else -1e300

    def start(self, rng: np.random.Generator, trials: int, spread: bool) -> Floats:
        """The best of some random points, since the ratio is flat where an assumption fails.

        With `spread`, their probabilities range from all equal to far apart.
        """
        # Building a model shows how many coordinates it uses, and which of them are logits.
        self.shape.document(layout := Coordinates(np.zeros(_MOST_COORDINATES)), self.needs)
        points = rng.normal(0, 1.5, (trials, layout.used))
        for logits in layout.logits if spread else ():
            points[:, logits] *= np.linspace(0, 1, trials)[:, None]
        return np.asarray(max(points, key=self.score))

    def lbfgs(self, point: Floats, evaluations: int) -> "Candidate":
        """Optimise by L-BFGS-B, for models with too many coordinates for Nelder–Mead.

        A bound that sums over the sets of landmarks gets fewer `evaluations`, since each column doubles their cost.
        """
        if "n_landmarks" in self.needs:
            evaluations >>= max(0, self.shape.columns - 3)
        best, spent = Candidate(self.score(point), self, point), 0

        def loss(at: Floats) -> float:
            nonlocal best, spent
            if (spent := spent + 1) > evaluations:
                raise _BudgetSpent
            if (score := self.score(at)) > best.score:
                best = Candidate(score, self, at.copy())
            return -math.asinh(score)

        if evaluations > 2 * len(point):
            with suppress(_BudgetSpent):
                minimize(loss, point, method="L-BFGS-B", options={"eps": 1e-6, "ftol": 1e-8})
        return best

    def nelder_mead(self, point: Floats, steps: int) -> "Candidate":
        """Optimise by Nelder–Mead, with at most `steps` evaluations for each coordinate."""
        options = {
            "maxfev": steps * len(point),
            "adaptive": True,
            "initial_simplex": np.vstack([point, point + 0.7 * np.eye(len(point))]),
            "xatol": math.inf,
            "fatol": 1e-7,
        }
        # arcsinh keeps the stopping rule relative where the ratio is huge.
        found = minimize(lambda at: -math.asinh(self.score(at)), point, method="Nelder-Mead", options=options)
        return Candidate(self.score(found.x), self, found.x)


def _sides(bound: Statement, inputs: Any, constant: float | None = None) -> tuple[float, float]:
    left = right = math.nan
    with np.errstate(all="ignore"), suppress(*UNDEFINED):
        left, right = map(float, bound.evaluate(inputs, constant))
    return left, right


# The search as a whole: small models, then growing tables, then exact arithmetic on the best of them.

_POLISHED = 4
# How often the objective may be evaluated: per coordinate of a small model, and per unit of `starts` on a grown table.
_FIRST_STEPS, _POLISH_STEPS = 30, 150
_GROWN_STEPS, _GROWN_POLISH_STEPS = 8, 100
# A larger table is harder to read and slower to confirm, so its score is reduced by this share for each cell.
_GAIN_PER_CELL = 2e-5


class Candidate(NamedTuple):
    """A point that the search reached, and its score in float64."""

    score: float
    objective: Objective
    point: Floats

    @property
    def rank(self) -> tuple[bool, float]:
        """A key that sorts violations first, and then high scores and small tables."""
        cells = self.objective.shape.rows * self.objective.shape.columns
        return self.score <= 1, _GAIN_PER_CELL * cells * abs(self.score) - self.score

    def document(self) -> dict[str, Any]:
        """Its model, rounded to as few digits as keep its ratio."""
        for digits in _DIGITS:
            score = self.objective.score(self.point, digits)
            if score >= self.score - _ROUNDING_LOSS * abs(self.score) and (score > 1 or self.score <= 1):
                return _as_json(self.objective.document(self.point, digits))
        return _as_json(self.objective.document(self.point))


def _search(
    small: list[Objective], grown: list[Objective], starts: int, seed: int, step: Callable[[str], None]
) -> tuple[list[Candidate], list[Candidate]]:
    """Return the candidate that each start led to, and then the best of them after further optimisation.

    The `starts` are shared among the `small` shapes. Each `grown` shape has one start, with a budget in proportion.
    """
    small = [objective.with_needs(stream(seed, "trials"), _TRIALS_PER_START) for objective in small]
    largest = [objective.with_needs(stream(seed, "trials"), trials=1) for objective in grown[-1:]]
    _require_exact_arithmetic([small[0], *largest], stream(seed, "exact pass"))
    first, larger, polished = [], [], []
    for index, objective in enumerate(islice(cycle(small), starts)):
        step("searching")
        point = objective.start(stream(seed, "start", index), _TRIALS_PER_START, spread=False)
        first.append(objective.nelder_mead(point, _FIRST_STEPS))
    needs = {name for objective in small + largest if objective.shape.family == "table" for name in objective.needs}
    for index, objective in enumerate(replace(each, needs=needs) for each in grown):
        step(f"tables of {objective.shape.rows} × {objective.shape.columns}")
        point = objective.start(stream(seed, "grown", index), 1 + starts // 4, spread=True)
        larger.append(objective.lbfgs(point, _GROWN_STEPS * starts))
    for _, objective, point in sorted(first, key=lambda each: -each.score)[:_POLISHED]:
        step("polishing")
        polished.append(objective.nelder_mead(point, _POLISH_STEPS))
    for _, objective, point in sorted(larger, key=lambda each: each.rank)[: min(starts, _POLISHED)]:
        polished.append(objective.lbfgs(point, _GROWN_POLISH_STEPS * starts))
    return first + larger, polished


def _require_exact_arithmetic(objectives: list[Objective], rng: np.random.Generator) -> None:
    """Refuse a bound that works only on floats. Otherwise that would come to light only after the search."""
    objective = objectives[0]
    document = _as_json(objective.document(objective.start(rng, 2, spread=True), digits=3))
    for statement in filter(None, (objective.bound.assumption, replace(objective.bound, assumes=None))):
        try:
            Confirmed.on(statement, document, None)
        except TooFewViews:
            if len(objectives) > 1:
                _require_exact_arithmetic(objectives[1:], rng)
        except UNDEFINED:
            pass
        except (ValueError, TypeError) as error:
            raise ValueError(
                f"{objective.bound.statement!r} cannot be searched, since a counterexample is confirmed in exact "
                f"arithmetic and it uses a function that works only on floats ({error.__cause__ or error}). "
                "Use operators, sums, max and NumPy's sqrt, log and exp; q.canonical_correlations has the spectrum"
            ) from error


def _best_confirmed(candidates: list[Candidate]) -> tuple[Confirmed, dict[str, Any], int]:
    """Evaluate the candidates exactly, from the best down, until none of the rest could do better.

    Returns the best one's sides and its model, and the number of violations that turned out to be round-off.
    """
    best: tuple[Confirmed, dict[str, Any]] | None = None
    discarded, reason = 0, ""
    for candidate in sorted(candidates, key=lambda each: each.rank):
        score, objective = candidate.score, candidate.objective
        if best is not None and (best[0].refutes or score <= 1) and score <= best[0].ratio * 1.001:
            break
        document = candidate.document()
        try:
            sides = Confirmed.on(objective.bound, document, objective.constant)
        except UNDEFINED as error:
            discarded, reason = discarded + (score > 1), reason or str(error)
            continue
        discarded += score > 1 and not sides.refutes
        if best is None or (sides.refutes, sides.ratio) > (best[0].refutes, best[0].ratio):
            best = sides, document
    if best is None:
        raise ValueError(f"the bound could not be evaluated exactly on any model that was tried: {reason}")
    return *best, discarded


def _as_json(document: dict[str, Any]) -> dict[str, Any]:
    return dict(json.loads(json.dumps(document, default=np.ndarray.tolist)))
