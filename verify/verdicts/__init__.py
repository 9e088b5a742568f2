"""From two sides and their errors to a verdict."""

from verify.verdicts.results import Part, Result, Verdict
