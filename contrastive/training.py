"""The training loop of `OddsEstimator`, which stops early on the held-out loss."""

import copy
import math
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor

from contrastive.losses import Loss
from contrastive.mixture.loss import MixtureLoss
from contrastive.networks import Bags, Network, State, widened
from contrastive.views import ViewPairs

DealtViews: TypeAlias = tuple[Bags, Bags, int]  # x, z and the number of strata

_HELD_OUT_SPLITS = 4
_EVALUATION_BATCH = 256


class Trainer:
    """Runs epochs, and leaves `averaged` at the one with the least held-out loss.

    An epoch's weights are the mean over its steps, which removes most of the optimiser's noise.
    """

    def __init__(
        self,
        network: Network,
        loss: Loss,
        pairs: ViewPairs,
        validation_fraction: float,
        rng: np.random.Generator,
        device: torch.device,
    ) -> None:
        self.n_held_out = n_held_out = max(2, round(validation_fraction * len(pairs)))
        if len(pairs) - n_held_out < 2:
            raise ValueError(f"x has {len(pairs)} documents: too few to hold out {n_held_out} and train on at least 2")
        order = rng.permutation(len(pairs))
        held_out = pairs.take(order[:n_held_out])
        self._held_out = [deal_views(held_out, rng, device) for _ in range(_HELD_OUT_SPLITS)]
        self.training = pairs.take(order[n_held_out:])
        self._network, self._loss, self._rng, self._device = network, loss, rng, device
        self.averaged = copy.deepcopy(network)
        # Steps and means are kept in float32 at least, since bfloat16 would round most of each change away.
        self._widened = {p: p.detach().float() for p in network.parameters() if p.dtype == torch.bfloat16}
        self.parameters = [self._widened.get(p, p) for p in network.parameters()]
        self.history: list[dict[str, float]] = []
        self.best_epoch = 0

    def held_out_loss(self, network: Network) -> float:
        return float(np.mean([mean_loss(network, self._loss, *views) for views in self._held_out]))

    def run(
        self,
        optimiser: torch.optim.Optimizer,
        batch_size: int,
        max_epochs: int,
        patience: int,
        after_epoch: Callable[[int], None],
        start: State | None = None,
    ) -> None:
        """Epoch 0 is the untrained network, and epoch 1 is `start` if there is one: it takes no step.

        The learning rate halves after every second epoch without a gain.
        """
        best_loss, best_state = math.inf, self.averaged.copy_state()
        for epoch in range(max_epochs + 1):
            views = deal_views(self.training, self._rng, self._device)
            if start is not None and epoch == 1:
                self._network.load_state_dict(start)
                self.averaged.load_state_dict(start)
            if epoch <= (start is not None):
                train_loss = mean_loss(self._network, self._loss, *views)
            else:
                train_loss = self._epoch(views, optimiser, batch_size)
            held_out_loss = self.held_out_loss(self.averaged)
            rate = optimiser.param_groups[0]["lr"]
            if not math.isfinite(train_loss + held_out_loss):
                raise ValueError(
                    f"the loss is not finite at epoch {epoch}: lower learning_rate from {rate:g}, or check the module"
                )
            self.history.append(
                {
                    "epoch": epoch,
                    "train_loss": train_loss,
                    "validation_loss": held_out_loss,
                    "learning_rate": rate,
                }
            )
            after_epoch(epoch)
            if held_out_loss < best_loss:
                best_loss, best_state, self.best_epoch = held_out_loss, self.averaged.copy_state(), epoch
            elif epoch - self.best_epoch >= patience:
                break
            elif (epoch - self.best_epoch) % 2 == 0:
                optimiser.param_groups[0]["lr"] = rate / 2
        self.averaged.load_state_dict(best_state)

    def _epoch(self, views: DealtViews, optimiser: torch.optim.Optimizer, batch_size: int) -> float:
        self._network.train()
        losses = []
        state = {name: self._widened.get(t, t).detach() for name, t in self._network.state_dict(keep_vars=True).items()}
        # Each name has its own mean. A tied weight has two names, so a shared mean would be updated twice a step.
        means = {name: widened(value).clone() for name, value in state.items()}
        for loss in _batch_losses(self._network, self._loss, *views, batch_size, backward=True):
            self._step(optimiser)
            losses.append(loss)
            for name, mean in means.items():
                if mean.is_floating_point():
                    mean.lerp_(widened(state[name]), 1 / len(losses))
                else:
                    mean.copy_(state[name])
        self.averaged.load_state_dict(means)
        return float(torch.stack(losses).mean())

    def _step(self, optimiser: torch.optim.Optimizer) -> None:
        for narrow, wide in self._widened.items():
            wide.grad = None if narrow.grad is None else narrow.grad.float()
        optimiser.step()
        for narrow, wide in self._widened.items():
            narrow.detach().copy_(wide)


def deal_views(pairs: ViewPairs, rng: np.random.Generator, device: torch.device) -> DealtViews:
    x, z = pairs.deal(rng)
    return Bags.of(x, device), Bags.of(z, device), pairs.n_strata


def mean_loss(network: Network, loss: Loss, x: Bags, z: Bags, n_strata: int = 1) -> float:
    network.eval()
    with torch.no_grad():
        return float(torch.stack(list(_batch_losses(network, loss, x, z, n_strata, _EVALUATION_BATCH))).double().mean())


def _batch_losses(
    network: Network, loss: Loss, x: Bags, z: Bags, n_strata: int, batch_size: int, backward: bool = False
) -> Iterator[Tensor]:
    """With `backward`, the parameters hold a batch's gradient when its loss is yielded."""
    compiled = MixtureLoss.of(network, loss, x, z) if n_strata == 1 else None
    # Batches have equal sizes, and at least 2 rows of each stratum: a lone row has no negative, and breaks batch norm.
    n_batches = min(math.ceil(len(x) / batch_size), len(x) // (2 * n_strata))
    for start, stop in pairwise(len(x) * batch // n_batches for batch in range(n_batches + 1)):
        if compiled and (quick := compiled(start, stop, backward)) is not None:
            yield torch.scalar_tensor(quick)
            continue
        value = loss(*network.contrast(network.encode_x(x[start:stop]), network.encode_z(z[start:stop]), n_strata))
        if backward:
            network.zero_grad()
            torch.autograd.backward(value)
        yield value.detach()
