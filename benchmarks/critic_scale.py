"""Critics at the papers' scale, beside g*, a bag of words and an untrained critic.

python benchmarks/critic_scale.py TASK [--documents N ...] [--critics NAME ...] [--seeds N ...]

A seed fixes the training documents, the training and the landmarks. Δ and the risks are Monte Carlo estimates on the
task's own documents, which are not trained on. A task's "-purity" twin has the same documents, so it is scored too.
"""

import argparse
import time

import numpy as np

import contrastive
from topicsim.tasks import TASKS, task

RANK, N_LANDMARKS = 32, 128


def measure(problems, architectures, n_docs, seed):
    """For each critic: Δ, its best linear risk on each problem, its bound on the odds, and seconds to train."""
    problem, (documents, drawing) = problems[0], np.random.default_rng([seed, n_docs]).spawn(2)
    corpus, landmarks = problem.sample(n_docs, seed=documents), problem.sample(N_LANDMARKS, seed=drawing).z

    def row(critic, seconds=np.nan):
        risks = [each.best_linear_risk(landmarks, critic).value for each in problems]
        if critic is None:
            return [0, *risks, np.nan, seconds]
        return [problem.excess_cross_entropy(critic).value, *risks, critic.odds_bound(), seconds]

    def fit(architecture, **settings):
        began = time.perf_counter()
        critic = contrastive.OddsEstimator(architecture, RANK, random_state=seed, **settings).fit(corpus.x, corpus.z)
        return critic, time.perf_counter() - began

    rows = {"g*": row(None), "untrained mixture": row(*fit("mixture", max_epochs=0))}
    for name in architectures:
        critic, seconds = fit("mixture", start_from_counts=False) if name == "mixture-no-start" else fit(name)
        if critic.start_ is not None:
            rows["start alone"] = row(critic.start_)
        rows[name] = row(critic, seconds)
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("--documents", type=int, nargs="+", default=[20_000])
    critics = ["mixture", "mixture-no-start", "towers", "pair"]
    parser.add_argument("--critics", nargs="+", choices=critics, default=["mixture"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()
    names = [name for name in (arguments.task, f"{arguments.task}-purity") if name in TASKS]
    problems = [task(name) for name in names]
    for n_docs in arguments.documents:
        runs = [measure(problems, arguments.critics, n_docs, seed) for seed in arguments.seeds]
        print(f"{n_docs:,} documents, medians of seeds {arguments.seeds}; best linear risks at M = {N_LANDMARKS}")
        print(f"{'':18}", *(f"{heading:>14}" for heading in ("Δ", *names, "odds bound", "seconds")))
        rows = {"bag of words": [np.nan, *(problem.bag_of_words_risk().value for problem in problems)]}
        for name, figures in (
            rows | {name: np.median([run[name] for run in runs], axis=0) for name in runs[0]}
        ).items():
            print(f"{name:18}", *(f"{figure:14.3g}".replace("nan", "  –") for figure in figures), flush=True)
