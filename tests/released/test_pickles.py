"""Fitted estimators and results that a release pickled open through `load_pickle`, and give what they gave."""

import json
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone

import topicsim
from verify import load_pickle

FOLDER = Path(__file__).parents[1] / "formats" / "pickles"
RESULTS = json.loads((FOLDER / "results.json").read_text())


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("name", RESULTS)
def test_a_pickled_estimator(name):
    estimator, stored = load_pickle(FOLDER / f"{name}.pickle"), RESULTS[name]
    found = getattr(estimator, stored["method"])(*stored["arguments"])
    np.testing.assert_allclose(found, stored["result"], rtol=1e-5, atol=1e-6)
    assert repr(estimator).startswith(type(estimator).__name__)
    assert clone(estimator).get_params(deep=False).keys() == estimator.get_params(deep=False).keys()


@pytest.mark.parametrize("name", ["check", "audit", "decompose", "tighten"])
def test_a_pickled_result_keeps_its_numbers_and_shows_itself(name):
    result, written = load_pickle(FOLDER / "checks.pickle")["results"][name]
    stored, found = json.loads(written), json.loads(json.dumps(result.to_dict()))
    assert {key: found[key] for key in stored} == stored
    assert repr(result).startswith(f"<{type(result).__name__}: ")
    assert "<table>" in result._repr_html_()


def test_a_pickled_table_loads_in_a_process_that_has_imported_nothing():
    program = "import sys, verify; table, eps = verify.load_pickle(sys.argv[1])['gaussian']; print(table.eps_x() / eps)"
    done = subprocess.run([sys.executable, "-c", program, FOLDER / "checks.pickle"], capture_output=True, check=True)
    assert float(done.stdout) == pytest.approx(1)


# Each archive has a pickle of every kind of object that one commit could make, and what that object gave there.
DOCS = np.array([[1, 0, 2, 0], [0, 1, 0, 1]])
USES = {
    "critic": lambda critic: critic.odds(DOCS, DOCS),
    "landmarks": lambda embedding: embedding.transform(DOCS),
    "embedding": lambda embedding: embedding.transform(DOCS),
    "text": lambda embedding: embedding.transform(["team won final", "bank cut rates"]),
    "model": lambda model: model.log_odds(DOCS, DOCS),
    "problem task": lambda problem: problem.label_bound(),
    "problem sampled": lambda problem: (problem.eps_x(), problem.label_bound())[1],
    "problem": lambda problem: problem.eps_x().value,
    "table": lambda table: table.eps_x().value,
    "corpus": lambda corpus: corpus.x.toarray(),
    "read corpus": lambda corpus: corpus.counts.toarray(),
    "estimate": lambda estimate: estimate.interval(),
    "linear fit": lambda fit: fit.risk,
    "smc estimates": lambda estimates: estimates.interval()[1],
    "smc": lambda estimator: estimator.estimate_log_prob(DOCS).n_runs,
}
ARCHIVES = {path.stem: zipfile.Path(path) for path in sorted(FOLDER.glob("*.zip"))}
GAVE = {commit: json.loads((archive / "results.json").read_text()) for commit, archive in ARCHIVES.items()}


def opened(commit, name, folder):
    (path := folder / "old.pickle").write_bytes((ARCHIVES[commit] / f"{name}.pickle").read_bytes())
    return load_pickle(path)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize(("commit", "name"), [(commit, name) for commit in GAVE for name in GAVE[commit]])
def test_every_kind_of_object_gives_what_it_gave(commit, name, tmp_path):
    found, gave = opened(commit, name, tmp_path), GAVE[commit][name]
    if isinstance(gave, dict):
        stored = json.loads(json.dumps(found.to_dict()))
        assert {key: stored[key] for key in gave} == gave
        assert str(found)
    else:
        use = next(use for start, use in USES.items() if name.startswith(start))
        for each in (found, pickle.loads(pickle.dumps(found))):
            np.testing.assert_allclose(use(each), gave, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("commit", GAVE)
def test_an_old_table_knows_whether_it_has_documents(commit, tmp_path):
    assert [opened(commit, name, tmp_path).has_documents for name in ("table", "table labelled")] == [True, False]


def test_a_pickle_of_this_version_opens_too_and_a_cut_one_is_named(tmp_path):
    problem = topicsim.with_redundancy(0.1, lengths=(2, 2))
    (path := tmp_path / "new.pickle").write_bytes(pickle.dumps(problem))
    assert load_pickle(path).eps() == problem.eps()
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(ValueError, match="not a whole pickle"):
        load_pickle(path)
