"""Filter expressions, in the language of Nomad's `filter` parameter.

An expression is compiled to a predicate on a JSON view. A name that the view lacks is an error at
the top level, where it is a slip, and matches nothing further down, where it is a map's key.
Length, nesting and loops are bounded, and regular expressions run in linear time.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import msgspec

from roost.model.commands import Refused
from roost.model.problem import did_you_mean, quoted

MAX_LENGTH = 4096
MAX_DEPTH = 32
MAX_WORK = 100_000  # For one row: each turn of a loop costs as many as its body has tokens.

Predicate = Callable[[Mapping[str, Any]], bool]

_TOKEN = re.compile(
    r"""(?P<text>"(?:[^"\\]|\\.)*"|`[^`]*`)|(?P<number>-?\d+(?:\.\d+)?(?![\w.]))"""
    r"|(?P<word>\w[\w/-]*(?:\.\w[\w/-]*)*)|(?P<mark>==|!=|[()\[\]{},.])|(?P<stray>\S)"
)
_BOOLEANS = {"1": True, "t": True, "true": True, "0": False, "f": False, "false": False}
_LISTS = (list, tuple)


class _Token(NamedTuple):
    kind: str
    text: str
    column: int


class _Operand(NamedTuple):
    """Whether it is a value or a selector depends on the operator, which may come after it."""

    text: str
    path: tuple[str, ...]


def compile_filter(expression: str) -> Predicate:
    return _Parser(expression).whole()


def names_used(expression: str) -> set[str]:
    """The first name of each selector: a field, or a variable of a loop."""
    parser = _Parser(expression)
    parser.whole()
    return parser.names


class _Parser:
    def __init__(self, expression: str) -> None:
        if len(expression) > MAX_LENGTH:
            raise Refused(f"the filter is over the limit of {MAX_LENGTH:,} characters")
        self.names: set[str] = set()
        found = _TOKEN.finditer(expression)
        tokens = [_Token(each.lastgroup or "", each[0], each.start() + 1) for each in found]
        self._ahead = [_Token("end", "", len(expression) + 1), *reversed(tokens)]
        self._depth = self._work = 0

    def whole(self) -> Predicate:
        predicate = self._either()
        if self._ahead[-1].kind != "end":
            raise self._expected('"and", "or" or the end')

        def passes(view: Mapping[str, Any]) -> bool:
            self._work = 0
            return predicate(view)

        return passes

    def _either(self) -> Predicate:
        terms = [self._both()]
        while self._take("or"):
            terms.append(self._both())
        return terms[0] if len(terms) == 1 else lambda view: any(each(view) for each in terms)

    def _both(self) -> Predicate:
        terms = [self._term()]
        while self._take("and"):
            terms.append(self._term())
        return terms[0] if len(terms) == 1 else lambda view: all(each(view) for each in terms)

    def _term(self) -> Predicate:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise Refused(f"the filter is over the limit of {MAX_DEPTH} levels of nesting")
        if self._take("not"):
            predicate = _negated(self._term())
        elif self._take("("):
            predicate = self._either()
            self._need(")")
        elif quantifier := self._take("any", "all"):
            predicate = self._loop(any if quantifier == "any" else all)
        else:
            predicate = self._match()
        self._depth -= 1
        return predicate

    def _loop(self, quantifier: Callable[[Iterable[bool]], bool]) -> Predicate:
        selector = self._selector(self._operand())
        self._need("as")
        names = [self._operand().text]
        if self._take(","):
            names.append(self._operand().text)
        self._need("{")
        tokens_left = len(self._ahead)
        body = self._either()
        cost = tokens_left - len(self._ahead)
        self._need("}")

        def turn(view: Mapping[str, Any]) -> bool:
            self._work += cost
            if self._work > MAX_WORK:
                raise Refused('the filter\'s "any" and "all" are over the limit on work for a row')
            return body(view)

        return lambda view: quantifier(
            turn({**view, **bound}) for bound in _bindings(view, selector, names)
        )

    def _match(self) -> Predicate:
        left = self._operand()
        if self._take("is"):
            negate = self._take("not")
            check: Callable[[Any], bool]
            check = _is_empty if self._need("empty", "nil") == "empty" else _is_nil
            predicate = _testing(self._selector(left), check)
        elif operator := self._take("==", "!="):
            negate, text = operator.strip("="), self._operand().text
            predicate = _testing(self._selector(left), lambda value: _equals(value, text))
        else:
            negate = self._take("not")
            if not (operator := self._take("in", "contains", "matches")):
                raise self._expected("==, !=, in, contains, matches or is")
            right = self._operand()
            selector, text = (right, left.text) if operator == "in" else (left, right.text)
            check = (_matcher if operator == "matches" else _finder)(text)
            predicate = _testing(self._selector(selector), check)
        return _negated(predicate) if negate else predicate

    def _selector(self, operand: _Operand) -> _Operand:
        self.names.add(operand.path[0])
        return operand

    def _operand(self) -> _Operand:
        kind = self._ahead[-1].kind
        if kind == "text":
            text = self._text()
            steps = text[1:].split("/") if text.startswith("/") else [text]  # A JSON pointer.
            return _Operand(text, tuple(s.replace("~1", "/").replace("~0", "~") for s in steps))
        path = self._words()
        while mark := self._take("[", "."):
            path += [self._text()] if mark == "[" else self._words()
            if mark == "[":
                self._need("]")
        return _Operand(".".join(path), tuple(path))

    def _words(self) -> list[str]:
        if self._ahead[-1].kind not in ("word", "number"):
            raise self._expected("a name or a value")
        return self._ahead.pop().text.split(".")

    def _text(self) -> str:
        token = self._ahead[-1]
        if token.kind != "text":
            raise self._expected("a string")
        try:
            raw = token.text.startswith("`")
            text = token.text[1:-1] if raw else msgspec.json.decode(token.text, type=str)
        except (msgspec.DecodeError, UnicodeError):
            raise self._expected("a string with valid escapes, or one in `backticks`") from None
        self._ahead.pop()
        return text

    def _take(self, *choices: str) -> str:
        return self._ahead.pop().text if self._ahead[-1].text in choices else ""

    def _need(self, *choices: str) -> str:
        if not (taken := self._take(*choices)):
            raise self._expected(" or ".join(map(quoted, choices)))
        return taken

    def _expected(self, what: str) -> Refused:
        token = self._ahead[-1]
        found = quoted(token.text) if token.text else "the end"
        return Refused(f"the filter needs {what} at column {token.column}, and has {found}")


class _Mismatch(Exception):
    """A value of a kind that the operator cannot take. Its text follows the selector."""


def _negated(predicate: Predicate) -> Predicate:
    return lambda view: not predicate(view)


def _testing(selector: _Operand, check: Callable[[Any], bool]) -> Predicate:
    def predicate(view: Mapping[str, Any]) -> bool:
        try:
            return check(_select(view, selector))
        except _Mismatch as mismatch:
            raise Refused(f"in the filter, {quoted(selector.text)} {mismatch}") from None

    return predicate


def _select(view: Mapping[str, Any], selector: _Operand) -> Any:
    first, *rest = selector.path
    if first not in view:
        raise Refused(f"the filter names no field {quoted(first)}{did_you_mean(first, view)}")
    value = view[first]
    for step in rest:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, _LISTS) and step.isdecimal():
            value = value[int(step)] if int(step) < len(value) else None
        elif value is not None:
            raise Refused(f"in the filter, {quoted(selector.text)} has no part {quoted(step)}")
    return value


def _bindings(
    view: Mapping[str, Any], selector: _Operand, names: list[str]
) -> Iterable[dict[str, Any]]:
    """One name takes a map's keys or a list's items; two take the key or index, and the item."""
    value = _select(view, selector)
    if not isinstance(value, (dict, *_LISTS)):
        if value is None:
            return ()
        raise Refused(f"in the filter, {quoted(selector.text)} is neither a list nor a map")
    if len(names) == 1:
        return ({names[0]: each} for each in value)
    pairs = value.items() if isinstance(value, dict) else enumerate(value)
    return (dict(zip(names, pair, strict=True)) for pair in pairs)


def _is_nil(value: Any) -> bool:
    return value is None


def _is_empty(value: Any) -> bool:
    if isinstance(value, int | float):
        raise _Mismatch("is not a string, a list or a map, so it cannot be empty")
    return not value


def _equals(value: Any, text: str) -> bool:
    if value is None or isinstance(value, str):
        return value == text
    if isinstance(value, bool):
        if text.lower() not in _BOOLEANS:
            raise _Mismatch(f"is true or false, and {quoted(text)} is neither")
        return value == _BOOLEANS[text.lower()]
    if not isinstance(value, int | float):
        raise _Mismatch('is a list or a map; use "contains"')
    try:
        return value == (float(text) if "." in text else int(text))
    except ValueError:
        raise _Mismatch(f"is a number, and {quoted(text)} is not") from None


def _finder(text: str) -> Callable[[Any], bool]:
    def contains(value: Any) -> bool:
        if isinstance(value, _LISTS):
            return any(_equals(each, text) for each in value)
        if isinstance(value, int | float):
            raise _Mismatch("is not a string, a list or a map, so it contains nothing")
        return value is not None and text in value

    return contains


def _matcher(pattern: str) -> Callable[[Any], bool]:
    import re2  # Few filters need it, and it is slow to import.

    options = re2.Options()
    options.log_errors = False
    options.max_mem = 2**20
    try:
        compiled = re2.compile(pattern, options)
    except (re2.error, UnicodeError):
        raise Refused(f"in the filter, {quoted(pattern)} is not a regular expression") from None

    def matches(value: Any) -> bool:
        if not isinstance(value, str | None):
            raise _Mismatch("is not a string, so it matches no pattern")
        return value is not None and compiled.search(value) is not None

    return matches
