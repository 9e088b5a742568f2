"""g* from `log_prob` on joined documents: a route that shares no step with `log_odds`, and so with a table."""

import numpy as np

from topicsim import Table, TopicModel
from topicsim.data import Counts, Floats, chunks
from topicsim.odds import to_odds
from verify.judging import ROUNDOFF
from verify.subjects import Subject

_DOCS_AT_ONCE = 2**16


def joined_odds(model: TopicModel, x: Counts, z: Counts) -> Floats:
    """P(x z)/(P(x)P(z)) for all pairs."""
    # Many pairs join into one bag. A hash that is linear in the counts finds them without forming each.
    codes = np.random.default_rng(0).integers(2**64, size=model.vocab_size, dtype=np.uint64)
    keys = np.add.outer(x.astype(np.uint64) @ codes, z.astype(np.uint64) @ codes)
    _, first, bag = np.unique(keys.ravel(), return_index=True, return_inverse=True)
    rows, columns = np.divmod(first, z.shape[0])
    logs = np.concatenate(
        [model.log_prob(x[rows[part]] + z[columns[part]]) for part in chunks(len(rows), _DOCS_AT_ONCE)]
    )
    return to_odds(logs[bag].reshape(keys.shape) - model.log_prob(x)[:, None] - model.log_prob(z))


def relative_roundoff(subject: Subject, table: Table) -> float:
    """The relative error of a table's entries. That of log P grows with its size, and exp makes it relative."""
    if isinstance(subject, Table):
        return ROUNDOFF
    return roundoff_of(subject.model, table.x_views, table.z_views)


def roundoff_of(model: TopicModel, x: Counts, z: Counts) -> float:
    largest_log = sum(float(np.abs(model.log_prob(views)).max()) for views in (x, z))
    return ROUNDOFF * max(1.0, largest_log)
