"""Three losses against the same truth: python examples/compare_losses.py"""

import contrastive
import topicsim

problem = topicsim.with_redundancy(0.1, "single")
corpus = problem.sample(5000, seed=0)
critic = contrastive.OddsEstimator(rank=8, resplit=True, learning_rate=0.02, max_epochs=12, random_state=0)
critic.set_params(start_from_counts=False)  # so that the loss does all the work
print("E_⊗[(ĝ − g*)²] after one short run each; it varies with the seed")
for loss in ("logistic", "spectral", "infonce"):
    critic.set_params(loss=loss).fit(corpus.x, corpus.z)
    print(f"{loss:10}{problem.odds_error(critic).value:.2g}")
critic.set_params(loss="logistic", max_epochs=0).fit(corpus.x, corpus.z)
print(f"{'untrained':10}{problem.odds_error(critic).value:.2g}")
