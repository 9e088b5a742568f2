import json
import os
import re
import subprocess
import sys
from importlib import metadata

import pandas as pd
import pytest

import topicsim
import verify
from verify.claims import IN_WORDS


def without_progress(err):
    """On a busy machine anything may take two seconds."""
    return [line for line in err.splitlines() if not re.match(r"\[\d+ s\] ", line)]


def test_json_is_all_that_is_printed(command):
    status, out, err = command("run information information-printed --quick --json")
    assert (status, without_progress(err)) == (0, [])
    cases = [case for name in ("information", "information-printed") for case in verify.CLAIMS[name].cases]
    assert [(r["claim"], r["twin"]) for r in json.loads(out)] == [(case.claim, case.twin) for case in cases]
    assert {(r["verdict"], r["expected"]) for r in json.loads(out)} >= {("holds",) * 2, ("violated",) * 2}


def test_workers_give_the_same_results_in_the_same_order(command):
    alone, shared = (command(f"run factorisation moments cca --json --jobs {jobs}")[1] for jobs in (1, 2))
    outline = [[(r["claim"], r["model"], r["twin"], r["verdict"]) for r in json.loads(out)] for out in (alone, shared)]
    assert outline[0] == outline[1]
    assert len(outline[0]) > 20


def test_list_fits_a_screen_and_has_every_claim_in_words(command):
    status, out, _ = command("list")
    assert set(IN_WORDS) == set(verify.CLAIMS)
    assert status == 0
    assert len(out.splitlines()) <= len(verify.CLAIMS) + 5
    assert max(map(len, out.splitlines())) <= 100
    assert all(re.search(rf"^{name} +{re.escape(words)}", out, re.MULTILINE) for name, words in IN_WORDS.items())


@pytest.mark.parametrize("claim", verify.CLAIMS.values(), ids=verify.CLAIMS)
def test_list_describes_one_claim(command, claim):
    out = " ".join(command(f"list {claim.name}")[1].split())
    texts = [claim.statement, claim.source, claim.assumptions, *claim.twins.values()]
    assert all(text in out for text in [*texts, *(f"{name}=" for name in claim.settings)])


def test_help_and_a_wrong_setting_lead_to_the_settings():
    assert "factorisation: n_landmarks=64, n_docs=100" in verify.check.__doc__
    with pytest.raises(ValueError, match="no setting 'landmarks'; it has n_landmarks=64, n_docs=100"):
        verify.check("factorisation", topicsim.with_redundancy(0.1), landmarks=4)


def test_version(command):
    assert command("--version") == (0, f"topic-verify {metadata.version('topic-verify')}\n", "")


def test_figures_writes_pictures_beside_their_data(command, tmp_path, thumbnails):
    assert command("figures spectrum examples --jobs 2 --out f")[0] == 0
    assert pd.read_csv(tmp_path / "f" / "spectrum.csv")["singular_value"].min() > 0
    assert (tmp_path / "f" / "examples.png").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "f" / "examples.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run nonsense", "no claim 'nonsense'"),
        ("run --seed -1", "--seed"),
        ("run --task nonsense", "single-20"),
        ("run --task single-toy --model m.json", "not both"),
        ("list nonsense", "no claim 'nonsense'"),
        ("run --jobs 0", "--jobs"),
        ("run --seed x", "--seed"),
        ("run --nonsense", "--nonsense"),
        ("figures nonsense", "a figure must be one of"),
        ("sweep --eps 0.1 --out s", "--n-landmarks"),
        ("sweep --eps 0.1;0.2 --n-landmarks 4 --out s", "--eps takes numbers"),
        ("sweep --eps nan --n-landmarks 4 --out s", "finite"),
        ("sweep --eps 0.1 --n-landmarks 4.5 --out s", "whole numbers"),
        ("sweep --eps 0.7 --n-landmarks 4 --out s", "reachable range"),
        ("sweep --eps 0.1 --n-landmarks 4", "--out"),
        ("sweep --eps 0.1 --n-landmarks 4 --lengths 4,8 --out s", "--lengths takes pairs such as 4x4"),
        ("sweep --eps 0.1 --n-landmarks 4 --seeds 2 --seed 1 --out s", "not both"),
        ("sweep --eps 0.1 --n-landmarks 4 --jobs 2 --scheduler 127.0.0.1:1 --out s", "not both"),
        ("sweep absent.toml --out s", "absent.toml: cannot be read: No such file"),
        ("report absent", "give the --out folder"),
    ],
)
def test_bad_input_is_one_line_and_status_2(command, line, message):
    status, out, err = command(line)
    assert (status, out, len(without_progress(err))) == (2, "", 1)
    assert message in err


OWN_CLAIM = """
import verify

log = open("log.txt", "w")
log.write("loaded")
claim = verify.inequality("risk(μ) ≤ 4ε", constant=4)(lambda q: (q.surrogate_risk, 4 * q.eps))
"""


def test_a_real_process_survives_a_legacy_encoding_and_writes_open_files_at_exit(tmp_path):
    (tmp_path / "mine.py").write_text(OWN_CLAIM, encoding="utf-8")
    line = [sys.executable, "-m", "verify", "prove", "mine:claim"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run(line, capture_output=True, cwd=tmp_path, env=environment, check=True)
    assert "4ε" in done.stdout.decode()
    assert (tmp_path / "log.txt").read_text() == "loaded"


def test_the_suite_runs_from_another_folder(tmp_path):
    arguments = ["--pyargs", "verify", "--strict-markers", "-m", "not slow", "-k", "factorisation or checkpoints"]
    done = subprocess.run([sys.executable, "-m", "pytest", *arguments], capture_output=True, cwd=tmp_path)
    assert b" 13 passed" in done.stdout
    assert done.returncode == 0


def test_list_tells_the_proved_bounds_from_the_checked(command):
    assert "for every distribution: redundancy (surrogate, lemma-1, sum," in command("list")[1]
    out = command("list redundancy")[1]
    assert "surrogate: risk(μ) ≤ 4ε (proved for every distribution)" in out
    assert "headline: E[best linear risk] ≤ 4ε + σ²/M (proved from these lemmas: best_readout, plug_in)" in " ".join(
        out.split()
    )
    assert "(only checked)" in command("list information")[1]
