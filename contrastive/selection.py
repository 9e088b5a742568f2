"""Training the two forms that are built on a table of word weights, and choosing among them by the held-out loss.

Three things let the loss alone find the topics from random weights. Views are cut short, since long ones are told
apart so surely that they teach little. A prior keeps rare words from being learned by heart. And a mixture's heaviest
components are split, since otherwise two topics often share one.
"""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, count, islice, pairwise
from typing import Any, Literal, Self, TypeAlias

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from contrastive.losses import BLIND_LOSSES
from contrastive.mixture.start import GAIN_BY_LUCK, best_start
from contrastive.networks import Bags, Layout, Mixture, SoftCounts, own_torch_state
from contrastive.training import Batch, Task, Trainer, deal_batches, mean_loss
from contrastive.views import Cutter

# Cuts of a fifth of the views' lengths, at those lengths, or at random ones; or the pairs as `ViewPairs` deals them.
Views: TypeAlias = Literal["short", "full", "any", "dealt"]

RANKS = (16, 32, 64, 128)
_TABLE_RATE, _START_RATE = 0.1, 0.005
_HEAD_SHARES = {"mixture": 0.1, "counts": 0.15}  # the learning rate of the other weights, as a share of the table's
_STEPS, _MOST_PASSES = 50, 8  # in an epoch, which is shorter for a tiny corpus
_GROUP, _FULL_GROUP = 32, 128  # pairs whose views are one another's negatives. Few are hard for long views
_FEWEST_WORDS, _PROBE_WORDS, _MOST_WORDS = 512, 8192, 16_384  # in a step
_COUNTS_VIEWS: tuple[Views, ...] = ("short", "full", "short", "any", "short", "full", "short")
_HEAD_VIEWS: tuple[Views, ...] = ("full", "full", "full", "any")
_HEAD_SCALES = (0.6, 0.5, 0.5)  # of the learning rate, in the epochs that end the counts form's training
_FIRST_PRIORS, _PRIOR_FACTOR = {"mixture": 0.08, "counts": 0.05}, 3.0  # pseudo-counts
_AMPLE_WORDS = 50  # for each weight of the table, at which the prior's strength no longer matters
_LEAST_WEIGHT = 0.1  # of a mixture's component, as a share of 1/rank, since the odds can reach 1/weight
_SPLIT_NOISE = 0.5
# A word is rare below this many documents, and a component that has more than that stands for no single one.
_MANY_DOCUMENTS, _FEWEST_READ, _SHARE_READ = 20, 8, 0.75
_PROBE_EPOCHS, _TRIAL_EPOCHS, _LAST_EPOCHS, _LAST_PASSES = (3, 12), 2, (4, 20), 12
# Shares of what a critic has gained over ĝ = 1. A mixture with too few components lags far, and soon catches up.
_SETTLED, _IN_THE_RACE = 0.02, {"mixture": 0.25, "counts": 0.05}


class Candidate(Trainer):
    """One form at one rank, with its own views and prior. `cutters` cut the training and the held-out documents."""

    has_room = is_plain = False  # its start found fewer topics than the rank; and one topic in each document

    def __init__(
        self, task: Task, layout: Layout, form: str, views: Views, cutters: list[Cutter], rng: np.random.Generator
    ) -> None:
        self.form, self.views, self.cutters, self.prior = form, views, cutters, _FIRST_PRIORS[form]
        # The counts form meets views of every length, so that it can score any.
        self._kinds = _COUNTS_VIEWS if form == "counts" else ()
        self.tolerance = GAIN_BY_LUCK / len(task.held_out)
        self._n_words, self._n_weights = max(1, task.training.docs.sum()), layout.vocab_size * layout.rank
        self._n_steps = min(_STEPS, math.ceil(_MOST_PASSES * self._n_words / _FEWEST_WORDS))
        self._step_words = np.clip(min(self._n_words // 16, 4 * layout.vocab_size), _FEWEST_WORDS, _PROBE_WORDS)
        layout, rate = replace(layout, tied=layout.tied or views != "dealt"), task.learning_rate or _TABLE_RATE
        with own_torch_state(torch.initial_seed()):  # so that its first weights do not depend on earlier candidates
            network = layout.build(form)
        if isinstance(network, SoftCounts):
            network.longest.fill_(cutters[0].lengths.max(initial=2))
        for name, parameter in network.named_parameters():
            if name.endswith("bias"):  # without one, a mixture that is right for short views is right for long ones
                parameter.requires_grad_(False).zero_()

        def adam(parameters: list[Tensor]) -> torch.optim.Optimizer:
            tables, others = ([p for p in parameters if (p.ndim == 2) == wanted] for wanted in (True, False))
            groups: list[dict[str, Any]] = [{"params": tables}, {"params": others, "lr": _HEAD_SHARES[form] * rate}]
            return torch.optim.Adam(groups, lr=rate, betas=(0.9, 0.99), fused=True)

        super().__init__(task, layout, network, adam, rng)

    @property
    def gain(self) -> float:
        return BLIND_LOSSES[self.task.loss] - self.least_loss

    def is_near(self, rival: float) -> bool:
        return self.gain >= rival - _IN_THE_RACE[self.form] * abs(rival)

    def batches(self) -> Iterator[Batch]:
        pairs = self.task.training
        if self.views == "dealt":
            size = self._batch_size(self._n_words // len(pairs))
            dealt = chain.from_iterable(deal_batches(pairs, size, self.rng, self.task.device) for _ in count())
            return ((x, z, n * max(1, len(x) // (n * _GROUP))) for x, z, n in islice(dealt, self._n_steps))
        kinds = self._kinds or [self.views]
        return (self._cut(self.cutters[0], kinds[step % len(kinds)], self.rng) for step in range(self._n_steps))

    def penalty(self) -> Tensor:
        """A Dirichlet prior on how each word is shared among the components. It fades as the corpus grows."""
        return -self.prior / self._n_words * torch.stack([t.log_softmax(dim=1).sum() for t in self._tables()]).sum()

    def step(self) -> None:
        super().step()
        if isinstance(self.network, Mixture):
            logits = self.network.weight_logits.detach()
            logits.clamp_(min=logits.logsumexp(dim=0) + math.log(_LEAST_WEIGHT / len(logits)))
        elif isinstance(self.network, SoftCounts):
            self.network.keep_low_rank()

    def probe(self, rival: float) -> Self:
        """Trains until an epoch adds little, or too little to catch up with a `rival` gain."""
        (fewest, most), gain = _PROBE_EPOCHS, self.gain
        for epoch in range(min(most, (self.task.max_epochs + 1) // 2)):
            if epoch and epoch % 2 == 0:
                self._split_heaviest()
            self.epoch()
            added, gain = self.gain - gain, self.gain
            is_settled = epoch + 1 >= fewest and added <= _SETTLED * abs(gain)
            if is_settled or (3 * added < rival - gain and not self.is_near(rival)) or not self.epochs_left:
                break
        return self

    def tuned(self) -> Self:
        """Goes on to a mixture's full lengths, and then to a stronger or weaker prior, while that is a clear gain."""
        best = self
        if self.form == "mixture" and self.views == "short" and self.epochs_left >= 2 * _TRIAL_EPOCHS:
            best, full = self._trial(1, "short"), self._trial(1, "full")
            best = full if full.gain > best.gain + self.tolerance else best
        factors = [_PRIOR_FACTOR, 1 / _PRIOR_FACTOR] if self._n_words < _AMPLE_WORDS * self._n_weights else []
        while factors and best.epochs_left >= 2 * _TRIAL_EPOCHS:
            trials = {factor: best._trial(factor, best.views) for factor in (1, *factors)}
            chosen = min(trials, key=lambda factor: trials[factor].own_loss() + (factor != 1) * self.tolerance)
            best, factors = trials[chosen], [chosen] * (chosen != 1)
        return best

    def own_loss(self) -> float:
        """On held-out views like its own. Short ones tell two tables apart with less noise than long ones do."""
        if self.views == "dealt":
            return self.task.held_out_loss(self.averaged)
        cutter, rng = copy.deepcopy(self.cutters[1]), np.random.default_rng(0)  # the same views for every candidate
        return mean_loss(self.averaged, self.task.loss, (self._cut(cutter, self.views, rng, 512) for _ in range(16)))

    def finish(self) -> None:
        """The learning rate falls in a line to 0, over enough steps for their noise to be below that of the data."""
        (n_epochs, most), head_rate = _LAST_EPOCHS, self.optimiser.param_groups[1]["lr"]
        if self.start is None:
            self._step_words = np.clip(self._n_words // 16, _FEWEST_WORDS, _MOST_WORDS)
            for_data = _LAST_PASSES * self._n_words // (self._n_steps * self._step_words)
            n_epochs = np.clip(max(for_data, min(self._n_weights, self._n_words) // _MOST_WORDS), n_epochs, most)
        for left in range(min(n_epochs, self.epochs_left), 0, -1):
            # Where patience may run out first, the rate falls faster, so that training does not end at a high one.
            self.scale_rates(0.5 if 2 * self.stale_epochs >= self.task.patience else left / (left + 1))
            if self.epochs_left:
                self.epoch()
        if self.form == "counts" and self.views != "dealt":
            self._fit_head(head_rate)

    def start_from_counts(self, rng: np.random.Generator) -> Self:
        """Makes the start from the counts epoch 1, if it beats the untrained mixture."""
        assert isinstance(self.network, Mixture)
        task = self.task
        found = best_start(self.network, task.training, task.held_out_loss, len(task.held_out), rng)
        self.start, self.has_room, self.is_plain = found
        if self.start is not None:
            self.prior = self.tolerance = 0.0
            self.scale_rates(1 if task.learning_rate else _START_RATE / _TABLE_RATE)
            self.jump_to(self.start)
        return self

    def holds_a_document(self) -> bool:
        """Whether a component's likeliest rare words are those of one training document or view."""
        pairs = self.task.training
        if len(pairs) > _MANY_DOCUMENTS * self.layout.rank:
            return False
        rare = (pairs.docs > 0).sum(axis=0) < _MANY_DOCUMENTS
        views = [] if pairs.x is None else [pairs.x, pairs.docs - pairs.x]
        rows, words = sparse.vstack([pairs.docs, *views], format="csr")[:, rare].nonzero()
        sizes, states = np.bincount(rows), [self.best_state, self.start or {}, *self.checkpoints.values()]
        tables = (table.numpy()[rare] for state in states for table in state.values() if table.ndim == 2)
        places = (each.argsort().argsort() for table in tables for each in table.mean(axis=1) - table.T)
        # A document that has much of the vocabulary would match by chance.
        needed = np.where((sizes >= _FEWEST_READ) & (4 * sizes <= rare.sum()), _SHARE_READ * sizes, np.inf)
        return any((np.bincount(rows, place[words] < sizes[rows]) >= needed).any() for place in places)

    def _fit_head(self, rate: float) -> None:
        """With the table fixed, the other weights are fitted to long views, which they have met too seldom."""
        tables, others = self.optimiser.param_groups
        tables["lr"], others["lr"], self._kinds, self._step_words = 0.0, rate, _HEAD_VIEWS, 2 * self._step_words
        for scale in _HEAD_SCALES[: self.epochs_left]:
            self.scale_rates(scale)
            self.epoch()

    def _tables(self) -> list[Tensor]:
        return list(self.optimiser.param_groups[0]["params"])

    def _batch_size(self, n_words: int) -> int:
        """Long views get more words, since a step needs many pairs. The counts form costs much for each pair."""
        fewest = 16 if self.form == "counts" else 4
        return self.task.batch_size or _GROUP * max(4, self._step_words // np.clip(n_words, fewest, 64) // _GROUP)

    def _cut(self, cutter: Cutter, views: Views, rng: np.random.Generator, size: int | None = None) -> Batch:
        lengths = rng.choice(cutter.lengths)
        if views == "short":
            lengths = np.minimum(lengths, np.maximum(2, lengths // 5))
        elif views == "any":
            first = int((lengths.max() + 1) ** rng.random())
            lengths = [first, int((min(lengths.max(), lengths.sum() - first) + 1) ** rng.random())]
        size = size or self._batch_size(sum(lengths))
        words = cutter.cut(size, lengths[0], lengths[1], rng)
        x, z = (Bags.of_words(view, self.layout.vocab_size, self.task.device) for view in words)
        return x, z, max(1, size // (_FULL_GROUP if (self.form, views) == ("counts", "full") else _GROUP))

    def _trial(self, prior_factor: float, views: Views) -> Self:
        trial = copy.deepcopy(self, {id(self.task): self.task, id(self.cutters): self.cutters})
        trial.prior, trial.views = prior_factor * self.prior, views
        for _ in range(_TRIAL_EPOCHS):
            trial.epoch()
        return trial

    @torch.no_grad()
    def _split_heaviest(self) -> None:
        """Half of each of the heaviest components takes the place of a lightest. The prior undoes a needless split."""
        if isinstance(self.network, Mixture) and (n_splits := self.layout.rank // 8):
            logits = self.network.weight_logits
            light, heavy = logits.argsort()[:n_splits], logits.argsort()[-n_splits:]
            for table in self._tables():
                table[:, light] = table[:, heavy] + _SPLIT_NOISE * torch.randn_like(table[:, heavy])
            logits[heavy] -= math.log(2)
            logits[light] = logits[heavy]


def best_candidate(
    task: Task, forms: list[str], layouts: Sequence[Layout], may_cut: bool, may_start: bool, rng: np.random.Generator
) -> Candidate:
    """Trains the best candidate to the end. A start from the counts that leaves nothing to find saves the search."""
    cutters, for_start = [Cutter(pairs, rng) for pairs in (task.training, task.held_out)], rng.spawn(1)[0]
    enter = partial(Candidate, task, cutters=cutters, rng=rng)
    may_cut = may_cut and all(len(cutter.lengths) for cutter in cutters)
    entries: list[tuple[str, Views]] = [(form, "short") for form in forms if may_cut]
    if not (may_cut and (task.training.resplit or forms[0] == "counts")):
        entries.append((forms[0], "dealt"))
    starts = []
    if may_start and "mixture" in forms:
        starts.append(enter(layouts[0], "mixture", "dealt").start_from_counts(for_start))
    if starts and starts[0].is_plain:
        best = starts[0]
    else:
        best = _search(enter, entries, layouts, [each for each in starts if each.has_room])
        if starts and best.form == "mixture" and (rank := best.layout.rank) > layouts[0].rank:
            starts.append(enter(replace(layouts[0], rank=rank), "mixture", "dealt").start_from_counts(for_start))
        best = _leader([*(each for each in starts if each.start is not None), best])
    best = best.tuned() if best.start is None else best
    best.finish()
    return best


def _search(
    enter: Callable[..., Candidate], entries: list[tuple[str, Views]], layouts: Sequence[Layout], known: list[Candidate]
) -> Candidate:
    """Probes each form from random weights, and widens those that stay near the best while that helps.

    If a `known` candidate, whose rank is enough, beats every probe, there is nothing to widen.
    """
    field = list(known)
    for form, views in entries:
        field.append(enter(layouts[0], form, views).probe(max((each.gain for each in field), default=-math.inf)))
    if (leader := _leader(field)) in known:
        return leader
    field = field[len(known) :]
    for narrower, layout in pairwise(layouts):
        for place, each in enumerate(field):
            if each.layout.rank == narrower.rank and _is_in_the_race(each, _leader(field)):
                wider = enter(layout, each.form, each.views).probe(-math.inf)
                field[place] = wider if wider.own_loss() < each.own_loss() - each.tolerance else each
    return _leader(field)


def _leader(field: list[Candidate]) -> Candidate:
    """The first candidate that none beats by more than luck would give."""
    return next(each for each in field if all(other.gain <= each.gain + other.tolerance for other in field))


def _is_in_the_race(candidate: Candidate, leader: Candidate) -> bool:
    return candidate is leader or (candidate.views != "dealt" and candidate.is_near(leader.gain))
