"""The claims and their settings in plain words."""

import inspect
import textwrap

from verify.claims import CLAIMS, IN_WORDS, in_catalogue
from verify.core.claim import Claim

# A setting's name means the same in every claim that has it.
SETTINGS = {
    "alpha": "the parameter of the Dirichlet prior",
    "delta": "δ, the chance with which a bound may fail",
    "demonstrate": "adds a part that is true of some models only",
    "features": "a function from count vectors to the features that are judged",
    "landmark_length": "the number of words in a landmark",
    "landmark_law": "the law of the landmarks, with an entry for each view z",
    "n_batches": "how many batches of views are sampled",
    "n_docs": "how many documents are sampled",
    "n_draws": "how many times the random choice is drawn",
    "n_hidden": "m, the number of sampled hidden values",
    "n_labels": "the number of labelled documents",
    "n_landmarks": "M, the number of landmarks",
    "n_replicates": "how many times the experiment is repeated",
    "n_rounds": "the number of rounds of labelling",
    "n_topics": "K, the numbers of topics",
    "n_unlabelled": "the number of unlabelled documents",
    "order": "the order of the moments",
    "ranks": "the ranks of the approximations",
    "rate": "whether to check the rate in M too",
    "shift": "the shifted law, with an entry for each view x",
    "stderr": "the standard error, as a share of E[f²], at which costly draws of landmarks stop",
    "strength": "how far g* is perturbed when no critic is given",
    "strengths": "how far g* is perturbed when no critic is given",
    "threshold": "the correlation under which a direction is dropped",
    "tolerance": "how far from normalised a critic may be",
    "training": "train a series of critics, and check those",
}


def in_words(claim: Claim) -> str:
    return IN_WORDS[claim.name] if in_catalogue(claim) else claim.statement


def defaults(claim: Claim) -> dict[str, str]:
    """Each setting as `name=default`."""
    parameters = inspect.signature(claim.run).parameters
    return {name: f"{name}={parameters[name].default!r}" for name in claim.settings}


def settings_line(claim: Claim) -> str:
    return ", ".join(defaults(claim).values()) or "none"


def all_settings() -> str:
    lines = (f"{name}: {settings_line(claim)}" for name, claim in CLAIMS.items())
    return "\n".join(textwrap.fill(line, 96, subsequent_indent="    ") for line in lines)
