import json
import os
import re
from dataclasses import replace

import numpy as np
import pytest

import verify
from verify import suite, test_claims
from verify.cli import run_summary
from verify.core.result import Part, Result, Verdict
from verify.suite import CASES


def test_the_summary_shows_both_sides_and_counts_a_refuted_twin_as_a_success(command):
    status, out, _ = command("run factorisation")
    assert status == 0
    assert re.search(r"factorisation +holds +The embedding.*\n +lda: φ\*.*: \S+ . \S+\n", out)
    assert out.endswith("\nthe claim came out as expected; the false twin was caught\n")
    assert "violated" not in out


def test_the_whole_catalogue_fits_one_screen(capsys):
    def foreseen(case):
        claim = verify.CLAIMS[case.claim]
        verdict = case.expected or (Verdict.VIOLATED if case.twin or claim.repaired_by else Verdict.HOLDS)
        part = Part("risk ≤ bound", "bound", verdict, 0.25, "≤", 0.5, (0.2, 0.3), 0.25)
        return Result(case.claim, case.model, (part,), expected=verdict, twin=case.twin)

    run_summary.print_on_cases(list(map(foreseen, reversed(CASES))), [], details=False)
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) <= len(verify.CLAIMS) + 12
    assert max(map(len, lines)) <= 100
    central = ["factorisation", "redundancy", "short-landmarks", "error-transform"]
    assert [line.split()[0] for line in lines[1:9:2]] == central
    assert all("0.25 [0.2, 0.3] ≤ 0.5" in line for line in lines[2:9:2])
    assert any("vacuous: the bound is true" in line for line in lines)
    n_twins = sum(len(claim.twins) for claim in verify.CLAIMS.values())
    assert lines[-1] == f"all {len(verify.CLAIMS)} claims came out as expected; all {n_twins} false twins were caught"


def test_the_cases_whose_sides_are_shown_exist():
    assert set(run_summary._CENTRAL.items()) <= {(case.claim, case.model) for case in CASES if not case.twin}


def test_details_mark_every_expected_violation(command):
    status, out, _ = command("run normalisation information-printed --quick --details")
    table = out[out.index("claim and model") :]
    assert status == 0
    assert table.count("violated") == table.count("violated, as expected") == 13
    assert "information-printed (known false)" in table
    assert "unequal classes scale the optimal odds" in out


def test_an_unexpected_verdict_fails_with_both_sides(command, monkeypatch):
    broken = replace(next(case for case in CASES if case.twin == "1.5-eps"), expected="vacuous", why="said in error")
    monkeypatch.setattr(suite, "CASES", [broken])
    status, out, _ = command("run")
    assert status == 1
    assert re.search(r"violated, EXPECTED vacuous\n +risk\(μ\) ≤ 1.5ε: 0.85\d* ≤ 0.675", out)
    assert "0 of 1 claim came out as expected" in out
    with pytest.raises(pytest.fail.Exception, match=r"violated: risk\(μ\) ≤ 1.5ε: 0.85\d* ≤ 0.675"):
        test_claims.test_claim(*suite.plan_cases([broken], 0, 1))


@pytest.mark.parametrize(
    ("problem", "jobs", "cause"),
    [
        (lambda: 1 / 0, 1, "ZeroDivisionError"),
        (lambda: np.linalg.inv([[0.0]]), 1, "Singular matrix"),
        (lambda: os._exit(9), 2, "its worker died"),
    ],
)
def test_a_fault_costs_its_own_case_alone(command, monkeypatch, tmp_path, problem, jobs, cause):
    sound = verify.CLAIMS["information-printed"].cases[0]
    broken = replace(verify.CLAIMS["cca"].cases[0], model="broken", problem=problem, trains=True)
    monkeypatch.setattr(suite, "CASES", [sound, broken, replace(sound, trains=True)])  # the last two share a worker
    status, out, err = command(f"run --jobs {jobs} --out r")
    assert status == 1
    assert re.search(r"cca +FAILED", out)
    assert out.endswith("1 of 2 claims came out as expected; 1 case failed to run\n")
    assert f"error: cca broken: {cause}" in err
    stored = json.loads((tmp_path / "r" / "run.json").read_text("utf-8"))
    assert (len(stored["results"]), len(stored["errors"])) == (2, 1)


def test_sharing_a_problem_changes_no_result():
    cases = [case for case in CASES if case.claim in ("spectral", "cca", "transfer", "normalisation")]
    checks = suite.plan_cases(cases := [case for case in cases if not case.trains][::-2], seed=0, effort=1)
    assert len({check.batch for check in checks}) < len(cases)
    shared, _ = suite.run_checks(checks, jobs=1, progress=False)
    assert [result.to_dict() for result in shared] == [suite.run_case(case).to_dict() for case in cases]


def test_scale_runs_its_own_cases_and_shows_each_model(command, monkeypatch, tmp_path):
    toys = verify.CLAIMS["factorisation"].cases
    stand_ins = [replace(case, model=f"large {case.model}") for case in toys if case.model in ("single", "lda")]
    monkeypatch.setattr(suite, "SCALE_CASES", stand_ins)
    status, out, _ = command("run --scale --jobs 1 --out r")
    assert status == 0
    assert re.findall(r"^    (large \w+), holds: φ", out, flags=re.MULTILINE) == ["large single", "large lda"]
    stored = json.loads((tmp_path / "r" / "run.json").read_text("utf-8"))
    assert "--scale" in stored["command"]
    assert [result["model"] for result in stored["results"]] == [case.model for case in stand_ins]
    for line, cause in (("cca", "--scale has cases for factorisation, not cca"), ("--task lda-20", "leave it out")):
        status, _, err = command(f"run --scale {line}")
        assert status == 2
        assert cause in err


def test_a_named_task(command):
    status, out, _ = command("run factorisation anchors --task single-toy")
    assert status == 0
    assert out.startswith("On single-toy\n")
    assert "not-applicable: the prior needs mass" in out
    assert out.endswith("1 holds, 1 not-applicable; none violated unexpectedly\n")
