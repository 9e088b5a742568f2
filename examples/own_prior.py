"""A correlated-topic (logistic-normal) prior, given as points: python examples/own_prior.py"""

import numpy as np
from scipy.special import softmax

import topicsim
import verify

logits = np.random.default_rng(0).multivariate_normal([0, 0, 0], [[9, 6, 0], [6, 9, 0], [0, 0, 9]], size=2000)
model = topicsim.PointPrior(topicsim.separated_topics(3, 6, 0.9), points=softmax(logits, axis=1))
x, z = topicsim.counts([[0, 1, 2]], vocab_size=6), topicsim.counts([[0, 3]], vocab_size=6)
print("Exact for these 2,000 points, which only approximate the continuous prior.")
print("monomials:", model.exponents(2).tolist())
print("π(x):", model.posterior(x, order=2)[0].round(4))
print("λ(z):", model.likelihood(z, order=2)[0].round(4))
print("g*(x, z):", np.exp(model.log_odds(x, z)[0, 0]).round(4))
print("redundancy:", verify.check("redundancy", topicsim.Problem(model, (4, 4), topicsim.Label([-1, 0, 1]))).verdict)
