import json
import os
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
import torch

from contrastive import ContrastiveEmbedding
from verify.text import study, study_methods
from verify.text.study_plots import DRAWINGS

ROOT = Path(__file__).parents[3]
study_command = import_module("verify.cli.study")  # the package has the command itself under that name


@pytest.fixture
def short_curves(monkeypatch):
    """The ends of each curve, for one small critic."""
    monkeypatch.setattr(study, "_WIDTHS", (16,))
    monkeypatch.setattr(study, "_CHECKPOINTS", np.array([0, 1]))
    monkeypatch.setattr(study, "_LANDMARK_METHODS", {100: "landmark-100", 1000: "landmark"})
    monkeypatch.setattr(study, "_MAP_POINTS", 60)


@pytest.fixture
def brief_training(monkeypatch):
    monkeypatch.setattr("contrastive.text.critics._EPOCHS", 2)
    monkeypatch.setattr("contrastive.text.critics._LEAST_STEPS", 1)


def accuracies(folder):
    return pd.read_csv(folder / "results.csv").set_index("method")["accuracy"]


@pytest.mark.slow
def test_every_method_learns_and_landmarks_need_few_labels(
    command, articles, tmp_path, monkeypatch, short_curves, thumbnails
):
    monkeypatch.setattr(study_methods, "_PAIR_LEAST_STEPS", 1)
    monkeypatch.setattr("contrastive.text.critics._LEAST_STEPS", 1)
    monkeypatch.setattr(study_methods, "_MOST_EPOCHS", 12)
    articles("train.csv", 1000)
    articles("test.csv", 300, seed=1)
    status, out, err = command("study train.csv test.csv --n-labels 12 --draws 2 --out s")
    assert status == 0, err
    accuracy = accuracies(tmp_path / "s")
    assert list(accuracy.index) == list(study_command.METHODS) == list(study_methods.FEATURES)
    assert accuracy["landmark"] > max(0.95, accuracy["bow"] + 0.2)
    assert accuracy.min() > 0.45  # chance is a third
    assert "1,000 training and 300 test documents" in out
    assert "epoch" in err
    assert all((tmp_path / "s" / f"{name}.{kind}").exists() for name in DRAWINGS for kind in ("csv", "png", "pdf"))
    for _, rows in pd.read_csv(tmp_path / "s" / "study_loss.csv").groupby("width"):
        untrained, trained = rows.iloc[0], rows.iloc[-1]
        assert trained["loss"] < np.log(2) < untrained["loss"]
        assert trained["accuracy"] > untrained["accuracy"] + 0.2


@pytest.mark.slow
def test_an_interrupted_study_resumes_and_gives_the_same_results(
    command, articles, tmp_path, monkeypatch, no_plots, brief_training
):
    def interrupt(*_):
        raise KeyboardInterrupt

    articles("all.csv", 120)
    line = "study all.csv --methods bow,landmark-100,direct --n-labels 9 --draws 2 --min-count 6 --out"
    assert command(line, "whole")[0] == 0
    with monkeypatch.context() as patch:
        patch.setitem(study_methods.FEATURES, "direct", interrupt)
        assert command(line, "cut")[0] == 130
    monkeypatch.setitem(study_methods.FEATURES, "bow", interrupt)
    monkeypatch.setattr(ContrastiveEmbedding, "fit", interrupt)
    assert command(line, "cut")[0] == 0
    assert (tmp_path / "cut" / "results.csv").read_text() == (tmp_path / "whole" / "results.csv").read_text()


@pytest.mark.parametrize(("n_docs", "stored"), [(60, []), (800, [1])])
def test_the_store_holds_no_document(n_docs, stored, command, articles, tmp_path, brief_training, no_plots):
    articles("all.csv", n_docs)
    assert command("study all.csv --methods landmark-100 --n-labels 9 --draws 1 --min-count 1 --out s")[0] == 0
    assert [ContrastiveEmbedding.load(file).landmarks_.sum(axis=1).max() for file in tmp_path.rglob("*.npz")] == stored


@pytest.mark.slow
def test_the_callers_settings_change_no_result(
    command, articles, tmp_path, monkeypatch, brief_training, no_plots, short_curves
):
    monkeypatch.setattr(study_methods, "_PAIR_EPOCHS", 2)
    monkeypatch.setattr(study_methods, "_PAIR_LEAST_STEPS", 1)
    monkeypatch.setattr(study_methods, "_MOST_EPOCHS", 5)
    articles("all.csv", 60)
    line = "study all.csv --methods landmark,direct,pair,lda,svd,tfidf --n-labels 9 --draws 1 --min-count 1 --out"
    assert command(line, "plain")[0] == 0
    with sklearn.config_context(transform_output="pandas"), torch.autocast("cpu"), torch.inference_mode():
        generator = torch.get_rng_state()
        assert command(line, "set")[0] == 0
        assert torch.equal(torch.get_rng_state(), generator)
    for name in DRAWINGS:
        assert (tmp_path / "set" / f"{name}.csv").read_text() == (tmp_path / "plain" / f"{name}.csv").read_text()


def test_other_documents_are_measured_afresh_and_earlier_results_are_kept(command, articles, tmp_path, no_plots):
    for seed in (0, 1):
        articles("all.csv", 200, seed)
        assert command("study all.csv --methods bow --draws 1 --out s")[0] == 0
    assert accuracies(tmp_path / "s")["bow"] != accuracies(tmp_path / "s" / "earlier-1")["bow"]
    record = json.loads((tmp_path / "s" / "study.json").read_text())
    assert (record["n_train"], record["n_test"]) == (150, 50)


def test_the_names_of_the_classes_do_not_matter(command, articles, tmp_path, no_plots):
    for folder, names in (("names", "cab"), ("numbers", "123")):
        articles("train.csv", 200, names=names)
        articles("test.csv", 100, seed=1, names=names.upper())
        assert command("study train.csv test.csv --methods tfidf --n-labels 30 --draws 2 --out", folder)[0] == 0
    assert accuracies(tmp_path / "names")["tfidf"] == accuracies(tmp_path / "numbers")["tfidf"] > 0.5


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--methods bert", "no method 'bert'"),
        ("--n-labels 2", "too few for 3 classes"),
        ("--n-labels 500", "more than the 45 labelled"),
        ("--n-labels many", "whole numbers"),
        ("--draws 0", "--draws"),
        ("--hold-out 1", "between 0 and 1"),
        ("--hold-out 0.001", "none to test on"),
        ("all.csv --hold-out 0.5", "not both"),
        ("--min-count 999", "lower --min-count"),
        ("--label none", "no labels"),
        ("--device cuda:99", "not available"),
        ("--out all.csv/s", "cannot write"),
        ("missing.csv", "missing.csv"),
    ],
)
def test_bad_input_gets_one_line(command, articles, flags, cause):
    articles("all.csv", 60)
    status, out, err = command(f"study all.csv {flags}")
    assert (status, out) == (2, "")
    assert cause in err.splitlines()[-1]


def test_a_missing_gensim_names_the_install_command(command, monkeypatch):
    monkeypatch.setattr(study_command, "find_spec", lambda name: None)
    status, _, err = command("study all.csv")
    assert status == 2
    assert 'pip install ".[study]"' in err


@pytest.mark.parametrize("name", DRAWINGS)
def test_each_stored_figure_is_described_and_can_be_drawn(name):
    assert f"{name}.png" in (ROOT / "figures" / "README.md").read_text("utf-8")
    figure = DRAWINGS[name](pd.read_csv(ROOT / "figures" / f"{name}.csv"))
    assert figure.axes[0].get_xlabel()


def test_results_still_have_all_that_format_1_had(command, articles, tmp_path, no_plots):
    articles("all.csv", 60)
    assert command("study all.csv --methods bow --draws 2 --out s")[0] == 0
    folders = ROOT / "tests" / "formats" / "study-1", tmp_path / "s"
    old, new = (json.loads((folder / "study.json").read_text()) for folder in folders)
    assert old.keys() <= new.keys()
    old, new = (pd.read_csv(folder / "results.csv") for folder in folders)
    assert set(old) <= set(new)


@pytest.mark.slow
@pytest.mark.skipif("TOPIC_VERIFY_DATA" not in os.environ, reason="needs bbc/ in the folder TOPIC_VERIFY_DATA")
@pytest.mark.parametrize(
    ("name", "measured"),
    [
        ("bbc.mtx", {"landmark": 0.956, "bow": 0.935, "lda": 0.936}),
        ("news.csv", {"landmark": 0.772, "bow": 0.832, "lda": 0.666}),  # half of it is five-word headlines
    ],
)
def test_the_untuned_defaults_on_bbc_news(command, tmp_path, name, measured):
    news = Path(os.environ["TOPIC_VERIFY_DATA"]) / "bbc" / name
    assert command("study --methods landmark,bow,lda --no-curves --n-labels 100 --out s", news)[0] == 0
    found = accuracies(tmp_path / "s")
    assert found.to_dict() == pytest.approx(measured, abs=0.015)
    assert found.idxmax() == max(measured, key=measured.get)


@pytest.mark.parametrize(("apart", "flag"), [("test", "--test-label-file"), ("train", "--label-file")])
def test_the_label_column_is_for_the_file_with_no_label_file(command, articles, tmp_path, no_plots, apart, flag):
    articles("train.csv", 60)
    articles("test.csv", 30, seed=1)
    line = "study train.csv test.csv --methods bow --n-labels 30 --draws 1 --label label"
    command(f"{line} --out columns")
    table = pd.read_csv(tmp_path / f"{apart}.csv")
    table["text"].to_csv(tmp_path / f"{apart}.csv", index=False)
    (tmp_path / "labels.txt").write_text("\n".join(table["label"]))
    status, _, err = command(f"{line} {flag} labels.txt --out apart")
    assert status == 0, err
    assert accuracies(tmp_path / "apart").equals(accuracies(tmp_path / "columns"))
