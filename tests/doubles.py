"""Critics with known faults."""

import numpy as np


class Altered:
    """A model's log odds, passed through a function."""

    def __init__(self, model, change):
        self.model, self.change = model, change

    def log_odds(self, x, z):
        return self.change(self.model.log_odds(x, z))


class Constant:
    def __init__(self, value=0.0, dtype=np.float64):
        self.value, self.dtype = value, dtype

    def log_odds(self, x, z):
        return np.full((x.shape[0], z.shape[0]), self.value, dtype=self.dtype)
