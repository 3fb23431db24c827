"""Cuts source text into tokens, one at a time, and counts tokens and nesting against the limits.

A string or heredoc is only opened here: `templates` reads its text, then moves the scanner on.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from roost.formats.hcl.errors import HclError, LimitExceeded
from roost.formats.hcl.limits import MAX_NAME_LENGTH, MAX_NESTING, MAX_TOKENS, too_deep
from roost.model.limits import MAX_PROBLEMS
from roost.model.problem import quoted

NAME = r"[^\W\d][\w-]*+"
_SPACE = r"[ \t]++|(?:\#|//)[^\n]*+|/\*(?s:.*?)\*/"
_TOKEN = rf"""(?:
    (?P<name>{NAME})
  | (?P<number>[0-9]++(?:\.[0-9]++|\.(?=[eE][+-]?[0-9]))?(?:[eE][+-]?[0-9]++)?)
  | (?P<heredoc><<-?{NAME}[ \t]*+\n)
  | (?P<newline>\n)
  | (?P<end>\Z)
  | (?P<symbol>\.\.\.|=>|[=!<>]=|&&|\|\||~\}}|<<|/\*|.)
)"""
# Atomic groups, since Python before 3.11.5 gets a possessive repeat of a group wrong.
_BY_LINE = re.compile(rf"(?>(?:{_SPACE})*){_TOKEN}", re.VERBOSE)
_ACROSS_LINES = re.compile(rf"(?>(?:{_SPACE}|\n)*){_TOKEN}", re.VERBOSE)

_DESCRIPTIONS = {
    "newline": "the end of the line",
    "end": "the end of the file",
    "heredoc": "a heredoc",
    '"': "a string",
    "'": "a single quote; strings take double quotes",
    "/*": 'a comment that has no closing "*/"',
    "<<": '"<<"; a heredoc starts with a name and a new line, as in <<EOF',
}


class Scanner:
    """Stands on one token. Its `kind` is the name of a group above, or else the symbol itself."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.errors: list[HclError] = []
        self.kind = ""
        self.word = ""
        self.start = 0
        self.end = 0
        self.previous_end = 0
        self._pattern = _BY_LINE
        self._tokens = 0
        self._depth = 0

    def advance(self) -> None:
        self.count_token()
        match = self._pattern.match(self.text, self.end)
        if match is None or match.lastgroup is None:
            raise RuntimeError("the token pattern must match any text")
        self.previous_end = self.end
        self.word = match[match.lastgroup]
        self.kind = self.word if match.lastgroup == "symbol" else match.lastgroup
        self.end = match.end()
        self.start = self.end - len(self.word)
        if len(self.word) > MAX_NAME_LENGTH:
            message = f"a name or number passes the limit of {MAX_NAME_LENGTH:,} characters"
            raise LimitExceeded(message, self.start)

    def resume(self, at: int) -> None:
        """Move to the first token from `at` on."""
        self.end = at
        self.advance()

    def count_token(self, weight: int = 1) -> None:
        self._tokens += weight
        if self._tokens > MAX_TOKENS:
            raise LimitExceeded(f"the file passes the limit of {MAX_TOKENS:,} tokens", self.start)

    def accept(self, kind: str) -> bool:
        if self.kind != kind:
            return False
        self.advance()
        return True

    def accept_keyword(self, word: str) -> bool:
        return self.word == word and self.accept("name")

    def require(self, kind: str, wanted: str = "") -> None:
        if self.kind != kind:
            raise self.unexpected(wanted or f'"{kind}"')

    def take(self, kind: str, wanted: str = "") -> str:
        self.require(kind, wanted)
        word = self.word
        self.advance()
        return word

    def skip_newlines(self) -> None:
        while self.accept("newline"):
            pass

    def unexpected(self, wanted: str) -> HclError:
        found = _DESCRIPTIONS.get(self.kind) or quoted(self.word)
        if not self.word.isprintable() and self.kind not in _DESCRIPTIONS:
            found = f"the invisible character U+{ord(self.word[0]):04X}"
        return HclError(f"expected {wanted}, found {found}", self.start)

    def report(self, error: HclError) -> None:
        """Note an error that the parser can read past."""
        if len(self.errors) == MAX_PROBLEMS:
            raise LimitExceeded(f"stopped at the limit of {MAX_PROBLEMS} errors", error.at)
        self.errors.append(error)

    @contextmanager
    def nested(self, *, by_line: bool | None = None) -> Iterator[None]:
        """Go one level deeper. `by_line` says whether line ends are tokens there.

        Enter on the opening bracket and leave on the closing one, so that each token is read by
        the rule of the place where it stands.
        """
        if self._depth == MAX_NESTING:
            raise too_deep(self.start)
        outer = self._pattern
        if by_line is not None:
            self._pattern = _BY_LINE if by_line else _ACROSS_LINES
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1
            self._pattern = outer
