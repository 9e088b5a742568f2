"""Another library's fitted LDA, as a model whose truth is exact."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from topicsim.data import Floats
from topicsim.lda.model import LDA

# Only these classes are LDA. The libraries' other topic models inherit from them, but have other priors.
_KINDS = {"sklearn": ("LatentDirichletAllocation",), "gensim": ("LdaModel", "LdaMulticore"), "tomotopy": ("LDAModel",)}


Vocabulary: TypeAlias = Sequence[str] | Mapping[str, int] | Mapping[int, str]


def from_fitted(model: Any, vocabulary: Vocabulary | None = None) -> LDA:
    """The LDA with the mean topics and the α of a model that another library has fitted.

    Parameters
    ----------
    model : object
        A fitted `LatentDirichletAllocation` of scikit-learn, `LdaModel` or `LdaMulticore` of gensim, or `LDAModel` of
        tomotopy.
    vocabulary : sequence or mapping, optional
        For gensim and tomotopy, the order of the columns. It lists the words, maps each to its column as a
        CountVectorizer's `vocabulary_` does, or is a gensim `Dictionary`. An unfitted word gets probability 0.

    Returns
    -------
    LDA
        Without `vocabulary`, its columns are scikit-learn's features, gensim's ids, or tomotopy's `used_vocabs`.

    Notes
    -----
    A gensim model that was fitted without `id2word` knows no words, so it keeps the columns of its corpus and refuses
    `vocabulary`. One that was converted from MALLET or from an `HdpModel` gives the topics that it infers with. A
    tomotopy model with IDF or PMI term weights is refused, since its topics are not word probabilities.

    Examples
    --------
    >>> from sklearn.decomposition import LatentDirichletAllocation
    >>> from_fitted(LatentDirichletAllocation(2, random_state=0).fit([[4, 1, 0], [0, 1, 4]]))
    LDA(K=2, V=3, α₀=1)
    """
    library = _library_of(model)
    topics, alpha, words = {"sklearn": _scikit_learn, "gensim": _gensim, "tomotopy": _tomotopy}[library](model)
    topics = topics / topics.sum(axis=1, keepdims=True)
    if vocabulary is not None:
        if words is None:
            raise ValueError(
                f"vocabulary: this {library} model knows no words, so leave vocabulary out: "
                "its columns are those that it was fitted to"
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


def _gensim(model: Any) -> tuple[Floats, Any, list[str] | None]:
    if model.state is None:
        raise ValueError("model has no state: copy the .state file that gensim saved beside it, and load it again")
    # Fitted without id2word, a model has a FakeDict, which calls its columns "0", "1", … whatever their words were.
    wordless = model.id2word is None or type(model.id2word).__name__ == "FakeDict"
    words = None if wordless else [model.id2word.get(column) for column in range(model.num_terms)]
    topics = model.get_topics() if model.num_updates else _converted_topics(model)
    return np.asarray(topics, dtype=np.float64), model.alpha, words


def _converted_topics(model: Any) -> Any:
    """The topics of a gensim model that was filled in by a converter, and never trained.

    gensim reports topics from `state`, but infers with `expElogbeta`. Converters from MALLET fill both, and
    `HdpModel.suggested_lda_model` fills only the second.
    """
    in_step = np.allclose(model.expElogbeta, np.exp(model.state.get_Elogbeta()), rtol=1e-3, atol=1e-30)
    # gensim starts each entry at a Gamma draw with mean 1 and deviation 0.1.
    if ((model.state.sstats > 0.3) & (model.state.sstats < 2)).all():
        _require_fitted(not in_step)
        return model.expElogbeta
    if not in_step:
        raise ValueError("model reports other topics than it infers with: call sync_state() if its state is right")
    return model.get_topics()


def _tomotopy(model: Any) -> tuple[Floats, Any, list[str]]:
    _require_fitted(model.global_step > 0)
    if model.tw != 0:
        raise ValueError(
            "model weights its terms by IDF or PMI, so its topics are not word probabilities: "
            "fit it with tw=TermWeight.ONE"
        )
    topics = np.array([model.get_topic_word_dist(k) for k in range(model.k)], dtype=np.float64)
    return topics, model.alpha, list(model.used_vocabs)


def _require_fitted(fitted: bool) -> None:
    if not fitted:
        raise ValueError("model has not been fitted")


def _columns(vocabulary: Any) -> Mapping[str, int]:
    if isinstance(vocabulary, Mapping):
        if all(isinstance(word, str) for word in vocabulary.values()):  # gensim's direction, from id to word
            vocabulary = {word: column for column, word in vocabulary.items()}
        if set(vocabulary.values()) != set(range(len(vocabulary))):
            raise ValueError("vocabulary must map each word to a column of its own, from 0 up; or be a list of words")
        return dict(vocabulary)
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
