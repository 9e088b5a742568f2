"""An embedding of whole documents in one step: learn the odds ratio, draw landmarks, and score against them."""

from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import track
from scipy import sparse
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from torch.nn.functional import normalize

from contrastive import conventions, storage
from contrastive.conventions import CountTransformer, RandomStateLike, check_flag, column_names, generator_of
from contrastive.networks import check_device, own_torch_state
from contrastive.text import DEFAULT_LANDMARKS, MAX_TEXT_LANDMARKS
from contrastive.text.critics import CosineCritic, CosineTrainer
from topicsim.data import Counts, CountsLike, check_counts, check_integer, chunks

_SCORES_AT_ONCE = 2**21
_MOST_CODE_ENTRIES = 4096 * MAX_TEXT_LANDMARKS
_PROGRESS_LINES = 10
_MIN_DOCUMENT_FREQUENCY = 5  # of a landmark word. A rarer word's vector can be the encoding of a whole document
_SMALL_CORPUS = 500
_HERDING_SAMPLE = 4000  # how many words herding chooses among, and how many documents it matches


@dataclass(eq=False, repr=False)
class ContrastiveEmbedding(CountTransformer):
    """Embeds a document x as (ĝ(x, l_1), …, ĝ(x, l_M)), scaled to length 1. It uses no labels.

    Parameters
    ----------
    n_landmarks : int
        M, at most 100,000. Landmarks are single words, or training documents if the corpus is tiny.
    width : int
        The size of the critic's word vectors.
    epochs : int, optional
        Passes over the documents. By default 30, or more on a small corpus.
    device : str or torch.device
        Where to train and score: "cpu", "cuda" or "cuda:N".
    random_state : int, RandomState or Generator, optional
        A seed, or a generator to draw one from.
    verbose : bool
        Whether to show progress on standard error.

    Attributes
    ----------
    critic_ : CosineCritic
        The learned critic, with `log_odds(x, z)`.
    landmarks_ : sparse array of shape (n_landmarks, n_features_in_)
        The landmarks' word counts.
    n_features_in_ : int
        The size of the vocabulary.
    feature_names_in_ : array of str
        Its words, if it was fitted on a data frame. Later data frames must have them in that order.

    Examples
    --------
    >>> counts = [[2, 1, 0, 0], [0, 0, 1, 3]] * 10
    >>> ContrastiveEmbedding(n_landmarks=4, width=8, epochs=2, random_state=0).fit_transform(counts).shape
    (20, 4)
    """

    n_landmarks: int = DEFAULT_LANDMARKS
    _: KW_ONLY
    width: int = 256
    epochs: int | None = None
    device: str | torch.device = "cpu"
    random_state: RandomStateLike = None
    verbose: bool = False

    def fit(self, x: CountsLike, y: object = None) -> Self:
        """Train the critic, and choose the landmarks.

        Parameters
        ----------
        x : array, sparse matrix or data frame of shape (n_docs, vocab_size)
            The word counts of whole documents.
        y : ignored

        Returns
        -------
        self
        """
        width, device = check_integer(self.width, "width", minimum=1), check_device(self.device)
        docs, n_landmarks = check_counts(x), check_integer(self.n_landmarks, "n_landmarks", minimum=1)
        _check_size(n_landmarks, width)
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
        """Embed documents.

        Parameters
        ----------
        x : array, sparse matrix or data frame of shape (n_docs, n_features_in_)
            Word counts.

        Returns
        -------
        float32 array of shape (n_docs, n_landmarks)
            Rows of length 1. A document with no known word gets equal entries.
        """
        docs = self._check(x, "x")
        return unit_odds(self.critic_, docs, self._landmark_codes)

    @own_torch_state()
    def save(self, file: storage.File, *, allow_documents: bool = False) -> None:
        """Write the settings, the critic and the landmarks to one file.

        Parameters
        ----------
        file : path or open binary file
            Where to write. No suffix is added.
        allow_documents : bool
            Whether to save landmarks that are documents, which anyone could read from the file. Otherwise they are
            refused with a ValueError.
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
        storage.write(file, "embedding", header, states)

    @classmethod
    @own_torch_state()
    def load(cls, file: storage.File, *, device: str | torch.device = "cpu") -> Self:
        """Read what `save` wrote. No code is run from the file.

        Parameters
        ----------
        file : path or open binary file
        device : str or torch.device
            Where the loaded embedding computes.

        Returns
        -------
        ContrastiveEmbedding
            A fitted embedding.
        """
        target = check_device(device)
        with storage.read(file, "embedding") as (header, states):
            vectors = states["weights"]["vectors"].to(target, torch.float32)
            critic = CosineCritic(vectors, float(header["sharpness"]), float(header["bias"]))
            if vectors.ndim != 2 or not (vectors.sum() + critic.sharpness + critic.bias).isfinite():
                raise ValueError("its weights are not a matrix of finite numbers")
            landmarks = storage.unpack(states["landmarks"], "landmarks", len(vectors))
            _check_size(landmarks.shape[0], vectors.shape[1])
            loaded = cls(**header["settings"] | {"device": device})
            return loaded._adopt(critic, landmarks)._with_columns(header.get("columns"))

    def _adopt(self, critic: CosineCritic, landmarks: Counts) -> Self:
        self.critic_, self.landmarks_, self._landmark_codes = critic, landmarks, critic.encode(landmarks)
        self._n_features_out, self.n_features_in_ = landmarks.shape
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _check_size(n_landmarks: int, width: int) -> None:
    """The landmarks' codes are held in memory, and can be far larger than the file that they are computed from."""
    if n_landmarks > (most := min(MAX_TEXT_LANDMARKS, _MOST_CODE_ENTRIES // max(width, 1))):
        raise ValueError(f"too many landmarks: the limit is {most:,} at a width of {width:,}")


@own_torch_state()
def draw_landmarks(critic: CosineCritic, docs: Counts, n_landmarks: int, rng: np.random.Generator) -> Counts:
    """Landmarks of one word each, chosen among the words that several documents share.

    Unlike documents, such landmarks do not reveal which words occur together. A tiny corpus has too few shared words,
    and gets random documents of its own. With the same seed, a longer list of landmarks starts with the shorter one.
    """
    docs = docs[np.diff(docs.indptr) > 1]  # those that train the critic
    n_docs, vocab_size = docs.shape
    frequency = np.bincount(docs.indices, minlength=vocab_size)
    shared = np.flatnonzero(frequency >= _MIN_DOCUMENT_FREQUENCY)
    rows = rng.permutation(n_docs)
    if not len(shared) or (n_docs < _SMALL_CORPUS and 2 * len(shared) < np.count_nonzero(frequency)):
        return docs[np.resize(rows, n_landmarks)]
    words = sparse.eye_array(vocab_size, dtype=np.int64, format="csr")[rng.permutation(shared)]
    word_codes, doc_codes = critic.encode(words[:_HERDING_SAMPLE]), critic.encode(docs[rows[:_HERDING_SAMPLE]])
    best = _herd(critic, word_codes, doc_codes, n_landmarks)
    return words[np.resize([*best, *range(_HERDING_SAMPLE, len(shared))], n_landmarks)]


def _herd(critic: CosineCritic, word_codes: torch.Tensor, doc_codes: torch.Tensor, n_words: int) -> list[int]:
    """Kernel herding: each next word has the highest mean odds against the documents, less those against the chosen.

    So the words spread over the topics as the documents do. Random words classify worse, above all when few.
    """
    wanted = critic.scores(word_codes, doc_codes).exp_().mean(dim=1)
    covered, chosen = torch.zeros_like(wanted), []
    for step in range(1, min(n_words, len(wanted)) + 1):
        chosen.append(word := int((wanted - covered / step).argmax()))
        wanted[word] = -torch.inf
        covered += critic.scores(word_codes, word_codes[word : word + 1]).exp_()[:, 0]
    return chosen


def are_documents(landmarks: Counts) -> bool:
    """Whether any landmark has two different words, and so could reveal a training document."""
    return bool((np.diff(landmarks.indptr) > 1).any())


@own_torch_state()
def unit_odds(critic: CosineCritic, docs: Counts, landmark_codes: torch.Tensor) -> NDArray[np.float32]:
    """Each document's odds against the landmarks, scaled to length 1."""
    features = conventions.empty_scores(docs.shape[0], len(landmark_codes), np.float32)
    for rows in chunks(len(features), _SCORES_AT_ONCE // max(landmark_codes.shape)):
        odds = critic.scores(critic.encode(docs[rows]), landmark_codes).exp_()
        features[rows] = normalize(odds, dim=1).cpu().numpy()
    return features
