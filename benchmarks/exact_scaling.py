"""Growth with size, the reach, and the estimator past it: python benchmarks/exact_scaling.py [PART…]"""

import resource
import sys
import time
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
from timing import best_times

import topicsim


def lda(n_topics, vocab_size, alpha=0.3):
    return topicsim.LDA(topicsim.dirichlet_topics(n_topics, vocab_size, 0.1, seed=0), alpha)


def peak_bytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def with_peak(work):
    return work(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)


def alone(work):
    """Its result, and the peak memory in GiB of a process that does nothing else."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(with_peak, work).result()


def growth():
    few, many = lda(3, 1000), lda(20, 5000)
    single, landmarks = topicsim.SingleTopic(many.topics), few.sample(1000, (20, 0), seed=2).x

    def on(method, n_docs, length, *others):
        return lambda scale: partial(method, method.__self__.sample(n_docs * scale, (length, 0), seed=1).x, *others)

    for name, make in {
        "posterior mean, lattice": on(few.posterior_mean, 50_000, 20),
        "posterior mean, subsets": on(many.posterior_mean, 5000, 8),
        "LDA log_odds": on(few.log_odds, 10_000, 20, landmarks),
        "single-topic log_odds": on(single.log_odds, 10_000, 20, single.sample(1000, (20, 0), seed=2).x),
        "sampling": lambda scale: partial(many.sample, 100_000 * scale, (100, 0), 0),
    }.items():
        works = {scale: make(scale) for scale in (1, 10)}
        times, _ = best_times(works, rounds=3)
        memory = peak_bytes(works[10]) / peak_bytes(works[1])
        print(f"{name}: ten times the documents take {times[10] / times[1]:.1f}× the time and {memory:.1f}× the memory")


def stream():
    from contrastive import LandmarkEmbedding  # here, so that the other parts' memory leaves it out

    model, start = lda(3, 1000), time.perf_counter()
    x, landmarks = model.sample(1_000_000, (20, 0), seed=1).x, model.sample(1000, (20, 0), seed=2).x
    total = sum(chunk.sum() for chunk in LandmarkEmbedding(model, landmarks, chunk_size=8192).transform_chunks(x))
    return time.perf_counter() - start, total / 1e9


def streaming():
    (seconds, mean), peak = alone(stream)
    print(f"1,000,000 × 1,000 streamed in {seconds:.0f} s and {peak:.2f} GiB (target: under 2); mean g* {mean:.3f}")


def draw_long(vocab_size):
    x = lda(20, vocab_size).sample(20_000, (10_000, 0), seed=1).x
    return (x.data.nbytes + x.indices.nbytes) / 2**30


def long_documents():
    for vocab_size in (50, 5000):
        held, peak = alone(partial(draw_long, vocab_size))
        print(f"20,000 documents of 10,000 words, V = {vocab_size}: {peak:.2f} GiB, of which {held:.2f} are the counts")


def reach():
    dense = [lda(*sizes) for sizes in ((3, 500), (5, 60), (10, 18), (100, 16), (20, 100))]
    for model in (*dense, topicsim.LDA(topicsim.separated_topics(20, 10_000, 0.8), 0.3)):
        n_topics, length = model.topics.shape
        x = np.ones((1, length))

        def work(model=model, x=x):
            try:
                return model.posterior_mean(x)
            except topicsim.OutOfReach:
                return None

        times, results = best_times({"": work}, rounds=2)
        outcome = "refused" if results[""] is None else "done"
        print(f"K = {n_topics}, {length} distinct words: cost {model.cost(x)[0]:.1e}, {outcome} in {times['']:.2g} s")


def coverage():
    for n_topics, length, alpha in ((20, 8, 0.1), (20, 8, 0.01), (5, 20, 0.03), (3, 25, 1.0), (20, 8, 1e-6)):
        model = lda(n_topics, 500, alpha)
        corpus, estimator = model.sample(200, (length, length), seed=1), topicsim.SequentialMonteCarlo(model, seed=2)
        whole, shares = (corpus.x + corpus.z,), []
        for name, docs in (("log_prob", whole), ("posterior_mean", whole), ("paired_log_odds", (corpus.x, corpus.z))):
            (low, high), truth = getattr(estimator, f"estimate_{name}")(*docs).interval(), getattr(model, name)(*docs)
            shares.append(f"{name} {((low <= truth) & (truth <= high)).mean():.1%}")
        print(f"K = {n_topics}, {2 * length} words, α = {alpha:g}: 95% intervals cover {', '.join(shares)}")
    model = lda(20, 5000, 0.1)
    x, estimator = model.sample(20, (100, 0), seed=1).x, topicsim.SequentialMonteCarlo(model, seed=2)
    times, found = best_times({"": partial(estimator.estimate_log_prob, x)}, rounds=1)
    print(f"K = 20, 100 words: {times[''] / 20:.2g} s a document; log P ± {np.median(found[''].stderr):.2g}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (streaming, long_documents, growth, reach, coverage)}
    for name in sys.argv[1:] or parts:
        parts[name]()
