"""A trained network's scores for count matrices, normalised where its loss leaves them free."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from contrastive.bags import Bags
from contrastive.networks import Mixture, Network, TwoSided, UserModule
from contrastive.torch_state import own_torch_state
from topicsim.data import Counts, Floats, chunks
from topicsim.streams import derive_seed

NO_EMBEDDING = "architecture: only mixture and towers have a direct embedding; use LandmarkEmbedding"
POOLED = "pooled_reference"
_CHUNK = 1024


class Scorer:
    """Given `reference` views z′, each score has log mean exp score(x, z′) taken off, unless it is asked for raw.

    A mixture's odds are linear in b(z), so one mean code, `pooled`, stands for all the views and may be given instead.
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
        return {} if self._pooled is None else {POOLED: self._pooled.cpu()}

    @contextmanager
    def scoring(self) -> Iterator[None]:
        """Our own torch state, without gradients. A user's module may draw random numbers even here."""
        seed = derive_seed(0, "scoring") if isinstance(self.network, UserModule) else None
        with own_torch_state(seed, self.device), torch.no_grad():
            yield

    def all_pairs(self, x: Counts, z: Counts, raw: bool = False) -> Floats:
        result = np.empty((x.shape[0], z.shape[0]))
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

    def embed(self, x: Counts, rank: int) -> Floats:
        network, pooled = self.network, self._pooled
        if not isinstance(network, TwoSided):
            raise ValueError(NO_EMBEDDING)
        if pooled is None:
            return self._by_rows(network.embed, (rank,), x)
        # The normalised critic is a mixture too, with these factors. It is not linear in the raw ones.
        return self._by_rows(lambda x: torch.softmax(network.encode_x(x) + pooled, dim=1), (rank,), x)

    def embed_z(self, z: Counts, rank: int) -> Floats:
        network = self.network
        if not isinstance(network, TwoSided):
            raise ValueError(NO_EMBEDDING)
        codes = self._by_rows(network.encode_z, (rank,), z)
        if not isinstance(network, Mixture):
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
