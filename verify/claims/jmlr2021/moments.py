"""Which posterior expectations a linear readout of φ* can give.

Setting: a topic model, views x of m_x words, and landmarks of m_z words whose L has full rank.
Statement: each posterior moment of order ≤ m_z is linear in φ*. If m_x ≤ m_z, or θ is a corner, so is the
    posterior density at every θ, and hence every posterior expectation. If m_x > m_z, order m_z + 1 in general is not.
Tight: yes, by the last statement.
Source: Tosh, Krishnamurthy and Hsu (JMLR 2021), Lemma 2. The last two statements are ours.

>>> import topicsim, verify
>>> print(verify.check("moments", topicsim.with_redundancy(0.2, lengths=(2, 2))).verdict)
holds
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from topicsim import Estimate, Problem
from topicsim.data import Floats, check_integer, doc_lengths
from topicsim.roundoff import MACHINE_EPSILON, SMALLEST_RELATIVE, of_probabilities
from verify.claims import monomials
from verify.core import decision
from verify.core.assumptions import (
    Inapplicable,
    dimension,
    on_corners,
    require_affordable,
    topic_problem,
    usual_lengths,
)
from verify.core.claim import (
    PAPER_B,
    Case,
    CheckRequest,
    Claim,
    Findings,
    Twin,
    check_count,
    refused,
    require_applicable,
)
from verify.core.result import Part
from verify.problems import toys

_N_THETAS = 16
_ERROR = "relative error ≤ round-off"
_DENSITY = f"P(x | θ)/P(x), and so every posterior expectation, is linear in φ*: {_ERROR}"
_NEXT = f"order m_z + 1 is linear in φ*: {_ERROR}"
_GAP = "order m_z + 1 is not linear in φ*: round-off < relative error of the best fit"


def run(
    request: CheckRequest,
    extra_orders: int = 0,
    power: int = 1,
    *,
    n_landmarks: int = 256,
    n_docs: int = 256,
    demonstrate: bool = False,
) -> Findings:
    """The claim is that moments up to the order m_z + extra_orders are linear in φ*, and so is E[θ_k | x]^power."""
    n_landmarks, n_docs = check_integer(n_landmarks, "n_landmarks", 1), check_integer(n_docs, "n_docs", 1)
    check_count(n_landmarks * n_docs, "n_landmarks times n_docs", 1, 10**9)
    if not isinstance(demonstrate, bool):
        raise ValueError(f"demonstrate must be True or False, not {demonstrate!r}")
    readouts = _Readouts(topic_problem(request.subject), n_landmarks, n_docs, request)
    model, longer = readouts.model, readouts.x_length > readouts.order
    parts = [decision.headline(readouts.low_orders())]
    if on_corners(model):
        parts += [readouts.density(), decision.not_applicable(_GAP, "bound", "θ is a corner: all orders are the same")]
    elif not longer:
        parts += [readouts.density(), readouts.next_order(), decision.not_applicable(_GAP, "bound", "m_x ≤ m_z")]
    else:
        parts.append(decision.not_applicable(_DENSITY, "bound", "m_x > m_z"))
        parts.append(readouts.gap(demonstrate, denied=extra_orders > 0))
    if extra_orders:
        require_applicable(parts[-1:])
    if power != 1:
        error, roundoff = readouts.best_fit(model.posterior_mean(readouts.x) ** power)
        parts.append(_within(f"E[θ_k | x]² is linear in φ*: {_ERROR}", error, roundoff))
    details = {"m_x": readouts.x_length, "m_z": readouts.order, "dimension": readouts.rank, "condition": readouts.cond}
    return parts, details


class _Readouts:
    """Linear readouts of φ* on sampled documents.

    Their weights come from L and the prior alone. No document x is used to fit them, so every x is a test case.
    """

    def __init__(self, problem: Problem, n_landmarks: int, n_docs: int, request: CheckRequest) -> None:
        self.model, self.request, self.order = problem.model, request, usual_lengths(problem)[1]
        model, size = self.model, dimension(problem.model, self.order)
        if size > n_landmarks:
            raise Inapplicable(f"L lacks full rank: it has {size:,} columns, and n_landmarks={n_landmarks}")
        self.x = model.sample(n_docs, problem.lengths, request.stream("documents")).x
        self.x_length = int(doc_lengths(self.x).max())
        require_affordable(model, self.x_length + self.order + 1, n_docs)
        landmarks = model.sample(n_landmarks, (0, self.order), request.stream("landmarks")).z
        self.log_x, self.phi = model.log_prob(self.x), np.exp(model.log_odds(self.x, landmarks))
        self.roundoff = of_probabilities(self.log_x) + of_probabilities(model.log_prob(landmarks))
        # A topic that never occurs has no column, and equal column sizes make the rank independent of scale.
        self.live = monomials.prior_moments(model, self.order) > 0
        matrix = monomials.ratios(model, landmarks, self.order)[:, self.live]
        self.scale = np.linalg.norm(matrix, axis=0)
        self.matrix = matrix / np.where(self.scale > 0, self.scale, 1.0)
        singular = np.linalg.svd(self.matrix, compute_uv=False)
        self.rank = int((singular > singular[0] * max(matrix.shape) * MACHINE_EPSILON).sum())
        if self.rank < len(singular):
            raise Inapplicable(f"L lacks full rank: rank {self.rank} of {len(singular)}")
        self.norm, self.cond = float(singular[0]), float(singular[0] / singular[-1])
        self.sizes = np.linalg.norm(model.posterior(self.x, self.order)[:, self.live] * self.scale, axis=1)

    def judge(self, name: str, functionals: Floats, targets: Floats, inherited: Floats | float = 0.0) -> Part:
        """Compare each column of `targets` with w·φ*, where Lᵀw is that column of `functionals`."""
        weights = np.linalg.lstsq(self.matrix.T, functionals / self.scale[:, None], rcond=0)[0]
        # The solve is backward stable: Lᵀw is off by round-off × ‖L‖‖w‖, and π multiplies that.
        allowed = self.roundoff * self.norm * self.sizes.max() * np.linalg.norm(weights, axis=0) + inherited
        errors = np.abs(self.phi @ weights - targets).max(axis=0)
        note = f"{targets.shape[1]} quantities on {len(targets)} documents; cond(L) = {self.cond:.3g}"
        worst = int(np.argmax(errors - allowed)) if (errors > allowed).any() else int(np.argmax(allowed))
        # One scale for all, since a quantity can be 0 on every document drawn.
        scale = _column_sizes(targets).max()
        return _within(name, errors[worst] / scale, allowed[worst] / scale, note)

    def low_orders(self) -> Part:
        model, order = self.model, self.order
        orders = [order] if on_corners(model) else list(range(order + 1))
        functionals = [monomials.raising(model, low, order) for low in orders]
        targets = [model.posterior(self.x, low) for low in orders]
        if order or on_corners(model):
            functionals.append(model.exponents(1).T @ monomials.raising(model, 1, order))
            targets.append(model.posterior_mean(self.x))
        name = f"each moment of order ≤ m_z is linear in φ*: {_ERROR}"
        return self.judge(name, np.vstack(functionals).T[self.live], np.hstack(targets))

    def density(self) -> Part:
        theta = self.model.sample(_N_THETAS, (0, 0), self.request.stream("hidden")).theta
        values = monomials.powers(theta, self.model.exponents(self.order)).T
        return self.through_prior(_DENSITY, values, monomials.lifts(self.model, self.x, self.log_x, theta))

    def next_order(self) -> Part:
        if not monomials.can_multiply(self.model, self.order, self.order + 1):
            return decision.not_applicable(_NEXT, "bound", "the prior's moments are too many")
        values = monomials.prior_products(self.model, self.order, self.order + 1)
        return self.through_prior(_NEXT, values, self.model.posterior(self.x, self.order + 1))

    def through_prior(self, name: str, values: Floats, targets: Floats) -> Part:
        """E[h | x] = E[h·θ^a]·λ(x)/P(x), and λ(x)/P(x) = H⁻¹π(x). Each column of `values` is one E[h·θ^a]."""
        if not monomials.can_multiply(self.model, self.order, self.order):
            return decision.not_applicable(name, "bound", "the prior's moments are too many")
        products = monomials.prior_products(self.model, self.order, self.order)[np.ix_(self.live, self.live)]
        root = np.sqrt(np.diag(products))
        products = products / root / root[:, None]
        spectrum = np.linalg.eigvalsh(products)
        if spectrum[0] <= self.roundoff * spectrum[-1]:
            return decision.not_applicable(name, "bound", "the prior's moment matrix is singular within round-off")
        solved = np.linalg.solve(products, values[self.live] / root[:, None])
        size = np.linalg.norm(monomials.ratios(self.model, self.x, self.order)[:, self.live] * root, axis=1).max()
        inherited = self.roundoff * spectrum[-1] * size * np.linalg.norm(solved, axis=0)
        return self.judge(name, solved / root[:, None], targets, inherited)

    def best_fit(self, targets: Floats) -> tuple[float, float]:
        """The largest relative residual of a least-squares fit on φ*, and what round-off could leave of none."""
        basis, singular, _ = np.linalg.svd(self.phi / _column_sizes(self.phi), full_matrices=False)
        if len(singular) < self.rank or singular[self.rank - 1] <= self.roundoff * singular[0]:
            return 0.0, math.inf
        basis, targets = basis[:, : self.rank], targets / _column_sizes(targets)
        residuals = np.linalg.norm(targets - basis @ (basis.T @ targets), axis=0)
        relative = residuals / np.maximum(np.linalg.norm(targets, axis=0), 1.0)
        return float(relative.max()), self.roundoff * float(np.linalg.norm(singular) / singular[self.rank - 1])

    def gap(self, required: bool, denied: bool) -> Part:
        """That order m_z + 1 is not linear, or if that is `denied` that it is. It may fail only if it is `required`."""
        error, roundoff = self.best_fit(self.model.posterior(self.x, self.order + 1))
        if denied:
            return _within(_NEXT, error, roundoff)
        if error <= roundoff and not required:
            return decision.not_applicable(_GAP, "bound", "not true of every model, and these documents do not show it")
        return decision.bound(_GAP, Estimate(roundoff), Estimate(error), 0.0, strict=True)


def _within(name: str, error: float, allowed: float, note: str = "") -> Part:
    return decision.bound(name, Estimate(error), Estimate(allowed), 0.0, vacuous_from=1.0, note=note)


def _column_sizes(matrix: Floats) -> Floats:
    return np.asarray(np.maximum(np.abs(matrix).max(axis=0), SMALLEST_RELATIVE))


def _cases() -> Iterator[Case]:
    for family in toys.FAMILY_NAMES:
        short, long = (partial(toys.random_topics, family, (length, 3)) for length in (3, 4))
        yield Case(f"{family} m_x=m_z", short)
        yield Case(f"{family} m_x>m_z", long, {"demonstrate": family == "lda"})
        yield Case(f"{family} anchors poisson", partial(toys.anchored, family))
        yield Case(f"{family} m_x=m_z", short, twin="squared-mean")
    yield Case("lda m_x>m_z", partial(toys.random_topics, "lda", (4, 3)), twin="next-order")
    yield refused("lda identical-topics", partial(toys.separated, "lda", (2, 2), 0.0), why="L has rank 1")


CLAIM = Claim(
    name="moments",
    statement="moments of order ≤ m_z are linear in φ*; so is every posterior expectation if m_x ≤ m_z, "
    "but in general not order m_z + 1 if m_x > m_z",
    source=f"{PAPER_B}, Lemma 2; the last two statements are ours",
    assumptions="a topic model; L of full rank",
    false_twins={
        "next-order": Twin("moments of order m_z + 1 are linear in φ* even when m_x > m_z", extra_orders=1),
        "squared-mean": Twin(
            "E[θ_k | x]², a function of the posterior that is no expectation, is linear in φ*", power=2
        ),
    },
    run=run,
    cases=tuple(_cases()),
)
