"""Fit topics to a corpus with three libraries, then test them: python examples/fitted_topics.py ap/ap.dat

Needs gensim and tomotopy: pip install ".[bench]"
"""

import sys

import numpy as np
import tomotopy
from gensim.matutils import Sparse2Corpus
from gensim.models import LdaModel
from sklearn.decomposition import LatentDirichletAllocation

import topicsim
import verify
from verify.corpora import read_corpus

K, ALPHA, WORDS = 4, 0.3, 20
docs = read_corpus(sys.argv[1]).counts
names = [str(column) for column in range(docs.shape[1])]
tokens = [np.repeat(row.indices, row.data) for row in docs if row.nnz]
# Whole articles are out of exact reach, so the posteriors are compared on excerpts.
rng = np.random.default_rng(0)
short = [rng.permutation(words)[:WORDS] for words in tokens[:500]]
excerpts = topicsim.counts(short, docs.shape[1])


def scikit_learn():
    fitted = LatentDirichletAllocation(K, doc_topic_prior=ALPHA, random_state=0).fit(docs)
    return topicsim.from_fitted(fitted), fitted.transform(excerpts)


def gensim():
    fitted = LdaModel(Sparse2Corpus(docs.T), K, dict(enumerate(names)), alpha=ALPHA, passes=5, random_state=0)
    gamma = fitted.inference(list(Sparse2Corpus(excerpts.T)))[0]
    return topicsim.from_fitted(fitted), gamma / gamma.sum(axis=1, keepdims=True)


def gibbs():
    fitted = tomotopy.LDAModel(k=K, alpha=ALPHA, seed=0)
    for words in tokens:
        fitted.add_doc([names[word] for word in words])
    fitted.train(200, workers=1)
    means = fitted.infer([fitted.make_doc([names[word] for word in words]) for words in short], workers=1)[0]
    return topicsim.from_fitted(fitted, vocabulary=names), np.array(means)


for library, fit in (("tomotopy", gibbs), ("gensim", gensim), ("scikit-learn", scikit_learn)):
    model, their_means = fit()
    errors = np.abs(their_means - model.posterior_mean(excerpts))
    print(f"{library}: its posterior means are off by {errors.mean():.2g} on average, and {errors.max():.2g} at most")

problem = topicsim.Problem(model, lengths=(5, 5))  # Y is the share of the first topic
for claim, settings in (("consistency", {}), ("factorisation", {}), ("redundancy", {"n_landmarks": 64})):
    result = verify.check(claim, problem, **settings)
    print(f"{claim} on scikit-learn's topics: {result.deciding_part}")
