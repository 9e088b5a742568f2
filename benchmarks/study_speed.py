"""The time to train an embedding as accurate as word2vec's, on the same cores. Reading and tokenising are not timed.

python benchmarks/study_speed.py TRAIN TEST
"""

import sys
import tempfile
import time
from pathlib import Path

import torch
from gensim.models import Word2Vec
from sklearn.preprocessing import normalize
from timing import against

from contrastive import ContrastiveEmbedding
from topicsim.limits import n_threads
from verify.corpora import read_corpus
from verify.text.study import Split, Study
from verify.text.study_methods import tfidf

QUICK = {"width": 128, "epochs": 6}  # chosen on held-out training articles of AG News


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def main(train, test):
    corpus = read_corpus(train)
    split = Split.of(corpus, read_corpus(test, like=corpus), min_count=5, seed=0)
    size = min(4000, int((split.train.labels >= 0).sum()))
    with tempfile.TemporaryDirectory() as folder:
        study = Study(split, [size], 10, 0, torch.device("cpu"), Path(folder))
    sentences = study.inputs.sentences()
    model, theirs = timed(lambda: Word2Vec(sentences, sg=1, min_count=1, workers=n_threads()))
    embedding, ours = timed(lambda: ContrastiveEmbedding(**QUICK, random_state=0).fit(split.train.counts))
    features = (
        normalize(tfidf(study.inputs) @ model.wv[list(split.vocabulary)]),
        embedding.transform(study.inputs.documents),
    )
    to_reach, reached = (study.probe(matrix, size, 10)["accuracy"].mean() for matrix in features)
    print(f"{len(split.train):,} training documents, {size:,} labels, {n_threads()} threads")
    print(f"word2vec (skip-gram, 5 epochs, window 5): {theirs:.1f} s, accuracy {to_reach:.4f}")
    print(f"ContrastiveEmbedding with {QUICK}: {ours:.1f} s, accuracy {reached:.4f}")
    verdict = against(ours / theirs, 0.25, at_most=True) if reached >= to_reach else "MISSED: it is less accurate"
    print(f"{ours / theirs:.2f} of word2vec's time; {verdict}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
