import json
from pathlib import Path

import pytest

import topicsim
import verify

SAMPLES = Path(__file__).parents[2] / "formats" / "model-1"
LDA = {"family": "lda", "topics": [[0.7, 0.3], [0.1, 0.9]], "alpha": 0.5, "lengths": [2, 2], "label": {"topic": [0, 1]}}
TABLE = {"family": "table", "joint": [[0.5, 0.5]]}


def test_format_1_opens_whole():
    lda, single, table = (verify.load_model(SAMPLES / name) for name in ("lda.toml", "single.json", "table.json"))
    assert (lda.model.alpha.tolist(), lda.lengths, lda.label.topic.tolist()) == ([0.5, 0.5], (3, 2), [-1, 1])
    assert (single.model.prior.tolist(), single.lengths) == ([0.25, 0.75], (topicsim.Poisson(3), 1))
    assert (single.label.quadratic[0, 0], single.label.word[2], single.label.x_weight) == (1, -1, 0.5)
    assert table.surrogate_risk().value == 2


@pytest.mark.parametrize(
    ("name", "verdict"),
    [
        ("information-printed-remark", "violated"),
        ("landmarks-printed-lemma-2", "violated"),
        ("landmark-law-printed-lemma-16", "violated"),
        ("redundancy-constant", "violated"),
        ("error-transform-odds", "holds"),
    ],
)
def test_witnesses_of_format_1_still_run(command, name, verdict):
    status, out, _ = command("run --json --model", SAMPLES / f"{name}.json")
    assert (status, json.loads(out)[0]["verdict"]) == (0, verdict)


def test_a_reference_problem_is_a_model_file(tmp_path):
    for case in json.loads((SAMPLES.parents[1] / "reference" / "problems.json").read_text()):
        (tmp_path / "m.json").write_text(json.dumps(case))
        assert verify.load_model(tmp_path / "m.json").eps_x().value == pytest.approx(case["expect"]["eps_x"])


@pytest.mark.parametrize("name", ["lda.toml", "table.json", "points.toml"])
def test_every_claim_runs_on_a_model_and_only_a_violation_would_fail(command, name):
    status, out, _ = command("run --json --model", SAMPLES / name)
    verdicts = {result["claim"]: result["verdict"] for result in json.loads(out)}
    assert (status, list(verdicts)) == (0, list(verify.CLAIMS))
    assert {"holds", "vacuous", "not-applicable"} <= set(verdicts.values())


def test_a_model_out_of_reach_is_not_applicable(command, tmp_path):
    large = LDA | {"topics": topicsim.block_topics(30, 30).tolist(), "lengths": [40, 40], "label": {"topic": [1] * 30}}
    (tmp_path / "m.json").write_text(json.dumps(large))
    status, out, _ = command("run moments landmarks --model m.json")
    assert (status, "2 not-applicable" in out, "out of reach" in out) == (0, True, True)


def test_a_claim_that_refuses_the_model_does_not_cost_the_other_verdicts(command, tmp_path):
    witness = {"claim": "transfer", "bound": "lemma-15", "shift": [1]}
    (tmp_path / "m.json").write_text(json.dumps(LDA | {"witness": witness}))
    status, out, err = command("run transfer factorisation --model m.json")
    assert (status, "1 holds" in out, "witness.shift" in err) == (2, True, True)


def test_a_model_with_no_label_gets_a_stated_one(command, tmp_path):
    (tmp_path / "m.json").write_text(json.dumps({key: value for key, value in LDA.items() if key != "label"}))
    status, _, err = command("run factorisation --json --model m.json")
    assert (status, "share of its first topic" in err) == (0, True)
    assert verify.load_model(tmp_path / "m.json").label.topic.tolist() == [1, 0]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(tmp_path, encoding):
    (tmp_path / "M.TOML").write_text((SAMPLES / "lda.toml").read_text(), encoding=encoding, newline="\r\n")
    assert verify.load_model(tmp_path / "M.TOML").lengths == (3, 2)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (LDA | {"family": "LSA"}, "family must be one of"),
        (LDA | {"format_version": 2}, "format_version is 2"),
        ({k.replace("alpha", "alhpa"): v for k, v in LDA.items()}, "alhpa is not a key"),
        (LDA | {"prior": [0.5, 0.5]}, "prior is not a key"),
        (LDA | {"label": {}}, "label.topic is missing"),
        (LDA | {"label": [0, 1]}, "label should be a section"),
        (LDA | {"topics": [[0.7, "0.3"]]}, "topics[0][1]: input should be a valid number"),
        (LDA | {"topics": [[0.7, 0.7], [0.1, 0.9]]}, "row 0 sums to 1.4"),
        (LDA | {"topics": [[1], [0.1, 0.9]]}, "rectangular"),
        (LDA | {"alpha": float("nan")}, "alpha: input should be a finite number"),
        (LDA | {"alpha": True}, "alpha"),
        (LDA | {"lengths": [2.5, 2]}, "lengths[0]"),
        (LDA | {"lengths": [2]}, "lengths"),
        (LDA | {"lengths": [10**12, 2]}, "lengths[0]: input should be less than or equal to 10000"),
        (LDA | {"label": {"topic": [0, 1], "quadratic": [[1]]}}, "label.quadratic has shape"),
        (LDA | {"max_cost": 0}, "max_cost"),
        (LDA | {"family": "points", "points": [[1, 0]]}, "alpha is not a key"),
        (TABLE, "either f, or both"),
        (TABLE | {"values": [0, 1], "law": [[[1, 0], [1, 1]]]}, "law[0][1] sums to 2"),
        (LDA | {"witness": {"claim": "landmarks", "bound": "lemma-2"}}, "n_landmarks, which is not given"),
        (LDA | {"witness": {"claim": "transfer", "bound": "lemma-15", "shift": [1]}}, "witness.shift"),
        ([LDA], "one object"),
        ('{"family": "lda", "family": "single"}', "given twice"),
        ('{"family": ', "line 1"),
        ("[" * 100_000, "nested"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_mistakes_name_the_key_and_the_cause(command, tmp_path, contents, message):
    (tmp_path / "m.json").write_text(contents if isinstance(contents, str) else json.dumps(contents))
    status, out, err = command("run --json --model m.json")
    assert (status, out.strip("[]\n"), len(err.splitlines())) == (2, "", 1)
    assert message in err


def test_a_missing_file(command):
    assert command("run --model absent.toml")[::2] == (
        2,
        "error: absent.toml: cannot be read: No such file or directory\n",
    )


def test_the_family_may_be_written_in_capitals(tmp_path):
    sample = Path(__file__).parents[2] / "formats" / "model-1" / "lda.toml"
    (tmp_path / "model.toml").write_text(sample.read_text("utf-8").replace('"lda"', '"LDA"'), "utf-8")
    assert verify.load_model(tmp_path / "model.toml").eps_x() == verify.load_model(sample).eps_x()


def test_a_prior_on_points():
    problem = verify.load_model(SAMPLES / "points.toml")
    assert isinstance(problem.model, topicsim.PointPrior)
    # The first word has probability 0.9 at the first point, and 0.55 at the second.
    first, second = 0.25 * 0.9, 0.75 * 0.55
    assert problem.model.posterior_mean([[1, 0]])[0, 0] == pytest.approx((first + second / 2) / (first + second))


def test_lengths_as_floats_and_rounded_topics(tmp_path):
    (tmp_path / "m.json").write_text(json.dumps(LDA | {"lengths": [3.0, 2], "topics": [[0.333] * 3, [0.5, 0.5, 0]]}))
    problem = verify.load_model(tmp_path / "m.json")
    assert (problem.lengths, problem.model.topics[0].tolist()) == ((3, 2), pytest.approx([1 / 3] * 3))
