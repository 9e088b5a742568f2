"""Audit a representation that has no odds: its linear risk, and how much of the topic posterior it holds."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from topicsim import Estimate, Problem
from topicsim.data import Counts, Floats, as_float64
from topicsim.display import Displayed
from topicsim.parameters import check_function
from topicsim.population.readout import require_room_for_fit
from topicsim.roundoff import ROUNDOFF, precision_of
from verify.core.measurement import Measurement
from verify.diagnostics.bounded import aligned, show
from verify.output.plain import Plain

Encoder = Callable[[Counts], Any]


@dataclass(frozen=True, repr=False)
class EncoderAudit(Plain, Displayed):
    """An encoder against the truth. `to_frame` has a row for each set of features.

    Attributes
    ----------
    best_linear_risk : mapping of str to Estimate
        The risk of the best linear readout of the "encoder", with an intercept, beside that of g* and the controls.
    posterior_r2 : Estimate or None
        The share of the variance of E[θ | X], summed over the topics, that a linear function of the features explains.
        A table has no topics, and so None.
    eps_x, label_variance : Estimate
        The least risk of any features, and the risk of a constant.
    n_features, n_landmarks, seed : int
        The encoder's width, and the settings of the landmark embeddings beside it.
    notes : tuple of str
        What limits the figures.
    """

    best_linear_risk: Mapping[str, Estimate]
    posterior_r2: Estimate | None
    eps_x: Estimate
    label_variance: Estimate
    n_features: int
    n_landmarks: int
    seed: int
    notes: tuple[str, ...]

    def __str__(self) -> str:
        risks = aligned([[name, show(risk)] for name, risk in self.best_linear_risk.items()])
        return "\n".join(
            [
                self._summary(),
                f"Best linear risk (± is a standard error; g* and untrained have M = {self.n_landmarks} landmarks); "
                f"Var f = {show(self.label_variance)} and ε_X = {show(self.eps_x)}",
                *risks,
                *self.notes,
            ]
        )

    def _summary(self) -> str:
        risk, explained = show(self.best_linear_risk["encoder"]), show(self.posterior_r2)
        return f"An encoder of {self.n_features} features: risk {risk}; R² of the posterior mean {explained}"

    def _rows(self) -> list[dict[str, Any]]:
        return [{"features": name, "best_linear_risk": risk} for name, risk in self.best_linear_risk.items()]

    def _notes(self) -> tuple[str, ...]:
        return self.notes


def audit_encoder(q: Measurement, encoder: Encoder, controls: Mapping[str, Estimate], notes: list[str]) -> EncoderAudit:
    if not callable(encoder):
        raise ValueError(f"encoder must be a function of a count matrix, such as model.transform, not {encoder!r}")
    problem: Any = q.population
    checked = check_function(lambda x: _without_torch(encoder(x)), "encoder", ndim=2)

    def features(x: Counts) -> Floats:
        # The odds span the constants by themselves, and an encoder's features may have been centred.
        return np.column_stack([checked(x), np.ones(x.shape[0])])

    probe = problem.sample(2, seed=q.stream("probe")).x
    precision = precision_of(encoder(probe), getattr(encoder, "__self__", encoder))
    if isinstance(problem, Problem):
        risk = problem.linear_risk(features, precision=precision)
        explained = _posterior_r2(problem, features, precision, q.stream("posterior"))
    else:
        risk, explained = Estimate(problem.linear_fit(features(problem.x_views), precision=precision).risk), None
    risks, width = {"encoder": risk, **controls}, checked(probe).shape[1]
    return EncoderAudit(risks, explained, q.eps_x, q.label_variance, width, q.n_landmarks, q.seed, tuple(notes))


def _without_torch(values: Any) -> Any:
    return as_float64(values) if hasattr(values, "detach") else values


def _posterior_r2(
    problem: Problem, features: Callable[[Counts], Floats], precision: float, rng: np.random.Generator
) -> Estimate | None:
    """Exact on a table. Otherwise the fit is scored on documents that it has not seen."""

    def views() -> tuple[Floats, Floats, Floats]:
        x = problem.table().x_views if is_exact else problem.sample(problem.n_samples, seed=rng).x
        require_room_for_fit(x.shape[0], features(x[:2]).shape[1], "the encoder's width")
        mass = problem.table().p_x if is_exact else np.full(x.shape[0], 1 / x.shape[0])
        return features(x[mass > 0]), problem.model.posterior_mean(x[mass > 0]), mass[mass > 0]

    is_exact = problem.has_table()
    values, means, mass = views()
    root = np.sqrt(mass)[:, None]
    sizes = np.maximum(np.abs(root * values).max(axis=0), np.finfo(np.float64).tiny ** 0.5)
    weights = np.linalg.lstsq(root * values / sizes, root * means, rcond=precision)[0] / sizes[:, None]
    if not is_exact:
        values, means, mass = views()
    errors, spreads = (((means - fitted) ** 2).sum(axis=1) for fitted in (values @ weights, mass @ means))
    if (total := mass @ spreads) <= ROUNDOFF**2:
        return None
    share = mass @ errors / total
    return Estimate(1 - share) if is_exact else Estimate.mean_of(1 - share - (errors - share * spreads) / total)
