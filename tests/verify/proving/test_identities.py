"""Bounds with landmarks or a critic, and attempts to get a false one past the checker."""

import json
import pickle
import re
from fractions import Fraction
from functools import cache

import cloudpickle
import pytest

import verify
from verify.proving import checker

LEMMA_2 = ("lemma_2", "lemma_2_readout")
CATALOGUE = {
    ("redundancy", "headline"): ("best_readout", "plug_in"),
    ("redundancy", "sharper-headline"): ("best_readout", "plug_in"),
    ("redundancy", "theorem-3"): LEMMA_2,
    ("redundancy", "likely"): LEMMA_2,
    ("redundancy", "likely-headline"): LEMMA_2,
    ("error-transform", "risk"): (),
    ("error-transform", "headline"): ("cauchy_schwarz", "mean", "plug_in"),
    ("error-transform", "odds"): ("mean",),
    ("error-transform", "surrogate"): ("cauchy_schwarz",),
    ("error-transform", "linear"): ("cauchy_schwarz",),
    ("error-transform", "normalised"): ("cauchy_schwarz", "centring"),
}
proof_of = cache(verify.prove)
each_bound = pytest.mark.parametrize("names", CATALOGUE, ids=" ".join)


def claim_of(sides, **options):
    return verify.inequality("left ≤ right", **options)(sides)


def noise(q):
    return q.landmark_variance / q.n_landmarks


def odds_limit(q):
    return q.odds_bound * (1 + q.odds_bound) * q.excess_cross_entropy


@each_bound
def test_a_bound_of_the_catalogue_is_proved_from_named_lemmas(names):
    proof = proof_of(*names)
    assert (proof.status, proof.lemmas) == ("proved", CATALOGUE[names])
    assert ("proved from these lemmas" in " ".join(str(proof).split("  1. ")[0].split())) == bool(proof.lemmas)
    assert "It matches" in verify.check_certificate(json.loads(proof.as_file()), *names)
    latex = proof.to_latex()
    assert latex.isascii()
    assert (latex.count("$") % 2, latex.count("{")) == (0, latex.count("}"))


@pytest.mark.parametrize("names", [("redundancy", "surrogate"), ("error-transform", "linear")])
def test_a_claim_that_was_sent_to_a_worker_is_proved_and_searched_as_it_is_here(names):
    claim = verify.CLAIMS[names[0]]
    sent = pickle.loads(cloudpickle.dumps(claim))
    assert verify.prove(sent, names[1]).certificate == proof_of(*names).certificate
    assert str(verify.tighten(sent, names[1], starts=2)) == str(verify.tighten(claim, names[1], starts=2))


@each_bound
def test_a_constant_is_given_as_sharp_only_if_a_smaller_one_is_refuted(names):
    proof = proof_of(*names)
    if names[1] == "likely-headline":
        assert proof.sharpest_constant is None
        return
    assert proof.sharpest_constant == proof.constant
    assert verify.prove(*names, constant=0.996 * proof.constant if names[1] != "theorem-3" else 0.9).status == "refuted"


@pytest.mark.parametrize(
    ("sides", "sharpest"),
    [
        (lambda q: (q.best_linear_risk - noise(q), q.eps), 2),
        (lambda q: (q.best_linear_risk - 4 * q.eps, 1 / q.n_landmarks * q.landmark_variance), 1),
        (lambda q: (q.plug_in_risk, q.eps + noise(q)), 2),
    ],
)
def test_the_sharp_constants_of_the_headline(sides, sharpest):
    proof = verify.prove(claim_of(sides), constant=sharpest)
    assert (proof.status, proof.sharpest_constant) == ("proved", sharpest)
    assert 0 < sharpest - proof.sharpest_interval[0] < 1e-12 or proof.sharpest_interval == (sharpest,) * 2


@pytest.mark.parametrize(
    "sides",
    [
        lambda q: (q.best_linear_risk, 2 * q.eps + q.landmark_variance),
        lambda q: (q.best_linear_risk, 2.000000000001 * q.eps + noise(q)),
        lambda q: (q.eps, q.best_linear_risk + q.eps_z),
        lambda q: (q.surrogate_risk + noise(q), q.plug_in_risk),
        lambda q: (q.best_linear_risk**0.5, (2 * q.eps) ** 0.5 + noise(q) ** 0.5),
        lambda q: (q.best_linear_risk**0.5, (2 * q.eps + noise(q)) ** 0.5),
        lambda q: (q.best_linear_risk, q.mean_square(q.f)),
        lambda q: (q.odds_error, 8 * q.odds_bound**2 * q.excess_cross_entropy),
        lambda q: (q.learned.best_linear_risk, 3 * q.eps + 8 * q.f_z_moment * odds_limit(q) + noise(q.learned)),
        lambda q: (q.learned.best_linear_quantile, 4 * q.eps + 3 * q.surrogate_error + 3 * q.learned.eps_lm),
        lambda q: (q.risk((q.f_x + q.learned.mu) / 2), q.eps_x + (q.eps_z**0.5 + q.surrogate_error**0.5) ** 2 / 4),
        lambda q: (q.eps_x, (q.eps_x**0.5 + q.eps_z**0.5 + q.label_variance**0.5) ** 2),
        lambda q: (q.learned.landmark_variance, q.learned.pair_variance),
    ],
)
def test_a_true_bound_of_your_own_is_proved(sides):
    proof = verify.prove(claim := claim_of(sides))
    assert proof.status == "proved"
    assert "It matches" in verify.check_certificate(proof.certificate, claim)
    assert proof.to_latex().isascii()


@pytest.mark.parametrize(
    "sides",
    [
        lambda q: (q.best_linear_risk, 1.9 * q.eps + noise(q)),
        lambda q: (q.best_linear_risk, 4 * q.eps + 0.9 * noise(q)),
        lambda q: (q.best_linear_risk, 4 * q.eps + noise(q) / q.n_landmarks),
        lambda q: (q.learned.best_linear_risk, 4 * q.eps + noise(q)),
        lambda q: (q.best_linear_quantile, 1.5 * q.eps + 2 * q.eps_lm),
        lambda q: (q.odds_error, 3.9 * odds_limit(q)),
        lambda q: (q.eps, q.best_linear_risk),
        lambda q: (q.eps_x, q.eps**2),
        lambda q: (q.eps_x**0.5, 2 * q.eps),
    ],
)
def test_a_false_bound_comes_back_with_a_counterexample_that_check_confirms(sides):
    proof = pickle.loads(pickle.dumps(verify.prove(claim := claim_of(sides))))
    assert (proof.status, proof.certificate, proof.lemmas) == ("refuted", None, ())
    assert verify.check(claim, proof.counterexample, **proof.settings).verdict == "violated"
    with pytest.raises(ValueError, match="no proof"):
        proof.to_latex()


def test_a_bound_on_quantities_that_no_lemma_has_is_unknown():
    unknown = [("redundancy", "saturating"), ("short-landmarks", "shrunk"), ("landmarks-printed", "lemma-2")]
    unknown += [("error-transform", name) for name in ("chi-square", "hellinger", "normalised-risk", "short-landmarks")]
    assert {verify.prove(*names).status for names in unknown} == {"unknown"}


def test_a_true_bound_beyond_the_lemmas_is_unknown():
    proof = verify.prove(claim_of(lambda q: (q.eps_x, q.best_linear_quantile)))
    assert (proof.status, proof.sharpest_interval, "tighten" in str(proof)) == ("unknown", None, True)


def test_an_assumption_on_the_law_of_the_label_leaves_a_bound_unknown():
    claim = claim_of(
        lambda q: (q.best_linear_risk, q.eps / 2 + q.landmark_variance),
        assumes=lambda q: (0.01, q.information_x - q.information_z),
    )
    assert verify.prove(claim).status == "unknown"


def altered(certificate):
    """With one term dropped or doubled, or with one number, sign or name changed anywhere."""
    (terms,) = certificate["identities"]
    for index, term in enumerate(terms):
        yield certificate | {"identities": [terms[:index] + terms[index + 1 :]]}
        yield certificate | {"identities": [[*terms, term]]}
    text = json.dumps(certificate)
    others = {"+": "-", "-": "+", "<=": ">=", "Xf": "Zf", "Zf": "Xf", "XZf": "Xf", "learned_": "", "sq": "sqrt"}
    for found in re.finditer(r"\b\d+\b|<=|[+-]|\b(XZf|Xf|Zf|sq)\b|learned_", text):
        other = others.get(found[0], "7")
        yield json.loads(text[: found.start()] + other + text[found.end() :])


@pytest.mark.parametrize(
    "names", [("redundancy", "headline"), ("redundancy", "likely"), ("error-transform", "normalised")], ids=" ".join
)
def test_every_change_to_a_certificate_is_rejected(names):
    for changed in altered(proof_of(*names).certificate):
        with pytest.raises(ValueError, match="rejected"):
            verify.check_certificate(changed)


HALF_ODDS = "2*odds_bound*(1 + odds_bound)"


@pytest.mark.parametrize(
    ("claim", "identities", "complaint"),
    [
        ("eps <= 0", [["-eps"]], "may be negative"),
        ("eps <= eps_x", [["-eps_over_x"]], "may be negative"),
        ("plug_in_risk <= best_linear_risk", [["(1 - 2)*best_readout"]], "may be negative"),
        ("eps <= 0", [["plug_in - plug_in - eps"]], "may be negative"),
        ("eps <= eps_x", [[], []], "do not add up"),
        ("eps <= eps_x", [[]], "do not add up"),
        ("eps <= eps_x", [], "one identity or two"),
        ("1 <= 0", [["1/(0 - 1)"]], "may be negative"),
        ("1 <= eps/eps", [[]], "divisor"),
        ("1 <= eps*eps**-1", [[]], "divisor"),
        ("1 <= (n_landmarks - 1)/(n_landmarks - 1)", [[]], "divisor"),
        # One w must not stand for every w, in any disguise.
        ("w1*eps_x + eps_z/w1 <= 2*sqrt(eps_x*eps_z)", [[]], "cannot use the name w1"),
        ("ｗ1*eps_x + eps_z/ｗ1 <= 2*sqrt(eps_x*eps_z)", [[]], "no formula"),
        ("eps_x + eps_z <= 2*sqrt(eps_x*eps_z)", [[]], "do not add up"),
        ("0 <= eps_x - 2*sqrt(eps_x*eps_z)", [[]], "cannot read"),
        ("0 <= -2*sqrt(eps_x*eps_z)", [[]], "may be negative"),
        ("0 <= 2*sqrt((eps_x - eps_z)*eps)", [[]], "may be negative"),
        ("sq(h - XZf) <= eps_lm", [["lemma_2"]], "cannot use the name h"),
        ("eps <= eps # - 1", [[]], "no formula"),
        ("eps <= eps <= 0", [[]], "must have the form"),
        ("0 <= 1.0", [["1"]], "no formula"),
        ("0 <= 1e0", [["1"]], "cannot read"),
        ("0 <= f", [["f"]], "cannot read"),
        ("0 <= sq(f*f)", [["sq(f*f)"]], "sum of words"),
        ("0 <= sq(f + 1)", [["sq(f + 1)"]], "sum of words"),
        ("sq(m) <= sq(Zm)", [[]], "do not add up"),
        ("sq(XZf) <= sq(ZXf)", [[]], "do not add up"),
        ("0 <= 0", [["mean(1, excess_cross_entropy)"]], "pointwise"),
        ("0 <= 0", [[f"mean({HALF_ODDS}, excess_cross_entropy)"]], "pointwise"),
        ("0 <= 0", [["mean(399*odds_bound*(1 + odds_bound)/100, excess_cross_entropy)"]], "pointwise"),
        ("0 <= 0", [["mean(4*odds_bound**2, excess_cross_entropy)"]], "pointwise"),
        ("0 <= 0", [["mean(99*odds_bound, normalised_divergence)"]], "pointwise"),
        ("0 <= 0", [["mean(-1, odds_error)"]], "pointwise"),
        ("0 <= 0", [["mean(eps, odds_error)"]], "polynomial in G"),
        ("0 <= 0", [["cauchy_schwarz(f_z_moment, 4, excess_cross_entropy)"]], "pointwise"),
        ("0 <= 0", [["cauchy_schwarz(odds_weight, 3, excess_cross_entropy)"]], "pointwise"),
        ("0 <= 0", [["cauchy_schwarz(centred_moment, 199/100, normalised_divergence)"]], "pointwise"),
        ("0 <= 0", [["cauchy_schwarz(centred_moment, 99, odds_error)"]], "pointwise"),
        ("0 <= 0", [["cauchy_schwarz(eps, 1, odds_error)"]], "rejected"),
        ("0 <= 0", [["print(1)"]], "cannot read"),
        ("0 <= 0", [["(9**9)**9"]], "cannot read"),
        ("0 <= 0", [["-" * 9000 + "1"]], "rejected"),
        ("0 <= 0", [["sq(f + Xf + Zf + m + h)**16"]], "multiplications: the limit is 50,000"),
        ("0 <= 0", [["0"] * 9000], "characters: the limit is 20,000"),
        ("0 <= 0", ["00"], "list of terms"),
        (None, [[]], "rejected"),
    ],
    ids=lambda value: f"{value!a:.40}",
)
def test_a_forged_certificate_is_rejected(claim, identities, complaint):
    with pytest.raises(ValueError, match=complaint):
        checker.check({"format_version": 2, "claim": claim, "identities": identities})


def test_a_certificate_matches_only_its_own_claim():
    certificate = proof_of("redundancy", "likely").certificate
    assert checker.check(certificate, "best_linear_quantile - eps_lm <= eps_x + eps_z + sqrt(4*eps_lm*eps_z)")
    for other in ("2*sqrt(eps_lm*eps_x)", "1*sqrt(eps_lm*eps_z)", "0"):
        with pytest.raises(ValueError, match="does not match"):
            checker.check(certificate, f"best_linear_quantile <= eps_x + eps_z + eps_lm + {other}")
    weaker = verify.prove("redundancy", "headline", constant=Fraction(3, 2)).certificate
    with pytest.raises(ValueError, match="does not match redundancy in any bound"):
        verify.check_certificate(weaker, "redundancy")


def test_the_command_writes_latex_and_matches_a_certificate(command):
    status, out, _ = command("prove redundancy --bound headline --latex --out proof.json")
    assert (status, r"\mathrm{E}[(f + \mu  - f_X - f_Z)^{2}]" in out, out.isascii()) == (0, True, True)
    status, out, _ = command("prove redundancy --check proof.json")
    assert (status, "It matches E[best linear risk] ≤ 4ε + σ²/M" in out) == (0, True)
    status, out, _ = command("prove redundancy --bound sharper-headline --check proof.json")
    assert (status, "does not match" in out) == (1, True)


def test_the_command_saves_a_counterexample_with_its_critic(command):
    assert command("prove error-transform --bound odds --constant 3.9 --out table.json")[0] == 0
    status, out, _ = command("run --model table.json --json")
    assert (status, json.loads(out)[0]["verdict"]) == (0, "violated")
