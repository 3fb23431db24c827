"""A parsed template."""

from typing import Any

from roost.model.record import Record


class Literal(Record, frozen=True):
    value: Any


class Variable(Record, frozen=True):
    """`$name`, `$`, or "." for the current value."""

    name: str


class Function(Record, frozen=True):
    name: str
    line: int


class Field(Record, frozen=True):
    of: "Operand"
    name: str


class Command(Record, frozen=True):
    head: "Operand"
    arguments: tuple["Operand", ...]
    line: int


class Pipeline(Record, frozen=True):
    commands: tuple[Command, ...]
    variables: tuple[str, ...]
    declares: bool  # With `:=`, where `=` assigns.
    line: int


Operand = Literal | Variable | Function | Field | Pipeline


class Text(Record, frozen=True):
    text: str
    line: int


class Control(Record, frozen=True):
    """`if`, `with` or `range`. `else if` and `else with` add branches."""

    branches: tuple["Branch", ...]
    otherwise: "Body"
    line: int


class Branch(Record, frozen=True):
    keyword: str
    pipeline: Pipeline
    body: "Body"


class Jump(Record, frozen=True):
    keyword: str
    line: int


class Include(Record, frozen=True):
    name: str
    pipeline: Pipeline | None
    line: int


Statement = Text | Pipeline | Control | Jump | Include
Body = tuple[Statement, ...]


class Program(Record, frozen=True):
    body: Body
    definitions: dict[str, Body]
    functions: tuple[Function, ...]  # Every mention of one.
