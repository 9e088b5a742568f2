import json
import math
from contextlib import suppress
from fractions import Fraction

import numpy as np
import pytest
import sympy

import verify


def claim_of(sides, **options):
    return verify.inequality("left ≤ right", **options)(sides)


def lemma_1(q):
    return q.eps_x + 2 * np.sqrt(q.eps_x * q.eps_z) + q.eps_z


def back_and_forth(q, times):
    h = q.f
    for step in range(times):
        h = q.given_x(h) if step % 2 else q.given_z(h)
    return h


SHARPEST = {
    "surrogate": (lambda q: (q.surrogate_risk, q.eps), 2),
    "halfway": (lambda q: (q.risk((q.f_x + q.mu) / 2), q.eps), Fraction(5, 4)),
    "only approached": (lambda q: (q.mean_square(q.f_x - q.f_z), q.eps), 4),
    "lemma 1": (lambda q: (q.surrogate_risk, lemma_1(q)), 1),
    "roots of both sides": (lambda q: (np.sqrt(q.surrogate_risk), 2 * q.eps_x**0.5 + 2 * q.eps_z**0.5), Fraction(1, 2)),
    "eps on the left": (lambda q: (q.eps, 3 * q.label_variance), Fraction(1, 3)),
    "eps and its root": (lambda q: (q.surrogate_risk, q.eps + np.sqrt(q.eps_x * q.eps_z)), 1),
    "a constant label": (lambda q: (q.label_mean**2 + q.label_variance, q.mean_square(q.f)), 1),
    # ρ²(1 − ρ²), whose greatest value no rational ρ attains.
    "irrational ρ": (lambda q: (q.mean_square(q.mu - q.given_z(q.mu)), q.label_variance), Fraction(1, 4)),
    "one square vanishes": (lambda q: (q.risk(back_and_forth(q, 3)), lemma_1(q)), Fraction(5, 4)),
    "a union": (lambda q: (q.eps_x + q.eps_z + q.mean_square(q.f_x - q.f_z) / 2, q.eps), 4),
}


@pytest.mark.parametrize(("sides", "sharpest"), SHARPEST.values(), ids=SHARPEST)
def test_the_sharpest_constant_is_proved_and_one_a_little_smaller_refuted(sides, sharpest):
    proof = verify.prove(claim_of(sides), constant=sharpest)
    assert (proof.status, proof.sharpest_constant, proof.sharpest_interval) == ("proved", sharpest, (sharpest,) * 2)
    assert verify.check_certificate(json.loads(json.dumps(proof.certificate)))
    smaller = claim_of(lambda q: (sides(q)[0], 0.999 * float(sharpest) * sides(q)[1]))
    table = verify.prove(smaller).counterexample
    assert max(table.joint.shape) <= 4
    assert verify.check(smaller, table).verdict == "violated"


def test_an_irrational_constant_comes_in_a_tight_interval():
    claim = claim_of(lambda q: (q.mean_square(q.f_x + q.mu - q.f_z - q.given_z(q.mu)), q.label_variance))
    proof = verify.prove(claim)
    low, high = proof.sharpest_interval
    worst = 0
    for r in np.linspace(0, 1, 1001):
        p, v = np.diag([1.0, 0.0]), np.array([r, math.sqrt(1 - r * r)])
        q = np.outer(v, v)
        worst = max(worst, np.linalg.norm(p + p @ q - q - q @ p @ q, 2) ** 2)
    assert 0 < high - low < 1e-15
    assert (type(proof.sharpest_constant), proof.sharpest_constant) == (float, pytest.approx(worst, rel=1e-5))
    assert verify.prove(claim, constant=proof.sharpest_constant).status == "proved"


@pytest.mark.parametrize(
    "sides",
    [
        lambda q: (q.surrogate_risk, 2 * np.sqrt(q.eps_x * q.eps_z)),
        lambda q: (q.label_variance, 1000 * q.eps),
        lambda q: (q.mean_square(q.f), 1000 * q.label_variance),
        lambda q: (q.eps_x, 0),
        lambda q: (q.mean_square(q.f - q.f_x - q.f_z + q.mu), q.label_variance - q.risk(0) + q.mean_square(q.f_z)),
    ],
)
def test_bounds_that_no_constant_mends(sides):
    proof = verify.prove(claim_of(sides))
    assert (proof.status, proof.sharpest_constant, proof.certificate) == ("refuted", math.inf, None)
    assert verify.check(claim_of(sides), proof.counterexample).verdict == "violated"
    assert json.loads(json.dumps(proof.to_dict(), allow_nan=False))["sharpest_constant"] == "inf"


def test_a_huge_constant_is_not_taken_for_infinite():
    # By the triangle inequality and Cauchy–Schwarz, and approached as in "only approached".
    proof = verify.prove(claim_of(lambda q: (q.mean_square(q.f_x - q.f_z), q.eps_x + 1e-14 * q.eps_z)))
    assert proof.sharpest_constant == pytest.approx(1 + 1e14, rel=1e-15)


def test_a_float_means_the_decimal_that_it_prints_as():
    assert verify.prove(claim_of(lambda q: (0.1 * q.eps + np.float64(0.2) * q.eps, 0.3 * q.eps))).status == "proved"
    assert verify.prove(claim_of(lambda q: (q.surrogate_risk, 1.999999999 * q.eps))).status == "refuted"
    rounded = verify.prove(claim_of(lambda q: (q.surrogate_risk / 6, 1 / 3 * q.eps)))
    assert (rounded.status, rounded.sharpest_constant > 1, "too little" in str(rounded)) == ("unknown", True, True)


def forgiving(q):
    with suppress(Exception):
        return q.label_bound, 1
    return q.eps_x, q.eps


@pytest.mark.parametrize(
    ("sides", "named"),
    [
        (lambda q: (q.p_x @ q.f_x**2, q.mean_square(q.f)), "q.p_x"),
        (lambda q: (np.mean(q.f_x) ** 2, q.mean_square(q.f)), "NumPy on f_X"),
        (lambda q: (q.risk(np.abs(q.f_x)), 9 * q.eps), "np.absolute on f_X"),
        (lambda q: (q.risk(q.f_x[::-1]), q.eps), "NumPy on f_X"),
        (lambda q: (q.risk(q.f_x.clip(0, 1)), q.eps), ".clip"),
        (lambda q: (q.risk(q.f_x * q.f_z), q.eps), "product of f_X and f_Z"),
        (lambda q: (q.risk(q.f_x + 1), q.eps), "1 as a function"),
        (lambda q: (q.eps_x, q.eps if q.eps < 1 else 0), "branch"),
        (lambda q: (q.eps_x, q.eps if q.eps_x != q.eps_z else 0), "branch"),
        (lambda q: (q.eps_x, max(q.eps_x, q.eps_z)), "branch"),
        (lambda q: (q.eps_x, math.sqrt(q.eps)), "plain number"),
        (lambda q: (q.learned.mutual_information, 9 * q.eps), "q.learned.mutual_information"),
        (lambda q: (q.eps_x, q.eps ** (1 / 4)), "the term ε**(1/4)"),
        (lambda q: (q.eps_x, q.eps / (1 + q.odds_bound)), "the term ε/(G + 1)"),
        (lambda q: (q.eps_x * q.eps_z / q.eps_z, q.eps), "division by ε_Z"),
        (lambda q: (q.eps_x, np.inf * q.eps), "inf"),
        (lambda q: (np.sqrt(q.eps_x - q.eps_z) ** 2, q.eps), "**0.5"),
        (lambda q: (q.eps_x**0.5 + q.eps_z**0.5, 2 * q.eps**0.5), "not added to the right"),
        (lambda q: (q.eps_x**0.5, -(q.eps**0.5)), "not added to the right"),  # false, but true once squared
        (lambda q: (q.risk(back_and_forth(q, 50)), 99 * q.eps), "nested"),
        (lambda q: (q.eps_x, 0 if isinstance(q.eps, float) else q.eps), "numbers and symbols"),
        (forgiving, "q.label_bound"),
    ],
)
def test_what_it_cannot_follow_is_named_and_never_proved(sides, named):
    proof = verify.prove(claim_of(sides))
    assert (proof.status, proof.certificate, proof.sharpest_constant) == ("unknown", None, None)
    assert named in proof.explanation[0]
    assert "tighten" in proof.explanation[0]


@pytest.mark.parametrize(
    ("sides", "message"),
    [
        (lambda q: (q.epsilon, 1), "'epsilon'"),
        (lambda q: q.eps, "two numbers"),
        (lambda q: (0, 10**400 * q.eps), "overflows"),
    ],
)
def test_a_mistake_in_the_function_is_bad_input(sides, message):
    with pytest.raises(ValueError, match=message):
        verify.prove(claim_of(sides))


@pytest.mark.parametrize(
    ("factor", "assumes", "status"),
    [
        (2, lambda q: (q.odds_bound, 10), "proved"),
        (1.5, lambda q: (q.odds_bound, 10), "refuted"),
        (1.5, lambda q: (2 * q.eps_z, q.eps_x), "unknown"),  # true, but only under its assumption
    ],
)
def test_a_counterexample_must_meet_the_assumption(factor, assumes, status):
    proof = verify.prove(claim_of(lambda q: (q.surrogate_risk, factor * q.eps), assumes=assumes))
    assert (proof.status, proof.sharpest_constant) == (status, None)


def test_the_proof_can_be_read():
    proof = verify.prove("redundancy", "sum")
    assert "  E[(f + μ − f_X − f_Z)²]\n" in str(proof)
    assert proof.lemmas == ()
    assert "proved for every distribution" in repr(proof)
    assert proof.to_frame()["sharpest_constant"].tolist() == [1]


def test_a_bound_with_no_short_identity_is_proved_on_two_signs():
    # By hand: at f = Z, risk(μ) = ε_X = ε = 1 − ρ² and ε_Z = 0, so with t = 1 only the root's w²·ε_X/2 is left.
    proof = verify.prove(claim_of(SHARPEST["eps and its root"][0]))
    assert "r = (1/2)·w²·(1 − ρ²)\n" in str(proof)
    assert (proof.lemmas, "<lambda>" in str(proof), proof.to_latex().isascii()) == (("two_subspaces",), False, True)


def test_the_command_saves_a_certificate_and_checks_it(command, tmp_path):
    status, out, _ = command("prove redundancy information --out proofs --json")
    found = {row["bound"]: row for row in json.loads(out)}
    assert (status, found["surrogate"]["sharpest_interval"], found["remark"]["file"]) == (0, ["2", "2"], None)
    path = tmp_path / found["surrogate"]["file"]
    status, out, _ = command("prove --check", path)
    assert (status, out.endswith("≤ 4·ε\n")) == (0, True)
    path.write_text(path.read_text().replace('"eps": "4"', '"eps": "1"'))
    status, out, _ = command("prove --check", path)
    assert (status, "rejected" in out) == (1, True)


def test_the_command_saves_a_counterexample_that_runs(command):
    status, out, _ = command("prove redundancy --constant 1.9 --out table.json")
    assert (status, "refuted" in out) == (0, True)
    status, out, _ = command("run --model table.json --json")
    assert (status, json.loads(out)[0]["verdict"]) == (0, "violated")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("factorisation", "no inequality to prove"),
        ("redundancy --constant -1 --out proofs", "positive"),
        ("--check missing.json", "missing.json"),
        ("redundancy information --check proof.json", "at most one CLAIM"),
        ("redundancy --latex --json", "not both"),
    ],
)
def test_bad_input_is_refused(command, tmp_path, line, message):
    status, out, err = command(f"prove {line}")
    assert (status, out, list(tmp_path.iterdir()), message in err) == (2, "", [], True)


@pytest.mark.parametrize(
    "sides",
    [
        lambda q: (q.surrogate_risk, sympy.Rational(5, 2) * q.eps),
        lambda q: (q.surrogate_risk, q.eps * sympy.Rational(5, 2)),
        lambda q: (q.surrogate_risk, sympy.Integer(5) * q.eps / sympy.Integer(2)),
        lambda q: (q.surrogate_risk, sympy.Float(2.5) * q.eps),
        lambda q: (sympy.S.Zero + q.risk(sympy.S.One * q.mu), sympy.Rational(5, 2) * q.eps),
    ],
)
def test_sympy_numbers_may_stand_on_either_side_of_a_quantity(sides):
    proof = verify.prove(verify.inequality("risk(μ) ≤ 5ε/2")(sides))
    assert (proof.status, proof.sharpest_constant) == ("proved", Fraction(4, 5))


def test_a_false_bound_with_a_sympy_number_is_refuted():
    claim = verify.inequality("risk(μ) ≤ 3ε/2")(lambda q: (q.surrogate_risk, sympy.Rational(3, 2) * q.eps))
    assert verify.prove(claim).status == "refuted"
