"""Audit a hand-made critic: python examples/audit_critic.py"""

import numpy as np

import topicsim
import verify


class WordMatches:
    def log_odds(self, x, z):  # sparse counts in, (N, M) log odds out
        return np.log(0.2 + 0.3 * (x @ z.T).toarray())


problem = topicsim.with_redundancy(0.05, "single")
print(verify.audit(problem, WordMatches()), end="\n\n")
print(verify.decompose(problem, WordMatches(), n_labels=200))
