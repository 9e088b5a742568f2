import warnings

import pytest
from sklearn.exceptions import ConvergenceWarning


@pytest.fixture(autouse=True)
def _most_critics_here_train_too_briefly_to_learn():
    warnings.filterwarnings("ignore", "training diverged or found nothing", ConvergenceWarning)
