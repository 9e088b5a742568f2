"""Samplers of the topic of each word in a document under LDA, with θ integrated out: Gibbs, and particles."""

import math

import numpy as np

from topicsim.data import Floats, Ints
from topicsim.kernels.compiling import inlined, kernel
from topicsim.kernels.vectors import LANES, add, filled, is_at_most, is_equal, load, multiply_add, store, subtract


@kernel
def gibbs_sweeps(factors: Floats, chosen: Floats, priors: Floats, rng: np.random.Generator, out: Floats) -> None:
    """Collapsed Gibbs sampling, for LANES documents at once.

    Each row of `priors` is the α of one sweep, which goes through the words forwards and then backwards.
    Row i·K + k of `factors` is the probability of word i in topic k, and row i of `chosen` is its topic. K stands for
    none, which a word of no probability keeps. `out` gets the counts of the topics after each of the last sweeps.
    """
    n_words, (n_sweeps, n_topics) = len(chosen), priors.shape
    counts, cumulative, uniforms = np.zeros((n_topics, LANES)), np.empty((n_topics, LANES)), np.empty((1, LANES))
    for word in range(n_words):
        for k in range(n_topics):
            store(counts, k, add(load(counts, k), is_equal(load(chosen, word), filled(float(k)))))
    for index in range(n_sweeps):
        for step in range(2 * n_words - 1):
            word = min(step, 2 * n_words - 2 - step)
            for lane in range(LANES):
                uniforms[0, lane] = rng.random()
            topic, total = load(chosen, word), filled(0.0)
            for k in range(n_topics):
                others = subtract(load(counts, k), is_equal(topic, filled(float(k))))
                total = multiply_add(add(others, filled(priors[index, k])), load(factors, word * n_topics + k), total)
                store(counts, k, others)
                store(cumulative, k, total)
            point, topic, passed = multiply_add(total, load(uniforms, 0), filled(0.0)), filled(0.0), filled(1.0)
            for k in range(n_topics):
                passed_before, passed = passed, is_at_most(load(cumulative, k), point)
                store(counts, k, add(load(counts, k), subtract(passed_before, passed)))
                topic = add(topic, passed)
            store(chosen, word, topic)
        kept = index - (n_sweeps - len(out))
        if kept >= 0:
            for k in range(n_topics):
                store(out[kept], k, load(counts, k))


@kernel
def particle_filter(
    factors: Floats, alpha: Floats, priors: Floats, n_particles: int, rng: np.random.Generator, out: Floats
) -> None:
    """One run of sequential Monte Carlo over the words of a document.

    `out` gets the log of an unbiased estimate of P, and then the particles' mean of E[θ | topics].
    Row i of `factors` is word i's probability in each topic. Until that word is in, the prior is priors[i], and after
    the last it is α. The weights correct for each change of prior, so the changes affect the variance but not the mean.
    """
    n_words, n_topics = factors.shape
    counts, chosen = np.zeros((n_particles, n_topics)), np.zeros((n_particles, n_words), np.int64)
    weights, chances, expected = np.ones(n_particles), np.empty(n_topics), np.zeros(n_topics)
    prior, log_prob, next_sweep = priors[0], 0.0, 2
    for word in range(n_words):
        prior_total = prior.sum() + word
        for particle in range(n_particles):
            total = _chances(factors[word], prior, counts[particle], chances)
            topic = pick(chances, 0, len(chances), total * rng.random())
            weights[particle] *= total / prior_total
            counts[particle, topic] += 1
            chosen[particle, word] = topic
        changed = False
        for k in range(n_topics):
            changed |= priors[word + 1, k] != prior[k]
        if changed:
            log_prob += _change_prior(prior, priors[word + 1], counts, word + 1, weights)
            prior = priors[word + 1]
        mean = weights.mean()
        log_prob += math.log(mean)
        weights /= mean
        sweeping = changed or word + 1 >= next_sweep or word + 1 == n_words
        if sweeping or (weights * weights).mean() > 2:
            _resample(weights, counts, chosen, rng.random())
        if sweeping:
            next_sweep = word + 2 + word // 3
            for particle in range(n_particles):
                for place in range(word + 1):
                    counts[particle, chosen[particle, place]] -= 1
                    total = _chances(factors[place], prior, counts[particle], chances)
                    topic = pick(chances, 0, len(chances), total * rng.random())
                    counts[particle, topic] += 1
                    chosen[particle, place] = topic
                    for k in range(n_topics if word + 1 == n_words else 0):
                        expected[k] += chances[k] / total  # less noisy than the topic that was drawn
    out[0] = log_prob
    for k in range(n_topics):
        out[1 + k] = (alpha[k] + expected[k] / n_particles) / (alpha.sum() + n_words)


@kernel
def _chances(factors: Floats, prior: Floats, counts: Floats, chances: Floats) -> float:
    total = 0.0
    for k in range(len(prior)):
        chances[k] = factors[k] * (prior[k] + counts[k])
        total += chances[k]
    return total


@inlined
def pick(chances: Floats, start: int, size: int, point: float) -> int:
    """Which of the `size` chances from `start` on holds `point`, when they are laid end to end.

    A slice in place of `start` would make numba count references in the inner loops.
    """
    last = 0
    for k in range(size):
        if chances[start + k] > 0:
            last, point = k, point - chances[start + k]
            if point < 0:
                break
    return last


@kernel
def _change_prior(old: Floats, new: Floats, counts: Floats, n_words: int, weights: Floats) -> float:
    """Multiply the weights by the ratio of the priors' moments. Return the log of a common factor that is left out."""
    rising, logs, common = np.zeros((len(old), n_words + 1)), np.zeros(len(counts)), 0.0
    for step in range(n_words):
        common += math.log((old.sum() + step) / (new.sum() + step))
    for k in range(len(old)):
        for step in range(int(counts[:, k].max())):
            rising[k, step + 1] = rising[k, step] + math.log((new[k] + step) / (old[k] + step))
    for particle in range(len(counts)):
        logs[particle] = math.log(weights[particle])
        for k in range(len(old)):
            logs[particle] += rising[k, int(counts[particle, k])]
    top = logs.max()
    for particle in range(len(counts)):
        weights[particle] = math.exp(logs[particle] - top)
    return float(common + top)


@kernel
def _resample(weights: Floats, counts: Floats, chosen: Ints, uniform: float) -> None:
    """Systematic resampling, for weights of mean 1. Extra copies of a particle overwrite those that were not drawn."""
    copies, reached, source = np.zeros(len(weights), np.int64), weights[0], 0
    for particle in range(len(weights)):
        while reached <= particle + uniform and source < len(weights) - 1:
            source += 1
            reached += weights[source]
        copies[source] += 1
    source = 0
    for particle in range(len(weights)):
        if copies[particle] == 0:
            while copies[source] < 2:
                source += 1
            copies[source] -= 1
            for k in range(counts.shape[1]):
                counts[particle, k] = counts[source, k]
            for place in range(chosen.shape[1]):
                chosen[particle, place] = chosen[source, place]
    weights[:] = 1.0
