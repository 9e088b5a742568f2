import json
import subprocess
import sys

import pytest

from tests.verify.corpora.samples import BAGS, CSV, WORDS
from verify.corpora.corpus import FORMATS


def test_json_is_all_that_is_printed(command, write):
    status, out, err = command("inspect --json", write("c.csv", f"{CSV},the\nsport,\n"))
    found = json.loads(out)
    assert (status, err) == (0, "")
    assert (found["documents"], found["vocabulary"], found["classes"]) == (8, len(WORDS), 2)
    assert found["tokens"] == sum(bag.total() for bag in BAGS) + 1
    assert found["class_sizes"] == {"business": 3, "sport": 4}
    assert (found["unlabelled"], found["empty"], found["one_word"]) == (1, 1, 1)


def test_the_choices_are_printed_and_flags_change_them(command, write):
    path = write("c.csv", CSV.replace("sport", "\x1b[31msport"))
    out = command("inspect", path)[1]
    assert "text: 'text'; label: 'label'" in out
    assert "\x1b" not in out
    out = command("inspect --no-header --text 1,2 --separator comma", path)[1]
    assert "documents   7" in out
    assert "text: column 1 + column 2; label: none" in out


def test_bad_input_is_one_line(command, write):
    path = write("c.txt", b"caf\x81\x8d\n")
    status, out, err = command("inspect --encoding UTF-8", path)
    assert (status, out) == (2, "")
    assert err.startswith(f"error: {path}: line 1 is not UTF-8 text (byte 0x81): mend it")
    assert err.count("\n") == 1


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a file's name is always text")
def test_an_error_about_a_file_whose_name_is_not_utf8_is_one_line():
    done = subprocess.run([sys.executable, "-m", "verify", "inspect", b"caf\xe9.csv"], capture_output=True)
    assert (done.returncode, done.stderr[:10], done.stderr.count(b"\n")) == (2, b"error: caf", 1)


def test_the_help_names_every_format(command):
    shown = "".join(command("inspect --help")[1].split())
    assert [name for name in FORMATS if name not in shown] == []
