"""Another library's fitted LDA, as a model whose truth is exact."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from topicsim.data import Floats
from topicsim.lda import LDA

# Their other topic models inherit from these, and have other priors.
_KINDS = {"sklearn": ("LatentDirichletAllocation",), "gensim": ("LdaModel", "LdaMulticore"), "tomotopy": ("LDAModel",)}


def from_fitted(model: Any, vocabulary: Sequence[str] | Mapping[str, int] | None = None) -> LDA:
    """The LDA with the mean topics and the α of a fitted scikit-learn, gensim or tomotopy model.

    Columns are in that library's order: scikit-learn's features, gensim's ids, or tomotopy's `used_vocabs`.
    For the last two, `vocabulary` puts them in its order instead, with probability 0 for a word that was not fitted.
    It lists the words, or maps each to its column as a CountVectorizer's `vocabulary_` does.
    """
    library = _library_of(model)
    topics, alpha, words = {"sklearn": _scikit_learn, "gensim": _gensim, "tomotopy": _tomotopy}[library](model)
    topics = topics / topics.sum(axis=1, keepdims=True)
    if vocabulary is not None:
        if words is None:
            raise ValueError(
                "vocabulary: scikit-learn's model knows no words, and its columns are those that it was fitted to"
            )
        topics = _reordered(topics, words, _columns(vocabulary))
    return LDA(topics, alpha)


def _library_of(model: Any) -> str:
    for kind in type(model).__mro__:
        if (library := kind.__module__.partition(".")[0]) in _KINDS:
            if kind.__name__ in _KINDS[library]:
                return library
            break
    names = ", ".join(f"{library}'s {kinds[0]}" for library, kinds in _KINDS.items())
    raise ValueError(f"model must be one of {names}; not {type(model).__name__}")


def _scikit_learn(model: Any) -> tuple[Floats, Any, None]:
    _require_fitted(hasattr(model, "components_"))
    return np.asarray(model.components_, dtype=np.float64), model.doc_topic_prior_, None


def _gensim(model: Any) -> tuple[Floats, Any, list[str]]:
    _require_fitted(model.num_updates > 0)
    words = [model.id2word.get(column) for column in range(model.num_terms)]
    return np.asarray(model.get_topics(), dtype=np.float64), model.alpha, words


def _tomotopy(model: Any) -> tuple[Floats, Any, list[str]]:
    _require_fitted(model.global_step > 0)
    topics = np.array([model.get_topic_word_dist(k) for k in range(model.k)], dtype=np.float64)
    return topics, model.alpha, list(model.used_vocabs)


def _require_fitted(fitted: bool) -> None:
    if not fitted:
        raise ValueError("model has not been fitted")


def _columns(vocabulary: Sequence[str] | Mapping[str, int]) -> Mapping[str, int]:
    if isinstance(vocabulary, Mapping):
        if set(vocabulary.values()) != set(range(len(vocabulary))):
            raise ValueError("vocabulary must map each word to a column of its own, from 0 up; or be a list of words")
        return vocabulary
    if isinstance(vocabulary, str) or not hasattr(vocabulary, "__getitem__"):
        raise ValueError(f"vocabulary must be a list of words in order, not a {type(vocabulary).__name__}")
    columns = {word: column for column, word in enumerate(vocabulary)}
    if len(columns) != len(vocabulary):
        raise ValueError("vocabulary holds a word twice")
    return columns


def _reordered(topics: Floats, words: list[str], columns: Mapping[str, int]) -> Floats:
    if missing := [word for word in words if word not in columns]:
        raise ValueError(f"vocabulary lacks {len(missing)} of the model's words, such as {missing[0]!r}")
    result = np.zeros((len(topics), len(columns)))
    result[:, [columns[word] for word in words]] = topics
    return result
