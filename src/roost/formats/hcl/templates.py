"""Parses quoted strings and heredocs, with their `${...}` and `%{...}` parts.

The text is first cut into pieces. A heredoc's text is cut at each line end too, because a `~`
strips only the one piece beside it, and `<<-` then measures the indentation that is left.
"""

import re
import sys
from collections.abc import Iterator
from typing import Protocol

import msgspec

from roost.formats.hcl.errors import HclError
from roost.formats.hcl.scanner import Scanner
from roost.formats.hcl.syntax import (
    Conditional,
    Constant,
    Expression,
    Loop,
    Template,
    TemplateFor,
    Unreadable,
)
from roost.formats.hcl.values import normalized
from roost.model.problem import quoted

_MARKUP = r"\$\$\{|%%\{|[$%]\{~?|\n|\Z"
_IN_HEREDOC = re.compile(_MARKUP)
_IN_QUOTES = re.compile(rf'{_MARKUP}|"|\\(?:u[0-9a-fA-F]{{4}}|U[0-9a-fA-F]{{8}}|.)')
_PLAIN = re.compile(r'[^"\\$%\n]*+"')
_LINE = re.compile(r"[^\n]*")
_SEQUENCE = re.compile(r'[^}\n"]{0,60}\}')
_ESCAPES = {r"\n": "\n", r"\r": "\r", r"\t": "\t", r"\"": '"', "\\\\": "\\"}
_SURROGATES = range(0xD800, 0xE000)


class Grammar(Protocol):
    """What a template needs of the expression parser."""

    def expression(self) -> Expression: ...
    def loop(self) -> Loop: ...


class _Directive(msgspec.Struct, frozen=True):
    at: int
    keyword: str
    head: Expression | Loop | None = None


_Piece = str | Expression | _Directive


def quoted_string(scanner: Scanner, grammar: Grammar) -> Expression:
    """From its opening quote. One that holds no markup or escape is no template."""
    if not (plain := _PLAIN.match(scanner.text, scanner.end)):
        return TemplateParser(scanner, grammar).string()
    scanner.count_token()
    constant = Constant(scanner.start, normalized(plain[0][:-1]))
    scanner.resume(plain.end())
    return constant


class TemplateParser:
    """Reads one template, from the scanner's opening token to just past its end."""

    def __init__(self, scanner: Scanner, grammar: Grammar) -> None:
        self._scanner = scanner
        self._grammar = grammar
        self._start = scanner.start
        self._at = scanner.end
        self._pieces: list[_Piece] = []
        self._text: list[str] = []
        self._strips_next = False

    def string(self) -> Expression:
        while (mark := self._next_mark(_IN_QUOTES)) != '"':
            if mark in ("\n", ""):
                raise HclError(
                    "this string has no closing quote; text of several lines needs a heredoc",
                    self._start,
                )
            if mark.startswith("\\"):
                self._escape(mark)
            else:
                self._markup(mark)
        self._end_text()
        return self._finish()

    def heredoc(self) -> Expression:
        opening = self._scanner.word.rstrip()
        marker = opening.lstrip("<-")
        while (line := self._rest_of_line()).strip() != marker:
            while (mark := self._next_mark(_IN_HEREDOC)) != "\n":
                if not mark:
                    raise HclError(f"this heredoc has no closing {quoted(marker)}", self._start)
                self._markup(mark)
            self._text.append("\n")
            self._end_text()
        self._at += len(line)
        if opening.startswith("<<-"):
            _dedent(self._pieces)
        return self._finish()

    def _rest_of_line(self) -> str:
        match = _LINE.match(self._scanner.text, self._at)
        return match[0] if match else ""

    def _next_mark(self, marks: re.Pattern[str]) -> str:
        """Take the plain text up to the next mark, and step over that. "" is the file's end."""
        self._scanner.count_token()
        match = marks.search(self._scanner.text, self._at)
        if match is None:
            return ""
        if match.start() > self._at:
            self._text.append(self._scanner.text[self._at : match.start()])
        self._at = match.end()
        return match[0]

    def _escape(self, mark: str) -> None:
        code = int(mark[2:], 16) if len(mark) > 2 else None
        if mark in _ESCAPES:
            self._text.append(_ESCAPES[mark])
        elif code is not None and code <= sys.maxunicode and code not in _SURROGATES:
            self._text.append(chr(code))
        else:
            message = f'{quoted(mark)} is not an escape; write "\\\\" for a backslash'
            self._scanner.report(HclError(message, self._at - 1))

    def _end_text(self) -> None:
        if self._text:
            text = "".join(self._text)
            self._pieces.append(text.lstrip() if self._strips_next else text)
            self._text.clear()
        self._strips_next = False

    def _markup(self, mark: str) -> None:
        if mark in ("$${", "%%{"):
            self._text.append(mark[1:])
            return
        self._end_text()
        if mark.endswith("~") and self._pieces and isinstance(self._pieces[-1], str):
            self._pieces[-1] = self._pieces[-1].rstrip()
        reported = len(self._scanner.errors)
        try:
            self._pieces.append(self._sequence(mark))
        except HclError as error:
            self._skip_sequence(mark, error, reported)

    def _sequence(self, mark: str) -> _Piece:
        scanner = self._scanner
        with scanner.nested(by_line=False):
            scanner.resume(self._at)
            piece = self._grammar.expression() if mark.startswith("$") else self._directive()
            if scanner.kind != "~}":
                scanner.require("}")
        self._strips_next = scanner.kind == "~}"
        self._at = scanner.end
        return piece

    def _skip_sequence(self, mark: str, error: HclError, reported: int) -> None:
        """Most of these are meant for a shell, as in `${NAME:-default}`, so say how to write it."""
        simple = _SEQUENCE.match(self._scanner.text, self._at)
        example = quoted(mark[0] + mark + (simple[0] if simple else ""))
        message = f'in "{mark}...}}": {error.message}; for the text itself, write {example}'
        if not simple:
            raise HclError(message, self._at) if error.at == self._scanner.start else error
        del self._scanner.errors[reported:]
        self._scanner.report(HclError(message, self._at))
        self._pieces.append(Unreadable(self._at))
        self._at = simple.end()

    def _directive(self) -> _Directive:
        scanner = self._scanner
        at, keyword = scanner.start, scanner.word
        if keyword not in ("if", "else", "endif", "for", "endfor"):
            raise scanner.unexpected("if, else, endif, for or endfor")
        scanner.advance()
        if keyword == "if":
            return _Directive(at, keyword, self._grammar.expression())
        return _Directive(at, keyword, self._grammar.loop() if keyword == "for" else None)

    def _finish(self) -> Expression:
        template = self._assemble()
        self._scanner.resume(self._at)
        return template

    def _assemble(self) -> Expression:
        pieces = self._pieces
        texts = [piece for piece in pieces if isinstance(piece, str)]
        if len(texts) == len(pieces):
            return Constant(self._start, normalized("".join(texts)))
        if any(isinstance(piece, Unreadable) for piece in pieces):
            return Unreadable(self._start)
        if len(pieces) == 1 and isinstance(pieces[0], Expression):
            return pieces[0]  # "${x}" is x itself, whatever its type
        template, stray = self._section(iter(pieces))
        if stray:
            raise HclError(f'"%{{{stray.keyword}}}" has no opening directive', stray.at)
        return template

    def _section(self, pieces: Iterator[_Piece]) -> tuple[Template, _Directive | None]:
        """The pieces up to a directive that ends a section, and that directive."""
        parts: list[Expression] = []
        for piece in pieces:
            if isinstance(piece, str):
                parts.append(Constant(self._start, piece))
            elif isinstance(piece, Expression):
                parts.append(piece)
            elif piece.head is None:
                return Template(self._start, tuple(parts)), piece
            else:
                with self._scanner.nested():
                    parts.append(self._construct(piece, piece.head, pieces))
        return Template(self._start, tuple(parts)), None

    def _construct(
        self, opening: _Directive, head: Expression | Loop, pieces: Iterator[_Piece]
    ) -> Expression:
        body, closing = self._section(pieces)
        otherwise = Template(opening.at, ())
        if closing and (opening.keyword, closing.keyword) == ("if", "else"):
            otherwise, closing = self._section(pieces)
        if not closing or closing.keyword != f"end{opening.keyword}":
            raise HclError(
                f'"%{{{opening.keyword}}}" has no "%{{end{opening.keyword}}}"', opening.at
            )
        if isinstance(head, Loop):
            return TemplateFor(opening.at, head, body)
        return Conditional(opening.at, head, body, otherwise)


def _dedent(pieces: list[_Piece]) -> None:
    """Remove the indentation that all lines share. Blank lines neither count nor change."""
    lines: dict[int, str] = {}
    starts_line = True
    for index, piece in enumerate(pieces):
        if starts_line and not isinstance(piece, str):
            return
        ends_line = isinstance(piece, str) and piece.endswith("\n")
        if starts_line and isinstance(piece, str) and not (ends_line and piece.isspace()):
            lines[index] = piece
        starts_line = ends_line
    shared = min((len(line) - len(line.lstrip()) for line in lines.values()), default=0)
    for index, line in lines.items():
        pieces[index] = line[shared:]
