"""How near the critics come to g* on the named tasks, and what they cost. It exits with 1 if a target is missed.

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
}
MOST_GIB = 2


def readouts(task):
    return READOUTS.get(task, [(task, 128, None, "odds")])


def risks(task, critic, seed):
    for name, n_landmarks, length, features in readouts(task):
        problem = topicsim.task(name)
        landmarks = problem.landmarks(n_landmarks, length=length, seed=stream(seed, "landmarks"))
        yield problem.best_linear_risk(landmarks, critic, features=features).value


def measure(task, n_docs, name, seed):
    """Δ, the risks and the CPU seconds of the fit."""
    problem = topicsim.task(task)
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
        bags = [topicsim.task(each[0]).bag_of_words_risk().value for each in readouts(task)]
        print(f"{task}: a bag of words has the risk {shown(bags)}")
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
