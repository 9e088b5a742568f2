"""Words, labels, and rows that must stay where they are."""

import csv
import json
import unicodedata

import pytest

from tests.verify.corpora.samples import BAGS, CSV, LABELS, ROWS, TEXTS, bags, class_names, lines, noted, table
from verify.corpora import read_corpus, tokenise


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a quot ; plan quot ; by Chase amp ; Co .", "a plan by chase co"),
        (r"big\network costs \$5", "big network costs 5"),
        ("firm #39;s quot;plan quot; &lt;b&gt;now&lt;/b&gt;", "firm s plan now"),
        ('quot;see &lt;A HREF="http://x.org/a?b=c"&gt;this&lt;/A&gt;<br/>page', "see this page"),
        ("caf #233; caf&eacute; AT amp;T &amp;quot;x&amp;quot; wait #151;no", "café café at t x wait no"),
        ("if a <b and c> d; R&D; room #65; copy; R&notice", "if a b and c d r d room 65 copy r notice"),
        (unicodedata.normalize("NFD", "Éte À Besançon"), "éte à besançon"),
        ("Привет, МИР и ΟΔΟΣ İzmir Straße", "привет мир и οδος izmir straße"),
        ("हिन्दी भाषा كَتَبَ 東京 한국어", "हिन्दी भाषा كَتَبَ 東京 한국어"),
        ("ＦＵＬＬ ﬁne co\u00adoperate Acme™ it’s\u00a0snake_case 👍", "full fine cooperate acme it s snake case"),
    ],
)
def test_words(text, words):
    assert tokenise(text) == words.split()


def test_text_without_spaces_is_pointed_out(read):
    assert noted(read("c.txt", "今天的天气非常好我们一起去公园散步\n"), "no spaces between its words")
    assert not read("c.txt", "今天 天气 非常 好\n").notes


def test_a_backslash_escapes_nothing(read):
    corpus = read("c.csv", '"1","a big\\network ends\\"\n"2","it costs \\$5"\n')
    assert bags(corpus) == [dict.fromkeys(text.split(), 1) for text in ("a big network ends", "it costs 5")]


def test_a_long_field_and_a_mark_before_the_first_label(read):
    corpus = read("c.csv", "\ufeff" + table([*ROWS, ("sport", "word " * 40_000)]))
    assert bags(corpus)[-1] == {"word": 40_000}
    assert corpus.classes == ("business", "sport")


@pytest.mark.parametrize("rest", ["", "sport,no quote here\n", 'sport,"a quoted text"\n'])
def test_an_unclosed_quote_names_its_line(rest, read):
    with pytest.raises(ValueError, match=r"c.csv: line 8 has an unclosed quote"):
        read("c.csv", f'{CSV}sport,"never closed\n{rest}')


def test_quotes_that_join_lines_are_noted(read):
    corpus = read("c.csv", f'{CSV}sport,"one\nsport,two"\nsport,and the last\n')
    assert corpus.sources[-2:] == [8, 10]
    assert noted(corpus, "1 row with line breaks inside quotes (line 8)")


def test_quotes_in_unquoted_tsv_swallow_no_row(read):
    rows = [*ROWS, ("sport", '"It began well'), ("sport", 'and ended badly"')]
    assert read("c.tsv", lines(map("\t".join, rows))).texts == [text for _, text in rows]


@pytest.mark.parametrize(("row", "cause"), [("sport,one, two", "3 fields"), ("lonely", "1 field")])
def test_a_ragged_row_is_refused(row, cause, read):
    with pytest.raises(ValueError, match=f"line 8 has {cause}, and line 1 has 2"):
        read("c.csv", f"{CSV}{row}\n")


def test_only_line_ends_end_a_document(read):
    texts = ["page\fbreak here", "line\u2028separator \x85 here", "stray\rreturn here"]
    assert read("c.txt", lines(texts)).counts.shape[0] == 3


def test_blank_lines_can_be_documents(read):
    assert read("c.txt", "a b\n\nc d\n").sources == [1, 3]
    assert bags(read("c.txt", "a b\n\nc d\n", keep_blank=True)) == [{"a": 1, "b": 1}, {}, {"c": 1, "d": 1}]


def test_one_column(read):
    assert read("c.csv", lines(["text", *TEXTS[:2], '""', "one, two, three"])).counts.shape[0] == 4
    assert read("c.csv", table([text] for text in [*TEXTS, "story", *TEXTS])).counts.shape[0] == 13


def test_short_and_unknown_documents_keep_their_rows(read):
    train = read("train.csv", CSV)
    test = read("test.csv", "label,text\nSPORT,team\nsport,xylophone zebra\nbusiness,\n,the bank\n", like=train)
    assert test.vocabulary == train.vocabulary
    assert bags(test) == [{"team": 1}, {}, {}, {"the": 1, "bank": 1}]
    assert test.labels.tolist() == [1, 1, 0, -1]
    assert noted(test, "2 documents with no word of the vocabulary, kept (lines 3, 4)")
    assert noted(test, "1 document with only one word of the vocabulary, kept (line 2)")
    assert noted(test, "left out 2 tokens (40.0%)")
    assert noted(test, "1 document with no label (''), kept (line 5)")


@pytest.mark.parametrize("names", [("1", "2"), ("1", "0"), ("World", "Business")])
def test_renaming_classes_changes_no_index(names, read):
    train = read("train.csv", table(zip(names * 3, TEXTS, strict=True)))
    test = read("test.csv", table(zip(names[::-1] * 3, TEXTS, strict=True)), like=train)
    assert (train.labels.tolist(), test.labels.tolist()) == ([0, 1] * 3, [1, 0] * 3)


def test_a_test_file_numbered_otherwise_is_refused(read):
    train = read("train.csv", table(zip([1, 2] * 3, TEXTS, strict=True)))
    with pytest.raises(ValueError, match="line 1 has the class '0', which the training corpus lacks"):
        read("test.csv", table(zip([0, 1] * 3, TEXTS, strict=True)), like=train)


def test_spellings_of_one_class(read):
    corpus = read(
        "c.csv", table(zip(["Business", "1", "business", "1.0", "business. ", "business"], TEXTS, strict=True))
    )
    assert class_names(corpus) == ["business", "1", "business", "1", "business", "business"]
    assert noted(corpus, "'Business' as 'business'")
    assert noted(read("c.csv", table(("x", text) for text in TEXTS)), "only one class")


def test_rare_words_can_be_left_out(read):
    assert read("c.txt", "b a a\nc c c b d\n", min_count=2).vocabulary == ("a", "b", "c")
    assert bags(read("c.txt", "b a a\nc c c b d\n", max_words=2)) == [{"a": 2}, {"c": 3}]
    with pytest.raises(ValueError, match="no word occurs 9 times"):
        read("c.txt", "b a a\n", min_count=9)


WIDE = table([("eins", "zwei", "drei", "vier"), *((c, t, n // 3, t[::-1]) for n, (c, t) in enumerate(ROWS))])


def test_ambiguity_names_the_flag_that_settles_it(read):
    with pytest.raises(ValueError, match="the text could be 'zwei', 'vier': choose with --text"):
        read("c.csv", WIDE)
    with pytest.raises(ValueError, match="the label could be 'eins', 'drei': choose with --label"):
        read("c.csv", WIDE, text="zwei")
    for text, label in (("ZWEI", "eins"), (2, 1), ("2", "1")):
        corpus = read("c.csv", WIDE, text=text, label=label)
        assert (corpus.texts, class_names(corpus)) == (TEXTS, LABELS)
        assert noted(corpus, "text: 'zwei'; label: 'eins'; not used: 'drei', 'vier'")
    assert read("c.csv", WIDE, text="2,4", label="none").texts[0] == f"{TEXTS[0]} {TEXTS[0][::-1]}"
    with pytest.raises(ValueError, match="give --header or --no-header"):
        read("c.csv", table([text] for text in ["Inhalt", *TEXTS]))
    assert read("c.csv", table([text] for text in ["Inhalt", *TEXTS]), header=True).texts == TEXTS


def test_a_title_column_is_part_of_the_text(read):
    rows = [(1 + n % 2, "A short title here", text) for n, text in enumerate(TEXTS)]
    corpus = read("c.csv", table([("Class Index", "Title", "Description"), *rows]))
    assert corpus.texts == [f"A short title here {text}" for text in TEXTS]


def test_a_class_may_be_named_like_a_column(read):
    assert read("c.csv", table([("review", "good film"), *(("review", text) for text in TEXTS)])).counts.shape[0] == 7


@pytest.mark.parametrize(
    ("name", "contents", "options", "cause"),
    [
        ("c.csv", "", {}, "has no documents"),
        ("c.csv", "label,text\n", {}, "has a header and no documents"),
        ("c.txt", "?!\n", {}, "has no words"),
        (
            "c.csv",
            CSV,
            {"text": "body"},
            "there is no column 'body'; choose from 'label', 'text', or the numbers 1 to 2",
        ),
        ("c.csv", CSV, {"text": 1, "label": 1}, "cannot be both"),
        ("c.csv", CSV, {"rows": "words"}, "--rows is for matrix-market"),
        ("c.csv", CSV, {"format": "xls"}, "--format must be one of"),
        ("c.csv", CSV, {"separator": "::"}, "--separator must be one character"),
        ("c.xlsx", b"PK\x03\x04\x14\0", {}, "save it as CSV"),
        ("c.gz", b"\x1f\x8b\x08\0\0", {}, "damaged or cut short"),
        ("c.jsonl", '{"text": "a b c"}\n{"text": "d\n', {}, "line 2 is not JSON"),
        ("c.jsonl", '{"text":' + "[" * 10**5, {}, "nested too deeply"),
        ("c.jsonl", '{"text": "a b c"}\n{"id": 2}\n', {}, "line 2 lacks 'text'"),
        ("c.jsonl", '{"text": "a b c", "label": [1, 2]}\n', {}, "line 1 has several labels"),
        ("c.txt", "__label__a one\n__label__a __label__b two\n", {}, "line 2 has several labels: .*--label none"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_mistakes(name, contents, options, cause, read):
    with pytest.raises(ValueError, match=cause):
        read(name, contents, **options)


def test_a_missing_file(tmp_path):
    with pytest.raises(ValueError, match=r"nothing.csv: cannot be read: No such file"):
        read_corpus(tmp_path / "nothing.csv")


def test_a_comma_in_every_sentence_is_not_the_separator(read):
    corpus = read("c.csv", "1;At last, the team won\n2;Once again, the bank lost\n")
    assert corpus.texts == ["At last, the team won", "Once again, the bank lost"]


def test_a_short_first_document_of_a_rare_class_is_not_taken_for_a_header(read):
    with pytest.raises(ValueError, match="line 1 could be a header or a short document"):
        read("c.csv", table([("health", "Problems of ageing"), *ROWS]))


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("c.txt", "__label__{} {}"),
        ("c.train", "{1} __label__{0}"),
        ("c.jsonl", "__label__{} {}"),
        ("c.csv", "__label__{} {}"),
    ],
)
def test_fasttext_labels_stay_out_of_the_text(name, form, read):
    texts = [form.format(*row) for row in ROWS]
    contents = {"c.jsonl": lines(map(json.dumps, texts)), "c.csv": table([text] for text in texts)}.get(
        name, lines(texts)
    )
    corpus = read(name, contents)
    assert (bags(corpus), class_names(corpus)) == (BAGS, LABELS)
    unlabelled = read(name, contents.replace("__label__sport", "__label__sport __label__news"), label="none")
    assert (bags(unlabelled), unlabelled.labels) == (BAGS, None)


def test_a_text_that_only_mentions_a_fasttext_label_keeps_it(read):
    texts = [*TEXTS, "Why is __label__sport not found"]
    corpus = read("c.txt", lines(texts))
    assert (corpus.texts, corpus.labels) == (texts, None)


def test_the_field_limit_of_the_process_is_left_alone(read):
    before = csv.field_size_limit()
    read("c.csv", table([*ROWS, ("sport", "word " * 40_000)]))
    with pytest.raises(ValueError, match="unclosed quote"):
        read("c.csv", f'{CSV}sport,"never closed\n')
    assert csv.field_size_limit() == before
