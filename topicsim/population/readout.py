"""Weighted least squares that does not fit round-off."""

from collections.abc import Iterable, Iterator
from tempfile import SpooledTemporaryFile
from typing import Any, NamedTuple

import numpy as np

from topicsim.data import Floats, chunks
from topicsim.display import Displayed

# The most features that a fit holds at once, over all its rows: 512 MiB of them.
MOST_FEATURES = 2**26
_ENTRIES_IN_A_BLOCK = 2**20
_BYTES_IN_MEMORY = 2**26


class _Fit(NamedTuple):
    risk: float
    weights: Floats
    rank: int


class LinearFit(Displayed, _Fit):
    """The best linear readout w·features, with no intercept. It unpacks as a tuple of its attributes.

    Attributes
    ----------
    risk : float
        E[(w·features − f)²].
    weights : array of shape (n_features,)
        w.
    rank : int
        The number of directions of the features that lie above their round-off.
    """

    def __str__(self) -> str:
        return f"{self._summary()}\nweights: {self.weights}"

    def _summary(self) -> str:
        return f"risk {self.risk:.6g}, from {len(self.weights)} features of rank {self.rank}."

    def _rows(self) -> list[dict[str, Any]]:
        return [{"feature": feature, "weight": weight} for feature, weight in enumerate(self.weights)]


class Precision(NamedTuple):
    """A feature's error is at most `relative` times its size. For one `in_logs`, it is that times 1 + its size.

    So the logarithm of odds that are 1, as against a word that all topics use alike, is nothing but round-off.
    """

    relative: float
    in_logs: bool = False

    def scale(self, largest: Floats) -> Floats:
        """What to divide the columns by, so that the rank does not depend on each landmark's scale."""
        return np.where(largest > 0, largest + self.in_logs, 1.0)

    def noise(self, size: Any, scale: Floats) -> Any:
        """The most that errors move a singular value, where the scaled and weighted columns have the norm `size`.

        Directions under that are noise, and fitting them would beat the truth.
        """
        return self.relative * (size + np.linalg.norm(self.in_logs / scale, axis=-1))


def require_room_for_fit(n_rows: int, n_features: int, name: str) -> None:
    if n_rows * n_features > MOST_FEATURES:
        raise ValueError(
            f"{name} is too large: a fit of {n_features:,} features would hold them for {n_rows:,} views at once, "
            f"and the limit is {MOST_FEATURES:,} numbers"
        )


def row_blocks(n_rows: int, n_features: int) -> Iterator[slice]:
    """Blocks of a few megabytes. None is shorter than it is wide, since each is factored with a square of that size."""
    return chunks(n_rows, max(n_features, _ENTRIES_IN_A_BLOCK // max(n_features, 1)))


def triangle_of(rows: Floats) -> Floats:
    """R of their QR decomposition: a few rows that give every least-squares problem the same answer."""
    return np.asarray(np.linalg.qr(rows, mode="r"))


def solve(features: Floats, target: Floats, mass: Floats, ridge: float, precision: Precision) -> tuple[Floats, int]:
    """Minimise Σ mass·(features·w − target)² + ridge·‖w‖², and return w with the rank used."""
    root = np.sqrt(mass)
    matrix = root[:, None] * features
    scale = precision.scale(np.abs(matrix).max(axis=0, initial=0.0))
    left, singular, right = np.linalg.svd(matrix / scale, full_matrices=False)
    rank = int((singular > precision.noise(np.linalg.norm(singular), scale)).sum())
    projected = left[:, :rank].T @ (root * target)
    if ridge == 0:
        return right[:rank].T @ (projected / singular[:rank]) / scale, rank
    left, singular, right = np.linalg.svd(singular[:rank, None] * right[:rank] * scale, full_matrices=False)
    return right.T @ (singular / (singular**2 + ridge) * (left.T @ projected)), rank


def solve_each(features: Floats, targets: Floats, precision: Precision) -> Floats:
    """`solve` for a stack of problems, whose rows are already weighted. On small ones a call costs more than its SVD.

    `features` has the shape (problems, features, rows). A problem's weights must not depend on the others beside it, so
    every product is a stack of small ones.
    """
    scale = precision.scale(np.abs(features).max(axis=2))
    aims = np.broadcast_to(targets, (len(features), 1, len(targets)))
    triangles = triangle_of(np.hstack([features / scale[:, :, None], aims]).mT)[:, : scale.shape[1]]
    matrices, aims = np.split(triangles, [-1], axis=2)
    weights, full = np.empty((*scale.shape, 1)), np.zeros(len(scale), bool)
    sizes = np.linalg.norm(matrices, axis=(1, 2))
    noise = precision.noise(sizes, scale)
    if scale.shape[1] <= len(targets):  # where no direction would be dropped, there is no need of an SVD
        full = np.linalg.cond(matrices, "fro") < sizes / np.where(noise > 0, noise, np.inf)
        weights[full] = np.linalg.solve(matrices[full], aims[full])
    left, singular, right = np.linalg.svd(matrices[~full], full_matrices=False)
    kept = singular > noise[~full, None]
    projected = np.divide((aims[~full].mT @ left)[:, 0], singular, out=np.zeros_like(singular), where=kept)
    weights[~full] = right.mT @ projected[:, :, None]
    return np.asarray(weights[:, :, 0] / scale)


def fit_ridge_loo(
    blocks: Iterable[Floats], target: Floats, precision: Precision, mass: Floats, ridge: float = 0.0
) -> tuple[Floats, Floats, Floats]:
    """Fit a large sample of noiseless targets.

    `blocks` are the features, some rows at a time. Plain least squares can be far off on a view unlike any in the
    sample. So unless a `ridge` is given, each row is left out in turn to choose a penalty, which may be too small to
    matter. Directions under round-off are dropped.

    Returns weights near the best, the residuals of plain least squares, and those of each row when it is left out.
    """
    root, residuals = np.sqrt(mass), np.empty(len(target))
    aim, parts, largest = root * target, [slice(0)], np.zeros(1)
    # The second pass reads the blocks back, since features can cost far more to compute than to store.
    with SpooledTemporaryFile(_BYTES_IN_MEMORY) as spool:
        triangle: Floats = np.empty(0)
        for block in blocks:
            parts.append(rows := slice(parts[-1].stop, parts[-1].stop + len(block)))
            np.save(spool, weighted := root[rows, None] * block)
            largest = np.maximum(largest, np.abs(weighted).max(axis=0))
            stacked = np.block([[triangle.reshape(-1, block.shape[1] + 1)], [weighted, aim[rows, None]]])
            triangle = triangle_of(stacked)
        scale = precision.scale(largest)
        left, singular, right = np.linalg.svd(triangle[:, :-1] / scale, full_matrices=False)
        size = float(np.linalg.norm(singular))
        rank = int((singular > precision.noise(size, scale)).sum())
        singular, projected = singular[:rank, None], left[:, :rank].T @ triangle[:, -1]
        to_basis = (right[:rank] / singular / scale).T
        kept = singular**2 / (singular**2 + size**2 * np.logspace(-24, 0, 25))
        fitted, left_out = kept * projected[:, None], np.empty((len(aim), kept.shape[1]))
        spool.seek(0)
        for rows in parts[1:]:
            basis = np.load(spool) @ to_basis
            left_out[rows] = (aim[rows, None] - basis @ fitted) / np.maximum(1 - basis**2 @ kept, 1e-12)
            residuals[rows] = aim[rows] - basis @ projected
    penalty = np.argmin((left_out**2).sum(axis=0))
    if ridge:
        weights, _ = solve(triangle[:, :-1], triangle[:, -1], np.ones(len(triangle)), ridge, precision)
    else:
        weights = to_basis @ fitted[:, penalty]
    root[root == 0] = np.inf
    return weights, residuals / root, left_out[:, penalty] / root
