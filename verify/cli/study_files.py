"""From one or two files to a study's training and test documents."""

from pathlib import Path

from verify.cli.corpus import Reading, print_notes
from verify.corpora import read_corpus
from verify.text.study_data import Part, Split, hold_out


def read_split(
    train: Path, test: Path | float, min_count: int, seed: int, reading: Reading, test_labels: Path | None = None
) -> Split:
    """`test` is a file, or the share of `train` to hold out."""
    corpus = read_corpus(train, **reading)
    print_notes(train, corpus.notes)
    if not isinstance(test, Path):
        return Split.of(*hold_out(Part.of(corpus, train), test, seed), corpus, min_count)
    training = Part.of(corpus, train)
    flags: Reading = reading | {"label_file": test_labels}
    other = read_corpus(test, like=corpus, **flags)
    print_notes(test, other.notes)
    testing = Part.of(other, test)
    seen = set(training.bags()) - {b""}
    if copies := sum(bag in seen for bag in testing.bags()):
        print_notes(test, [f"{copies:,} of {len(testing):,} documents have the same words as a training document"])
    return Split.of(training, testing, corpus, min_count)
