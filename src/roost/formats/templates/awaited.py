"""The variables and keys without which a template does not render, found without rendering it.

A rendering stops at the first that is missing, so it could name only that one.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from roost.formats.templates import syntax

Kind = Literal["variable", "variables", "key", "keys"]

WAITING_FUNCTIONS: dict[str, Kind] = {
    "nomadVar": "variable",
    "nomadVarListSafe": "variables",
    "key": "key",
    "safeLs": "keys",
    "safeTree": "keys",
}
# A branch that one of these opens reads what has just been found to exist.
_GUARDS = frozenset({"nomadVarExists", "nomadVarList", "keyExists", "ls", "tree"})


class Awaited(NamedTuple):
    kind: Kind
    name: str | None  # None if the template works it out. For several, what their names start with.
    line: int


def awaited(program: syntax.Program) -> Iterator[Awaited]:
    for body in (program.body, *program.definitions.values()):
        for pipeline in _unguarded(body):
            for function, argument, line in _calls(pipeline):
                if function in WAITING_FUNCTIONS:
                    yield Awaited(WAITING_FUNCTIONS[function], argument, line)


def _unguarded(body: syntax.Body) -> Iterator[syntax.Pipeline]:
    for statement in body:
        match statement:
            case syntax.Pipeline():
                yield statement
            case syntax.Include(pipeline=syntax.Pipeline() as pipeline):
                yield pipeline
            case syntax.Control():
                for branch in statement.branches:
                    yield branch.pipeline
                    if _GUARDS.isdisjoint(function for function, *_ in _calls(branch.pipeline)):
                        yield from _unguarded(branch.body)
                yield from _unguarded(statement.otherwise)


def _calls(operand: syntax.Operand) -> Iterator[tuple[str, str | None, int]]:
    """Each function that is called, its last argument if that is written out, and its line."""
    if isinstance(operand, syntax.Field):
        yield from _calls(operand.of)
    elif isinstance(operand, syntax.Pipeline):
        piped: tuple[syntax.Operand, ...] = ()
        for command in operand.commands:
            if isinstance(command.head, syntax.Function):
                last = (None, *command.arguments, *piped)[-1]
                written = str(last.value) if isinstance(last, syntax.Literal) else None
                yield command.head.name, written, command.line
            for each in (command.head, *command.arguments):
                yield from _calls(each)
            piped = (command.head,)
