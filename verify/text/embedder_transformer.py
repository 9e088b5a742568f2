"""Raw text in, an embedding out."""

import io
import warnings
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn import config_context
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

import contrastive
from contrastive.architectures import check_device
from contrastive.conventions import RandomStateLike, Transformer
from topicsim.data import Counts, doc_lengths
from verify.corpora import Corpus
from verify.corpora.files import amount, places
from verify.corpora.tokens import check_size, common_words, count_words, in_vocabulary, recount
from verify.output.files import naming
from verify.text import embedder_defaults, embedder_storage

Documents: TypeAlias = Iterable[str] | Corpus


class TextEmbedding(Transformer):
    """Learns a vocabulary and a `contrastive.ContrastiveEmbedding` from texts, without labels.

    Parameters
    ----------
    n_landmarks : M, the number of features.
    min_count : words that occur less often in training are left out.
    max_words : only so many of the commonest are kept; None keeps all.
    epochs, device, random_state, verbose : as in `ContrastiveEmbedding`.

    Attributes
    ----------
    vocabulary_ : the words, in the order of the columns that `embedding_` takes.
    embedding_ : the fitted `ContrastiveEmbedding`, with its critic and landmarks.
    """

    def __init__(
        self,
        n_landmarks: int = embedder_defaults.N_LANDMARKS,
        *,
        min_count: int = embedder_defaults.MIN_COUNT,
        max_words: int | None = embedder_defaults.MAX_WORDS,
        epochs: int | None = None,
        device: str = "cpu",
        random_state: RandomStateLike = None,
        verbose: bool = False,
    ) -> None:
        self.n_landmarks = n_landmarks
        self.min_count = min_count
        self.max_words = max_words
        self.epochs = epochs
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, x: Documents, y: object = None) -> Self:
        """Train on strings, or on a corpus from `read_corpus`. `y` is ignored."""
        check_device(self.device)
        self._fit(*_counted(x))
        return self

    def transform(self, x: Documents) -> NDArray[np.float32]:
        """A row for each document, also for one with no known word, of which it warns."""
        check_is_fitted(self)
        return self._transform(*_counted(x))

    def fit_transform(self, x: Documents, y: object = None) -> NDArray[np.float32]:
        check_device(self.device)
        counted = _counted(x)  # once: `x` may be an open file
        self._fit(*counted)
        return self._transform(*counted)

    def save(self, path: str | PathLike[str], *, allow_documents: bool = False) -> None:
        """Write the vocabulary, the critic and the landmarks to one file, at exactly `path`.

        Landmarks that are documents, as those of a tiny corpus are, are refused unless `allow_documents`.
        """
        check_is_fitted(self)
        embedding = io.BytesIO()
        self.embedding_.save(embedding, allow_documents=allow_documents)
        embedder_storage.write(
            Path(path), embedder_storage.Saved(self._vocabulary_settings, self.vocabulary_, embedding.getvalue())
        )

    @classmethod
    def load(cls, path: str | PathLike[str], *, device: str = "cpu") -> Self:
        """Read what `save` or the embed command wrote. No code is run from the file."""
        check_device(device)
        with naming(Path(path)):
            saved = embedder_storage.read(Path(path))
            size = check_size(saved.settings.get("min_count"), saved.settings.get("max_words"))
            embedding = contrastive.ContrastiveEmbedding.load(io.BytesIO(saved.embedding), device=device)
            if embedding.n_features_in_ != len(saved.vocabulary):
                raise ValueError(f"has {len(saved.vocabulary):,} words, and a critic for {embedding.n_features_in_:,}")
        shared = {name: getattr(embedding, name) for name in ("n_landmarks", "epochs", "random_state")}
        loaded = cls(min_count=size[0], max_words=size[1], device=device, **shared)
        loaded._adopt(saved.vocabulary, embedding)
        return loaded

    def _fit(self, counts: Counts, words: tuple[str, ...]) -> None:
        if not counts.nnz:
            raise ValueError("x has no words")
        vocabulary = common_words(counts, words, *check_size(self.min_count, self.max_words))
        counts = recount(counts, words, vocabulary)
        if (np.diff(counts.indptr) > 1).sum() < 2:
            raise ValueError(
                "training needs two or more documents with two different words each, and rare words do not count: "
                "give more text, or lower --min-count"
            )
        embedding = contrastive.ContrastiveEmbedding(
            self.n_landmarks,
            epochs=self.epochs,
            device=self.device,
            random_state=self.random_state,
            verbose=self.verbose,
        )
        self._adopt(vocabulary, embedding.fit(counts))

    def _adopt(self, vocabulary: tuple[str, ...], embedding: "contrastive.ContrastiveEmbedding") -> None:
        self.vocabulary_, self.embedding_ = vocabulary, embedding
        self._vocabulary_settings = {"min_count": self.min_count, "max_words": self.max_words}
        self._n_features_out = len(embedding.get_feature_names_out())

    def _transform(self, counts: Counts, words: tuple[str, ...]) -> NDArray[np.float32]:
        counts = in_vocabulary(counts, words, self.vocabulary_, [])
        if empty := np.flatnonzero(doc_lengths(counts) == 0).tolist():
            what = f"{amount(len(empty), 'document')} with no word of the vocabulary ({places(empty, 'row')})"
            warnings.warn(f"{what}: all such documents get one and the same vector", stacklevel=4)
        # Given a frame from here, scikit-learn would keep its index in the place of the texts' own.
        with config_context(transform_output="default"):
            return self.embedding_.transform(counts)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.transformer_tags.preserves_dtype = []
        return tags


def _counted(x: Any) -> tuple[Counts, tuple[str, ...]]:
    if isinstance(x, Corpus):
        return x.counts, x.vocabulary
    if sparse.issparse(x):
        raise ValueError("x must be texts: contrastive.ContrastiveEmbedding takes a count matrix")
    if isinstance(x, str | bytes | Mapping) or not isinstance(x, Iterable):
        raise ValueError(f"x must be a list of texts or a corpus from read_corpus, not {type(x).__name__}")
    if len(shape := getattr(x, "shape", ())) > 1:  # iterating over a data frame would give its column names
        if shape[1:] != (1,):
            raise ValueError(f"x must be one column of texts, not of shape {shape}")
        x = np.asarray(x)[:, 0]
    return count_words(_checked(x))


def _checked(texts: Iterable[object]) -> Iterable[str]:
    for row, text in enumerate(texts):
        if not isinstance(text, str):
            raise ValueError(f"x: row {row} is {type(text).__name__}, not a string; write a missing text as ''")
        yield text
