"""Sequential Monte Carlo estimates for LDA, where no exact route reaches."""

import math
import warnings
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.special import softmax, stdtrit

from topicsim.data import Counts, CountsLike, Floats, Ints, Seed, check_integer, check_pairs, chunks, doc_lengths
from topicsim.display import Displayed
from topicsim.lda.model import LDA
from topicsim.limits import in_pieces, within_memory
from topicsim.logspace import log_sum
from topicsim.models import dirichlet
from topicsim.parameters import check_share, generator, own_generator

# The particles start from an annealed α, and come down to the model's in this many stages.
_STAGES = 8
# The runs are uneven if the mean square of their P is over this many times its squared mean. Under a tiny α, a few
# assignments can hold most of P, and runs that have all missed them differ only a little.
_UNEVEN, _UNEVEN_UNDER_TINY_ALPHA, _TINY_ALPHA = 2.0, 1.2, 0.01
_COST_PER_TOPIC = 10.0
_PAIRS_AT_ONCE = 2**12


class UnevenRunsWarning(UserWarning):
    """A few runs of `SequentialMonteCarlo` outweigh the rest, so a standard error may be too small.

    The intervals of the documents concerned then lack an end. More particles are the remedy.
    """


@dataclass(frozen=True, eq=False, repr=False)
class Estimates(Displayed):
    """Monte Carlo values and their standard errors, as `SequentialMonteCarlo` returns them.

    Attributes
    ----------
    value, stderr : ndarray
        The estimates and their standard errors, of one shape.
    n_runs : int
        The number of independent runs behind each value.
    doubtful_low, doubtful_high : ndarray or float
        Uneven runs may all have missed a part of P. An interval then reaches down to `doubtful_low` or up to
        `doubtful_high`. Where the runs can be trusted, these are NaN.
    """

    value: Floats
    stderr: Floats
    n_runs: int
    doubtful_low: Floats | float = math.nan
    doubtful_high: Floats | float = math.nan

    def interval(self, level: float = 0.95) -> tuple[Floats, Floats]:
        """Student's confidence interval for each value, which is approximate.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level.

        Returns
        -------
        low, high : ndarray
            The ends, in the shape of `value`. Uneven runs give log P no upper limit.
        """
        width = float(stdtrit(self.n_runs - 1, (1 + check_share(level, "level")) / 2)) * self.stderr
        return np.fmin(self.value - width, self.doubtful_low), np.fmax(self.value + width, self.doubtful_high)

    def __str__(self) -> str:
        return f"{self._summary()}\nvalue:\n{self.value}\nstderr:\n{self.stderr}"

    def _summary(self) -> str:
        errors = f", with standard errors of up to {self.stderr.max():.2g}" if self.stderr.size else ""
        n_doubtful = np.count_nonzero(~(np.isnan(self.doubtful_low) & np.isnan(self.doubtful_high)))
        doubt = f" For {n_doubtful} of them the runs are uneven, and the error may be far larger." if n_doubtful else ""
        return f"Monte Carlo values of shape {self.value.shape} from {self.n_runs} runs{errors}.{doubt}"

    def _rows(self) -> list[dict[str, Any]]:
        return [
            dict(zip(("row", "column"), place, strict=False)) | {"value": value, "stderr": self.stderr[place]}
            for place, value in np.ndenumerate(self.value)
        ]


class SequentialMonteCarlo:
    """Estimates of an LDA model's log P, posterior mean and log g*, for documents of any length.

    The methods have names of their own, so that an estimate cannot be passed where the truth is expected.

    Parameters
    ----------
    model : LDA
        The model.
    n_particles : int, default 256
        The particles in each run. More of them make the runs more even.
    n_runs : int, default 32
        The independent runs for each document, whose spread gives the standard errors.
    seed : int or numpy.random.Generator, optional
        With a whole number, the same call gives the same result.

    Notes
    -----
    Particles assign topics to the words in a random order, with θ integrated out, and with resampling and Gibbs sweeps.
    Where α is under 0.2, they start from 0.2 and come down in eight stages. Each run's P is unbiased.

    A document's runs are uneven if the mean of P² over them exceeds twice the square of their mean P, or 1.2 times
    where an α is under 0.01. The interval of its log P then has no upper limit, that of its posterior mean is [0, 1],
    and those of its odds lack the end that depends on it. An `UnevenRunsWarning` counts such documents.

    All runs can miss the same rare assignment. So a posterior mean's standard error is never under half of one
    particle's share of its range. With a tiny α, that floor decides the width of the interval.

    Examples
    --------
    >>> model = LDA([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]], alpha=0.5)
    >>> low, high = SequentialMonteCarlo(model, seed=0).estimate_log_prob([[5, 0, 5]]).interval(0.9999)
    >>> bool(low[0] < model.log_prob([[5, 0, 5]])[0] < high[0])
    True
    """

    def __init__(self, model: LDA, *, n_particles: int = 256, n_runs: int = 32, seed: Seed = None) -> None:
        if not isinstance(model, LDA):
            raise ValueError(f"model must be a topicsim.LDA; a {type(model).__name__} needs no estimate")
        generator(seed)
        self.model, self.seed = model, seed
        self.n_particles, self.n_runs = check_integer(n_particles, "n_particles", 2), check_integer(n_runs, "n_runs", 4)

    def estimate_log_prob(self, x: CountsLike) -> Estimates:
        """Estimate log P(x).

        Parameters
        ----------
        x : count matrix of shape (N, V)
            The documents.

        Returns
        -------
        Estimates
            Of shape (N,).
        """
        return self._estimate(self.model._check(x, "x"), self._rng())[0]

    def estimate_posterior_mean(self, x: CountsLike) -> Estimates:
        """Estimate E[θ | x].

        Parameters
        ----------
        x : count matrix of shape (N, V)
            The documents.

        Returns
        -------
        Estimates
            Of shape (N, K).
        """
        return self._estimate(self.model._possible(x, "x"), self._rng())[1]

    def estimate_log_odds(self, x: CountsLike, z: CountsLike) -> Estimates:
        """Estimate log g* for all pairs.

        Parameters
        ----------
        x, z : count matrices of shapes (N, V) and (M, V)
            Views, one in each row.

        Returns
        -------
        Estimates
            Of shape (N, M). The entries of a row share the error of log P(x), and those of a column that of log P(z).
        """
        x, z = self.model._check_all_pairs(x, z)
        return self._odds(x, z, *np.indices((x.shape[0], z.shape[0])))

    def estimate_paired_log_odds(self, x: CountsLike, z: CountsLike) -> Estimates:
        """Estimate log g* row by row.

        Parameters
        ----------
        x, z : count matrices of shape (N, V)
            The two views of each pair.

        Returns
        -------
        Estimates
            Of shape (N,).
        """
        x, z = check_pairs(x, z, self.model.vocab_size)
        return self._odds(x, z, np.arange(x.shape[0]), np.arange(x.shape[0]))

    def _odds(self, x: Counts, z: Counts, rows: Ints, columns: Ints) -> Estimates:
        x, z, rng = self.model._possible(x, "x"), self.model._possible(z, "z"), self._rng()
        first, second = self._estimate(x, rng)[0], self._estimate(z, rng)[0]
        value, stderr, high = np.empty((3, *rows.shape))
        for part in chunks(rows.size, _PAIRS_AT_ONCE):
            joined = self._estimate(x[rows.flat[part]] + z[columns.flat[part]], rng)[0]
            value.flat[part], stderr.flat[part], high.flat[part] = joined.value, joined.stderr, joined.doubtful_high
        stderr = np.sqrt(stderr**2 + first.stderr[rows] ** 2 + second.stderr[columns] ** 2)
        low = -np.fmax(np.take(first.doubtful_high, rows), np.take(second.doubtful_high, columns))
        return Estimates(value - first.value[rows] - second.value[columns], stderr, self.n_runs, low, high)

    def _rng(self) -> np.random.Generator:
        return own_generator(self.seed, "particles")

    def _estimate(self, docs: Counts, rng: np.random.Generator) -> tuple[Estimates, Estimates]:
        """The estimates of log P and of the posterior mean, from the same runs."""
        n_runs, lengths = self.n_runs, doc_lengths(docs)
        longest, n_topics = int(lengths.max(initial=0)), self.model.n_topics
        what = f"n_particles={self.n_particles} and n_runs={n_runs} on {len(lengths)} documents of {longest} words"
        one_run = self.n_particles * (longest + n_topics) + longest * n_topics
        with within_memory(what, 8 * (one_run + max(len(lengths), 1) * n_runs * n_topics)):
            runs = self._runs(docs, rng)
        # Each run's P is unbiased. So P is their mean, and the posterior their mean weighted by P.
        log_prob, shares = log_sum(runs[:, :, 0]) - math.log(n_runs), softmax(runs[:, :, 0], axis=1)
        means = (shares[:, :, None] * runs[:, :, 1:]).sum(axis=1)
        most = _UNEVEN_UNDER_TINY_ALPHA if self.model.alpha.min() < _TINY_ALPHA else _UNEVEN
        if (uneven := (shares**2).sum(axis=1) * n_runs > most).any():
            message = f"for {uneven.sum()} of {len(shares)} documents a few runs outweigh the rest: raise n_particles"
            warnings.warn(message, UnevenRunsWarning, stacklevel=3)
        deviations = shares[:, :, None] * (runs[:, :, 1:] - means[:, None])
        mean_errors = np.sqrt((deviations**2).sum(axis=1) * n_runs / (n_runs - 1))
        # Runs that agree may still have round-off, and may all have missed a rare state. So each error has a floor.
        unseen = lengths / (self.model.alpha.sum() + lengths) / (2 * self.n_particles * n_runs)
        log_prob += self.model._routes.log_scales(docs)
        roundoff = 1e-14 * np.where(np.isfinite(log_prob), np.abs(log_prob) + lengths, 0.0)
        errors = np.maximum(shares.std(axis=1, ddof=1) * math.sqrt(n_runs), roundoff)
        mean_errors = np.maximum(mean_errors, unseen[:, None] + 1e-15 * means)
        least, largest = (np.where(uneven[:, None], np.full_like(means, end), np.nan) for end in (0, 1))
        return (
            Estimates(log_prob, errors, n_runs, doubtful_high=np.where(uneven, np.inf, np.nan)),
            Estimates(means, mean_errors, n_runs, least, largest),
        )

    def _runs(self, docs: Counts, rng: np.random.Generator) -> Floats:
        """[document, run]: the log of its P, for scaled words, and then its posterior mean."""
        from topicsim.kernels.assignments import particle_filter

        router, result = self.model._routes, np.empty((docs.shape[0], self.n_runs, 1 + self.model.n_topics))
        root = int(rng.integers(2**63))
        priors_for = lru_cache(maxsize=16)(self._priors)  # the runs of a document share them

        def work(piece: slice) -> None:
            for index in range(piece.start, piece.stop):
                (row, repeat), own = divmod(index, self.n_runs), np.random.default_rng([root, index])
                entries = slice(docs.indptr[row], docs.indptr[row + 1])
                words = own.permutation(np.repeat(docs.indices[entries], docs.data[entries]))
                factors, priors = router.words[words], priors_for(len(words))
                particle_filter(factors, router.alpha, priors, self.n_particles, own, result[row, repeat])

        cost = _COST_PER_TOPIC * self.model.n_topics * self.n_particles * docs.sum() / max(docs.shape[0], 1)
        in_pieces(work, docs.shape[0] * self.n_runs, cost)
        return result

    def _priors(self, length: int) -> Floats:
        """The α in force after each number of words. The last is the model's."""
        stages = np.arange(length + 1) * _STAGES // max(length, 1)
        return dirichlet.annealed(self.model.alpha, 1 - stages / _STAGES)
