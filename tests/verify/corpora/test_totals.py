import json

import numpy as np
import pytest
from scipy import io, sparse

from tests.verify.corpora.samples import LABELS, ROWS, TEXTS, class_names, lines, noted, table
from verify.corpora import read_corpus

HEADER = ("label", "text", "views")
BODY = [(*row, 100 * number**2) for number, row in enumerate(ROWS)]  # the sum is 5500, and the mean 916.67


def placed(extra, first):
    return [*extra, *BODY] if first else [*BODY, *extra]


@pytest.mark.parametrize("first", [False, True])
@pytest.mark.parametrize(
    "extra",
    [
        [("Total", "", 5500)],
        [("", "Grand total:", "5,500")],
        [("", "", 5500)],
        [("Average", "", 917)],
        [("", "Mean", "916,67")],
        [("TOTAL", 6, "")],
        [("Sum", "", 5500), ("Mean", "", 916.7)],
    ],
)
def test_a_row_of_totals_is_skipped_with_a_note(read, extra, first):
    rows = placed(extra, first)
    records = lines(json.dumps(dict(zip(HEADER, row, strict=True))) for row in rows)
    for corpus in (read("c.csv", table([HEADER, *rows])), read("c.jsonl", records)):
        assert (corpus.texts, class_names(corpus)) == (TEXTS, LABELS)
        assert noted(corpus, f"skipped {len(extra)} totals row")


def test_a_row_of_units_is_skipped(read):
    corpus = read("c.csv", table([HEADER, ("-", "-", "(thousands)"), *BODY]))
    assert (corpus.texts, noted(corpus, "skipped 1 units row (line 2)")) == (TEXTS, True)


def test_subtotals_are_skipped(read):
    assert read("c.csv", table([HEADER, *BODY[:3], ("sport Total", "", 500), *BODY[3:]])).texts == TEXTS


@pytest.mark.parametrize("first", [False, True])
@pytest.mark.parametrize(
    "row", [("Razem", "", 5500), ("", "Razem", 5500), ("Total", "6 texts", 5500), ("", "Total", 3)]
)
def test_a_row_that_could_be_either_is_refused(read, row, first):
    with pytest.raises(ValueError, match=f"line {2 if first else 8} could be a document or a row of totals"):
        read("c.csv", table([HEADER, *placed([row], first)]))


@pytest.mark.parametrize(
    "extra",
    [
        [("sport", "Total", 3)],
        [("sport", "", 917)],
        [("", "Well played", 917)],
        [("total", "The oil company Total raised its dividend", 917)],
        [("average", "It was neither good nor bad", 1), ("average", "", 2)],
    ],
)
def test_real_documents_are_kept(read, extra):
    assert read("c.csv", table([HEADER, *BODY, *extra])).texts == TEXTS + [row[1] for row in extra]


def test_an_empty_document_whose_class_is_near_the_mean_is_kept_when_no_labels_are_read(read):
    rows = [("text", "stars"), *zip([*TEXTS, ""], [1, 5, 2, 4, 3, 3, 3], strict=True)]
    assert read("c.csv", table(rows), label="none").texts == [*TEXTS, ""]


@pytest.mark.parametrize("place", ["first", "last"])
@pytest.mark.parametrize(("axis", "what"), [(0, "document"), (1, "word")])
def test_totals_of_counts_are_refused(tmp_path, axis, what, place):
    counts = np.random.default_rng(0).poisson(2, (5, 7))
    whole = np.insert(counts, 0 if place == "first" else counts.shape[axis], counts.sum(axis=axis), axis=axis)
    io.mmwrite(tmp_path / "c.mtx", sparse.coo_array(whole))
    with pytest.raises(ValueError, match=f"the {place} {what} is the sum of the others"):
        read_corpus(tmp_path / "c.mtx", rows="documents")


@pytest.mark.parametrize("layout", ["body total means", "body max total", "total body total", "max total body"])
@pytest.mark.parametrize("rows", ["documents", "words"])
def test_totals_of_counts_are_refused_beside_another_summary(tmp_path, rows, layout):
    body = np.random.default_rng(0).poisson(2, (5, 7))
    parts = {"body": body, "total": body.sum(axis=0), "means": body.mean(axis=0).round(), "max": body.max(axis=0)}
    io.mmwrite(tmp_path / "c.mtx", sparse.coo_array(np.vstack([parts[name] for name in layout.split()])))
    with pytest.raises(ValueError, match=f"{rows[:-1]} is the sum of the others"):
        read_corpus(tmp_path / "c.mtx", rows=rows)


@pytest.mark.parametrize("first", [False, True])
@pytest.mark.parametrize("row", [("Total (12 rows)", "", ""), ("Count", "", 12), ("Max", "", 2500)])
def test_a_summary_of_any_name_does_not_become_a_class(read, row, first):
    with pytest.raises(ValueError, match="could be a document or a row of totals"):
        read("c.csv", table([HEADER, *BODY * (not first), *placed([row], first), *BODY * first]))
