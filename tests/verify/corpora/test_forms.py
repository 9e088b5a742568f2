"""Every format, saved in every way, gives the same corpus."""

import gzip
import json

import pytest

from tests.verify.corpora.samples import BAGS, CSV, FORMS, LABELS, ROWS, TEXTS, bags, class_names, lines, noted, table
from verify.corpora import read_corpus

SAVED = {
    "clean": str.encode,
    "gzipped": lambda text: gzip.compress(text.encode()),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "big-endian": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "blank rows": lambda text: ("\n" + text.replace("\n", "\n \n\n")).encode(),
    "no last line end": lambda text: text.rstrip().encode(),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("form", FORMS)
def test_each_format_saved_each_way(form, saved, write):
    end = ".gz" * (saved == "gzipped")
    path, *_ = [write(name + end, SAVED[saved](text)) for name, text in FORMS[form].items()]
    corpus = read_corpus(path)
    assert bags(corpus) == BAGS
    assert class_names(corpus) == LABELS
    assert corpus.texts == (None if "c.terms" in FORMS[form] else TEXTS)
    assert noted(corpus, "blank") == (saved == "blank rows")


@pytest.mark.parametrize("saved", SAVED)
def test_a_folder(saved, write, tmp_path):
    for number, (label, text) in enumerate(ROWS):
        write(f"news/{label}/{number}.txt", SAVED[saved](text))
    write("news/README.TXT", "About these files")
    write("news/sport/.DS_Store", b"\0\1")
    corpus = read_corpus(tmp_path / "news")
    assert bags(corpus) == BAGS[::2] + BAGS[1::2]
    assert class_names(corpus) == sorted(LABELS)
    assert corpus.sources[:2] == ["business/0.txt", "business/2.txt"]
    assert noted(corpus, "skipped 2 hidden, system or README files")


def test_folders_that_are_not_corpora(write, tmp_path):
    with pytest.raises(ValueError, match=r"holds train.csv: give that file, or --format folder"):
        read_corpus(write("a/train.csv", CSV).parent)
    assert read_corpus(tmp_path / "a", format="folder").labels is None
    with pytest.raises(ValueError, match=r"x.photo.jpg: line 1"):
        read_corpus(write("b/x/photo.jpg", b"\xff\xd8\xff\xe0\0\x10").parents[1])
    write("c/x/1.txt", "words")
    (tmp_path / "c/x/up").symlink_to(tmp_path / "c")
    with pytest.raises(ValueError, match="one folder, through a link"):
        read_corpus(tmp_path / "c")


BODY = table(ROWS)
TABLES = {
    "semicolons": table([("label", "text"), *ROWS], delimiter=";"),
    "bare semicolons": table(ROWS, delimiter=";"),
    "bars": table([("label", "text"), *ROWS], delimiter="|"),
    "tabs": table(ROWS, delimiter="\t"),
    "Excel's hint": "sep=:\n" + table([("label", "text"), *ROWS], delimiter=":"),
    "title": f"My articles\n\n{CSV}",
    "padded title": f"My articles,\n,\n{CSV}",
    "title with a comma": f"My articles, collected in May\n{CSV}",
    "metadata": f"Date,2024-05-01\nTitle,My articles\n{CSV}",
    "title and no header": f"My articles,\n{BODY}",
    "title and a foreign header": f"Meine Artikel\nRubrik,Inhalt\n{BODY}",
    "letter case": f" LABEL , Text\n{BODY}",
    "empty cells": CSV.replace("\n", "\n,\n"),
    "trailing separator": CSV.replace("\n", ",\n"),
    "two files joined": table([("label", "text"), *ROWS[:3], ("label", "text"), *ROWS[3:]]),
    "pandas index": table([("", "label", "text"), *((n, *row) for n, row in enumerate(ROWS))]),
    "pandas numbers": table([("", 0, 1), *((n, *row) for n, row in enumerate(ROWS))]),
    "ids and no header": table((n, *row) for n, row in enumerate(ROWS)),
    "class number and name": table([("label", "label_text", "text"), *((n % 2, *r) for n, r in enumerate(ROWS))]),
    "Python on Windows": CSV.replace("\n", "\r\r\n"),
}


@pytest.mark.parametrize("name", TABLES)
def test_tables_as_people_save_them(name, read):
    corpus = read("c.csv", TABLES[name])
    assert (corpus.texts, class_names(corpus)) == (TEXTS, LABELS)
    assert noted(corpus, "as a title") == ("title" in name or name == "metadata")


@pytest.mark.parametrize(
    "contents",
    [
        lines(json.dumps({"id": n, "Text" if n else "text": t, "meta": {"topic": c}}) for n, (c, t) in enumerate(ROWS)),
        lines(json.dumps({"tokens": text.split(), "labels": [label]}) for label, text in ROWS),
        lines(map(json.dumps, ROWS)),
        json.dumps([{"body": text, "class": label} for label, text in ROWS], indent=1),
    ],
)
def test_json_as_people_save_it(contents, read):
    corpus = read("c.json", contents)
    assert (corpus.texts, class_names(corpus)) == (TEXTS, LABELS)


@pytest.mark.parametrize("form", ["lda-c", "uci", "documents × words"])
def test_a_title_above_counts(form, write):
    path, *_ = [write(name, text) for name, text in FORMS[form].items()]
    corpus = read_corpus(write(path.name, b"My articles\n" + path.read_bytes()))
    assert bags(corpus) == BAGS
    assert noted(corpus, "skipped line 1 as a title")


def test_other_encodings_are_named(read):
    assert read("c.txt", "привет мир".encode("cp1251"), encoding="cp1251").vocabulary == ("мир", "привет")
    assert read("c.csv", CSV.encode("cp1252"), encoding="windows-1252").texts == TEXTS
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        with pytest.raises(ValueError, match="has no documents"):
            read("c.txt", "".encode(encoding))
    assert read("c.txt", "no mark".encode("utf-16-le")).texts == ["no mark"]
    with pytest.raises(ValueError, match="--encoding, such as utf-16-le"):
        read("c.txt", "да нет".encode("utf-16-le"))
    with pytest.raises(ValueError, match="'zlib' is not a text encoding"):
        read("c.txt", "words", encoding="zlib")


@pytest.mark.parametrize("damage", [b"\xff", b"\xe9", b"\xc3"])
@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf"])
@pytest.mark.parametrize("name", ["c.txt", "c.labels", "folder/a.txt"])
def test_a_damaged_byte_is_refused_with_its_line(write, tmp_path, name, start, damage):
    write("c.txt", "le café\n" * 4)
    write(name, start + "le café\n".encode() * 3 + b"un " + damage)
    with pytest.raises(ValueError, match=r"line 4 is not UTF-8 text .*mend it.*--encoding windows-1252"):
        read_corpus(tmp_path / ("folder" if "/" in name else "c.txt"))


@pytest.mark.parametrize(
    ("name", "documents", "words", "classes"),
    [
        ("ag_news/test.csv", 7600, None, 4),
        ("ag_news/train.csv.gz", 87491, None, 4),
        ("bbc/news.csv", 2969, None, 8),
        ("bbc/bbc.mtx", 2225, 9635, 5),
        ("ap/ap.dat", 2246, 10473, 0),
    ],
)
def test_the_real_corpora(name, documents, words, classes, data):
    corpus = read_corpus(data / name)
    assert corpus.counts.shape == (documents, words or len(corpus.vocabulary))
    assert len(corpus.classes) == classes
    assert corpus.texts is None or not {"quot", "hellip", "rsquo"} & set(corpus.vocabulary)


@pytest.mark.parametrize("start", [b"\0e", b"l\0"])
def test_an_early_zero_byte_does_not_turn_utf8_into_utf16(read, start):
    with pytest.raises(ValueError, match="line 1 has a zero byte"):
        read("c.txt", start + " café était fermé\n".encode() * 4)
