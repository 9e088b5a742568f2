"""Learning the odds ratio from pairs of views."""

import copy
import functools
import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self, TypeVar, cast

import numpy as np
import torch
from rich.console import Console
from rich.progress import Progress
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted
from torch import nn

from contrastive import storage
from contrastive.architectures import Layout, check_device, check_flag, check_fraction, check_rate, defaults_of
from contrastive.conventions import (
    CountTransformer,
    RandomStateLike,
    check_columns,
    check_same_words,
    column_names,
    generator_of,
)
from contrastive.loss import BLIND_LOSSES, check_loss, is_signed, loss_of
from contrastive.networks import Mixture, Network, TwoSided, UserModule
from contrastive.scoring import NO_EMBEDDING, POOLED, Scorer
from contrastive.start import best_start
from contrastive.torch_state import own_torch_state
from contrastive.training import Pairs, State, Trainer, mean_loss, state_of
from topicsim.data import Counts, CountsLike, Floats, check_counts, check_integer, check_pairs
from topicsim.streams import derive_seed

_ROUND_OFF = 1e-12  # so that the odds as computed stay under their bound too
_LEAST_GAIN = 1e-6  # the round-off of a loss in float32
_FEWEST_POOLED = 32  # a mean over fewer views is too near to the code of one

_Fit = TypeVar("_Fit", bound=Callable[..., Any])


def _taking_z_after_labels(fit: _Fit) -> _Fit:
    """A Pipeline calls `fit(x, labels, z=z)`, even where it has no labels."""

    @functools.wraps(fit)
    def wrapped(self: object, *args: Any, **kwargs: Any) -> Any:
        return fit(self, *(args[:1] if "z" in kwargs else args), **kwargs)

    return cast(_Fit, wrapped)


class OddsEstimator(CountTransformer):
    """Learns ĝ ≈ g* = P(x, z)/(P(x)P(z)) by telling true pairs of views from independent ones.

    Parameters
    ----------
    architecture : "mixture", "towers", "pair", or a torch module. The module's forward(x, z) takes dense
        counts and returns log odds, for all pairs or row by row. A copy of it is trained.
    rank : the size of the direct embedding (mixture and towers).
    loss : "logistic", "spectral" or "infonce". Under the spectral loss the output of towers, of the pair critic
        and of your module is the odds itself, and may be negative. An InfoNCE critic is normalised.
    n_reference : the most training views z′ that an InfoNCE critic keeps, to divide by its mean odds over them.
        None takes the architecture's default.
    hidden, dropout, learning_rate : None takes the architecture's default.
    resplit : deal each document's words to the views afresh each epoch, keeping the views' lengths.
    batch_size, max_epochs : `max_epochs=0` gives the untrained control.
    patience, validation_fraction : stop after this many epochs without a gain on this held-out share.
    checkpoint_every : keep the weights of every such epoch, from epoch 0, for `checkpoint`.
    device, verbose : where to compute, and whether to show progress.
    random_state : a seed, or a NumPy RandomState or Generator to draw one from.
    start_from_counts : epoch 1 of a mixture with no hidden layer is then not a pass on the loss, but a start
        computed from the counts by SVD, k-means and EM. Training goes on from it. Other critics have no such start.

    Attributes
    ----------
    history_ : a dict for each epoch: `epoch`, `train_loss`, `validation_loss` and `learning_rate`.
    best_epoch_ : the epoch whose weights are in use.
    start_ : the critic at that start, before any step on the loss. None if it had none: the start is also left out
        where it does not beat the untrained critic on the held-out pairs.
    weights_ : a mixture's w, in ĝ = Σ_r a_r(x) b_r(z)/w_r. None for other architectures.
    checkpoint_epochs_ : the epochs that `checkpoint` accepts.
    module_ : the trained torch module.
    odds_precision : the machine epsilon of the arithmetic behind the scores, which are always returned as float64.
    n_features_in_ : the size of the vocabulary.
    feature_names_in_ : its words, if it was fitted on a data frame. Later data frames must have them in that order.
    """

    # For pickles from before there was a start.
    start_from_counts = False
    _start: State | None = None

    def __init__(
        self,
        architecture: str | nn.Module = "mixture",
        rank: int = 16,
        *,
        loss: str = "logistic",
        n_reference: int | None = None,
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
        random_state: RandomStateLike = None,
        verbose: bool = False,
        start_from_counts: bool = True,
    ) -> None:
        self.architecture = architecture
        self.rank = rank
        self.loss = loss
        self.n_reference = n_reference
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
        self.start_from_counts = start_from_counts

    @_taking_z_after_labels
    def fit(self, x: CountsLike, z: CountsLike = None, y: object = None) -> Self:
        """Train on paired views or, without `z`, on whole documents halved afresh each epoch.

        Where the lengths of x and z depend on each other, as those of halves do, the views are thinned to independent
        lengths, so that the target is g*. A Pipeline passes its labels in the place of `z`, so a flat list there is
        ignored, as is `y`. It warns if no epoch on the loss learned anything.
        """
        device, defaults, pairs = check_device(self.device), defaults_of(self.architecture), self._pairs(x, z)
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
        loss, rng, checkpoints = check_loss(self.loss), generator_of(self.random_state), {}
        n_reference = defaults.n_reference if self.n_reference is None else self.n_reference
        n_reference = check_integer(n_reference, "n_reference", minimum=1)
        wants_start = check_flag(self.start_from_counts, "start_from_counts") and max_epochs > 0 and not layout.hidden
        # Streams of their own, so that neither depends on how long training runs.
        for_reference, for_start = rng.spawn(2)
        with (
            own_torch_state(int(rng.integers(2**63)), device),
            Progress(console=Console(stderr=True), transient=True, disable=not self.verbose) as progress,
        ):
            network = layout.build(self.architecture).to(device)
            if not any(parameter.requires_grad for parameter in network.parameters()):
                raise ValueError("architecture: the module has no weights to train, since none has requires_grad")
            fraction = check_fraction(self.validation_fraction, "validation_fraction")
            trainer = Trainer(network, loss_of(loss, network), pairs, fraction, rng, device)
            task = progress.add_task("training", total=max_epochs)
            start = None
            if wants_start and isinstance(network, Mixture):
                start = best_start(network, trainer, for_start)

            def after_epoch(epoch: int) -> None:
                if every and epoch % every == 0:
                    checkpoints[epoch] = state_of(trainer.averaged)
                held_out = trainer.history[-1]["validation_loss"]
                progress.update(task, completed=epoch, description=f"epoch {epoch}, held-out loss {held_out:.4f}")

            optimiser = defaults.optimiser(trainer.parameters, lr=rate)
            trainer.run(optimiser, batch_size, max_epochs, patience, after_epoch, start)
        reference = trainer.training.reference(for_reference)[:n_reference] if loss == "infonce" else None
        self._start = start
        self._adopt(layout, loss, trainer.averaged, reference, trainer.history, trainer.best_epoch, checkpoints)
        self._warn_unless_learned()
        return self._with_columns(column_names(x))

    def fit_transform(self, x: CountsLike, y: Any = None, **fit_params: Any) -> Floats:
        """`fit`, then `transform`. Unless `z` is given by name, `y` stands in its place."""
        return self.fit(x, y, **fit_params).transform(x)

    def odds(self, x: CountsLike, z: CountsLike) -> Floats:
        """ĝ for all pairs, shape (N, M). Only the spectral loss can make it negative. It is inf where it overflows."""
        check_is_fitted(self)
        if self._signed:
            return self._scorer.all_pairs(*self._check_views(x, z))
        log_odds = self.log_odds(x, z)
        with np.errstate(over="ignore"):
            return np.exp(log_odds)

    def log_odds(self, x: CountsLike, z: CountsLike) -> Floats:
        """log ĝ for all pairs, shape (N, M). Negative odds are an error: `odds` gives those."""
        x, z = self._check_views(x, z)
        return self._as_logs(self._scorer.all_pairs(x, z))

    def unnormalised_log_odds(self, x: CountsLike, z: CountsLike) -> Floats:
        """`log_odds` before normalising: under InfoNCE about log g* + c(x), and under other losses no different."""
        x, z = self._check_views(x, z)
        return self._as_logs(self._scorer.all_pairs(x, z, raw=True))

    def paired_log_odds(self, x: CountsLike, z: CountsLike) -> Floats:
        """log ĝ row by row, shape (N,)."""
        x, z = self._check_views(x, z)
        return self._as_logs(self._scorer.paired(*check_pairs(x, z)))

    def transform(self, x: CountsLike) -> Floats:
        """The direct embedding, shape (N, rank): a(x) for the mixture, and h₁(x) for towers."""
        x = self._check(x, "x")
        return self._scorer.embed(x, self._layout.rank)

    def transform_z(self, z: CountsLike) -> Floats:
        """The other view's embedding, shape (N, rank): b(z)/w for the mixture, and h₂(z) for towers.

        For the mixture, `odds(x, z)` is `transform(x) @ transform_z(z).T`.
        """
        z = self._check(z, "z")
        return self._scorer.embed_z(z, self._layout.rank)

    def odds_bound(self) -> float:
        """An upper bound on ĝ over every pair of views of any lengths, or inf if the architecture gives none.

        A mixture's a(x) sums to 1 and its b(z) is at most 1, so ĝ is at most 1/min w.
        """
        weights = self.weights_
        return math.inf if weights is None or not weights.min() else (1 + _ROUND_OFF) / float(weights.min())

    @property
    def odds_precision(self) -> float:
        check_is_fitted(self)
        return self._network.precision()

    @property
    def weights_(self) -> Floats | None:
        check_is_fitted(self)
        return self._scorer.mixture_weights()

    @property
    def start_(self) -> Self | None:
        check_is_fitted(self)
        return None if self._start is None else self._at(1, self._start)

    def score(self, x: CountsLike, z: CountsLike = None) -> float:
        """Minus the loss that it was trained with, on these documents, so that greater is better."""
        self._check(x, "x")
        check_columns(z, "z", self._columns, "the training data")
        pairs = self._pairs(x, z)
        if len(pairs) < 2:
            raise ValueError(f"x has {len(pairs)} documents, and a loss needs at least 2")
        with self._scorer.scoring():
            views = pairs.views(generator_of(self.random_state), self._scorer.device)
            return -mean_loss(self._network, loss_of(self._loss, self._network), *views)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """A name for each column of `transform`."""
        check_is_fitted(self)
        if not isinstance(self._network, TwoSided):
            raise ValueError(NO_EMBEDDING)
        return super().get_feature_names_out(input_features)

    def checkpoint(self, epoch: int) -> Self:
        """A fitted copy with the weights from the end of `epoch`."""
        check_is_fitted(self)
        if epoch not in self._checkpoints:
            raise ValueError(f"epoch {epoch!r} was not kept (set checkpoint_every); kept: {self.checkpoint_epochs_}")
        return self._at(epoch, self._checkpoints[epoch])

    @own_torch_state()
    def save(self, path: str | Path, *, allow_documents: bool = False) -> None:
        """Write the settings, weights, history and checkpoints to one file, at exactly `path`.

        It holds no training view unless `allow_documents`, which InfoNCE critics other than the mixture need.
        """
        check_is_fitted(self)
        header = {
            "settings": self._stored_settings() | {"architecture": self._kind, "loss": self._loss},
            "columns": self._columns,
            "layout": asdict(self._layout),
            "history": self.history_,
            "best_epoch": self.best_epoch_,
        }
        states = {str(epoch): state for epoch, state in self._checkpoints.items()}
        if self._start is not None:
            states["start"] = self._start
        states["weights"] = state_of(self._network)
        reference, pooled = self._scorer.reference, self._scorer.pooled_state()
        check_flag(allow_documents, "allow_documents")
        if reference is None:
            states["weights"] |= pooled
        elif pooled and reference.shape[0] >= _FEWEST_POOLED:
            states = {name: state | self._at(0, state)._scorer.pooled_state() for name, state in states.items()}
        elif allow_documents:
            states["reference"] = storage.pack(reference)
        else:
            raise ValueError(
                f"this InfoNCE critic is normalised by {reference.shape[0]:,} of its training views, which could be "
                "read from the file: pass allow_documents=True to save them. No view is saved with another loss, or "
                f"with a mixture that has at least {_FEWEST_POOLED} reference views"
            )
        storage.write(Path(path), header, states)

    @classmethod
    @own_torch_state(derive_seed(0, "loading"))
    def load(cls, path: str | Path, *, module: nn.Module | None = None, device: str | torch.device = "cpu") -> Self:
        """Read a saved critic. Files hold no code, so one trained on your own module needs a `module` like it."""
        target = check_device(device)
        header, states = storage.read(Path(path))
        try:
            settings, layout = {"start_from_counts": False} | header["settings"], Layout(**header["layout"])
            own = settings["architecture"] is None
            if own != (module is not None):
                raise ValueError("it was trained on your own module: pass module=" if own else "it takes no module")
            hidden = None if settings["hidden"] is None else tuple(settings["hidden"])
            architecture = module if own else settings["architecture"]
            estimator = cls(**settings | {"architecture": architecture, "hidden": hidden, "device": device})
            if not own:
                n_stored = sum(value.numel() for name, value in states["weights"].items() if name != POOLED)
                layout.require_weights(settings["architecture"], n_stored)
            network, loss, reference = layout.build(estimator.architecture), check_loss(estimator.loss), None
            if loss == "infonce" and ("reference" in states or not isinstance(network, Mixture)):
                reference = storage.unpack(states.pop("reference"), "reference", layout.vocab_size)
            shape = (1, layout.rank) if loss == "infonce" and reference is None else None
            if any((state[POOLED].shape if POOLED in state else None) != shape for state in states.values()):
                raise ValueError(f"its {POOLED} does not fit its loss and rank")
            pooled = _load_state(network, states.pop("weights"))
            estimator._start = states.pop("start", None)
            checkpoints = {int(epoch): state for epoch, state in states.items()}
            history, epoch = header["history"], header["best_epoch"]
            estimator._with_columns(header.get("columns"))
            return estimator._adopt(layout, loss, network.to(target), reference, history, epoch, checkpoints, pooled)
        except (KeyError, RuntimeError, TypeError, ValueError) as error:
            raise ValueError(f"{path} cannot be loaded: {error}") from error

    @own_torch_state()
    def _at(self, epoch: int, state: State) -> Self:
        network, earlier = copy.deepcopy(self._network), copy.copy(self)
        pooled = _load_state(network, state)
        earlier._start = self._start if epoch else None
        history = self.history_[: epoch + 1]
        return earlier._adopt(self._layout, self._loss, network, self._scorer.reference, history, epoch, {}, pooled)

    @own_torch_state()
    def _adopt(
        self,
        layout: Layout,
        loss: str,
        network: Network,
        reference: Counts | None,
        history: list[dict[str, float]],
        epoch: int,
        checkpoints: dict[int, State],
        pooled: torch.Tensor | None = None,
    ) -> Self:
        own = isinstance(network, UserModule)
        # Scoring in float64 makes a document's odds independent of the batch that it comes in.
        self._network = network.eval() if own else network.double().eval()
        self._scorer = Scorer(self._network, reference, pooled)
        self._loss, self._signed = loss, is_signed(loss, network)
        self._kind = None if own else self.architecture
        self._layout, self._checkpoints = layout, checkpoints
        self.module_ = network.module if own else network
        self.n_features_in_, self.history_, self.best_epoch_ = layout.vocab_size, history, epoch
        self.checkpoint_epochs_ = sorted(checkpoints)
        return self

    def _check_views(self, x: CountsLike, z: CountsLike) -> tuple[Counts, Counts]:
        views = self._check(x, "x"), self._check(z, "z")
        check_same_words(x, z)
        return views

    def _pairs(self, x: CountsLike, z: Any) -> Pairs:
        resplit, docs = check_flag(self.resplit, "resplit"), check_counts(x)
        shape = z.shape if hasattr(z, "shape") else np.asarray(z, dtype=object).shape
        if z is None or (not sparse.issparse(z) and len(shape) == 1 and all(map(np.isscalar, np.asarray(z, object)))):
            return Pairs.of_documents(docs)
        if len(shape) == 2 and shape[1] != docs.shape[1]:
            raise ValueError(
                f"z has {shape[1]} columns and x has {docs.shape[1]}, but two views share one vocabulary. "
                "If z is a Pipeline's table of labels, fit the critic on its own, or give labels as a flat list"
            )
        check_same_words(x, z)
        return Pairs.of_views(*check_pairs(docs, z), resplit)

    def _warn_unless_learned(self) -> None:
        untrained, *later = (epoch["validation_loss"] for epoch in self.history_)
        trained = later[self._start is not None :]
        if trained and min(trained) > min(untrained, BLIND_LOSSES[self._loss]) - _LEAST_GAIN:
            kept = "the untrained one" if not self.best_epoch_ else "no better than a guess"
            warnings.warn(
                "training diverged or found nothing: no epoch beat both the untrained critic and ĝ = 1 on held-out "
                f"pairs, and the critic is {kept if self._start is None else 'its start from the counts'}. "
                "Lower learning_rate, or give more documents or epochs",
                ConvergenceWarning,
                stacklevel=4,
            )

    @property
    def _n_features_out(self) -> int:
        return self._layout.rank

    def _as_logs(self, scores: Floats) -> Floats:
        if not self._signed:
            return scores
        if (scores < 0).any():
            where = tuple(np.argwhere(scores < 0)[0].tolist())
            raise ValueError(
                f"this spectral critic has negative odds ({scores[where]:.4g} at index {where}), "
                "which have no logarithm: use odds(x, z)"
            )
        with np.errstate(divide="ignore"):
            return np.log(scores)


def _load_state(network: Network, state: State) -> torch.Tensor | None:
    """Returns the pooled reference, if one is kept beside these weights."""
    network.load_state_dict({name: value for name, value in state.items() if name != POOLED})
    return state.get(POOLED)
