"""topic-verify embed."""

from pathlib import Path
from typing import Annotated, Any

import typer

from verify.cli.corpus import Reading, print_notes, reading_flags
from verify.text import embedder_defaults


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
    n_landmarks: Annotated[
        int | None, _number(f"M, the number of columns. Default: {embedder_defaults.N_LANDMARKS}.")
    ] = None,
    min_count: Annotated[int | None, _number(f"Leave out rarer words. Default: {embedder_defaults.MIN_COUNT}.")] = None,
    max_words: Annotated[
        int | None, _number(f"Keep only the commonest. Default: {embedder_defaults.MAX_WORDS}.")
    ] = None,
    epochs: Annotated[int | None, _number("Passes over the corpus. Default: by its size.")] = None,
    seed: Annotated[int | None, _number("Seed of the training and the landmarks. Default: 0.")] = None,
    device: Annotated[str, typer.Option(metavar="NAME", help="cpu or cuda.")] = "cpu",
    allow_documents: Annotated[
        bool, typer.Option("--allow-documents", help="Save the embedder of a tiny corpus, which holds its documents.")
    ] = False,
) -> None:
    """Learn an embedding of a corpus without its labels, or apply a saved one."""
    from verify.cli import embed_files as files  # --help must not wait for scipy

    given = {"n_landmarks": n_landmarks, "min_count": min_count, "max_words": max_words, "epochs": epochs, "seed": seed}
    settings = files.checked_settings(given, training=load is None)
    if load and save:
        raise ValueError("give --save to train or --load to use what was saved, not both")
    if out.suffix.lower() != ".npy":
        raise ValueError(f"--out must end in .npy, unlike {out}")
    target = None if load else save or out.with_suffix(".embedder")
    inputs = {"CORPUS": corpus, "--load": load}
    inputs |= {
        f"--{name}-file": Path(file) for name in ("label", "vocabulary") if (file := reading.get(f"{name}_file"))
    }
    files.prepare_outputs({"--out": out, "--save": target, "--index": index}, inputs)
    if device != "cpu":
        from contrastive.architectures import check_device

        check_device(device)
    if index is None and "label_file" not in reading:  # labels are not used, so they need no settling
        reading = {"label": "none"} | reading

    # scikit-learn and torch are slow to import, and a mistake in the corpus should not wait for them.
    refusal = None
    if target is not None:
        size = (
            settings.pop("min_count", embedder_defaults.MIN_COUNT),
            settings.pop("max_words", embedder_defaults.MAX_WORDS),
        )
        documents = files.read_documents(corpus, reading, min_count=size[0], max_words=size[1])
        from verify.text.embedder_transformer import TextEmbedding

        settings["random_state"] = settings.pop("seed", 0)
        embedder = TextEmbedding(**settings, min_count=size[0], max_words=size[1], device=device, verbose=True)
        refusal = files.write_embedder(target, embedder.fit(documents), allow_documents)
    else:
        from verify.text.embedder_transformer import TextEmbedding

        assert load is not None
        embedder = TextEmbedding.load(load, device=device)
        documents = files.read_documents(corpus, reading, like=files.corpus_of_no_documents(embedder.vocabulary_))
    files.write_vectors(out, embedder, documents)
    if index is not None:
        files.write_index(index, documents)
    if refusal and save:  # only now, so that the vectors are not lost
        raise ValueError(refusal)
    if refusal:
        print_notes(corpus, [refusal])
