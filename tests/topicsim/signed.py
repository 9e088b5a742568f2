import numpy as np


class Signed:
    """A critic with `odds` alone: a model's odds, passed through a function."""

    def __init__(self, model, change):
        self.model, self.change = model, change

    def odds(self, x, z):
        return self.change(np.exp(self.model.log_odds(x, z)))
