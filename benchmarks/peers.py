"""Other libraries' LDA posterior means, given the true topics. Each function takes a count matrix."""

import numpy as np
from scipy import sparse
from scipy.special import digamma

# The libraries hold topics as counts. With this many, their own smoothing of them is negligible.
COUNT = 1e7


def scikit_learn(model, threads):
    from sklearn.decomposition import LatentDirichletAllocation

    peer = LatentDirichletAllocation(model.n_topics, doc_topic_prior=model.alpha[0], n_jobs=threads)
    peer.components_ = COUNT * model.topics + 1e-12
    peer.exp_dirichlet_component_ = np.exp(digamma(peer.components_) - digamma(COUNT))
    peer.doc_topic_prior_, peer.n_features_in_ = model.alpha[0], model.vocab_size
    return peer.transform


def scikit_learn_one_job(model, threads):
    """Its workers can cost more than they save, so the target must be met against both."""
    return scikit_learn(model, 1)


def gensim(model, threads):
    """Its inference has one thread."""
    from gensim.matutils import Sparse2Corpus
    from gensim.models import LdaModel

    names = {word: str(word) for word in range(model.vocab_size)}
    peer = LdaModel(num_topics=model.n_topics, alpha=model.alpha, id2word=names, random_state=0)
    peer.expElogbeta = model.topics.astype(peer.dtype)

    def means(docs):
        gamma, _ = peer.inference(list(Sparse2Corpus(sparse.csr_matrix(docs), documents_columns=False)))
        return gamma / gamma.sum(axis=1, keepdims=True)

    return means


def tomotopy(model, threads):
    """Its topics cannot be set, so they go in as a word prior that outweighs the one document that it is shown."""
    from tomotopy import LDAModel

    names = np.array([str(word) for word in range(model.vocab_size)], dtype=object)
    peer = LDAModel(k=model.n_topics, alpha=model.alpha.tolist(), seed=0)
    peer.optim_interval = 0
    peer.add_doc(names.tolist())
    for name, column in zip(names, model.topics.T, strict=True):
        peer.set_word_prior(name, (COUNT * column + 1e-12).tolist())
    peer.train(0, workers=1)

    def means(docs):
        tokens = np.split(names[np.repeat(docs.indices, docs.data)], np.cumsum(docs.sum(axis=1))[:-1])
        return np.array(peer.infer([peer.make_doc(words.tolist()) for words in tokens], workers=threads)[0])

    return means
