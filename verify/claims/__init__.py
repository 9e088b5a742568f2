"""The catalogue of claims. A module in one of the folders defines a claim, and a line of `IN_WORDS` lists it.

`CLAIMS` is a read-only mapping from each claim's name to its `Claim`, which has a `statement`, a `source`,
`assumptions`, `settings` and false `twins`.

>>> CLAIMS["information-printed"].repaired_by
'information'
"""

from collections.abc import Iterator, Mapping
from importlib import import_module
from pkgutil import iter_modules
from types import MappingProxyType

from verify.core.claim import Claim

# Each claim's name and a summary in plain words, in the order in which claims are listed and run.
IN_WORDS = {
    "factorisation": "The embedding is a linear function of the posterior over topics.",
    "redundancy": "If the views are redundant, a linear readout is nearly optimal.",
    "short-landmarks": "Landmarks of a word or two reach the least risk, even under LDA.",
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


def _defined_claims() -> Iterator[Claim]:
    for folder in ("central", "alt2021", "jmlr2021", "related", "sanity"):
        package = import_module(f"{__name__}.{folder}")
        for module in iter_modules(package.__path__, f"{package.__name__}."):
            yield from (value for value in vars(import_module(module.name)).values() if isinstance(value, Claim))


CLAIMS: Mapping[str, Claim] = MappingProxyType(
    {claim.name: claim for claim in sorted(_defined_claims(), key=lambda claim: list(IN_WORDS).index(claim.name))}
)


def in_catalogue(claim: Claim) -> bool:
    return CLAIMS.get(claim.name) is claim


def in_words(claim: Claim) -> str:
    return IN_WORDS[claim.name] if in_catalogue(claim) else claim.statement
