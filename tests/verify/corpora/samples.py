"""One small corpus, and ways to write it."""

import csv
import io
import json
import re
from collections import Counter

TEXTS = [
    "The café on the corner sold 1,200 croissants, a record",
    "Müller scored twice as the team won the final",
    'Shares fell sharply; the bank said profits were "too thin"',
    "A late goal sent the señor and his team to the top",
    "Oil prices rose again after the talks failed",
    "The coach praised her young naïve players on Sunday",
]
LABELS = ["business", "sport"] * 3
BAGS = [Counter(re.findall(r"\w+", text.lower())) for text in TEXTS]
WORDS = sorted(set().union(*BAGS))
ENTRIES = [(row, WORDS.index(word), count) for row, bag in enumerate(BAGS) for word, count in bag.items()]


def table(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, lineterminator="\n", **dialect).writerows(rows)
    return out.getvalue()


def lines(items):
    return "".join(f"{item}\n" for item in items)


ROWS = list(zip(LABELS, TEXTS, strict=True))
CSV = table([("label", "text"), *ROWS])
_SIZE = len(TEXTS), len(WORDS), len(ENTRIES)
_BANNER = "%%MatrixMarket matrix coordinate real general\n% a comment\n"
_BESIDE = {"c.terms": lines(WORDS), "c.labels": lines(LABELS)}

# The first file of each is the corpus.
FORMS = {
    "csv": {"c.csv": CSV},
    "bare csv": {"c.csv": table(ROWS, quoting=csv.QUOTE_ALL)},
    "foreign header": {"c.csv": table([("Rubrik", "Inhalt"), *ROWS])},
    "tsv": {"c.tsv": table([("text", "label"), *(row[::-1] for row in ROWS)], delimiter="\t")},
    "bare tsv": {"c.txt": lines("\t".join(row) for row in ROWS)},
    "jsonl": {"c.jsonl": lines(json.dumps({"label": label, "text": text}, ensure_ascii=False) for label, text in ROWS)},
    "lines": {"c.txt": lines(TEXTS), "c.labels": lines(LABELS)},
    "lda-c": {
        "c.dat": lines(f"{len(bag)} " + " ".join(f"{WORDS.index(w)}:{n}" for w, n in bag.items()) for bag in BAGS),
        **_BESIDE,
    },
    "uci": {"c.txt": lines([*_SIZE, *(f"{d + 1} {w + 1} {n}" for d, w, n in ENTRIES)]), **_BESIDE},
    "documents × words": {
        "c.mtx": _BANNER + lines(["{} {} {}".format(*_SIZE), *(f"{d + 1} {w + 1} {n}.0" for d, w, n in ENTRIES)]),
        **_BESIDE,
    },
    "words × documents": {
        "c.mtx": _BANNER + lines(["{1} {0} {2}".format(*_SIZE), *(f"{w + 1} {d + 1} {n}" for d, w, n in ENTRIES)]),
        **_BESIDE,
    },
}


def bags(corpus):
    return [{corpus.vocabulary[w]: n for w, n in enumerate(row) if n} for row in corpus.counts.toarray().tolist()]


def class_names(corpus):
    return [corpus.classes[label] if label >= 0 else None for label in corpus.labels]


def noted(corpus, words):
    return any(words in note for note in corpus.notes)
