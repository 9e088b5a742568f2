"""Two results from outside the papers, each checked on a topic model and then attacked by the search."""

from itertools import product

import numpy as np

import topicsim
import verify

N = 3  # one true view, and two negatives


@verify.inequality("InfoNCE ≤ min(I(X; Z), log N)")
def infonce(q):
    """For any critic (after van den Oord et al. 2018). The mean over the negatives is an exact sum."""
    x, z = np.nonzero(q.joint > 0)
    odds, estimate = q.learned.odds, 0
    for negatives in product(range(len(q.p_z)), repeat=N - 1):
        total = odds[x, z] + sum(odds[x, negative] for negative in negatives)
        estimate += np.prod(q.p_z[list(negatives)]) * (q.joint[x, z] @ np.log(N * odds[x, z] / total))
    return estimate, min(q.mutual_information, np.log(N))


@verify.inequality("(1 − ρ₁)·Var f ≤ ε_X + ε_Z")
def spectral_gap(q):
    """Views can be redundant about a label only if their largest canonical correlation ρ₁ is near 1."""
    return (1 - q.canonical_correlations[0]) * q.label_variance, q.eps_x + q.eps_z


if __name__ == "__main__":
    model = topicsim.SingleTopic(topicsim.separated_topics(2, 4, 0.7))
    problem = topicsim.Problem(model, (2, 2), topicsim.Label([-1, 1]))
    for claim in (infonce, spectral_gap):
        print(verify.check(claim, problem))
        print(verify.tighten(claim, family="table", starts=2, size=4))
