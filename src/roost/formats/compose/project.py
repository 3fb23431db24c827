"""A Compose project as its files describe it, and where each part of it was written."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from roost.model.problem import DocumentPath, InvalidJob, Problem

_LONGEST_NAME = 80


class InvalidProject(InvalidJob):
    """Compose files cannot be read, for all the reasons in `problems`."""

    def __init__(self, problems: Iterable[Problem], unset_variables: Iterable[str] = ()) -> None:
        super().__init__(problems)
        self.unset_variables = tuple(sorted(unset_variables))


@dataclass(frozen=True)
class Place:
    file: str = ""
    line: int = 0
    path: DocumentPath = ()
    """As in the file, which `extends` and short forms make differ from the model's."""

    @property
    def key(self) -> str:
        """Such as `services.web.ports[0]`."""
        parts = (f"[{p}]" if isinstance(p, int) else f".{p[:_LONGEST_NAME]}" for p in self.path)
        return "".join(parts).removeprefix(".")

    def problem(self, complaint: str) -> Problem:
        message = f"{self.key}: {complaint}" if self.path else complaint
        return Problem(message, self.path, self.file, self.line)


@dataclass(frozen=True)
class Project:
    name: str
    folder: Path
    model: dict[str, Any]
    """The long form that `docker compose config` prints, except that `$` is not doubled."""
    environment: Mapping[str, str] = field(default_factory=dict)
    """The variables that the files could use: the caller's, over those of `.env`."""
    warnings: tuple[Problem, ...] = ()
    places: Mapping[DocumentPath, Place] = field(default_factory=dict)
    files: tuple[Path, ...] = ()
    """The Compose files that were read, with those included or extended."""
    unset_variables: tuple[str, ...] = ()
    """Those that have no default either, and read as empty."""

    def place_of(self, path: Iterable[str | int]) -> Place:
        """Where this part of the model was written, or else the nearest part that holds it."""
        steps = tuple(path)
        for length in range(len(steps), -1, -1):
            if place := self.places.get(steps[:length]):
                return place
        return Place(path=steps)
