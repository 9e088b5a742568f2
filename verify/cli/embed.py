"""topic-verify embed.

The scientific libraries are imported inside the functions. --help must not wait for scipy, and a mistake in the flags
or the corpus must not wait for torch.
"""

import csv
import io
import os
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import verify
from contrastive.text import DEFAULT_LANDMARKS, MAX_TEXT_LANDMARKS
from verify.cli.corpus import Reading, print_notes, reading_flags
from verify.text import DEFAULT_MAX_WORDS, DEFAULT_MIN_COUNT

if TYPE_CHECKING:
    from verify.corpora import Corpus

_NUMBERS_AT_ONCE = 2**23
_LONGEST_NAME = 200  # bytes. It leaves room for the suffix that a file has while it is being written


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
    n_landmarks: Annotated[int | None, _number(f"M, the number of columns. Default: {DEFAULT_LANDMARKS}.")] = None,
    min_count: Annotated[int | None, _number(f"Leave out rarer words. Default: {DEFAULT_MIN_COUNT}.")] = None,
    max_words: Annotated[int | None, _number(f"Keep only the commonest. Default: {DEFAULT_MAX_WORDS}.")] = None,
    epochs: Annotated[int | None, _number("Passes over the corpus. Default: by its size.")] = None,
    seed: Annotated[int | None, _number("Seed of the training and the landmarks. Default: 0.")] = None,
    device: Annotated[str, typer.Option(metavar="NAME", help="cpu or cuda.")] = "cpu",
    allow_documents: Annotated[
        bool, typer.Option("--allow-documents", help="Save the embedder of a tiny corpus, which holds its documents.")
    ] = False,
) -> None:
    """Learn an embedding of a corpus without its labels, or apply a saved one.

    In the --index file, an apostrophe is put before text that a spreadsheet would run as a formula, and before text
    that starts with an apostrophe.
    """
    given = {"n_landmarks": n_landmarks, "min_count": min_count, "max_words": max_words, "epochs": epochs, "seed": seed}
    settings = _check_settings(given, training=load is None)
    if load and save:
        raise ValueError("give --save to train or --load to use what was saved, not both")
    if out.suffix.lower() != ".npy":
        raise ValueError(f"--out must end in .npy, unlike {out}")
    target = save or out.with_suffix(".embedder")
    inputs = {"CORPUS": corpus, "--load": load}
    inputs |= {
        f"--{name}-file": Path(file) for name in ("label", "vocabulary") if (file := reading.get(f"{name}_file"))
    }
    _prepare_outputs({"--out": out, "--save": None if load else target, "--index": index}, inputs)
    if device != "cpu":
        from contrastive.networks import check_device

        check_device(device)
    if index is None and "label_file" not in reading:  # labels go unused, so an ambiguous column is no error
        reading = {"label": "none"} | reading

    refusal = None
    if load:
        embedder, documents = _load(load, corpus, reading, device)
    else:
        embedder, documents = _train(corpus, reading, device, **settings)
        refusal = _write_embedder(target, embedder, allow_documents)
    _write_vectors(out, embedder, documents)
    if index is not None:
        _write_index(index, documents)
    if refusal and save:  # raised last, so that the vectors are still written
        raise ValueError(refusal)
    if refusal:
        print_notes(corpus, [refusal])


def _check_settings(given: dict[str, int | None], training: bool) -> dict[str, int]:
    """The training flags that were given."""
    from topicsim.data import check_integer
    from verify.corpora import limits

    settings = {}
    for name, value in given.items():
        flag = f"--{name.replace('_', '-')}"
        if value is not None and not training:
            raise ValueError(f"{flag} is for training, and --load does not train")
        if value is not None:
            settings[name] = check_integer(value, flag, minimum=int(name != "seed"))
    limits.check(settings.get("n_landmarks", 0), MAX_TEXT_LANDMARKS, "landmarks")
    return settings


def _prepare_outputs(outputs: dict[str, Path | None], inputs: dict[str, Path | None]) -> None:
    """Makes the outputs' folders. Refuses an output that cannot be written, or would overwrite another file given."""
    from verify.output.files import prepare_folder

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


def _train(
    corpus: Path, reading: Reading, device: str, seed: int = 0, **settings: Any
) -> tuple["verify.TextEmbedding", "Corpus"]:
    size = {"min_count": DEFAULT_MIN_COUNT, "max_words": DEFAULT_MAX_WORDS}
    documents = _read(corpus, reading | {name: settings.get(name, default) for name, default in size.items()})
    return verify.TextEmbedding(**settings, device=device, random_state=seed, verbose=True).fit(documents), documents


def _load(path: Path, corpus: Path, reading: Reading, device: str) -> tuple["verify.TextEmbedding", "Corpus"]:
    from scipy import sparse

    from verify.corpora import Corpus

    embedder = verify.TextEmbedding.load(path, device=device)
    words = embedder.vocabulary_
    no_documents = Corpus(sparse.csr_array((0, len(words)), dtype=int), words, None, (), None, (), "", ())
    return embedder, _read(corpus, reading | {"like": no_documents})


def _read(path: Path, reading: Reading) -> "Corpus":
    from verify.corpora import read_corpus

    documents = read_corpus(path, **reading)
    print_notes(path, [f"read as {documents.format}", *documents.notes])
    return documents


def _write_embedder(path: Path, embedder: "verify.TextEmbedding", allow_documents: bool) -> str | None:
    """Returns the reason if it is not written."""
    from contrastive.text.embedding import are_documents

    if are_documents(embedder.embedding_.landmarks_) and not allow_documents:
        stale = ", and the file of that name is from an earlier run" if path.exists() else ""
        return (
            f"{path} was not written{stale}: the landmarks of so small a corpus are its documents, which could be "
            "read from the file. Give more documents, or --allow-documents"
        )
    embedder.save(path, allow_documents=allow_documents)
    print(f"wrote {path}: {len(embedder.vocabulary_):,} words, the critic and its landmarks; --load embeds with it")
    return None


def _write_vectors(path: Path, embedder: "verify.TextEmbedding", documents: "Corpus") -> None:
    """Writes a .npy file a chunk at a time, since the whole may not fit in memory."""
    import numpy as np

    from topicsim.data import chunks
    from verify.output.files import replacing
    from verify.output.terminal import progress_steps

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
                file.write(np.asarray(embedder.embedding_.transform(documents.counts[rows]), "<f4").tobytes())
                step("embedding")
    except OSError as error:  # a full disk names no file
        raise OSError(f"cannot write {path}: {error.strerror}") from error
    print(f"wrote {path}: {shape[0]:,} documents × {shape[1]:,} landmarks")


def _write_index(path: Path, documents: "Corpus") -> None:
    from verify.output.files import write_bytes
    from verify.output.spreadsheets import without_formula

    names = [*map(without_formula, documents.classes), ""]  # a document with no label has −1, which picks the ""
    labels = [-1] * len(documents.sources) if documents.labels is None else documents.labels.tolist()
    table = io.StringIO()
    writer = csv.writer(table, lineterminator="\n")
    writer.writerow(("row", "source", "label"))
    for row, source in enumerate(documents.sources):
        writer.writerow((row, without_formula(str(source)), names[labels[row]]))
    write_bytes(path, table.getvalue().encode(errors="backslashreplace"))
    print(f"wrote {path}: the source and the class of each row")
