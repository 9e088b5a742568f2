"""`TextEmbedding`, which turns raw text into vectors, and its file.

The file is an uncompressed zip of a JSON header, the vocabulary, and a saved `ContrastiveEmbedding`. Nothing in it is
pickled, and no part may declare more than it holds, so loading takes memory in proportion to its size.
"""

import io
import json
import warnings
import zipfile
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn import config_context
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from contrastive import ContrastiveEmbedding, storage
from contrastive.conventions import RandomStateLike, Transformer
from contrastive.networks import check_device
from contrastive.text import DEFAULT_LANDMARKS
from topicsim.data import doc_lengths
from verify.corpora import Corpus, limits
from verify.corpora.files import amount, places
from verify.corpora.tokens import check_size, common_words, count_words, in_vocabulary, recount
from verify.output.files import errors_name_file, write_bytes
from verify.text import DEFAULT_MAX_WORDS, DEFAULT_MIN_COUNT

Documents: TypeAlias = Iterable[str] | Corpus

_FORMAT = "topic-verify text embedding"
_FORMAT_VERSION = 1  # raise it if the tokeniser changes, since other tokens would silently give other vectors
_MAX_FILE_BYTES = 2**33
_MAX_WIDTH = 4096
_DAMAGED = "is not a whole file saved by embed"


@dataclass(eq=False, repr=False)
class TextEmbedding(Transformer):
    """Learns a vocabulary and a `contrastive.ContrastiveEmbedding` from texts, without labels.

    Parameters
    ----------
    n_landmarks : int
        M, the number of features.
    min_count : int
        Words that occur less often in training are left out.
    max_words : int or None
        Only so many of the commonest words are kept. None keeps all.
    epochs, device, random_state, verbose
        As in `ContrastiveEmbedding`.

    Attributes
    ----------
    vocabulary_ : tuple of str
        The words, in the order of the columns that `embedding_` takes.
    embedding_ : ContrastiveEmbedding
        The fitted embedding of counts, with its critic and landmarks.

    Examples
    --------
    >>> texts = ["team won final", "bank cut rates"] * 10
    >>> TextEmbedding(n_landmarks=4, epochs=2, random_state=0).fit(texts).transform(["The team won"]).shape
    (1, 4)
    """

    n_landmarks: int = DEFAULT_LANDMARKS
    _: KW_ONLY
    min_count: int = DEFAULT_MIN_COUNT
    max_words: int | None = DEFAULT_MAX_WORDS
    epochs: int | None = None
    device: str = "cpu"
    random_state: RandomStateLike = None
    verbose: bool = False

    def fit(self, x: Documents, y: object = None) -> Self:
        """Learn the vocabulary and the embedding.

        Parameters
        ----------
        x : iterable of str, or Corpus
            Texts, or a corpus from `read_corpus`.
        y : ignored

        Returns
        -------
        self
        """
        check_device(self.device)
        corpus = _as_corpus(x)
        vocabulary = common_words(corpus.counts, corpus.vocabulary, *check_size(self.min_count, self.max_words))
        counts = recount(corpus.counts, corpus.vocabulary, vocabulary)
        if (np.diff(counts.indptr) > 1).sum() < 2:
            raise ValueError("training needs two documents with two different words: give more, or lower --min-count")
        embedding = ContrastiveEmbedding(**_shared_settings(self), device=self.device, verbose=self.verbose)
        return self._adopt(vocabulary, embedding.fit(counts))

    def transform(self, x: Documents) -> NDArray[np.float32]:
        """Embed documents.

        Parameters
        ----------
        x : iterable of str, or Corpus
            Texts, or a corpus from `read_corpus`.

        Returns
        -------
        float32 array of shape (n_docs, n_landmarks)
            Rows of length 1. A document with no known word keeps its row, with a warning.
        """
        check_is_fitted(self)
        return self._transform(_as_corpus(x))

    def fit_transform(self, x: Documents, y: object = None) -> NDArray[np.float32]:
        """`fit`, then `transform`. It reads `x` only once, so that may be an open file."""
        check_device(self.device)
        corpus = _as_corpus(x)
        return self.fit(corpus)._transform(corpus)

    def save(self, path: str | PathLike[str], *, allow_documents: bool = False) -> None:
        """Write the vocabulary, the critic and the landmarks to one file.

        Parameters
        ----------
        path : str or path
            Where to write. No suffix is added.
        allow_documents : bool
            Whether to save landmarks that are documents, as those of a tiny corpus are. Otherwise they are refused
            with a ValueError.
        """
        check_is_fitted(self)
        embedding, contents = io.BytesIO(), io.BytesIO()
        self.embedding_.save(embedding, allow_documents=allow_documents)
        header = {"format": _FORMAT, "format_version": _FORMAT_VERSION, "settings": self._vocabulary_settings}
        with zipfile.ZipFile(contents, "w") as archive:
            archive.writestr(zipfile.ZipInfo("header.json"), json.dumps(header, default=int))
            archive.writestr(zipfile.ZipInfo("vocabulary.json"), json.dumps(self.vocabulary_))
            archive.writestr(zipfile.ZipInfo("embedding.npz"), embedding.getvalue())
        write_bytes(Path(path), contents.getvalue())

    @classmethod
    def load(cls, path: str | PathLike[str], *, device: str = "cpu") -> Self:
        """Read what `save` or the embed command wrote. No code is run from the file.

        Parameters
        ----------
        path : str or path
        device : str
            Where the loaded embedder computes.

        Returns
        -------
        TextEmbedding
            A fitted embedder.
        """
        check_device(device)
        with errors_name_file(Path(path)):
            settings, vocabulary, saved = _read_parts(Path(path))
            min_count, max_words = check_size(settings.get("min_count"), settings.get("max_words"))
            embedding = ContrastiveEmbedding.load(saved, device=device)
            limits.check(embedding.critic_.vectors.shape[1], _MAX_WIDTH, "columns in its critic")
            if embedding.n_features_in_ != len(vocabulary):
                raise ValueError(f"has {len(vocabulary):,} words, and a critic for {embedding.n_features_in_:,}")
        loaded = cls(**_shared_settings(embedding), min_count=min_count, max_words=max_words, device=device)
        return loaded._adopt(vocabulary, embedding)

    def _adopt(self, vocabulary: tuple[str, ...], embedding: ContrastiveEmbedding) -> Self:
        self.vocabulary_, self.embedding_ = vocabulary, embedding
        self._vocabulary_settings = {"min_count": self.min_count, "max_words": self.max_words}
        self._n_features_out = len(embedding.get_feature_names_out())
        return self

    def _transform(self, corpus: Corpus) -> NDArray[np.float32]:
        counts = in_vocabulary(corpus.counts, corpus.vocabulary, self.vocabulary_, [])
        if empty := np.flatnonzero(doc_lengths(counts) == 0).tolist():
            what = f"{amount(len(empty), 'document')} with no word of the vocabulary ({places(empty, 'row')})"
            warnings.warn(f"{what}: all such documents get one and the same vector", stacklevel=4)
        # If the inner transformer returned a data frame, scikit-learn would keep its index and drop that of the texts.
        with config_context(transform_output="default"):
            return self.embedding_.transform(counts)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.transformer_tags.preserves_dtype = []
        return tags


def _shared_settings(embedding: TextEmbedding | ContrastiveEmbedding) -> dict[str, Any]:
    return {name: getattr(embedding, name) for name in ("n_landmarks", "epochs", "random_state")}


def _as_corpus(x: Any) -> Corpus:
    if isinstance(x, Corpus):
        return x
    if sparse.issparse(x):
        raise ValueError("x must be texts: contrastive.ContrastiveEmbedding takes a count matrix")
    if isinstance(x, str | bytes | Mapping) or not isinstance(x, Iterable):
        raise ValueError(f"x must be a list of texts or a corpus from read_corpus, not {type(x).__name__}")
    if len(shape := getattr(x, "shape", ())) > 1:  # iterating over a data frame would give its column names
        if shape[1:] != (1,):
            raise ValueError(f"x must be one column of texts, not of shape {shape}")
        x = np.asarray(x)[:, 0]
    return Corpus(*count_words(_check_text(row, text) for row, text in enumerate(x)))


def _check_text(row: int, text: object) -> str:
    if not isinstance(text, str):
        raise ValueError(f"x: row {row} is {type(text).__name__}, not a string; write a missing text as ''")
    return text


def _read_parts(path: Path) -> tuple[dict[str, Any], tuple[str, ...], io.BytesIO]:
    """The vocabulary's settings, its words and the saved embedding, each within its limits."""
    limits.check(path.stat().st_size, _MAX_FILE_BYTES, "bytes")
    with path.open("rb") as file:
        with storage.report_damage(_DAMAGED):
            archive = storage.open_zip(file)
            header = json.loads(archive.read("header.json"))
            if header["format"] != _FORMAT:
                raise ValueError(f"its format is {header['format']!r}")
            version = header["format_version"]
        storage.check_version(version, _FORMAT_VERSION, "it")
        with storage.report_damage(_DAMAGED):
            settings, words = dict(header["settings"]), json.loads(archive.read("vocabulary.json"))
            if not isinstance(words, list) or set(map(type, words)) != {str} or len(set(words)) != len(words):
                raise ValueError("its vocabulary is not a list of different words")
            embedding = io.BytesIO(archive.read("embedding.npz"))
    limits.check(len(words), limits.VOCABULARY, "words")
    return settings, tuple(words), embedding
