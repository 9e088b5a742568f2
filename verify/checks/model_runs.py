"""Claims on a named task, or on the model in a file, which may be the witness of a search."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from topicsim import Table
from topicsim.data import Counts, Floats
from topicsim.logspace import log
from topicsim.parameters import check_array
from topicsim.problems.tasks import task
from verify.checking import check
from verify.checks.tightening import find_bound
from verify.claims import CLAIMS
from verify.core import decision
from verify.core.assumptions import Inapplicable
from verify.core.claim import Claim
from verify.core.result import Part, Result, Verdict
from verify.core.statement import Statement
from verify.problems import model_files
from verify.search.confirmation import Confirmed

_SETTINGS = ("n_landmarks", "delta", "shift", "landmark_law")


class TaskRun:
    notes = ()

    def __init__(self, name: str) -> None:
        self.name, self.subject = name, task(name)

    def default_claims(self) -> list[Claim]:
        return list(CLAIMS.values())

    def check(self, claim: Claim, seed: int, effort: int, false_alarm: float) -> Result:
        return replace(check(claim, self.subject, None, seed, effort=effort, false_alarm=false_alarm), model=self.name)


class ModelRun:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.subject, self.document = model_files.read(path)
        self.witness: dict[str, Any] = self.document.get("witness", {})
        unlabelled = "topics" in self.document and "label" not in self.document
        self.notes = [f"{path}: {model_files.DEFAULT_LABEL}"] * unlabelled
        if unlabelled and self.witness:
            raise ValueError(f"{path}: label is missing, and a witness needs one")

    def default_claims(self) -> list[Claim]:
        """Every claim or, for a witness, the one that it was found for and its repair."""
        if not self.witness:
            return list(CLAIMS.values())
        if (claim := CLAIMS.get(self.witness["claim"])) is None:
            # A file names a claim, but never makes us import one.
            raise ValueError(
                f"{self.path} is a witness for {self.witness['claim']!r}, which is not in the catalogue: "
                "name your claim, as in 'run module:claim --model FILE'"
            )
        return [claim, *([CLAIMS[claim.repaired_by]] if claim.repaired_by else [])]

    def check(self, claim: Claim, seed: int, effort: int, false_alarm: float) -> Result:
        """A witness lends its settings to any claim, and has its own bound checked exactly as well."""
        own = claim.name == self.witness.get("claim")
        settings = {name: self.witness[name] for name in _SETTINGS if name in self.witness and name in claim.settings}
        exact = [self._exact_part(claim)] if own else []
        critic = None
        if own and claim.takes_critic and "odds_factor" in self.witness and self._bound(claim).lends_critic:
            critic = _TableCritic(full_table(self.subject), self.witness["odds_factor"])
        result = check(claim, self.subject, critic, seed, effort=effort, false_alarm=false_alarm, **settings)
        result = replace(result, model=self.document.get("name", self.path.name), parts=(*exact, *result.parts))
        if own and "constant" in self.witness and exact[0].verdict == Verdict.VIOLATED:
            others_hold = all(part.verdict != Verdict.VIOLATED for part in result.parts[1:])
            if others_hold and self.witness["constant"] < self._bound(claim).constant:
                return replace(result, expected=Verdict.VIOLATED, why="the constant is smaller than the claim's")
        return result

    def _bound(self, claim: Claim) -> Statement:
        return find_bound(claim, self.witness["bound"])

    def _exact_part(self, claim: Claim) -> Part:
        bound, constant = self._bound(claim), self.witness.get("constant")
        rows, columns = full_table(self.subject).joint.shape
        sizes = {"odds_factor": (rows, columns), "shift": (rows,), "landmark_law": (columns,)}
        for name, shape in sizes.items():
            if name in self.witness:
                values = check_array(self.witness[name], f"witness.{name}")
                if values.shape != shape or values.min() < 0 or values.sum() == 0:
                    raise ValueError(f"witness.{name} must have the shape {shape}, and no negative entry")
        sizes = {"features": (rows, 2), "direction": (len(self.document.get("topics", ())),)}
        for name, shape in sizes.items():
            if name in self.witness and check_array(self.witness[name], f"witness.{name}").shape != shape:
                raise ValueError(f"witness.{name} must have the shape {shape}")
        if not any(shape.family == self.document["family"] for shape in bound.shapes):
            raise ValueError(f"witness: {bound.statement!r} is not about the family {self.document['family']!r}")
        try:
            return Confirmed.on(bound, self.document, constant).part(bound.worded(constant))
        except (Inapplicable, ArithmeticError) as reason:
            return decision.not_applicable(bound.worded(constant), "bound", str(reason))


class _TableCritic:
    """g* times a factor in each cell of a table."""

    def __init__(self, table: Table, factor: list[list[float]]) -> None:
        self._scores = table.scores() + log(factor)
        self._rows, self._columns = (
            {tuple(view): index for index, view in enumerate(views.toarray().tolist())}
            for views in (table.x_views, table.z_views)
        )

    def log_odds(self, x: Counts, z: Counts) -> Floats:
        return self._scores_of(x)[:, [self._columns[tuple(view)] for view in z.toarray().tolist()]]

    def transform(self, x: Counts) -> Floats:
        """A direct embedding: the odds against every view Z."""
        return np.exp(self._scores_of(x))

    def _scores_of(self, x: Counts) -> Floats:
        return self._scores[[self._rows[tuple(view)] for view in x.toarray().tolist()]]
