"""Splits a template into text and the tokens of its actions, and reads Go's strings and numbers.

Comments and the space that trim markers remove never come out. Space inside an action matters in
one way, `$a.b` against `$a .b`, so each token says whether space came before it.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from roost.formats.templates.context import TemplateError
from roost.formats.templates.values import from_bytes, to_bytes
from roost.model.problem import quoted

_SPACE = " \t\r\n"
_SPACES = re.compile(r"[ \t\r\n]*")
_OPENING_TRIM = re.compile(r"-[ \t\r\n]")
_TOKEN = re.compile(
    r"""(?P<string>"(?:[^"\\\n]|\\.)*+"|`[^`]*`)
    |(?P<character>'(?:[^'\\\n]|\\.)*+')
    |(?P<number>[-+]?\.?[0-9](?:[eEpP][-+]|[\w.])*+)
    |(?P<field>\.\w+)
    |(?P<variable>\$\w*|\.)
    |(?P<word>\w+)
    |(?P<mark>:=|[=|(),])""",
    re.VERBOSE,
)


_ESCAPE = re.compile(rb"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|[0-3][0-7]{2}|.)")
_LETTERS = dict(zip("abfnrtv\\", "\a\b\f\n\r\t\v\\", strict=True))
_ESCAPED = {character: f"\\{letter}" for letter, character in _LETTERS.items()} | {'"': '\\"'}
_LEADING_ZERO = re.compile(r"[-+]?0[0-9_]+")


class Token(NamedTuple):
    kind: str  # A group of `_TOKEN`, or "text", "open", "close" or "finish".
    text: str
    line: int
    spaced: bool = True


class Scanner:
    def __init__(self, text: str, left: str, right: str) -> None:
        self._text, self._left, self._right = text, left, right
        self._closing = re.compile(rf"[ \t\r\n]-{re.escape(right)}[ \t\r\n]*|{re.escape(right)}")
        self._at, self._line = 0, 1

    def tokens(self) -> Iterator[Token]:
        while (start := self._text.find(self._left, self._at)) >= 0:
            inside = start + len(self._left)
            trim = _OPENING_TRIM.match(self._text, inside)
            text = self._text[self._at : start]
            if text := text.rstrip(_SPACE) if trim else text:
                yield Token("text", text, self._line)
            self._move(trim.end() if trim else inside)
            if self._text.startswith("/*", self._at):
                self._skip_comment()
            else:
                yield from self._action()
        if rest := self._text[self._at :]:
            yield Token("text", rest, self._line)
        yield Token("finish", "", self._line)

    def _move(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to

    def _skip_comment(self) -> None:
        end = self._text.find("*/", self._at + 2)
        if end < 0 or not (closing := self._closing.match(self._text, end + 2)):
            ending = quoted(f"*/{self._right}")
            raise TemplateError(f"this comment does not end with {ending}", self._line)
        self._move(closing.end())

    def _action(self) -> Iterator[Token]:
        first_line, spaced = self._line, True
        yield Token("open", self._left, first_line)
        while not (closing := self._closing.match(self._text, self._at)):
            if self._at == len(self._text):
                raise TemplateError(f"this action has no {quoted(self._right)}", first_line)
            if self._text[self._at] in _SPACE:
                self._skip_space()
                spaced = True
                continue
            if not (match := _TOKEN.match(self._text, self._at)):
                stray = self._text[self._at]
                problem = "opens a text that never ends" if stray in "\"'`" else "is out of place"
                raise TemplateError(f"{quoted(stray)} {problem}", self._line)
            yield Token(match.lastgroup or "", match[0], self._line, spaced)
            self._move(match.end())
            spaced = False
        yield Token("close", self._right, self._line)
        self._move(closing.end())

    def _skip_space(self) -> None:
        """Leaves the last space if it is part of a trim marker."""
        spaces = _SPACES.match(self._text, self._at)
        end = spaces.end() if spaces else self._at
        self._move(end - 1 if self._text.startswith(f"-{self._right}", end) else end)


def read_string(spelling: str) -> str:
    mark, inside = spelling[0], spelling[1:-1]
    if mark == "`":
        return inside.replace("\r", "")

    def unescape(match: re.Match[bytes]) -> bytes:
        code = from_bytes(match[1])
        if code == mark or code in _LETTERS:
            return to_bytes(_LETTERS.get(code, code))
        try:
            if code[0] in "uU":
                return chr(int(code[1:], 16)).encode()
            if len(code) == 3:
                return bytes([int(code[1:], 16) if code[0] == "x" else int(code, 8)])
        except (ValueError, OverflowError):
            pass
        escape = quoted(f"\\{code}")
        raise TemplateError(f"{escape} is no escape; double the backslash, or quote with `")

    return from_bytes(_ESCAPE.sub(unescape, to_bytes(inside)))


def read_character(spelling: str) -> int:
    if len(character := read_string(spelling)) != 1:
        raise TemplateError(f"single quotes hold one character, not {quoted(character)}")
    return ord(character)


def read_number(spelling: str) -> int | float:
    try:
        if re.search("[.pP]" if "x" in spelling.lower() else "[.eE]", spelling):
            return float.fromhex(spelling) if "x" in spelling.lower() else float(spelling)
        number = int(spelling, 8 if _LEADING_ZERO.fullmatch(spelling) else 0)
    except (ValueError, OverflowError):
        raise TemplateError(f"{quoted(spelling)} is not a number") from None
    if not -(2**63) <= number < 2**63:
        raise TemplateError(f"{quoted(spelling)} does not fit in 64 bits")
    return number


def spell_string(text: str) -> str:
    return '"' + "".join(_ESCAPED.get(each) or _spell_character(each) for each in text) + '"'


def _spell_character(character: str) -> str:
    if character.isprintable():
        return character
    if len(content := to_bytes(character)) == 1:
        return f"\\x{content[0]:02x}"
    code = ord(character)
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"
