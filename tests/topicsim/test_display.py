import pickle
from dataclasses import replace

import numpy as np
import pytest
from bs4 import BeautifulSoup

import topicsim
import verify

MARKUP = "<script>alert(1)</script> & $a$ <b>"


@pytest.fixture(scope="module")
def result():
    return verify.check("redundancy", topicsim.with_redundancy(0.1, "single"), n_landmarks=4, rate=False)


def test_a_repr_is_one_short_line_with_the_verdict_and_both_sides(result):
    assert repr(result).startswith("<Result: redundancy: holds.")
    assert result.deciding_part.sides() in repr(result)
    assert len(repr(replace(result, claim="long\n" * 1000))) < 220
    assert "\n" not in repr(replace(result, claim="two\nlines"))


def test_a_frame_has_a_row_for_each_part(result):
    frame = result.to_frame()
    assert frame["part"].tolist() == [part.name for part in result.parts]
    sides = [[part.left, part.right] for part in result.parts if part.left is not None]
    assert frame[["left", "right"]].dropna().to_numpy().tolist() == sides


def test_users_text_stays_text_in_html(result):
    part = replace(result.parts[0], name=MARKUP, note=MARKUP)
    page = BeautifulSoup(replace(result, claim=MARKUP, model=MARKUP, parts=(part,))._repr_html_(), "html.parser")
    assert page.find("script") is None
    assert [cell.text for cell in page.find_all("td")].count(MARKUP) == 2
    assert f"On {MARKUP}." in page.text


def test_a_part_without_sides_shows_its_reason():
    result = verify.check("anchors", topicsim.Table([[0.5, 0], [0, 0.5]], [[1, 0], [0, -1]]))
    assert result.to_frame()["left"].isna().all()
    assert result.parts[0].note in BeautifulSoup(result._repr_html_(), "html.parser").text
    assert pickle.loads(pickle.dumps(result)) == result


def test_estimates_have_a_row_for_each_value_and_a_page_of_limited_length():
    values = np.arange(600.0).reshape(300, 2)
    estimates = topicsim.Estimates(values, values / 100, n_runs=32)
    frame, page = estimates.to_frame(), BeautifulSoup(estimates._repr_html_(), "html.parser")
    assert frame.iloc[7].to_dict() == {"row": 3, "column": 1, "value": 7, "stderr": 0.07}
    assert (len(frame), len(page.tbody.find_all("tr"))) == (600, 200)
    assert "all 600 rows" in page.text
    assert "shape (300, 2) from 32 runs, with standard errors of up to 6." in repr(estimates)
    assert str(values) in str(estimates)
    assert list(topicsim.Estimates(values[:, 0], values[:, 1], 32).to_frame()) == ["row", "value", "stderr"]
    assert "shape (0,)" in topicsim.Estimates(np.zeros(0), np.zeros(0), 32)._repr_html_()


def test_a_linear_fit_shows_its_weights_and_is_still_a_named_tuple():
    fit = topicsim.Table([[0.25, 0.25], [0.25, 0.25]], [[1, 3], [-2, -4]]).linear_fit(np.eye(2))
    assert repr(fit) == "<LinearFit: risk 1, from 2 features of rank 2.>"
    assert fit.to_frame()["weight"].tolist() == pytest.approx([2, -3])
    risk, _, rank = pickle.loads(pickle.dumps(fit._replace(rank=5)))
    assert (risk, rank, list(fit._asdict())) == (pytest.approx(1), 5, ["risk", "weights", "rank"])
