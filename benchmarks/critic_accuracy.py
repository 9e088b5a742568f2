"""How near the critics come to g* on the named tasks and others, and what they cost. It fails if a target is missed.

python benchmarks/critic_accuracy.py [TASK ...] [--seeds N ...]

A seed fixes the training documents, the training and the landmarks. Δ and the risks are Monte Carlo estimates on the
task's own documents, which are not trained on.
"""

import argparse
import resource
import sys
import time

import numpy as np
import torch

import topicsim
from contrastive import OddsEstimator
from topicsim.streams import stream

SEEDS = (7001, 7002, 7003)  # no default was chosen on these
CRITICS = {
    "default": {},
    "loss alone": {"start_from_counts": False},
    "counts, rank 32": {"architecture": "counts", "rank": 32},
}
# Other models: the number of topics, the least and the largest prior or α, and the lengths of the views.
UNEVEN = {
    "uneven-single-10": (10, 1, 10, (3, 6)),
    "uneven-single-30": (30, 1, 10, (5, 5)),
    "uneven-lda-10": (10, 0.05, 0.3, (30, 30)),
    "uneven-lda-30": (30, 0.03, 0.15, (60, 40)),
}
# For each risk of a task's critics: whose label, the number and length of the landmarks, and the features.
READOUTS = {"lda-20": [("lda-20", 256, 1, "odds"), ("lda-20-purity", 256, None, "log")]}
# The task, the documents and the critic; then the targets for Δ, for each risk and for the CPU seconds, if it has any.
ROWS = {
    ("single-5", 20_000, "default"): None,
    ("single-5", 20_000, "loss alone"): None,
    ("lda-5", 20_000, "default"): None,
    ("single-20", 20_000, "default"): (0.030, 0.055, 180),
    ("single-20", 20_000, "loss alone"): (0.030, 0.055, 180),
    ("single-20", 200_000, "default"): (0.005, 0.020, 180),
    ("single-20", 200_000, "loss alone"): (0.005, 0.020, 180),
    ("lda-20", 20_000, "default"): (0.003, 0.037, 0.115, 180),
    ("lda-20", 20_000, "counts, rank 32"): (0.003, 0.037, 0.115, 60),
} | {(name, 20_000, "default"): None for name in UNEVEN}
MOST_GIB = 2


def problem_of(name):
    """A named task, or one like single-20 or lda-20 with a prior in geometric steps. Either has Var f near 1."""
    if name not in UNEVEN:
        return topicsim.task(name)
    n_topics, least, most, lengths = UNEVEN[name]
    prior = np.geomspace(least, most, n_topics)
    if "lda" in name:
        model, label = topicsim.LDA(topicsim.separated_topics(n_topics, 5000, 0.8), prior), np.linspace(-1, 1, n_topics)
    else:
        topics = topicsim.dirichlet_topics(n_topics, 5000, 0.1, seed=SEEDS[0])
        model, label = topicsim.SingleTopic(topics, prior / prior.sum()), (-1.0) ** np.arange(n_topics)
    plain = topicsim.Problem(model, lengths, topicsim.Label(label))
    scaled = (label - plain.label_mean().value) / plain.label_variance().value ** 0.5
    return topicsim.Problem(model, lengths, topicsim.Label(scaled))


def readouts(task):
    return READOUTS.get(task, [(task, 256, 1, "odds") if "uneven-lda" in task else (task, 128, None, "odds")])


def risks(task, critic, seed):
    for name, n_landmarks, length, features in readouts(task):
        problem = problem_of(name)
        landmarks = problem.landmarks(n_landmarks, length=length, seed=stream(seed, "landmarks"))
        yield problem.best_linear_risk(landmarks, critic, features=features).value


def measure(task, n_docs, name, seed):
    """Δ, the risks and the CPU seconds of the fit."""
    problem = problem_of(task)
    corpus, began = problem.sample(n_docs, seed=stream(seed, "documents")), time.process_time()
    critic = OddsEstimator(random_state=seed, **CRITICS[name]).fit(corpus.x, corpus.z)
    seconds = time.process_time() - began
    delta, found = problem.excess_cross_entropy(critic), list(risks(task, critic, seed))
    origin = "random weights" if critic.start_ is None else "the counts"
    chosen = f"{critic.architecture_} of rank {critic.rank_}, from {origin}"
    print(f"  seed {seed}: {chosen}; Δ = {delta}; risk {shown(found)}; {seconds:.0f} s", flush=True)
    return [delta.value, *found, seconds]


def shown(figures):
    return ", ".join(f"{figure:.3g}" for figure in figures)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tasks", nargs="*", metavar="TASK", help="default: all that have a row")
    parser.add_argument("--seeds", type=int, nargs="+", default=SEEDS)
    options, missed = parser.parse_args(), False
    torch.set_num_threads(1)
    OddsEstimator(max_epochs=1).fit(topicsim.task("single-toy").sample(100, seed=0).x)  # so that no fit pays to compile
    for task in options.tasks or dict.fromkeys(row[0] for row in ROWS):
        bags = [problem_of(each[0]).bag_of_words_risk().value for each in readouts(task)]
        print(f"{task}: a bag of words has the risk {shown(bags)}, and g* {shown(risks(task, None, options.seeds[0]))}")
        for row, targets in ROWS.items():
            if row[0] == task:
                print(f"{task}, {row[1]:,} documents, {row[2]}", flush=True)
                medians = np.median([measure(*row, seed) for seed in options.seeds], axis=0)
                misses = targets is not None and bool((medians > targets).any())
                against = f"; targets {shown(targets)}: {'MISSED' if misses else 'met'}" if targets else ""
                print(f"  medians of Δ, risk and seconds: {shown(medians)}{against}", flush=True)
                missed |= misses
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)
    print(f"Peak memory, with the measuring: {peak:.2f} GiB; target {MOST_GIB}")
    sys.exit("a target is missed" if missed or peak > MOST_GIB else 0)
