"""Views that share words, and so are dependent even given θ."""

import numpy as np
from scipy import sparse

from topicsim.combinatorics import compositions, log_multinomial, n_compositions, pair_chunks
from topicsim.data import Floats, Ints, check_integer
from topicsim.models.documents import Poisson
from topicsim.population.label import BoundLabel, Label
from topicsim.population.problem import Problem
from topicsim.population.table import Table

_MAX_BAG_ENTRIES = 5 * 10**7
_MAX_TERMS = 10**9


def shared_words(problem: Problem, n_shared: int) -> Table:
    """The exact table of two views of which some words are the very same tokens.

    Each view is a bag, so which tokens are shared is hidden, and f = E[Y | x, z] averages over that.

    Parameters
    ----------
    problem : Problem
        The model, the label and the lengths of the views, which must be fixed.
    n_shared : int
        How many tokens are in both views.

    Returns
    -------
    Table
        Its g* is the table's own (`critic=None`), and no longer the model's `log_odds`.

    Examples
    --------
    >>> import topicsim
    >>> problem = topicsim.with_redundancy(0.2, "single", lengths=(2, 2))
    >>> [round(shared_words(problem, n).eps_x().value, 9) for n in (0, 2)]
    [0.2, 0.0]
    """
    n_shared = check_integer(n_shared, "n_shared")
    x_length, z_length = _check_lengths(problem, n_shared)
    shared, x_rest, z_rest, x, z = (
        compositions(length, problem.model.vocab_size)
        for length in (n_shared, x_length - n_shared, z_length - n_shared, x_length, z_length)
    )
    # x and the rest of z hold each of the document's tokens once.
    log_prob, from_theta = _whole_documents(problem, x, z_rest)
    log_orders = log_multinomial(x_rest)[:, None] + log_multinomial(z_rest)
    x_place, z_place = ({bag.tobytes(): place for place, bag in enumerate(bags)} for bags in (x, z))
    joint, weighted = np.zeros((2, len(x), len(z)))
    for common, log_common_orders in zip(shared, log_multinomial(shared), strict=True):
        rows = [x_place[bag.tobytes()] for bag in x_rest + common]
        cells = np.ix_(rows, [z_place[bag.tobytes()] for bag in z_rest + common])
        mass = np.exp(log_common_orders + log_orders + log_prob[rows])
        joint[cells] += mass
        weighted[cells] += mass * from_theta[rows]
    if not abs(joint.sum() - 1) < 1e-9:
        raise ValueError(f"model: log_prob gives a joint law that sums to {joint.sum():.10g}, not 1")
    kept_x, kept_z = joint.any(axis=1), joint.any(axis=0)
    joint, weighted = (values[np.ix_(kept_x, kept_z)] for values in (joint, weighted))
    x_views, z_views = sparse.csr_array(x[kept_x]), sparse.csr_array(z[kept_z])
    label, score = problem.label, BoundLabel(problem.label, problem.model).score
    private = label.x_weight * score(x_views)[:, None] + label.z_weight * score(z_views)
    return Table(joint, weighted / np.where(joint > 0, joint, 1.0) + private, x_views, z_views)


def _check_lengths(problem: Problem, n_shared: int) -> tuple[int, int]:
    if not isinstance(problem, Problem):
        raise ValueError(f"problem must be a topicsim.Problem, not {type(problem).__name__}")
    x_length, z_length = problem.lengths
    if isinstance(x_length, Poisson) or isinstance(z_length, Poisson):
        raise ValueError(f"lengths={problem.lengths} give no table: shared words need fixed lengths")
    if n_shared > min(x_length, z_length):
        raise ValueError(f"n_shared is {n_shared}, but the shorter view has {min(x_length, z_length)} words")
    words = problem.model.vocab_size
    rows, columns, shared, x_rest, z_rest = (
        n_compositions(length, words)
        for length in (x_length, z_length, n_shared, x_length - n_shared, z_length - n_shared)
    )
    for size, limit, what in (
        (rows * columns, problem.max_cells, "cells (max_cells)"),
        (max(rows, columns) * words, _MAX_BAG_ENTRIES, "word counts in the list of views"),
        (shared * x_rest * z_rest, _MAX_TERMS, "terms in the sum over the shared words"),
    ):
        if size > limit:
            raise ValueError(
                f"lengths={problem.lengths} over {words} words with n_shared={n_shared} need more than {limit:,} {what}"
            )
    return x_length, z_length


def _whole_documents(problem: Problem, first: Ints, second: Ints) -> tuple[Floats, Floats]:
    """For every pair of bags, joined: log P of one word sequence, and the mean of the label's terms in θ."""
    left, right = sparse.csr_array(first), sparse.csr_array(second)
    in_theta = BoundLabel(Label(problem.label.topic, problem.label.quadratic), problem.model)
    log_prob, from_theta = np.zeros((2, len(first), len(second)))
    for i, j in pair_chunks(len(first), len(second)):
        log_prob[i, j] = problem.model.log_prob(left[i] + right[j])
        if (possible := np.isfinite(log_prob[i, j])).any():
            from_theta[i[possible], j[possible]] = in_theta.given_both(left[i[possible]], right[j[possible]])
    return log_prob, from_theta
