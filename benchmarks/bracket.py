"""The bracket on ε: its width and time at the papers' scale, and how often it holds the value of an exact table.

python benchmarks/bracket.py [CORPUS]    With a corpus, it also brackets topics that scikit-learn fits to it.
"""

import sys
import time

import numpy as np
from sklearn.decomposition import LatentDirichletAllocation
from timing import against

import topicsim
from topicsim.limits import n_threads
from verify.corpora import read_corpus

LENGTHS = (50, 50)
LINEAR, PURITY = topicsim.task("lda-20").label, topicsim.task("lda-20-purity").label


def report(title, model, label, **settings):
    start, cpu = time.perf_counter(), time.process_time()
    low, high = topicsim.bracket_redundancy(model, LENGTHS, label, **settings)
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
    width = (high.interval()[1] - low.interval()[0]) / low.value
    print(f"{title}: from {low:.4f} to {high:.4f} in {seconds:.0f} s ({cpu:.0f} s of processor time)")
    print(f"  with the 95% intervals it is {width:.2f} of ε wide ({against(width, 0.25, at_most=True)})", flush=True)


def at_scale(corpus):
    home, dense = topicsim.task("lda-20"), topicsim.LDA(topicsim.dirichlet_topics(20, 5000, 0.1, seed=0), 0.1)
    topicsim.bracket_redundancy(dense, LENGTHS, LINEAR, n_docs=100, n_sweeps=1)  # compiles
    report("home topics", home.model, LINEAR)
    print(f"  from exact posteriors, {topicsim.Problem(home.model, LENGTHS, LINEAR, n_samples=200_000).eps():.4f}")
    report("Dirichlet(0.1) topics", dense, LINEAR)
    report("the same with the label Σθ²", dense, PURITY)
    report("Dirichlet(1) topics", topicsim.LDA(topicsim.dirichlet_topics(20, 5000, 1.0, seed=0), 0.1), LINEAR)
    if corpus:
        counts = read_corpus(corpus, max_words=5000).counts
        fitted = LatentDirichletAllocation(20, random_state=0).fit(counts)
        report(f"topics fitted to {corpus}", topicsim.from_fitted(fitted), LINEAR)


def coverage(n_problems=60):
    """Random problems with 2 to 4 topics, 4 words in the vocabulary, 1 to 5 words a view, and every kind of label."""
    rng = np.random.default_rng(0)
    for low_power, high_power in ((-1, 1), (-3, -1), (-6, -3)):
        held = 0
        for _ in range(n_problems):
            n_topics, lengths = rng.integers(2, 5), tuple(rng.integers(1, 6, 2))
            topics = topicsim.dirichlet_topics(n_topics, 4, 10 ** rng.uniform(-1.5, 0.5), rng)
            model = topicsim.LDA(topics, 10 ** rng.uniform(low_power, high_power, n_topics))
            quadratic, weights = rng.normal(size=(n_topics, n_topics)), rng.normal(size=2) * rng.integers(2)
            label = topicsim.Label(rng.normal(size=n_topics), quadratic * rng.integers(2), rng.normal(size=4), *weights)
            low, high = topicsim.bracket_redundancy(model, lengths, label, rng, n_docs=2000, n_sweeps=24)
            held += low.interval()[0] <= topicsim.Problem(model, lengths, label).eps().value <= high.interval()[1]
        print(f"α from 1e{low_power} to 1e{high_power}: {held} of {n_problems} brackets hold the exact ε", flush=True)


if __name__ == "__main__":
    print(f"{n_threads()} threads")
    at_scale(sys.argv[1] if sys.argv[1:] else None)
    coverage()
