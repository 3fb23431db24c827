"""Parses expressions, by recursive descent with one token of lookahead.

Line ends separate an object's items and end an attribute. Inside any other bracket they mean
nothing.
"""

import re

from roost.formats.hcl.errors import HclError, LimitExceeded
from roost.formats.hcl.numbers import parse_number
from roost.formats.hcl.scanner import Scanner
from roost.formats.hcl.syntax import (
    Access,
    Call,
    Conditional,
    Constant,
    Expression,
    For,
    Loop,
    ObjectOf,
    Operation,
    Reference,
    Splat,
    TupleOf,
    Unary,
)
from roost.formats.hcl.templates import TemplateParser, quoted_string
from roost.formats.hcl.values import Value
from roost.model.problem import quoted

_LEVELS = (("||",), ("&&",), ("==", "!="), ("<", "<=", ">", ">="), ("+", "-"), ("*", "/", "%"))
_PRECEDENCE = {operator: rank for rank, level in enumerate(_LEVELS, 1) for operator in level}
_KEYWORDS = {"true": True, "false": False, "null": None}
# Reading a number with a point or an exponent takes as long as reading this many tokens.
_TOKENS_PER_FRACTION = 10

_BEFORE_BRACE = re.compile(r"\s*+(?=\})")

_Step = Expression | Splat


class ExpressionParser:
    def __init__(self, scanner: Scanner) -> None:
        self._scanner = scanner
        self.references: list[Reference] = []

    def expression(self) -> Expression:
        scanner = self._scanner
        condition = self._operation(0)
        if scanner.kind != "?":
            return condition
        scanner.advance()
        with scanner.nested():
            then = self.expression()
            scanner.take(":", '":" and the value for a false condition')
            return Conditional(condition.at, condition, then, self.expression())

    def loop(self) -> Loop:
        """What follows the word `for`."""
        scanner = self._scanner
        at, key, item = scanner.start, None, scanner.take("name", 'a name after "for"')
        if scanner.accept(","):
            key, item = item, scanner.take("name", "a second name")
        if not scanner.accept_keyword("in"):
            raise scanner.unexpected('"in"')
        return Loop(at, key, item, self.expression())

    def _operation(self, tighter_than: int) -> Expression:
        scanner = self._scanner
        first = self._operand()
        rest = []
        while (rank := _PRECEDENCE.get(scanner.kind, 0)) > tighter_than:
            operator = scanner.take(scanner.kind)
            with scanner.nested():
                rest.append((operator, self._operation(rank)))
        return Operation(first.at, first, tuple(rest)) if rest else first

    def _operand(self) -> Expression:
        scanner = self._scanner
        at = scanner.start
        if scanner.kind in ("-", "!"):
            with scanner.nested():
                return Unary(at, scanner.take(scanner.kind), self._operand())
        if scanner.kind != "name":
            subject = self._term()
        elif (name := scanner.take("name")) in _KEYWORDS:
            subject = Constant(at, _KEYWORDS[name])
        elif scanner.kind == "(":
            subject = self._call(at, name)
        else:
            return self._reference(at, name)
        return Access(at, subject, self._steps()) if scanner.kind in (".", "[") else subject

    def _term(self) -> Expression:
        scanner = self._scanner
        match scanner.kind:
            case '"':
                return quoted_string(scanner, self)
            case "heredoc":
                return TemplateParser(scanner, self).heredoc()
            case "number":
                return self._number()
            case "[":
                return self._tuple()
            case "{":
                return self._object()
            case "(":
                with scanner.nested(by_line=False):
                    scanner.advance()
                    inner = self.expression()
                scanner.take(")")
                return inner
        raise scanner.unexpected("a value")

    def _number(self) -> Constant:
        scanner = self._scanner
        if not scanner.word.isdigit():
            scanner.count_token(_TOKENS_PER_FRACTION)
        try:
            number = Constant(scanner.start, parse_number(scanner.word))
        except (HclError, LimitExceeded) as error:
            error.at = scanner.start
            raise
        scanner.advance()
        return number

    def _reference(self, at: int, name: str) -> Expression:
        scanner = self._scanner
        keys: list[Value] = []
        end = scanner.previous_end
        while isinstance(step := self._step(), Constant):
            keys.append(step.value)
            end = scanner.previous_end
        reference = Reference(at, name, tuple(keys), _as_written(scanner.text, at, end))
        self.references.append(reference)
        return reference if step is None else Access(at, reference, (step, *self._steps()))

    def _steps(self) -> tuple[_Step, ...]:
        steps = []
        while step := self._step():
            steps.append(step)
        return tuple(steps)

    def _step(self) -> _Step | None:
        scanner = self._scanner
        at = scanner.start
        if scanner.accept("."):
            if not scanner.accept("*"):
                return self._dotted_key()
            # The older splat reaches only as far as the dots do.
            keys = []
            while scanner.accept("."):
                keys.append(self._dotted_key())
            return Splat(at, tuple(keys))
        if scanner.kind != "[":
            return None
        with scanner.nested(by_line=False):
            scanner.advance()
            key = None if scanner.accept("*") else self.expression()
        scanner.take("]")
        if key is not None:
            return key
        with scanner.nested():
            return Splat(at, self._steps())

    def _dotted_key(self) -> Constant:
        scanner = self._scanner
        if scanner.kind != "number":
            return Constant(scanner.start, scanner.take("name", "a name after the dot"))
        if not scanner.word.isdigit():
            raise HclError("write these indexes in brackets, as in [0][1]", scanner.start)
        return self._number()

    def _call(self, at: int, name: str) -> Call:
        scanner = self._scanner
        with scanner.nested(by_line=False):
            scanner.advance()
            arguments = self._items(")")
            spreads_last = scanner.accept("...")
        scanner.take(")", '"," or ")"')
        return Call(at, name, arguments, spreads_last)

    def _items(self, closing: str) -> tuple[Expression, ...]:
        items = []
        while self._scanner.kind != closing:
            items.append(self.expression())
            if not self._scanner.accept(","):
                break
        return tuple(items)

    def _tuple(self) -> Expression:
        scanner = self._scanner
        at = scanner.start
        with scanner.nested(by_line=False):
            scanner.advance()
            loops = scanner.accept_keyword("for")
            result = self._for(at, keyed=False) if loops else TupleOf(at, self._items("]"))
        scanner.take("]", '"]"' if loops else '"," or "]"')
        return result

    def _object(self) -> Expression:
        scanner = self._scanner
        at = scanner.start
        result: Expression | None
        with scanner.nested(by_line=False):
            scanner.advance()
            result = self._for(at, keyed=True) if scanner.accept_keyword("for") else None
        if result is None:
            with scanner.nested(by_line=True):
                result = ObjectOf(at, self._pairs())
        scanner.take("}", '",", a new line or "}"')
        return result

    def _pairs(self) -> tuple[tuple[Expression, Expression], ...]:
        scanner = self._scanner
        pairs = []
        while scanner.kind != "}":
            key = self._key()
            if not scanner.accept(":"):
                scanner.take("=")
            pairs.append((key, self.expression()))
            if not (scanner.accept(",") or scanner.accept("newline")):
                break
            scanner.skip_newlines()
        return tuple(pairs)

    def _key(self) -> Expression:
        """A bare name is the key itself, not a reference."""
        scanner = self._scanner
        at, word, bare = scanner.start, scanner.word, scanner.kind == "name"
        key = self.expression()
        if bare and scanner.previous_end == at + len(word):
            if isinstance(key, Reference):
                self.references.pop()
            return Constant(at, word)
        if bare and isinstance(key, Reference):
            advice = "put it in quotes to use the text, or in parentheses to use its value"
            raise HclError(f"the key {quoted(key.text)} is ambiguous; {advice}", at)
        return key

    def _for(self, at: int, *, keyed: bool) -> For:
        scanner = self._scanner
        loop = self.loop()
        scanner.take(":")
        key, item = None, self.expression()
        if keyed:
            scanner.take("=>")
            key, item = item, self.expression()
        groups = keyed and scanner.accept("...")
        condition = self.expression() if scanner.accept_keyword("if") else None
        return For(at, loop, key, item, groups, condition)


def _as_written(text: str, start: int, end: int) -> str:
    """A reference's text, with the spaces of `${ NAME }`, which Nomad passes on too."""
    padded = start
    while text.endswith(" ", 0, padded):
        padded -= 1
    if not text.endswith("${", 0, padded):
        return text[start:end]
    closing = _BEFORE_BRACE.match(text, end)
    return text[padded : closing.end() if closing else end]
