"""What `roost check` finds of one job or stack."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Literal

from roost.model.problem import Problem

Kind = Literal["job", "stack"]


class Verdict(StrEnum):
    RUNS = "runs"
    DIFFERS = "differs"
    NEEDS_SETUP = "needs-setup"
    NEEDS_CHANGE = "needs-change"


@dataclass(frozen=True)
class Checked:
    kind: Kind
    files: tuple[Path, ...]
    """More than one for a Compose file with its override."""
    changes: tuple[Problem, ...] = ()
    needs: tuple[Problem, ...] = ()
    """What a new cluster of nodes with no flags lacks."""
    differences: tuple[Problem, ...] = ()
    notes: tuple[Problem, ...] = ()
    """What is the same in Compose and may yet surprise, such as a variable that is not set."""
    parts: tuple[Path, ...] = ()
    """The files that it includes or extends."""

    @property
    def verdict(self) -> Verdict:
        if self.changes:
            return Verdict.NEEDS_CHANGE
        if self.needs:
            return Verdict.NEEDS_SETUP
        return Verdict.DIFFERS if self.differences else Verdict.RUNS
