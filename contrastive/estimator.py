"""`OddsEstimator`, which learns the odds ratio from pairs of views, and the scoring of its trained network."""

import copy
import functools
import math
import warnings
from collections.abc import Callable, Iterator, Sequence, Sized
from contextlib import contextmanager
from dataclasses import KW_ONLY, asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self, TypeVar, cast

import numpy as np
import torch
from rich.console import Console
from rich.progress import Progress
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from contrastive import conventions, storage
from contrastive.conventions import CountTransformer, RandomStateLike, check_flag, check_same_words, generator_of
from contrastive.losses import BLIND_LOSSES, check_loss, is_signed
from contrastive.networks import (
    Bags,
    Layout,
    Mixture,
    Network,
    SoftCounts,
    State,
    TwoSided,
    UserModule,
    check_device,
    defaults_of,
    own_torch_state,
)
from contrastive.selection import RANKS, Candidate, best_candidate
from contrastive.training import EVALUATION_BATCH, Task, Trainer, deal_batches, mean_loss
from contrastive.views import ViewPairs
from topicsim.data import Counts, CountsLike, Floats, check_counts, check_integer, check_pairs, chunks
from topicsim.limits import within_memory
from topicsim.streams import derive_seed

_BOUND_MARGIN = 1e-12  # so that the odds stay under their bound after round-off too
_MIN_LOSS_GAIN = 1e-6  # the round-off of a loss in float32
_MIN_POOLED_VIEWS = 32  # the mean code of fewer views is too near to the code of one of them to be saved
_POOLED = "pooled_reference"  # that mean code's name among the weights
_CHUNK = 1024
_HELD_OUT_PAIRS, _MOST_DEALS = 4000, 4  # few held-out documents are dealt several times, for a steadier loss

_Fit = TypeVar("_Fit", bound=Callable[..., Any])


def _drop_labels_if_z_is_named(fit: _Fit) -> _Fit:
    """A Pipeline calls `fit(x, labels, z=z)`, even where it has no labels. That would pass z twice."""

    @functools.wraps(fit)
    def wrapped(self: object, *args: Any, **kwargs: Any) -> Any:
        return fit(self, *(args[:1] if "z" in kwargs else args), **kwargs)

    return cast(_Fit, wrapped)


@dataclass(eq=False, repr=False)
class OddsEstimator(CountTransformer):
    """Learns ĝ ≈ g* = P(x, z)/(P(x)P(z)) by telling true pairs of views from independent ones.

    Views are word counts with a row for each document: an array, a sparse matrix or a data frame.

    Parameters
    ----------
    architecture : "auto", "mixture", "counts", "towers", "pair" or torch.nn.Module
        The form of the critic. "mixture" suits documents of one topic, and "counts" documents that mix topics. "auto"
        takes whichever of those two the held-out loss prefers; with hidden layers or another loss it is a mixture.
        A module's forward(x, z) takes dense counts and returns log odds, for all pairs or row by row. A copy of it is
        trained.
    rank : int, optional
        The number of components, or the size of the towers' embedding. By default the held-out loss chooses among 16,
        32, 64 and 128. Towers, and a mixture with hidden layers, take 16.
    loss : "logistic", "spectral" or "infonce"
        Under the spectral loss the output of towers, of the pair critic and of your module is the odds itself, and
        may be negative. An InfoNCE critic is normalised.
    n_reference : int, optional
        The most training views z′ that an InfoNCE critic keeps, to divide by its mean odds over them. The default
        depends on the architecture.
    hidden : tuple of int, optional
        The widths of the hidden layers. The default depends on the architecture.
    dropout : float, optional
        The share of hidden units dropped in training. The default depends on the architecture.
    resplit : bool, optional
        Whether to cut the views afresh from each document's words, which is right only if those are exchangeable. By
        default a mixture does so if the held-out loss on the pairs as given prefers it, "counts" always does, and a
        network with hidden layers or your own module never does.
    learning_rate : float, optional
        The optimiser's first rate. The default depends on the architecture.
    batch_size : int, optional
        The number of true pairs in a step. The default depends on the architecture and the corpus.
    max_epochs : int
        The most epochs behind the fitted critic. 0 gives the untrained control. An epoch is 50 steps for "counts" and
        for a mixture with no hidden layer, and otherwise a pass over the documents.
    patience : int
        Training stops after this many epochs without a gain on the held-out documents.
    validation_fraction : float
        The share of the documents that is held out.
    checkpoint_every : int, optional
        Keep the weights of every such epoch, from epoch 0, for `checkpoint`.
    device : str or torch.device
        Where to train and score: "cpu", "cuda" or "cuda:N".
    random_state : int, RandomState or Generator, optional
        A seed, or a generator to draw one from.
    verbose : bool
        Whether to show a progress bar.
    start_from_counts : bool
        Whether a mixture computed from the counts by SVD, k-means and EM competes with those that the loss trains from
        random weights. If it wins it is epoch 1, and training goes on from it. With False, the loss does all the work.

    Attributes
    ----------
    architecture_ : str or None
        The form of the fitted critic. None for your own module.
    rank_ : int
        Its rank.
    history_ : list of dict
        For each epoch: `epoch`, `train_loss`, `validation_loss` and `learning_rate`. The training loss is that of the
        views trained on, which may be shorter than the held-out ones.
    best_epoch_ : int
        The epoch whose weights are in use.
    start_ : OddsEstimator or None
        The critic at its start from the counts, before any step on the loss. None if it began from random weights.
    weights_ : array of shape (rank,) or None
        A mixture's w, in ĝ = Σ_r a_r(x) b_r(z)/w_r. None for other architectures.
    checkpoint_epochs_ : list of int
        The epochs that `checkpoint` accepts.
    module_ : torch.nn.Module
        The trained module.
    odds_precision : float
        The machine epsilon of the arithmetic behind the scores, which are always returned as float64.
    n_features_in_ : int
        The size of the vocabulary.
    feature_names_in_ : array of str
        Its words, if it was fitted on a data frame. Later data frames must have them in that order.

    Examples
    --------
    The words 0 and 1 occur together, and so do 2 and 3.

    >>> x, z = [[2, 1, 0, 0], [0, 0, 1, 2]] * 100, [[1, 2, 0, 0], [0, 0, 2, 1]] * 100
    >>> critic = OddsEstimator(rank=2, max_epochs=1, random_state=0).fit(x, z)
    >>> (critic.odds(x[:2], z[:2]) > 1).tolist()
    [[True, False], [False, True]]
    """

    architecture: str | nn.Module = "auto"
    rank: int | None = None
    _: KW_ONLY
    loss: str = "logistic"
    n_reference: int | None = None
    hidden: Sequence[int] | None = None
    dropout: float | None = None
    resplit: bool | None = None
    learning_rate: float | None = None
    batch_size: int | None = None
    max_epochs: int = 100
    patience: int = 8
    validation_fraction: float = 0.1
    checkpoint_every: int | None = None
    device: str | torch.device = "cpu"
    random_state: RandomStateLike = None
    verbose: bool = False
    start_from_counts: bool = True
    _holds_a_document = False

    @_drop_labels_if_z_is_named
    def fit(self, x: CountsLike, z: CountsLike = None, y: object = None) -> Self:
        """Train on paired views or, without `z`, on whole documents that are halved afresh each epoch.

        Where the lengths of x and z depend on each other, as those of halves do, the views are thinned to independent
        lengths, so that the target is g*. It warns if no epoch on the loss learned anything.

        Parameters
        ----------
        x : counts of shape (n_docs, vocab_size)
            The first views, or whole documents.
        z : counts of the same shape, optional
            The second views. A Pipeline passes its labels in this place, so a flat list is ignored.
        y : ignored

        Returns
        -------
        self
        """
        device, pairs, rng = check_device(self.device), self._pairs(x, z), generator_of(self.random_state)
        # The reference views have their own stream, so that they do not depend on how long training runs.
        (for_reference,) = rng.spawn(1)
        n_reference = None if self.n_reference is None else check_integer(self.n_reference, "n_reference", minimum=1)
        with (
            own_torch_state(int(rng.integers(2**63)), device),
            within_memory(f"training on {pairs.docs.sum():,} words with batch_size={self.batch_size}"),
            Progress(console=Console(stderr=True), transient=True, disable=not self.verbose) as progress,
        ):
            trainer = self._train(self._task(pairs, device, progress, rng), rng)
            trainer.network.load_state_dict(trainer.best_state)
        loss, n_reference = trainer.task.loss, n_reference or defaults_of(self.architecture).n_reference
        reference = trainer.task.training.reference(for_reference)[:n_reference] if loss == "infonce" else None
        self._start = trainer.start
        self._holds_a_document = isinstance(trainer, Candidate) and trainer.holds_a_document()
        history, epoch = trainer.history, trainer.best_epoch
        self._adopt(trainer.layout, loss, trainer.network, reference, history, epoch, trainer.checkpoints)
        self._warn_unless_learned()
        return self._with_columns(conventions.column_names(x) or conventions.column_names(z))

    def odds(self, x: CountsLike, z: CountsLike) -> Floats:
        """ĝ for all pairs of views.

        Parameters
        ----------
        x, z : counts of shapes (N, vocab_size) and (M, vocab_size)

        Returns
        -------
        float64 array of shape (N, M)
            It is inf where it overflows. Only the spectral loss can make it negative.
        """
        check_is_fitted(self)
        if self._signed:
            return self._scorer.all_pairs(*self._check_views(x, z))
        log_odds = self.log_odds(x, z)
        with np.errstate(over="ignore"):
            return np.exp(log_odds)

    def log_odds(self, x: CountsLike, z: CountsLike) -> Floats:
        """log ĝ for all pairs of views. Negative odds are a ValueError: `odds` gives those.

        Parameters
        ----------
        x, z : counts of shapes (N, vocab_size) and (M, vocab_size)

        Returns
        -------
        float64 array of shape (N, M)
        """
        x, z = self._check_views(x, z)
        return self._as_logs(self._scorer.all_pairs(x, z))

    def unnormalised_log_odds(self, x: CountsLike, z: CountsLike) -> Floats:
        """`log_odds` before normalising: about log g* + c(x) under InfoNCE, and no different under other losses.

        Parameters
        ----------
        x, z : counts of shapes (N, vocab_size) and (M, vocab_size)

        Returns
        -------
        float64 array of shape (N, M)
        """
        x, z = self._check_views(x, z)
        return self._as_logs(self._scorer.all_pairs(x, z, raw=True))

    def paired_log_odds(self, x: CountsLike, z: CountsLike) -> Floats:
        """log ĝ of each row of x with the same row of z.

        Parameters
        ----------
        x, z : counts of shape (N, vocab_size)

        Returns
        -------
        float64 array of shape (N,)
        """
        x, z = self._check_views(x, z)
        return self._as_logs(self._scorer.paired(*check_pairs(x, z)))

    def transform(self, x: CountsLike) -> Floats:
        """The direct embedding, which the pair critic and your own module lack.

        Parameters
        ----------
        x : counts of shape (N, vocab_size)

        Returns
        -------
        float64 array of shape (N, rank)
            a(x) for a mixture, the estimated proportions of the components for "counts", and h₁(x) for towers.
        """
        x = self._check(x, "x")
        return self._scorer.embed(x, self._layout.rank)

    def transform_z(self, z: CountsLike) -> Floats:
        """The other view's embedding. For a mixture, `odds(x, z)` is `transform(x) @ transform_z(z).T`.

        Parameters
        ----------
        z : counts of shape (N, vocab_size)

        Returns
        -------
        float64 array of shape (N, rank)
            b(z)/w for a mixture, `transform(z)` for "counts", and h₂(z) for towers.
        """
        z = self._check(z, "z")
        return self._scorer.embed_z(z, self._layout.rank)

    def odds_bound(self) -> float:
        """An upper bound on ĝ over every pair of views of any lengths.

        Returns
        -------
        float
            1/min w for a mixture, whose a(x) sums to 1 and whose b(z) is at most 1. inf for other architectures.
        """
        weights = self.weights_
        return math.inf if weights is None or not weights.min() else (1 + _BOUND_MARGIN) / float(weights.min())

    @property
    def odds_precision(self) -> float:
        check_is_fitted(self)
        return self._network.precision()

    @property
    def architecture_(self) -> str | None:
        check_is_fitted(self)
        return self._network.form

    @property
    def rank_(self) -> int:
        check_is_fitted(self)
        return self._layout.rank

    @property
    def weights_(self) -> Floats | None:
        check_is_fitted(self)
        return self._scorer.mixture_weights()

    @property
    def start_(self) -> Self | None:
        check_is_fitted(self)
        return None if self._start is None else self._at(1, self._start)

    def score(self, x: CountsLike, z: CountsLike = None) -> float:
        """Minus the loss that the critic was trained with, so that greater is better.

        Parameters
        ----------
        x, z : counts of shape (n_docs, vocab_size)
            Paired views or, without `z`, whole documents, as in `fit`.

        Returns
        -------
        float
        """
        self._check(x, "x")
        conventions.check_columns(z, "z", self._columns, "the training data")
        pairs = self._pairs(x, z)
        if len(pairs) < 2:
            raise ValueError(f"x has {len(pairs)} documents, and a loss needs at least 2")
        with self._scorer.scoring():
            batches = deal_batches(pairs, EVALUATION_BATCH, generator_of(self.random_state), self._scorer.device)
            return -mean_loss(self._network, self._loss, batches)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """A name for each column of `transform`."""
        check_is_fitted(self)
        self._scorer.require_embedding()
        return super().get_feature_names_out(input_features)

    def checkpoint(self, epoch: int) -> Self:
        """The critic as it was at the end of an epoch.

        Parameters
        ----------
        epoch : int
            One of `checkpoint_epochs_`.

        Returns
        -------
        OddsEstimator
            A fitted copy with that epoch's weights.
        """
        check_is_fitted(self)
        if epoch not in self._checkpoints:
            raise ValueError(f"epoch {epoch!r} was not kept (set checkpoint_every); kept: {self.checkpoint_epochs_}")
        return self._at(epoch, self._checkpoints[epoch])

    @own_torch_state()
    def save(self, path: str | Path, *, allow_documents: bool = False) -> None:
        """Write the settings, weights, history and checkpoints to one file.

        Parameters
        ----------
        path : str or Path
            Where to write. No suffix is added.
        allow_documents : bool
            Whether the file may hold training views. An InfoNCE critic needs them, unless it is a mixture with at
            least 32 reference views, and a critic of a tiny corpus may have learned one by heart. Without this
            argument, both are refused with a ValueError.
        """
        check_is_fitted(self)
        asked_for = "auto" if self.architecture == "auto" and self.architecture_ else self.architecture_
        header = {
            "settings": self._stored_settings() | {"architecture": asked_for, "loss": self._loss},
            "form": self.architecture_,
            "columns": self._columns,
            "layout": asdict(self._layout),
            "history": self.history_,
            "best_epoch": self.best_epoch_,
        }
        states = {str(epoch): state for epoch, state in self._checkpoints.items()}
        if self._start is not None:
            states["start"] = self._start
        states["weights"] = self._network.copy_state()
        reference, pooled = self._scorer.reference, self._scorer.pooled_state()
        if not check_flag(allow_documents, "allow_documents") and self._holds_a_document:
            raise ValueError(
                "a training document can be read from this critic's weights: train on more documents, "
                "or pass allow_documents=True"
            )
        if reference is None:
            states["weights"] |= pooled
        elif pooled and reference.shape[0] >= _MIN_POOLED_VIEWS:
            states = {name: state | self._at(0, state)._scorer.pooled_state() for name, state in states.items()}
        elif allow_documents:
            states["reference"] = storage.pack(reference)
        else:
            raise ValueError(
                f"this InfoNCE critic is normalised by {reference.shape[0]:,} of its training views, which could be "
                "read from the file: pass allow_documents=True to save them. No view is saved with another loss, or "
                f"with a mixture that has at least {_MIN_POOLED_VIEWS} reference views"
            )
        storage.write(Path(path), "critic", header, states)

    @classmethod
    @own_torch_state(derive_seed(0, "loading"))
    def load(cls, path: str | Path, *, module: nn.Module | None = None, device: str | torch.device = "cpu") -> Self:
        """Read what `save` wrote. No code is run from the file.

        Parameters
        ----------
        path : str or Path
        module : torch.nn.Module, optional
            For a critic trained on your own module, a module of the same form. Its copy gets the saved weights.
        device : str or torch.device
            Where the loaded critic scores.

        Returns
        -------
        OddsEstimator
            A fitted critic.
        """
        target = check_device(device)
        with storage.read(Path(path), "critic") as (header, states):
            # Files of version 1 are from before there was a start.
            settings, layout = {"start_from_counts": False} | header["settings"], Layout(**header["layout"])
            own = settings["architecture"] is None
            if own != (module is not None):
                raise ValueError("it was trained on your own module: pass module=" if own else "it takes no module")
            hidden = None if settings["hidden"] is None else tuple(settings["hidden"])
            architecture = module if own else settings["architecture"]
            estimator = cls(**settings | {"architecture": architecture, "hidden": hidden, "device": device})
            form = header.get("form", settings["architecture"])  # before version 4 there was no choice of form
            if not own:
                n_stored = sum(value.numel() for name, value in states["weights"].items() if name != _POOLED)
                layout.require_weights(form, n_stored)
            network = layout.build(form if module is None else module)
            loss, reference = check_loss(estimator.loss), None
            if loss == "infonce" and ("reference" in states or not isinstance(network, Mixture)):
                reference = storage.unpack(states.pop("reference"), "reference", layout.vocab_size)
            shape = (1, layout.rank) if loss == "infonce" and reference is None else None
            if any((state[_POOLED].shape if _POOLED in state else None) != shape for state in states.values()):
                raise ValueError(f"its {_POOLED} does not fit its loss and rank")
            pooled = _load_state(network, states.pop("weights"))
            estimator._start = states.pop("start", None)
            checkpoints = {int(epoch): state for epoch, state in states.items()}
            history, epoch = header["history"], header["best_epoch"]
            estimator._with_columns(header.get("columns"))
            return estimator._adopt(layout, loss, network.to(target), reference, history, epoch, checkpoints, pooled)

    def _task(self, pairs: ViewPairs, device: torch.device, progress: Progress, rng: np.random.Generator) -> Task:
        """The checked settings, and the documents divided into those that train and those that are held out."""
        fraction = conventions.check_fraction(self.validation_fraction, "validation_fraction")
        n_held_out = max(2, round(fraction * len(pairs)))
        order, bar = rng.permutation(len(pairs)), progress.add_task("")
        if len(pairs) - n_held_out < 2:
            raise ValueError(f"x has {len(pairs)} documents: too few to hold out {n_held_out} and train on at least 2")
        held_out, n_deals = pairs.take(order[:n_held_out]), min(_MOST_DEALS, math.ceil(_HELD_OUT_PAIRS / n_held_out))
        batches = [each for _ in range(n_deals) for each in deal_batches(held_out, EVALUATION_BATCH, rng, device)]
        size, rate, every = self.batch_size, self.learning_rate, self.checkpoint_every

        def show(trainer: Trainer) -> None:
            words = "epoch {epoch}, held-out loss {validation_loss:.4f}".format_map(trainer.history[-1])
            progress.update(bar, completed=len(trainer.history) - 1, total=self.max_epochs, description=words)

        return Task(
            training=pairs.take(order[n_held_out:]),
            held_out=held_out,
            held_out_batches=batches,
            loss=check_loss(self.loss),
            device=device,
            batch_size=None if size is None else check_integer(size, "batch_size", minimum=2),
            learning_rate=None if rate is None else conventions.check_rate(rate, "learning_rate"),
            max_epochs=check_integer(self.max_epochs, "max_epochs"),
            patience=check_integer(self.patience, "patience", minimum=1),
            checkpoint_every=None if every is None else check_integer(every, "checkpoint_every", minimum=1),
            after_epoch=show,
        )

    def _train(self, task: Task, rng: np.random.Generator) -> Trainer:
        defaults, may_start = defaults_of(self.architecture), check_flag(self.start_from_counts, "start_from_counts")
        layout = Layout(
            task.training.docs.shape[1],
            RANKS[0] if self.rank is None else self.rank,
            defaults.hidden if self.hidden is None else self.hidden,
            defaults.dropout if self.dropout is None else self.dropout,
            tied=task.training.resplit,
        )
        if layout.hidden or self.architecture not in ("auto", "mixture", "counts"):
            optimiser = functools.partial(defaults.optimiser, lr=task.learning_rate or defaults.learning_rate)
            trainer = Trainer(task, layout, layout.build(self.architecture), optimiser, rng)
            trainer.finish()
            return trainer
        # The counts form has no bound on its odds, which the spectral loss squares, and InfoNCE would save its views.
        automatic = ["mixture", "counts"] if task.loss == "logistic" else ["mixture"]
        forms = automatic if self.architecture == "auto" else [str(self.architecture)]
        # The last rank that is tried is the first with a component for each word.
        wider = [replace(layout, rank=rank) for rank in RANKS[1:] if self.rank is None and rank < 2 * layout.vocab_size]
        if not task.max_epochs:
            return best_candidate(task, forms, [layout], False, False, rng)
        may_cut = self.resplit is None or task.training.resplit
        return best_candidate(task, forms, [layout, *wider], may_cut, may_start, rng)

    @own_torch_state()
    def _at(self, epoch: int, state: State) -> Self:
        """A fitted copy with these weights, and the history up to this epoch."""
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
        pooled: Tensor | None = None,
    ) -> Self:
        """Sets the fitted attributes, after training or loading."""
        own = isinstance(network, UserModule)
        # Scoring in float64 makes a document's odds independent of the batch that it comes in.
        self._network = network.eval() if own else network.double().eval()
        self._scorer = Scorer(self._network, reference, pooled)
        self._loss, self._signed = loss, is_signed(loss, network)
        self._layout, self._checkpoints = layout, checkpoints
        self.module_ = network.module if own else network
        self.n_features_in_, self.history_, self.best_epoch_ = layout.vocab_size, history, epoch
        self.checkpoint_epochs_ = sorted(checkpoints)
        return self

    def _check_views(self, x: CountsLike, z: CountsLike) -> tuple[Counts, Counts]:
        views = self._check(x, "x"), self._check(z, "z")
        check_same_words(x, z)
        return views

    def _pairs(self, x: CountsLike, z: Any) -> ViewPairs:
        """The training pairs. A flat `z` is a Pipeline's labels, and counts as none."""
        resplit, docs = self.resplit is not None and check_flag(self.resplit, "resplit"), check_counts(x)
        shape = z.shape if hasattr(z, "shape") else np.asarray(z, dtype=object).shape
        if z is None or (not sparse.issparse(z) and len(shape) == 1 and all(map(_is_label, np.asarray(z, object)))):
            return ViewPairs.of_documents(docs)
        if len(shape) == 2 and shape[1] != docs.shape[1]:
            raise ValueError(
                f"z has {shape[1]} columns and x has {docs.shape[1]}, but two views share one vocabulary. "
                "If z is a Pipeline's table of labels, fit the critic on its own, or give labels as a flat list"
            )
        check_same_words(x, z)
        return ViewPairs.of_views(*check_pairs(docs, z), resplit)

    def _warn_unless_learned(self) -> None:
        untrained, *later = (epoch["validation_loss"] for epoch in self.history_)
        trained = later[self._start is not None :]
        if trained and min(trained) > min(untrained, BLIND_LOSSES[self._loss]) - _MIN_LOSS_GAIN:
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


def _is_label(value: object) -> bool:
    """A label may be missing, or a date. A list is a document that was never counted."""
    return np.isscalar(value) or not isinstance(value, Sized)


def _load_state(network: Network, state: State) -> Tensor | None:
    """Loads the weights, and returns the pooled reference if one is kept beside them."""
    network.load_state_dict({name: value for name, value in state.items() if name != _POOLED})
    return state.get(_POOLED)


class Scorer:
    """A trained network's scores for count matrices, computed in chunks.

    An InfoNCE critic has `reference` views z′, and log mean exp score(x, z′) is subtracted from each of its scores.
    A mixture's odds are linear in b(z), so one mean code, `pooled`, can stand for all those views.
    """

    def __init__(self, network: Network, reference: Counts | None, pooled: Tensor | None = None) -> None:
        self.network, self.reference = network, reference
        self._pooled = None if pooled is None else pooled.to(self.device)
        if reference is not None and isinstance(network, Mixture):
            with self.scoring():
                self._pooled = self._log_mean(reference, lambda z: network.encode_z(z).T)[None]

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    def pooled_state(self) -> dict[str, Tensor]:
        """The mean code, if there is one, as an entry to keep beside the weights."""
        return {} if self._pooled is None else {_POOLED: self._pooled.cpu()}

    @contextmanager
    def scoring(self) -> Iterator[None]:
        """Our own torch state, without gradients. It is seeded for a user's module, which may draw random numbers."""
        seed = derive_seed(0, "scoring") if isinstance(self.network, UserModule) else None
        with own_torch_state(seed, self.device), torch.no_grad():
            yield

    def all_pairs(self, x: Counts, z: Counts, raw: bool = False) -> Floats:
        result = conventions.empty_scores(x.shape[0], z.shape[0])
        shifts: dict[int, Tensor] = {}
        with self.scoring():
            for columns in chunks(z.shape[0], _CHUNK):
                z_codes = self.network.encode_z(self._bags(z[columns]))
                for rows in chunks(x.shape[0], _CHUNK):
                    codes = self.network.encode_x(self._bags(x[rows]))
                    if rows.start not in shifts:
                        shifts[rows.start] = codes.new_zeros(1) if raw else self._log_normaliser(codes)
                    scores = self.network.all_pairs(codes, z_codes) - shifts[rows.start][:, None]
                    result[rows, columns] = scores.cpu().numpy()
        return result

    def paired(self, x: Counts, z: Counts) -> Floats:
        def scores(x: Bags, z: Bags) -> Tensor:
            codes = self.network.encode_x(x)
            return self.network.paired(codes, self.network.encode_z(z)) - self._log_normaliser(codes)

        return self._by_rows(scores, (), x, z)

    def require_embedding(self) -> None:
        if not isinstance(self.network, TwoSided | SoftCounts):
            raise ValueError("architecture: this critic has no direct embedding; use LandmarkEmbedding")

    def embed(self, x: Counts, rank: int) -> Floats:
        def factors(x: Bags) -> Tensor:
            if isinstance(self.network, SoftCounts):
                return self.network.proportions(x)
            codes = self.network.encode_x(x)
            if self._pooled is not None:
                # The normalised critic is a mixture too, with these factors. It is not linear in the raw ones.
                return torch.softmax(codes + self._pooled, dim=1)
            return codes.exp() if isinstance(self.network, Mixture) else codes

        self.require_embedding()
        return self._by_rows(factors, (rank,), x)

    def embed_z(self, z: Counts, rank: int) -> Floats:
        if not isinstance(self.network, TwoSided):
            return self.embed(z, rank)
        codes = self._by_rows(self.network.encode_z, (rank,), z)
        if not isinstance(self.network, Mixture):
            return codes
        return np.exp(codes if self._pooled is None else codes - self._pooled.cpu().numpy())

    def mixture_weights(self) -> Floats | None:
        """w in ĝ = Σ_r a_r(x) b_r(z)/w_r. Normalising a mixture puts the mean of b over the reference in its place."""
        if not isinstance(self.network, Mixture):
            return None
        logs = self.network.weight_logits.detach().log_softmax(dim=0)
        return (logs if self._pooled is None else logs + self._pooled[0]).exp().cpu().numpy()

    def _log_normaliser(self, codes: Tensor) -> Tensor:
        if self._pooled is not None:
            return self.network.paired(codes, self._pooled)
        if self.reference is None:
            return codes.new_zeros(1)
        return self._log_mean(self.reference, lambda z: self.network.all_pairs(codes, self.network.encode_z(z)))

    def _log_mean(self, views: Counts, columns_of: Callable[[Bags], Tensor]) -> Tensor:
        """log mean exp over the views, given a function that has a column for each."""
        sums = [columns_of(self._bags(views[part])).logsumexp(dim=1) for part in chunks(views.shape[0], _CHUNK)]
        return torch.stack(sums).logsumexp(dim=0) - math.log(views.shape[0])

    def _by_rows(self, function: Callable[..., Tensor], row_shape: tuple[int, ...], *views: Counts) -> Floats:
        result = np.empty((views[0].shape[0], *row_shape))
        with self.scoring():
            for rows in chunks(len(result), _CHUNK):
                result[rows] = function(*(self._bags(view[rows]) for view in views)).cpu().numpy()
        return result

    def _bags(self, docs: Counts) -> Bags:
        return Bags.of(docs, self.device)
