"""Realistic mistakes, each in a subclass or a critic such as a user might write."""

from dataclasses import replace
from functools import cache
from unittest import mock

import numpy as np
from scipy import sparse
from scipy.special import digamma, expit, softmax

from tests.doubles import Altered
from topicsim import LDA, Estimate, Problem, SingleTopic
from topicsim.combinatorics import log_multinomial
from topicsim.data import check_counts
from verify.problems.critics import fit_mixture


def dense(docs):
    return check_counts(docs).toarray()


class PriorLeftOut(SingleTopic):
    """The prior is left out of π."""

    def posterior(self, x, order=None):
        return softmax(self.log_likelihood(x), axis=1)


class MarginalLeftOut(LDA):
    """P(z) is left out of g*."""

    def log_odds(self, x, z):
        return super().log_odds(x, z) + self.log_prob(z)


class Multinomial(SingleTopic):
    """Multinomial coefficients are left in P(x)."""

    def log_prob(self, x):
        return super().log_prob(x) + log_multinomial(dense(x))


class AlphaPlusOne(LDA):
    """π uses α + 1 for α."""

    def posterior(self, x, order=None):
        return LDA(self.topics, self.alpha + 1).posterior(x, order)


class AlphaPlusOneThroughout(LDA):
    """Every method uses α + 1, so they agree with each other."""

    def __init__(self, topics, alpha):
        super().__init__(topics, alpha)
        shifted = LDA(topics, self.alpha + 1)
        for name in ("sample", "log_prob", "posterior", "posterior_mean", "log_odds"):
            setattr(self, name, getattr(shifted, name))


class Variational(LDA):
    """The posterior mean is variational."""

    def posterior_mean(self, x):
        counts = dense(x)
        gamma = np.tile(self.alpha + 1, (len(counts), 1))
        for _ in range(200):
            weights = np.exp(digamma(gamma))
            gamma = self.alpha + weights * ((counts / (weights @ self.topics)) @ self.topics.T)
        return gamma / gamma.sum(axis=1, keepdims=True)


class PlugInMoments(LDA):
    """π holds powers of the posterior mean, not its moments."""

    def posterior(self, x, order=None):
        return (self.posterior_mean(x)[:, None] ** self.exponents(order)).prod(axis=2)


class BaseTwo(LDA):
    """`log_odds` is in bits."""

    def log_odds(self, x, z):
        return super().log_odds(x, z) / np.log(2)


class SinglePrecision(LDA):
    """The odds pass through float32."""

    def log_odds(self, x, z):
        return super().log_odds(x, z).astype(np.float32).astype(np.float64)


class Clamped(SingleTopic):
    """Odds of 0 are clamped to 1e-12."""

    def log_odds(self, x, z):
        return np.maximum(super().log_odds(x, z), np.log(1e-12))


class Binarised(LDA):
    """λ counts a repeated word once."""

    def log_likelihood(self, z, order=None):
        return super().log_likelihood(np.minimum(dense(z), 1), order)


class FreshTheta(LDA):
    """The sampler draws a new θ for z."""

    def sample(self, n_docs, lengths, seed=None):
        rng = np.random.default_rng(seed)
        return replace(super().sample(n_docs, lengths, rng), z=super().sample(n_docs, lengths, rng).z)


class WholeDocument(LDA):
    """The sampler's z is the whole document."""

    def sample(self, n_docs, lengths, seed=None):
        corpus = super().sample(n_docs, lengths, seed)
        return replace(corpus, z=corpus.x + corpus.z)


class UniformSampler(SingleTopic):
    """The sampler ignores the prior."""

    def sample(self, n_docs, lengths, seed=None):
        return SingleTopic(self.topics).sample(n_docs, lengths, seed)


class UnigramLandmarks(SingleTopic):
    """Landmarks are bags of independent words, not draws from P_Z."""

    def sample(self, n_docs, lengths, seed=None):
        rng = np.random.default_rng(seed)
        words = rng.multinomial(lengths[1], self.prior @ self.topics, n_docs)
        return replace(super().sample(n_docs, lengths, rng), z=sparse.csr_array(words))


class UncentredVariance(Problem):
    """σ² is a second moment, not a variance."""

    def landmark_variance(self, critic=None):
        table = self.table()
        return Estimate(table.p_x @ (table.odds(critic) * table.f_z) ** 2 @ table.p_z)


class RiskAgainstOneView(Problem):
    """risk(μ) is measured against f_X, not f."""

    def surrogate_risk(self, critic=None):
        return super().surrogate_risk(critic) - self.eps_x()


class HardLabels(Problem):
    """f_Z is the label of the likeliest topic."""

    def f_z(self, z):
        return self.label.topic[self.model.posterior_mean(z).argmax(axis=1)]


def trained(problem, **settings):
    """Towers, since the mixture's form all but normalises it whatever the loss."""
    return fit_mixture(problem, 16_000, architecture="towers", learning_rate=0.01, max_epochs=6, **settings)


@cache
def trained_by_infonce(problem):
    """The sound critic and the faulty one are the same fit, read in two ways."""
    return trained(problem, loss="infonce")


def sigmoid_for_odds(problem):
    """The critic gives its probability, not its odds."""
    return Altered(problem.model, lambda scores: np.log(expit(scores)))


def unbalanced_classes(problem):
    """The loss has two independent pairs for each true one."""
    from torch.nn.functional import softplus

    def loss(positives, negatives):
        return (softplus(-positives).mean() + 2 * softplus(negatives).mean()) / 3

    with mock.patch.dict("contrastive.losses._LOSSES", logistic=loss):
        return trained(problem)


def unnormalised_infonce(problem):
    """An InfoNCE critic is not normalised."""
    return mock.Mock(["log_odds"], log_odds=trained_by_infonce(problem).unnormalised_log_odds)
