"""What `embed` checks, reads and writes."""

import csv
import io
import os
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from topicsim.data import check_integer, chunks
from verify.cli.corpus import Reading, print_notes
from verify.corpora import Corpus, limits, read_corpus
from verify.output.files import prepare_folder, replacing, write_bytes
from verify.output.progress import progress_steps
from verify.output.spreadsheets import without_formula
from verify.text import embedder_storage

if TYPE_CHECKING:
    from verify.text.embedder_transformer import TextEmbedding

_NUMBERS_AT_ONCE = 2**23
_LONGEST_NAME = 200  # leaves room for the ending of the partial file


def checked_settings(given: dict[str, int | None], training: bool) -> dict[str, Any]:
    settings = {}
    for name, value in given.items():
        flag = f"--{name.replace('_', '-')}"
        if value is not None and not training:
            raise ValueError(f"{flag} is for training, and --load does not train")
        if value is not None:
            settings[name] = check_integer(value, flag, minimum=int(name != "seed"))
    limits.check(settings.get("n_landmarks", 0), embedder_storage.MOST_LANDMARKS, "landmarks")
    return settings


def prepare_outputs(outputs: dict[str, Path | None], inputs: dict[str, Path | None]) -> None:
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


def read_documents(path: Path, reading: Reading, **vocabulary: Any) -> Corpus:
    documents = read_corpus(path, **reading, **vocabulary)
    print_notes(path, [f"read as {documents.format}", *documents.notes])
    return documents


def corpus_of_no_documents(vocabulary: tuple[str, ...]) -> Corpus:
    return Corpus(sparse.csr_array((0, len(vocabulary)), dtype=np.int64), vocabulary, None, (), None, (), "", ())


def write_embedder(path: Path, embedder: "TextEmbedding", allow_documents: bool) -> str | None:
    """Returns the reason if it is not written."""
    from contrastive.documents import are_documents  # a mistake in the corpus should not wait for torch

    if are_documents(embedder.embedding_.landmarks_) and not allow_documents:
        stale = ", and the file of that name is from an earlier run" if path.exists() else ""
        return (
            f"{path} was not written{stale}: the landmarks of so small a corpus are its documents, which could be "
            "read from the file. Give more documents, or --allow-documents"
        )
    embedder.save(path, allow_documents=allow_documents)
    print(f"wrote {path}: {len(embedder.vocabulary_):,} words, the critic and its landmarks; --load embeds with it")
    return None


def write_vectors(path: Path, embedder: "TextEmbedding", documents: Corpus) -> None:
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
                file.write(np.asarray(embedder.embedding_.transform(documents.counts[rows]), "<f4").tobytes())
                step("embedding")
    except OSError as error:  # a full disk names no file
        raise OSError(f"cannot write {path}: {error.strerror}") from error
    print(f"wrote {path}: {shape[0]:,} documents × {shape[1]:,} landmarks")


def write_index(path: Path, documents: Corpus) -> None:
    names = [*map(without_formula, documents.classes), ""]  # no label is −1
    labels = [-1] * len(documents.sources) if documents.labels is None else documents.labels.tolist()
    table = io.StringIO()
    writer = csv.writer(table, lineterminator="\n")
    writer.writerow(("row", "source", "label"))
    for row, source in enumerate(documents.sources):
        writer.writerow((row, without_formula(str(source)), names[labels[row]]))
    write_bytes(path, table.getvalue().encode(errors="backslashreplace"))
    print(f"wrote {path}: the source and the class of each row")
