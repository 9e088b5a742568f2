"""Registers the suite's marker here, since an installed package has no pyproject.toml beside it."""

import pytest


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "slow: trains a critic, or has the papers' size")
