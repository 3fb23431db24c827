"""The server's verdict on a rollout that is over, and the exit status that goes with it."""

from collections.abc import Iterable
from dataclasses import dataclass

from roost.cli.command import Outcome
from roost.cli.output import Json

_WORST_FIRST = (Outcome.FAILED, Outcome.UNPLACED, Outcome.HELD, Outcome.SUCCEEDED)


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    sentence: str
    blames: str = ""
    is_unfinished: bool = False  # It runs once, and its result is still to come.

    @classmethod
    def of(cls, status: Json) -> "Verdict":
        outcome = Outcome[status["Outcome"].upper()]
        return cls(outcome, status["Message"], status["Blames"], status["Unfinished"])

    @property
    def blames_dependency(self) -> bool:
        return self.blames == "dependency"


def worst(outcomes: Iterable[Outcome]) -> Outcome:
    return min(outcomes, key=_WORST_FIRST.index, default=Outcome.SUCCEEDED)
