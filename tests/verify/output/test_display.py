import pickle
from dataclasses import replace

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
