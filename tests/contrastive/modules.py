"""Critics as a user would write them, for 6 words or fewer."""

import torch
from torch import nn


def padded(counts):
    return nn.functional.pad(counts, (0, 6 - counts.shape[1]))


class AllPairs(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.left, self.right = nn.Linear(6, 8), nn.Linear(6, 8)

    def forward(self, x, z):
        return self.left(padded(x)).tanh() @ self.right(padded(z)).tanh().T


class RowByRow(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.layers = nn.Sequential(nn.Linear(12, 32), nn.BatchNorm1d(32), nn.ReLU(), nn.Linear(32, 1))

    def forward(self, x, z):
        return self.layers(torch.cat([padded(x), padded(z)], dim=1))
