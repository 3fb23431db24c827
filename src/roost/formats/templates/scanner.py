"""Splits a template into text and the tokens of its actions.

Comments and the space that trim markers remove never come out. Space inside an action matters in
one way, `$a.b` against `$a .b`, so each token says whether space came before it.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from roost.formats.templates.errors import TemplateError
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
