"""The probe that every method gets: l2 multinomial logistic regression, its strength by 3-fold cross-validation."""

import warnings
from typing import Any, TypeAlias

import numpy as np
import sklearn
from scipy import sparse
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression

from topicsim.data import Floats, Ints

Features: TypeAlias = Any  # a dense or a sparse matrix, a row per document

_FOLDS = 3
_INVERSE_STRENGTHS = 4.0 ** np.arange(-2, 7)
_PATIENCE = 2
# Before 1.9, scikit-learn's newton-cg can raise on float32, which is otherwise the quicker.
_TAKES_FLOAT32 = tuple(map(int, sklearn.__version__.split(".")[:2])) >= (1, 9)


def predict(labelled: Features, labels: Ints, test: Features) -> Ints:
    """The classes of the test rows. Nothing is learned from those rows."""
    labelled, test = _rescaled(labelled if _TAKES_FLOAT32 else labelled.astype(np.float64), test)
    with warnings.catch_warnings():
        # In float32 the line search can stall at the optimum; and few labels look like a regression to scikit-learn.
        warnings.filterwarnings("ignore", message=".*(line search|Line Search|Rounding errors|unique classes)")
        model = _model().set_params(C=_cross_validate(labelled, labels)).fit(labelled, labels)
    return np.asarray(model.predict(test))


def _model() -> Any:
    return LogisticRegression(solver="newton-cg", tol=3e-5, warm_start=True)


def _rescaled(labelled: Features, test: Features) -> tuple[Features, Features]:
    """One scale for all columns, so that one grid of strengths suits every method and keeps its geometry."""
    if sparse.issparse(labelled):
        seen = np.union1d(labelled.indices, [0])  # the other columns would get no weight
        labelled, test = labelled[:, seen].astype(np.float64), test[:, seen]
        variance = labelled.power(2).sum() / labelled.shape[0] - np.square(labelled.mean(axis=0)).sum()
    else:
        centre = labelled.mean(axis=0)
        labelled, test = labelled - centre, test - centre
        variance = np.square(labelled).sum() / len(labelled)
    scale = float(variance) ** -0.5 if variance > 0 else 1.0
    return labelled * scale, test * scale


def _cross_validate(features: Features, labels: Ints) -> float:
    """Weakens the penalty until the held-out loss has stopped falling."""
    fold_of = np.argsort(np.argsort(labels, kind="stable")) % _FOLDS
    folds = []
    for fold in range(_FOLDS):
        fitted = np.flatnonzero(fold_of != fold)
        held_out = np.flatnonzero((fold_of == fold) & np.isin(labels, labels[fitted]))
        if len(held_out) and len(set(labels[fitted])) > 1:
            folds.append((_model(), features[fitted], labels[fitted], features[held_out], labels[held_out]))
    if not folds:
        return 1.0
    losses: list[float] = []
    for inverse_strength in _INVERSE_STRENGTHS:
        scored = []
        for model, x, y, held_x, held_y in folds:
            scores = model.set_params(C=inverse_strength).fit(x, y).decision_function(held_x)
            scores = np.c_[np.zeros(len(scores)), scores] if scores.ndim == 1 else scores
            scored.append((scores, np.searchsorted(model.classes_, held_y)))
        losses.append(_calibrated_loss(scored))
        if len(losses) - 1 - np.argmin(losses) >= _PATIENCE:
            break
    return float(_INVERSE_STRENGTHS[np.argmin(losses)])


def _calibrated_loss(scored: list[tuple[Floats, Ints]]) -> float:
    """Log loss at the best temperature: like accuracy it ignores the scores' scale, and it is far less noisy."""

    def loss(log_scale: float) -> float:
        return -sum(float(log_softmax(s * np.exp(log_scale), axis=1)[np.arange(len(y)), y].sum()) for s, y in scored)

    return float(minimize_scalar(loss, bounds=(-3, 5), method="bounded", options={"xatol": 0.02}).fun)
