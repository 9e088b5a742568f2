"""How close each critic comes to g*: Δ as a share of log 2 − CE(g*). Run with `make accuracy`."""

import statistics
import sys
import time

import contrastive
import topicsim

TARGETS = {("single", "mixture"): 0.02, ("lda", "mixture"): 0.08}
SEEDS = (0, 1, 2)


def share_of_gap(family: str, architecture: str, seed: int) -> float:
    topics = topicsim.dirichlet_topics(4, 50, concentration=1.0, seed=seed)
    model = topicsim.LDA(topics, 0.3) if family == "lda" else topicsim.SingleTopic(topics)
    corpus = model.sample(20_000, lengths=(5, 5), seed=1000 + seed)
    critic = contrastive.OddsEstimator(architecture, rank=8, resplit=True, random_state=seed).fit(corpus.x, corpus.z)
    problem = topicsim.Problem(model, (5, 5), topicsim.Label([0] * 4), seed=2000 + seed)
    # Identical topics have g* = 1, whose Δ is log 2 − CE(g*), with far less noise than that difference.
    guess = topicsim.SingleTopic([[1 / 50] * 50])
    return problem.excess_cross_entropy(critic).value / problem.excess_cross_entropy(guess).value


if __name__ == "__main__":
    for architecture in sys.argv[1:] or ("mixture", "towers", "pair"):
        for family in ("single", "lda"):
            start = time.perf_counter()
            shares = [share_of_gap(family, architecture, seed) for seed in SEEDS]
            target = TARGETS.get((family, architecture))
            print(
                f"{architecture:8}{family:7}median {statistics.median(shares):6.2%}",
                f"of {', '.join(f'{share:.2%}' for share in shares)}",
                f"in {time.perf_counter() - start:.0f} s" + (f"; target {target:.0%}" if target else ""),
                flush=True,
            )
