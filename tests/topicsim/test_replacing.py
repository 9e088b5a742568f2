import subprocess
import sys

import pytest

from topicsim.replacing import replacing

KILLED = """
import os, pathlib, sys
from topicsim.replacing import replacing

with replacing(pathlib.Path(sys.argv[1])) as partial:
    partial.write_text("half")
    os._exit(9)
"""


def write(path, text):
    with replacing(path) as partial:
        partial.write_text(text)


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_the_next_writer_into_a_folder_removes_what_a_killed_one_left(tmp_path):
    write(tmp_path / "a.png", "first")
    assert subprocess.run([sys.executable, "-c", KILLED, tmp_path / "a.png"], check=False).returncode == 9
    assert "half" in contents(tmp_path).values()
    write(tmp_path / "b.png", "second")
    assert contents(tmp_path) == {"a.png": "first", "b.png": "second"}


@pytest.mark.parametrize("middle", ["0f" * 16, "4321"])
def test_what_an_earlier_release_left_is_removed_and_another_programs_file_is_not(tmp_path, middle):
    theirs = {f"film.{middle}.partial": "theirs", "a.png.partial": "theirs"}
    for name, text in (theirs | {f"a.png.{middle}.partial": "half"}).items():
        (tmp_path / name).write_text(text)
    write(tmp_path / "a.png", "whole")
    assert contents(tmp_path) == theirs | {"a.png": "whole"}


def test_a_writer_that_is_still_at_work_is_left_alone(tmp_path):
    with replacing(tmp_path / "a.png") as partial:
        partial.write_text("slow")
        write(tmp_path / "a.png", "quick")
    assert contents(tmp_path) == {"a.png": "slow"}
