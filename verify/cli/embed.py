"""topic-verify embed.

The scientific libraries are imported inside the functions. --help must not wait for scipy, and a mistake in the flags
or the corpus must not wait for torch.
"""

import csv
import io
import os
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import typer

import verify
from contrastive.text import DEFAULT_LANDMARKS, MAX_TEXT_LANDMARKS
from verify.cli.corpus import Reading, print_notes, read_with_notes, reading_flags
from verify.text import DEFAULT_MAX_WORDS, DEFAULT_MIN_COUNT

if TYPE_CHECKING:
    from verify.corpora import Corpus

Embedded: TypeAlias = tuple["verify.TextEmbedding", "Corpus"]

_NUMBERS_AT_ONCE = 2**23
_LONGEST_NAME = 200  # bytes. It leaves room for the suffix that a file has while it is being written


def _number(help: str, least: int = 1, most: int | None = None) -> Any:
    return typer.Option(metavar="N", help=help, min=least, max=most)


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
    n_landmarks: Annotated[
        int | None, _number(f"M, the number of columns. Default: {DEFAULT_LANDMARKS}.", most=MAX_TEXT_LANDMARKS)
    ] = None,
    min_count: Annotated[int | None, _number(f"Leave out rarer words. Default: {DEFAULT_MIN_COUNT}.")] = None,
    max_words: Annotated[int | None, _number(f"Keep only the commonest. Default: {DEFAULT_MAX_WORDS}.")] = None,
    epochs: Annotated[int | None, _number("Passes over the corpus. Default: by its size.")] = None,
    seed: Annotated[int | None, _number("Seed of the training and the landmarks. Default: 0.", least=0)] = None,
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
    settings = {name: value for name, value in given.items() if value is not None}
    if load and settings:
        raise ValueError(f"--{min(settings).replace('_', '-')} is for training, and --load does not train")
    if load and save:
        raise ValueError("give --save to train or --load to use what was saved, not both")
    if out.suffix.lower() != ".npy":
        raise ValueError(f"--out must end in .npy, unlike {out}")
    target = save or out.with_suffix(".embedder")
    inputs = {f"--{name.replace('_', '-')}": Path(file) for name, file in reading.items() if name.endswith("_file")}
    outputs = {"--out": out, "--save": None if load else target, "--index": index}
    _prepare_outputs(outputs, {"CORPUS": corpus, "--load": load, **inputs})
    if device != "cpu":
        from contrastive.networks import check_device

        check_device(device)
    if index is None and "label_file" not in reading:  # labels go unused, so an ambiguous column is no error
        reading = {"label": "none"} | reading

    embedder, documents = _load(load, corpus, reading, device) if load else _train(corpus, reading, device, **settings)
    refusal = None if load else _write_embedder(target, embedder, allow_documents)
    _write_vectors(out, embedder, documents)
    if index is not None:
        _write_index(index, documents)
    if refusal and save:  # raised last, so that the vectors are still written
        raise ValueError(refusal)
    if refusal:
        print_notes(corpus, refusal)


def _prepare_outputs(outputs: dict[str, Path | None], inputs: dict[str, Path | None]) -> None:
    """Make the outputs' folders. Refuse an output that cannot be written, or would overwrite another file given."""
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


def _train(corpus: Path, reading: Reading, device: str, seed: int = 0, **settings: Any) -> Embedded:
    size = {"min_count": DEFAULT_MIN_COUNT, "max_words": DEFAULT_MAX_WORDS}
    documents = read_with_notes(corpus, **reading, **{name: settings.get(name, size[name]) for name in size})
    return verify.TextEmbedding(**settings, device=device, random_state=seed, verbose=True).fit(documents), documents


def _load(path: Path, corpus: Path, reading: Reading, device: str) -> Embedded:
    embedder = verify.TextEmbedding.load(path, device=device)
    landmarks = verify.corpora.Corpus(embedder.embedding_.landmarks_, embedder.vocabulary_)
    return embedder, read_with_notes(corpus, **reading, like=landmarks)


def _write_embedder(path: Path, embedder: "verify.TextEmbedding", allow_documents: bool) -> str | None:
    """Save the embedder, or else return the reason why it may not be saved."""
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
    """Write a .npy file a chunk at a time, since the whole may not fit in memory."""
    import numpy as np

    from topicsim.data import chunks
    from verify.output.files import replacing
    from verify.output.terminal import progress_steps

    shape = documents.counts.shape[0], len(embedder.get_feature_names_out())
    pieces = list(chunks(shape[0], _NUMBERS_AT_ONCE // shape[1]))
    progress = progress_steps(len(pieces), len(pieces) > 1, most_lines=5)
    try:
        with replacing(path) as partial, partial.open("wb") as file, progress as step:
            np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
            for rows in pieces:
                file.write(np.asarray(embedder.embedding_.transform(documents.counts[rows]), "<f4").tobytes())
                step("embedding")
    except OSError as error:  # the error of a full disk does not name the file
        raise OSError(f"cannot write {path}: {error.strerror}") from error
    print(f"wrote {path}: {shape[0]:,} documents × {shape[1]:,} landmarks")


def _write_index(path: Path, documents: "Corpus") -> None:
    from verify.output.files import write_bytes
    from verify.output.spreadsheets import without_formula

    names = [*map(without_formula, documents.classes), ""]  # a document with no label has −1, which picks the ""
    labels = [-1] * len(documents.sources) if documents.labels is None else documents.labels.tolist()
    rows = [(row, without_formula(str(source)), names[labels[row]]) for row, source in enumerate(documents.sources)]
    csv.writer(table := io.StringIO(), lineterminator="\n").writerows([("row", "source", "label"), *rows])
    write_bytes(path, table.getvalue().encode(errors="backslashreplace"))
    print(f"wrote {path}: the source and the class of each row")
