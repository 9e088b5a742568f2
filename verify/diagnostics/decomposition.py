"""Where the error comes from: the risk of a fitted readout, in four terms that add up to it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from topicsim import Critic, Estimate, Problem, Table
from topicsim.data import Floats, check_integer
from topicsim.display import waiting
from topicsim.estimate import unbounded
from topicsim.limits import within_memory
from topicsim.parameters import check_number
from verify.claims.central import error_transform
from verify.core.assumptions import check_subject
from verify.core.measurement import Measurement
from verify.diagnostics.bounded import BAG_OF_WORDS, Bounded, Report, aligned, caveats, limit_of, measurement, show
from verify.diagnostics.ridge import Trials
from verify.problems.critics import RandomMixture

TERMS = ("redundancy", "landmarks", "critic", "labels")
_TUNED = "Each penalty λ is the one of least true risk on separate draws, which n labels alone cannot find."
_NO_THEOREM, _OTHER_LENGTH = "none: log odds are a measurement", "none: this bound is for landmarks that are views z"


@dataclass(frozen=True)
class Control:
    """Other features on the same landmarks and labels. `features` stands where the critic's term does.

    For the bag of words, which has no landmarks, it stands for the landmarks' term too.
    """

    features: Estimate
    labels: Estimate
    total: Estimate
    ridge: float


@dataclass(frozen=True, repr=False)
class Decomposition(Report):
    """The mean risk of ridge regression on a landmark embedding, in four terms that add up to it.

    Attributes
    ----------
    redundancy : Bounded
        The best linear risk of g* with every landmark. Like each term, it has `measured`, `bound` and `vacuous`.
    landmarks : Bounded
        What having only `n_landmarks` adds to it.
    critic : Bounded
        What ĝ in the place of g* adds to that. It can be negative.
    labels : Bounded
        What fitting to `n_labels` labels adds.
    total : Estimate
        The mean risk.
    ridge : float
        The penalty that was used.
    untrained, bag_of_words : Control
        Other features on the same landmarks and labels. `bag_of_words` is None on a table with no documents.
    eps_x, label_variance : Estimate
        The least risk of any features, and the risk of a constant.
    n_landmarks, n_labels, noise, n_draws, seed
        The settings.
    notes : tuple of str
        What limits the figures.
    embedding : str
        The features and the landmarks, in words.
    """

    redundancy: Bounded
    landmarks: Bounded
    critic: Bounded
    labels: Bounded
    total: Estimate
    ridge: float
    untrained: Control
    bag_of_words: Control | None
    eps_x: Estimate
    label_variance: Estimate
    n_landmarks: int
    n_labels: int
    noise: float
    n_draws: int
    seed: int
    notes: tuple[str, ...]
    embedding: str = "odds against landmarks"

    def controls(self) -> dict[str, Control]:
        return {"untrained": self.untrained} | ({BAG_OF_WORDS: self.bag_of_words} if self.bag_of_words else {})

    def _risks_of(self, name: str) -> list[Estimate | None]:
        """A control's four terms, and its total."""
        control, landmarks = self.controls()[name], None if name == BAG_OF_WORDS else self.landmarks.measured
        return [self.redundancy.measured, landmarks, control.features, control.labels, control.total]

    def __str__(self) -> str:
        terms: dict[str, Bounded] = {name: getattr(self, name) for name in TERMS}
        rows = [["term", "risk", "bound"], *([name, *term.cells()[:2]] for name, term in terms.items())]
        rows += [["total", show(self.total), ""], ["ridge penalty", f"{self.ridge:.2g}", ""]]
        for name, control in self.controls().items():
            cells = [name, *(show(risk) if risk else "-" for risk in self._risks_of(name)), f"{control.ridge:.2g}"]
            rows = [[*row, cell] for row, cell in zip(rows, cells, strict=True)]
        return "\n".join(
            [
                f"Risk of the {self.embedding}, with n = {self.n_labels} labels of noise {self.noise:g}, "
                f"over {self.n_draws} draws (± is a standard error)",
                *aligned(rows),
                f"Var f = {show(self.label_variance)} and ε_X = {show(self.eps_x)}. The bounds:",
                *aligned([[name, term.note or term.statement] for name, term in terms.items()]),
                *self.notes,
            ]
        )

    def _summary(self) -> str:
        terms = " + ".join(f"{name} {getattr(self, name).measured.value:.3g}" for name in TERMS)
        return f"risk {show(self.total)} = {terms}"

    def _rows(self) -> list[dict[str, Any]]:
        terms: list[Bounded] = [getattr(self, name) for name in TERMS]
        columns: dict[str, list[Any]] = {
            "term": [*TERMS, "total"],
            "risk": [*(term.measured for term in terms), self.total],
            "bound": [*(term.bound for term in terms), None],
            "vacuous": [*(term.vacuous for term in terms), None],
        }
        columns |= {name.replace(" ", "_"): self._risks_of(name) for name in self.controls()}
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def decompose(
    problem: Problem | Table,
    critic: Critic | None = None,
    *,
    n_landmarks: int = 64,
    landmark_length: int | None = None,
    features: str = "odds",
    n_labels: int = 200,
    noise: float = 0.0,
    ridge: float | None = None,
    untrained: Critic | None = None,
    n_draws: int = 64,
    seed: int = 0,
) -> Decomposition:
    """Split the mean risk of ridge regression on a critic's landmark embedding by where it comes from.

    Parameters
    ----------
    problem : Problem or Table
        The views and the label.
    critic : Critic, optional
        Gives the odds. By default they are those of g*.
    n_landmarks : int
        M, the number of landmarks.
    landmark_length : int, optional
        The words in a landmark; by default as many as a view z has. For any other length, the terms of the landmarks
        and of the critic have no bound.
    features : {"odds", "log"}
        The features of the readout. The terms of log odds are measurements, and none has a bound.
    n_labels : int
        The number of labelled documents that the readout is fitted to.
    noise : float
        The standard deviation of Gaussian noise that is added to the labels.
    ridge : float, optional
        The penalty. By default each set of features gets the one of least risk, found on separate draws.
    untrained : Critic, optional
        The control. By default it is a mixture critic with its initial weights.
    n_draws : int
        The draws of landmarks and of labels.
    seed : int
        The seed of those draws.

    Returns
    -------
    Decomposition
        The terms for the redundancy, the landmarks, the critic and the labels, each beside its bound.

    Notes
    -----
    The readout minimises mean[(w·φ − y)²] + λ‖w‖². The labels of a Problem are its real Y plus the noise, and those of
    a Table are f plus the noise. By default the labels' term is for the best λ on a grid, and errs upwards; its bound
    is the least over that grid. Without a table, the held-out estimate of the best linear risk moves a little risk out
    of that term.

    A standard error cannot show draws rarer than one in `n_draws`, so 0 ± 0 is not exact. With few labels and a small
    penalty the risk has heavy tails: raise `n_draws`, or fix `ridge`. The views times `n_landmarks` can be at most 2²⁶,
    which allows 2,896 landmarks without a table.

    Examples
    --------
    >>> import topicsim
    >>> result = decompose(topicsim.with_redundancy(0.1, "single", lengths=(2, 2)), n_draws=4)
    >>> print(result.redundancy.measured, result.redundancy.bound)
    0.1 0.2
    """
    n_labels, noise = check_integer(n_labels, "n_labels", 1), check_number(noise, "noise", low=0)
    if ridge is not None and not check_number(ridge, "ridge") > 0:
        raise ValueError(f"ridge must be positive, not {ridge!r}: with no penalty the mean risk can be infinite")
    check_subject(problem)
    q = measurement(problem, n_landmarks, landmark_length, features, n_draws, seed).with_critic(problem.clipped(critic))
    own, eps_x, variance = "g*" if critic is None else "critic", q.eps_x, q.label_variance
    control = RandomMixture(q.seed) if untrained is None else problem.clipped(untrained)
    critics = {"g*": None, own: q.critic, "untrained": control}
    sizes = f"n_landmarks={n_landmarks}, n_labels={n_labels} and n_draws={n_draws}"
    with waiting("decomposing the risk"), within_memory(sizes):
        trials = Trials(q, critics, noise)
        fitted, risks = trials.fitted([n_labels], ridge), {name: trials.best(name) for name in critics}
        labels_bound = trials.labels_bound(own, fitted[own, n_labels].grid, n_labels)

    def mean(differences: Floats) -> Estimate:
        return risks[own].mean_of(np.where(np.abs(differences) > q.roundoff, differences, 0.0))

    def term(statement: str, measured: Estimate, bound: Estimate | str) -> Bounded:
        bound = _NO_THEOREM if q.features == "log" else bound
        return Bounded.of(statement, measured, bound, variance.value, q.roundoff)

    def split(name: str) -> Control:
        fit, best = fitted[name, n_labels], risks[name].best
        terms = [mean(best - risks["g*"].best), mean(eps_x.value + fit.excess - best), eps_x + mean(fit.excess)]
        of_features, labels, total = terms if trials.draws[name].is_bounded else map(unbounded, terms)
        return Control(of_features, labels, total, fit.penalty)

    limit, notes = _with_every_landmark(q)
    landmarks_bound = q.plug_in_risk - limit if q.has_usual_features else _OTHER_LENGTH
    # With ε_X left out, the bound is on what the readout adds to it.
    critic_bound = limit_of(error_transform.HEADLINE, q.given(eps_x=0.0)) if q.has_usual_features else _OTHER_LENGTH
    ours, bag_of_words = split(own), None
    if problem.has_documents:
        bag, bag_best = fitted[BAG_OF_WORDS, n_labels], problem.bag_of_words_risk()
        bag_total = eps_x + mean(bag.excess)
        bag_of_words = Control(bag_best - limit, bag_total - bag_best, bag_total, bag.penalty)
    return Decomposition(
        redundancy=term("ε_X + ε_Z", limit, eps_x + q.eps_z),
        landmarks=term("risk(μ) − redundancy + σ²/M", mean(risks["g*"].best - limit.value), landmarks_bound),
        critic=term(
            "0, as the critic is g*" if critic is None else "(√ε_Z + √(4G(1+G)·E[f_Z²]·Δ))² + σ̂²/M",
            ours.features,
            Estimate(0) if critic is None else critic_bound,
        ),
        labels=term(
            f"(1 + B²/(nλ))²·min_w(L(w) + λ‖w‖²) − min_w L(w), at {'the best λ' if ridge is None else 'λ = ridge'}",
            ours.labels,
            labels_bound,
        ),
        total=ours.total,
        ridge=ours.ridge,
        untrained=split("untrained"),
        bag_of_words=bag_of_words,
        eps_x=eps_x,
        label_variance=variance,
        n_landmarks=q.n_landmarks,
        n_labels=n_labels,
        noise=noise,
        n_draws=q.n_draws,
        seed=q.seed,
        notes=(*notes, *[_TUNED] * (ridge is None), *caveats(q)),
        embedding=q.embedding_name,
    )


def _with_every_landmark(q: Measurement) -> tuple[Estimate, list[str]]:
    """The best linear risk of g* at M = ∞, and a note if only its lower limit is at hand."""
    if not q.has_usual_features or (table := q.population.table_for()) is None:
        return q.eps_x, ["Here redundancy is ε_X, and what no number of landmarks removes is in their term."]
    return table.best_linear_risk(np.flatnonzero(table.p_z > 0)), []
