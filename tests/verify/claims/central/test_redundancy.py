from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib.text import Text
from scipy import stats

import topicsim
import verify
from tests.doubles import Altered, Constant, Matches
from topicsim import Label, Problem, SingleTopic, Table, task, with_redundancy
from topicsim.kernels.multinomial import Multinomial
from verify.problems import toys

PRIOR, VALUES = np.array([0.5, 0.3, 0.2]), np.array([1.0, -2.0, 0.5])
DISJOINT = Problem(SingleTopic(topicsim.block_topics(3, 6), PRIOR), (2, 2), Label(VALUES))


def violated(result):
    return [part.name for part in result.parts if part.verdict == "violated"]


@pytest.mark.parametrize("size", [1, 4, 12, 200])
def test_the_best_linear_risk_matches_its_closed_form(size):
    row = verify.check("redundancy", DISJOINT, n_landmarks=size, n_draws=2048).details["by_landmarks"][0]
    wanted, found, (low, high) = (
        PRIOR @ (VALUES**2 * (1 - PRIOR) ** size),
        row["best_linear_risk"],
        row["best_linear_risk_interval"],
    )
    assert low <= wanted <= high
    assert found.value == pytest.approx(wanted, abs=4 * found.stderr + 1e-15)
    assert not found.exact


def test_the_reported_plug_in_risk_is_the_mean_over_sampled_landmarks(family):
    problem = with_redundancy(0.2, family)
    reported = verify.check("redundancy", problem, n_landmarks=4).details["by_landmarks"][0]["plug_in_risk"]
    landmarks = problem.sample(4 * 400, seed=0).z
    risks = [problem.plug_in_risk(landmarks[i : i + 4]).value for i in range(0, 4 * 400, 4)]
    assert np.mean(risks) == pytest.approx(reported.value, abs=4 * (stats.sem(risks) + reported.stderr))


def test_landmarks_too_rare_to_draw_are_accounted_for():
    problem, rng = with_redundancy(1e-6, "lda"), np.random.default_rng(0)
    draws, wanted = problem.compare().draws(), problem.landmark_variance().value / 4
    plain = draws.risks(4, 8192, rng).plug_in
    (weighted,) = draws.plug_in_excesses([4], problem.surrogate_risk(), None, 1, False, rng)[0].excesses
    assert weighted.value == pytest.approx(wanted, abs=4 * weighted.stderr)
    assert np.median(plain.reshape(8, -1).mean(axis=1)) < 0.9 * wanted


@pytest.mark.parametrize(
    ("twin", "eps", "part"),
    [
        ("1.5-eps", 0.45, "≤ 1.5ε"),
        ("half-eps", 0.2, "≤ 0.5ε"),
        ("1.1-variance", 0.1, "= 1.1σ²/M"),
        ("root-rate", 0.1, "slope"),
    ],
)
def test_a_twin_breaks_only_its_own_part(family, twin, eps, part):
    result = verify.check("redundancy", with_redundancy(eps, family), twin=twin, n_landmarks=64)
    assert [part in name for name in violated(result)] == [True]
    assert result.as_expected


def test_the_constant_2_is_sharp():
    problem = Problem(SingleTopic(topicsim.separated_topics(3, 6, 0.01)), (4, 4), Label([-1, 0, 1]))
    assert problem.surrogate_risk().value / problem.eps().value == pytest.approx(1.9996, abs=5e-5)
    assert violated(verify.check("redundancy", problem, n_landmarks=16)) == []


@pytest.mark.parametrize("demonstrate", ["private", "bag-of-words"])
def test_a_demonstration_fails_on_a_shared_linear_label(family, demonstrate):
    result = verify.check("redundancy", with_redundancy(0.05, family), n_landmarks=64, demonstrate=demonstrate)
    assert violated(result) == [result.parts[-1].name]


def test_the_private_gap_is_the_variance_of_the_private_term(family):
    part = verify.check("redundancy", toys.private(family), n_landmarks=16, demonstrate="private").parts[-1]
    assert part.right - part.left == pytest.approx(0.15 - 0.05)


def test_a_bag_of_words_learns_nothing_of_the_quadratic_labels(family):
    problem = toys.needs_embedding(family)
    assert [problem.bag_of_words_risk().value, problem.label_variance().value] == pytest.approx([1, 1])


def test_a_critic_is_held_to_the_bounds_of_the_truth(family):
    problem = with_redundancy(0.1, family, lengths=(2, 2))
    close = Altered(problem.model, lambda scores: 0.99 * scores)
    assert verify.check("redundancy", problem, close, n_landmarks=64).verdict == "holds"
    assert "M=64: E[best linear risk of ĝ] ≤ 4ε + σ²/M" in violated(
        verify.check("redundancy", problem, Constant(), n_landmarks=64)
    )


@pytest.mark.parametrize(("twin", "verdict"), [(None, "holds"), ("1.1-variance", "violated")])
def test_a_problem_with_no_table(twin, verdict):
    problem = Problem(topicsim.LDA(topicsim.dirichlet_topics(3, 50, 0.1, seed=0), 0.3), (3, 3), Label([-1, 0, 1]))
    result = verify.check("redundancy", problem, twin=twin, n_landmarks=16)
    assert result.verdict == verdict
    assert not any(part.exact for part in result.parts)


def test_sampling_cannot_settle_a_bound_with_no_slack():
    # z all but names the topic, so ε_Z is near 0 and risk(μ) is squeezed between ε_X and ε_X + ε_Z.
    model = SingleTopic(topicsim.dirichlet_topics(3, 50, 0.1, seed=0))
    result = verify.check("redundancy", Problem(model, (topicsim.Poisson(8), 6), Label([-1, 0, 1])), n_landmarks=16)
    (part,) = (part for part in result.parts if part.name == "risk(μ) ≤ ε_X + ε_Z")
    assert (result.verdict, part.verdict, "within the sampling error" in part.note) == ("holds", "inconclusive", True)


@pytest.mark.parametrize("label", [[0, 0, 0], [2, 2, 2]])
def test_a_constant_label_proves_nothing(label):
    assert verify.check("redundancy", Problem(DISJOINT.model, (2, 2), Label(label)), n_landmarks=4).verdict == "vacuous"


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_verdicts_do_not_depend_on_the_labels_unit(scale):
    plain = with_redundancy(0.45, "single")
    scaled = Problem(plain.model, plain.lengths, Label(plain.label.topic * scale))
    first, second = (verify.check("redundancy", p, twin="1.5-eps", n_landmarks=16).parts for p in (plain, scaled))
    assert [part.verdict for part in first] == [part.verdict for part in second]


def test_the_seed_fixes_the_result():
    first, again, other = (verify.check("redundancy", DISJOINT, seed=seed, n_landmarks=4).parts for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    ("claim", "settings", "message"),
    [
        ("redundency", {}, "the claims are factorisation"),
        ("redundancy", {"landmarks": 4}, "no setting 'landmarks'.*n_landmarks"),
        ("redundancy", {"n_landmarks": 0}, "n_landmarks"),
        ("redundancy", {"n_landmarks": []}, "n_landmarks"),
        ("redundancy", {"delta": 1}, "delta"),
        ("redundancy", {"rate": "no"}, "rate"),
        ("redundancy", {"twin": "0.8-saturating", "critic": Constant()}, "takes no critic"),
        ("redundancy", {"twin": "x"}, "1.5-eps"),
        ("redundancy", {"critic": 3}, "log_odds"),
        ("error-transform", {"training": "x"}, "checkpoints"),
        *((claim, {"critic": Constant(np.nan)}, "NaN") for claim, c in verify.CLAIMS.items() if c.takes_critic),
    ],
)
def test_bad_input_names_its_cause(claim, settings, message):
    with pytest.raises(ValueError, match=message):
        verify.check(claim, DISJOINT, **settings)


def test_fits_are_shared_only_while_the_odds_stay_the_same():
    table = topicsim.with_redundancy(0.1).table(merge=True)
    for odds in (table.odds(), table.odds() ** 2, table.odds()):
        risks = (
            table.compare(SimpleNamespace(odds=lambda x, z, odds=odds: odds))
            .draws()
            .risks(2, 32, np.random.default_rng(0))
        )
        draws = Multinomial(table.p_z, 2).counts(32, np.random.default_rng(0))
        assert risks.best == pytest.approx([table.linear_fit(odds[:, counts > 0]).risk for counts in draws])
        assert risks.plug_in == pytest.approx([table.risk(odds @ (counts * table.f_z / 2)) for counts in draws])


def test_a_twin_that_cannot_be_checked_does_not_hold():
    alike = topicsim.Table([[0.5], [0.5]], [[0.0], [1.0]])  # one landmark, so σ² is 0 and has no rate
    assert verify.check("redundancy", alike, twin="root-rate", n_landmarks=4).verdict == "not-applicable"


def test_a_poor_critics_quantities_are_named_as_its_own():
    problem, critic = with_redundancy(0.05, "single"), Matches(0.3)
    result = verify.check("redundancy", problem, critic, n_landmarks=16)
    failed = [part for part in result.parts if part.verdict == "violated"]
    assert "risk(μ̂) ≤ ε_X + ε_Z" in [part.name for part in failed]
    assert all("μ̂" in part.name or "of ĝ" in part.name for part in result.parts)
    assert all("nothing against the theorem" in part.note for part in failed)
    assert result.details["learned_surrogate_risk"] == problem.surrogate_risk(critic) > result.details["surrogate_risk"]


def test_a_table_with_no_documents_has_no_bag_of_words():
    table = Table([[0.3, 0.1], [0.1, 0.5]], [[1, 2], [-1, 0]])
    for claim in ("redundancy", "error-transform"):
        assert "bag_of_words_risk" not in verify.check(claim, table).details
    parts = verify.decompose(table, n_draws=2)
    assert parts.bag_of_words is None
    assert "bag" not in f"{verify.audit(table, Matches(0.3), n_draws=2)} {parts} {parts.to_frame().columns}"
    for figure in (verify.plot_decomposition(parts), verify.plot_error_transform(table, Matches(0.3), n_draws=2)):
        assert not [text for text in figure.findobj(Text) if "bag" in text.get_text()]


@pytest.mark.parametrize(("name", "size"), [("single-toy", 10**7), ("single-20", 4096)])
def test_too_many_landmarks_for_a_decomposition_are_refused_with_the_limit(name, size):
    with pytest.raises(ValueError, match=r"n_landmarks is too large.*the limit is"):
        verify.decompose(task(name), Matches(0.1), n_landmarks=size)
