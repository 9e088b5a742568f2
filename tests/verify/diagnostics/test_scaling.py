import json
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib.figure import Figure

import topicsim
import verify
from verify.diagnostics.scaling import log_slope
from verify.problems.critics import Shifted


@cache
def small(max_cells=10**7):
    problem = topicsim.with_redundancy(0.1, "single", lengths=(2, 2))
    return topicsim.Problem(problem.model, problem.lengths, problem.label, max_cells=max_cells, n_samples=1024)


def shifted(*sizes):
    """An error in x alone costs the best readout in proportion to Δ, as it becomes small."""
    return [Shifted(small().model, lambda x, size=size: size * np.sin(x @ np.arange(6))) for size in sizes]


@pytest.mark.parametrize("max_cells", [10**7, 0])
@pytest.mark.parametrize("embedding", [{}, {"landmark_length": 1, "features": "log"}])
def test_a_row_holds_what_an_audit_finds_with_the_same_landmarks(max_cells, embedding):
    problem, settings = small(max_cells), {"n_landmarks": 2, "n_draws": 3, "seed": 5, **embedding}
    table = verify.scaling(problem, critics := shifted(0.1, 0.5), **settings).to_frame()
    report, row = verify.audit(problem, critics[1], **settings), table.iloc[1]
    found = report.excess_cross_entropy, report.bounds["surrogate_error"].measured, report.best_linear_risk["critic"]
    for name, estimate in zip(("excess_cross_entropy", "surrogate_error", "best_linear_risk"), found, strict=True):
        assert (row[name], row[f"{name}_stderr"]) == (estimate.value, estimate.stderr)
    assert row["excess_risk"] == pytest.approx(row["best_linear_risk"] - report.eps_x.value, rel=0.1)
    assert row["excess_risk_stderr"] > 0


def test_each_series_has_its_slope_and_its_line():
    critics = {"_$small$": shifted(0.001, 0.002, 0.004, 0.008), "large": shifted(2, 4, 8), "truth": small().model}
    study = verify.scaling(small(), critics, n_draws=2)
    assert study.slope("_$small$").value == pytest.approx(1, abs=0.01)
    assert study.slope("large").value < 0.8  # no excess is above Var f
    rows = study.to_frame().query("series != 'truth'")
    assert study.slope().value == pytest.approx(
        np.polyfit(*np.log(rows[["excess_cross_entropy", "excess_risk"]]).T.values, 1)[0]
    )
    axes = Figure().subplots()
    assert study.plot(axes) is axes.figure
    axes.figure.draw_without_rendering()
    assert axes.containers[0].lines[0].get_ydata().tolist() == pytest.approx(rows["excess_risk"][:4].tolist())
    assert axes.get_legend().texts[0].get_text().startswith(" _\\$small\\$\nslope 1.00")
    assert "large: slope" in str(study)
    assert len(json.loads(json.dumps(study.to_dict(), allow_nan=False))["points"]) == 8
    for name, message in (("truth", "needs two critics"), ("other", "series must be one of")):
        with pytest.raises(ValueError, match=message):
            study.slope(name)


def test_a_slopes_interval_covers_as_often_as_it_says():
    rng, deltas, n_trials = np.random.default_rng(0), np.geomspace(0.01, 1, 4), 1000
    intervals = (log_slope(deltas, deltas * rng.lognormal(0, 0.2, 4)).interval() for _ in range(n_trials))
    assert abs(sum(low <= 1 <= high for low, high in intervals) - 950) <= 3.3 * np.sqrt(n_trials * 0.95 * 0.05)
    assert log_slope([1, 2], [1, 3]).interval() == (-np.inf, np.inf)


def test_an_estimator_stands_for_its_checkpoints():
    critics = dict(zip((0, 5), shifted(0.5, 0.1), strict=True))
    estimator = SimpleNamespace(checkpoint_epochs_=[0, 5], checkpoint=critics.get, log_odds=None)
    tables = [verify.scaling(small(), each, n_draws=2).to_frame() for each in (estimator, critics.values())]
    assert tables[0].equals(tables[1])


@pytest.mark.slow
def test_more_documents_give_a_better_critic():
    table = verify.scaling(small(), "sample-sizes", n_docs=1000, n_draws=2).to_frame()
    assert set(table["series"]) == {"sample-sizes"}
    assert table["excess_cross_entropy"].iloc[-1] < table["excess_cross_entropy"].iloc[0] / 3


def test_a_critic_scores_no_block_of_pairs_twice():
    blocks = []

    def odds(x, z):
        blocks.extend([(x.toarray().tobytes(), z.toarray().tobytes())] * (min(x.shape[0], z.shape[0]) > 2))
        return np.exp(small().model.log_odds(x, z))

    verify.scaling(small(0), SimpleNamespace(odds=odds, log_odds=lambda x, z: np.log(odds(x, z))), n_draws=2)
    assert len(blocks) == len(set(blocks)) > 0


@pytest.mark.parametrize(("critics", "message"), [([], "critics is empty"), ([3], "log_odds"), ("epochs", "one of")])
def test_bad_critics(critics, message):
    with pytest.raises(ValueError, match=message):
        verify.scaling(small(), critics)


def test_an_excess_that_is_round_off_is_0_whatever_the_size_of_the_label():
    table = small().table()
    rescaled = table.scores() + np.sin(np.arange(len(table.p_z)))  # this has a Δ, and costs nothing
    study = verify.scaling(topicsim.Table(table.joint, 1e4 * table.f), [rescaled], n_draws=2)
    assert study.points[0].excess_risk.value == study.true_excess_risk.value == 0


def test_a_sampled_excess_risk_allows_for_the_bias_of_a_held_out_fit():
    model = topicsim.SingleTopic(topicsim.dirichlet_topics(3, 12, 5.0, seed=0))
    mixing = np.random.default_rng(0).standard_normal((12, 12))
    noise = SimpleNamespace(log_odds=lambda x, z: np.sin(x @ mixing @ z.T), odds_bound=lambda: np.e)
    exact, sampled = (
        verify.scaling(topicsim.Problem(model, (4, 3), max_cells=cells, n_samples=2000), [noise], n_draws=8)
        .points[0]
        .excess_risk
        for cells in (10**7, 0)
    )
    low, high = sampled.interval()
    assert low < exact.value < sampled.value - 3 * sampled.stderr < high
    assert sampled.interval(1 - 1e-9)[0] == 0
