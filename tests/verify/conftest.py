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
    """No figure is rendered, since that takes longer than the small computations behind it."""
    monkeypatch.setattr("verify.sweeps.sweep._save_plot", lambda folder: None)
    monkeypatch.setattr("verify.output.style.save", lambda figure, stem: None)
    monkeypatch.setattr("verify.reports.formats._inline", lambda figure: "")


@pytest.fixture
def write(tmp_path):
    def write(name, contents):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return path

    return write
