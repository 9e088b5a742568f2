import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import verify
from topicsim import dirichlet_topics

TOPICS = np.array([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]])
FRAME = pd.DataFrame(TOPICS, ["sport", "money"], ["goal", "1999", "café"])
LONG = pd.DataFrame({"topic": [1, 2] * 3, "term": np.repeat(["goal", "1999", "café"], 2), "beta": TOPICS.T.ravel()})
reusing_the_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def load(folder, name, write, more=""):
    write(folder / name)
    (folder / "m.toml").write_text(f'family = "lda"\ntopics = "{name}"\nalpha = 0.5\nlengths = [2, 2]\n{more}')
    return verify.load_model(folder / "m.toml").model.topics


def text(contents):
    return lambda path: path.write_text(contents)


def declaring(shape):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": shape})
    return header.getvalue()


def zipped(contents):
    def write(path):
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("topics.npy", contents)

    return write


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("t.npy", lambda path: np.save(path, TOPICS.astype(np.float32))),
        ("t.npy", lambda path: np.save(path, np.asfortranarray(TOPICS))),
        ("t.npz", lambda path: np.savez(path, TOPICS)),
        ("t.npz", lambda path: np.savez_compressed(path, alpha=[1], topics=TOPICS)),
        ("t.txt", lambda path: np.savetxt(path, TOPICS)),
        ("t.csv", lambda path: np.savetxt(path, TOPICS, delimiter=",", header="goal,1999,tax")),
        ("t.csv", pd.DataFrame(TOPICS).to_csv),
        ("t.csv", lambda path: pd.DataFrame(TOPICS).to_csv(path, index=False)),
        ("t.csv", lambda path: FRAME.to_csv(path, index_label="topic", encoding="cp1252", lineterminator="\r\n")),
        ("t.csv", lambda path: FRAME.to_csv(path, sep=";", decimal=",", index=False, encoding="utf-8-sig")),
        ("t.tsv", lambda path: FRAME.to_csv(path, sep="\t", header=False, encoding="utf-16")),
        ("t.csv", lambda path: pd.DataFrame(TOPICS).to_csv(path, index_label="topic")),
        ("t.csv", lambda path: pd.DataFrame(TOPICS, [1, 2]).to_csv(path, header=False)),
        ("t.csv", text("1,2,3\n0.7,0.2,0.1,\n0.1,0.3,0.6,\n")),
        ("t.csv", text("sep=,\nFitted topics,,,\n\n" + FRAME.to_csv(header=["a", "b", "c"]))),
        ("t.txt", text('"a" "b" "c"\n"1" 0.7 0.2 0.1\n"2" 0.1 0.3 0.6\n')),
        ("t.csv", text("Fitted topics,,\n0.7,0.2,0.1\n0.1,0.3,0.6\n")),
        ("t.csv", text('name,a,b,c\n"sea",0.7,0.2,0.1\n"ice; snow; rock; wind",0.1,0.3,0.6\n')),
        ("t.csv", text('name,a,b,c\n"sea,\nsand",0.7,0.2,0.1\nice; snow,0.1,0.3,0.6\n')),
        ("model-final.phi", text("0.7 0.2 0.1 \n0.1 0.3 0.6 \n")),
        ("final.beta", lambda path: np.savetxt(path, np.log(TOPICS), " %.10f", "")),
        ("t.npy", lambda path: np.save(path, np.log(TOPICS))),
        ("t.csv", lambda path: pd.DataFrame(np.log(TOPICS)).to_csv(path, header=False)),
        ("t.csv", lambda path: LONG.to_csv(path, index=False)),
        ("t.csv", lambda path: LONG.iloc[:, ::-1].rename(columns=str.title).to_csv(path, sep=";", decimal=",")),
        ("t.txt", lambda path: LONG.to_csv(path, sep=" ", index_label=False)),
        ("t.csv", text("topic_id,word_id,p\n10,2,0.6\n10,0,0.1\n10,1,0.3\n9,0,0.7\n9,1,0.2\n9,2,0.1\n")),
        ("T.CSV", text('\n"0.7", 0.2, 0.1\n,,\n0.1, 0.3, 0.6\n\n')),
    ],
)
def test_topics_as_people_save_them(tmp_path, name, write):
    assert load(tmp_path, name, write) == pytest.approx(TOPICS, rel=1e-6)


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("t.csv", lambda path: None, "No such file"),
        ("t.xlsx", text(""), "neither a list of rows nor"),
        ("../t.csv", lambda path: None, "must be in the model file's folder"),
        ("t.csv", text(""), "empty"),
        ("t.csv", text("0.5,0.5\n0.5,O.5\n"), "line 2: 'O.5' is not a number"),
        ("t.csv", text("0.5,O.25,0.25\n0.5,0.25,0.25\n"), "line 1: 'O.25' is not"),
        ("t.csv", text("70,20,10\n10,30,60\n1,1,1\n"), "sums to"),
        ("t.csv", text("0.5,0.5\n0.5,0.25,0.25\n"), "line 2 has 3 numbers"),
        ("t.csv", text("nan,nan,nan\n0.5,0.25,0.25\n"), "row 0, column 0 is NaN"),
        ("t.csv", text("NA,NA\n0.5,0.5\n"), "line 1: 'NA' is not"),
        ("t.csv", text("70,20,10\n0.5,0.25,0.25\n"), "row 0 sums to 100"),
        ("t.csv", text(",0.5,0.5\n0,0.25,0.75\n"), "line 1: '' is not"),
        ("t.csv", text("1e-9,0.5,0.5\nx,0.25,0.75\n"), "line 2: 'x' is not"),
        ("t.csv", text("sport,,\nmoney,0.25,0.75\n"), "line 2 has 2 numbers, and line 1 has 0"),
        ("t.csv", text("1\n" * 2_000_001), "too many lines"),
        ("t.npy", lambda path: np.save(path, np.ones((2001, 1))), "too many topics"),
        ("t.csv", text("0,1\n0.5,0.5\n"), "header or a topic"),
        ("t.csv", text("Topics, run 2\ntopic,0,1\nsea,0.5,0.5\n"), "line 2 could be a header or a topic"),
        ("t.csv", lambda path: FRAME.T.to_csv(path), "transpose"),
        ("t.npy", lambda path: np.save(path, np.array([print], dtype=object)), "not real numbers"),
        ("t.npy", lambda path: np.save(path, TOPICS[0]), "2 dimension"),
        ("t.npy", lambda path: path.write_bytes(declaring((10**6, 10**6))), "too many entries"),
        ("t.npy", lambda path: path.write_bytes(declaring((2, 3))), "read all data|cannot reshape"),
        ("t.npz", zipped(declaring((10**6, 10**6))), "too many entries"),
        ("t.npz", lambda path: np.savez(path, a=TOPICS, b=TOPICS), "none is named topics"),
        ("t.txt", lambda path: np.savetxt(path, TOPICS * [[310.5], [97.25]]), "normalise = true"),
        ("t.txt", text("0.7 0.2 0.1\n0.1 0.3 0.59\n"), "row 1 sums to 0.99, which is further from 1 than rounding"),
        ("t.txt", lambda path: np.savetxt(path, np.log2(TOPICS)), "negative"),
        ("t.csv", lambda path: LONG[:5].to_csv(path), "row 1 sums to 0.4"),
        ("t.csv", lambda path: LONG.iloc[[0, 1, 0]].to_csv(path), "line 4 .* repeats"),
        ("t.npz", text("not a zip"), "not a zip"),
    ],
)
def test_mistakes_name_both_files_the_key_and_the_cause(tmp_path, name, write, message):
    with pytest.raises(ValueError, match=message) as caught:
        load(tmp_path, name, write)
    assert all(part in str(caught.value) for part in ("m.toml", name, "topics"))


@reusing_the_folder
@given(st.integers(1, 4), st.integers(3, 6), st.sampled_from(",;\t"), st.booleans(), st.booleans())
def test_a_csv_comes_back_whole(tmp_path, n_topics, vocab_size, separator, header, names):
    topics = dirichlet_topics(n_topics, vocab_size, 0.1, seed=n_topics)
    frame = pd.DataFrame(topics).add_prefix("word ", axis=1).add_prefix("topic ", axis=0)
    found = load(tmp_path, "t.csv", lambda path: frame.to_csv(path, sep=separator, header=header, index=names))
    assert found == pytest.approx(topics, rel=1e-14)


@reusing_the_folder
@given(st.text('01.5,; \t\n"ae-', max_size=30))
def test_any_text_gives_topics_or_a_clear_error(tmp_path, contents):
    try:
        outcome = load(tmp_path, "t.csv", text(contents)).sum(axis=1) == pytest.approx(1)
    except ValueError as error:
        outcome = "t.csv" in str(error)
    assert outcome


def test_rounded_topics_are_scaled_and_the_note_says_by_how_much(tmp_path, caplog):
    topics = dirichlet_topics(4, 3000, 0.05, seed=1)
    sums = topics.round(6).sum(axis=1)
    assert load(tmp_path, "t.txt", lambda path: np.savetxt(path, topics, "%.6f")) == pytest.approx(topics, abs=1e-5)
    assert "4 topics of 3,000 words (rounded to 6 decimals)" in caplog.text
    assert f"between {sums.min():.8g} and {sums.max():.8g}" in caplog.text
    with pytest.raises(ValueError, match="than rounding explains"):  # only each topic's likeliest words
        load(tmp_path, "t.txt", lambda path: np.savetxt(path, topics * (topics > 1e-3), "%.6f"))


@pytest.mark.parametrize(
    "write",
    [
        lambda path: np.savetxt(path, TOPICS * [[310.5], [97.25]]),
        (FRAME * 10).round().astype(int).to_csv,
        LONG.assign(beta=100 * LONG["beta"]).to_csv,
        lambda path: np.savetxt(path, TOPICS * 11.25, "%.3f"),
        lambda path: (
            LONG.astype({"topic": float}).assign(beta=9 * LONG["beta"]).to_csv(path, header=False, index=False)
        ),
    ],
)
def test_weights_are_normalised_when_asked(tmp_path, write, caplog):
    assert load(tmp_path, "t.csv", write, "normalise = true") == pytest.approx(TOPICS)
    assert "2 topics of 3 words (weights)" in caplog.text


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (FRAME.T.to_csv, "transpose"),
        (text("topic,a,b\n1,70,30\n2,10,90\n"), "could number the topics"),
        (text("Topic,a,b\n7,70,30\n2,10,90\n"), "could number the topics"),
        (text("70,NA,10,20\n10,30,50,10\n"), "line 1: 'NA' is not a number"),
        (text('sea,"1,200",300\nice,400,600\n'), "line 1: the comma in '1,200' could mark thousands"),
        (text("sea,70,30\nice,10,90\nboth,80,120\n"), "row 3 of 3 is the sum or the mean"),
        (text("10.71,9.29\n7.14,4.29\n0.71,2.14\n2.86,2.87\n"), "row 1 of 4 is the sum or the mean"),
        (text("70,30\n10,90\n80,120\n40,60\n"), "row 3 of 4 is the sum or the mean"),
        (text("sea,70,30,100\nice,10,80,90\n"), "column 3 of 3 is the sum or the mean"),
        (text("sea,33.3,70,20,10\nice,36.7,10,40,60\n"), "column 1 of 4 is the sum or the mean"),
        (text("sea,70,30\nice,10,90\nTotal,95,170\n"), "'Total' is named like totals"),
        (text("topic,term,count\n1,a,7\n1,b,3\n2,a,1\n,,11\n"), "line 5 has no topic"),
        (text("0,oak,7\n0,elm,3\n1,oak,1\nTotal,,11\n"), "'total' is named like totals"),
        (text("0,0,7\n0,2,3\n1,1,5\n"), "more than one way"),
        (text("oak,0,7\noak,1,3\nelm,0,5\nelm,1,1\n"), "more than one way"),
        (text("0,oak,7\n0,elm,3\n1,oak\n1,elm,2\n"), "line 3 lacks a field"),
        (text("0,oak,n/a\n0,elm,3\n1,oak,1\n1,elm,2\n"), "line 1: 'n/a' is not a number"),
        (text("0,Oak,7\n0,elm,3\n1,oak,1\n1,elm,2\n"), "'Oak' and 'oak' could be one word"),
        (lambda path: path.write_bytes(b"0,caf\xc3\xa9,7\n0,elm,3\n1,caf\xc3\xff,1\n1,elm,2"), "could be one word"),
        (text("sea;1.625;250\nice;10;3.000\n"), "the point in '1.625' could mark thousands"),
        (text("topic,a,b,Total\nsea,70,30,180\nice,10,90,170\n"), "'Total' outweighs the others"),
        (text("0,5,7\n0,9,3\n1,5,1\n1,11,2\n"), "more than one way"),
        (text("7,3\n0,0\n"), "sums to"),
    ],
)
def test_normalising_hides_no_other_mistake(tmp_path, write, message):
    with pytest.raises(ValueError, match=message):
        load(tmp_path, "t.csv", write, "normalise = true")


def test_weights_of_many_words_are_not_taken_for_a_transposed_matrix(tmp_path):
    weights = np.random.default_rng(0).poisson(2, (3, 500)) + 0.01
    contents = "".join(f"{k + 5}\tw{word}\t{weight}\n" for (k, word), weight in np.ndenumerate(weights))
    found = load(tmp_path, "t.txt", text(contents), "normalise = true")
    assert found == pytest.approx(weights / weights.sum(axis=1, keepdims=True))


def test_a_title_does_not_choose_the_separator(tmp_path):
    assert load(tmp_path, "t.txt", text("Topics, run 2\n0.7 0.2 0.1\n")) == pytest.approx(TOPICS[:1])


def with_margins(frame, how, first):
    for _ in ("rows", "columns"):
        parts = [frame, frame.agg(how, axis=0).to_frame(how.title()).T]
        frame = pd.concat(parts[::-1] if first else parts).T
    return frame


@pytest.mark.parametrize("first", [False, True])
@pytest.mark.parametrize("how", ["sum", "mean"])
@pytest.mark.parametrize("digits", ["%.17g", "%.2f", "%.0f", "%.3g"])
def test_named_totals_and_means_are_skipped_with_a_note(tmp_path, caplog, how, first, digits):
    frame = pd.DataFrame(300 * dirichlet_topics(4, 6, 0.5, seed=0)).add_prefix("w").add_prefix("t", axis=0)
    clean, found = (
        load(tmp_path, "t.csv", lambda path, table=table: table.to_csv(path, float_format=digits), "normalise = true")
        for table in (frame, with_margins(frame, how, first))
    )
    assert found == pytest.approx(clean, rel=1e-12)
    assert all(f"skipped the {what} '{how.title()}'" in caplog.text for what in ("row", "column"))


@pytest.mark.parametrize(
    "contents",
    [
        "topic,a,b,c\nsea,0.7,0.2,0.1\nice,0.1,0.3,0.6\nAverage,0.4,0.25,0.35\nTotal,0.8,0.5,0.7\n",
        ",0,1,2,All\n0,0.7,0.2,0.1,1\n1,0.1,0.3,0.6,1\nAll,0.8,0.5,0.7,2\n",
        "topic,word,p\n1,Total,1\n1,2,0.1\n1,0,0.7\n1,1,0.2\n2,Total,1\n2,0,0.1\n2,1,0.3\n2,2,0.6\n",
        "topic,total,mean,all\nsea,0.7,0.2,0.1\nice,0.1,0.3,0.6\n",
    ],
)
def test_probabilities_with_totals_or_words_like_them(tmp_path, contents):
    assert load(tmp_path, "t.csv", text(contents)) == pytest.approx(TOPICS)


@pytest.mark.parametrize(
    "topics",
    [
        [[0.5, 0.5]] * 3,
        [[0.34, 0.33, 0.33], [0.33, 0.34, 0.33], [0.33, 0.33, 0.34]],
        [[0.9, 0.1, 0], [0, 0.1, 0.9], [0.4, 0.2, 0.4]],
        [[0.1, 0.4, 0.5], [0.3, 0.2, 0.5]],
        [[0.5, 0.25, 0, 0.25], [0, 0.25, 0.5, 0.25]],
        [[0, 0, 1], [0, 1, 0], [1, 0, 0]],
    ],
)
def test_real_topics_and_words_are_not_taken_for_totals(tmp_path, topics):
    assert load(tmp_path, "t.txt", lambda path: np.savetxt(path, topics, "%g")) == pytest.approx(np.array(topics))


def test_a_topic_that_is_the_mean_of_the_others_needs_a_name_in_their_series(tmp_path):
    topics = np.vstack([TOPICS, TOPICS.mean(axis=0)])
    assert load(tmp_path, "t.csv", pd.DataFrame(topics).add_prefix("t", axis=0).to_csv) == pytest.approx(topics)
    with pytest.raises(ValueError, match="row 3 of 3 is the sum or the mean"):
        load(tmp_path, "t.txt", lambda path: np.savetxt(path, topics))
    (tmp_path / "m.toml").write_text(f'family = "single"\ntopics = {topics.tolist()}\nlengths = [2, 2]')
    assert verify.load_model(tmp_path / "m.toml").model.topics == pytest.approx(topics)


@pytest.mark.parametrize("separator", "\t, ")
@pytest.mark.parametrize("scale", [1, 100, 30.5])
@pytest.mark.parametrize("words", [("oak", "elm", "fir"), ("1999", "total", "nan"), ("0", "1", "2"), ("7", "10", "55")])
def test_a_long_table_with_no_header(tmp_path, words, scale, separator):
    rows = [(k, word, f"{scale * p:g}") for k in range(2) for word, p in zip(words, TOPICS[k], strict=True)]
    contents = "".join(separator.join(map(str, row)) + "\n" for row in rows)
    assert load(tmp_path, "t.txt", text(contents), "normalise = true" * (scale != 1)) == pytest.approx(TOPICS)


@pytest.mark.parametrize("form", ["%.3g", "%.2e", "%.4g"])
def test_topics_may_be_rounded_to_significant_digits(tmp_path, form):
    topics = dirichlet_topics(5, 8, 0.3, seed=0)
    found = load(tmp_path, "t.txt", lambda path: np.savetxt(path, topics, form))
    np.testing.assert_allclose(found, topics, rtol=0.01)
    with pytest.raises(ValueError, match="further from 1 than rounding"):
        load(tmp_path, "t.txt", lambda path: np.savetxt(path, 0.99 * topics, form))
