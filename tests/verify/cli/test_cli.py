import json
import os
import subprocess
import sys
from dataclasses import replace

import pandas as pd
import pytest

import verify
from verify import test_claims
from verify.checks.running import CASES


def test_run_prints_a_table_and_its_progress(command):
    status, out, err = command("run factorisation --details")
    assert status == 0
    assert "12 of 12 as expected: 9 holds, 3 violated" in out
    assert "σ_min" in out
    assert "[12/12]" in err


def test_json_is_all_that_is_printed(command):
    status, out, err = command("run error-transform --quick --json")
    assert (status, err) == (0, "")
    assert [(r["claim"], r["verdict"]) for r in json.loads(out)] == [
        ("error-transform", v) for v in ("holds", "violated", "violated")
    ] * 2


def test_workers_give_the_same_results_in_the_same_order(command):
    alone, shared = (command(f"run factorisation moments cca --json --jobs {jobs}")[1] for jobs in (1, 2))
    outline = [[(r["claim"], r["model"], r["twin"], r["verdict"]) for r in json.loads(out)] for out in (alone, shared)]
    assert outline[0] == outline[1]
    assert len(outline[0]) > 20


def test_the_printed_statements_are_refuted_as_expected(command):
    status, out, _ = command("run information-printed landmarks-printed landmark-law-printed")
    assert (status, out.count("(known false)")) == (0, 3)
    assert "5 of 5 as expected: 5 violated" in out


def test_an_unexpected_verdict_fails_with_both_sides(command, monkeypatch):
    broken = replace(next(case for case in CASES if case.twin == "1.5-eps"), expected="vacuous", why="said in error")
    monkeypatch.setattr("verify.cli.commands.CASES", [broken])
    status, out, _ = command("run")
    assert status == 1
    assert "violated, EXPECTED vacuous" in out
    with pytest.raises(pytest.fail.Exception, match=r"violated: risk\(μ\) ≤ 1.5ε: 0.85\d* ≤ 0.675"):
        test_claims.test_claim(broken)


def test_list_names_every_claim_and_twin(command):
    status, out, _ = command("list")
    assert status == 0
    assert all(claim.source in out and all(twin in out for twin in claim.twins) for claim in verify.CLAIMS.values())


def test_figures_writes_pictures_beside_their_data(command, tmp_path):
    assert command("figures factorisation --out f")[0] == 0
    assert pd.read_csv(tmp_path / "f" / "factorisation.csv")["relative_error"].max() < 1e-10
    assert (tmp_path / "f" / "factorisation.png").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "f" / "factorisation.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run nonsense", "no claim 'nonsense'"),
        ("run --seed -1", "--seed"),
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
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert message in err


def test_output_survives_a_legacy_encoding():
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run([sys.executable, "-m", "verify", "list"], capture_output=True, env=environment, check=True)
    assert "4ε" in done.stdout.decode()


def test_the_suite_runs_from_another_folder(tmp_path):
    arguments = ["--pyargs", "verify", "--strict-markers", "-m", "not slow", "-k", "factorisation or checkpoints"]
    done = subprocess.run([sys.executable, "-m", "pytest", *arguments], capture_output=True, cwd=tmp_path)
    assert b" 12 passed" in done.stdout
    assert done.returncode == 0
