"""Past a limit the refusal is one line, and takes little memory."""

import gzip
import os
import subprocess
import sys

import pytest

from verify.corpora import limits, read_corpus

BANNER = "%%MatrixMarket matrix coordinate real general\n"
CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
from verify.cli import main
for path in sys.argv[1:]:
    sys.argv[1:] = ["inspect", path]
    try:
        main()
    except SystemExit as end:
        print(end.code)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory needs Linux")
def test_refusals_under_a_cap_of_two_gibibytes(write):
    huge = write("huge.txt", "")
    os.truncate(huge, 2**31)
    causes = {
        huge: "too many bytes",
        write("bomb.csv.gz", gzip.compress(b"a," * 2**21) * 5): "line 1 is too long",
        write("lines.txt.gz", gzip.compress(b"a b\n" * 2**22) * 2**7): "unpacks to too many bytes",
        write("blank.csv.gz", gzip.compress(b"a" + b"\n" * (limits.DOCUMENTS + 1))): "too many lines",
        write("entries.mtx", f"{BANNER}5 6 {10**12}\n1 1 1\n"): "too many entries declared",
        write("shape.mtx", f"{BANNER}{10**12} 6 1\n1 1 1\n"): "too many rows or columns declared",
        write("dense.mtx", BANNER.replace("coordinate", "array") + "1000000 1000000\n1\n"): "too many entries",
        write("docword.a.txt", f"{10**12}\n5\n1\n1 1 1\n"): "too many rows or columns declared",
        write("docword.b.txt", f"5\n{10**7}\n1\n1 1 1\n"): "too many words declared",
        write("id.dat", f"1 {10**12}:1\n"): "word id 1000000000000",
        write("count.dat", f"1 1:{10**12}\n"): "count 1000000000000",
        write("deep.jsonl", '{"text":' * 200 + "1" + "}" * 200): "too many levels",
        write("wide.csv", "a," * 10**5): "too many columns",
        write("long.txt", "a" * (limits.FIELD_CHARACTERS + 1)): "line 1 is too long",
    }
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run([sys.executable, "-c", CAPPED, *causes], capture_output=True, text=True, env=environment)
    assert done.stdout.split() == ["2"] * len(causes), done.stderr
    for line, cause in zip(done.stderr.splitlines(), causes.values(), strict=True):
        assert cause in line
        assert "limit" in line


@pytest.mark.parametrize(
    ("limit", "name", "contents", "cause"),
    [
        ("VOCABULARY", "c.txt", "a b c d", "too many different words"),
        ("DOCUMENTS", "c.txt", "a\nb\nc\nd\n", "too many lines"),
        ("DOCUMENT_WORDS", "c.dat", "2 0:2 1:2\n", "too many words in one document"),
        (
            "COLUMNS",
            "c.jsonl",
            '{"text": "a", "b": 1}\n{"text": "a", "c": 1, "d": 1}',
            "too many different keys by line 2",
        ),
        ("NESTING", "c.jsonl", '{"a": {"b": {"c": {"text": "a {{{{"}}}}', "too many levels of nested keys"),
    ],
)
def test_each_limit_is_the_most_that_passes(limit, name, contents, cause, read, monkeypatch):
    monkeypatch.setattr(limits, limit, 4)
    assert read(name, contents).counts.nnz
    monkeypatch.setattr(limits, limit, 3)
    with pytest.raises(ValueError, match=cause):
        read(name, contents)


def test_the_files_of_a_folder_count_together(write, tmp_path, monkeypatch):
    write("a/1.txt", "four")
    write("a/2.txt", "more")
    monkeypatch.setattr(limits, "FILE_BYTES", 7)
    with pytest.raises(ValueError, match="too many bytes"):
        read_corpus(tmp_path)


@pytest.mark.skipif(sys.platform != "linux", reason="it names a pipe by /dev/fd")
def test_a_pipe_has_a_files_limit(monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 10)
    reading, writing = os.pipe()
    with open(reading, "rb"), open(writing, "wb", buffering=0) as endless:
        endless.write(b"more than ten bytes")
        with pytest.raises(ValueError, match="too many bytes"):
            read_corpus(f"/dev/fd/{reading}")
