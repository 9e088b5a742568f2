"""The training loop of `OddsEstimator`, which keeps the epoch with the least held-out loss."""

import copy
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor

from contrastive.losses import loss_of
from contrastive.networks import Bags, Layout, Network, State, widened
from contrastive.views import ViewPairs

Batch: TypeAlias = tuple[Bags, Bags, int]  # x, z and the number of strata

EVALUATION_BATCH = 256
_BATCHES_WITHOUT_STEPS = 4  # that measure the training loss of an epoch which takes no step


@dataclass(frozen=True)
class Task:
    """The documents and settings of one fit, which all its candidates share."""

    training: ViewPairs
    held_out: ViewPairs
    held_out_batches: list[Batch]
    loss: str
    device: torch.device
    batch_size: int | None
    learning_rate: float | None
    max_epochs: int
    patience: int
    checkpoint_every: int | None
    after_epoch: Callable[["Trainer"], None]

    def held_out_loss(self, network: Network) -> float:
        return mean_loss(network, self.loss, self.held_out_batches)


class Trainer:
    """Trains one network, an epoch at a time. Epoch 0 is the untrained network.

    An epoch's weights are the mean over its steps, which removes most of the optimiser's noise.
    """

    tolerance = 0.0  # a later epoch is kept unless its held-out loss is this far above the least
    start: State | None = None

    def __init__(
        self,
        task: Task,
        layout: Layout,
        network: Network,
        optimiser: Callable[[list[Tensor]], torch.optim.Optimizer],
        rng: np.random.Generator,
    ) -> None:
        if not any(parameter.requires_grad for parameter in network.parameters()):
            raise ValueError("architecture: the module has no weights to train, since none has requires_grad")
        self.task, self.layout, self.network, self.rng = task, layout, network.to(task.device), rng
        self.averaged = copy.deepcopy(network)
        # Steps and means are kept in float32 at least, since bfloat16 would round most of each change away.
        self._widened = {p: p.detach().float() for p in network.parameters() if p.dtype == torch.bfloat16}
        self.optimiser = optimiser([self._widened.get(p, p) for p in network.parameters()])
        self.history: list[dict[str, float]] = []
        self.checkpoints: dict[int, State] = {}
        self.least_loss, self.best_epoch, self.best_state = math.inf, 0, network.copy_state()
        self.jump_to(self.best_state)

    @property
    def stale_epochs(self) -> int:
        return len(self.history) - 1 - self.best_epoch

    @property
    def epochs_left(self) -> int:
        return 0 if self.stale_epochs >= self.task.patience else self.task.max_epochs + 1 - len(self.history)

    def batches(self) -> Iterator[Batch]:
        """Those of one epoch."""
        return deal_batches(self.task.training, self.task.batch_size or EVALUATION_BATCH, self.rng, self.task.device)

    def penalty(self) -> Tensor | float:
        return 0.0

    def finish(self) -> None:
        """The learning rate halves after every second epoch without a gain."""
        while self.epochs_left:
            self.epoch()
            if self.stale_epochs and self.stale_epochs % 2 == 0:
                self.scale_rates(0.5)

    def scale_rates(self, factor: float) -> None:
        for group in self.optimiser.param_groups:
            group["lr"] *= factor

    def jump_to(self, state: State) -> None:
        """An epoch that takes no step."""
        self.network.load_state_dict(state)
        self.averaged.load_state_dict(state)
        self._record(mean_loss(self.network, self.task.loss, islice(self.batches(), _BATCHES_WITHOUT_STEPS)))

    def epoch(self) -> None:
        network, losses = self.network.train(), []
        state = {name: self._widened.get(t, t).detach() for name, t in network.state_dict(keep_vars=True).items()}
        # Each name has its own mean. A tied weight has two names, so a shared mean would be updated twice a step.
        means = {name: widened(value).clone() for name, value in state.items()}
        for batch in self.batches():
            loss = _loss(network, self.task.loss, *batch)
            network.zero_grad()
            torch.autograd.backward(loss + self.penalty())
            self.step()
            losses.append(loss.detach())
            for name, mean in means.items():
                if mean.is_floating_point():
                    mean.lerp_(widened(state[name]), 1 / len(losses))
                else:
                    mean.copy_(state[name])
        self.averaged.load_state_dict(means)
        self._record(float(torch.stack(losses).mean()))

    def step(self) -> None:
        for narrow, wide in self._widened.items():
            wide.grad = None if narrow.grad is None else narrow.grad.float()
        self.optimiser.step()
        for narrow, wide in self._widened.items():
            narrow.detach().copy_(wide)

    def _record(self, train_loss: float) -> None:
        epoch, rate, every = len(self.history), self.optimiser.param_groups[0]["lr"], self.task.checkpoint_every
        held_out = self.task.held_out_loss(self.averaged)
        if not math.isfinite(train_loss + held_out):
            raise ValueError(
                f"the loss is not finite at epoch {epoch}: lower learning_rate from {rate:g}, or check the module"
            )
        self.history.append(
            {"epoch": epoch, "train_loss": train_loss, "validation_loss": held_out, "learning_rate": rate}
        )
        if every and epoch % every == 0:
            self.checkpoints[epoch] = self.averaged.copy_state()
        if held_out < self.least_loss + self.tolerance:
            self.best_epoch, self.best_state = epoch, self.averaged.copy_state()
        self.least_loss = min(self.least_loss, held_out)
        self.task.after_epoch(self)


def deal_batches(pairs: ViewPairs, batch_size: int, rng: np.random.Generator, device: torch.device) -> Iterator[Batch]:
    """One pass over the documents, in a new order."""
    x, z = (Bags.of(view, device) for view in pairs.deal(rng))
    # Batches have equal sizes, and at least 2 rows of each stratum: a lone row has no negative, and breaks batch norm.
    n_batches = min(math.ceil(len(x) / batch_size), len(x) // (2 * pairs.n_strata))
    for start, stop in pairwise(len(x) * batch // n_batches for batch in range(n_batches + 1)):
        yield x[start:stop], z[start:stop], pairs.n_strata


def mean_loss(network: Network, loss: str, batches: Iterable[Batch]) -> float:
    network.eval()
    with torch.no_grad():
        return float(torch.stack([_loss(network, loss, *batch) for batch in batches]).double().mean())


def _loss(network: Network, loss: str, x: Bags, z: Bags, n_strata: int) -> Tensor:
    return loss_of(loss, network)(*network.contrast(network.encode_x(x), network.encode_z(z), n_strata))
