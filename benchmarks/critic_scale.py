"""Critics at the papers' scale, beside g*, a bag of words and an untrained critic.

python benchmarks/critic_scale.py [TASK] [--documents N ...] [--critics NAME ...] [--seeds N ...]

A seed fixes the training documents, the training and the landmarks. Δ and the risks are Monte Carlo estimates on the
task's own documents, which are not trained on. A task's "-purity" twin has the same documents, so it is scored too.
With no arguments it measures the mixture critic's targets on single-20, and exits with 1 if one is missed.
"""

import argparse
import sys
import time

import numpy as np

import contrastive
from topicsim.problems.tasks import TASKS, task

RANK, N_LANDMARKS = 32, 128
# The mixture critic's Δ, best linear risk and seconds. CPU seconds bound the time on cores that nothing else uses.
TARGETS = {("single-20", 20_000): (0.03, 0.07, 30), ("single-20", 200_000): (0.004, 0.025, 120)}


def measure(problems, architectures, n_docs, seed):
    """For each critic: Δ, its best linear risk on each problem, its bound on the odds, and CPU seconds to train."""
    problem, (documents, drawing) = problems[0], np.random.default_rng([seed, n_docs]).spawn(2)
    corpus, landmarks = problem.sample(n_docs, seed=documents), problem.sample(N_LANDMARKS, seed=drawing).z

    def row(critic, seconds=np.nan):
        risks = [each.best_linear_risk(landmarks, critic).value for each in problems]
        if critic is None:
            return [0, *risks, np.nan, seconds]
        return [problem.excess_cross_entropy(critic).value, *risks, critic.odds_bound(), seconds]

    def fit(architecture, **settings):
        began = time.process_time()
        critic = contrastive.OddsEstimator(architecture, RANK, random_state=seed, **settings).fit(corpus.x, corpus.z)
        return critic, time.process_time() - began

    rows = {"g*": row(None), "untrained mixture": row(*fit("mixture", max_epochs=0))}
    for name in architectures:
        critic, seconds = fit("mixture", start_from_counts=False) if name == "mixture-no-start" else fit(name)
        if critic.start_ is not None:
            rows["start alone"] = row(critic.start_)
        rows[name] = row(critic, seconds)
    return rows


def report(name, architectures, n_docs, seeds):
    """Prints the medians, and returns whether they meet the targets."""
    names = [each for each in (name, f"{name}-purity") if each in TASKS]
    problems = [task(each) for each in names]
    runs = [measure(problems, architectures, n_docs, seed) for seed in seeds]
    rows = {"bag of words": [np.nan, *(problem.bag_of_words_risk().value for problem in problems)]}
    rows |= {critic: np.median([run[critic] for run in runs], axis=0) for critic in runs[0]}
    if targets := "mixture" in rows and TARGETS.get((name, n_docs)):
        rows["mixture's target"] = [*targets[:2], np.nan, targets[2]]
    print(f"{n_docs:,} documents, medians of seeds {seeds}; best linear risks at M = {N_LANDMARKS}")
    print(f"{'':18}", *(f"{heading:>14}" for heading in ("Δ", *names, "odds bound", "CPU seconds")))
    for critic, figures in rows.items():
        print(f"{critic:18}", *(f"{figure:14.3g}".replace("nan", "  –") for figure in figures), flush=True)
    return not targets or not (rows["mixture"] > rows["mixture's target"]).any()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("task", choices=TASKS, nargs="?", default="single-20")
    parser.add_argument("--documents", type=int, nargs="+", help="default: those with a target, or 20000")
    critics = ["mixture", "mixture-no-start", "towers", "pair"]
    parser.add_argument("--critics", nargs="+", choices=critics, default=["mixture"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()
    sizes = arguments.documents or [n_docs for name, n_docs in TARGETS if name == arguments.task] or [20_000]
    met = [report(arguments.task, arguments.critics, n_docs, arguments.seeds) for n_docs in sizes]
    sys.exit(0 if all(met) else "a target is missed")
