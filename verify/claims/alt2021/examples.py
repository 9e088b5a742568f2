"""The two examples, whose second moments say how many landmarks, or sampled hidden values, are needed.

Topics: K disjoint topics, a symmetric Dirichlet(α), one word a view, and Y rescaled into [−1, 1]. An order of growth
    cannot be tested at finitely many K, so explicit constants are tested on a ladder of K.
Gaussian: H ~ N(0, s) and X, Z ~ N(H, 1); r = p(X | H)p(Z | H)/(p(X)p(Z)), with all three independent.
Source: Tosh, Krishnamurthy and Hsu (ALT 2021), Propositions 4, 8 and 13 for topics, and 5 and 9 for Gaussian views.
    The explicit constants and the check of divergence are ours.

>>> import verify
>>> print(verify.check("topic-example", disjoint_words(3, 0.5), n_topics=(2, 8)).verdict)
holds
>>> print(verify.check("topic-example-direct", disjoint_words(3, 0.5), n_topics=(2, 8)).verdict)
holds
>>> print(verify.check("gaussian-example", GaussianTable(variance=0.3)).verdict)
holds
"""

import math
from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from topicsim import LDA, Estimate, Label, Problem, SingleTopic
from topicsim.data import Floats, Ints, check_integer
from topicsim.roundoff import ROUNDOFF
from verify.claims.alt2021.direct import log_r_moments
from verify.core import decision
from verify.core.assumptions import Inapplicable, Subject, model_of, table_for, topic_problem
from verify.core.claim import PAPER_A, Case, CheckRequest, Claim, Findings, Twin, refused, require_applicable
from verify.core.quantities import known, landmark_error, variance
from verify.core.result import Part
from verify.core.shapes import Coordinates, Shape
from verify.core.statement import Statement
from verify.problems.gaussian import GaussianTable
from verify.problems.toys import disjoint_words, random_topics, separated

# The values of α, beside the given one, at which each K of the ladder is measured.
_SPARSE: dict[str, Callable[[int], float]] = {"1/K": lambda k: 1 / k, "1/K²": lambda k: 1 / k**2}


def measure(problem: Problem) -> tuple[float, float]:
    """E_⊗[g*²] and Var_⊗[f_Z·g*] as sums over the table, with Y scaled down into [−1, 1] if it leaves it."""
    table = table_for(problem)
    mass, odds = np.outer(table.p_x, table.p_z), table.odds()
    terms = odds * problem.f_z(table.z_views) / max(1.0, problem.label_bound())
    return float((mass * odds**2).sum()), float(variance(mass, terms))


def second_moments(problem: Problem) -> tuple[float, float]:
    """E[r²] and E_⊗[g*²], as sums over the table."""
    table = table_for(problem)
    mass, (log_moments, _) = np.outer(table.p_x, table.p_z), log_r_moments(problem.model, table.x_views, table.z_views)
    return float((mass * np.exp(log_moments)).sum()), float((mass * table.odds() ** 2).sum())


def _example(subject: Subject) -> tuple[Problem, int, float]:
    """The problem with its K and α, if it has the example's form."""
    problem, model = topic_problem(subject), model_of(subject, LDA)
    if ((model.topics > 0).sum(axis=0) > 1).any():
        raise Inapplicable("the topics must be disjoint, and these share a word")
    if np.ptp(model.alpha):
        raise Inapplicable("the Dirichlet must be symmetric, and α differs between topics")
    if problem.lengths != (1, 1):
        raise Inapplicable(f"each view must be one word, and the lengths are {problem.lengths}")
    return problem, model.n_topics, float(model.alpha[0])


def _on_ladder(moments: Callable[[Problem], tuple[float, float]], ladder: Ints, alpha: float) -> dict[str, Floats]:
    """For the given α, for α = 1/K and for α = 1/K², an array with a row for each moment and a column for each K."""
    regimes = {f"{alpha:g}": lambda k: alpha} | _SPARSE
    return {
        where: np.array([moments(disjoint_words(k, alpha_at(k))) for k in ladder.tolist()]).T
        for where, alpha_at in regimes.items()
    }


def _closest(ladder: Ints, name: str, left: Any, right: Any, vacuous_from: Any = math.inf) -> Part:
    """left ≤ right at every K, reported at the K where it comes nearest to failing."""
    _, left, right, vacuous_from = np.broadcast_arrays(ladder, left, right, vacuous_from)
    worst = int(np.argmax(left / right))
    note = f"K = {ladder[worst]}" + (f", the closest of {len(ladder)}" if len(ladder) > 1 else "")
    sides = Estimate(left[worst]), Estimate(right[worst])
    return decision.bound(name, *sides, ROUNDOFF * right[worst], vacuous_from=float(vacuous_from[worst]), note=note)


def run_landmarks(
    request: CheckRequest,
    offset: int = 1,
    bounded_at: str | None = None,
    *,
    n_topics: Sequence[int] = (2, 4, 8, 16, 32, 64),
    alpha: float = 1.0,
    n_landmarks: int = 10**6,
    delta: float = 0.05,
) -> Findings:
    """ε_lm is O(1/M) for α of order 1, and O(K²/M) for α ≤ 1/K.

    Explicitly, ε_lm ≤ 2·E_⊗[g*²]/n, and E_⊗[g*²] = 1 + (K − offset)/(Kα+1)², which is at most K, and at most
    1 + 1/(4α(α+1)). The order K² is not tight: for α ≤ 1/K the worst label has an ε_lm of order K/M.
    `bounded_at` names the α at which ε_lm is claimed to stay bounded, if not the given one.
    """
    check_integer(n_landmarks, "n_landmarks", math.ceil(-math.log2(delta)))
    ladder, scale = np.array(n_topics), landmark_error(1.0, n_landmarks, delta)
    problem, size, a = _example(request.subject)
    moment, spread = measure(problem)
    formula, exact = (1 + top / (size * a + 1) / (size * a + 1) for top in (size - offset, size - 1))
    name = f"E_⊗[g*²] = 1 + {'(K−1)' if offset else 'K'}/(Kα+1)²"
    # Since |μ| ≤ 1, predicting 0 meets a bound of 1 on ε_lm, and such a bound is vacuous.
    parts = [
        decision.headline(decision.identity(name, moment, formula, ROUNDOFF * moment)),
        decision.bound("E_⊗[g*²] ≤ K", Estimate(moment), Estimate(size), ROUNDOFF * moment),
        _closest(np.array([size]), "ε_lm ≤ 2(1 + (K−1)/(Kα+1)²)/n", scale * spread, scale * exact, 1),
    ]

    eps_lm = {where: scale * spreads for where, (_, spreads) in _on_ladder(measure, ladder, alpha).items()}
    where = bounded_at or f"{alpha:g}"
    name = f"ladder, α={where}: ε_lm ≤ 2(1 + 1/(4a(a+1)))/n with a={alpha:g}, whatever K"
    parts.append(_closest(ladder, name, eps_lm[where], scale * (1 + 1 / (4 * alpha * (alpha + 1))), 1))
    limits = np.array([_VARIANCE.limit(known(pair_variance=math.nan, n_topics=k, label_bound=1)) for k in ladder])
    for where in _SPARSE:
        parts += [
            _closest(ladder, f"ladder, α={where}: ε_lm ≤ 2K²/n", eps_lm[where], scale * ladder**2, 1),
            _closest(ladder, f"ladder, α={where}: ε_lm ≤ 2K/n", eps_lm[where], scale * limits, 1),
            _closest(ladder, f"ladder, α={where}: (K−1)/(2n) ≤ ε_lm", scale * (ladder - 1) / 4, eps_lm[where]),
        ]
    rows = {"n_topics": ladder.tolist()} | {f"alpha={where}": values.tolist() for where, values in eps_lm.items()}
    return parts, {"odds_second_moment": moment, "eps_lm": scale * spread, "ladder": rows}


def run_direct(
    request: CheckRequest,
    offset: int = 1,
    sparse_power: int = 2,
    *,
    n_topics: Sequence[int] = (2, 4, 8, 16, 32),
    alpha: float = 1.0,
    n_hidden: int = 10**6,
) -> Findings:
    """E[r²] is Θ(1) for α of order 1, and Θ(K^sparse_power) for α ≤ 1/K.

    So ε_direct, the error of the embedding of `sampled-hidden` with m hidden values, is O(1/m) and O(K²/m).
    Explicitly, E[r²] = K³·((α)₄ + (K − offset)·(α)₂²)/(Kα)₄, in rising factorials. That lies from 1 to (1 + 1/α)² for
    every K, and from K²/4 to K² for α ≤ 1/K. The orders are tight for this embedding, though another may do better.
    """
    ladder, m, (problem, size, a) = np.array(n_topics), n_hidden, _example(request.subject)
    moment, total = second_moments(problem)[0], size * a
    # α and Kα are cancelled, and each large factor is divided at once, so that no α overflows.
    spread = (a + 2) / (total + 2) * (a + 3) / (total + 3) + (size - offset) * a / (total + 2) * (a + 1) / (total + 3)
    formula = size**2 * (a + 1) / (total + 1) * spread
    name = f"E[r²] = K³·((α)₄ + {'(K−1)' if offset else 'K'}·(α)₂²)/(Kα)₄"
    parts = [decision.headline(decision.identity(name, moment, formula, ROUNDOFF * moment))]

    rows, ceiling = {"n_topics": ladder.tolist()}, ((1 + 1 / alpha) ** 2, f"(1 + 1/a)² with a={alpha:g}")
    for where, (moments, odds) in _on_ladder(second_moments, ladder, alpha).items():
        is_sparse = where in _SPARSE
        low, low_text = (ladder**2 / 4, "K²/4") if is_sparse else (1, "1")
        high, high_text = (ladder**sparse_power, "K²") if is_sparse and sparse_power else ceiling
        error, constant_error = (moments - odds) / m, odds - 1  # the second is that of the critic ĝ = 1
        parts += [
            _closest(ladder, f"ladder, α={where}: {low_text} ≤ E[r²]", low, moments),
            _closest(ladder, f"ladder, α={where}: E[r²] ≤ {high_text}", moments, high),
            _closest(ladder, f"ladder, α={where}: ε_direct ≤ 1/m times {high_text}", error, high / m, constant_error),
        ]
        rows[f"alpha={where}"] = moments.tolist()
    return parts, {"r_second_moment": moment, "ladder": rows}


def _uneven_blocks(alpha: float | None) -> Problem:
    """Disjoint topics of unequal sizes, and a label that leaves [−1, 1]. With no α the model is single-topic."""
    topics = np.array([[0.7, 0.2, 0.1, 0, 0, 0], [0, 0, 0, 0.4, 0.6, 0], [0, 0, 0, 0, 0, 1]])
    return Problem(SingleTopic(topics) if alpha is None else LDA(topics, alpha), (1, 1), Label([-3.0, 1.0, 3.0]))


def _topic_cases() -> Iterator[Case]:
    short = {"n_topics": (2, 8)}
    yield Case("lda disjoint alpha=1", partial(_uneven_blocks, 1.0))
    yield Case("lda disjoint alpha=1e-6", partial(_uneven_blocks, 1e-6), short)
    for twin in ("k-for-k-1", "bounded-when-sparse"):
        yield Case("lda disjoint alpha=1", partial(_uneven_blocks, 1.0), short, twin=twin)
    yield refused("lda overlapping", partial(separated, "lda", (1, 1)), why="the topics share words")


def _shape(size: int) -> Shape:
    def model(free: Coordinates, needs: Set[str]) -> dict[str, Any]:
        label = {"topic": np.zeros(size), "word": free.signed(size), "x_weight": 0, "z_weight": 1}
        return {"topics": np.eye(size), "alpha": free.positive(1)[0], "lengths": [1, 1], "label": label}

    return Shape("lda", size, size, model, size)


_VARIANCE = Statement(
    "variance",
    "Var[f_Z·g*] ≤ K·max Y²",
    lambda q: (q.pair_variance, q.n_topics * q.label_bound**2),
    shapes=(_shape(2), _shape(3), _shape(4)),
    terms=lambda q, _: {"n_topics": len(q.p_z)},
)

TOPIC_EXAMPLE = Claim(
    name="topic-example",
    statement="ε_lm is O(1/M) for α of order 1, and O(K²/M) for α ≤ 1/K; E_⊗[g*²] = 1 + (K−1)/(Kα+1)² ≤ K",
    source=f"{PAPER_A}, Proposition 4; the formula and the explicit constants are ours",
    assumptions="LDA with disjoint topics and a symmetric α; one word a view; Y is rescaled into [−1, 1]",
    false_twins={
        "k-for-k-1": Twin("E_⊗[g*²] = 1 + K/(Kα+1)²", offset=0),
        "bounded-when-sparse": Twin("ε_lm stays bounded as K grows at α = 1/K too", bounded_at="1/K"),
    },
    run=run_landmarks,
    bounds=(_VARIANCE,),
    cases=(*_topic_cases(), refused("single disjoint", partial(_uneven_blocks, None), why="it is about LDA")),
)

TOPIC_EXAMPLE_DIRECT = Claim(
    name="topic-example-direct",
    statement="E[r²] is Θ(1) for α of order 1, and Θ(K²) for α ≤ 1/K; so ε_direct is O(1/m) and O(K²/m)",
    source=f"{PAPER_A}, Propositions 8 and 13; the explicit constants are ours",
    assumptions="LDA with disjoint topics and a symmetric α; one word a view",
    false_twins={
        "k-for-k-1": Twin("E[r²] = K³·((α)₄ + K·(α)₂²)/(Kα)₄", offset=0),
        "bounded-when-sparse": Twin("E[r²] stays bounded as K grows at α ≤ 1/K too", sparse_power=0),
    },
    run=run_direct,
    cases=tuple(_topic_cases()),
)


_CUTOFFS = (4, 16, 64, 256)
_QUADRATURE = "by quadrature"
_DIVERGENCE = "E[r²] diverges: log(2T·(1+s)²/((1+2s)√(2πs))) ≤ log E[r²; |H| ≤ T]"


def _odds_moment(s: float) -> tuple[str, float]:
    return "(1+s)²/(1+2s)", (1 + s) ** 2 / (1 + 2 * s)


def run_gaussian(
    request: CheckRequest,
    odds_moment: Callable[[float], tuple[str, float]] = _odds_moment,
    power: float = 0.5,
    diverges_from: float = 0.5,
) -> Findings:
    """With Gaussian views, landmarks work at any signal strength s, and sampled hidden values only at a low one.

    E_⊗[g*²] is `odds_moment`, (1+s)²/(1+2s), which bounds Var[f_Z·g*] for Y in [−1, 1]. E[r²] is (1+s)²/(1−4s²)^power,
    and is infinite if s ≥ `diverges_from`.
    """
    subject = request.subject
    if not isinstance(subject, GaussianTable):
        raise Inapplicable("it is about one Gaussian model: check it on verify.GaussianTable(variance=…)")
    s, root = subject.variance, np.sqrt(np.outer(subject.p_x, subject.p_z))
    weighted = root * subject.odds()
    moment, terms = float((weighted**2).sum()), weighted * subject.f_z
    spread = float((terms**2).sum() - (root * terms).sum() ** 2)
    formula, (symbol, claimed) = _odds_moment(s)[1], odds_moment(s)
    tolerance = subject.error * formula
    parts = [
        decision.headline(_integral(f"E_⊗[g*²] = {symbol}", moment, claimed, tolerance)),
        decision.bound("Var[f_Z·g*] ≤ (1+s)²/(1+2s)", Estimate(spread), Estimate(formula), tolerance, note=_QUADRATURE),
    ]
    details = {"variance": s, "odds_second_moment": moment}
    name = f"E[r²] = (1+s)²/{'√' if power == 0.5 else ''}(1−4s²)"
    value, error = subject.r_second_moment() if s < 0.5 else (math.inf, math.inf)
    if error > decision.RESOLUTION:
        finite = decision.not_applicable(name, "identity", "s is too near ½ for float64" if s < 0.5 else "s ≥ ½")
    else:
        claimed = (1 + s) ** 2 / ((1 - 2 * s) * (1 + 2 * s)) ** power
        finite, details["r_second_moment"] = _integral(name, value, claimed, error * claimed), value
    if s < 0.5:
        infinite = decision.not_applicable(_DIVERGENCE, "bound", "s < ½")
    else:
        infinite = _divergence(subject, denied=s < diverges_from)
    for part, is_changed in ((finite, power != 0.5), (infinite, diverges_from != 0.5)):
        parts += require_applicable([part]) if is_changed else [part]
    return parts, details


def _integral(name: str, value: float, claimed: float, error: float) -> Part:
    """No sampling enters, but the value is known only to within the rule's error."""
    return replace(decision.identity(name, value, claimed, error, _QUADRATURE), interval=(value - error, value + error))


def _divergence(table: GaussianTable, denied: bool) -> Part:
    """For s ≥ ½ the integrand in H never falls below its value at 0, so the sum grows at least as the cutoff T.

    If the divergence is `denied`, the part says that the sum has settled.
    """
    s = table.variance
    logs, errors = np.array([table.log_truncated_moment(cutoff) for cutoff in _CUTOFFS]).T
    if denied:
        name = f"E[r²] converges: log E[r²; |H| ≤ T] is the same at T = {_CUTOFFS[-2]} and {_CUTOFFS[-1]}"
        return decision.identity(name, logs[-2], logs[-1], errors[-2] + errors[-1])
    floors = np.log(2 * np.array(_CUTOFFS) * (1 + s) ** 2 / ((1 + 2 * s) * math.sqrt(2 * math.pi * s)))
    worst = int(np.argmax(floors - logs - errors))
    note = f"T = {_CUTOFFS[worst]}, the closest of {len(_CUTOFFS)} up to {_CUTOFFS[-1]}; {_QUADRATURE}"
    return decision.bound(_DIVERGENCE, Estimate(floors[worst]), Estimate(logs[worst]), errors[worst], note=note)


def _gaussian_cases() -> Iterator[Case]:
    twins = (0.3, "linear"), (0.1, "no-root"), (0.5, "always-finite")
    for s, twin in (*((s, None) for s in (0.1, 0.3, 0.499, 0.5, 3.0)), *twins):
        yield Case(f"gaussian s={s:g}", partial(GaussianTable, s), twin=twin)
    yield refused("lda", partial(random_topics, "lda"), why="a topic model is not the Gaussian model")


GAUSSIAN_EXAMPLE = Claim(
    name="gaussian-example",
    statement="E_⊗[g*²] = (1+s)²/(1+2s); E[r²] = (1+s)²/√(1−4s²) for s < ½, and is infinite otherwise",
    source=f"{PAPER_A}, Propositions 5 and 9; the check of divergence is ours",
    assumptions="H ~ N(0, s) and X, Z ~ N(H, 1), given as verify.GaussianTable(variance=s)",
    false_twins={
        "linear": Twin("E_⊗[g*²] = 1 + s", odds_moment=lambda s: ("1 + s", 1 + s)),
        "no-root": Twin("E[r²] = (1+s)²/(1−4s²)", power=1),
        "always-finite": Twin("E[r²] is finite for s ≥ ½ too", diverges_from=math.inf),
    },
    run=run_gaussian,
    cases=tuple(_gaussian_cases()),
)
