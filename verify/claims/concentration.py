"""With anchor words, enough random landmarks are as well conditioned as their mean.

Setting: that of `conditioning`, with w_min the least prior weight, and S the mean of ψψᵀ over M landmarks.
Statement: with probability 1 − δ, ‖S − E[ψψᵀ]‖ ≤ √(8·log(2K/δ)/(M·w_min⁴)). And with probability 1 − δ,
    λ_min(S) ≥ (1 − 1/e)/2 once M ≥ 8·log(K/δ)/((1 − 1/e)·w_min²).
Tight: no. Both come from general inequalities for sums of random matrices.
Source: the matrix Hoeffding and Chernoff bounds. They repair a display of Tosh, Krishnamurthy and Hsu (JMLR 2021),
    Section 8.2.2, and give its conclusion.

>>> import verify
>>> print(verify.check("concentration", rare_topic()).verdict)
holds
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from topicsim import Label, Problem, SingleTopic
from topicsim.data import Floats, chunks
from topicsim.parameters import check_share
from topicsim.roundoff import ROUNDOFF
from verify.claims import conditioning, monomials, shares
from verify.core import decision, quantities
from verify.core.assumptions import Inapplicable, table_for
from verify.core.claim import MOST_LANDMARKS, PAPER_B, Case, CheckRequest, Claim, Findings, Twin, refused
from verify.core.exact import larger
from verify.core.quantities import Inputs, Quantities, known
from verify.core.result import Part
from verify.core.shapes import topic_model
from verify.core.statement import LIKELY, Statement
from verify.problems.toys import with_anchors

_FLOOR = 1 - 1 / math.e
_EIGENVALUE = "P(λ_min(S) < (1 − 1/e)/2) ≤ δ"
_DRAWS, _MOST_VIEWS, _BLOCK_ENTRIES = 256, 5000, 2**22
_MOST_SUMMED = 1000


def rare_topic() -> Problem:
    """Two topics of one word each, of which the first has the prior 0.001."""
    return Problem(SingleTopic(np.eye(2), [0.001, 0.999]), (1, 1), Label([1, 0]))


def _terms(q: Quantities, inputs: Inputs) -> dict[str, Any]:
    """For two topics of one word each S is diagonal, and follows the binomial count of the first word."""
    topics, prior, size = inputs.required("topics"), inputs.required("prior"), q.n_landmarks
    if topics.shape != (2, 2) or topics[0, 1] or topics[1, 0] or size > _MOST_SUMMED:
        raise Inapplicable(f"the exact sum is for two topics of one word each, and M ≤ {_MOST_SUMMED}")
    counts = np.arange(size + 1).astype(prior.dtype)
    ways = np.array([math.comb(size, count) for count in range(size + 1)]).astype(prior.dtype)
    least = -larger(-prior[0], -prior[1])
    chances, deviations = ways * prior[0] ** counts * prior[1] ** counts[::-1], abs(counts - size * prior[0]) / size
    deviation = quantities.quantile(list(zip(chances, deviations / least**2, strict=True)), q.delta)
    return {"deviation": deviation, "least_prior": least, "n_topics": 2}


def deviation(text: str, limit: Callable[[Any], Any], remark: str = "") -> Statement:
    return Statement(
        "deviation",
        f"{LIKELY}‖S − E[ψψᵀ]‖ ≤ {text}",
        lambda q: (q.deviation, limit(q)),
        shapes=(topic_model("single", 2, 2, (1, 1), topics=lambda _: np.eye(2)),),
        terms=_terms,
        remark=remark,
    )


_HOEFFDING = deviation(
    "√(8·log(2K/δ)/(M·w_min⁴))",
    lambda q: np.sqrt(8 * np.log(2 * q.n_topics / q.delta) / q.n_landmarks) / q.least_prior**2,
)


class Landmarks:
    """Draws of M landmarks, as counts over a table of the views Z."""

    def __init__(self, request: CheckRequest, n_landmarks: int | None, delta: float) -> None:
        self.delta, self.request = check_share(delta, "delta"), request
        size = None if n_landmarks is None else shares.checked(n_landmarks, delta)["n_landmarks"]
        model, _, alone = conditioning.anchored_views(request.subject, _MOST_VIEWS)
        table = table_for(alone)
        self.law, self.psi = table.p_z / table.p_z.sum(), monomials.ratios(model, table.z_views, 1)
        self.n_topics, self.least = model.n_topics, float(model.prior.min())
        self.enough = 8 * math.log(self.n_topics / self.delta) / _FLOOR / self.least / self.least
        if size is None and self.enough > MOST_LANDMARKS:
            raise Inapplicable(f"it needs {self.enough:.2g} landmarks, which are too many to draw")
        self.size = size or math.ceil(self.enough)

    def judge_deviation(self, statement: Statement) -> Part:
        given = {"n_topics": self.n_topics, "least_prior": self.least, "n_landmarks": self.size, "delta": self.delta}
        limit, largest = statement.limit(known(deviation=math.nan, **given)), 1 / self.least / self.least

        def attempt(effort: int) -> list[Part]:
            norms = np.abs(self._spectra(effort, self.law)).max(axis=1) - ROUNDOFF / self.least
            return [
                statement.judge_share(
                    norms, limit, self.delta, limit >= largest, self.request.budget, f", at M = {self.size:,}"
                )
            ]

        return self.request.until_decided((1, 4, 16, 64), attempt)[0]

    def judge_eigenvalue(self) -> Part:
        def attempt(effort: int) -> list[Part]:
            least = self._spectra(effort, 0 * self.law)[:, 0]
            note = f"at M = {self.size:,}, λ_min(S) has the median {np.median(least):.4g}"
            return [
                decision.share(
                    _EIGENVALUE,
                    int((least < _FLOOR / 2).sum()),
                    len(least),
                    self.delta,
                    False,
                    note,
                    self.request.budget,
                )
            ]

        return self.request.until_decided((1, 4, 16, 64), attempt)[0]

    def _spectra(self, effort: int, less: Floats) -> Floats:
        """For each draw, the eigenvalues of S less the mean of ψψᵀ under the law `less`."""
        rng, spectra = self.request.stream("landmarks", effort), []
        for part in chunks(_DRAWS * effort, max(1, _BLOCK_ENTRIES // self.psi.size)):
            weights = rng.multinomial(self.size, self.law, part.stop - part.start) / self.size - less
            spectra.append(np.linalg.eigvalsh((weights[:, None, :] * self.psi.T) @ self.psi))
        return np.concatenate(spectra)


def run(
    request: CheckRequest, size_factor: float = 1, *, n_landmarks: int | None = None, delta: float = 0.05
) -> Findings:
    """By default M is the least for which the second statement is made."""
    landmarks = Landmarks(request, n_landmarks, delta)
    if landmarks.size >= size_factor * landmarks.enough:
        eigenvalue = landmarks.judge_eigenvalue()
    else:
        eigenvalue = decision.not_applicable(_EIGENVALUE, "probability", f"it needs M ≥ {landmarks.enough:,.0f}")
    parts = [decision.headline(landmarks.judge_deviation(request.bounds["deviation"])), eigenvalue]
    return parts, {"n_landmarks": landmarks.size, "least_prior": landmarks.least}


def _two_words() -> Problem:
    return Problem(SingleTopic(np.eye(2)), (1, 1), Label([1, 0]))


def _cases() -> Iterator[Case]:
    yield Case("single rare topic", rare_topic)
    yield Case("single anchors", partial(with_anchors, "single", (4, 4)))
    yield Case("single two words", _two_words, twin="tenth")
    yield Case("single rare topic", rare_topic, {"n_landmarks": 1000}, twin="any-number")
    yield refused("lda anchors", partial(with_anchors, "lda", (4, 4)), why="it is about single-topic models")


CLAIM = Claim(
    name="concentration",
    statement=(
        f"{_HOEFFDING.wording}, where S is the mean of ψψᵀ over the landmarks; "
        "and λ_min(S) ≥ (1 − 1/e)/2 once M ≥ 8·log(K/δ)/((1 − 1/e)·w_min²)"
    ),
    source=f"the matrix Hoeffding and Chernoff bounds; it repairs a display in Section 8.2.2 of {PAPER_B}",
    assumptions=f"{conditioning.CLAIM.assumptions}; a table of the views Z",
    false_twins={
        "tenth": _HOEFFDING.but(f"{LIKELY}‖S − E[ψψᵀ]‖ ≤ 0.1·√(8·log(2K/δ)/(M·w_min⁴))", 0.1),
        "any-number": Twin("λ_min(S) ≥ (1 − 1/e)/2 with probability 1 − δ, however small M is", size_factor=0),
    },
    run=run,
    bounds=(_HOEFFDING,),
    cases=tuple(_cases()),
)
