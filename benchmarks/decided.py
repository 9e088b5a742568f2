"""How often the central claims are decided with the default effort, on random models of the papers' size.

python benchmarks/decided.py [SINGLE_TOPIC_MODELS LDA_MODELS]

It exits with 1 if under 95% of the verdicts are decided, or if any is `violated`.
"""

import gc
import sys
import time
from collections import Counter

import numpy as np

import verify
from topicsim import LDA, Label, Problem, SingleTopic, dirichlet_topics, separated_topics

CLAIMS = ("factorisation", "redundancy", "short-landmarks", "error-transform")


def random_problem(family, number):
    rng = np.random.default_rng([family == "lda", number])
    n_topics = int(rng.integers(15, 26))
    label, vocab_size = Label(rng.standard_normal(n_topics)), 200 * n_topics
    if family == "single":
        topics = dirichlet_topics(n_topics, vocab_size, rng.uniform(0.05, 0.15), rng)
        return Problem(SingleTopic(topics), tuple(rng.integers(3, 6, 2).tolist()), label)
    topics = separated_topics(n_topics, vocab_size, rng.uniform(0.7, 0.9))
    return Problem(LDA(topics, rng.uniform(0.05, 0.2)), tuple(rng.integers(30, 61, 2).tolist()), label)


def main(n_single=20, n_lda=10):
    verdicts = {(family, claim): Counter() for family in ("single", "lda") for claim in CLAIMS}
    for family, n_models in (("single", n_single), ("lda", n_lda)):
        for number in range(n_models):
            problem = random_problem(family, number)
            gc.collect()  # frees the last problem's samples
            for claim in CLAIMS:
                start = time.process_time()
                result = verify.check(claim, problem, progress=False)
                verdicts[family, claim][str(result.verdict)] += 1
                seconds = time.process_time() - start
                print(f"{family} {number}, {claim}, {seconds:.1f} s: {result.deciding_part}", file=sys.stderr)
    print("| family | claim | verdicts |")
    for (family, claim), counts in verdicts.items():
        print(f"| {family} | {claim} | {', '.join(f'{n} {verdict}' for verdict, n in counts.most_common())} |")
    total = sum(verdicts.values(), Counter())
    return int(total["violated"] > 0 or total["inconclusive"] + total["not-applicable"] > 0.05 * total.total())


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
