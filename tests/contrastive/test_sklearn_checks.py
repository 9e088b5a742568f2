"""scikit-learn's own checks, on every estimator."""

import contextlib

import numpy as np
import pytest
from sklearn.utils import estimator_checks

from contrastive import ContrastiveEmbedding, LandmarkEmbedding, OddsEstimator
from verify import TextEmbedding

pytestmark = [pytest.mark.filterwarnings("ignore::UserWarning"), pytest.mark.usefixtures("brief_start")]

# These want bad input refused in scikit-learn's own words. Ours speak of documents, so only the refusal is required.
WORDING = {
    "check_complex_data",
    "check_estimators_empty_data_messages",
    "check_fit2d_1feature",
    "check_fit2d_1sample",
    "check_fit2d_predict1d",
    "check_n_features_in_after_fitting",
    "check_positive_only_tag_during_fit",
}
FOR_ALL = {
    "check_dtype_object": "it wants a TypeError for a matrix that holds a dict, and all bad input is a ValueError"
}
CANNOT_APPLY = {
    "Odds": FOR_ALL | {"check_fit_score_takes_y": "the second argument is the second view, and is called z"},
    "Documents": FOR_ALL,
    "Landmarks": FOR_ALL
    | {
        "check_estimators_empty_data_messages": "nothing is fitted, so no documents are needed",
        "check_n_features_in": "the landmarks fix the vocabulary before `fit`",
    },
}
NOT_RUN_BY_DEFAULT = [
    estimator_checks.check_set_output_transform,
    estimator_checks.check_set_output_transform_pandas,
    estimator_checks.check_global_output_transform_pandas,
    estimator_checks.check_transformer_get_feature_names_out,
]


class WholeNumbers:
    """The checks draw fractions, which are not counts. This tag has them rounded."""

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True
        return tags


class Odds(WholeNumbers, OddsEstimator):
    pass


class Documents(WholeNumbers, ContrastiveEmbedding):
    pass


class Landmarks(WholeNumbers, LandmarkEmbedding):
    pass


class SharedWords:
    def log_odds(self, x, z):
        return (x @ z.T).toarray() / 100


def with_the_vocabulary_of(check):
    """Landmarks as wide as the first matrix that this check fits on."""
    shapes = []

    class Watcher(Landmarks):
        def fit(self, x, y=None):
            shapes.append(x.shape if hasattr(x, "shape") else np.asarray(x).shape)
            raise InterruptedError

        transform = fit

    with contextlib.suppress(Exception):
        check(Watcher(SharedWords(), np.eye(3)))
    return Landmarks(SharedWords(), np.eye(max(1, shapes[0][-1]) if shapes else 3))


def cases():
    for estimator in (Odds(rank=2, max_epochs=2), Documents(4, width=4, epochs=1), Landmarks(SharedWords(), np.eye(3))):
        kind = type(estimator).__name__
        found = [(check.func.__name__, check) for _, check in estimator_checks.estimator_checks_generator(estimator)]
        found += [(check.__name__, lambda e, check=check, kind=kind: check(kind, e)) for check in NOT_RUN_BY_DEFAULT]
        for name, check in found:
            reason = CANNOT_APPLY[kind].get(name)
            marks = [pytest.mark.xfail(reason=reason, strict=True)] if reason else []
            yield pytest.param(estimator, name, check, id=f"{kind}-{name}", marks=marks)


@pytest.mark.parametrize(("estimator", "name", "check"), list(cases()))
def test_an_estimator_of_counts(estimator, name, check):
    try:
        check(with_the_vocabulary_of(check) if isinstance(estimator, Landmarks) else estimator)
    except AssertionError as failure:
        if not (name in WORDING and isinstance(failure.__cause__, ValueError)):
            raise
    except TypeError as failure:
        if name != "check_positive_only_tag_during_fit" or "ufunc 'subtract'" not in str(failure):
            raise
        pytest.skip("in scikit-learn 1.6 this check fails on whole numbers, before it calls the estimator")


@pytest.mark.parametrize(
    "name",
    [
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_get_params_invariance",
        "check_mixin_order",
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_set_params",
        "check_valid_tag_types",
    ],
)
def test_the_estimator_of_texts(name):
    """The other checks fit on numbers, so scikit-learn runs none of them on an estimator of texts."""
    getattr(estimator_checks, name)("TextEmbedding", TextEmbedding())
