"""Imperfect critics: trained, untrained, or the optimum of a wrong loss."""

import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
from scipy.special import log_softmax

from topicsim import Problem, Table, TopicModel
from topicsim.data import CountsLike, Floats, check_counts
from topicsim.logspace import log_inner
from topicsim.roundoff import ROUNDOFF
from topicsim.streams import derive_seed, stream

if TYPE_CHECKING:
    from contrastive import OddsEstimator

E = TypeVar("E", bound=Any)

# The kinds of `Perturbed` critic, and strengths at which their error is still proportional to Δ.
ERROR_KINDS = ("u(x)", "u(x,z)", "u(z)")
SMALL_STRENGTHS = (1e-4, 1e-3, 3e-3, 1e-2)
TRAININGS = ("checkpoints", "sample-sizes")
UNTRAINED = "untrained"
FEW_EPOCHS = 6  # enough for a problem with a table
_RANK = 16
_LARGEST_WEIGHT = 0.1


class Trained(NamedTuple):
    """A critic and its place in a series. `step` is an epoch or a number of documents."""

    series: str
    step: int
    critic: "OddsEstimator"


def trained_critics(problem: Problem, training: str, n_docs: int, seed: int) -> Iterator[Trained]:
    """The untrained control, then the default critic: one run's epochs, or runs on ever more documents.

    All begin from random weights, so that they spread over a range of Δ, and learn from the loss alone. A problem
    with a table gets a mixture, which is as good on so few views, and whose bound G lets every link be checked.
    """
    if training not in TRAININGS:
        raise ValueError(f"training must be one of {', '.join(TRAININGS)}, not {training!r}")
    fit = partial(fit_mixture, problem, seed=seed, architecture="mixture" if problem.has_table() else "auto")
    yield Trained(UNTRAINED, 0, fit(n_docs, max_epochs=0))
    if training == "checkpoints":
        critic = fit(n_docs, checkpoint_every=1)
        for epoch in _geometric(1, critic.checkpoint_epochs_[-1], 12):
            yield Trained(training, epoch, critic.checkpoint(epoch))
    else:
        # Δ falls about as 1/size, so these span two decades of it.
        for size in _geometric(max(16, n_docs // 200), n_docs, 6):
            yield Trained(training, size, fit(size, max_epochs=FEW_EPOCHS) if problem.has_table() else fit(size))


def _geometric(least: int, most: int, count: int) -> list[int]:
    return sorted({round(each) for each in np.geomspace(min(least, most), most, count)})


@dataclass(frozen=True)
class Shifted:
    """The critic whose log odds are log g*(x, z) + shift(x)."""

    model: TopicModel
    shift: Callable[[Floats], Floats]

    def log_odds(self, x: CountsLike, z: CountsLike) -> Floats:
        return self.model.log_odds(x, z) + self.shift(check_counts(x).toarray())[:, None]


def unbalanced_optimum(problem: Problem) -> Shifted:
    """The minimiser of the logistic loss with 5 independent pairs for every 4 true ones: 0.8·g*."""
    return Shifted(problem.model, lambda x: np.full(len(x), math.log(4 / 5)))


def infonce_optimum(problem: Problem) -> Shifted:
    """One of the minimisers of InfoNCE, which cannot see a term in x alone."""
    return Shifted(problem.model, lambda x: 0.1 * (x[:, 0] - x[:, -1]))


def fit_critic(estimator: E, problem: Problem | Table, n_docs: int, seed: int) -> E:
    """Fit `estimator`, in place, on `n_docs` fresh documents. Every `random_state` that it leaves open is set first."""
    corpus = problem.sample(n_docs, seed=stream(seed, "training documents", n_docs))
    for name, value in estimator.get_params().items() if hasattr(estimator, "get_params") else ():
        if name.rpartition("__")[2] == "random_state" and value is None:
            estimator.set_params(**{name: derive_seed(seed, "training", name) % 2**32})  # scikit-learn takes 32 bits
    estimator.fit(corpus.x, corpus.z)
    return estimator


def fit_mixture(problem: Problem, n_docs: int, seed: int = 0, **settings: Any) -> "OddsEstimator":
    """An `OddsEstimator` with these settings, fitted on `n_docs` fresh documents.

    By default it is a mixture that starts from random weights, so all that it learns comes from the loss.
    """
    from sklearn.exceptions import ConvergenceWarning

    from contrastive import OddsEstimator  # here, since checks with g* do without torch
    from verify.runner import on_one_thread

    estimator = OddsEstimator("mixture", resplit=True, start_from_counts=False)
    estimator.set_params(random_state=derive_seed(seed, "training"), **settings)
    # The checks want poor critics too, and measure how poor each is.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        # One thread gives the same critic on any number of cores, and more gain nothing on so small a network.
        return on_one_thread(partial(fit_critic, estimator, problem, n_docs, seed))


@dataclass(frozen=True)
class RandomMixture:
    """The untrained control ĝ = Σ_r a_r(x) b_r(z)/w_r, with weights drawn as `OddsEstimator` draws its own."""

    seed: int

    def log_odds(self, x: CountsLike, z: CountsLike) -> Floats:
        return np.asarray(log_inner(self._log_factors(x, "x"), self._log_factors(z, "z")) + np.log(_RANK))

    def odds_bound(self) -> float:
        """a(x) sums to 1, and no entry of b(z) is above 1."""
        return _RANK * (1 + ROUNDOFF)

    def weights(self, view: str, vocab_size: int) -> Floats:
        """A row for each word, then the bias."""
        rng = stream(self.seed, "untrained", view)
        return rng.uniform(-_LARGEST_WEIGHT, _LARGEST_WEIGHT, (vocab_size + 1, _RANK))

    def _log_factors(self, docs: CountsLike, view: str) -> Floats:
        weights = self.weights(view, docs.shape[1])
        return np.asarray(log_softmax(docs @ weights[:-1] + weights[-1], axis=1))
