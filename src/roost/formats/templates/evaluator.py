"""Runs a parsed template.

As in Nomad, the value that it starts with is nil, and a key that a map lacks is no error unless
the template is strict.
"""

from collections import ChainMap
from collections.abc import Callable, Iterable
from typing import Any

from roost.formats.templates.calls import call
from roost.formats.templates.context import Context, Surroundings, TemplateError
from roost.formats.templates.functions import FUNCTIONS, why_not
from roost.formats.templates.printing import show
from roost.formats.templates.syntax import (
    Body,
    Branch,
    Control,
    Field,
    Function,
    Include,
    Jump,
    Literal,
    Operand,
    Pipeline,
    Program,
    Statement,
    Text,
    Variable,
)
from roost.formats.templates.values import Item, Items, Struct, kind_of, lookup, require_room, weigh
from roost.model.problem import did_you_mean, quoted

_MOST_INCLUDES = 50
_Scope = ChainMap[str, Any]


def render(program: Program, surroundings: Surroundings, strict: bool = False) -> str:
    """Raises `TemplateError`, or `Missing` from the surroundings."""
    for function in program.functions:
        if reason := why_not(function.name):
            raise TemplateError(reason, function.line)
    try:
        return _Evaluator(program, Context(surroundings), strict).run()
    except RecursionError:
        raise TemplateError("templates and their blocks are nested too deep") from None


class _Evaluator:
    def __init__(self, program: Program, context: Context, strict: bool) -> None:
        self._program, self._context, self._strict = program, context, strict
        self._output: list[str] = []
        self._size = self._includes = 0

    def run(self) -> str:
        self._body(self._program.body, ChainMap(dict.fromkeys(".$")))
        return "".join(self._output)

    def _body(self, body: Body, scope: _Scope) -> Jump | None:
        for statement in body:
            try:
                self._context.spend(1)
                if jump := self._statement(statement, scope):
                    return jump
            except TemplateError as error:
                error.line = error.line or statement.line
                raise
        return None

    def _statement(self, statement: Statement, scope: _Scope) -> Jump | None:
        match statement:
            case Text():
                self._write(statement.text)
            case Pipeline():
                value = self._pipeline(statement, scope)
                if not statement.variables:
                    weigh(value)
                    self._write("<no value>" if value is None else show(value))
            case Control():
                return self._control(statement, scope.new_child())
            case Jump():
                return statement
            case Include():
                value = statement.pipeline and self._pipeline(statement.pipeline, scope)
                self._include(statement.name, value)
        return None

    def _write(self, text: str) -> None:
        self._size += len(text)
        require_room(self._size)
        self._output.append(text)

    def _include(self, name: str, value: Any) -> None:
        definitions = self._program.definitions
        if name not in definitions:
            hint = did_you_mean(name, definitions)
            raise TemplateError(f"no template {quoted(name)} is defined{hint}")
        if self._includes == _MOST_INCLUDES:
            raise TemplateError(f"templates call each other more than {_MOST_INCLUDES} deep")
        self._includes += 1
        self._body(definitions[name], ChainMap(dict.fromkeys(".$", value)))
        self._includes -= 1

    def _execute_template(self, name: str, value: Any = None) -> str:
        start = len(self._output)
        self._include(name, value)
        text = "".join(self._output[start:])
        del self._output[start:]
        self._size -= len(text)
        return text

    def _control(self, control: Control, scope: _Scope) -> Jump | None:
        for branch in control.branches:
            if branch.keyword == "range":
                if self._range(branch, scope):
                    return None
            elif value := self._pipeline(branch.pipeline, scope):
                if branch.keyword == "with":
                    scope["."] = value
                return self._body(branch.body, scope)
        return self._body(control.otherwise, scope)

    def _range(self, branch: Branch, scope: _Scope) -> bool:
        """Whether there was anything to go through."""
        ran = False
        collection = self._pipeline(branch.pipeline, scope)
        if isinstance(collection, dict):
            self._context.spend(len(collection))  # For sorting it.
        for key, value in _entries(collection):
            ran = True
            self._context.spend(1)
            for name, each in zip(reversed(branch.pipeline.variables), (value, key), strict=False):
                _assign(scope, name, each)
            jump = self._body(branch.body, scope.new_child({".": value}))
            if jump and jump.keyword == "break":
                break
        return ran

    def _pipeline(self, pipeline: Pipeline, scope: _Scope) -> Any:
        piped: tuple[Operand, ...] = ()
        for command in pipeline.commands:
            try:
                value = self._evaluate(command.head, scope, command.arguments + piped)
            except TemplateError as error:
                error.line = error.line or command.line
                raise
            piped = (Literal(value),)
        for name in pipeline.variables:
            if pipeline.declares:
                scope[name] = value
            else:
                _assign(scope, name, value)
        return value

    def _evaluate(self, head: Operand, scope: _Scope, operands: tuple[Operand, ...] = ()) -> Any:
        self._context.spend(1)
        arguments = (self._evaluate(operand, scope) for operand in operands)
        match head:
            case Function(name="and" | "or") if operands:
                for value in arguments:
                    if bool(value) == (head.name == "or"):
                        break
                return value
            case Function(name="executeTemplate"):
                return call(head.name, self._execute_template, list(arguments), self._context)
            case Function(name="and" | "or"):
                raise TemplateError(f"{head.name} takes 1 or more arguments")
            case Function():
                return call(head.name, FUNCTIONS[head.name], list(arguments), self._context)
            case Field():
                owner = self._evaluate(head.of, scope)
                if method := _methods(owner).get(head.name):
                    return call(head.name, method, list(arguments), self._context)
                value = self._field(owner, head.name)
            case Literal():
                value = head.value
            case Variable():
                value = scope.get(head.name)
            case Pipeline():
                value = self._pipeline(head, scope)
        if operands:
            raise TemplateError(
                f"a value of type {kind_of(value)} is no function, but has arguments"
            )
        return value

    def _field(self, owner: Any, name: str) -> Any:
        if owner is None or isinstance(owner, dict):
            if self._strict and name not in (owner or {}):
                raise TemplateError(
                    f"there is no key {quoted(name)}{did_you_mean(name, owner or {})}"
                )
            return None if owner is None else lookup(owner, name)
        fields = owner.fields if isinstance(owner, Struct) else {}
        if isinstance(owner, Item):
            fields = {"Key": owner.key, "Value": str(owner), "String": str(owner)}
        if name not in fields:
            hint = did_you_mean(name, [*fields, *_methods(owner)])
            raise TemplateError(
                f"a value of type {kind_of(owner)} has no field {quoted(name)}{hint}"
            )
        return fields[name]


def _methods(value: Any) -> dict[str, Callable[..., Any]]:
    return value.methods if isinstance(value, Struct | Items) else {}


def _assign(scope: _Scope, name: str, value: Any) -> None:
    next((level for level in scope.maps if name in level), scope)[name] = value


def _entries(value: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(value, dict):
        return sorted(value.items())
    if type(value) is int:
        return enumerate(range(value))
    if value is None or isinstance(value, list):
        return enumerate(value or ())
    raise TemplateError(f"range cannot go through a value of type {kind_of(value)}")
