"""Landmarks of a word or two let a linear readout reach ε_X, with no use of redundancy.

Setting: a topic model with linearly independent topics, a label Y that is a polynomial in θ, and M landmarks Z′ with at
    least as many words as its degree. There are then weights with E[u(Z′) | θ] = Y. Let F = E[f_X²].
Statement: E[plug-in risk] = ε_X + σ′²/M, where σ′² = E[u²·g*(X, Z′)²] − F over independent views. Shrinking the weights
    gives E[best linear risk] ≤ ε_X + Fσ′²/(σ′² + MF). And σ′² ≤ E[u²·g*(Z′, Z′)] − F, which needs no sum over x.
Tight: the first is an equality, and the last is one where x reveals θ.
Source: ours.

>>> import topicsim, verify
>>> print(verify.check("short-landmarks", topicsim.task("lda-toy"), n_landmarks=16).verdict)
holds
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from topicsim import Problem, task
from topicsim.data import odds_of
from topicsim.population.enumeration import few_views
from topicsim.population.landmarks import USUAL_DRAWS
from topicsim.population.self_odds import self_odds_moment
from topicsim.roundoff import ROUNDOFF, of_probabilities
from verify.claims.central import readouts
from verify.core import decision
from verify.core.assumptions import Inapplicable, bag_of_words_control, topic_problem, with_short_landmarks
from verify.core.claim import Case, CheckRequest, Claim, Findings, InSweeps, Twin, refused, require_applicable
from verify.core.measurement import Measurement
from verify.core.quantities import Inputs, Quantities, divided
from verify.core.result import Part
from verify.core.shapes import topic_model
from verify.core.statement import Statement
from verify.problems import toys

_DOCUMENTS, _CHEAP_LANDMARKS = 16, 2**16


def _unexplained(q: Any) -> Any:
    """σ′²/(σ′² + MF), written so that each quantity occurs once."""
    return 1 - q.n_landmarks / (q.n_landmarks + q.short_variance / q.f_x_moment)


def _terms(q: Quantities, inputs: Inputs) -> dict[str, Any]:
    """For two words and two topics, where Z is the landmark and the weights u with E[u(Z) | X] = f_X are unique."""
    given_x = divided(q.joint, q.p_x[:, None])
    (a, b), (_, d) = given_x.T @ given_x
    u = np.array([[d, -b], [-b, a]]) @ (q.f_x @ given_x) / (a * d - b * b)
    return {"short_variance": q.product_mean((q.odds * u - q.f_x[:, None]) ** 2)}


_SHRUNK = Statement(
    "shrunk",
    "E[best linear risk] ≤ ε_X + Fσ′²/(σ′² + MF)",
    lambda q: (q.best_linear_risk, q.eps_x + q.f_x_moment * _unexplained(q)),
    shapes=tuple(topic_model(family, 2, 2, (2, 1)) for family in toys.FAMILY_NAMES),
    terms=_terms,
    gap=lambda q: q.f_x_moment * (q.unexplained_share - _unexplained(q)),
)


def run(
    request: CheckRequest,
    variance_factor: float = 1,
    unbiased: bool = True,
    self_odds_factor: float = 1,
    *,
    n_landmarks: Sequence[int] = (4, 16, 64, 256),
    landmark_length: int | None = None,
    n_draws: int = USUAL_DRAWS,
) -> Findings:
    """The bound is that of g*. A critic supplies the features that have to meet it."""
    problem, short = topic_problem(request.subject), with_short_landmarks(request.subject, landmark_length)
    length = int(short.lengths[1])  # type: ignore[arg-type]
    q = readouts.measure(request, n_draws, landmark_length=length)
    if q.f_x_moment.value <= ROUNDOFF * q.second_moment.value:
        raise Inapplicable("f_X is 0: the view x says nothing of the label")
    of_short = q.of_short_landmarks().with_critic(None)

    parts, rows = [], {}
    for size in n_landmarks:
        # The bound has little slack where M is small. There more draws are cheap, and so they come before more views.
        more = replace(q.at(size), n_draws=max(n_draws, _CHEAP_LANDMARKS // size))
        found, used = q.until_decided(partial(_best_readout, request), [q.at(size), *more.enlargements()])
        parts += found
        rows[size] = readouts.best_readout_row(_SHRUNK, used, found[0])

    no_bias = _no_bias(request, problem, short if unbiased else problem.with_landmarks(length))
    limit = _self_odds(of_short, self_odds_factor)
    require_applicable([no_bias] if not unbiased else [limit] if self_odds_factor != 1 else parts)
    plug_in, excesses = readouts.judge_plug_in(of_short, n_landmarks, variance_factor, None, "ε_X", "σ′²")
    parts += [no_bias, *plug_in, limit]

    details: dict[str, Any] = {name: getattr(q, name) for name in ("label_variance", "eps_x", "f_x_moment")}
    details |= {"landmark_length": length, "short_variance": q.short_variance, **bag_of_words_control(problem)}
    details["by_landmarks"] = list(rows.values())
    if request.critic is not None:
        return [readouts.as_the_critics(part) if part.headline else part for part in parts], details
    for size, excess in excesses.items():
        rows[size] |= {"plug_in_risk": q.eps_x + excess, "plug_in_excess": excess}
    return parts, details


def _best_readout(request: CheckRequest, q: Measurement) -> list[Part]:
    risk = q.learned.best_linear_risk
    share, size = q.learned.unexplained_share, q.of_short_landmarks().f_x_moment
    given = q.given(best_linear_risk=risk, unexplained_share=share, f_x_moment=size)
    return [decision.headline(readouts.judge_risk(request.bounds["shrunk"], given, risk, f"M={q.n_landmarks}"))]


def _no_bias(request: CheckRequest, problem: Problem, short: Problem) -> Part:
    """By a sum over every landmark, on a few views x. The weights are the f_Z of `short`."""
    name = "E[u(Z′)·g*(x, Z′)] = f_X(x)"
    if (landmarks := few_views(short._label, int(short.lengths[1]))) is None:  # type: ignore[arg-type]
        return decision.not_applicable(name, "identity", "the possible landmarks are too many to sum over")
    (z, log_mass), x = landmarks, problem.sample(_DOCUMENTS, seed=request.stream("views")).x
    chances, weights = odds_of(problem.model, x, z) * np.exp(log_mass), short.f_z(z)
    roundoff = max(ROUNDOFF, of_probabilities(problem.model.log_prob(x)))
    tolerance = roundoff * (np.abs(weights).max() + problem.label_bound())
    return decision.agreement(name, chances @ weights, problem.f_x(x), tolerance)


def _self_odds(q: Measurement, factor: float) -> Part:
    name = f"σ′² + F ≤ {'' if factor == 1 else factor}E[u²·g*(Z′, Z′)]"
    if (limit := self_odds_moment(topic_problem(q.population))) is None:
        return decision.not_applicable(name, "bound", "the possible landmarks are too many to sum over")
    moment = q.landmark_variance + q.f_x_moment
    return decision.bound(name, moment, limit * factor, ROUNDOFF * limit.value, budget=q.budget)


def _cases() -> Iterator[Case]:
    for family in toys.FAMILY_NAMES:
        problem = partial(task, f"{family}-toy")
        yield Case(family, problem)
        yield Case(f"{family} dense", partial(toys.random_topics, family), {"landmark_length": 2, "n_landmarks": 16})
        yield refused(f"{family} private", partial(toys.private, family), "the label is no function of θ alone")
        for twin in _TWINS:
            yield Case(family, problem, {"n_landmarks": 1 if twin == "no-variance" else 16}, twin=twin)
    purity = partial(toys.needs_embedding, "lda")
    yield Case("lda quadratic", purity, {"n_landmarks": 64})
    yield refused("lda quadratic, one word", purity, "the label has degree 2", settings={"landmark_length": 1})
    yield refused("single dependent", partial(toys.needs_embedding, "single"), "one topic is the mean of the other two")


def _scale_cases() -> Iterator[Case]:
    for name in ("single-20", "lda-20", "lda-20-purity", "lda-5"):
        yield Case(name, partial(task, name), {"n_landmarks": 256})
    for twin in _TWINS:
        yield Case("lda-20", partial(task, "lda-20"), {"n_landmarks": 4}, twin=twin)


_TWINS: Mapping[str, Statement | Twin] = {
    "no-variance": _SHRUNK.but(
        "E[best linear risk] ≤ 2ε_X", right=lambda q: 2 * q.eps_x, remark="false while M is small"
    ),
    "1.1-variance": Twin("E[plug-in risk] = ε_X + 1.1σ′²/M", variance_factor=1.1),
    "posterior-weights": Twin("the weights E[Y | Z′] have no bias either", unbiased=False),
    "half-self-odds": Twin("σ′² + F ≤ ½E[u²·g*(Z′, Z′)]", self_odds_factor=0.5),
}
CLAIM = Claim(
    name="short-landmarks",
    statement=f"{_SHRUNK.wording}; E[plug-in risk] = ε_X + σ′²/M",
    source="ours",
    assumptions="independent topics; a label that is a polynomial in θ, of a degree up to the landmarks' length",
    false_twins=_TWINS,
    run=run,
    cases=tuple(_cases()),
    scale_cases=tuple(_scale_cases()),
    bounds=(_SHRUNK,),
    in_sweeps=InSweeps(_SHRUNK, {}, readouts.sweep_columns),
    takes_critic=True,
    clips_critic=True,
)
