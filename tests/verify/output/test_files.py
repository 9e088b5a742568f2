import errno
import os
from pathlib import Path

import pytest

import verify
from verify.output.files import prepare_folder, prepare_results_folder, write_bytes
from verify.sweeps.grid import read_axes


def test_a_folder_that_refuses_a_file_is_asked_once(tmp_path, monkeypatch):
    assert not list(prepare_folder(tmp_path / "new").iterdir())
    asked = []

    def refuse(path, **_):
        asked.append(path)
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(Path, "touch", refuse)
    with pytest.raises(ValueError, match=r"cannot write into the folder .*: Permission denied"):
        prepare_folder(tmp_path)
    assert len(asked) == 1


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_file_system_without_locks_is_refused_only_where_a_lock_is_needed(tmp_path, monkeypatch, code):
    def no_locks(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", no_locks)
    with pytest.raises(ValueError, match=r"cannot lock .*; use another folder"):
        prepare_results_folder(tmp_path)
    write_bytes(prepare_folder(tmp_path) / "table.csv", b"whole")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"table.csv": b"whole"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_unicode_in_any_form(tmp_path, encoding):
    (tmp_path / "s.toml").write_text("# ε\neps = [0.1]\n", encoding)
    assert read_axes(tmp_path / "s.toml") == {"eps": [0.1]}


@pytest.mark.parametrize("read", [read_axes, verify.load_model])
def test_another_encoding_names_the_line_and_the_way_out(tmp_path, read):
    (tmp_path / "f.toml").write_text("\n# café\n", "cp1252")
    with pytest.raises(ValueError, match="line 2 is not UTF-8 text: save the file as UTF-8"):
        read(tmp_path / "f.toml")
