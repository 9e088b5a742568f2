"""topic-verify study."""

import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from verify.cli.arguments import parse_list
from verify.cli.corpus import Reading, print_notes, read_with_notes, reading_flags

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
    draws: Annotated[int, typer.Option(metavar="N", min=1, help="Draws of each labelled set.")] = 10,
    hold_out: Annotated[
        float | None, typer.Option(metavar="SHARE", help=f"Without TEST, the share to test on. Default: {_HOLD_OUT}.")
    ] = None,
    curves: Annotated[bool, typer.Option(help="With landmark, also vary M and the critic, and draw a map.")] = True,
    min_count: Annotated[int, typer.Option(metavar="N", min=1, help="Leave out words that are rarer in training.")] = 5,
    seed: Annotated[int, typer.Option(min=0, help="Seed of the split, the training and the labelled sets.")] = 0,
    device: Annotated[str, typer.Option(metavar="NAME", help="Where the critics run: cpu, cuda or cuda:N.")] = "cpu",
    test_label_file: Annotated[Path | None, typer.Option(metavar="FILE", help="TEST's labels, one a line.")] = None,
    *,
    reading: Reading,
) -> None:
    """Compare embeddings of a labelled corpus under a linear probe. Repeat the command to resume it.

    The default --n-labels go only as far as the corpus has labels. --label-file is for TRAIN, --label is for
    whichever file has no label file, and the other reading flags apply to both.
    """
    chosen = _check_methods(list(METHODS) if methods is None else parse_list(methods, str, "--methods", "names"))
    asked = None if n_labels is None else parse_list(n_labels, int, "--n-labels", "whole numbers")
    share = _HOLD_OUT if hold_out is None else hold_out
    if test is not None and hold_out is not None:
        raise ValueError("give TEST or --hold-out, not both")
    if test is None and test_label_file is not None:
        raise ValueError("--test-label-file needs TEST")
    if not 0 < share < 1:
        raise ValueError(f"--hold-out must lie between 0 and 1, not {share:g}")

    # torch, pandas and matplotlib are slow to import.
    from contrastive.networks import check_device
    from verify.output.files import prepare_results_folder
    from verify.text.study import Split, Study

    target, folder = check_device(device), prepare_results_folder(out)
    for_train, for_test = dict(reading), reading | {"label_file": test_label_file}
    if test and ("label_file" in reading) != bool(test_label_file):  # --label is for the one with no label file
        (for_test if test_label_file else for_train).pop("label", None)
    corpus = read_with_notes(train, **for_train)
    other = test and read_with_notes(test, **for_test, like=corpus)
    split = Split.of(corpus, other or share, min_count, seed)
    if test and split.n_copies:
        print_notes(test, f"{split.n_copies:,} of its documents have the same words as a training document")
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
        raise ValueError('word2vec needs gensim: run pip install ".[study]" in a clone, or leave it out of --methods')
    return list(dict.fromkeys(names))


def _check_sizes(sizes: Sequence[int] | None, n_labelled: int, n_classes: int) -> list[int]:
    """The numbers of labels. By default, those published that the corpus has room for."""
    if sizes is None:
        return [size for size in _PUBLISHED_SIZES if n_classes <= size <= n_labelled] or [n_labelled]
    if min(sizes) < n_classes:
        raise ValueError(f"--n-labels {min(sizes)} is too few for {n_classes} classes")
    if max(sizes) > n_labelled:
        raise ValueError(f"--n-labels {max(sizes)} is more than the {n_labelled:,} labelled training documents")
    return sorted(set(sizes))
