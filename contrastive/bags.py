"""Count matrices as torch sees them."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from topicsim.data import Counts


@dataclass(frozen=True)
class Bags:
    """The rows of a sparse count matrix, on a device."""

    words: Tensor
    counts: Tensor
    offsets: Tensor
    vocab_size: int

    @classmethod
    def of(cls, docs: Counts, device: torch.device) -> "Bags":
        words, counts, offsets = (
            torch.as_tensor(array, dtype=torch.int64, device=device) for array in (docs.indices, docs.data, docs.indptr)
        )
        return cls(words, counts, offsets, docs.shape[1])

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, rows: slice) -> "Bags":
        offsets = self.offsets[rows.start : rows.stop + 1]
        entries = slice(int(offsets[0]), int(offsets[-1]))
        return Bags(self.words[entries], self.counts[entries], offsets - offsets[0], self.vocab_size)

    def dense(self, dtype: torch.dtype) -> Tensor:
        matrix = torch.zeros(len(self), self.vocab_size, dtype=dtype, device=self.words.device)
        matrix[torch.repeat_interleave(self.offsets.diff()), self.words] = self.counts.to(dtype)
        return matrix


class BagLinear(nn.Module):
    """A linear layer on counts that costs time only for the words present."""

    def __init__(self, vocab_size: int, width: int, bound: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(vocab_size, width).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(width).uniform_(-bound, bound))

    def forward(self, bags: Bags) -> Tensor:
        counts = bags.counts.to(self.weight.dtype)
        total = nn.functional.embedding_bag(
            bags.words,
            self.weight,
            bags.offsets,
            mode="sum",
            per_sample_weights=counts,
            include_last_offset=True,
        )
        return total + self.bias
