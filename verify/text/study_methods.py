"""The methods that a study compares, each of which turns documents into features, and the probe that scores them."""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np
import sklearn
import torch
from scipy import sparse
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.decomposition import LatentDirichletAllocation, TruncatedSVD
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from contrastive import ContrastiveEmbedding
from contrastive.networks import own_torch_state
from contrastive.text.critics import PairTrainer
from contrastive.text.embedding import are_documents, unit_odds
from topicsim.data import Counts, Floats, Ints, doc_lengths
from topicsim.limits import n_threads
from topicsim.streams import derive_seed, stream
from verify.corpora import tokenise
from verify.output.files import Store
from verify.output.terminal import progress_steps

Features: TypeAlias = Any  # a dense or a sparse matrix, a row per document


@dataclass(frozen=True, eq=False)
class MethodInputs:
    """A method learns from `train`, whose `texts` a file of counts lacks, and gives features for `documents`."""

    train: Counts
    texts: Sequence[str] | None
    vocabulary: tuple[str, ...]
    documents: Counts
    seed: int
    device: torch.device
    store: Store

    def seed_for(self, purpose: str) -> int:
        return derive_seed(self.seed, purpose) % 2**32  # the most that scikit-learn and gensim take

    def sentences(self) -> list[list[str]]:
        """The training tokens in their order, or shuffled where a file of counts has lost it."""
        if self.texts is not None:
            known = {word: word for word in self.vocabulary}  # one string for all of a word's tokens
            return [[known[word] for word in tokenise(text) if word in known] for text in self.texts]
        docs, rng = self.train, stream(self.seed, "word order")
        tokens = np.split(np.repeat(docs.indices, docs.data), np.cumsum(doc_lengths(docs))[:-1])
        return [[self.vocabulary[word] for word in rng.permutation(words)] for words in tokens]

    @cached_property
    def embedding(self) -> ContrastiveEmbedding:
        embedding = self.store.get("embedding.npz", partial(ContrastiveEmbedding.load, device=self.device))
        if embedding is None:
            embedding = ContrastiveEmbedding(random_state=self.seed_for("critic"), device=self.device, verbose=True)
            embedding.fit(self.train)
            if not are_documents(embedding.landmarks_):  # a tiny corpus's own documents are never stored
                embedding.save(self.store.folder / "embedding.npz")
        return embedding

    @cached_property
    def tfidf(self) -> Any:
        return TfidfTransformer(sublinear_tf=True).fit(self.train)


def with_progress(epochs: Iterable[int], total: int, name: str) -> Iterator[int]:
    with progress_steps(total, most_lines=10) as step:
        for epoch in epochs:
            step(f"{name}: training")
            yield epoch


# The contrastive methods' features.

_PAIR_EPOCHS, _PAIR_LEAST_STEPS, _PAIR_LANDMARKS = 20, 300, 100


def landmark(inputs: MethodInputs, n_landmarks: int = 1000) -> Features:
    critic, landmarks = inputs.embedding.critic_, inputs.embedding.landmarks_
    return unit_odds(critic, inputs.documents, critic.encode(landmarks[:n_landmarks]))


def direct(inputs: MethodInputs) -> Features:
    return inputs.embedding.critic_.encode(inputs.documents).cpu().numpy()


def pair(inputs: MethodInputs) -> Features:
    """log ĝ of the critic in Hsu's talk. Its odds are heavy-tailed, and probe worse.

    It has three ReLU layers of 300, batch norm and dropout 0.1, and is trained by RMSProp for 20 epochs, on halves that
    are thinned to independent lengths.
    """
    docs, rng, device = inputs.train, stream(inputs.seed, "pair"), inputs.device
    with own_torch_state(inputs.seed_for("pair"), device):
        trainer = PairTrainer(docs, _PAIR_EPOCHS, rng, device, _PAIR_LEAST_STEPS)
        list(with_progress(trainer.run(), trainer.epochs, "pair"))
    landmarks = docs[np.resize(rng.permutation(docs.shape[0]), _PAIR_LANDMARKS)]
    return trainer.critic().log_odds(inputs.documents, landmarks)


# The baselines' features. Their settings were chosen on held-out training articles of AG News.

_SVD_RANK = 300
_LDA_TOPICS, _LDA_BATCH, _LDA_PASSES, _LDA_LEAST_DOCUMENTS = 20, 8192, 5, 40_000  # a small corpus gets more passes
_COMMON_SHARE, _MOST_COMMON_WORDS = 0.05, 0.01
_WORD2VEC_SAMPLE, _WORD2VEC_EPOCHS, _WORD2VEC_LEAST_TOKENS = 1e-4, 10, 10**7
_MOST_EPOCHS = 50


def bow(inputs: MethodInputs) -> Features:
    return normalize(inputs.documents.sqrt())


def tfidf(inputs: MethodInputs) -> Features:
    return inputs.tfidf.transform(inputs.documents)


def svd(inputs: MethodInputs) -> Features:
    weighted = inputs.tfidf.transform(inputs.train)
    model = TruncatedSVD(min(_SVD_RANK, min(weighted.shape) - 1), random_state=inputs.seed_for("svd"))
    return normalize(model.fit(weighted).transform(tfidf(inputs))).astype(np.float32)


def lda(inputs: MethodInputs) -> Features:
    """Topic proportions. The commonest words are left out, as a stop list would do."""
    docs, rng = inputs.train, stream(inputs.seed, "lda")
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
        random_state=inputs.seed_for("lda"),
    )
    passes = int(np.clip(_LDA_LEAST_DOCUMENTS // n_docs, _LDA_PASSES, _MOST_EPOCHS))
    for _ in with_progress(range(passes), passes, "lda"):
        model.partial_fit(docs[rng.permutation(n_docs)][:, kept])
    return model.transform(inputs.documents[:, kept])


def word2vec(inputs: MethodInputs) -> Features:
    """Skip-gram vectors, summed with TF-IDF weights. With more than one thread, gensim is not repeatable."""
    from gensim.models import Word2Vec
    from gensim.models.callbacks import CallbackAny2Vec

    sentences = inputs.sentences()
    epochs = max(_WORD2VEC_EPOCHS, min(_MOST_EPOCHS, math.ceil(_WORD2VEC_LEAST_TOKENS / sum(map(len, sentences)))))
    # The threshold is a share of the corpus, and would thin every word of a small vocabulary to nothing.
    sample, seed = max(_WORD2VEC_SAMPLE, 1 / len(inputs.vocabulary)), inputs.seed_for("word2vec")
    settings = {"vector_size": 100, "window": 15, "sg": 1, "min_count": 1, "epochs": epochs, "sample": sample}
    with progress_steps(epochs, most_lines=10) as step:
        report = CallbackAny2Vec()
        report.on_epoch_end = lambda _: step("word2vec: training")
        model = Word2Vec(sentences, **settings, workers=n_threads(), seed=seed, callbacks=[report])
    return normalize(tfidf(inputs) @ model.wv[list(inputs.vocabulary)]).astype(np.float32)


FEATURES: dict[str, Callable[[MethodInputs], Features]] = {
    "landmark": landmark,
    "landmark-100": partial(landmark, n_landmarks=100),
    "direct": direct,
    "pair": pair,
    "word2vec": word2vec,
    "lda": lda,
    "svd": svd,
    "tfidf": tfidf,
    "bow": bow,
}


# The probe that every method gets: l2 multinomial logistic regression, its strength by 3-fold cross-validation.


_FOLDS = 3
_INVERSE_STRENGTHS = 4.0 ** np.arange(-2, 7)
_PATIENCE = 2
_SKLEARN_VERSION = tuple(map(int, sklearn.__version__.split(".")[:2]))
# Before 1.9, scikit-learn's newton-cg can raise on float32, which is otherwise the quicker.
_TAKES_FLOAT32 = _SKLEARN_VERSION >= (1, 9)


def probe_classes(labelled: Features, labels: Ints, test: Features) -> Ints:
    """Fit the probe to the labelled rows, and predict the classes of the test rows. It learns nothing from those."""
    labelled, test = _rescaled(labelled if _TAKES_FLOAT32 else labelled.astype(np.float64), test)
    with warnings.catch_warnings():
        # In float32 the line search can stall at the optimum; and few labels look like a regression to scikit-learn.
        warnings.filterwarnings("ignore", message=".*(line search|Line Search|Rounding errors|unique classes)")
        model = _logistic_regression().set_params(**_penalty(_cross_validate(labelled, labels))).fit(labelled, labels)
    return np.asarray(model.predict(test))


def _logistic_regression() -> Any:
    return LogisticRegression(solver="newton-cg", tol=3e-5, warm_start=True)


def _penalty(inverse_strength: float) -> dict[str, float]:
    # scikit-learn 1.10 deprecates C for its inverse, with a warning at every fit.
    return {"alpha": 1 / inverse_strength} if _SKLEARN_VERSION >= (1, 10) else {"C": inverse_strength}


def _rescaled(labelled: Features, test: Features) -> tuple[Features, Features]:
    """One scale for all columns, so that one grid of strengths suits every method and keeps its geometry."""
    if sparse.issparse(labelled):
        seen = np.union1d(labelled.indices, [0])  # the other columns would get no weight
        labelled, test = labelled[:, seen].astype(np.float64), test[:, seen]
        variance = labelled.power(2).sum() / labelled.shape[0] - np.square(labelled.mean(axis=0)).sum()
    else:
        centre = labelled.mean(axis=0)
        labelled, test = labelled - centre, test - centre
        variance = np.square(labelled).sum() / len(labelled)
    scale = float(variance) ** -0.5 if variance > 0 else 1.0
    return labelled * scale, test * scale


def _cross_validate(features: Features, labels: Ints) -> float:
    """The best inverse strength C. The penalty is weakened until the held-out loss has stopped falling."""
    fold_of = np.argsort(np.argsort(labels, kind="stable")) % _FOLDS
    folds = []
    for fold in range(_FOLDS):
        fitted = np.flatnonzero(fold_of != fold)
        held_out = np.flatnonzero((fold_of == fold) & np.isin(labels, labels[fitted]))
        if len(held_out) and len(set(labels[fitted])) > 1:
            folds.append((_logistic_regression(), fitted, held_out))
    if not folds:
        return 1.0
    losses: list[float] = []
    for inverse_strength in _INVERSE_STRENGTHS:
        scored = []
        for model, fitted, held_out in folds:
            model.set_params(**_penalty(inverse_strength)).fit(features[fitted], labels[fitted])
            scores = model.decision_function(features[held_out])
            scores = np.c_[np.zeros(len(scores)), scores] if scores.ndim == 1 else scores
            scored.append((scores, np.searchsorted(model.classes_, labels[held_out])))
        losses.append(_calibrated_loss(scored))
        if len(losses) - 1 - np.argmin(losses) >= _PATIENCE:
            break
    return float(_INVERSE_STRENGTHS[np.argmin(losses)])


def _calibrated_loss(scored: list[tuple[Floats, Ints]]) -> float:
    """Log loss at the best temperature: like accuracy it ignores the scores' scale, and it is far less noisy."""

    def loss(log_scale: float) -> float:
        return -sum(float(log_softmax(s * np.exp(log_scale), axis=1)[np.arange(len(y)), y].sum()) for s, y in scored)

    return float(minimize_scalar(loss, bounds=(-3, 5), method="bounded", options={"xatol": 0.02}).fun)
