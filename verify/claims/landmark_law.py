"""The best law to draw landmarks from.

Setting: as for `transfer`, with landmarks from any law a. V(a) = Var[f_Z·g*·p_Z/a] takes the place of the variance.
Statement: among laws that are positive wherever f_Z·q_Z is not 0, V is least at a*(z) ∝ |f_Z(z)|·√(Σ_x q(x)·p(z | x)²).
Tight: yes, at a*.
Source: ours, by Cauchy–Schwarz; it repairs Tosh, Krishnamurthy and Hsu (ALT 2021), Lemma 16.

>>> import topicsim, verify
>>> print(verify.check("landmark-law", topicsim.with_redundancy(0.1)).verdict)
holds
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from topicsim import Table
from topicsim.data import Floats
from topicsim.roundoff import ROUNDOFF, of_a_square
from verify.claims.shifting import Shifted, check_law, table_and_shift
from verify.core import decision
from verify.core.assumptions import Inapplicable, Subject
from verify.core.claim import PAPER_A, Case, CheckRequest, Claim, Findings, Twin
from verify.core.quantities import Inputs, Quantities, known, table_inputs
from verify.core.statement import Statement
from verify.problems import toys

COUNTEREXAMPLE_SETTINGS = {"shift": [0.9, 0.1], "landmark_law": [0.75, 0.25]}
_NUDGES = (0.01, 0.1, 1.0)
_RIVALS_PER_NUDGE = 8


def _terms(p: Quantities, inputs: Inputs) -> dict[str, Any]:
    shifted = Shifted(p, inputs["shift"])
    return {"least": shifted.least_variance(), "rival": shifted.variance(inputs.required("landmark_law"))}


_BEST_LAW = Statement(
    "best-law",
    "V(a*) ≤ V(a)",
    lambda q: (q.least, q.rival),
    terms=_terms,
    remark="a*(z) ∝ |f_Z(z)|·√(Σ_x q(x)·p(z | x)²)",
)


def counterexample() -> Table:
    """V(q_Z) is 1, and a law that favours the rare view has 0.6."""
    return toys.copied([0.9, 0.1], [1, 1])


def prepare(subject: Subject, shift: ArrayLike | None, law: ArrayLike | None) -> tuple[Shifted, Floats | None, float]:
    """The shifted views, the given landmark law, and the round-off in a V of their size."""
    table, q_x = table_and_shift(subject, shift, merge=law is None)
    shifted = Shifted(Quantities(table_inputs(table)), q_x)
    if not shifted.usefulness().any():
        raise Inapplicable("f_Z is 0 everywhere, so every law has V = 0")
    variance = float(shifted.variance(shifted.q.p_z))
    roundoff = float(of_a_square(variance, ROUNDOFF * math.sqrt(variance + shifted.q.risk(0 * q_x))))
    return shifted, None if law is None else check_law(law, "landmark_law", len(table.p_z)), roundoff


def run(
    request: CheckRequest,
    best_weights: Callable[[Shifted], Floats] = Shifted.usefulness,
    *,
    shift: ArrayLike | None = None,
    landmark_law: ArrayLike | None = None,
) -> Findings:
    shifted, given, roundoff = prepare(request.subject, shift, landmark_law)
    best = best_weights(shifted)
    best, rng = best / best.sum(), request.stream("rivals")
    nudged = [best * np.exp(t * rng.uniform(-1, 1, len(best))) for t in _NUDGES for _ in range(_RIVALS_PER_NUDGE)]
    rivals = [shifted.q.p_z, shifted.p.p_z, *nudged, *([] if given is None else [given])]
    values, least = np.array([shifted.variance(law / law.sum()) for law in rivals]), float(shifted.variance(best))
    closest = known(least=least, rival=float(values.min()))
    cancelling = roundoff + ROUNDOFF * float(shifted.q.risk(0 * shifted.q.p_x))
    parts = [
        decision.headline(_BEST_LAW.judge(closest, roundoff, note=f"the closest of {len(values)} draws")),
        decision.identity("V(a*) = (Σ_z |f_Z|·√(Σ_x q·p²))² − (E_q f)²", least, shifted.least_variance(), cancelling),
    ]
    return parts, {"least_variance": least, "variance_under_q": float(values[0])}


def _cases() -> Iterator[Case]:
    yield Case("rare view", counterexample, COUNTEREXAMPLE_SETTINGS)
    for family in toys.FAMILY_NAMES:
        for twin in (None, "label-only"):
            yield Case(family, partial(toys.moderate, family), twin=twin)


CLAIM = Claim(
    name="landmark-law",
    statement=_BEST_LAW.statement,
    source=f"ours, by Cauchy–Schwarz; it repairs Lemma 16 of {PAPER_A}",
    assumptions="a is positive wherever f_Z·q_Z is not 0; a table of the views",
    false_twins={
        "label-only": Twin(
            "the best law is proportional to |f_Z|·q_Z",
            best_weights=lambda shifted: np.abs(shifted.q.f_z) * shifted.q.p_z,
        )
    },
    run=run,
    cases=tuple(_cases()),
    bounds=(_BEST_LAW,),
)
