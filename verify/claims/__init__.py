"""The claims, one to a file."""

from collections.abc import Mapping
from importlib import import_module
from types import MappingProxyType

from verify.core.claim import Claim

_MODULES = (
    "central.factorisation",
    "central.redundancy",
    "central.error_transform",
    "consistency",
    "landmarks_printed",
    "landmarks",
    "learned_landmarks",
    "moments",
    "anchors",
    "conditioning",
    "concentration_printed",
    "concentration",
    "posterior_error",
    "direct",
    "sampled_hidden",
    "hidden_moment",
    "topic_example",
    "topic_example_direct",
    "gaussian_example",
    "information_printed",
    "information",
    "transfer",
    "landmark_law_printed",
    "landmark_law",
    "spectral",
    "normalisation",
    "cca",
    "co_training",
    "latent_class",
)

CLAIMS: Mapping[str, Claim] = MappingProxyType(
    {claim.name: claim for claim in (import_module(f"verify.claims.{name}").CLAIM for name in _MODULES)}
)


def in_catalogue(claim: Claim) -> bool:
    return CLAIMS.get(claim.name) is claim
