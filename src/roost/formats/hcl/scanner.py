"""Cuts source text into tokens, one at a time, and counts tokens and nesting against the limits.

A string or heredoc is only opened here: `templates` reads its text, then moves the scanner on.
"""

import re
from contextlib import AbstractContextManager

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
        self._outer: list[re.Pattern[str]] = []  # That of each level around this one.

    def advance(self, across_lines: bool = False) -> None:
        self.count_token()
        self.previous_end = at = self.end
        match = (_ACROSS_LINES if across_lines else self._pattern).match(self.text, at)
        if match is None or (group := match.lastgroup) is None:
            raise RuntimeError("the token pattern must match any text")
        self.word = word = match[group]
        self.kind = word if group == "symbol" else group
        self.end = end = match.end()
        self.start = end - (length := len(word))
        if length > MAX_NAME_LENGTH:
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
        if self.kind == "newline":
            self.advance(across_lines=True)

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

    def nested(self, *, by_line: bool | None = None) -> AbstractContextManager[None]:
        """Go one level deeper. `by_line` says whether line ends are tokens there.

        Enter on the opening bracket and leave on the closing one, so that each token is read by
        the rule of the place where it stands.
        """
        if len(self._outer) == MAX_NESTING:
            raise too_deep(self.start)
        self._outer.append(self._pattern)
        if by_line is not None:
            self._pattern = _BY_LINE if by_line else _ACROSS_LINES
        return self

    def __enter__(self) -> None:
        """Only through `nested`. A generator would cost four times as much."""

    def __exit__(self, *_: object) -> None:
        self._pattern = self._outer.pop()
