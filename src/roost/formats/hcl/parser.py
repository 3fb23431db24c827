"""Parses a file into attributes and blocks.

After a syntax error the parser skips the rest of that attribute or block and reads on, so that one
run finds all mistakes. Once brackets no longer pair up, whatever follows would be guesswork, and
it stops.
"""

import re

import msgspec

from roost.formats.hcl.errors import HclError, LimitExceeded
from roost.formats.hcl.expressions import ExpressionParser
from roost.formats.hcl.scanner import NAME, Scanner
from roost.formats.hcl.syntax import Attribute, Block, Body, Constant, Expression, Unreadable
from roost.formats.hcl.templates import quoted_string
from roost.model.problem import quoted

# Just enough of the syntax to find where a broken item ends.
_LANDMARK = re.compile(
    rf"""(?x) "(?>(?:\\.|[^"\n])*)"? | (?:\#|//)[^\n]*+ | /\*(?s:.*?)(?:\*/|\Z)
    | <<-?({NAME})[ \t]*+\n (?s:.*?) (?:(?m:^[ \t]*+\1[ \t]*+$)|\Z) | [][(){{}}\n]"""
)
_ODD_NAME = re.compile(r'"?([^\s"={}]{1,200})"?[ \t]*=')


class Parsed(msgspec.Struct, frozen=True):
    body: Body | None  # None if the errors leave the file's structure unknown
    errors: tuple[HclError | LimitExceeded, ...]


class _Lost(Exception):
    pass


def parse(text: str) -> Parsed:
    scanner = Scanner(text)
    try:
        body = _BodyParser(scanner).file()
    except _Lost:
        return Parsed(None, tuple(scanner.errors))
    except LimitExceeded as error:
        return Parsed(None, (*scanner.errors, error))
    return Parsed(body, tuple(scanner.errors))


def parse_expression(text: str) -> Expression:
    """A lone expression, such as a variable's value on a command line. Raises the first error."""
    scanner = Scanner(text)
    with scanner.nested(by_line=False):
        scanner.advance()
        expression = ExpressionParser(scanner).expression()
    scanner.require("end", "the end of the value")
    if scanner.errors:
        raise scanner.errors[0]
    return expression


class _BodyParser:
    def __init__(self, scanner: Scanner) -> None:
        self._scanner = scanner
        self._expressions = ExpressionParser(scanner)

    def file(self) -> Body:
        self._scanner.advance()
        body = self._body("")
        if self._scanner.kind != "end":
            raise self._unpaired(HclError('this "}" closes no block', self._scanner.start))
        return body

    def _unpaired(self, error: HclError) -> _Lost:
        self._scanner.report(error)
        return _Lost()

    def _body(self, block_name: str) -> Body:
        scanner = self._scanner
        items: list[Attribute | Block] = []
        names: set[str] = set()
        scanner.skip_newlines()
        while scanner.kind not in ("}", "end"):
            item = self._item_or_skip(block_name)
            if not isinstance(item, Attribute):
                items += [item] if item else []
            elif item.name in names:
                scanner.report(HclError(f"{quoted(item.name)} is set twice", item.at))
            else:
                items.append(item)
                names.add(item.name)
            scanner.skip_newlines()
        return tuple(items)

    def _item_or_skip(self, block_name: str) -> Attribute | Block | None:
        scanner = self._scanner
        at, name, assigns = scanner.start, "", False
        try:
            self._check_name(block_name)
            name = scanner.take("name", "the name of a setting or block")
            assigns = scanner.accept("=")
            return self._attribute(at, name) if assigns else self._block(at, name)
        except HclError as error:
            scanner.report(error)
            self._skip_item(at)
            return Attribute(at, name, Unreadable(at), ()) if assigns else None

    def _check_name(self, block_name: str) -> None:
        """Only a map's keys can hold dots or be quoted, so show the map."""
        scanner = self._scanner
        if scanner.kind == "name" and not scanner.text.startswith((".", "/"), scanner.end):
            return
        if block_name and (odd := _ODD_NAME.match(scanner.text, scanner.start)):
            raise HclError(
                "a name in a block is unquoted, starts with a letter and has no dots; "
                f"in a map it may be any string: {block_name} = {{ {quoted(odd[1])} = ... }}",
                scanner.start,
            )

    def _attribute(self, at: int, name: str) -> Attribute:
        references = self._expressions.references
        references.clear()
        value = self._expressions.expression()
        if self._scanner.kind not in ("newline", "}", "end"):
            raise self._scanner.unexpected(f"a new line after the value of {quoted(name)}")
        return Attribute(at, name, value, tuple(references))

    def _block(self, at: int, name: str) -> Block:
        scanner = self._scanner
        labels = []
        while scanner.kind in ("name", '"'):
            labels.append(self._label())
        if scanner.kind != "{":
            raise scanner.unexpected(f'"=" or "{{" after {quoted(name)}')
        with scanner.nested():
            scanner.advance(across_lines=True)
            body = self._body(name)
        if scanner.kind != "}":
            raise self._unpaired(HclError(f'the block {quoted(name)} has no closing "}}"', at))
        scanner.advance(across_lines=True)
        return Block(at, name, tuple(labels), body)

    def _label(self) -> str:
        scanner = self._scanner
        if scanner.kind == "name":
            return scanner.take("name")
        at = scanner.start
        label = quoted_string(scanner, self._expressions)
        if isinstance(label, Constant) and isinstance(label.value, str):
            return label.value
        raise HclError('a label is plain text; a "dynamic" block can compute its labels', at)

    def _skip_item(self, start: int) -> None:
        scanner = self._scanner
        closers: list[str] = []
        for match in _LANDMARK.finditer(scanner.text, start):
            scanner.count_token()
            mark = match[0]
            if not closers and mark in ("\n", "}"):
                # Never go back: reading the same text again and again would not be linear.
                if match.start() < scanner.previous_end - 1:
                    break
                scanner.resume(match.start())
                return
            if mark in ("(", "[", "{"):
                closers.append({"(": ")", "[": "]", "{": "}"}[mark])
            elif mark in (")", "]", "}") and closers and closers.pop() != mark:
                break
        raise _Lost
