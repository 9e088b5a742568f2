"""topic-verify study."""

import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from verify.cli.arguments import parse_list
from verify.cli.corpus import Reading, print_notes, reading_flags

if TYPE_CHECKING:
    from verify.text.study_data import Split

# The keys of `study_methods.FEATURES`, which --help must not wait to import.
METHODS = ("landmark", "landmark-100", "direct", "pair", "word2vec", "lda", "svd", "tfidf", "bow")
_PUBLISHED_SIZES = (266, 533, 1066, 2133, 4000)
_HOLD_OUT = 0.25


@reading_flags
def study(
    train: Annotated[Path, typer.Argument(metavar="TRAIN", help="A corpus with labels on all or some documents.")],
    test: Annotated[Path | None, typer.Argument(metavar="[TEST]", help="Default: hold out part of TRAIN.")] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Folder for the tables, figures and store.")] = Path("study"),
    methods: Annotated[str | None, typer.Option(metavar="LIST", help=f"{', '.join(METHODS)}. Default: all.")] = None,
    n_labels: Annotated[str | None, typer.Option(metavar="LIST", help="Default: 266,533,1066,2133,4000.")] = None,
    draws: Annotated[int, typer.Option(metavar="N", help="Draws of each labelled set.")] = 10,
    hold_out: Annotated[
        float | None, typer.Option(metavar="SHARE", help=f"Without TEST, the share to test on. Default: {_HOLD_OUT}.")
    ] = None,
    curves: Annotated[bool, typer.Option(help="With landmark, also vary M and the critic, and draw a map.")] = True,
    min_count: Annotated[int, typer.Option(metavar="N", help="Leave out words that are rarer in training.")] = 5,
    seed: Annotated[int, typer.Option(help="Seed of the split, the training and the labelled sets.")] = 0,
    device: Annotated[str, typer.Option(metavar="NAME", help="Where the critics run: cpu, cuda or cuda:N.")] = "cpu",
    test_label_file: Annotated[Path | None, typer.Option(metavar="FILE", help="TEST's labels, one a line.")] = None,
    *,
    reading: Reading,
) -> None:
    """Compare embeddings of a labelled corpus under a linear probe. Repeat the command to resume it.

    The default --n-labels go only as far as the corpus has labels. --label-file is for TRAIN, and the other reading
    flags apply to both files.
    """
    from topicsim.data import check_integer  # --help must not wait for scipy
    from verify.output.files import prepare_results_folder

    chosen = _check_methods(list(METHODS) if methods is None else parse_list(methods, str, "--methods", "names"))
    asked = None if n_labels is None else parse_list(n_labels, int, "--n-labels", "whole numbers")
    draws, min_count = check_integer(draws, "--draws", minimum=1), check_integer(min_count, "--min-count", minimum=1)
    seed, share = check_integer(seed, "--seed"), _HOLD_OUT if hold_out is None else hold_out
    if test is not None and hold_out is not None:
        raise ValueError("give TEST or --hold-out, not both")
    if test is None and test_label_file is not None:
        raise ValueError("--test-label-file needs TEST")
    if not 0 < share < 1:
        raise ValueError(f"--hold-out must lie between 0 and 1, not {share:g}")

    # torch, pandas and matplotlib are slow to import.
    from contrastive.networks import check_device
    from verify.text.study import Study

    target, folder = check_device(device), prepare_results_folder(out)
    split = read_split(train, test or share, min_count, seed, reading, test_label_file)
    labels = split.train.labels[split.train.labels >= 0]
    sizes = _check_sizes(asked, len(labels), len(set(labels)))
    facts = f"{len(split.train):,} training and {len(split.test):,} test documents, {len(split.vocabulary):,} words"
    print(f"{facts}, {len(split.classes)} classes", file=sys.stderr)
    work = Study(split, sizes, draws, seed, target, folder)
    found = work.measure(chosen, curves)
    about = {"train": str(train), "test": test and str(test), "hold_out": None if test else share}
    work.publish(found, about | {"min_count": min_count, "reading": reading})
    accuracy = found["study_labels"].pivot(index="method", columns="n_labels", values="accuracy").loc[chosen]
    print(accuracy.rename_axis(index=None, columns="labels").to_string(float_format="{:.3f}".format))
    print(f"mean test accuracy over {draws} labelled sets; {facts}; wrote to {folder}")


def _check_methods(names: Sequence[str]) -> list[str]:
    for name in names:
        if name not in METHODS:
            raise ValueError(f"--methods: there is no method {name!r}; the methods are {', '.join(METHODS)}")
    if "word2vec" in names and find_spec("gensim") is None:
        raise ValueError(
            'word2vec needs gensim: run pip install ".[study]" in a clone, or leave word2vec out of --methods'
        )
    return list(dict.fromkeys(names))


def _check_sizes(sizes: Sequence[int] | None, n_labelled: int, n_classes: int) -> list[int]:
    """The numbers of labels. By default, those published that the corpus has room for."""
    from topicsim.data import check_integer

    if sizes is None:
        return [size for size in _PUBLISHED_SIZES if n_classes <= size <= n_labelled] or [n_labelled]
    for size in sizes:
        if check_integer(size, "each of --n-labels") < n_classes:
            raise ValueError(f"--n-labels {size} is too few for {n_classes} classes")
        if size > n_labelled:
            raise ValueError(f"--n-labels {size} is more than the {n_labelled:,} labelled training documents")
    return sorted(set(sizes))


def read_split(
    train: Path, test: Path | float, min_count: int, seed: int, reading: Reading, test_labels: Path | None = None
) -> "Split":
    """`test` is a file, or the share of `train` to hold out."""
    from verify.corpora import read_corpus
    from verify.text.study_data import LabelledDocuments, Split, hold_out

    corpus = read_corpus(train, **reading)
    print_notes(train, corpus.notes)
    if not isinstance(test, Path):
        return Split.of(*hold_out(LabelledDocuments.of(corpus, train), test, seed), corpus, min_count)
    training = LabelledDocuments.of(corpus, train)
    flags: Reading = reading | {"label_file": test_labels}
    other = read_corpus(test, like=corpus, **flags)
    print_notes(test, other.notes)
    testing = LabelledDocuments.of(other, test)
    seen = set(training.bags()) - {b""}
    if copies := sum(bag in seen for bag in testing.bags()):
        print_notes(test, [f"{copies:,} of {len(testing):,} documents have the same words as a training document"])
    return Split.of(training, testing, corpus, min_count)
