"""The claims and their settings in plain words."""

import inspect
import textwrap

from verify.claims import CLAIMS, in_catalogue
from verify.core.claim import Claim

IN_WORDS = {
    "factorisation": "The embedding is a linear function of the posterior over topics.",
    "redundancy": "If the views are redundant, a linear readout is nearly optimal.",
    "error-transform": "A learned critic adds error in proportion to its excess loss.",
    "consistency": "A model's sampler, probabilities and posteriors agree.",
    "landmarks-printed": "The landmark lemma as printed, which fails only for δ > ½.",
    "landmarks": "Random landmarks very likely add an error of order 1/M.",
    "learned-landmarks": "So do the landmarks of a learned critic, if its loss is small.",
    "moments": "Posterior moments of low order are linear in the embedding.",
    "anchors": "Landmarks made of anchor words give posterior moments directly.",
    "conditioning": "With anchor words, the posterior can be read out stably.",
    "concentration-printed": "A rate for random landmarks that fails for a rare topic.",
    "concentration": "With anchor words, enough random landmarks are well conditioned.",
    "posterior-error": "A good critic's embedding recovers the posterior over topics.",
    "direct": "The tower of a good two-tower critic is an embedding too.",
    "sampled-hidden": "Sampling m hidden values gives the odds with an error of order 1/m.",
    "hidden-moment": "The squared odds are at most their second moment over θ.",
    "topic-example": "With K sparse topics, about K² landmarks are enough.",
    "topic-example-direct": "With K sparse topics, about K² hidden values are enough.",
    "gaussian-example": "The formulas for the variances of Gaussian views are right.",
    "information-printed": "Conditional mutual information bounds ε, with the constant ½.",
    "information": "Conditional mutual information bounds ε, with the constant 2.",
    "transfer": "The landmark bound survives a shift in the law of the documents.",
    "landmark-law-printed": "Landmarks drawn like the documents are nearly the best.",
    "landmark-law": "The best law to draw landmarks from has a closed form.",
    "spectral": "The spectral loss finds the best low-rank fit to the odds.",
    "normalisation": "The true odds average to 1, and a good critic's nearly do.",
    "cca": "Dropping directions that the views barely share costs little.",
    "co-training": "Two classifiers gain by labelling documents for each other.",
    "latent-class": "A low triplet loss gives a low loss for the class-mean classifier.",
}

# A setting's name means the same in every claim that has it.
SETTINGS = {
    "alpha": "the parameter of the Dirichlet prior",
    "delta": "δ, the chance with which a bound may fail",
    "demonstrate": "adds a part that is true of some models only",
    "features": "a function from count vectors to the features that are judged",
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
