"""The basis of monomials θ^a in which a topic model writes π and λ, reached through its public methods."""

import numpy as np
from scipy import sparse

from topicsim import TopicModel
from topicsim.combinatorics import log_multinomial
from topicsim.data import Counts, Floats, Ints
from topicsim.logspace import log
from topicsim.roundoff import SMALLEST_RELATIVE
from verify.core.assumptions import MOST_ENTRIES, Inapplicable, affordable, dimension, on_corners


def prior_moments(model: TopicModel, order: int) -> Floats:
    """E[θ^a], as the posterior given no words."""
    moments: Floats = model.posterior(sparse.csr_array((1, model.vocab_size)), order)[0]
    if not on_corners(model) and moments.min() < SMALLEST_RELATIVE:
        raise Inapplicable(f"it needs the prior's moments of order {order}, and some underflow float64")
    return moments


def ratios(model: TopicModel, docs: Counts, order: int) -> Floats:
    """ψ = λ(doc)/P(doc), the rows of L. The column of a topic that never occurs is 0."""
    with np.errstate(over="ignore"):
        plain = model.likelihood(docs, order)
    in_range = (plain > SMALLEST_RELATIVE) & np.isfinite(plain)
    logs = np.where(in_range, log(plain), model.log_likelihood(docs, order)) - model.log_prob(docs)[:, None]
    logs[:, prior_moments(model, order) == 0] = -np.inf
    if logs.max() > -np.log(SMALLEST_RELATIVE) / 2:
        raise Inapplicable(f"it needs the squares of λ/P at order {order}, which overflow float64")
    return np.asarray(np.exp(logs))


def lifts(model: TopicModel, docs: Counts, log_probs: Floats, theta: Floats) -> Floats:
    """[doc, i]: P(doc | θ_i)/P(doc), from the topics themselves and not from λ."""
    words = np.unique(docs.indices)
    return np.asarray(np.exp(docs[:, words] @ log(theta @ model.topics[:, words]).T - log_probs[:, None]))


def powers(theta: Floats, exponents: Ints) -> Floats:
    """[i, a]: θ_i^a."""
    # With −1e4 in the place of log 0, the power 0 gives 1 and every other power underflows to exactly 0.
    return np.asarray(np.exp(np.maximum(log(theta), -1e4) @ exponents.T))


def raising(model: TopicModel, order: int, to: int) -> Floats:
    """The matrix R with π at `order` = R·(π at order `to`): multiply each monomial by a power of Σθ = 1."""
    gaps = model.exponents(to)[None] - model.exponents(order)[:, None]
    above = (gaps >= 0).all(axis=2)
    result = np.zeros(above.shape)
    result[above] = np.exp(log_multinomial(gaps[above]))
    return result


def can_multiply(model: TopicModel, first: int, second: int) -> bool:
    """Whether `prior_products` of these orders fits in memory and takes seconds."""
    entries = dimension(model, first) * dimension(model, second) * model.n_topics
    return on_corners(model) or (entries <= MOST_ENTRIES // 4 and affordable(model, first + second))


def prior_products(model: TopicModel, first: int, second: int) -> Floats:
    """H[a, b] = E[θ^a·θ^b], for the monomials of two orders."""
    moments = prior_moments(model, first + second)
    return np.diag(moments) if on_corners(model) else moments[_product_columns(model, first, second)]


def collected(model: TopicModel, form: Floats, order: int) -> Floats:
    """The coefficients, at twice the order, of Σ form[a, b]·θ^a·θ^b."""
    if on_corners(model):
        return np.diag(form)
    return np.asarray(np.bincount(_product_columns(model, order, order).ravel(), form.ravel()), dtype=np.float64)


def _product_columns(model: TopicModel, first: int, second: int) -> Ints:
    """[a, b]: the column of θ^(a+b)."""
    column = {row.tobytes(): index for index, row in enumerate(model.exponents(first + second))}
    right = model.exponents(second)
    return np.array([[column[row.tobytes()] for row in left + right] for left in model.exponents(first)])
