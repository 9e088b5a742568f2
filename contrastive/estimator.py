"""Learning the odds ratio from pairs of views."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from rich.console import Console
from rich.progress import Progress
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from contrastive import storage
from contrastive.architectures import Layout, check_device, check_fraction, check_rate, defaults_of
from contrastive.bags import Bags
from contrastive.networks import Network, TwoSided, UserModule
from contrastive.training import Pairs, State, Trainer, mean_loss, state_of
from topicsim.data import Counts, CountsLike, Floats, check_counts, check_integer, check_pairs, chunks

_CHUNK = 1024


class OddsEstimator(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Learns ĝ ≈ g* = P(x, z)/(P(x)P(z)) by telling true pairs of views from independent ones.

    Parameters
    ----------
    architecture : "mixture", "towers", "pair", or a torch module. The module's forward(x, z) takes dense
        counts and returns log odds, for all pairs or row by row. A copy of it is trained.
    rank : the size of the direct embedding (mixture and towers).
    hidden, dropout, learning_rate : None takes the architecture's default.
    resplit : deal each document's words to the views afresh each epoch, keeping the views' lengths.
    batch_size, max_epochs : `max_epochs=0` gives the untrained control.
    patience, validation_fraction : stop after this many epochs without a gain on this held-out share.
    checkpoint_every : keep the weights of every such epoch, from epoch 0, for `checkpoint`.
    device, random_state, verbose : where to compute, the seed, and whether to show progress.

    Attributes
    ----------
    history_ : a dict for each epoch: `epoch`, `train_loss`, `validation_loss` and `learning_rate`.
    best_epoch_ : the epoch whose weights are in use.
    checkpoint_epochs_ : the epochs that `checkpoint` accepts.
    module_ : the trained torch module.
    n_features_in_ : the size of the vocabulary.
    """

    def __init__(
        self,
        architecture: str | nn.Module = "mixture",
        rank: int = 16,
        *,
        hidden: Sequence[int] | None = None,
        dropout: float | None = None,
        resplit: bool = False,
        learning_rate: float | None = None,
        batch_size: int = 256,
        max_epochs: int = 100,
        patience: int = 8,
        validation_fraction: float = 0.1,
        checkpoint_every: int | None = None,
        device: str | torch.device = "cpu",
        random_state: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.architecture = architecture
        self.rank = rank
        self.hidden = hidden
        self.dropout = dropout
        self.resplit = resplit
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.max_epochs = max_epochs
        self.patience = patience
        self.validation_fraction = validation_fraction
        self.checkpoint_every = checkpoint_every
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, x: CountsLike, z: CountsLike = None) -> Self:
        """Train on paired views or, without `z`, on whole documents halved afresh each epoch.

        A flat list in the place of `z` is taken for the labels that a Pipeline passes, and is ignored.
        """
        pairs, defaults, device = self._pairs(x, z), defaults_of(self.architecture), check_device(self.device)
        layout = Layout(
            pairs.docs.shape[1],
            self.rank,
            defaults.hidden if self.hidden is None else self.hidden,
            defaults.dropout if self.dropout is None else self.dropout,
            tied=pairs.x is None or pairs.resplit,
        )
        rate = check_rate(defaults.learning_rate if self.learning_rate is None else self.learning_rate, "learning_rate")
        batch_size = check_integer(self.batch_size, "batch_size", minimum=2)
        max_epochs, patience = (
            check_integer(self.max_epochs, "max_epochs"),
            check_integer(self.patience, "patience", 1),
        )
        every = None if self.checkpoint_every is None else check_integer(self.checkpoint_every, "checkpoint_every", 1)
        rng, checkpoints = self._generator(), {}
        with (
            torch.random.fork_rng(devices=[device] if device.type == "cuda" else []),
            Progress(console=Console(stderr=True), transient=True, disable=not self.verbose) as progress,
        ):
            seed = int(rng.integers(2**63))
            torch.default_generator.manual_seed(seed)
            if device.type == "cuda":
                with torch.cuda.device(device):
                    torch.cuda.manual_seed(seed)
            network = layout.build(self.architecture).to(device)
            trainer = Trainer(
                network, pairs, check_fraction(self.validation_fraction, "validation_fraction"), rng, device
            )
            task = progress.add_task("training", total=max_epochs)

            def after_epoch(epoch: int) -> None:
                if every and epoch % every == 0:
                    checkpoints[epoch] = state_of(trainer.averaged)
                loss = trainer.history[-1]["validation_loss"]
                progress.update(task, completed=epoch, description=f"epoch {epoch}, held-out loss {loss:.4f}")

            trainer.run(
                defaults.optimiser(network.parameters(), lr=rate),
                batch_size,
                max_epochs,
                patience,
                after_epoch,
            )
        return self._adopt(layout, trainer.averaged, trainer.history, trainer.best_epoch, checkpoints)

    def log_odds(self, x: CountsLike, z: CountsLike) -> Floats:
        """log ĝ for all pairs, shape (N, M)."""
        x, z = self._check(x, "x"), self._check(z, "z")
        result = np.empty((x.shape[0], z.shape[0]))
        with torch.no_grad():
            for columns in chunks(z.shape[0], _CHUNK):
                codes = self._network.encode_z(self._bags(z[columns]))
                for rows in chunks(x.shape[0], _CHUNK):
                    scores = self._network.all_pairs(self._network.encode_x(self._bags(x[rows])), codes)
                    result[rows, columns] = scores.cpu().numpy()
        return result

    def paired_log_odds(self, x: CountsLike, z: CountsLike) -> Floats:
        """log ĝ row by row, shape (N,)."""
        check_is_fitted(self)
        x, z = check_pairs(x, z, self.n_features_in_)
        network = self._network
        return self._by_rows(lambda x, z: network.paired(network.encode_x(x), network.encode_z(z)), (), x, z)

    def transform(self, x: CountsLike) -> Floats:
        """The direct embedding, shape (N, rank): a(x) for the mixture, and h₁(x) for towers."""
        x = self._check(x, "x")
        if not isinstance(self._network, TwoSided):
            raise ValueError("architecture: only mixture and towers have a direct embedding; use LandmarkEmbedding")
        return self._by_rows(self._network.embed, (self._layout.rank,), x)

    def score(self, x: CountsLike, z: CountsLike = None) -> float:
        """Minus the balanced logistic loss on these documents, so that greater is better."""
        pairs = self._pairs(self._check(x, "x"), z)
        if len(pairs) < 2:
            raise ValueError(f"x has {len(pairs)} documents, and a loss needs at least 2")
        return -mean_loss(self._network, *pairs.views(self._generator(), self._device))

    def checkpoint(self, epoch: int) -> Self:
        """A fitted copy with the weights from the end of `epoch`."""
        check_is_fitted(self)
        if epoch not in self._checkpoints:
            raise ValueError(f"epoch {epoch!r} was not kept (set checkpoint_every); kept: {self.checkpoint_epochs_}")
        network = copy.deepcopy(self._network)
        network.load_state_dict(self._checkpoints[epoch])
        return copy.copy(self)._adopt(self._layout, network, self.history_[: epoch + 1], epoch, {})

    def save(self, path: str | Path) -> None:
        """Write the settings, weights, history and checkpoints to one file, at exactly `path`."""
        check_is_fitted(self)
        settings = self.get_params(deep=False) | {"device": str(self.device), "architecture": self._kind}
        header = {
            "settings": settings,
            "layout": asdict(self._layout),
            "history": self.history_,
            "best_epoch": self.best_epoch_,
        }
        states = {str(epoch): state for epoch, state in self._checkpoints.items()}
        storage.write(Path(path), header, states | {"weights": state_of(self._network)})

    @classmethod
    def load(cls, path: str | Path, *, module: nn.Module | None = None, device: str | torch.device = "cpu") -> Self:
        """Read a saved critic. Files hold no code, so one trained on your own module needs a `module` like it."""
        target = check_device(device)
        header, states = storage.read(Path(path))
        try:
            settings, layout = header["settings"], Layout(**header["layout"])
            own = settings["architecture"] is None
            if own != (module is not None):
                raise ValueError("it was trained on your own module: pass module=" if own else "it takes no module")
            hidden = None if settings["hidden"] is None else tuple(settings["hidden"])
            architecture = module if own else settings["architecture"]
            estimator = cls(**settings | {"architecture": architecture, "hidden": hidden, "device": device})
            with torch.random.fork_rng(devices=[]):
                network = layout.build(estimator.architecture)
            network.load_state_dict(states.pop("weights"))
            checkpoints = {int(epoch): state for epoch, state in states.items()}
            return estimator._adopt(layout, network.to(target), header["history"], header["best_epoch"], checkpoints)
        except (KeyError, RuntimeError, TypeError, ValueError) as error:
            raise ValueError(f"{path} cannot be loaded: {error}") from error

    def _adopt(
        self,
        layout: Layout,
        network: Network,
        history: list[dict[str, float]],
        epoch: int,
        checkpoints: dict[int, State],
    ) -> Self:
        own = isinstance(network, UserModule)
        # Scoring in float64 makes a document's odds independent of the batch that it comes in.
        self._network = network.eval() if own else network.double().eval()
        self._kind = None if own else self.architecture
        self._layout, self._checkpoints = layout, checkpoints
        self.module_ = network.module if own else network
        self.n_features_in_, self.history_, self.best_epoch_ = layout.vocab_size, history, epoch
        self.checkpoint_epochs_ = sorted(checkpoints)
        return self

    def _pairs(self, x: CountsLike, z: Any) -> Pairs:
        labels = z is not None and not sparse.issparse(z) and np.asarray(z, dtype=object).ndim == 1
        if z is None or (labels and all(np.isscalar(label) for label in z)):
            return Pairs(check_counts(x), None, resplit=True)
        x, z = check_pairs(x, z)
        return Pairs(x + z, x, bool(self.resplit))

    def _generator(self) -> np.random.Generator:
        seed = self.random_state
        return np.random.default_rng(None if seed is None else check_integer(seed, "random_state"))

    def _check(self, docs: CountsLike, name: str) -> Counts:
        check_is_fitted(self)
        return check_counts(docs, name, self.n_features_in_)

    @property
    def _device(self) -> torch.device:
        return next(self._network.parameters()).device

    def _bags(self, docs: Counts) -> Bags:
        return Bags.of(docs, self._device)

    def _by_rows(self, function: Callable[..., Tensor], row_shape: tuple[int, ...], *views: Counts) -> Floats:
        result = np.empty((views[0].shape[0], *row_shape))
        with torch.no_grad():
            for rows in chunks(len(result), _CHUNK):
                result[rows] = function(*(self._bags(view[rows]) for view in views)).cpu().numpy()
        return result
