import copy

import numpy as np
import pytest
import torch
from scipy import sparse

from contrastive.losses import balanced_logistic, infonce
from contrastive.mixture.loss import MixtureLoss
from contrastive.networks import Bags, Mixture, Towers
from contrastive.training import mean_loss


def batch(rank, tied, mean_count):
    rng = np.random.default_rng(rank)
    network = Mixture(9, [rank], 0.0, tied)
    for parameter in network.parameters():
        parameter.data = torch.tensor(rng.standard_normal(tuple(parameter.shape)), dtype=torch.float32)
    counts = rng.poisson(mean_count * rng.dirichlet(np.full(9, 0.3), (2, 80)))
    return network, *(Bags.of(sparse.csr_array(view), torch.device("cpu")) for view in counts)


def by_autograd(network, x, z):
    return balanced_logistic(*network.contrast(network.encode_x(x), network.encode_z(z)))


# Some of the shortest views are empty, and the longest have odds that underflow a double.
@pytest.mark.parametrize("mean_count", [1, 10, 2000])
@pytest.mark.parametrize(("rank", "tied", "stop"), [(1, True, 80), (5, True, 5), (16, False, 76), (33, True, 80)])
def test_the_compiled_loss_and_gradient_are_those_of_autograd(rank, tied, stop, mean_count):
    network, x, z = batch(rank, tied, mean_count)
    precise = copy.deepcopy(network).double()
    (expected := by_autograd(precise, x[3:stop], z[3:stop])).backward()
    compiled = MixtureLoss.of(network, balanced_logistic, x, z)
    for backward in (False, True, True):  # a second gradient does not add to the first
        assert compiled(3, stop, backward) == pytest.approx(expected.item(), rel=1e-5)
    for ours, theirs in zip(network.parameters(), precise.parameters(), strict=True):
        np.testing.assert_allclose(ours.grad, theirs.grad, rtol=1e-4, atol=1e-6 * mean_count)


def test_all_else_is_left_to_autograd():
    network, x, z = batch(4, True, 10)
    assert MixtureLoss.of(network, infonce, x, z) is None
    for other in (Mixture(9, [8, 4], 0.0, True), Towers(9, [4], 0.0, False), copy.deepcopy(network).double()):
        assert MixtureLoss.of(other, balanced_logistic, x, z) is None
    network.weight_logits.data[0] = -100
    assert MixtureLoss.of(network, balanced_logistic, x, z)(0, 80, False) is None
    assert mean_loss(network, balanced_logistic, x, z) == pytest.approx(by_autograd(network, x, z).item())
