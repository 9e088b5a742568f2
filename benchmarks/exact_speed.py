"""Exact results against other libraries and bare numpy: python benchmarks/exact_speed.py [PART…]"""

import sys
import warnings
from functools import partial
from math import factorial

import numpy as np
import peers
from scipy import sparse
from scipy.special import gammaln
from threadpoolctl import threadpool_limits
from timing import against, best_times

import topicsim
from topicsim.combinatorics import compositions
from topicsim.limits import n_threads

ALPHA, CONCENTRATION = 0.3, 0.1


def lda(n_topics, vocab_size):
    return topicsim.LDA(topicsim.dirichlet_topics(n_topics, vocab_size, CONCENTRATION, seed=0), ALPHA)


def report_posterior(title, model, length, target):
    x = model.sample(10_000, (length, 0), seed=1).x
    makers = peers.scikit_learn, peers.scikit_learn_one_job, peers.gensim, peers.tomotopy
    others = {make.__name__: make(model, n_threads()) for make in makers}
    methods = {"exact": model.posterior_mean, **others}
    times, means = best_times({name: partial(method, x) for name, method in methods.items()}, rounds=3)
    print(f"posterior mean, {title}, {length} words: {times['exact'] * 100:.2g} µs a document")
    for name in others:
        ratio, errors = times[name] / times["exact"], np.abs(means[name] - means["exact"])
        verdict = f" ({against(ratio, target)})" if name.startswith("scikit_learn") else ""
        print(f"  {ratio:.3g}× as fast as {name}{verdict}; error {errors.mean():.2g}, most {errors.max():.2g}")


def posterior():
    for n_topics, target in ((3, 10), (4, 2), (5, 0.6)):
        report_posterior(f"K = {n_topics}", lda(n_topics, 1000), 20, target)


def home():
    model = topicsim.task("lda-20").model
    report_posterior("home topics, K = 20", model, 100, 8)
    corpus = model.sample(10_000, (50, 50), seed=1)
    whole, landmarks = corpus.x + corpus.z, corpus.z[:100]
    works = {
        "log_prob": partial(model.log_prob, whole),
        "sample_posterior": partial(model.sample_posterior, whole, 0),
        "the mean of a quadratic label": partial(topicsim.task("lda-20-purity").f, corpus.x, corpus.z),
        "log_odds of a pair": partial(model.log_odds, corpus.x[:100], landmarks),
    }
    for name, seconds in best_times(works)[0].items():
        print(f"  {name}: {seconds * 100:.2g} µs")


def report_odds(title, ours, bare, target=2):
    times, _ = best_times({"ours": lambda: ours().shape, "bare": lambda: bare().shape})
    ratio = times["ours"] / times["bare"]
    verdict = f" ({against(ratio, target, at_most=True)})"
    print(f"{title}: {times['ours']:.2g} s, {ratio:.2g}× the bare time{verdict}")


def logged(product):
    return np.log(product, out=product)


def single_odds():
    rng = np.random.default_rng(0)
    left, right = rng.random((100_000, 20)), rng.random((20, 1000))
    for length, concentration in ((20, 1.0), (100, 1.0), (20, CONCENTRATION), (100, CONCENTRATION)):
        model = topicsim.SingleTopic(topicsim.dirichlet_topics(20, 5000, concentration, seed=0))
        x, z = model.sample(100_000, (length, 0), seed=1).x, model.sample(1000, (length, 0), seed=2).x
        title = f"single-topic log_odds, {length} words a view, topics from Dirichlet({concentration:g})"
        report_odds(title, partial(model.log_odds, x, z), lambda: logged(left @ right))


def lda_odds():
    model, rng = lda(3, 1000), np.random.default_rng(0)
    x, z = model.sample(10_000, (20, 0), seed=1).x, model.sample(1000, (20, 0), seed=2).x
    left, moments, right = (rng.random(shape) for shape in ((10_000, 231), (231, 231), (231, 1000)))
    report_odds("LDA log_odds", partial(model.log_odds, x, z), lambda: logged(left @ (moments @ right)))


def sampling():
    model, n_docs, length = lda(20, 5000), 100_000, 100

    def loop():
        rng, words = np.random.default_rng(0), np.empty((n_docs, length), dtype=np.int64)
        for row in words:
            row[:] = rng.choice(model.vocab_size, length, p=rng.dirichlet(model.alpha) @ model.topics)
        owners = np.repeat(np.arange(n_docs), length)
        return sparse.csr_array((np.ones(words.size, dtype=np.int64), (owners, words.ravel())))

    times, _ = best_times({"ours": partial(model.sample, n_docs, (length, 0), 0), "loop": loop}, rounds=2)
    ratio = times["loop"] / times["ours"]
    print(f"sampling: {times['ours']:.2g} s, {ratio:.3g}× as fast as a loop ({against(ratio, 10)})")


def plain_risks(topics, alpha, label, length):
    """ε, σ² and risk(μ) in numpy: each bag's polynomial in θ, then products with the Dirichlet's joint moments."""
    bags, powers = compositions(length, topics.shape[1]), compositions(length, 3)
    terms = np.zeros((len(bags), length + 1, length + 1))
    terms[:, 0, 0] = 1
    for words in np.array([np.repeat(np.arange(len(bag)), bag) for bag in bags]).T:
        first, second, third = topics[:, words, None, None]
        terms = first * np.roll(terms, 1, axis=1) + second * np.roll(terms, 1, axis=2) + third * terms
    ways = factorial(length) / np.exp(gammaln(bags + 1).sum(axis=1))
    terms, total = terms[:, powers[:, 0], powers[:, 1]] * ways[:, None], 3 * alpha + 2 * length
    seen = alpha + powers[:, None] + powers
    moments = np.exp((gammaln(seen) - gammaln(alpha)).sum(axis=2) + gammaln(3 * alpha) - gammaln(total))
    joint, weighted = terms @ moments @ terms.T, terms @ (moments * (seen @ label) / total) @ terms.T
    mass, f = joint.sum(axis=1), weighted / joint
    f_view = weighted.sum(axis=1) / mass
    mu, alone = joint @ f_view / mass, joint / np.outer(mass, mass) * f_view
    eps, risk = ((joint * (h[:, None] - f) ** 2).sum() for h in (f_view, mu))
    return eps, mass @ (alone - mu[:, None]) ** 2 @ mass, risk


def risks():
    topics, label = topicsim.dirichlet_topics(3, 6, 1.0, seed=0), np.array([-1.0, 0, 1])

    def ours():
        problem = topicsim.Problem(topicsim.LDA(topics, ALPHA), (8, 8), topicsim.Label(label))
        return problem.eps_x().value, problem.landmark_variance().value, problem.surrogate_risk().value

    times, values = best_times({"ours": ours, "plain": partial(plain_risks, topics, ALPHA, label, 8)})
    error = np.abs(np.divide(values["ours"], values["plain"]) - 1).max()
    ratio = times["ours"] / times["plain"]
    print(f"ε, σ² and risk(μ): {times['ours']:.2g} s, {ratio:.2g}× the time of plain numpy; they agree to {error:.0e}")


if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="tomotopy")
    parts = {part.__name__: part for part in (home, posterior, single_odds, lda_odds, sampling, risks)}
    print(f"{n_threads()} threads each; the least of several interleaved runs, after compiling")
    with threadpool_limits(n_threads()):
        for name in sys.argv[1:] or parts:
            parts[name]()
