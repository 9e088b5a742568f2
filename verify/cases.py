"""The cases that `topic-verify run` and the pytest suite both check."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from topicsim import Problem, with_redundancy
from verify import problems
from verify.checking import check
from verify.critics import TRAININGS
from verify.results import Result, Verdict


@dataclass(frozen=True)
class Case:
    """A claim on a model. It should hold unless it is a false twin, or `vacuous` gives a reason."""

    claim: str
    model: str
    problem: Callable[[], Problem]
    settings: Mapping[str, Any] = field(default_factory=dict)
    twin: str | None = None
    vacuous: str = ""

    @property
    def name(self) -> str:
        return " ".join([self.claim, self.model, *([f"twin={self.twin}"] if self.twin else [])])

    @property
    def trains(self) -> bool:
        return "training" in self.settings

    def run(self, seed: int = 0) -> Result:
        result = check(self.claim, self.problem(), seed=seed, twin=self.twin, **self.settings)
        return replace(result, model=self.model, expected=Verdict.VACUOUS if self.vacuous else result.expected)


def _factorisation(family: str) -> Iterator[Case]:
    case, random = partial(Case, "factorisation"), partial(problems.random_topics, family)
    yield case(family, random)
    yield case(f"{family} anchors poisson", partial(problems.anchored, family))
    long_views = (500, 500) if family == "single" else (30, 10)
    yield case(f"{family} long-views", partial(random, long_views), {"n_docs": 10, "n_landmarks": 16})
    yield case(f"{family} rank-deficient", random, {"n_landmarks": 2})
    yield case(family, random, twin="wrong-prior")


def _redundancy(family: str) -> Iterator[Case]:
    case = partial(Case, "redundancy")

    def dialled(eps: float, settings: Mapping[str, Any] | None = None, **others: Any) -> Case:
        return case(f"{family} eps={eps:g}", partial(with_redundancy, eps, family), settings or {}, **others)

    for eps in (1e-6, 1e-3, 0.02, 0.2):
        yield dialled(eps)
    yield dialled(0.45, vacuous="4ε exceeds Var f, though the sharper 2ε does not")
    if family == "lda":
        yield case("lda eps=0.05 dial=length", partial(with_redundancy, 0.05, family, dial="length"))
    yield case(f"{family} private", partial(problems.private, family), {"demonstrate": "private"})
    settings = {"demonstrate": "bag-of-words", "n_landmarks": (16, 64)}
    yield case(f"{family} quadratic", partial(problems.needs_embedding, family), settings)
    for twin, eps in (("1.5-eps", 0.45), ("half-eps", 0.2), ("1.2-variance", 0.02), ("root-rate", 0.02)):
        yield dialled(eps, {"n_landmarks": 64}, twin=twin)


def _error_transform(family: str) -> Iterator[Case]:
    case, problem = partial(Case, "error-transform"), partial(problems.moderate, family)
    yield case(f"{family} perturbed", problem)
    for training in TRAININGS:
        yield case(f"{family} {training}", partial(problems.learnable, family), {"training": training})
    for twin in ("no-constant", "root-rate"):
        yield case(f"{family} perturbed", problem, {"n_draws": 2}, twin=twin)


CASES = tuple(
    case
    for cases_of in (_factorisation, _redundancy, _error_transform)
    for family in problems.FAMILY_NAMES
    for case in cases_of(family)
)
