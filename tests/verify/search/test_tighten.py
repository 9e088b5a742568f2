import json
import math
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import verify
from verify.search import tighten
from verify.search.witness import Confirmed

KNOWN_FALSE = [name for name, claim in verify.CLAIMS.items() if claim.repaired_by]
TRUE_BOUNDS = [(c.name, bound.name) for c in verify.CLAIMS.values() if not c.repaired_by for bound in c.bounds]


@pytest.fixture
def short_search(monkeypatch):
    """Every stage still runs, with fewer steps. For tests that do not depend on how close the search comes."""
    monkeypatch.setattr(tighten, "_TRIALS_PER_START", 8)
    monkeypatch.setattr(tighten, "_FIRST_STEPS", 5)
    monkeypatch.setattr(tighten, "_POLISH_STEPS", 15)


@pytest.mark.parametrize("family", ["single", "lda", "table"])
def test_the_surrogate_risk_comes_within_a_hundredth_of_2_eps(family):
    worst = verify.tighten("redundancy", "surrogate", family=family, starts=4, size=2)
    assert 1.99 <= worst.sharpest_constant <= 2
    assert (worst.refuted, worst.witness["family"]) == (False, family)
    table = worst.problem
    eps = max(table.eps_x().value, table.eps_z().value)
    assert table.surrogate_risk().value / eps == pytest.approx(worst.sharpest_constant)


@pytest.mark.usefixtures("short_search")
def test_a_constant_of_1_9_is_refuted_and_the_witness_runs(command):
    status, out, _ = command("tighten redundancy --constant 1.9 --starts 2 --size 2 --out w.json")
    assert (status, "refuted" in out) == (0, True)
    status, out, _ = command("run --model w.json --json")
    (result,) = json.loads(out)
    assert (status, result["verdict"], result["parts"][0]["note"]) == (0, "violated", "in exact rational arithmetic")


@pytest.mark.parametrize("name", KNOWN_FALSE)
@pytest.mark.usefixtures("short_search")
def test_each_printed_statement_is_refuted_from_random_starts(name, command):
    status, out, _ = command(f"tighten {name} --starts 8 --size 3 --json")
    (found,) = json.loads(out)
    assert (status, found["refuted"]) == (0, True)
    status, out, _ = command(f"run --model {found['file']} --json")
    printed, repaired = json.loads(out)
    assert (status, printed["claim"], printed["verdict"]) == (0, name, "violated")
    assert repaired["verdict"] in ("holds", "vacuous", "not-applicable")


@pytest.mark.parametrize("name", KNOWN_FALSE)
def test_a_search_at_least_as_long_comes_close_to_each_repair_and_does_not_break_it(name):
    # Eight starts stop at a local maximum of the landmark lemma, so it gets the default number.
    starts = 24 if name == "landmarks-printed" else 8
    worst = verify.tighten(verify.CLAIMS[name].repaired_by, starts=starts, size=3)
    assert not worst.refuted
    assert 0.9 * REACHED.get((worst.claim, worst.bound), 1) < worst.ratio <= 1


@pytest.mark.parametrize(("name", "bound"), TRUE_BOUNDS)
@pytest.mark.usefixtures("short_search")
def test_every_bound_can_be_searched_and_its_witness_checked(name, bound, command):
    status, out, _ = command(f"tighten {name} --bound {bound} --starts 1 --size 3 --json")
    (found,) = json.loads(out)
    assert (status, found["refuted"]) == (0, False)
    assert 0 < found["ratio"] <= 1 + 1e-9
    status, out, _ = command(f"run --model {found['file']} --json")
    part = json.loads(out)[0]["parts"][0]
    assert (status, part["left"], part["right"]) == (0, found["left"], found["right"])


# The share of its right side that each bound reaches on the worst case that `tighten` has found, if not all.
REACHED = {
    ("redundancy", "surrogate"): 1 / 2,
    ("redundancy", "likely-headline"): 0.65,
    ("learned-landmarks", "theorem-10"): 0.26,
    ("conditioning", "eigenvalue"): 1 - 1 / math.e,
    ("concentration", "deviation"): 0.198,
    ("posterior-error", "limit"): 1 / 2,
    ("direct", "theorem-11"): 1 / 2,
    ("cca", "disagreement"): 1 / 2,
}
WITNESSES = Path(__file__).with_name("witnesses")


@pytest.mark.parametrize(("name", "bound"), TRUE_BOUNDS)
def test_each_bound_has_its_sharpest_constant(name, bound):
    """A bound that is made looser falls short on its stored worst case, and one made tighter is refuted by it."""
    document = json.loads((WITNESSES / f"{name}-{bound}.json").read_text("utf-8"))
    sides = Confirmed.on(verify.CLAIMS[name].stated(None)[bound], document, None)
    assert not sides.refutes
    assert sides.ratio == pytest.approx(REACHED.get((name, bound), 1), rel=0.07)


def odds_moment(q):
    return q.product_mean(q.odds**2)


@pytest.mark.parametrize(
    "sides",
    [
        lambda q: (odds_moment(q), 3.5),
        lambda q: (0.35, q.bayes_cross_entropy),
        lambda q: (q.mutual_information, 2),  # log 8 is 2.08
        lambda q: (q.canonical_correlations[2], 0.5),  # a table of 3 × 3 has no third
    ],
)
def test_what_only_a_larger_table_refutes(sides):
    claim = verify.inequality("")(sides)
    worst = verify.tighten(claim, family="table", starts=1)
    assert worst.refuted
    assert verify.check(claim, worst.problem).verdict == "violated"


def test_the_search_says_what_it_covered():
    claim = verify.inequality("")(lambda q: (odds_moment(q), 3.5))
    worst = verify.tighten(claim, family="table", starts=1, size=(3, 5))
    assert (worst.refuted, worst.left) == (False, pytest.approx(3))
    assert worst.sizes == {"table": [[2, 2], [2, 5], [3, 2], [3, 3], [3, 4], [3, 5]]}
    assert "tables of 2 × 2, 2 × 5, 3 × 2, 3 × 3, 3 × 4, 3 × 5\n" in str(worst)
    assert str(worst).endswith("random 7, copies 6, unions 6, near-independence 6, rare values 6")
    assert worst.to_frame()["refuted"].tolist() == [False]


@pytest.mark.usefixtures("short_search")
def test_sizes_on_which_a_bound_says_nothing_are_not_covered():
    third = verify.inequality("")(lambda q: (q.canonical_correlations[2], 1))
    assert verify.tighten(third, starts=1, size=5).sizes == {"table": [[4, 4], [5, 5]]}


@pytest.mark.parametrize(("limit", "refuted"), [(3.01, False), (2.5, True)])
def test_a_conditional_statement_is_searched_only_where_its_assumption_holds(limit, refuted):
    claim = verify.inequality("", assumes=lambda q: (q.odds_bound, 3.01))(lambda q: (odds_moment(q), limit))
    worst = verify.tighten(claim, family="table", starts=1, size=5)
    assert (worst.refuted, worst.left > 2.9) == (refuted, True)
    assert verify.check(claim, worst.problem).verdict == ("violated" if refuted else "holds")


@pytest.mark.usefixtures("short_search")
def test_an_assumption_that_never_holds_is_named():
    claim = verify.inequality("", assumes=lambda q: (q.odds_bound, 0.5))(lambda q: (1, 0))
    with pytest.raises(ValueError, match="it assumes"):
        verify.tighten(claim, family="table", starts=1, size=2)


@pytest.mark.parametrize("function", [lambda q: np.tanh(q.eps), lambda q: np.linalg.svd(q.joint)[1][0]])
def test_a_function_of_floats_alone_is_refused_before_the_search(function):
    calls = []
    claim = verify.inequality("")(lambda q: calls.append(0) or (function(q), 1))
    with pytest.raises(ValueError, match=r"only on floats .*(tanh|svd)"):
        verify.tighten(claim, family="table")
    assert len(calls) < 200


@pytest.mark.usefixtures("short_search")
def test_round_off_refutes_nothing():
    lossy = verify.inequality("(ε + 1e15) − 1e15 ≤ ε")(lambda q: ((q.eps_x + 1e15) - 1e15, q.eps_x))
    worst = verify.tighten(lossy, starts=4, size=2)
    assert (worst.refuted, worst.ratio) == (False, 1)
    assert worst.discarded >= 4


@pytest.mark.parametrize(
    "sides",
    [
        lambda q: (q.eps_x, 1 / 3 * q.eps_x * 3),
        lambda q: (q.eps_x - 1 / 3 * q.eps_x * 3, 0),
        lambda q: (np.sqrt(2) ** 2 * q.eps_x - 2 * q.eps_x, 0),
        lambda q: (q.eps_x / q.n_landmarks - 1 / q.n_landmarks * q.eps_x, 0),
    ],
)
@pytest.mark.usefixtures("short_search")
def test_a_rounded_constant_refutes_nothing(sides):
    assert not verify.tighten(verify.inequality("true")(sides), family="table", starts=2, size=2).refuted


@pytest.mark.parametrize(
    ("sides", "refuted"),
    [
        (lambda q: (np.log1p(q.eps_x), np.expm1(q.eps_x)), False),
        (lambda q: (np.log2(1 + q.eps_x), q.eps_x), True),
    ],
)
@pytest.mark.usefixtures("short_search")
def test_the_other_logarithms_are_confirmed_too(sides, refuted):
    assert verify.tighten(verify.inequality("")(sides), family="table", starts=1, size=2).refuted == refuted


@pytest.mark.parametrize("sides", [lambda q: (q.eps_x, 0), lambda q: (q.eps_x - 1, -1), lambda q: (0, q.label_mean)])
@pytest.mark.usefixtures("short_search")
def test_sides_that_are_not_positive(sides):
    worst = verify.tighten(verify.inequality("false")(sides), starts=2, size=2)
    assert (worst.refuted, worst.ratio) == (True, math.inf)
    assert "constant" not in str(worst)
    assert json.loads(json.dumps(worst.to_dict(), allow_nan=False))["ratio"] == "inf"


@pytest.mark.usefixtures("short_search")
def test_only_what_the_inequality_reads_is_varied():
    claim = verify.inequality("σ²/M ≤ Δ")(lambda q: (q.landmark_variance / q.n_landmarks, q.excess_cross_entropy))
    assert set(verify.tighten(claim, starts=1, size=2).witness["witness"]) == {
        "claim",
        "bound",
        "n_landmarks",
        "odds_factor",
    }


@pytest.mark.parametrize(
    ("name", "model", "sides"),
    [
        ("landmarks-printed", {"f": np.ones((2, 2)), "witness": {"n_landmarks": 1, "delta": 0.9}}, ("1/2", "1/3")),
        (
            "landmark-law-printed",
            {"joint": np.diag([0.9, 0.1]), "f": np.ones((2, 2)), "witness": {"landmark_law": [0.75, 0.25]}},
            ("1", "3/5"),
        ),
    ],
)
def test_the_known_counterexamples_in_fractions(name, model, sides):
    found = Confirmed.on(verify.CLAIMS[name].bounds[0], {"family": "table", "joint": np.eye(2) / 2} | model, None)
    assert (found.left.low, found.right.high) == tuple(map(Fraction, sides))


@pytest.mark.usefixtures("short_search")
def test_the_seed_fixes_the_search_and_an_earlier_witness_is_kept(command, tmp_path):
    for seed in (0, 0, 1):
        command(f"tighten redundancy --bound sum --starts 1 --size 2 --seed {seed}")
    assert sorted(path.name for path in tmp_path.glob("witnesses/*")) == [
        "redundancy-sum-2.json",
        "redundancy-sum.json",
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("factorisation", "no inequality"),
        ("redundancy --bound nonsense", "has the bounds surrogate"),
        ("redundancy --constant 0", "positive"),
        ("redundancy --starts 0", "starts"),
        ("redundancy --size 1", "size"),
        ("redundancy --size 4,4,4", "size"),
        ("redundancy --size 1000x2", "size"),
        ("information --family lda", "searched over table"),
        ("--constant 2", "exactly one CLAIM"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(command, tmp_path, line, message):
    status, out, err = command(f"tighten {line}")
    assert (status, out, list(tmp_path.iterdir())) == (2, "", [])
    assert message in err
