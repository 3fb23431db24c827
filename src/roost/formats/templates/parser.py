"""Parses Go's template language. It stops at the first mistake.

As in Go, a variable must be declared before its use, and lasts until the `end` of its control.
"""

from collections import ChainMap
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from roost.formats.templates.context import TemplateError
from roost.formats.templates.scanner import Scanner, Token, read_character, read_number, read_string
from roost.formats.templates.syntax import (
    Body,
    Branch,
    Command,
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
from roost.model.problem import did_you_mean, quoted

_MOST_NESTING = 50
_MOST_TOKENS = 200_000
_CONSTANTS = {"true": True, "false": False, "nil": None}
_READERS = {"string": read_string, "character": read_character, "number": read_number}
_CONTROLS = ("if", "with", "range")
_KEYWORDS = (*_CONTROLS, "else", "end", "break", "continue", "define", "block", "template")


def parse(text: str, left: str = "{{", right: str = "}}") -> Program:
    tokens = []
    for token in Scanner(text, left or "{{", right or "}}").tokens():
        tokens.append(token)
        if len(tokens) > _MOST_TOKENS:
            raise TemplateError(f"a template can have {_MOST_TOKENS:,} words and marks", token.line)
    return _Parser(tokens).program()


class _Parser:
    def __init__(self, tokens: list[Token]) -> None:
        self._tokens, self._at = tokens, 0
        self._definitions: dict[str, Body] = {}
        self._functions: list[Function] = []
        self._variables = ChainMap(dict.fromkeys(".$"))
        self._depth, self._in_range = 0, False

    def program(self) -> Program:
        body = self._body()
        if self._peek().kind != "finish":
            self._fail(f"this {quoted(self._peek(1).text)} belongs to no if, with or range")
        return Program(body, self._definitions, tuple(self._functions))

    def _peek(self, ahead: int = 0) -> Token:
        return self._tokens[min(self._at + ahead, len(self._tokens) - 1)]

    def _take(self) -> Token:
        self._at += 1
        return self._peek(-1)

    def _is(self, *texts: str, ahead: int = 0) -> bool:
        token = self._peek(ahead)
        return token.kind in ("word", "mark") and token.text in texts

    def _fail(self, message: str) -> NoReturn:
        raise TemplateError(message, self._peek().line)

    def _close(self) -> None:
        if self._peek().kind != "close":
            self._fail(f"the action should end before {quoted(self._peek().text)}")
        self._take()

    @contextmanager
    def _nested(self) -> Iterator[None]:
        self._depth += 1
        if self._depth > _MOST_NESTING:
            self._fail(f"this is nested more than {_MOST_NESTING} deep")
        yield
        self._depth -= 1

    def _body(self) -> Body:
        """Up to the next `else` or `end`."""
        statements: list[Statement] = []
        while self._peek().kind != "finish":
            if self._peek().kind == "open" and self._is("else", "end", ahead=1):
                break
            token = self._take()
            if token.kind == "text":
                statements.append(Text(token.text, token.line))
            elif self._is("define"):
                if self._depth:
                    self._fail('"define" cannot stand inside another block')
                keyword, name = self._take(), self._name()
                self._close()
                self._define(name, keyword)
            else:
                statements.append(self._action())
        return tuple(statements)

    def _action(self) -> Statement:
        if self._is(*_CONTROLS):
            return self._control()
        if self._is("template", "block"):
            keyword, name = self._take(), self._name()
            bare = keyword.text == "template" and self._peek().kind == "close"
            include = Include(name, None if bare else self._pipeline(), keyword.line)
            self._close()
            if keyword.text == "block":
                self._define(name, keyword)
            return include
        statement: Statement
        if self._is("break", "continue"):
            if not self._in_range:
                self._fail(f"{quoted(self._peek().text)} can only stand inside a range")
            keyword = self._take()
            statement = Jump(keyword.text, keyword.line)
        else:
            statement = self._pipeline()
        self._close()
        return statement

    def _name(self) -> str:
        if self._peek().kind != "string":
            self._fail("a template's name in quotes should come here")
        return str(self._literal().value)

    def _define(self, name: str, keyword: Token) -> None:
        outer = self._variables, self._in_range
        self._variables, self._in_range = ChainMap(dict.fromkeys(".$")), False
        with self._nested():
            body = self._body()
        self._end(keyword)
        self._variables, self._in_range = outer
        if _is_blank(self._definitions.get(name, ())):
            self._definitions[name] = body
        elif not _is_blank(body):
            raise TemplateError(f"the template {quoted(name)} is defined twice", keyword.line)

    def _control(self) -> Control:
        keyword = self._peek()
        otherwise: Body = ()
        self._variables = self._variables.new_child()
        with self._nested():
            branches = [self._branch()]
            while self._is("else", ahead=1):
                self._at += 2
                if keyword.text == "range" or not self._is(keyword.text):
                    self._close()
                    otherwise = self._body()
                    break
                branches.append(self._branch())
        self._end(keyword)
        self._variables = self._variables.parents
        return Control(tuple(branches), otherwise, keyword.line)

    def _branch(self) -> Branch:
        keyword, was_in_range = self._take().text, self._in_range
        pipeline = self._pipeline(in_range=keyword == "range")
        self._close()
        self._in_range |= keyword == "range"
        body = self._body()
        self._in_range = was_in_range
        return Branch(keyword, pipeline, body)

    def _end(self, keyword: Token) -> None:
        if self._peek().kind == "finish":
            raise TemplateError(f'this {quoted(keyword.text)} has no "end"', keyword.line)
        if not self._is("end", ahead=1):
            self._fail(f'the {quoted(keyword.text)} of line {keyword.line} has no use for "else"')
        self._at += 2
        self._close()

    def _pipeline(self, in_range: bool = False) -> Pipeline:
        line = self._peek().line
        count = 2 if in_range and self._is(",", ahead=1) else 1
        targets = [self._peek(2 * position) for position in range(count)]
        names: tuple[str, ...] = ()
        declares = False
        if self._is(":=", "=", ahead=2 * count - 1):
            if any(each.kind != "variable" or each.text == "." for each in targets):
                self._fail("only a variable, such as $name, can be given a value")
            names = tuple(each.text for each in targets)
            self._at += 2 * count - 1
            declares = self._take().text == ":="
            for name in () if declares else names:
                self._require_variable(name)
        commands = [self._command()]
        while self._is("|"):
            self._take()
            if self._peek().kind == "close" or self._is(")"):
                break
            commands.append(self._command())
            if isinstance(commands[-1].head, Literal):
                self._fail('a function should follow "|"')
        self._variables.update(dict.fromkeys(names))
        return Pipeline(tuple(commands), names, declares, line)

    def _command(self) -> Command:
        line, operands = self._peek().line, [self._operand()]
        while self._peek().kind != "close" and not self._is("|", ")"):
            if not self._peek().spaced:
                self._fail(f"{quoted(self._peek().text)} is out of place")
            operands.append(self._operand())
        return Command(operands[0], tuple(operands[1:]), line)

    def _operand(self) -> Operand:
        operand, length = self._term(), 0
        while self._peek().kind == "field" and not self._peek().spaced:
            if (length := length + 1) > _MOST_NESTING:
                self._fail(f"this chain has more than {_MOST_NESTING} fields")
            operand = Field(operand, self._take().text[1:])
        return operand

    def _term(self) -> Operand:
        token = self._peek()
        if token.kind in _READERS:
            return self._literal()
        if self._is("("):
            self._take()
            with self._nested():
                pipeline = self._pipeline()
            if not self._is(")"):
                self._fail('a "(" has no ")"')
            self._take()
            return pipeline
        if token.kind in ("close", "mark") or self._is(*_KEYWORDS):
            self._fail(f"a value should come before {quoted(token.text)}")
        if token.kind == "variable":
            self._require_variable(token.text)
            return Variable(self._take().text)
        self._take()
        if token.kind == "field":
            return Field(Variable("."), token.text[1:])
        if token.text in _CONSTANTS:
            return Literal(_CONSTANTS[token.text])
        self._functions.append(Function(token.text, token.line))
        return self._functions[-1]

    def _literal(self) -> Literal:
        token = self._take()
        try:
            return Literal(_READERS[token.kind](token.text))
        except TemplateError as error:
            raise TemplateError(error.message, token.line) from None

    def _require_variable(self, name: str) -> None:
        if name not in self._variables:
            hint = did_you_mean(name, self._variables)
            self._fail(f"the variable {quoted(name)} is not declared here{hint}")


def _is_blank(body: Body) -> bool:
    return all(isinstance(each, Text) and not each.text.strip() for each in body)
