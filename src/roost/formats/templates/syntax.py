"""A parsed template."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Literal:
    value: Any


@dataclass(frozen=True)
class Variable:
    """`$name`, `$`, or "." for the current value."""

    name: str


@dataclass(frozen=True)
class Function:
    name: str
    line: int


@dataclass(frozen=True)
class Field:
    of: "Operand"
    name: str


@dataclass(frozen=True)
class Command:
    head: "Operand"
    arguments: tuple["Operand", ...]
    line: int


@dataclass(frozen=True)
class Pipeline:
    commands: tuple[Command, ...]
    variables: tuple[str, ...]
    declares: bool  # With `:=`, where `=` assigns.
    line: int


Operand = Literal | Variable | Function | Field | Pipeline


@dataclass(frozen=True)
class Text:
    text: str
    line: int


@dataclass(frozen=True)
class Control:
    """`if`, `with` or `range`. `else if` and `else with` add branches."""

    branches: tuple["Branch", ...]
    otherwise: "Body"
    line: int


@dataclass(frozen=True)
class Branch:
    keyword: str
    pipeline: Pipeline
    body: "Body"


@dataclass(frozen=True)
class Jump:
    keyword: str
    line: int


@dataclass(frozen=True)
class Include:
    name: str
    pipeline: Pipeline | None
    line: int


Statement = Text | Pipeline | Control | Jump | Include
Body = tuple[Statement, ...]


@dataclass(frozen=True)
class Program:
    body: Body
    definitions: dict[str, Body]
    functions: tuple[Function, ...]  # Every mention of one.
