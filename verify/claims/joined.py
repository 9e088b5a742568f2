"""g* from `log_prob` on joined documents: a deliberate second route, which shares no step with `log_odds`."""

import numpy as np

from topicsim import TopicModel
from topicsim.data import Counts, Floats, chunks
from topicsim.logspace import to_odds
from topicsim.streams import stream

_DOCS_AT_ONCE = 2**16


def joined_log_prob(model: TopicModel, x: Counts, z: Counts) -> Floats:
    """log P(x z) for all pairs."""
    # Many pairs join into one bag. A hash that is linear in the counts finds them without forming each.
    codes = stream(0, "hash").integers(2**64, size=model.vocab_size, dtype=np.uint64)
    keys = np.add.outer(x.astype(np.uint64) @ codes, z.astype(np.uint64) @ codes)
    _, first, bag = np.unique(keys.ravel(), return_index=True, return_inverse=True)
    rows, columns = np.divmod(first, z.shape[0])
    logs = np.concatenate(
        [model.log_prob(x[rows[part]] + z[columns[part]]) for part in chunks(len(rows), _DOCS_AT_ONCE)]
    )
    return np.asarray(logs[bag].reshape(keys.shape))


def joined_odds(model: TopicModel, x: Counts, z: Counts) -> Floats:
    return to_odds(joined_log_prob(model, x, z) - model.log_prob(x)[:, None] - model.log_prob(z))
