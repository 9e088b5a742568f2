import sys

import pytest

from verify import cli


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Runs a command line in an empty folder, and returns its status, output and errors."""

    def call(line, *paths):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", ["topic-verify", *line.split(), *map(str, paths)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code, *capsys.readouterr()

    return call


@pytest.fixture
def no_plots(monkeypatch):
    """Drawing takes longer than a small sweep does."""
    monkeypatch.setattr("verify.sweeps.sweep._save_plot", lambda folder: None)
