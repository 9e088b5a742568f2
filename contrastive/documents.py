"""An embedding of whole documents in one step: learn the odds ratio, draw landmarks, and score against them."""

from os import PathLike
from typing import IO, Self

import numpy as np
import torch
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import track
from scipy import sparse
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from torch.nn.functional import normalize

from contrastive import storage
from contrastive.architectures import check_device, check_flag
from contrastive.conventions import CountTransformer, RandomStateLike, column_names, generator_of
from contrastive.cosine import CosineCritic, CosineTrainer
from contrastive.torch_state import own_torch_state
from topicsim.data import Counts, CountsLike, check_counts, check_integer, chunks

_SCORES_AT_ONCE = 2**21
_PROGRESS_LINES = 10
_MOST_LANDMARKS = 100_000
_SHARED_BY = 5  # the vector of a word in fewer documents can be the encoding of one of them
_SMALL_CORPUS = 500
_HERDED = 4000  # the words to choose among, and the documents to match


class ContrastiveEmbedding(CountTransformer):
    """Embeds a document x as (ĝ(x, l_1), …, ĝ(x, l_M)), scaled to length 1. It uses no labels.

    Parameters
    ----------
    n_landmarks : M. Landmarks are single words, or training documents on a tiny corpus. See `draw_landmarks`.
    width : the size of the critic's word vectors.
    epochs : passes over the documents. None takes 30, or more on a small corpus.
    device, verbose : where to compute, and whether to show progress.
    random_state : a seed, or a NumPy RandomState or Generator to draw one from.

    Attributes
    ----------
    critic_ : the learned critic, with `log_odds(x, z)`.
    landmarks_ : their counts, (n_landmarks, n_features_in_).
    n_features_in_ : the size of the vocabulary.
    feature_names_in_ : its words, if it was fitted on a data frame. Later data frames must have them in that order.
    """

    def __init__(
        self,
        n_landmarks: int = 1000,
        *,
        width: int = 256,
        epochs: int | None = None,
        device: str | torch.device = "cpu",
        random_state: RandomStateLike = None,
        verbose: bool = False,
    ) -> None:
        self.n_landmarks = n_landmarks
        self.width = width
        self.epochs = epochs
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, x: CountsLike, y: object = None) -> Self:
        """Train on a count matrix. `y` is ignored."""
        width, device = check_integer(self.width, "width", minimum=1), check_device(self.device)
        docs, n_landmarks = check_counts(x), check_integer(self.n_landmarks, "n_landmarks", minimum=1)
        if n_landmarks > _MOST_LANDMARKS:
            raise ValueError(f"too many landmarks: the limit is {_MOST_LANDMARKS:,}")
        epochs = None if self.epochs is None else check_integer(self.epochs, "epochs")
        training, drawing = generator_of(self.random_state).spawn(2)
        trainer, console = CosineTrainer(docs, width, epochs, training, device), Console(stderr=True, highlight=False)
        bar = self.verbose and console.is_terminal
        for epoch in track(trainer.run(), "training", trainer.epochs, console=console, transient=True, disable=not bar):
            if self.verbose and not bar and epoch % max(1, trainer.epochs // _PROGRESS_LINES) == 0:
                console.print(f"training: epoch {epoch} of {trainer.epochs}")
        critic = trainer.critic()
        return self._adopt(critic, draw_landmarks(critic, docs, n_landmarks, drawing))._with_columns(column_names(x))

    def transform(self, x: CountsLike) -> NDArray[np.float32]:
        """The (n_docs, n_landmarks) embedding. A document with no known word gets equal entries."""
        docs = self._check(x, "x")
        return unit_odds(self.critic_, docs, self._landmark_codes)

    @own_torch_state()
    def save(self, file: str | PathLike[str] | IO[bytes], *, allow_documents: bool = False) -> None:
        """Write the settings, the critic and the landmarks to exactly this path, or to an open binary file.

        Landmarks that are documents are refused unless `allow_documents`, since anyone could read them from the file.
        """
        check_is_fitted(self)
        if not check_flag(allow_documents, "allow_documents") and are_documents(self.landmarks_):
            raise ValueError(
                "the landmarks are documents, as they are after training on a tiny corpus or in an earlier release, "
                "and could be read from the file: train on more documents, or pass allow_documents=True"
            )
        header = {
            "settings": self._stored_settings(),
            "columns": self._columns,
            "sharpness": self.critic_.sharpness,
            "bias": self.critic_.bias,
        }
        states = {"weights": {"vectors": self.critic_.vectors.cpu()}, "landmarks": storage.pack(self.landmarks_)}
        storage.write(file, header, states, "embedding")

    @classmethod
    @own_torch_state()
    def load(cls, file: str | PathLike[str] | IO[bytes], *, device: str | torch.device = "cpu") -> Self:
        """Read what `save` wrote. No code is run from the file."""
        target = check_device(device)
        header, states = storage.read(file, "embedding")
        try:
            vectors = states["weights"]["vectors"].to(target, torch.float32)
            critic = CosineCritic(vectors, float(header["sharpness"]), float(header["bias"]))
            if vectors.ndim != 2 or not (vectors.sum() + critic.sharpness + critic.bias).isfinite():
                raise ValueError("its weights are not a matrix of finite numbers")
            landmarks = storage.unpack(states["landmarks"], "landmarks", len(vectors))
            loaded = cls(**header["settings"] | {"device": device})
            return loaded._adopt(critic, landmarks)._with_columns(header.get("columns"))
        except (KeyError, RuntimeError, TypeError, ValueError) as error:
            raise ValueError(f"{storage.name_of(file)} cannot be loaded: {error}") from error

    def _adopt(self, critic: CosineCritic, landmarks: Counts) -> Self:
        self.critic_, self.landmarks_, self._landmark_codes = critic, landmarks, critic.encode(landmarks)
        self._n_features_out, self.n_features_in_ = landmarks.shape
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


@own_torch_state()
def draw_landmarks(critic: CosineCritic, docs: Counts, n_landmarks: int, rng: np.random.Generator) -> Counts:
    """One-word documents, of words that several documents share. More landmarks from the same seed extend fewer.

    Unlike blends of documents, they do not list words that occur together. A tiny corpus has too few such words, and
    gets random documents of its own.
    """
    docs = docs[np.diff(docs.indptr) > 1]  # those that train the critic
    n_docs, vocab_size = docs.shape
    frequency = np.bincount(docs.indices, minlength=vocab_size)
    shared = np.flatnonzero(frequency >= _SHARED_BY)
    rows = rng.permutation(n_docs)
    if not len(shared) or (n_docs < _SMALL_CORPUS and 2 * len(shared) < np.count_nonzero(frequency)):
        return docs[np.resize(rows, n_landmarks)]
    words = sparse.eye_array(vocab_size, dtype=np.int64, format="csr")[rng.permutation(shared)]
    best = _herd(critic, critic.encode(words[:_HERDED]), critic.encode(docs[rows[:_HERDED]]), n_landmarks)
    return words[np.resize([*best, *range(_HERDED, len(shared))], n_landmarks)]


def _herd(critic: CosineCritic, word_codes: torch.Tensor, doc_codes: torch.Tensor, most: int) -> list[int]:
    """Kernel herding: each next word has the highest mean odds against the documents, less those against the chosen.

    So the words spread over the topics as the documents do. Random words classify worse, most of all when few.
    """
    wanted = critic.scores(word_codes, doc_codes).exp_().mean(dim=1)
    covered, chosen = torch.zeros_like(wanted), []
    for step in range(1, min(most, len(wanted)) + 1):
        chosen.append(word := int((wanted - covered / step).argmax()))
        wanted[word] = -torch.inf
        covered += critic.scores(word_codes, word_codes[word : word + 1]).exp_()[:, 0]
    return chosen


def are_documents(landmarks: Counts) -> bool:
    """Whether any landmark shows words together."""
    return bool((np.diff(landmarks.indptr) > 1).any())


@own_torch_state()
def unit_odds(critic: CosineCritic, docs: Counts, landmark_codes: torch.Tensor) -> NDArray[np.float32]:
    """Each document's odds against the landmarks, scaled to length 1."""
    features = np.empty((docs.shape[0], len(landmark_codes)), dtype=np.float32)
    for rows in chunks(len(features), _SCORES_AT_ONCE // max(landmark_codes.shape)):
        odds = critic.scores(critic.encode(docs[rows]), landmark_codes).exp_()
        features[rows] = normalize(odds, dim=1).cpu().numpy()
    return features
