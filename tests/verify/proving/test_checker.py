import ast
import copy
import json
import operator
import os
import re
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import pytest
import sympy

import verify
from verify.proving import checker
from verify.proving.signs import RHO, Inequality, ProofCase, W, certificate, negative_points, polynomial
from verify.proving.tracing import trace

STORED = sorted((Path(__file__).parents[2] / "formats").glob("certificate-*/*.json"))


def stored(name):
    return json.loads(STORED[0].with_name(f"redundancy-{name}.json").read_text())


def test_it_runs_alone_and_imports_nothing_of_ours():
    tree = ast.parse(Path(checker.__file__).read_text("utf-8"))
    imported = {node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}
    imported |= {name.name for node in ast.walk(tree) if isinstance(node, ast.Import) for name in node.names}
    assert imported - sys.stdlib_module_names == {"sympy"}
    line = [sys.executable, "-IX", "utf8", checker.__file__, STORED[-1]]
    run = subprocess.run([*line, "best_linear_risk <= landmark_variance/n_landmarks + 4*eps"], capture_output=True)
    assert run.stdout.startswith(b"proved for every distribution")
    assert run.stdout.split(b"from these lemmas: ")[1].split() == b"best_readout, plug_in It matches the claim.".split()
    run = subprocess.run([*line, "best_linear_risk <= 4*eps"], capture_output=True)
    assert (run.returncode, run.stdout, b"does not match" in run.stderr) == (1, b"", True)


def tampered(value):
    """Each way to change or drop one entry."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            shorter = copy.copy(value)
            del shorter[key]
            yield shorter
            for entry in tampered(value[key]):
                changed = copy.copy(value)
                changed[key] = entry
                yield changed
    else:
        yield value + 1 if isinstance(value, int) else str(Fraction(value) + Fraction(1, 7))
        yield None


def test_every_change_to_a_certificate_is_rejected():
    whole = stored("surrogate")
    assert verify.check_certificate(whole).endswith("≤ 4·ε")
    for changed in [*tampered(whole), None, [], whole | {"statement": "risk(μ) ≤ ε"}]:
        with pytest.raises(ValueError, match="rejected"):
            verify.check_certificate(changed)


@pytest.mark.parametrize(
    ("sides", "spans", "t", "complaint"),
    [
        (lambda q: (q.surrogate_risk, 1.99 * q.eps), [(0, 1)], "1/2", "can be negative"),
        (lambda q: (q.mean_square(q.f_x - q.f_z), 3.999999 * q.eps), [(0, 1)], "1/2", "can be negative"),
        (lambda q: (q.label_mean**2, q.label_variance), [(0, 1)], "1", "can be negative"),
        (lambda q: (q.eps, q.eps_x), [(0, 1)], "1", "smaller side"),
        (lambda q: (3 * q.eps_x, q.eps + 2 * q.eps_z), [(0, 1)], "3", "from 0 to 1"),
        (lambda q: (q.surrogate_risk, 4 * (q.eps_x * q.eps_z) ** 0.5), [(0, 1)], "1", "can be negative"),
        # True at some w, and so not proved.
        (lambda q: (q.surrogate_risk, 4 * (q.eps_x * q.eps_z) ** 0.5), [("2/5", "3/5")], "1", "leaves out"),
    ],
)
def test_a_consistent_certificate_of_a_false_bound_is_rejected(sides, spans, t, complaint):
    inequality, t = Inequality.of(trace(verify.inequality("")(sides).bounds[0])), Fraction(t)
    cases = [ProofCase(tuple(map(Fraction, span)), (t, t), inequality.slack(Fraction(1), t)) for span in spans]
    with pytest.raises(ValueError, match=complaint):
        verify.check_certificate(certificate(inequality, cases))


TINY = sympy.Rational(1, 10**30)


@pytest.mark.parametrize(
    ("expression", "never_negative"),
    [
        ((2 * RHO**2 - 1) ** 2, True),  # a double root is no change of sign
        ((2 * RHO**2 - 1) ** 2 - TINY, False),
        (-((2 * RHO - 1) ** 2), False),
        ((2 * RHO - 1) ** 3, False),
        (RHO * (1 - RHO) * W * (1 - W), True),
        (1 - RHO - TINY, False),
        ((3 * W - 1) ** 2 + (2 * RHO**2 - 1) ** 2, True),
        ((3 * W - 1) ** 2 + (2 * RHO**2 - 1) ** 2 - TINY, False),
        ((W - RHO) ** 2 * (W + RHO), True),
        (W * (W + RHO - TINY), False),
        (0, True),
    ],
)
def test_prover_and_checker_agree_on_signs(expression, never_negative):
    p = polynomial(expression)
    assert checker.never_negative(p, 0, 1) == never_negative
    points = list(negative_points(p))
    assert all(p.eval(point) < 0 for point in points)
    assert (not points) == never_negative


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_a_stored_certificate_still_checks(path):
    claim, bound = re.fullmatch("(redundancy|error-transform)-(.*)", path.stem).groups()
    assert "It matches" in verify.check_certificate(json.loads(path.read_text()), claim, bound)
    with pytest.raises(ValueError, match="does not match"):
        verify.check_certificate(json.loads(path.read_text()), "redundancy", "sum")


def test_it_runs_alone_on_a_windows_code_page():
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    run = subprocess.run([sys.executable, checker.__file__, STORED[1]], env=environment, capture_output=True)
    assert run.stdout.decode().strip().endswith("≤ 4·ε")


def with_squares(*functions):
    return {"left": {"squares": [{"times": "1", "of": function} for function in functions], "eps": "0"}}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (with_squares({"XZ" * 2000 + "f": "1"}), "letters in a word: the limit is 16"),
        (with_squares({"f": "1" * 4000}), "digits in a number: the limit is 1,000"),
        (with_squares(*[{"f": "1"}] * 501), "squares or words: the limit is 500"),
        ({"cases": stored("surrogate")["cases"] * 17}, "cases: the limit is 16"),
        ({"cases": " " * 2**20}, "bytes: the limit is 1,048,576"),
    ],
    ids=["word", "number", "squares", "cases", "file"],
)
def test_an_oversize_certificate_is_refused_before_any_algebra(command, tmp_path, monkeypatch, change, message):
    monkeypatch.delattr(checker, "check_case")
    (tmp_path / "c.json").write_text(json.dumps(stored("surrogate") | change))
    status, out, err = command("prove --check", tmp_path / "c.json")
    assert (status, out, message in err, err.count("\n")) == (2, "", True, 1)


@pytest.mark.parametrize(
    ("left", "right"),
    [("eps", "label_variance"), ("landmark_variance", "pair_variance"), ("eps_x", "learned.surrogate_risk")],
)
def test_a_claim_to_match_may_use_the_names_of_q(left, right):
    proof = verify.prove(verify.inequality("")(operator.attrgetter(left, right)))
    assert checker.check(proof.certificate, f"{left} <= {right}".replace(".", "_"))
    with pytest.raises(ValueError, match="does not match"):
        checker.check(proof.certificate, f"{left} <= surrogate_risk")
