"""How close each loss brings a critic to g*. Run with `python benchmarks/loss_comparison.py [SEED ...]`.

The tables are small enough to enumerate, so each figure is an exact sum for the critic that training gave.
"""

import sys
import time

import numpy as np

import contrastive
import topicsim

LOSSES = ("logistic", "spectral", "infonce")
SEEDS = (0, 1, 2)


def measure(family: str, architecture: str, seed: int) -> dict[str, tuple[float, float, float]]:
    """For each critic: E_⊗[(ĝ − g*)²], E_X[(E_Z ĝ − 1)²], and the share of independent pairs with ĝ < 0."""
    topics = topicsim.dirichlet_topics(3, 8, concentration=0.5, seed=seed)
    model = topicsim.LDA(topics, 0.3) if family == "lda" else topicsim.SingleTopic(topics)
    table = topicsim.Problem(model, (4, 4), topicsim.Label([0] * 3)).table()
    corpus = model.sample(10_000, lengths=(4, 4), seed=1000 + seed)
    truth = table.odds()
    odds = {"constant 1": np.ones_like(truth)}
    for loss in LOSSES:
        critic = contrastive.OddsEstimator(architecture, rank=8, loss=loss, resplit=True, random_state=seed)
        critic.set_params(start_from_counts=False)  # so that the loss does all the work
        odds[loss] = table.odds(critic.fit(corpus.x, corpus.z))
        if loss == "infonce":
            odds["infonce, unnormalised"] = table.odds(critic.unnormalised_log_odds(table.x_views, table.z_views))
    return {
        name: (
            table.p_x @ (g - truth) ** 2 @ table.p_z,
            table.p_x @ (g @ table.p_z - 1) ** 2,
            table.p_x @ (g < 0) @ table.p_z,
        )
        for name, g in odds.items()
    }


if __name__ == "__main__":
    seeds = [int(seed) for seed in sys.argv[1:]] or SEEDS
    for architecture in ("mixture", "towers"):
        for family in ("single", "lda"):
            start = time.perf_counter()
            runs = [measure(family, architecture, seed) for seed in seeds]
            print(f"{architecture}, {family}: medians of {len(runs)} seeds in {time.perf_counter() - start:.0f} s")
            for name in runs[0]:
                figures = np.array([run[name] for run in runs])
                error, normalisation, negative = np.median(figures, axis=0)
                print(
                    f"  {name:22}odds error {error:.2g} ({figures[:, 0].min():.2g} to {figures[:, 0].max():.2g}),",
                    f"normalisation error {normalisation:.2g}, negative {negative:.1%}",
                    flush=True,
                )
