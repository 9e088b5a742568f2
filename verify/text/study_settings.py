"""The study's methods and defaults. Nothing heavy is imported, so that --help stays quick."""

from collections.abc import Sequence
from importlib.util import find_spec

METHODS = {
    "landmark": "landmarks, M = 1,000",
    "landmark-100": "landmarks, M = 100",
    "direct": "direct",
    "pair": "pair critic, M = 100",
    "word2vec": "word2vec",
    "lda": "LDA",
    "svd": "bag of words + SVD",
    "tfidf": "TF-IDF",
    "bow": "bag of words",
}
PUBLISHED_SIZES = (266, 533, 1066, 2133, 4000)


def check_methods(names: Sequence[str]) -> list[str]:
    for name in names:
        if name not in METHODS:
            raise ValueError(f"--methods: there is no method {name!r}; the methods are {', '.join(METHODS)}")
    if "word2vec" in names and find_spec("gensim") is None:
        raise ValueError(
            'word2vec needs gensim: run pip install ".[study]" in a clone, or leave word2vec out of --methods'
        )
    return list(dict.fromkeys(names))


def check_sizes(sizes: Sequence[int] | None, n_labelled: int, n_classes: int) -> list[int]:
    """The numbers of labels. By default, those published that the corpus has room for."""
    from topicsim.data import check_integer

    if sizes is None:
        return [size for size in PUBLISHED_SIZES if n_classes <= size <= n_labelled] or [n_labelled]
    for size in sizes:
        if check_integer(size, "each of --n-labels") < n_classes:
            raise ValueError(f"--n-labels {size} is too few for {n_classes} classes")
        if size > n_labelled:
            raise ValueError(f"--n-labels {size} is more than the {n_labelled:,} labelled training documents")
    return sorted(set(sizes))
