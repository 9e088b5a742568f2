"""Corpora as people save them, read into count matrices."""

from verify.corpora.corpus import Corpus, read_corpus
from verify.corpora.tokens import tokenise

__all__ = ["Corpus", "read_corpus", "tokenise"]
