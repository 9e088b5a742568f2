import os
from pathlib import Path

import pytest

from verify.corpora import read_corpus


@pytest.fixture
def read(write):
    return lambda name, contents, **options: read_corpus(write(name, contents), **options)


@pytest.fixture
def data():
    if "TOPIC_VERIFY_DATA" not in os.environ:
        pytest.skip("TOPIC_VERIFY_DATA does not name a folder with the real corpora")
    return Path(os.environ["TOPIC_VERIFY_DATA"])
