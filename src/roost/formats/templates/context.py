"""What one rendering can reach: its surroundings and a budget of work; and how it can fail."""

from dataclasses import dataclass, field
from random import Random
from typing import Any, Literal, Protocol

_MOST_STEPS = 1_000_000


class TemplateError(Exception):
    """A mistake in a template or its data. `line` is 0 until the place is known."""

    def __init__(self, message: str, line: int = 0) -> None:
        super().__init__(message)
        self.message, self.line = message, line

    def __str__(self) -> str:
        return f"line {self.line}: {self.message}" if self.line else self.message


@dataclass(frozen=True, order=True)
class Query:
    """Something to ask the server, in the job's namespace."""

    kind: Literal["var", "vars", "service", "services"]
    name: str = ""


class Missing(Exception):
    """Ends a rendering that needs data which does not exist yet. Its text says which."""


class Surroundings(Protocol):
    """A method may raise `Missing` or `TemplateError`."""

    @property
    def namespace(self) -> str: ...

    @property
    def own_paths(self) -> tuple[str, ...]:
        """The variables that the task may read, the most specific first."""

    def ask(self, query: Query) -> Any:
        """The answer in the HTTP API's JSON, or None if there is no such thing."""

    def env(self, name: str) -> str | None: ...

    def read_file(self, path: str) -> str: ...

    def now_ns(self) -> int: ...

    def randomness(self) -> Random:
        """Fit for secrets."""


@dataclass
class Context:
    surroundings: Surroundings
    scratch: dict[str, Any] = field(default_factory=dict)
    steps: int = 0

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > _MOST_STEPS:
            raise TemplateError(f"the template takes more than {_MOST_STEPS:,} steps")
