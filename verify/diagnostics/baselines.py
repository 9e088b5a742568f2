"""What g*, the controls and our critics reach on each named task. benchmarks/task_baselines.py measures it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import resources
from typing import Any

import topicsim
from topicsim import Estimate, Problem
from topicsim.estimate import Tail, Tails
from topicsim.problems.tasks import Task
from verify.diagnostics.bounded import Report, show
from verify.provenance import code_of, without_caches

FILE = "task_baselines.json"
QUANTITIES = ("eps", "landmark_variance", "bayes_cross_entropy", "label_variance")


@dataclass(frozen=True)
class Baseline:
    """One set of features. `best_linear_risk` is by the number of landmarks, and only a critic has a Δ."""

    excess_cross_entropy: Estimate | None
    best_linear_risk: Mapping[int, Estimate]


@dataclass(frozen=True, repr=False)
class Baselines(Report):
    """The stored figures of one named task.

    Attributes
    ----------
    task : str
        Its name.
    eps, landmark_variance, bayes_cross_entropy, label_variance : Estimate
        ε, σ², CE(g*) and Var f.
    features : mapping of str to Baseline
        For g*, each control and each of our critics: its Δ, and its best linear risk by the number of landmarks.
    method : str
        How the figures were measured.
    """

    task: str
    eps: Estimate
    landmark_variance: Estimate
    bayes_cross_entropy: Estimate
    label_variance: Estimate
    features: Mapping[str, Baseline]
    method: str

    def sizes(self) -> list[int]:
        """The numbers of landmarks that risks were measured with."""
        return list(self.features["g*"].best_linear_risk)

    def _summary(self) -> str:
        named = {"ε": self.eps, "σ²": self.landmark_variance, "CE(g*)": self.bayes_cross_entropy}
        return f"{self.task}: " + "; ".join(
            f"{name} = {show(value)}".replace("= ≥", "≥") for name, value in named.items()
        )

    def _rows(self) -> list[dict[str, Any]]:
        return [
            {
                "features": name,
                "n_landmarks": size,
                "best_linear_risk": risk,
                "excess_cross_entropy": each.excess_cross_entropy,
            }
            for name, each in self.features.items()
            for size, risk in each.best_linear_risk.items()
        ]

    def _shown_rows(self) -> list[dict[str, Any]]:
        return [
            {"features": name, "Δ": show(each.excess_cross_entropy)}
            | {f"best linear risk, M = {size}": show(risk) for size, risk in each.best_linear_risk.items()}
            for name, each in self.features.items()
        ]

    def _notes(self) -> list[str]:
        return [self.method]


def baselines(task: str) -> Baselines:
    """Look up what g*, the controls and our critics reach on a named task. Nothing is computed.

    Parameters
    ----------
    task : str
        A name in `topicsim.TASKS`.

    Returns
    -------
    Baselines

    Examples
    --------
    >>> print(f"{baselines('single-toy').eps:.2f}")
    0.05
    """
    name = topicsim.task(task).name
    stored = json.loads(resources.files(__package__).joinpath(FILE).read_bytes())[name]
    features = {
        label: Baseline(
            each["excess_cross_entropy"] and from_stored(*each["excess_cross_entropy"]),
            {int(size): from_stored(*risk) for size, risk in each["best_linear_risk"].items()},
        )
        for label, each in stored.pop("features").items()
    }
    return Baselines(name, features=features, **stored | {key: from_stored(*stored[key]) for key in QUANTITIES})


def as_stored(estimate: Estimate) -> list[Any]:
    """With its tails, so that `interval` gives what it gave when it was measured."""
    numbers, tails = [estimate.value, estimate.stderr, estimate.n_samples], estimate.tails
    if tails is None:
        return [*numbers, None]
    at_least, at_most = (limit and as_stored(limit) for limit in (tails.at_least, tails.at_most))
    return [*numbers, [tails.below, tails.above, tails.floor, at_least, tails.padding, at_most]]


def from_stored(value: float, stderr: float, n_samples: int, tails: Any) -> Estimate:
    """The inverse of `as_stored`."""
    if tails is not None:
        below, above, floor, at_least, padding, at_most = tails
        at_least, at_most = (limit and from_stored(*limit) for limit in (at_least, at_most))
        tails = Tails(Tail(*below), Tail(*above), floor, at_least, padding, at_most)
    return Estimate(value, stderr, n_samples, tails)


def baselines_of(problem: object) -> Baselines | None:
    """None unless the problem is a task that still has its own model, lengths and label."""

    def digest(each: Problem) -> str:
        return code_of(without_caches(each.model), each.lengths, without_caches(each.label))

    if isinstance(problem, Task) and problem.name in topicsim.TASKS:
        return baselines(problem.name) if digest(problem) == digest(topicsim.task(problem.name)) else None
    return None
