"""topic-verify embed."""

import csv
import io
import os
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import typer
from scipy import sparse

from topicsim.data import check_integer, chunks
from verify.cli.corpus_flags import Reading, print_notes, reading_flags
from verify.corpora import Corpus, limits, read_corpus
from verify.output.files import prepare_folder, replacing, write_bytes
from verify.output.progress import progress_steps
from verify.text_embedding import defaults, storage

if TYPE_CHECKING:
    from verify.text_embedding.transformer import TextEmbedding

_NUMBERS_AT_ONCE = 2**23
_LONGEST_NAME = 200  # leaves room for the ending of the partial file


def _number(help: str) -> Any:
    return typer.Option(metavar="N", help=help)


def _file(help: str) -> Any:
    return typer.Option(metavar="FILE", help=help)


@reading_flags
def embed(
    corpus: Annotated[Path, typer.Argument(metavar="CORPUS", help="A file, gzipped or not, or a folder.")],
    out: Annotated[Path, typer.Option(metavar="FILE.npy", help="The embedding, a row a document.")],
    reading: Reading,
    save: Annotated[Path | None, _file("Where what is learned goes. Default: FILE.embedder, beside --out.")] = None,
    load: Annotated[Path | None, _file("Embed with this saved embedder, and do not train.")] = None,
    index: Annotated[Path | None, _file("Also write a CSV with each row's line or file, and its class.")] = None,
    n_landmarks: Annotated[int | None, _number(f"M, the number of columns. Default: {defaults.N_LANDMARKS}.")] = None,
    min_count: Annotated[int | None, _number(f"Leave out rarer words. Default: {defaults.MIN_COUNT}.")] = None,
    max_words: Annotated[int | None, _number(f"Keep only the commonest. Default: {defaults.MAX_WORDS}.")] = None,
    epochs: Annotated[int | None, _number("Passes over the corpus. Default: by its size.")] = None,
    seed: Annotated[int | None, _number("Seed of the training and the landmarks. Default: 0.")] = None,
    device: Annotated[str, typer.Option(metavar="NAME", help="cpu or cuda.")] = "cpu",
) -> None:
    """Learn an embedding of a corpus without its labels, or apply a saved one."""
    given = {"n_landmarks": n_landmarks, "min_count": min_count, "max_words": max_words, "epochs": epochs, "seed": seed}
    settings = _checked(given, training=load is None)
    if load and save:
        raise ValueError("give --save to train or --load to use what was saved, not both")
    if out.suffix.lower() != ".npy":
        raise ValueError(f"--out must end in .npy, unlike {out}")
    save = None if load else save or out.with_suffix(".embedder")
    inputs = {"CORPUS": corpus, "--load": load}
    inputs |= {
        f"--{name}-file": Path(file) for name in ("label", "vocabulary") if (file := reading.get(f"{name}_file"))
    }
    _prepare({"--out": out, "--save": save, "--index": index}, inputs)
    if index is None and "label_file" not in reading:  # labels are not used, so they need no settling
        reading = {"label": "none"} | reading

    # scikit-learn and torch are slow to import, and a mistake in the corpus should not wait for them.
    if load is None:
        size = settings.pop("min_count", defaults.MIN_COUNT), settings.pop("max_words", defaults.MAX_WORDS)
        documents = _read(corpus, reading, min_count=size[0], max_words=size[1])
        from verify.text_embedding.transformer import TextEmbedding

        settings["random_state"] = settings.pop("seed", 0)
        embedder = TextEmbedding(**settings, min_count=size[0], max_words=size[1], device=device, verbose=True)
        assert save is not None
        embedder.fit(documents).save(save)
        print(f"wrote {save}: {len(embedder.vocabulary_):,} words, the critic and its landmarks; --load embeds with it")
    else:
        from verify.text_embedding.transformer import TextEmbedding

        embedder = TextEmbedding.load(load, device=device)
        no_documents = sparse.csr_array((0, len(embedder.vocabulary_)), dtype=np.int64)
        documents = _read(corpus, reading, like=Corpus(no_documents, embedder.vocabulary_, None, (), None, (), "", ()))
    _write_vectors(out, embedder, documents)
    if index is not None:
        _write_index(index, documents)


def _checked(given: dict[str, int | None], training: bool) -> dict[str, Any]:
    settings = {}
    for name, value in given.items():
        flag = f"--{name.replace('_', '-')}"
        if value is not None and not training:
            raise ValueError(f"{flag} is for training, and --load does not train")
        if value is not None:
            settings[name] = check_integer(value, flag, minimum=int(name != "seed"))
    limits.check(settings.get("n_landmarks", 0), storage.MOST_LANDMARKS, "landmarks")
    return settings


def _prepare(outputs: dict[str, Path | None], inputs: dict[str, Path | None]) -> None:
    paths = {flag: path for flag, path in (outputs | inputs).items() if path is not None}
    for (flag, path), (other_flag, other) in combinations(paths.items(), 2):
        if flag in outputs and path.resolve() == other.resolve():
            raise ValueError(f"{flag} and {other_flag} are both {path}")
        if flag in outputs and other.is_dir() and other_flag == "CORPUS" and other.resolve() in path.resolve().parents:
            raise ValueError(f"{flag} is inside the folder {other}, where it would later be read as a document")
    for flag, path in paths.items():
        if flag in outputs:
            prepare_folder(path.parent)
            if path.exists() and not path.is_file():
                raise ValueError(f"{flag}: {path} is a folder or a device, not a file")
            if len(os.fsencode(path.name)) > _LONGEST_NAME:
                raise ValueError(f"{flag}: the name {path.name} is longer than {_LONGEST_NAME} bytes")


def _read(path: Path, reading: Reading, **vocabulary: Any) -> Corpus:
    documents = read_corpus(path, **reading, **vocabulary)
    print_notes(path, [f"read as {documents.format}", *documents.notes])
    return documents


def _write_vectors(path: Path, embedder: "TextEmbedding", documents: Corpus) -> None:
    """A piece at a time, since the whole may not fit in memory."""
    shape = documents.counts.shape[0], len(embedder.get_feature_names_out())
    pieces = list(chunks(shape[0], _NUMBERS_AT_ONCE // shape[1]))
    try:
        with (
            replacing(path) as partial,
            partial.open("wb") as file,
            progress_steps(len(pieces), len(pieces) > 1, 5) as step,
        ):
            np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
            for rows in pieces:
                file.write(embedder.embedding_.transform(documents.counts[rows]).astype("<f4").tobytes())
                step("embedding")
    except OSError as error:  # a full disk names no file
        raise OSError(f"cannot write {path}: {error.strerror}") from error
    print(f"wrote {path}: {shape[0]:,} documents × {shape[1]:,} landmarks")


def _write_index(path: Path, documents: Corpus) -> None:
    names = [*documents.classes, ""]  # no label is −1
    labels = [-1] * len(documents.sources) if documents.labels is None else documents.labels.tolist()
    table = io.StringIO()
    writer = csv.writer(table, lineterminator="\n")
    writer.writerow(("row", "source", "label"))
    writer.writerows((row, source, names[labels[row]]) for row, source in enumerate(documents.sources))
    write_bytes(path, table.getvalue().encode(errors="backslashreplace"))
    print(f"wrote {path}: the source and the class of each row")
