"""Draws and moments of the Dirichlet distribution, accurate for tiny and huge α."""

import numpy as np
from scipy.special import softmax

from topicsim.data import Floats, Ints

# Under a smaller α, a sampler of the words' topics seldom tries a topic that no word has yet.
_EXPLORING_ALPHA = 0.2


def draw(alpha: Floats, size: int, rng: np.random.Generator) -> Floats:
    """Draw `size` points. `alpha` is one vector, or one for each draw."""
    # Gamma(α) underflows for tiny α. It equals Gamma(α + 1)·U^(1/α), whose logarithm does not.
    shape = (size, alpha.shape[-1])
    log_gamma = np.log(rng.gamma(alpha + 1, size=shape)) - rng.exponential(size=shape) / alpha
    return np.asarray(softmax(log_gamma, axis=1), dtype=np.float64)


def annealed(alpha: Floats, heats: Floats) -> Floats:
    """A prior for each heat: α itself at 0, and at 1 one that is large enough for a sampler to mix quickly."""
    return np.asarray(alpha * np.maximum(_EXPLORING_ALPHA / alpha, 1) ** heats[:, None])


def moments(alpha: Floats, first: Ints, second: Ints) -> Floats:
    """[i, j]: E[θ^(first[i] + second[j])], for moments within float64. Each argument has rows of one degree."""
    steps = np.arange(int(first[0].sum() + second[0].sum()))
    # In this unit no rising factorial exceeds 1, so a partial product is never under the result.
    unit = np.exp(np.log(alpha.sum() + steps).sum() / max(len(steps), 1))
    result = np.full((len(first), len(second)), 1 / np.prod((alpha.sum() + steps) / unit))
    for k, concentration in enumerate(alpha):
        rising = np.cumprod(np.concatenate([[1.0], (concentration + steps) / unit]))
        result *= rising[first[:, k, None] + second[:, k]]
    return result


def log_least_moment(alpha: Floats, degree: int) -> float:
    """The log of the smallest E[θ^a] of this degree: the product of the `degree` smallest factors α_k + i."""
    factors = np.sort((np.sort(alpha)[:degree, None] + np.arange(degree)).ravel())[:degree]
    return float(np.log(factors / (alpha.sum() + np.arange(degree))).sum())


def log_moments(alpha: Floats, exponents: Ints) -> Floats:
    """log E[θ^a] for rows a of one degree."""
    return log_shifted_moments(alpha, np.zeros((1, len(alpha)), dtype=np.int64), exponents).ravel()


def log_shifted_moments(alpha: Floats, seen: Ints, exponents: Ints) -> Floats:
    """[i, j]: log E[θ^exponents[j]] under Dirichlet(α + seen[i]). Each argument has rows of one degree."""
    before, degree = int(seen[0].sum()), int(exponents[0].sum())
    result = np.full((len(seen), len(exponents)), -np.log(alpha.sum() + (before + np.arange(degree))).sum())
    for k, concentration in enumerate(alpha):
        # Rising factorials as sums of logs: differences of gammaln lose digits at large α.
        starts, start_of = np.unique(seen[:, k], return_inverse=True)
        rising = np.zeros((len(starts), degree + 1))
        np.cumsum(np.log(concentration + (starts[:, None] + np.arange(degree))), axis=1, out=rising[:, 1:])
        result += rising[:, exponents[:, k]][start_of]
    return result


def mean_square(alpha: Floats, form: Floats) -> float:
    """E[(θᵀ·form·θ)²]. θ is G/ΣG for independent Gamma(α_k) variables G, whose cumulants are α, α, 2α and 6α."""
    form = (form + form.T) / 2
    slope, diagonal = form @ alpha, np.diag(form)
    variance = alpha @ (4 * slope**2 + 8 * slope * diagonal + 6 * diagonal**2 + 2 * form**2 @ alpha)
    return float((variance + (alpha @ (slope + diagonal)) ** 2) / np.prod(alpha.sum() + np.arange(4)))


def quadratic_means(alpha: Floats, first: Ints, second: Ints, form: Floats) -> Floats:
    """[i, j]: E[θᵀ·form·θ] under Dirichlet(α + first[i] + second[j])."""
    start = alpha + first
    total = start[0].sum() + second[0].sum()
    own_first, own_second = (((gamma @ form) * gamma).sum(axis=1) + gamma @ np.diag(form) for gamma in (start, second))
    cross = start @ (form + form.T) @ second.T
    return np.asarray((own_first[:, None] + own_second + cross) / (total * (total + 1)))
