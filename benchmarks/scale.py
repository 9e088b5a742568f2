"""The central claims and the dial at 20 topics and 5,000 words: seconds and memory, each in a process of its own.

python benchmarks/scale.py

It exits with 1 if a verdict is not the expected one, or a target is missed. Training a critic is not timed.
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

import topicsim
import verify

LARGE = {"n_topics": 20, "vocab_size": 5000}
DIALS = {
    "single, ε = 0.02": lambda: topicsim.with_redundancy(0.02, "single", **LARGE),
    "lda, ε = 0.1": lambda: topicsim.with_redundancy(0.1, "lda", lengths=(50, 50), **LARGE),
    "single-20's topics, ε = 0.05": lambda: topicsim.with_redundancy(0.05, model=topicsim.task("single-20").model),
}


def checked(claim, number):
    case = verify.CLAIMS[claim].scale_cases[number]
    problem = case.problem()
    critic, start = case.critic and case.critic(problem), time.perf_counter()
    result = verify.check(claim, problem, critic, progress=False, **case.settings)
    limit = 60 if case.model == "lda-5" else 30
    seconds, shown = time.perf_counter() - start, f"{result.verdict}: {result.deciding_part.sides()}"
    if saturating := [part for part in result.parts if part.name.startswith("M=256") and "ν²" in part.name]:
        shown += f"; the saturating bound is {saturating[0].right:.3f}"
    if strong := [row for row in result.details.get("critics", ()) if row["step"] == 0.3]:
        shown += (
            f"; at t = 0.3 the bound on risk(μ̃) is at most {max(row['normalised_risk_bound'] for row in strong):.3f}"
        )
    return case.name, shown, result.verdict == (case.expected or "holds"), seconds, limit


def dialled(name):
    start = time.perf_counter()
    problem = DIALS[name]()
    seconds, target = time.perf_counter() - start, float(name.split()[-1])
    again = problem.resampled(8, np.random.default_rng(1)).eps_x()
    near = (
        abs(problem.eps().value / target - 1) <= 0.05 and abs(again.value - target) <= 0.05 * target + 3 * again.stderr
    )
    return f"with_redundancy {name}", f"{problem.eps():.4f}; sampled again, {again:.4f}", near, seconds, 20


def with_memory(work, *arguments):
    found, peak = work(*arguments), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return *found, peak / 2 ** (30 if sys.platform == "darwin" else 20)


def main():
    cases = [(name, case) for name, claim in verify.CLAIMS.items() for case in enumerate(claim.scale_cases)]
    jobs = [(checked, name, number) for name, (number, case) in cases if not case.twin]
    missed = False
    print("| what | result | seconds | GiB |")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for job in [*jobs, *((dialled, name) for name in DIALS)]:
            name, result, right, seconds, limit, memory = pool.submit(with_memory, *job).result()
            met = right and seconds <= limit and memory <= 2
            print(f"| {name} | {result} | {seconds:.1f} | {memory:.1f} |" + " MISSED" * (not met), flush=True)
            missed |= not met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
