import warnings

import pytest
from sklearn.exceptions import ConvergenceWarning


@pytest.fixture(autouse=True)
def _most_critics_here_train_too_briefly_to_learn():
    warnings.filterwarnings("ignore", "training diverged or found nothing", ConvergenceWarning)


@pytest.fixture(scope="module")
def brief_start():
    """The mixture's start with one round of EM, for tests that do not ask how good the start is."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("contrastive.mixture.start._MAX_EM_ROUNDS", 1)
        yield
