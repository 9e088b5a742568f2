"""The baselines' features. Their settings were chosen on held-out training articles of AG News."""

import math
from typing import Any

import numpy as np
from sklearn.decomposition import LatentDirichletAllocation, TruncatedSVD
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize

from topicsim.limits import n_threads
from topicsim.streams import stream
from verify.text.study import Study, shown
from verify.text.study_probe import Features

_SVD_RANK = 300
_LDA_TOPICS, _LDA_BATCH, _LDA_PASSES, _LDA_LEAST_PASSES_OF = 20, 8192, 5, 40_000
_COMMON_SHARE, _MOST_COMMON_WORDS = 0.05, 0.01
WORD2VEC = {"vector_size": 100, "window": 15, "sample": 1e-4, "epochs": 10}
_WORD2VEC_LEAST_TOKENS, _MOST_EPOCHS = 10**7, 50


def bow(study: Study) -> Features:
    return normalize(study.documents.sqrt())


def tfidf(study: Study) -> Features:
    return _weighting(study).transform(study.documents)


def svd(study: Study) -> Features:
    weighted = _weighting(study).transform(study.split.train.counts)
    model = TruncatedSVD(min(_SVD_RANK, min(weighted.shape) - 1), random_state=study.seed_for("svd"))
    return normalize(model.fit(weighted).transform(tfidf(study))).astype(np.float32)


def lda(study: Study) -> Features:
    """Topic proportions. The commonest words are left out, as a stop list would do."""
    docs, rng = study.split.train.counts, stream(study.seed, "lda")
    n_docs, vocab_size = docs.shape
    frequency = np.bincount(docs.indices, minlength=vocab_size)
    kept = frequency <= max(_COMMON_SHARE * n_docs, np.quantile(frequency, 1 - _MOST_COMMON_WORDS, method="higher"))
    model = LatentDirichletAllocation(
        _LDA_TOPICS,
        doc_topic_prior=0.5,
        topic_word_prior=0.05,
        batch_size=min(_LDA_BATCH, max(16, n_docs // 8)),
        learning_offset=1.01,
        learning_decay=0.51,
        total_samples=n_docs,
        max_doc_update_iter=30,
        random_state=study.seed_for("lda"),
    )
    passes = int(np.clip(_LDA_LEAST_PASSES_OF // n_docs, _LDA_PASSES, _MOST_EPOCHS))
    for _ in shown(range(passes), passes, "lda"):
        model.partial_fit(docs[rng.permutation(n_docs)][:, kept])
    return model.transform(study.documents[:, kept])


def word2vec(study: Study) -> Features:
    """Skip-gram vectors, summed with TF-IDF weights. With more than one thread, gensim is not repeatable."""
    from gensim.models import Word2Vec
    from gensim.models.callbacks import CallbackAny2Vec

    sentences = study.split.sentences(stream(study.seed, "word order"))
    needed = min(_MOST_EPOCHS, math.ceil(_WORD2VEC_LEAST_TOKENS / sum(map(len, sentences))))
    epochs = max(int(WORD2VEC["epochs"]), needed)
    progress = shown(range(epochs), epochs, "word2vec")

    class Report(CallbackAny2Vec):  # type: ignore[misc]
        def on_epoch_end(self, model: object) -> None:
            next(progress)

    # The threshold is a share of the corpus, and would thin every word of a small vocabulary to nothing.
    settings = WORD2VEC | {"epochs": epochs, "sample": max(WORD2VEC["sample"], 1 / len(study.split.vocabulary))}
    seed = study.seed_for("word2vec")
    model = Word2Vec(sentences, sg=1, min_count=1, workers=n_threads(), seed=seed, callbacks=[Report()], **settings)
    next(progress, None)
    return normalize(tfidf(study) @ model.wv[list(study.split.vocabulary)]).astype(np.float32)


def _weighting(study: Study) -> Any:
    return TfidfTransformer(sublinear_tf=True).fit(study.split.train.counts)
