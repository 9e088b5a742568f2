"""Critics with known faults."""

import numpy as np


class Altered:
    """A model's log odds, passed through a function."""

    def __init__(self, model, change):
        self.model, self.change = model, change

    def log_odds(self, x, z):
        return self.change(self.model.log_odds(x, z))


class Matches:
    """Log odds that grow with the number of matching pairs of words, and so have no bound."""

    def __init__(self, scale, centre=0):
        self.scale, self.centre = scale, centre

    def log_odds(self, x, z):
        return self.scale * ((x @ z.T).toarray() - self.centre)


class Constant:
    def __init__(self, value=0.0, dtype=np.float64):
        self.value, self.dtype = value, dtype

    def log_odds(self, x, z):
        return np.full((x.shape[0], z.shape[0]), self.value, dtype=self.dtype)
