"""The claims, one to a file."""

from types import MappingProxyType

from verify.claims import error_transform, factorisation, redundancy

CLAIMS = MappingProxyType({c.name: c for c in (factorisation.CLAIM, redundancy.CLAIM, error_transform.CLAIM)})
